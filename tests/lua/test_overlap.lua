-- Destinations: in place, out =, and what happens when they share memory with an input.
local lu = require "luaunit"
local tide = require "tide"
local arrays = require "support.arrays"
local check = require "support.check"
local device = require "support.device"
local operators = require "support.operators"

local idiv = operators.idiv

local suite = {}

local LENGTH = 20001 -- many tiles, so that a late one could read what an early one wrote

function suite.test_a_shifted_copy_of_the_destination_is_read_as_it_was()
  local x, y = device.counting { LENGTH }, device.counting { LENGTH }
  x[{ { 2, -1 } }]:add_(x[{ { 1, -2 } }])
  check.lists(x:totable(), arrays.list(LENGTH, function(i) return 2 * i - 1 end))
  y[{ { 1, -2 } }]:add_(y[{ { 2, -1 } }])
  check.lists(y:totable(), arrays.list(LENGTH, function(i) return i < LENGTH and 2 * i + 1 or i end))
end

function suite.test_a_tensor_may_take_its_own_transpose()
  local side = 131
  local x, y = device.counting { side, side }, device.counting { side, side }
  local flipped = arrays.positions({ side, side }, { 1, side }, 1)
  check.lists(arrays.elements(x:copy_(x.T)), flipped)
  check.lists(arrays.elements(y:sub_(y.T)), arrays.list(#flipped, function(i) return i - flipped[i] end))
end

function suite.test_a_tensor_may_take_its_own_row_or_element_by_broadcasting()
  local x, y = device.counting { 5000, 2 }, device.counting { LENGTH }
  check.lists(arrays.elements(x:sub_(x[1])), arrays.list(10000, function(i) return idiv(i - 1, 2) * 2 end))
  check.lists(y:add_(y[1]):totable(), arrays.list(LENGTH, function(i) return i + 1 end))
end

function suite.test_random_pairs_of_views_behave_as_if_the_input_were_copied()
  local roll = arrays.dice(5)
  local function random_view(x)
    local step, first = roll(3), roll(20)
    local view = x[{ { first, first + 35 * step, step } }]:reshape(6, 6)
    local flip = roll(2) == 1
    return flip and view.T or view, arrays.positions({ 6, 6 }, flip and { step, 6 * step } or { 6 * step, step }, first)
  end
  for _ = 1, device.scaled(300, 5) do
    local x, wanted = device.counting { 130 }, arrays.list(130, function(i) return i end)
    local out, written = random_view(x)
    local a, left = random_view(x)
    local b, right = random_view(x)
    tide.mul(a, b, { out = out })
    for i, position in ipairs(written) do
      wanted[position] = left[i] * right[i]
    end
    check.lists(x:totable(), wanted)
  end
end

function suite.test_a_reduction_may_write_into_its_own_input()
  local x = device.counting { 3000, 2 }
  x:sum(1, { out = x[1] })
  check.tensor(x[{ { 1, 2 } }], { { 3000 * 3000, 3000 * 3001 }, { 3, 4 } })
  local y = device.tensor { { 1, 3 }, { 4, 8 } }
  y:var_mean(2, { out = { y[2], y[1] } })
  check.tensor(y, { { 2, 6 }, { 2, 8 } })
end

function suite.test_where_may_write_over_its_condition()
  local mask = device.tensor { true, false, true, false }
  mask[{ { 2, 4 } }]:where_(mask[{ { 1, 3 } }], true)
  check.tensor(mask, { true, false, true, false })
  local x = device.tensor { 1, 2, 3 }
  lu.assertIs(tide.where_(x:gt(1), x, 0), x)
  check.tensor(x, { 0, 2, 3 })
  check.tensor(x:where(x:lt(3), 9), { 0, 2, 9 })
end

function suite.test_writing_to_a_view_that_overlaps_itself_is_an_error()
  local x = device.tensor { 1, 2, 3, 4 }
  for _, view in ipairs { x:expand(2, 4), x:unfold(1, 2, 1) } do
    check.fails(function() view:add_(1) end, "add_", "overlap")
    check.fails(function() view:fill_(0) end, "fill_", "overlap")
    check.fails(function() view:uniform_() end, "uniform_", "overlap")
    check.fails(function() tide.neg(device.ones(view.shape), { out = view }) end, "neg", "overlap")
    check.fails(function() view[{}] = 0 end, "overlap")
  end
  check.tensor(x, { 1, 2, 3, 4 })
end

function suite.test_windows_that_do_not_overlap_may_be_written()
  local x = device.zeros { 6 }
  x:unfold(1, 2, 3):add_(1)
  x:expand(1, 6):add_(1)
  check.tensor(x, { 2, 2, 1, 2, 2, 1 })
end

function suite.test_the_destination_never_broadcasts()
  local x = device.ones { 3 }
  check.fails(function() x:add_(device.ones { 2, 3 }) end, "add_", "[2, 3]", "[3]")
  check.fails(function() x:add_(device.ones { 1, 3 }) end, "add_", "[1, 3]", "[3]")
  check.fails(function() x:neg { out = device.ones { 2, 3 } } end, "neg", "[2, 3]", "[3]")
  check.fails(function() x:sum { out = device.ones { 1 } } end, "sum", "[1]", "[]")
  check.tensor(x, { 1, 1, 1 })
end

function suite.test_a_destination_takes_a_result_of_its_own_kind_or_lower()
  check.tensor(device.ones({ 1 }, "int8"):add_(device.tensor({ 257 }, "int32")), { 2 }, "int8")
  check.tensor(device.ones({ 1 }):add_(device.tensor({ 0.5 }, "float64")), { 1.5 }, "float32")
  local x = device.ones({ 1 }, "int32")
  check.fails(function() x:add_(0.5) end, "add_", "float32", "int32")
  check.fails(function() x:mean(1, { keepdim = true, out = x }) end, "mean", "float32", "int32")
  check.fails(function() x:gt(0):add_(1) end, "add_", "int64", "bool")
end

return suite
