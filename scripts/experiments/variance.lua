-- The variance of a 7-d tensor over three scattered dims: built in, composed from simpler ops, and that compiled.
-- usage: scripts/run scripts/experiments/variance.lua [DEVICE]
local tide = require "tide"

local DIMS = { 2, 4, 5 }

---@param x tide.Tensor
---@return tide.Tensor
local function built_in(x) return x:var(DIMS) end

---@param x tide.Tensor
---@return tide.Tensor
local function composed(x)
  local mean = x:mean(DIMS, { keepdim = true })
  local deviation = x - mean:broadcast_to(x:sym_shape())
  local count = 1
  for _, dim in ipairs(DIMS) do
    count = count * x:sym_size(dim)
  end
  return deviation:square():sum(DIMS) / (count - 1)
end

---Runs a function a few times, and prints its result's shape and sum, its best time, and the most memory that a
---call takes beyond its input.
---@param title string
---@param variance tide.Compiled|fun(x: tide.Tensor): tide.Tensor
---@param x tide.Tensor
---@return tide.Tensor
local function measure(title, variance, x)
  collectgarbage()
  tide.reset_peak(x.device)
  local before = tide.memory(x.device).live
  local best, result = math.huge, variance(x)
  local peak = tide.memory(x.device).peak - before
  for _ = 1, 3 do
    tide.synchronize()
    local start = tide.clock()
    result = variance(x)
    tide.synchronize()
    best = math.min(best, tide.clock() - start)
  end
  print(("%-9s shape [%s]  sum %.3f  %7.1f ms  peak %6.1f MB"):format(title, table.concat(result.shape, ","),
    result:sum():item(), best * 1e3, peak / 1e6))
  return result
end

tide.seed(1)
local x = tide.rand { 7, 9, 11, 13, 15, 17, 19, dtype = "float64", device = arg[1] }
print(("variance of %s [%s] over dims {%s}"):format(x.dtype, table.concat(x.shape, ","), table.concat(DIMS, ",")))
local first, second = measure("built-in", built_in, x), measure("composed", composed, x)
local others = tide.stack { second, measure("compiled", tide.compile(composed), x) }
assert(others:allclose(first, { rtol = 1e-12, atol = 0 }), "the variances differ")
print(("they agree: the largest difference is %.1e"):format((others - first):abs():max():item()))
