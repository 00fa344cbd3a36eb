-- tide.optim: optimisers, schedules and clipping. The rules are PyTorch's.
local tide = require "tide"
local errors = require "tide.private.errors"
local moves = require "tide.private.moves"
local optimizer = require "tide.private.optimizer"
local read = require "tide.private.arguments".read
local schedules = require "tide.private.schedules"

---@class tide.optim
local optim = { StepLR = schedules.StepLR, CosineAnnealingLR = schedules.CosineAnnealingLR }

---A 0-d float64 would make all the arithmetic float64, so it is rounded to what the parameter computes in.
local function beside(parameter, scalar) return scalar:to(parameter.dtype == "float64" and "float64" or "float32") end

optim.SGD = optimizer.define {
  name = "SGD",
  signature = "lr: amount = 1e-3; momentum: amount = 0, dampening: number = 0, weight_decay: amount = 0, " ..
    "nesterov: boolean = false, maximize: boolean = false",
  check = function(o)
    if o.nesterov and (o.momentum == 0 or o.dampening ~= 0) then
      return "nesterov needs a momentum, and no dampening"
    end
  end,
  state = function(o) return o.momentum == 0 and {} or { "momentum_buffer", o.dampening ~= 0 and "step" or nil } end,
  update = function(parameter, grad, state, lr, o)
    if o.maximize then grad = -grad end
    if o.weight_decay ~= 0 then grad = grad + parameter * o.weight_decay end
    if o.momentum ~= 0 then
      -- The first step is not dampened.
      local push = state.step and tide.where(state.step:add_(1):eq(1), grad, grad * (1 - o.dampening)) or grad
      local velocity = state.momentum_buffer:mul_(o.momentum):add_(push)
      grad = o.nesterov and grad + velocity * o.momentum or velocity
    end
    parameter:sub_(grad * beside(parameter, lr))
  end,
}

local function adam(name, weight_decay, is_decoupled)
  return optimizer.define {
    name = name,
    signature = "lr: amount = 1e-3; betas: decays?, eps: amount = 1e-8, weight_decay: amount = " .. weight_decay ..
      ", amsgrad: boolean = false, maximize: boolean = false",
    state = function(o) return { "step", "exp_avg", "exp_avg_sq", o.amsgrad and "max_exp_avg_sq" or nil } end,
    update = function(parameter, grad, state, lr, o)
      local betas, step = o.betas or { 0.9, 0.999 }, state.step:add_(1):to "float64"
      local step_size = beside(parameter, lr / (1 - betas[1] ^ step))
      local correction = beside(parameter, (1 - betas[2] ^ step):rsqrt())
      if o.maximize then grad = -grad end
      if o.weight_decay ~= 0 and is_decoupled then
        parameter:mul_(beside(parameter, 1 - lr * o.weight_decay))
      elseif o.weight_decay ~= 0 then
        grad = grad + parameter * o.weight_decay
      end
      local mean = state.exp_avg:lerp_(grad, 1 - betas[1])
      local square = state.exp_avg_sq:mul_(betas[2]):add_(grad * (1 - betas[2]) * grad)
      if o.amsgrad then square = state.max_exp_avg_sq:maximum_(square) end
      parameter:sub_(mean * step_size / (square:sqrt() * correction + o.eps))
    end,
  }
end

optim.Adam = adam("Adam", "0", false)
optim.AdamW = adam("AdamW", "1e-2", true)

local function gradients_of(name, parameters)
  if tide.is_tensor(parameters) then parameters = { parameters } end
  if type(parameters) ~= "table" or getmetatable(parameters) then
    errors.fail(name, "it takes a list of tensors first, such as model:parameters(), not %s",
      errors.describe(parameters))
  end
  moves.depend()
  local grads = {}
  for i, parameter in ipairs(parameters) do
    if not tide.is_tensor(parameter) then
      errors.fail(name, "entry %d is %s, not a tensor", i, errors.describe(parameter))
    end
    grads[#grads + 1] = moves.latest(parameter).grad
  end
  return grads
end

local function clip_norm(grads, a)
  local norms = {}
  for i, grad in ipairs(grads) do
    norms[i] = (grad.dtype:find "16" and grad:to "float32" or grad):norm { p = a.norm_type }:to(grads[1].device)
  end
  local total = #norms > 0 and tide.stack(norms):norm { p = a.norm_type } or tide.tensor(0)
  if a.error_if_nonfinite and not total:isfinite():item() then
    errors.fail("clip_grad_norm_", "the gradients' norm is %s, so they cannot be clipped", total:item())
  end
  local factor = (a.max_norm / (total + 1e-6)):clamp(nil, 1)
  for _, grad in ipairs(grads) do
    grad:mul_(beside(grad, factor):to(grad.device))
  end
  return total
end

---Scales the gradients so that, taken as one vector, their norm is at most `max_norm`.
---@param parameters tide.Tensor|tide.Tensor[]
---@param ... any `max_norm`, and `{ norm_type, error_if_nonfinite }`
---@return tide.Tensor norm before clipping
function optim.clip_grad_norm_(parameters, ...)
  local grads = gradients_of("clip_grad_norm_", parameters)
  return tide.no_grad(clip_norm, grads,
    read("clip_grad_norm_", "max_norm: positive; norm_type: positive = 2, error_if_nonfinite: boolean = false", ...))
end

---Clamps each element of the gradients to within `clip_value` of 0.
---@param parameters tide.Tensor|tide.Tensor[]
---@param ... any `clip_value`
function optim.clip_grad_value_(parameters, ...)
  local grads = gradients_of("clip_grad_value_", parameters)
  local limit = read("clip_grad_value_", "clip_value: amount", ...).clip_value
  for _, grad in ipairs(grads) do
    tide.no_grad(tide.clamp_, grad, -limit, limit)
  end
end

return errors.refuse_unknown(optim, "tide.optim")
