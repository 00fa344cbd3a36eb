-- Indexing by tensors and masks, gather and scatter.
local lu = require "luaunit"
local tide = require "tide"
local arrays = require "support.arrays"
local check = require "support.check"
local device = require "support.device"
local lines = require "support.lines"
local operators = require "support.operators"

local idiv = operators.idiv

local suite = {}

local function ints(data) return device.tensor(data, "int64") end

--- On a GPU the error waits for the next read.
local function refused(action, ...)
  local _, message = pcall(function()
    action()
    tide.synchronize()
  end)
  for _, part in ipairs { ... } do
    lu.assertStrContains(message or "no error", part)
  end
  tide.synchronize()
end

function suite.test_index_select_takes_any_layout_dtype_and_width_of_row()
  local shapes = { { 7, 5, 3 }, { 4, 3, 48 }, { 3, 300, 1 }, { 2, 1, device.scaled(17000, 1100) } }
  local dtypes = { "float32", "uint8", "int64", "float16" }
  local axes = { shapes, dtypes, arrays.layouts, { 1, 2, 3 }, { "int64", "int32", "int16" } }
  for turn, case in ipairs(device.sample(axes, device.scaled(36, 8), 1)) do
    local shape, dtype, layout, dim, index_dtype = table.unpack(case)
    local roll, size = arrays.dice(turn), shape[dim]
    local x, elements = arrays.make(shape, arrays.layout(layout, 3, turn), dtype, function() return roll(250) end)
    local places = arrays.list(size <= 2 and 3 or turn % 5 == 1 and 290 or 19, function() return roll(size) end)
    local from_either_end = arrays.list(#places, function(i) return places[i] - i % 2 * (size + 1) end)
    local index = device.tensor(from_either_end, index_dtype)
    local wanted = lines.map(elements, shape, dim, function(line) return lines.pick(line, places) end)
    check.lists(arrays.elements(x:index_select(dim, index)), wanted, 0, "case " .. turn)
  end
end

function suite.test_index_tensors_broadcast_and_take_the_place_of_their_dims()
  local x, rows, columns = device.counting { 2, 3, 4 }, ints { { 1 }, { -1 } }, ints { 4, 2 }
  check.tensor(x[{ 1, rows, columns }], { { 4, 2 }, { 12, 10 } })
  check.tensor(x[{ {}, ints { 3, 1 }, columns }], { { 12, 2 }, { 24, 14 } })
  check.tensor(x[{ ints { 2, 1 }, {}, columns }], { { 16, 20, 24 }, { 2, 6, 10 } })
  check.tensor(x[{ ints { 2 }, "...", ints { 1 } }], { { 13, 17, 21 } })
  check.tensor(x[{ 2, { 2, 3 }, columns }], { { 20, 18 }, { 24, 22 } })
  check.tensor(x:permute(3, 2, 1)[{ columns, ints { 1, 3 }, ints { 2 } }], { 16, 22 })
  check.form(x[ints {}], "int64", { 0, 3, 4 })
  check.fails(function() return x[{ ints { 1, 2 }, ints { 1, 2, 3 } }] end, "[2]", "[3]")
end

function suite.test_a_0_d_index_drops_its_dim_and_a_full_index_leaves_none()
  local x = device.counting { 2, 3 }
  check.tensor(x:index_select(2, ints(3)), { 3, 6 })
  check.tensor(x:index_select(1, -1), { 4, 5, 6 })
  check.tensor(x[{ ints(2), ints(1) }], 4)
  check.tensor(x[1]:gather(1, tide.tensor(2, { dtype = "int64" })), 2)
  check.tensor(x[1][2]:gather(1, { 1, 1 }), { 2, 2 })
end

function suite.test_a_gather_is_a_copy()
  local x = device.ones { 3 }
  x[ints { 1, 2, 3 }]:zero_()
  x[x:gt(0)]:zero_()
  check.tensor(x, { 1, 1, 1 })
end

function suite.test_masks_choose_in_row_major_order()
  local axes = { { 0, 1, 7, 4099, device.scaled(40003, 9001) }, { "float32", "uint8", "float64" }, { 2, 50, 1 }, arrays
    .layouts }
  for turn, case in ipairs(device.sample(axes, device.scaled(20, 5), 1)) do
    local length, dtype, rarity, layout = table.unpack(case)
    local roll, wanted, places = arrays.dice(turn), {}, {}
    local x, elements = arrays.make({ 2, length }, arrays.layout(layout, 2), dtype, function() return roll(250) end)
    local mask, set = arrays.make({ 2, length }, arrays.layout(arrays.layouts[turn % 3 + 1], 2), "bool",
      function() return roll(rarity) == 1 end)
    for i = 1, 2 * length do
      if set[i] then
        wanted[#wanted + 1], places[#places + 1], places[#places + 2] = elements[i], idiv(i - 1, length) + 1,
          (i - 1) % length + 1
      end
    end
    check.lists(arrays.elements(x[mask]), wanted, 0, "case " .. turn)
    check.lists(arrays.elements(mask:nonzero()), places, 0, "nonzero " .. turn)
  end
end

function suite.test_a_mask_covers_as_many_dims_as_it_has()
  local x, mask = device.counting { 2, 2, 2 }, device.tensor { { true, false }, { true, true } }
  check.tensor(x[mask], { { 1, 2 }, { 5, 6 }, { 7, 8 } })
  check.tensor(x[{ "...", mask }], { { 1, 3, 4 }, { 5, 7, 8 } })
  check.tensor(x[{ mask, 2 }], { 2, 6, 8 })
  check.tensor(x[{ mask[2], 1, ints { 2, 1 } }], { 2, 5 })
  check.tensor(x[1][1][2][mask[1][1]], { 2 })
  check.form(x[tide.tensor(false)], "int64", { 0, 2, 2, 2 })
  check.form(device.tensor(3):nonzero(), "int64", { 1, 0 })
  check.fails(function() return x[device.tensor { true, true, true }] end, "mask", "[3]", "[2, 2, 2]")
  check.fails(function() return x[1][1][mask] end, "mask", "[2, 2]")
end

function suite.test_assignment_through_a_mask_broadcasts_or_goes_in_order()
  local x, rows = device.zeros { 3, 2 }, device.tensor { true, false, true }
  x[rows] = { 1, 2 }
  check.tensor(x, { { 1, 2 }, { 0, 0 }, { 1, 2 } })
  x.T[x.T:gt(0)] = device.tensor { 5, 6, 7, 8 }
  check.tensor(x, { { 5, 7 }, { 0, 0 }, { 6, 8 } })
  x[{ rows, 2 }] = -1
  x[x:gt(100)] = device.ones { 0 }
  check.tensor(x, { { 5, -1 }, { 0, 0 }, { 6, -1 } })
  check.fails(function() x[x:eq(0)] = { 1, 2, 3 } end, "[3]", "[2]")
  check.fails(function() ints({ 1 })[device.tensor { true }] = 0.5 end, "0.5")
end

function suite.test_of_repeated_targets_the_last_wins()
  local count, roll = device.scaled(200000, 3000), arrays.dice(1)
  local places, last = arrays.list(count, function() return roll(50) end), {}
  for i, place in ipairs(places) do
    last[place] = i
  end
  for _, width in ipairs { 1, 3, 8 } do
    local x = device.zeros { 50, width }
    x[ints(places)] = tide.range(count, { dtype = "float32" }):unsqueeze(2):tile(width):to(device.name)
    check.tensor(x:to "cpu".T, arrays.list(width, function() return last end))
  end
  check.tensor(device.zeros { 2, 2 }:scatter(2, { { 2, 2, 2 }, { 1, 2, 1 } }, { { 1, 2, 3 }, { 4, 5, 6 } }),
    { { 0, 3 }, { 6, 5 } })
end

function suite.test_a_source_or_index_that_overlaps_the_target_is_read_first()
  local x = device.range(4)
  x[ints { 2, 3, 4, 1 }] = x
  check.tensor(x, { 4, 1, 2, 3 })
  x[x] = { 10, 20, 30, 40 }
  check.tensor(x, { 20, 30, 40, 10 })
  check.fails(function() x[{ { 1, 1 } }]:expand(3)[ints { 1 }] = 0 end, "overlaps itself")
end

local JOINS = {
  sum = function(a, b) return a + b end,
  prod = function(a, b) return a * b end,
  amax = math.max,
  amin = math.min,
}

function suite.test_gather_and_scatter_reduce_go_along_any_dim()
  local dtypes = { "float32", "int64", "int16", "float64" }
  local axes = { { "sum", "prod", "amax", "amin" }, dtypes, { 1, 2 }, arrays.layouts }
  for turn, case in ipairs(device.cases(axes, 4)) do
    local how, dtype, dim, layout = table.unpack(case)
    local roll, shape = arrays.dice(turn), dim == 1 and { 300, 4 } or { 5, 300 }
    local x, elements = arrays.make({ 5, 6 }, arrays.layout(layout, 2), dtype, function() return roll(9) end)
    local index, places = arrays.make(shape, arrays.layout(arrays.layouts[turn % 4 + 1], 2), "int32",
      function() return roll(5) end)
    local source, sent = arrays.make(shape, arrays.layout("permuted", 2), dtype,
      function() return how == "prod" and roll(2) * 2 - 3 or roll(19) - 5 end)
    local gathered, wanted = {}, table.move(elements, 1, 30, 1, {})
    for i, place in ipairs(places) do
      local at = dim == 1 and (place - 1) * 6 + (i - 1) % 4 + 1 or idiv(i - 1, 300) * 6 + place
      gathered[i], wanted[at] = elements[at], JOINS[how](wanted[at], sent[i])
    end
    check.lists(arrays.elements(x:gather(dim, index)), gathered, 0, arrays.text(case))
    check.lists(arrays.elements(x:scatter_reduce(dim, index, source, how)), wanted, 0, arrays.text(case))
  end
end

function suite.test_a_scatter_may_take_a_mean_or_leave_out_the_target()
  local x, index, source = device.tensor { 10, 20, 30 }, { 1, 1, 3 }, { 1, 4, 0 / 0 }
  check.tensor(x:scatter_reduce(1, index, source, "mean"), { 5, 20, 0 / 0 })
  check.tensor(x:scatter_reduce(1, index, source, "mean", { include_self = false }), { 2.5, 20, 0 / 0 })
  check.tensor(x:scatter_reduce(1, index, source, "amax", { include_self = false }), { 4, 20, 0 / 0 })
  check.tensor(x, { 10, 20, 30 })
  check.tensor(ints { 9, 9 }:scatter_reduce(1, { 1, 1 }, { -3, 0 }, "mean", { include_self = false }), { -2, 9 })
  local bytes, options = tide.tensor { 1, dtype = "uint8" }, { include_self = false }
  check.tensor(bytes:scatter_reduce(1, { 1, 1 }, tide.tensor { -3, 5, dtype = "int64" }, "amax", options), { 253 })
  check.fails(function() x:scatter_reduce(1, index, source, "add") end, "'sum'", "'add'")
end

function suite.test_the_in_place_forms_return_their_tensor()
  local x = device.zeros { 3, 2 }
  lu.assertIs(x:index_add_(1, { 3, 3, 1 }, device.counting({ 3, 2 }, "float32")), x)
  lu.assertIs(x:scatter_(2, { { 1 }, { 2 } }, 9), x)
  lu.assertIs(x:scatter_add_(1, { { 2, 2 } }, 1), x)
  lu.assertIs(x:scatter_reduce_(1, { { 3 } }, 0.5, "prod"), x)
  check.tensor(x, { { 9, 6 }, { 1, 10 }, { 2, 6 } })
end

function suite.test_index_add_takes_short_and_long_rows()
  local places = { 3, 1, 3, 3, 2, 1 }
  for _, case in ipairs(device.cases({ { 1003, 3, 17 }, { "float32", "int64", "int16", "float64" } }, 1)) do
    local width, dtype = table.unpack(case)
    local source, sent = arrays.make({ #places, width }, {}, dtype, function(i) return i % 101 - 50 end)
    local wanted = lines.map(sent, source.shape, 1, function(v) return { v[2] + v[6], v[5], v[1] + v[3] + v[4] } end)
    check.lists(arrays.elements(device.zeros({ 3, width }, dtype):index_add_(1, places, source)), wanted, 0, dtype)
  end
end

function suite.test_16_bit_sums_do_not_stall()
  check.tensor(device.tensor({ 0 }, "float16"):index_add(1, ints { 1 }:expand(3000), 1), { 3000 }, "float16")
end

function suite.test_many_terms_for_one_target_keep_their_digits()
  local count = 4096
  local index, tenths = ints { 2 }:expand(count), device.full({ count }, 0.1)
  local wanted = { 0, tide.tensor(0.1):item() * count }
  lu.assertEquals(device.zeros { 2 }:index_add(1, index, tenths):totable(), wanted)
  lu.assertEquals(device.zeros { 1, 2 }:scatter_add(2, index:unsqueeze(1), 0.1):totable(), { wanted })
  lu.assertEquals(tide.grad(function(x) return x[index]:dot(tenths) end)(device.zeros { 2 }):totable(), wanted)
end

function suite.test_a_million_terms_keep_their_digits_among_many_targets()
  local sums = tide.zeros { 5000 }:index_add(1, tide.tensor({ 7 }, { dtype = "int32" }):expand(2 ^ 20), 0.1)
  lu.assertEquals(sums:get(7), tide.tensor(0.1):item() * 2 ^ 20)
end

function suite.test_sums_to_repeated_targets_have_the_same_bits_on_any_threads()
  local index, source = tide.randint(1, 9, { 3000 }), tide.randn { 3000, 300 }
  local function sums()
    local x = tide.zeros { 9, 300 }
    return x:index_add(1, index, source):tobytes() .. x.T:scatter_add(2, index:expand(300, -1), source.T):tobytes()
  end
  tide.set_num_threads(1)
  local alone = sums()
  tide.set_num_threads(7)
  lu.assertEquals(sums(), alone)
end

function suite.test_a_bad_index_is_an_error_that_gives_it()
  local x = device.zeros { 4, 5 }
  refused(function() return x[ints { 1, 5 }] end, "5", "out of range", "4")
  refused(function() return x[ints { -5 }] end, "-5", "out of range")
  refused(function() return x[ints { 0 }] end, "from 1")
  refused(function() return x[ints { math.mininteger }] end, "out of range")
  refused(function() return x:gather(1, { { math.mininteger } }) end, "out of range")
  refused(function() return x[device.tensor({ 1, 2147483647 }, "int32")] end, "2147483647")
  refused(function() return x[{ ints { 1 }, ints { 6 } }] end, "6", "size of 5")
  refused(function() return x:gather(2, { { -1 } }) end, "-1", "count from the end")
  refused(function() return x[{ {}, { 1, 0 } }][ints { 9 }] end, "9", "out of range")
  refused(function() return device.zeros({ 0, 2 })[ints { 1 }] end, "size of 0")
  refused(function() x[{ ints { 1 }, ints { 6 } }] = 1 end, "6")
  refused(function() x:index_add_(1, { 7 }, 1) end, "7")
  check.tensor(x:to "cpu":count_nonzero(), 0)
end

function suite.test_a_scatter_that_fails_on_the_cpu_has_written_nothing()
  local x, index = tide.zeros { 9 }, tide.ones { 100000, dtype = "int64" }
  index[-1] = 10
  check.fails(function() x[index] = 1 end, "10", "9")
  check.fails(function() x:scatter_add_(1, index, 1) end, "scatter_add_", "10")
  check.tensor(x:count_nonzero(), 0)
end

function suite.test_wrong_dtypes_and_shapes_are_named()
  local x = device.zeros { 4, 5 }
  check.fails(function() return x[device.tensor { 1 }] end, "float32", "integers")
  check.fails(function() x:gather(1, { 1, 2 }) end, "gather", "[2]", "[4, 5]")
  check.fails(function() x:gather(1, device.ones({ 1, 6 }, "int64")) end, "gather", "[1, 6]", "[4, 5]")
  check.fails(function() x:scatter(1, { { 1, 1 } }, { { 1 } }) end, "scatter", "[1, 2]", "[1, 1]")
  check.fails(function() x:index_add(1, { 1, 2 }, device.ones { 5 }) end, "index_add", "[5]", "[2, 5]")
  check.fails(function() ints { 1 }:scatter_add(1, { 1 }, device.ones { 1 }) end, "float32", "int64")
  check.fails(function() x:index_select(1, true) end, "index_select", "eq")
  check.fails(function() x:index_select(1, { 1.5 }) end, "index_select", "1.5")
end

function suite.test_a_value_may_have_extra_leading_dims_of_size_1()
  local x = device.zeros { 3, 2 }
  x[device.tensor({ 3, 1 }, "int64")] = device.tensor { { { { 1, 2 }, { 3, 4 } } } }
  check.tensor(x, { { 3, 4 }, { 0, 0 }, { 1, 2 } })
end

function suite.test_a_mask_chooses_elements_of_every_width()
  for _, dtype in ipairs { "int8", "int16", "float32", "float64" } do
    local x = device.range(300):remainder(100):to(dtype)
    check.tensor(x[x:gt(97)], { 98, 99, 98, 99, 98, 99 }, dtype)
  end
end

function suite.test_dims_that_run_on_in_the_table_need_not_in_the_source()
  local source = device.counting({ 1, 3, 2 }, "float32"):transpose(2, 3)
  check.tensor(device.zeros { 2, 2, 3 }:index_add(1, { 2 }, source)[2], { { 1, 3, 5 }, { 2, 4, 6 } })
end

return suite
