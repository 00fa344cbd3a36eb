-- What the tests of convolution and pooling share.
local lu = require "luaunit"
local tide = require "tide"
local arrays = require "support.arrays"
local check = require "support.check"
local device = require "support.device"
local dtypes = require "support.dtypes"

local windows = {}

--- A setting for the height and for the width.
function windows.pair(setting, default)
  setting = setting or default
  if type(setting) == "table" then return setting[1], setting[2] end
  return setting, setting
end

--- A tensor has a shape, and exact values once they are rounded to the dtype.
function windows.check(x, dtype, shape, values, label, slack)
  check.form(x, dtype, shape, label)
  check.lists(arrays.elements(x), arrays.list(#values, function(i) return dtypes.cast(values[i], dtype) end), slack,
    label)
end

--- The gradient of `f`, which takes a list of float64 tensors and gives a number, agrees with differences.
function windows.check_slopes(f, inputs, label)
  local step, slopes = 1e-6, tide.grad(f)(inputs)
  for i, x in ipairs(inputs) do
    local direction = device.randn(x.shape, "float64")
    local function moved(by)
      return f(arrays.list(#inputs, function(j) return j == i and x + direction * by or inputs[j] end)):item()
    end
    local wanted = (moved(step) - moved(-step)) / (2 * step)
    local got = (slopes[i] * direction):sum():item()
    check.lists({ got }, { wanted }, 1e-6 * math.max(math.abs(wanted), 1), ("%s, input %d"):format(label, i))
  end
end

--- Checks the first three orders of gradients of `op`, which takes such a list and gives a tensor.
function windows.check_orders(op, inputs, label)
  local f = function(list) return op(list):sin():sum() end
  for order = 1, device.scaled(3, 2) do
    windows.check_slopes(f, inputs, ("%s, order %d"):format(label, order))
    local inner = tide.grad(f)
    f = function(list)
      local total = 0
      for _, slope in ipairs(inner(list)) do
        total = total + (slope / 8):sin():sum()
      end
      return total
    end
  end
end

--- The result of `op` on a list of tensors, and then the gradients of the sum of its squares.
function windows.there_and_back(op, inputs)
  local slopes = tide.grad(function(list) return op(list):square():sum() end)(inputs)
  return op(inputs), table.unpack(slopes)
end

--- One trace of there_and_back gives what eager calls do, on each list of shapes.
function windows.check_compiled(op, calls)
  local step = tide.compile(function(inputs) return windows.there_and_back(op, inputs) end)
  for _, shapes in ipairs(calls) do
    local inputs = arrays.list(#shapes, function(i) return device.randn(shapes[i], "float64") end)
    local got = { step(inputs) }
    for i, wanted in ipairs { windows.there_and_back(op, inputs) } do
      windows.check(got[i], "float64", wanted.shape, arrays.elements(wanted), arrays.text(shapes[1]), 1e-10)
    end
  end
  lu.assertEquals(step:stats().traces, 1)
end

--- The bits of there_and_back are the same with 1, 2 and 7 threads.
function windows.check_threads(op, inputs, label)
  local first
  for _, count in ipairs { 1, 2, 7 } do
    tide.set_num_threads(count)
    local results = { windows.there_and_back(op, inputs) }
    first = first or results
    for i, x in ipairs(results) do
      lu.assertTrue(x:tobytes() == first[i]:tobytes(), ("%s: result %d, %d threads"):format(label, i, count))
    end
  end
end

return windows
