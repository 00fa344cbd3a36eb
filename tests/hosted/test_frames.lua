-- A host's frames: what a prepared step asks of its allocators, and jobs that it shares with a script.
local lu = require "luaunit"
local host = require "host"
local tide = require "tide"
local check = require "support.check"

local suite = {}

local POOL = 30000

local function field(memory, count, pitch, first, width)
  return tide.wrap(memory, "float32", { count, width }, { byte_strides = { 4 * pitch, 4 }, offset = 4 * first })
end

--- The calls to Tide's allocator, and the bytes of Lua's garbage, during `action`.
local function cost_of(action)
  local bytes, _, calls = collectgarbage "count", host.accounts()
  action()
  local _, calls_now = host.accounts()
  return calls_now - calls, 1024 * (collectgarbage "count" - bytes)
end

local function without_collector(test)
  return function()
    collectgarbage()
    collectgarbage "stop"
    local ok, message = pcall(test)
    collectgarbage "restart"
    if not ok then error(message, 0) end
  end
end

local memory, gravity, turn = host.map(32 * POOL), tide.tensor { 0, -10, 0 }, tide.eye(3)

local PULLS = {
  gravity = function() return gravity end,
  drag = function(_, v) return -v * v:square():sum { 2, keepdim = true }:sqrt() end,
  floor = function(p) return tide.where(p:lt(0), 1, gravity) end,
  noise = function(p) return tide.randn(p:sym_shape()) end,
  network = function(p) return p:matmul(turn):tanh():matmul(turn) end,
  centre = function(p) return p:mean(1) - p end,
  softmax = function(p) return p:softmax(2) end,
  scan = function(p) return p:cumsum(1) * 1e-6 end,
  sort = function(p) return (p:sort(1)) end,
  gather = function(p) return turn[p:argmax(2)] end,
}

for name, pull in pairs(PULLS) do
  suite["test_a_prepared_step_allocates_nothing_at_any_count_with_" .. name] = without_collector(function()
    local position, velocity = field(memory, POOL, 8, 0, 3):uniform_(), field(memory, POOL, 8, 3, 3):zero_()
    local step = tide.compile(function(count, dt)
      local p, v = position:narrow(1, 1, count), velocity:narrow(1, 1, count)
      p:add_(v:add_(pull(p, v) * dt) * dt)
    end, { dynamic = { 1, 2 } })
    tide.empty_cache()
    lu.assertTrue(cost_of(function() step:prepare(POOL, 1e-3) end) > 0)
    lu.assertEquals({ cost_of(function()
      for frame = 0, 40 do
        step(frame < 8 and frame or frame == 8 and POOL or frame * frame * 7919 % POOL, 1e-3 / (1 + frame))
      end
    end) }, { 0, 0 })
  end)
end

function suite.test_a_step_touches_nothing_past_the_last_field()
  for width = 2, 4 do
    local fields = field(host.map(4 * (127 * 8 + width)), 128, 8, 0, width):fill_(1)
    tide.compile(function() fields:mul_(3) end)()
    check.tensor(fields:sum(), 3 * 128 * width)
  end
end

suite.test_the_host_advances_a_scripts_job_and_neither_makes_garbage = without_collector(function()
  local step, x = tide.compile(function(a) return a:sin():sum() end), tide.rand(300000)
  local job = step:start(x)
  lu.assertNil((host.advance(x)))
  lu.assertEquals({ host.advance(job), job:advance(0) }, { false, false })
  lu.assertEquals(select(2, cost_of(function()
    repeat until host.advance(job) or job:advance(0)
  end)), 0)
  lu.assertTrue(job:result():equal(step(x)))
  do
    local _ <close> = job
  end
  lu.assertNil((host.advance(job)))
end)

function suite.test_revoking_a_tensor_that_a_function_closes_over_fails_its_calls_and_its_jobs()
  local lent = host.map(32 * POOL)
  local x = field(lent, POOL, 8, 0, 8)
  local step = tide.compile(function() return x:sin() end)
  local job = step:start()
  for _ = 1, 5 do
    lu.assertFalse(job:advance(0))
  end
  host.revoke(x)
  host.allow(lent, 32 * POOL, "nothing")
  check.fails(function() job:advance(1) end, "advance", "taken back")
  check.fails(function() step() end, "taken back")
  check.fails(function() x:totable() end, "taken back")
end

function suite.test_closing_a_state_frees_its_unfinished_jobs()
  local _, ok, got, _, leaked = host.run([[
    local step, x = tide.compile(function(a) return a:sin():sort() end), tide.rand(100000)
    UNBEGUN, UNFINISHED = step:start(x), step:start(x)
    for _ = 1, 60 do UNFINISHED:advance(0) end
    return UNFINISHED]], {})
  lu.assertEquals({ ok, got, leaked }, { true, "job (not done)", 0 })
end

return suite
