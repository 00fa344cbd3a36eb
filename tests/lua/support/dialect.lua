-- What lets one suite run under both Lua 5.4 and LuaJIT.
--
-- There the tests get globals of their own, with the parts of 5.4's library that they use. Tide and the scripts under
-- test see LuaJIT as it comes, so they cannot come to depend on those.
local lu = require "luaunit"

local dialect = { is_luajit = rawget(_G, "jit") ~= nil }

--- Skips the test under LuaJIT, which lacks `feature`.
function dialect.needs_5_4(feature) lu.skipIf(dialect.is_luajit, "LuaJIT has no " .. feature) end

--- What `math.type` says of a whole float.
dialect.whole_float = dialect.is_luajit and "integer" or "float"

--- Defines `finalized(action)`, which makes a value that calls `action` once it is collected. For a child to run.
dialect.FINALIZED = [[
  local function finalized(action)
    if not newproxy then return setmetatable({}, { __gc = action }) end
    local proxy = newproxy(true)
    getmetatable(proxy).__gc = action
    return proxy
  end
]]
dialect.finalized = load(dialect.FINALIZED .. "return finalized")()

--- Sets the collector's mode where there is a choice, and gives the one that it had.
function dialect.set_collector_mode(mode) return dialect.is_luajit and "incremental" or collectgarbage(mode) end

dialect.loadfile = loadfile
if not dialect.is_luajit then return dialect end

local operators = require "support.operators"

local function extended(library, more)
  for name, value in pairs(library) do
    if more[name] == nil then more[name] = value end
  end
  return more
end

local function number_type(x)
  if type(x) ~= "number" then return type(x) == "cdata" and "integer" or nil end
  return x % 1 == 0 and x >= -2 ^ 63 and x < 2 ^ 63 and "integer" or "float"
end

local globals = setmetatable({
  math = extended(math, {
    maxinteger = operators.wide "0x7fffffffffffffff",
    mininteger = operators.wide "0x8000000000000000",
    type = number_type,
    tointeger = function(x) return number_type(tonumber(x)) == "integer" and tonumber(x) or nil end,
    atan = function(y, x) return rawget(math, "atan2")(y, x or 1) end,
  }),
  string = extended(string, require "compat53.string"),
  table = extended(table, {
    pack = function(...) return { n = select("#", ...), ... } end,
    unpack = rawget(_G, "unpack"),
  }),
  utf8 = require "compat53.utf8",
}, { __index = _G, __newindex = _G })

rawset(globals, "load", function(chunk, name, mode, own) return load(chunk, name, mode, own or globals) end)

function dialect.loadfile(path) return loadfile(path, "t", globals) end

table.insert(rawget(package, "loaders"), 1, function(name)
  local path = name:find "^support%." and package.searchpath(name, package.path)
  return path and assert(dialect.loadfile(path)) or nil
end)

return dialect
