-- The backdrop: a sky at dusk, with stars, a moon and hills. It is painted once.
local graphics, random = love.graphics, love.math.random

local ZENITH, MIDWAY, HORIZON = { 0.02, 0.03, 0.11 }, { 0.10, 0.07, 0.23 }, { 0.44, 0.19, 0.27 }

local function paint_sky(width, height)
  local corners = {}
  for _, band in ipairs { { 0, ZENITH }, { 0.6, MIDWAY }, { 1, HORIZON } } do
    for x = 0, width, width do
      corners[#corners + 1] = { x, band[1] * height, 0, 0, band[2][1], band[2][2], band[2][3] }
    end
  end
  graphics.draw(graphics.newMesh(corners, "strip"))
  for _ = 1, 160 do
    local depth = random() ^ 1.5 * 0.7
    graphics.setColor(0.8, 0.85, 1, random() * (0.7 - depth))
    graphics.circle("fill", random(width), depth * height, 0.6 + 0.6 * random(), 8)
  end
end

---A disc of light that fades to nothing at its rim.
local function glow(radius)
  local corners = { { 0, 0 } }
  for i = 0, 48 do
    local angle = i * math.pi / 24
    corners[#corners + 1] = { radius * math.cos(angle), radius * math.sin(angle), 0, 0, 1, 1, 1, 0 }
  end
  return graphics.newMesh(corners, "fan")
end

local function paint_moon(x, y)
  graphics.setColor(0.6, 0.65, 1, 0.25)
  graphics.draw(glow(90), x, y)
  graphics.setColor(0.95, 0.93, 0.85)
  graphics.circle("fill", x, y, 17, 48)
end

local function paint_hills(width, height, rise, shade)
  local ridge = {}
  for x = 0, width, 4 do
    local swell = love.math.noise(x / 420, rise) + 0.2 * love.math.noise(x / 90, rise)
    ridge[#ridge + 1] = { x, height - rise * (0.6 + 0.5 * swell) }
    ridge[#ridge + 1] = { x, height }
  end
  graphics.setColor(0.2 * shade, 0.09 * shade, 0.2 * shade)
  graphics.draw(graphics.newMesh(ridge, "strip"))
end

---@param width integer
---@param height integer
---@return any canvas
local function paint(width, height)
  local canvas = graphics.newCanvas(width, height, { msaa = 4 })
  canvas:renderTo(function()
    graphics.setColor(1, 1, 1)
    paint_sky(width, height)
    paint_moon(0.88 * width, 0.13 * height)
    paint_hills(width, height, 85, 0.9)
    paint_hills(width, height, 55, 0.35)
  end)
  return canvas
end

return { paint = paint, glow = glow }
