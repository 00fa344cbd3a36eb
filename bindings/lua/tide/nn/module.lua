-- nn.Module, which every layer and model extends, and the marks that make a tensor part of one.
local tide = require "tide"
local errors = require "tide.private.errors"
local members = require "tide.private.members"
local moves = require "tide.private.moves"
local native = require "tide.private.native"
local read = require "tide.private.arguments".read
local state = require "tide.private.state"
local traced = require "tide.private.traced"

---@class tide.Module
---@field training boolean
---@field _name string of its class
---@field [any] any
---@overload fun(...: any): any, any
local Module = { _name = "Module" }

---A leaf that can be written to: an expanded view, which repeats its elements, is copied.
local function leaf_of(x)
  for dim = 1, native.is_tracing() and 0 or x.ndim do
    if x:stride(dim) == 0 and x:size(dim) > 1 then return tide.keep(x:detach():contiguous()) end
  end
  return tide.keep(x:detach())
end

---A leaf with the elements of `data`. A module that holds it trains it, saves it and moves it.
---@type fun(data: tide.Operand, options?: { requires_grad: boolean }): tide.Tensor
local function Parameter(...)
  local a = read("Parameter", "data: tensor; requires_grad: boolean = true", ...)
  local x = leaf_of(a.data):requires_grad_(a.requires_grad)
  members.roles[x] = "parameter"
  return x
end

---As a parameter, but it is not trained. One that is not persistent is left out of the state dict.
---@type fun(data: tide.Operand, options?: { persistent: boolean }): tide.Tensor
local function Buffer(...)
  local a = read("Buffer", "data: tensor; persistent: boolean = true", ...)
  local x = leaf_of(a.data)
  members.roles[x] = a.persistent and "buffer" or "unsaved buffer"
  return x
end

---@param name string
---@param ... any as for nn.Buffer
function Module:register_buffer(name, ...) self[name] = Buffer(...) end

-- Listing --

