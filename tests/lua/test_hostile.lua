-- Scripts that meddle through metamethods, finalizers and odd arguments get errors or right answers.
local lu = require "luaunit"
local tide = require "tide"
local arrays = require "support.arrays"
local check = require "support.check"
local device = require "support.device"
local dialect = require "support.dialect"
local operators = require "support.operators"
local shell = require "support.shell"

local finalized, pow2 = dialect.finalized, operators.pow2

local suite = { cpu_only = true }

local function trap() error "a metamethod ran" end
local TRAPS = { __index = trap, __len = trap, __pairs = trap, __newindex = trap, __tostring = trap, __eq = trap }

--- Leaves garbage whose finalizer puts `value` in a list.
local function bury(value, zombies) finalized(function() zombies[1] = value end) end

local function trapped(list) return setmetatable(list, TRAPS) end

function suite.test_tables_are_read_raw()
  local x = tide.tensor(trapped { trapped { 1, 2 }, trapped { 3, 4 } }, trapped {})
  check.tensor(x:sum(trapped { 1 }, trapped { keepdim = true }), { { 4, 6 } })
  check.tensor(x[trapped { trapped { 2, 2 }, 1 }], { 3 })
  check.tensor(tide.cat(trapped { x[1], trapped { 5 } }), { 1, 2, 5 })
  check.tensor(tide.scope(function() return trapped { x + 1 } end)[1][1], { 2, 3 })
end

function suite.test_the_metatable_is_out_of_a_scripts_reach()
  lu.assertIsString(getmetatable(tide.ones(1)))
  lu.assertIsString(getmetatable(tide.Generator(1)))
end

function suite.test_other_userdata_is_not_taken_for_a_tensor()
  local x = tide.ones(1)
  for _, impostor in ipairs { io.stdout, tide.Generator(1), debug.upvalueid(trapped, 1) } do
    check.fails(function() x:add(impostor) end, "add", "userdata")
    check.fails(function() tide.free(impostor) end, "free", "tensor")
    check.fails(function() debug.getmetatable(x).__len(impostor) end, "userdata")
  end
end

function suite.test_a_list_that_shares_its_sublists_cannot_stand_for_endless_work()
  local list = {}
  for _ = 1, 15 do
    local inner = list
    list = arrays.list(100, function() return inner end)
  end
  check.fails(function() tide.tensor(list) end, "tensor", "2^27")
end

function suite.test_a_huge_broadcast_view_is_answered_or_refused_at_once()
  local function huge(value, dtype) return tide.tensor(value, { dtype = dtype }):expand(2 ^ 50) end
  local x, index, mask = huge(1, "float32"), huge(2, "int64"), huge(true, "bool")
  check.fails(function() return x[mask] end, "out of memory")
  check.fails(function() return x:unsqueeze(2)[mask] end, "out of memory")
  check.fails(function() x:histogram(3) end, "histogram", "out of memory")
  check.fails(function() index:one_hot() end, "one_hot", "out of memory")
  check.fails(function() x:median() end, "median", "out of memory")
  local tracked = (tide.ones(1):requires_grad_() * 2):expand(3 * 2 ^ 60)
  check.fails(function() tracked:zero_() end, "overlaps itself")
  check.form(tide.zeros(2, 0)[index], "float32", { pow2(50), 0 })
end

-- Runs `action` while a finalizer calls `meddle` in every cycle of the collector.
local function with_finalizer(meddle, action)
  local running, calls = true, 0
  local function arm()
    finalized(function()
      if not running then return end
      calls = calls + 1
      arm()
      meddle()
    end)
  end
  dialect.set_collector_mode "generational"
  arm()
  local ok, problem = pcall(function()
    while calls < 30 do
      action()
    end
  end)
  running = false
  assert(ok, problem)
end

local READERS = {
  totable = function(x) return x:totable()[200][20] == 7 end,
  tostring = function(x) return not tostring(x):find "9" end,
  tobytes = function(x) return x.T:tobytes() == ("\7"):rep(4000) end,
  add = function(x) return (x + x):get(-1, -1) == 14 end,
  stack = function(x) return tide.stack({ x, x }):get(2, -1, -1) == 7 end,
  unbind = function(x) return x:unbind()[200]:get(-1) == 7 end,
  split = function(x) return x:split({ 1, 199 })[2]:get(-1, -1) == 7 end,
  meshgrid = function(x) return select(2, tide.meshgrid({ 1, 2 }, x[1], x[2])):get(-1, -1, -1) == 7 end,
  brackets = function(x) return x[{ x[1], x[2] }]:get(-1) == 7 end,
  scatter = function(x) return x:scatter(1, x, x):get(7, -1) == 7 end,
  unique = function(x) return x:unique { return_inverse = true, return_counts = true }:item() == 7 end,
  histogram = function(x) return x:histogram({ 6, 8 }, { weights = x }):item() == 28000 end,
  broadcast_tensors = function(x) return select(3, tide.broadcast_tensors(x, 1, x)):get(-1, -1) == 7 end,
}

