-- Tide's side of first_call.py, which describes the method.
-- usage: tide first_call.lua DEVICE NAME      prints seconds: first call, later call, and the other columns
package.path = (arg[0]:match "^(.*)/" or ".") .. "/?.lua;" .. package.path
local tide = require "tide"
local workloads = require "workloads"

local ROUNDS = 5

---@param action Workload|function
---@return number
local function seconds(action, ...)
  tide.synchronize()
  local start = tide.clock()
  local result = action(...)
  tide.synchronize()
  local elapsed = tide.clock() - start
  if tide.is_tensor(result) then result:free() end
  return elapsed
end

---@param before function
---@param run Workload
---@return number
local function median(before, run, ...)
  local times = {}
  for round = 1, ROUNDS do
    before()
    times[round] = seconds(run, ...)
  end
  table.sort(times)
  return times[math.ceil(ROUNDS / 2)]
end

---@param run Workload
local function report(run, ...)
  tide.empty_cache()
  local planning = seconds(run.explain, run, ...)
  local first = planning + seconds(run, ...)
  local later, fresh = median(tide.synchronize, run, ...), median(tide.empty_cache, run, ...)
  local result = run(...)
  local eager = median(tide.empty_cache, tide.ones_like, result) - median(tide.synchronize, tide.ones_like, result)
  print(first, later, fresh, planning, eager)
end

report(assert(workloads[arg[2]], "no such workload")())
