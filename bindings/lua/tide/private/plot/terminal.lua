-- A figure as text. Each cell of the frame is a Braille character, which has 2 by 4 dots.
local axes = require "tide.private.plot.axes"
local marks = require "tide.private.plot.marks"
local native = require "tide.private.native"
local text = require "tide.private.text"

local terminal = {}

local COLOURS = { "34", "33", "32", "31", "35", "36" } -- which every terminal has; the rest are from the palette of 256
for _, number in ipairs { 208, 244, 93, 118, 205, 94, 51, 226, 22, 217, 147, 88, 30, 100 } do
  COLOURS[#COLOURS + 1] = "38;5;" .. number
end
local SYMBOLS, SHADES = "+xo*#@%=~&$^vszuewn", " .:-=+*#%@"
local DOT_VALUES = { 1, 8, 2, 16, 4, 32, 64, 128 } -- by rows, as Unicode numbers them

local function braille(dots)
  local code = 0
  for dot in pairs(dots) do
    code = code + DOT_VALUES[dot]
  end
  return string.char(0xe2, 0xa0 + math.floor(code / 64), 0x80 + code % 64)
end

---Series differ by colour, or without it by symbol.
local function styled(dots, number, has_colour)
  if has_colour then return ("\27[%sm%s\27[0m"):format(COLOURS[(number - 1) % #COLOURS + 1], braille(dots)) end
  local at = (number - 2) % #SYMBOLS + 1
  return number == 1 and braille(dots) or SYMBOLS:sub(at, at)
end

local function mark_series(figure, series, box, dot)
  if figure.kind == "scatter" then
    local points = marks.points(figure, series, box, 1)
    for i = 1, #points, 2 do
      dot(math.floor(points[i]), math.floor(points[i + 1]))
    end
    return
  end
  local function fill_down(x, top)
    for y = top, box.height - (top == box.height and 1 or 0) do
      dot(x, y)
    end
  end
  for _, path in ipairs(marks.paths(figure, series, box)) do
    marks.each_pixel(path, 1, figure.kind == "bars" and fill_down or dot)
  end
end

---The inside of the frame, as rows of characters.
local function cells_of(figure, columns, rows, has_colour)
  local box, cells = { left = 0, top = 0, width = 2 * columns - 1, height = 4 * rows - 1 }, {}
  for number, series in ipairs(figure.series) do
    local dots = {}
    mark_series(figure, series, box, function(x, y)
      local at = math.floor(y / 4) * columns + math.floor(x / 2) + 1
      dots[at] = dots[at] or {}
      dots[at][y % 4 * 2 + x % 2 + 1] = true
    end)
    for at, cell in pairs(dots) do
      cells[at] = styled(cell, number, has_colour)
    end
  end
  for at = 1, columns * rows do
    cells[at] = cells[at] or " "
  end
  return cells
end

local function centred(words, left, width)
  return (" "):rep(left + math.max(math.floor((width - text.width(words)) / 2), 0)) .. words
end

local function add_x_axis(lines, figure, margin, columns)
  local rule, labels = {}, ""
  for _, tick in ipairs(axes.ticks(figure.x, math.floor(columns / 9))) do
    local column = math.floor((axes.share(figure.x, tick.value) * (2 * columns - 1) + 0.5) / 2) + 1
    local start = math.min(margin + column - math.floor(#tick.text / 2), margin + 1 + columns - #tick.text)
    if start > #labels or labels == "" then
      rule[column], labels = "┬", labels .. (" "):rep(start - #labels) .. tick.text
    end
  end
  for column = 1, columns do
    rule[column] = rule[column] or "─"
  end
  lines[#lines + 1] = (" "):rep(margin) .. "└" .. table.concat(rule, "", 1, columns)
  lines[#lines + 1] = labels
end

local function add_legend(lines, figure, margin, width, has_colour)
  local used = math.huge
  for number, series in ipairs(figure.series) do
    if series.label then
      local entry = styled({ [3] = true, [4] = true }, number, has_colour):rep(2) .. " " .. series.label
      local room = text.width(series.label) + 3
      if used + 3 + room > width then
        lines[#lines + 1], used = (" "):rep(margin + 1) .. entry, margin + 1 + room
      else
        lines[#lines], used = lines[#lines] .. "   " .. entry, used + 3 + room
      end
    end
  end
end

local function add_chart(lines, figure, width, rows, has_colour)
  local a, ticks, margin = figure.options, {}, 1
  for _, tick in ipairs(axes.ticks(figure.y, math.floor(rows / 2))) do
    ticks[math.floor(((1 - axes.share(figure.y, tick.value)) * (4 * rows - 1) + 0.5) / 4) + 1] = tick.text
    margin = math.max(margin, #tick.text + 1)
  end
  local columns = math.max(width - margin - 1, 4)
  local cells = cells_of(figure, columns, rows, has_colour)
  lines[#lines + 1] = a.title and centred(a.title, margin + 1, columns)
  lines[#lines + 1] = a.ylabel
  for row = 1, rows do
    local side = ticks[row] and (" "):rep(margin - #ticks[row] - 1) .. ticks[row] .. " ┤" or (" "):rep(margin) .. "│"
    lines[#lines + 1] = side .. table.concat(cells, "", (row - 1) * columns + 1, row * columns)
  end
  add_x_axis(lines, figure, margin, columns)
  lines[#lines + 1] = a.xlabel and centred(a.xlabel, margin + 1, columns)
  add_legend(lines, figure, margin, width, has_colour)
  lines[#lines + 1] = figure.note and centred(figure.note, margin + 1, columns)
end

local function image_cell(upper, lower, has_colour)
  if has_colour then return ("\27[38;2;%s;48;2;%sm▀"):format(table.concat(upper, ";"), table.concat(lower, ";")) end
  local sum = upper[1] + upper[2] + upper[3] + lower[1] + lower[2] + lower[3]
  local shade = math.floor(sum / (6 * 255) * (#SHADES - 1) + 0.5) + 1
  return SHADES:sub(shade, shade)
end

---A cell is twice as high as it is wide, so it shows two pixels.
local function add_image(lines, figure, width, rows, has_colour)
  local high, wide = figure.pixels:size(1), figure.pixels:size(2)
  local scale = math.min(width / wide, 2 * rows / high)
  if scale > 1 then scale = math.floor(scale) end
  high, wide = 2 * math.ceil(high * scale / 2), math.max(math.floor(wide * scale), 1)
  local pixels = marks.resize(figure.pixels, high, wide):totable()
  lines[#lines + 1] = figure.options.title and centred(figure.options.title, 0, #pixels[1])
  lines[#lines + 1] = figure.options.ylabel
  for row = 1, #pixels, 2 do
    local cells = {}
    for column, upper in ipairs(pixels[row]) do
      cells[column] = image_cell(upper, pixels[row + 1][column], has_colour)
    end
    lines[#lines + 1] = table.concat(cells) .. (has_colour and "\27[0m" or "")
  end
  lines[#lines + 1] = figure.options.xlabel and centred(figure.options.xlabel, 0, #pixels[1])
end

---@param figure tide.Figure
---@param file any where the text will go
---@return string
function terminal.draw(figure, file)
  local columns, lines, a = native.terminal_width(file), {}, figure.options
  local has_colour = columns and os and (os.getenv "NO_COLOR" or "") == "" and os.getenv "TERM" ~= "dumb"
  local add = figure.kind == "image" and add_image or add_chart
  add(lines, figure, a.width or math.min(columns or 80, 100), a.height or 15, has_colour)
  for i, line in ipairs(lines) do
    lines[i] = line:match "^(.*[^ ])" or ""
  end
  return table.concat(lines, "\n") .. "\n"
end

return terminal
