-- A use of every public function that takes or makes tensors of any size, for the suites that must cover them all.
local tide = require "tide"
local elementwise_ops = require "support.elementwise_ops"
local operators = require "support.operators"
local reduction_ops = require "support.reduction_ops"

local idiv = operators.idiv

local function rows(x) return x:sym_size(1) end
local function columns(x) return x:sym_size(2) end
local function places(x) return (x * columns(x)):to "int64" + 1 end
local function definite(x) return x:matmul(x.T) + tide.eye(rows(x)) end
local function with(...)
  local rest = table.pack(...)
  return function(op, x) return op(x, table.unpack(rest, 1, rest.n)) end
end

-- Each row takes the function and a matrix of fractions, which it may write to.
local GENERAL = {
  T = function(_, x) return x.T end,
  adaptive_avg_pool2d = function(op, x) return op(x:unsqueeze(1), 1), op(x:unsqueeze(1), { 2, columns(x) + 1 }) end,
  argsort = with(),
  avg_pool2d = function(op, x) return op(x:unsqueeze(1), 3, { stride = 2, padding = 1, ceil_mode = true }) end,
  bernoulli = with(),
  bincount = function(op, x) return op(places(x):flatten(), { size = columns(x), weights = x:flatten() }) end,
  broadcast_shapes = function(op, x) return tide.ones(op(x:sym_shape(), { 2, 1, 1 })) end,
  broadcast_tensors = function(op, x) return op(x:sum(1), x:sum(2, { keepdim = true }), 3) end,
  broadcast_to = function(op, x) return op(x, rows(x), -1, -1) end,
  cat = function(op, x) return op({ x, x:sum(2, { keepdim = true }), x }, 2), op { x:sum(1), x:sum(2), { 1 } } end,
  cdist = function(op, x) return op(x, x * 2), op(x, x * 2, { p = 1 }) end,
  conv1d = function(op, x) return op(x:unsqueeze(2), x:unsqueeze(2), x:sum(2), { padding = "same" }) end,
  conv2d = function(op, x) return op(x:unsqueeze(1), x:expand(2, 1, -1, -1), { stride = 2, padding = 1 }) end,
  copy_ = function(op, x) return op(x, x:sum(1)) end,
  cross = function(op, x) return op(tide.stack({ x, x + 1, x * x }, 3), { 1, 2, 3 }) end,
  diag = function(op, x) return op(x, 1), op(x:sum(1), -1) end,
  diagonal = function(op, x) return op(x), op(x, 1), op(x, -2) end,
  dot = function(op, x) return op(x:sum(1), x:sum(1)) end,
  einsum = function(op, x) return op("ij,kj,kl->il", x, x, x), op("ii", definite(x)), op("...j->...", x) end,
  empty = function(op, x) return op(x:sym_shape()):fill_(2) end,
  empty_like = function(op, x) return op(x):fill_(2) end,
  expand = function(op, x) return op(x:sum(1), { rows(x) + 1, columns(x) }) end,
  expand_as = function(op, x) return op(x:sum(1), x) end,
  eye = function(op, x) return op(rows(x), columns(x)) end,
  fill_ = function(op, x) return op(x, rows(x) / 2) end,
  flatten = function(op, x) return op(x), op(x.T) end,
  full = function(op, x) return op(x:sym_shape(), columns(x)) end,
  full_like = function(op, x) return op(x, x:sum()) end,
  gather = function(op, x) return op(x, 2, places(x)) end,
  histogram = function(op, x) return op(x, 4, { range = { 0, 1 } }), op(x, { 0, 0.3, 1 }, { weights = x }) end,
  index_add = function(op, x) return op(x:clone(), 2, tide.randperm(columns(x)), x) end,
  index_select = function(op, x) return op(x, 2, places(x):flatten()) end,
  linspace = function(op, x) return op(0, 1, rows(x)) end,
  matmul = function(op, x) return op(x, x.T), op(x, x:sum(1)), op(x:sum(2), x), op(x:unsqueeze(2), x.T) end,
  max_pool2d = function(op, x) return op(x:unsqueeze(1), { 1, 2 }, { padding = { 0, 1 }, dilation = 2 }) end,
  median = function(op, x) return op(x), op(x, 1) end,
  meshgrid = function(op, x) return op(x:sum(1), x:sum(2)) end,
  multinomial = function(op, x) return op(x, columns(x)), op(x, 3, { replacement = true }) end,
  narrow = function(op, x) return op(x, 2, 1, idiv(columns(x), 2)) end,
  one_hot = function(op, x) return op(places(x), columns(x) + 1) end,
  outer = function(op, x) return op(x:sum(1), x:sum(2)) end,
  pad = function(op, x)
    return op(x, { 1, 2 }, 1, { value = 7 }), op(x, { 0, -1 }),
      op(x, { 1, 1 }, { mode = "circular" })
  end,
  permute = with(2, 1),
  quantile = function(op, x) return op(x, { 0.25, 1 }, 2), op(x, 1 / (rows(x) + 1)) end,
  randint = function(op, x) return op(1, 9, x:sym_shape()) end,
  randperm = function(op, x) return op(rows(x)) end,
  range = function(op, x) return op(rows(x)), op(columns(x), rows(x) * 3, 2), op(rows(x), -2, -3) end,
  reshape = function(op, x) return op(x, -1), op(x.T, rows(x), 1, columns(x)) end,
  roll = function(op, x) return op(x, 4), op(x, { 1, -1 }, { 1, 2 }) end,
  scatter = function(op, x) return op(x:clone(), 2, places(x), x), op(x, 2, places(x), 5) end,
  scatter_add = function(op, x) return op(x:clone(), 2, places(x), x) end,
  scatter_reduce = function(op, x)
    return op(x:clone(), 2, places(x), x, "mean"), op(x:clone(), 2, places(x), x, "amax", { include_self = false })
  end,
  searchsorted = function(op, x) return op(x:sort(), x), op(x:flatten():sort(), x) end,
  seed = function(op, x)
    op(5)
    return tide.rand_like(x)
  end,
  select = function(op, x) return op(x, 1, -1), op(x, 2, columns(x)) end,
  set = function(op, x) return op(x, rows(x), -1, columns(x)) end,
  stack = function(op, x) return op({ x, x * 2 }, 2), op { x:sum(), 1, rows(x) } end,
  sym_shape = function(op, x) return tide.ones(op(x)) end,
  sym_size = function(op, x) return x * op(x, -1) end,
  tensor = function(op, x) return op(x), op { { 1, rows(x) }, { x:sum(), 4 } }, op(rows(x)) end,
  tile = function(op, x) return op(x, 2, 1, rows(x)) end,
  to = with "float16",
  topk = function(op, x) return op(x, idiv(columns(x) + 1, 2)) end,
  transpose = with(1, 2),
  unfold = function(op, x) return op(x, 1, 1, 2), op(x, 2, columns(x), 1) end,
  Generator = function(op, x) return tide.rand_like(x, { generator = op(3) }) end,
  compile = function(op, x) return op(tide.exp)(x) end,
  evaluate = function(op, x) return x * op(3, {}) end,
  free = function(op, x) return x + 1, op(x * 2) end,
  infer = function(op, x) return tide.ones(op(tide.exp, tide.spec { 2 })[1]) * x:sum() end,
  is_tensor = function(op, x) return x * op(x) end,
  keep = function(op, x) return op(x * 2) end,
  scope = function(op, x) return op(function() return x:exp():sum(1) end) end,
  spec = function(op, x) return x * #tide.infer(tide.sort, op { "N" }) end,
  ["linalg.solve"] = function(op, x) return op(definite(x), x), op(definite(x), x:sum(2)) end,
  ["linalg.lstsq"] = function(op, x) return op(x, x * x), op(x, x:sum(2)) end,
}

