-- tide.nn.functional: what the layers compute, as functions of their weights.
local tide = require "tide"
local attention = require "tide.private.attention"
local errors = require "tide.private.errors"
local losses = require "tide.private.losses"
local norms = require "tide.private.norms"
local read = require "tide.private.arguments".read

---@class tide.nn.functional
local F = {
  relu = tide.relu,
  gelu = tide.gelu,
  silu = tide.silu,
  tanh = tide.tanh,
  sigmoid = tide.sigmoid,
  softplus = tide.softplus,
  softmax = tide.softmax,
  log_softmax = tide.log_softmax,
  one_hot = tide.one_hot,
  conv1d = tide.conv1d,
  conv2d = tide.conv2d,
  max_pool2d = tide.max_pool2d,
  avg_pool2d = tide.avg_pool2d,
  adaptive_avg_pool2d = tide.adaptive_avg_pool2d,
  layer_norm = norms.layer_norm,
  rms_norm = norms.rms_norm,
  batch_norm = norms.batch_norm,
  normalize = norms.normalize,
  cosine_similarity = norms.cosine_similarity,
  cross_entropy = losses.cross_entropy,
  nll_loss = losses.nll_loss,
  mse_loss = losses.mse_loss,
  l1_loss = losses.l1_loss,
  huber_loss = losses.huber_loss,
  smooth_l1_loss = losses.smooth_l1_loss,
  binary_cross_entropy_with_logits = losses.binary_cross_entropy_with_logits,
  dropout = attention.dropout,
  scaled_dot_product_attention = attention.scaled_dot_product_attention,
}

---@type fun(input: tide.Operand, weight: tide.Operand, bias?: tide.Operand): tide.Tensor
function F.linear(...)
  local a = read("linear", "input: tensor, weight: tensor, bias: tensor?", ...)
  local x, weight = a.input, a.weight
  if weight.ndim ~= 1 and weight.ndim ~= 2 then
    errors.fail("linear", "the weight is %s, not [out_features, in_features]", errors.shape_of(weight))
  end
  if x.ndim == 0 or errors.differ(x:sym_size(-1), weight:sym_size(-1)) then
    errors.fail("linear", "the input is %s, but the weight %s takes a last dim of %s", errors.shape_of(x),
      errors.shape_of(weight), weight:sym_size(-1))
  end
  if a.bias and a.bias.ndim == 1 and weight.ndim == 2 and errors.differ(a.bias:sym_size(1), weight:sym_size(1)) then
    errors.fail("linear", "the bias is %s, but the weight is %s", errors.shape_of(a.bias), errors.shape_of(weight))
  end
  local y = x:matmul(weight.T)
  return a.bias and y + a.bias or y
end

---Scales down, in place, the rows at `index` that are longer than max_norm.
local function limit_rows(a, index)
  local rows = losses.look_up("embedding", a.input, tide.index_select, a.weight, 1, index)
  local lengths = rows:norm { dim = -1, p = a.norm_type, keepdim = true }
  a.weight[index] = tide.where(lengths:gt(a.max_norm), rows * (a.max_norm / (lengths + 1e-7)), rows)
end

---The same rows, but the gradient of each is divided by the times that it occurs.
local function averaged(rows, index, size)
  local counts = tide.bincount(index:flatten(), { size = size }):index_select(1, index):unsqueeze(-1)
  return rows:detach() + (rows - rows:detach()) / counts
end

---The rows of `weight` at positions that count from 1. The row at `padding_idx` gets no gradient.
---@type fun(input: tide.Operand, weight: tide.Operand, options?: table): tide.Tensor
function F.embedding(...)
  local a = read("embedding", "input: index, weight: tensor; padding_idx: count?, max_norm: positive?, " ..
    "norm_type: positive = 2, scale_grad_by_freq: boolean = false", ...)
  if a.weight.ndim ~= 2 then
    errors.fail("embedding", "the weight is %s, not [num_embeddings, embedding_dim]", errors.shape_of(a.weight))
  end
  -- index_select would count a negative entry from the end, so those become 0, which it refuses.
  local index = a.input.dtype == "bool" and a.input or a.input:relu()
  if a.max_norm then tide.no_grad(limit_rows, a, index) end
  local rows = losses.look_up("embedding", a.input, tide.index_select, a.weight, 1, index)
  if a.scale_grad_by_freq then rows = averaged(rows, index, a.weight:sym_size(1)) end
  if not a.padding_idx then return rows end
  return tide.where(a.input:eq(a.padding_idx):unsqueeze(-1), rows:detach(), rows)
end

---@type fun(input: tide.Operand, negative_slope?: number|table): tide.Tensor
function F.leaky_relu(...)
  local a = read("leaky_relu", "input: tensor, negative_slope: number = 0.01", ...)
  return tide.where(a.input:gt(0), a.input, a.input * a.negative_slope)
end

---@type fun(input: tide.Operand, alpha?: number|table): tide.Tensor
function F.elu(...)
  local a = read("elu", "input: tensor, alpha: number = 1", ...)
  local is_positive = a.input:gt(0)
  -- The side not chosen must stay finite, or its gradient would be 0 times infinity.
  return tide.where(is_positive, a.input, tide.where(is_positive, 0, a.input):expm1() * a.alpha)
end

---@type fun(input: tide.Operand): tide.Tensor
function F.logsigmoid(...) return read("logsigmoid", "input: tensor", ...).input:neg():softplus():neg() end

return errors.refuse_unknown(F, "tide.nn.functional")