local function distinct(list, wanted)
  local seen, names, values = {}, {}, {}
  for _, member in ipairs(list) do
    if not seen[member.value] and (not wanted or member.role and member.role:find(wanted)) then
      seen[member.value], names[#names + 1], values[#values + 1] = true, member.name, member.value
    end
  end
  return values, names
end

local function iterate(values, names)
  local i = 0
  return function()
    i = i + 1
    return names[i], values[i]
  end
end

local function tensors_of(module)
  moves.depend()
  return members.all(module).tensors
end

local function children_of(module, prefix, children, open)
  open[module] = true
  for _, member in ipairs(select(2, members.inside(module, prefix))) do
    if members.is_module(member.value) then
      children[#children + 1] = member
    elseif not open[member.value] then
      children_of(member.value, member.name .. ".", children, open)
    end
  end
  return children
end

---@return tide.Tensor[]
function Module:parameters() return (distinct(tensors_of(self), "parameter")) end

---@return fun(): string, tide.Tensor
function Module:named_parameters() return iterate(distinct(tensors_of(self), "parameter")) end

---@return tide.Tensor[]
function Module:buffers() return (distinct(tensors_of(self), "buffer")) end

---@return fun(): string, tide.Tensor
function Module:named_buffers() return iterate(distinct(tensors_of(self), "buffer")) end

---@return tide.Module[] modules this one, and those within it at any depth
function Module:modules() return (distinct(members.all(self).modules)) end

---@return fun(): string, tide.Module
function Module:named_modules() return iterate(distinct(members.all(self).modules)) end

---@return tide.Module[]
function Module:children() return (distinct(children_of(self, "", {}, {}))) end

---@return fun(): string, tide.Module
function Module:named_children() return iterate(distinct(children_of(self, "", {}, {}))) end

---Calls `action` on every module, those within before the one that holds them.
---@param action fun(module: tide.Module)
---@return tide.Module
function Module:apply(action)
  local seen = {}
  local function visit(module)
    if seen[module] then return end
    seen[module] = true
    for _, child in ipairs(module:children()) do
      visit(child)
    end
    action(module)
  end
  visit(self)
  return self
end

-- State --

---@return tide.StateDict state whose tensors share their elements with the module's
function Module:state_dict()
  local dict = {}
  for _, member in ipairs(tensors_of(self)) do
    if member.role == "parameter" or member.role == "buffer" then dict[member.name] = member.value:detach() end
  end
  return dict
end

---Takes a state dict and `{ strict }`. If anything is wrong with it, nothing is loaded.
---@param ... any
---@return string[] missing
---@return string[] unexpected
function Module:load_state_dict(...) return state.load(self:state_dict(), ...) end

---@param ... any `{ set_to_none }`
function Module:zero_grad(...) state.zero_grad(self:parameters(), ...) end

---@param ... boolean true if left out
---@return tide.Module
function Module:requires_grad_(...)
  local wanted = read("requires_grad_", "requires_grad: boolean = true", ...).requires_grad
  for _, parameter in ipairs(self:parameters()) do
    parameter:requires_grad_(wanted)
  end
  return self
end

local mode_watches = setmetatable({}, { __mode = "k" })

---@param ... boolean true if left out
---@return tide.Module
function Module:train(...)
  local mode = read("train", "mode: boolean = true", ...).mode
  for _, module in ipairs(self:modules()) do
    module.training = mode
    if mode_watches[module] then mode_watches[module].set(mode) end
  end
  return self
end

---@return tide.Module
function Module:eval() return self:train(false) end

local function read_destination(...)
  local words, probe = { ... }, tide.empty(0, { dtype = "bool" })
  local options = type(words[#words]) == "table" and table.remove(words) or nil
  local to = read("to", "; device: string?, dtype: string?", options)
  for _, word in ipairs(words) do
    if type(word) ~= "string" then errors.fail("to", "it takes a device or a dtype, not %s", errors.describe(word)) end
    to[(word ~= "bool" and probe:to(word).dtype == "bool") and "device" or "dtype"] = word
  end
  if not (to.device or to.dtype) then errors.fail("to", "it takes a device or a dtype") end
  if to.dtype and not probe:to(to.dtype).dtype:find "float" then
    errors.fail("to", "a module's dtype must be a float, not %s", to.dtype)
  end
  return to.device and probe:to(to.device).device, to.dtype
end

local function moved_copy(x, device, dtype)
  dtype, device = x.dtype:find "float" and dtype or x.dtype, device or x.device
  if dtype == x.dtype and device == x.device then return nil end
  local copy = tide.keep(x:detach():to(dtype):to(device):requires_grad_(x.requires_grad))
  if x.grad then copy.grad = x.grad:detach():to(dtype):to(device) end
  return copy
end

---Replaces the parameters and buffers with copies. Optimisers and compiled functions follow.
---@param ... string|table a device, a float dtype, or both
---@return tide.Module
function Module:to(...)
  if native.is_tracing() then errors.fail("to", "a module cannot move inside a compiled function; move it outside") end
  local device, dtype = read_destination(...)
  local tensors, replacements = members.all(self).tensors, {}
  for _, member in ipairs(tensors) do
    local x = member.value
    if member.role and not replacements[x] then replacements[x] = moved_copy(x, device, dtype) end
  end
  if not next(replacements) then return self end
  moves.announce(replacements)
  for _, member in ipairs(tensors) do
    local copy = replacements[member.value]
    if copy then member.holder[member.key], members.roles[copy] = copy, members.roles[member.value] end
  end
  return self
end

-- Printing --

---What `tostring` shows between the brackets. A class may override it.
---@return string
function Module:extra_repr() return self._settings or "" end

local function describe(module, open)
  local lines, extra = {}, module:extra_repr()
  open[module] = true
  for _, child in ipairs(children_of(module, "", {}, {})) do
    if not open[child.value] then
      lines[#lines + 1] = ("(%s): %s"):format(child.name, (describe(child.value, open):gsub("\n", "\n  ")))
    end
  end
  open[module] = nil
  if #lines == 0 then return ("%s(%s)"):format(module._name, extra) end
  if extra ~= "" then table.insert(lines, 1, extra) end
  return ("%s(\n  %s\n)"):format(module._name, table.concat(lines, "\n  "))
end

errors.require_colon(Module --[[@as table]], members.is_module, "model")

-- Classes --

local function call(module, ...)
  if native.is_tracing() then
    local watch = mode_watches[module] or traced.watch(nil)
    mode_watches[module] = watch
    watch.set(module.training)
    watch.depend()
    moves.depend()
  end
  if not module.forward then errors.fail(module._name, "it cannot be called, since its class has no forward method") end
  return module:forward(...)
end

local function construct(class, ...)
  local module = setmetatable({ _keys = {}, _roles = {}, training = true }, class)
  if module.init then module:init(...) end
  for _, member in ipairs(members.all(module).tensors) do
    if not member.role and member.value.requires_grad and member.value.is_leaf then
      members.roles[tide.keep(member.value)] = "parameter"
      if member.holder == module then module._roles[member.key] = "parameter" end
    end
  end
  return module
end

local function describe_class(class) return "class " .. class._name end

local function make_class(class, parent)
  class.__index, class.__newindex, class.__call = class, members.add, call
  class.__tostring = function(module) return describe(module, {}) end
  return setmetatable(class, { __index = parent, __call = construct, __tostring = describe_class })
end

---Makes a class. Calling the class runs its `init` on a new module, and calling the module runs its `forward`.
---@param name string
---@return tide.Module
function Module:extend(name)
  if type(self) ~= "table" or type(name) ~= "string" or members.is_module(self) then
    errors.fail("extend", "it is called on a class with a name, as in nn.Module:extend \"Net\"")
  end
  return make_class({ _name = name }, self)
end

return { Module = make_class(Module, nil), Parameter = Parameter, Buffer = Buffer }
