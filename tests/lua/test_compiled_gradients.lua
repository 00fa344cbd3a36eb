-- Backward passes inside compiled functions, and compiled functions inside backward passes.
local lu = require "luaunit"
local tide = require "tide"
local check = require "support.check"
local compiled = require "support.compiled"
local device = require "support.device"
local memory = require "support.memory"

local suite = {}

local function leaf(data) return device.tensor(data, { requires_grad = true }) end

local function is_fused(step, ...) return not step:explain(...):find "op by op" end

-- Runs `scene(wrap)` with plain functions and with compiled ones, which must give the same tensors and nils.
local function agree(scene)
  local steps = {}
  local function compile(f)
    steps[#steps + 1] = tide.compile(f)
    return steps[#steps]
  end
  local function run(wrap)
    tide.seed(1)
    return table.pack(scene(wrap))
  end
  local wanted, got = run(function(f) return f end), run(compile)
  lu.assertEquals(got.n, wanted.n)
  for i = 1, wanted.n do
    lu.assertEquals(got[i] ~= nil, wanted[i] ~= nil, "value " .. i)
    if wanted[i] then compiled.compare(got[i], wanted[i]:to "cpu", "value " .. i, true) end
  end
  return table.unpack(steps)
end

function suite.test_a_training_step_is_traced_once_for_every_batch_size()
  local step = agree(function(wrap)
    local weight, bias = leaf { { 0.5, -1 }, { 0.25, 2 } }, leaf { 0, 0 }
    local step = wrap(function(x)
      weight.grad, bias.grad = nil, nil
      local loss = (x:matmul(weight.T) + bias):tanh():square():sum()
      loss:backward()
      tide.no_grad(function()
        weight:sub_(weight.grad * 0.1)
        bias:sub_(bias.grad * 0.1)
      end)
      return loss
    end)
    local loss
    for _, rows in ipairs { 3, 0, 1, 3 } do
      loss = step(device.rand { rows, 2 })
    end
    return loss, weight, bias, weight.grad
  end)
  lu.assertEquals(step:stats().traces, 1)
  lu.assertTrue(is_fused(step, device.rand { 3, 2 }))
end

function suite.test_a_gradient_is_summed_to_whatever_each_call_broadcasts()
  local step = tide.compile(tide.grad(function(a, b) return (a * b):sum() end))
  check.tensor(step(device.ones { 2 }, device.tensor { 3, 4 }), { 3, 4 })
  check.tensor(step(device.ones { 1 }, device.tensor { 3, 4 }), { 7 })
  check.tensor(step(device.ones { 1 }, device.ones { 0 }), { 0 })
  lu.assertEquals(step:stats().traces, 1)
end

function suite.test_gradients_add_up_across_calls_and_can_be_dropped()
  local add, drop = agree(function(wrap)
    local weight, unused = leaf { 1, 2 }, leaf(1)
    local add = wrap(function(x) (weight * x):sum():backward() end)
    local drop = wrap(function() weight.grad = nil end)
    add(device.tensor { 1, 2 })
    local held = weight.grad
    add(device.tensor { 10, 20 })
    drop()
    local dropped = weight.grad
    add(device.tensor { 5, 6 })
    add(device.tensor { 5, 6 })
    return held, dropped, weight.grad, unused.grad
  end)
  lu.assertEquals({ add:stats().traces, drop:stats().traces }, { 2, 1 })
end

function suite.test_leaves_may_be_arguments_and_may_repeat()
  local step = agree(function(wrap)
    local a, b = leaf { 1, 2 }, leaf { 3, 4 }
    local step = wrap(function(x, y)
      (x * y * a):sum():backward()
      return x.grad * 1, a.grad * 1
    end)
    local c = leaf { 5, 6 }
    step(b, c)
    step(b, b)
    step(a, b)
    step(c, b)
    return a.grad, b.grad, c.grad, step(b, a)
  end)
  lu.assertTrue(step:stats().kernels > 0)
end

function suite.test_freezing_a_leaf_traces_again()
  agree(function(wrap)
    local a, b = leaf(2), leaf(3)
    local step = wrap(function()
      a.grad, b.grad = nil, nil
      ; (a * b):backward()
      return a.grad and a.grad * 2
    end)
    local first = step()
    a:requires_grad_(false)
    return first, a.grad, step(), a.grad, b.grad
  end)
end

function suite.test_a_leaf_may_be_made_inside()
  local step = agree(function(wrap)
    return wrap(function(x)
      local own = x:detach():requires_grad_()
      own:square():sum():backward()
      return own.grad, tide.zeros_like(x).grad
    end)(device.tensor { 1, 2 })
  end)
  lu.assertTrue(is_fused(step, device.ones { 2 }))
end

function suite.test_a_result_that_requires_a_gradient_makes_the_call_run_op_by_op()
  local weight = leaf { 1, 2 }
  local f = tide.compile(function(x) return (x * weight):sum() end)
  f(device.tensor { 3, 4 }):backward()
  check.tensor(weight.grad, { 3, 4 })
  check.tensor(tide.grad(f)(device.tensor { 3, 4 }), { 1, 2 })
  lu.assertStrContains(f:explain(device.ones { 2 }), "op by op, not fused: a result requires a gradient")
  lu.assertEquals(f:stats().kernels, 0)
  lu.assertFalse(tide.no_grad(f, device.ones { 2 }).requires_grad)
  lu.assertEquals(f:stats().kernels, 1)
end

function suite.test_a_contiguous_leaf_is_its_own_contiguous_form()
  local double_grad = tide.compile(function(a)
    a:square():sum():backward()
    local grad = a:contiguous().grad
    return grad and grad * 2
  end)
  check.tensor(double_grad(leaf { { 1, 2 }, { 3, 4 } }), { { 4, 8 }, { 12, 16 } })
  lu.assertNil(double_grad(device.ones { 2, 2 }.T:requires_grad_()))
  local weight = leaf { 1, 2 }
  weight:sum():backward()
  tide.compile(function() weight:contiguous().grad = nil end)()
  lu.assertNil(weight.grad)
end

function suite.test_so_does_all_else_that_outlives_the_call_on_the_tape()
  agree(function(wrap)
    local weight, state, fresh = leaf(2), device.zeros { 2 }, device.tensor(3)
    wrap(function() state[1] = weight * 5 end)()
    state:sum():backward()
    wrap(function(computed)
      computed:square():backward()
      return weight.grad * 2
    end)(weight * 3)
    wrap(function(x) x:requires_grad_():square():backward() end)(fresh)
    local kept = wrap(function()
      local other = weight * 7
      weight:square():backward()
      return other
    end)()
    kept:backward()
    return weight.grad, fresh.grad
  end)
end

function suite.test_the_upvalues_of_a_function_being_differentiated_count()
  local scale = 2
  local step = tide.compile(tide.grad(function(x) return x * scale end))
  check.tensor(step(device.tensor(1)), 2)
  scale = 3
  check.tensor(step(device.tensor(1)), 3)
end

function suite.test_a_custom_gradient_is_traced_once_and_only_if_it_is_reached()
  local calls = { count = 0 }
  local double = tide.custom_gradient(tide.clone, function(gradient, _, x)
    calls.count = calls.count + 1
    return gradient * x:sym_size(1)
  end)
  local step = tide.compile(tide.grad(function(x) return double(x):sum(), double(x * 2) end))
  check.tensor(step(device.ones { 2 }), { 2, 2 })
  check.tensor(step(device.ones { 3 }), { 3, 3, 3 })
  lu.assertEquals(calls.count, 1)
end

function suite.test_a_custom_gradient_may_pass_an_argument_over_and_write_elsewhere()
  local step = agree(function(wrap)
    local a, b, seen = leaf { 1, 2 }, leaf { 3, 4 }, device.zeros { 2 }
    local add = tide.custom_gradient(tide.add, function(gradient) return seen:copy_(gradient), nil end)
    wrap(function() add(a, b):square():sum():backward() end)()
    return a.grad, b.grad, seen
  end)
  lu.assertTrue(step:stats().kernels > 0)
end

function suite.test_what_leaves_a_custom_gradient_by_another_way_is_as_in_an_eager_call()
  agree(function(wrap)
    local a, spy, kept = leaf(1), leaf(3), {}
    local counted = tide.custom_gradient(tide.clone, function(gradient)
      spy.grad = spy.grad and spy.grad + gradient or gradient
      return gradient
    end)
    wrap(function()
      local y = counted(a)
      y:backward { retain_graph = true }
      y:backward()
    end)()
    local stashed = tide.custom_gradient(tide.clone, function(gradient)
      kept.last = gradient * 2
      return gradient
    end)
    return spy.grad, wrap(function()
      kept.last = nil
      ; (stashed(a):fill_(1) * a):backward()
      return kept.last
    end)()
  end)
end

function suite.test_a_result_that_also_has_a_live_source_keeps_it()
  agree(function(wrap)
    local p, q = leaf(2), leaf(3)
    for _, finish in ipairs { tide.mul, tide.copy_ } do
      wrap(function()
        local h = p + 1
        h:square():backward()
        return finish(h, q)
      end)():backward()
    end
    return p.grad, q.grad
  end)
end

function suite.test_a_custom_gradient_may_start_a_pass_through_its_own_op()
  agree(function(wrap)
    local a, state = leaf(1), {}
    local op = tide.custom_gradient(tide.exp, function(gradient)
      local loss = state.loss
      state.loss = nil
      if loss then loss:backward { retain_graph = true } end
      return gradient
    end)
    wrap(function()
      state.loss = op(a)
      state.loss:backward()
    end)()
    return a.grad
  end)
end

function suite.test_a_row_that_a_tensor_picks_follows_a_later_write()
  agree(function(wrap)
    local weight = leaf { { 1, 2 }, { 3, 4 } }
    return wrap(function(i)
      local y = weight * 1
      local row = y[i]
      y:mul_(3)
      row:sum():backward()
      return row:detach(), weight.grad
    end)(tide.tensor(2, { dtype = "int64" }))
  end)
end

function suite.test_a_later_write_reaches_the_results_that_are_views_and_not_those_that_are_detached()
  local x, y = device.ones { 2 }, device.ones { 2 }
  local apart, part, made, alias, row = tide.compile(function(first, _, second)
    local doubled = first * 2
    local detached = doubled:detach()
    return first:detach(), second[1], doubled, detached, detached[1]
  end)(x, y:detach(), y)
  for _, written in ipairs { x, part, alias } do
    written:add_(leaf(1))
  end
  lu.assertEquals({ apart.requires_grad, y.requires_grad, made.requires_grad, row.requires_grad },
    { false, true, false, true })
end

function suite.test_faults_of_the_tape_are_found_before_anything_is_written()
  local weight, state = leaf { 1, 2 }, device.zeros { 2 }
  local overwrites = tide.compile(function(x, y)
    local loss = (weight * x):sum()
    state:add_(1)
    y:add_(1)
    loss:backward()
  end)
  local x = device.ones { 2 }
  check.fails(function() overwrites(x, x) end, "mul needs its input", "overwritten")
  local twice = tide.compile(function()
    local loss = weight:square():sum()
    loss:backward()
    loss:backward()
  end)
  check.fails(function() twice() end, "second backward pass")
  check.tensor(state, { 0, 0 })
  lu.assertNil(weight.grad)
  overwrites(x, x:clone())
  check.tensor(weight.grad, { 1, 1 })
  check.fails(function() tide.compile(function() weight:add_(1) end)() end, "no_grad")
end

function suite.test_the_backward_of_where_is_one_kernel_for_each_operand_that_needs_it()
  local step = tide.compile(tide.grad(function(a, mask, b) return tide.where(mask, a, b):sum() end))
  check.tensor(
    step(device.ones { 2, 1 }, device.tensor { { true, false, true }, { false, false, true } }, device.ones { 3 }),
    { { 2 }, { 1 } })
  lu.assertStrContains(step:explain(device.ones { 2, 1 }, device.ones({ 2, 3 }, "bool"), device.ones { 3 }),
    "where (sum)")
end

function suite.test_a_where_of_broadcast_operands_is_computed_again_rather_than_stored()
  local step = tide.compile(tide.grad(function(sides, mask)
    return tide.where(mask, sides[1], sides[2]):square():sum()
  end))
  local sides, mask = { device.ones { 32, 32, 1 }, device.full({ 32, 64 }, 2) }, device.zeros({ 32, 1, 64 }, "bool")
  step(sides, mask)
  check.at_most(memory.peak_of(function() step(sides, mask) end), 32 * 32 * 64, "the bytes used")
  check.tensor(step(sides, mask)[2][1][1], 32 * 4)
end

function suite.test_infer_gives_the_shapes_of_gradients()
  local shapes = tide.infer(tide.value_and_grad(function(w, x) return x:matmul(w):sum() end), tide.spec { "K", 2 },
    tide.spec { "B", "K" })
  lu.assertEquals({ #shapes[1], tostring(shapes[2][1]), shapes[2][2] }, { 0, "K", 2 })
end

return suite
