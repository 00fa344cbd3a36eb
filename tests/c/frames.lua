-- The scripts of frames.c, each of which runs in a new state of its host.
local tide = require "tide"

local accounts, refusing, advance = ...
local scripts = {}

function scripts.steady_steps()
  local POOL = 30000
  local records, g, turn = tide.rand { POOL, 8 }, tide.tensor { 0, -10, 0 }, tide.eye(3)
  local function field(offset)
    return tide.wrap(records:data_ptr(), "float32", { POOL, 3 },
      { byte_strides = { 32, 4 }, offset = offset, owner = records })
  end
  local position, velocity = field(0), field(12)
  for name, pull in pairs {
    gravity = function() return g end,
    drag = function(p, v) return -v * v:square():sum { 2, keepdim = true }:sqrt() end,
    floor = function(p) return tide.where(p:lt(0), 1, g) end,
    noise = function(p) return tide.randn(p:sym_shape()) end,
    network = function(p) return p:matmul(turn):tanh():matmul(turn) end,
    centre = function(p) return p:mean(1) - p end,
    softmax = function(p) return p:softmax(2) end,
    scan = function(p) return p:cumsum(1) * 1e-6 end,
    sort = function(p) return (p:sort(1)) end,
    gather = function(p) return turn[p:argmax(2)] end,
  } do
    local step = tide.compile(function(count, dt)
      local p, v = position:narrow(1, 1, count), velocity:narrow(1, 1, count)
      p:add_(v:add_(pull(p, v) * dt) * dt)
    end, { dynamic = { 1, 2 } })
    collectgarbage()
    collectgarbage "stop"
    tide.empty_cache()
    step:prepare(POOL, 1e-3)
    local calls, bytes = accounts()
    for frame = 0, 40 do
      local count = frame < 8 and frame or frame == 8 and POOL or frame * frame * 7919 % POOL
      step(count, 1e-3 / (1 + frame))
      local calls_now, bytes_now = accounts()
      if calls_now ~= calls or bytes_now ~= bytes then
        error(("%s, count %d: %d calls, %d bytes"):format(name, count, calls_now - calls,
          bytes_now - bytes))
      end
    end
  end
end

function scripts.shared_job()
  local step, x = tide.compile(function(x) return x:sin():sum() end), tide.rand(300000)
  local job = step:start(x)
  assert(advance(x) == nil and advance(job) == false and job:advance(0) == false)
  collectgarbage "stop"
  local _, bytes = accounts()
  repeat until advance(job) or job:advance(0)
  assert(select(2, accounts()) == bytes and job:result():equal(step(x)))
  do
    local _ <close> = job
  end
  assert(advance(job) == nil)
  local unfinished, unbegun = step:start(x), step:start(x)
  for _ = 1, 5 do assert(not advance(unfinished)) end
  return unfinished, unbegun
end

function scripts.refusals()
  local x = tide.rand(20000)
  local function plain(count) return { sorted = x:narrow(1, 1, count):sin():sort() } end
  local wanted, errors = plain(15000).sorted, 0
  local function tour()
    local step = tide.compile(plain, { dynamic = { 1 } })
    step:prepare(20000)
    tide.empty_cache()
    local job <close> = step:start(15000)
    repeat until job:advance(1e-3)
    return job:result().sorted
  end
  for n = 1, math.huge do
    collectgarbage()
    tide.empty_cache()
    local refused, ok, result = refusing(n, tour)
    assert(ok or refused and result:find "memory", result)
    errors = errors + (ok and 0 or 1)
    assert((ok and result or tour()):equal(wanted))
    if not refused then break end
  end
  collectgarbage()
  assert(errors > 20 and x:zero_())
end

return scripts
