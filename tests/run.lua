-- Runs the suites in tests/lua, or in another folder. A suite is a file test_NAME.lua that returns a table of
-- test_* functions, and that sets `cpu_only = true` there if no other device has a part in it.
--
-- The tests assert and skip with LuaUnit, but are called and counted here: LuaUnit 3.4's own runner reports success
-- when it finds no tests, and its exit status wraps round to 0 at 256 failures.
local USAGE = "usage: tide tests/run.lua [--device NAME] [--folder FOLDER] [SUITE...]"

local folder = (arg[0]:match "^(.*)/" or ".") .. "/lua"
package.path = folder .. "/?.lua;" .. package.path

local lu = require "luaunit"
local tide = require "tide"
local dialect = require "support.dialect" -- first, since it chooses the globals of the others
local device = require "support.device"
local shell = require "support.shell"

local counts = { passed = 0, failed = 0, skipped = 0 }

local function record(outcome, name, detail)
  counts[outcome] = counts[outcome] + 1
  if outcome ~= "passed" then print(("%s %s: %s"):format(outcome == "failed" and "FAIL" or "SKIP", name, detail)) end
end

local function parse(words)
  local device_name, names, i = "cpu", {}, 1
  while words[i] do
    if words[i] == "--device" and words[i + 1] then
      device_name, i = words[i + 1], i + 1
    elseif words[i] == "--folder" and words[i + 1] then
      folder, i = words[i + 1], i + 1
    elseif words[i]:find "^%-" then
      io.stderr:write(USAGE, "\n")
      os.exit(2, true)
    else
      names[#names + 1] = words[i]
    end
    i = i + 1
  end
  return device_name, names
end

local function find_suites()
  local names = {}
  for file in shell.run({ "ls", folder }).output:gmatch "[^\n]+" do
    names[#names + 1] = file:match "^test_(.+)%.lua$"
  end
  table.sort(names)
  return names
end

local function load_suite(name)
  local suite, tests = assert(dialect.loadfile(("%s/test_%s.lua"):format(folder, name)))(), {}
  if type(suite) ~= "table" then error("it does not return a table of tests", 0) end
  for key, value in pairs(suite) do
    if type(value) == "function" and key:find "^test_" then
      tests[#tests + 1] = key
    elseif key ~= "cpu_only" then
      error(("'%s' is not a test_ function, so it would never run"):format(key), 0)
    end
  end
  if #tests == 0 then error("it has no tests", 0) end
  table.sort(tests)
  return suite, tests
end

-- So that a test which fails halfway cannot fail the ones after it.
local function remember_settings()
  local threads, dtype, limit = tide.get_num_threads(), tide.get_default_dtype(), tide.memory().limit
  local device_limit = tide.memory(device.name).limit
  local mode = dialect.set_collector_mode "incremental"
  dialect.set_collector_mode(mode)
  return function()
    tide.set_num_threads(threads)
    tide.set_default_dtype(dtype)
    tide.set_memory_limit(limit)
    tide.set_memory_limit(device_limit, device.name)
    tide.set_auto_collect(true)
    debug.sethook()
    collectgarbage "restart"
    dialect.set_collector_mode(mode)
  end
end

local function with_traceback(problem)
  return (debug.traceback(tostring(problem), 2):gsub("\n%s*%[C%]: in function 'xpcall'.*", ""))
end

local function run_test(name, test)
  local restore = remember_settings()
  local ok, problem = xpcall(test, with_traceback)
  restore()
  if ok then return record("passed", name) end
  local reason = problem:match("^[^\n]-" .. lu.SKIP_PREFIX:gsub("%p", "%%%0") .. "([^\n]*)")
  record(reason and "skipped" or "failed", name, reason or problem)
end

local function run_suite(name)
  local loaded, suite, tests = pcall(load_suite, name)
  if not loaded then return record("failed", name, "the suite does not load: " .. tostring(suite)) end
  if suite.cpu_only and not device.is_cpu then return print(name .. ": left out, as it is for the CPU only") end
  local start = tide.clock()
  for _, test in ipairs(tests) do
    run_test(name .. "." .. test, suite[test])
  end
  print(("%s: %d tests in %.1f s"):format(name, #tests, tide.clock() - start))
end

io.stdout:setvbuf "line"
local device_name, names = parse(arg)
local usable, why = pcall(device.choose, device_name)
if usable then
  for _, name in ipairs(#names > 0 and names or find_suites()) do
    run_suite(name)
  end
else
  record("failed", "--device " .. device_name, why)
end
shell.clean_up()

if counts.passed + counts.failed == 0 then print "FAIL: no test ran" end
print(("%d passed, %d failed, %d skipped"):format(counts.passed, counts.failed, counts.skipped))
os.exit(counts.failed == 0 and counts.passed > 0, true)
