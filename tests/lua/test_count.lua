-- searchsorted, one_hot, bincount and histogram.
local lu = require "luaunit"
local tide = require "tide"
local arrays = require "support.arrays"
local check = require "support.check"
local device = require "support.device"
local operators = require "support.operators"

local band, pow2 = operators.band, operators.pow2

local suite = {}
local nan, inf = 0 / 0, math.huge

local function ints(data) return device.tensor(data, "int64") end

function suite.test_searchsorted_gives_the_position_that_a_value_would_take()
  local axes = { { 1, 2, 7, 64, 1001 }, { "float32", "int64", "int8", "float64" }, { false, true } }
  for turn, case in ipairs(device.cases(axes, 5)) do
    local length, dtype, right = table.unpack(case)
    local roll = arrays.dice(turn)
    local sorted, values = arrays.list(length, function() return roll(60) end),
      arrays.list(601, function() return roll(62) - 1 end)
    table.sort(sorted)
    local wanted = arrays.list(#values, function(i)
      local place = 1
      while sorted[place] and (sorted[place] < values[i] or right and sorted[place] == values[i]) do
        place = place + 1
      end
      return place
    end)
    check.tensor(device.tensor(sorted, dtype):searchsorted(device.tensor(values, dtype), { right = right }), wanted,
      "int64")
  end
end

function suite.test_searchsorted_takes_rows_numbers_nan_and_nothing()
  local rows = device.tensor { { 1, 3, nan }, { 0.1, 20, 30 } }
  check.tensor(rows:searchsorted { { 2, nan, inf }, { 2, nan, 0.1 } }, { { 2, 3, 3 }, { 2, 4, 1 } })
  check.tensor(rows[2]:searchsorted(0.1, { right = true }), 2)
  check.tensor(ints { 1, 2, 16777217 }:searchsorted(device.tensor { 1.5, 16777216 }, { right = true }), { 2, 3 })
  check.tensor(device.tensor({ 1, 2 }, "uint8"):searchsorted(300), 3)
  check.tensor(tide.searchsorted({ 0, 0.1 }, rows[2]), { 2, 3, 3 })
  check.tensor(tide.searchsorted({ pow2(53), pow2(53) + 1 }, ints { pow2(53) + 1 }), { 2 })
  check.tensor(rows[1]:searchsorted({ nan, inf }, { right = true }), { 4, 3 })
  check.tensor(device.ones { 0 }:searchsorted { 5, 6 }, { 1, 1 })
  check.fails(function() rows:searchsorted { 1, 2 } end, "searchsorted", "[2, 3]", "[2]")
end

function suite.test_one_hot_counts_classes_from_1()
  check.tensor(ints { { 3 }, { 1 } }:one_hot(3), { { { 0, 0, 1 } }, { { 1, 0, 0 } } }, "int64")
  check.tensor(ints(2):one_hot { dtype = "float32" }, { 0, 1 }, "float32")
  check.form(ints {}:one_hot(4), "int64", { 0, 4 })
  for _, label in ipairs { 0, -1, 4 } do
    lu.assertErrorMsgContains("holds " .. label, function() return ints { label }:one_hot(3):totable() end)
  end
  check.fails(function() device.ones { 2 }:one_hot(3) end, "one_hot", "float32")
end

function suite.test_bincount_counts_or_adds_up_weights()
  local index = device.tensor({ 3, 1, 3 }, "uint8")
  check.tensor(index:bincount(), { 1, 0, 2 }, "int64")
  check.tensor(index:bincount { size = 4, weights = device.tensor { 0.5, 1, 2 } }, { 1, 0, 2.5, 0 }, "float32")
  check.tensor(ints {}:bincount(), {})
  local weights = tide.ones { 1001 }
  weights[1] = 2 ^ 24
  check.tensor(device.ones({ 1001 }, "int64"):bincount { weights = weights:to(device.name) }, { 16778216 })
  lu.assertErrorMsgContains("holds 3", function() return index:bincount { size = 2 }:totable() end)
  lu.assertErrorMsgContains("holds -1", function() return ints { -1, 1 }:bincount():totable() end)
  check.fails(function() index:bincount { weights = { 1, 2 } } end, "bincount", "[2]", "[3]")
  check.fails(function() ints { { 1 } }:bincount() end, "bincount", "1-d")
end

function suite.test_only_the_last_bin_of_a_histogram_has_its_upper_edge()
  local counts, edges = device.tensor { { 0, 1, 1.5 }, { 2, 4, 4 } }:histogram(4)
  check.tensor(counts, { 1, 2, 1, 2 }, "int64")
  check.tensor(edges, { 0, 1, 2, 3, 4 }, "float32")
  local x = device.tensor { -1, 0, 0.1, 1, 1.01, nan, inf }
  check.tensor(x:histogram(2, { range = { 0, 1 } }), { 2, 1 })
  check.tensor(x:histogram({ 0, 0.1, 5 }, { weights = { 2, 2, 2, 2, 2, 2, 2 } }), { 2, 6 })
  check.tensor(select(2, ints { 5, 5 }:histogram(2)), { 4.5, 5, 5.5 })
  check.tensor(device.ones { 0 }:histogram(2), { 0, 0 })
end

function suite.test_a_histogram_agrees_with_its_own_edges()
  local x = tide.range(999) / 1000
  local counts, edges = x:to(device.name):histogram(10, { range = { 0, 1 } })
  edges = edges:to "cpu"
  local column = x:unsqueeze(2)
  check.tensor(counts, band(column:ge(edges[{ { 1, -2 } }]), column:lt(edges[{ { 2, -1 } }])):sum(1):totable())
end

function suite.test_bins_that_make_no_sense_are_errors()
  local x = device.tensor { 1, nan }
  check.fails(function() x:histogram(3) end, "histogram", "range")
  check.fails(function() x:histogram(0) end, "histogram", "too few")
  check.fails(function() x:histogram(3, { range = { 1, 0 } }) end, "histogram", "in order")
  check.fails(function() x:histogram(3, { range = { 0, 1e300 } }) end, "histogram", "1e+300", "float32")
  check.fails(function() x:histogram { 1, 3, 2 } end, "histogram", "rise")
  check.fails(function() x:histogram { 1 } end, "histogram", "at least 2")
  check.fails(function() x:histogram { range = { 0, 1 } } end, "histogram", "bins", "missing")
end

return suite
