-- tide.linalg, against answers worked by hand and against its own definitions, multiplied out in plain Lua.
local lu = require "luaunit"
local tide = require "tide"
local arrays = require "support.arrays"
local check = require "support.check"
local device = require "support.device"
local products = require "support.products"
local shell = require "support.shell"

local linalg = tide.linalg
local suite = {}

local SLACK = { float32 = 1e-3, float64 = 1e-10 }
local SINGULAR, EYE = { { 1, 2 }, { 2, 4 } }, { { 1, 0 }, { 0, 1 } }

local function doubles(data) return device.tensor(data, "float64") end

local function on_host(x) return x:to "cpu":to "float64" end

local function transposed(x) return x:transpose(-1, -2) end

--- a b is c, to the rounding of a dtype.
local function check_product(a, b, c, dtype)
  local got, shape = products.multiply(arrays.elements(a), a.shape, arrays.elements(b), b.shape)
  check.lists(got, arrays.elements(on_host(c):expand(shape)), SLACK[dtype], dtype .. arrays.text(shape))
end

local function check_orthonormal(columns)
  columns = columns:to "cpu"
  check_product(transposed(columns), columns, tide.eye(columns:size(-1)), columns.dtype)
end

local function random(shape, dtype) return tide.randn(shape, { dtype = dtype, generator = tide.Generator(#shape) }) end

--- Symmetric, with a diagonal that outweighs the rest.
local function definite(shape, dtype)
  local x = random(shape, dtype) / 8
  return x + transposed(x) + tide.eye(shape[#shape]) * 4
end

--- Calls `try(shape, dtype, place)` for one matrix and for batches on both sides of the sizes where the method changes.
local function for_each_case(try)
  local shapes = { { 5, 5 }, { 2, 3, 4, 4 }, { 2, 33, 33 } }
  local function permuted(x) return transposed(transposed(x):contiguous():to(device.name)) end
  local function plain(x) return x:contiguous():to(device.name) end
  local places = device.scaled({ plain, permuted }, { plain })
  for _, case in ipairs(device.product { shapes, { "float32", "float64" }, places }) do
    try(table.unpack(case))
  end
end

function suite.test_answers_worked_by_hand()
  local a = doubles { { 1, 2 }, { 3, 4 } }
  check.tensor(linalg.inv(a), { { -2, 1 }, { 1.5, -0.5 } }, "float64", 1e-12)
  check.tensor(linalg.solve(a, { 5, 11 }), { 1, 2 }, "float64", 1e-12)
  check.tensor(linalg.det(a), -2, "float64", 1e-12)
  check.tensor(linalg.cholesky(doubles { { 4, 2 }, { 2, 10 } }), { { 2, 0 }, { 1, 3 } }, "float64", 1e-12)
  check.tensor(linalg.eigh(doubles { { 2, 1 }, { 1, 2 } }), { 1, 3 }, "float64", 1e-12)
  check.tensor(select(2, linalg.svd(doubles { { 3, 0 }, { 4, 5 } })), { 45 ^ 0.5, 5 ^ 0.5 }, "float64", 1e-12)
  check.tensor(linalg.lstsq(doubles { { 1, 0 }, { 1, 1 }, { 1, 2 } }, { 6, 0, 0 }), { 5, -3 }, "float64", 1e-12)
end

function suite.test_solve_and_inv_undo_a_product()
  for_each_case(function(shape, dtype, place)
    local n = shape[#shape]
    local a, b = random(shape, dtype) + tide.eye(n) * 9, random({ n, 3 }, dtype)
    b = #shape == 3 and b:unsqueeze(1) or b
    check_product(a, linalg.solve(place(a), place(b)):to "cpu", b, dtype)
    check_product(a, linalg.inv(place(a)):to "cpu", tide.eye(n), dtype)
  end)
end

function suite.test_solve_broadcasts_both_ways_and_takes_vectors()
  for _, case in ipairs {
    { { 3, 3 }, { 4, 3, 2 } },
    { { 1, 2, 3, 3 }, { 4, 1, 3, 2 } },
    { { 2, 1, 3, 3 }, { 2, 4, 3, 1 } },
  } do
    local a, b = random(case[1], "float64"), random(case[2], "float64")
    check_product(a, linalg.solve(a:to(device.name), b:to(device.name)):to "cpu", b, "float64")
  end
  local scales = doubles { EYE, { { 2, 0 }, { 0, 4 } } }
  check.tensor(linalg.solve(scales, { 4, 8 }), { { 4, 8 }, { 2, 2 } })
  check.tensor(linalg.solve(scales, { { 1, 2 }, { 4, 8 } }), { { 1, 2 }, { 2, 2 } })
end

function suite.test_a_batch_longer_than_a_grid_is_high()
  local scales = tide.range(65535 + 2, { dtype = "float64" }):reshape(-1, 1, 1)
  local solved = linalg.solve(scales:to(device.name), (scales * scales):to(device.name))
  lu.assertTrue(solved:to "cpu":allclose(scales, { rtol = 1e-14 }))
end

function suite.test_det_has_the_sign_of_its_row_swaps_and_is_0_when_singular()
  local cycle, swap = { { 0, 2, 0 }, { 0, 0, 3 }, { 5, 0, 0 } }, { { 0, 2, 0 }, { 3, 0, 0 }, { 0, 0, 5 } }
  local batch = doubles { cycle, swap, { { 0, 1, 2 }, { 0, 3, 4 }, { 0, 5, 7 } } }
  check.tensor(linalg.det(batch), { 30, -30, 0 }, "float64", 1e-12)
  local sign, logarithm = linalg.slogdet(batch)
  check.tensor(sign, { 1, -1, 0 })
  check.tensor(logarithm, { math.log(30), math.log(30), -math.huge }, "float64", 1e-12)
end

function suite.test_larger_matrices_have_their_det_and_their_faults_too()
  local swapped = tide.eye(17, { dtype = "float64" }) * 2
  swapped[{ { 1, 2 }, { 1, 2 } }] = { { 0, 2 }, { 2, 0 } }
  local batch = tide.stack { swapped, swapped * tide.range(17):ne(9) }:to(device.name)
  check.tensor(linalg.det(batch), { -2 ^ 17, 0 })
  check.fails(function() linalg.inv(batch) end, "matrix [2] of the batch [2, 17, 17] is singular", "pivot 9")
  check.fails(function() linalg.cholesky(batch) end, "matrix [1]", "not positive definite")
end

function suite.test_a_float32_det_does_not_overflow_on_the_way()
  local scales = tide.tensor { 2 ^ 100, 2 ^ 100, 2 ^ -100, 2 ^ -99 }
  check.tensor(linalg.det((tide.eye(4) * scales):to(device.name)), 2, "float32")
end

function suite.test_cholesky_gives_a_triangle_that_squares_to_the_matrix()
  for_each_case(function(shape, dtype, place)
    local a, n = definite(shape, dtype), shape[#shape]
    local lower = linalg.cholesky(place(a)):to "cpu"
    check_product(lower, transposed(lower), a, dtype)
    check.tensor((lower * tide.range(n):gt(tide.range(n):unsqueeze(2))):count_nonzero(), 0)
  end)
end

function suite.test_eigh_gives_ascending_values_and_orthonormal_vectors()
  for_each_case(function(shape, dtype, place)
    local a = definite(shape, dtype) - tide.eye(shape[#shape]) * 4
    local values, vectors = linalg.eigh(place(a))
    check_orthonormal(vectors)
    values, vectors = values:to "cpu", vectors:to "cpu"
    check_product(a, vectors, vectors * values:unsqueeze(-2), dtype)
    check.tensor(values[{ "...", { 2, -1 } }]:ge(values[{ "...", { 1, -2 } }]):all(), true)
  end)
end

function suite.test_only_one_triangle_is_read()
  local lower, upper = doubles { { 4, 0 / 0 }, { 2, 10 } }, doubles { { 2, 1 }, { 0 / 0, 2 } }
  check.tensor(linalg.cholesky(lower), { { 2, 0 }, { 1, 3 } }, "float64", 1e-12)
  check.tensor(linalg.cholesky(lower.T, { upper = true }), { { 2, 1 }, { 0, 3 } }, "float64", 1e-12)
  check.tensor(linalg.eigh(upper, { upper = true }), { 1, 3 }, "float64", 1e-12)
end

local function check_svd(a, place)
  local u, s, vh = linalg.svd(place(a))
  lu.assertEquals(s:size(-1), math.min(a:size(-1), a:size(-2)))
  u, s, vh = u:to "cpu", s:to "cpu", vh:to "cpu"
  check_orthonormal(u)
  check_orthonormal(transposed(vh))
  check_product(u * s:unsqueeze(-2), vh, a, a.dtype)
  check.tensor(s[{ "...", { 2, -1 } }]:le(s[{ "...", { 1, -2 } }]):all(), true)
end

function suite.test_svd_is_reduced_for_tall_and_wide_matrices()
  for_each_case(function(shape, dtype, place)
    local tall = random(shape, dtype):narrow(-1, 1, 3)
    check_svd(tall, place)
    if device.is_cpu or dtype == "float64" then check_svd(transposed(tall), place) end
  end)
end

function suite.test_lstsq_and_pinv_give_the_shortest_solution_at_low_rank()
  check.tensor(linalg.lstsq(doubles(SINGULAR), { 5, 10 }), { 1, 2 }, "float64", 1e-12)
  check.tensor(linalg.lstsq(doubles { { 3, 4 } }, { { 25, 50 } }), { { 3, 6 }, { 4, 8 } }, "float64", 1e-12)
  check.tensor(linalg.pinv(doubles { SINGULAR, EYE }), { { { 0.04, 0.08 }, { 0.08, 0.16 } }, EYE }, "float64", 1e-12)
  local uneven = doubles { { 1, 0 }, { 0, 1e-3 } }
  check.tensor(linalg.lstsq(uneven, { 1, 1 }), { 1, 1000 }, "float64", 1e-9)
  check.tensor(linalg.lstsq(uneven, { 1, 1 }, { rcond = 0.01 }), { 1, 0 }, "float64", 1e-9)
end

function suite.test_a_long_float32_fit_keeps_its_small_column()
  local x = tide.range(20000, { dtype = "float32" })
  local a = tide.stack({ x, tide.ones_like(x) }, 2):to(device.name)
  check.tensor(linalg.lstsq(a, (x * 3 + 7):to(device.name)), { 3, 7 }, "float32", 1e-4)
end

function suite.test_integers_give_floats_and_16_bit_floats_stay()
  check.tensor(linalg.inv(device.tensor({ { 2, 0 }, { 0, 4 } }, "int32")), { { 0.5, 0 }, { 0, 0.25 } }, "float32")
  check.tensor(linalg.det(device.tensor({ { 1, 2 }, { 3, 4 } }, "float16")), -2, "float16")
  check.tensor(linalg.det { { 2, 0 }, { 0, 4 } }:to(device.name), 8, "float32")
end

function suite.test_no_elements()
  local none, no_batch, flat = device.empty { 0, 0 }, device.empty { 0, 3, 3 }, device.empty { 4, 0 }
  check.tensor(linalg.det(device.empty { 2, 0, 0 }), { 1, 1 })
  check.form(linalg.det(no_batch), "float32", { 0 })
  check.form(linalg.inv(none), "float32", { 0, 0 })
  check.form(linalg.cholesky(no_batch), "float32", { 0, 3, 3 })
  check.form(linalg.eigh(no_batch), "float32", { 0, 3 })
  check.form(linalg.solve(device.tensor(EYE), device.empty { 2, 0 }), "float32", { 2, 0 })
  local u, s, vh = linalg.svd(flat)
  lu.assertEquals({ u.shape, s.shape, vh.shape }, { { 4, 0 }, { 0 }, { 0, 0 } })
  check.tensor(linalg.lstsq(flat.T, device.empty { 0 }), { 0, 0, 0, 0 })
end

function suite.test_a_matrix_with_no_such_factors_is_named()
  local batch = doubles { { EYE, EYE, EYE }, { SINGULAR, EYE, SINGULAR } }
  check.fails(function() linalg.inv(batch) end, "inv", "matrix [2, 1] of the batch [2, 3, 2, 2] is singular")
  check.fails(function() linalg.solve(doubles(SINGULAR), { 1, 2 }) end, "solve", "the [2, 2] matrix is singular")
  check.fails(function() linalg.cholesky(batch[2]) end, "cholesky", "matrix [1]", "not positive definite", "2 by 2")
  check.fails(function() linalg.cholesky(doubles { { -1, 0 }, { 0, 1 } }) end, "not positive definite", "1 by 1")
end

function suite.test_nan_and_infinity_never_reach_the_library()
  for _, name in ipairs { "inv", "det", "slogdet", "cholesky", "eigh", "svd", "pinv" } do
    for _, flaw in ipairs { 0 / 0, -math.huge } do
      local batch = doubles { EYE, { { 1, 0 }, { flaw, 1 } } }
      check.fails(function() linalg[name](batch) end, name, "matrix [2] of the batch", "NaN or infinity")
    end
  end
end

function suite.test_errors_name_the_shapes()
  local a = device.empty { 3, 3 }
  check.fails(function() linalg.inv(a[1]) end, "inv", "matrix", "[3]")
  check.fails(function() linalg.eigh(a[{ { 1, 2 } }]) end, "eigh", "square", "[2, 3]")
  check.fails(function() linalg.solve(a, { 1, 2 }) end, "solve", "[3, 3]", "[2]")
  check.fails(function() linalg.solve(a:expand(2, 3, 3), a[{ {}, { 1, 2 } }]) end, "[3, 2]", "batch of vectors")
  check.fails(function() linalg.lstsq(a:expand(2, 3, 3), a:expand(4, 3, 3)) end, "lstsq", "[2, 3, 3]", "[4, 3, 3]")
  check.fails(function() linalg.pinv(a, { rcond = -1 }) end, "pinv", "rcond")
  check.fails(function() linalg.svd(a, { upper = true }) end, "svd", "upper")
  check.fails(function() linalg.det(a[1][1]:expand(50000, 50000)) end, "det", "[50000, 50000]", "32-bit")
  if not device.is_cpu then check.fails(function() linalg.solve(a, tide.ones { 3 }) end, "cpu", device.name) end
end

function suite.test_a_library_that_is_missing_or_wrong_is_an_error_that_names_it()
  local variable = device.is_cpu and "TIDE_LAPACK" or "TIDE_CUSOLVER"
  local source = ("local t = require 'tide' t.linalg.svd(t.tensor({ { 1 } }, { device = %q }))"):format(device.name)
  local script = shell.write("svd.lua", source)
  for path, cause in pairs { [shell.path "missing.so"] = variable, ["libm.so.6"] = "has no" } do
    local result = shell.run { "env", variable .. "=" .. path, shell.lua_command(), script }
    lu.assertEquals(result.status, 1)
    lu.assertStrContains(result.errors, cause)
  end
end

return suite
