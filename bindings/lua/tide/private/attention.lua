-- Attention, and the dropout that it uses.
local tide = require "tide"
local errors = require "tide.private.errors"
local read = require "tide.private.arguments".read

local attention = {}

---@type fun(input: tide.Operand, p?: number|table, options?: { training: boolean, generator: userdata }): tide.Tensor
function attention.dropout(...)
  local a = read("dropout", "input: tensor, p: fraction = 0.5; training: boolean = true, generator: generator?", ...)
  if not a.training or a.p == 0 then return a.input end
  local draws = tide.rand_like(a.input, { dtype = "float32", generator = a.generator })
  return tide.where(draws:ge(a.p), a.input * (a.p < 1 and 1 / (1 - a.p) or 0), 0)
end

---True where a query may see a key: at its own position and before.
---@param query tide.Tensor
---@param key tide.Tensor
---@return tide.Tensor
function attention.causal_mask(query, key)
  return tide.ones({ query:sym_size(-2), key:sym_size(-2) }, { dtype = "bool", device = query.device }):tril()
end

---A query that may see no key gives every key a weight of 0, where a plain softmax would give NaN.
local function masked_softmax(scores, mask)
  mask = mask:broadcast_to(tide.broadcast_shapes(mask:sym_shape(), { 1 }))
  local is_bool = mask.dtype == "bool"
  local sees_any = (is_bool and mask or mask:ne(-math.huge)):any(-1, { keepdim = true })
  if is_bool then
    scores = tide.where(mask:logical_or(sees_any:logical_not()), scores, -math.huge)
  else
    scores = scores + tide.where(sees_any, mask, 0):to(scores.dtype)
  end
  return tide.where(sees_any, scores:softmax(-1), 0)
end

---How much each query takes from each key.
---@param query tide.Tensor
---@param key tide.Tensor
---@param a { attn_mask: tide.Tensor?, is_causal: boolean?, scale: number?, dropout_p: number }
---@return tide.Tensor
function attention.weights(query, key, a)
  local scores = (query * (a.scale or query:sym_size(-1) ^ -0.5)):matmul(key:transpose(-2, -1))
  if a.is_causal and not a.attn_mask then scores = tide.where(attention.causal_mask(query, key), scores, -math.huge) end
  return attention.dropout(a.attn_mask and masked_softmax(scores, a.attn_mask) or scores:softmax(-1), a.dropout_p)
end

---@type fun(query: tide.Operand, key: tide.Operand, value: tide.Operand, options?: table): tide.Tensor
function attention.scaled_dot_product_attention(...)
  local name = "scaled_dot_product_attention"
  local a = read(name, "query: tensor, key: tensor, value: tensor, attn_mask: tensor?; dropout_p: fraction = 0, " ..
    "is_causal: boolean = false, scale: number?", ...)
  local query, key, value, mask = a.query, a.key, a.value, a.attn_mask
  if math.min(query.ndim, key.ndim, value.ndim) < 2 or errors.differ(query:sym_size(-1), key:sym_size(-1)) or
    errors.differ(key:sym_size(-2), value:sym_size(-2)) then
    errors.fail(name, "the query, key and value are %s, %s and %s, not [..., L, E], [..., S, E] and [..., S, V]",
      errors.shape_of(query), errors.shape_of(key), errors.shape_of(value))
  end
  if mask and a.is_causal then errors.fail(name, "it takes attn_mask or is_causal, not both") end
  if mask and mask.dtype:find "int" then errors.fail(name, "attn_mask is %s, not bool or a float", mask.dtype) end
  return attention.weights(query, key, a):matmul(value)
end

return attention
