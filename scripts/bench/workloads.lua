-- The Tide side of the benchmark. peers.py holds the same workloads, under the same names.
-- usage: tide workloads.lua DEVICE NAME...      prints "name seconds checksum" per workload
package.path = (arg[0]:match "^(.*)/" or ".") .. "/?.lua;" .. package.path
local tide = require "tide"
local timing = require "timing"
local unpack = table.unpack or rawget(_G, "unpack")

local device = assert(arg[1], "usage: workloads.lua DEVICE NAME...")

---Values in [0, 1) that both sides compute alike.
---@param shape integer[]
---@param salt integer
---@param dtype? tide.DType
---@return tide.Tensor
local function noise(shape, salt, dtype)
  local count = 1
  for _, size in ipairs(shape) do
    count = count * size
  end
  local wave = tide.range(salt, salt + count - 1, { dtype = "float64" }):sin() * 43758.5453
  return (wave % 1):reshape(shape):to(dtype or "float32"):to(device)
end

---@param count integer
---@param limit integer
---@param salt integer
---@return tide.Tensor
local function indices(count, limit, salt)
  return (noise({ count }, salt, "float64") * limit):floor():to("int64") + 1
end

---@alias Workload tide.Compiled|fun(...: tide.Tensor): tide.Tensor

---@type Workload
local function add(a, b) return a + b end
---@type Workload
local function mul(a, b) return a * b end
---@type Workload
local function matmul(a, b) return a:matmul(b) end
---@type Workload
local function where(cond, a, b) return tide.where(cond, a, b) end

local SEVEN_D, GRID = { 7, 9, 11, 13, 15, 17, 19 }, { 8192, 4096 }
local MILLION = 1048576

---Each entry returns the function to time and its arguments.
---@type table<string, fun(): Workload, ...: tide.Tensor>
local W = {}

function W.var_7d()
  return function(x) return x:var { 2, 4, 5 } end, noise(SEVEN_D, 1, "float64")
end

function W.sum_all()
  return function(x) return x:sum() end, noise(GRID, 1)
end

function W.sum_rows()
  return function(x) return x:sum(2) end, noise(GRID, 1)
end

function W.sum_cols()
  return function(x) return x:sum(1) end, noise(GRID, 1)
end

function W.var_rows()
  return function(x) return x:var(2) end, noise(GRID, 1)
end

function W.var_cols()
  return function(x) return x:var(1) end, noise(GRID, 1)
end

function W.max_rows()
  return function(x) return x:max(2) end, noise(GRID, 1)
end

function W.argmax_rows()
  return function(x) return x:argmax(2) end, noise(GRID, 1)
end

function W.mean_points()
  return function(x) return x:mean(1) end, noise({ 8 * MILLION, 3 }, 1)
end

function W.sum_xyz()
  return function(x) return x:sum(2) end, noise({ 8 * MILLION, 3 }, 1)
end

function W.add_bias() return add, noise({ 4096, 4096 }, 1), noise({ 4096 }, 2) end

function W.add_outer() return add, noise({ 4096, 1 }, 1), noise({ 1, 4096 }, 2) end

function W.add_transposed()
  return function(x) return x + x:transpose(1, 2) end, noise({ 4000, 4000 }, 1)
end

function W.scale_xyz() return mul, noise({ 4 * MILLION, 3 }, 1), noise({ 4 * MILLION, 1 }, 2) end

function W.where_full()
  return where, noise({ 4096, 4096 }, 1):gt(0.5), noise({ 4096, 4096 }, 2), noise({ 4096, 4096 }, 3)
end

function W.where_broadcast()
  return where, noise({ 16, 1, 512, 512 }, 1):gt(0.5), noise({ 16, 4, 512, 512 }, 2), noise({}, 3)
end

function W.exp()
  return function(x) return x:exp() end, noise({ MILLION }, 1)
end

function W.tanh()
  return function(x) return x:tanh() end, noise({ MILLION }, 1)
end

function W.add_16k() return add, noise({ 16384 }, 1), noise({ 16384 }, 2) end

function W.tiny_add() return add, noise({ 3 }, 1), noise({ 3 }, 2) end

function W.tiny_where() return where, noise({ 4, 1 }, 1):gt(0.5), noise({ 4, 4 }, 2), noise({ 4 }, 3) end

function W.tiny_var()
  return function(x) return x:var(1) end, noise({ 8, 4 }, 1)
end

function W.matmul_1024() return matmul, noise({ 1024, 1024 }, 1), noise({ 1024, 1024 }, 2) end

function W.matmul_batched() return matmul, noise({ 96, 128, 64 }, 1), noise({ 96, 64, 128 }, 2) end

function W.matmul_4x4s() return matmul, noise({ 65536, 4, 4 }, 1), noise({ 65536, 4, 4 }, 2) end

function W.matvec() return matmul, noise({ 4096, 4096 }, 1), noise({ 4096 }, 2) end

function W.softmax_rows()
  return function(x) return x:softmax(2) end, noise({ 4096, 1024 }, 1)
end

function W.cumsum_rows()
  return function(x) return x:cumsum(2) end, noise({ 4096, 1024 }, 1)
end

function W.take_rows()
  return function(x, rows) return x[rows] end, noise({ 50000, 256 }, 1), indices(32768, 50000, 2)
end

function W.mask_select()
  return function(x, mask) return x[mask] end, noise({ 4 * MILLION }, 1), noise({ 4 * MILLION }, 2):gt(0.5)
