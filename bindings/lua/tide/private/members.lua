-- Finds the parameters, buffers and modules that a module holds, in PyTorch's order and under PyTorch's names.
local tide = require "tide"
local errors = require "tide.private.errors"

local members = {}

---@alias tide.Role "parameter"|"buffer"|"unsaved buffer"

---What nn.Parameter and nn.Buffer have made of a tensor.
---@type table<tide.Tensor, tide.Role>
members.roles = setmetatable({}, { __mode = "k" })

members.is_module = errors.is_module

---A module's __newindex. Lua's tables have no order, so it notes the order in which fields are first set.
---@param module tide.Module
---@param key any
---@param value any
function members.add(module, key, value)
  if value == nil then return end
  if module._roles[key] == nil then module._keys[#module._keys + 1] = key end
  -- The field keeps its role, so a plain tensor that is assigned over a buffer is a buffer too.
  module._roles[key] = members.roles[value] or false
  rawset(module, key, value)
end

local function is_holder(value)
  return type(value) == "table" and (not getmetatable(value) or members.is_module(value))
end

local function keys_of_plain_table(holder)
  local keys, names = {}, {}
  for key, value in pairs(holder) do
    if type(value) == "table" or type(value) == "userdata" then
      if type(key) == "number" then keys[#keys + 1] = key end
      if type(key) == "string" then names[#names + 1] = key end
    end
  end
  table.sort(keys)
  table.sort(names)
  for _, name in ipairs(names) do
    keys[#keys + 1] = name
  end
  return keys
end

---@class tide.Member
---@field name string its path from the root; positions count from 0 there, as in PyTorch
---@field value any a tensor, a module, or a plain table that may hold some
---@field holder table
---@field key string|integer
---@field role tide.Role?

---What lies directly in a module or a plain table, but for fields whose names start with an underscore.
---@param holder table
---@param prefix string
---@return tide.Member[] tensors
---@return tide.Member[] holders
function members.inside(holder, prefix)
  local tensors, holders, is_module = {}, {}, members.is_module(holder)
  for _, key in ipairs(is_module and holder._keys or keys_of_plain_table(holder)) do
    local value = rawget(holder, key)
    local name = type(key) == "number" and tostring(key - 1) or type(key) == "string" and key:match "^[^_].*"
    local list = name and (tide.is_tensor(value) and tensors or is_holder(value) and holders)
    if list then
      local role = members.roles[value] or is_module and holder._roles[key] or nil
      list[#list + 1] = { name = prefix .. name, value = value, holder = holder, key = key, role = role }
    end
  end
  return tensors, holders
end

local function collect(holder, prefix, found, open)
  open[holder] = true
  local tensors, holders = members.inside(holder, prefix)
  for _, tensor in ipairs(tensors) do
    found.tensors[#found.tensors + 1] = tensor
  end
  for _, child in ipairs(holders) do
    if not open[child.value] then -- a field may lead back to an ancestor
      if members.is_module(child.value) then found.modules[#found.modules + 1] = child end
      collect(child.value, child.name .. ".", found, open)
    end
  end
  open[holder] = nil
end

---Everything at any depth. What is held twice is listed twice.
---@param module tide.Module
---@return { tensors: tide.Member[], modules: tide.Member[] }
function members.all(module)
  local found = { tensors = {}, modules = { { name = "", value = module } } }
  collect(module, "", found, {})
  return found
end

return members
