-- sort, topk, median, quantile and unique.
local lu = require "luaunit"
local tide = require "tide"
local arrays = require "support.arrays"
local check = require "support.check"
local device = require "support.device"
local lines = require "support.lines"
local operators = require "support.operators"

local bor, idiv, pow2 = operators.bor, operators.idiv, operators.pow2

local suite = {}
local nan, inf = 0 / 0, math.huge

--- Checks the sort, and the top k for each of `counts`.
local function check_sorted(x, dim, counts, descending, label)
  local elements, shape = arrays.elements(x:to "cpu"), x.shape
  local orders = {}
  local all_places = lines.map(elements, shape, dim, function(line)
    local order = lines.order(line, descending)
    orders[#orders + 1] = order
    return order
  end)
  local function put_in_order(line) return lines.pick(line, table.remove(orders, 1)) end
  local all_values = lines.map(elements, shape, dim, put_in_order)
  local function check_first(count, values, places)
    local function cut(line) return table.move(line, 1, count, 1, {}) end
    local function first(all) return count == shape[dim] and all or lines.map(all, shape, dim, cut) end
    lu.assertEquals({ values.dtype, places.dtype }, { x.dtype, "int64" })
    check.lists(arrays.elements(places), first(all_places), 0, label)
    check.lists(arrays.elements(values), first(all_values), 0, label)
  end
  check_first(shape[dim], x:sort(dim, { descending = descending }))
  for _, count in ipairs(counts) do
    check_first(count, x:topk(count, dim, { largest = descending }))
  end
end

function suite.test_sorting_is_stable_in_every_dtype_layout_and_dim()
  local dtypes = { "float32", "int64", "uint8", "float64", "int32", "bool", "float16", "int8", "bfloat16", "int16" }
  local axes = { dtypes, arrays.layouts, { 1, 2, 3 }, { false, true } }
  for _, case in ipairs(device.sample(axes, device.scaled(120, 4), 1)) do
    local dtype, layout, dim, descending = table.unpack(case)
    local roll, low = arrays.dice(dim), dtype == "uint8" and 0 or 11
    local x = arrays.make({ 3, 37, 9 }, arrays.layout(layout, 3), dtype,
      function() return dtype == "bool" and roll(2) == 1 or dtype ~= "bool" and roll(20) - low end)
    check_sorted(x, dim, {}, descending, dtype .. layout .. dim)
  end
end

local SPREADS = {
  function(roll) return roll(pow2(20)) / 1024 - 512 end,
  function(roll) return roll(3) end,
  function(roll) return (roll(2) * 2 - 3) * 2.0 ^ (roll(200) - 100) end,
  function(roll) return roll(500) == 1 and 1e30 or 1 + roll(4000) * 2.0 ^ -23 end,
  function(roll) return ({ nan, -nan, inf, -inf, 0.0, -0.0, 1, -1 })[roll(8)] end,
  function(_, i) return -i end,
}

function suite.test_rows_of_every_length_and_spread_sort()
  local lengths = { 1, 2, 8, 9, 24, 25, 100, 2047, 2048, 2049, 4097, device.scaled(40001, 9000) }
  for turn, case in ipairs(device.sample({ lengths, SPREADS, { "float32", "float64" } }, device.scaled(36, 12), 1)) do
    local length, spread, dtype = table.unpack(case)
    local roll, rows = arrays.dice(turn), length < 3000 and 3 or 1
    local x = device.tensor(arrays.list(rows * length, function(i) return spread(roll, i) end), dtype):reshape(rows, -1)
    local descending = (turn + idiv(turn, #lengths)) % 2 == 0
    check_sorted(x, 2, { math.min(3, length), idiv(length, 2) }, descending, "case " .. turn)
  end
end

function suite.test_threads_that_share_a_row_give_one_order()
  local here = (tide.randn { 2, device.scaled(300000, 5000) } * 50):round()
  local x = here:to(device.name)
  tide.set_num_threads(1)
  local values, places = x:sort()
  values, places = values:to "cpu", places:to "cpu"
  lu.assertTrue(values:diff():ge(0):all():item() and here:gather(2, places):equal(values))
  lu.assertTrue(bor(values:diff():gt(0), places:diff():gt(0)):all():item())
  for _, threads in ipairs { 2, 7 } do
    tide.set_num_threads(threads)
    lu.assertTrue(x:argsort():to "cpu":equal(places))
    lu.assertTrue(select(2, x:topk(3000, { largest = false })):to "cpu":equal(places:narrow(2, 1, 3000)))
  end
end

function suite.test_the_ends_of_int64_sort_and_zeros_keep_their_signs()
  local ends = { math.maxinteger, -1, math.mininteger, math.maxinteger - 1, 0 }
  check.tensor(tide.tensor(ends, { dtype = "int64" }):tile(8):to(device.name):unique(),
    { math.mininteger, -1, 0, math.maxinteger - 1, math.maxinteger })
  check.tensor(1 / device.tensor({ 0.0, -0.0, -1, 0.0 }):sort():to "cpu", { -1, inf, -inf, inf })
end

function suite.test_nothing_and_0_d_tensors_sort()
  check.tensor(device.tensor(5):sort(), 5)
  check.tensor(device.tensor(5):argsort(), 1, "int64")
  check.form(device.ones { 3, 0 }:sort(1), "float32", { 3, 0 })
  check.form(device.ones { 3, 4 }:topk(0), "float32", { 3, 0 })
  check.fails(function() device.ones { 2, 3 }:topk(4) end, "topk", "4", "[2, 3]")
  check.fails(function() device.ones { 3 }:topk(-1) end, "topk", "negative")
  check.fails(function() device.ones { 3 }:sort(0) end, "sort", "from 1")
end

function suite.test_quantiles_interpolate_along_any_dim()
  for turn, case in ipairs(device.cases({ { 0, 0.3, 0.5, 1 }, arrays.layouts, { 1, 2 } }, 2)) do
    local q, layout, dim = table.unpack(case)
    local roll = arrays.dice(turn)
    local x, elements = arrays.make({ 6, 301 }, arrays.layout(layout, 2), "float64", function() return roll(1000) end)
    local wanted = lines.map(elements, x.shape, dim, function(line)
      table.sort(line)
      local place = q * (#line - 1) + 1
      return { line[math.floor(place)] + place % 1 * (line[math.ceil(place)] - line[math.floor(place)]) }
    end)
    check.lists(arrays.elements(x:quantile(q, dim)), wanted, 1e-9, arrays.text(case))
  end
end

function suite.test_quantiles_take_lists_and_several_dims()
  local x = device.tensor { { { 1, 2 }, { 3, 4 } }, { { 5, 6 }, { 7, 8 } } }
  check.tensor(x:median(), 4.5)
  check.tensor(x:median { 1, 3, keepdim = true }, { { { 3.5 }, { 5.5 } } })
  check.tensor(x:quantile({ 1, 0.25 }, { 2, 3 }), { { 4, 8 }, { 1.75, 5.75 } })
  check.tensor(device.tensor({ 1, 2 }, "int32"):median(), 1.5, "float32")
  check.fails(function() x:quantile(true) end, "quantile", "boolean")
  check.fails(function() x:quantile(50) end, "quantile", "50", "0 to 1")
  check.fails(function() x:quantile { nan } end, "quantile", "nan")
end

function suite.test_a_median_is_nan_only_with_a_nan_or_with_nothing()
  check.tensor(device.tensor { { 1, nan, 2, 3, 4 }, { inf, inf, inf, 0, 1 }, { -inf, 1, 2, inf, inf } }:median(2),
    { nan, inf, 2 })
  check.tensor(device.tensor({ -1.7e308, 1.7e308 }, "float64"):median(), 0)
  check.tensor(device.tensor { 1, inf }:median(), inf)
  check.tensor(device.ones { 2, 0 }:median(2), { nan, nan })
  check.tensor(device.tensor(7):median(), 7)
end

function suite.test_unique_gives_what_is_asked_for()
  local x = device.tensor({ { 7, -2, 7 }, { 0, 7, -2 } }, "int32").T
  local values, inverse, counts = x:unique { return_inverse = true, return_counts = true }
  check.tensor(values, { -2, 0, 7 }, "int32")
  check.tensor(inverse, { { 3, 2 }, { 1, 3 }, { 3, 1 } }, "int64")
  check.tensor(counts, { 2, 1, 3 }, "int64")
  check.tensor(select(2, x:unique { return_counts = true }), { 2, 1, 3 })
  lu.assertEquals(select("#", x:unique()), 1)
  values, inverse, counts = device.ones { 0, 2 }:unique { return_inverse = true, return_counts = true }
  lu.assertEquals({ values.shape, inverse.shape, counts.shape }, { { 0 }, { 0, 2 }, { 0 } })
  check.tensor(device.tensor(3):unique(), { 3 })
end

return suite
