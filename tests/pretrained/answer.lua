-- Tide's side of check.py. usage: answer.lua QUESTION.json ANSWER.safetensors
package.path = (arg[0]:match "^(.*)/" or ".") .. "/../../scripts/models/?.lua;" .. package.path
local tide = require "tide"
local bpe = require "pretrained.bpe"
local hub = require "pretrained.hub"

local question, tensors, answers = hub.json(arg[1]), {}, {}

local function from_0(tokens) return tide.tensor(tokens, { dtype = "int64" }) - 1 end

function answers.tokenizer()
  local tokenizer = bpe.load(question.folder)
  for i, text in ipairs(question.texts) do
    tensors["tokens " .. i] = from_0(tokenizer:encode(text))
  end
  for i, ids in ipairs(question.lists) do
    local decode, text = tokenizer:decoder(), ""
    for _, id in ipairs(ids) do
      text = text .. decode(id + 1)
    end
    tensors["text " .. i] = tide.frombytes(text .. decode(nil), "uint8")
  end
end

function answers.gpt2()
  local gpt2 = require "gpt2"
  local model = gpt2.load(question.folder, question.device)
  for i, text in ipairs(question.prompts) do
    local prompt, tokens, rows = model.tokenizer:encode(text), {}, {}
    for token, logits in gpt2.generate(model, prompt, question.count) do
      tokens[#tokens + 1], rows[#rows + 1] = token, logits:to "cpu"
    end
    tensors["prompt " .. i], tensors["tokens " .. i] = from_0(prompt), from_0(tokens)
    tensors["logits " .. i] = tide.stack(rows)
  end
  tensors.traces = tide.tensor(model.step:stats().traces)
end

function answers.resnet()
  local model = require "resnet".load(question.folder, question.device)
  for i, path in ipairs(question.pictures) do
    tensors["pixels " .. i] = model.prepare(tide.load(path))
    tensors["logits " .. i] = model.forward(tensors["pixels " .. i]:unsqueeze(1))[1]
  end
  tensors.names = tide.frombytes(table.concat(model.names, "\n"), "uint8")
end

answers[question.kind]()
tide.save(arg[2], tensors)
