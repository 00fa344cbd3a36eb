-- The REPL on a pseudo-terminal: editing, history, completion, pastes and Ctrl-C.
local lu = require "luaunit"
local shell = require "support.shell"
local terminal = require "support.terminal"

local suite = { cpu_only = true }

local UP, DOWN, LEFT, CONTROL_C, CONTROL_R = "\27[A", "\27[B", "\27[D", "\3", "\18"

local function with_editor(options, talk)
  terminal.with(options, function(session)
    lu.skipIf(not session.greeting_bytes:find "\27%[%?2004h", "this build has no line editor; install libedit-dev")
    talk(session)
  end)
end

local function pasted(text) return "\27[200~" .. text .. "\27[201~" end

--- Tab is the last key, since one with more behind it counts as pasted.
local function complete(session, typed, completed)
  session:press(typed .. "\t")
  return session:await(completed)
end

--- Gives what the last of an input's lines prints.
local function enter_lines(session, keys, last_line)
  session:press(keys .. "\r")
  session:await(last_line)
  return (session:finish()):match "[^\n]*$"
end

local function cancel(session)
  session:press(CONTROL_C)
  session:await "^C"
  session:finish()
end

function suite.test_it_starts_with_tide_and_nn_and_remembers_the_last_result()
  terminal.with({}, function(session)
    lu.assertStrMatches(session.greeting, "Tide %d.*Type %? for help.*")
    lu.assertEquals(session:enter "tide.ones(2):sum()", "2.0 (float32 [] cpu)")
    lu.assertEquals(session:enter "_:item() + 1", "3.0")
    lu.assertEquals(session:enter "nn.Linear(3, 4)", "Linear(3, 4)")
  end)
end

function suite.test_an_unfinished_input_asks_for_more_and_ctrl_c_drops_it()
  for _, variables in ipairs { "", "TERM=dumb" } do
    terminal.with({ variables = variables }, function(session)
      for _, line in ipairs { "local function twice(x)", "return 2 *", "x" } do
        session:press(line .. "\r")
        session:await "...> "
      end
      session:enter "end"
      session:press "twice = {\r"
      session:await "...> "
      cancel(session)
      session:press "twice = nil"
      session:await "nil"
      cancel(session)
      lu.assertEquals(session:enter "twice(21)", "42")
    end)
  end
end

function suite.test_tab_completes_variables_fields_and_methods()
  with_editor({}, function(session)
    session:enter "local weights, net = tide.ones(2, 3), nn.Sequential { nn.Linear(3, 4) }"
    complete(session, "weig", "weights")
    complete(session, ":nume", "numel")
    lu.assertEquals(session:enter "()", "6")
    complete(session, "weights:sum():ite", "item")
    lu.assertEquals(session:enter "()", "6.0")
    complete(session, "net[1].wei", "weight")
    complete(session, ".sh", "shape")
    lu.assertEquals(session:enter "", "{ 4, 3 }")
    complete(session, "opt = tide.opt", "optim")
    complete(session, ".SG", "SGD")
    complete(session, "(net:param", "parameters")
    session:enter "(), { lr = 1 })"
    local OTHERS = { ["opt:zer"] = "zero_grad", ["%prof"] = "%profile", ["string.ups"] = "\7", ["whi"] = "while" }
    for typed, completed in pairs(OTHERS) do
      complete(session, typed, completed)
      cancel(session)
    end
  end)
end

function suite.test_tab_lists_the_choices_and_completes_paths()
  shell.write("measurements é.csv", "1,2\n")
  with_editor({}, function(session)
    session:enter "x = tide.ones(1)"
    local listing = complete(session, "x:arg", "tide> x:arg")
    lu.assertStrContains(listing, "\nargmax   argmin   argsort\n")
    cancel(session)
    lu.assertNotStrContains(complete(session, "x.", "tide> x."), "sum")
    cancel(session)
    complete(session, 'tide.load "measu', "measurements é.csv")
    lu.assertStrContains(session:enter '"', "[[1.0, 2.0]]")
  end)
end

function suite.test_completion_runs_none_of_the_users_code()
  with_editor({}, function(session)
    session:enter "runs = 0; function count() runs = runs + 1; return { field = 1 } end"
    session:enter "trap = setmetatable({}, { __index = count, __pairs = count, __len = count, __eq = count })"
    for _, typed in ipairs { "trap.a.fie", "count().fie", "trap[1]:fie", "trap[count()].fie" } do
      complete(session, typed, "\7")
      cancel(session)
    end
    lu.assertEquals(session:enter "runs", "0")
  end)
end

