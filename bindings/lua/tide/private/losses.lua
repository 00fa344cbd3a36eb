-- Losses, for tide.nn.functional. Class labels start at 1.
local tide = require "tide"
local errors = require "tide.private.errors"
local native = require "tide.private.native"
local read = require "tide.private.arguments".read

local losses = {}

local REDUCTION = "reduction: mean|sum|none = mean"

local function reduce(each, reduction)
  if reduction == "none" then return each end
  return reduction == "sum" and each:sum() or each:mean()
end

---Calls a gather along `dim`. If that fails for a bad label, the error is in the caller's terms.
---@param name string
---@param labels tide.Tensor
---@param gather fun(x: tide.Tensor, dim: integer, index: tide.Tensor): tide.Tensor
---@param x tide.Tensor
---@param dim integer
---@param index tide.Tensor
---@return tide.Tensor
function losses.look_up(name, labels, gather, x, dim, index)
  if not labels.dtype:find "int" then errors.fail(name, "the indices are %s, not integers", labels.dtype) end
  local found, result = pcall(gather, x, dim, index)
  if found then return result end
  if not native.is_tracing() and labels:numel() > 0 then
    local least, most, size = labels:min():item(), labels:max():item(), x:size(dim)
    if least < 1 or most > size then
      errors.fail(name, "%s %d, but they run from 1 to %d%s", name == "embedding" and "an index is" or "a label is",
        least < 1 and least or most, size, least == 0 and "; add 1 to those that count from 0" or "")
    end
  end
  error(result, 0)
end

---The dim of the classes, and their weights shaped to broadcast along it.
local function classes_of(name, a)
  local x, weight = a.input, a.weight
  if x.ndim == 0 then errors.fail(name, "the input is [], not [classes] or [batch, classes, ...]") end
  local dim = math.min(x.ndim, 2)
  if weight and (weight.ndim ~= 1 or errors.differ(weight:sym_size(1), x:sym_size(dim))) then
    errors.fail(name, "the weight is %s, but there are %s classes", errors.shape_of(weight), x:sym_size(dim))
  end
  for _ = 3, weight and x.ndim or 0 do
    weight = weight:unsqueeze(-1)
  end
  return dim, weight
end

local function loss_of_labels(name, a, log_p, dim, class_weight)
  local labels, smoothing = a.target, a.label_smoothing or 0
  local shape = log_p:sym_shape()
  table.remove(shape, dim)
  if not errors.has_shape(labels, shape) then
    errors.fail(name, "the labels are %s, but the input %s needs %s", errors.shape_of(labels), errors.shape_of(log_p),
      errors.shape_text(shape))
  end
  -- In a trace, reshaping to this makes the sizes a constraint: gather alone would take fewer labels than rows.
  table.insert(shape, dim, 1)
  local counts = a.ignore_index and labels:ne(a.ignore_index)
  if counts then labels = tide.where(counts, labels, 1) end
  local each = losses.look_up(name, labels, tide.gather, log_p, dim, labels:reshape(shape)):select(dim, 1):neg()
  local weight = a.weight and a.weight:index_select(1, labels)
  if weight then each = each * weight end
  if smoothing ~= 0 then
    each = each * (1 - smoothing) - (class_weight and log_p * class_weight or log_p):mean(dim) * smoothing
  end
  if counts then
    each, weight = tide.where(counts, each, 0), weight and tide.where(counts, weight, 0) or counts
  end
  if not weight or a.reduction ~= "mean" then return reduce(each, a.reduction) end
  return each:mean() / weight:to(each.dtype):mean() -- sums would soon overflow a 16-bit float
end

local function loss_of_probabilities(a, log_p, dim, class_weight)
  local p = a.target
  if not errors.has_shape(p, log_p:sym_shape()) then
    errors.fail("cross_entropy", "the target is %s %s: labels must be integers, and probabilities must be %s", p.dtype,
      errors.shape_of(p), errors.shape_of(log_p))
  end
  if a.ignore_index then errors.fail("cross_entropy", "ignore_index needs labels, not probabilities") end
  if a.label_smoothing ~= 0 then p = p * (1 - a.label_smoothing) + a.label_smoothing / log_p:sym_size(dim) end
  if class_weight then p = p * class_weight end
  return reduce(-(log_p * p):sum(dim), a.reduction)
