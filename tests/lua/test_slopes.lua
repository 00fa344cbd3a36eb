-- The gradient of every op, and the gradient of that, eager and compiled, against finite differences.
local lu = require "luaunit"
local tide = require "tide"
local arrays = require "support.arrays"
local device = require "support.device"
local elementwise_ops = require "support.elementwise_ops"
local op_forms = require "support.op_forms"
local public_ops = require "support.public_ops"
local reduction_ops = require "support.reduction_ops"
local slopes = require "support.slopes"

local suite = {}

local function add_test(name, body)
  suite["test_" .. name:gsub("%W+", "_")] = function() slopes.in_float64(body) end
end

-- ---- Every public function ----

-- Differences cannot see these: `tensor` detaches, and float16 is too coarse. The suite gradients has both.
local UNSEEN = { tensor = true, to = true }

for _, rows in ipairs(device.is_cpu and { public_ops.general, public_ops.pinning } or {}) do
  for name, row in pairs(rows) do
    local f = public_ops.bind(name, row)
    if not UNSEEN[name] then
      add_test(name, function()
        local checked = 0
        for seed, shape in ipairs { { 3, 4 }, { 3, 2 }, { 1, 1 }, { 0, 3 }, { 2, 0 } } do
          if pcall(f, slopes.input(shape, seed)) then
            slopes.check_twice(f, { slopes.input(shape, seed) }, name .. arrays.text(shape))
            checked = checked + 1
          end
        end
        lu.assertTrue(checked > 0)
      end)
    end
  end
end

-- ---- Elementwise ops, by each operand ----

local OPERAND_SHAPES = {
  { { 2, 1, 3 }, { 2, 1 }, { 3 } },
  { {}, {}, {} },
  { { 0, 1 }, { 2 }, {} },
  { {}, { 2, 2 }, { 2, 2 } },
}
local POSITIVE = { pow = true, sqrt = true, rsqrt = true, log = true, log2 = true, log10 = true }

