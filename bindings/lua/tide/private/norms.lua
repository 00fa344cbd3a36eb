-- Normalisation, for tide.nn.functional.
local tide = require "tide"
local errors = require "tide.private.errors"
local read = require "tide.private.arguments".read

local norms = {}

local EPSILON = { float16 = 2 ^ -10, bfloat16 = 2 ^ -7, float32 = 2 ^ -23, float64 = 2 ^ -52 }

---The input in the dtype that its statistics need, since the square of a 16-bit float soon overflows.
local function widened(name, x)
  if not EPSILON[x.dtype] then errors.fail(name, "the input is %s, not a float", x.dtype) end
  return x.dtype:find "16" and x:to "float32" or x
end

local function scale_and_shift(y, weight, bias, dtype)
  if weight then y = y * weight end
  if bias then y = y + bias end
  return y.dtype == dtype and y or y:to(dtype)
end

local function ends_with(x, shape)
  if x.ndim < #shape then return false end
  for i, size in ipairs(shape) do
    if errors.differ(x:sym_size(i - #shape - 1), size) then return false end
  end
  return true
end

local function require_shape(name, a, keys, shape)
  for _, key in ipairs(keys) do
    if a[key] and not errors.has_shape(a[key], shape) then
      errors.fail(name, "the %s is %s, not %s", key, errors.shape_of(a[key]), errors.shape_text(shape))
    end
  end
end

---The dims that `normalized_shape` covers, with keepdim riding in the list.
local function last_dims(name, a)
  local shape = type(a.normalized_shape) == "table" and a.normalized_shape or { a.normalized_shape }
  if not ends_with(a.input, shape) then
    errors.fail(name, "the input is %s, which does not end in %s", errors.shape_of(a.input), errors.shape_text(shape))
  end
  require_shape(name, a, { "weight", "bias" }, shape)
  local dims = { keepdim = true }
  for i = 1, #shape do
    dims[i] = -i
  end
  return dims
end

---@type fun(input: tide.Operand, shape: integer|integer[], weight?: any, bias?: any, options?: table): tide.Tensor
function norms.layer_norm(...)
  local a = read("layer_norm",
    "input: tensor, normalized_shape: sizes, weight: tensor?, bias: tensor?; eps: amount = 1e-5", ...)
  local x = widened("layer_norm", a.input)
  local variance, mean = x:var_mean(last_dims("layer_norm", a), { correction = 0 })
  return scale_and_shift((x - mean) * (variance + a.eps):rsqrt(), a.weight, a.bias, a.input.dtype)
end

---@type fun(input: tide.Operand, shape: integer|integer[], weight?: any, options?: table): tide.Tensor
function norms.rms_norm(...)
  local a = read("rms_norm", "input: tensor, normalized_shape: sizes, weight: tensor?; eps: amount?", ...)
  local x = widened("rms_norm", a.input)
  local mean_square = x:square():mean(last_dims("rms_norm", a))
  return scale_and_shift(x * (mean_square + (a.eps or EPSILON[x.dtype])):rsqrt(), a.weight, nil, a.input.dtype)
end

local function update_running(a, mean, variance, count)
  a.running_mean:lerp_(mean, a.momentum)
  a.running_var:lerp_(variance * (count / (count - 1)), a.momentum)
end

---A symbol is never == a number, but a trace can order it. `tide.infer` cannot, and needs no answer.
local function is_exactly(count, number)
  local is_known, answer = errors.try(function() return count <= number and count >= number end)
  return is_known and answer
end

---The mean and variance of each channel, which the running ones move towards.
local function batch_statistics(a, x)
  local dims, count = { 1 }, x:sym_size(1)
  for dim = 3, x.ndim do
    dims[#dims + 1], count = dim, count * x:sym_size(dim)
  end
  if is_exactly(count, 1) then
    errors.fail("batch_norm", "in training it needs more than one value for each channel, but the input is %s",
      errors.shape_of(x))
  end
  local variance, mean = x:var_mean(dims, { correction = 0 })
  if a.running_mean and not is_exactly(count, 0) then tide.no_grad(update_running, a, mean, variance, count) end
  return mean, variance
end

---`batch_norm` on arguments that have been read. Here the momentum may be a tensor.
---@param a table
---@return tide.Tensor
function norms.by_channel(a)
  local x, mean, variance = widened("batch_norm", a.input), a.running_mean, a.running_var
  if x.ndim < 2 then errors.fail("batch_norm", "the input is %s, not [batch, channels, ...]", errors.shape_of(x)) end
  require_shape("batch_norm", a, { "running_mean", "running_var", "weight", "bias" }, { x:sym_size(2) })
  if not (mean and variance) and (mean or variance or not a.training) then
    errors.fail("batch_norm", "it needs running_mean and running_var, or neither and training = true")
  end
  if a.training then mean, variance = batch_statistics(a, x) end
  local shape = { x:sym_size(2) }
  for dim = 3, x.ndim do
    shape[dim - 1] = 1
  end
  local scale = (variance + a.eps):rsqrt()
  if a.weight then scale = scale * a.weight end
  return scale_and_shift(x - mean:reshape(shape), scale:reshape(shape), a.bias and a.bias:reshape(shape), a.input.dtype)
end

---Normalises each channel, which is dim 2: in training by the batch's statistics, and otherwise by the running ones.
---@type fun(input: tide.Operand, mean?: any, variance?: any, weight?: any, bias?: any, options?: table): tide.Tensor
function norms.batch_norm(...)
  return norms.by_channel(read("batch_norm", "input: tensor, running_mean: tensor?, running_var: tensor?, " ..
    "weight: tensor?, bias: tensor?; training: boolean = false, momentum: fraction = 0.1, eps: amount = 1e-5", ...))
end

local function unit(x, dim, p, eps) return x / x:norm { dim = dim, p = p, keepdim = true }:clamp(eps) end

---@type fun(input: tide.Operand, options?: { p: number, dim: integer, eps: number }): tide.Tensor
function norms.normalize(...)
  local a = read("normalize", "input: tensor; p: positive = 2, dim: integer = 2, eps: amount = 1e-12", ...)
  return unit(a.input, a.dim, a.p, a.eps)
end

---@type fun(x1: tide.Operand, x2: tide.Operand, dim?: integer|table, options?: { eps: number }): tide.Tensor
function norms.cosine_similarity(...)
  local a = read("cosine_similarity", "x1: tensor, x2: tensor, dim: integer = 2; eps: amount = 1e-8", ...)
  local x1, x2 = tide.broadcast_tensors(a.x1, a.x2)
  return (unit(x1, a.dim, 2, a.eps) * unit(x2, a.dim, 2, a.eps)):sum(a.dim)
end

return norms
