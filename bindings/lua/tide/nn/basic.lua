-- Containers, dense layers, activations and dropout.
local tide = require "tide"
local F = require "tide.nn.functional"
local errors = require "tide.private.errors"
local layer = require "tide.private.layer"
local members = require "tide.private.members"
local Module, Parameter = require "tide.nn.module".Module, require "tide.nn.module".Parameter

---A list of modules, which are `list[1]`, `list[2]` and so on.
local ModuleList = Module:extend "ModuleList"

---@param ... any a list of modules, or the modules themselves
function ModuleList:init(...)
  local list, count = { ... }, select("#", ...)
  if count == 1 and type(list[1]) == "table" and not getmetatable(list[1]) then
    list, count = list[1], 0
    for key in pairs(list) do
      if type(key) ~= "number" then errors.fail(self._name, "it takes a list, but got the key '%s'", tostring(key)) end
      count = math.max(count, key)
    end
  end
  for i = 1, count do
    self:append(list[i])
  end
end

---@param module tide.Module|function
---@return tide.Module
function ModuleList:append(module)
  if not (members.is_module(module) or type(module) == "function" or getmetatable(module) == "compiled function") then
    local class = type(module) == "table" and rawget(module, "_name")
    errors.fail(self._name, "entry %d is %s, not a module or a function", #self + 1,
      class and ("the class %s (call it, as in %s())"):format(class, class) or errors.describe(module))
  end
  self[#self + 1] = module
  return self
end

local Sequential = ModuleList:extend "Sequential"

---@param x any
---@return any
function Sequential:forward(x)
  for i = 1, #self do
    x = self[i](x)
  end
  return x
end

local Linear = Module:extend "Linear"

function Linear:init(...)
  local a = layer.configure(self, "in_features: size, out_features: size; bias: boolean = true" .. layer.PLACEMENT, ...)
  self.weight = layer.uniform({ a.out_features, a.in_features }, a.in_features, a.placement)
  if a.bias then self.bias = layer.uniform({ a.out_features }, a.in_features, a.placement) end
end

---@param x tide.Operand
---@return tide.Tensor
function Linear:forward(x) return F.linear(x, self.weight, self.bias) end

local Embedding = Module:extend "Embedding"

function Embedding:init(...)
  local a = layer.configure(self, "num_embeddings: size, embedding_dim: size; padding_idx: integer?, " ..
    "max_norm: positive?, norm_type: positive = 2, scale_grad_by_freq: boolean = false" .. layer.PLACEMENT, ...)
  if a.padding_idx and (a.padding_idx == 0 or math.abs(a.padding_idx) > a.num_embeddings) then
    errors.fail(self._name, "padding_idx is %d, but the rows run from 1 to %d", a.padding_idx, a.num_embeddings)
  end
  local weight = tide.randn({ a.num_embeddings, a.embedding_dim }, a.placement)
  if a.padding_idx then
    self.padding_idx = a.padding_idx % (a.num_embeddings + 1)
    weight[self.padding_idx]:zero_()
  end
  self.weight = Parameter(weight)
end

---@param index tide.Operand
---@return tide.Tensor
function Embedding:forward(index)
  return F.embedding(index, self.weight, {
    padding_idx = self.padding_idx,
    max_norm = self.max_norm,
    norm_type = self.norm_type,
    scale_grad_by_freq = self.scale_grad_by_freq,
  })
end

---A class with no tensors of its own.
---@param name string
---@param signature string
---@param forward fun(x: tide.Tensor, settings: tide.Module): tide.Tensor
local function stateless(name, signature, forward)
  local class = Module:extend(name)
  function class:init(...) layer.configure(self, signature, ...) end

  function class:forward(x) return forward(x, self) end

  return class
end

return {
  ModuleList = ModuleList,
  Sequential = Sequential,
  Linear = Linear,
  Embedding = Embedding,
  Identity = stateless("Identity", "", function(x) return x end),
  Flatten = stateless("Flatten", "start_dim: integer = 2, end_dim: integer = -1",
    function(x, s) return tide.flatten(x, s.start_dim, s.end_dim) end),
  Dropout = stateless("Dropout", "p: fraction = 0.5",
    function(x, s) return F.dropout(x, s.p, { training = s.training }) end),
  ReLU = stateless("ReLU", "", function(x) return tide.relu(x) end),
  Tanh = stateless("Tanh", "", function(x) return tide.tanh(x) end),
  Sigmoid = stateless("Sigmoid", "", function(x) return tide.sigmoid(x) end),
  SiLU = stateless("SiLU", "", function(x) return tide.silu(x) end),
  Softplus = stateless("Softplus", "", function(x) return tide.softplus(x) end),
  GELU = stateless("GELU", "approximate: none|tanh = none",
    function(x, s) return tide.gelu(x, { approximate = s.approximate }) end),
  LeakyReLU = stateless("LeakyReLU", "negative_slope: number = 0.01",
    function(x, s) return F.leaky_relu(x, s.negative_slope) end),
  ELU = stateless("ELU", "alpha: number = 1", function(x, s) return F.elu(x, s.alpha) end),
  Softmax = stateless("Softmax", "dim: integer", function(x, s) return tide.softmax(x, s.dim) end),
  LogSoftmax = stateless("LogSoftmax", "dim: integer", function(x, s) return tide.log_softmax(x, s.dim) end),
}
