-- Says what is in a picture, with a ResNet (He, Zhang, Ren and Sun, 2015) from the weights that timm publishes.
-- usage: scripts/run scripts/models/resnet.lua [--model FOLDER|NAME] [--device NAME] [--top COUNT] PICTURE...
-- needs the Debian packages: lua-argparse lua-cjson
local here = debug.getinfo(1, "S").source:match "^@(.*)[/\\]" or "."
package.path = here .. "/?.lua;" .. package.path
local tide = require "tide"
local command = require "pretrained.command"
local hub = require "pretrained.hub"
local image = require "pretrained.image"

-- Each layer takes its weights, and is then a function of [batch, channels, height, width].

---A convolution and the batch norm after it. Once trained, that only scales and shifts each filter, so it is folded in.
local function convolution(take, name, norm, inputs, outputs, side, stride)
  local function statistic(key) return take(norm .. "." .. key, { outputs }) end
  local scale = statistic "weight" / (statistic "running_var" + 1e-5):sqrt()
  local bias = statistic "bias" - statistic "running_mean" * scale
  local weight = take(name .. ".weight", { outputs, inputs, side, side }):mul_(scale:reshape(-1, 1, 1, 1))
  return function(x) return tide.conv2d(x, weight, bias, { stride = stride, padding = (side - 1) / 2 }) end
end

-- The convolutions of a residual block: each one's filters, side and stride.
local function basic(width, stride) return { { width, 3, stride }, { width, 3, 1 } } end
local function bottleneck(width, stride) return { { width, 1, 1 }, { width, 3, stride }, { 4 * width, 1, 1 } } end

---The kind of block, and how many there are in each of the four stages.
local ARCHITECTURES = {
  resnet18 = { block = basic, 2, 2, 2, 2 },
  resnet34 = { block = basic, 3, 4, 6, 3 },
  resnet50 = { block = bottleneck, 3, 4, 6, 3 },
  resnet101 = { block = bottleneck, 3, 4, 23, 3 },
  resnet152 = { block = bottleneck, 3, 8, 36, 3 },
}

---@return function layer
---@return integer channels that it gives
local function residual(take, name, inputs, shapes, stride)
  local layers, channels = {}, inputs
  for i, shape in ipairs(shapes) do
    layers[i] = convolution(take, name .. ".conv" .. i, name .. ".bn" .. i, channels, shape[1], shape[2], shape[3])
    channels = shape[1]
  end
  local shortcut = (stride > 1 or channels ~= inputs) and
    convolution(take, name .. ".downsample.0", name .. ".downsample.1", inputs, channels, 1, stride)
  return function(x)
    local y = layers[1](x)
    for i = 2, #layers do
      y = layers[i](y:relu())
    end
    return (y + (shortcut and shortcut(x) or x)):relu()
  end, channels
end

---Gives the function from a batch of images to their logits.
local function network(take, architecture, classes)
  local stem, blocks, channels = convolution(take, "conv1", "bn1", 3, 64, 7, 2), {}, 64
  for stage, count in ipairs(architecture) do
    for i = 1, count do
      local name, stride = ("layer%d.%d"):format(stage, i - 1), stage > 1 and i == 1 and 2 or 1
      local shapes = architecture.block(math.floor(32 * 2 ^ stage), stride)
      blocks[#blocks + 1], channels = residual(take, name, channels, shapes, stride)
    end
  end
  local weight, bias = take("fc.weight", { classes, channels }), take("fc.bias", { classes })
  return tide.compile(function(images)
    local x = tide.max_pool2d(stem(images), 3, { stride = 2, padding = 1 }):relu()
    for _, block in ipairs(blocks) do
      x = block(x)
    end
    return x:mean { 3, 4 }:matmul(weight.T) + bias
  end)
end

---A model that was tuned to other classes lists them. One with a thousand and no list has ImageNet's.
local function class_names(config, classes)
  local names = config.label_names or {}
  if #names == 0 and classes == 1000 then
    for name in hub.read(here .. "/pretrained/imagenet.txt"):gmatch "\n([^#\r\n]+)" do
      names[#names + 1] = name
    end
  end
  for class = #names + 1, classes do
    names[class] = "class " .. class
  end
  return names
end

local resnet = {}

---@param source string a folder, or a model's name
---@param device string?
---@return { prepare: (fun(pixels: tide.Tensor): tide.Tensor), forward: tide.Compiled, names: string[] }
function resnet.load(source, device)
  local folder = hub.find(source, { "config.json", "model.safetensors" })
  local config = hub.config(folder)
  local architecture = ARCHITECTURES[config.architecture]
  if not architecture then
    error(("config.json has architecture = %s; choose timm's resnet18, 34, 50, 101 or 152, such as " ..
      "timm/resnet18.a1_in1k"):format(tostring(config.architecture)), 0)
  end
  local classes, prepare = hub.size(config, "num_classes"), image.preparer(config.pretrained_cfg or {})
  return {
    prepare = function(pixels) return prepare(pixels):to(device or "cpu") end,
    forward = hub.build(folder, { device = device }, function(take) return network(take, architecture, classes) end),
    names = class_names(config, classes),
  }
end

command.run(function()
  local parser = command.parser("Says what is in pictures, with a ResNet.", "timm/resnet18.a1_in1k")
  parser:argument("pictures", "JPEG or PNG files."):args "+"
  parser:option("--top", "How many classes to list.", "5", command.count(1))
  local options = parser:parse()
  local model = resnet.load(options.model, options.device)
  for _, path in ipairs(options.pictures) do
    local is_picture = path:lower():find "%.png$" or path:lower():find "%.jpe?g$"
    if not is_picture then error(("%s is not named as a JPEG or a PNG is; convert or rename it"):format(path), 0) end
    local images = tide.scope(function() return model.prepare(tide.load(path)):unsqueeze(1) end)
    tide.empty_cache() -- the network has no use for blocks of the picture's sizes
    local logits = model.forward(images)[1]
    images:free()
    local chances, classes = logits:softmax(1):topk(math.min(options.top, #logits))
    command.write(path, "\n")
    for i = 1, #classes do
      command.write(("%6.2f%%  %s\n"):format(100 * chances:get(i), model.names[classes:get(i)]))
    end
  end
end)

return resnet
