-- Turns a series into marks in a box of pixels. A million points become a few thousand that look the same.
local tide = require "tide"
local axes = require "tide.private.plot.axes"

local marks = {}

---@alias tide.Box { left: number, top: number, width: number, height: number }

local function place(figure, series, box)
  local x = axes.share(figure.x, series.x) * box.width + box.left
  local y = (1 - axes.share(figure.y, series.y)) * box.height + box.top
  return x, y, x:isfinite():logical_and(y:isfinite())
end

---Of each run of points in one column, a line shows only the first, the least, the greatest and the last.
local function thin(x, y, shown)
  local columns = tide.where(shown, x:floor(), -1)
  local is_first = columns:diff():ne(0):pad({ 1, 0 }, { value = true })
  local runs, is_last = is_first:cumsum(), is_first:roll(-1)
  local first_x, first_y = x[is_first], y[is_first]
  if 4 * #first_x >= #x then return x, y, shown end
  local least, greatest = first_y:scatter_reduce(1, runs, y, "amin"), first_y:scatter_reduce(1, runs, y, "amax")
  return tide.stack({ first_x, first_x, first_x, x[is_last] }, 2):flatten(),
    tide.stack({ first_y, least, greatest, y[is_last] }, 2):flatten(),
    shown[is_first]:unsqueeze(2):expand(-1, 4):flatten()
end

local function is_tangled(x, y)
  local MOST_POINTS, MOST_INK = 40000, 4e6
  return #x > MOST_POINTS or #x > 1 and tide.maximum(x:diff():abs(), y:diff():abs()):nansum():item() > MOST_INK
end

---@param figure tide.Figure
---@param series table
---@param box tide.Box
---@return number[][] paths each is x, y, x, y and so on
function marks.paths(figure, series, box)
  local x, y, shown = place(figure, series, box)
  if #x > 4 * box.width then x, y, shown = thin(x, y, shown) end
  if figure.kind == "line" and shown:any():item() and is_tangled(tide.where(shown, x, 0 / 0), y) then
    return require "tide.private.plot.cover" (x, y, shown, box)
  end
  local xs, ys, paths, path = x:totable(), y:totable(), {}, nil
  for i, is_shown in ipairs(shown:totable()) do
    if is_shown and not path then paths[#paths + 1] = {} end
    path = is_shown and paths[#paths] or nil
    if path then path[#path + 1], path[#path + 2] = xs[i], ys[i] end
  end
  return paths
end

---@param figure tide.Figure
---@param series table
---@param box tide.Box
---@param grain number of the points in a square of this side, one is enough
---@return number[] points x, y, x, y and so on
function marks.points(figure, series, box, grain)
  local ROW = 16384
  local x, y, shown = place(figure, series, box)
  local cells = ((y[shown] / grain):round() * ROW + (x[shown] / grain):round()):unique()
  return (tide.stack({ cells % ROW, (cells / ROW):floor() }, 2) * grain):flatten():totable()
end

---@param outline number[] the one path of a histogram
---@param fill fun(box: tide.Box)
function marks.each_bar(outline, fill)
  local floor = outline[2]
  for i = 1, #outline - 3, 2 do
    local left, top, right = outline[i], math.min(outline[i + 1], outline[i + 3]), outline[i + 2]
    if top < floor then fill { left = left, top = top, width = right - left, height = floor - top } end
  end
end

---Calls `visit` on each pixel along a path, whose coordinates it multiplies by `scale`.
---@param path number[]
---@param scale number
---@param visit fun(x: integer, y: integer)
function marks.each_pixel(path, scale, visit)
  local x, y = path[1] * scale, path[2] * scale
  for i = 1, #path, 2 do
    local across, down = path[i] * scale - x, path[i + 1] * scale - y
    local steps = math.max(math.ceil(math.max(math.abs(across), math.abs(down))), 1)
    for step = 1, steps do
      visit(math.floor(x + across * step / steps + 0.5), math.floor(y + down * step / steps + 0.5))
    end
    x, y = x + across, y + down
  end
end

---An image at another size, by the nearest pixel.
---@param pixels tide.Tensor
---@param height integer
---@param width integer
---@return tide.Tensor
function marks.resize(pixels, height, width)
  for dim, size in ipairs { height, width } do
    local centres = (tide.range(size, { dtype = "float64" }) - 0.5) * (pixels:size(dim) / size)
    pixels = pixels:index_select(dim, centres:to "int64" + 1)
  end
  return pixels
end

return marks
