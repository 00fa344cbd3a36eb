-- The likely mistakes of people from NumPy, PyTorch and Torch7. Each gets an error that says what to write instead.
local lu = require "luaunit"
local tide = require "tide"
local dialect = require "support.dialect"
local shell = require "support.shell"

local suite = { cpu_only = true }

local SETUP = "x, y, model = tide.ones(4, 3), tide.ones(4, 3), nn.Sequential { nn.Linear(3, 2) };"

-- A mistake, what its error must say, and the line as that would have it written, which must work.
-- These come from the library, and so read the same in any Lua.
local LIBRARY = {
  { "x:sum(0)", "dims count from 1", "x:sum(1)" },
  { "x[0]", "indices count from 1", "x[1]" },
  { "tide.cat({ x, y }, 0)", "dims count from 1", "tide.cat({ x, y }, 1)" },
  { "nn.CrossEntropyLoss()(x, { 0, 1, 2, 0 })", "add 1 to those", "nn.CrossEntropyLoss()(x, { 1, 2, 3, 1 })" },
  { "x.sum()", "with a colon, as in x:sum()", "x:sum()" },
  { "x.sum(1)", "with a colon, as in x:sum()", "x:sum(1)" },
  { "x.reshape(3, 4)", "with a colon, as in x:reshape()", "x:reshape(3, 4)" },
  { "x.matmul(y.T)", "with a colon, as in x:matmul()", "x:matmul(y.T)" },
  { "model.parameters()", "with a colon, as in model:parameters()", "model:parameters()" },
  { "tide:zeros(2)", "with a dot", "tide.zeros(2)" },
  { "x:sum { axis = 1 }", "did you mean 'dim'?", "x:sum { dim = 1 }" },
  { "x:sum { 1, keepdims = true }", "did you mean 'keepdim'?", "x:sum { 1, keepdim = true }" },
  { "x:sum(1, true)", "x:sum(1, { keepdim = true })", "x:sum(1, { keepdim = true })" },
  { "x:std { ddof = 0 }", "did you mean 'correction'?", "x:std { correction = 0 }" },
  { "x:sort(1, true)", "x:sort(1, { descending = true })", "x:sort(1, { descending = true })" },
  { "x:softmax()", "x:softmax(-1)", "x:softmax(-1)" },
  { "x:norm(2)", "{ p = 2 }", "x:norm { p = 2 }" },
  { "x:max(y)", "use maximum", "x:maximum(y)" },
  { "x < y", "x:lt(y)", "x:lt(y)" },
  { "x[x == 0]", "x:eq(y)", "x[x:eq(0)]" },
  { "tide.where(x == 0, 1, 2)", "x:eq(y)", "tide.where(x:eq(0), 1, 2)" },
  { "tide.where(x:gt(0))", "mask:nonzero()", "x:gt(0):nonzero()" },
  { 'x["1:2"]', "x[{ { 2, 5 } }]", "x[{ { 1, 2 } }]" },
  { 'x[{ ":", 1 }]', "a range such as { 2, 5 } or {}", "x[{ {}, 1 }]" },
  { "x[nil]", "x:unsqueeze(dim)", "x:unsqueeze(1)" },
  { "x:item()", "x:totable()", "x:totable()" },
  { "x.data", "x:detach()", "x:detach()" },
  { "x.grad_fn", "x.is_leaf", "x.is_leaf" },
  { "x:view(12)", "did you mean 'reshape'?", "x:reshape(12)" },
  { "x:dim()", "x.ndim", "x.ndim" },
  { "x:t()", "x.T", "x.T" },
  { "x:transpose()", "x.T", "x.T" },
  { "x:float()", 'x:to "float32"', 'x:to "float32"' },
  { "x:cpu()", 'x:to "cpu"', 'x:to "cpu"' },
  { "x:numpy()", "x:totable()", "x:totable()" },
  { "x:tolist()", "did you mean 'totable'?", "x:totable()" },
  { "x:astype(tide.float64)", "did you mean 'to'?", 'x:to "float64"' },
  { "x:to(tide.float64)", 'write "float64"', 'x:to "float64"' },
  { 'tide.zeros(2, 3, "int32")', '{ dtype = "int32" }', 'tide.zeros(2, 3, { dtype = "int32" })' },
  { "tide.Tensor(2, 3)", "tide.zeros(2, 3)", "tide.zeros(2, 3)" },
  { "tide.tensor(1, 2, 3)", "tide.tensor { 1, 2, 3 }", "tide.tensor { 1, 2, 3 }" },
  { "tide.array { 1, 2 }", "did you mean 'tensor'?", "tide.tensor { 1, 2 }" },
  { "tide.arange(3)", "tide.range(n), which counts from 1", "tide.range(3)" },
  { "tide.random.rand(3)", "tide.rand", "tide.rand(3)" },
  { "tide.randint(10, { 3 })", "tide.randint(0, 9, { 3 })", "tide.randint(0, 9, { 3 })" },
  { "tide.linspace(0, 1, { num = 5 })", "tide.linspace(0, 1, 50)", "tide.linspace(0, 1, 5)" },
  { "tide.cat(x, y)", "tide.cat { a, b }", "tide.cat { x, y }" },
  { "tide.vstack { x, y }", "tide.cat({ a, b }, 1)", "tide.cat({ x, y }, 1)" },
  { "tide.pi", "math.pi", "math.pi" },
  { "tide.linalg.norm(x)", "tide.norm", "tide.norm(x)" },
  { "tide.cuda.synchronize()", "write tide.synchronize", "tide.synchronize()" },
  { "tide.cuda.is_availble", "did you mean 'is_available'?", "tide.cuda.is_available()" },
  { "x:cmul(y)", "x * y, or x:mul_(y)", "x:mul_(y)" },
  { "x * y.T", "a:matmul(b)", "x:matmul(y.T)" },
  { "tide.mm(x, y.T)", "did you mean 'matmul'?", "tide.matmul(x, y.T)" },
  { "x:add(2, y)", "x:add(alpha * y)", "x:add(2 * y)" },
  { "x:fill(1)", "did you mean 'fill_'?", "x:fill_(1)" },
  { "x:sub(1, 2)", "x[{ { first, last } }]", "x[{ { 1, 2 } }]" },
  { "x:nElement()", "did you mean 'numel'?", "x:numel()" },
  { "x:maskedFill(y:gt(0), 0)", "did you mean 'masked_fill'?", "x:masked_fill(y:gt(0), 0)" },
  { "x:apply(math.sin)", "on whole tensors", "x:sin()" },
  { "nn.SpatialConvolution(1, 2, 3, 3)", "nn.Conv2d(in_channels, out_channels, kernel_size)", "nn.Conv2d(1, 2, 3)" },
  { "nn.MSECriterion()", "nn.MSELoss()", "nn.MSELoss()" },
  { "x:len()", "write #x", "#x" },
  { "x:topk { k = 2 }", "x:topk(2)", "x:topk(2)" },
  { "x:round(2)", "(x * 100):round() / 100", "(x * 100):round() / 100" },
  { "x[1]:repeat_interleave(2)", "expand(-1, count):flatten()", "x[1]:unsqueeze(2):expand(-1, 2):flatten()" },
  { 'x:to "f32"', "did you mean 'float32'?", 'x:to "float32"' },
  { "x.shape = { 3, 4 }", "x = x:reshape(shape)", "x = x:reshape { 3, 4 }" },
  { 'x.dtype = "int32"', "x = x:to(dtype)", 'x = x:to "int32"' },
  { "x.data = y", "x:detach():copy_(y)", "x:detach():copy_(y)" },
  { '"loss " + x', '"loss " .. x', '"loss " .. x' },
  { "tide.eye { 3, 3 }", "tide.eye(3)", "tide.eye(3)" },
  { "tide.isclose(x, y)", "(x - y):abs():le(tolerance)", "(x - y):abs():le(1e-6)" },
  { "tide.percentile(x, 50)", "x:quantile(q)", "x:quantile(0.5)" },
  { "tide.argwhere(x)", "did you mean 'nonzero'?", "tide.nonzero(x)" },
  { "tide.logspace(0, 1, 5)", "10 ^ tide.linspace(a, b, count)", "10 ^ tide.linspace(0, 1, 5)" },
  { "tide.column_stack { x[1], y[1] }", "tide.stack({ a, b }, 2)", "tide.stack({ x[1], y[1] }, 2)" },
  { "tide.Timer()", "tide.clock()", "tide.clock()" },
  { 'tide.save("model.safetensors", model)', "model:state_dict()", "model:state_dict()" },
  { "nn.ReLU(x)", "nn.ReLU()(x)", "nn.ReLU()(x)" },
  { "nn.Linear(3, 2, false)", "(it takes bias, ", "nn.Linear(3, 2, { bias = false })" },
  { "nn.BCELoss()", "nn.BCEWithLogitsLoss()", "nn.BCEWithLogitsLoss()" },
  { "tide.optim.RMSprop", "it has Adam, AdamW, ", "tide.optim.Adam" },
  { "tide.optim.sgd(model:parameters())", "did you mean 'SGD'?", "tide.optim.SGD(model:parameters())" },
  { "tide.optim.SGD(model, { lr = 1 })", "model:parameters()", "tide.optim.SGD(model:parameters(), { lr = 1 })" },
}

