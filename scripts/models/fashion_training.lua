-- Two models for Fashion-MNIST and the step that trains them, which scripts/bench/epoch.lua times too.
local tide = require "tide"
local nn, F, optim = tide.nn, tide.nn.functional, tide.optim

local training = { BATCH_SIZE = 128 }

---@type table<string, { epochs: integer, make: fun(): tide.Module }>
training.MODELS = {
  mlp = {
    epochs = 5,
    make = function()
      return nn.Sequential {
        nn.Flatten(),
        nn.Linear(784, 256), nn.ReLU(),
        nn.Linear(256, 128), nn.ReLU(),
        nn.Linear(128, 10),
      }
    end,
  },
  cnn = {
    epochs = 4,
    make = function()
      return nn.Sequential {
        nn.Conv2d(1, 16, 3, { padding = 1 }), nn.MaxPool2d(2), nn.ReLU(),
        nn.Conv2d(16, 32, 3, { padding = 1 }), nn.MaxPool2d(2), nn.ReLU(),
        nn.Flatten(),
        nn.Linear(32 * 7 * 7, 128), nn.ReLU(), nn.Dropout(0.2),
        nn.Linear(128, 10),
      }
    end,
  },
}

---@param pixels tide.Tensor [count, 28, 28] of uint8, which is a quarter the size of floats
---@return tide.Tensor images [count, 1, 28, 28], with about a mean of 0 and a deviation of 1
function training.standardise(pixels) return (pixels:unsqueeze(2) / 255 - 0.286) / 0.353 end

---@param model tide.Module
---@param steps integer in the whole run
---@return function step takes pixels and labels, and gives the loss
---@return tide.Optimizer
---@return tide.Schedule
function training.prepare(model, steps)
  local optimizer = optim.AdamW(model:parameters(), { lr = 3e-3 })
  local schedule = optim.CosineAnnealingLR(optimizer, steps)
  local function step(pixels, labels)
    optimizer:zero_grad()
    local loss = F.cross_entropy(model(training.standardise(pixels)), labels)
    loss:backward()
    optimizer:step()
    schedule:step()
    return loss:detach()
  end
  return step, optimizer, schedule
end

return training
