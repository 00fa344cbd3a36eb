-- Every row of support/reduction_ops.lua, over dtypes, layouts, dims and the planner's classes of loop.
local lu = require "luaunit"
local tide = require "tide"
local arrays = require "support.arrays"
local check = require "support.check"
local device = require "support.device"
local dtypes = require "support.dtypes"
local operators = require "support.operators"
local rows = require "support.reduction_ops"
local run = require "support.reduction_case"

local idiv, pow2 = operators.idiv, operators.pow2

local suite = {}

local SMALL = {
  { shape = {} },
  { shape = {}, dims = { -1 }, keepdim = true },
  { shape = { 0 } },
  { shape = { 0, 3 }, dims = { 1 } },
  { shape = { 0, 3 }, dims = { 2 }, keepdim = true },
  { shape = { 2, 0, 4 }, dims = { 1, 3 } },
  { shape = { 2, 0, 4 }, dims = { 2, 3 }, out = true },
  { shape = { 1 } },
  { shape = { 3, 1, 5 }, dims = { 2 } },
  { shape = { 67 }, keepdim = true },
  { shape = { 3, 5, 7 } },
  { shape = { 3, 5, 7 }, dims = {}, out = true },
  { shape = { 3, 5, 7 }, dims = { 1 }, out = true },
  { shape = { 3, 5, 7 }, dims = { 2 }, keepdim = true },
  { shape = { 3, 5, 7 }, dims = { -1 } },
  { shape = { 3, 5, 7 }, dims = { 1, 2 } },
  { shape = { 3, 5, 7 }, dims = { 3, 1 }, keepdim = true, out = true },
  { shape = { 3, 5, 7 }, dims = { -2, 3 } },
}

local function with(case, more)
  for key, value in pairs(case) do
    if more[key] == nil then more[key] = value end
  end
  return more
end

