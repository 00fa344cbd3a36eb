-- Particles fall, orbit a star, and bounce on the floor. The engine reads this again whenever it is saved.
local tide = require "tide"

---@type { position: tide.Tensor, velocity: tide.Tensor, age: tide.Tensor, quit: fun() }
local engine = ...
local position, velocity, age = engine.position, engine.velocity, engine.age

local STAR, GRAVITY = tide.tensor { 0, 7, 0 }, tide.tensor { 0, -4, 0 }
local PULL, DRAG, BOUNCE = 200, 0.01, 0.9

---@param dt number
local function move(dt)
  local gap = STAR - position
  local nearness = (gap:square():sum(2, { keepdim = true }) + 1):rsqrt()
  velocity:add_((gap * (PULL * nearness * nearness * nearness) + GRAVITY - DRAG * velocity) * dt)
  position:add_(velocity * dt)

  local height, climb = position:select(2, 2), velocity:select(2, 2)
  climb:copy_(tide.where(height:lt(0), -BOUNCE * climb, climb))
  height:abs_()
  age:add_(dt)
end

local step = tide.compile(move, { dynamic = { 1 } })
step:prepare(1 / 60)
return step
