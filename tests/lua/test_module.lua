-- nn.Module and the way the library is loaded. What layers compute is in test_pytorch.lua and test_layers.lua.
local lu = require "luaunit"
local tide = require "tide"
local check = require "support.check"
local device = require "support.device"
local shell = require "support.shell"

local nn = tide.nn

local suite = {}

local function names(iterator)
  local list = {}
  for name in iterator do
    list[#list + 1] = name
  end
  return table.concat(list, " ")
end

local function keys(dict)
  local list = {}
  for key in pairs(dict) do
    list[#list + 1] = key
  end
  table.sort(list)
  return table.concat(list, " ")
end

local Net = nn.Module:extend "Net"

function Net:init(width)
  self.out = nn.Linear(width, 1)
  self.blocks = { nn.Linear(width, width, { bias = false }), { norm = nn.BatchNorm1d(width) } }
  self.scale = nn.Parameter(tide.ones(1))
  self.shift = tide.zeros { 1, requires_grad = true }
  self.mean = nn.Buffer(tide.zeros(width))
  self:register_buffer("cache", tide.zeros(2), { persistent = false })
  self.plain, self._hidden = tide.ones(3), nn.Linear(1, 1)
end

function Net:forward(x) return self.out(self.blocks[1](x - self.mean)) * self.scale + self.shift end

function suite.test_the_library_loads_on_first_use_in_either_way()
  local child = shell.lua { "-e", [[
    local tide = require "tide"
    print(package.loaded["tide.nn"], rawget(tide, "nn"), tide.nn == require "tide.nn", package.loaded["tide.plot"])]] }
  lu.assertEquals(child.output, "nil\tnil\ttrue\tnil\n")
  child = shell.lua { "-e", [[package.path = ""; print(require "tide.nn.functional".mse_loss({ 1 }, { 3.5 }):item())]] }
  lu.assertEquals(child.output, "6.25\n")
  check.fails(function() check.use(tide.optm) end, "did you mean 'optim'?")
  check.fails(function() check.use(nn.Lineer) end, "tide.nn: ", "did you mean 'Linear'?")
end

function suite.test_members_have_pytorchs_names_and_order()
  local net = Net(2)
  lu.assertEquals(names(net:named_parameters()),
    "scale shift out.weight out.bias blocks.0.weight blocks.1.norm.weight blocks.1.norm.bias")
  lu.assertEquals(names(net:named_buffers()),
    "mean cache blocks.1.norm.running_mean blocks.1.norm.running_var blocks.1.norm.num_batches_tracked")
  lu.assertEquals(names(net:named_children()), "out blocks.0 blocks.1.norm")
  lu.assertEquals(names(net:named_modules()), " out blocks.0 blocks.1.norm")
  lu.assertNil(net:state_dict().cache)
  lu.assertFalse(net:state_dict().scale.requires_grad)
  local visited = {}
  net:apply(function(module) visited[#visited + 1] = tostring(module):match "%w+" end)
  lu.assertEquals(visited, { "Linear", "Linear", "BatchNorm1d", "Net" })
end

function suite.test_a_field_keeps_its_role_and_a_result_never_gets_one()
  local net = Net(2)
  net.mean, net.out.bias, net.last = tide.full({ 2 }, 7), nil, net(tide.ones(1, 2))
  check.tensor(net:state_dict().mean, { 7, 7 })
  lu.assertEquals(#net:parameters(), 6)
  lu.assertEquals(#net:requires_grad_(false):parameters(), 6)
  lu.assertFalse(net(tide.ones(1, 2)).requires_grad)
end

function suite.test_tied_weights_are_one_parameter_with_two_keys_and_stay_tied()
  local model = nn.Sequential { nn.Embedding(3, 2), tide.relu, nn.Linear(2, 3, { bias = false }) }
  model[3].weight, model[1].owner = model[1].weight, model
  lu.assertEquals(#model:parameters(), 1)
  lu.assertEquals(keys(model:state_dict()), "0.weight 2.weight")
  lu.assertIs(model:to("float64", device.name)[3].weight, model[1].weight)
end

function suite.test_a_model_prints_as_it_was_made()
  local model = nn.Sequential { nn.Conv2d(1, 8, { 3, 2 }, { padding = "same", bias = false }), Net(2), nn.Dropout(0.1) }
  lu.assertEquals(tostring(model), [[
Sequential(
  (0): Conv2d(1, 8, { 3, 2 }, { padding = "same", bias = false })
  (1): Net(
    (out): Linear(2, 1)
    (blocks.0): Linear(2, 2, { bias = false })
    (blocks.1.norm): BatchNorm1d(2)
  )
  (2): Dropout({ p = 0.1 })
)]])
end

function suite.test_a_class_extends_another()
  local Doubled = nn.Linear:extend "Doubled"
  function Doubled:forward(x) return nn.Linear.forward(self, x) * 2 end

  local layer = Doubled(2, 1)
  layer:load_state_dict { weight = tide.tensor { { 1, 2 } }, bias = tide.tensor { 3 } }
  check.tensor(layer { 10, 100 }, { 426 })
  lu.assertEquals(tostring(layer), "Doubled(2, 1)")
end

function suite.test_moving_casts_only_floats_and_takes_gradients_along()
  local net = Net(2)
  net(tide.ones(3, 2)):sum():backward()
  net.scale:requires_grad_(false)
  lu.assertIs(tide.scope(function() return net:to { dtype = "float64", device = device.name } end), net)
  for name, x in pairs(net:state_dict()) do
    lu.assertEquals({ x.dtype, x.device }, { name:find "tracked" and "int64" or "float64", device.name }, name)
  end
  check.tensor(net.shift.grad, { 3 }, "float64")
  lu.assertEquals({ net.cache.dtype, net.plain.dtype }, { "float64", "float32" })
  lu.assertEquals({ net.shift.requires_grad, net.scale.requires_grad }, { true, false })
  local weight = net.out.weight
  lu.assertIs(net:to(device.name).out.weight, weight)
  net:zero_grad { set_to_none = false }
  check.tensor(net.shift.grad, { 0 })
  net:zero_grad()
  lu.assertNil(net.shift.grad)
end

function suite.test_a_bad_state_dict_names_every_fault_and_loads_nothing()
  local model = nn.Sequential { nn.Linear(2, 3), nn.BatchNorm1d(3) }:to(device.name)
  local before, given = tide.tree_map(tide.clone, model:state_dict()), tide.tree_map(tide.ones_like, model:state_dict())
  given["0.bias"], given["1.bias"], given.extra, given.more = nil, nil, tide.ones(1), tide.ones(1)
  given["0.weight"], given["1.running_var"], given["1.num_batches_tracked"] = tide.ones(2, 3), "x", tide.ones {}
  check.fails(function() model:load_state_dict(given) end, "load_state_dict: nothing was loaded; " ..
    "missing keys: 0.bias, 1.bias; unexpected keys: extra, more; 0.weight is [2, 3], not [3, 2]; " ..
    "1.num_batches_tracked is float32, not int64; 1.running_var is 'x', not a tensor")
  check.fails(function() model:load_state_dict(given, { strict = false }) end, "loaded; 0.weight is [2, 3]")
  for key, x in pairs(model:state_dict()) do
    lu.assertEquals(x:tobytes(), before[key]:tobytes(), key)
  end
end

function suite.test_a_load_that_runs_out_of_memory_loads_nothing()
  local model = nn.Sequential { nn.Linear(512, 512), nn.Linear(512, 512) }
  local given = tide.tree_map(function(x) return tide.ones(x.shape, { dtype = "float64" }) end, model:state_dict())
  collectgarbage()
  tide.set_memory_limit(tide.memory().live + 3 * 2 ^ 19)
  check.fails(function() model:load_state_dict(given) end, "out of memory")
  for _, x in ipairs(model:parameters()) do
    check.at_most(x:max():item(), 0.5)
  end
end

function suite.test_a_loose_load_gives_the_keys_that_it_passed_over()
  local layer = nn.Linear(1, 1, device.options())
  local weight = layer.weight
  local missing, unexpected = layer:load_state_dict({ weight = tide.full({ 1, 1 }, 3, { dtype = "float64" }), w = 1 },
    { strict = false })
  lu.assertEquals({ missing, unexpected }, { { "bias" }, { "w" } })
  check.tensor(weight, { { 3 } }, "float32")
end

function suite.test_a_buffer_made_from_an_expanded_view_loads()
  local module = nn.Module()
  module.positions = nn.Buffer(tide.zeros(1):expand(2))
  module:load_state_dict { positions = tide.tensor { 1, 2 } }
  check.tensor(module.positions, { 1, 2 })
end

function suite.test_a_compiled_function_follows_the_mode_and_a_move()
  local model = nn.Sequential { nn.Linear(1, 1), nn.Dropout(1) }
  model:load_state_dict { ["0.weight"] = tide.ones(1, 1), ["0.bias"] = tide.ones(1) }
  local run = tide.compile(function(x) return tide.no_grad(model, x) end)
  for size = 1, 3 do
    check.tensor(run(tide.ones(size, 1)):sum(), 0)
    model:eval()
    check.tensor(run(tide.ones(size, 1)):sum(), 2 * size)
    model:train()
  end
  lu.assertEquals(run:stats().traces, 2)
  nn.init.constant_(model:eval():to "float64"[1].bias, 5)
  check.tensor(run(tide.ones(1, 1)), { { 6 } }, "float64")
end

function suite.test_grad_differentiates_by_a_whole_model()
  local model = nn.Sequential { nn.Linear(2, 1) }
  local grads = tide.grad(function(m, x) return m(x):sum() end)(model, tide.tensor { 3, 4 })
  check.tensor(grads[1].weight, { { 3, 4 } })
  lu.assertNil(model[1].weight.grad)
end

function suite.test_mistakes_are_named_at_the_callers_line()
  local model = nn.Sequential { nn.Sequential { nn.Sequential { nn.Linear(2, 3) } } }
  check.fails(function() model(tide.ones(4, 5)) end,
    "linear: the input is [4, 5], but the weight [3, 2] takes a last dim of 2")
  check.fails(function() model(tide.ones(2, { dtype = "bool" }), nil):sum(0) end, "sum: ")
  check.fails(function() model() end, "linear: input must be a tensor, not nil")
  check.fails(function() model.parameters() end, "with a colon, as in model:parameters()")
  check.fails(function() model:to "int32" end, "to: a module's dtype must be a float")
  check.fails(function() model:to "gpu" end, "to: ", "gpu")
  check.fails(function() model:to() end, "a device or a dtype")
  check.fails(function() tide.compile(function() model:to "float64" end)() end, "move it outside")
  check.fails(function() tide.compile(function() nn.Linear(1, 1) end)() end, "make the layer outside")
  check.fails(function() model:load_state_dict "model.safetensors" end, "state_dict must be a table")
  check.fails(function() model:load_state_dict(model) end, "must be a table, not a module (Sequential)")
  check.fails(function() nn.Sequential { nn.ReLU } end, "entry 1 is the class ReLU (call it, as in ReLU())")
  check.fails(function() nn.Sequential { nn.ReLU(), nil, nn.ReLU() } end, "entry 2 is nil")
  check.fails(function() nn.Sequential { first = nn.ReLU() } end, "the key 'first'")
  check.fails(function() nn.ModuleList {} (1) end, "ModuleList: ", "no forward method")
  check.fails(function() nn.Module.extend "Net" end, 'nn.Module:extend "Net"')
end

function suite.test_a_state_dict_may_hold_the_modules_own_tensors_under_other_keys()
  local norm = nn.LayerNorm(2)
  norm:load_state_dict { weight = norm.bias, bias = norm.weight }
  lu.assertEquals({ norm.weight:totable(), norm.bias:totable() }, { { 0, 0 }, { 1, 1 } })
end

return suite
