-- tide.plot: a quick look at numbers, in the terminal or as an SVG or PNG file.
local tide = require "tide"
local arguments = require "tide.private.arguments"
local axes = require "tide.private.plot.axes"
local errors = require "tide.private.errors"
local native = require "tide.private.native"

local read, riding_in = arguments.read, arguments.riding_in

---@class tide.plot
local plot = {}

---@class tide.Figure
---@field kind "line"|"scatter"|"bars"|"image"
---@field series { x: tide.Tensor, y: tide.Tensor, label: string? }[] float64 on the CPU, in the axes' own scales
---@field pixels tide.Tensor? of an image: [height, width, 3] of uint8
---@field note string? why nothing is drawn
---@field x tide.Axis
---@field y tide.Axis
---@field options table

local MOST_SERIES, MOST_SIDE = 20, 4096
local OPTIONS = "file: any?, title: string?, xlabel: string?, ylabel: string?, width: count?, height: count?"
local OF_SERIES = OPTIONS .. ", labels: any?, xscale: linear|log = linear, yscale: linear|log = linear"

local function is_data(value) return tide.is_tensor(value) or type(value) == "table" and #value > 0 end

local function numbers_of(value)
  if tide.is_tensor(value) then return value:detach():to "cpu":to "float64" end
  local plain = {}
  for i, entry in ipairs(value) do
    plain[i] = tide.is_tensor(entry) and entry.ndim == 0 and entry:item() or entry
  end
  return tide.tensor(plain, { dtype = "float64" })
end

