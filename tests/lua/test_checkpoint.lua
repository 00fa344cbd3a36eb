-- Checkpoints, and the training script that uses them.
local lu = require "luaunit"
local tide = require "tide"
local check = require "support.check"
local dialect = require "support.dialect"
local files = require "support.files"
local shell = require "support.shell"

local nn, optim, checkpoint = tide.nn, tide.optim, tide.checkpoint

local suite = { cpu_only = true }

local function new_run(seed, width)
  files.need "safetensors"
  tide.seed(seed)
  local model = nn.Sequential { nn.Linear(2, width or 3), nn.BatchNorm1d(width or 3), nn.Dropout() }
  local optimizer = optim.AdamW(model:parameters(), { lr = seed / 100 })
  local schedule, generator, total = optim.CosineAnnealingLR(optimizer, 8), tide.Generator(seed), tide.zeros {}
  local function step()
    optimizer:zero_grad()
    local loss = model(tide.randn({ 4, 2 }, { generator = generator })):sin():sum()
    loss:backward()
    optimizer:step()
    schedule:step()
    total:add_(loss:detach())
  end
  return { model = model, optimizer = optimizer, schedule = schedule, generator = generator, total = total }, step
end

local function bytes_of(parts)
  checkpoint.save(shell.path "bytes.safetensors", parts)
  return shell.read(shell.path "bytes.safetensors")
end

function suite.test_a_loaded_run_goes_on_with_the_same_bits()
  local path, parts, step = shell.path "run.safetensors", new_run(1)
  local compiled = tide.compile(step)
  compiled()
  checkpoint.save(path, parts)
  compiled()
  compiled()
  local wanted = bytes_of(parts)
  parts, step = new_run(2)
  compiled = tide.compile(step)
  compiled()
  checkpoint.load(path, parts)
  compiled()
  compiled()
  lu.assertTrue(bytes_of(parts) == wanted)
end

function suite.test_values_come_back_as_they_went()
  local path = shell.path "values.safetensors"
  local values = { n = math.maxinteger, x = 0.1, whole = 2.0, no = false, ["a.b"] = "é" }
  values.history = tide.range(3)
  checkpoint.save(path, new_run(1), { values = values })
  local loaded = checkpoint.load(path, {}, { partial = true })
  check.tensor(loaded.history, { 1, 2, 3 }, "int64")
  loaded.history, values.history = nil, nil
  lu.assertEquals(loaded, values)
  lu.assertEquals(math.type(loaded.whole), dialect.whole_float)
end

-- Each later version must load this file.
function suite.test_the_first_layout_loads()
  local parts = new_run(2)
  local values = checkpoint.load(files.kept "files/safetensors/checkpoint-1.safetensors", parts)
  lu.assertEquals({ values.epoch, values.best, values.is_done, values.note }, { 3, 0.25, false, "first" })
  check.tensor(values.losses, { 2, 1 }, "float32")
  check.tensor(parts.model[1].weight, { { 1, 2 }, { 3, 4 }, { 5, 6 } })
  check.tensor(parts.model[2].num_batches_tracked, 4)
  check.tensor(parts.optimizer.state[parts.model[1].bias].exp_avg_sq, { 0.5, 0.5, 0.5 })
  check.tensor(parts.total, 7)
  check.near(parts.optimizer.lr, 0.005, 1e-15)
  parts.schedule:step()
  check.near(parts.optimizer.lr, 0.005 * (1 + math.cos(math.pi * 5 / 8)), 1e-15)
  local function after(seed, count)
    local generator = tide.Generator(seed)
    tide.rand(count, { generator = generator })
    return tide.rand(3, { generator = generator })
  end
  lu.assertTrue(tide.rand(3):equal(after(11, 5)))
  lu.assertTrue(tide.rand(3, { generator = parts.generator }):equal(after(12, 9)))
end

function suite.test_a_failed_load_names_every_fault_and_changes_nothing()
  local path, saved = shell.path "other.safetensors", new_run(1, 4)
  saved.schedule, saved.extra = nil, tide.ones(1)
  checkpoint.save(path, saved)
  local parts = new_run(2)
  local before = bytes_of(parts)
  check.fails(function() checkpoint.load(path, parts) end, "checkpoint.load: nothing was loaded; ",
    "missing keys: schedule.base_lrs.0, schedule.last_epoch; unexpected keys: extra.value; ",
    "model.0.weight is [4, 2], not [3, 2]", "optimizer.state.3.exp_avg_sq is [4], not [3]")
  lu.assertTrue(bytes_of(parts) == before)
