-- What every optimiser shares. All that changes from step to step is in tensors, which exist from the start and are
-- updated in place, so a step can be part of a compiled function. Counts and rates are 0-d and on the CPU, and so go
-- with parameters on any device.
local tide = require "tide"
local arguments = require "tide.private.arguments"
local errors = require "tide.private.errors"
local moves = require "tide.private.moves"
local native = require "tide.private.native"
local state = require "tide.private.state"

local read = arguments.read

---@class tide.Rule
---@field name string
---@field signature string of the options, which include lr
---@field check? fun(options: table): string? what is wrong with them
---@field state fun(options: table): string[] `step` is a count, and the rest are like the parameter; all start at 0
---@field update fun(parameter: tide.Tensor, grad: tide.Tensor, state: tide.StateDict, lr: tide.Tensor, options: table)

---@class tide.Optimizer
---@field lr number of the first group; assigning sets that of every group
---@field param_groups table[] each has `params`, `lr`, which can be assigned, and the other options
---@field state table<tide.Tensor, tide.StateDict>
---@field [string] any
local Optimizer = {}

local function set_rate(name, rate, value)
  if not tide.is_tensor(value) then value = read(name, "lr: amount", value).lr end
  rate:copy_(tide.is_tensor(value) and value:detach() or value)
end

local function new_group(name, params, options)
  local rate = tide.keep(tide.full({}, options.lr, { dtype = "float64" }))
  return setmetatable({ params = params, _rate = rate, _options = options }, {
    __index = function(_, key) return key == "lr" and rate:item() or options[key] end,
    __newindex = function(_, key, value)
      if key ~= "lr" then errors.fail(name, "only lr can change once an optimiser is made, not '%s'", tostring(key)) end
      set_rate(name, rate, value)
    end,
  })
end

local function new_state(names, parameter)
  local tensors = {}
  for _, name in ipairs(names) do
    tensors[name] = name == "step" and tide.zeros({}, { dtype = "int64" }) or tide.zeros_like(parameter:detach())
  end
  return tide.keep(tensors)
end

local function read_parameters(self, list)
  local name, parameters, seen = self._rule.name, {}, {}
  if type(list) ~= "table" or getmetatable(list) or #list == 0 then
    errors.fail(name, "it needs a list of one tensor or more, such as model:parameters(), not %s",
      type(list) == "table" and next(list) == nil and "an empty one" or errors.describe(list))
  end
  for i, given in ipairs(list) do
    local parameter = moves.latest(given)
    if not (tide.is_tensor(parameter) and parameter.dtype:find "float") then
      errors.fail(name, "parameter %d is %s, not a float tensor", i, errors.describe(parameter))
    elseif not parameter.is_leaf then
      errors.fail(name, "parameter %d was computed from others, so it gets no gradient; detach it first", i)
    elseif seen[parameter] or self.state[parameter] then
      errors.fail(name, "parameter %d is listed twice", i)
    end
    parameters[i], seen[parameter] = tide.keep(parameter), true
  end
  return parameters
end

