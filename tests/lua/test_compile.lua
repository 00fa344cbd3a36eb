-- tide.compile as a script sees it. The cases share a few kernels, since a device compiles each.
local lu = require "luaunit"
local tide = require "tide"
local arrays = require "support.arrays"
local check = require "support.check"
local device = require "support.device"
local dialect = require "support.dialect"
local memory = require "support.memory"
local operators = require "support.operators"
local shell = require "support.shell"

local idiv = operators.idiv

local suite = {}

local tensor = device.tensor

local function traces(compiled) return compiled:stats().traces end
local function add(a, b) return a + b end
local function scale(x, by) return x * by end
local function here() return ("%s:%d"):format(debug.getinfo(2, "S").short_src, debug.getinfo(2, "l").currentline) end
local function dynamic(action, ...) return tide.compile(action, { dynamic = { ... } }) end

local function particles(position, velocity, dt)
  velocity:sub_(position * dt)
  position:add_(velocity * dt)
end

--- Compiling the function, and calling it with a vector, fails at one of its own lines.
local function check_refused(action, ...)
  local source, ok, message = debug.getinfo(action, "S"), pcall(tide.compile(action), tensor { 1, 2 })
  lu.assertFalse(ok)
  lu.assertEquals(message:match "^.-:%d+", ("%s:%d"):format(source.short_src, source.linedefined))
  for _, part in ipairs { ... } do
    lu.assertStrContains(message, part)
  end
  check.tensor(tensor { 1 } + tensor { 2 }, { 3 })
end

-- Sizes

function suite.test_one_trace_of_a_sum_serves_every_pair_of_lengths_that_broadcast()
  local sum = tide.compile(add)
  check.tensor(sum(tensor { 1, 2 }, tensor { 10, 20 }), { 11, 22 })
  check.tensor(sum(tensor { 1 }, tensor { 10, 20 }), { 11, 21 })
  check.tensor(sum(tensor { 1, 2 }, tensor { 10 }), { 11, 12 })
  check.tensor(sum(tensor {}, tensor { 10 }), {})
  lu.assertEquals(traces(sum), 1)
end

function suite.test_a_broken_constraint_is_named_with_its_line_before_anything_is_written()
  local count = tensor { 0 }
  local sum, line = tide.compile(function(a, b) return count:add_(1), a + b end), here()
  sum(device.ones { 2 }, device.ones { 2 })
  local two, three = device.ones { 2 }, device.ones { 3 }
  check.fails(function() sum(two, three) end, line .. ": add needs broadcastable(A, B)", "A is 2 and B is 3")
  check.tensor(count, { 1 })
  lu.assertEquals(traces(sum), 1)
end

function suite.test_ranks_dtypes_and_devices_get_their_own_traces()
  local same = tide.compile(function(x) return x.T end)
  for _, x in ipairs { tensor { 1 }, tensor { { 1 } }, tensor({ 1 }, "int8"), tensor { 1, 2 }, tide.ones(3) } do
    check.form(same(x), x.dtype, x.shape)
    lu.assertEquals(same(x).device, x.device)
  end
  lu.assertEquals(traces(same), device.is_cpu and 3 or 4)
end

function suite.test_where_and_broadcast_tensors_run_with_unknown_sizes()
  local choose, spread = tide.compile(tide.where), tide.compile(tide.broadcast_tensors)
  check.tensor(choose(tensor { true, false }, tensor { 1 }, tensor { 3, 4 }), { 1, 4 })
  check.tensor(choose(tensor { true }, tensor { 1, 2 }, tensor { 3 }), { 1, 2 })
  for _, sizes in ipairs { { 4, 1, 4 }, { 1, 5, 5 }, { 0, 1, 0 } } do
    local views = { spread(device.ones { 2, 1 }, device.ones { sizes[1] }, device.ones { 3, 1, sizes[2] }) }
    for i = 1, 3 do
      check.form(views[i], "float32", { 3, 2, sizes[3] })
    end
  end
  lu.assertEquals({ traces(choose), traces(spread) }, { 1, 1 })
end

