-- Convolution and pooling.
local tide = require "tide"
local errors = require "tide.private.errors"
local layer = require "tide.private.layer"
local Module = require "tide.nn.module".Module

---A setting as a list, with an entry for each spatial dim.
local function for_each_dim(module, name, dims)
  local value, list = module[name], {}
  if type(value) == "table" and #value ~= dims then
    errors.fail(module._name, "%s has %d entries, not %d", name, #value, dims)
  end
  for i = 1, dims do
    list[i] = type(value) == "table" and value[i] or value
  end
  return list
end

---The widths before and after each spatial dim.
local function margins_of(module, dims)
  local margins = {}
  for i, padding in ipairs(for_each_dim(module, "padding", dims)) do
    if padding == "same" and module.stride[i] ~= 1 then
      errors.fail(module._name, "padding 'same' needs a stride of 1")
    end
    local total = padding == "same" and module.dilation[i] * (module.kernel_size[i] - 1) or
      padding == "valid" and 0 or 2 * padding
    margins[i] = { math.floor(total / 2), math.ceil(total / 2) }
  end
  return margins
end

local CONVOLUTION = "in_channels: size, out_channels: size, kernel_size: counts; stride: counts = 1, " ..
  "padding: padding = 0, dilation: counts = 1, groups: count = 1, bias: boolean = true, " ..
  "padding_mode: zeros|reflect|replicate|circular = zeros" .. layer.PLACEMENT

local function convolution(name, dims, convolve)
  local Conv = Module:extend(name)

  function Conv:init(...)
    local a = layer.configure(self, CONVOLUTION, ...)
    if a.in_channels % a.groups ~= 0 or a.out_channels % a.groups ~= 0 then
      errors.fail(self._name, "%d groups do not divide %d and %d channels", a.groups, a.in_channels, a.out_channels)
    end
    for _, setting in ipairs { "kernel_size", "stride", "dilation" } do
      self[setting] = for_each_dim(self, setting, dims)
    end
    self._margins = margins_of(self, dims)
    local shape = { a.out_channels, math.floor(a.in_channels / a.groups) }
    local fan_in = shape[2]
    for i, size in ipairs(self.kernel_size) do
      shape[i + 2], fan_in = size, fan_in * size
    end
    self.weight = layer.uniform(shape, fan_in, a.placement)
    if a.bias then self.bias = layer.uniform({ a.out_channels }, fan_in, a.placement) end
  end

  function Conv:forward(x)
    local padding, is_zeros = {}, self.padding_mode == "zeros"
    for i, margin in ipairs(self._margins) do
      -- The op itself pads only with zeros, and both sides alike.
      padding[i] = is_zeros and margin[1] == margin[2] and margin[1] or 0
      if padding[i] ~= margin[2] then
        x = tide.pad(x, margin, i - dims - 1, { mode = is_zeros and "constant" or self.padding_mode })
      end
    end
    return convolve(x, self.weight, self.bias,
      { stride = self.stride, padding = padding, dilation = self.dilation, groups = self.groups })
  end

  return Conv
end

local POOL = "kernel_size: counts, stride: counts?; padding: sizes = 0, ceil_mode: boolean = false"

local MaxPool2d = Module:extend "MaxPool2d"

function MaxPool2d:init(...) layer.configure(self, POOL .. ", dilation: counts = 1", ...) end

---@param x tide.Tensor
---@return tide.Tensor
function MaxPool2d:forward(x)
  return tide.max_pool2d(x, self.kernel_size,
    { stride = self.stride, padding = self.padding, dilation = self.dilation, ceil_mode = self.ceil_mode })
end

local AvgPool2d = Module:extend "AvgPool2d"

function AvgPool2d:init(...) layer.configure(self, POOL .. ", count_include_pad: boolean = true", ...) end

---@param x tide.Tensor
---@return tide.Tensor
function AvgPool2d:forward(x)
  return tide.avg_pool2d(x, self.kernel_size, {
    stride = self.stride,
    padding = self.padding,
    ceil_mode = self.ceil_mode,
    count_include_pad = self.count_include_pad,
  })
end

local AdaptiveAvgPool2d = Module:extend "AdaptiveAvgPool2d"

function AdaptiveAvgPool2d:init(...) layer.configure(self, "output_size: sizes", ...) end

---@param x tide.Tensor
---@return tide.Tensor
function AdaptiveAvgPool2d:forward(x) return tide.adaptive_avg_pool2d(x, self.output_size) end

return {
  Conv1d = convolution("Conv1d", 1, tide.conv1d),
  Conv2d = convolution("Conv2d", 2, tide.conv2d),
  MaxPool2d = MaxPool2d,
  AvgPool2d = AvgPool2d,
  AdaptiveAvgPool2d = AdaptiveAvgPool2d,
}
