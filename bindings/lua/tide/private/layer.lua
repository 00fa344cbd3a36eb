-- What the built-in layers share.
local tide = require "tide"
local arguments = require "tide.private.arguments"
local errors = require "tide.private.errors"
local Parameter = require "tide.nn.module".Parameter

local layer = {}

---The end of the signature of a layer that has tensors.
layer.PLACEMENT = ", dtype: string?, device: string?"

---Reads a layer's arguments into its fields, and notes them for `tostring`.
---@param module tide.Module
---@param signature string
---@param ... any
---@return table<string, any> arguments
function layer.configure(module, signature, ...)
  if signature:find(layer.PLACEMENT, 1, true) then errors.require_eager(module._name, "layer") end
  local a = arguments.read(module._name, signature, ...)
  local placement = { dtype = a.dtype, device = a.device }
  if a.dtype and not tide.empty(0, placement).dtype:find "float" then
    errors.fail(module._name, "dtype must be a float, not %s", a.dtype)
  end
  a.dtype, a.device = nil, nil -- `to` changes them
  module._settings = arguments.text(signature, a)
  for name, value in pairs(a) do
    if name ~= "bias" then rawset(module, name, value) end
  end
  a.placement = placement
  return a
end

---A parameter drawn from within 1 / sqrt(fan_in) of 0, as most of PyTorch's are.
---@param shape integer[]
---@param fan_in integer
---@param placement table
---@return tide.Tensor
function layer.uniform(shape, fan_in, placement)
  local bound = fan_in > 0 and 1 / math.sqrt(fan_in) or 0
  return Parameter(tide.empty(shape, placement):uniform_(-bound, bound))
end

---@param module tide.Module
---@param x any
---@param wanted string the shapes that the layer takes
---@param least integer dims
---@param most integer
function layer.require_dims(module, x, wanted, least, most)
  if not tide.is_tensor(x) or x.ndim < least or x.ndim > most then
    errors.fail(module._name, "the input must be %s, not %s", wanted, errors.describe(x))
  end
end

return layer
