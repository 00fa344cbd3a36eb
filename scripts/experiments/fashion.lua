-- What the experiments on Fashion-MNIST (Xiao, Rasul and Vollgraf, Zalando Research, 2017) share: their command line,
-- the data, and a way to look at images. The default data is the Debian package dataset-fashion-mnist.
local tide = require "tide"

local SHADES, SIDE = " .:-=+*#%@", 28

local fashion = {}

fashion.CLASSES =
{ "T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot" }

---@param message string
function fashion.quit(message)
  io.stderr:write(message, "\n")
  os.exit(1)
end

---@param least integer
---@return fun(word: string): integer?
function fashion.integer_from(least)
  return function(word)
    local number = tonumber(word)
    return number and number % 1 == 0 and number >= least and number < 2 ^ 53 and math.floor(number) or nil
  end
end

---@param words string[]
---@param more table[]? the script's own flags: each a name, what follows it, and a reader that may give nil
---@return { folder: string, device: string, images: integer?, [string]: any }
function fashion.parse(words, more)
  local flags = { { "device", "NAME", tostring }, { "images", "COUNT, at least 100", fashion.integer_from(100) } }
  local options, readers, usage, i = { folder = "/usr/share/datasets/fashion-mnist", device = "cpu" }, {}, words[0], 1
  for _, flag in ipairs(table.move(more or {}, 1, #(more or {}), #flags + 1, flags)) do
    readers["--" .. flag[1]], usage = flag[3], ("%s [--%s %s]"):format(usage, flag[1], flag[2])
  end
  while words[i] do
    local value = readers[words[i]] and words[i + 1] and readers[words[i]](words[i + 1])
    if value then
      options[words[i]:sub(3)], i = value, i + 2
    elseif not words[i]:find "^%-" then
      options.folder, i = words[i], i + 1
    else
      local fault = readers[words[i]] and ("%s cannot be '%s'\n"):format(words[i], words[i + 1] or "") or ""
      fashion.quit(("%susage: %s [FOLDER]"):format(fault, usage))
    end
  end
  return options
end

---@param path string without the .gz that it may have
---@return tide.Tensor
local function load(path)
  local packed, plain = io.open(path .. ".gz"), io.open(path)
  if packed then packed:close() end
  if plain then plain:close() end
  if not packed and not plain then
    fashion.quit(("There is no %s[.gz]. Install Debian's dataset-fashion-mnist, or give its folder."):format(path))
  end
  return tide.load(packed and path .. ".gz" or path)
end

---Loads as much of a set as the options ask for, onto their device.
---@param options table as `parse` gives them
---@param set "train"|"t10k"
---@return tide.Tensor pixels [count, 28, 28] of uint8
---@return tide.Tensor classes from 1
function fashion.read(options, set)
  local pixels = load(("%s/%s-images-idx3-ubyte"):format(options.folder, set))
  local labels = load(("%s/%s-labels-idx1-ubyte"):format(options.folder, set))
  local first = { { 1, math.min(options.images or #pixels, #pixels) } }
  return pixels[first]:to(options.device), labels[first]:to(options.device):to "int64" + 1
end

---Loads the training set that a command line asks for.
---@param words string[]
---@return tide.Tensor images one to a row, from 0 to 1
---@return tide.Tensor classes from 1
function fashion.load(words)
  local pixels, classes = fashion.read(fashion.parse(words), "train")
  return pixels:flatten(2) / 255, classes
end

---Draws images side by side at half their size, each scaled to its own range.
---@param images tide.Tensor one to a row
function fashion.draw(images)
  local small = images:reshape(-1, SIDE / 4, 4, SIDE / 2, 2):mean { 3, 5 }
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
