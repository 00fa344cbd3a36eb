-- Lua 5.4's operators that LuaJIT cannot parse, or defines otherwise, as functions. They take tensors and dims too.
local operators = {}

local SOURCES = {
  idiv = "a // b",
  mod = "a % b",
  band = "a & b",
  bor = "a | b",
  bxor = "a ~ b",
  bnot = "~a",
  shl = "a << b",
  shr = "a >> b",
  pow2 = "1 << a",
}

if not rawget(_G, "jit") then
  for name, source in pairs(SOURCES) do
    operators[name] = load("return function(a, b) return " .. source .. " end")()
  end
  --- An integer whose arithmetic is exact and wraps, from a number or from digits.
  function operators.wide(value) return math.tointeger(tonumber(value)) end

  --- A wide integer as Tide would give it.
  function operators.narrow(value) return value end

  return operators
end

local bit, ffi = require "bit", require "ffi"

local function wide(value)
  return type(value) == "string" and load("return " .. value .. "LL")() or ffi.cast("int64_t", value)
end

local function narrow(value)
  if type(value) ~= "cdata" then return value end
  local number = tonumber(value)
  return number < 2 ^ 63 and value == number and number or value
end

local function is_wide(a, b) return type(a) == "cdata" or type(b) == "cdata" end

local function mod(a, b)
  local rest = is_wide(a, b) and a % b or math.fmod(a, b)
  return rest ~= 0 and (rest < 0) ~= (b < 0) and rest + b or rest
end

local function idiv(a, b)
  if not is_wide(a, b) then return math.floor(a / b) end
  return a % b ~= 0 and (a < 0) ~= (b < 0) and a / b - 1 or a / b
end

local function shl(a, b)
  if b <= -64 or b >= 64 then return 0 end
  return b < 0 and bit.rshift(wide(a), -tonumber(b)) or bit.lshift(wide(a), tonumber(b))
end

--- The result is wide if an operand is, or if it has to be.
local function keeping_width(action)
  return function(a, b) return is_wide(a, b) and action(a, b) or narrow(action(a, b)) end
end

local ON_NUMBERS = {
  idiv = idiv,
  mod = mod,
  band = keeping_width(function(a, b) return bit.band(wide(a), wide(b)) end),
  bor = keeping_width(function(a, b) return bit.bor(wide(a), wide(b)) end),
  bxor = keeping_width(function(a, b) return bit.bxor(wide(a), wide(b)) end),
  bnot = keeping_width(function(a) return bit.bnot(wide(a)) end),
  shl = keeping_width(shl),
  shr = keeping_width(function(a, b) return shl(a, -b) end),
}

for name, on_numbers in pairs(ON_NUMBERS) do
  local event = "__" .. name
  operators[name] = function(a, b)
    local owner = type(a) == "userdata" and a or type(b) == "userdata" and b
    if not owner then return on_numbers(a, b) end
    return debug.getmetatable(owner)[event](a, b == nil and a or b)
  end
end

function operators.pow2(power) return power < 53 and 2 ^ power or shl(1, power) end

operators.wide, operators.narrow = wide, narrow

return operators
