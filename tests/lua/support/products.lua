-- Matrix products in plain Lua, and operands to try them on.
local arrays = require "support.arrays"
local check = require "support.check"
local device = require "support.device"
local dtypes = require "support.dtypes"
local operators = require "support.operators"

local idiv = operators.idiv

local products = {}

--- A tensor of whole numbers from -4 to 4, whose products are exact in any order; then its elements.
function products.operand(shape, layout, dtype, seed)
  local roll = arrays.dice(seed)
  layout = type(layout) == "string" and arrays.layout(layout, #shape) or layout
  return arrays.make(shape, layout, dtype, function() return dtypes.cast(roll(9) - 5, dtype) end)
end

--- Where each matrix of a shape starts among its elements, once its batch is broadcast.
local function starts(shape, batch)
  local strides, stride = {}, (shape[#shape - 1] or 1) * shape[#shape]
  for dim = #batch, 1, -1 do
    local size = shape[#shape - 2 - #batch + dim] or 1
    strides[dim], stride = size == 1 and 0 or stride, stride * size
  end
  return arrays.positions(batch, strides, 0)
end

local function batch_of(a_shape, b_shape)
  local rank = math.max(#a_shape, #b_shape)
  return arrays.list(rank - 2, function(dim)
    local a, b = a_shape[#a_shape - rank + dim] or 1, b_shape[#b_shape - rank + dim] or 1
    return a == 1 and b or a
  end)
end

--- The elements and the shape of a product, from those of its operands.
function products.multiply(a, a_shape, b, b_shape)
  local rows, depth, columns = a_shape[#a_shape - 1] or 1, a_shape[#a_shape], #b_shape > 1 and b_shape[#b_shape] or 1
  local shape, c = batch_of(a_shape, b_shape), {}
  local b_starts = starts(b_shape, shape)
  for n, a_start in ipairs(starts(a_shape, shape)) do
    for i = 0, rows * columns - 1 do
      local sum, row, column = 0, a_start + idiv(i, columns) * depth + 1, b_starts[n] + i % columns + 1
      for k = 0, depth - 1 do
        sum = sum + a[row + k] * b[column + k * columns]
      end
      c[#c + 1] = sum
    end
  end
  shape[#shape + 1] = #a_shape > 1 and rows or nil
  shape[#shape + 1] = #b_shape > 1 and columns or nil
  return c, shape
end

--- Checks matmul on two shapes in two layouts.
function products.check(a_shape, b_shape, dtype, a_layout, b_layout)
  local a, a_elements = products.operand(a_shape, a_layout or "contiguous", dtype, 1)
  local b, b_elements = products.operand(b_shape, b_layout or "contiguous", dtype, 2)
  local wanted, shape = products.multiply(a_elements, a_shape, b_elements, b_shape)
  for i = 1, (dtype == "float32" or dtype == "float64") and 0 or #wanted do
    wanted[i] = dtypes.cast(wanted[i], dtype)
  end
  local label = ("%s %s %s by %s %s"):format(dtype, a_layout, arrays.text(a_shape), b_layout, arrays.text(b_shape))
  local c = a:matmul(b)
  check.form(c, dtype, shape, label)
  assert(c.device == device.name)
  check.lists(arrays.elements(c), wanted, 0, label)
end

return products
