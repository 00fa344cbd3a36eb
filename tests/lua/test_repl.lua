-- The REPL's language and commands, and the flags that it shares with lua. test_terminal.lua has what needs a terminal.
local lu = require "luaunit"
local shell = require "support.shell"

local suite = { cpu_only = true }

local function run(words)
  local command = shell.tide_command()
  lu.skipIf(not command, "there is no tide command beside the module")
  table.insert(words, words.after or 1, command)
  return shell.run(words)
end

--- What some lines print when they are typed, and their errors.
local function typed(...)
  local child = run { "-e", "_PROMPT, _PROMPT2 = '', ''", "-i", input = table.concat({ ... }, "\n") .. "\n" }
  lu.assertEquals(child.status, 0, child.errors)
  return child.output:gsub("\n+$", ""), child.errors
end

local function check_typed(lines, output) lu.assertEquals({ typed(table.concat(lines, "\n")) }, { output, "" }) end

function suite.test_the_last_expression_is_shown_unless_a_semicolon_follows()
  check_typed({ "1 + 1", "a = 2; a * 3, nil", "a = 3 a", "a + 1;", "_", "=_ + 1 -- note", "io.write 'a\\n'", "", ";" },
    "2\n6\tnil\n3\n4\n5\na")
end

function suite.test_locals_outlive_their_line_as_the_same_variables()
  check_typed({
    "local a, b <const> = 1, 10",
    "local function sum() return a + b end",
    "a = 2",
    "sum()",
    "local function bump() a = a + 1 end; bump()",
    "a, rawget(_G, 'a')",
    "local a = a * 100",
    "a, sum()",
    "do local hidden = 1 end for i = 1, 2 do local inner = i end",
    "hidden, inner, i",
  }, "12\n3\tnil\n300\t13\nnil\tnil\tnil")
end

function suite.test_a_compiled_function_follows_the_locals_that_it_closes_over()
  check_typed({
    "local scale, w = 2, tide.ones(1)",
    "local f = tide.compile(function(x) return x * scale + w end)",
    "f(w):item()",
    "scale = 5; w:add_(1);",
    "f(w):item(), f:stats().traces",
  }, "3.0\n12.0\t2")
end

function suite.test_any_statement_may_stand_between_locals()
  check_typed({
    "local s = [[local t = 1 end]] local u = 'do \\' (' --[[ if ]] local v = 1e-3 local w = 0x10",
    "local k = 0 ::again:: k = k + 1 if k < 3 then goto again end local r = k",
    "repeat local z = 1 until z local m = { f = function() return 1 end } while false do end local n",
    "s, u, v, w, r, m.f(), n, t",
    "local p = 1 return p + 1",
    "p",
  }, "local t = 1 end\tdo ' (\t0.001\t16\t3\t1\tnil\tnil\n2\n1")
end

