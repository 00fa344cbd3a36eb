-- Reads and checks a function's arguments by its signature, such as
--   "input: tensor, weight: tensor?; eps: amount = 1e-5, reduction: mean|sum = mean"
-- Those before the semicolon come in order or by name, and the rest by name only. Names are keys in a last table, or
-- ride in a list. A kind is one of those below or a choice of words. With "?" it may be left out, or be false, which
-- stands for Python's None.
local tide = require "tide"
local errors = require "tide.private.errors"
local native = require "tide.private.native"

local arguments = {}

local function is_symbol(value) return getmetatable(value) == "symbolic dim" end

---Each `read` gives the value as the function will have it, or nil if it is not of the kind.
---@type table<string, { wanted: string, read: fun(value: any, signature?: table, given?: table): any }>
local KINDS = {}

local function kind(name, wanted, read) KINDS[name] = { wanted = wanted, read = read } end

local function number_from(low, high)
  return function(value)
    if is_symbol(value) or type(value) == "number" and value >= low and value <= high then return value end
  end
end

local function integer_from(low)
  return function(value)
    if is_symbol(value) then return value end
    if type(value) == "number" and value % 1 == 0 and value >= low and value < 2 ^ 63 then return math.floor(value) end
  end
end

local function list_of(read, length)
  return function(value)
    if type(value) ~= "table" or #value == 0 or length and #value ~= length then return nil end
    local list = {}
    for i = 1, #value do
      list[i] = read(value[i])
      if list[i] == nil then return nil end
    end
    return list
  end
end

local function one_or_list_of(read)
  return function(value) return type(value) == "table" and list_of(read)(value) or read(value) end
end

local function of_type(name)
  return function(value)
    if type(value) == name then return value end
  end
end

local function first_float(signature, given)
  for _, entry in ipairs(signature) do
    local x = given[entry.name]
    if tide.is_tensor(x) and x.dtype:find "float" then return x end
  end
end

---A number or a list stands for a tensor, which is like the float tensor beside it unless it can be of `dtype`.
local function tensor_of(dtype)
  return function(value, signature, given)
    if tide.is_tensor(value) then return value end
    if type(value) ~= "table" and type(value) ~= "number" or errors.is_module(value) then return nil end
    local beside = first_float(signature, given) or {}
    local x = tide.tensor(value, { device = beside.device })
    if x.dtype == "bool" then return x end
    local fits, exact = errors.try(tide.tensor, value, { dtype = dtype, device = beside.device })
    return dtype and fits and exact or tide.tensor(value, { dtype = beside.dtype, device = beside.device })
  end
end

local LARGEST = 1.7976931348623157e308

kind("any", "given", function(value) return value end)
kind("as_is", "given", function(value) return value end)
kind("boolean", "true or false", of_type "boolean")
kind("string", "a string", of_type "string")
kind("table", "a table", function(value)
  if type(value) == "table" and not errors.is_module(value) then return value end
end)
kind("number", "a number", number_from(-math.huge, math.huge))
kind("amount", "a finite number, 0 or more", number_from(0, LARGEST))
kind("positive", "a number above 0", number_from(5e-324, math.huge))
kind("fraction", "a number from 0 to 1", number_from(0, 1))
kind("decays", "two numbers, each at least 0 and below 1", list_of(number_from(0, 1 - 2 ^ -53), 2))
kind("integer", "an integer", integer_from(-2 ^ 63))
kind("size", "an integer, 0 or more", integer_from(0))
kind("count", "an integer, 1 or more", integer_from(1))
kind("sizes", "an integer, 0 or more, or a list of them", one_or_list_of(integer_from(0)))
kind("counts", "an integer, 1 or more, or a list of them", one_or_list_of(integer_from(1)))
kind("padding", "an integer, 0 or more, a list of them, 'same' or 'valid'", function(value)
  return (value == "same" or value == "valid") and value or KINDS.sizes.read(value)
end)
kind("tensor", "a tensor", tensor_of(nil))
kind("index", "a tensor", tensor_of "int64")
kind("output", "an open file, or a table with a write method", function(value)
  if io and io.type(value) == "file" then return value end
  if type(value) == "table" and type(value.write) == "function" then return value end
end)
kind("generator", "made by tide.Generator(seed)", function(value)
  if getmetatable(value) == "generator" then return value end
end)

---The keys of these are the caller's own, and not options.
local HAS_OWN_KEYS = { [KINDS.table] = true, [KINDS.as_is] = true }

local function choice_of(text)
  local words = {}
  for word in text:gmatch "[^|]+" do
    words[word] = word
  end
  return { wanted = "one of '" .. text:gsub("|", "', '") .. "'", read = function(value) return words[value] end }
end

local function literal(text)
  if text == "true" or text == "false" then return text == "true" end
  if text ~= "" then return tonumber(text) or text end
