-- Steps for a frame: prepared ahead, over the live part of a pool, and on wrapped memory.
local lu = require "luaunit"
local tide = require "tide"
local check = require "support.check"
local compiled = require "support.compiled"
local device = require "support.device"

local suite = {}

local POOL = device.scaled(20000, 40)

--- Each updates the live positions and velocities.
local STEPS = {
  fall = function(p, v, dt) p:add_(v:add_(tide.tensor({ 0, -10, 0 }, { device = p.device }) * dt) * dt) end,
  drag = function(p, v, dt) p:add_(v:sub_(v * v:square():sum { 2, keepdim = true }:sqrt() * dt) * dt) end,
  bounce = function(p, v) v[{ {}, 2 }]:mul_(tide.where(p[{ {}, 2 }]:lt(0.5), -1, 1)) end,
  gather_round = function(p, v, dt) v:add_((p:mean(1) - p) * dt) end,
  turn = function(p, v) v:copy_(p:matmul(tide.eye(3, { device = p.device }):flip(1))) end,
  reverse = function(p, v) v:copy_(p:flip(1)) end,
  shift = function(p, v) v:copy_(p:roll(1, 1)) end,
  rank = function(p, v) v:copy_((p:sort(1))) end,
  accumulate = function(p, v) v:copy_(p:cumsum(1)) end,
  jitter = function(p, v, dt) v:add_(tide.rand(p:sym_shape(), { device = p.device }) * dt) end,
  number = function(p, v) v[{ {}, 1 }] = tide.range(1, p:sym_size(1), { device = p.device }) end,
}

local function on_live(action)
  return function(pool, count, dt)
    local live = pool:narrow(1, 1, count)
    action(live:narrow(2, 1, 3), live:narrow(2, 5, 3), dt)
  end
end

for name, action in pairs(STEPS) do
  suite[("test_%s_over_any_count_gives_what_the_plain_step_does"):format(name)] = function()
    local plain, pool = on_live(action), device.rand({ POOL, 8 }, "float64")
    local step, wanted = tide.compile(plain, { dynamic = { 2, 3 } }), pool:to "cpu":clone()
    tide.seed(1)
    local draw = tide.rand(4)
    tide.seed(1)
    step:prepare(pool, POOL, 0.25)
    lu.assertTrue(tide.rand(4):equal(draw) and pool:to "cpu":equal(wanted))
    for _, count in ipairs(device.scaled({ 1000, POOL, 0, 1, 2, 3, 17, POOL - 1, 4097 }, { 17, POOL, 0 })) do
      tide.seed(count)
      step(pool, count, 0.25)
      tide.seed(count)
      plain(wanted, count, 0.25)
      compiled.compare(pool, wanted, "the pool after a count of " .. count, true)
      pool:copy_(wanted:to(device.name))
    end
    lu.assertEquals(step:stats().traces, 1)
    check.fails(function() step(pool, POOL + 1, 0.25) end, "narrow")
  end
end

function suite.test_prepare_finds_the_errors_of_a_call()
  local add = tide.compile(tide.add)
  check.fails(function() add:prepare(device.ones { 2 }, device.ones { 3 }) end, "broadcast")
  check.fails(function() tide.compile(function(x) add:prepare(x, x) end)(tide.ones(1)) end, "prepare", "being traced")
end

function suite.test_prepare_writes_nothing_whatever_the_kernel()
  local x, index = device.counting({ 4, 4 }, "float32"), device.tensor({ 2, 1 }, "int64")
  local step = tide.compile(function()
    x:index_add_(1, index, x[index])
    tide.matmul(x, x, { out = x })
    x:uniform_()
    return tide.linalg.inv(x):sort()
  end)
  step:prepare()
  lu.assertTrue(x:equal(device.counting({ 4, 4 }, "float32")))
end

-- Wrapped memory

local function wrap(owner, shape, options)
  options.owner, options.device = owner, device.name
  return tide.wrap(owner:data_ptr(), "float32", shape, options)
end

function suite.test_a_read_only_wrap_is_read_but_never_written()
  local memory = device.tensor { 1, 2, 3 }
  local fixed, double = wrap(memory, { 3 }, { readonly = true }), tide.compile(function(x) x:mul_(2) end)
  check.tensor(tide.compile(tide.sum)(fixed), 6)
  double(device.ones { 3 })
  check.fails(function() double(fixed) end, "read-only")
  check.fails(function() double:prepare(fixed) end, "read-only")
  check.fails(function() double:start(fixed) end, "read-only")
  check.fails(function() tide.compile(function() fixed[{ { 1, 2 } }]:zero_() end)() end, "read-only")
  check.tensor(memory, { 1, 2, 3 })
end

function suite.test_separate_wraps_that_overlap_give_what_the_plain_function_does()
  local step = tide.compile(function(a, b) return a:add_(b) + b end)
  local memory = device.tensor { 1, 2, 3, 4, 5, 6 }
  local low, middle = wrap(memory, { 3 }, {}), wrap(memory, { 3 }, { offset = 4 })
  check.tensor(step(device.ones { 3 }, low), { 3, 5, 7 })
  check.tensor(step(middle, low), { 4, 8, 12 })
  check.tensor(memory, { 1, 3, 5, 7, 5, 6 })
  check.tensor(step(memory[{ { 2, 4 } }], low), { 5, 12, 20 })
  lu.assertStrContains(step:explain(middle, low), "op by op")
  check.fails(function() step:start(middle, low) end, "start", "wrap it once")
end

function suite.test_separate_wraps_of_different_fields_fuse()
  local memory = device.counting({ 2, 4 }, "float32")
  local first = wrap(memory, { 2, 2 }, { byte_strides = { 16, 4 } })
  local second = wrap(memory, { 2, 2 }, { byte_strides = { 16, 4 }, offset = 8 })
  local step = tide.compile(function() first:add_(second:mul_(10)) end)
  step()
  lu.assertEquals(step:stats().kernels, 1)
  check.tensor(memory, { { 31, 42, 30, 40 }, { 75, 86, 70, 80 } })
end

return suite
