-- Measures of the memory on the device under test.
local tide = require "tide"
local device = require "support.device"
local dialect = require "support.dialect"

local memory = {}

--- The bytes in use once all garbage is gone.
function memory.live()
  if dialect.is_luajit then require "jit".flush() end -- machine code keeps the values that it was made for
  for _ = 1, 3 do -- a finalizer, and in LuaJIT a weak table, puts off what it holds by a cycle
    collectgarbage()
  end
  return tide.memory(device.name).live
end

--- The most bytes that were in use during `action`, over those before it.
function memory.peak_of(action)
  local before = memory.live()
  tide.reset_peak(device.name)
  action()
  return tide.memory(device.name).peak - before
end

return memory
