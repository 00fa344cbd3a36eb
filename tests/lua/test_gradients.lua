-- Leaves, backward passes, tide.grad and custom gradients: what they give, and what they refuse.
local lu = require "luaunit"
local tide = require "tide"
local check = require "support.check"
local device = require "support.device"
local memory = require "support.memory"

local suite = {}

local function leaf(data, dtype) return device.tensor(data, { dtype = dtype, requires_grad = true }) end

-- ---- Leaves ----

function suite.test_backward_adds_to_each_leaf()
  local a, b = leaf { 1, 2 }, leaf(3)
  lu.assertNil(a.grad)
  for _ = 1, 2 do
    (a * b):sum():backward()
  end
  check.tensor(a.grad, { 6, 6 })
  check.tensor(b.grad, 6)
  a.grad = nil
  (a * b):backward { 1, 10 }
  check.tensor(a.grad, { 3, 30 })
end

function suite.test_every_maker_takes_requires_grad()
  local options = device.options { requires_grad = true }
  local computed = leaf(1) * 2
  for _, x in ipairs { tide.zeros({ 2 }, options), tide.randn({ 2 }, options), tide.eye(2, options),
    tide.linspace(0, 1, 2, options), tide.tensor(computed, options), tide.full({ 2 }, computed, options) } do
    lu.assertEquals({ x.requires_grad, x.is_leaf, (x * 2).requires_grad, (x * 2).is_leaf }, { true, true, true, false })
  end
  check.fails(function() tide.range(3, options) end, "range", "only floats", "int64")
end

function suite.test_what_does_not_vary_with_a_tensor_requires_no_gradient()
  local x = leaf { 0.5, 0.25 }
  for _, y in ipairs { x:detach(), tide.tensor(x), tide.ones_like(x), x:gt(0), x:to "int32", x:bernoulli() } do
    lu.assertFalse(y.requires_grad)
  end
end

function suite.test_a_frozen_leaf_keeps_its_gradient_and_gets_no_more()
  local a, b = leaf(2), leaf(3)
  local recorded = a * b
  ; (a * b):backward()
  a.requires_grad = false
  recorded:backward()
  check.tensor(a.grad, 3)
  check.tensor(b.grad, 4)
  check.tensor(a:add_(1), 3)
  check.fails(function() (b * 2):requires_grad_(false) end, "requires_grad_", "computed", "detach")
end

function suite.test_a_gradient_is_the_leafs_alone_and_can_be_written()
  local a, b, seed = leaf { 1, 2 }, leaf { 3, 4 }, device.ones { 2 }
  ; (a + b):backward(seed)
  a.grad:mul_(5)
  check.tensor(b.grad, { 1, 1 })
  check.tensor(seed, { 1, 1 })
  b.grad = nil
  b:sum():backward()
  check.tensor(b.grad:set(1, 7), { 7, 1 })
end

function suite.test_a_gradient_that_is_assigned_must_match()
  local x = leaf { { 1, 2 }, { 3, 4 } }
  x.grad = x:detach().T:clone()
  x:sum():backward()
  check.tensor(x.grad, { { 2, 4 }, { 3, 5 } })
  check.fails(function() x.grad = device.ones { 2 } end, "float32 [2]", "float32 [2, 2]")
  check.fails(function() x.grad = x:to "float64" end, "float64", "float32")
  check.fails(function() (x * 2).grad = x end, "computed")
  check.fails(function() x.shape = {} end, "only grad and requires_grad", "shape")
end

function suite.test_a_gradient_has_its_inputs_dtype_and_device()
  local half, wide, here = leaf({ 1, 2 }, "float16"), leaf({ 3, 4 }, "float64"), tide.tensor(2):requires_grad_()
  ; (half * wide * here):to "bfloat16":to "cpu":sum():backward()
  check.tensor(half.grad, { 6, 8 }, "float16")
  check.tensor(wide.grad, { 2, 4 }, "float64")
  check.tensor(here.grad, 11, "float32")
  lu.assertEquals({ half.grad.device, here.grad.device }, { device.name, "cpu" })
end

function suite.test_a_half_gradient_is_summed_before_it_is_rounded()
  local x = leaf(1, "float16")
  ; (x * device.ones({ 3000 }, "float16")):sum():backward()
  check.tensor(x.grad, 3000, "float16")