---A vector, the rows of a matrix, or a list of vectors of any lengths.
local function vectors_of(name, what, value)
  if type(value) ~= "table" and not tide.is_tensor(value) then
    errors.fail(name, "%s must be a tensor or a list, not %s", what, errors.describe(value))
  end
  local vectors = {}
  local first = type(value) == "table" and value[1] --[[@as any]]
  local is_several = type(first) == "table" or tide.is_tensor(first) and first.ndim > 0 or
    tide.is_tensor(value) and value.ndim == 2
  if is_several and #value > MOST_SERIES then
    errors.fail(name, "%s has %d rows, and each is a series, but at most %d fit; for columns, transpose it",
      what, #value, MOST_SERIES)
  end
  for i = 1, is_several and #value or 1 do
    local entry = is_several and value[i] or value
    vectors[i] = (type(entry) == "table" or tide.is_tensor(entry)) and numbers_of(entry)
    if not vectors[i] or vectors[i].ndim > 1 then
      errors.fail(name, "a series of %s is %s, not a vector", what, errors.describe(vectors[i] or entry))
    end
    vectors[i] = vectors[i]:flatten()
  end
  return vectors
end

local function series_of(name, xs, ys, a)
  local labels, series = type(a.labels) == "table" and a.labels or { a.labels }, {}
  if a.labels and #labels ~= #ys then errors.fail(name, "there are %d labels for %d series", #labels, #ys) end
  if xs and #xs ~= 1 and #xs ~= #ys then errors.fail(name, "x has %d series, but y has %d", #xs, #ys) end
  for i, y in ipairs(ys) do
    local x = xs and (xs[i] or xs[1]) or tide.range(#y, { dtype = "float64" })
    if #x ~= #y then errors.fail(name, "x has %d points, but y has %d", #x, #y) end
    series[i] = {
      x = a.xscale == "log" and x:log10() or x,
      y = a.yscale == "log" and y:log10() or y,
      label = labels[i] and tostring(labels[i]),
    }
  end
  return series
end

local function write_whole(name, path, bytes)
  if native.is_sandboxed then errors.fail(name, "the host does not let scripts use files") end
  local draft = path .. ".tmp"
  local file, problem = io.open(draft, "wb")
  if file then
    local _, not_written = file:write(bytes)
    local _, not_closed = file:close()
    problem = not_written or not_closed or select(2, os.rename(draft, path))
    if problem then os.remove(draft) end
  end
  if problem then errors.fail(name, "%s: %s", path, problem:match "[^:]*$":gsub("^ ", "")) end
end

---@param name string
---@param figure tide.Figure
local function show(name, figure)
  local a = figure.options
  if math.max(a.width or 0, a.height or 0) > MOST_SIDE then errors.fail(name, "a side is at most %d", MOST_SIDE) end
  if type(a.file) ~= "string" then
    local file = read(name, "; file: output?", { file = a.file }).file or io and io.stdout
    if not file then errors.fail(name, "the host gives scripts no standard output; pass { file = writer }") end
    file:write(require "tide.private.plot.terminal".draw(figure, file))
    return
  end
  local format = a.file:lower():match "%.(%a+)$"
  if format ~= "svg" and format ~= "png" then errors.fail(name, "the file '%s' must end in .svg or .png", a.file) end
  local picture = require "tide.private.plot.page".draw(figure, require("tide.private.plot." .. format))
  if format == "svg" then write_whole(name, a.file, picture) else tide.save(a.file, picture) end
end

local function note_on(series, a)
  local count = 0
  for _, one in ipairs(series) do
    if one.x:isfinite():logical_and(one.y:isfinite()):any():item() then return nil end
    count = count + #one.y
  end
  if count == 0 then return "no points" end
  return (a.xscale == "log" or a.yscale == "log") and "no finite points above 0" or "no finite points"
end

local function show_series(name, kind, series, a, counts_x)
  local x, y = axes.around(series, a)
  x.is_whole = counts_x
  show(name, { kind = kind, series = series, x = x, y = y, note = note_on(series, a), options = a })
end

---Joins points in order, with a gap at each that is not finite. `x` counts from 1 if it is left out.
---@param x tide.Operand?
---@param y tide.Operand?
---@param ... table options
function plot.line(x, y, ...)
  local has_x = is_data(y) or type(y) == "table" and next(y) == nil and not is_data(x) or x == nil
  local second = has_x and riding_in("plot.line", y) or not has_x and y or nil
  local a = read("plot.line", "; " .. OF_SERIES, riding_in("plot.line", x), second, ...)
  local xs = has_x and x and vectors_of("plot.line", "x", x) or nil
  local ys = vectors_of("plot.line", "y", has_x and y or x)
  show_series("plot.line", "line", series_of("plot.line", xs, ys, a), a, not xs)
end

---@param x tide.Operand
---@param y tide.Operand
---@param ... table options
function plot.scatter(x, y, ...)
  local name = "plot.scatter"
  local a = read(name, "; " .. OF_SERIES, riding_in(name, x), riding_in(name, y), ...)
  show_series(name, "scatter", series_of(name, vectors_of(name, "x", x), vectors_of(name, "y", y), a), a)
end

---Counts the finite elements of a tensor of any shape, or of each of a list of them, in bins that they share.
---@param x any a tensor, a list of numbers, or a list of vectors
---@param bins integer|table?
---@param ... table options
function plot.hist(x, bins, ...)
  local a = read("plot.hist", "bins: count = 30; labels: any?, " .. OPTIONS, bins, riding_in("plot.hist", x), ...)
  local samples, heights = vectors_of("plot.hist", "x", tide.is_tensor(x) and x:detach():flatten() or x), {}
  if a.bins > MOST_SIDE then errors.fail("plot.hist", "bins is %d, but at most %d fit", a.bins, MOST_SIDE) end
  local span = axes.spanning(samples)
  for i, sample in ipairs(samples) do
    local counts = tide.histogram(axes.share(span, sample), a.bins, { range = { 0, 1 } }):to "float64"
    heights[i] = tide.stack({ counts, counts }, 2):flatten():pad { 1, 1 } -- the outline of the bars
  end
  local edges = tide.linspace(0, 1, a.bins + 1, { dtype = "float64" })
  edges = (1 - edges) * span.low + edges * span.high
  local series = series_of("plot.hist", { tide.stack({ edges, edges }, 2):flatten() }, heights, a)
  local x_axis, y_axis = axes.around(series, a)
  y_axis.low, y_axis.high, y_axis.is_whole = 0, math.max(y_axis.high, 1), true
  show("plot.hist", { kind = #series == 1 and "bars" or "line", series = series, x = x_axis, y = y_axis, options = a })
end

local NAN_COLOUR = { 1, 0, 1 }

---From 0 to 1: uint8 by 255, other grey by its own range, and other colour as it is.
local function colours_of(x)
  local levels = x:detach():to "cpu":to "float64"
  if x.ndim == 2 then levels = levels:unsqueeze(3) end
  if x.dtype == "uint8" then
    levels = levels / 255
  elseif levels:size(3) == 1 then
    levels = axes.share(axes.spanning { levels:flatten() }, levels)
  end
  levels = levels:clamp(0, 1)
  if levels:size(3) == 4 then levels = (levels:narrow(3, 1, 3) - 1) * levels:narrow(3, 4, 1) + 1 end
  return tide.where(levels:isnan():any(3, { keepdim = true }), NAN_COLOUR, levels)
end

---Shows [height, width], or [height, width, channels] with 1, 3 or 4 channels. NaN is magenta.
---@param ... any the image, and options
function plot.image(...)
  local a = read("plot.image", "x: tensor; " .. OPTIONS, ...)
  local x = a.x
  if x.ndim ~= 2 and not (x.ndim == 3 and (x:size(3) == 1 or x:size(3) == 3 or x:size(3) == 4)) then
    errors.fail("plot.image", "the image is %s, not [height, width] or [height, width, 1, 3 or 4 channels]%s",
      errors.shape_of(x), x.ndim == 3 and "; if its channels come first, use x:permute { 2, 3, 1 }" or "")
  end
  if x:numel() == 0 then return show_series("plot.image", "line", {}, a) end
  show("plot.image", {
    kind = "image",
    series = {},
    pixels = (colours_of(x) * 255):round():to "uint8",
    x = { low = 0.5, high = x:size(2) + 0.5, is_whole = true },
    y = { low = x:size(1) + 0.5, high = 0.5, is_whole = true },
    options = a,
  })
end

return errors.refuse_unknown(plot, "tide.plot")
