-- Optimisers, schedules and batches. The update rules are compared with PyTorch's in test_pytorch.lua.
local lu = require "luaunit"
local tide = require "tide"
local check = require "support.check"
local device = require "support.device"
local memory = require "support.memory"

local nn, optim, batches = tide.nn, tide.optim, tide.data.batches

local suite = { cpu_only = true }

--- One weight at 0, and a step on a loss whose gradient is 1.
local function descent(make)
  local model = nn.Linear(1, 1, { bias = false })
  nn.init.zeros_(model.weight)
  local optimizer = make(model:parameters())
  return model, optimizer, function()
    optimizer:zero_grad()
    model.weight:sum():backward()
    optimizer:step()
  end
end

local function momentum(parameters) return optim.SGD(parameters, { lr = 1, momentum = 0.5 }) end

function suite.test_a_compiled_step_sees_a_new_rate_and_a_loaded_state_without_a_new_trace()
  local model, optimizer, step = descent(momentum)
  local compiled = tide.compile(step)
  compiled()
  local saved = tide.tree_map(tide.clone, optimizer:state_dict())
  optimizer.lr = 10
  compiled()
  check.tensor(model.weight, { { -1 - 15 } })
  optimizer:load_state_dict(saved)
  compiled()
  check.tensor(model.weight, { { -16 - 1.5 } })
  lu.assertEquals({ optimizer.lr, compiled:stats().traces }, { 1, 1 })
end

function suite.test_a_compiled_step_sets_a_rate_that_it_is_given()
  local model, optimizer, step = descent(optim.SGD)
  local compiled = tide.compile(function(rate)
    optimizer.lr = rate
    step()
  end, { dynamic = { 1 } })
  compiled(0.5)
  compiled(0.25)
  check.tensor(model.weight, { { -0.75 } })
  lu.assertEquals(compiled:stats().traces, 1)
end

function suite.test_an_optimiser_follows_its_model_when_that_moves()
  for _, wrap in ipairs { assert, tide.compile } do
    local model, optimizer, plain = descent(momentum)
    local step, listed = wrap(plain), model:parameters()
    step()
    tide.scope(function() model:to "float64" end)
    step()
    check.tensor(model.weight, { { -2.5 } }, "float64")
    check.tensor(optimizer.state[model.weight].momentum_buffer, { { 1.5 } }, "float64")
    lu.assertIs(optim.SGD(listed).param_groups[1].params[1], model.weight)
  end
end

function suite.test_what_is_made_or_stepped_in_a_scope_outlives_it()
  local model, optimizer, step, schedule
  tide.scope(function()
    model, optimizer, step = descent(function(parameters) return optim.Adam(parameters, { lr = 1, eps = 0 }) end)
    schedule = optim.StepLR(optimizer, 1, 0.5)
  end)
  for _ = 1, 3 do
    tide.scope(step)
    tide.scope(schedule.step, schedule)
  end
  check.tensor(model.weight, { { -1.75 } }, "float32", 1e-5)
  lu.assertEquals(schedule:get_last_lr(), { 0.125 })
end

function suite.test_a_parameter_with_no_gradient_is_left_alone()
  local a, b = nn.Parameter { 1 }, nn.Parameter { 1 }
  local optimizer = optim.AdamW { a, b }
  lu.assertEquals(optimizer:step(function() return a:sum():backward() or "loss" end), "loss")
  check.tensor(b, { 1 })
  lu.assertEquals({ optimizer.state[a].step:item(), optimizer.state[b].step:item() }, { 1, 0 })
  check.tensor(optim.clip_grad_norm_(b, 1), 0)
end

function suite.test_compiled_functions_accumulate_gradients_and_notice_a_frozen_parameter()
  local model, optimizer = descent(function(parameters) return optim.SGD(parameters, 1) end)
  local bias = nn.Parameter { 0 }
  local backward = tide.compile(function() tide.sum(model.weight + bias):backward() end)
  local step = tide.compile(function()
    optimizer:step()
    optimizer:zero_grad { set_to_none = false }
  end)
  for round = 1, 3 do
    model:requires_grad_(round ~= 2)
    backward()
    backward()
    step()
  end
  check.tensor(model.weight, { { -4 } })
end

function suite.test_a_group_that_is_added_later_joins_a_compiled_step()
  local a, b = nn.Parameter { 0 }, nn.Parameter { 0 }
  local optimizer = optim.SGD({ a }, 1)
  local step = tide.compile(function()
    optimizer:zero_grad()
    tide.sum(a + b):backward()
    optimizer:step()
  end)
  step()
  optimizer:add_param_group { params = { b }, lr = 5 }
  step()
  check.tensor(tide.cat { a, b }, { -2, -5 })
  optimizer.param_groups[2].lr = 3
  lu.assertEquals({ optimizer.param_groups[1].lr, optimizer.param_groups[2].lr }, { 1, 3 })
  lu.assertEquals(tostring(optimizer), "SGD(2 parameters, lr = 1)")
end

function suite.test_16_bit_parameters_keep_their_dtype()
  local x = nn.Parameter(tide.ones(2, { dtype = "bfloat16" }))
  local optimizer = optim.AdamW({ x }, { lr = 0.5, weight_decay = 0 })
  x:sum():backward()
  optim.clip_grad_norm_(x, 1)
  optimizer:step()
  check.tensor(x, { 0.5, 0.5 }, "bfloat16", 0.01)
end

