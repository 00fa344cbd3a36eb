-- A compiled function runs no Lua, so it would not notice that a model has moved or left training. But the upvalues of
-- a compiled function that it calls are part of its trace's key, and a watch is such a function.
local tide = require "tide"
local native = require "tide.private.native"

local traced = {}

---@class tide.Watch
---@field set fun(value: any)
---@field depend fun() makes the trace that is being recorded, if any, serve only while the value is what it is now

---@param value any
---@return tide.Watch
function traced.watch(value)
  local read = tide.compile(function() return value end)
  return {
    set = function(new) value = new end,
    depend = function() if native.is_tracing() then read() end end,
  }
end

return traced