function suite.test_hundreds_of_locals_can_be_alive()
  local lines = {}
  for i = 1, 600 do
    lines[i] = ("local v%d = %d"):format(i, i)
  end
  lines[#lines + 1] = "v1 + v600"
  check_typed(lines, "601")
end

function suite.test_an_error_keeps_what_ran_before_it_and_names_the_users_frames()
  local output, errors = typed("function f(x)", "  return x:sum(0) + 1", "end", "local a = 1; f(tide.ones(1))", "a",
    "1 +* 2")
  lu.assertEquals(output, "1")
  lu.assertEquals(errors, "stdin[1]:2: sum: there is no dim 0: dims count from 1, or from -1 at the end\n" ..
    "  at stdin[1]:2 in f\n  at stdin[2]:1\nunexpected symbol near '*'\n")
end

function suite.test_it_outlives_what_a_user_can_do_to_it()
  local output, errors = typed("error(setmetatable({}, { __tostring = error }))", "error { code = 1 }", "error()",
    "function f() return f() + 1 end f()", "setmetatable({}, { __tostring = function() return 1, error 'late' end })",
    "type, pairs, load, require, table, string, tostring, io = nil", "local x = 40", "x + 2")
  lu.assertEquals(output, "42")
  lu.assertStrMatches(errors, "an error that cannot be shown\n{ code = 1 }\nnil\n.*stack overflow.*late\n")
end

function suite.test_help_outlives_variables_with_the_names_of_luas_own()
  local output, errors = typed("type, table, ipairs = 'cat', { 1, 2 }, nil", "?tide.sum", "tide.cumsum")
  lu.assertEquals(errors, "")
  lu.assertStrMatches(output, "x:sum%(.*Example:.*x:cumsum%(.*")
end

function suite.test_results_and_print_show_the_contents_of_tables()
  check_typed({ "x = tide.ones(2, 1)", "x.shape", "print(x:size(), 'a', nil)", "x:sort(1)" },
    "{ 2, 1 }\n{ 2, 1 }\ta\tnil\n[[1.0],\n [1.0]]\n(float32 [2, 1] cpu)\n[[1],\n [2]]\n(int64 [2, 1] cpu)")
end

function suite.test_tides_own_functions_classes_and_libraries_show_what_they_are()
  lu.assertStrMatches(typed "tide.numel", "x:numel%(%) %-> integer\nalso tide.numel")
  lu.assertStrMatches(typed "nn.ReLU", "nn%.ReLU%(.*")
  lu.assertStrMatches(typed "nn", "nn\n\nLayers and modules\n  Module .*")
  check_typed({ "{ nn.ReLU, nn.Module:extend 'Net' }", "(tide.progress(3))" },
    "{ class ReLU, class Net }\nprogress(0 of 3)")
end

function suite.test_a_syntax_error_is_about_what_was_typed()
  local _, errors = typed("function f(a) a b end", "make it")
  lu.assertEquals(errors, "syntax error near 'b'\nsyntax error near 'it'\n")
end

function suite.test_time_runs_once_and_keeps_its_result_and_locals()
  local output = typed("n = 0", "%time local y = 7; n = n + 1; n * y", "y, _")
  lu.assertStrMatches(output, "[%d.]+ %S+s? ?%(CPU time [%d.]+ %S+%)\n7\n7\t7")
end

function suite.test_timeit_repeats_statements_and_expressions()
  local output, errors = typed("local n = 0", "%timeit -n 20 -r 3 n = n + 1", "n", "%timeit -r 1 n + 1", "%timeit",
    "%tiem 1")
  lu.assertStrMatches(output, ".* per loop %(median of 3 runs of 20 loops; from .*%)\n60\n.*1 run of 10+ loops.*")
  lu.assertStrMatches(errors, "%%timeit takes some code.*there is no %%tiem.*did you mean '%%time'%?\n")
end

function suite.test_profile_takes_a_line()
  lu.assertStrMatches(typed("x = tide.ones(256)", "%profile x:exp()"), ".*\nexp +1 .* 1.00 KiB\n.*\nstdin%[2%]:1 .*")
end

function suite.test_who_lists_tensors_tables_and_models_with_their_memory()
  check_typed({
    "local big = tide.zeros(1024, 256); row = big[1]; gone = tide.ones(3); gone:free(); count = 1",
    "net = nn.Linear(255, 2); pair = { tide.ones(2), { tide.ones(3) } }; pair.again = pair; tide.reset_peak()",
    "who()",
  }, [[
name  what                   device    memory
big   float32 [1024, 256]    cpu     1.00 MiB
row   float32 [256]          cpu     1.00 MiB  shared with big
net   Linear with 2 tensors  cpu     2.00 KiB
pair  table with 2 tensors   cpu         20 B
cpu: 1.00 MiB live, 1.00 MiB at the peak]])
end

function suite.test_a_question_mark_gives_help_on_names_and_values()
  local script = shell.write("documented.lua", "-- Adds them up.\nfunction total(a, b, ...) end")
  local ANSWERS = {
    ["?"] = "Ctrl%-R",
    ["help"] = "Ctrl%-R",
    ["help(tide.exp)"] = "exp%(.*Example:",
    ["help('exp')"] = "exp%(.*Example:",
    ["x:sum(1)?"] = "= tensor %(float32 %[3%] cpu%)",
    ["?y"] = "y = tensor %(float32 %[1%] cpu%)",
    ["?mean"] = "mean = 3",
    ["?sum"] = "sum%(.*Example:",
    ["tide.var?"] = "var%(.*Example:",
    ["?alias"] = "cumsum%(.*Example:",
    ["?x:reshape"] = "reshape%(.*Example:",
    ["?load"] = "tide%.load%(",
    ["?nn.Linear"] = "Linear%(.*Example:",
    ["?net"] = "net = Linear%(3, 4%).*Example:",
    ["?x"] = "x = tensor %(float32 %[2, 3%] cpu%)",
    ["?x + x[1]"] = "= tensor %(float32 %[2, 3%] cpu%)",
    ["?total"] = "total%(a, b, %.%.%.%)\ndefined at .*documented.lua:2\n\nAdds them up%.",
    ["?string.rep"] = "string%.rep is part of Lua",
    ["?cmul"] = "no help on 'cmul'; write x %* y",
    ["?sofmax"] = "See .*softmax",
  }
  local variables = "y, mean = tide.ones(1), 3; local x, alias, net = tide.ones(2, 3), tide.cumsum, nn.Linear(3, 4)"
  local lines = { ("dofile %q; %s"):format(script, variables) }
  for question in pairs(ANSWERS) do
    lines[#lines + 1] = ("io.write('\\1', %q, '\\2')\n%s"):format(question, question)
  end
  local output, errors = typed(table.concat(lines, "\n"))
  lu.assertEquals({ errors, select(2, output:gsub("\1", "")) }, { "", #lines - 1 })
  for question, answer in output:gmatch "\1(.-)\2([^\1]*)" do
    lu.assertNotNil(answer:find(ANSWERS[question]), question .. " gave " .. answer)
  end
end

function suite.test_exit_leaves_unless_it_is_a_variable()
  check_typed({ "quit = 1", "quit", "!echo shell", "exit()", "2" }, "1\nshell")
end

--- Two signals may arrive as one, so they are sent until there is an answer.
function suite.test_a_second_ctrl_c_says_why_a_call_to_c_goes_on()
  local endless = "('GOINGb' .. ('a'):rep(99)):gsub('(%u*)' .. ('a*'):rep(99) .. 'b', print)"
  local script = [[: >log; "$0" -i -e "local _ = $1" >log 2>&1 & trap 'kill -KILL $!' EXIT; trap exit TERM
    until grep -q GOING log; do sleep 0.01; done
    until grep -q Tide log; do kill -INT $! || exit; sleep 0.01; done; cat log]]
  local child = run { "timeout", "120", "sh", "-c", script, endless, after = 6, folder = shell.path "" }
  lu.assertStrContains(child.output, "It will stop when this call to C returns.")
end

function suite.test_a_piped_program_runs_as_under_lua_with_tide_loaded()
  local program = "#!/usr/bin/env tide\nlocal x = tide.ones(2)\n  + 1\nx:add_(1)\nprint(x:sum():item(), nn ~= nil)"
  local child = run { input = program }
  lu.assertEquals(child, { status = 0, output = "6.0\ttrue\n", errors = "" })
  lu.assertEquals(run { input = "" }, { status = 0, output = "", errors = "" })
  child = run { input = "print(1)\nerror 'no'\nprint(2)" }
  lu.assertEquals({ child.status, child.output, child.errors:match "[^\n]*" }, { 1, "1\n", "tide: stdin:2: no" })
end

function suite.test_other_piped_input_runs_as_if_typed_until_an_error()
  lu.assertEquals(run { input = "tide.ones(2):sum():item()\n" }, { status = 0, output = "2.0\n", errors = "" })
  lu.assertEquals(run { input = "local a = 1\r\na + 1\r\nerror 'no'\r\na" },
    { status = 1, output = "2\n", errors = "tide: no\n" })
  lu.assertStrMatches(run { input = "a = 1\n%time a = 2\n" }.output, ".*CPU time.*")
  local child = run { input = "print(1)\nx = = 2\n" }
  lu.assertEquals({ child.status, child.output }, { 1, "" })
  lu.assertStrContains(child.errors, "stdin:2: unexpected symbol")
end

function suite.test_l_requires_modules_and_options_may_touch_their_values()
  local child = run { "-l", "tide", "-lF=tide.nn.functional", "-eprint(F.relu == tide.relu)", input = "print 'unread'" }
  lu.assertEquals(child, { status = 0, output = "true\n", errors = "" })
  lu.assertEquals({ run { "-l" }.status, run { "-l", "no.such" }.status, run { "-iv" }.status }, { 2, 1, 2 })
end

function suite.test_i_prompts_after_the_script_even_if_that_fails()
  local child = run { "-i", shell.write("fails.lua", "x = ...; error 'no'"), "kept", input = "x\nif x then\nend" }
  lu.assertEquals({ child.status, child.output }, { 0, "tide> kept\ntide>  ...> tide> \n" })
  lu.assertStrContains(child.errors, "fails.lua:1: no")
end

function suite.test_capital_e_ignores_the_environment_and_w_turns_warnings_on()
  local code = "warn 'careful'; print(A, package.path:find 'elsewhere' ~= nil)"
  local function with(flag)
    return run { "env", "LUA_INIT=A = 1", "LUA_PATH_5_4=elsewhere", flag, "-e", code, after = 4 }
  end
  lu.assertEquals(with "-W", { status = 0, output = "1\ttrue\n", errors = "Lua warning: careful\n" })
  lu.assertEquals(with "-E", { status = 0, output = "nil\tfalse\n", errors = "" })
end

return suite
