-- Tensors in chosen layouts, each with a plain Lua account of what it holds.
local device = require "support.device"
local operators = require "support.operators"

local shr, wide = operators.shr, operators.wide

local arrays = {}

function arrays.count(shape)
  local count = 1
  for _, size in ipairs(shape) do
    count = count * size
  end
  return count
end

function arrays.text(list) return "[" .. table.concat(list, ", ") .. "]" end

function arrays.list(count, entry)
  local list = {}
  for i = 1, count do
    list[i] = entry(i)
  end
  return list
end

--- A function that draws integers from 1 to n. Unlike math.random, each stream is on its own.
function arrays.dice(seed)
  local state, factor, step = seed * wide "0x9E3779B97F4A7C15", wide "6364136223846793005", wide "1442695040888963407"
  return function(n)
    state = state * factor + step
    return tonumber(shr(state, 33)) % n + 1
  end
end

function arrays.shuffled(count, roll)
  local order = {}
  for i = 1, count do
    local j = roll(i)
    order[i] = order[j]
    order[j] = i
  end
  return order
end

--- The elements of a tensor in row-major order, with 0 and 1 for booleans.
function arrays.elements(x)
  local level = { x:totable() }
  for _ = 1, x.ndim do
    local inner = {}
    for _, list in ipairs(level) do
      table.move(list, 1, #list, #inner + 1, inner)
    end
    level = inner
  end
  for i = 1, x.dtype == "bool" and #level or 0 do
    level[i] = level[i] and 1 or 0
  end
  return level
end

--- For each element of a shape in row-major order, `first` plus its offset by the strides.
function arrays.positions(shape, strides, first)
  local positions = { first }
  for dim, size in ipairs(shape) do
    local longer, count, stride = {}, 0, strides[dim]
    for _, position in ipairs(positions) do
      for i = 0, size - 1 do
        count = count + 1
        longer[count] = position + i * stride
      end
    end
    positions = longer
  end
  return positions
end

--- A layout has `order` (the dims as stored, outermost first), `steps` by dim, and `broadcast`, a set of dims.
--- These are the named ones, for a rank; `variant` moves the dim that they single out.
local NAMED = {
  contiguous = function() return {} end,
  permuted = function(rank, variant)
    return { order = arrays.list(rank, function(i) return (variant - i - 1) % rank + 1 end) }
  end,
  stepped = function(rank, variant) return { steps = { [-variant % math.max(rank, 1) + 1] = 2 } } end,
  broadcast = function(rank, variant) return { broadcast = { [-variant % math.max(rank, 1) + 1] = true } } end,
}
arrays.layouts = { "contiguous", "permuted", "stepped", "broadcast" }

function arrays.layout(name, rank, variant) return NAMED[name](rank, variant or 1) end

--- Where a layout puts things: `size` elements of storage, the `positions` in it of the shape's elements, and
--- `view(storage)`, which takes that view of a 1-d tensor.
function arrays.plan(shape, layout)
  local steps, broadcast = layout.steps or {}, layout.broadcast or {}
  local stored, places, strides, ranges, size, first = {}, {}, {}, {}, 1, 1
  for place = #shape, 1, -1 do
    local dim = layout.order and layout.order[place] or place
    local length = broadcast[dim] and 1 or shape[dim]
    local step = length > 0 and steps[dim]
    stored[place], places[dim] = step and length * step + 1 or length, place
    strides[dim] = broadcast[dim] and 0 or size * (step or 1)
    ranges[dim] = step and { 2, 2 + (length - 1) * step, step } or {}
    first, size = step and first + size or first, size * stored[place]
  end
  local function view(storage) return storage:reshape(stored):permute(places)[ranges]:expand(shape) end
  return { size = size, positions = arrays.positions(shape, strides, first), view = view }
end

--- A tensor whose storage holds `value(1)`, `value(2)` and so on; then its elements in row-major order.
function arrays.make(shape, layout, dtype, value)
  local plan = arrays.plan(shape, layout)
  local stored, elements = arrays.list(plan.size, value), {}
  for i, position in ipairs(plan.positions) do
    elements[i] = stored[position]
  end
  return plan.view(device.tensor(stored, dtype)), elements
end

return arrays