end

---@return { in_order: integer, by_name: table, [integer]: table }
local function parse(signature)
  local parsed = { in_order = 0, by_name = {} }
  for ordered in signature:match "^[^;]*":gmatch "[^,]+" do
    parsed.in_order = parsed.in_order + (ordered:find ":" and 1 or 0)
  end
  for name, text, optional, default in signature:gmatch "([%w_]+): ([%w_|]+)(%??)[ =]*([^,;]*)" do
    local entry = { name = name, kind = KINDS[text] or choice_of(text), default = literal(default) }
    entry.is_needed, entry.may_be_none = optional == "" and default == "", optional == "?"
    parsed[#parsed + 1], parsed.by_name[name] = entry, entry
  end
  return parsed
end

local signatures = {}

local function options_of(parsed)
  local known = {}
  for i, entry in ipairs(parsed) do
    if i > parsed.in_order or not entry.is_needed then known[#known + 1] = entry.name end
  end
  return #known > 0 and table.concat(known, ", ") or "none"
end

local function refuse_option(name, parsed, key)
  errors.fail(name, "unknown option '%s' (it takes %s)%s", key, options_of(parsed), native.suggest(key, parsed.by_name))
end

local function refuse_surplus(name, parsed, value)
  local is_input_of_layer = tide.is_tensor(value) and name:find "^%u" and rawget(tide.nn, name)
  errors.fail(name, "it has no place for the argument %s; %s", errors.describe(value),
    is_input_of_layer and ("make the layer and then call it, as in nn.%s()(x)"):format(name) or
    ("options are named keys in a last table (it takes %s)"):format(options_of(parsed)))
end

local function put(name, given, key, value)
  if given[key] ~= nil then errors.fail(name, "'%s' is given twice", key) end
  given[key] = value
end

---Moves a table's named keys to `given`, and gives its list alone, or nil if it was nothing but options.
local function take_options(name, parsed, given, list, may_be_options)
  local has_names = false
  for key, value in next, list do
    if type(key) == "string" then
      if not parsed.by_name[key] then refuse_option(name, parsed, key) end
      put(name, given, key, value)
      has_names = true
    end
  end
  if #list == 0 and (has_names or may_be_options) then return nil end
  if not has_names then return list end
  local alone = {}
  for i = 1, #list do
    alone[i] = list[i]
  end
  return alone
end

local function gather(name, parsed, ...)
  local given = {}
  errors.require_dot(name, (...))
  for i = 1, select("#", ...) do
    local value, entry = select(i, ...), i <= parsed.in_order and parsed[i] or nil
    if type(value) == "table" and not errors.is_module(value) and not (entry and HAS_OWN_KEYS[entry.kind]) then
      value = take_options(name, parsed, given, value, not (entry and entry.is_needed))
    end
    if value ~= nil and not entry then
      refuse_surplus(name, parsed, value)
    elseif value ~= nil and entry then
      put(name, given, entry.name, value)
    end
  end
  return given
end

---@param name string for errors
---@param signature string
---@param ... any the arguments as they came
---@return table<string, any> arguments by name, with the defaults filled in
function arguments.read(name, signature, ...)
  local parsed = signatures[signature] or parse(signature)
  signatures[signature] = parsed
  local given = gather(name, parsed, ...)
  for _, entry in ipairs(parsed) do
    local value = given[entry.name]
    if value == nil and not entry.is_needed then
      given[entry.name] = entry.default
    else
      given[entry.name] = entry.kind.read(value, parsed, given)
      if given[entry.name] == nil and not (value == false and entry.may_be_none) then
        errors.fail(name, "%s must be %s, not %s", entry.name, entry.kind.wanted, errors.describe(value))
      end
    end
  end
  return given
end

---The named keys of a list that `read` will not see, as a table of options.
---@param name string for errors
---@param list any
---@return table?
function arguments.riding_in(name, list)
  local options = {}
  errors.require_dot(name, list)
  for key, value in pairs(type(list) == "table" and not getmetatable(list) and list or {}) do
    if type(key) == "string" then options[key] = value end
  end
  return next(options) and options or nil
end

---The arguments as a script would write them, without those that have their default values.
---@param signature string which `read` has seen
---@param given table<string, any> as `read` gave them
---@return string
function arguments.text(signature, given)
  local words, options = {}, {}
  for _, entry in ipairs(signatures[signature]) do
    local value = given[entry.name]
    local text = type(value) == "string" and ("%q"):format(value) or errors.describe(value or false)
    if entry.is_needed then
      words[#words + 1] = text
    elseif value ~= entry.default then
      options[#options + 1] = entry.name .. " = " .. text
    end
  end
  if #options > 0 then words[#words + 1] = "{ " .. table.concat(options, ", ") .. " }" end
  return table.concat(words, ", ")
end

return arguments