-- LuaJIT raises these itself.
local LIBRARY_IN_5_4 = {
  { "x > 0", "x:gt(y)", "x:gt(0)" },
  { "for _, row in ipairs(x) do end", "for i, row in x:rows() do", "for _, row in x:rows() do end" },
  { "for _, row in pairs(x) do end", "for i, row in x:rows() do", "for _, row in x:rows() do end" },
}

-- Lua raises these, or takes them for something else, and the tide command adds the advice.
local COMMAND = {
  { "import numpy as np", 'local tide = require "tide"', 'local tide = require "tide"' },
  { "from torch import nn", "Lua has no import", 'local F = require "tide.nn.functional"' },
  { "np.zeros(3)", "as in tide.zeros(2, 3)", "tide.zeros(3)" },
  { "torch.rand(2, 2)", "functions are in tide", "tide.rand(2, 2)" },
  { "zeros(3)", "write tide.zeros", "tide.zeros(3)" },
  { "F.relu(x)", 'F = require "tide.nn.functional"', 'require "tide.nn.functional".relu(x)' },
  { "modle(x)", "did you mean 'model'?", "model(x)" },
  { "len(x)", "write #x", "#x" },
  { "x.shape()", "write x.shape, without brackets", "x.shape" },
  { "x:ndim()", "write x.ndim, without brackets", "x.ndim" },
  { "x.size[1]", "x:size(dim)", "x:size(1)" },
  { "x.shape[0]", "x.shape[1]", "x.shape[1]" },
  { "x.shape[-1] * 2", "x:size(-1)", "x:size(-1) * 2" },
  { "x:sum", "write x:sum() to call it", "x:sum()" },
  { "x == 1", "x:eq(1) compares the elements", "x:eq(1)" },
  { "x != y", "x:ne(y)", "x:ne(y)" },
  { "x ** 2", "x ^ 2", "x ^ 2" },
  { "x @ y.T", "write x:matmul(y.T)", "x:matmul(y.T)" },
  { "x += 1", "x = x + ...", "x = x + 1" },
  { "x[1, 2]", "x[{ 1, 2 }]", "x[{ 1, 2 }]" },
  { "x[1:3]", "x[{ { 2, 5 } }]", "x[{ { 2, 3 } }]" },
  { "x[:, 1]", "{} keeps a whole dim", "x[{ {}, 1 }]" },
  { "x(1, 2)", "square brackets", "x[{ 1, 2 }]" },
  { "x:sum(dim=1)", "{ dim = 1 }", "x:sum { dim = 1 }" },
  { "tide.tensor([1, 2])", "a list goes in braces", "tide.tensor { 1, 2 }" },
  { "tide.tensor([[1, 2], [3, 4]])", "{ { 1, 2 }, { 3, 4 } }", "tide.tensor { { 1, 2 }, { 3, 4 } }" },
  { "tide.zeros((2, 3))", "tide.zeros { 2, 3 }", "tide.zeros { 2, 3 }" },
  { "x:sum(1, { keepdim = True })", "Lua writes true", "x:sum(1, { keepdim = true })" },
  { "# a comment", "a comment starts with --", "-- a comment" },
  { "def f(a, b):", "write function f(a, b) ... end", "function f(a, b) end" },
  { "f = lambda a: a", "function(a) return ... end", "f = function(a) return a end" },
  { "for i in range(10):", "for i = 1, 10 do", "for i = 1, 10 do end" },
  { "if x:", "if ... then ... end", "if x then end" },
  { "with tide.no_grad():", "tide.no_grad(function() ... end)", "tide.no_grad(function() end)" },
  { "for row in x do end", "x:rows()", "for _, row in x:rows() do end" },
  { "math.sqrt(x)", "x:sqrt()", "x:sqrt()" },
  { '("%.2f"):format(x:sum())', "x:item()", '("%.2f"):format(x:sum():item())' },
  { "model:add(nn.ReLU())", "model:append(layer)", "model:append(nn.ReLU())" },
  { "model:cpu()", 'model:to "cpu"', 'model:to "cpu"' },
  { "model:evaluate()", "model:eval()", "model:eval()" },
  { "model:training()", "model:train()", "model:train()" },
  { "model:get(1)", "model[1]", "model[1]" },
  { "model[0]", "lists count from 1", "model[1]" },
  { "model:paramters()", "did you mean 'parameters'?", "model:parameters()" },
  { "model[1].wieght:sum()", "did you mean 'weight'?", "model[1].weight:sum()" },
  { "model.forward(x)", "write model(x)", "model(x)" },
  { "nn.Linear(3, 2):double()", 'model:to "float64"', 'nn.Linear(3, 2):to "float64"' },
  { "for p in model:parameters() do end", "ipairs(list)", "for _, p in ipairs(model:parameters()) do end" },
  { "x.grad:zero_()", "model:zero_grad()", "model:zero_grad()" },
  { "x:requires_grad(true)", "x:requires_grad_()", "x:requires_grad_()" },
  { "x:to(float64)", '"float64", in quotes', 'x:to "float64"' },
  { "y = tide.ones { 2, dtype = int }", "a dtype is a string", 'y = tide.ones { 2, dtype = "int64" }' },
  { "x:mean(axis=0)", "as in x:sum(1); dims count from 1", "x:mean(1)" },
  { "x:sum(1, keepdim=True)", "{ keepdim = true }", "x:sum(1, { keepdim = true })" },
  { "x:repeat(2, 1)", "x:tile { 2, 1 }", "x:tile { 2, 1 }" },
  { "x:sum():item", "write :item()", "x:sum():item()" },
  { "x:gt(0) and x:lt(2)", "a & b", "x:gt(0) & x:lt(2)" },
  { "x:sum() == 12", "x:sum():eq(12)", "x:sum():eq(12)" },
  { "not x", "~mask", "~x:gt(0)" },
  { 'type(x) == "tensor"', "tide.is_tensor(x)", "tide.is_tensor(x)" },
  { "tonumber(x:sum())", "x:item()", "x:sum():item()" },
  { "math.max(x)", "x:max()", "x:max()" },
  { "modle", "did you mean 'model'?", "model" },
  { "tide.zeros[2]", "tide.zeros(...)", "tide.zeros(2)" },
  { "tide.no_grad()", "tide.no_grad(function() ... end)", "tide.no_grad(function() end)" },
  { "tide.plot(x)", "tide.plot.line(y)", "tide.plot.line(y)" },
  { 'require "nn"', 'not found; write local nn = require "tide.nn"', 'local nn = require "tide.nn"' },
  { 'print(f"{x}")', '("%.2f"):format(number)', 'print(("%.2f"):format(1))' },
  { "a = {}; a:append(3)", "list[#list + 1] = value", "a = {}; a[#a + 1] = 3" },
  { 'a = {"lr": 1}', "{ lr = value }", "a = { lr = 1 }" },
  { "x is None", "x == nil", "x == nil" },
  { "x++", "x = x + 1", "x = x + 1" },
  { "%run train.lua", "dofile", "dofile" },
}