end

local BY_CLASS = "input: tensor, target: index, weight: tensor?; ignore_index: integer?, " .. REDUCTION
local SMOOTHED = BY_CLASS .. ", label_smoothing: fraction = 0"

---The input holds scores, with the classes in dim 2. The target holds labels, or a probability for each score.
---@type fun(input: tide.Operand, target: tide.Operand, options?: table): tide.Tensor
function losses.cross_entropy(...)
  local a = read("cross_entropy", SMOOTHED, ...)
  local dim, class_weight = classes_of("cross_entropy", a)
  local log_p = a.input:log_softmax(dim)
  if a.target.dtype:find "float" then return loss_of_probabilities(a, log_p, dim, class_weight) end
  return loss_of_labels("cross_entropy", a, log_p, dim, class_weight)
end

---As `cross_entropy`, of what `log_softmax` gives.
---@type fun(input: tide.Operand, target: tide.Operand, options?: table): tide.Tensor
function losses.nll_loss(...)
  local a = read("nll_loss", BY_CLASS, ...)
  return loss_of_labels("nll_loss", a, a.input, classes_of("nll_loss", a))
end

---Reads an input and a target that is no larger. [N, 1] against [N] would broadcast to a wrong loss that still falls.
local function read_pair(name, options, ...)
  local a = read(name, "input: tensor, target: tensor; " .. REDUCTION .. options, ...)
  if not a.input.dtype:find "float" then errors.fail(name, "the input is %s, not a float", a.input.dtype) end
  if a.target.ndim > 0 and not errors.has_shape(a.target, a.input:sym_shape()) then
    errors.fail(name, "the input is %s, but the target is %s; give them one shape", errors.shape_of(a.input),
      errors.shape_of(a.target))
  end
  return a
end

---@type fun(input: tide.Operand, target: tide.Operand, options?: { reduction: string }): tide.Tensor
function losses.mse_loss(...)
  local a = read_pair("mse_loss", "", ...)
  return reduce((a.input - a.target):square(), a.reduction)
end

---@type fun(input: tide.Operand, target: tide.Operand, options?: { reduction: string }): tide.Tensor
function losses.l1_loss(...)
  local a = read_pair("l1_loss", "", ...)
  return reduce((a.input - a.target):abs(), a.reduction)
end

local function huber(a, delta)
  local gap = a.input - a.target
  local within = gap:clamp(-delta, delta)
  return tide.where(gap:abs():lt(delta), within:square() * 0.5, (gap:abs() - 0.5 * delta) * delta)
end

---@type fun(input: tide.Operand, target: tide.Operand, options?: { reduction: string, delta: number }): tide.Tensor
function losses.huber_loss(...)
  local a = read_pair("huber_loss", ", delta: positive = 1", ...)
  return reduce(huber(a, a.delta), a.reduction)
end

---@type fun(input: tide.Operand, target: tide.Operand, options?: { reduction: string, beta: number }): tide.Tensor
function losses.smooth_l1_loss(...)
  local a = read_pair("smooth_l1_loss", ", beta: amount = 1", ...)
  return reduce(a.beta > 0 and huber(a, a.beta) / a.beta or (a.input - a.target):abs(), a.reduction)
end

---@type fun(input: tide.Operand, target: tide.Operand, options?: table): tide.Tensor
function losses.binary_cross_entropy_with_logits(...)
  local a = read_pair("binary_cross_entropy_with_logits", ", weight: tensor?, pos_weight: tensor?", ...)
  local x, target = a.input, a.target:to(a.input.dtype)
  local if_true = x:neg():softplus() * target
  local each = (a.pos_weight and if_true * a.pos_weight or if_true) + x:softplus() * (1 - target)
  return reduce(a.weight and each * a.weight or each, a.reduction)
end

return losses