local function add_rows(list, names, row)
  for name in names:gmatch "%S+" do
    list[name] = row
  end
end

add_rows(GENERAL, "clone contiguous diff flip normal_ ones_like rand_like randn_like sort tril triu uniform_", with())
add_rows(GENERAL, "zero_ zeros_like linalg.pinv linalg.svd", with())
add_rows(GENERAL, "cumprod cumsum log_softmax softmax unsqueeze", with(1))
add_rows(GENERAL, "ones rand randn zeros", function(op, x) return op(columns(x), 2, rows(x)) end)
add_rows(GENERAL, "linalg.cholesky linalg.det linalg.eigh linalg.inv linalg.slogdet",
  function(op, x) return op(definite(x)) end)
for name in ("index_add scatter scatter_add scatter_reduce"):gmatch "%S+" do
  GENERAL[name .. "_"] = GENERAL[name]
end
for _, row in ipairs(reduction_ops) do
  GENERAL[row[1]] = function(op, x) return op(x), op(x, { dim = 1 }), op(x, { dim = 2, keepdim = true }) end
end
for _, row in ipairs(elementwise_ops) do
  GENERAL[row[1]] = function(op, x)
    if row[3] == "bitwise" or row[3] == "shift" then x = places(x) end
    local operands = { x, x:sum(1), x:sum(2, { keepdim = true }) }
    if row.condition then operands[row.condition], operands[2] = x:gt(0.5), row.condition == 2 and x:gt(0.5) or x end
    return op(table.unpack(operands, 1, row[2]))
  end
  GENERAL[row[1] .. "_"] = GENERAL[row[1]]
end

-- The script learns a size from these, so each size gets its own trace.
local PINNING = {
  chunk = function(op, x) return table.unpack(op(x, 2)) end,
  numel = function(op, x) return x * op(x) end,
  rows = function(op, x)
    for i, row in op(x) do
      row:mul_(i)
    end
    return x
  end,
  shape = function(_, x) return tide.ones(x.shape) end,
  size = function(op, x) return x * op(x, 1) end,
  split = function(op, x) return table.unpack(op(x, 2)) end,
  squeeze = with(),
  unbind = function(op, x) return table.unpack(op(x)) end,
}

-- Elementwise ops differ only by a row in a table, so a slow sweep may leave out these.
local ALIKE = {}
for i, row in ipairs(elementwise_ops) do
  ALIKE[row[1]], ALIKE[row[1] .. "_"] = i % 8 ~= 0 and row[2] < 3, i % 16 ~= 0
end

local function bind(name, row)
  local op = name:find "^linalg%." and tide.linalg[name:sub(8)] or rawget(tide, name)
  return function(x) return row(op, x) end
end

return { general = GENERAL, pinning = PINNING, alike = ALIKE, bind = bind, with = with, add_rows = add_rows }