function suite.test_the_particle_step_is_one_kernel()
  local step, position, velocity = dynamic(particles, 3), tensor { 1, 2 }, tensor { 4, 8 }
  lu.assertEquals(select("#", step(position, velocity, 0.5)), 0)
  check.tensor(velocity, { 3.5, 7 })
  check.tensor(position, { 2.75, 5.5 })
  lu.assertEquals(step:stats(), { traces = 1, kernels = 1 })
end

function suite.test_a_thousand_counts_and_time_steps_take_one_trace_and_bounded_memory()
  local step, early = dynamic(particles, 3), nil
  for count = 0, device.scaled(999, 12) do
    local position, dt = device.ones { count, 3 }, (count + 1) / 1024
    local velocity = device.zeros { count, 3 }
    step(position, velocity, dt)
    if count > 0 then check.near(position:get(-1, -1), 1 - dt * dt, 1e-6) end
    velocity:free()
    position:free()
    if count == 10 then early = { memory.live(), collectgarbage "count", tide.memory().tensors } end
  end
  lu.assertEquals({ traces(step), memory.live(), tide.memory().tensors }, { 1, early[1], early[3] })
  check.at_most(collectgarbage "count" - early[2], 64, "the growth of Lua's heap in KB")
end

-- What a trace is keyed by

local SIZE_READERS = {
  size = function(x) return x:size(1) end,
  shape = function(x) return x.shape[1] end,
  numel = function(x) return x:numel() end,
  length = function(x) return #x end,
}

for name, read in pairs(SIZE_READERS) do
  suite[("test_a_branch_on_%s_is_taken_rightly_every_time"):format(name)] = function()
    local is_empty = tide.compile(function(x) return read(x) == 0, math.type(read(x)) end)
    for _, count in ipairs { 2, 0, 1, 2, 0 } do
      lu.assertEquals({ is_empty(device.empty { count }) }, { count == 0, "integer" })
    end
    lu.assertEquals(traces(is_empty), 3)
  end
end

function suite.test_only_the_size_that_is_read_is_pinned()
  local width = tide.compile(function(x) return x:size(2) end)
  lu.assertEquals({ width(device.empty { 1, 3 }), width(device.empty { 7, 3 }), traces(width) }, { 3, 3, 1 })
end

