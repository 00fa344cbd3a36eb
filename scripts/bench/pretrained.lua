-- Tide's side of pretrained.py. usage: pretrained.lua gpt2|resnet FOLDER DEVICE INPUT COUNT
-- For each line that it reads, it does a round and prints the seconds for a token or an image, and a checksum.
package.path = (arg[0]:match "^(.*)/" or ".") .. "/../models/?.lua;" .. package.path
local tide = require "tide"

local kind, folder, device, input, count = arg[1], arg[2], arg[3], arg[4], tonumber(arg[5])
local script = require(kind)
local model = script.load(folder, device)
local rounds = {}

function rounds.gpt2()
  local prompt = model.tokenizer:encode(input)
  local start, sum = tide.clock(), 0
  for token in script.generate(model, prompt, count) do
    sum = sum + token - 1
  end
  return (tide.clock() - start) / count, sum
end

function rounds.resnet()
  local images = model.prepare(tide.load(input)):unsqueeze(1)
  local start, sum = tide.clock(), nil
  for _ = 1, count do
    sum = model.forward(images):abs():sum():item()
  end
  return (tide.clock() - start) / count, sum
end

io.stdout:setvbuf "line"
for _ in io.lines() do
  print(rounds[kind]())
end
