-- A remark on an input that ran, but probably not as its writer meant.
local tide = require "tide"
local advice = require "tide.private.repl.advice"
local scope = require "tide.private.repl.scope"

local REDUCTIONS = " sum prod mean var std norm max min argmax argmin any all "

local function is_tensor_at(path) return tide.is_tensor((scope.resolve(path or ""))) end

local function for_nil(source)
  local name = source:match "^%s*([%a_][%w_]*)%s*$"
  if name and name ~= "nil" and not scope.locals[name] then return advice.for_global(name) end
  if source:find "%[0%]%s*$" then return advice.for_habit(source) or "lists count from 1" end
  return source:find "^%s*tonumber%(" and is_tensor_at(source:match "%(([%w_.]+)") and
    "write x:item() for a tensor's number"
end

local function for_false(source)
  local left, right = source:match "^%s*(%S+)%s*==%s*(%S+)%s*$"
  local holder, method = (left or ""):match "^([%w_.]+):(%a+)%b()$"
  if right == "nil" then return nil end
  if is_tensor_at(left) or is_tensor_at(holder) and REDUCTIONS:find(" " .. method .. " ") then
    return ("== asks whether they are the same object; %s:eq(%s) compares the elements"):format(left, right)
  end
  if is_tensor_at((left or ""):match "^type%((.*)%)$") then return "a tensor is a userdata; write tide.is_tensor(x)" end
  return is_tensor_at(source:match "^%s*not%s+([%w_.]+)%s*$") and
    "Lua takes any tensor as true; ~mask negates the elements"
end

local function for_tensor(source)
  local word = source:match ":[lg][te]%b()%s+(%l+)%s" or source:match ":eq%b()%s+(%l+)%s"
  if word == "and" or word == "or" then
    return ("%s gives one of its sides whole; write a %s b for masks"):format(word, word == "and" and "&" or "|")
  end
  local name = source:match "^%s*math%.(m[ai][xn])%([%w_.]+%)%s*$"
  return name and ("math.%s compares its arguments; write x:%s()"):format(name, name)
end

---@param source string
---@param ... any its results
---@return string|false|nil
return function(source, ...)
  local result = ...
  return result == nil and select("#", ...) > 0 and for_nil(source) or result == false and for_false(source) or
    tide.is_tensor(result) and for_tensor(source) or advice.for_habit(source)
end
