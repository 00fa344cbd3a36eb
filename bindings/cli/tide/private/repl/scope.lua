-- The variables of the REPL, and looking into them without running any of the user's code.
local tide = require "tide"

local scope = {}

---Each local that has outlived its line, as a function whose first upvalue is that very variable.
---@type table<string, fun(): any>
scope.locals = {}

---Only Tide's own __index functions are known to have no effects.
local function is_tides(value, index)
  if rawequal(value, tide) or rawequal(value, tide.linalg) or rawequal(value, tide.cuda) then return true end
  if tide.is_tensor(value) then return true end
  return debug.getinfo(index, "S").source:find "^=tide/" or getmetatable(value) == "compiled function"
end

local function index_of(value)
  local metatable = debug.getmetatable(value)
  return metatable and rawget(metatable, "__index")
end

---The value, and the tables that it inherits from. A function of Tide's that stands for such a table closes over it.
---@param value any
---@return table[]
function scope.tables_of(value)
  local tables = {}
  for _ = 1, 64 do
    if type(value) == "table" then tables[#tables + 1] = value end
    local index = index_of(value)
    if type(index) == "function" and is_tides(value, index) then
      for position = 1, debug.getinfo(index, "u").nups do
        local _, held = debug.getupvalue(index, position)
        if type(held) == "table" and not rawget(held, "__index") and not rawget(held, "fail") then
          tables[#tables + 1] = held
        end
      end
    end
    if type(index) ~= "table" then break end
    value = index
  end
  return tables
end

---As `holder[key]`, or nil where that would run the user's code.
---@param holder any
---@param key any
---@return any
function scope.field(holder, key)
  for _ = 1, 64 do
    if type(holder) == "table" and rawget(holder, key) ~= nil then return rawget(holder, key) end
    local index = index_of(holder)
    if type(index) == "function" and is_tides(holder, index) then
      local is_good, value = pcall(index, holder, key)
      if is_good then return value end
    end
    if type(index) ~= "table" then return nil end
    holder = index
  end
end

---@param name string
---@return any
function scope.get(name)
  if scope.locals[name] then return scope.locals[name]() end
  return scope.field(_G, name)
end

---The value of a path such as `model.layers[2]["bias"]`, and what holds it.
---@param path string
---@return any value
---@return any holder
function scope.resolve(path)
  local name, rest = path:match "^([%a_][%w_]*)(.*)$"
  local value, holder = name and scope.get(name), nil
  while rest and rest ~= "" do
    local key, after = rest:match "^[.:]([%a_][%w_]*)(.*)$"
    if not key then
      local inside
      inside, after = rest:match "^%[%s*(.-)%s*%](.*)$"
      key = inside and (tonumber(inside) or inside:match "^[\"'](.*)[\"']$" or scope.get(inside))
    end
    if value == nil or type(key) ~= "string" and type(key) ~= "number" then return nil end
    value, holder, rest = scope.field(value, key), value, after
  end
  return value, holder
end

---@return table<string, any> variables the globals, and over them the locals
function scope.variables()
  local variables = {}
  for name, value in next, _G do
    if type(name) == "string" then variables[name] = value end
  end
  for name, get in pairs(scope.locals) do
    variables[name] = get()
  end
  return variables
end

---For a message handler: the locals and upvalues of the innermost function that is the user's.
---@return table<string, any>
function scope.of_failed_frame()
  local variables, level, info = {}, 2, debug.getinfo(2, "Slfu")
  while info and (info.currentline <= 0 or info.source:find "^=tide/") do
    level, info = level + 1, debug.getinfo(level + 1, "Slfu")
  end
  if not info then return variables end
  for position = 1, info.nups do
    local name, value = debug.getupvalue(info.func, position)
    variables[name] = value
  end
  for position = 1, math.maxinteger do
    local name, value = debug.getlocal(level, position)
    if not name then break end
    variables[name] = value
  end
  return variables
end

---Calls a function that gives one result, with some more variables in sight.
---@param variables table<string, any>
---@param fn function
---@param ... any
---@return any
function scope.within(variables, fn, ...)
  local usual = scope.locals
  scope.locals = {}
  for name, get in pairs(usual) do
    scope.locals[name] = get
  end
  for name, value in pairs(variables) do
    scope.locals[name] = function() return value end
  end
  local is_good, result = pcall(fn, ...)
  scope.locals = usual
  return is_good and result or error(result, 0)
end

return scope
