-- tide.nn.init: ways to fill a parameter. Each works in place, records no gradient, and returns the tensor.
local tide = require "tide"
local errors = require "tide.private.errors"
local read = require "tide.private.arguments".read

local init = {}

---@param name string
---@param signature string of what follows the tensor
---@param fill fun(x: tide.Tensor, a: table, name: string)
local function define(name, signature, fill)
  init[name] = function(...)
    local a = read(name, "tensor: tensor" .. signature, ...)
    tide.no_grad(fill, a.tensor, a, name)
    return a.tensor
  end
end

local function fans_of(x, name)
  if x.ndim < 2 then errors.fail(name, "it needs 2 dims or more, but the tensor is %s", errors.shape_of(x)) end
  local window = 1
  for dim = 3, x.ndim do
    window = window * x:size(dim)
  end
  return math.max(x:size(2) * window, 1), math.max(x:size(1) * window, 1)
end

local function xavier_deviation(x, a, name)
  local fan_in, fan_out = fans_of(x, name)
  return a.gain * math.sqrt(2 / (fan_in + fan_out))
end

local GAINS = { linear = 1, sigmoid = 1, tanh = 5 / 3, relu = math.sqrt(2) }

local function kaiming_deviation(x, a, name)
  local fan_in, fan_out = fans_of(x, name)
  return (GAINS[a.nonlinearity] or math.sqrt(2 / (1 + a.a ^ 2))) / math.sqrt(a.mode == "fan_in" and fan_in or fan_out)
end

local function define_pair(family, signature, deviation_of)
  define(family .. "_normal_", signature, function(x, a, name)
    x:normal_(0, deviation_of(x, a, name), { generator = a.generator })
  end)
  define(family .. "_uniform_", signature, function(x, a, name)
    local bound = math.sqrt(3) * deviation_of(x, a, name)
    x:uniform_(-bound, bound, { generator = a.generator })
  end)
end

local DRAWN = "; generator: generator?"

define("zeros_", "", function(x) x:zero_() end)
define("ones_", "", function(x) x:fill_(1) end)
define("constant_", ", val: number", function(x, a) x:fill_(a.val) end)
define("uniform_", ", a: number = 0, b: number = 1" .. DRAWN,
  function(x, a) x:uniform_(a.a, a.b, { generator = a.generator }) end)
define("normal_", ", mean: number = 0, std: amount = 1" .. DRAWN,
  function(x, a) x:normal_(a.mean, a.std, { generator = a.generator }) end)
define_pair("xavier", ", gain: amount = 1" .. DRAWN, xavier_deviation)
define_pair("kaiming", ", a: number = 0" .. DRAWN .. ", mode: fan_in|fan_out = fan_in, " ..
  "nonlinearity: leaky_relu|relu|tanh|sigmoid|linear = leaky_relu", kaiming_deviation)

return errors.refuse_unknown(init, "tide.nn.init")
