-- cumsum, cumprod, softmax and log_softmax.
local lu = require "luaunit"
local tide = require "tide"
local arrays = require "support.arrays"
local check = require "support.check"
local device = require "support.device"
local lines = require "support.lines"
local operators = require "support.operators"

local band = operators.band

local suite = {}
local nan, inf = 0 / 0, math.huge

local function running(join)
  return function(line)
    for i = 2, #line do
      line[i] = join(line[i - 1], line[i])
    end
    return line
  end
end

local SCANS = { cumsum = running(function(a, b) return a + b end), cumprod = running(function(a, b) return a * b end) }
local SHAPES = { { 5, 3, 4 }, { 2, 1030, 1 }, { 3, 2, 133 }, { 1, 70, 3 }, { 4, 0, 3 }, { 2, 3, 2400 } }

function suite.test_scans_run_along_any_dim_of_any_layout()
  local axes = { SHAPES, { "float32", "int32", "float64" }, { "cumsum", "cumprod" }, arrays.layouts, { 1, 2, 3 } }
  for turn, case in ipairs(device.sample(axes, device.scaled(108, 12), 1)) do
    local shape, dtype, name, layout, dim = table.unpack(case)
    local roll = arrays.dice(turn)
    local function value() return name == "cumsum" and roll(19) - 10 or roll(300) == 1 and 2 or roll(2) * 2 - 3 end
    local x, elements = arrays.make(shape,
      arrays.layout(layout == "broadcast" and name == "cumprod" and "stepped" or layout, 3), dtype, value)
    check.form(x[name](x, dim), dtype == "int32" and "int64" or dtype, shape)
    check.lists(arrays.elements(x[name](x, dim)), lines.map(elements, shape, dim, SCANS[name]), 0, name .. turn)
  end
end

function suite.test_a_running_sum_keeps_counting_where_its_dtype_would_stall()
  local x = tide.ones { 1001, 2 }
  x[1] = 2 ^ 24
  x = x:to(device.name)
  check.tensor(x:cumsum(1)[-1], { 16778216, 16778216 })
  check.tensor(x.T:cumsum(2):to "cpu"[{ {}, -1 }], { 16778216, 16778216 })
  check.tensor(tide.ones { 3000, dtype = "float16" }:to(device.name):cumsum()[-1], 3000, "float16")
  check.tensor(device.tensor({ 200, 200, 200 }, "uint8"):cumsum(), { 200, 400, 600 }, "int64")
  check.tensor(device.tensor { 0.5, 1.5 }:cumsum { dtype = "int8" }, { 0, 1 }, "int8")
end

function suite.test_a_long_running_sum_never_falls_and_has_the_same_bits_on_any_threads()
  local count = device.scaled(300007, 40003)
  local here = tide.rand { count, dtype = "float64" } ^ 9
  here[tide.rand { count }:lt(0.5)] = 0
  local x = here:to(device.name)
  tide.set_num_threads(1)
  local sums = x:cumsum():to "cpu"
  local steps = sums:diff()
  lu.assertTrue(steps:ge(0):all():item() and steps[here[{ { 2, -1 } }]:eq(0)]:eq(0):all():item())
  check.near(sums:get(-1), here:sum():item(), 1e-13)
  for _, threads in ipairs { 2, 7 } do
    tide.set_num_threads(threads)
    lu.assertEquals(x:cumsum():tobytes(), sums:tobytes())
    lu.assertTrue(device.ones({ count }, "int64"):cumsum():to "cpu":equal(tide.range(count)))
  end
end

function suite.test_a_product_stays_0_though_its_later_factors_overflow()
  local x = tide.full({ 3000 }, 1e200, { dtype = "float64" })
  x[1] = 0
  check.tensor(x:to(device.name):cumprod():to "cpu":count_nonzero(), 0)
end

local function softened(logarithm)
  return function(line)
    local largest, sum = -inf, 0
    for _, value in ipairs(line) do
      largest = math.max(largest, value)
    end
    for _, value in ipairs(line) do
      sum = sum + math.exp(value - largest)
    end
    return arrays.list(#line,
      function(i) return logarithm and line[i] - largest - math.log(sum) or math.exp(line[i] - largest) / sum end)
  end
