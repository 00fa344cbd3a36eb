-- A differentiable simulation: finds the air's drag and the wind from where thrown balls are after 200 steps.
-- usage: scripts/run scripts/experiments/drag.lua [DEVICE]
local tide = require "tide"

local BALLS, STEPS, DT, GRAVITY, NOISE = 64, 200, 0.01, { 0, -9.81 }, 0.02
local on_device = { device = arg[1] }

---@alias Air { log_drag: tide.Tensor, wind: tide.Tensor }

---Where balls thrown from the origin end up. The drag grows with the square of their speed through the air.
---@param air Air
---@param velocity tide.Tensor [balls, 2]
---@return tide.Tensor
local function simulate(air, velocity)
  local position, drag, wind = tide.zeros_like(velocity), air.log_drag:exp(), air.wind * { 1, 0 }
  for _ = 1, STEPS do
    local through_air = velocity - wind
    local speed = through_air:norm { dim = 2, keepdim = true }
    velocity = velocity + (GRAVITY - drag * speed * through_air) * DT
    position = position + velocity * DT
  end
  return position
end

---@param drag number
---@param wind number
---@return Air
local function make_air(drag, wind)
  return { log_drag = tide.tensor(math.log(drag), on_device), wind = tide.tensor({ wind }, on_device) }
end

---@param title string
---@param air Air
local function show(title, air)
  print(("%-9s drag %.4f /m  wind %6.3f m/s"):format(title, air.log_drag:exp():item(), air.wind:item()))
end

tide.seed(1)
local truth, guess = make_air(0.08, -3), make_air(0.01, 0)
local throws = tide.rand({ BALLS, 2 }, on_device) * { 30, 15 } + { -15, 5 }
local seen = simulate(truth, throws) + NOISE * tide.randn({ BALLS, 2 }, on_device)

local misfit = tide.compile(tide.value_and_grad(function(air)
  return (simulate(air, throws) - seen):square():mean():sqrt()
end))

show("guess", guess)
local start, momentum = tide.clock(), tide.tree_map(tide.zeros_like, guess)
for round = 1, 150 do
  local error, gradient = misfit(guess)
  local rate = 0.1 * 0.96 ^ round
  momentum = tide.tree_map(function(past, now) return 0.8 * past + now end, momentum, gradient)
  guess = tide.tree_map(function(value, direction) return value - rate * direction end, guess, momentum)
  if round % 25 == 0 then print(("round %3d off by %.3f m"):format(round, error:item())) end
end
show("fitted", guess)
show("truth", truth)
print(("150 rounds of %d steps and back took %.2f s"):format(STEPS, tide.clock() - start))
