-- Layers, functions and optimisers to compare with PyTorch's. Each piece of source is Lua that turns into Python when
-- its options become keywords and its lists tuples; `python` has the pieces that do not.
--
-- In `call`, m is the model. An input is a shape of normal numbers, or with `labels` of integers from 1 to that, with
-- `mask` of booleans, and with `unit` of constants from 0 to 1. Optimisers see the parameters as p, and schedules o.
local cases = {}

local function layer(model, x, more)
  local case = { model = model, inputs = { x = x } }
  for key, value in pairs(more or {}) do
    local place = type(value) == "table" and key ~= "python" and case.inputs or case
    place[key] = value
  end
  return case
end

local function call(source, inputs) return { model = "nn.Identity()", call = source, inputs = inputs } end

local IMAGES, STEPS, SEQUENCE = { 2, 4, 7, 6 }, { 5, 3, 4 }, { 2, 4, 9 }

cases.dense = {
  layer("nn.Linear(4, 3)", { 5, 4 }),
  layer("nn.Linear(4, 3, { bias = false })", { 2, 5, 4 }),
  layer("nn.Linear(4, 3)", { 4 }),
  layer("nn.Embedding(6, 3)", { 4, 5, labels = 6 }),
  layer("nn.Embedding(6, 3, { padding_idx = -2 })", { 20, labels = 6 }),
  layer("nn.Embedding(9, 3, { max_norm = 2, norm_type = 1, scale_grad_by_freq = true })", { 3, 3, labels = 9 }),
  layer("nn.Sequential(nn.Flatten(), nn.Linear(12, 5), nn.ReLU(), nn.Sequential(nn.Linear(5, 2), nn.Tanh()))", STEPS),
  layer("nn.Flatten(1, 2)", STEPS, { python = { model = "nn.Flatten(0, 1)" } }),
  layer("nn.Dropout(0)", STEPS),
  layer("nn.Dropout(1)", STEPS),
}
for activation in ([[ReLU() Tanh() Sigmoid() GELU() GELU("tanh") SiLU() Softplus() LeakyReLU(0.2) ELU(0.5) Softmax(-1)
  LogSoftmax(-2)]]):gmatch "%S+" do
  table.insert(cases.dense, layer("nn." .. activation, STEPS))
end

cases.convolution = {
  layer("nn.Conv1d(4, 3, 3)", SEQUENCE),
  layer("nn.Conv1d(4, 6, 2, { stride = 2, padding = 1, dilation = 2, groups = 2, bias = false })", SEQUENCE),
  layer('nn.Conv1d(4, 3, 4, { padding = "same" })', { 4, 9 }),
  layer('nn.Conv1d(4, 3, 3, { padding = 2, padding_mode = "circular" })', SEQUENCE),
  layer("nn.Conv2d(4, 3, 3, { padding = 1 })", IMAGES),
  layer("nn.Conv2d(4, 6, { 3, 2 }, { stride = { 2, 1 }, padding = { 0, 1 }, dilation = { 1, 2 }, groups = 2 })",
    IMAGES),
  layer('nn.Conv2d(4, 2, { 2, 3 }, { padding = "same", padding_mode = "reflect" })', IMAGES),
  layer('nn.Conv2d(4, 2, 3, { padding = { 1, 0 }, padding_mode = "replicate" })', IMAGES),
  layer('nn.Conv2d(4, 2, 3, { padding = "valid" })', { 4, 7, 6 }),
  layer("nn.MaxPool2d(2)", IMAGES),
  layer("nn.MaxPool2d({ 3, 2 }, 2, { padding = 1, dilation = { 1, 2 }, ceil_mode = true })", IMAGES),
  layer("nn.AvgPool2d(2)", IMAGES),
  layer("nn.AvgPool2d(3, { stride = 2, padding = 1, ceil_mode = true, count_include_pad = false })", IMAGES),
  layer("nn.AdaptiveAvgPool2d(1)", IMAGES),
  layer("nn.AdaptiveAvgPool2d({ 3, 4 })", IMAGES),
}

