-- One row for each elementwise op: its name, its arity, its dtype rule, and its value in plain Lua.
--
--   any      every dtype, kept           number   all but bool, kept
--   float    integers become float32     bitwise  integers and bool, kept
--   shift    integers, kept
--   truth    every dtype, giving bool
--
-- The function gets wide integers for integer and bool operands, unless the rule makes them floats, and then the
-- facts of the dtype. Its result is cast to the op's dtype. A row may also have
--   ulps       how far a float result may be off (0 unless given)
--   floor      a size below which the error counts as if the result were of that size, for ops that cancel
--   finite     true to leave out infinities and NaN, where the result depends on the formula
--   condition  the position of an operand that is bool
--   target     the operand that the in-place form writes (the first unless given)
--   options    more to pass, and `label` to tell such a row from the plain one
local dtypes = require "support.dtypes"
local operators = require "support.operators"

local band, bnot, bor, bxor = operators.band, operators.bnot, operators.bor, operators.bxor
local idiv, shl, shr = operators.idiv, operators.shl, operators.shr

local abs, exp, huge, log, sqrt = math.abs, math.exp, math.huge, math.log, math.sqrt

local function expm1(a)
  local u = exp(a)
  if abs(a) > 1 or a ~= a then return u - 1 end
  return u == 1 and a or (u - 1) * a / log(u)
end

local function log1p(a)
  local u = 1 + a
  return (u == 1 or u == huge) and a or log(u) * (a / (u - 1))
end

local function tanh(a) return abs(a) > 20 and (a > 0 and 1.0 or -1.0) or expm1(2 * a) / (expm1(2 * a) + 2) end

-- The series whose terms all have one sign, so that nothing cancels.
local function erf(a)
  if abs(a) > 6 then return a > 0 and 1.0 or -1.0 end
  local sum, term = 0.0, a
  for n = 1, 200 do
    sum, term = sum + term, term * 2 * a * a / (2 * n + 1)
  end
  return 2 / sqrt(math.pi) * exp(-a * a) * sum
end

local function sigmoid(a) return 1 / (1 + exp(-a)) end

local function power(a, b, facts)
  if facts.kind == "float" then return a ^ b end
  if b < 0 and a ~= 1 and a ~= -1 then return 0 end
  local result = 1
  while b ~= 0 do
    result, a, b = band(b, 1) == 1 and result * a or result, a * a, shr(b, 1)
  end
  return result
end

local function dividing(divide)
  return function(a, b, facts) return facts.kind ~= "float" and b == 0 and 0 or divide(a, b) end
end

local function maximum(a, b) return (a ~= a or a > b) and a or b end
local function minimum(a, b) return (a ~= a or a < b) and a or b end
local function floor(a) return idiv(a, 1) end
local function ceil(a) return -idiv(-a, 1) end

local function shift_right(a, b, facts)
  if b < 0 or b >= facts.bits then return a < 0 and -1 or 0 end
  return a < 0 and bnot(shr(bnot(a), b)) or shr(a, b)
end

local function nan_to_num(a, facts)
  if a ~= a then return 0 end
  return abs(tonumber(a)) == huge and (a > 0 and facts.most or -facts.most) or a
end

local function gelu_by_tanh(a) return a / 2 * (1 + tanh(sqrt(2 / math.pi) * (a + 0.044715 * a ^ 3))) end

