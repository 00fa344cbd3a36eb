-- Schedules of the learning rate. Each counts its steps in a tensor, so `step` can be part of a compiled function.
local tide = require "tide"
local errors = require "tide.private.errors"
local is_optimizer = require "tide.private.optimizer".is_optimizer
local read = require "tide.private.arguments".read
local state = require "tide.private.state"

---@class tide.Schedule
---@field optimizer tide.Optimizer
---@field [string] any
local Schedule = {}

---Counts a step, and sets the rate of each group that the optimiser had when the schedule was made.
function Schedule:step()
  self._count:add_(1)
  for i, base in ipairs(self._bases) do
    local rate = self.optimizer.param_groups[i]._rate
    rate:copy_(self._next_rate(self._count, base, rate))
  end
end

---@return number[] rates one for each group
function Schedule:get_last_lr()
  local rates = {}
  for i, group in ipairs(self.optimizer.param_groups) do
    rates[i] = group.lr
  end
  return rates
end

---@return tide.StateDict
function Schedule:state_dict()
  local dict = { last_epoch = self._count:detach() }
  for i, base in ipairs(self._bases) do
    dict["base_lrs." .. i - 1] = base:detach()
  end
  return dict
end

---@param ... any a state dict, and `{ strict }`
---@return string[] missing
---@return string[] unexpected
function Schedule:load_state_dict(...) return state.load(self:state_dict(), ...) end

local metatable = { __index = Schedule, __name = "schedule" }

function metatable:__tostring()
  return ("%s(step %d, lr = %g)"):format(self._name, self._count:item(), self.optimizer.lr)
end

errors.require_colon(Schedule, function(value) return getmetatable(value) == metatable end, "schedule")

---@param name string
---@param signature string
---@param next_rate fun(a: table, count: tide.Tensor, base: tide.Tensor, rate: tide.Tensor): tide.Tensor
---@return fun(optimizer: tide.Optimizer, ...: any): tide.Schedule
local function define(name, signature, next_rate)
  return function(optimizer, ...)
    if not is_optimizer(optimizer) then
      errors.fail(name, "it takes an optimiser first, not %s", errors.describe(optimizer))
    end
    errors.require_eager(name, "schedule")
    local a, bases = read(name, signature, ...), {}
    for i, group in ipairs(optimizer.param_groups) do
      bases[i] = group._rate:clone()
    end
    return setmetatable({
      optimizer = optimizer,
      _name = name,
      _count = tide.keep(tide.zeros({}, { dtype = "int64" })),
      _bases = tide.keep(bases),
      _next_rate = function(...) return next_rate(a, ...) end,
    }, metatable)
  end
end

return {
  StepLR = define("StepLR", "step_size: count, gamma: amount = 0.1", function(a, count, _, rate)
    return tide.where((count % a.step_size):eq(0), rate * a.gamma, rate)
  end),
  CosineAnnealingLR = define("CosineAnnealingLR", "T_max: count, eta_min: amount = 0", function(a, count, base)
    return (base - a.eta_min) * ((count:to "float64" * math.pi / a.T_max):cos() + 1) / 2 + a.eta_min
  end),
}
