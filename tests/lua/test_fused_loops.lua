-- The CPU's loops for several ops at once give the bits of the same ops run one by one.
local lu = require "luaunit"
local tide = require "tide"
local device = require "support.device"
local operators = require "support.operators"

local band, pow2, shr = operators.band, operators.pow2, operators.shr

local suite = {}

local FLOATS = { "float32", "float64" }
--- On any instruction set this has groups of four vectors, a single vector, and a tail.
local LENGTH = 64 + 16 + 8 + 4 + 3
local SPECIAL = { 0.0, -0.0, 1.0, -1.0, math.huge, -math.huge, 0 / 0, 1e-40 }

--- Ordinary numbers among special ones, which repeat often enough to tie.
local function mixed(shape, dtype, seed)
  local options = { dtype = dtype, generator = tide.Generator(seed) }
  local picks = tide.randint(1, #SPECIAL, shape, { generator = options.generator })
  return tide.where(tide.rand(shape, options):lt(0.4), tide.tensor(SPECIAL, { dtype = dtype })[picks],
    tide.randn(shape, options))
end

--- The sign of a zero counts, and that of a NaN does not.
local function bits(x) return x:masked_fill(x:isnan(), 12345):tobytes() end

local function check_same(label, action, ...)
  local function run(f, ...)
    local arguments, all = { ... }, {}
    for i, x in ipairs(arguments) do
      arguments[i] = x:clone()
    end
    for _, list in ipairs { { f(table.unpack(arguments)) }, arguments } do
      for _, x in ipairs(list) do
        all[#all + 1] = bits(x)
      end
    end
    return table.concat(all)
  end
  local step, wanted = tide.compile(action), run(action, ...)
  for call = 1, 2 do -- the second uses what the first has prepared
    lu.assertTrue(run(step, ...) == wanted, ("%s differs in call %d"):format(label, call))
  end
end

local function parse(body)
  return assert(load("local tide = ... return function(a, b, c, d) " .. body .. " end"))(tide)
end

--- Tries each of the first `count` operands as a whole tensor and as one number.
local function check_kinds(expression, count)
  local action = parse("return " .. expression)
  for _, dtype in ipairs(FLOATS) do
    for singles = 0, pow2(count) - 2 do
      local operands = {}
      for i = 1, count do
        operands[i] = band(shr(singles, i - 1), 1) == 0 and mixed({ LENGTH }, dtype, i) or
          tide.tensor(({ -0.0, 1.0, 0.3, -1.7 })[(i + singles) % 4 + 1], { dtype = dtype })
      end
      check_same(("%s in %s, with singles %d"):format(expression, dtype, singles), action, table.unpack(operands))
    end
  end
end

local function on_cpu(test)
  return function()
    if not device.is_cpu then return lu.skip "these loops are the CPU's" end
    test()
  end
end

suite.test_any_two_of_the_four_operations = on_cpu(function()
  for first in ("+-*/"):gmatch "." do
    check_kinds(("a %s b"):format(first), 2)
    check_kinds(("(a %s b):square()"):format(first), 2)
    for second in ("+-*/"):gmatch "." do
      check_kinds(("(a %s b) %s c"):format(first, second), 3)
      check_kinds(("c %s (a %s b)"):format(second, first), 3)
    end
  end
end)

suite.test_sums_and_differences_of_products = on_cpu(function()
  check_kinds("a * b + c * d", 4)
  check_kinds("a * b - c * d", 4)
  check_kinds("a * a - b:square()", 2)
  check_kinds("(a - b) * (a - b) + (a + b) + (a + b)", 2)
end)

suite.test_choices_by_each_comparison = on_cpu(function()
  for _, comparison in ipairs { "eq", "ne", "lt", "le", "gt", "ge" } do
    check_kinds(("tide.where(a:%s(b), c, d)"):format(comparison), 4)
    check_kinds(("(a + b):masked_fill(a:%s(b), 2)"):format(comparison), 2)
  end
end)

suite.test_records_of_two_to_four_fields = on_cpu(function()
  local action = parse [[b:add_(a * (a * a):max(2, { keepdim = true }):abs())
    return b - a:min(2, { keepdim = true }):abs()]]
  for _, case in ipairs(device.product { FLOATS, { 2, 3, 4 }, { 1, LENGTH, 5000 } }) do
    local shape = { case[3], case[2] }
    check_same(table.concat(case, " "), action, mixed(shape, case[1], 1), mixed(shape, case[1], 2))
  end
end)

suite.test_neighbouring_fields_of_wider_records = on_cpu(function()
  for _, case in ipairs(device.product { FLOATS, { 2, 3, 4 }, { 0, 1, 2 }, { 0, 3 }, { LENGTH, 2003 } }) do
    local width, gap, spare, length = table.unpack(case, 2)
    check_same(table.concat(case, " "), function(records)
      local a, b, last = records:narrow(2, 1, width), records:narrow(2, 1 + width + gap, width), records:select(2, -1)
      local old = a:clone()
      a:add_(b * last:unsqueeze(2))
      b:copy_(old)
      last:neg_()
    end, mixed({ length, 2 * width + gap + spare + 1 }, case[1], 1))
  end
end)

suite.test_a_result_goes_straight_to_memory_only_once_the_old_value_is_done_with = on_cpu(function()
  for _, body in ipairs {
    "local old = a:clone() a:mul_(2) b:add_(old:abs())",
    "local sum = a + b a:copy_(b) b:copy_(sum)",
    "local old = a:clone() a:copy_(b) b:copy_(old)",
    "local twice = a * 2 local gap = a - b a:copy_(twice) return gap, twice",
    "a:mul_(0.9):add_(b * 0.1) c:sub_(a / (b:abs() + 1)) return a:max(), c:min()",
  } do
    for _, length in ipairs { 1, LENGTH, 5000 } do
      local function operand(seed) return tide.randn({ length }, { generator = tide.Generator(seed) }) end
      check_same(body, parse(body), operand(1), operand(2), operand(3))
    end
  end
end)

suite.test_rows_that_are_read_again_and_numbers_for_each_row = on_cpu(function()
  local action = parse "local gap = (a:select(2, 1) - b) * c + a:select(2, 2) return gap, (gap * b):abs():max(2)"
  for _, width in ipairs { 511, 512, 5003, 140000 } do
    check_same("width " .. width, action, mixed({ width, 3 }, "float32", 1), tide.randn { 5, 1 }, tide.randn { 5, 1 })
  end
end)

suite.test_an_op_goes_in_pieces_while_far_memory_is_fetched = on_cpu(function()
  local a, b = mixed({ 1100009 }, "float32", 1), mixed({ 1100009 }, "float32", 2)
  check_same("tanh and exp", parse "return (a * 2):tanh() * b + a:exp()", a, b)
end)

return suite
