-- tide.infer, tide.spec and tide.evaluate.
local lu = require "luaunit"
local tide = require "tide"
local arrays = require "support.arrays"
local check = require "support.check"
local device = require "support.device"
local memory = require "support.memory"
local operators = require "support.operators"

local idiv, pow2 = operators.idiv, operators.pow2

local suite = {}

local function spec(shape, dtype) return tide.spec(shape, device.options(dtype)) end

local function text(list) return arrays.text(arrays.list(#list, function(i) return tostring(list[i]) end)) end

local function check_inference(action, specs, shape, constraints)
  local shapes, found = tide.infer(action, table.unpack(specs))
  lu.assertEquals({ text(shapes[1]), text(found) }, { shape, constraints })
end

function suite.test_where_takes_unknown_sizes_on_all_three_operands()
  local function choose(c, a, b) return tide.where(c, a, b):sum(1) end
  check_inference(choose, { spec({ "B", 1 }, "bool"), spec { "N" }, spec { 1, "M" } }, "[broadcast(M, N)]",
    "[broadcastable(N, M)]")
end

function suite.test_broadcast_tensors_gives_each_output_the_whole_shape()
  local shapes, constraints = tide.infer(tide.broadcast_tensors, spec { "A", 1 }, spec { "B" }, spec { "C", 1, "D" })
  local whole = "[C, A, broadcast(B, D)]"
  lu.assertEquals(arrays.list(#shapes, function(i) return text(shapes[i]) end), { whole, whole, whole })
  lu.assertEquals(text(constraints), "[broadcastable(B, D)]")
end

function suite.test_a_known_size_is_a_plain_integer()
  local shapes = tide.infer(tide.matmul, spec { 2, "K" }, spec { 3, 5 })
  lu.assertEquals({ shapes, math.type(shapes[1][1]) }, { { { 2, 5 } }, "integer" })
  check_inference(tide.matmul, { spec { "N", "K" }, spec { 3, 5 } }, "[N, 5]", "[K == 3]")
end

function suite.test_one_name_is_one_size()
  check_inference(tide.add, { spec { "N" }, spec { "N" } }, "[N]", "[]")
  check_inference(function(a, b) return tide.cat { a, b, a } end, { spec { "N" }, spec { 3 } }, "[2 * N + 3]", "[]")
end

function suite.test_shapes_that_can_never_agree_are_an_error_at_the_op()
  check.fails(function() tide.infer(tide.add, spec { "N", 3 }, spec { 4 }) end, "add", "[N, 3]", "[4]")
  check.fails(function() tide.infer(function(x) return x:reshape(3), x:reshape(4) end, spec { "N" }) end, "reshape")
end

function suite.test_an_error_names_a_symbol_and_makes_up_no_size_for_it()
  local function message(action) return select(2, pcall(tide.infer, action, spec { "N" })) end
  local function longer(x) return tide.cat { x, x:sum(1, { keepdim = true }) } end
  lu.assertStrContains(message(function(x) return x:matmul(longer(x)) end), "inner sizes are N and N + 1")
  lu.assertStrContains(message(function(x) return x:topk(#x + 1) end), "cannot take N + 1 from")
  lu.assertStrContains(message(function(x) return x:unfold(1, #x + 1, 1) end), "of N + 1 does not fit")
  lu.assertStrContains(message(function(x) return x:reshape(#x, -1, -1) end), "[N, -1, -1]")
  lu.assertStrContains(message(function(x) return x:expand(-1, #x) end), "[-1, N]")
  lu.assertStrContains(message(function(x) return tide.linalg.solve(x:diag(), longer(x)) end), "has N rows")
end

function suite.test_it_allocates_and_computes_nothing()
  local counter = device.zeros { 1 }
  local function action(x)
    counter:add_(1)
    return (x:matmul(x) + tide.rand(x.shape, device.options())):sum(1)
  end
  tide.seed(1)
  local wanted = tide.rand(1):item()
  tide.seed(1)
  lu.assertEquals(memory.peak_of(function() tide.infer(action, spec { pow2(20), pow2(20) }) end), 0)
  check.tensor(counter, { 0 })
  lu.assertEquals(tide.rand(1):item(), wanted)
end

function suite.test_specs_tensors_and_plain_values_may_be_in_tables()
  local function layer(model, x) return { y = x:matmul(model.weight) + model.bias, name = model.name }, x:sum() end
  local model = { weight = spec { "K", 4 }, bias = device.ones { 4 }, name = "one" }
  lu.assertEquals(tide.infer(layer, model, spec { 2, "K" }), { { y = { 2, 4 }, name = "one" }, {} })
end

function suite.test_every_way_to_read_a_size_gives_a_symbol()
  local function sizes(x) return tide.ones(#x, x:size(2), x.shape[1], x:numel(), x:sym_shape()[2]) end
  check_inference(sizes, { spec { "M", "N" } }, "[M, N, M, M * N, N]", "[]")
end

function suite.test_what_needs_a_number_asks_for_one()
  check.fails(function() tide.infer(function(x) return x:unbind() end, spec { "N" }) end, "give the spec a number")
  check.fails(function() tide.infer(function(x) return #x < #x * #x end, spec { "N" }) end, "N and ", "no order")
  lu.assertEquals(tide.infer(tide.unbind, spec { 2, 3 }), { { { 3 }, { 3 } } })
end

function suite.test_an_answer_that_depends_on_a_size_comes_with_its_constraint()
  check_inference(tide.squeeze, { spec { "N", 1 } }, "[N]", "[N ~= 1]")
end

function suite.test_a_spec_has_a_dtype_and_a_device()
  local function facts(x) return x.dtype, x.device, x.ndim end
  lu.assertEquals(tide.infer(facts, spec({ "N", 2 }, "int8")), { "int8", device.name, 2 })
  lu.assertEquals(tide.infer(facts, tide.spec {}), { "float32", "cpu", 0 })
end

function suite.test_a_compiled_function_can_be_inferred()
  local compiled = tide.compile(function(x) return x:sum(2) end)
  check_inference(compiled, { spec { "M", "N" } }, "[M]", "[]")
  lu.assertEquals(compiled:stats().traces, 0)
end

function suite.test_evaluate_gives_the_value_of_any_dim()
  local dim = tide.infer(tide.add, spec { "M" }, spec { "N" })[1][1]
  collectgarbage()
  for _, case in ipairs { { 3, 1, 3 }, { 1, 3, 3 }, { 3, 3, 3 }, { 0, 1, 0 }, { 1, 0, 0 } } do
    lu.assertEquals(tide.evaluate(dim, { M = case[1], N = case[2] }), case[3])
  end
  lu.assertEquals(tide.evaluate(idiv(2 * dim + 1, 3) - 1, { M = 7, N = 1 }), 4)
  lu.assertEquals(tide.evaluate(dim / 2, { M = 7, N = 1 }), 3.5)
  lu.assertEquals(tide.evaluate(5, {}), 5)
  check.fails(function() tide.evaluate(dim, { M = 2, N = 3 }) end, "evaluate", "do not broadcast")
  check.fails(function() tide.evaluate(dim, { M = 2 }) end, "evaluate", "N must be an integer")
  check.fails(function() tide.evaluate(dim, { M = 2, N = -1 }) end, "evaluate", "0 or more")
end

function suite.test_a_dim_of_one_trace_means_nothing_in_another()
  local one, other = tide.infer(tide.exp, spec { "N" })[1][1], tide.infer(tide.exp, spec { "N" })[1][1]
  check.fails(function() return one + other end, "different traces")
  check.fails(function() tide.zeros(one) end, "zeros", "N is a symbol of another trace")
  check.fails(function() tide.infer(function(x) return x * one end, spec { "N" }) end, "another trace")
end

function suite.test_a_tensor_of_an_outer_trace_is_refused_before_any_rule_sees_it()
  local function mix(outer, index)
    local uses = {
      function(x) return outer + x end,
      function(x) return x:expand_as(outer) end,
      function() return outer:sym_shape() end,
      function(x) return x[index] end,
    }
    for _, use in ipairs(uses) do
      lu.assertErrorMsgContains("outer trace", tide.infer, use, spec { "Q" })
    end
    return outer
  end
  check_inference(mix, { spec { "N" }, spec({ "M" }, "int64") }, "[N]", "[]")
end

function suite.test_traces_nest_64_deep()
  local function nest(depth) return depth == 0 and 0 or tide.infer(nest, depth - 1)[1] + 1 end
  lu.assertEquals(nest(64), 64)
  lu.assertErrorMsgContains("more than 64", nest, 65)
  check.tensor(tide.ones(1) + 1, { 2 })
end

function suite.test_bad_arguments_are_errors()
  check.fails(function() tide.infer(3) end, "infer", "must be a function")
  check.fails(function() tide.spec "N" end, "spec", "the shape")
  check.fails(function() tide.spec { -1 } end, "spec", "negative")
  check.fails(function() tide.spec { "" } end, "spec", "1 to 31 bytes")
  check.fails(function() tide.spec({ 1 }, "float") end, "spec", "unknown dtype")
  check.fails(function() tide.evaluate("N", {}) end, "evaluate", "symbolic dim")
end

return suite