end

function suite.test_softmax_runs_along_any_dim_of_any_layout()
  local shapes = { { 300, 3 }, { 7, 64 }, { 5, 1001 }, { 2, 4100 }, { 1, 17000 }, { 0, 4 }, { 40, 1 } }
  local axes = { shapes, { "float32", "float64" }, { "softmax", "log_softmax" }, arrays.layouts, { 2, 2, 1 } }
  for turn, case in ipairs(device.sample(axes, device.scaled(42, 7), 1)) do
    local shape, dtype, name, layout, dim = table.unpack(case)
    local roll = arrays.dice(turn)
    local x, elements = arrays.make(shape, arrays.layout(layout, 2), dtype, function() return 1000 + roll(512) / 64 end)
    local wanted = lines.map(elements, shape, dim, softened(name == "log_softmax"))
    local relative, least = dtype == "float32" and 1e-6 or 1e-12, name == "softmax" and 0 or 1
    local slack = arrays.list(#wanted, function(i) return (math.abs(wanted[i]) + least) * relative end)
    check.lists(arrays.elements(x[name](x, dim)), wanted, slack, name .. turn)
  end
end

function suite.test_softmax_finds_the_largest_and_any_nan_at_every_place_of_every_width()
  for _, width in ipairs { 15, 16, 17, 31, 32, 33, 64, 65, 81, 130 } do
    local marked = tide.eye(width):eq(1)
    local function softmax(name, on, off) return tide[name](tide.where(marked, on, off):to(device.name), 2):to "cpu" end
    lu.assertTrue(softmax("softmax", 500, 0):equal(tide.eye(width)), width)
    lu.assertTrue(softmax("log_softmax", 500, 0):equal(tide.where(marked, 0, -500)), width)
    lu.assertTrue(softmax("softmax", -inf, 7):allclose((1 - tide.eye(width)) / (width - 1), { rtol = 3e-7, atol = 0 }),
      width)
    lu.assertTrue(band(softmax("softmax", nan, 0):isnan(), softmax("log_softmax", inf, 0):isnan()):all():item(), width)
  end
end

function suite.test_softmax_is_accurate_down_to_subnormal_weights()
  local x = tide.linspace(0, -110, 881)
  local wanted = softened(false)(x:totable())
  local slack = arrays.list(#wanted, function(i) return wanted[i] * 4e-7 + 2 ^ -149 end)
  check.lists(x:to(device.name):softmax():totable(), wanted, slack, "softmax")
end

function suite.test_softmax_gives_masked_places_nothing_and_keeps_nan_to_its_line()
  local x = device.tensor { { 0, -inf, 0 }, { 1, nan, 1 }, { -inf, -inf, -inf }, { 3e38, 0, -3e38 } }
  local wanted = { { 0.5, 0, 0.5 }, { nan, nan, nan }, { nan, nan, nan }, { 1, 0, 0 } }
  check.tensor(x:softmax(2), wanted)
  check.tensor(x.T:softmax(1):to "cpu".T, wanted)
  check.tensor(device.tensor { 0, -200 }:log_softmax(), { 0, -200 })
end

function suite.test_0_d_tensors_and_other_dtypes_are_taken()
  check.tensor(device.tensor(3):cumsum(1), 3)
  check.tensor(device.tensor(3):softmax(-1), 1)
  check.tensor(device.tensor({ 1, 1 }, "int32"):softmax(1), { 0.5, 0.5 }, "float32")
  check.tensor(device.tensor({ 1, 1, 1, 1 }, "float16"):softmax(1), { 0.25, 0.25, 0.25, 0.25 }, "float16")
  check.fails(function() device.ones { 2, 2 }:cumsum() end, "cumsum", "dim", "missing")
  check.fails(function() device.ones { 2 }:softmax(2) end, "softmax", "dim 2")
end

function suite.test_an_overwritten_value_is_blamed_on_the_scan_that_needed_it()
  for _, name in ipairs { "cumprod", "softmax", "log_softmax" } do
    local y = tide[name](device.ones({ 3 }, { requires_grad = true }), 1)
    tide.no_grad(y.zero_, y)
    check.fails(function() y:sum():backward() end, name, "overwritten in place")
  end
end

return suite