end

-- ---- Kinks and empty tensors ----

local function slope(f, data, dtype) return tide.grad(f)(device.tensor(data, dtype)) end

function suite.test_ties_share_the_gradient()
  check.tensor(slope(tide.max, { 1, 3, 3, 3, 3 }), { 0, 0.25, 0.25, 0.25, 0.25 })
  check.tensor(slope(function(x) return x:minimum(2):sum() end, { 1, 2, 3 }), { 1, 0.5, 0 })
  check.tensor(slope(tide.max, { 1, 0 / 0 }), { 0, 1 })
end

function suite.test_a_clamp_passes_the_whole_gradient_at_its_bound()
  check.tensor(slope(function(x) return x:clamp(2):sum() end, { 1, 2, 3 }), { 0, 1, 1 })
end

function suite.test_a_zero_leaves_the_second_gradient_of_a_norm_finite()
  local first = tide.grad(function(x) return x:norm { p = 1.5 } end)
  lu.assertTrue(slope(function(x) return first(x):sum() end, { 0, 2, 3 }):isfinite():all():item())
end

function suite.test_a_long_broadcast_of_a_view_that_a_write_has_passed_is_summed_accurately()
  local count = device.scaled(3000000, 3000)
  check.tensor(slope(function(x)
    local y = x * 1
    local first = y[1]
    y[2] = 0
    return (first:expand(count) * 0.1):sum()
  end, { 1, 1 }), { count / 10, 0 }, "float32", count * 1e-7)
end

function suite.test_the_huber_loss_is_smooth_at_0_and_has_a_slope_at_infinity()
  local first = tide.grad(function(x) return tide.nn.functional.huber_loss(x, tide.zeros_like(x)) end)
  check.tensor(slope(first, 0), 1)
  check.tensor(first(device.tensor(-math.huge)), -1)
end

function suite.test_a_bound_is_rounded_as_its_input_was()
  check.tensor(slope(function(x) return x:clamp(0.1, 0.3):sum() end, { 0.1, 0.3 }, "float16"), { 1, 1 })
end

function suite.test_the_angle_of_no_length_has_no_gradient()
  check.tensor(slope(function(x) return x[1]:atan2(x[2]) end, { 0, 0 }), { 0, 0 })
end

function suite.test_what_overflows_behind_a_zero_has_no_gradient()
  check.tensor(slope(function(x) return x:cumprod(1):sum() end, { 0, 0, 1e30, 1e30, 1e30 }), { 1, 0, 0, 0, 0 })
end

function suite.test_the_gradient_of_a_norm_or_a_deviation_of_0_is_0()
  check.tensor(slope(tide.norm, { 0, 0 }), { 0, 0 })
  check.tensor(slope(tide.std, { 4, 4 }), { 0, 0 })
  check.tensor(slope(function(x) return x:cdist(x):sum() end, { { 0, 0 }, { 3, 4 } }), { { -1.2, -1.6 }, { 1.2, 1.6 } },
    "float32", 1e-6)
end

function suite.test_the_gradient_of_var_over_nothing_is_empty()
  local x = device.zeros({ 0, 3 }, { requires_grad = true })
  x:var():backward()
  check.form(x.grad, "float32", { 0, 3 })
end

function suite.test_where_keeps_the_other_side_out_but_not_its_slope()
  local mask = device.tensor { true, false }
  check.tensor(slope(function(x) return tide.where(mask, x, 0):sum() end, { 1, 0 / 0 }), { 1, 0 })
  check.tensor(slope(function(x) return tide.where(mask, x:log(), 0):sum() end, { 2, 0 }), { 0.5, 0 / 0 })
end

function suite.test_the_backward_of_where_makes_nothing_of_the_broadcast_shape()
  local size = device.scaled(1000, 200)
  local a, b = device.rand({ size, 1 }, { requires_grad = true }), device.rand({ size }, { requires_grad = true })
  local chosen = tide.where(device.rand { size, size }:gt(0.5), a, b)
  local loss = chosen:sum()
  check.at_most(memory.peak_of(function() loss:backward() end), size * size / 2, "the bytes used")
  lu.assertEquals(a.grad:sum():item() + b.grad:sum():item(), size * size)
end

-- ---- Writes ----