function suite.test_training_takes_flat_memory()
  for _, wrap in ipairs { assert, tide.compile } do
    local model = nn.Sequential { nn.Linear(8, 64), nn.BatchNorm1d(64), nn.Dropout(), nn.Linear(64, 2) }
    local optimizer, live = optim.Adam(model:parameters()), {}
    local step = wrap(function(x)
      optimizer:zero_grad()
      model(x):square():mean():backward()
      optimizer:step()
    end)
    for round = 1, 2 do
      for x in batches(tide.randn(200, 8), 16, { shuffle = true }) do
        step(x)
      end
      live[round] = { memory.live(), tide.memory().tensors }
    end
    lu.assertEquals(live[2], live[1])
  end
end

function suite.test_mistakes_with_an_optimiser_are_named()
  local model, optimizer = descent(momentum)
  local p = model.weight
  check.fails(function() optim.Adam(model) end, "Adam: it needs a list", "model:parameters()")
  check.fails(function() optim.Adam {} end, "not an empty one")
  check.fails(function() optim.Adam { p, p } end, "parameter 2 is listed twice")
  check.fails(function() optim.Adam { { params = { p } }, { params = { p } } } end, "listed twice")
  check.fails(function() optim.Adam { p * 2 } end, "parameter 1 was computed from others")
  check.fails(function() optim.Adam { tide.range(2) } end, "not a float tensor")
  check.fails(function() optim.Adam({ p }, { weight_decy = 1 }) end, "did you mean 'weight_decay'?")
  check.fails(function() optim.Adam { { params = { p }, ls = 1 } } end, "did you mean 'lr'?")
  check.fails(function() optim.Adam({ p }, { betas = { 0.9, 1 } }) end, "betas must be two numbers", "{ 0.9, 1 }")
  check.fails(function() optim.SGD({ p }, -1) end, "lr must be a finite number, 0 or more, not -1")
  check.fails(function() optim.SGD({ p }, { nesterov = true }) end, "nesterov needs a momentum")
  check.fails(function() optimizer.lr = 0 / 0 end, "lr must be a finite number")
  check.fails(function() optimizer.momentum = 0 end, "only lr can change", "'momentum'")
  check.fails(function() optimizer.step() end, "as in optimizer:step()")
  check.fails(function() optimizer:load_state_dict(optim.Adam { p }:state_dict()) end,
    "missing keys: state.0.momentum_buffer; unexpected keys: state.0.exp_avg, state.0.exp_avg_sq, state.0.step")
  check.fails(function() tide.compile(function() optim.SGD { p } end)() end, "make the optimiser outside")
  check.fails(function() optim.StepLR(model, 1) end, "an optimiser first")
  check.fails(function() optim.CosineAnnealingLR(optimizer, 0) end, "T_max must be an integer, 1 or more")
  check.fails(function() optim.clip_grad_norm_(model, 1) end, "a list of tensors first")
  p.grad = tide.full({ 1, 1 }, math.huge)
  check.fails(function() optim.clip_grad_norm_(p, 1, { error_if_nonfinite = true }) end, "norm is inf")
  lu.assertEquals(optimizer.lr, 1)
end

function suite.test_options_may_ride_in_the_list_of_parameters()
  lu.assertEquals(optim.SGD { nn.Parameter { 1 }, lr = 0.25 }.lr, 0.25)
end

local function drain(iterator)
  local list = {}
  for x in iterator do
    list[#list + 1] = x:totable()
  end
  return list
end

function suite.test_batches_cover_the_rows_in_order()
  local x = device.range(5)
  lu.assertEquals(drain(batches({ x }, 2)), { { 1, 2 }, { 3, 4 }, { 5 } })
  lu.assertEquals(drain(batches(x, 2, { drop_last = true })), { { 1, 2 }, { 3, 4 } })
  lu.assertEquals(drain(batches(x[{ { 1, 0 } }], 2, { shuffle = true })), {})
  lu.assertEquals({ #batches(x, 2), #batches(x, 9), #batches(x, 9, { drop_last = true }) }, { 3, 1, 0 })
  check.tensor(batches({ x = x, y = -x }, 2)().y, { -1, -2 })
end

function suite.test_each_pass_shuffles_anew_and_keeps_rows_together()
  local x, passes = device.range(50), {}
  local shuffled = batches({ x, -x }, 20, { shuffle = true, generator = tide.Generator(1) })
  for pass = 1, 2 do
    local seen = {}
    for a, b in shuffled do
      lu.assertTrue(a:equal(-b))
      seen[#seen + 1] = a
    end
    passes[pass] = tide.cat(seen)
    lu.assertTrue(passes[pass]:sort():equal(x))
    tide.scope(shuffled) -- a pass that is left unfinished
  end
  lu.assertFalse(passes[1]:equal(passes[2]))
  lu.assertTrue(batches(x, 50, { shuffle = true, generator = tide.Generator(1) })():equal(passes[1]))
end

function suite.test_a_pass_lets_go_of_its_order_without_the_collector()
  local shuffled = batches(tide.zeros(1):expand(100000), 10, { shuffle = true })
  local before = memory.live()
  collectgarbage "stop"
  for _ = 1, 5 do
    shuffled(nil, nil)
  end
  check.at_most(tide.memory().live - before, 8 * 100000 + 1000)
end

function suite.test_mistakes_with_batches_are_named()
  local x = tide.range(5)
  check.fails(function() batches({ x, tide.ones(4, 5) }, 2) end, "batches: the tensors have 5 and 4 rows")
  check.fails(function() batches({ x, { 1 } }, 2) end, "entry 2 is { 1 }, not a tensor")
  check.fails(function() batches({}, 2) end, "needs a tensor")
  check.fails(function() batches(x, 0) end, "batch_size must be an integer, 1 or more")
  check.fails(function() batches(x, 1, { shufle = true }) end, "did you mean 'shuffle'?")
end

return suite
