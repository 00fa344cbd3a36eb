-- Lays a figure out on a canvas, which is an SVG's or a PNG's.
local axes = require "tide.private.plot.axes"
local marks = require "tide.private.plot.marks"
local text = require "tide.private.text"

local page = {}

---The anchor of some text is 0 at its start, 0.5 in its middle and 1 at its end.
---@class tide.Canvas
---@field fill fun(box: tide.Box, colour: string)
---@field stroke fun(paths: number[][], colour: string, width: number)
---@field dots fun(points: number[], colour: string, width: number)
---@field text fun(words: string, x: number, y: number, anchor: number, is_upright: boolean?)
---@field image fun(pixels: tide.Tensor, box: tide.Box)
---@field finish fun(): any

-- One for each series that there can be. The first seven are Okabe and Ito's, which the colour-blind can tell apart.
local COLOURS = {
  "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#000000", "#882255", "#999933", "#888888",
  "#5522bb", "#66dd44", "#ff2266", "#774411", "#00dddd", "#ddcc00", "#114422", "#ffaaaa", "#bb99ff", "#bbbbbb",
}
local INK, GRID, LETTER, LINE = "#333333", "#e6e6e6", 9, 20

local function colour_of(number) return COLOURS[(number - 1) % #COLOURS + 1] end

local function widest(list, key)
  local width = 0
  for _, entry in ipairs(list) do
    width = math.max(width, entry[key] and text.width(entry[key]) * LETTER or 0)
  end
  return width
end

---The rows of the legend, and the width of each of its columns.
local function legend_of(figure, height)
  local label = widest(figure.series, "label")
  return math.max(math.floor(height / LINE) - 2, 1), label > 0 and label + 36 or 0
end

---The frame. The legend is beside it, where it hides nothing.
local function frame_of(figure, width, height, y_ticks)
  local a, legend_rows, column_width = figure.options, legend_of(figure, height)
  local box = { left = widest(y_ticks, "text") + (a.ylabel and 2 or 1) * LINE, top = (a.title and 2 or 1) * LINE }
  box.width = math.max(width - box.left - math.max(math.ceil(#figure.series / legend_rows) * column_width + 14, 40), 1)
  box.height = math.max(height - box.top - (a.xlabel and 2.75 or 1.75) * LINE, 1)
  if figure.pixels then
    local rows, columns = figure.pixels:size(1), figure.pixels:size(2)
    local scale = math.min(box.width / columns, box.height / rows)
    box.left = box.left + math.floor((box.width - columns * scale) / 2)
    box.width, box.height = math.max(columns * scale, 1), math.max(rows * scale, 1)
  end
  return box
end

local function draw_axes(canvas, figure, box, y_ticks)
  local a, right, bottom, grid, rules = figure.options, box.left + box.width, box.top + box.height, {}, {}
  local room = math.max(widest(axes.ticks(figure.x, 8), "text") + 2 * LETTER, 70)
  for _, tick in ipairs(axes.ticks(figure.x, math.floor(box.width / room))) do
    local x = box.left + axes.share(figure.x, tick.value) * box.width
    grid[#grid + 1], rules[#rules + 1] = { x, box.top, x, bottom }, { x, bottom, x, bottom + 5 }
    canvas.text(tick.text, x, bottom + 0.8 * LINE, 0.5)
  end
  for _, tick in ipairs(y_ticks) do
    local y = bottom - axes.share(figure.y, tick.value) * box.height
    grid[#grid + 1], rules[#rules + 1] = { box.left, y, right, y }, { box.left - 5, y, box.left, y }
    canvas.text(tick.text, box.left - 8, y, 1)
  end
  rules[#rules + 1] = { box.left, box.top, box.left, bottom, right, bottom }
  canvas.stroke(grid, GRID, 1)
  canvas.stroke(rules, INK, 1)
  if a.title then
    canvas.text(a.title, math.max(box.left + box.width / 2, (text.width(a.title) + 1) * LETTER / 2), LINE, 0.5)
  end
  if figure.note then canvas.text(figure.note, box.left + box.width / 2, box.top + box.height / 2, 0.5) end
  if a.xlabel then canvas.text(a.xlabel, box.left + box.width / 2, bottom + 1.9 * LINE, 0.5) end
  if a.ylabel then
    canvas.text(a.ylabel, box.left - widest(y_ticks, "text") - 1.2 * LINE, box.top + box.height / 2, 0.5, true)
  end
end

local function draw_series(canvas, figure, series, box, colour)
  if figure.kind == "scatter" then
    local is_crowded = #series.x > 10000
    return canvas.dots(marks.points(figure, series, box, is_crowded and 2 or 0.5), colour, is_crowded and 3 or 5)
  end
  local paths = marks.paths(figure, series, box)
  if figure.kind == "bars" then return marks.each_bar(paths[1], function(bar) canvas.fill(bar, colour) end) end
  local lone = {}
  for _, path in ipairs(paths) do
    if #path == 2 then lone[#lone + 1], lone[#lone + 2] = path[1], path[2] end
  end
  canvas.stroke(paths, colour, 1.5)
  canvas.dots(lone, colour, 4)
end

---@param figure tide.Figure
---@param new_canvas fun(width: integer, height: integer): tide.Canvas
---@return any picture
function page.draw(figure, new_canvas)
  local width, height = figure.options.width or 800, figure.options.height or 500
  local canvas, y_ticks = new_canvas(width, height), axes.ticks(figure.y, math.floor(height / 50))
  local box = frame_of(figure, width, height, y_ticks)
  draw_axes(canvas, figure, box, y_ticks)
  if figure.pixels then canvas.image(figure.pixels, box) end
  local legend_rows, column_width = legend_of(figure, height)
  for number, series in ipairs(figure.series) do
    draw_series(canvas, figure, series, box, colour_of(number))
    local x = box.left + box.width + 12 + math.floor((number - 1) / legend_rows) * column_width
    local y = box.top + ((number - 1) % legend_rows + 0.5) * LINE
    if series.label then
      canvas.fill({ left = x, top = y - 3, width = 18, height = 6 }, colour_of(number))
      canvas.text(series.label, x + 24, y, 0)
    end
  end
  return canvas.finish()
end

return page
