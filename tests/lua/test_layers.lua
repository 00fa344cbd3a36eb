-- What test_pytorch.lua cannot compare: random draws, traces, other devices and errors.
local lu = require "luaunit"
local tide = require "tide"
local check = require "support.check"
local device = require "support.device"

local nn, F = tide.nn, tide.nn.functional

local suite = {}

local function check_uniform(x, bound)
  check.at_most(x:abs():max():item(), bound)
  check.near(x:std():item(), bound / math.sqrt(3), 0.1)
end

function suite.test_weights_start_as_pytorchs_do()
  tide.seed(1)
  local linear, conv = nn.Linear(100, 400), nn.Conv2d(8, 400, { 2, 8 }, { groups = 2 })
  local attention = nn.MultiheadAttention(48, 4)
  for _, name in ipairs { "weight", "bias" } do
    check_uniform(linear[name], 1 / 10)
    check_uniform(conv[name], 1 / 8)
  end
  for _, parameter in ipairs(nn.LSTM(9, 100):parameters()) do
    check_uniform(parameter, 1 / 10)
  end
  check_uniform(attention.in_proj_weight, math.sqrt(6 / (48 + 144)))
  check.tensor(attention.in_proj_bias:abs():sum() + attention.out_proj.bias:abs():sum(), 0)
  local table = nn.Embedding(100, 40, { padding_idx = 2 }).weight
  check.near(table:std():item(), 1, 0.05)
  check.tensor(table[2]:abs():sum(), 0)
  check.tensor(nn.Linear(0, 2).bias, { 0, 0 })
end

function suite.test_init_fills_a_parameter_in_place()
  tide.seed(1)
  local x = nn.Parameter(tide.empty(30, 50, 2))
  check_uniform(nn.init.kaiming_uniform_(x, math.sqrt(5)), 1 / 10)
  check_uniform(nn.init.xavier_uniform_(x, 2), 2 * math.sqrt(6 / 160))
  check_uniform(nn.init.uniform_(x, -3, 3), 3)
  check.near(nn.init.kaiming_normal_(x, { mode = "fan_out", nonlinearity = "relu" }):std():item(), math.sqrt(2 / 60),
    0.05)
  check.near(nn.init.xavier_normal_(x):std():item(), math.sqrt(2 / 160), 0.05)
  check.near(nn.init.normal_(x, { mean = 4, std = 0.1 }):mean():item(), 4, 0.01)
  check.tensor(nn.init.ones_(x):sum(), 3000)
  lu.assertTrue(x.requires_grad)
end

function suite.test_dropout_drops_its_share_and_keeps_the_mean()
  tide.seed(2)
  local x, layer = device.ones(4000):requires_grad_(), nn.Dropout(0.2)
  local y = layer(x)
  check.near(y:eq(0):sum():item(), 800, 0.1)
  check.tensor(y:max(), 1.25)
  y:sum():backward()
  lu.assertTrue(x.grad:equal(y))
  lu.assertFalse(layer(x):equal(y))
  lu.assertIs(layer:eval()(x), x)
end

local SEQUENCE_MODELS = {
  function() return nn.GRU(4, 3, { batch_first = true }) end,
  function() return nn.LSTM(4, 3, 2, { batch_first = true, bidirectional = true }) end,
  function()
    return nn.Sequential { nn.Conv1d(5, 2, 2), nn.LayerNorm(3), nn.RMSNorm(3), nn.Flatten(), nn.Linear(6, 2) }
  end,
  function() return nn.BatchNorm1d(5):eval() end,
  function()
    local attention = nn.MultiheadAttention(4, 2, { batch_first = true })
    return function(x) return attention(x, x, x, { is_causal = true }) end
  end,
}

function suite.test_one_trace_serves_every_size_of_batch()
  for _, make in ipairs(SEQUENCE_MODELS) do
    local model = make()
    local compiled = tide.compile(function(x) return (tide.no_grad(model, x)) end)
    for _, size in ipairs { 3, 0, 1, 7 } do
      local x = tide.randn(size, 5, 4)
      lu.assertTrue(compiled(x):allclose(model(x), { atol = 1e-5 }))
    end
    lu.assertEquals(compiled:stats().traces, 1)
  end
end

function suite.test_a_compiled_loss_refuses_too_few_labels()
  local loss = tide.compile(F.cross_entropy)
  check.tensor(loss(tide.zeros(3, 2), tide.ones(3, { dtype = "int64" })), math.log(2), "float32", 1e-6)
  check.fails(function() loss(tide.zeros(3, 2), tide.ones(2, { dtype = "int64" })) end, "which has 2 elements")
end

