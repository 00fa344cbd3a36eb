-- Tide's side of the sweep. sweep_peers.py makes the same data, and times it in the same way.
-- It reads a case as JSON from each line, and prints "number seconds checksum".
package.path = (arg[0]:match "^(.*)/" or ".") .. "/?.lua;" .. package.path
local tide = require "tide"
local timing = require "timing"

local PERIOD, SAMPLES = 1000003, 4099
local NOISE = tide.range(PERIOD, { dtype = "float64" }):sin() * 43758.5453 % 1

---@param dtype tide.DType
---@param op string
---@param salt integer
---@return tide.Tensor
local function values(dtype, op, salt)
  local fractions = NOISE:roll(-1000 * salt, 1)
  if dtype == "bool" then return fractions:gt(op == "any" and 0.999 or op == "all" and 0.001 or 0.5) end
  if dtype:find "int" then return (fractions * 100):floor() end
  if op ~= "prod" then return fractions + 0.5 end
  return 1 + ((fractions * 3):floor() - 1) * (fractions * 1e4 % 1):lt(0.01) / 128
end

---@param axes integer[] counted from 0
---@return integer[]
local function dims_of(axes)
  local dims = {}
  for i, axis in ipairs(axes) do
    dims[i] = axis + 1
  end
  return dims
end

---@param operand table
---@param op string
---@param salt integer
---@return tide.Tensor
local function make(operand, op, salt)
  local dtype, stored, steps, order, shape = table.unpack(operand)
  local count, ranges = 1, {}
  for dim, size in ipairs(stored) do
    count, ranges[dim] = count * size, { 1, size, steps[dim] }
  end
  local period = values(dtype, op, salt):narrow(1, 1, math.min(count, PERIOD)):to(dtype)
  local x = period:tile(math.ceil(count / PERIOD)):narrow(1, 1, count):reshape(stored)
  return x[ranges]:permute(dims_of(order)):broadcast_to(shape)
end

---@param result tide.Tensor
---@return number
local function checksum(result)
  local flat = result:reshape(-1)
  flat = flat[{ { 1, -1, math.floor(#flat / SAMPLES) + 1 } }]:to "float64"
  return (flat:abs() * (tide.range(#flat) % 7 + 1)):sum():item() --[[@as number]]
end

---@param run function
---@return number seconds
local function measure(run)
  ---@param calls integer
  local function run_batch(calls)
    for _ = 1, calls do
      run()
    end
  end
  return timing.best_call(run_batch, 0.002,
    function(spent, n) return (spent < 0.03 or n < 3) and (spent < 0.3 or n < 2) end)
end

---@param case table
local function report(case)
  local number, _, name, operands, axes = table.unpack(case)
  local arguments = tide.scope(function()
    local made = {}
    for i, operand in ipairs(operands) do
      made[i] = make(operand, name, i - 1)
    end
    return made
  end)
  local op, a, b, c = tide[name], table.unpack(arguments)
  b = b or #axes == 1 and axes[1] + 1 or dims_of(axes)
  local run = c and function() return op(a, b, c) end or function() return op(a, b) end
  local total = tide.scope(function() return checksum(run()) end)
  io.stdout:write(("%d %.6e %.9e\n"):format(number, measure(run), total)):flush()
end

for line in io.lines() do
  report(assert(load("return " .. line:gsub("%[", "{"):gsub("%]", "}")))())
  collectgarbage()
end
