-- Convolution and its gradients, against plain loops.
local lu = require "luaunit"
local tide = require "tide"
local arrays = require "support.arrays"
local check = require "support.check"
local device = require "support.device"
local dtypes = require "support.dtypes"
local memory = require "support.memory"
local operators = require "support.operators"
local products = require "support.products"
local windows = require "support.windows"

local idiv, pow2 = operators.idiv, operators.pow2

local suite = {}

--- The size of the result along an axis, and for each of its places, the taps that are inside and where they lie.
local function reaches(size, taps, axis, options)
  local function setting(name, default) return (select(axis, windows.pair(options[name], default))) end
  local stride, dilation, padding = setting("stride", 1), setting("dilation", 1), setting("padding", 0)
  local reach = dilation * (taps - 1)
  local count = padding == "same" and size or idiv(size + 2 * padding - reach - 1, stride) + 1
  return arrays.list(count, function(place)
    local inside = {}
    for tap = 0, taps - 1 do
      local at = (place - 1) * stride + tap * dilation - (padding == "same" and idiv(reach, 2) or padding)
      if at >= 0 and at < size then inside[#inside + 1] = { tap, at } end
    end
    return inside
  end)
end

local function zeros(count)
  return arrays.list(count, function() return 0 end)
end

--- The result and the three gradients, from flat lists.
local function by_loops(x_shape, w_shape, options, rows, columns, x, w, bias, g)
  local batch, channels, height, width = table.unpack(x_shape)
  local filters, taken, tap_rows, tap_columns = table.unpack(w_shape)
  local y, dx, dw, db = {}, zeros(#x), zeros(#w), zeros(filters)
  for n = 0, batch * filters * #rows * #columns - 1 do
    local plane = idiv(idiv(n, #columns), #rows)
    local image, filter, sum, slope = idiv(plane, filters), plane % filters, 0, g[n + 1]
    local first = image * channels + idiv(filter, idiv(filters, options.groups or 1)) * taken
    for _, row in ipairs(rows[idiv(n, #columns) % #rows + 1]) do
      for _, column in ipairs(columns[n % #columns + 1]) do
        local i = (first * height + row[2]) * width + column[2] + 1
        local j = (filter * taken * tap_rows + row[1]) * tap_columns + column[1] + 1
        for _ = 1, taken do
          sum, dx[i], dw[j] = sum + x[i] * w[j], dx[i] + slope * w[j], dw[j] + slope * x[i]
          i, j = i + height * width, j + tap_rows * tap_columns
        end
      end
    end
    y[n + 1], db[filter + 1] = sum + bias[filter + 1], db[filter + 1] + slope
  end
  return y, dx, dw, db
end

--- The operands are small whole numbers, so every way of summing gives exactly the same.
local function check_case(case, dtype, layouts)
  local x_shape, w_shape = case[1], case[2]
  local options = { stride = case.stride, padding = case.padding, dilation = case.dilation, groups = case.groups }
  local rows, columns = reaches(x_shape[3], w_shape[3], 1, options), reaches(x_shape[4], w_shape[4], 2, options)
  local shapes = { x_shape, w_shape, { w_shape[1] }, { x_shape[1], w_shape[1], #rows, #columns } }
  local tensors, lists = {}, {}
  for i, shape in ipairs(shapes) do
    tensors[i], lists[i] = products.operand(shape, layouts[i] or {}, dtype, i)
    tensors[i] = tensors[i]:detach():requires_grad_(i < 4)
  end
  local y = tide.conv2d(tensors[1], tensors[2], tensors[3], options)
  y:backward(tensors[4])
  local wanted = { by_loops(x_shape, w_shape, options, rows, columns, table.unpack(lists)) }
  windows.check(y:detach(), dtype, shapes[4], wanted[1], dtype .. " result")
  for i, name in ipairs { "input", "weight", "bias" } do
    windows.check(tensors[i].grad, dtype, shapes[i], wanted[i + 1], ("%s gradient by the %s"):format(dtype, name))
  end
end

local CASES = {
  padding = { { 2, 3, 7, 9 }, { 11, 3, 3, 3 }, padding = 1 },
  uneven_settings = { { 2, 2, 11, 13 }, { 3, 2, 3, 2 }, stride = { 2, 3 }, padding = { 2, 0 }, dilation = { 1, 2 } },
  strides_with_common_factors = { { 1, 9, 17, 19 }, { 2, 9, 4, 3 }, stride = { 4, 6 }, dilation = { 2, 4 } },
  strides_longer_than_the_kernel = { { 2, 3, 9, 9 }, { 4, 3, 1, 2 }, stride = 3 },
  same_padding_of_an_even_kernel = { { 1, 2, 5, 6 }, { 3, 2, 2, 4 }, padding = "same", dilation = { 3, 1 } },
  windows_of_only_padding = { { 1, 2, 2, 3 }, { 2, 2, 2, 2 }, padding = { 4, 9 } },
  groups = { { 2, 18, 5, 6 }, { 16, 9, 3, 3 }, groups = 2, stride = 2, padding = 1 },
  a_filter_for_each_channel = { { 2, 37, 6, 7 }, { 37, 1, 3, 3 }, groups = 37, padding = 1 },
  a_kernel_as_large_as_the_image = { { 5, 4, 5, 5 }, { 24, 2, 5, 5 }, groups = 2 },
  enough_pixels_for_chunks = { { 3, 1, 20, 21 }, { 2, 1, 2, 3 }, padding = 1 },
  settings_too_large_for_32_bits = { { 1, 2, 3, 3 }, { 9, 2, 2, 2 }, stride = pow2(30), padding = pow2(30) },
  no_images = { { 0, 2, 4, 4 }, { 3, 2, 3, 3 } },
  no_channels = { { 2, 0, 4, 4 }, { 3, 0, 3, 3 } },
  no_filters = { { 2, 2, 4, 4 }, { 0, 2, 3, 3 } },
  no_pixels = { { 2, 2, 0, 3 }, { 3, 2, 1, 1 }, padding = 1 },
}

-- Each is cut up in a way of its own on the CPU.
local LARGE_CASES = {
  bands_of_rows = { { 1, 2, 45, 60 }, { 3, 2, 3, 3 }, padding = 1 },
  bands_of_rows_with_a_stride = { { 1, 2, 90, 61 }, { 2, 2, 5, 5 }, stride = 2, padding = 2 },
  parts_of_a_row = { { 1, 2, 2, 2300 }, { 2, 2, 2, 5 }, stride = { 1, 2 }, padding = { 0, 3 }, dilation = { 1, 3 } },
  a_short_last_block_of_images = { { 67, 2, 4, 4 }, { 9, 2, 3, 3 }, padding = 1 },
  many_channels = { { 1, 70, 4, 5 }, { 7, 70, 3, 3 }, padding = 1 },
  many_filters = { { 2, 2, 3, 5 }, { 301, 2, 2, 2 }, padding = 1 },
  many_rows_of_taps = { { 1, 2, 21, 22 }, { 2, 2, 19, 17 }, padding = 2 },
  many_taps_in_a_row = { { 1, 1, 2, 700 }, { 2, 1, 2, 601 } },
  few_outputs_of_many_filters = { { 3, 14, 8, 12 }, { 40, 14, 5, 5 } },
  few_outputs_with_a_stride = { { 2, 3, 9, 9 }, { 64, 3, 7, 7 }, stride = 2, padding = 1 },
  winograd_with_odd_edges = { { 2, 17, 9, 11 }, { 19, 17, 3, 3 }, padding = 1 },
  winograd_of_5_by_5 = { { 2, 17, 9, 11 }, { 16, 17, 5, 5 }, padding = { 2, 1 } },
  winograd_in_groups = { { 3, 32, 10, 10 }, { 32, 16, 3, 3 }, groups = 2 },
  winograd_in_parts_of_a_row = { { 1, 16, 2, 131 }, { 16, 16, 3, 3 }, padding = { 2, 3 } },
  winograd_in_bands_of_rows = { { 1, 16, 19, 16 }, { 16, 16, 3, 3 }, padding = 1 },
  winograd_of_one_small_image = { { 1, 67, 7, 7 }, { 35, 67, 3, 3 }, padding = 1 },
  winograd_with_many_filters_in_two_blocks = { { 17, 16, 3, 4 }, { 67, 16, 3, 3 }, padding = 1 },
  winograd_with_many_filters = { { 10, 16, 4, 4 }, { 67, 16, 3, 3 }, padding = 1 },
  winograd_with_many_channels = { { 10, 67, 4, 4 }, { 16, 67, 3, 3 }, padding = 1 },
}

for name, case in pairs(CASES) do
  suite["test_" .. name] = function()
    for _, dtype in ipairs(device.scaled({ "float32", "float64" }, { "float32" })) do
      check_case(case, dtype, {})
    end
  end
end

for name, case in pairs(device.scaled(LARGE_CASES, {})) do
  suite["test_" .. name] = function()
    check_case(case, "float32", {})
    if not name:find "^winograd" then check_case(case, "float64", {}) end
  end
end

function suite.test_every_float_dtype()
  for _, dtype in ipairs(device.scaled(dtypes.floats, { "float16", "float64" })) do
    check_case(CASES.groups, dtype, {})
  end
end

function suite.test_any_layout()
  local last = { order = { 1, 3, 4, 2 } }
  for _, case in ipairs { CASES.padding, CASES.groups, device.scaled(LARGE_CASES.winograd_with_odd_edges, nil) } do
    check_case(case, "float32", { last, last, {}, last })
    for turn = 1, device.scaled(4, 1) do
      local function layout(i) return arrays.layout(arrays.layouts[(i + turn) % 4 + 1], i == 3 and 1 or 4, turn) end
      check_case(case, "float32", arrays.list(4, layout))
    end
  end
end

function suite.test_sequences_and_inputs_without_a_batch()
  local x = device.tensor { { 1, 2, 3, 4, 5 } }
  check.tensor(x:conv1d { { { 1, 10 } } }, { { 21, 32, 43, 54 } })
  check.tensor(x:conv1d({ { { 1, 10 } } }, { 0.5 }, { stride = 2, padding = 1 }), { { 10.5, 32.5, 54.5 } })
  check.tensor(x:unsqueeze(1):conv1d({ { { 1, 10 } } }, nil, { dilation = { 2 }, padding = "valid" }),
    { { { 31, 42, 53 } } })
  check.tensor(x:unsqueeze(1):conv2d({ { { { 1, 10 } } } }, { padding = "same" }), { { { 21, 32, 43, 54, 5 } } })
end

function suite.test_operands_promote()
  local x, weight = device.ones({ 1, 2 }, "uint8"), device.full({ 1, 1, 2 }, 200)
  check.tensor(tide.conv1d(x, weight), { { 400 } }, "float32")
  check.tensor(tide.conv1d(x, weight:to "float64", { 0.1 }), { { 400.1 } }, "float64")
end

function suite.test_nan_and_infinity_reach_only_their_own_windows()
  local x, weight = device.zeros { 1, 16, 14, 14 }, device.ones { 16, 16, 3, 3 }
  x:set(1, 1, 4, 4, math.huge)
  x:set(1, 2, 14, 1, 0 / 0)
  local y = tide.conv2d(x, weight, { padding = 1 })
  lu.assertEquals({ y:eq(math.huge):sum():item(), y:isnan():sum():item() }, { 16 * 9, 16 * 4 })
  local slope = tide.grad(function(w) return tide.conv2d(x, w):sum() end)(weight)
  lu.assertEquals({ slope:eq(math.huge):sum():item(), slope:isnan():sum():item() }, { 16 * 9, 16 })
end

function suite.test_float32_stays_accurate()
  local size = device.scaled(24, 6)
  for _, taps in ipairs(device.scaled({ 3, 4, 5 }, { 5 })) do
    local function op(list) return tide.conv2d(list[1], list[2], { padding = "same" }) end
    local x, weight = device.rand { device.scaled(16, 2), 40, size, size }, device.rand { 24, 40, taps, taps }
    local got = { windows.there_and_back(op, { x, weight }) }
    for i, wanted in ipairs { windows.there_and_back(op, { x:to "float64", weight:to "float64" }) } do
      check.at_most(((got[i] - wanted) / wanted):abs():max():item(), device.scaled(1.5e-6, 4e-6), "the error")
    end
  end
end

function suite.test_gradients_of_gradients_agree_with_differences()
  tide.seed(1)
  local function inputs(...)
    local shapes = { ... }
    return arrays.list(#shapes, function(i) return device.randn(shapes[i], "float64") / 2 end)
  end
  local options = { stride = { 2, 1 }, padding = 1, dilation = { 1, 2 }, groups = 2 }
  windows.check_orders(function(t) return tide.conv2d(t[1], t[2], t[3], options) end,
    inputs({ 2, 4, 5, 4 }, { 2, 2, 3, 2 }, { 2 }), "conv2d")
  windows.check_orders(function(t) return tide.conv1d(t[1], t[2], t[3], { padding = "same" }) end,
    inputs({ 2, 6 }, { 3, 2, 4 }, { 3 }), "conv1d")
end

function suite.test_an_input_that_needs_no_gradient_gets_none()
  local x, weight = device.ones { 4, 1, 64, 64 }, device.ones { 1, 1, 64, 64 }:requires_grad_()
  local y = tide.conv2d(x, weight):sum()
  check.at_most(memory.peak_of(function() y:backward() end), 4 * x:numel() - 1, "the peak")
  lu.assertTrue(weight.grad:eq(4):all():item())
end

function suite.test_one_trace_serves_every_batch_height_and_width()
  local weight, bias = { 4, 1, 3, 2 }, { 4 }
  windows.check_compiled(function(t) return tide.conv2d(t[1], t[2], t[3], { stride = 2, padding = 1, groups = 2 }) end,
    { { { 2, 2, 5, 6 }, weight, bias }, { { 1, 2, 1, 1 }, weight, bias }, { { 0, 2, 8, 3 }, weight, bias } })
end

function suite.test_shapes_are_inferred_and_checked_at_each_call()
  local weight = device.ones { 5, 3, 3, 3 }
  local function layer(x) return tide.conv2d(x, weight, { stride = 2 }) end
  local shape = tide.infer(layer, tide.spec({ "B", 3, "H", "W" }, { device = device.name }))[1]
  lu.assertEquals(arrays.list(4, function(dim) return tide.evaluate(shape[dim], { B = 7, H = 9, W = 4 }) end),
    { 7, 5, 4, 1 })
  local step = tide.compile(layer)
  check.tensor(step(device.ones { 1, 3, 3, 3 }):flatten(), { 27, 27, 27, 27, 27 })
  lu.assertErrorMsgContains("conv2d needs", step, device.ones { 1, 3, 2, 3 })
  lu.assertErrorMsgContains("conv2d needs", step, device.ones { 1, 4, 3, 3 })
end

function suite.test_bits_do_not_depend_on_the_thread_count()
  lu.skipIf(not device.is_cpu, "only the CPU has threads")
  for name, case in pairs {
    direct = { { 3, 40, 12, 12 }, { 70, 40, 3, 3 }, { stride = 2, padding = 1 } },
    chunks = { { 9, 3, 30, 30 }, { 9, 3, 5, 5 }, {} },
    scattered = { { 4, 24, 6, 6 }, { 96, 24, 5, 5 }, {} },
    depthwise = { { 4, 48, 20, 20 }, { 48, 1, 3, 3 }, { groups = 48 } },
    winograd_of_5_by_5 = { { 3, 20, 14, 14 }, { 70, 20, 5, 5 }, { padding = 2 } },
    winograd_of_one_image = { { 1, 150, 14, 14 }, { 130, 150, 3, 3 }, { padding = 1 } },
    winograd = { { 3, 70, 14, 14 }, { 130, 70, 3, 3 }, { padding = 1 } },
  } do
    local inputs = { tide.randn(case[1]), tide.randn(case[2]) }
    windows.check_threads(function(t) return tide.conv2d(t[1], t[2], case[3]) end, inputs, name)
  end
end

function suite.test_scratch_does_not_grow_with_the_batch_or_the_image()
  lu.skipIf(not device.is_cpu, "it would take minutes to simulate")
  tide.set_num_threads(2)
  -- Unfolding any of these would take over 20 MB.
  for _, case in ipairs {
    { { 64, 16, 24, 24 }, { 16, 16, 3, 3 } },
    { { 1, 2, 400, 400 }, { 2, 2, 5, 5 } },
    { { 1, 1, 1, 40000 }, { 1, 1, 1, 500 } },
  } do
    local x, weight = tide.ones(case[1]):requires_grad_(), tide.ones(case[2]):requires_grad_()
    local before = memory.live()
    tide.empty_cache()
    tide.reset_peak()
    local y = tide.conv2d(x, weight)
    y:backward(y:detach())
    -- Scratch is not counted as live, but stays in the cache afterwards.
    local usage = tide.memory()
    check.at_most(usage.peak - before, 4 * (x:numel() + y:numel() + 2 * weight:numel()) + 4096, "the peak")
    check.at_most(usage.cached, 3 * pow2(20), "the scratch")
  end
end

function suite.test_bad_shapes_and_dtypes_are_errors_that_name_them()
  local x, w = device.ones { 1, 4, 5, 5 }, device.ones { 6, 4, 3, 3 }
  check.fails(function() tide.conv2d(x[1][1], w) end, "conv2d", "[5, 5]", "[batch, channels, height, width]")
  check.fails(function() tide.conv1d(x, w) end, "conv1d", "[batch, channels, length]")
  check.fails(function() tide.conv2d(x, w[1]) end, "the weight is [4, 3, 3]")
  check.fails(function() tide.conv2d(x, w, { groups = 2 }) end, "has 4 channels", "takes 4 in each of 2 groups")
  check.fails(function() tide.conv2d(x, w:narrow(2, 1, 1), { groups = 4 }) end, "6 filters", "4 groups")
  check.fails(function() tide.conv2d(x, w, { 1, 2 }) end, "the bias is [2], but must be [6]")
  check.fails(function() tide.conv2d(x, w, { dilation = { 1, 3 } }) end, "does not fit dim 4 of [1, 4, 5, 5]")
  check.fails(function() tide.conv2d(x, w:narrow(3, 1, 0)) end, "empty kernel")
  check.fails(function() tide.conv2d(x:to "int32", w:to "int32") end, "it takes floats, but got int32")
  if not device.is_cpu then check.fails(function() tide.conv2d(x, w:to "cpu") end, "one device") end
end

function suite.test_bad_settings_are_errors_that_name_them()
  local x, w = device.ones { 1, 4, 5, 5 }, device.ones { 6, 4, 3, 3 }
  for options, message in pairs {
    [{ stride = 0 }] = "stride is 0, but must be from 1",
    [{ padding = { 0, -1 } }] = "padding is -1",
    [{ dilation = math.maxinteger }] = "dilation is 9223372036854775807",
    [{ groups = 0 }] = "groups is 0",
    [{ stride = 1.5 }] = "stride must be an integer",
    [{ stride = { 1, 1, 1 } }] = "one integer or a pair, but is a list of 3",
    [{ padding = {} }] = "a list of 0",
    [{ padding = "full" }] = "same",
    [{ padding = "same", stride = 2 }] = "needs a stride of 1",
    [{ strides = 2 }] = "did you mean 'stride'",
    [{ padding = pow2(31) - 1 }] = "too large",
  } do
    check.fails(function() tide.conv2d(x, w, options) end, message)
  end
end

function suite.test_huge_views_overflow_nothing()
  local one = device.ones { 1, 1, 1 }
  local long = one:expand(1, 1, pow2(62) - 1)
  check.fails(function() tide.conv1d(long, one, { padding = 1 }) end, "too large")
  check.fails(function() tide.conv1d(one, long, { dilation = 3 }) end, "too large")
  check.fails(function() tide.conv1d(one, long, { padding = "same" }) end, "too large")
  check.tensor(tide.conv1d(one:expand(1, 1, pow2(32)), one:expand(1, 1, 2), { stride = pow2(31) - 1 }),
    { { { 2, 2, 2 } } })
end

return suite
