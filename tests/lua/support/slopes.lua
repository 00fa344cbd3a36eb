-- Checking gradients against finite differences, in float64.
local tide = require "tide"
local check = require "support.check"
local device = require "support.device"

local slopes = {}

local STEP = 1e-6

--- Runs `action` with float64 as the default dtype.
function slopes.in_float64(action, ...)
  tide.set_default_dtype "float64"
  local ok, problem = pcall(action, ...)
  tide.set_default_dtype "float32"
  if not ok then error(problem, 0) end
end

--- One number that every element of every float tensor among the values has its own share in.
function slopes.blend(...)
  local total = tide.tensor(0, { dtype = "float64" })
  for i = 1, select("#", ...) do
    local x = select(i, ...)
    if tide.is_tensor(x) and x.dtype:find "float" then
      local places = tide.ones_like(x):flatten():cumsum(1):reshape(x:sym_shape())
      total = total + (x * (places * 1.7 + i):sin()):sum()
    end
  end
  return total
end

local function moved(inputs, which, position, by)
  local copies = tide.tree_map(tide.contiguous, tide.tree_map(tide.clone, inputs))
  copies[which]:flatten()[position]:add_(by)
  return copies
end

local function differences(loss, inputs, which)
  local list = {}
  for i = 1, inputs[which]:numel() do
    local above, below = loss(moved(inputs, which, i, STEP)), loss(moved(inputs, which, i, -STEP))
    list[i] = (above:item() - below:item()) / (2 * STEP)
  end
  return list
end

local function compare(got, wanted, label, relative)
  local largest = 1
  for _, value in ipairs(wanted) do
    largest = math.max(largest, math.abs(value))
  end
  check.lists(got:flatten():totable(), wanted, relative * largest, label)
end

--- `loss` takes a list of float64 tensors on the CPU. Its gradient on the device under test, eager and unless
--- `only_eager` compiled, has each one's form, and where the loss is finite, the slopes that differences give.
function slopes.check(loss, inputs, label, only_eager)
  local placed = tide.tree_map(function(x) return x:to(device.name) end, inputs)
  local is_finite = loss(inputs):isfinite():item()
  local eager = tide.grad(loss)(placed)
  local compiled = not only_eager and tide.compile(tide.grad(loss))(placed)
  for which, x in ipairs(inputs) do
    local name = ("%s, by input %d"):format(label, which)
    check.form(eager[which], x.dtype, x.shape, name)
    if is_finite then compare(eager[which], differences(loss, inputs, which), name, 2e-6) end
    if compiled then check.form(compiled[which], x.dtype, x.shape, name .. ", compiled") end
    if compiled and is_finite then
      compare(compiled[which], eager[which]:flatten():totable(), name .. ", compiled", 1e-9)
    end
  end
end

--- The same for `f`, which takes copies of the inputs and gives tensors; and on the CPU, for its gradient too.
function slopes.check_twice(f, inputs, label, only_eager)
  local function loss(list)
    tide.seed(7)
    return slopes.blend(f(table.unpack(tide.tree_map(tide.clone, list))))
  end
  slopes.check(loss, inputs, label, only_eager)
  if not device.is_cpu then return end
  -- Squared, so that the gradient which reaches f varies too.
  local gradient = tide.grad(function(list) return loss(list):square() end)
  slopes.check(function(list) return slopes.blend(table.unpack(gradient(list))) end, inputs, label .. ", second order",
    only_eager)
end

--- Values between `low` and `high`, the same in every run.
function slopes.input(shape, seed, low, high)
  local x = tide.empty(shape, { dtype = "float64" })
  return x:uniform_(low or 0.1, high or 0.9, { generator = tide.Generator(seed) })
end

return slopes
