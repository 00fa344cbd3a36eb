-- The inputs of random programs: integers from -4 to 4, or for floats, quarters of those.
local tide = require "tide"
local operators = require "support.operators"

local pow2 = operators.pow2

local pools = {}

local function make_pool(dtype)
  local x = tide.randint(dtype == "uint8" and 0 or -4, 4, { pow2(20) }, { generator = tide.Generator(1) })
  return (dtype == "bool" and x:gt(0) or dtype:find "float" and x / 4 or x):to(dtype)
end

--- Gives the function that makes them on a device. Different values of `first` give different elements.
return function(device)
  return function(first, dtype, shape)
    local count = 1
    for _, size in ipairs(shape) do
      count = count * size
    end
    pools[dtype] = pools[dtype] or make_pool(dtype)
    local x = pools[dtype]:narrow(1, first, count):reshape(shape)
    return device == "cpu" and x:clone() or x:to(device)
  end
end
