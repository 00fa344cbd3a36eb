-- Flock: gather the birds in each ring of light before the night is over. Your pointer is a hawk, unless you call.
local tide = require "tide"
local Flock = require "flock"
local brain = require "brain"
local plumage = require "plumage"
local scenery = require "scenery"

local BIRDS, NIGHT = 1000, 60 -- seconds
local RADIUS, ENOUGH = 85, 0.25 -- of a ring, and the share of the birds that lights it
local graphics = love.graphics

local flock, fly, draw_birds, sky, halo
local ring, score, time_left

local function place_ring()
  local width, height = graphics.getDimensions()
  local x = love.math.random(160, width / 2 - 100)
  ring = { x = score % 2 == 0 and width - x or x, y = love.math.random(160, height - 160), glow = 0 }
end

local function start_night()
  score, time_left = 0, NIGHT
  place_ring()
end

function love.load()
  local width, height = graphics.getDimensions()
  tide.seed(love.math.random(2 ^ 30))
  local network = brain.new()
  brain.train(network)
  flock = Flock.new(BIRDS, width, height - 40, network) -- above the hills
  fly, draw_birds = flock:compile(), plumage.new(flock)
  fly:prepare(1 / 60)
  sky, halo = scenery.paint(width, height), scenery.glow(1.5 * RADIUS)
  graphics.setNewFont(16)
  start_night()
end

function love.update(dt)
  -- A long pause would carry the birds through each other, and LÖVE's first 0, being whole, would be traced apart.
  dt = math.min(math.max(dt, 1e-4), 1 / 30)
  local x, y = love.mouse.getPosition()
  flock:set_player(x, y, love.mouse.isDown(1))
  fly(dt)
  time_left = math.max(time_left - dt, 0)
  ring.glow = flock:share_within(ring.x, ring.y, RADIUS) / ENOUGH
  if ring.glow >= 1 and time_left > 0 then
    score = score + 1
    place_ring()
  end
end

local function draw_ring()
  graphics.setColor(1, 0.7, 0.3, 0.3 + 0.5 * math.min(ring.glow, 1))
  graphics.draw(halo, ring.x, ring.y)
  graphics.setColor(1, 0.75, 0.35, 0.8)
  graphics.circle("line", ring.x, ring.y, RADIUS, 64)
  graphics.setLineWidth(4)
  graphics.arc("line", "open", ring.x, ring.y, RADIUS, -math.pi / 2, (2 * math.min(ring.glow, 1) - 0.5) * math.pi, 64)
  graphics.setLineWidth(1)
end

local function draw_player()
  local x, y = love.mouse.getPosition()
  if love.mouse.isDown(1) then
    local ripple = love.timer.getTime() % 1
    graphics.setColor(0.6, 0.9, 1, 1 - ripple)
    graphics.circle("line", x, y, 6 + 30 * ripple, 32)
  else
    graphics.setColor(1, 0.3, 0.25)
    graphics.polygon("fill", x, y - 13, x + 3, y - 6, x + 5, y + 14, x - 5, y + 14, x - 3, y - 6)
    for side = -1, 1, 2 do
      graphics.polygon("fill", x, y - 5, x + 13 * side, y - 10, x + 30 * side, y + 3, x + 12 * side, y, x, y + 4)
    end
  end
end

function love.draw()
  graphics.setColor(1, 1, 1)
  graphics.draw(sky)
  draw_ring()
  graphics.setColor(1, 1, 1)
  draw_birds()
  draw_player()
  graphics.setColor(1, 0.93, 0.8)
  graphics.print(("Rings lit: %d     Dawn in %d s"):format(score, math.ceil(time_left)), 16, 12)
  graphics.printf(time_left > 0 and "Chase the birds into the ring, or hold the button to call them" or
    "The night is over. Space starts another", 0, graphics.getHeight() - 32, graphics.getWidth(), "center")
end

function love.keypressed(key)
  if key == "space" then start_night() end
  if key == "escape" then love.event.quit() end
end