cases.normalization = {
  layer("nn.LayerNorm(4)", STEPS),
  layer("nn.LayerNorm({ 3, 4 }, { eps = 0.1, bias = false })", STEPS),
  layer("nn.LayerNorm(4, { elementwise_affine = false })", STEPS),
  layer("nn.RMSNorm(4)", STEPS),
  layer("nn.RMSNorm({ 3, 4 }, { eps = 0.1, elementwise_affine = false })", STEPS),
  layer("nn.BatchNorm1d(4)", { 6, 4 }),
  layer("nn.BatchNorm1d(4, { momentum = 0.3, eps = 0.1, affine = false })", SEQUENCE),
  layer("nn.BatchNorm2d(4)", IMAGES),
  layer("nn.BatchNorm2d(4, { track_running_stats = false })", IMAGES),
  layer("nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4, { momentum = false }))", { 6, 4 },
    { python = { model = "nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4, momentum=None))" } }),
}

cases.recurrent = {
  layer("nn.GRU(4, 3)", STEPS),
  layer("nn.GRU(4, 3, 2, { bidirectional = true, batch_first = true })", STEPS, { call = "m(x, h)", h = { 4, 5, 3 } }),
  layer("nn.GRU(4, 3, { bias = false })", { 5, 4 }, { call = "m(x, h)", h = { 1, 3 } }),
  layer("nn.LSTM(4, 3)", STEPS),
  layer("nn.LSTM(4, 3, { num_layers = 2, bidirectional = true, batch_first = true })", STEPS,
    { call = "m(x, { h, c })", h = { 4, 5, 3 }, c = { 4, 5, 3 } }),
  layer("nn.LSTM(4, 3, 2, { proj_size = 2, bidirectional = true })", { 5, 4 }),
  layer("nn.LSTM(4, 3, 2, { dropout = 1 })", STEPS),
}

local KEYS, HIDDEN = { 6, 3, 4 }, { 3, 6, mask = false }

cases.attention = {
  layer("nn.MultiheadAttention(4, 2)", STEPS, { call = "m(x, x, x)" }),
  layer("nn.MultiheadAttention(4, 2, { batch_first = true, bias = false })", STEPS, {
    call = "m(x, x, x, { is_causal = true, need_weights = false })",
    python = { call = "m(x, x, x, attn_mask=x.new_ones(3, 3).triu(1) > 0, is_causal=True, need_weights=False)" },
  }),
  layer("nn.MultiheadAttention(4, 2)", STEPS, {
    call = "m(x, k, v, { attn_mask = a, key_padding_mask = b, average_attn_weights = false })",
    k = KEYS,
    v = KEYS,
    a = { 5, 6, mask = false },
    b = HIDDEN,
  }),
  layer("nn.MultiheadAttention(4, 2, { kdim = 3, vdim = 2, add_bias_kv = true, add_zero_attn = true })", STEPS,
    { call = "m(x, k, v, { attn_mask = a })", k = { 6, 3, 3 }, v = { 6, 3, 2 }, a = { 6, 5, 6 } }),
  layer("nn.MultiheadAttention(4, 1)", { 5, 4 },
    { call = "m(x, k, k, { key_padding_mask = b })", k = { 6, 4 }, b = { 6, mask = false } }),
  call("F.scaled_dot_product_attention(x, k, k, { is_causal = true, scale = 0.3 })", { x = STEPS, k = { 5, 6, 4 } }),
  call("F.scaled_dot_product_attention(x, k, k, a)", { x = STEPS, k = { 5, 6, 4 }, a = { 3, 6 } }),
  -- Some queries see no key.
  call("F.scaled_dot_product_attention(x, k, k, a)", { x = STEPS, k = { 5, 2, 4 }, a = { 5, 3, 2, mask = "any" } }),
}

local PAIR, CLASSES = { x = { 5, 4 }, y = { 5, 4 } }, { x = { 9, 4 }, y = { 9, labels = 4 }, w = { 4, unit = true } }
local ODDS = { x = { 5, 4 }, y = { 5, 4, unit = true }, w = { 4, unit = true } }

