-- The kinds of statement in a random program. Each adds a few lines to the program `p`, starting from its value `x`.
local dtypes = require "support.dtypes"

local statements = {}

local ANY_DEGREE = math.huge

local function add_degrees(a, b) return math.max(a, b) + 0.34 end

local function dim_of(p, x) return p:roll(math.max(#x.shape, 1)) end

local function dims_of(p, x)
  local dims = {}
  for dim = 1, p:one_in(3) and #x.shape or 0 do
    dims[#dims + 1] = p:one_in(2) and dim or nil
  end
  return #dims > 0 and "{ " .. table.concat(dims, ", ") .. " }" or p:one_in(6) and "nil" or dim_of(p, x)
end

local function brackets(p, x, part) return "{ " .. ("{}, "):rep(dim_of(p, x) - 1) .. part .. " }" end

--- `n` and `r` are the dynamic integer and float.
local NUMBERS = { "2", "1", "3", "-1", "0", "0.5", "-1.25", "n", "r", "(n - 1)", "(r * 3)" }

local function operand(p, x, most)
  if p:one_in(4) then return p:pick(NUMBERS), 1.34 end
  local y = p:partner(x, most)
  return y, y.store.degree
end

-- Views --

local RANGES = {
  "{ 2, -1 }", "{ 1, -2 }", "{ 1, -1, 2 }", "{ 2, -1, 2 }", "{ 1, -1, 3 }", "{ 1, 1 }", "{ 1, n }", "1", "-1",
}

local VIEWS = {
  function(p, x) return ("%s[%s]"):format(x, brackets(p, x, p:pick(RANGES))) end,
  function(p, x) return ("%s[%s]"):format(x, brackets(p, x, p:pick(RANGES))) end,
  function(p, x) return ("%s:transpose(%d, -1)"):format(x, dim_of(p, x)) end,
  function(p, x) return ("%s:transpose(1, %d)"):format(x, dim_of(p, x)) end,
  function(p, x) return ("%s:select(%d, %s)"):format(x, dim_of(p, x), p:pick { "1", "2", "-1", "n" }) end,
  function(p, x) return ("%s:unsqueeze(%d)"):format(x, p:roll(#x.shape + 1)) end,
  function(p, x) return ("%s:flatten(%d)"):format(x, dim_of(p, x)) end,
  function(p, x) return ("%s:reshape(%s:sym_size(%d), -1)"):format(x, x, dim_of(p, x)) end,
  function(p, x) return ("%s:reshape(-1, %d)"):format(x, p:roll(4)) end,
  function(p, x) return ("%s:reshape(%s:sym_shape())"):format(x, p:partner(x)) end,
  function(p, x) return ("%s:expand_as(%s)"):format(x, p:partner(x)) end,
  function(p, x) return ("%s:unfold(%d, %d, %d)"):format(x, dim_of(p, x), p:roll(3), p:roll(3)) end,
  function(p, x) return ("%s:narrow(1, %d, idiv(%s:sym_size(1), 2))"):format(x, p:roll(2), x) end,
  function(p, x) return ("%s:%s()"):format(x, p:pick { "diagonal", "diagonal", "contiguous", "squeeze" }) end,
}

function statements.view(p, x) return p:let(x.store, "%s", p:pick(VIEWS)(p, x)) end

-- Maps --

function statements.unary(p, x)
  local op = p:pick { "neg", "abs", "relu", "floor", "sign", "clone", "square", "logical_not", "nan_to_num" }
  p:let(op == "nan_to_num" and ANY_DEGREE or x.store.degree * (op == "square" and 2 or 1), "%s:%s()", x, op)
end

local BINARY = { "add", "add", "sub", "sub", "mul", "mul", "maximum", "minimum", "lt", "eq", "ge", "bitwise_xor" }

local function degree_of(op, a, b) return op == "mul" and a + b or add_degrees(a, b) end

function statements.binary(p, x)
  local op, y, degree = p:pick(BINARY), operand(p, x)
  if p:one_in(3) then return p:let(degree_of(op, x.store.degree, degree), "tide.%s(%s, %s)", op, y, x) end
  p:let(degree_of(op, x.store.degree, degree), "%s:%s(%s)", x, op, y)
end

--- No divisor is -0, since which zero is the larger depends on the order of a fold.
function statements.divide(p, x)
  local form = p:pick {
    "%s / %s:abs()", "%s / (%s:abs() + 1)", "%s:floor_divide(%s:abs())", "%s %% %s", "%s + %s:abs():sqrt()",
  }
  p:let(ANY_DEGREE, form, x, p:partner(x))
end

--- A cast to the same dtype is a view.
function statements.cast(p, x)
  if x.store.degree > 4 then x.store.degree = ANY_DEGREE end -- it may overflow, and then saturate
  local dtype = p:pick(dtypes.all)
  local saturates = dtypes.is_float(x.dtype) and not dtypes.is_float(dtype) and x.store.degree > 4
  p:let(dtype == x.dtype and x.store or saturates and ANY_DEGREE or x.store.degree, "%s:to '%s'", x, dtype)
end

function statements.where(p, x)
  local y, degree = operand(p, x)
  p:let(math.max(x.store.degree, degree), "tide.where(%s:gt(%s), %s, %s)", p:partner(x), p:pick(NUMBERS), x, y)
end

function statements.make(p, x)
  local form = p:pick {
    "tide.range(%s:sym_size(-1), { device = %s.device }) %% 5",
    "tide.full_like(%s, 2) + %s:sym_size(1) %% 3",
  }
  p:let(1, form, x, x)
end

--- A generator's place in its stream must move on alike.
function statements.draw(p, x)
  p:let(1, "tide.randint(0, 3, %s:sym_shape(), { generator = g, device = %s.device })", x, x)
end

--- Many operands and many ops, to outgrow a kernel.
function statements.long(p, x)
  local terms = {}
  for i = 1, 10 + p:roll(30) do
    terms[i] = ("(%s %s %d):abs()"):format(p:partner(x, x.count), p:pick { "+", "*", "-" }, i)
    if p:one_in(3) then p:let(ANY_DEGREE, "%s + %d", x, i) end
  end
  p:let(ANY_DEGREE, "%s * 0.5 + %s", x, table.concat(terms, p:pick { " + ", " - " }))
end

-- Writes --

function statements.update(p, x)
  x = p:one_in(2) and statements.view(p, x) or x
  local op, y, degree = p:pick { "add", "add", "sub", "mul", "maximum", "copy" }, operand(p, x, x.count)
  p:write(x, degree_of(op, x.store.degree, degree), "%s:%s_(%s)", x, op, y)
end

function statements.assign(p, x)
  local y, dim = p:partner(x, x.count), ("{}, "):rep(dim_of(p, x) - 1)
  local to, from = table.unpack(p:pick { { 1, 2 }, { 2, 1 }, { 3, 3 }, { 8, 9 }, { 9, 8 }, { 2, 2 }, { 3, 4 } })
  y = #y.shape == #x.shape and y or x
  local degree = add_degrees(y.store.degree, 1)
  p:write(x, degree, "%s[{ %s%s }] = %s[{ %s%s }]%s", x, dim, RANGES[to], y, dim, RANGES[from], p:pick { "", " + 1" })
end

function statements.overwrite(p, x)
  local y, choice = p:partner(x, x.count), p:roll(4)
  if choice == 1 then return p:write(x, 1.34, "%s[%s:gt(1)] = %s", x, x, p:pick(NUMBERS)) end
  if choice == 2 then return p:write(x, 1.34, "%s[%s] = %s", x, brackets(p, x, p:pick(RANGES)), p:pick(NUMBERS)) end
  if choice == 3 then return p:write(x, y.store.degree * 2, "tide.mul(%s, %s, { out = %s })", y, y, x) end
  p:write(x, y.store.degree, "%s:max(%d, { out = %s:select(%d, 1) })", y, #x.shape, x, #x.shape)
end

-- Folds --

local FOLDS = {
  "sum", "sum", "sum", "mean", "mean", "max", "min", "argmax", "argmin", "any", "all", "count_nonzero", "nansum",
}

local function fold(p, x, dims, keepdim)
  local op = p:pick(FOLDS)
  if op == "mean" or op:find "sum" and dtypes.is_float(x.dtype) then x = p:tame(x) end
  dims = op:find "arg" and tostring(dims):match "%d" or dims
  local degree = op == "mean" and ANY_DEGREE or x.store.degree + math.log(p.most, 8)
  if op == "max" or op == "min" then degree = x.store.degree end
  return p:let(degree, "%s:%s(%s, { keepdim = %s })", x, op, dims, keepdim)
end

function statements.reduce(p, x) fold(p, x, dims_of(p, x), p:one_in(2)) end

function statements.product(p, x) p:let(1, "%s:sign():prod(%s)", x, dims_of(p, x)) end

--- A fold and a map that needs it, which is what runs block by block.
function statements.centre(p, x)
  p.centred = p.centred and p:roll(4) > 1 and p.centred <= #x.shape and p.centred or dim_of(p, x)
  local folded = fold(p, x, p:one_in(6) and dims_of(p, x) or p.centred, true)
  if not folded then return end
  local op = p:pick { "sub", "add", "mul", "maximum" }
  local degree = degree_of(op, x.store.degree, folded.store.degree)
  if p:one_in(5) then return p:write(x, degree, "%s:%s_(%s)", x, op, folded) end
  p:let(degree, "%s:%s(%s)", x, op, folded)
end

function statements.spread(p, x)
  local op = p:pick { "var", "std", "norm", "logsumexp", "nanvar", "softmax" }
  x = p:tame(x, 1.5)
  p.has_variance = true
  if op == "softmax" then return p:let_rough("%s:softmax(%d)", x, dim_of(p, x)) end
  p:let_rough("%s:%s { dim = %s, keepdim = %s }", x, op, dims_of(p, x), p:one_in(2))
end

--- The mean may come from the moments, and round. So it is of an argument that nothing else sums.
function statements.variance(p)
  local w = p.apart
  local dims = dims_of(p, w)
  local mean = p:hidden(ANY_DEGREE, "w:mean(%s, { keepdim = true })", dims)
  local gap = mean and p:hidden(ANY_DEGREE, "w - %s", mean)
  if not gap then return end
  local spread = p:pick({ "%s:square():sum", "(%s * %s):mean", "(%s ^ 2):sum" }):format(gap, gap)
  if p:one_in(2) then return p:let_rough("%s(%s)", spread, dims) end
  p:let_rough("%s / (%s(%s, { keepdim = true }) + 1):sqrt()", gap, spread, dims)
end

-- Others --

function statements.arrange(p, x)
  local y, choice = p:partner(x), p:roll(6)
  local degree = math.max(x.store.degree, y.store.degree)
  if choice <= 2 then
    return p:let(degree, "tide.%s({ %s, %s }, %d)", choice == 1 and "cat" or "stack", x, y, dim_of(p, x))
  end
  if choice == 3 then return p:let(degree, "%s:flip(%d)", x, dim_of(p, x)) end
  if choice == 4 then return p:let(degree, "%s:%s(%d)", x, p:pick { "tril", "triu" }, p:roll(3) - 2) end
  p:let(degree, choice == 5 and "%s:roll(1, %d)" or "%s:pad({ 1, 2 }, %d)", x, dim_of(p, x))
end

--- Primitives with kernels of their own.
function statements.call(p, x)
  local choice, dim = p:roll(4), dim_of(p, x)
  if choice == 1 then return p:let(x.store.degree, "%s:gather(%d, %s:argsort(%d))", x, dim, x, dim) end
  if choice == 2 then
    return p:let(x.store.degree, "%s:gather(%d, %s:argmax(%d, { keepdim = true }))", x, dim, x, dim)
  end
  x = p:tame(x, 1.5)
  if x.dtype:find "16" or x.count > 5000 then return end
  p:let(ANY_DEGREE, choice == 3 and "%s:cumsum(%s)" or "%s:matmul(%s:transpose(-1, -2))", x, choice == 3 and dim or x)
end

return statements
