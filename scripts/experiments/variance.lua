-- The variance of a 7-d tensor over three scattered dims: built in, and composed from simpler ops.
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
  local deviation = x - mean:broadcast_to(x.shape)
  local count = x:numel() // mean:numel()
  return deviation:square():sum(DIMS) / (count - 1)
end

---Runs a function a few times, and prints its result's shape and sum, and its best time.
---@param title string
---@param variance fun(x: tide.Tensor): tide.Tensor
---@param x tide.Tensor
---@return tide.Tensor
local function measure(title, variance, x)
  local best, result = math.huge, variance(x)
  for _ = 1, 3 do
    tide.synchronize()
    local start = tide.clock()
    result = variance(x)
    tide.synchronize()
    best = math.min(best, tide.clock() - start)
  end
  print(("%-9s shape [%s]  sum %.3f  %7.1f ms"):format(title, table.concat(result.shape, ","), result:sum():item(),
    best * 1e3))
  return result
end

tide.seed(1)
local x = tide.rand { 7, 9, 11, 13, 15, 17, 19, dtype = "float64", device = arg[1] }
print(("variance of %s [%s] over dims {%s}"):format(x.dtype, table.concat(x.shape, ","), table.concat(DIMS, ",")))
local first, second = measure("built-in", built_in, x), measure("composed", composed, x)
assert(first:allclose(second, { rtol = 1e-12, atol = 0 }), "the two variances differ")
print(("they agree: the largest difference is %.1e"):format((first - second):abs():max():item()))
