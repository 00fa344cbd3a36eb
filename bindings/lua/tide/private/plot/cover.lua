-- A line so tangled or so broken that it is cheaper to say which pixels it covers than where it goes.
local tide = require "tide"

---A segment from each shown point to the next, or to itself before a gap. They run left to right, the widest first.
local function segments_of(x, y, shown)
  local goes_on = shown:roll(-1)
  goes_on[-1] = false
  local x0, y0 = x[shown], y[shown]
  local x1, y1 = tide.where(goes_on, x:roll(-1), x)[shown], tide.where(goes_on, y:roll(-1), y)[shown]
  local is_leftward = x1:lt(x0)
  x0, x1 = tide.minimum(x0, x1), tide.maximum(x0, x1)
  y0, y1 = tide.where(is_leftward, y1, y0), tide.where(is_leftward, y0, y1)
  local spans, order = (x1:round() - x0:round()):to "int64":sort(1, { descending = true })
  local slopes, columns = (y1 - y0) / (x1 - x0), x0:round()
  return {
    columns = columns[order],
    starts = y0[order],
    ends = y1[order],
    slopes = slopes[order],
    first_exits = (y0 + slopes * (columns + 0.5 - x0))[order],
    widths = tide.bincount(spans + 1):flip(1):cumsum(1):flip(1):totable(), -- how many cross at least so many columns
  }
end

---Each segment adds 1 where it enters a column and takes 1 away where it leaves, so a sum down the column counts them.
local function covered(s, columns, rows)
  local changes, entries = tide.zeros(columns * rows, { dtype = "int32" }), s.starts
  for step, count in ipairs(s.widths) do
    local going_on = s.widths[step + 1] or 0
    local exits = s.ends:narrow(1, 1, count):clone()
    exits:narrow(1, 1, going_on):copy_(s.slopes:narrow(1, 1, going_on) * (step - 1) +
      s.first_exits:narrow(1, 1, going_on))
    entries = entries:narrow(1, 1, count)
    local tops = (s.columns:narrow(1, 1, count) + (step - 1)) * rows + 1
    changes:index_add_(1, (tops + tide.minimum(entries, exits):round()):to "int64", 1)
    changes:index_add_(1, (tops + tide.maximum(entries, exits):round() + 1):to "int64", -1)
    entries = exits
  end
  return changes:cumsum(1):gt(0)
end

---@param x tide.Tensor in pixels
---@param y tide.Tensor
---@param shown tide.Tensor
---@param box tide.Box
---@return number[][] paths an upright stroke for each run of covered pixels
return function(x, y, shown, box)
  local columns, rows = math.ceil(box.left + box.width) + 1, math.ceil(box.top + box.height) + 3
  local is_covered = covered(segments_of(x, y, shown), columns, rows):to "int8"
  local changes = is_covered:pad { 1, 0 }:diff()
  local firsts, lasts = changes:eq(1):nonzero():flatten() - 1, changes:eq(-1):nonzero():flatten() - 2
  local across = firsts:floor_divide(rows)
  return tide.stack({ across, firsts % rows, across, lasts % rows }, 2):totable()
end
