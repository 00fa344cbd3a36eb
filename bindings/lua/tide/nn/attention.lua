-- MultiheadAttention.
local tide = require "tide"
local F = require "tide.nn.functional"
local attention = require "tide.private.attention"
local errors = require "tide.private.errors"
local init = require "tide.nn.init"
local layer = require "tide.private.layer"
local read = require "tide.private.arguments".read
local Linear = require "tide.nn.basic".Linear
local Module, Parameter = require "tide.nn.module".Module, require "tide.nn.module".Parameter

local MultiheadAttention = Module:extend "MultiheadAttention"

function MultiheadAttention:init(...)
  local a = layer.configure(self, "embed_dim: count, num_heads: count; dropout: fraction = 0, bias: boolean = true, " ..
    "add_bias_kv: boolean = false, add_zero_attn: boolean = false, kdim: count?, vdim: count?, " ..
    "batch_first: boolean = false" .. layer.PLACEMENT, ...)
  local width = a.embed_dim
  if width % a.num_heads ~= 0 then
    errors.fail(self._name, "%d heads do not divide an embed_dim of %d", a.num_heads, width)
  end
  self.kdim, self.vdim, self.head_dim = a.kdim or width, a.vdim or width, math.floor(width / a.num_heads)
  local function new(shape, fill) return Parameter(fill(tide.empty(shape, a.placement))) end
  if self.kdim == width and self.vdim == width then
    self.in_proj_weight = new({ 3 * width, width }, init.xavier_uniform_)
  else
    self.q_proj_weight = new({ width, width }, init.xavier_uniform_)
    self.k_proj_weight = new({ width, self.kdim }, init.xavier_uniform_)
    self.v_proj_weight = new({ width, self.vdim }, init.xavier_uniform_)
  end
  if a.bias then self.in_proj_bias = new({ 3 * width }, init.zeros_) end
  if a.add_bias_kv then
    self.bias_k = new({ 1, 1, width }, init.xavier_normal_)
    self.bias_v = new({ 1, 1, width }, init.xavier_normal_)
  end
  self.out_proj = Linear(width, width, { bias = a.bias, dtype = a.placement.dtype, device = a.placement.device })
  if a.bias then init.zeros_(self.out_proj.bias) end
end

---The query, key and value, each as [batch, length, features].
local function batches_of(self, a)
  local list = {}
  for i, x in ipairs { a.query, a.key, a.value } do
    if x.ndim ~= a.query.ndim or x.ndim < 2 or x.ndim > 3 then break end
    list[i] = x.ndim == 2 and x:unsqueeze(1) or self.batch_first and x or x:transpose(1, 2)
  end
  local query, key, value = list[1], list[2], list[3]
  if not (value and errors.has_shape(query, { key:sym_size(1), query:sym_size(2), self.embed_dim }) and
      errors.has_shape(key, { value:sym_size(1), value:sym_size(2), self.kdim }) and
      not errors.differ(value:sym_size(3), self.vdim)) then
    local form = self.batch_first and "[batch, %s, %d]" or "[%s, batch, %d]"
    errors.fail(self._name, "the query, key and value are %s, %s and %s, not %s, %s and %s", errors.shape_of(a.query),
      errors.shape_of(a.key), errors.shape_of(a.value), form:format("L", self.embed_dim), form:format("S", self.kdim),
      form:format("S", self.vdim))
  end
  return list
end

---Gives the query, key and value as [batch, heads, length, head_dim].
local function project(self, inputs, is_self_attention)
  local width, packed, bias = self.embed_dim, self.in_proj_weight, self.in_proj_bias
  local parts = is_self_attention and packed and F.linear(inputs[1], packed, bias):split(width, 3) or {}
  for i, weight in ipairs { "q_proj_weight", "k_proj_weight", "v_proj_weight" } do
    local rows = { { (i - 1) * width + 1, i * width } }
    local x = parts[i] or F.linear(inputs[i], packed and packed[rows] or self[weight], bias and bias[rows])
    local extra = i == 2 and self.bias_k or i == 3 and self.bias_v
    if extra then x = tide.cat({ x, extra:expand(x:sym_size(1), 1, width) }, 2) end
    if i > 1 and self.add_zero_attn then x = x:pad({ 0, 1 }, 2) end
    parts[i] = x:reshape(x:sym_size(1), x:sym_size(2), self.num_heads, self.head_dim):transpose(2, 3)
  end
  return parts[1], parts[2], parts[3]
end

---A mask as something to add to the scores. In this class, as in PyTorch's, true hides a key.
local function additive(self, name, mask, shapes, dtype)
  if mask.dtype:find "int" then errors.fail(self._name, "%s is %s, not bool or a float", name, mask.dtype) end
  if not (errors.has_shape(mask, shapes[1]) or shapes[2] and errors.has_shape(mask, shapes[2])) then
    errors.fail(self._name, "%s is %s, not %s%s", name, errors.shape_of(mask), errors.shape_text(shapes[1]),
      shapes[2] and " or " .. errors.shape_text(shapes[2]) or "")
  end
  return (mask.dtype == "bool" and tide.where(mask, -math.huge, 0) or mask):to(dtype)
end

local function merged_mask(self, a, query, key)
  local batch, queries, keys, heads = query:sym_size(1), query:sym_size(2), key:sym_size(2), self.num_heads
  local mask = a.attn_mask or a.is_causal and attention.causal_mask(query, key):logical_not() or nil
  if mask then
    mask = additive(self, "attn_mask", mask, { { queries, keys }, { batch * heads, queries, keys } }, query.dtype)
    if mask.ndim == 3 then mask = mask:reshape(batch, heads, queries, keys) end
  end
  if a.key_padding_mask then
    local shape = a.query.ndim == 3 and { batch, keys } or { keys }
    local padding = additive(self, "key_padding_mask", a.key_padding_mask, { shape }, query.dtype)
    mask = padding:reshape(batch, 1, 1, keys) + (mask or 0)
  end
  local added = (self.add_bias_kv and 1 or 0) + (self.add_zero_attn and 1 or 0)
  return mask and added > 0 and mask:pad { 0, added } or mask
end

---@param ... any the query, key and value, and options
---@return tide.Tensor output
---@return tide.Tensor? weights
function MultiheadAttention:forward(...)
  local a = read(self._name, "query: tensor, key: tensor, value: tensor; key_padding_mask: tensor?, " ..
    "attn_mask: tensor?, is_causal: boolean = false, need_weights: boolean = true, " ..
    "average_attn_weights: boolean = true", ...)
  local inputs = batches_of(self, a)
  local query, key, value = project(self, inputs, a.query == a.key and a.key == a.value)
  local weights = attention.weights(query, key,
    { attn_mask = merged_mask(self, a, inputs[1], inputs[2]), dropout_p = self.training and self.dropout or 0 })
  local output = self.out_proj(weights:matmul(value):transpose(2, 3):flatten(3))
  output = a.query.ndim == 2 and output[1] or self.batch_first and output or output:transpose(1, 2)
  if not a.need_weights then return output, nil end
  if a.average_attn_weights then weights = weights:mean(2) end
  return output, a.query.ndim == 2 and weights[1] or weights
end

return { MultiheadAttention = MultiheadAttention }