function suite.test_a_device_trains_as_the_cpu_does()
  lu.skipIf(device.is_cpu, "it compares another device with the CPU")
  local function trained(where, wrap)
    tide.seed(3)
    local model = nn.Sequential { nn.Linear(4, 6), nn.BatchNorm1d(6), nn.ReLU(), nn.Dropout(), nn.Linear(6, 3) }
    local optimizer = tide.optim.AdamW(model:parameters(), { lr = 0.01, eps = 0.01 })
    local schedule, x, labels = tide.optim.CosineAnnealingLR(optimizer, 4), tide.randn(8, 4), tide.randint(1, 3, { 8 })
    local step = wrap(function(input, target)
      optimizer:zero_grad()
      F.cross_entropy(model(input), target):backward()
      tide.optim.clip_grad_norm_(model:parameters(), 0.5)
      optimizer:step()
      schedule:step()
    end)
    model:to(where)
    for _ = 1, 3 do
      step(x:to(where), labels:to(where))
    end
    return model:state_dict()
  end
  local wanted = trained("cpu", assert)
  for _, wrap in ipairs { assert, tide.compile } do
    for key, x in pairs(trained(device.name, wrap)) do
      lu.assertEquals(x.device, device.name)
      lu.assertTrue(x:to "cpu":allclose(wanted[key], { atol = 1e-5 }), key)
    end
  end
end

function suite.test_norms_of_16_bit_floats_do_not_overflow()
  local x = tide.tensor({ { 3000, -3000 } }, { dtype = "float16" })
  check.tensor(F.layer_norm(x, 2), { { 1, -1 } }, "float16")
  check.tensor(F.rms_norm(x, { 2, eps = 0 }), { { 1, -1 } }, "float16")
  check.tensor(F.batch_norm(x.T, { training = true }), { { 1 }, { -1 } }, "float16")
end

function suite.test_a_weighted_loss_of_many_16_bit_scores_does_not_overflow()
  local scores, labels = tide.zeros(70000, 2, { dtype = "float16" }), tide.ones(70000, { dtype = "int64" })
  check.tensor(F.cross_entropy(scores, labels, { 1, 1 }), math.log(2), "float16", 1e-3)
  check.tensor(F.cross_entropy(scores, labels, { ignore_index = 2 }), math.log(2), "float16", 1e-3)
end

function suite.test_a_list_takes_the_dtype_and_device_of_the_tensor_beside_it()
  check.tensor(F.mse_loss(device.tensor({ 0.1 }, "float64"), { 0.1 }), 0, "float64")
  check.tensor(F.linear({ 0.1 }, tide.ones(1, 1, { dtype = "float64" })), { 0.1 }, "float64")
end

function suite.test_infer_gives_the_shapes_of_a_model_in_training()
  local model = nn.Sequential { nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.MaxPool2d(2), nn.Dropout(), nn.Flatten() }
  local shape = tide.infer(model, tide.spec { "B", 1, "H", 28 })[1]
  lu.assertEquals({ tostring(shape[1]), tide.evaluate(shape[2], { B = 1, H = 10 }) }, { "B", 2 * 4 * 13 })
  check.fails(function() tide.compile(nn.BatchNorm1d(2))(tide.ones(1, 2)) end, "more than one value")
end

function suite.test_an_empty_batch_leaves_the_running_statistics()
  local norm = nn.BatchNorm1d(2)
  check.form(norm(tide.ones(0, 2)), "float32", { 0, 2 })
  check.tensor(norm.running_var, { 1, 1 })
end

function suite.test_labels_and_indices_start_at_1()
  local scores, table = tide.zeros(2, 3), nn.Embedding(3, 2)
  check.fails(function() F.cross_entropy(scores, { 1, 0 }) end,
    "cross_entropy: a label is 0, but they run from 1 to 3; add 1 to those that count from 0")
  check.fails(function() F.nll_loss(scores, { 1, 4 }) end, "nll_loss: a label is 4")
  check.fails(function() F.cross_entropy(scores, { 1, -100 }) end, "a label is -100")
  check.tensor(F.cross_entropy(scores, { 1, -100 }, { ignore_index = -100 }), math.log(3), "float32", 1e-6)
  check.fails(function() table { 0 } end, "embedding: an index is 0")
  check.fails(function() table { -1 } end, "embedding: an index is -1")
  check.fails(function() table(tide.ones(2)) end, "embedding: the indices are float32, not integers")
  check.fails(function() nn.Embedding(3, 2, { padding_idx = 0 }) end, "padding_idx is 0, but the rows run from 1 to 3")
end

