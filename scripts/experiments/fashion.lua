-- What the experiments on Fashion-MNIST (Xiao, Rasul and Vollgraf, Zalando Research, 2017) share: their command line,
-- the training set, and a way to look at images. The default data is the Debian package dataset-fashion-mnist.
local tide = require "tide"

local SHADES, SIDE = " .:-=+*#%@", 28

local fashion = {}

fashion.CLASSES =
{ "T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot" }

---@param message string
local function quit(message)
  io.stderr:write(message, "\n")
  os.exit(1)
end

---@param words string[]
---@return { folder: string, device: string, images: integer? }
local function parse(words)
  local options, i = { folder = "/usr/share/datasets/fashion-mnist", device = "cpu" }, 1
  while words[i] do
    local count = math.tointeger(tonumber(words[i + 1]) or 0) or 0
    if words[i] == "--device" and words[i + 1] then
      options.device, i = words[i + 1], i + 2
    elseif words[i] == "--images" and count >= 100 then
      options.images, i = count, i + 2
    elseif not words[i]:find "^%-" then
      options.folder, i = words[i], i + 1
    else
      quit(("usage: %s [--device NAME] [--images COUNT, at least 100] [FOLDER]"):format(words[0]))
    end
  end
  return options
end

---@param path string without the .gz that it may have
---@return tide.Tensor
local function load(path)
  local packed <close>, plain = io.open(path .. ".gz"), io.open(path)
  if plain then plain:close() end
  if not packed and not plain then
    quit(("There is no %s[.gz]. Install Debian's dataset-fashion-mnist, or give its folder."):format(path))
  end
  return tide.load(packed and path .. ".gz" or path)
end

---Loads the training set that a command line asks for, onto its device.
---@param words string[]
---@return tide.Tensor images one to a row, from 0 to 1
---@return tide.Tensor classes from 1
function fashion.load(words)
  local options = parse(words)
  local pixels = load(options.folder .. "/train-images-idx3-ubyte")
  local labels = load(options.folder .. "/train-labels-idx1-ubyte")
  local first = { { 1, math.min(options.images or #pixels, #pixels) } }
  return pixels[first]:flatten(2):to(options.device) / 255, labels[first]:to(options.device):to "int64" + 1
end

---Draws images side by side at half their size, each scaled to its own range.
---@param images tide.Tensor one to a row
function fashion.draw(images)
  local small = images:reshape(-1, SIDE // 4, 4, SIDE // 2, 2):mean { 3, 5 }
  small = small - small:min { 2, 3, keepdim = true }
  local levels = (small / small:max { 2, 3, keepdim = true } * (#SHADES - 1)):round():to "int64" + 1
  for _, row in ipairs(levels:pad({ 2, 0 }, { value = 1 }):transpose(1, 2):flatten(2):totable()) do
    for _, level in ipairs(row) do
      io.write(SHADES:sub(level, level))
    end
    io.write "\n"
  end
end

return fashion
