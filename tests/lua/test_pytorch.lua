-- Layers and optimisers against the real PyTorch, with weights that go both ways through safetensors. Python starts
-- once, and answers every case. TIDE_TEST_PYTHON names the interpreter.
local lu = require "luaunit"
local tide = require "tide"
local arrays = require "support.arrays"
local cases = require "support.model_cases"
local check = require "support.check"
local files = require "support.files"
local shell = require "support.shell"

local suite = { cpu_only = true }

local TOLERANCES, STEPS = { float32 = 1e-4, float64 = 1e-10 }, 10
local DEFAULTS = { call = "m(x)", optimizer = "optim.SGD(p, { lr = 0.002, momentum = 0.5 })" }
local PIECES = { "model", "call", "optimizer", "schedule", "clip" }

local function to_python(source)
  return (source:gsub("%b{}", function(braces)
    local inside = to_python(braces:sub(2, -2))
    return inside:find "=" and inside or "(" .. inside .. ")"
  end):gsub("true", "True"):gsub("false", "False"))
end

local function make_input(spec)
  local shape = table.move(spec, 1, #spec, 1, {})
  if spec.labels then return tide.randint(1, spec.labels, shape) end
  if spec.unit then return tide.rand(shape) end
  if spec.mask == nil then return tide.randn(shape), true end
  local mask = tide.rand(shape):lt(0.4)
  if spec.mask ~= "any" then mask[{ "...", 1 }] = spec.mask end
  return mask
end

--- A case made ready to run: the same model and inputs each time.
local function start(case, dtype)
  tide.set_default_dtype(dtype)
  tide.seed(5)
  local names = { nn = tide.nn, F = tide.nn.functional, optim = tide.optim }
  local run = { names = names, inputs = {}, differentiable = {} }
  for name in ("abchkvwxy"):gmatch "." do
    if case.inputs[name] then
      local x, is_differentiable = make_input(case.inputs[name])
      names[name], run.inputs[name] = x, x
      run.differentiable[#run.differentiable + 1] = is_differentiable and name or nil
    end
  end
  for _, piece in ipairs(PIECES) do
    local source = case[piece] or DEFAULTS[piece]
    run[piece] = source and assert(load("return " .. source, "=" .. piece, "t", names))
  end
  names.m = run.model()
  return run
end

local function path_of(family, number, dtype, sort)
  return shell.path(("torch/%s-%d-%s.%s.safetensors"):format(family, number, dtype, sort))
end

local function write_case(case, dtype, path)
  local run, tensors = start(case, dtype), {}
  local metadata = { dtype = dtype, differentiable = table.concat(run.differentiable, " ") }
  for _, piece in ipairs(PIECES) do
    local source = case[piece] or DEFAULTS[piece]
    metadata[piece] = case.python and case.python[piece] or source and to_python(source)
  end
  for prefix, dict in pairs { ["input."] = run.inputs, ["weights."] = run.names.m:state_dict() } do
    for key, tensor in pairs(dict) do
      tensors[prefix .. key] = tensor
    end
  end
  tide.save(path, tensors, { metadata = metadata })
end

local python

local function need_answers()
  files.need "safetensors"
  if not python then
    shell.run { "mkdir", "-p", shell.path "torch" }
    for family, list in pairs(cases) do
      for number, case in ipairs(list) do
        for dtype in pairs(TOLERANCES) do
          write_case(case, dtype, path_of(family, number, dtype, "case"))
        end
      end
    end
    python = files.run_python("models.py", shell.path "torch")
  end
  files.require_python(python)
end

local function flatten(list, ...)
  for _, value in ipairs { ... } do
    if tide.is_tensor(value) then list[#list + 1] = value else flatten(list, table.unpack(value)) end
  end
  return list
end

local function loss_of(outputs)
  local loss = 0
  for _, x in ipairs(outputs) do
    loss = loss + (x:flatten() * tide.range(x:numel(), { dtype = x.dtype }):cos()):sum()
  end
  return loss
end

local function part_of(answer, prefix)
  local part = {}
  for key, tensor in pairs(answer) do
    local name = key:match("^" .. prefix .. "%.(.*)")
    if name then part[tonumber(name) or name] = tensor end
  end
  return part
end

local function keys_of(dict)
  local keys = {}
  for key in pairs(dict) do
    keys[#keys + 1] = tostring(key)
  end
  table.sort(keys)
  return keys
end

local function compare(got, wanted, tolerance, label)
  lu.assertEquals(keys_of(got), keys_of(wanted), label)
  for key, want in pairs(wanted) do
    local x, size = got[key]:detach(), math.max(want:abs():max():item(), 1)
    check.form(x, want.dtype, want.shape, label .. " " .. key)
    check.lists(arrays.elements(x), arrays.elements(want), tolerance * size, label .. " " .. key)
  end
end

--- PyTorch counts steps in a float and keeps the rate in Python; and only Tide counts the steps of a dampened SGD.
local function optimizer_state(optimizer, dtype, wanted)
  local dict = optimizer:state_dict()
  for key, tensor in pairs(dict) do
    if key:find "%.step$" or key:find "%.lr$" then dict[key] = wanted[key] and tensor:to(dtype) end
  end
  return dict
end

local function train(run, wrap)
  local names = run.names
  names.p = names.m:parameters()
  names.o = run.optimizer()
  local schedule = run.schedule and run.schedule()
  local step = wrap(function()
    names.o:zero_grad()
    loss_of(flatten({}, run.call())):backward()
    if run.clip then run.clip() end
    names.o:step()
    if schedule then schedule:step() end
  end)
  for _ = 1, STEPS do
    step()
  end
end

local function check_case(case, dtype, path, how)
  local answer, metadata = tide.load(path)
  local run, wrap = start(case, dtype), how == "compiled" and tide.compile or function(fn) return fn end
  local model = run.names.m
  local title = ("%s %s %s, %s %s: "):format(case.model, case.call or "", case.optimizer or "", how, dtype)
  local function expect(what, got) compare(got, part_of(answer, what), TOLERANCES[dtype], title .. what) end
  -- The inputs are arguments, so that a trace sees their sizes as symbols.
  local forward = wrap(function(inputs)
    for name, x in pairs(inputs) do
      run.names[name] = x
    end
    local outputs = flatten({}, run.call())
    for name, x in pairs(run.inputs) do
      run.names[name] = x
    end
    return outputs
  end)
  expect("with_tide_weights", tide.no_grad(forward, run.inputs))

  model:load_state_dict(part_of(answer, "weights"))
  for _, name in ipairs(run.differentiable) do
    run.inputs[name]:requires_grad_()
  end
  local outputs, grads, order = forward(run.inputs), {}, {}
  expect("output", outputs)
  loss_of(outputs):backward()
  for name, x in pairs(run.inputs) do
    grads[name] = x.grad
  end
  for name, parameter in model:named_parameters() do
    grads[name], order[#order + 1] = parameter.grad, name
  end
  expect("grad", grads)
  lu.assertEquals(table.concat(order, " "), metadata.parameters, title)

  if #order > 0 then
    train(run, wrap)
    expect("optimizer", optimizer_state(run.names.o, dtype, part_of(answer, "optimizer")))
  end
  expect("trained", model:state_dict())
  model:eval()
  expect("evaluated", tide.no_grad(forward, run.inputs))
end

for family, list in pairs(cases) do
  for _, how in ipairs { "eager", "compiled" } do
    suite[("test_%s_%s_match_pytorch"):format(how, family)] = function()
      need_answers()
      for number, case in ipairs(list) do
        for dtype in pairs(TOLERANCES) do
          check_case(case, dtype, path_of(family, number, dtype, "answer"), how)
        end
      end
    end
  end
end

return suite