function suite.test_history_lasts_across_runs_and_is_private()
  local options = { history = shell.path "history" }
  with_editor(options, function(session)
    session:enter '#"a\\n"'
    session:press "10 +\r"
    session:await "...> "
    session:enter "20"
    session:enter "7 * 6"
  end)
  lu.assertEquals(shell.run { "stat", "-c%a", options.history }.output, "600\n")
  with_editor(options, function(session)
    lu.assertEquals(session:enter(UP), "42")
    lu.assertEquals(enter_lines(session, UP .. UP, "20"), "30")
    lu.assertEquals(session:enter("#" .. UP), "2")
    lu.assertEquals(session:enter("7" .. UP .. DOWN), "7")
    lu.assertEquals(enter_lines(session, "10" .. UP .. LEFT .. UP .. "5", "20"), "170")
  end)
end

function suite.test_a_long_history_is_cut_to_its_newest_entries()
  local path = shell.write("long history", ("1\n2\n"):rep(6000) .. "40 + 2\n")
  with_editor({ history = path }, function(session) lu.assertEquals(session:enter(UP), "42") end)
  lu.assertEquals(select(2, shell.read(path):gsub("\n", "")), 5000)
end

function suite.test_ctrl_r_searches_back_for_plain_text()
  with_editor({ history = shell.write("searched", "({ 3 })[1] * 2\n({ 5 })[1] * 2\n1 + 2\n") }, function(session)
    lu.assertEquals(session:enter(CONTROL_R .. "[1] * 2" .. CONTROL_R), "6")
    lu.assertEquals(session:enter(CONTROL_R .. "+x\127" .. LEFT .. "0"), "12")
    lu.assertEquals(session:enter("8" .. CONTROL_R .. "+\7"), "8")
  end)
end

function suite.test_a_paste_is_one_input_and_its_tabs_do_not_complete()
  with_editor({}, function(session)
    local code =
    'local words = "tide.ze\t"\r\n\t.. "é"\r\nfor _ = 1, 2 do\r\n\twords = words .. "!"\r\nend\r\n#words\r\n'
    lu.assertEquals(enter_lines(session, pasted(code), "#words"), "12")
    lu.assertEquals(session:enter 'select(2, ("tide.ze\t\t"):gsub("\\t", ""))', "2")
  end)
end

function suite.test_a_paste_may_hold_commands_and_the_prompts_of_a_conversation()
  with_editor({}, function(session)
    lu.assertEquals(enter_lines(session, pasted "local a = 6\r%time a = a + 1\ra * 6", "a * 6"), "42")
    lu.assertEquals(enter_lines(session, pasted "tide> a\r7\rtide> b = a +\r ...> 1\rtide> b * 2\r16", "b * 2"), "16")
  end)
end

function suite.test_without_libedit_it_says_so_and_reads_plain_lines()
  with_editor({}, function() end)
  local name = assert(shell.read(shell.tide_command()):match "libedit%.so%.%d+")
  terminal.with({ variables = "LD_LIBRARY_PATH=" .. shell.write(name, ""):match "^(.*)/" }, function(session)
    lu.assertStrContains(session.greeting, "no history or completion, since libedit could not be loaded")
    lu.assertEquals(session:enter "6 * 7", "42")
  end)
  os.remove(shell.path(name))
end

function suite.test_editrc_may_choose_vis_keys()
  with_editor({ variables = "EDITRC=" .. shell.write("vi", "bind -v\n") }, function(session)
    session:press "1 + 23\27"
    session:await "23\b"
    lu.assertEquals(session:enter "x", "3")
    lu.assertEquals(session:enter(UP .. LEFT .. "4"), "43")
  end)
end

function suite.test_utf8_is_edited_by_the_character_in_any_locale()
  with_editor({}, function(session)
    lu.assertEquals(session:enter('"aé日本"' .. LEFT .. "\127" .. LEFT .. "σ"), "aéσ日")
    lu.assertEquals(session:enter '#"a\255b"', "2")
    lu.assertEquals(session:enter "os.setlocale()", "C")
  end)
end

function suite.test_no_color_turns_every_colour_off()
  for variables, has_colour in pairs { [""] = true, ["NO_COLOR=1"] = false, ["TERM=dumb"] = false } do
    terminal.with({ variables = variables }, function(session)
      local bytes = session.greeting_bytes
      for _, line in ipairs { "error 'no'", "?sum" } do
        session:press(line .. "\r")
        session:await "\n"
        bytes = bytes .. select(2, session:finish())
      end
      lu.assertEquals(bytes:find "\27%[[%d;]*m" ~= nil, has_colour, variables)
    end)
  end
end

