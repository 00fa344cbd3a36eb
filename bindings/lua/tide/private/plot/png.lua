-- A canvas that makes pixels. It draws at twice the size and averages down, which smooths the edges.
local tide = require "tide"
local marks = require "tide.private.plot.marks"
local text = require "tide.private.text"

local SCALE, DOT = 2, 3 -- fine pixels to a pixel, and to a dot of a letter

-- The characters from space to "~", 5 dots wide. Each digit, in base 32, is a row of dots, from the top.
local GLYPHS = {}
for glyph in ([[
  0 4444404 aa aavavaa 4fke5u4 op248j3 cik8lid 44 2488842 8422248 04lel4 044v44 00000c48 000v 00000cc 11248gg
  ehjlphe 4c4444e eh1248v u11e11u 26aiv22 vgu11he 68guhhe v124888 ehhehhe ehhf12c 0cc0cc 0cc0c48 248g842 00v0v 8421248
  eh12404 ehnlngf ehhvhhh uhhuhhu ehggghe uhhhhhu vgguggv vgguggg ehgnhhf hhhvhhh e44444e 72222ic hikokih ggggggv
  hrllhhh hhpljhh ehhhhhe uhhuggg ehhhlid uhhukih fgge11u v444444 hhhhhhe hhhhha4 hhhllla hha4ahh hha4444 v1248gv
  e88888e gg84211 e22222e 4ah 0000000v 84 00e1fhf gguhhhu 00fgggf 11fhhhf 00ehvge 698s888 00fhhf1e gguhhhh 40c444e
  206222ic ggikoki c44444e 00qllll 00uhhhh 00ehhhe 00uhhugg 00fhhf11 00mpggg 00fge1u 88s8896 00hhhhf 00hhha4 00hhlla
  00ha4ah 00hhhf1e 00v248v 3448443 4444444 o44244o 008l2
]]):gmatch "%S+" do
  GLYPHS[#GLYPHS + 1] = glyph
end

-- The signs that labels use most. A letter with an accent loses it.
local OTHERS = {}
for character, glyph in ([[
  µ 00hhhjtg μ 00hhhjtg σ 00fihhe α 00diiid β ciisiisg γ 00hha444 δ e84ehhe ε 00egcge η 00uhhhh1 θ ehhvhhe λ 8844aah
  π 00vaaaa ρ 00ehhugg τ 00v4443 φ 04elle4 ω 00hhlla Δ 44aahhv Σ vg848gv Ω ehhhaar ² c248e ³ c2c2c ° ciic ± 44v440v
  × 0ha4ah · 0004 − 000v – 000v — 000v ≤ 248420e ≥ 842480e ≈ 08l28l2 ß ciikihm
]]):gmatch "([^ \n]+) (%w+)" do
  OTHERS[character] = glyph
end
local ACCENTED = "aàáâãäå cç eèéêë iìíîï nñ oòóôõöø uùúûü yýÿ AÀÁÂÄÅ CÇ EÈÉÊ NÑ OÓÖØ UÚÜ"
for letter, accented in ACCENTED:gmatch "([A-Za-z])([^ ]+)" do
  for character in accented:gmatch(text.CHARACTER) do
    OTHERS[character] = GLYPHS[letter:byte() - 31]
  end
end

local function bytes_of(colour)
  return tide.tensor({ tonumber(colour:sub(2, 3), 16), tonumber(colour:sub(4, 5), 16), tonumber(colour:sub(6, 7), 16) },
    { dtype = "uint8" })
end

local function fine(position) return math.floor(position * SCALE + 0.5) end

---Calls `visit` with the column and row of each dot of some words.
local function each_dot(words, visit)
  local left = 0
  for character in words:gmatch(text.CHARACTER) do
    local glyph = GLYPHS[character:byte() - 31] or OTHERS[character] or GLYPHS[("?"):byte() - 31]
    for row = 1, #glyph do
      for column = 0, 4 do
        if tonumber(glyph:sub(row, row), 32) / 2 ^ (4 - column) % 2 >= 1 then visit(left + column, row - 1) end
      end
    end
    left = left + 6
  end
end

---@param width integer
---@param height integer
---@return tide.Canvas
return function(width, height)
  local canvas, columns, rows = {}, width * SCALE, height * SCALE
  local pixels = tide.full({ rows, columns, 3 }, 255, { dtype = "uint8" })

  ---Paints with a brush of a given side at each place that `walk` visits.
  local function paint(colour, side, walk)
    local places, seen, half = {}, {}, (side - 1) / 2
    walk(function(x, y)
      local left, top = math.floor(x - half), math.floor(y - half)
      local at = top * columns + left + 1
      if left >= 0 and top >= 0 and left + side <= columns and top + side <= rows and not seen[at] then
        places[#places + 1], seen[at] = at, true
      end
    end)
    local corners, flat, ink = tide.tensor(places, { dtype = "int64" }), pixels:reshape(-1, 3), bytes_of(colour)
    for down = 0, side - 1 do
      for across = 0, side - 1 do
        if (down - half) ^ 2 + (across - half) ^ 2 <= side ^ 2 / 4 then
          flat[corners + (down * columns + across)] = ink
        end
      end
    end
  end

  local function area(box)
    local top, left = math.min(fine(box.top), rows), math.min(fine(box.left), columns)
    return pixels:narrow(1, math.min(top + 1, rows), math.min(fine(box.top + box.height), rows) - top)
      :narrow(2, math.min(left + 1, columns), math.min(fine(box.left + box.width), columns) - left)
  end

  function canvas.fill(box, colour) area(box):copy_(bytes_of(colour)) end

  function canvas.stroke(paths, colour, thickness)
    paint(colour, fine(thickness), function(visit)
      for _, path in ipairs(paths) do
        marks.each_pixel(path, SCALE, visit)
      end
    end)
  end

  function canvas.dots(points, colour, thickness)
    paint(colour, fine(thickness), function(visit)
      for i = 1, #points, 2 do
        visit(fine(points[i]), fine(points[i + 1]))
      end
    end)
  end

  function canvas.text(words, x, y, anchor, is_upright)
    local start = math.floor(-anchor * 6 * DOT * text.width(words))
    paint("#333333", DOT, function(visit)
      each_dot(words, function(column, row)
        local along, across = start + column * DOT, (row - 3) * DOT
        if is_upright then visit(fine(x) + across, fine(y) - along) else visit(fine(x) + along, fine(y) + across) end
      end)
    end)
  end

  function canvas.image(image, box)
    local target = area(box)
    if target:numel() > 0 then target:copy_(marks.resize(image, target:size(1), target:size(2))) end
  end

  function canvas.finish() return pixels:reshape(height, SCALE, width, SCALE, 3):mean { 2, 4 }:round():to "uint8" end

  return canvas
end