function suite.test_plain_arguments_are_real_and_part_of_the_key()
  local show = tide.compile(function(value) return tostring(value) end)
  local values = { 0, 0.0, -0.0, 1, "1", "", "a\0b", "a\0c", ("long"):rep(30), true, false, 0 / 0, print }
  for _ = 1, 2 do
    for _, value in ipairs(values) do
      lu.assertEquals(show(value), tostring(value))
    end
  end
  lu.assertEquals(traces(show), dialect.is_luajit and #values - 1 or #values) -- where 0.0 is 0
end

function suite.test_upvalues_are_part_of_the_key()
  local by, weight = 2, tensor { 1, 2 }
  local scaled = tide.compile(function() return weight * by end)
  check.tensor(scaled(), { 2, 4 })
  by = 3
  check.tensor(scaled(), { 3, 6 })
  weight = tensor { 5, 6 }
  check.tensor(scaled(), { 15, 18 })
  check.tensor(scaled(), { 15, 18 })
  lu.assertEquals(traces(scaled), 3)
end

function suite.test_the_default_dtype_is_part_of_the_key()
  local make = tide.compile(function() return tide.empty(1) end)
  lu.assertEquals(make().dtype, "float32")
  tide.set_default_dtype "float64"
  lu.assertEquals(make().dtype, "float64")
end

function suite.test_other_state_is_read_once_until_a_reset()
  local settings = { by = 2 }
  local scaled = tide.compile(function(x) return x * settings.by end)
  check.tensor(scaled(tensor { 1, 2 }), { 2, 4 })
  settings.by = 3
  check.tensor(scaled(tensor { 1, 2 }), { 2, 4 })
  scaled:reset()
  check.tensor(scaled(tensor { 1, 2 }), { 3, 6 })
end

function suite.test_the_cache_keeps_the_16_traces_last_used_and_the_host_hears_when_it_overflows()
  local same, registry, warned = tide.compile(function(n) return n end), debug.getregistry(), {}
  local usual = registry["tide.warnings"]
  registry["tide.warnings"] = function(message) warned[#warned + 1] = message end
  for n = 1, 17 do
    lu.assertEquals({ same(n), same(1) }, { n, 1 })
  end
  registry["tide.warnings"] = usual
  lu.assertEquals(#warned, 1)
  lu.assertEquals({ same(3), same(17), traces(same) }, { 3, 17, 17 })
  lu.assertEquals({ same(2), traces(same) }, { 2, 18 })
end

local function warnings(body)
  local command = shell.tide_command()
  lu.skipIf(not command, "there is no tide command beside the module")
  local code = 'local tide = require "tide"\nlocal f = tide.compile(function(x) return #x end)\nfor n = 1, 40 do %s end'
  local run = shell.run { command, "-e", code:format(body) }
  lu.assertEquals(run.status, 0)
  return run.errors
end

function suite.test_the_command_warns_once_about_a_function_that_keeps_retracing()
  lu.assertStrMatches(warnings "f(tide.ones(n))",
    "tide: warning: [^\n]*:3: [^\n]*:2: length pins A == 17; sym_size[^\n]*\n")
  lu.assertStrMatches(warnings 'f(("x"):rep(n))', "tide: warning: [^\n]*dynamic\n")
  lu.assertEquals(warnings "f(tide.ones(n % 16))", "")
  lu.assertEquals(warnings "f:reset() f(tide.ones(n))", "")
end

function suite.test_explain_gives_shapes_constraints_pins_and_kernels_and_runs_nothing()
  local step, line = tide.compile(function(a, b) a:add_(b * #b) end), here()
  local x = tensor { 1, 2 }
  local text = step:explain(x, tensor { 3, 4 })
  lu.assertStrContains(text, "tensor 2: float32 [B] " .. device.name)
  lu.assertStrContains(text, ("constraint: broadcastable(A, B), by %s: add_"):format(line))
  lu.assertStrContains(text, ("pinned: B == 2, by %s: length"):format(line))
  lu.assertStrContains(text, "kernel 1: [2]: mul add")
  check.tensor(x, { 1, 2 })
  lu.assertEquals(step:stats(), { traces = 1, kernels = 0 })
end

-- Symbolic dims and dynamic numbers

function suite.test_symbolic_sizes_are_plain_outside_a_trace()
  lu.assertEquals({ device.empty { 2, 3 }:sym_size(-1), device.empty { 2, 3 }:sym_shape() }, { 3, { 2, 3 } })
end

function suite.test_arithmetic_on_symbols_is_luas()
  local function formulas(x, n)
    local size = x:sym_shape()[1]
    return size + n, n - size, 3 * size * n, size / n, idiv(size, n), idiv(-size, 2), size % n, n ^ 2, (n - 1) / 2
  end
  local compiled = dynamic(formulas, 2)
  for _, case in ipairs(device.product { { 0, 1, 7 }, { 2, -3, 0.75, -2.5 } }) do
    local x = device.empty { case[1] }
    local got, wanted = { compiled(x, case[2]) }, { formulas(x, case[2]) }
    for i = 1, #wanted do
      lu.assertEquals({ got[i], math.type(got[i]) }, { wanted[i], math.type(wanted[i]) })
    end
  end
  lu.assertEquals(traces(compiled), 2) -- one for integers and one for floats
  check.fails(function() compiled(device.empty { 1 }, 0) end, "arg2 ~= 0")
end

function suite.test_an_order_on_a_dynamic_number_keeps_a_trace_for_each_answer()
  dialect.needs_5_4 "order between a number and a userdata"
  local sign = dynamic(function(n) return n < 0 and "minus" or "plus" end, 1)
  lu.assertEquals({ sign(1), sign(-1), sign(0), sign(-5), traces(sign) }, { "plus", "minus", "plus", "minus", 2 })
end

function suite.test_a_dynamic_number_is_a_weak_operand_on_either_side()
  local left, right = dynamic(scale, 1), dynamic(scale, 2)
  for _, by in ipairs { 0.5, 1.5 } do
    check.tensor(left(by, tensor { 2, 4 }), { 2 * by, 4 * by }, "float32")
    check.tensor(right(tensor { 2, 4 }, by), { 2 * by, 4 * by }, "float32")
  end
  lu.assertEquals({ traces(left), traces(right) }, { 1, 1 })
  check.tensor(right(tide.tensor({ 2 }, { dtype = "int8" }), 3), { 6 }, "int8")
  check.fails(function() right(tide.tensor({ 2 }, { dtype = "int8" }), 300) end, "300", "int8")
end

function suite.test_a_dynamic_number_is_a_size_an_index_and_the_end_of_a_range()
  local x = tensor { 10, 20, 30 }
  local pick = dynamic(function(n) return x[n], x[{ { 2, n } }], x:narrow(1, 1, n), tide.range(n) end, 1)
  for n = 1, 3 do
    local one, rest, head, counted = pick(n)
    check.tensor(one, 10 * n)
    check.tensor(rest, arrays.list(n - 1, function(i) return 10 * i + 10 end))
    check.tensor(head, arrays.list(n, function(i) return 10 * i end))
    check.tensor(counted, arrays.list(n, function(i) return i end))
  end
  lu.assertEquals(traces(pick), 1)
  check.fails(function() pick(4) end, "index needs arg1 <= 3", "arg1 is 4")
  check.fails(function() pick(0) end, "index needs 1 <= arg1")
  check.tensor(pick(2.0), 20)
  lu.assertErrorMsgContains("index: arg1 is 2.5, but must be an integer", pick, 2.5)
end

function suite.test_a_dynamic_index_may_count_from_the_end()
  local pick, x = dynamic(function(x, i) return x[i] end, 2), tensor { 10, 20, 30 }
  lu.assertEquals(arrays.list(4, function(i) return pick(x, ({ 1, -1, 2, -3 })[i]):item() end), { 10, 30, 20, 10 })
end

function suite.test_dynamic_numbers_go_in_lists_and_fill_tensors()
  local fall = dynamic(function(x, dt) return x + { 0, -9.8 * dt, 0 } end, 2)
  local fill = dynamic(function(n, value) return tide.full({ n }, value, device.options()) end, 1, 2)
  for n = 0, 2 do
    check.tensor(fall(device.ones { 3 }, n / 2), { 1, 1 - 4.9 * n, 1 }, "float32", 1e-6)
    check.tensor(fill(n, n / 2), arrays.list(n, function() return n / 2 end), "float32")
  end
  local kinds = dialect.is_luajit and 2 or 1 -- where 0.0 and 1.0 are integers
  lu.assertEquals({ traces(fall), traces(fill) }, { kinds, kinds })
end

function suite.test_the_numbers_in_a_dynamic_table_are_dynamic()
  local scaled = dynamic(function(x, settings) return x * settings.by end, 2)
  check.tensor(scaled(tensor { 2, 4 }, { by = 0.5 }), { 1, 2 })
  check.tensor(scaled(tensor { 2, 4 }, { by = 1.5 }), { 3, 6 })
  lu.assertEquals(traces(scaled), 1)
end

function suite.test_a_dynamic_number_is_pinned_where_an_op_needs_a_constant()
  local shape = dynamic(function(x, dim) return x:unsqueeze(dim) end, 2)
  lu.assertEquals({ shape(tensor { 1, 2 }, 1).shape, shape(tensor { 1, 2 }, 2).shape }, { { 1, 2 }, { 2, 1 } })
end

function suite.test_a_dynamic_number_has_the_special_meanings_of_a_plain_one()
  local function call(action, x, n) return dynamic(action, 2)(x, n) end
  check.tensor(call(tide.reshape, tensor { { 1, 2 } }, -1), { 1, 2 })
  check.tensor(call(tide.expand, tensor { 1, 2 }, -1), { 1, 2 })
  check.tensor(call(function(x, n) return x:unfold(1, n, 1) end, tensor(5), 1), { 5 })
  check.tensor(call(tide.topk, tide.tensor(5), 1), 5)
  check.tensor(call(tide.bitwise_left_shift, tide.range(2), 2.0), { 4, 8 }, "int64")
  lu.assertErrorMsgContains("must be an integer", call, tide.bitwise_left_shift, tide.range(2), 2.5)
  lu.assertErrorMsgContains("write { p = arg2 }", call, tide.norm, tensor { 1, 2 }, 1)
end

function suite.test_no_integer_is_taken_for_a_symbol()
  local code = 0x6b3d5a9700000000 -- FIRST_CODE in core/shape.c
  check_refused(function() tide.zeros(code) end, "too large")
  check_refused(function() tide.range(code) end, "too large")
  check_refused(function(x) return x[code] end, "too large")
end

-- Arguments, results and state

function suite.test_nested_tables_go_in_and_out()
  local run = tide.compile(function(state, ...)
    return { sum = state.parts[1] + state.parts[2], more = { state.name, state.parts[1]:sym_size(1) } }, nil, ...
  end)
  local first = run { name = "a", parts = { tensor { 1, 2 }, tensor { 3, 4 } } }
  local second = run { name = "a", parts = { tensor { 5, 6, 7 }, tensor { 1, 1, 1 } } }
  check.tensor(first.sum, { 4, 6 })
  check.tensor(second.sum, { 6, 7, 8 })
  lu.assertEquals({ first.more, second.more, traces(run) }, { { "a", 2 }, { "a", 3 }, 1 })
  lu.assertEquals(select("#", run({ parts = { tensor { 1, 2 }, tensor { 3, 4 } } }, nil, 7, nil)), 5)
end

function suite.test_an_object_keeps_its_methods()
  local Body = {}
  Body.__index = Body
  function Body:doubled() return setmetatable({ mass = self.mass * 2 }, Body) end

  local result = tide.compile(function(body) return body:doubled() end)(setmetatable({ mass = tensor { 1, 2 } }, Body))
  check.tensor(result:doubled().mass, { 4, 8 })
end

function suite.test_an_argument_comes_back_as_itself_and_a_view_stays_a_view()
  local x = tensor { 1, 2 }
  local same, view = tide.compile(function(y) return y, y[2] end)(x)
  lu.assertIs(same, x)
  view:fill_(5)
  check.tensor(x, { 1, 5 })
end

function suite.test_each_call_makes_new_tensors()
  local make = tide.compile(function() return tide.tensor { 1, 2 } end)
  make():add_(5)
  check.tensor(make(), { 1, 2 })
end

function suite.test_a_closed_over_tensor_is_read_and_updated_at_each_call()
  local total = tensor { 0, 0 }
  local accumulate = tide.compile(function(x) total:add_(x) end)
  accumulate(tensor { 1, 2 })
  total:fill_(10)
  accumulate(tensor { 1, 2 })
  accumulate(total)
  check.tensor(total, { 22, 24 })
  lu.assertEquals(traces(accumulate), 1)
end

function suite.test_a_trace_keeps_a_freed_tensor_until_it_is_forgotten()
  local before = memory.live()
  local weight = device.ones { 1000 }
  local last = tide.compile(function() return weight[-1] end)
  last()
  weight:free()
  lu.assertEquals(last():item(), 1)
  last:reset()
  lu.assertEquals(memory.live(), before)
  lu.assertErrorMsgContains("freed", last)
end

function suite.test_random_numbers_follow_the_eager_stream()
  local generator = tide.Generator(0)
  local function draw(x) return tide.rand_like(x), tide.rand_like(x, { generator = generator }) end
  local function stream(action)
    local drawn = {}
    tide.seed(1)
    generator:seed(2)
    for i, count in ipairs { 3, 0, 5, 3 } do
      local own, given = action(device.empty { count })
      drawn[i] = { own:totable(), given:totable(), tide.rand(1):item() }
    end
    return drawn
  end
  local compiled = tide.compile(draw)
  lu.assertEquals(stream(compiled), stream(draw))
  lu.assertEquals(traces(compiled), 1)
end

function suite.test_a_compiled_function_becomes_part_of_its_caller()
  local inner = dynamic(particles, 3)
  local outer, position = dynamic(function(p, v, dt) inner(p, v, dt / 2) end, 3), tensor { 1, 2 }
  outer(position, tensor { 4, 8 }, 1.0)
  check.tensor(position, { 2.75, 5.5 })
  lu.assertEquals({ outer:stats(), traces(inner) }, { { traces = 1, kernels = 1 }, 0 })
end

function suite.test_the_upvalues_of_an_inner_compiled_function_count_too()
  local by = 2
  local inner = tide.compile(function(x) return x * by end)
  local outer = tide.compile(tide.compile(function(x) return inner(x) end))
  for _, value in ipairs { 2, 3, 2 } do
    by = value
    check.tensor(outer(tensor { 1, 2 }), { value, 2 * value })
  end
  lu.assertEquals(traces(outer), 2)
  local counting = tide.compile(function() by = by + 1 end)
  lu.assertErrorMsgContains("upvalue 'by'", tide.compile(function() counting() end))
end

function suite.test_a_number_can_be_written_through_a_mask()
  local limit, x = dynamic(function(y, most) y[y:gt(most)] = most end, 2), tensor { 1, 5, 9 }
  limit(x, 6)
  check.tensor(x, { 1, 5, 6 })
  limit(x, 2)
  check.tensor(x, { 1, 2, 2 })
  lu.assertEquals(traces(limit), 1)
end

function suite.test_a_0d_tensor_is_an_index()
  local x = tensor { { 1, 2 }, { 3, 4 } }
  local row = tide.compile(function(i) return x[i] end)
  check.tensor(row(tensor(2, "int64")), { 3, 4 })
  check.tensor(row(tensor(-2, "int64")), { 1, 2 })
  lu.assertEquals(traces(row), 1)
  tide.compile(function(i) x[i] = x[1] end)(tensor(2, "int64"))
  check.tensor(x, { { 1, 2 }, { 1, 2 } })
  check_refused(function(y) y[y:argmax()]:add_(1) end, "x[i] = x[i] + 1")
end

function suite.test_a_scope_works_around_a_call_and_inside_a_trace()
  local sum, made = tide.compile(function(a, b) return tide.scope(add, a, b) end), {}
  local kept = tide.scope(function()
    made[1] = sum(tensor { 1, 2 }, tensor { 3, 4 })
    return sum(made[1], made[1])
  end)
  check.tensor(sum(kept, kept), { 16, 24 })
  check.fails(function() made[1]:sum() end, "freed")
  check.fails(function() sum(made[1], kept) end, "an argument has been freed")
end

-- Errors

function suite.test_reading_a_value_is_an_error_that_says_what_to_do()
  check_refused(function(x) x:sum():item() end, "item: ", "read it outside", "where")
  check_refused(function(x) return x:sum() < x[1] end, "comparison: ", "read it outside")
  check_refused(function(x) return x < x end, "comparison: ", "read it outside")
  check_refused(function(x) tide.ones(x:argmax()) end, "ones: ", "read it outside")
  check_refused(function(x) x:histogram(3) end, "histogram: ", "read it outside")
end

function suite.test_a_shape_that_depends_on_data_is_an_error_that_says_what_to_do()
  check_refused(function(x) return x[x:gt(1)] end, "depend on the data", "use where")
  check_refused(function(x) x[x:gt(1)] = x end, "depend on the data", "use where")
  check_refused(function(x) x:to "int64":one_hot() end, "depend on the data", "give the number of classes")
  check_refused(function(x) x:to "int64":bincount() end, "depend on the data", "give the size")
end

function suite.test_assigning_to_an_upvalue_is_an_error_at_that_line_and_is_undone()
  local count = 0
  local line = here():gsub("%d+$", function(number) return number + 3 end)
  local step = tide.compile(function(x)
    x = x + 1
    count = count + 1
    return x
  end)
  lu.assertErrorMsgContains(line .. ": compile: the function assigns to its upvalue 'count'", step, tensor { 1 })
  check_refused(function(x) count = x end, "return the value, or update a tensor in place")
  lu.assertEquals(count, 0)
end

function suite.test_assigning_to_a_field_of_an_argument_is_an_error()
  local step, state = tide.compile(function(s) s.x = s.x + 1 end), { x = tensor { 1 } }
  check.fails(function() step(state) end, "assigns to a field of an argument", "in place")
  check.tensor(state.x, { 1 })
end

function suite.test_an_error_or_a_yield_leaves_eager_mode_and_nothing_written()
  local x, thrown = tensor { 1, 2 }, {}
  lu.assertIs(select(2, pcall(tide.compile(function() error(thrown, x:add_(1).ndim) end))), thrown)
  lu.assertErrorMsgContains("yield", coroutine.wrap(function() tide.compile(coroutine.yield)(x) end))
  check_refused(function(y) y:sum(2) end, "sum: ", "dim 2")
  check.tensor(x, { 1, 2 })
  lu.assertEquals({ collectgarbage "isrunning", (debug.gethook()) }, { true })
end

function suite.test_a_tensor_or_a_dim_that_escapes_a_trace_is_an_error_to_use()
  local escaped = {}
  local function leak(x) escaped.x, escaped.size, escaped.text = tide.keep(x + 1), x:sym_size(1), tostring(x) end
  tide.compile(leak)(tensor { 1 })
  collectgarbage()
  lu.assertEquals(escaped.text, "(traced float32 [A] " .. device.name .. ")")
  lu.assertEquals(tostring(escaped.size + 1), "A + 1")
  check.fails(function() escaped.x:sum() end, "freed", "trace")
  check.fails(function() tide.ones(escaped.size) end, "another trace")
  check_refused(function(x) return x * escaped.size end, "another trace")
end

function suite.test_misuse_is_an_error()
  local sum = tide.compile(add)
  check.fails(function() tide.compile {} end, "compile", "must be a function")
  check.fails(function() tide.compile(add, { dynamic = 1 }) end, "compile", "a list")
  check.fails(function() tide.compile(add, { dynamic = { 0 } }) end, "compile", "from 1 to 64")
  check.fails(function() sum.stats() end, "colon")
  check.fails(function() sum:statts() end, "did you mean 'stats'")
  check_refused(function(x) sum:explain(x, x) end, "explain", "being traced")
end

-- Memory

function suite.test_the_composed_variance_allocates_nothing_of_the_inputs_size()
  local x = device.rand { 64, device.scaled(64, 8), 256 }
  local variance, result = tide.compile(function(y)
    return (y - y:mean({ 1, 3 }, { keepdim = true }):expand_as(y)):square():sum { 1, 3 } / (64 * y:sym_size(3) - 1)
  end), nil
  check.at_most(memory.peak_of(function() result = variance(x) end), idiv(x:numel() * 4, 8), "the peak")
  check.lists(result:totable(), x:to "cpu":var { 1, 3 }:totable(), 1e-6)
end

function suite.test_an_n_body_step_holds_nothing_for_each_pair()
  local count = device.scaled(4000, 256)
  local function pull(on, by)
    local offset = by:unsqueeze(1) - on:unsqueeze(2)
    local inverse = ((offset * offset):sum(3, { keepdim = true }) + 0.01):rsqrt()
    return (offset * (inverse * inverse * inverse)):sum(2)
  end
  local position, force = device.rand { count, 3 }, nil
  local peak = memory.peak_of(function() force = tide.compile(pull)(position, position) end)
  check.at_most(peak, count * 1600, "the peak") -- 32 MB for 20,000 bodies
  position = position:to "cpu"
  check.lists(force[1]:totable(), pull(position[{ { 1, 1 } }], position)[1]:totable(), count * 1e-5)
end

function suite.test_a_trace_of_10000_ops_runs()
  lu.skipIf(not device.is_cpu, "it makes too many kernels for a device")
  local count_up = tide.compile(function(x)
    for _ = 1, 10000 do
      x = x + 1
    end
    return x
  end)
  check.tensor(count_up(tensor { 0, 1 }), { 10000, 10001 })
end

function suite.test_an_argument_that_cannot_be_copied_is_an_error()
  local ring, step = {}, tide.compile(function() end)
  ring[1] = ring
  check.fails(function() step(ring) end, "compile", "64")
  check.fails(function() step(setmetatable({ tide.ones(1) }, { __gc = function() end })) end, "finalizer")
end

function suite.test_nan_as_an_argument_is_the_same_key_each_time()
  local step = tide.compile(function(x, options) return x:nan_to_num { nan = 1 } + options.shift end)
  for _ = 1, 3 do
    lu.assertTrue(step(device.ones { 1 }, { shift = 0 / 0 }):isnan():item())
  end
  lu.assertEquals(step:stats().traces, 1)
end

function suite.test_a_dynamic_number_outlasts_the_temporaries_of_earlier_kernels()
  local step = tide.compile(function(x, k) return x:cumsum(1):cumsum(1):cumsum(1) * k end, { dynamic = { 2 } })
  check.tensor(step(device.ones { 3 }, 5), { 5, 20, 50 })
end

return suite
