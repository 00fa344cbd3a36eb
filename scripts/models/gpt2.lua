-- Continues a text with GPT-2 (Radford and others, OpenAI, 2019), from its published weights.
-- usage: scripts/run scripts/models/gpt2.lua [--model FOLDER|NAME] [--device NAME] [--tokens COUNT] [--help] PROMPT
-- needs the Debian packages: lua-argparse lua-cjson lua-rex-pcre2
package.path = (debug.getinfo(1, "S").source:match "^@(.*)[/\\]" or ".") .. "/?.lua;" .. package.path
local tide = require "tide"
local bpe = require "pretrained.bpe"
local command = require "pretrained.command"
local hub = require "pretrained.hub"
local sampler = require "pretrained.sampler"
local F = tide.nn.functional

local CHUNK = 64 -- the most tokens of a prompt in one step, each of which needs memory for its attention
local WINDOW = 256 -- the step sees the cache grow this much at a time, since it is planned anew for each set of sizes

---@return { width: integer, hidden: integer, heads: integer, layers: integer, context: integer, [string]: any }
local function read_config(folder)
  local config = hub.config(folder)
  for key, wanted in pairs { model_type = "gpt2", activation_function = "gelu_new", tie_word_embeddings = true,
    scale_attn_weights = true, scale_attn_by_inverse_layer_idx = false } do
    if config[key] ~= wanted and (config[key] ~= nil or key == "model_type") then
      error(("config.json has %s = %s, not %s; choose a GPT-2, such as openai-community/gpt2"):format(key,
        tostring(config[key]), tostring(wanted)), 0)
    end
  end
  local width, heads = hub.size(config, "n_embd"), hub.size(config, "n_head")
  if width % heads ~= 0 then error(("config.json's %d heads do not divide its width, %d"):format(heads, width), 0) end
  return {
    width = width,
    heads = heads,
    hidden = hub.size(config, "n_inner", 4 * width),
    layers = hub.size(config, "n_layer"),
    context = hub.size(config, "n_positions"),
    vocabulary = hub.size(config, "vocab_size"),
    eps = config.layer_norm_epsilon or 1e-5,
  }
end

-- Each layer takes its weights, and is then a function of [tokens, width].

local function linear(take, name, inputs, outputs)
  local weight, bias = take(name .. ".weight", { inputs, outputs }), take(name .. ".bias", { outputs })
  return function(x) return x:matmul(weight) + bias end
end

local function layer_norm(take, name, c)
  local weight, bias = take(name .. ".weight", { c.width }), take(name .. ".bias", { c.width })
  return function(x) return F.layer_norm(x, c.width, weight, bias, { eps = c.eps }) end
end

---`cache` is [2, heads, positions, head width]: the keys and the values, of which it fills in those of `x`.
local function attention(take, name, c)
  local project = linear(take, name .. ".c_attn", c.width, 3 * c.width)
  local combine = linear(take, name .. ".c_proj", c.width, c.width)
  return function(x, cache, positions, visible)
    local parts = project(x):reshape(x:sym_size(1), 3, c.heads, c.width / c.heads):permute(2, 3, 1, 4)
    cache[{ {}, {}, positions }] = parts[{ { 2, 3 } }]
    local mixed = F.scaled_dot_product_attention(parts[1], cache[1], cache[2], visible)
    return combine(mixed:transpose(1, 2):flatten(2))
  end
end

local function block(take, name, c)
  local norm_1, attend = layer_norm(take, name .. ".ln_1", c), attention(take, name .. ".attn", c)
  local norm_2, widen = layer_norm(take, name .. ".ln_2", c), linear(take, name .. ".mlp.c_fc", c.width, c.hidden)
  local narrow = linear(take, name .. ".mlp.c_proj", c.hidden, c.width)
  return function(x, ...)
    x = x + attend(norm_1(x), ...)
    return x + narrow(widen(norm_2(x)):gelu { approximate = "tanh" })
  end
end

