-- How well jobs keep to a frame's budget, and what a compiled call costs. docs/frames.md describes the method.
-- usage: tide budget.lua [THREADS [FRAMES [NAME...]]]
local tide = require "tide"

local BUDGET, TOLERANCE, JOB_SECONDS = 0.002, 0.00025, 0.1
local F = tide.nn.functional

---@class JobKind
---@field name string
---@field run function
---@field make fun(scale: number): ... Arguments whose work grows in step with `scale`.

---@param size number
---@return integer
local function whole(size) return math.max(math.floor(size), 1) end

---@param scale number
local function vector(scale) return tide.rand(whole(1e6 * scale)) end

---@type JobKind[]
local KINDS = {
  { name = "map", run = function(x) return (x:sin() * x:exp()):pow(1.5):atan() end, make = vector },
  { name = "fold", run = function(x) return x:pow(1.5):sin():var() end, make = vector },
  {
    name = "n-body",
    run = function(p)
      local gap = p:unsqueeze(1) - p:unsqueeze(2)
      return (gap * (gap:square():sum { 3, keepdim = true } + 0.01):pow(-1.5)):sum(2)
    end,
    make = function(scale) return tide.rand { whole(1000 * scale ^ 0.5), 3 } end,
  },
  {
    name = "group",
    run = function(x)
      local y = x:pow(1.5):sin()
      return (y - y:mean { 2, keepdim = true }) / y:std { 2, keepdim = true }
    end,
    make = function(scale) return tide.rand { whole(1000 * scale), 1000 } end,
  },
  {
    name = "matmul",
    run = tide.matmul,
    make = function(scale)
      local size = whole(500 * scale ^ (1 / 3))
      return tide.rand { size, size }, tide.rand { size, size }
    end,
  },
  {
    name = "conv-3x3",
    run = function(x, w) return F.conv2d(x, w, nil, { padding = 1 }) end,
    make = function(scale) return tide.rand { 1, 128, whole(32 * scale), 128 }, tide.rand { 128, 128, 3, 3 } end,
  },
  {
    name = "conv-7x7",
    run = function(x, w) return F.conv2d(x, w, nil, { padding = 3 }) end,
    make = function(scale) return tide.rand { 1, 32, whole(32 * scale), 128 }, tide.rand { 128, 32, 7, 7 } end,
  },
  { name = "sort", run = tide.sort, make = vector },
  {
    name = "scan",
    run = function(x) return x:cumprod(1):cumsum(1) end,
    make = function(scale)
      return vector(scale):mul_(1e-4):add_(0.99995)
    end,
  },
  {
    name = "solve",
    run = tide.linalg.solve,
    make = function(scale) return tide.rand { whole(1e4 * scale), 12, 12 }, tide.rand { whole(1e4 * scale), 12, 1 } end,
  },
  {
    name = "gather",
    run = function(x, index) return x[index] end,
    make = function(scale) return vector(16), tide.randint(1, 16e6, { whole(1e6 * scale) }) end,
  },
}

--- The least of a few calls.
---@param step function|tide.Compiled
---@return number
local function seconds_of(step, ...)
  local least = math.huge
  for _ = 1, 3 do
    local start = tide.clock()
    tide.scope(function(...) step(...) end, ...)
    least = math.min(least, tide.clock() - start)
  end
  return least
end

--- Arguments for which one call takes about JOB_SECONDS, and what it took.
---@param kind JobKind
---@param step tide.Compiled
---@return table, number
local function calibrate(kind, step)
  local scale, arguments, seconds = 2, {}, JOB_SECONDS
  for _ = 1, 3 do
    scale = scale * JOB_SECONDS / seconds
    arguments = { kind.make(scale) }
    seconds = seconds_of(step, arguments[1], arguments[2])
  end
  return arguments, seconds
end

