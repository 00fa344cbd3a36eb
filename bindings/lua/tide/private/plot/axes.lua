-- The ranges of a plot, and its ticks.
local tide = require "tide"

local axes = {}

---@class tide.Axis
---@field low number at the left or the bottom
---@field high number
---@field is_log boolean? the values are powers of 10
---@field is_whole boolean? only integers get a tick

local LARGEST = 1.7976931348623157e308

---The range of the finite elements, which is never a single point.
---@param vectors tide.Tensor[]
---@return tide.Axis
function axes.spanning(vectors)
  local low, high = math.huge, -math.huge
  for _, vector in ipairs(vectors) do
    local finite = vector[vector:isfinite()]
    if #finite > 0 then low, high = math.min(low, finite:min():item()), math.max(high, finite:max():item()) end
  end
  if low > high then return { low = 0, high = 1 } end
  if high - low > math.max(math.abs(low) * 1e-14, 1e-300) then return { low = low, high = high } end
  local margin = math.abs(low) > 1e-290 and math.abs(low) / 20 or 1
  return { low = math.max(low - margin, -LARGEST), high = math.min(high + margin, LARGEST) }
end

---The axes around the points that can be drawn, with a little room above and below.
---@param series table[]
---@param options table
---@return tide.Axis x
---@return tide.Axis y
function axes.around(series, options)
  local xs, ys = {}, {}
  for i, one in ipairs(series) do
    xs[i], ys[i] = one.x, tide.where(one.x:isfinite(), one.y, math.huge)
  end
  local x, y = axes.spanning(xs), axes.spanning(ys)
  local margin = y.high / 50 - y.low / 50
  y.low, y.high = math.max(y.low - margin, -LARGEST), math.min(y.high + margin, LARGEST)
  x.is_log, y.is_log = options.xscale == "log", options.yscale == "log"
  return x, y
end

---How far along the axis a value lies, from 0 to 1. Halves cannot overflow when they are subtracted.
---@generic T
---@param axis tide.Axis
---@param value T a number or a tensor
---@return T
function axes.share(axis, value) return (value / 2 - axis.low / 2) / (axis.high / 2 - axis.low / 2) end

---Multiples of 1, 2 or 5 times a power of 10: the closest together of which at most `most` fit.
local function round_values(low, high, most, least_step)
  local rough = math.max(high / most - low / most, least_step)
  local power, values = 10 ^ math.floor(math.log(rough, 10)), {}
  local step = power * (rough <= power and 1 or rough <= 2 * power and 2 or rough <= 5 * power and 5 or 10)
  for i = math.ceil(low / step), math.floor(high / step) do
    values[#values + 1] = i * step
  end
  return values, step
end

local function linear_ticks(low, high, most, least_step)
  local values, step = round_values(low, high, most, least_step)
  local ticks, size = {}, math.max(math.abs(low), math.abs(high))
  local decimals = -math.floor(math.log(step, 10) + 1e-9)
  local digits = math.floor(math.log(size, 10)) + decimals
  local format = (size >= 1e7 or size < 1e-3) and "%." .. math.min(math.max(digits, 0), 17) .. "e" or
    "%." .. math.max(decimals, 0) .. "f"
  for i, value in ipairs(values) do
    ticks[i] = { value = value, text = value == 0 and "0" or format:format(value) }
  end
  return ticks
end

local function log_ticks(low, high, most)
  local ticks = {}
  if high - low < 1 then
    ticks = linear_ticks(10 ^ low, math.min(10 ^ high, LARGEST), most, 1e-320)
    for _, tick in ipairs(ticks) do
      tick.value = math.log(tick.value, 10)
    end
    return ticks
  end
  local factors = 3 * (high - low) <= most and { 1, 2, 5 } or { 1 }
  for _, power in ipairs((round_values(#factors > 1 and math.floor(low) or low, high, most, 1))) do
    for _, factor in ipairs(factors) do
      local value = power + math.log(factor, 10)
      local text = math.abs(power) < 5 and ("%g"):format(factor * 10 ^ power) or ("%de%+03.0f"):format(factor, power)
      if value >= low and value <= high then ticks[#ticks + 1] = { value = value, text = text } end
    end
  end
  return ticks
end

---@param axis tide.Axis
---@param most integer about how many there is room for
---@return { value: number, text: string }[]
function axes.ticks(axis, most)
  local low, high = math.min(axis.low, axis.high), math.max(axis.low, axis.high)
  most = math.max(most, 3)
  return axis.is_log and log_ticks(low, high, most) or linear_ticks(low, high, most, axis.is_whole and 1 or 0)
end

return axes