---Gives the step, which takes some tokens, their positions and each layer's cache, and gives the next token's logits.
local function transformer(take, c)
  local words, places = take("wte.weight", { c.vocabulary, c.width }), take("wpe.weight", { c.context, c.width })
  local blocks, norm = {}, layer_norm(take, "ln_f", c)
  for i = 1, c.layers do
    blocks[i] = block(take, "h." .. i - 1, c)
  end
  return tide.compile(function(tokens, positions, caches)
    local x = words[tokens] + places[positions]
    local visible = tide.range(caches:sym_size(4), { device = words.device }):le(positions:unsqueeze(2))
    for i, layer in ipairs(blocks) do
      x = layer(x, caches[i], positions, visible)
    end
    return words:matmul(norm(x[-1]))
  end)
end

local gpt2 = {}

---@param source string a folder, or a model's name
---@param device string?
---@return { config: table, device: string?, step: tide.Compiled, tokenizer: pretrained.Tokenizer }
function gpt2.load(source, device)
  local folder = hub.find(source, { "config.json", "model.safetensors", "vocab.json", "merges.txt" })
  local config, tokenizer = read_config(folder), bpe.load(folder)
  local step = hub.build(folder, { device = device, prefix = "transformer." },
    function(take) return transformer(take, config) end)
  return { config = config, device = device, step = step, tokenizer = tokenizer }
end

---Iterates over the `count` tokens that follow a prompt, each with the logits that it was chosen from.
---@param model table
---@param prompt integer[] if it is empty, a new text begins
---@param count integer
---@param sampling pretrained.Sampling?
---@return fun(): integer?, tide.Tensor?
function gpt2.generate(model, prompt, count, sampling)
  local c, choose, past = model.config, sampler(sampling or {}), 0
  local unread = #prompt > 0 and prompt or { model.tokenizer.end_of_text }
  local length = #unread + count - 1 -- the last token is never read
  if length > c.context then
    error(("the prompt has %d tokens and the model sees %d, which leaves room for %d more, not %d; shorten the " ..
      "prompt or ask for fewer"):format(#unread, c.context, math.max(c.context + 1 - #unread, 0), count), 0)
  end
  local caches = tide.zeros({ c.layers, 2, c.heads, length, c.width / c.heads }, { device = model.device })
  return function()
    if past == length or count == 0 then return caches:free() end
    local logits
    for _, tokens in ipairs(tide.tensor(unread, { dtype = "int64", device = model.device }):split(CHUNK)) do
      local positions = tide.range(past + 1, past + #tokens, { device = model.device })
      past = past + #tokens
      if logits then logits:free() end
      if #unread > CHUNK then tide.empty_cache() end -- or each window would leave its room in the cache
      logits = model.step(tokens, positions, caches:narrow(4, 1, math.min(math.ceil(past / WINDOW) * WINDOW, length)))
    end
    unread = { choose(logits) }
    return unread[1], logits
  end
end

command.run(function()
  local parser = command.parser("Continues a text with GPT-2, greedily unless told how to sample.",
    "distilbert/distilgpt2")
  parser:argument("prompt", "The text to continue, or - to read it. With none, the model begins a text."):args "?"
  parser:option("--tokens", "How many to add, unless the text ends first.", "50", command.count(0))
  parser:option("--temperature", "Sample, with the logits divided by this."):convert(command.number(0, 1000))
  parser:option("--top-k", "Sample from this many of the likeliest tokens."):convert(command.count(1))
  parser:option("--top-p", "Sample from the likeliest with this much probability."):convert(command.number(0, 1))
  parser:option("--seed", "For the same samples in each run."):convert(command.count(0))
  local options = parser:parse()
  local prompt = options.prompt == "-" and io.read "*a" or options.prompt or ""
  local model = gpt2.load(options.model, options.device)
  local tokens = gpt2.generate(model, model.tokenizer:encode(prompt), options.tokens, options)
  local decode = model.tokenizer:decoder()
  for token, logits in tokens do
    logits:free()
    if token == model.tokenizer.end_of_text then break end
    command.write(prompt, decode(token))
    prompt = ""
  end
  command.write(prompt, decode(nil), "\n")
end)

return gpt2
