-- One seed: rounds that each run an example from the reference, and then make calls like its own.
local root, seed, device = ...
package.path = root .. "/tests/fuzz/api/?.lua"

local dice = require "dice"
local host = require "host"

local pick, roll, one_in = dice.pick, dice.roll, dice.one_in
local unpack = table.unpack or rawget(_G, "unpack")
local is_luajit = rawget(_G, "jit") ~= nil

local ROUNDS, STEPS, DEEPEST = 30, 50, 3
local OUTERMOST = { job = true, recall = true, profile = true, program = true } -- a trace refuses them

dice.seed(seed)
if is_luajit then rawget(_G, "jit").off() end -- its compiler tries for ever when it gets no memory
local sink = { write = function() end }
rawset(io, "stdout", sink)
rawset(io, "stderr", sink)

-- Older than Tide, so its finalizer runs after Tide has shut down.
local elder = is_luajit and rawget(_G, "newproxy")(true) or setmetatable({}, { __gc = type })
rawset(_G, "elder", elder)
host.open(one_in(4))

local meddling = require "meddling"
local mutation = require "mutation"
local native = require "tide.private.native"
local settings = require "settings"
local targets = require "targets"
local tide = require "tide"
local values = require "values"

values.device = device
local pages, calls, depth = targets.examples(root .. "/docs/reference"), {}, 0

local names = dice.keys(settings)
local chosen = values.list(6, function(i) return i == 1 and "program" or pick(names) end)

local function choose()
  local sound = pick(calls) or { arguments = { n = 0 } }
  if sound.fn and not one_in(4) then return sound.fn, mutation.of(sound.fn, sound.arguments) end
  local fn = one_in(4) and values.pooled "callable" or pick(targets.all)
  if one_in(2) then return fn, mutation.of(fn, sound.arguments) end
  local arguments = values.list(4, function(i) return i == 1 and values.pooled "tensor" or values.any() end)
  if one_in(3) then arguments[1] = values.pooled(pick { "symbol", "callable", "other" }) end
  arguments.n = roll(5) - 1
  return fn, arguments
end

local function note(fn, succeeded, first, second)
  host.called(succeeded, first)
  if not succeeded then return mutation.learn(fn, first) end
  values.admit(second)
  values.admit(first)
end

local function call()
  local fn, arguments = choose()
  local text, wrapped = values.text_of_call(fn, arguments), fn
  for _ = 1, pick { 0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 3 } do
    local name = pick(chosen)
    text, wrapped = text .. " in " .. name, settings[name](wrapped)
    if OUTERMOST[name] and not one_in(8) then break end
  end
  for i = 0, math.min(arguments.n, 4) do
    meddling.victims[#meddling.victims + 1] = i == 0 and fn or arguments[i]
  end
  host.calling(("  "):rep(depth - 1) .. text)
  note(fn, pcall(wrapped, unpack(arguments, 1, arguments.n)))
end

function meddling.step()
  if depth == DEEPEST then return end
  depth = depth + 1
  pcall(call)
  depth = depth - 1
end

local print_options, limit = tide.get_printoptions(), tide.memory().limit

local function restore_settings()
  tide.set_default_dtype "float32"
  tide.set_printoptions(print_options)
  tide.set_memory_limit(limit)
  if device ~= "cpu" then tide.set_memory_limit(2 ^ 20, device) end
  collectgarbage("setstepmul", 200)
end

local function run_round()
  calls = {}
  host.attempt(function() targets.watch(pick(pick(pages)), calls) end)
  if not is_luajit then collectgarbage(one_in(2) and "generational" or "incremental") end
  for _ = 1, STEPS do
    host.attempt(meddling.step)
    depth, meddling.victims, meddling.is_haunted = 0, {}, false
    assert(tide.is_grad_enabled(), "a call has left gradients off")
    assert(not native.is_tracing(), "a call has left a trace open")
    assert(collectgarbage "isrunning", "a call has left the collector stopped")
    restore_settings()
  end
end

for _ = 1, ROUNDS do
  run_round()
end

-- Half of the seeds let go of everything, and have the host count the tensors that are left. The others go on calling
-- while the state closes.
if seed % 2 == 0 then
  calls, meddling.step, meddling.victims = nil, nil, nil
  values.close()
  for _, name in ipairs { "meddling", "mutation", "settings", "targets", "values" } do
    package.loaded[name] = nil
  end
  return true
end

-- If its collector is run while the state closes, LuaJIT itself may free userdata that a script still holds.
if is_luajit then rawset(_G, "collectgarbage", function() end) end

local function go_on()
  for _ = 1, STEPS do
    host.attempt(meddling.step)
    depth = 0
  end
end
getmetatable(elder).__gc = go_on
rawset(_G, "younger", meddling.finalized(go_on))
