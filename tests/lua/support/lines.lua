-- The lines of a tensor along one dim, in plain Lua, for the ops that work on a line at a time.
local arrays = require "support.arrays"

local lines = {}

--- Replaces each line of row-major `elements` by `transform(line)`, whose results must all have one length.
function lines.map(elements, shape, dim, transform)
  local length, inner, made = shape[dim], arrays.count { table.unpack(shape, dim + 1) }, {}
  for outer = 0, arrays.count { table.unpack(shape, 1, dim - 1) } - 1 do
    for column = 1, inner do
      local line = transform(arrays.list(length,
        function(i) return elements[(outer * length + i - 1) * inner + column] end))
      for i, value in ipairs(line) do
        made[(outer * #line + i - 1) * inner + column] = value
      end
    end
  end
  return made
end

--- The positions of a line in stable order, with NaN largest.
function lines.order(line, descending)
  local order = arrays.list(#line, function(i) return i end)
  table.sort(order, function(i, j)
    local a, b = line[descending and j or i], line[descending and i or j]
    if a == b or (a ~= a and b ~= b) then return i < j end
    return a < b or b ~= b
  end)
  return order
end

function lines.pick(line, positions)
  return arrays.list(#positions, function(i) return line[positions[i]] end)
end

return lines