--- Runs one job to its end, and notes by how much each frame overran. The first frame also starts it.
---@param step tide.Compiled
---@param arguments table
---@param overruns number[]
---@return tide.Tensor result, number seconds
local function run_job(step, arguments, overruns)
  local job, done, total = nil, false, 0
  while not done do
    local start = tide.clock()
    job = job or step:start(arguments[1], arguments[2])
    done = job:advance(BUDGET - (tide.clock() - start))
    local elapsed = tide.clock() - start
    overruns[#overruns + 1], total = math.max(elapsed - BUDGET, 0), total + elapsed
  end
  return (assert(job):result()), total
end

---@param name string
---@param overruns number[]
---@param more string
local function print_row(name, overruns, more)
  table.sort(overruns)
  local within = 0
  for _, overrun in ipairs(overruns) do
    within = within + (overrun < TOLERANCE and 1 or 0)
  end
  ---@param share number
  local function at(share) return 1e3 * overruns[math.ceil(share * #overruns)] end
  local format = "| %s | %d | %.3f | %.3f | %.3f | %.1f%% | %s |"
  print(format:format(name, #overruns, at(0.5), at(0.99), at(1), 100 * within / #overruns, more))
end

--- The machine's own share of the overruns: frames that only watch the clock.
---@param frames integer
---@param overruns number[]
local function run_idle(frames, overruns)
  for _ = 1, frames do
    local deadline, now = tide.clock() + BUDGET, 0
    while now < deadline do
      now = tide.clock()
    end
    overruns[#overruns + 1] = now - deadline
  end
end

---@param kind JobKind
---@param frames integer
---@param idle number[] Gets the overruns of some idle frames after each job.
---@return number[]
local function measure(kind, frames, idle)
  local step = tide.compile(function(a, b) return kind.run(a, b) end)
  local arguments, one_call = calibrate(kind, step)
  local wanted, overruns, least = step(arguments[1], arguments[2]), {}, math.huge
  step:prepare(arguments[1], arguments[2])
  while #overruns < frames do
    collectgarbage()
    tide.scope(function()
      local result, seconds = run_job(step, arguments, overruns)
      least = math.min(least, seconds)
      assert(result:tobytes() == wanted:tobytes(), kind.name .. ": the job's bits differ from the call's")
    end)
    run_idle(20, idle)
  end
  print_row(kind.name, overruns, ("%.0f | %.0f"):format(1e3 * one_call, 1e3 * least))
  return overruns
end

--- A step over a few particles, so that nearly all its time is overhead.
local function measure_calls()
  local pool, gravity = tide.rand { 64, 8 }, tide.tensor { 0, -10, 0 }
  local position, velocity = pool:narrow(2, 1, 3), pool:narrow(2, 4, 3)
  ---@param name string
  ---@param wavers integer
  ---@param pull fun(p: tide.Tensor): tide.Tensor
  local function time(name, wavers, pull)
    local step = tide.compile(function(count, dt)
      local p, v = position:narrow(1, 1, count), velocity:narrow(1, 1, count)
      p:add_(v:add_((pull(p) - v * v:square():sum({ 2, keepdim = true }):sqrt()) * dt) * dt)
    end, { dynamic = { 1, 2 } })
    step:prepare(64, 1e-6)
    local least = math.huge
    for _ = 1, 20 do
      local start = tide.clock()
      for call = 1, 100 do
        step(32 + call % wavers, 1e-6)
      end
      least = math.min(least, (tide.clock() - start) / 100)
    end
    print(("| %s | %.1f |"):format(name, 1e6 * least))
  end
  print "\n| A step over about 40 particles | Microseconds |\n|---|---|"
  time("the same count", 1, function() return gravity end)
  time("a new count", 16, function() return gravity end)
  time("a new count, planned again", 16, function(p) return p:mean(1) - p end)
end

tide.set_num_threads(tonumber(arg[1]) or tide.get_num_threads())
local frames, chosen, all, idle = tonumber(arg[2]) or 500, {}, {}, {}
for i = 3, #arg do
  chosen[arg[i]] = true
end
print(("%d threads; times in milliseconds\n"):format(tide.get_num_threads()))
print "| Job | Frames | Median overrun | 99th percentile | Worst | Under 0.25 | One call | As a job |"
print "|---|---|---|---|---|---|---|---|"
for _, kind in ipairs(KINDS) do
  for _, overrun in ipairs((chosen[kind.name] or #arg < 3) and measure(kind, frames, idle) or {}) do
    all[#all + 1] = overrun
  end
end
if #all > 0 then
  print_row("all", all, " | ")
  print_row("no job", idle, " | ")
end
measure_calls()
