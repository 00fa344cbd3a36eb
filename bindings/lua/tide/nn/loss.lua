-- Losses as modules, which keep their options. Their weights are buffers.
local F = require "tide.nn.functional"
local layer = require "tide.private.layer"
local Module, Buffer = require "tide.nn.module".Module, require "tide.nn.module".Buffer

local function loss(name, compute, more)
  local class, signature = Module:extend(name), "; reduction: mean|sum|none = mean" .. more

  function class:init(...)
    local a = layer.configure(self, signature, ...)
    for _, key in ipairs { "weight", "pos_weight" } do
      self[key] = nil -- so that the next line counts as setting it for the first time
      self[key] = a[key] and Buffer(a[key])
    end
  end

  function class:forward(x, target)
    local options = {}
    for key in signature:gmatch "([%w_]+):" do
      options[key] = self[key]
    end
    return compute(x, target, options)
  end

  return class
end

local BY_CLASS = ", weight: tensor?, ignore_index: integer?"

return {
  CrossEntropyLoss = loss("CrossEntropyLoss", F.cross_entropy, BY_CLASS .. ", label_smoothing: fraction = 0"),
  NLLLoss = loss("NLLLoss", F.nll_loss, BY_CLASS),
  MSELoss = loss("MSELoss", F.mse_loss, ""),
  L1Loss = loss("L1Loss", F.l1_loss, ""),
  HuberLoss = loss("HuberLoss", F.huber_loss, ", delta: positive = 1"),
  SmoothL1Loss = loss("SmoothL1Loss", F.smooth_l1_loss, ", beta: amount = 1"),
  BCEWithLogitsLoss = loss("BCEWithLogitsLoss", F.binary_cross_entropy_with_logits,
    ", weight: tensor?, pos_weight: tensor?"),
}
