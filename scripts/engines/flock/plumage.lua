-- Draws a flock as one mesh. Tide writes the vertices where LÖVE keeps them, so no Lua runs for any one bird.
local tide = require "tide"
local Flock = require "flock"

local plumage = {}

local FORMAT = { { "VertexPosition", "float", 2 }, { "VertexColor", "byte", 4 } }
local VERTEX_BYTES, COLOUR_OFFSET = 12, 8

-- Two wings, each of a beak, a tip and a tail: pixels ahead, and pixels to the side.
local OUTLINE = tide.tensor { { 5, 0 }, { -4, 6 }, { -1.5, 0 }, { 5, 0 }, { -4, -6 }, { -1.5, 0 } }
local SHEEN = tide.tensor { 1, 0.7, 1, 1, 0.7, 1 }:unsqueeze(2)

-- A colour, and what flying right and flying down add to it. Birds that agree on a heading share a hue.
local BASE, BY_HEADING = tide.tensor { 200, 190, 205, 255 }, tide.tensor { { 52, -8, -45, 0 }, { -15, 60, 20, 0 } }

local function paint(position, velocity, wingbeat, corners, colours)
  local axes, spread = Flock.axes(velocity), 0.7 + 0.3 * wingbeat:sin()
  local outline = OUTLINE * tide.stack({ tide.ones_like(spread), spread }, 2):unsqueeze(2)
  corners:copy_(position:unsqueeze(2) + (outline:unsqueeze(4) * axes:unsqueeze(2)):sum(3))
  colours:copy_(((BASE + axes:select(2, 1):matmul(BY_HEADING)):unsqueeze(2) * SHEEN):to "uint8")
end

---Gives a function that draws the flock as it then is.
---@param flock Flock
---@return function
function plumage.new(flock)
  local birds, each = #flock.position, #OUTLINE
  local data = love.data.newByteData(birds * each * VERTEX_BYTES)
  local mesh = love.graphics.newMesh(FORMAT, birds * each, "triangles", "stream")
  local corners = tide.wrap(data:getFFIPointer(), "float32", { birds, each, 2 },
    { byte_strides = { each * VERTEX_BYTES, VERTEX_BYTES, 4 }, owner = data })
  local colours = tide.wrap(data:getFFIPointer(), "uint8", { birds, each, 4 },
    { byte_strides = { each * VERTEX_BYTES, VERTEX_BYTES, 1 }, offset = COLOUR_OFFSET, owner = data })
  local fill = tide.compile(paint)
  return function()
    fill(flock.position, flock.velocity, flock.wingbeat, corners, colours)
    mesh:setVertices(data)
    love.graphics.draw(mesh)
  end
end

return plumage
