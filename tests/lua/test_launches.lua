-- Each way in which a GPU's threads are laid over an op, against the CPU. The shapes follow runtime/cuda/launch.c,
-- where a pack is 16 bytes: four float32s.
local lu = require "luaunit"
local tide = require "tide"
local arrays = require "support.arrays"
local check = require "support.check"
local device = require "support.device"
local operators = require "support.operators"

local idiv, pow2 = operators.idiv, operators.pow2

if device.is_cpu then return { test_a_gpu_agrees_with_the_cpu = function() lu.skip "it needs --device cuda" end } end

local suite = {}

local generator = tide.Generator(1)

--- Small whole numbers on the CPU, whose sums are exact in any order and whose extremes are tied.
local function numbers(shape, dtype)
  return tide.randint(1, 50, shape, { generator = generator }):to(dtype or "float32")
end

--- Runs `action` on copies of dense tensors on both devices. It takes its own views, since `to` would make them dense.
local function agree(inputs, action, slack)
  local label = "on " .. inputs[1].dtype .. arrays.text(inputs[1].shape)
  local there = arrays.list(#inputs, function(i) return inputs[i]:to(device.name) end)
  local here = arrays.list(#inputs, function(i) return inputs[i]:clone() end)
  local got, wanted = action(table.unpack(there)), action(table.unpack(here))
  lu.assertEquals(got.device, device.name)
  check.form(got, wanted.dtype, wanted.shape, label)
  check.lists(arrays.elements(got:to "cpu"), arrays.elements(wanted), slack, label)
end

local function subtract(a, b) return a - b end

local function sum_over(dims)
  return function(x) return x:sum(dims) end
end

-- Maps

function suite.test_a_flat_map_reaches_every_element_of_its_tail()
  for dtype, pack in pairs { uint8 = 16, float16 = 8, float32 = 4, float64 = 2 } do
    for _, count in ipairs { pack - 1, pack, pack + 1, 2 * pack - 1, 256 * pack + 1, 4096 + 2 * pack - 1 } do
      agree({ numbers({ count }, dtype), numbers({ count }, dtype) }, subtract)
    end
  end
end

function suite.test_a_flat_map_packs_across_the_ends_of_rows_that_a_broadcast_operand_follows()
  for _, shape in ipairs { { 3, 3 }, { 301, 7 }, { 5, 1027 } } do
    agree({ numbers(shape), numbers { shape[2] } }, subtract)
    agree({ numbers(shape), numbers { shape[1], 1 } }, subtract)
  end
end

function suite.test_whole_rows_take_packed_repeated_and_stepped_operands()
  for _, shape in ipairs { { 3, 4 }, { 173, 12 }, { 3, 1028 } } do
    local rows, columns = shape[1], shape[2]
    agree({ numbers(shape), numbers { columns } }, subtract)
    agree({ numbers(shape), numbers { rows, 1 } }, subtract)
    agree({ numbers(shape), numbers { rows, 2 * columns + 1 } }, function(a, b) return a - b[{ {}, { 2, -1, 2 } }] end)
  end
end

function suite.test_operands_of_different_widths_share_a_pack()
  local inputs = { numbers { 1031 }:gt(25), numbers({ 1031 }, "int16"), numbers { 1031 } }
  agree(inputs, tide.where)
end

function suite.test_a_costly_map_covers_its_range_with_fewer_packs_to_a_thread()
  agree({ numbers { 2051 } }, tide.log, 2e-6)
end

function suite.test_a_misaligned_base_is_read_and_written_without_touching_its_neighbours()
  for first = 1, 5 do
    agree({ numbers { 1100 }, numbers { 1030 } }, function(a, b) return a:narrow(1, first, 1030) - b end)
    agree({ numbers { 1100 }, numbers { 1030 } }, function(a, b)
      a:narrow(1, first, 1030):sub_(b)
      return a
    end)
  end
end

function suite.test_rows_with_gaps_between_them_are_written_without_touching_the_gaps()
  for _, widths in ipairs { { 12, 8 }, { 13, 8 }, { 12, 7 } } do
    agree({ numbers { 40, widths[1] }, numbers { 40, widths[2] } }, function(a, b)
      a:narrow(2, 1, widths[2]):sub_(b)
      return a
    end)
  end
end

function suite.test_patches_of_a_transposed_operand_stop_at_ragged_edges()
  for _, dtype in ipairs { "uint8", "float32", "float64" } do
    for _, shape in ipairs { { 15, 16 }, { 16, 16 }, { 17, 19 }, { 35, 144 }, { 67, 131 } } do
      agree({ numbers(shape, dtype), numbers({ shape[2], shape[1] }, dtype) }, function(a, b) return a - b.T end)
    end
  end
end

function suite.test_patches_cross_an_outer_dim_and_leave_the_margin_alone()
  for _, width in ipairs { 20, 21 } do
    agree({ numbers { 19, 3, 24 }, numbers { width, 3, 17 } }, function(a, b)
      a[{ { 2, 18 }, {}, { 1, width } }]:sub_(b.T)
      return a
    end)
  end
end

-- Folds

function suite.test_folding_across_with_1_to_256_lanes_counts_each_element_once()
  for bits = 0, 8 do
    for tail = 0, 3 do
      local length = 16 * pow2(bits) + tail
      agree({ numbers { 3, 16 * pow2(bits) + 4 } }, function(x) return x:narrow(2, 1, length):sum(2) end)
    end
    agree({ numbers { 3, 4 * pow2(bits) + 1 } }, sum_over(2))
  end
end

function suite.test_folding_across_takes_rows_shorter_than_a_pack_and_more_results_than_a_block()
  agree({ numbers { 300, 4 } }, function(x) return x:narrow(2, 1, 3):sum(2) end)
  agree({ numbers { 300, 40 } }, sum_over(2))
end

function suite.test_folding_across_keeps_to_a_warp_when_the_results_fill_the_card()
  agree({ numbers { 8193, 133 } }, sum_over(2))
end

function suite.test_folding_across_two_dims_steps_over_the_kept_one()
  for _, width in ipairs { 7, 8 } do
    agree({ numbers { 37, 5, width } }, sum_over { 1, 3 })
  end
end

function suite.test_folding_down_gives_every_column_with_and_without_packs()
  for _, dtype in ipairs { "uint8", "float32" } do
    for _, columns in ipairs { 2, 4, 7, 36, 259, 1028 } do
      for _, rows in ipairs { 2, 9, 19, 70 } do
        agree({ numbers({ rows, columns }, dtype) }, sum_over(1))
      end
    end
  end
end

function suite.test_folding_down_takes_a_misaligned_base_and_kept_dims_on_both_sides()
  agree({ numbers { 30, 12 } }, function(x) return x:narrow(2, 2, 8):sum(1) end)
  agree({ numbers { 5, 30, 8 } }, sum_over(2))
  agree({ numbers { 5, 30, 7 } }, sum_over(2))
end

--- Shapes whose first or second dim is folded in several chunks: across and down, each with and without packs.
local CHUNKED = { { { 1, 100003 }, 2 }, { { 2, 70001 }, 2 }, { { 1000, 68 }, 1 }, { { 4201, 17 }, 1 } }

--- Calls `action(x, dim, line)` for each, where `line` is a view of the elements behind the last result.
local function for_chunked(action)
  for _, case in ipairs(CHUNKED) do
    local x, dim = numbers(case[1]), case[2]
    action(x, dim, x:select(3 - dim, -1))
  end
end

function suite.test_a_second_pass_adds_up_the_chunks()
  for_chunked(function(x, dim) agree({ x }, sum_over(dim)) end)
end

function suite.test_a_second_pass_merges_the_variances_of_chunks_whose_means_differ()
  for_chunked(function(x, dim, line)
    line:add_(tide.linspace(1000, 1040, #line))
    agree({ x }, function(y) return y:var(dim) end, 1e-4)
  end)
end

function suite.test_argmax_over_chunks_takes_the_first_of_equals_and_then_the_first_nan()
  for_chunked(function(x, dim, line)
    local count = #line
    -- Each mark beats the ones before it, or ties with them from an earlier place.
    for _, mark in ipairs { { count, 99 }, { idiv(count, 2), 99 }, { count - 1, 0 / 0 }, { idiv(count, 3), 0 / 0 } } do
      line:set(mark[1], mark[2])
      local got = x:to(device.name):argmax(dim)
      lu.assertEquals(got:get(-1), mark[1])
      lu.assertEquals(got:totable(), x:argmax(dim):totable())
    end
  end)
end

-- Indices

function suite.test_ranks_7_and_16_are_indexed_when_no_dims_merge()
  for _, shape in ipairs { { 3, 2, 3, 2, 3, 2, 4 }, arrays.list(16, function() return 2 end) } do
    local odd = arrays.list(idiv(#shape, 2), function(i) return 2 * i - 1 end)
    local even = arrays.list(idiv(#shape, 2), function(i) return 2 * i end)
    local sparse = arrays.list(#shape, function(dim) return dim % 2 == 1 and shape[dim] or 1 end)
    agree({ numbers(shape), numbers(sparse) }, function(a, b) return (a - b):flatten() end)
    agree({ numbers(shape) }, sum_over(odd))
    agree({ numbers(shape) }, sum_over(even))
  end
end

function suite.test_offsets_past_31_bits_reach_the_right_elements()
  local step = pow2(27)
  local fits, storage = pcall(device.empty, { 16 * step + 32 }, "uint8")
  if not fits then
    lu.assertStrContains(storage, "out of memory")
    lu.skip "it needs a device with over 2 GiB free"
  end
  local view = storage:unfold(1, 32, step)
  local values = numbers({ 17, 32 }, "uint8")
  values:set(17, 32, 200)
  view:copy_(values:to(device.name))
  -- A kernel that wrapped its offsets would read back what it wrote, so the last row is also read with none.
  lu.assertEquals(storage:narrow(1, 16 * step + 1, 32):totable(), values[17]:totable())
  local actions = {
    function(x) return x + 1 end,
    function(x) return x[{ {}, -1 }] + 1 end,
    function(x) return x.T:contiguous() end,
    function(x) return x:argmax() end,
    sum_over(1),
    sum_over(2),
  }
  for i, action in ipairs(actions) do
    lu.assertEquals(action(view):totable(), action(values):totable(), "case " .. i)
  end
  view:free()
  storage:free()
end

return suite
