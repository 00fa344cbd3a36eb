-- tostring and concatenation.
local lu = require "luaunit"
local tide = require "tide"
local check = require "support.check"
local device = require "support.device"
local operators = require "support.operators"

local pow2 = operators.pow2

local suite = {}

local function check_text(x, text) lu.assertEquals(tostring(x), (text:gsub("DEVICE", device.name))) end

function suite.test_the_elements_are_followed_by_the_dtype_shape_and_device()
  check_text(device.tensor(2.5), "2.5000 (float32 [] DEVICE)")
  check_text(device.tensor { true, false }, "[ true, false] (bool [2] DEVICE)")
  check_text(device.ones { 2, 0 }, "[] (float32 [2, 0] DEVICE)")
  check_text(device.ones { 1 }:requires_grad_(), "[1.0] (float32 [1] DEVICE, requires grad)")
end

function suite.test_columns_line_up_and_views_show_their_own_order()
  check_text(device.tensor({ { 1, -20 }, { 300, 4 } }, "int32").T, "[[  1, 300],\n [-20,   4]]\n(int32 [2, 2] DEVICE)")
end

function suite.test_extreme_values_stay_readable()
  check_text(device.tensor { 1, 0 / 0, -1 / 0 }, "[ 1.0,  nan, -inf] (float32 [3] DEVICE)")
  check_text(device.tensor { 1e-6, 1 }, "[1.0000e-06, 1.0000e+00] (float32 [2] DEVICE)")
  check_text(device.tensor(-1e308, "float64"), "-1.0000e+308 (float64 [] DEVICE)")
  check_text(device.tensor(math.mininteger, "int64"), "-9223372036854775808 (int64 [] DEVICE)")
end

function suite.test_a_long_tensor_shows_only_its_ends()
  check_text(device.range(2000), "[   1,    2,    3, ..., 1998, 1999, 2000] (int64 [2000] DEVICE)")
  check.at_most(#tostring(device.ones({}):expand(pow2(20), pow2(20), pow2(20))), 4000, "the length")
end

function suite.test_long_rows_wrap()
  for line in tostring(device.range(500)):gmatch "[^\n]+" do
    check.at_most(#line, 100, "a line's width")
  end
end

function suite.test_concatenation_works_from_both_sides()
  local x = device.tensor(3, "int8")
  lu.assertEquals("<" .. x .. 1, ("<3 (int8 [] %s)1"):format(device.name))
  check.fails(function() check.use(x .. {}) end, "table")
end

function suite.test_a_freed_tensor_still_prints()
  local x = device.ones { 2 }
  x:free()
  check_text(x, "(freed tensor)")
end

local function with_options(options, action)
  local usual = tide.get_printoptions()
  tide.set_printoptions(options)
  local is_good, problem = pcall(action)
  tide.set_printoptions(usual)
  assert(is_good, problem)
end

function suite.test_options_choose_the_digits_the_notation_and_how_much_is_shown()
  local x = device.tensor({ 0.125, 1e-6 }, "float64")
  with_options({ precision = 2 }, function() check_text(x, "[1.25e-01, 1.00e-06] (float64 [2] DEVICE)") end)
  with_options({ precision = 6, sci_mode = false }, function()
    check_text(x, "[0.125000, 0.000001] (float64 [2] DEVICE)")
    lu.assertStrMatches(tostring(device.tensor(-1e308, "float64")), "%-1" .. ("%d"):rep(308) .. "%.0 .*")
  end)
  with_options({ threshold = 4, edgeitems = 1 },
    function() check_text(device.range(5), "[1, ..., 5] (int64 [5] DEVICE)") end)
  with_options({ threshold = math.huge }, function() lu.assertStrContains(tostring(device.range(1500)), " 750,") end)
  with_options({ linewidth = 10 }, function()
    check_text(device.range(4):reshape(1, 4), "[[1, 2,\n  3, 4]]\n(int64 [1, 4] DEVICE)")
  end)
end

function suite.test_bad_options_change_nothing()
  local usual = tide.get_printoptions()
  check.fails(function() tide.set_printoptions { precision = 2, linewdth = 9 } end, "did you mean 'linewidth'?")
  check.fails(function() tide.set_printoptions { threshold = 1, precision = 18 } end, "precision", "0 to 17")
  check.fails(function() tide.set_printoptions { sci_mode = 1 } end, "sci_mode", "true, false or 'auto'")
  check.fails(function() tide.set_printoptions(8) end, "{ precision = 8 }")
  lu.assertEquals(tide.get_printoptions(), usual)
end

function suite.test_a_table_shows_its_tensors_lined_up_and_large_ones_in_brief()
  local eye = device.range(4):reshape(2, 2)
  local state = { device.range(2), eye = eye, ["0.weight"] = device.ones { 9, 9 }, name = "a\n" }
  lu.assertEquals(tide.inspect(state), (([=[
{
  [1, 2] (int64 [2] DEVICE),
  ["0.weight"] = tensor (float32 [9, 9] DEVICE),
  eye = [[1, 2],
         [3, 4]]
        (int64 [2, 2] DEVICE),
  name = "a\n",
}]=]):gsub("DEVICE", device.name)))
end

function suite.test_tables_that_are_cyclic_deep_long_or_shared_stay_short()
  local loop, chain, shared, long = { 1 }, {}, {}, {}
  loop.self = loop
  for i = 1, 1000 do
    chain, shared, long[i] = { chain }, { shared, shared, shared }, i
  end
  lu.assertEquals(tide.inspect(loop), "{ 1, self = <cycle> }")
  lu.assertEquals(tide.inspect(chain, { depth = 2 }), "{ { { ... } } }")
  lu.assertStrMatches(tide.inspect(long), "{\n  1, 2, 3, .* 100,%s+%.%.%. 900 more,\n}")
  check.at_most(#tide.inspect(shared, { depth = 14 }), 3e5)
  lu.assertEquals(tide.inspect { [true] = 1, [2.5] = {}, [{}] = false }, "{ [2.5] = {}, [true] = 1, [{}] = false }")
end

function suite.test_models_optimisers_and_compiled_functions_say_what_they_are()
  local model = tide.nn.Sequential { tide.nn.Linear(2, 3), tide.nn.ReLU() }
  local optimizer = tide.optim.SGD(model:parameters(), { lr = 0.5 })
  local step, line = tide.compile(function(x) return x + 1 end), debug.getinfo(1).currentline
  step(device.ones { 1 })
  local schedule, batches = tide.optim.StepLR(optimizer, 2), tide.data.batches({ tide.ones(5) }, 2)
  lu.assertStrMatches(tostring(step), "compiled function %(.*test_print.lua:" .. line .. "%), 1 trace")
  lu.assertEquals(tide.inspect { model = model, optimizer, schedule, batches, tide.spec { "B", 3 } }, [[
{
  SGD(2 parameters, lr = 0.5),
  StepLR(step 0, lr = 0.5),
  batches(5 rows, 2 at a time),
  spec (float32 [B, 3] cpu),
  model = Sequential(
    (0): Linear(2, 3)
    (1): ReLU()
  ),
}]])
end

return suite
