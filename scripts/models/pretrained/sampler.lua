local tide = require "tide"

---@class pretrained.Sampling
---@field temperature number? divides the logits; 0 is greedy
---@field top_k integer? draws from only this many of the likeliest tokens
---@field top_p number? and from only as many of those as it takes to have this much of their probability
---@field seed integer?

---Makes a function that chooses a token from its logits: the likeliest, unless a setting other than the seed is given.
---@param settings pretrained.Sampling
---@return fun(logits: tide.Tensor): integer
return function(settings)
  local top_k, top_p = settings.top_k, settings.top_p
  local temperature = settings.temperature or ((top_k or top_p) and 1 or 0)
  if temperature == 0 then return function(logits) return logits:argmax():item() end end
  local generator = tide.Generator(settings.seed or os.time())
  return function(logits)
    local tokens
    if top_k or top_p then logits, tokens = logits:topk(math.min(top_k or #logits, #logits)) end
    -- In float64 and from the largest, so that no temperature is small enough to overflow.
    local chances = ((logits - logits:max()):to "float64" / temperature):softmax(1)
    if top_p then chances = chances:masked_fill((chances:cumsum(1) - chances):gt(top_p), 0) end
    local drawn = tide.multinomial(chances, 1, { generator = generator }):item()
    return tokens and tokens:get(drawn) or drawn
  end
end