-- stylua: ignore
return {
  { "add", 2, "any", function(a, b) return a + b end },
  { "sub", 2, "number", function(a, b) return a - b end },
  { "mul", 2, "any", function(a, b) return a * b end },
  { "div", 2, "float", function(a, b) return a / b end },
  { "floor_divide", 2, "number", dividing(idiv) },
  { "remainder", 2, "number", dividing(operators.mod) },
  { "pow", 2, "number", power, ulps = 4 },
  { "maximum", 2, "any", maximum },
  { "minimum", 2, "any", minimum },
  { "atan2", 2, "float", function(a, b) return math.atan(a, b) end, ulps = 4 },
  {
    "hypot",
    2,
    "float",
    function(a, b) return (abs(a) == huge or abs(b) == huge) and huge or sqrt(a * a + b * b) end,
    ulps = 4,
  },

  { "eq", 2, "truth", function(a, b) return a == b end },
  { "ne", 2, "truth", function(a, b) return a ~= b end },
  { "lt", 2, "truth", function(a, b) return a < b end },
  { "le", 2, "truth", function(a, b) return a <= b end },
  { "gt", 2, "truth", function(a, b) return a > b end },
  { "ge", 2, "truth", function(a, b) return a >= b end },
  { "isnan", 1, "truth", function(a) return a ~= a end },
  { "isinf", 1, "truth", function(a) return abs(tonumber(a)) == huge end },
  { "isfinite", 1, "truth", function(a) return abs(tonumber(a)) < huge end },
  { "logical_and", 2, "truth", function(a, b) return a ~= 0 and b ~= 0 end },
  { "logical_or", 2, "truth", function(a, b) return a ~= 0 or b ~= 0 end },
  { "logical_xor", 2, "truth", function(a, b) return (a ~= 0) ~= (b ~= 0) end },
  { "logical_not", 1, "truth", function(a) return a == 0 end },

  { "bitwise_and", 2, "bitwise", function(a, b) return band(a, b) end },
  { "bitwise_or", 2, "bitwise", function(a, b) return bor(a, b) end },
  { "bitwise_xor", 2, "bitwise", function(a, b) return bxor(a, b) end },
  { "bitwise_not", 1, "bitwise", function(a, facts) return facts.kind == "bool" and 1 - a or bnot(a) end },
  { "bitwise_left_shift", 2, "shift", function(a, b) return b < 0 and 0 or shl(a, b) end },
  { "bitwise_right_shift", 2, "shift", shift_right },

  { "neg", 1, "number", function(a) return -a end },
  { "abs", 1, "any", function(a) return a <= 0 and 0 - a or a end },
  { "sign", 1, "any", function(a) return a > 0 and 1 or a < 0 and -1 or 0 end },
  { "square", 1, "any", function(a) return a * a end },
  { "floor", 1, "any", floor },
  { "ceil", 1, "any", ceil },
  { "round", 1, "any", function(a) return dtypes.round_half_even(a) end },
  { "trunc", 1, "any", function(a) return a < 0 and ceil(a) or floor(a) end },
  { "relu", 1, "any", function(a) return a < 0 and 0 or a end },

  { "sqrt", 1, "float", function(a) return sqrt(a) end },
  { "rsqrt", 1, "float", function(a) return 1 / sqrt(a) end, ulps = 4 },
  { "cbrt", 1, "float", function(a) return a < 0 and -(-a) ^ (1 / 3) or a ^ (1 / 3) end, ulps = 4 },
  { "reciprocal", 1, "float", function(a) return 1 / a end },
  { "exp", 1, "float", function(a) return exp(a) end, ulps = 4 },
  { "exp2", 1, "float", function(a) return 2 ^ a end, ulps = 4 },
  { "expm1", 1, "float", expm1, ulps = 4 },
  { "log", 1, "float", function(a) return log(a) end, ulps = 4 },
  { "log2", 1, "float", function(a) return log(a, 2) end, ulps = 4 },
  { "log10", 1, "float", function(a) return log(a, 10) end, ulps = 4 },
  { "log1p", 1, "float", log1p, ulps = 4 },
  { "sin", 1, "float", function(a) return math.sin(a) end, ulps = 4 },
  { "cos", 1, "float", function(a) return math.cos(a) end, ulps = 4 },
  { "tan", 1, "float", function(a) return math.tan(a) end, ulps = 4 },
  { "asin", 1, "float", function(a) return math.asin(a) end, ulps = 4 },
  { "acos", 1, "float", function(a) return math.acos(a) end, ulps = 4 },
  { "atan", 1, "float", function(a) return math.atan(a) end, ulps = 4 },
  { "sinh", 1, "float", function(a) return (expm1(a) - expm1(-a)) / 2 end, ulps = 4 },
  { "cosh", 1, "float", function(a) return (exp(a) + exp(-a)) / 2 end, ulps = 4 },
  { "tanh", 1, "float", tanh, ulps = 4 },
  { "erf", 1, "float", erf, ulps = 4 },
  { "sigmoid", 1, "float", sigmoid, ulps = 4 },
  { "silu", 1, "float", function(a) return a * sigmoid(a) end, ulps = 4, floor = 1e-30 },
  { "softplus", 1, "float", function(a) return maximum(a, 0) + log1p(exp(-abs(a))) end, ulps = 4 },
  { "gelu", 1, "float", function(a) return a / 2 * (1 + erf(a / sqrt(2))) end, ulps = 4, floor = 2 },
  { "gelu", 1, "float", gelu_by_tanh, ulps = 4, floor = 2, options = { approximate = "tanh" }, label = "gelu_by_tanh" },

  { "clamp", 3, "any", function(a, low, high) return minimum(maximum(a, low), high) end },
  { "lerp", 3, "float", function(a, b, t) return a + t * (b - a) end, ulps = 4, finite = true },
  { "nan_to_num", 1, "any", nan_to_num },
  { "where", 3, "any", function(condition, a, b) return condition == 1 and a or b end, condition = 1, target = 2 },
  { "masked_fill", 3, "any", function(a, mask, value) return mask == 1 and value or a end, condition = 2 },
}
