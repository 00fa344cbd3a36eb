-- The network that steers each bird, and the rules that it learns from.
--
-- A bird senses six vectors, each no longer than 1 and in its own frame: ahead, and to the side. It gives a push.
local tide = require "tide"
local nn = tide.nn

local brain = {}

local SENSES, WIDTH, LESSONS = 6, 32, 400

---Reynolds's three rules, and three urges. A frightened bird forgets its company and the call.
---@param senses tide.Tensor [birds, senses, 2]
---@return tide.Tensor push [birds, 2]
function brain.rules(senses)
  local centre, heading, crowd, hawk, call, edge = senses:select(2, 1), senses:select(2, 2), senses:select(2, 3),
    senses:select(2, 4), senses:select(2, 5), senses:select(2, 6)
  local calm = 1 - hawk:norm { dim = 2, keepdim = true }:clamp(0, 1)
  local wish = calm * (0.9 * centre + 1.2 * heading + 1.5 * call) - 1.6 * crowd - 3 * hawk - 3 * edge
  return wish / (1 + wish:square():sum(2, { keepdim = true })):sqrt()
end

---Made-up moments in a bird's life. Most of the time, most senses are faint.
---@param count integer
---@return tide.Tensor
function brain.daydream(count)
  local angle, strength = tide.rand(count, SENSES) * (2 * math.pi), tide.rand(count, SENSES, 1) ^ 3
  return tide.stack({ angle:cos(), angle:sin() }, 3) * strength
end

---A network that knows nothing yet.
---@return table
function brain.new()
  return nn.Sequential {
    nn.Flatten(),
    nn.Linear(2 * SENSES, WIDTH), nn.Tanh(),
    nn.Linear(WIDTH, WIDTH), nn.Tanh(),
    nn.Linear(WIDTH, 2),
  }
end

---Teaches a network the rules, which takes a moment.
---@param network table
function brain.train(network)
  local optimizer = tide.optim.Adam(network:parameters(), { lr = 0.02 })
  local schedule = tide.optim.CosineAnnealingLR(optimizer, LESSONS)
  local lesson = tide.compile(function()
    local senses = brain.daydream(256)
    optimizer:zero_grad()
    nn.functional.mse_loss(network(senses), brain.rules(senses)):backward()
    optimizer:step()
  end)
  for _ = 1, LESSONS do
    lesson()
    schedule:step()
  end
  network:requires_grad_(false)
end

return brain
