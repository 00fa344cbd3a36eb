-- The flags and exit statuses of the tide command.
local lu = require "luaunit"
local tide = require "tide"
local shell = require "support.shell"

local suite = { cpu_only = true }

local function run(words)
  local command = shell.tide_command()
  lu.skipIf(not command, "there is no tide command beside the module")
  table.insert(words, 1, command)
  return shell.run(words)
end

local function check_output(words, output) lu.assertEquals(run(words), { status = 0, output = output, errors = "" }) end

local function check_failure(words, status, cause)
  local child = run(words)
  lu.assertEquals({ child.status, child.output }, { status, "" })
  lu.assertStrContains(child.errors, cause)
end

function suite.test_a_script_gets_its_arguments_and_the_module()
  local code = '#!/usr/bin/env tide\nprint(require("tide").sum({ 1, 2 }):item(), arg[0], #arg, ...)'
  local script = shell.write("script.lua", code)
  check_output({ script, "a b", "-v" }, ("3.0\t%s\t2\ta b\t-v\n"):format(script))
end

function suite.test_strings_of_code_run_in_order_before_the_script()
  check_output({ "-e", "A = 1", "-e", "A = A + 1", shell.write("script.lua", "print(A)") }, "2\n")
end

function suite.test_a_dash_reads_the_script_from_standard_input()
  check_output({ "-", "x", input = "print(...)" }, "x\n")
end

function suite.test_two_dashes_end_the_options()
  shell.write("-v", "print 'script'")
  check_output({ "--", "-v", folder = shell.path "" }, "script\n")
end

function suite.test_version_and_help_go_to_standard_output()
  local texts = { ["-v"] = tide.version, ["--version"] = tide.version, ["-h"] = "usage:", ["--help"] = "usage:" }
  for flag, text in pairs(texts) do
    local child = run { flag }
    lu.assertEquals({ child.status, child.errors }, { 0, "" })
    lu.assertStrContains(child.output, text)
  end
end

function suite.test_wrong_usage_exits_with_2()
  check_failure({ "--bogus" }, 2, "--bogus")
  check_failure({ "-e" }, 2, "-e")
end

function suite.test_a_failing_script_exits_with_1_and_says_where()
  check_failure({ shell.write("script.lua", '\nrequire("tide").ones(2):sum(3)') }, 1, "script.lua:2: sum: ")
  check_failure({ "-e", "error {}" }, 1, "stack traceback")
  check_failure({ "-e", "x =" }, 1, "(command line):1:")
  check_failure({ shell.path "missing.lua" }, 1, "missing.lua")
end

function suite.test_a_script_may_choose_its_status_while_threads_are_running()
  local code = 'local tide = require "tide"; tide.set_num_threads(3); tide.ones(1 << 20):sum(); os.exit(7, true)'
  lu.assertEquals(run({ "-e", code }).status, 7)
end

function suite.test_lua_init_may_name_a_file_and_yields_to_the_variable_for_this_version()
  lu.skipIf(not shell.tide_command(), "there is no tide command beside the module")
  local setting = "LUA_INIT_5_4=@" .. shell.write("init.lua", "A = 'file'")
  local child = shell.run { "env", setting, "LUA_INIT=A = 1", shell.tide_command(), "-e", "print(A)" }
  lu.assertEquals(child, { status = 0, output = "file\n", errors = "" })
end

function suite.test_an_instruction_set_is_chosen_by_name_and_a_wrong_name_lists_the_right_ones()
  local last = tide.info().isas[#tide.info().isas]
  local function with(name)
    return shell.lua { "-e", "print(require 'tide'.info().isa)", launcher = { "TIDE_ISA=" .. name } }
  end
  lu.assertEquals(with(last).output, last .. "\n")
  lu.assertStrContains(with "z80".errors, "'z80', but this machine runs only " .. table.concat(tide.info().isas, ", "))
end

return suite