function suite.test_a_write_reaches_views_that_were_made_before_it()
  local x, whole = leaf { 2, 3 }, device.zeros { 2, 2 }
  local column = whole[{ {}, 2 }]
  whole[1] = x
  lu.assertTrue(column.requires_grad)
  ; (column * { 5, 7 }):sum():backward()
  check.tensor(x.grad, { 0, 5 })
end

function suite.test_a_view_from_no_grad_that_is_written_later_keeps_its_part_of_the_gradient()
  check.tensor(slope(function(x)
    local y = x * 2
    tide.no_grad(tide.select, y, 1, 1):mul_(3)
    return y:sum()
  end, { 1, 2 }), { 6, 2 })
end

function suite.test_an_element_that_is_set_loses_its_gradient()
  check.tensor(slope(function(x) return x:clone():set(1, 9):sum() end, { 1, 2 }), { 0, 1 })
end

function suite.test_an_op_in_place_keeps_what_it_overwrites()
  local a, b = leaf { 2, 3 }, leaf { 5, 7 }
  a:clone():mul_(b):sum():backward()
  check.tensor(b.grad, { 2, 3 })
end

function suite.test_a_leaf_is_written_only_inside_no_grad()
  local x = leaf { 1, 2 }
  check.fails(function() x:add_(1) end, "add_", "no_grad")
  check.fails(function() x[1] = 5 end, "no_grad")
  check.fails(function() x:set(1, 5) end, "set", "no_grad")
  check.tensor(tide.no_grad(x.add_, x, 1), { 2, 3 })
  lu.assertTrue(x.is_leaf)
end

local OVERWRITES = {
  in_place = function(y) y:add_(1) end,
  through_a_view = function(y) y[1] = 0 end,
  through_a_detached_view = function(y) y:detach():zero_() end,
  by_set = function(y) tide.no_grad(y.set, y, 1, 5) end,
  by_out = function(y) tide.no_grad(tide.neg, y, { out = y }) end,
  by_a_compiled_function = function(y) tide.no_grad(tide.compile(tide.zero_), y) end,
}
for how, overwrite in pairs(OVERWRITES) do
  suite["test_a_needed_tensor_overwritten_" .. how .. "_is_an_error"] = function()
    local x, other = leaf { 1, 2 }, leaf(1)
    local y = x:exp()
    local loss = y:sum() + other
    overwrite(y)
    check.fails(function() loss:backward() end, "backward", "exp needs its result", "float32 [2]", "overwritten")
    lu.assertNil(other.grad)
  end
end

function suite.test_a_tensor_that_no_gradient_needs_may_be_overwritten()
  local x = leaf { 1, 2 }
  local y = x + 1
  local loss = (y * 3):sum()
  y:zero_()
  loss:backward()
  check.tensor(x.grad, { 3, 3 })
end

function suite.test_a_write_that_fails_leaves_the_history_as_it_was()
  local x = leaf { 1, 2 }
  local y = x * 2
  check.fails(function() y:mul_(leaf { 1, 2, 3 }) end, "mul_")
  y:sum():backward()
  check.tensor(x.grad, { 2, 2 })
end

-- ---- backward ----

function suite.test_backward_twice_is_an_error_unless_the_graph_was_kept()
  local x = leaf { 1, 2 }
  local y = x:exp()
  local loss = y:sum()
  loss:backward { retain_graph = true }
  loss:backward()
  check.fails(function() loss:backward() end, "backward", "second backward pass through sum", "retain_graph")
  check.fails(function() y:mean():backward() end, "second backward pass through exp")
  check.tensor(x.grad, { 2 * math.exp(1), 2 * math.exp(2) }, "float32", 1e-5)
end

function suite.test_a_view_of_a_leaf_serves_many_passes()
  local x = leaf { { 1, 2 } }
  local turned = x.T
  for _ = 1, 2 do
    turned:square():sum():backward()
  end
  check.tensor(x.grad, { { 4, 8 } })
end

function suite.test_backward_can_record_itself()
  local x = leaf(2)
  ; (x ^ 3):backward { create_graph = true }
  local first = x.grad
  x.grad = nil
  first:backward()
  check.tensor(x.grad, 12)
end

