-- A canvas that makes an SVG file, in which words stay text.
local tide = require "tide"

local ESCAPES = { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;" }
local ANCHORS = { [0] = "start", [0.5] = "middle", [1] = "end" }
local DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"

---With a point, whatever the locale.
local function decimal(number) return (("%.1f"):format(number):gsub(",", "."):gsub("%.0$", "")) end

local function base64(bytes)
  local missing = - #bytes % 3
  local triples = tide.frombytes(bytes .. ("\0"):rep(missing), "uint8"):to "int64":reshape(-1, 3)
  local digits = (triples * { 65536, 256, 1 }):sum(2, { keepdim = true }):floor_divide { 262144, 4096, 64, 1 } % 64
  return tide.frombytes(DIGITS, "uint8")[digits + 1]:tobytes():sub(1, -1 - missing) .. ("="):rep(missing)
end

local function placed(box)
  return ('x="%s" y="%s" width="%s" height="%s"'):format(decimal(box.left), decimal(box.top), decimal(box.width),
    decimal(box.height))
end

---@param width integer
---@param height integer
---@return tide.Canvas
return function(width, height)
  local canvas, lines = {}, {}
  local function add(format, ...) lines[#lines + 1] = format:format(...) end
  local function add_path(steps, colour, thickness)
    if #steps == 0 then return end
    add('<path d="%s" fill="none" stroke="%s" stroke-width="%s"/>', table.concat(steps), colour, decimal(thickness))
  end

  function canvas.fill(box, colour) add('<rect %s fill="%s" shape-rendering="crispEdges"/>', placed(box), colour) end

  function canvas.stroke(paths, colour, thickness)
    local steps = {}
    for _, path in ipairs(paths) do
      for i = 1, #path, 2 do
        steps[#steps + 1] = (i == 1 and "M" or "L") .. decimal(path[i]) .. " " .. decimal(path[i + 1])
      end
    end
    add_path(steps, colour, thickness)
  end

  function canvas.dots(points, colour, thickness)
    local steps = {}
    for i = 1, #points, 2 do
      steps[#steps + 1] = "M" .. decimal(points[i]) .. " " .. decimal(points[i + 1]) .. "h0"
    end
    add_path(steps, colour, thickness)
  end

  function canvas.text(words, x, y, anchor, is_upright)
    local turn = is_upright and (' transform="rotate(-90 %s %s)"'):format(decimal(x), decimal(y)) or ""
    add('<text x="%s" y="%s" dy="0.35em" text-anchor="%s"%s>%s</text>', decimal(x), decimal(y), ANCHORS[anchor], turn,
      words:gsub("[&<>]", ESCAPES):gsub("%c", " "))
  end

  function canvas.image(pixels, box)
    add('<image %s preserveAspectRatio="none" style="image-rendering:pixelated" href="data:image/png;base64,%s"/>',
      placed(box), base64(tide.encode(pixels, "png")))
  end

  function canvas.finish() return table.concat(lines, "\n") .. "\n</svg>\n" end

  add('<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %d %d" font-family="sans-serif" ' ..
    'font-size="14" fill="#333333" stroke-linecap="round" stroke-linejoin="round">', width, height, width, height)
  canvas.fill({ left = 0, top = 0, width = width, height = height }, "#ffffff")
  return canvas
end
