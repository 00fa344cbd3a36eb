-- What a script can do in the middle of a call, from a callback, a metamethod or a finalizer.
local dice = require "dice"
local host = require "host"
local tide = require "tide"
local values = require "values"

--- `step` makes another call, and `victims` are the functions and the arguments of those that are under way.
local meddling = { step = nil, victims = {}, is_haunted = false }

local pick, roll, one_in = dice.pick, dice.roll, dice.one_in
local unpack = table.unpack or rawget(_G, "unpack")

function meddling.finalized(action)
  local function finalize() host.attempt(action) end
  if not rawget(_G, "newproxy") then return setmetatable({}, { __gc = finalize }) end
  local proxy = rawget(_G, "newproxy")(true)
  getmetatable(proxy).__gc = finalize
  return proxy
end

--- Frees, revokes, resets, empties or grows a value, or something in it.
local function harm(value, depth)
  local class = getmetatable(value)
  if tide.is_tensor(value) then
    pick { tide.free, tide.free, host.revoke, tide.zero_, tide.requires_grad_, tide.backward } (value)
  elseif class == "compiled function" and one_in(2) then
    value:reset()
  elseif type(value) == "userdata" then -- as when it has been resurrected, and its finalizer is still to come
    debug.getmetatable(value).__gc(value)
  elseif type(value) == "table" and depth < 3 and not rawget(value, "__index") then -- classes outlive the script
    local key = pick(dice.keys(value)) or 1
    if one_in(2) then return harm(rawget(value, key), depth + 1) end
    for i = 1, one_in(2) and 40 or 0 do
      rawset(value, i, rawget(value, key))
    end
    rawset(value, key, nil)
  end
end

local function harm_victim() harm(pick(meddling.victims), 0) end

local DEEDS = dice.favouring {
  harm_victim, harm_victim, harm_victim,
  function() harm(values.pooled(pick { "tensor", "callable", "symbol" }), 0) end,
  function() meddling.step() end,
  function() meddling.step() end,
  function() meddling.step() end,
  function() collectgarbage(one_in(8) and "collect" or pick { "step", "restart" }) end,
  function() -- what the pool gets back has been finalized, or is about to be
    local zombie = pick { values.tensor, tide.Generator, tide.compile } (one_in(2) and 1 or tide.neg)
    meddling.finalized(function() values.admit(zombie) end)
  end,
}

function meddling.meddle() pcall(pick(DEEDS)) end

local ENDINGS = {
  function() error "a callback failed" end,
  function(...) error((...)) end,
  function(...) return coroutine.yield(...) end,
  function() return values.any(), values.any() end,
  function(first) return unpack(values.list(pick { 0, 30, 300 }, function() return first end)) end,
  function(...) return { ... }, meddling.trapped { ... } end,
}

local function admit_all(...)
  for i = 1, math.min(select("#", ...), 4) do
    local value = select(i, ...)
    values.admit(value)
    meddling.victims[#meddling.victims + 1] = value
    if tide.is_tensor(value) and one_in(2) then values.admit(select(2, pcall(tide.sym_size, value, -1))) end
  end
  return ...
end

local function finish(...)
  if one_in(3) then meddling.meddle() end
  if one_in(8) then return pick(ENDINGS)(...) end
  return ...
end

--- Stands for a function. It lets what it takes and gives escape, meddles, and may end badly.
function meddling.callback(fn)
  local function callback(...)
    admit_all(...)
    for _ = 2, roll(3) do
      meddling.meddle()
    end
    return finish(admit_all(fn(...)))
  end
  return one_in(8) and setmetatable({}, { __call = function(_, ...) return callback(...) end }) or callback
end

local EVENTS = { "__index", "__newindex", "__len", "__call", "__close", "__pairs", "__tostring", "__eq", "__mul" }

--- Gives a table metamethods that meddle and lie.
function meddling.trapped(list)
  local meta = { is_trap = true, __mode = one_in(4) and pick { "k", "v", "kv" } or nil }
  for _, event in ipairs(EVENTS) do
    meta[event] = one_in(2) and meddling.callback(function() return values.any() end) or nil
  end
  return setmetatable(list, meta)
end

local waiting = 0

local function now_and_then()
  waiting = waiting - 1
  if meddling.is_haunted and one_in(12) then meddling.meddle() end
end

--- Queues finalizers, and slows the collector so that each of the next allocations runs a few.
function meddling.haunt()
  if not rawget(_G, "jit") then collectgarbage("incremental", 0, 0, 1) end
  collectgarbage("setstepmul", 4)
  if waiting < 20 then
    for _ = 1, 400 do
      meddling.finalized(now_and_then)
    end
    waiting = 400
    for _ = 1, 1e5 do
      if waiting < 400 or collectgarbage "step" == nil then break end
    end
  end
  meddling.is_haunted = true
end

return meddling