local function run_line(line)
  local globals = setmetatable({ tide = tide, nn = tide.nn }, { __index = _G })
  local function compile(code) return load(SETUP .. code, "=line", "t", globals) end
  return pcall(compile("local _ = " .. line) or assert(compile(line)))
end

local function check_in_library(mistakes)
  for _, mistake in ipairs(mistakes) do
    local is_good, message = run_line(mistake[1])
    lu.assertFalse(is_good, mistake[1])
    lu.assertStrMatches(message, "line:1: .*")
    lu.assertStrContains(message, mistake[2])
    assert(run_line(mistake[3]))
  end
end

function suite.test_the_library_says_what_to_write() check_in_library(LIBRARY) end

function suite.test_the_library_says_how_to_compare_and_to_iterate()
  dialect.needs_5_4 "__pairs, ipairs over a userdata, or comparison of one with a number"
  check_in_library(LIBRARY_IN_5_4)
end

local function command()
  lu.skipIf(not shell.tide_command(), "there is no tide command beside the module")
  return shell.tide_command()
end

--- One column of the table as the REPL's input, with a mark before each answer.
local function input_from(column)
  local lines = {}
  for i, mistake in ipairs(COMMAND) do
    lines[i] = SETUP .. "io.write '\\1'\n" .. mistake[column] .. "\n"
  end
  return table.concat(lines)
