-- Two models for Fashion-MNIST and the step that trains them, which scripts/bench/epoch.lua times too.
local tide = require "tide"
local nn, F, optim, distributed = tide.nn, tide.nn.functional, tide.optim, tide.distributed

local training = { BATCH_SIZE = 128 }

local rank, ranks = distributed.get_rank(), distributed.get_world_size()
local batch = { rows = 0 } -- of all ranks together

---Dropout that draws for the batch of all ranks and keeps this one's rows, so that a run is the same on any number.
local SharedDropout = nn.Module:extend "SharedDropout"

function SharedDropout:init(p) self.p = p end

function SharedDropout:forward(x)
  if not self.training then return x end
  local mask = F.dropout(tide.ones({ batch.rows, x:size(2) }, { device = x.device }), self.p)
  return x * mask[{ { rank, batch.rows, ranks } }]
end

local Dropout = ranks > 1 and SharedDropout or nn.Dropout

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
        nn.Linear(32 * 7 * 7, 128), nn.ReLU(), Dropout(0.2),
        nn.Linear(128, 10),
      }
    end,
  },
}

---@param pixels tide.Tensor [count, 28, 28] of uint8, which is a quarter the size of floats
---@return tide.Tensor images [count, 1, 28, 28], with about a mean of 0 and a deviation of 1
function training.standardise(pixels) return (pixels:unsqueeze(2) / 255 - 0.286) / 0.353 end

---Ranks average their gradients between the two halves of a step, so each half is compiled apart.
---@param model tide.Module
---@param backward fun(pixels: tide.Tensor, labels: tide.Tensor): tide.Tensor
---@param update function
---@return function step
local function step_together(model, backward, update)
  local compiled_update = tide.compile(update)
  local compiled_backward = tide.compile(function(pixels, labels, rows)
    batch.rows = rows
    return backward(pixels, labels)
  end)
  return function(pixels, labels)
    local rows = distributed.all_reduce(tide.tensor(#labels, { dtype = "int64" })):item()
    local loss = compiled_backward(pixels, labels, rows)
    distributed.average_gradients(model, { weight = #labels })
    compiled_update()
    -- The last batch may leave a rank no rows, and their mean is NaN.
    return distributed.all_reduce(#labels > 0 and loss * (#labels / rows) or tide.zeros_like(loss))
  end
end

---@param model tide.Module
---@param steps integer in the whole run
---@return function step takes pixels and labels, and gives the loss. Only that of a single rank can be compiled.
---@return tide.Optimizer
---@return tide.Schedule
function training.prepare(model, steps)
  local optimizer = optim.AdamW(model:parameters(), { lr = 3e-3 })
  local schedule = optim.CosineAnnealingLR(optimizer, steps)
  local function backward(pixels, labels)
    optimizer:zero_grad()
    local loss = F.cross_entropy(model(training.standardise(pixels)), labels)
    loss:backward()
    return loss:detach()
  end
  local function update()
    optimizer:step()
    schedule:step()
  end
  local function step(pixels, labels)
    local loss = backward(pixels, labels)
    update()
    return loss
  end
  return ranks > 1 and step_together(model, backward, update) or step, optimizer, schedule
end

return training
