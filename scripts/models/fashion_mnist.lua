-- Trains an MLP and a small CNN on Fashion-MNIST. With --checkpoints it saves after each epoch, and a later run with
-- the same arguments goes on from there to the same bits. Under mpirun, the ranks share each batch, and the first
-- reports and saves.
-- usage: scripts/run scripts/models/fashion_mnist.lua [--device NAME] [--images COUNT] [--model mlp|cnn]
--          [--epochs COUNT] [--seed NUMBER] [--checkpoints FOLDER] [--plot FILE.svg|FILE.png] [FOLDER]
local here = arg[0]:match "^(.*)/" or "."
package.path = ("%s/?.lua;%s/../experiments/?.lua;%s"):format(here, here, package.path)
local tide = require "tide"
local fashion = require "fashion"
local training = require "fashion_training"

local distributed = tide.distributed
local is_first, is_alone = distributed.get_rank() == 1, distributed.get_world_size() == 1

---@param ... any
local function say(...)
  if is_first then print(...) end
end

---@param path string
---@return boolean?
local function exists(path)
  local file = io.open(path)
  return file and file:close()
end

local options = fashion.parse(arg, {
  { "model", "mlp|cnn", function(word) return training.MODELS[word] and word end },
  { "epochs", "COUNT", fashion.integer_from(1) },
  { "seed", "NUMBER", fashion.integer_from(0) },
  { "checkpoints", "FOLDER", function(word) return exists(word .. "/.") and word end },
  { "plot", "FILE.svg|FILE.png", function(word) return (word:find "%.svg$" or word:find "%.png$") and word end },
})
if options.device == "cuda" and tide.cuda.is_available() then
  options.device = ("cuda:%d"):format((distributed.get_local_rank() - 1) % tide.cuda.device_count())
end
local train_set, test_set = { fashion.read(options, "train") }, { fashion.read(options, "t10k") }
local batches = tide.data.batches(train_set, training.BATCH_SIZE, { shuffle = true, distributed = true })

---@param model tide.Module
---@return number
local function test_accuracy(model)
  local right = 0
  model:eval()
  for pixels, labels in tide.data.batches(test_set, training.BATCH_SIZE, { distributed = true }) do
    right = right + tide.no_grad(model, training.standardise(pixels)):argmax(2):eq(labels):sum()
  end
  model:train()
  return distributed.all_reduce(right):item() / #test_set[2]
end

---Loads the checkpoint if there is one.
---@return integer epochs that are done
local function resume(path, parts, settings)
  local found = distributed.all_gather(path and exists(path) or false)
  if not found:any():item() then return 0 end
  if not found:all():item() then fashion.quit(("%s is not there for every rank"):format(path)) end
  local saved = tide.checkpoint.load(path, {}, { partial = true })
  if saved.settings ~= settings then
    fashion.quit(("%s is of a run with %s, not %s"):format(path, saved.settings, settings))
  end
  tide.checkpoint.load(path, parts)
  say(("Going on from %s, after epoch %d"):format(path, saved.epoch))
  return saved.epoch
end

---@param name string
---@return tide.Tensor losses of each step
local function train(name)
  local epochs, seed = options.epochs or training.MODELS[name].epochs, options.seed or 1
  tide.seed(seed)
  local model = training.MODELS[name].make():to(options.device)
  local step, optimizer, schedule = training.prepare(model, epochs * #batches)
  local losses = tide.zeros({ epochs, #batches }, { device = options.device })
  local parts = { model = model, optimizer = optimizer, schedule = schedule, losses = losses }
  local path = options.checkpoints and ("%s/%s.safetensors"):format(options.checkpoints, name)
  local settings = ("%d epochs, %d images and seed %d"):format(epochs, #train_set[2], seed)
  local compiled_step = is_alone and tide.compile(step) or step
  say(model)

  for epoch = resume(path, parts, settings) + 1, epochs do
    local bar = is_first and tide.progress(batches, ("%s %d/%d"):format(name, epoch, epochs))
    local start, count = tide.clock(), 0
    for pixels, labels in bar or batches do
      local loss = compiled_step(pixels, labels)
      count = count + 1
      losses[{ epoch, count }] = loss
      if bar then bar:set_postfix { loss = loss } end
    end
    local mean_loss, seconds = losses[epoch]:mean():item(), tide.clock() - start
    say(("epoch %d: loss %.4f, test accuracy %.2f%%, %.1f s, peak %.0f MB"):format(epoch, mean_loss,
      100 * test_accuracy(model), seconds, tide.memory(options.device).peak / 1e6))
    if path and is_first then tide.checkpoint.save(path, parts, { values = { epoch = epoch, settings = settings } }) end
  end
  say(("%s: test accuracy %.2f%%\n"):format(name, 100 * test_accuracy(model)))
  return losses:flatten()
end

local names, epochs, curves = options.model and { options.model } or { "mlp", "cnn" }, {}, {}
local window = math.ceil(#batches / 20)
for i, name in ipairs(names) do
  curves[i] = train(name):unfold(1, window, window):mean(2)
  epochs[i] = tide.range(#curves[i]) * (window / #batches)
end
if is_first then
  tide.plot.line(epochs, curves, { title = "Training loss", xlabel = "epoch", labels = names, file = options.plot })
end