---@param group table `params`, and the options that differ from the optimiser's
function Optimizer:add_param_group(group)
  local rule, merged = self._rule, {}
  errors.require_eager(rule.name, "optimiser")
  for _, source in ipairs { self._defaults, read(rule.name, "group: table", group).group } do
    for key, value in pairs(source) do
      if key ~= "params" then merged[key] = value end
    end
  end
  local parameters, options = read_parameters(self, group.params), read(rule.name, rule.signature, merged)
  local fault = rule.check and rule.check(options)
  if fault then errors.fail(rule.name, "%s", fault) end
  local states, made = {}, new_group(rule.name, parameters, options)
  for i, parameter in ipairs(parameters) do
    states[i] = new_state(rule.state(options), parameter)
  end
  local function update(parameter, grad, tensors, rate) rule.update(parameter, grad, tensors, rate, options) end
  for i, parameter in ipairs(parameters) do
    self.state[parameter] = states[i]
    -- Fused, an update reads and writes each tensor once. Each has its own function, since a function keeps few plans.
    self._slots[#self._slots + 1] = { group = made, index = i, update = update, fused = tide.compile(update) }
  end
  self.param_groups[#self.param_groups + 1] = made
  if self._is_made then moves.outdate_traces() end
end

local function parameters_of(self)
  moves.depend()
  local list = {}
  for i, slot in ipairs(self._slots) do
    list[i] = slot.group.params[slot.index]
  end
  return list
end

local function update_all(self)
  local how = native.is_tracing() and "update" or "fused"
  for i, parameter in ipairs(parameters_of(self)) do
    local slot, grad = self._slots[i], parameter.grad
    if grad then slot[how](parameter, grad, self.state[parameter], slot.group._rate) end
  end
end

---Updates each parameter that has a gradient.
---@param closure function? computes the gradients first
---@return any loss what `closure` gave
function Optimizer:step(closure)
  if closure ~= nil and type(closure) ~= "function" then
    errors.fail("step", "it takes nothing, or a function that computes the gradients, not %s", errors.describe(closure))
  end
  local loss = closure and closure()
  tide.no_grad(update_all, self)
  return loss
end

---@param ... any `{ set_to_none }`
function Optimizer:zero_grad(...) state.zero_grad(parameters_of(self), ...) end

---PyTorch's nested state dict made flat, so positions count from 0.
---@return tide.StateDict
function Optimizer:state_dict()
  local dict = {}
  for i, group in ipairs(self.param_groups) do
    dict[("param_groups.%d.lr"):format(i - 1)] = group._rate:detach()
  end
  for i, parameter in ipairs(parameters_of(self)) do
    for name, tensor in pairs(self.state[parameter]) do
      dict[("state.%d.%s"):format(i - 1, name)] = tensor:detach()
    end
  end
  return dict
end

---@param ... any a state dict, and `{ strict }`
---@return string[] missing
---@return string[] unexpected
function Optimizer:load_state_dict(...) return state.load(self:state_dict(), ...) end

local function prepare_move(self, replacements)
  local states = {}
  for old, tensors in pairs(self.state) do
    local new = replacements[old]
    states[new or old] = new and {} or tensors
    for name, tensor in pairs(new and tensors or {}) do
      states[new][name] = name == "step" and tensor or tide.keep(tensor:to(new.dtype):to(new.device))
    end
  end
  return function()
    self.state = states
    for _, slot in ipairs(self._slots) do
      local params = slot.group.params
      params[slot.index] = replacements[params[slot.index]] or params[slot.index]
    end
  end
end

local metatable = {}

function metatable:__index(key)
  if key == "lr" then return self.param_groups[1].lr end
  return Optimizer[key]
end

function metatable:__newindex(key, value)
  for _, group in ipairs(self.param_groups) do
    group[key] = value
  end
end

function metatable:__tostring() return ("%s(%d parameters, lr = %g)"):format(self._rule.name, #self._slots, self.lr) end

local optimizer = {}

---@param value any
---@return boolean
function optimizer.is_optimizer(value) return getmetatable(value) == metatable end

errors.require_colon(Optimizer, optimizer.is_optimizer, "optimizer")

---@param rule tide.Rule
---@return fun(parameters: table, options?: table|number, ...: table): tide.Optimizer
function optimizer.define(rule)
  return function(parameters, options, ...)
    local defaults = read(rule.name, rule.signature, options, arguments.riding_in(rule.name, parameters), ...)
    local self = { _rule = rule, _defaults = defaults, _slots = {}, param_groups = {}, state = {} }
    setmetatable(self, metatable)
    local has_groups = type(parameters) == "table" and not getmetatable(parameters) and type(parameters[1]) == "table"
    for _, group in ipairs(has_groups and parameters or { { params = parameters } }) do
      self:add_param_group(group)
    end
    moves.follow(rawset(self, "_is_made", true), prepare_move)
    return self
  end
end

return optimizer
