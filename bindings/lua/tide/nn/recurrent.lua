-- GRU and LSTM. A trace unrolls the steps, so it serves one length of sequence, and any size of batch.
local tide = require "tide"
local F = require "tide.nn.functional"
local errors = require "tide.private.errors"
local layer = require "tide.private.layer"
local Module = require "tide.nn.module".Module

local SIGNATURE = "input_size: size, hidden_size: count, num_layers: count = 1; bias: boolean = true, " ..
  "batch_first: boolean = false, dropout: fraction = 0, bidirectional: boolean = false"

local function directions_of(rnn) return rnn.bidirectional and 2 or 1 end

local function suffix_of(level, direction) return "_l" .. level - 1 .. (direction == 2 and "_reverse" or "") end

local function make_weights(rnn, a, gates)
  local hidden, width = a.hidden_size, rnn._widths[1]
  for level = 1, a.num_layers do
    for direction = 1, directions_of(rnn) do
      local function add(name, shape)
        rnn[name .. suffix_of(level, direction)] = layer.uniform(shape, hidden, a.placement)
      end
      add("weight_ih", { gates * hidden, level == 1 and a.input_size or width * directions_of(rnn) })
      add("weight_hh", { gates * hidden, width })
      if a.bias then
        add("bias_ih", { gates * hidden })
        add("bias_hh", { gates * hidden })
      end
      if width < hidden then add("weight_hr", { width, hidden }) end
    end
  end
end

---Runs one layer one way. What the inputs add to the gates is one product for all the steps.
local function sweep(rnn, x, state, level, direction)
  local suffix = suffix_of(level, direction)
  local inputs, outputs = F.linear(x, rnn["weight_ih" .. suffix], rnn["bias_ih" .. suffix]):unbind(1), {}
  local weight, bias = rnn["weight_hh" .. suffix].T, rnn["bias_hh" .. suffix]
  for step = 1, #inputs do
    local at, from_state = direction == 1 and step or #inputs + 1 - step, state[1]:matmul(weight)
    state = rnn:_advance(inputs[at], bias and from_state + bias or from_state, state, suffix)
    outputs[at] = state[1]
  end
  return tide.stack(outputs), state
end

---The first states, each [layers * directions, batch, width].
local function first_states(rnn, x, given, is_batched)
  local states = {}
  for i, width in ipairs(rnn._widths) do
    local shape, state = { rnn.num_layers * directions_of(rnn), x:sym_size(2), width }, given and given[i]
    if given then
      local wanted = is_batched and shape or { shape[1], width }
      if not (tide.is_tensor(state) and errors.has_shape(state, wanted)) then
        errors.fail(rnn._name, "the first %s state must be %s, not %s", i == 1 and "hidden" or "cell",
          errors.shape_text(wanted), errors.describe(state))
      end
    end
    states[i] = given and state:reshape(shape) or tide.zeros(shape, { dtype = x.dtype, device = x.device })
  end
  return states
end

local function in_step_order(rnn, x)
  local shapes = rnn.batch_first and "[batch, length, features]" or "[length, batch, features]"
  layer.require_dims(rnn, x, shapes .. " or [length, features]", 2, 3)
  if errors.differ(x:sym_size(-1), rnn.input_size) then
    errors.fail(rnn._name, "the input is %s, but its last dim must be the input_size, %d", errors.shape_of(x),
      rnn.input_size)
  end
  x = x.ndim == 2 and x:unsqueeze(2) or rnn.batch_first and x:transpose(1, 2) or x
  if x:size(1) == 0 then errors.fail(rnn._name, "the sequence has no steps") end
  return x
end

local function run(rnn, input, given)
  local x = in_step_order(rnn, input)
  local firsts, lasts = first_states(rnn, x, given, input.ndim == 3), { {}, {} }
  for level = 1, rnn.num_layers do
    if level > 1 then x = F.dropout(x, rnn.dropout, { training = rnn.training }) end
    local outputs = {}
    for direction = 1, directions_of(rnn) do
      local row = #lasts[1] + 1
      local output, last = sweep(rnn, x, { firsts[1][row], firsts[2] and firsts[2][row] }, level, direction)
      outputs[direction], lasts[1][row], lasts[2][row] = output, last[1], last[2]
    end
    x = #outputs == 1 and outputs[1] or tide.cat(outputs, 3)
  end
  local states = {}
  for i = 1, #firsts do
    states[i] = input.ndim == 2 and tide.cat(lasts[i]) or tide.stack(lasts[i])
  end
  return input.ndim == 2 and x:select(2, 1) or rnn.batch_first and x:transpose(1, 2) or x, states
end

local GRU = Module:extend "GRU"

function GRU:init(...)
  local a = layer.configure(self, SIGNATURE .. layer.PLACEMENT, ...)
  self._widths = { a.hidden_size }
  make_weights(self, a, 3)
end

function GRU:_advance(from_input, from_state, state)
  local x, h = from_input:split(self.hidden_size, 2), from_state:split(self.hidden_size, 2)
  local reset, update = (x[1] + h[1]):sigmoid(), (x[2] + h[2]):sigmoid()
  local new = (x[3] + reset * h[3]):tanh()
  return { new + update * (state[1] - new) }
end

---@param x tide.Tensor
---@param hidden tide.Tensor?
---@return tide.Tensor output of the last layer, at every step
---@return tide.Tensor hidden of every layer, after the last step
function GRU:forward(x, hidden)
  local output, states = run(self, x, hidden and { hidden })
  return output, states[1]
end

local LSTM = Module:extend "LSTM"

function LSTM:init(...)
  local a = layer.configure(self, SIGNATURE .. ", proj_size: size = 0" .. layer.PLACEMENT, ...)
  if a.proj_size >= a.hidden_size then
    errors.fail(self._name, "proj_size is %d, which is not below the hidden_size, %d", a.proj_size, a.hidden_size)
  end
  self._widths = { a.proj_size > 0 and a.proj_size or a.hidden_size, a.hidden_size }
  make_weights(self, a, 4)
end

function LSTM:_advance(from_input, from_state, state, suffix)
  local gates, projection = (from_input + from_state):split(self.hidden_size, 2), self["weight_hr" .. suffix]
  local cell = gates[2]:sigmoid() * state[2] + gates[1]:sigmoid() * gates[3]:tanh()
  local hidden = gates[4]:sigmoid() * cell:tanh()
  return { projection and hidden:matmul(projection.T) or hidden, cell }
end

---@param x tide.Tensor
---@param state tide.Tensor[]? `{ hidden, cell }`
---@return tide.Tensor output of the last layer, at every step
---@return tide.Tensor[] state `{ hidden, cell }` of every layer, after the last step
function LSTM:forward(x, state)
  if state ~= nil and type(state) ~= "table" then
    errors.fail(self._name, "the first state must be a list { hidden, cell }, not %s", errors.describe(state))
  end
  return run(self, x, state)
end

return { GRU = GRU, LSTM = LSTM }
