-- The birds: what each senses, and how it flies. Nothing here knows about LÖVE.
local tide = require "tide"

---@class Flock
---@field position tide.Tensor [birds, 2], in pixels
---@field velocity tide.Tensor [birds, 2], in pixels a second
---@field wingbeat tide.Tensor [birds], in radians
---@field size tide.Tensor of the sky
---@field pointer tide.Tensor where the player is
---@field calling tide.Tensor 1 while the player calls, and 0 while the player is a hawk
---@field network table
local Flock = {}
Flock.__index = Flock

local SIGHT, ELBOW_ROOM, FEAR, MARGIN = 70, 20, 130, 90 -- pixels
local SLOWEST, FASTEST, AGILITY = 90, 170, 600

local function length(vectors) return vectors:norm { dim = -1, keepdim = true } + 1e-6 end

---1 at no distance, fading to 0 at `reach`.
local function nearness(squared_distance, reach) return (1 - squared_distance / reach ^ 2):relu():square() end

---Each bird's own axes, as [birds, 2, 2]: ahead, and to the side.
---@param velocity tide.Tensor
---@return tide.Tensor
function Flock.axes(velocity)
  local ahead = velocity / length(velocity)
  return tide.stack({ ahead, ahead:flip(2) * { -1, 1 } }, 2)
end

---What the brain is told, in the order that it expects. Every bird looks at every other.
local function sense(self)
  local position, heading = self.position, self.velocity / length(self.velocity)
  local x, y = position:select(2, 1), position:select(2, 2)
  local squared = (x - x:unsqueeze(2)):square() + (y - y:unsqueeze(2)):square()
  local traits = tide.cat({ tide.ones_like(x):unsqueeze(2), position, heading }, 2)
  local seen = nearness(squared, SIGHT):matmul(traits):split({ 1, 2, 2 }, 2)
  local touched = nearness(squared, ELBOW_ROOM):matmul(traits):split({ 1, 2, 2 }, 2)
  local crowd = (touched[2] - position * touched[1]) / (ELBOW_ROOM / 3)
  local to_player = self.pointer - position
  local distance = length(to_player)
  return tide.stack({
    (seen[2] / seen[1] - position) / (SIGHT / 2),
    seen[3] / seen[1],
    crowd / length(crowd):clamp(1),
    to_player / distance * (1 - distance / FEAR):relu():sqrt() * (1 - self.calling),
    to_player / distance * self.calling,
    ((position - position:clamp(MARGIN, self.size - MARGIN)) / MARGIN):clamp(-0.7, 0.7),
  }, 2)
end

local function fly(self, dt)
  local axes = Flock.axes(self.velocity)
  local push = self.network((sense(self):unsqueeze(3) * axes:unsqueeze(2)):sum(4))
  local velocity = self.velocity + (push:unsqueeze(3) * axes):sum(2) * (AGILITY * dt)
  local speed = length(velocity)
  self.velocity:copy_(velocity / speed * speed:clamp(SLOWEST, FASTEST))
  self.position:add_(self.velocity * dt)
  self.wingbeat:add_((10 + 14 * push:norm { dim = 2 }) * dt):remainder_(2 * math.pi)
end

---Scatters birds over the sky, each flying its own way.
---@param count integer
---@param width number
---@param height number
---@param network table
---@return Flock
function Flock.new(count, width, height, network)
  local angle = tide.rand(count) * (2 * math.pi)
  return setmetatable({
    position = tide.rand(count, 2) * { width, height },
    velocity = tide.stack({ angle:cos(), angle:sin() }, 2) * SLOWEST,
    wingbeat = tide.rand(count) * (2 * math.pi),
    size = tide.tensor { width, height },
    pointer = tide.zeros(2),
    calling = tide.tensor(0),
    network = network,
  }, Flock)
end

---@param x number
---@param y number
---@param is_calling boolean
function Flock:set_player(x, y, is_calling)
  self.pointer:set(1, x):set(2, y)
  self.calling:fill_(is_calling)
end

---Gives the function that moves the birds on by `dt` seconds, in place.
---@return tide.Compiled
function Flock:compile()
  return tide.compile(function(dt) fly(self, dt) end, { dynamic = { 1 } })
end

---The share of the birds that are inside a circle.
---@param x number
---@param y number
---@param radius number
---@return number
function Flock:share_within(x, y, radius)
  return length(self.position - { x, y }):lt(radius):mean():item() --[[@as number]]
end

return Flock
