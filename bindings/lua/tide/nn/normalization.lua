-- Layers that normalise.
local tide = require "tide"
local F = require "tide.nn.functional"
local errors = require "tide.private.errors"
local layer = require "tide.private.layer"
local norms = require "tide.private.norms"
local core = require "tide.nn.module"

local Module, Parameter, Buffer = core.Module, core.Parameter, core.Buffer

local LayerNorm = Module:extend "LayerNorm"

function LayerNorm:init(...)
  local a = layer.configure(self, "normalized_shape: sizes; eps: amount = 1e-5, elementwise_affine: boolean = true, " ..
    "bias: boolean = true" .. layer.PLACEMENT, ...)
  if not a.elementwise_affine then return end
  self.weight = Parameter(tide.ones(a.normalized_shape, a.placement))
  if a.bias then self.bias = Parameter(tide.zeros(a.normalized_shape, a.placement)) end
end

---@param x tide.Operand
---@return tide.Tensor
function LayerNorm:forward(x)
  return F.layer_norm(x, self.normalized_shape, self.weight, self.bias, { eps = self.eps })
end

local RMSNorm = Module:extend "RMSNorm"

function RMSNorm:init(...)
  local a = layer.configure(self,
    "normalized_shape: sizes; eps: amount?, elementwise_affine: boolean = true" .. layer.PLACEMENT, ...)
  if a.elementwise_affine then self.weight = Parameter(tide.ones(a.normalized_shape, a.placement)) end
end

---@param x tide.Operand
---@return tide.Tensor
function RMSNorm:forward(x) return F.rms_norm(x, self.normalized_shape, self.weight, { eps = self.eps }) end

local function batch_norm(name, shapes, least_dims, most_dims)
  local BatchNorm = Module:extend(name)

  function BatchNorm:init(...)
    local a = layer.configure(self, "num_features: size; eps: amount = 1e-5, momentum: fraction? = 0.1, " ..
      "affine: boolean = true, track_running_stats: boolean = true" .. layer.PLACEMENT, ...)
    if a.affine then
      self.weight = Parameter(tide.ones(a.num_features, a.placement))
      self.bias = Parameter(tide.zeros(a.num_features, a.placement))
    end
    if a.track_running_stats then
      self.running_mean = Buffer(tide.zeros(a.num_features, a.placement))
      self.running_var = Buffer(tide.ones(a.num_features, a.placement))
      self.num_batches_tracked = Buffer(tide.zeros({}, { dtype = "int64", device = a.placement.device }))
    end
  end

  function BatchNorm:forward(x)
    layer.require_dims(self, x, shapes, least_dims, most_dims)
    if errors.differ(x:sym_size(2), self.num_features) then
      errors.fail(self._name, "the input is %s, but dim 2 must be its %d features",
        errors.shape_of(x), self.num_features)
    end
    local count = self.training and self.num_batches_tracked
    local y = norms.by_channel {
      input = x,
      running_mean = self.running_mean,
      running_var = self.running_var,
      weight = self.weight,
      bias = self.bias,
      training = self.training or not self.running_mean,
      -- With no momentum, every batch so far has the same weight.
      momentum = self.momentum or count and 1 / (count:to "float64" + 1),
      eps = self.eps,
    }
    if count then count:add_(1) end
    return y
  end

  return BatchNorm
end

return {
  LayerNorm = LayerNorm,
  RMSNorm = RMSNorm,
  BatchNorm1d = batch_norm("BatchNorm1d", "[batch, features] or [batch, features, length]", 2, 3),
  BatchNorm2d = batch_norm("BatchNorm2d", "[batch, features, height, width]", 4, 4),
}
