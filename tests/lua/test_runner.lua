-- The runner itself, on made-up suites in a scratch copy, and the helpers that every suite trusts.
local lu = require "luaunit"
local arrays = require "support.arrays"
local check = require "support.check"
local device = require "support.device"
local dtypes = require "support.dtypes"
local operators = require "support.operators"
local shell = require "support.shell"

local pow2 = operators.pow2

local suite = { cpu_only = true }

local PASSES = "return { test_it = function() end }"
local SKIPS = 'return { test_it = function() require("luaunit").skip "there is no moon" end }'
local copies = 0

-- Runs a copy of the runner from another folder. Gives its status, its last line and all of its output.
local function run(suites, ...)
  copies = copies + 1
  local source, copy = arg[0]:match "^(.*)/" or ".", "runner " .. copies
  shell.run { "mkdir", "-p", shell.path(copy .. "/lua") }
  shell.run { "cp", source .. "/run.lua", shell.path(copy) }
  shell.run { "cp", "-R", source .. "/lua/support", shell.path(copy .. "/lua") }
  for name, code in pairs(suites) do
    shell.write(("%s/lua/test_%s.lua"):format(copy, name), code)
  end
  local child = shell.lua { folder = shell.path "", copy .. "/run.lua", ... }
  return child.status, child.output:match "([^\n]*)\n$", child.output
end

local function check_run(status, last_line, ...)
  local got_status, got_line, output = run(...)
  lu.assertEquals({ got_status, got_line }, { status, last_line }, output)
  return output
end

function suite.test_it_finds_every_suite_unless_some_are_named()
  check_run(0, "2 passed, 0 failed, 0 skipped", { a = PASSES, b = PASSES })
  check_run(0, "1 passed, 0 failed, 0 skipped", { a = PASSES, b = "error()" }, "--device", "cpu", "a")
end

function suite.test_no_tests_is_a_failure()
  check_run(1, "0 passed, 0 failed, 0 skipped", {})
  check_run(1, "0 passed, 0 failed, 1 skipped", { a = SKIPS })
end

function suite.test_256_failures_are_a_failure()
  local code = 'local t = {}; for i = 1, 256 do t["test_" .. i] = require("luaunit").fail end; return t'
  check_run(1, "1 passed, 256 failed, 0 skipped", { a = code, b = PASSES })
end

function suite.test_an_error_of_any_type_fails_the_test()
  check_run(1, "0 passed, 2 failed, 0 skipped", { a = "return { test_a = function() error {} end, test_b = error }" })
end

function suite.test_a_suite_that_does_not_load_is_a_failure()
  for _, code in ipairs { "return {", "error 'no'", "", "return {}", "return { test_a = print, tset_b = print }" } do
    lu.assertStrContains(check_run(1, "1 passed, 1 failed, 0 skipped", { a = code, b = PASSES }), "does not load")
  end
  check_run(1, "0 passed, 1 failed, 0 skipped", { a = PASSES }, "missing")
end

function suite.test_a_skip_prints_its_reason()
  local output = check_run(0, "1 passed, 0 failed, 1 skipped", { a = SKIPS, b = PASSES })
  lu.assertStrContains(output, "SKIP a.test_it: there is no moon")
end

function suite.test_an_unusable_device_or_an_unknown_flag_is_a_failure()
  check_run(1, "0 passed, 1 failed, 0 skipped", { a = PASSES }, "--device", "abacus")
  lu.assertEquals(run({ a = PASSES }, "--devise", "cpu"), 2)
end

function suite.test_suites_for_the_cpu_are_left_out_on_another_device()
  local pretend = 'require("support.device").is_cpu = false; ' .. PASSES
  check_run(0, "1 passed, 0 failed, 0 skipped", { a = pretend, b = "return { cpu_only = true, test_it = error }" })
end

function suite.test_settings_do_not_carry_over_to_the_next_test()
  local code = [[local tide = require "tide"
    return { test_a = function() tide.set_default_dtype "float64" end,
             test_b = function() assert(tide.get_default_dtype() == "float32") end }]]
  check_run(0, "2 passed, 0 failed, 0 skipped", { a = code })
end

function suite.test_it_closes_the_state_as_it_exits()
  local code = 'KEPT = require("support.dialect").finalized(function() print "closed" end); ' .. PASSES
  check_run(0, "closed", { a = code })
end

function suite.test_a_sample_reaches_every_entry_of_every_axis()
  local axes, seen, count = { dtypes.all, arrays.layouts, { 1, 2, 3, 4 } }, {}, 0
  for turn = 1, 5 do
    for _, case in ipairs(device.sample(axes, 2, turn)) do
      for _, entry in ipairs(case) do
        count, seen[entry] = count + (seen[entry] and 0 or 1), true
      end
    end
  end
  lu.assertEquals({ count, #device.product(axes) }, { 18, 160 })
end

function suite.test_the_checks_can_fail()
  for _, pair in ipairs { { 1, 3 }, { 0 / 0, 1 }, { 1, 0 / 0 }, { 1, 1 / 0 }, { 1 / 0, 1 } } do
    lu.assertError(check.lists, { pair[1] }, { pair[2] }, 1)
  end
  lu.assertError(check.lists, { pow2(60) }, { pow2(60) + 1 })
  lu.assertError(check.lists, { 1, 2 }, { 1 })
  lu.assertError(check.tensor, device.ones { 1 }, 1)
  lu.assertError(check.tensor, device.ones { 1 }, { 1 }, "float64")
  lu.assertError(check.fails, function() end)
  lu.assertError(check.fails, function() error("no line", 0) end)
  lu.assertError(check.fails, function() error "one cause" end, "another")
end

return suite
