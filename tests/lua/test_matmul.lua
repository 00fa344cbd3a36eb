-- matmul, against products in plain Lua.
local lu = require "luaunit"
local tide = require "tide"
local arrays = require "support.arrays"
local check = require "support.check"
local device = require "support.device"
local dtypes = require "support.dtypes"
local memory = require "support.memory"
local operators = require "support.operators"
local products = require "support.products"
local shell = require "support.shell"

local pow2 = operators.pow2

local suite = {}

-- Tiny, a matrix and a vector both ways, thin both ways, and ragged tiles.
local SIZES = { { 5, 3, 4 }, { 3, 4, 21 }, { 19, 37, 1 }, { 1, 37, 19 }, { 3, 41, 35 }, { 35, 41, 3 }, { 23, 19, 21 } }

function suite.test_a_product_known_by_heart()
  local a, b = device.tensor { { 1, 2 }, { 3, 4 } }, device.tensor { { 5, 6 }, { 7, 8 } }
  check.tensor(a:matmul(b), { { 19, 22 }, { 43, 50 } }, "float32")
  check.tensor(tide.matmul(a, b[1]), { 17, 39 })
  check.tensor(b[1]:matmul(a), { 23, 34 })
  check.tensor(a[2]:matmul(b[2]), 53)
end

function suite.test_every_dtype()
  for _, case in ipairs(device.product { dtypes.all, device.scaled(SIZES, { SIZES[1], SIZES[7] }) }) do
    local m, k, n = table.unpack(case[2])
    products.check({ m, k }, { k, n }, case[1])
  end
end

function suite.test_every_pair_of_layouts()
  local types = device.scaled({ "float32", "int64" }, { "float32" })
  for _, case in ipairs(device.product { SIZES, types, arrays.layouts, arrays.layouts }) do
    local m, k, n = table.unpack(case[1])
    products.check({ m, k }, { k, n }, case[2], case[3], case[4])
  end
end

function suite.test_integers_in_ragged_tiles_and_long_sums()
  products.check({ 67, 35 }, { 35, 70 }, "int32", "permuted", "contiguous")
  products.check({ 2, 17, 18 }, { 2, 18, 19 }, "int32", "contiguous", "permuted")
  products.check({ 3, 300 }, { 300 }, "int32")
end

function suite.test_every_small_size()
  for _, case in ipairs(device.product { { 1, 3 }, { 1, 2, 3, 4, 5 }, { 1, 2, 3, 4, 5 }, { "float32", "float64" } }) do
    products.check({ 3, case[1], case[2] }, { 3, case[2], case[3] }, case[4])
  end
end

function suite.test_every_tail_of_rows_and_columns()
  for n = 1, device.scaled(70, 3) do
    products.check({ n % 15 + 1, 6 }, { 6, n }, "float32")
    products.check({ n % 15 + 1, 6 }, { 6, n }, "float64", "contiguous", "permuted")
    products.check({ 5, n }, { n }, "float32")
  end
end

function suite.test_batches_broadcast()
  local shapes = {
    { { 2, 1, 3, 4 }, { 5, 4, 2 } },
    { { 4 }, { 3, 4, 2 } },
    { { 3, 2, 4 }, { 4 } },
    { { 7, 4, 4 }, { 4, 4 } },
    { { 4, 4 }, { 7, 4, 1 } },
    { { 5, 17 }, { 2, 3, 17, 1 } },
    { { 2, 3, 5, 17 }, { 17, 6 } },
    { { 2, 1, 5, 17 }, { 3, 17, 6 } },
    { { 9, 1, 2, 17 }, { 10, 17, 2 } },
    { { 3, 1, 17 }, { 3, 17, 1 } },
  }
  for _, case in ipairs(device.product { shapes, device.scaled(arrays.layouts, { "contiguous" }) }) do
    products.check(case[1][1], case[1][2], "float32", case[2], "contiguous")
    products.check(case[1][1], case[1][2], "float32", "contiguous", case[2])
  end
end

function suite.test_sixteen_dims()
  local a_shape = arrays.list(16, function(dim) return dim % 2 + 1 end)
  local b_shape = arrays.list(16, function(dim) return dim < 15 and 2 - dim % 2 or 1 end)
  products.check(a_shape, b_shape, "float32")
end

-- Too large for plain Lua, so it checks that (a b) x is a (b x), with those two products made of * and sum.
function suite.test_products_that_are_cut_into_steps_pieces_and_chunks()
  local sizes = {
    { 201, 530, 301 },
    { 1, 300, 1100 },
    { 3, 1050, 1030 },
    { 11, 70, 1030 },
    { 2, 1003, 270 },
    { 9, 601, 500 },
    { 301, 4100, 1 },
    { 7, 20001, 5 },
    { 5000, 3, 3 },
  }
  local function whole(shape, dtype, flip)
    local x = tide.randint(-3, 3, flip and { shape[2], shape[1] } or shape, { generator = tide.Generator(shape[1]) })
    return flip and x:to(dtype):to(device.name).T or x:to(dtype):to(device.name)
  end
  tide.set_num_threads(3)
  for _, case in ipairs(device.cases({ sizes, { "float32", "float64" }, { false, true }, { false, true } }, 6)) do
    local m, k, n = table.unpack(case[1])
    local a, b = whole({ m, k }, case[2], case[3]), whole({ k, n }, case[2], case[4])
    local x = tide.range(n, { dtype = "float64" })
    local wanted = (a:to "cpu" * (b:to "cpu" * x):sum(2)):sum(2)
    lu.assertTrue((a:matmul(b):to "cpu" * x):sum(2):equal(wanted), arrays.text(case[1]))
  end
