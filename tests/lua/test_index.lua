-- Brackets with integers and ranges, get, set and rows.
local lu = require "luaunit"
local arrays = require "support.arrays"
local check = require "support.check"
local device = require "support.device"
local dialect = require "support.dialect"

local suite = {}

local function grid() return device.counting { 3, 4 } end

function suite.test_an_integer_drops_the_first_dim()
  local x = grid()
  check.tensor(x[2], { 5, 6, 7, 8 })
  check.tensor(x[-1][2.0], 10)
  check.tensor(x[device.tensor(3, "int32")], { 9, 10, 11, 12 })
end

function suite.test_a_list_has_one_entry_for_each_dim()
  local x = grid()
  check.tensor(x[{ 2, 3 }], 7)
  check.tensor(x[{ {}, -1 }], { 4, 8, 12 })
  check.tensor(x[{ { 2, 3 }, { 1, -1, 3 } }], { { 5, 8 }, { 9, 12 } })
  check.tensor(x[{ { 2, 2 } }], { { 5, 6, 7, 8 } })
  check.tensor(x[{ 1, { 2, 4, math.maxinteger } }], { 2 })
end

function suite.test_an_ellipsis_stands_for_the_dims_not_named()
  local x = device.counting { 2, 2, 2 }
  check.tensor(x[{ "...", 1 }], { { 1, 3 }, { 5, 7 } })
  check.tensor(x[{ 2, "...", 1 }], { 5, 7 })
  check.tensor(x[{ 2, 1, "...", 2 }], 6)
  check.tensor(device.tensor(4)[{ "..." }], 4)
end

function suite.test_every_range_counts_like_a_for_loop_or_is_out_of_bounds()
  local ends = { -6, -5, -4, -2, -1, 1, 2, 4, 5, 6 }
  for _, case in ipairs(device.product { { 0, 1, 4 }, ends, ends, { 1, 2, 3 } }) do
    local size, range = case[1], { table.unpack(case, 2) }
    local x, wanted = device.tensor(arrays.list(size, function(i) return i end)), {}
    local first = range[1] < 0 and range[1] + size + 1 or range[1]
    local last = range[2] < 0 and range[2] + size + 1 or range[2]
    for i = first, last, range[3] do
      wanted[#wanted + 1] = i
    end
    if #wanted > 0 and (first < 1 or last > size) then
      check.fails(function() check.use(x[{ range }]) end, "index")
    else
      check.lists(x[{ range }]:totable(), wanted, 0, arrays.text(case))
    end
  end
  lu.assertEquals(grid()[{ { 1, 0 } }].shape, { 0, 4 })
end

function suite.test_assignment_broadcasts_numbers_lists_and_tensors()
  local x = grid()
  x[1] = 0
  x[{ {}, 2 }] = { -1, -2, -3 }
  x[{ { 2, 3 }, { 3, 4 } }] = device.tensor({ 50, 60 }, "int8")
  x[3][1] = true
  check.tensor(x, { { 0, -1, 0, 0 }, { 5, -2, 50, 60 }, { 1, -3, 50, 60 } })
end

function suite.test_assignment_from_an_overlapping_range_reads_it_first()
  local x = device.counting { 5 }
  x[{ { 2, 5 } }] = x[{ { 1, 4 } }]
  check.tensor(x, { 1, 1, 2, 3, 4 })
end

function suite.test_a_failed_assignment_changes_nothing()
  local x = device.tensor({ { 1, 2 } }, "int8")
  check.fails(function() x[1] = { 5, 500 } end, "500", "int8")
  check.fails(function() x[1] = { 5, 6, 7 } end, "[3]", "[2]")
  check.fails(function() x[1] = nil end, "nil")
  check.fails(function() x.shape = {} end, "shape")
  check.tensor(x, { { 1, 2 } })
end

function suite.test_get_and_set_trade_lua_values()
  local x = grid()
  x.T:set(-1, 2, 99)
  lu.assertEquals({ x:get(2, 4), math.type(x:get(1, 1)) }, { 99, "integer" })
  lu.assertEquals(math.type(device.tensor({ 1 }):get(1)), dialect.whole_float)
  lu.assertIs(device.tensor({ false }):item(), false)
  check.fails(function() x:get(1) end, "get")
  check.fails(function() x:set(4, 1, 0) end, "set", "4")
  check.fails(function() x:item() end, "item", "[3, 4]")
end

function suite.test_rows_gives_positions_and_views()
  local x = device.zeros { 3, 2 }
  for i, row in x:rows() do
    row:fill_(i)
  end
  check.tensor(x, { { 1, 1 }, { 2, 2 }, { 3, 3 } })
  for _ in device.zeros({ 0, 2 }):rows() do
    lu.fail "an empty tensor has no rows"
  end
end

function suite.test_bad_indices_are_errors_that_say_why()
  local x = grid()
  local causes = {
    { 0, "count from 1" },
    { { { 0, 2 } }, "count from 1" },
    { 4, "4" },
    { math.mininteger, "-9223372036854775808" },
    { 1.5, "integer" },
    { true, "eq" },
    { { 1, 1, 1 }, "2 dims" },
    { { { 1, 2, 0 } }, "step" },
    { { { 2, 1, -1 } }, "step" },
    { { { 1 } }, "range" },
    { { "...", "..." }, "once" },
  }
  for _, case in ipairs(causes) do
    check.fails(function() check.use(x[case[1]]) end, case[2])
    check.fails(function() x[case[1]] = 0 end, case[2])
  end
  check.fails(function() check.use(x[1][1][1]) end, "index")
  check.fails(function() check.use(#x[1][1]) end, "0-d")
end

return suite
