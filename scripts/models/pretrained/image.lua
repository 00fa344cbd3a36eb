-- Prepares a picture as timm does for evaluation: it is scaled as by Pillow, cropped at the centre, and standardised.
local tide = require "tide"
local hub = require "pretrained.hub"

local image = {}

local ONE = 2 ^ 22 -- Pillow's weights are in fixed point, and with the same ones every pixel comes out the same

local function cubic(x) return x < 1 and (1.5 * x - 2.5) * x * x + 1 or -0.5 * (((x - 5) * x + 8) * x - 4) end

local FILTERS = { bilinear = { reach = 1, at = function(x) return 1 - x end }, bicubic = { reach = 2, at = cubic } }

---The first input that an output is made from, counting from 0, and the weights of it and of those after it.
local function taps_of(centre, inputs, filter, spread)
  local first = math.max(math.floor(centre - filter.reach * spread + 0.5), 0)
  local weights, total = {}, 0
  for input = first, math.min(math.floor(centre + filter.reach * spread + 0.5), inputs) - 1 do
    local distance = math.abs((input - centre + 0.5) * (1 / spread))
    weights[#weights + 1] = distance < filter.reach and filter.at(distance) or 0
    total = total + weights[#weights]
  end
  for i, weight in ipairs(weights) do
    weights[i] = (weight < 0 and -1 or 1) * math.floor(math.abs(weight / total) * ONE + 0.5)
  end
  return first, weights
end

---Scales dim 1 or 2 to `size`, but computes only the `kept` in the middle. Shrinking widens the filter to match.
local function resample(pixels, dim, size, kept, filter)
  local inputs, margin = pixels:size(dim), math.floor((size - kept) / 2)
  if (size - kept) % 4 == 3 then margin = margin + 1 end -- a half goes to the even side
  local scale, firsts, weights, most = inputs / size, {}, {}, 0
  for i = 1, kept do
    firsts[i], weights[i] = taps_of((margin + i - 0.5) * scale, inputs, filter, math.max(scale, 1))
    most = math.max(most, #weights[i])
  end
  local shape, starts = pixels.shape, tide.tensor(firsts, { dtype = "int64" })
  shape[dim] = kept
  local sums = tide.full(shape, ONE / 2, { dtype = "int32" })
  -- A tap at a time, so that a large photograph is never in memory as anything wider than bytes.
  for tap = 1, most do
    local column = {}
    for i = 1, kept do
      column[i] = weights[i][tap] or 0
    end
    tide.scope(function()
      local weight = tide.tensor(column, { dtype = "int32" }):reshape(dim == 1 and { kept, 1, 1 } or { kept, 1 })
      sums:add_(pixels:index_select(dim, (starts + tap):clamp(1, inputs)) * weight)
    end)
  end
  return sums:floor_divide_(math.floor(ONE)):clamp_(0, 255):to "uint8"
end

---Makes the function that turns a picture into a model's input.
---@param settings table the `pretrained_cfg` of timm's config.json
---@return fun(pixels: tide.Tensor): tide.Tensor prepare from [height, width, 1 to 4] of uint8 to [3, side, side]
function image.preparer(settings)
  local size, share = settings.input_size or { 3, 224, 224 }, settings.crop_pct or 0.875
  local filter, side = FILTERS[settings.interpolation or "bilinear"], hub.size({ input_size = size[2] }, "input_size")
  if not filter or size[1] ~= 3 or size[3] ~= side or (settings.crop_mode or "center") ~= "center" or
    type(share) ~= "number" or share <= 0 or share > 1 then
    error("config.json asks for more than a square from the centre of an RGB image, scaled by bilinear or bicubic " ..
      "interpolation; change its pretrained_cfg", 0)
  end
  local mean = tide.tensor(settings.mean or { 0.485, 0.456, 0.406 }):reshape(3, 1, 1)
  local deviation = tide.tensor(settings.std or { 0.229, 0.224, 0.225 }):reshape(3, 1, 1)
  local short = math.floor(side / share)
  return function(pixels)
    return tide.scope(function()
      local least, colours = math.min(pixels:size(1), pixels:size(2)), pixels:size(3) < 3 and 1 or 3
      local square = pixels:narrow(3, 1, colours) -- without its alpha
      for dim = 2, 1, -1 do
        square = resample(square, dim, math.floor(short * pixels:size(dim) / least), side, filter)
      end
      return (square:permute(3, 1, 2):expand(3, -1, -1):contiguous() / 255):sub_(mean):div_(deviation)
    end)
  end
end

return image