function suite.test_bad_options_are_named()
  check.fails(function() nn.Linear(2, 3, { bais = false }) end,
    "Linear: unknown option 'bais' (it takes bias, dtype, device); did you mean 'bias'?")
  check.fails(function() nn.Linear(2) end, "Linear: out_features must be an integer, 0 or more, not nil")
  check.fails(function() nn.Linear(2.5, 1) end, "in_features", "not 2.5")
  check.fails(function() nn.Linear(2, 3, false) end, "no place for the argument false; options are named")
  check.fails(function() nn.Linear(2, 3, { in_features = 2 }) end, "'in_features' is given twice")
  check.fails(function() nn.Linear(2, 3, { dtype = "int32" }) end, "dtype must be a float")
  check.fails(function() nn.ReLU { inplace = true } end, "ReLU: unknown option 'inplace' (it takes none)")
  check.fails(function() nn.Dropout(1.5) end, "p must be a number from 0 to 1")
  check.fails(function() nn.Conv2d(2, 3, { 1, 2, 3 }) end, "kernel_size has 3 entries, not 2")
  check.fails(function() nn.Conv2d(2, 3, 1, { groups = 2 }) end, "2 groups do not divide 2 and 3 channels")
  check.fails(function() nn.Conv2d(2, 3, 1, { padding = "same", stride = 2 }) end, "needs a stride of 1")
  check.fails(function() nn.LSTM(2, 3, { proj_size = 3 }) end, "proj_size is 3")
  check.fails(function() nn.MultiheadAttention(5, 2) end, "2 heads do not divide")
  check.fails(function() F.mse_loss(1, 1, { reduction = "avg" }) end, "one of 'mean', 'sum', 'none', not 'avg'")
  check.fails(function() check.use(F.crossentropy) end, "did you mean 'cross_entropy'?")
  lu.assertEquals(nn.Linear { in_features = 2.0, out_features = 3 }.weight.shape, { 3, 2 })
  lu.assertEquals(nn.Conv2d(1, 2, { kernel_size = 3 }).weight.shape, { 2, 1, 3, 3 })
end

function suite.test_bad_inputs_are_named()
  local x, attention = tide.ones(5, 3, 4), nn.MultiheadAttention(4, 2)
  check.fails(function() F.mse_loss(tide.ones(4, 1), tide.ones(4)) end, "the input is [4, 1], but the target is [4]")
  check.fails(function() F.mse_loss(tide.range(2), 1) end, "the input is int64, not a float")
  check.fails(function() F.mse_loss(attention, 1) end, "input must be a tensor, not a module (MultiheadAttention)")
  check.fails(function() F.linear(x, x[1], { 1, 2 }) end, "the bias is [2], but the weight is [3, 4]")
  check.fails(function() nn:Linear(1, 1) end, "the functions of tide.nn are called with a dot")
  check.fails(function() tide.optim:SGD { x } end, "the functions of tide.optim are called with a dot")
  check.fails(function() F.cross_entropy(x[1], { 1, 1 }) end, "the labels are [2], but the input [3, 4] needs [3]")
  check.fails(function() F.cross_entropy(x[1], tide.ones(3)) end, "float32 [3]: labels must be integers")
  check.fails(function() F.cross_entropy(x[1], { 1, 1, 1 }, { 1, 1 }) end, "the weight is [2], but there are 4 classes")
  check.fails(function() nn.LayerNorm(3)(x) end, "layer_norm: the input is [5, 3, 4], which does not end in [3]")
  check.fails(function() F.layer_norm(x, 4, tide.ones(1)) end, "the weight is [1], not [4]")
  check.fails(function() nn.BatchNorm2d(3)(x) end, "BatchNorm2d: the input must be [batch, features, height, width]")
  check.fails(function() nn.BatchNorm1d(4)(x) end, "dim 2 must be its 4 features")
  check.fails(function() nn.BatchNorm1d(4)(tide.ones(1, 4)) end, "more than one value for each channel")
  check.fails(function() F.batch_norm(x) end, "needs running_mean and running_var")
  check.fails(function() nn.GRU(3, 2)(x) end, "GRU: ", "last dim must be the input_size, 3")
  check.fails(function() nn.GRU(4, 2)(x, tide.ones(3, 2)) end,
    "hidden state must be [1, 3, 2], not a tensor (float32 [3, 2])")
  check.fails(function() nn.GRU(4, 2)(tide.ones(0, 4)) end, "no steps")
  check.fails(function() nn.LSTM(4, 2)(x, tide.ones(1, 3, 2)) end, "a list { hidden, cell }")
  check.fails(function() attention(x) end, "MultiheadAttention: key must be a tensor, not nil")
  check.fails(function() attention(x, x[1], x) end, "[5, 3, 4], [3, 4] and [5, 3, 4], not [L, batch, 4]")
  check.fails(function() attention(x, x, x, { key_padding_mask = tide.ones(5, 3) }) end,
    "key_padding_mask is [5, 3], not [3, 5]")
  check.fails(function() attention(x, x, x, { attn_mask = true }) end, "attn_mask must be a tensor, not true")
  check.fails(function() F.scaled_dot_product_attention(x, x, x, x, { is_causal = true }) end, "not both")
end

return suite