end

function suite.test_a_matrix_times_its_own_transpose()
  local x = tide.randint(-3, 3, { 2, 401, 40 }, { generator = tide.Generator(1) }):to "float32"
  local wanted, there = (x:unsqueeze(3) * x:unsqueeze(2)):sum(-1), x:to(device.name)
  local flipped = there[2].T:to "cpu":contiguous():to(device.name)
  for _, threads in ipairs { 1, 7 } do
    tide.set_num_threads(threads)
    lu.assertTrue(there:matmul(there:transpose(2, 3)):to "cpu":equal(wanted))
    lu.assertTrue(flipped.T:matmul(flipped):to "cpu":equal(wanted[2]))
  end
end

function suite.test_a_batch_longer_than_a_grid_is_high()
  local count = 65535 + 2
  local a = tide.range(count, { dtype = "float32" }):reshape(count, 1, 1)
  local c = a:expand(count, 2, 17):contiguous():to(device.name):matmul(tide.ones { count, 17, 1 }:to(device.name))
  lu.assertTrue(c:to "cpu":equal((a * 17):expand(count, 2, 1)))
end

function suite.test_no_elements()
  local shapes = { { { 3, 0 }, { 0, 4 } }, { { 0, 3 }, { 3, 4 } }, { { 0, 2, 3 }, { 3, 4 } }, { { 0 }, { 0 } } }
  for _, case in ipairs(shapes) do
    products.check(case[1], case[2], "float32")
  end
end

function suite.test_dtypes_promote_and_lists_take_the_tensors()
  local doubles, bytes = device.tensor({ 1, 2 }, "float64"), device.tensor({ 100, 3 }, "uint8")
  check.tensor(bytes:matmul(doubles), 106, "float64")
  check.tensor(doubles:matmul { 0.1, 0 }, 0.1, "float64")
  check.tensor(tide.matmul({ { 3, 1 } }, bytes), { 303 % 256 }, "uint8")
  check.tensor(bytes:matmul { 0.5, 1 }, 53, "float32")
  check.fails(function() bytes:matmul { 256, 1 } end, "matmul", "256", "uint8")
end

function suite.test_an_integer_beside_float16_is_not_rounded_first()
  check.tensor(device.tensor({ 80000 }, "int32"):matmul(device.tensor({ 0.25 }, "float16")), 20000, "float16")
end

function suite.test_integers_wrap_and_keep_every_bit()
  local large = device.tensor({ math.maxinteger, pow2(53) + 1 }, "int64")
  check.tensor(large:matmul { 3, 1 }, math.maxinteger * 3 + pow2(53) + 1, "int64")
  check.tensor(device.tensor({ pow2(30), 5 }, "int32"):matmul { 6, 1 }, -pow2(31) + 5, "int32")
end

function suite.test_a_count_of_256_truths_is_still_true()
  local truths = tide.ones { 256, dtype = "bool" }:to(device.name)
  check.tensor(truths:matmul(truths), true, "bool")
end

function suite.test_a_float16_product_does_not_stall_at_2048()
  local ones = tide.ones { 2, 3000, dtype = "float16" }:to(device.name)
  check.tensor(ones:matmul(ones.T), { { 3000, 3000 }, { 3000, 3000 } }, "float16")
end

function suite.test_bfloat16_works_on_cards_whose_cublas_lacks_it()
  if not os.getenv "TIDE_SIMULATOR_STRICT" or device.is_cpu then lu.skip "only the simulator can be an older card" end
  local source = [[
    local x = require("tide").full({ 17, 18 }, 3, { dtype = "bfloat16" }):to "cuda"
    io.write(x:matmul(x.T):get(17, 17))]]
  local result = shell.run { "env", "TIDE_SIMULATOR_ARCH=75", shell.lua_command(), "-e", source }
  lu.assertEquals(result, { status = 0, output = "162", errors = "" })
end

function suite.test_float32_keeps_all_its_digits()
  local almost_one = 1 + 2 ^ -23
  local x, eye = tide.full({ 64, 64 }, almost_one):to(device.name), tide.eye(64):to(device.name)
  check.tensor(x:matmul(eye):to "cpu":min(), almost_one)
end

