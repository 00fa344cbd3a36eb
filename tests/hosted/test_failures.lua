-- Every op with its gradient, eager and compiled, and the reference's examples, cut short at each of their steps.
local tide = require "tide"
local arrays = require "support.arrays"
local device = require "support.device"
local failures = require "support.failures"
local op_forms = require "support.op_forms"
local public_ops = require "support.public_ops"
local shell = require "support.shell"

local suite, tests = {}, {}

local function add_test(name, body) tests[#tests + 1] = { "test_" .. name:gsub("%W+", "_"), body } end

-- ---- Ops ----

local function total(...)
  local sum = tide.tensor(0.0)
  for _, x in ipairs { ... } do
    if tide.is_tensor(x) and x.dtype:find "float" then sum = sum + x:sum() end
  end
  return sum
end

local function add_op(name, f, shapes, only_eager)
  local function input(i) return tide.rand(shapes[i], { dtype = "float64" }) end
  local gradient = tide.grad(function(list) return total(f(table.unpack(tide.tree_map(tide.clone, list)))) end)
  local function use(g) return table.unpack(g(arrays.list(#shapes, input))) end
  add_test(name, function()
    failures.sweep(function() return use(gradient) end, "piece", "interrupt")
    if not only_eager then failures.sweep_compiled(gradient, use, "piece") end
  end)
end

for _, rows in ipairs { public_ops.general, public_ops.pinning } do
  for name, row in pairs(rows) do
    if not public_ops.alike[name] then add_op(name, public_ops.bind(name, row), { { 3, 4 } }) end
  end
end
for name, form in pairs(op_forms) do
  add_op(name, form[1], { table.unpack(form, 2) }, form.only_eager)
end

-- ---- Kernels that are long enough to stop part-way, or to share out ----

local function convolution(input, weight, options)
  return { function(x, w) return x:conv2d(w, options or {}) end, input, weight }
end

for name, form in pairs {
  winograd = convolution({ 2, 16, 16, 16 }, { 16, 16, 3, 3 }, { padding = 1 }),
  taps = convolution({ 2, 8, 20, 20 }, { 16, 8, 4, 4 }),
  strides = convolution({ 2, 8, 30, 30 }, { 16, 8, 3, 3 }, { stride = 2 }),
  edges = convolution({ 8, 16, 5, 5 }, { 32, 16, 4, 4 }),
  pooling = { function(x) return x:max_pool2d(3) end, { 4, 4, 64, 64 } },
  product = { tide.matmul, { 100, 100 }, { 100, 100 } },
  sorting = { function(x) return x:sort(), x:topk(3) end, { 70000 } },
  scans = { function(x) return x:cumsum(1), x:softmax(1) end, { 70000 } },
} do
  add_test("a long kernel of " .. name, function()
    local inputs = arrays.list(#form - 1, function(i) return tide.rand(form[i + 1]) end)
    local gradient = tide.grad(function(list) return total(form[1](table.unpack(list))) end)
    failures.sweep(function() return table.unpack(gradient(inputs)) end, "piece", "interrupt")
  end)
end

-- ---- What scripts do around ops ----

local function uses_gradients()
  local w = tide.rand { 3, requires_grad = true }
  local double = tide.custom_gradient(function(x) return x * 2 end, function(g) return g * 3 end)
  return w, function(x)
    w.grad = nil
    double(w * x):square():sum():backward { retain_graph = true }
    tide.no_grad(w.sub_, w, w.grad)
    return tide.grad(function(y) return double(y):sum() end)(x), w.grad, tide.tensor { x:sum(), x:sym_size(1) }, #w
  end
end

for name, action in pairs {
  backward = function() return select(2, uses_gradients())(tide.rand(3)) end,
  ["backward in a trace"] = function() return tide.compile(select(2, uses_gradients()))(tide.rand(3)) end,
  ["a list of tracked values"] = function()
    local x = tide.rand { 2, requires_grad = true }
    tide.tensor { x[1], 2 }:mul({ x[2], x[1] }):sum():backward()
    return x.grad
  end,
  ["a profile"] = function()
    return select(2, tide.profile(function() return tide.compile(tide.grad(tide.sum))(tide.rand(2) + 1) end))
  end,
  ["files with names"] = function()
    local x = tide.rand(2, 2).T
    local sheet = tide.decode(tide.encode(x, "csv", { names = { "a", "b" } }), "csv", { columns = { "b", 1 } })
    local pack = tide.decode(tide.encode({ x = x }, "safetensors", { metadata = { step = "1" } }), "safetensors")
    return sheet, pack.x, tide.decode(tide.encode({ x = x }, "npz", { compress = true }), "npz").x
  end,
  ["a job that draws"] = function()
    local job = tide.compile(function(x) return (x + tide.rand_like(x)):sort() end):start(tide.ones(5))
    repeat until job:advance(1)
    return job:result()
  end,
} do
  add_test(name, function() failures.sweep(action, "piece") end)
end

-- ---- On a GPU ----

for name, action in pairs {
  sorting = function(x) return x:sort() end,
  scans = function(x) return x:cumsum(1), x:softmax(2) end,
  gathering = function(x) return x[x:gt(0.5)], x:index_select(1, { 2, 1 }) end,
  products = function(x) return x:matmul(x.T), x:tile(6, 6)[{ { 1, -1, 2 } }]:matmul(x:tile(8, 6)) end,
  algebra = function(x) return tide.linalg.pinv(x), tide.linalg.det(x:narrow(2, 1, 3)) end,
  windows = function(x) return x:unsqueeze(1):conv2d(x:reshape(3, 1, 2, 2)):max_pool2d(2) end,
  compiling = function(x) return tide.compile(function(y) return (y - y:mean()):sum(1) end)(x) end,
} do
  add_test(name .. " on a GPU", function()
    failures.sweep(function()
      return table.unpack(tide.tree_map(function(y) return y:to "cpu" end, { action(tide.rand(3, 4):to "cuda") }))
    end, "driver", "piece")
  end)
end

-- ---- Examples ----

local function printed_by(source)
  local parts = {}
  local function print(...)
    for _, value in ipairs { ... } do
      parts[#parts + 1] = tostring(value)
    end
  end
  load(source, "=example", "t", setmetatable({ tide = tide, nn = tide.nn, print = print }, { __index = _G }))()
  return table.concat(parts, " ")
end

local PAGES = "algebra compiling convolution functional gradients indexing random reductions shapes tensors"

for page in PAGES:gmatch "%S+" do
  local text = shell.read(("%s/../docs/reference/%s.md"):format(arg[0]:match "^(.*)/", page))
  for title, source in text:gmatch "\n### ([^\n]*).-```lua\n(.-)```" do
    if not (source:find "pcall" or source:find "%(%d%d%d+, ") then -- which would hide an error, or take long
      add_test(("the example of %s in %s"):format(title, page), function()
        failures.sweep(function() return printed_by(source), tide.ones(1) end, "piece", "interrupt")
      end)
    end
  end
end

table.sort(tests, function(a, b) return a[1] < b[1] end)
for i, test in ipairs(tests) do
  if i % 18 == 0 or not device.is_light then suite[test[1]] = test[2] end
end

return suite
