-- Errors that read like those of the functions written in C: the caller's line, the op, and the cause.
local tide = require "tide"
local native = require "tide.private.native"

local errors = {}

---@param name string of the function or class that the script called
---@param format string
---@param ... any
function errors.fail(name, format, ...) native.raise(name, format:format(...)) end

---As `pcall` with one result, for a call that is allowed to fail. Running out of memory is still an error.
---@param fn function
---@param ... any
---@return boolean
---@return any
function errors.try(fn, ...)
  local succeeded, result = pcall(fn, ...)
  if not succeeded and type(result) == "string" and result:find "memory" then error(result, 0) end
  return succeeded, result
end

---@param sizes tide.Dim[]
---@return string
function errors.shape_text(sizes)
  local words = {}
  for i, size in ipairs(sizes) do
    words[i] = tostring(size)
  end
  return "[" .. table.concat(words, ", ") .. "]"
end

---@param x tide.Tensor
---@return string
function errors.shape_of(x) return errors.shape_text(x:sym_shape()) end

---@param value any
---@return boolean
function errors.is_module(value) return type(value) == "table" and rawget(value, "_keys") ~= nil end

---@param value any
---@return string
function errors.describe(value)
  if tide.is_tensor(value) then return ("a tensor (%s %s)"):format(value.dtype, errors.shape_of(value)) end
  if type(value) == "string" then return ("'%s'"):format(value:sub(1, 40)) end
  if type(value) == "number" or type(value) == "boolean" or value == nil then return tostring(value) end
  if errors.is_module(value) then return ("a module (%s)"):format(value._name) end
  if type(value) ~= "table" or #value == 0 or #value > 8 then return "a " .. type(value) end
  local words = {}
  for i = 1, #value do
    words[i] = type(value[i]) == "table" and "a table" or errors.describe(value[i])
  end
  return "{ " .. table.concat(words, ", ") .. " }"
end

---Whether two sizes are known to differ. In a trace, the ops themselves check the symbolic ones at each call.
---@param a tide.Dim
---@param b tide.Dim
---@return boolean
function errors.differ(a, b) return a ~= b and type(a) == "number" and type(b) == "number" end

---Whether a tensor may have this shape, in the sense of `differ`.
---@param x tide.Tensor
---@param shape tide.Dim[]
---@return boolean
function errors.has_shape(x, shape)
  if x.ndim ~= #shape then return false end
  for dim, size in ipairs(shape) do
    if errors.differ(x:sym_size(dim), size) then return false end
  end
  return true
end

---Makes each method that a class has so far say so when it is called with a dot.
---@param class table
---@param is_instance fun(value: any): boolean
---@param example string a name for an instance
function errors.require_colon(class, is_instance, example)
  for name, method in pairs(class) do
    if type(method) == "function" and not name:find "^_" then
      class[name] = function(self, ...)
        if not is_instance(self) then
          errors.fail(name, "a method is called with a colon, as in %s:%s()", example, name)
        end
        return method(self, ...)
      end
    end
  end
end

---Raises inside a trace, for something that keeps tensors of its own.
---@param name string
---@param what string
function errors.require_eager(name, what)
  if native.is_tracing() then
    errors.fail(name, "a tensor made inside a compiled function does not last; make the %s outside", what)
  end
end

local libraries = {}

---Raises if the first argument of a function is the table that the function is in.
---@param name string
---@param first any
function errors.require_dot(name, first)
  if libraries[first] then
    errors.fail(name, "the functions of %s are called with a dot, not a colon", libraries[first])
  end
end

local function advice_on(key, module, name)
  local MOST_LISTED = 8
  local advice, names = native.suggest(key, module, name), {}
  for each in pairs(module) do
    names[#names + 1] = each
  end
  table.sort(names)
  return advice == "" and #names <= MOST_LISTED and "; it has " .. table.concat(names, ", ") or advice
end

---Makes an unknown field of a module an error that suggests the nearest.
---@generic T
---@param module T
---@param name string
---@return T
function errors.refuse_unknown(module, name)
  local function refuse(_, key)
    if type(key) == "string" then errors.fail(name, "there is no '%s'%s", key, advice_on(key, module, name)) end
  end
  libraries[module] = name
  return setmetatable(module, { __index = refuse })
end

return errors
