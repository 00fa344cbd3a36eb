-- Tide's side of epoch.py. usage: epoch.lua FOLDER MODEL eager|compiled DEVICE
-- For each line that it reads, it trains for an epoch and prints the seconds and the mean loss.
package.path = (arg[0]:match "^(.*)/" or ".") .. "/../models/?.lua;" .. package.path
local tide = require "tide"
local training = require "fashion_training"

local folder, name, how, device = arg[1], arg[2], arg[3], arg[4]
local data = tide.load(folder .. "/data.safetensors", { device = device })
local batches = tide.data.batches({ data.pixels, data.labels + 1 }, training.BATCH_SIZE, { shuffle = true })
local model = training.MODELS[name].make():to(device)
model:load_state_dict(tide.load(("%s/%s.safetensors"):format(folder, name)))
local step = training.prepare(model, training.MODELS[name].epochs * #batches)
local run = how == "compiled" and tide.compile(step) or step

io.stdout:setvbuf "line"
print "ready"
for _ in io.lines() do
  local start, total = tide.clock(), tide.zeros({}, { device = device })
  for pixels, labels in batches do
    total:add_(run(pixels, labels))
  end
  local loss = total:item() / #batches
  print(tide.clock() - start, loss)
end