for turn, row in ipairs(elementwise_ops) do
  local name = row.label or row[1]
  if row[3] ~= "truth" and row[3] ~= "bitwise" and row[3] ~= "shift" and (device.is_cpu or turn % 6 == 0) then
    add_test(name .. " by each operand", function()
      for seed = 1, device.scaled(#OPERAND_SHAPES, 1) do
        local inputs = arrays.list(row[2], function(i)
          return slopes.input(OPERAND_SHAPES[seed][i], 10 * seed + i, POSITIVE[name] and 0.2 or -0.9, 0.9)
        end)
        slopes.check_twice(function(...)
          local operands = { ... }
          if row.condition then operands[row.condition] = operands[row.condition]:gt(0) end
          operands[#operands + 1] = row.options
          return tide[row[1]](table.unpack(operands))
        end, inputs, name .. " " .. seed, not device.is_cpu)
      end
    end)
  end
end

-- ---- Reductions ----

for turn, row in ipairs(reduction_ops) do
  if device.is_cpu or turn % 5 == 0 then
    add_test(row[1] .. " over each set of dims", function()
      local op = tide[row[1]]
      slopes.check_twice(function(x) return op(x, { dim = 2 }) end, { slopes.input({ 2, 3, 2 }, 1, -1, 1) }, row[1],
        not device.is_cpu)
      if row[1]:find "^arg" or not device.is_cpu then return end
      slopes.check_twice(function(x) return op(x:permute(3, 1, 2), { dim = { 1, 3 } }) end,
        { slopes.input({ 2, 3, 2 }, 2, -1, 1) }, row[1] .. " of a permutation")
      slopes.check_twice(op, { slopes.input({}, 3) }, row[1] .. " of a 0-d tensor")
      slopes.check_twice(function(x) return op(x, { dim = {} }) end, { slopes.input({ 2 }, 4) }, row[1] .. " of none")
    end)
  end
end

-- ---- Forms that the tables above leave out ----

-- What is cheap to simulate, and takes a path of its own on a device.
local ON_DEVICES = {
  brackets = true,
  assignment_to_repeated_places = true,
  overlapping_windows = true,
  a_list_of_0d_tensors = true,
  softmax_down_columns = true,
  ["matmul of [2, 2, 3] by [3, 2]"] = true,
}

for name, form in pairs(op_forms) do
  if device.is_cpu or ON_DEVICES[name] then
    add_test(name, function()
      local inputs = arrays.list(#form - 1, function(i) return slopes.input(form[i + 1], i) end)
      slopes.check_twice(form[1], inputs, name, form.only_eager or not device.is_cpu)
    end)
  end
end

-- ---- Where dividing by an element would fail. Differences are taken around the zeros themselves. ----

if device.is_cpu then
  add_test("products with zeros in them", function()
    local x = slopes.input({ 2, 4 }, 1) * tide.tensor { { 1, 0, 1, 1 }, { 0, 1, 0, 1 } }
    slopes.check_twice(function(y) return y:prod(2), y:cumprod(2), y:prod() end, { x }, "products")
    slopes.check(function(list) return slopes.blend(op_forms.scattered_products[1](list[1], list[2])) end,
      { x:narrow(2, 2, 3), x }, "scattered products")
  end)

  add_test("the determinant of a singular matrix", function()
    local batch = tide.tensor { { { 1, 2, 3 }, { 2, 4, 6 }, { 1, 0, 1 } }, { { 2, 0, 0 }, { 0, 2, 0 }, { 0, 0, 2 } } }
    slopes.check(function(list) return slopes.blend(tide.linalg.det(list[1])) end, { batch }, "det")
  end)

  add_test("a pseudo-inverse whose singular values repeat", function()
    slopes.check_twice(tide.linalg.pinv, { tide.eye(3, 2) }, "pinv")
  end)
end

-- ---- Random programs of views and writes ----

local VIEWS = {
  "%s.T", "%s[{ { 2, 3 }, { 1, 2 } }]:tile(2, 2)[{ { 1, 3 }, { 2, 4 } }]", "%s:flatten():reshape(3, 3)",
  "%s.T:reshape(3, 3)",
  "%s:contiguous()", "%s:unsqueeze(1)[1]", "%s:sin()", "%s + %s", "%s:diagonal():expand(3, 3)", "tide.zeros(3, 3)",
  "%s:flatten():unfold(1, 3, 2)[{ { 1, 3 } }]", "tide.stack { %s[3], %s.T[1], %s[3] }",
}
local PARTS = { "%s", "%s[2]", "%s[{ {}, 3 }]", "%s:diagonal()", "%s[{ 1, 1 }]", "%s[{ { 1, 3, 2 } }]" }
local WRITES = { "%s:copy_(%s)", "%s:add_(%s)", "%s:mul_(%s:clone())", "%s:fill_(0.5)", "%s:sin_()", "%s:sub_(%s * 2)" }

local function program(seed)
  local roll, lines, count = arrays.dice(seed), { "local v1, v2 = ..." }, 2
  local function any() return "v" .. roll(count) end
  for _ = 1, 8 do
    if roll(2) == 1 then
      lines[#lines + 1] = ("local v%d = " .. VIEWS[roll(#VIEWS)]):format(count + 1, any(), any(), any())
      count = count + 1
    else
      local place = roll(#PARTS)
      local source = PARTS[place == 5 and 5 or roll(2) == 1 and place or 1 + roll(4)]:format(any())
      lines[#lines + 1] = WRITES[roll(#WRITES)]:format(PARTS[place]:format(any()), source)
    end
  end
  return table.concat(lines, "\n") .. ("\nreturn v1, v%d, %s"):format(count, any())
end

if device.is_cpu then
  add_test("random programs of views and writes are right or refused", function()
    local checked, count = 0, math.tointeger(os.getenv "TIDE_TEST_SLOPES") or 150
    for seed = 1, count do
      local text = program(seed)
      local f = assert(load(text, "=program", "t", { tide = tide }))
      local ok, problem = pcall(slopes.check_twice, f, { slopes.input({ 3, 3 }, 1), slopes.input({ 3, 3 }, 2) }, "it")
      if not ok and not (problem:find "overwritten in place" or problem:find "overlaps itself") then
        lu.fail(problem .. "\n" .. text)
      end
      checked = checked + (ok and 1 or 0)
    end
    lu.assertTrue(checked > count / 2, checked)
  end)
end

return suite