function suite.test_backward_says_what_it_lacks()
  local x = leaf { 1, 2 }
  check.fails(function() (x * 2):backward() end, "backward", "[2]", "sum()")
  check.fails(function() (x * 2):backward { 1, 2, 3 } end, "seed is [3]", "[2]")
  check.fails(function() x:detach():sum():backward() end, "requires_grad_")
  check.fails(function() tide.no_grad(tide.sum, x):backward() end, "is_grad_enabled")
  check.fails(function() tide.linspace(0, x[1], 3) end, "linspace", "no gradient", "detach")
end

function suite.test_a_pass_that_runs_out_of_memory_changes_no_gradient()
  local a, b = device.ones { 1024 }:requires_grad_(), device.ones { 1024 }:requires_grad_()
  a.grad, b.grad = device.ones { 1024 }, device.ones { 1024 }
  local held, loss, limit = { a.grad, b.grad }, (a + b):sum(), tide.memory(device.name).limit
  for spare = 0, 6 do
    tide.set_memory_limit(memory.live() + spare * 4096 + 2000, device.name)
    local ok = pcall(loss.backward, loss, { create_graph = true })
    tide.set_memory_limit(limit, device.name)
    lu.assertEquals({ a.grad:get(1), b.grad:get(1), held[1]:get(1) }, ok and { 2, 2, 1 } or { 1, 1, 1 })
    if ok then return lu.assertTrue(spare > 2) end
  end
  lu.fail "it never had room"
end

function suite.test_freed_handles_and_scopes_leave_the_tape_whole()
  local x = leaf { 1, 2 }
  local loss = tide.scope(function() return (x * x):sin():sum() end)
  tide.scope(loss.backward, loss)
  check.tensor(x.grad, { 2 * math.cos(1), 4 * math.cos(4) }, "float32", 1e-5)
end

function suite.test_a_tape_goes_with_its_last_tensor()
  local before = memory.live()
  local function make_cycles()
    local x = device.rand({ 2000 }, { requires_grad = true })
    local y = x:exp()
    y[1] = y[2] * 2
    ; (x * x):sum():backward { create_graph = true }
    x.grad = x
  end
  make_cycles()
  lu.assertEquals(memory.live(), before)
end

function suite.test_a_backward_pass_frees_what_was_saved()
  local x = device.rand({ 2000 }, { requires_grad = true })
  local loss = x:exp():exp():sum()
  local before = memory.live()
  loss:backward()
  lu.assertEquals(before - memory.live(), 2 * 8000 - 8000)
end

function suite.test_a_million_ops_run_backward_and_are_freed()
  lu.skipIf(not device.is_cpu, "the tape is the same on every device")
  local x = leaf(1, "float64")
  for _, runs in ipairs { true, false } do
    local y = x
    for _ = 1, 500000 do
      y = y:clone():mul_(1 + 2 ^ -20)
    end
    if runs then y:backward() end
    y:free()
  end
  check.near(x.grad:item(), (1 + 2 ^ -20) ^ 500000, 1e-9)
end

function suite.test_no_grad_gives_results_and_restores_the_state()
  lu.assertEquals({ tide.no_grad(function(...) return tide.is_grad_enabled(), ... end, 1, 2) }, { false, 1, 2 })
  lu.assertTrue(tide.no_grad(tide.enable_grad, tide.exp, leaf(1)).requires_grad)
  lu.assertErrorMsgContains("boom", tide.no_grad, error, "boom")
  lu.assertErrorMsgContains("yield", coroutine.wrap(tide.no_grad), coroutine.yield)
  lu.assertTrue(tide.is_grad_enabled())
end

-- ---- tide.grad ----

function suite.test_grad_follows_the_structure_of_its_first_argument()
  local class = { __index = { total = function(self) return (self.a * self.list[2]):sum() * self.count end } }
  local given = setmetatable(
    {
      a = device.tensor { 1, 2 },
      list = { "text", device.tensor(3) },
      unused = device.ones { 1 },
      count = device.tensor(2, "int64"),
      settings = { rate = 1 },
    }, class)
  local gradients = tide.grad(class.__index.total)(given)
  check.tensor(gradients.a, { 6, 6 })
  check.tensor(gradients.list[2], 6)
  check.tensor(gradients.unused, { 0 })
  lu.assertEquals({ gradients.list[1], gradients.count, gradients.settings, given.a.requires_grad }, { [4] = false })
  local stepped = tide.tree_map(tide.sub, given, gradients)
  check.tensor(stepped:total(), 54)
  lu.assertEquals(stepped.settings, { rate = 1 })
