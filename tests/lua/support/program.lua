-- A random program while it is being written. Each statement runs as it is added, which gives the shape and dtype of
-- its value, and weeds out those that raise an error.
--
-- Fusion may change the order of a sum, so sums are taken only where no order rounds. A value of degree d is a multiple
-- of 4^-d of at most 8^d, or not finite. Views share a `store`, which holds the degree.
local tide = require "tide"
local operators = require "support.operators"

local bxor, shr, wide = operators.bxor, operators.shr, operators.wide

local Program = {}
Program.__index = Program

--- Up to this degree a few terms add exactly in float32, and millions in float64.
local EXACT_DEGREE = 4

local SPREAD, STEP = wide "0x2545f4914f6cdd1d", wide "0x9e3779b97f4a7c15"
local MIXERS = { wide "0xbf58476d1ce4e5b9", wide "0x94d049bb133111eb" }

function Program.new(seed)
  local scope = { tide = tide, idiv = operators.idiv }
  return setmetatable({ state = seed * SPREAD, values = {}, lines = {}, rough = {}, scope = scope }, Program)
end

--- From 1 to `count`, by SplitMix64, so that a seed means the same everywhere.
function Program:roll(count)
  self.state = self.state + STEP
  local bits = bxor(self.state, shr(self.state, 30)) * MIXERS[1]
  return tonumber(shr(bxor(bits, shr(bits, 27)) * MIXERS[2], 33)) % count + 1
end

function Program:one_in(count) return self:roll(count) == 1 end

function Program:pick(list) return list[self:roll(#list)] end

--- Mostly a recent one, so that ops form chains.
function Program:value()
  local count = #self.values
  return self.values[count + 1 - self:roll(self:one_in(3) and count or math.min(count, 2))]
end

local function broadcast_count(a, b)
  local count = 1
  for back = 0, math.max(#a, #b) - 1 do
    local m, n = a[#a - back] or 1, b[#b - back] or 1
    if m ~= n and m ~= 1 and n ~= 1 then return math.huge end
    count = count * (m == 1 and n or m)
  end
  return count
end

--- A value that broadcasts with `x` to at most `most` elements: another if one turns up.
function Program:partner(x, most)
  for _ = 1, 6 do
    local y = self:pick(self.values)
    if y ~= x and broadcast_count(x.shape, y.shape) <= (most or self.most) then return y end
  end
  return x
end

function Program:evaluate(expression) return pcall(assert(load("return " .. expression, "=", "t", self.scope))) end

local Value = { __tostring = function(value) return value.name end }

function Program:declare(name, tensor, store)
  local value = { name = name, shape = tensor.shape, dtype = tensor.dtype, count = tensor:numel(), store = store }
  if value.dtype == "uint8" then store.degree = math.max(store.degree, 3) end -- where -1 wraps to 255
  self.scope[name] = tensor
  return setmetatable(value, Value)
end

--- Adds a line that makes a value which later ones may not choose, or gives nil. `store` may be a degree.
function Program:hidden(store, format, ...)
  local expression = format:format(...)
  local ok, tensor = self:evaluate(expression)
  local name = "v" .. #self.lines + 1
  if ok and (tensor:numel() > self.most or tensor.ndim > 5) then return nil end
  if not ok and not self:one_in(200) then return nil end
  self.lines[#self.lines + 1] = ("local %s = %s"):format(name, expression)
  return ok and self:declare(name, tensor, type(store) == "number" and { degree = store } or store) or nil
end

function Program:let(store, format, ...)
  local value = self:hidden(store, format, ...)
  self.values[#self.values + 1] = value
  return value
end

--- A result that is right only to rounding, so that nothing may be made of it.
function Program:let_rough(format, ...) self.rough[#self.rough + 1] = self:hidden(math.huge, format, ...) end

--- Adds a statement that leaves elements of some degree in `x`.
function Program:write(x, degree, format, ...)
  local statement = format:format(...)
  if not pcall(assert(load(statement, "=", "t", self.scope))) and not self:one_in(200) then return end
  self.lines[#self.lines + 1] = statement
  x.store.degree = math.max(x.store.degree, degree, x.dtype == "uint8" and 3 or 0)
end

--- `x`, or if its degree is over `most`, a value of low degree that is made from it.
function Program:tame(x, most)
  if x.store.degree <= (most or EXACT_DEGREE) then return x end
  local form = x.dtype:find "float" and "(%s %% 7):floor()" or "%s:to 'int64' %% 7"
  return self:let(1, form, x) or self:let(0, "%s:gt(0)", x) or x -- too large for a program to copy
end

return Program
