-- The gradient of every op, and the gradient of that, eager and compiled, against finite differences.
local lu = require "luaunit"
local tide = require "tide"
local arrays = require "support.arrays"
local device = require "support.device"
local elementwise_ops = require "support.elementwise_ops"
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

-- ---- Forms that the tables above leave out. Each is a function and the shapes of its inputs. ----

local function on(x, data, dtype) return tide.tensor(data, { dtype = dtype or "int64", device = x.device }) end
local function well_posed(x) return x + 3 * tide.eye(x:size(-1), { device = x.device }) end
local function with_zeros(x) return x - x:detach() * on(x, { { 0, 1, 0, 0 }, { 1, 0, 1, 0 } }, "float64") end
local function with_nans(x) return x + on(x, { { 0, 0 / 0, 0 }, { 0, 0, 0 } }, "float64") end

local function scattered(how, include_self)
  return function(x, source)
    return x:scatter_reduce(2, on(x, { { 1, 1, 3 }, { 2, 2, 2 } }), source, how, { include_self = include_self })
  end
end

local FORMS = {
  powers = { function(x) return x ^ 0, x ^ 1, x ^ 2, x ^ 3, x ^ 0.5, x ^ -0.5, x ^ -1, x ^ 2.5, 2 ^ x end, { 3 } },
  one_sided_clamps = { function(x, y) return x:clamp(y), x:clamp(nil, y), x:clamp(0.5) end, { 4 }, { 2, 1 } },
  a_list_of_0d_tensors = {
    function(x, a) return x * { a, 2, a * a }, tide.full({ 2 }, a), x:clone():set(2, a) end,
    { 3 }, {},
  },
  norms = {
    function(x)
      x = x - 0.5
      return x:norm { p = 1 }, x:norm { p = 3, dim = 2 }, x:norm { p = math.huge, dim = 1 }, x:norm { p = -math.huge },
        x:norm { p = 0 }, x:norm { p = 0.5 }, x:norm { p = -1 }
    end, { 2, 3 },
  },
  distances = {
    function(a, b) return a:cdist(b), a:cdist(b, { p = 3 }), a:cdist(b, { p = math.huge }) end, { 2, 2, 3 }, { 3, 3 },
  },
  reductions_that_skip_nan = {
    function(x)
      x = with_nans(x)
      return x:nansum(2), x:nanmean(2), x:nanvar(2), x:nanstd()
    end, { 2, 3 },
  },
  corrections = {
    function(x) return x:var { correction = 0 }, x:std(2, { correction = 1.5 }), (x:var_mean(1)) end,
    { 2, 3 },
  },
  only_the_mean_of_var_mean = { function(x) return select(2, x:var_mean(2)) end, { 2, 3 } },
  long_running_products = { function(x) return (x + 0.5):cumprod(2) end, { 1, 11 } },
  softmax_down_columns = { function(x) return x:softmax(1), x:log_softmax(2), x[1][1]:softmax(1) end, { 2, 3 } },
  quantiles_by_their_fractions = { function(x, q) return x:quantile(q, 1), x:quantile(q[1]) end, { 4, 2 }, { 2 } },
  overlapping_windows = { function(x) return x:unfold(2, 3, 1), x:unfold(2, 2, 3), x.T:unfold(1, 2, 1) end, { 2, 5 } },
  brackets = {
    function(x)
      return x[on(x, { 2, -1, 2 })], x[{ {}, on(x, { { 1 }, { 3 } }), on(x, { 2, 1 }) }], x
        [{ 2, { 1, 3, 2 } }]
    end,
    { 2, 3, 2 },
  },
  assignment_to_repeated_places = {
    function(x, y)
      x[{ {}, on(x, { 3, 1, 3 }) }] = y
      x[on(x, { 1 })] = y[2]
      return x
    end, { 2, 3 }, { 3 },
  },
  assignment_through_a_mask = {
    function(x, y)
      x[on(x, { true, false, true }, "bool")] = y
      return x
    end, { 3, 2 }, { 2 },
  },
  a_mask = {
    function(x, y)
      local mask = on(x, { { true, false }, { true, true } }, "bool")
      x[mask] = x[mask] * y
      return x, x.T[mask]
    end,
    { 2, 2 },
    { 3 },
    only_eager = true,
  },
  a_scatter_from_a_larger_source = {
    function(x, y) return x:scatter(2, on(x, { { 2, 2, 1 } }), y) end,
    { 2, 3 }, { 2, 4 },
  },
  scattered_products = { scattered("prod", true), { 2, 3 }, { 2, 4 } },
  scattered_minima = { scattered("amin", true), { 2, 3 }, { 2, 4 } },
  scattered_products_alone = { scattered("prod", false), { 2, 3 }, { 2, 3 } },
  results_into_views = {
    function(x, y)
      local out = tide.zeros_like(x)
      tide.matmul(x, y, { out = out.T[1] })
      tide.sum(x, 1, { out = out[2] })
      return out, tide.argmax(x, 1, { out = y * 2 })
    end, { 2, 2 }, { 2 },
  },
  solving_batches = { function(a, b) return tide.linalg.solve(well_posed(a), b) end, { 2, 1, 2, 2 }, { 1, 3, 2, 2 } },
  determinants = { function(a) return tide.linalg.det(a), tide.linalg.slogdet(well_posed(a)) end, { 2, 3, 3 } },
  an_upper_cholesky_factor = {
    function(a) return tide.linalg.cholesky(well_posed(a + a:transpose(-1, -2)), { upper = true }) end, { 2, 3, 3 },
  },
  fits = { function(a, b) return tide.linalg.lstsq(a, b), tide.linalg.pinv(a.T) end, { 4, 2 }, { 4, 3 } },
}
for _, shapes in ipairs {
  { { 3 }, { 3 } }, { { 3 }, { 3, 2 } }, { { 2, 3 }, { 3 } }, { { 3 }, { 2, 3, 2 } }, { { 2, 2, 3 }, { 3 } },
  { { 2, 3 }, { 2, 3, 2 } }, { { 2, 2, 3 }, { 3, 2 } }, { { 2, 1, 2, 3 }, { 2, 3, 1 } }, { { 2, 0 }, { 2, 0, 3 } },
} do
  FORMS["matmul of " .. arrays.text(shapes[1]) .. " by " .. arrays.text(shapes[2])] = {
    function(a, b)
      local function turned(x) return x.ndim < 2 and x or x:transpose(-1, -2):contiguous():transpose(-1, -2) end
      return a:matmul(b), turned(a):matmul(turned(b))
    end, table.unpack(shapes),
  }
end

-- What is cheap to simulate, and takes a path of its own on a device.
local ON_DEVICES = {
  brackets = true,
  assignment_to_repeated_places = true,
  overlapping_windows = true,
  a_list_of_0d_tensors = true,
  softmax_down_columns = true,
  ["matmul of [2, 2, 3] by [3, 2]"] = true,
}

for name, form in pairs(FORMS) do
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
    local x = with_zeros(slopes.input({ 2, 4 }, 1))
    slopes.check_twice(function(y) return y:prod(2), y:cumprod(2), y:prod() end, { x }, "products")
    slopes.check(function(list) return slopes.blend(scattered("prod", true)(list[1], list[2])) end,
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
