-- tide.profile. Counts and bytes are exact; of times, only that they add up is checked.
local lu = require "luaunit"
local tide = require "tide"
local check = require "support.check"
local device = require "support.device"

local suite = {}

local function by_name(rows)
  local found = {}
  for _, row in ipairs(rows) do
    found[row.name] = { row.calls, row.bytes }
  end
  return found
end

local function here(offset)
  local caller = debug.getinfo(2)
  return ("%s:%d"):format(caller.short_src, caller.currentline + offset)
end

function suite.test_operators_indexing_and_methods_are_counted_by_op_and_by_line()
  local x, first, second = device.ones { 4, 256 }, here(3), here(4)
  local report, a, b = tide.profile(function(count)
    for _ = 1, count do
      local y = (x + x):exp()
      y[1] = y[2]
    end
    return "a", nil
  end, 3)
  lu.assertEquals({ a, b, report.bytes }, { "a", nil, 6 * 4096 })
  lu.assertEquals(by_name(report.ops),
    { add = { 3, 3 * 4096 }, exp = { 3, 3 * 4096 }, index = { 3, 0 }, assignment = { 3, 0 } })
  lu.assertEquals(by_name(report.lines), { [first] = { 6, 6 * 4096 }, [second] = { 6, 0 } })
  lu.assertStrMatches(tostring(report),
    ".*24.0 KiB allocated.*\nexp +3 .* 12.0 KiB\n.*test_profile.lua:%d+ +6 .* 24.0 KiB  %a+, %a+.*")
end

function suite.test_a_backward_pass_is_split_by_op_and_nothing_counts_twice()
  local layer, x = tide.nn.Linear(8, 8, { device = device.name }), device.ones { 2, 8 }
  local forward, backward = here(2), here(3)
  local report = tide.profile(function()
    local loss = layer(x):tanh():sum()
    loss:backward()
    tide.grad(function(y) return (y:sin():sum()) end)(x)
  end)
  local ops, lines, seconds, bytes = by_name(report.ops), by_name(report.lines), 0, 0
  lu.assertEquals({ ops["backward of tanh"], ops["backward of sin"], ops.backward[1] }, { { 1, 64 }, { 1, 64 }, 1 })
  lu.assertTrue(ops["backward of matmul"][2] >= 256 and lines[backward][2] >= 256 and lines[forward][2] >= 128)
  for _, row in ipairs(report.ops) do
    lu.assertTrue(row.seconds >= -1e-9 and row.bytes >= 0, row.name)
    seconds, bytes = seconds + row.seconds, bytes + row.bytes
  end
  check.at_most(seconds, report.seconds + 1e-9)
  check.at_most(bytes, report.bytes)
end

function suite.test_a_compiled_call_is_one_op_and_its_tracing_is_apart()
  local step, name = tide.compile(function(x) return (x:exp() + 1) end), ("compiled function (%s)"):format(here(0))
  local x = device.ones { 256 }
  local ops = by_name(tide.profile(function()
    for _ = 1, 4 do
      step(x)
    end
  end).ops)
  lu.assertEquals({ ops[name], ops[name .. " with tracing"][1], ops.exp }, { { 3, 3 * 1024 }, 1, nil })
  check.tensor(select(2, tide.profile(step, device.zeros { 1 })), { 2 })
end

function suite.test_ops_in_coroutines_and_ops_that_fail_are_counted()
  local x = device.ones { 2 }
  local resume = coroutine.wrap(function() check.use(-x) end)
  local ops = by_name(tide.profile(function()
    resume()
    pcall(x.sum, x, 0)
  end).ops)
  lu.assertEquals(ops, { neg = { 1, 8 }, sum = { 1, 0 } })
end

function suite.test_the_peak_is_the_functions_own_and_the_scripts_is_kept()
  device.zeros { 1024, 1024 }:free()
  collectgarbage()
  local peak, live = tide.memory(device.name).peak,
    tide.memory().live + (device.is_cpu and 0 or tide.memory(device.name).live)
  local report = tide.profile(function()
    device.zeros { 1024 }:free()
    device.zeros { 512 }:free()
  end)
  lu.assertEquals({ report.peak, tide.memory(device.name).peak }, { live + 4096, peak })
end

function suite.test_an_error_passes_through_and_ends_the_profile()
  local problem = {}
  lu.assertIs(select(2, pcall(tide.profile, error, problem)), problem)
  check.fails(function() tide.profile(3) end, "profile: ", "function")
  check.fails(function() tide.profile(tide.profile, print) end, "profile: ", "inside another")
  check.fails(function() tide.compile(function() tide.profile(print) end)() end, "profile: ", "compiled function")
  lu.assertStrMatches(tostring(tide.profile(function() end)), "[^\n]*0 B allocated[^\n]*")
end

function suite.test_it_waits_for_the_device_after_each_op()
  lu.skipIf(device.is_cpu, "the CPU has nothing to wait for")
  local x, index = device.ones { 3 }, device.tensor({ 7 }, "int64")
  check.fails(function() tide.profile(function() check.use(x:index_select(1, index)) end) end, "index_select: ")
  tide.synchronize()
end

return suite