end

function suite.test_the_repl_says_what_to_write()
  local child = shell.run { "sh", "-c", '"$0" -i 2>&1', command(), input = input_from(1) }
  local next_answer = child.output:gmatch "\1([^\1]*)"
  for _, mistake in ipairs(COMMAND) do
    lu.assertStrContains(next_answer(), mistake[2], false, mistake[1])
  end
  lu.assertEquals(shell.run { command(), "-i", input = input_from(3) }.errors, "")
end

function suite.test_a_script_gets_the_same_advice()
  for code, advice in pairs { ["\nx = 2 ** 3"] = "x ^ 2", ["tide.ones(2)"] = 'local tide = require "tide"' } do
    lu.assertStrContains(shell.run { command(), shell.write("mistaken.lua", code) }.errors, advice)
  end
end

function suite.test_advice_in_a_script_goes_by_what_its_locals_hold()
  local function first_error(code)
    return shell.run { command(), shell.write("locals.lua", code) }.errors:match "[^\n]*"
  end
  local SCRIPT = 'local net, set = require "tide.nn".ReLU(), {}\nlocal function f()\n  %s\nend\nf()'
  lu.assertStrMatches(first_error(SCRIPT:format "net:evaluate()"), ".*; write model:eval%(%)")
  lu.assertStrMatches(first_error(SCRIPT:format "set:evaluate()"), ".*%(method 'evaluate'%)")
  lu.assertStrMatches(first_error(SCRIPT:format "local count = 1; print(cuont + 1)"), ".*did you mean 'count'%?")
end

function suite.test_a_sound_line_gets_no_remark()
  local input = "x = tide.ones(1)\nx == nil\n({ cpu = 1, float32 = 2 }).cpu\nx:item() == 2\nlocal unset\nunset\n" ..
    "function half(int) return int // 2 end"
  local child = shell.run { command(), input = input }
  lu.assertEquals(child, { status = 0, output = "false\n1\nfalse\nnil\n", errors = "" })
end

function suite.test_a_name_that_is_near_nothing_gets_no_guess()
  lu.assertEquals(select(2, run_line "x.dogs"), "line:1: tensor: there is no method or field 'dogs'")
end

return suite