end

function suite.test_grad_takes_a_number_or_a_list()
  check.tensor(tide.grad(tide.square)(3), 6)
  check.tensor(tide.grad(tide.prod) { 2, 3 }, { 3, 2 })
end

function suite.test_value_and_grad_passes_further_results_through_detached()
  local settings = {}
  local value, gradient, more, same, last = tide.value_and_grad(function(x, scale)
    return (x * scale):sum(), { x * 2 }, settings, nil
  end)(leaf { 1, 2 }, 3)
  check.tensor(value, 9)
  check.tensor(gradient, { 3, 3 })
  lu.assertEquals({ value.requires_grad, gradient.requires_grad, more[1].requires_grad }, { false, false, false })
  lu.assertIs(same, settings)
  lu.assertNil(last)
end

function suite.test_grad_leaves_other_tapes_and_leaves_alone()
  local weight = leaf(3)
  local scale = weight:exp()
  tide.grad(function(x) return x * scale * weight end)(device.tensor(2))
  lu.assertNil(weight.grad)
  scale:backward()
  check.tensor(weight.grad, math.exp(3), "float32", 1e-5)
end

function suite.test_grad_nests_without_confusing_its_levels()
  check.tensor(tide.grad(tide.grad(tide.grad(function(x) return x ^ 4 end)))(device.tensor(2)), 48)
  check.tensor(tide.grad(function(x) return x * tide.grad(function(y) return x + y end)(x) end)(device.tensor(5)), 1)
end

function suite.test_grad_works_inside_no_grad_and_can_keep_its_graph()
  local weight = leaf(3)
  local function f(x) return x * x * weight end
  check.tensor(tide.no_grad(tide.grad(f), device.tensor(2)), 12)
  tide.grad(f, { create_graph = true })(device.tensor(2)):backward()
  check.tensor(weight.grad, 4)
end

function suite.test_grad_refuses_what_has_no_gradient()
  local x = device.ones { 2 }
  check.fails(function() tide.grad(tide.exp)(x) end, "grad", "[2]", "sum()")
  check.fails(function() tide.grad(tide.argmax)(x) end, "float tensor", "int64")
  check.fails(function() tide.grad(function() return 1 end)(x) end, "float tensor", "number")
  check.fails(function() tide.grad(tide.sum)(x:to "int32") end, "first argument")
  check.fails(function() tide.grad(tide.sum) { a = 2 } end, "first argument")
  check.fails(function() tide.grad(tide.sum)() end, "first argument")
  check.fails(function() tide.grad(function(y) return y:add_(1):sum() end)(x) end, "add_", "clone")
  local cycle = { x }
  cycle[2] = cycle
  check.fails(function() tide.grad(tide.sum)(cycle) end, "contain themselves")
  lu.assertErrorMsgContains("boom", tide.no_grad, tide.grad(function() error "boom" end), x)
  lu.assertTrue(tide.is_grad_enabled())
  lu.assertFalse(tide.grad(tide.sum)(x).requires_grad)
end

function suite.test_tree_map_names_where_trees_differ()
  local x = device.ones { 1 }
  check.fails(function() tide.tree_map(tide.add, { weight = x }, {}) end, "tree_map", "tree 2 has nil at key weight")
  check.fails(function() tide.tree_map(tide.add, { { x } }, { x }) end, "tree 2 has a tensor at key 1", "table")
  check.fails(function() tide.tree_map(tide.neg, 3) end, "tensor, or a table")
end

-- ---- Custom gradients ----

local straight_through = tide.custom_gradient(tide.round, function(gradient) return gradient end)

function suite.test_a_custom_gradient_replaces_the_ops_own()
  check.tensor(slope(function(x) return (straight_through(x) * 3):sum() end, { 0.2, 1.7 }), { 3, 3 })
end