function suite.test_a_long_product_keeps_counting_past_2_to_the_24()
  local count = device.scaled(pow2(22), pow2(14))
  local tenths = tide.full({ 2, count }, 0.1):to(device.name)
  local wanted = count * dtypes.cast(0.1, "float32") * 2 ^ 13
  local large = tide.full({ count }, 2 ^ 13):to(device.name)
  check.near(tenths[1]:matmul(large):item(), wanted, 1e-5)
  check.near(tenths:matmul(large:unsqueeze(2):expand(count, 2)):get(2, 2), wanted, 5e-5)
end

function suite.test_nan_and_infinity_reach_only_their_own_row_and_column()
  for _, n in ipairs { 3, 19 } do
    local a, b = tide.ones { n, n }, tide.ones { n, n }
    a:set(n, n, 0 / 0)
    a:set(1, 1, 0)
    b:set(1, n, math.huge)
    local wanted = arrays.list(n * n, function(i)
      return (i == n or i > n * n - n) and 0 / 0 or i % n == 0 and math.huge or i < n and n - 1 or n
    end)
    check.lists(arrays.elements(a:to(device.name):matmul(b:to(device.name))), wanted)
  end
end

function suite.test_the_destination_may_be_an_operand()
  local x, elements = products.operand({ 33, 33 }, "contiguous", "float32", 3)
  local wanted = products.multiply(elements, x.shape, arrays.elements(x.T), x.shape)
  lu.assertIs(x:matmul(x.T, { out = x }), x)
  check.lists(arrays.elements(x), wanted)
end

function suite.test_the_destination_may_have_gaps_nan_or_another_dtype()
  local a, grid = device.tensor { { 1, 2 }, { 3, 4 } }, device.tensor { { 0 / 0, 9, 0 / 0 }, { 0 / 0, 9, 0 / 0 } }
  a:matmul(a, { out = grid[{ {}, { 1, 3, 2 } }] })
  check.tensor(grid, { { 7, 9, 10 }, { 15, 9, 22 } })
  local bytes = device.tensor({ 100, 3 }, "uint8")
  check.tensor(bytes:matmul({ 3, 1 }, { out = device.tensor(0) }), 303 % 256, "float32")
end

function suite.test_a_broadcast_operand_is_not_expanded_to_convert_it()
  local a, b = device.tensor({ { 1, 2 } }, "uint8"):expand(1000, 1, 2), device.tensor { 3, 4 }
  check.at_most(memory.peak_of(function() check.use(a:matmul(b)) end), 1000 * 4 + 1024)
end

function suite.test_a_broadcast_operand_may_hold_more_than_2_to_the_31_elements()
  if not device.is_cpu then lu.skip "the operand would be copied out in full" end
  local rows, depth = 65537, 32768
  local c = tide.ones { depth }:expand(rows, depth):matmul(tide.ones { depth })
  lu.assertEquals({ c:min():item(), c:max():item() }, { depth, depth })
end

function suite.test_errors_name_the_shapes_and_leave_the_destination_alone()
  local a, b, out = device.tensor { { 1, 2, 3 } }, device.empty { 3, 2 }, device.tensor({ { 7, 8 } }, "int64")
  check.fails(function() a:matmul(a) end, "matmul", "[1, 3] by [1, 3]", "3 and 1")
  check.fails(function() a:matmul(2) end, "matmul", "[1, 3] by []", "use *")
  check.fails(function() a:expand(4, 1, 3):matmul(b:expand(5, 3, 2)) end, "[4, 1, 3]", "[5, 3, 2]", "broadcast")
  check.fails(function() a:matmul(b, { out = out }) end, "float32", "int64")
  check.fails(function() a:matmul(b, { out = a }) end, "[1, 2]", "[1, 3]")
  check.fails(function() a:matmul(b, { out = a[1][1]:expand(1, 2) }) end, "overlaps itself")
  check.fails(function() a:matmul() end, "the second operand")
  if not device.is_cpu then check.fails(function() a:matmul(tide.ones { 3 }) end, "cpu", device.name) end
  check.tensor(out, { { 7, 8 } })
end

function suite.test_the_bits_do_not_depend_on_the_thread_count()
  if not device.is_cpu then lu.skip "threads are the CPU's" end
  local x = tide.randn { 700, 900, generator = tide.Generator(1) }
  local long, tiny = x:reshape(-1, 10), x:reshape(-1, 3, 3)
  local pairs_of = {
    { x[{ { 1, 215 } }], x.T[{ {}, { 1, 331 } }] },
    { x, x[1] },
    { x.T[1], x },
    { x.T, x.T[1] },
    { x[{ { 1, 5 }, { 1, 700 } }], x },
    { long.T, long },
    { x:flatten(), x:flatten() },
    { tiny, tiny },
  }
  for i, pair in ipairs(pairs_of) do
    local first
    for _, count in ipairs { 1, 2, 7 } do
      tide.set_num_threads(count)
      local bytes = pair[1]:matmul(pair[2]):tobytes()
      first = first or bytes
      lu.assertTrue(bytes == first, ("product %d differs with %d threads"):format(i, count))
    end
  end
end

return suite
