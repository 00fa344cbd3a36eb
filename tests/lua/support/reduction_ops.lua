-- One row for each reduction: its name, the dtype it gives, the sort of data that tests it best, and its value for a
-- list in plain Lua. A second result is the size against which a float's error is measured, if not the result's own.
local dtypes = require "support.dtypes"

local abs, huge = math.abs, math.huge

local function same(dtype) return dtype end
local function total(dtype) return dtypes.is_float(dtype) and dtype or "int64" end
local function int64() return "int64" end
local function bool() return "bool" end
local float = dtypes.as_float

local function sum(list)
  local result, size = 0, 0.0
  for i = 1, #list do
    result, size = result + list[i], size + abs(list[i])
  end
  return result, size
end

local function prod(list)
  local result = 1
  for i = 1, #list do
    result = result * list[i]
  end
  return result
end

local function mean(list)
  local result, size = sum(list)
  return result / #list, size / #list
end

local function var(list, options)
  local centre, squares, freedom = mean(list), 0.0, #list - (options.correction or 1)
  for i = 1, #list do
    squares = squares + (list[i] - centre) ^ 2
  end
  return freedom > 0 and squares / freedom or 0 / 0
end

local function std(list, options) return math.sqrt(var(list, options)) end

local function position(sign)
  return function(list)
    local best = 1
    for i = 1, #list do
      if list[i] ~= list[i] then return i end
      if sign * list[i] > sign * list[best] then best = i end
    end
    return best
  end
end
local argmax, argmin = position(1), position(-1)

local function count_nonzero(list)
  local count = 0
  for i = 1, #list do
    if list[i] ~= 0 then count = count + 1 end
  end
  return count
end

local function logsumexp(list)
  local top, terms = list[argmax(list)] or -huge, 0.0
  if top ~= top or abs(top) == huge then return top end
  for i = 1, #list do
    terms = terms + math.exp(list[i] - top)
  end
  return top + math.log(terms), abs(top) + 1
end

local function norm(list, options)
  local p, result = options.p or 2, 0.0
  for i = 1, #list do
    local size = abs(list[i])
    if size ~= size then return size end
    result = p == huge and math.max(result, size) or result + size ^ p
  end
  return p == huge and result or result ^ (1 / p)
end

local function skipping_nan(reduce)
  return function(list, options)
    local present = {}
    for i = 1, #list do
      if list[i] == list[i] then present[#present + 1] = list[i] end
    end
    return reduce(present, options)
  end
end

-- `chooses` marks those that need an element, `one_dim` those that take one dim or none, and `second` is the value
-- of a second result.
return {
  { "sum", total, "spread", sum },
  { "prod", total, "factors", prod },
  { "mean", float, "spread", mean },
  { "var", float, "spread", var },
  { "std", float, "spread", std, options = { correction = 0 } },
  { "var_mean", float, "spread", var, second = mean, options = { correction = 2 } },
  { "max", same, "spread", function(list) return list[argmax(list)] end, chooses = true },
  { "min", same, "spread", function(list) return list[argmin(list)] end, chooses = true },
  { "argmax", int64, "spread", argmax, chooses = true, one_dim = true },
  { "argmin", int64, "spread", argmin, chooses = true, one_dim = true },
  { "any", bool, "sparse", function(list) return count_nonzero(list) > 0 end },
  { "all", bool, "dense", function(list) return count_nonzero(list) == #list end },
  { "count_nonzero", int64, "sparse", count_nonzero },
  { "logsumexp", float, "spread", logsumexp },
  { "norm", float, "spread", norm },
  { "norm", float, "spread", norm, options = { p = 1 }, label = "norm_1" },
  { "norm", float, "spread", norm, options = { p = 3 }, label = "norm_3" },
  { "norm", float, "spread", norm, options = { p = huge }, label = "norm_inf" },
  { "nansum", total, "holes", skipping_nan(sum) },
  { "nanmean", float, "holes", skipping_nan(mean) },
  { "nanvar", float, "holes", skipping_nan(var) },
  { "nanstd", float, "holes", skipping_nan(std) },
}
