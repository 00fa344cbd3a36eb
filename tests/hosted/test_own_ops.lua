-- The ops that ops.c registers, as scripts have them.
local lu = require "luaunit"
local tide = require "tide"
local check = require "support.check"

local suite = {}

function suite.test_a_scalar_op_broadcasts_promotes_and_works_in_place()
  local x = tide.tensor { { 0, 2 }, { 4, 6 } }
  check.tensor(tide.mix(x.T, { 10, 20 }, 0.5), { { 5, 12 }, { 6, 13 } }, "float32")
  check.tensor(x:to "float64":mix(0, 0.25)[2], { 3, 4.5 }, "float64")
  check.tensor(x:to "int8":halve()[2], { 2, 3 }, "float32")
  check.tensor(x:to "float16":halve()[2], { 2, 3 }, "float16")
  check.tensor(tide.halve(3), 1.5)
  check.form(tide.zeros(0, 3):halve(), "float32", { 0, 3 })
  lu.assertIs(x:halve_(), x)
  check.tensor(x, { { 0, 1 }, { 2, 3 } })
  check.fails(function() x:mix(tide.ones(3), 1) end, "mix: cannot broadcast")
  check.fails(function() x:to "float64":halve() end, "halve", "float64")
  check.fails(function() check.use(x.halv) end, "did you mean 'halve'")
end

function suite.test_a_scalar_op_fuses_with_tides_own()
  local function f(x, t) return (tide.mix(x:exp(), x, t):halve() + 1):sum(2) end
  local step = tide.compile(f)
  for _, rows in ipairs { 1, 5, 40000 } do
    local x, t = tide.rand(rows, 7), tide.rand(7)
    lu.assertTrue(step(x, t):allclose(f(x, t)))
    lu.assertEquals(step:stats(), { traces = 1, kernels = 1 })
  end
  lu.assertStrContains(step:explain(tide.rand(2, 7), tide.rand(7)), "halve")
end

function suite.test_a_scalar_op_runs_on_a_gpu_if_it_has_an_expression()
  local x = tide.tensor({ 2, 4 }, { device = "cuda" })
  check.tensor(x:mix(10, 0.5), { 6, 7 })
  check.tensor(tide.compile(function(y) return (y + 1):mix(y, 0.5):sum() end)(x), 7)
  check.fails(function() x:halve() end, "halve", "no CUDA form")
  lu.assertErrorMsgContains("no CUDA form", tide.compile(function(y) return (y + 1):halve() end), x)
end

function suite.test_neither_kind_of_op_has_a_gradient()
  for _, op in ipairs { tide.halve, function(x) return select(2, x:nearest { 0, 0 }) end } do
    local slope = tide.grad(function(x) return op(x):sum() end)
    lu.assertErrorMsgContains("has no gradient", slope, tide.ones(1, 2))
    lu.assertErrorMsgContains("has no gradient", tide.compile(slope), tide.ones(1, 2))
  end
end

function suite.test_a_tensor_op_gets_row_major_inputs_of_its_dtypes()
  local index, distances = tide.tensor({ { 6, 3, 5 }, { 8, 4, 12 } }, { dtype = "int64" }).T:nearest { 0, 0 }
  check.tensor(index, 2, "int64")
  check.tensor(distances, { 10, 5, 13 }, "float32")
  check.fails(function() tide.ones(3, 3):nearest { 0, 0 } end, "nearest: input 1 is [3, 3]", "float32[n, 2]")
  check.fails(function() tide.ones(0, 2):nearest { 0, 0 } end, "nearest: there are no points")
  check.fails(function() tide.ones(1, 2):nearest() end, "nearest")
  check.fails(function() tide.ones({ 1, 2 }, { device = "cuda" }):nearest { 0, 0 } end, "on the CPU only")
end

function suite.test_one_trace_of_a_tensor_op_serves_every_size()
  local function f(points, place)
    local index, distances = tide.nearest(points * 2, place)
    return points:index_select(1, index), distances + 1
  end
  local step = tide.compile(f)
  for _, count in ipairs { 4, 1, 300, 300 } do
    local points, place = tide.randn(count, 2), tide.randn(2)
    local got, wanted = { step(points, place) }, { f(points, place) }
    lu.assertTrue(got[1]:equal(wanted[1]) and got[2]:equal(wanted[2]))
  end
  lu.assertEquals(step:stats().traces, 1)
  check.fails(function() step(tide.ones(0, 2), tide.ones(2)) end)
  lu.assertEquals(tostring(tide.infer(f, tide.spec { "N", 2 }, tide.spec { 2 })[2][1]), "N")
end

return suite
