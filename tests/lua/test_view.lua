-- Views and broadcasting: which elements they show, and that they share them.
local lu = require "luaunit"
local tide = require "tide"
local arrays = require "support.arrays"
local check = require "support.check"
local device = require "support.device"

local suite = {}

local function block() return device.counting { 2, 3, 4 } end

-- A view of `block()` shows the elements at these strides from `first`, and sees a later write to the block.
local function check_view(take, shape, strides, first)
  local x = block()
  local view, positions = take(x), arrays.positions(shape, strides, first or 1)
  check.form(view, "int64", shape)
  check.lists(arrays.elements(view), positions)
  x:neg_()
  check.lists(arrays.elements(view), arrays.list(#positions, function(i) return -positions[i] end))
end

function suite.test_reshape_infers_one_size()
  check_view(function(x) return x:reshape(4, -1) end, { 4, 6 }, { 6, 1 })
  check.form(device.ones({ 1, 1 }):reshape {}, "float32", {})
  check.form(device.ones({ 0, 3 }):reshape(-1, 5), "float32", { 0, 5 })
end

function suite.test_reshape_does_not_copy_when_strides_can_do_it()
  check_view(function(x) return x:permute(3, 1, 2):reshape(2, 2, 6) end, { 2, 2, 6 }, { 2, 1, 4 })
  check_view(function(x) return x[{ "...", { 1, 4, 2 } }]:reshape(-1) end, { 12 }, { 2 })
  check_view(function(x) return x[1][1]:expand(2, 3, 4):reshape(6, 4) end, { 6, 4 }, { 0, 1 })
end

function suite.test_reshape_keeps_row_major_order_from_any_layout()
  local shapes = { { 24 }, { 4, 6 }, { 2, 12 }, { 3, 1, 8 }, { 2, 3, 2, 2 }, { 1, 6, 4, 1 } }
  for _, case in ipairs(device.cases({ shapes, shapes, arrays.layouts, { 1, 2 } }, 4)) do
    local from, to, layout, variant = table.unpack(case)
    local x, elements = arrays.make(from, arrays.layout(layout, #from, variant), "int32", function(i) return i end)
    check.form(x:reshape(to), "int32", to)
    check.lists(arrays.elements(x:reshape(to)), elements)
  end
end

function suite.test_flatten_joins_a_range_of_dims()
  check_view(function(x) return x:flatten() end, { 24 }, { 1 })
  check_view(function(x) return x:flatten(2) end, { 2, 12 }, { 12, 1 })
  check_view(function(x) return x:flatten(1, -2) end, { 6, 4 }, { 4, 1 })
  check.tensor(device.tensor(5):flatten(), { 5 })
end

function suite.test_squeeze_drops_only_dims_of_size_one()
  local x = device.ones { 1, 3, 1, 0 }
  lu.assertEquals(x:squeeze().shape, { 3, 0 })
  lu.assertEquals(x:squeeze(3).shape, { 1, 3, 0 })
  lu.assertEquals(x:squeeze({ 2, 1 }).shape, { 3, 1, 0 })
end

function suite.test_unsqueeze_counts_dims_in_its_result()
  check_view(function(x) return x:unsqueeze(1) end, { 1, 2, 3, 4 }, { 0, 12, 4, 1 })
  check_view(function(x) return x:unsqueeze(-1) end, { 2, 3, 4, 1 }, { 12, 4, 1, 0 })
  lu.assertEquals(block():unsqueeze(4).shape, { 2, 3, 4, 1 })
end

function suite.test_transpose_permute_and_T_reorder_dims()
  check_view(function(x) return x:transpose(1, -2) end, { 3, 2, 4 }, { 4, 12, 1 })
  check_view(function(x) return x:permute { 3, 1, 2 } end, { 4, 2, 3 }, { 1, 12, 4 })
  check_view(function(x) return x.T end, { 4, 3, 2 }, { 1, 4, 12 })
end

function suite.test_narrow_and_select_count_from_either_end()
  check_view(function(x) return x:narrow(3, 2, 2) end, { 2, 3, 2 }, { 12, 4, 1 }, 2)
  check_view(function(x) return x:narrow(2, -2, 2) end, { 2, 2, 4 }, { 12, 4, 1 }, 5)
  check_view(function(x) return x:select(2, -1) end, { 2, 4 }, { 12, 1 }, 9)
  lu.assertEquals(block():narrow(1, 1, 0).shape, { 0, 3, 4 })
end

function suite.test_diagonal_walks_two_dims_at_once()
  check_view(function(x) return x[1]:diagonal() end, { 3 }, { 5 })
  check_view(function(x) return x[1]:diagonal(2) end, { 2 }, { 5 }, 3)
  check_view(function(x) return x[1]:diagonal(-1) end, { 2 }, { 5 }, 5)
  check_view(function(x) return x:diagonal() end, { 4, 2 }, { 1, 16 })
  lu.assertEquals(block()[1]:diagonal(math.mininteger).shape, { 0 })
end

function suite.test_unfold_adds_a_last_dim_of_windows()
  check_view(function(x) return x:unfold(2, 2, 1) end, { 2, 2, 4, 2 }, { 12, 4, 1, 4 })
  check_view(function(x) return x:flatten():unfold(1, 5, 7) end, { 3, 5 }, { 7, 1 })
end

function suite.test_expand_repeats_by_a_stride_of_zero()
  check_view(function(x) return x:narrow(2, 1, 1):expand(2, -1, 5, 4) end, { 2, 2, 5, 4 }, { 0, 12, 0, 1 })
  check_view(function(x) return x[1][1]:expand_as(x) end, { 2, 3, 4 }, { 0, 0, 1 })
  lu.assertEquals(device.ones({ 1 }):broadcast_to({ 3, 0 }).shape, { 3, 0 })
  lu.assertEquals(device.ones({ 3 }):broadcast_to({ 2, 3 }):stride(), { 0, 1 })
end

function suite.test_broadcast_shapes_aligns_from_the_last_dim()
  lu.assertEquals(tide.broadcast_shapes({ 5, 1, 3 }, { 4, 1 }, {}), { 5, 4, 3 })
  lu.assertEquals(tide.broadcast_shapes({ 1 }, { 0 }), { 0 })
  check.fails(function() tide.broadcast_shapes({ 0 }, { 2 }) end, "broadcast_shapes", "[0]", "[2]")
end

function suite.test_broadcast_tensors_gives_one_view_for_each_input()
  local column = device.tensor({ { 1 }, { 2 } }, "int8")
  local a, b = tide.broadcast_tensors(column, device.tensor { 7, 8 })
  column:set(2, 1, 5)
  check.tensor(a, { { 1, 1 }, { 5, 5 } }, "int8")
  check.tensor(b, { { 7, 8 }, { 7, 8 } }, "float32")
end

function suite.test_a_tensor_reports_its_form()
  local x = block()
  x.shape[1] = 9
  lu.assertEquals({ x.shape, x:sym_shape(), x:stride() }, { { 2, 3, 4 }, { 2, 3, 4 }, { 12, 4, 1 } })
  lu.assertEquals({ x.ndim, x:numel(), #x, x:size(-1), x:sym_size(2), x:stride(2) }, { 3, 24, 2, 4, 3, 4 })
  lu.assertEquals({ x.dtype, x.device, x.requires_grad }, { "int64", device.name, false })
end

function suite.test_dims_of_size_one_and_empty_tensors_do_not_spoil_contiguity()
  lu.assertTrue(device.ones({ 1, 5 }).T:is_contiguous())
  lu.assertTrue(device.ones({ 0, 5 }).T:is_contiguous())
  lu.assertFalse(device.ones({ 2, 5 }).T:is_contiguous())
  lu.assertFalse(device.ones({ 1 }):expand(2):is_contiguous())
end

function suite.test_a_conversion_that_changes_nothing_shares_storage_but_clone_does_not()
  check_view(function(x) return x:contiguous():to("int64"):to(device.name) end, { 2, 3, 4 }, { 12, 4, 1 })
  local x = device.ones { 2 }
  local copy, same = x:clone(), x:to "float32"
  lu.assertNotIs(same, x)
  x:zero_()
  check.tensor(copy, { 1, 1 })
end

function suite.test_impossible_views_are_errors_that_name_the_op()
  local x = block()
  check.fails(function() x:reshape(5, -1) end, "reshape", "[2, 3, 4]")
  check.fails(function() x:reshape(-1, -1) end, "reshape", "-1")
  check.fails(function() x:narrow(1, 1, 0):reshape(0, -1) end, "reshape")
  check.fails(function() x:flatten(3, 1) end, "flatten")
  check.fails(function() x:unsqueeze(5) end, "unsqueeze", "5")
  check.fails(function() x:permute(1, 1, 2) end, "permute", "1")
  check.fails(function() x:permute(2, 1) end, "permute")
  check.fails(function() x:narrow(2, 2, 3) end, "narrow")
  check.fails(function() x:narrow(2, 2, math.maxinteger) end, "narrow")
  check.fails(function() x:select(1, 3) end, "select", "3")
  check.fails(function() x:unfold(1, 3, 1) end, "unfold")
  check.fails(function() x:unfold(1, 1, 0) end, "unfold", "step")
  check.fails(function() x:expand(2, 6, 4) end, "expand", "[2, 3, 4]")
  check.fails(function() x:expand(-1, 2, 3, 4) end, "expand")
  check.fails(function() x:expand(3, 4) end, "expand", "[3, 4]")
end

function suite.test_a_pair_or_an_order_of_dims_can_be_named()
  local x = device.counting { 2, 3, 1 }
  check.tensor(x:transpose { dim = { 1, 2 } }, { { { 1 }, { 4 } }, { { 2 }, { 5 } }, { { 3 }, { 6 } } })
  check.tensor(x:flatten { dim = { 2, 3 } }, { { 1, 2, 3 }, { 4, 5, 6 } })
  check.tensor(x:permute { dim = { 3, 2, 1 } }, { { { 1, 4 }, { 2, 5 }, { 3, 6 } } })
end

function suite.test_to_takes_another_tensor_or_both_a_device_and_a_dtype()
  local x = tide.tensor { 1.5, -2.5 }
  for _, y in ipairs { x:to(device.ones({}, "int8")), x:to(device.name, "int8"), x:to("int8", device.name) } do
    check.tensor(y, { 1, -2 }, "int8")
    lu.assertEquals(y.device, device.name)
  end
end

return suite