for turn, row in ipairs(rows) do
  suite[("test_%s_agrees_with_plain_lua"):format(row.label or row[1])] = function()
    for seed, choice in ipairs(device.cases({ dtypes.all, arrays.layouts, SMALL }, 2, turn)) do
      local dtype, layout, case = table.unpack(choice)
      run({ row }, with(case, { dtype = dtype, layout = arrays.layout(layout, #case.shape), seed = seed }))
    end
  end
end

-- The sizes lie on both sides of the thresholds in runtime/kernel/plan.c and runtime/cpu/small.c.
local CLASSES = {
  { "unplanned_across", shape = { 19, 131 }, dims = { 2 } },
  { "unplanned_down", shape = { 11, 131 }, dims = { 1 } },
  { "across_long_rows", shape = { 9, 3, 131 }, dims = { 3 }, layout = { order = { 2, 1, 3 } } },
  { "across_rows_just_long_enough", shape = { 1400, 24 }, dims = { 2 } },
  { "across_few_short_rows", shape = { 5, 7, 23 }, dims = { 1, 3 } },
  { "across_small_tiles_packed_together", shape = { 9, 3, 30 }, dims = { 1, 3 } },
  { "across_rows_of_two", shape = { 1031, 2 }, dims = { 2 } },
  { "across_rows_of_three", shape = { 1031, 3 }, dims = { 2 } },
  { "across_rows_of_four", shape = { 1031, 4 }, dims = { 2 } },
  { "across_narrow_rows_and_an_outer_dim", shape = { 5, 37, 3 }, dims = { 1, 3 } },
  { "across_rows_in_several_pieces", shape = { 5, 9, 70 }, dims = { 1, 3 } },
  { "across_buffered_rows", shape = { 3, 4501 }, dims = { 2 }, layout = { steps = { [2] = 2 } } },
  { "across_chunks", shape = { 99001 } },
  { "across_buffered_chunks", shape = { 66001 }, layout = { steps = { 2 } } },
  { "down_short_rows_turned_round", shape = { 601, 11 }, dims = { 2 } },
  { "down_wide_rows", shape = { 43, 131 }, dims = { 1 } },
  { "down_more_columns_than_a_tile", shape = { 3, 4133 }, dims = { 1 } },
  { "down_a_few_narrow_rows", shape = { 59, 9 }, dims = { 1 } },
  { "down_side_by_side_copies", shape = { 1037, 3 }, dims = { 1 } },
  { "down_buffered_copies", shape = { 5, 77, 3 }, dims = { 2 } },
  { "down_buffered_rows", shape = { 77, 70 }, dims = { 1 }, layout = { steps = { [2] = 3 } } },
  { "down_chunks", shape = { 1051, 67 }, dims = { 1 } },
  { "down_chunks_of_copies", shape = { 22013, 3 }, dims = { 1 } },
  { "over_alternating_dims", shape = { 3, 4, 5, 6, 7 }, dims = { 2, 4, 5 } },
  { "over_short_alternating_dims", shape = { 5, 6, 7, 4, 3 }, dims = { 1, 3, 5 } },
  { "in_an_order_that_crosses_memory", shape = { 71, 97 }, layout = { order = { 2, 1 } } },
  { "into_results_in_another_order", shape = { 29, 9, 31 }, dims = { 2 }, layout = { order = { 3, 2, 1 } } },
  { "along_a_broadcast_dim", shape = { 600, 9 }, dims = { 1 }, layout = { broadcast = { true } } },
  { "beside_a_broadcast_dim", shape = { 90, 33 }, dims = { 1 }, layout = { broadcast = { [2] = true } } },
}

local OTHER_DTYPES = { "float64", "uint8", "float16", "int64", "bool", "int32", "bfloat16", "int8", "int16" }

local function some_rows(turn)
  local cases = device.cases({ rows }, 1, turn)
  return arrays.list(#cases, function(i) return cases[i][1] end)
end

for turn, class in ipairs(CLASSES) do
  local case = with(class, { layout = class.layout or {} })
  local large = arrays.count(case.shape) > 10000

  suite["test_reductions_are_right_" .. class[1]] = function()
    run(some_rows(turn), with(case, { dtype = "float32" }))
    for _, choice in ipairs(device.sample({ OTHER_DTYPES }, device.scaled(large and 1 or 3, 1), turn)) do
      run(some_rows(turn + 7), with(case, { dtype = choice[1], seed = turn }))
    end
  end

  suite["test_nan_infinities_and_ties_are_right_" .. class[1]] = function()
    run(some_rows(turn + 3), with(case, { dtype = turn % 2 == 0 and "float32" or "float64", data = "special" }))
  end
end

local function random_case(seed, rank)
  local roll = arrays.dice(seed)
  local case = { shape = {}, dims = {}, seed = seed, keepdim = roll(2) == 1, out = roll(4) == 1 }
  case.dtype = dtypes.all[roll(#dtypes.all)]
  case.layout = { order = roll(2) == 1 and arrays.shuffled(rank, roll) or nil, steps = {}, broadcast = {} }
  local room = 3000
  for _, dim in ipairs(arrays.shuffled(rank, roll)) do
    case.shape[dim] = roll(math.min(room, roll(4) == 1 and 140 or 5))
    room = idiv(room, case.shape[dim])
    case.layout.steps[dim] = roll(3 * rank) == 1 and roll(3) or nil
    case.layout.broadcast[dim] = roll(12) == 1
    if roll(2) == 1 then table.insert(case.dims, roll(2) == 1 and dim or dim - rank - 1) end
  end
  if roll(8) == 1 then case.dims = nil end
  if dtypes.is_float(case.dtype) and roll(3) == 1 then case.data = "special" end
  return case
end

for rank = 1, 7 do
  suite[("test_random_cases_of_rank_%d_agree_with_plain_lua"):format(rank)] = function()
    for trial = 1, device.scaled(device.trials(25), 2) do
      run(some_rows(2 * rank + trial), random_case(1000 * rank + trial, rank))
    end
  end
end

-- A reduction is known by its option `keepdim`. Those that sort are in the suite on order.
function suite.test_every_public_reduction_has_a_row()
  local listed, public = { median = true, quantile = true }, {}
  for _, row in ipairs(rows) do
    listed[row[1]] = true
  end
  for name, op in pairs(tide) do
    local _, message = pcall(op, { keepdin = true })
    if type(message) == "string" and message:find "keepdim" then public[name] = true end
  end
  lu.assertEquals(listed, public)
end

function suite.test_the_first_of_equals_wins_in_row_major_order_whatever_the_layout()
  local x = device.tensor({ { 0, 9 }, { 9, 0 }, { 0, 0 } }).T
  check.tensor(x:argmax(), 2, "int64")
  check.tensor(x:argmin(1), { 1, 2, 1 })
  check.tensor(device.full({ 100 }, -math.huge):argmax(), 1)
end

function suite.test_the_correction_comes_from_either_option()
  local x = device.tensor { 1, 2, 3, 6 }
  check.tensor(x:var { unbiased = false }, 3.5)
  check.tensor(x:var { correction = 0.5 }, 4)
  check.tensor(x:var { correction = 4 }, 0 / 0)
  check.fails(function() x:var { unbiased = true, correction = 1 } end, "var", "not both")
end

function suite.test_a_dtype_option_sets_the_result()
  local x = device.tensor({ 200, 100, 3 }, "uint8")
  check.tensor(x:sum { dtype = "uint8" }, 47, "uint8")
  check.tensor(x:mean { dtype = "float64" }, 101, "float64")
  check.tensor(device.tensor({ 1.5, 2.5 }):prod { dtype = "int32" }, 2, "int32")
  check.fails(function() x:mean { dtype = "int32" } end, "mean", "int32")
end

function suite.test_integer_sums_are_exact_and_means_do_not_wrap()
  check.tensor(device.tensor({ pow2(62), 1, 2 }, "int64"):sum(), pow2(62) + 3)
  check.tensor(device.full({ 4 }, pow2(62), "int64"):mean(), 2.0 ^ 62, "float32")
end

function suite.test_norm_takes_zero_and_negative_powers()
  check.tensor(device.tensor({ 3, 0, -4 }):norm { p = 0 }, 2)
  check.tensor(device.tensor({ 3, -2, -4 }):norm { p = -math.huge }, 2)
  check.tensor(device.tensor({ 2, -2 }):norm { p = -1 }, 1)
end

function suite.test_a_sum_of_minus_zero_alone_is_zero() check.tensor(1 / device.tensor({ -0.0 }):sum(), math.huge) end

-- On the CPU they stop reading a row once it is decided, and all rows once each is.
function suite.test_any_and_all_find_one_exception_wherever_it_is()
  local width = device.scaled(300007, 3007)
  for _, place in ipairs { 1, 1024, 1025, idiv(width, 9), idiv(width, 2), width } do
    for _, step in ipairs { 1, 2 } do
      local x = device.zeros({ 3, width * step }, "bool")[{ {}, { 1, -1, step } }]
      x[{ 1, 1 }], x[{ 3, place }] = true, true
      check.tensor(x:any(2), { true, false, true })
      check.tensor(x:logical_not():all(2), { false, true, false })
      check.tensor(x[3]:any(), true)
      x[{ 2, place }] = true
      check.tensor(x:any(2), { true, true, true })
      check.tensor(x:logical_not():all(2), { false, false, false })
    end
  end
end

function suite.test_a_compiled_any_still_computes_all_that_it_hands_on()
  local x = device.ones { 2, device.scaled(100003, 1003) }
  local positive, any = tide.compile(function(y)
    local is_positive = y:gt(0)
    return is_positive, is_positive:any(2)
  end)(x)
  check.tensor(any, { true, true })
  check.tensor(positive:count_nonzero(), x:numel())
end

-- Past 8 MB the CPU reads several rows, or the quarters of one, side by side.
function suite.test_large_dense_rows_each_keep_their_own_elements()
  if not device.is_cpu then lu.skip "it is about the CPU's loops, and too large to simulate" end
  for _, dtype in ipairs { "float32", "float64", "int16" } do
    for _, width in ipairs { 3, 67, 1031, 8193, 100003 } do
      local height = idiv(4400000, width)
      local first = (device.range(height) % 1000):to(dtype)
      local x = first:unsqueeze(2) + (device.range(width) % 5):to(dtype)
      local rest = width % 5
      local sums = first:to "float64" * width + (idiv(width, 5) * 10 + idiv(rest * (rest + 1), 2))
      lu.assertTrue(x:sum(2):equal(dtype == "float32" and sums:to(dtype) or sums))
      lu.assertTrue(x:max(2):equal(first + math.min(width, 4)))
      x[{ {}, -1 }] = -1
      lu.assertTrue(x:min(2):eq(-1):all():item())
      lu.assertTrue(x:argmin(2):eq(width):all():item())
    end
  end
end

return suite