function suite.test_tensors_and_help_follow_the_terminals_width()
  terminal.with({}, function(session)
    for _, columns in ipairs { 120, 50 } do
      session:enter("!stty cols " .. columns)
      for _, input in ipairs { "tide.range(300)", "?" } do
        local widest = 0
        for line in session:enter(input):gmatch "[^\n]+" do
          widest = math.max(widest, #line)
        end
        lu.assertTrue(widest > columns - 25 and widest < columns, input .. " " .. widest)
      end
    end
  end)
end

-- Each calls go() and then never ends.
local ENDLESS = {
  a_loop = "go() while true do end",
  pcall = "go() while true do pcall(function() while true do end end) end",
  xpcall = "while true do xpcall(function() go() while true do end end, debug.traceback) end",
  a_wrapped_coroutine = "coroutine.wrap(function() go() while true do end end)()",
  nested_coroutines =
  "while true do coroutine.resume(coroutine.create(coroutine.wrap(function() go() repeat until false end))) end",
  an_older_coroutine = "coroutine.resume(older)",
  one_long_op = "go() tide.ones(1, 1):expand(2 ^ 22, 2 ^ 22):std()",
  ops_under_pcall = "go() while true do pcall(tide.std, tide.ones(1, 1):expand(2 ^ 22, 2 ^ 22)) end",
  a_compiled_call = "local f = tide.compile(function(x) return x:sin():sum() end) f(tide.ones(2, 2)) " ..
    "go() f(tide.ones(1, 1):expand(2 ^ 22, 2 ^ 22))",
  a_product = "local a = tide.ones(1, 1):expand(2 ^ 11, 2 ^ 11) go() while true do a:matmul(a) end",
  a_trace = "tide.compile(function(x) go() while true do end end)(tide.ones(1))",
  no_grad = "tide.no_grad(function() go() while true do end end)",
  timeit = "%timeit -n 1000000000000 if not said then said = true go() end",
}

local function interrupt(session, code)
  session:press(code .. "\r")
  session:await "GOING\n"
  session:press(CONTROL_C)
  return (session:finish())
end

for name, code in pairs(ENDLESS) do
  suite["test_ctrl_c_stops_" .. name .. "_and_keeps_the_variables"] = function()
    terminal.with({}, function(session)
      session:enter "function go() print(('going'):upper()) end; local kept = tide.range(3)"
      session:enter "older = coroutine.create(function() go() while true do end end)"
      local answer = interrupt(session, code)
      if name ~= "an_older_coroutine" then lu.assertStrContains(answer, "interrupted") end
      lu.assertEquals(session:enter "kept:sum():item(), tide.is_grad_enabled()", "6\ttrue")
    end)
  end
end

function suite.test_ctrl_c_at_any_moment_keeps_the_variables()
  with_editor({}, function(session)
    session:enter "local kept = 42"
    for turn = 1, 30 do
      session:press(CONTROL_C .. ("kept + %d000\r"):format(turn))
      session:await(turn .. "042\n")
      session:finish()
    end
  end)
end

function suite.test_ctrl_c_keeps_the_locals_of_its_own_line_and_lets_variables_close()
  terminal.with({}, function(session)
    session:enter "closer = setmetatable({}, { __close = function() for i = 1, 1000 do closed = i end end })"
    for _, endless in ipairs { "while true do end", "tide.ones(1, 1):expand(2 ^ 22, 2 ^ 22):std()" } do
      interrupt(session,
        "closed = 0; local n = 5; do local _ <close> = closer; print(('going'):upper()); " .. endless .. " end")
      lu.assertEquals(session:enter "n, closed", "5\t1000")
    end
  end)
end

function suite.test_ctrl_c_in_a_script_leads_to_the_prompt_only_with_i()
  local script = shell.write("endless.lua", "x = 42 print 'GOING' while true do end")
  terminal.with({ arguments = "-i " .. script, is_script = true }, function(session)
    session:await "GOING\n"
    session:press(CONTROL_C)
    lu.assertStrContains(session:finish(), "endless.lua:1: interrupted")
    lu.assertEquals(session:enter "x", "42")
  end)
  terminal.with({ arguments = script, is_script = true }, function(session)
    session:await "GOING\n"
    session:press(CONTROL_C)
    lu.assertEquals(session:ending(), 130)
  end)
end

function suite.test_a_signal_at_the_prompt_leaves_the_terminal_as_it_was()
  local wrapper = shell.write("wrapper", 'stty -g >before; sh -c \'echo $$ >pid; exec "$0"\' "$1"; stty -g >after')
  with_editor({ under = "sh " .. wrapper }, function(session)
    shell.run { "sh", "-c", "kill -TERM $(cat pid)", folder = shell.path "" }
    session:ending()
    lu.assertEquals(shell.read(shell.path "after"), shell.read(shell.path "before"))
  end)
end

function suite.test_the_line_is_drawn_again_when_the_window_changes()
  with_editor({}, function(session)
    local process = session:enter "io.open '/proc/self/stat':read 'n'"
    session:press "40 + 2"
    session:await "40 + 2"
    shell.run { "sh", "-c", 'kill -WINCH "$0"', process }
    session:await "tide> 40 + 2"
    lu.assertEquals(session:enter "", "42")
  end)
end

return suite