cases.functions = {
  call("F.cross_entropy(x, y)", CLASSES),
  call("F.cross_entropy(x, y)", { x = { 4 }, y = { labels = 4 } }),
  call('F.cross_entropy(x, y, w, { reduction = "none", label_smoothing = 0.2 })',
    { x = IMAGES, y = { 2, 7, 6, labels = 4 }, w = CLASSES.w }),
  call("F.cross_entropy(x, y, { weight = w, label_smoothing = 0.1 })", ODDS),
  call('F.nll_loss(x, y, w, { reduction = "sum" })', CLASSES),
  call("F.mse_loss(x, y)", PAIR),
  call('F.l1_loss(x, y, { reduction = "sum" })', PAIR),
  call('F.huber_loss(x, y, { delta = 0.7, reduction = "none" })', PAIR),
  call("F.smooth_l1_loss(x, y, { beta = 0.7 })", PAIR),
  call("F.binary_cross_entropy_with_logits(x * 50, y, { weight = w, pos_weight = w * 3 })", ODDS),
  call("F.binary_cross_entropy_with_logits(x * 0 + x - x, y)", ODDS),
  call("F.normalize(x, { p = 3 })", PAIR),
  call("F.cosine_similarity(x, y)", PAIR),
  call("F.logsigmoid(x * 50)", PAIR),
}
for loss, inputs in pairs {
  ["CrossEntropyLoss({ weight = w, label_smoothing = 0.1 })"] = CLASSES,
  ['NLLLoss({ reduction = "none" })'] = CLASSES,
  ["MSELoss()"] = PAIR,
  ["L1Loss()"] = PAIR,
  ["HuberLoss({ delta = 0.5 })"] = PAIR,
  ["SmoothL1Loss({ beta = 0 })"] = PAIR,
  ["BCEWithLogitsLoss({ pos_weight = w })"] = ODDS,
} do
  table.insert(cases.functions, { model = "nn." .. loss, call = "m(x, y)", inputs = inputs })
end
for _, options in ipairs { "", ", weight = w, label_smoothing = 0.3" } do
  local case = call("F.cross_entropy(x, y, { ignore_index = 2" .. options .. " })", CLASSES)
  case.python = { call = "F.cross_entropy(x, y, ignore_index=1" .. options .. ")" }
  table.insert(cases.functions, case)
end

local function trained(optimizer, more)
  local case = layer("nn.Sequential(nn.Linear(4, 5), nn.Tanh(), nn.Linear(5, 3))", { 6, 4 }, more)
  case.optimizer = "optim." .. optimizer
  return case
end

cases.optimizers = {
  trained "SGD(p, 0.05)",
  trained "SGD(p, { lr = 0.05, momentum = 0.9, weight_decay = 0.1 })",
  trained "SGD(p, { lr = 0.05, momentum = 0.8, nesterov = true })",
  trained "SGD(p, { lr = 0.05, momentum = 0.8, dampening = 0.3, maximize = true })",
  trained "Adam(p)",
  trained "Adam(p, { lr = 0.05, betas = { 0.4, 0.6 }, eps = 0.01, weight_decay = 0.1, amsgrad = true })",
  trained "AdamW(p, { lr = 0.05 })",
  trained "AdamW(p, { lr = 0.05, weight_decay = 0.3, maximize = true })",
  trained("AdamW({ { params = { p[1], p[2] }, lr = 0.1 }, { params = { p[3], p[4] }, weight_decay = 0 } }, 0.02)", {
    python = { optimizer = "optim.AdamW([dict(params=p[:2], lr=0.1), dict(params=p[2:], weight_decay=0)], 0.02)" },
    schedule = "optim.CosineAnnealingLR(o, 12, { eta_min = 0.01 })",
  }),
  trained("SGD(p, 0.1)", { schedule = "optim.CosineAnnealingLR(o, 4)", clip = "optim.clip_grad_norm_(p, 0.5)" }),
  trained("SGD(p, 0.1)",
    { schedule = "optim.StepLR(o, 3, 0.5)", clip = "optim.clip_grad_norm_(p, 9, { norm_type = 1 })" }),
  trained("SGD(p, 0.1)", { clip = "optim.clip_grad_value_(p, 0.2)" }),
}

return cases