end

function suite.test_a_part_that_refuses_its_state_undoes_the_others()
  local path, saved = shell.path "undo.safetensors", new_run(1)
  local own = { state_dict = function() return {} end, load_state_dict = function() error "not now" end }
  checkpoint.save(path, saved)
  local parts = new_run(2)
  local before = bytes_of(parts)
  for name in ("abcdefgh"):gmatch "." do -- wherever it comes in the order of the table
    parts[name] = own
    lu.assertErrorMsgContains("not now", checkpoint.load, path, parts)
    parts[name] = nil
    lu.assertTrue(bytes_of(parts) == before)
  end
end

function suite.test_a_partial_load_takes_only_the_parts_named()
  local path, saved = shell.path "partial.safetensors", new_run(1)
  checkpoint.save(path, saved)
  local model = new_run(2).model
  local state = tide.get_rng_state()
  check.fails(function() checkpoint.load(path, { model = model }) end, "unexpected keys: generator.state, optimizer.")
  checkpoint.load(path, { model = model }, { partial = true })
  lu.assertTrue(model[1].weight:equal(saved.model[1].weight))
  lu.assertTrue(tide.get_rng_state():equal(state))
end

function suite.test_mistakes_are_named()
  local path, parts = shell.path "plain.safetensors", new_run(1)
  tide.save(path, parts.model:state_dict())
  check.fails(function() checkpoint.load(path, parts) end, "is not a checkpoint", "load_state_dict(tide.load(path))")
  tide.save(path, {}, { metadata = { ["tide.checkpoint"] = "2" } })
  check.fails(function() checkpoint.load(path, parts) end, "has layout 2", "reads only layout 1")
  check.fails(function() checkpoint.load(shell.path "none.safetensors", parts) end, "none.safetensors")
  check.fails(function() checkpoint.save(shell.path "a.pt", parts) end, "must end in .safetensors")
  check.fails(function() checkpoint.save(path, parts.model) end, "such as { model = model }")
  check.fails(function() checkpoint.save(path, { parts.model }) end, "a part's name")
  check.fails(function() checkpoint.save(path, { epoch = 3 }) end, "'epoch' is 3", "the option values")
  check.fails(function() checkpoint.save(path, parts, { values = { list = {} } }) end, "the value 'list' is a table")
end

local function train(folder, prelude, ...)
  local data = shell.exists "/usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz"
  lu.skipIf(not data, "the Fashion-MNIST data set is not installed")
  files.need "safetensors"
  shell.run { "mkdir", "-p", shell.path(folder) }
  return shell.lua { "-e", prelude, files.kept "../scripts/models/fashion_mnist.lua", "--images", "300",
    "--epochs", "3", "--checkpoints", shell.path(folder), ... }
end

--- Has the process killed in the middle of the second epoch of the second model.
local KILL = [[
  local tide, steps = require "tide", 0
  local bar = getmetatable((tide.progress(0)))
  local set_postfix = bar.set_postfix
  function bar.set_postfix(...)
    steps = steps + 1
    if steps == 14 then os.execute "kill -KILL $PPID" end
    set_postfix(...)
  end]]

function suite.test_a_killed_training_run_resumes_to_the_bits_of_an_unbroken_one()
  local whole = train("whole", "", "--plot", shell.path "loss.svg")
  lu.assertEquals(whole.status, 0, whole.errors)
  lu.assertStrContains(whole.errors, "cnn 3/3 100%")
  lu.assertStrContains(shell.read(shell.path "loss.svg"), ">Training loss</text>")
  for _, name in ipairs { "mlp", "cnn" } do
    check.at_most(40, tonumber(whole.output:match(name .. ": test accuracy ([%d.]+)")), "four times chance")
  end
  lu.assertEquals(train("broken", KILL).status, "signal 9")
  local resumed = train("broken", "")
  lu.assertEquals(resumed.status, 0, resumed.errors)
  lu.assertStrContains(resumed.output, "cnn.safetensors, after epoch 1")
  for _, name in ipairs { "/mlp.safetensors", "/cnn.safetensors" } do
    lu.assertTrue(shell.read(shell.path "broken" .. name) == shell.read(shell.path "whole" .. name), name)
  end
  lu.assertStrContains(train("broken", "", "--seed", "2").errors, "is of a run with 3 epochs, 300 images and seed 1")
end

return suite