end

function W.sort()
  return function(x) return (x:sort(1)) end, noise({ MILLION }, 1)
end

function W.fused_var_7d()
  return tide.compile(function(x)
    local deviation = x - x:mean({ 2, 4, 5 }, { keepdim = true }):expand_as(x)
    return (deviation ^ 2):sum { 2, 4, 5 } / (x:sym_size(2) * x:sym_size(4) * x:sym_size(5) - 1)
  end), noise(SEVEN_D, 1, "float64")
end

function W.fused_gelu()
  return tide.compile(function(x)
    return 0.5 * x * (1 + (0.7978845608 * (x + 0.044715 * x * x * x)):tanh())
  end), noise({ 4096, 1024 }, 1)
end

function W.fused_layer_norm()
  return tide.compile(function(x, scale, shift)
    local centred = x - x:mean(2, { keepdim = true })
    return centred * ((centred * centred):mean(2, { keepdim = true }) + 1e-5):rsqrt() * scale + shift
  end), noise({ 16384, 1024 }, 1), noise({ 1024 }, 2), noise({ 1024 }, 3)
end

---@type Workload
local function bounce(position, velocity)
  local speed = (velocity * velocity):sum(2, { keepdim = true }):sqrt()
  local moved = position + (velocity - 0.1 * speed * velocity) * 0.25
  return tide.where(moved:gt(1), 2 - moved, moved)
end

function W.fused_particles() return tide.compile(bounce), noise({ MILLION, 3 }, 1), noise({ MILLION, 3 }, 2) end

function W.fused_tiny() return tide.compile(bounce), noise({ 16, 3 }, 1), noise({ 16, 3 }, 2) end

function W.fused_nbody()
  return tide.compile(function(position)
    local offset = position:unsqueeze(1) - position:unsqueeze(2)
    local inverse = ((offset * offset):sum(3, { keepdim = true }) + 0.01):rsqrt()
    return (offset * (inverse * inverse * inverse)):sum(2)
  end), noise({ 2048, 3 }, 1)
end

---The weight and the bias of each linear layer.
---@param widths integer[]
---@return tide.Tensor ...
local function layers(widths)
  local weights = {}
  for i = 1, #widths - 1 do
    weights[#weights + 1] = (noise({ widths[i + 1], widths[i] }, i) - 0.5) * 0.1
    weights[#weights + 1] = noise({ widths[i + 1] }, 10 + i) * 0.1
  end
  return unpack(weights)
end

---@type Workload
local function policy(x, weight, bias, ...)
  x = tide.nn.functional.linear(x, weight, bias)
  return ... and policy(x:relu(), ...) or x
end

function W.policy_1() return tide.compile(policy), noise({ 1, 64 }, 1), layers { 64, 128, 128, 8 } end

function W.policy_1024() return tide.compile(policy), noise({ 1024, 64 }, 1), layers { 64, 128, 128, 8 } end

function W.mlp_gradient()
  local weights = { layers { 784, 256, 128, 10 } }
  return tide.compile(tide.grad(function(weight, x, labels, ...)
    return tide.nn.functional.cross_entropy(policy(x, weight, ...), labels)
  end)), weights[1], noise({ 128, 784 }, 1), indices(128, 10, 2), unpack(weights, 2)
end

function W.conv_3x3()
  return function(x, weight) return tide.nn.functional.conv2d(x, weight, nil, { padding = 1 }) end,
    noise({ 8, 64, 56, 56 }, 1), noise({ 64, 64, 3, 3 }, 2)
end

function W.where_gradient()
  local gradient = tide.grad(function(sides, cond) return (tide.where(cond, sides[1], sides[2]) ^ 2):sum() end)
  return function(a, b, cond) return tide.cat(tide.tree_map(tide.flatten, gradient({ a, b }, cond))) end,
    noise({ 128, 128, 1 }, 1), noise({ 128, 512 }, 2), noise({ 128, 1, 512 }, 3):gt(0.5)
end

function W.fused_where_gradient()
  local run, a, b, cond = W.where_gradient()
  return tide.compile(run), a, b, cond
end

if ... == "workloads" then return W end -- when another script requires it

---Best batch of calls over about a second. Results go to the garbage collector, as in a user's loop.
---@param run Workload
---@param ... tide.Tensor
---@return number seconds
local function measure(run, ...)
  ---@param calls integer
  ---@param ... tide.Tensor
  local function run_batch(calls, ...)
    for _ = 1, calls do
      run(...)
    end
    tide.synchronize()
  end
  return timing.best_call(run_batch, 0.05, function(spent, batches) return spent < 1 or batches < 5 end, ...)
end

---@param name string
---@param run Workload
---@param ... tide.Tensor
local function report(name, run, ...)
  local result = run(...):to("float64")
  if name == "argmax_rows" then result = result - 1 end -- the peers count from 0
  local ramp = tide.range(result:numel(), { dtype = "float64", device = device }) % 7 + 1
  local checksum = (result:reshape { -1 }:abs() * ramp):sum():item()
  print(string.format("%s %.6e %.9e", name, measure(run, ...), checksum))
  io.stdout:flush()
end

for i = 2, #arg do
  local ok, problem = pcall(function() report(arg[i], assert(W[arg[i]], "no such workload")()) end)
  if not ok then io.stderr:write(arg[i], ": ", tostring(problem), "\n") end
  collectgarbage()
end
