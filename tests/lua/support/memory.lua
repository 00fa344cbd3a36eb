-- Measures of the memory on the device under test.
local tide = require "tide"
local device = require "support.device"

local memory = {}

--- The bytes in use once all garbage is gone.
function memory.live()
  collectgarbage()
  collectgarbage()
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
