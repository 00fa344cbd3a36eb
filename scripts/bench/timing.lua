-- How the benchmark and the sweep time a call. timing.py does the same for the peers.
local tide = require "tide"

local timing = {}

---The seconds that a call takes in the best batch. A batch under `shortest` seconds does not count, and is doubled.
---@param run_batch fun(calls: integer, ...: any)
---@param shortest number
---@param wants_more fun(spent: number, batches: integer): boolean
---@param ... any for `run_batch`
---@return number
function timing.best_call(run_batch, shortest, wants_more, ...)
  local calls, best, spent, batches = 1, math.huge, 0, 0
  while wants_more(spent, batches) do
    local start = tide.clock()
    run_batch(calls, ...)
    local elapsed = tide.clock() - start
    spent = spent + elapsed
    if elapsed < shortest then
      calls = calls * 2
    else
      best, batches = math.min(best, elapsed / calls), batches + 1
    end
  end
  return best
end

return timing
