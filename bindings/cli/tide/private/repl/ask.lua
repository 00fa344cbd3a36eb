-- ?name and ?value.
local tide = require "tide"
local chunks = require "tide.private.repl.chunks"
local help = require "tide.private.help"
local native = require "tide.private.native"
local output = require "tide.private.repl.output"
local scope = require "tide.private.repl.scope"

local OVERVIEW = [[
tide and nn are loaded. Try x = tide.rand(2, 3), and then x:sum(1). Dims and indices count from 1.

| | |
|-|-|
| ?name | help with an example, as in ?sum, ?nn.Linear or ?model; ?tide lists every function |
| _ | the last result; a ; at the end of a line hides it |
| who() | the variables that hold tensors, and their memory |
| %time code | how long it takes |
| %timeit code | the same, over many runs; -n sets the loops in a run, and -r the runs |
| %profile code | its time and memory by op |
| !command | runs it in the shell |
| Tab | completes a name, or a path in quotes |
| Up, Ctrl-R | earlier inputs that start with, or contain, what you type |
| Ctrl-C | stops what is running, and keeps the variables |
| Ctrl-D | leaves |]]

local LUA_LIBRARIES = { "coroutine", "debug", "io", "math", "os", "package", "string", "table", "utf8" }

---This module's globals are a copy from before the user's were made.
local function name_in_lua(value)
  if type(value) ~= "function" then return nil end
  for name, member in next, _ENV do
    if member == value then return name end
  end
  for _, library in ipairs(LUA_LIBRARIES) do
    for name, member in next, _ENV[library] do
      if member == value then return library .. "." .. name end
    end
  end
end

local function comment_above(info)
  local file, lines = info.source:find "^@" and io.open(info.source:sub(2)), {}
  if not file then return "" end
  for _ = 1, info.linedefined - 1 do
    local words = (file:read "l" or ""):match "^%s*%-%-+ ?(.*)$"
    if words then lines[#lines + 1] = words else lines = {} end
  end
  file:close()
  return lines[1] and "\n\n" .. table.concat(lines, "\n") or ""
end

local function about_function(topic, value)
  local info, parameters = debug.getinfo(value, "Su"), {}
  if info.what == "C" then
    local name = name_in_lua(value)
    return name and ("%s is part of Lua: https://www.lua.org/manual/5.4/manual.html#pdf-%s"):format(name, name) or
      topic .. " is a function written in C"
  end
  for i = 1, info.nparams do
    parameters[i] = debug.getlocal(value, i)
  end
  parameters[#parameters + 1] = info.isvararg and "..." or nil
  local signature = output.styled("signature", ("%s(%s)"):format(topic, table.concat(parameters, ", ")))
  return ("%s\ndefined at %s:%d%s"):format(signature, info.short_src, info.linedefined, comment_above(info))
end

local function about_value(topic, value)
  local page = help.for_value(value, output.styled)
  if type(value) == "function" then return page or about_function(topic, value) end
  local is_instance = type(value) == "userdata" or type(value) == "table" and (getmetatable(value) or {}).__tostring
  if page and not is_instance then return page end
  local words = tide.is_tensor(value) and "tensor " .. tostring(value):match "%b()$" or
    tide.inspect(value, { depth = 1 })
  return ("%s = %s%s"):format(topic, words, page and "\n\n" .. page or "")
end

local function about_nothing(topic)
  local near = help.near(topic)
  local advice = native.suggest(topic:match "[%w_]*$", {}, topic:find "^nn%." and "tide.nn" or "tensor")
  return ("There is no help on '%s'%s.%s"):format(topic, advice,
    near[1] and " See " .. table.concat(near, ", ") .. "." or "")
end

---@param topic string a name, a path or an expression
---@return string
return function(topic)
  if topic == "" or topic == "who" or topic:find "^%%%a" then return help.set(OVERVIEW) end
  local value, holder = scope.resolve(topic)
  local page = tide.is_tensor(holder) and topic:find "[%w_]$" and
    help.for_name("x" .. topic:match "[.:][%w_]+$", output.styled)
  -- Lua has a `load` and a `select` too, but Tide's are the likelier meaning.
  if value == nil or name_in_lua(value) and not holder then page = page or help.for_name(topic, output.styled) end
  if page then return page end
  if value == nil and not topic:find "^[%a_][%w_.:]*$" and load("return " .. topic) then
    value = assert(chunks.compile(topic)).run()
  end
  if value == nil then return about_nothing(topic) end
  return about_value(topic, value)
end