function suite.test_a_custom_gradient_gets_the_results_and_arguments()
  local split = tide.custom_gradient(function(x, power, y) return x ^ power + y, x:argmax(), y * 2 end,
    function(gradients, results, x, power)
      lu.assertEquals({ #results, results[2]:item(), gradients[3]:item() }, { 3, 2, 0 })
      return gradients[1]:mul_(power * x ^ (power - 1)), nil, gradients[1] * 0 + 1
    end)
  local x, y = leaf { 1, 2 }, leaf(5)
  split(x, 3, y):sum():backward()
  check.tensor(x.grad, { 3, 12 })
  check.tensor(y.grad, 2)
end

function suite.test_a_custom_gradient_has_a_gradient()
  local exp
  exp = tide.custom_gradient(tide.exp, function(gradient, _, x) return gradient * exp(x) end)
  local by_result = tide.custom_gradient(tide.exp, function(gradient, y) return gradient * y end)
  local recomputed = tide.custom_gradient(tide.exp, function(gradient, _, x)
    return tide.grad(function(again) return (again:exp() * gradient):sum() end)(x)
  end)
  for _, op in ipairs { exp, by_result, recomputed } do
    local second = tide.grad(tide.grad(function(x) return op(2 * x) end))
    check.tensor(second(device.tensor(0)), 4)
    check.tensor(tide.compile(second)(device.tensor(0)), 4)
    check.tensor(tide.compile(tide.grad(op))(device.tensor(0)), 1)
  end
end

function suite.test_a_custom_gradient_that_goes_wrong_is_named()
  local x = leaf { 1, 2 }
  local function by(backward) return tide.custom_gradient(tide.exp, backward)(x):sum() end
  check.fails(function() by(function() error "boom" end):backward() end, "custom gradient", "boom")
  check.fails(function() by(function() end):backward() end, "gave nothing")
  check.fails(function() by(function() return 1 end):backward() end, "number for argument 1")
  check.fails(function() by(function() return device.ones { 3 } end):backward() end, "[3]", "[2]")
  check.fails(function() tide.custom_gradient(tide.cat, tide.exp) { x } end, "table", "argument of its own")
  check.fails(function() tide.custom_gradient(tide.numel, tide.exp)(x) end, "number", "only tensors")
  local function only_first(gradient) return gradient, nil end
  check.fails(function() tide.custom_gradient(tide.mul, only_first)(3, x):sum():backward() end, "1, which is no tensor")
  check.fails(function() tide.custom_gradient(tide.mul, function(g) return g end)(x, x):sum():backward() end,
    "nothing for argument 2")
  local in_place = tide.custom_gradient(tide.exp_, only_first)
  check.fails(function() in_place(x * 2) end, "wrote to an argument")
  check.fails(function() tide.compile(tide.grad(function(y) return in_place(y * 2):sum() end))(x) end, "wrote to")
  check.fails(function() tide.custom_gradient(tide.exp) end, "two functions")
  lu.assertNil(x.grad)
  lu.assertTrue(tide.is_grad_enabled())
end

function suite.test_a_custom_gradient_may_free_and_spend_all_that_it_sees()
  local x = leaf { 1, 2 }
  local loss, is_inside
  loss = tide.custom_gradient(tide.exp, function(gradient, y, own)
    if not is_inside then
      is_inside = true
      loss:backward()
      for _, tensor in ipairs { loss, x, y, own } do
        tensor:free()
      end
      collectgarbage()
    end
    return gradient
  end)(x:sin()):sum()
  check.fails(function() loss:backward() end, "second backward pass through sin")
end

function suite.test_a_custom_op_lets_go_of_its_arguments()
  local seen = setmetatable({}, { __mode = "k" })
  local op = tide.custom_gradient(function(x) return x * 2 end, function(gradient) return gradient end)
  for _ = 1, 10 do
    local settings = {}
    seen[settings] = true
    op(leaf(1), settings):backward()
  end
  collectgarbage()
  lu.assertNil(next(seen))
end

function suite.test_a_custom_gradient_must_give_tensors_and_leave_its_arguments_alive()
  local function pass_with(forward, backward)
    return tide.grad(function(x) return tide.custom_gradient(forward, backward)(x * 1):sum() end)(device.ones { 2 })
  end
  lu.assertErrorMsgContains("it gave a string for argument 1", pass_with, tide.exp, function() return "1" end)
  lu.assertErrorMsgContains("has freed an argument", pass_with, function(x) return x:exp(), x:free() end, tide.exp)
end

return suite
