-- What each dtype can hold, in plain Lua.
local operators = require "support.operators"

local band, idiv, pow2 = operators.band, operators.idiv, operators.pow2
local narrow, wide = operators.narrow, operators.wide

local dtypes = {}

dtypes.integers = { "uint8", "int8", "int16", "int32", "int64" }
dtypes.floats = { "float16", "bfloat16", "float32", "float64" }
dtypes.all = { "bool", "uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64" }

local function integer(bits, least)
  return { kind = "integer", bits = bits, least = least, most = least + pow2(bits) - 1 }
end

local function float(bits, digits, top)
  local epsilon = 2.0 ^ (1 - digits)
  local most, tiny = (2 - epsilon) * 2.0 ^ top, 2.0 ^ (1 - top) * epsilon
  return { kind = "float", bits = bits, epsilon = epsilon, most = most, tiny = tiny }
end

--- `epsilon` is the gap above 1, and `tiny` the least subnormal.
dtypes.facts = {
  bool = { kind = "bool", bits = 8 },
  uint8 = integer(8, 0),
  int8 = integer(8, -128),
  int16 = integer(16, -32768),
  int32 = integer(32, -2147483648),
  int64 = integer(64, math.mininteger),
  float16 = float(16, 11, 15),
  bfloat16 = float(16, 8, 127),
  float32 = float(32, 24, 127),
  float64 = float(64, 53, 1023),
}

function dtypes.is_float(dtype) return dtypes.facts[dtype].kind == "float" end

--- The dtype of a quotient or a mean.
function dtypes.as_float(dtype) return dtypes.is_float(dtype) and dtype or "float32" end

function dtypes.round_half_even(x)
  if math.type(x) == "integer" or x ~= x or math.abs(x) >= 2 ^ 52 then return x end
  local below = idiv(x, 1)
  local rest = x - below
  return (rest > 0.5 or (rest == 0.5 and below % 2 == 1)) and below + 1 or below
end

--- The gap between neighbours of a float dtype around `x`.
function dtypes.ulp(x, dtype)
  local facts = dtypes.facts[dtype]
  local exponent = idiv(string.unpack(">I2", string.pack(">d", math.abs(x))), 16) % 0x800 - 1023
  return math.max(2.0 ^ exponent * facts.epsilon, facts.tiny)
end

local function to_float(x, dtype)
  if dtype == "float64" or x ~= x or math.abs(x) == math.huge then return x end
  local gap = dtypes.ulp(x, dtype)
  local rounded = dtypes.round_half_even(x / gap) * gap
  return math.abs(rounded) > dtypes.facts[dtype].most and x * math.huge or rounded
end

local function saturate(x, facts)
  if x ~= x then return 0 end
  if x <= tonumber(facts.least) then return facts.least end
  if x >= tonumber(facts.most) then return facts.most end
  return x < 0 and math.ceil(x) or math.floor(x)
end

--- A number or a boolean as an element of the dtype. Elements of bool are 0 and 1. `from`, if given, is the dtype that
--- it had, which LuaJIT's numbers do not show.
function dtypes.cast(x, dtype, from)
  local facts = dtypes.facts[dtype]
  if type(x) == "boolean" then x = x and 1 or 0 end
  if facts.kind == "bool" then return x ~= 0 and 1 or 0 end
  if facts.kind == "float" then return to_float(tonumber(x) * 1.0, dtype) end
  if math.type(x) == "float" or from and dtypes.is_float(from) then return saturate(x, facts) end
  return narrow(band(wide(x) - facts.least, pow2(facts.bits) - 1) + facts.least)
end

return dtypes
