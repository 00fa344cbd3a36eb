-- Pooling and its gradients, against plain loops.
local lu = require "luaunit"
local tide = require "tide"
local arrays = require "support.arrays"
local check = require "support.check"
local device = require "support.device"
local dtypes = require "support.dtypes"
local operators = require "support.operators"
local products = require "support.products"
local windows = require "support.windows"

local idiv, pow2 = operators.idiv, operators.pow2

local suite = {}

--- The windows along an axis. Each lists its places in the input, from 0, and has what a mean `counts`.
local function windows_along(op, size, axis, kernel, options)
  local function setting(value, default) return (select(axis, windows.pair(value, default))) end
  local taps, list = setting(kernel), {}
  if op == "adaptive_avg_pool2d" then
    return arrays.list(taps, function(i)
      local first, last = idiv((i - 1) * size, taps), math.ceil(i * size / taps) - 1
      local window = arrays.list(last - first + 1, function(j) return first + j - 1 end)
      window.counts = #window
      return window
    end)
  end
  local stride, padding, dilation = setting(options.stride, taps), setting(options.padding, 0),
    setting(options.dilation, 1)
  for start = -padding, size - 1, stride do
    if start + (taps - 1) * dilation >= size + padding + (options.ceil_mode and stride - 1 or 0) then break end
    local window = { counts = 0 }
    for at = start, math.min(start + (taps - 1) * dilation, size + padding - 1), dilation do
      local inside = at >= 0 and at < size
      window[#window + 1] = inside and at or nil
      window.counts = window.counts + ((inside or options.count_include_pad ~= false) and 1 or 0)
    end
    list[#list + 1] = window
  end
  return list
end

local function by_loops(op, shape, rows, columns, x, g)
  local y, dx = {}, arrays.list(#x, function() return 0 end)
  for n = 1, #g do
    local plane, places = idiv(idiv(n - 1, #columns), #rows), {}
    local down, across = rows[idiv(n - 1, #columns) % #rows + 1], columns[(n - 1) % #columns + 1]
    for _, row in ipairs(down) do
      for _, column in ipairs(across) do
        places[#places + 1] = (plane * shape[3] + row) * shape[4] + column + 1
      end
    end
    local best, sum, count = places[1], 0, down.counts * across.counts
    for _, i in ipairs(places) do
      best, sum = x[i] > x[best] and i or best, sum + x[i]
      dx[i] = dx[i] + (op == "max_pool2d" and 0 or g[n] / count)
    end
    y[n] = op == "max_pool2d" and x[best] or sum / count
    dx[best] = dx[best] + (op == "max_pool2d" and g[n] or 0)
  end
  return y, dx
end

--- The elements are a few whole numbers, so most windows have ties.
local function check_case(op, shape, kernel, options, dtype, layout)
  local rows, columns = windows_along(op, shape[3], 1, kernel, options), windows_along(op, shape[4], 2, kernel, options)
  local pooled = { shape[1], shape[2], #rows, #columns }
  local x, elements = products.operand(shape, layout, dtype, 1)
  local g, slopes = products.operand(pooled, layout, dtype, 2)
  x = x:detach():requires_grad_()
  local y = tide[op](x, kernel, options)
  y:backward(g)
  local wanted_y, wanted_dx = by_loops(op, shape, rows, columns, elements, slopes)
  local label = ("%s of %s %s"):format(op, dtype, arrays.text(shape))
  local slack = op == "max_pool2d" and 0 or 16 * dtypes.facts[dtype].epsilon
  windows.check(y:detach(), dtype, pooled, wanted_y, label, slack)
  windows.check(x.grad, dtype, shape, wanted_dx, label .. ", gradient", slack)
end

local SHAPES = { { 2, 3, 8, 16 }, { 1, 2, 7, 37 }, { 3, 1, 70, 6 }, { 0, 2, 6, 6 }, { 2, 0, 6, 6 } }

local SETTINGS = {
  halves = { 2, {} },
  halves_rounded_up = { 2, { ceil_mode = true } },
  pairs_with_gaps = { { 1, 2 }, { stride = 2 } },
  overlaps = { 3, { stride = 2, padding = 1 } },
  overlaps_rounded_up = { { 3, 4 }, { stride = 2, padding = 1, ceil_mode = true } },
  every_place = { { 2, 5 }, { stride = 1, padding = { 1, 2 } } },
  a_last_window_that_would_start_in_padding = { 2, { stride = 3, padding = 1, ceil_mode = true } },
  a_large_window = { { 9, 9 }, { stride = { 4, 2 }, padding = 4 } },
}

for name, setting in pairs(SETTINGS) do
  suite["test_" .. name] = function()
    local kernel, options = setting[1], setting[2]
    local uncounted = { stride = options.stride, padding = options.padding, ceil_mode = options.ceil_mode }
    uncounted.count_include_pad = false
    for _, case in ipairs(device.product { SHAPES, device.scaled({ "float32", "float64" }, { "float32" }) }) do
      check_case("max_pool2d", case[1], kernel, options, case[2], {})
      check_case("avg_pool2d", case[1], kernel, options, case[2], {})
      check_case("avg_pool2d", case[1], kernel, uncounted, case[2], {})
    end
  end
end

function suite.test_dilated_maxima()
  for _, shape in ipairs(SHAPES) do
    check_case("max_pool2d", shape, { 3, 2 }, { stride = { 1, 2 }, padding = 1, dilation = { 2, 3 } }, "float32", {})
  end
  local x = device.ones { 1, 1, 1 }:requires_grad_()
  local nothing = x:max_pool2d(2, { padding = 1, dilation = 2 })
  nothing:backward(device.ones { 1, 1, 1 })
  lu.assertEquals({ nothing:item(), x.grad:item() }, { -math.huge, 0 })
end

function suite.test_adaptive_means()
  for _, case in ipairs(device.product { SHAPES, { 1, { 3, 5 }, { 9, 1 }, { 0, 2 } } }) do
    check_case("adaptive_avg_pool2d", case[1], case[2], {}, "float32", {})
  end
end

function suite.test_every_float_dtype_and_layout()
  for _, case in ipairs(device.cases({ dtypes.floats, arrays.layouts }, 2)) do
    for _, op in ipairs { "max_pool2d", "avg_pool2d", "adaptive_avg_pool2d" } do
      check_case(op, SHAPES[2], 2, {}, case[1], case[2])
    end
  end
end

function suite.test_an_image_that_is_cut_into_bands()
  check_case("max_pool2d", { 1, 1, 130, 70 }, 2, { stride = 1 }, "float32", {})
end

function suite.test_nan_wins_and_padding_never_does()
  for _, width in ipairs { 1, 20 } do
    local rows = { { 1, 0 / 0, -math.huge, -math.huge }, { math.huge, 2, -math.huge, -math.huge } }
    local x = device.tensor { rows }:tile { 1, 1, width }:requires_grad_()
    local y = x:max_pool2d(2)
    y:backward(device.ones(y.shape))
    check.tensor(y:detach():narrow(3, -2, 2), { { { 0 / 0, -math.huge } } })
    check.tensor(x.grad:narrow(3, -4, 4), { { { 0, 1, 1, 0 }, { 0, 0, 0, 0 } } })
    lu.assertTrue(device.full({ 1, 2, width }, -5):max_pool2d(3, { stride = 1, padding = 1 }):eq(-5):all():item())
  end
end

function suite.test_a_large_mean_stays_accurate()
  local y = device.full({ 1, 300, 600 }, 0.1):avg_pool2d(300, { stride = { 1, 100 } })
  check.tensor(y, { { { 0.1, 0.1, 0.1, 0.1 } } }, "float32", 1e-8)
end

local OPS = {
  max_pool2d = function(t) return t[1]:max_pool2d(3, { stride = 2, padding = 1, ceil_mode = true }) end,
  avg_pool2d = function(t) return t[1]:avg_pool2d({ 2, 3 }, { stride = 2, padding = 1, count_include_pad = false }) end,
  adaptive_avg_pool2d = function(t) return t[1]:adaptive_avg_pool2d { 2, 3 } end,
}

for name, op in pairs(OPS) do
  suite[("test_gradients_of_gradients_of_%s_agree_with_differences"):format(name)] = function()
    tide.seed(1)
    windows.check_orders(op, { device.randn({ 2, 5, 8 }, "float64") }, name)
  end

  suite[("test_one_trace_of_%s_serves_every_size"):format(name)] = function()
    windows.check_compiled(op, { { { 2, 2, 5, 6 } }, { { 1, 1, 1, 1 } }, { { 0, 3, 8, 3 } }, { { 1, 2, 4, 9 } } })
  end
end

function suite.test_bits_do_not_depend_on_the_thread_count()
  lu.skipIf(not device.is_cpu, "only the CPU has threads")
  for name, op in pairs(OPS) do
    windows.check_threads(op, { tide.randn { 2, 5, 201, 190 } }, name)
  end
end

function suite.test_bad_input_is_an_error_that_names_the_cause()
  local x = device.ones { 1, 4, 5 }
  check.fails(function() x[1]:max_pool2d(2) end, "max_pool2d", "[4, 5]", "[batch, channels, height, width]")
  check.fails(function() x:max_pool2d() end, "the kernel must be an integer, but is missing")
  check.fails(function() x:max_pool2d { 2, 0 } end, "the kernel is 0")
  check.fails(function() x:max_pool2d(5) end, "a kernel of 5", "dim 2 of [1, 4, 5]")
  check.fails(function() x:avg_pool2d(2, { stride = -1 }) end, "stride is -1")
  check.fails(function() x:avg_pool2d(3, { padding = 2 }) end, "at most half the kernel")
  check.fails(function() x:avg_pool2d(2, { dilation = 2 }) end, "unknown option 'dilation'")
  check.fails(function() x:to "uint8":max_pool2d(2) end, "it takes floats, but got uint8")
  check.fails(function() x:narrow(3, 1, 0):max_pool2d(2, { padding = 1 }) end, "no pixels")
  check.fails(function() x:narrow(3, 1, 0):adaptive_avg_pool2d(1) end, "no pixels")
  check.fails(function() x:adaptive_avg_pool2d { 2, -1 } end, "the width -1 is negative")
  check.fails(function() x:adaptive_avg_pool2d { pow2(61), 1 } end, "too large")
end

function suite.test_a_huge_window_visits_only_the_image()
  local y = device.counting({ 1, 2, 3 }, "float32"):max_pool2d(pow2(31) - 1, { stride = 1, padding = pow2(30) - 1 })
  check.tensor(y, { { { 6, 6, 6 }, { 6, 6, 6 } } })
end

return suite