for name, reads_sevens in pairs(READERS) do
  suite[("test_a_finalizer_that_frees_the_input_of_%s_cannot_corrupt_it"):format(name)] = function()
    local x
    local function meddle()
      if x then x:free() end
      tide.full({ 200, 20 }, 9, { dtype = "uint8" }):free()
      tide.empty_cache()
    end
    with_finalizer(meddle, function()
      x = tide.full({ 200, 20 }, 7, { dtype = "uint8" })
      local ok, answer = pcall(reads_sevens, x)
      lu.assertTrue(answer == true or (not ok and answer:find "freed" ~= nil), answer)
    end)
  end
end

function suite.test_a_finalizer_that_empties_a_list_cannot_corrupt_a_join()
  local parts = {}
  local function meddle()
    for i = #parts, 2, -1 do
      parts[i] = nil
    end
  end
  with_finalizer(meddle, function()
    parts = arrays.list(50, function() return { 1 } end)
    local ok, got = pcall(tide.cat, parts)
    lu.assertTrue(ok and got:sum():item() == #got or not ok and got:find "cat: " ~= nil)
  end)
end

function suite.test_a_resurrected_tensor_is_freed_not_dangling()
  local zombies = {}
  bury(tide.ones(4), zombies)
  collectgarbage()
  check.fails(function() zombies[1]:sum() end, "freed")
end

function suite.test_finalizers_may_call_in_while_the_state_closes()
  local code = dialect.FINALIZED .. [[
    local tide, x, generator
    EARLY = finalized(function()
      pcall(tide.ones, 3) pcall(tostring, x) pcall(tide.rand, { 3, generator = generator }) pcall(tide.memory)
      pcall(tide.scope, tide.Generator, 1)
      io.write "early"
    end)
    tide = require "tide"
    x, generator = tide.ones(3), tide.Generator(1)
    LATE = finalized(function() io.write(("%g "):format((x + 1):sum():item())) end)]]
  lu.assertEquals(shell.lua { "-e", code }, { status = 0, output = "6 early", errors = "" })
end

function suite.test_a_finalizer_that_collects_while_the_state_closes_cannot_shut_tide_down_under_a_call()
  local code = dialect.FINALIZED .. [[
    local tide = require "tide"
    LATE = finalized(function()
      io.write(("%g"):format(tide.compile(function(x) collectgarbage() return x * 2 end)(tide.ones(1)):item()))
    end)]]
  lu.assertEquals(shell.lua { "-e", code }, { status = 0, output = "2", errors = "" })
end

function suite.test_a_finalizer_may_free_the_arguments_and_the_traces_of_a_call()
  local x
  local double = tide.compile(function(y) return { y * 2, y:sym_size(1) }, y + y end)
  local function meddle()
    if x then x:free() end
    double:reset()
    double(tide.ones(2, 2))
  end
  with_finalizer(meddle, function()
    x = tide.full({ 200 }, 7)
    local ok, got = pcall(double, x)
    lu.assertTrue(ok and got[1]:get(-1) == 14 and got[2] == 200 or not ok and got:find "freed" ~= nil)
  end)
end

function suite.test_what_a_finalizer_does_is_no_part_of_a_trace()
  local count, outcome = tide.zeros(1), {}
  local double = tide.compile(function(x)
    finalized(function() outcome.ok, outcome.message = pcall(count.add_, count, 1) end)
    collectgarbage()
    return x * 2
  end)
  check.tensor(double(double(tide.ones(1))), { 4 })
  check.tensor(count, { 0 })
  lu.assertStrContains(outcome.message, "a finalizer cannot use tensors during a trace")
end

function suite.test_a_compiled_function_may_reset_itself_while_it_is_traced()
  local box = {}
  box.scale = tide.compile(function(x, n)
    if n % 10 == 0 then box.scale:reset() end
    return x * n
  end)
  for n = 1, 45 do
    check.tensor(box.scale(tide.ones(1), n), { n })
  end
end

function suite.test_a_resurrected_compiled_function_is_an_error_to_call()
  local zombies = {}
  bury(tide.compile(tide.exp), zombies)
  collectgarbage()
  check.fails(function() zombies[1](tide.ones(1)) end, "has been collected")
end

function suite.test_a_dim_may_be_collected_while_it_is_in_use()
  local function bury_dim(zombies)
    local dim = tide.infer(tide.exp, tide.spec { "N" })[1][1]
    for _ = 1, 50 do -- these are finalized in between
      finalized(check.use)
    end
    bury(dim, zombies)
  end
  local pause, speed = collectgarbage("setpause", 100), collectgarbage("setstepmul", 4)
  if not dialect.is_luajit then collectgarbage("incremental", 0, 0, 1) end
  for turn = 1, 6 do
    local zombies = {}
    collectgarbage()
    bury_dim(zombies)
    while not zombies[1] do
      collectgarbage "step"
    end
    repeat
      local ok, got = pcall(function()
        return turn % 2 == 0 and tide.evaluate(zombies[1], { N = 3 }) or tostring(zombies[1] + 1)
      end)
      lu.assertTrue(got == 3 or got == "N + 1" or not ok and got:find "symbolic dim" ~= nil)
    until not ok
  end
  collectgarbage("setpause", pause)
  collectgarbage("setstepmul", speed)
  if not dialect.is_luajit then collectgarbage("incremental", 0, 0, 13) end
end

function suite.test_a_hook_of_the_hosts_stays_and_may_use_tensors()
  local count, x = 0, tide.tensor { 1, 2 }
  local function hook() check.use(x + 1) end
  local double, counting = tide.compile(function(y) return y * 2 end), tide.compile(function() count = count + 1 end)
  debug.sethook(hook, "crl")
  local result, text, ok = double(tide.tensor { { 3 } }), double:explain(tide.ones(1, 1)), pcall(counting)
  local after = debug.gethook()
  debug.sethook()
  check.tensor(result, { { 6 } })
  lu.assertStrContains(text, "tensor 1: float32 [A, B]")
  lu.assertEquals({ after, ok, count }, { hook, false, 0 })
end

function suite.test_a_coroutine_may_run_inside_a_trace_and_outlive_it()
  local box = {}
  local double = tide.compile(function(x)
    box.resume = coroutine.wrap(function() return coroutine.yield(x * 2) + 1 end)
    return box.resume()
  end)
  check.tensor(double(tide.ones(1)), { 2 })
  check.tensor(box.resume(tide.ones(1)), { 2 })
end

function suite.test_a_compiled_function_takes_and_gives_thousands_of_values()
  local x = tide.ones(1)
  local spread = tide.compile(function(...)
    local given = { ... }
    return table.unpack(arrays.list(2 * #given, function(i) return i % 2 == 0 and x[1] or given[1]:sym_size(1) + i end))
  end)
  local count = dialect.is_luajit and 1000 or 2000 -- where a C function has 8,000 slots
  local results = { spread(table.unpack(arrays.list(count, function() return x end))) }
  lu.assertEquals({ #results, results[2 * count - 1], results[2 * count]:item() }, { 2 * count, 2 * count, 1 })
  lu.assertErrorMsgContains("stack overflow", tide.compile(function()
    local function endless(y) return endless(y) + 1 end
    return endless(x)
  end))
end

function suite.test_endless_recursion_through_backward_passes_is_an_error()
  local copy
  local function walk() copy(tide.ones(1):requires_grad_()):backward() end
  copy = tide.custom_gradient(tide.clone, function() tide.enable_grad(walk) end)
  lu.assertErrorMsgContains("in a custom gradient", walk)
  check.tensor(tide.grad(tide.square)(3), 6)
end

function suite.test_endless_recursion_through_any_callback_is_an_error()
  local x = tide.ones(1)
  for _, caller in ipairs { tide.tree_map, tide.scope, tide.no_grad, function(fn) return tide.grad(fn)(x) end } do
    local function again() return (caller(again, x)) end
    lu.assertErrorMsgContains("C stack overflow", again)
  end
end

function suite.test_a_custom_gradient_lets_go_of_its_function_with_its_result()
  local watched = setmetatable({}, { __mode = "k" })
  local function use_one()
    local table_of_slopes = tide.ones(1)
    watched[table_of_slopes] = true
    tide.custom_gradient(tide.clone, function() return table_of_slopes end)(tide.ones(1):requires_grad_())
  end
  use_one()
  for _ = 1, 3 do
    collectgarbage()
  end
  lu.assertNil(next(watched))
end

function suite.test_endless_tables_are_refused_on_the_way_in_and_out_of_a_trace()
  local cycle, shared = {}, arrays.list(5000, function() return true end)
  cycle[1] = cycle
  local wide = arrays.list(5000, function() return shared end)
  for problem, value in pairs { ["contain themselves"] = cycle, ["too many values"] = wide } do
    check.fails(function() tide.compile(check.use)(value) end, problem)
    check.fails(function() tide.compile(function() return value end)() end, problem)
  end
  check.fails(function() tide.infer(check.use, cycle) end, "contain themselves")
  check.fails(function() tide.compile(check.use)(setmetatable({}, { __gc = check.use })) end, "finalizer")
end

function suite.test_a_compiled_call_that_runs_out_of_memory_can_be_made_again()
  local x, limit = tide.ones(pow2(16)), tide.memory().limit
  local run = tide.compile(function(y) return (y * 2):cumsum(1):flip() end)
  collectgarbage()
  tide.set_memory_limit(tide.memory().live + 1000)
  check.fails(function() run(x) end, "out of memory")
  tide.set_memory_limit(limit)
  lu.assertEquals(run(x):get(1), pow2(17))
end

function suite.test_compiled_functions_may_be_used_while_the_state_closes()
  local code = dialect.FINALIZED .. [[
    local tide, double, dim
    EARLY = finalized(function()
      pcall(double, 1) pcall(double.reset, double) pcall(tide.infer, print) pcall(tostring, dim)
      io.write "early"
    end)
    tide = require "tide"
    local weight = tide.ones(3)
    double, dim = tide.compile(function(x) return weight * x end), tide.infer(tide.exp, tide.spec { "N" })[1][1]
    LATE = finalized(function() io.write(("%g "):format(double(2):sum():item())) end)]]
  lu.assertEquals(shell.lua { "-e", code }, { status = 0, output = "6 early", errors = "" })
  local leaving = code .. " tide.compile(function(x) os.exit(x:exp().ndim, true) end)(weight)"
  lu.assertEquals(shell.lua { "-e", leaving }, { status = 1, output = "early", errors = "" })
end

function suite.test_a_call_may_have_any_number_of_symbols_as_operands()
  local power = tide.compile(function(n)
    return tide.einsum((","):rep(11) .. "->", table.unpack(arrays.list(12, function() return n end)))
  end, { dynamic = { 1 } })
  check.tensor(power(2), 4096)
end

function suite.test_a_finalizer_may_explain_a_function_that_is_being_explained()
  local double, x = tide.compile(function(y) return y * 2 end), tide.ones(2)
  local wanted = double:explain(x)
  with_finalizer(function() double:explain(tide.ones(2, 2)) end,
    function() lu.assertEquals(double:explain(x), wanted) end)
end

function suite.test_any_arguments_give_a_result_or_an_error_that_names_the_function()
  local names, freed = {}, tide.ones(1)
  for name, value in pairs(tide) do
    local changes_state = name:find "^set_" or name == "free" or name == "scope" or name == "load"
    if type(value) == "function" and not changes_state then names[#names + 1] = name end
  end
  table.sort(names)
  freed:free()
  local values = { 0, 1, 2, -1, 0.5, 0 / 0, math.maxinteger, math.mininteger, true, "int8", "", check.use, freed }
  local more = { {}, { 1, 2 }, { -1, 0 }, { { true } }, { dim = 1 }, { dtype = "bool" }, { math.maxinteger, 0 } }
  local tensors = { tide.ones(2, 3), tide.ones(0, 2), tide.tensor(1, { dtype = "int64" }), tide.ones(2):gt(0) }
  table.move(more, 1, #more, #values + 1, values)
  table.move(tensors, 1, #tensors, #values + 1, values)
  local roll = arrays.dice(1)
  for _, name in ipairs(names) do
    for _ = 1, device.trials(200) do
      local arguments = arrays.list(4, function() return values[roll(#values + 1)] end)
      if roll(2) == 1 then arguments[1] = tensors[roll(#tensors)] end
      local ok, message = pcall(tide[name], table.unpack(arguments, 1, roll(5) - 1))
      if not ok then lu.assertStrContains(message, name .. ": ") end
    end
  end
end

return suite
