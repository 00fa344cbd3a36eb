-- Statistics of the 60,000 Fashion-MNIST training images (Xiao, Rasul and Vollgraf, Zalando Research, 2017):
-- overall, per pixel and per class. Then a standardised copy, with its outliers replaced.
-- usage: scripts/run scripts/experiments/image_stats.lua [FOLDER]
-- default data: the Debian package dataset-fashion-mnist
local tide = require "tide"

local CLASSES =
{ "T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot" }
local SHADES, OUTLIER = " .:-=+*#%@", 4

local folder = arg[1] or "/usr/share/datasets/fashion-mnist"

---Loads one of the data set's files, gzipped or not.
---@param name string
---@return tide.Tensor
local function load(name)
  for _, ending in ipairs { ".gz", "" } do
    local path = folder .. "/" .. name .. ending
    local file = io.open(path)
    if file then
      file:close()
      return tide.load(path)
    end
  end
  io.stderr:write(("%s has no %s or %s.gz.\n"):format(folder, name, name))
  io.stderr:write "Install Debian's dataset-fashion-mnist, or give the folder that holds the data set.\n"
  os.exit(1)
end

---Draws images side by side, each scaled to its own brightest pixel. Characters are tall, so every other row will do.
---@param ... tide.Tensor
local function draw(...)
  local images = tide.stack({ ... }, 2)[{ { 1, -1, 2 } }]
  local levels = (images / images:max { 1, 3, keepdim = true } * (#SHADES - 1)):round():to "int64" + 1
  for _, row in levels:rows() do
    for _, image in ipairs(row:totable()) do
      io.write "  "
      for _, level in ipairs(image) do
        io.write(SHADES:sub(level, level))
      end
    end
    io.write "\n"
  end
end

local pixels, labels = load "train-images-idx3-ubyte", load "train-labels-idx1-ubyte"
assert(pixels.ndim == 3 and labels.ndim == 1 and #pixels == #labels, "the folder's images and labels do not match")
local start = tide.clock()
local images = pixels / 255
print(("%d images of %d x %d"):format(#images, images:size(2), images:size(3)))

local variance, mean = images:var_mean()
print(("overall: mean %.4f, deviation %.4f"):format(mean:item(), variance:sqrt():item()))

local pixel_variance, pixel_mean = images:var_mean(1)
local pixel_deviation = pixel_variance:sqrt()
print(
  ("\nper pixel: mean %.4f to %.4f (left), deviation %.4f to %.4f (right)"):format(
    pixel_mean:min():item(),
    pixel_mean:max():item(),
    pixel_deviation:min():item(),
    pixel_deviation:max():item()
  )
)
draw(pixel_mean, pixel_deviation)

-- A class's variance is the mean variance within its images plus the variance of their means.
local image_variance, image_mean = images:var_mean { 2, 3, unbiased = false }
local member = labels:eq(tide.range(0, #CLASSES - 1):unsqueeze(2))
local means = tide.where(member, image_mean, 0 / 0)
local class_variance = tide.where(member, image_variance, 0 / 0):nanmean(2) + means:nanvar(2, { unbiased = false })
local class_count, class_mean, class_deviation = member:sum(2), means:nanmean(2), class_variance:sqrt()
print "\nper class:     images    mean  deviation"
for class, name in ipairs(CLASSES) do
  print(
    ("  %-12s %6d  %.4f     %.4f"):format(
      name,
      class_count:get(class),
      class_mean:get(class),
      class_deviation:get(class)
    )
  )
end

-- A pixel that never varies would give 0 / 0.
local standard = (images - pixel_mean):div_(tide.where(pixel_deviation:gt(0), pixel_deviation, 1))
local outlier = standard:abs():gt(OUTLIER)
local cleaned = tide.where(outlier, 0, standard)
print(
  ("\nstandardised per pixel: mean %.4f, deviation %.4f, largest %.1f"):format(
    standard:mean():abs():item(),
    standard:std():item(),
    standard:max():item()
  )
)
print(
  ("with %d values beyond %d deviations replaced by 0: mean %.4f, deviation %.4f, largest %.1f"):format(
    outlier:count_nonzero():item(),
    OUTLIER,
    cleaned:mean():item(),
    cleaned:std():item(),
    cleaned:max():item()
  )
)
print(("\nall this took %.0f ms, after loading"):format((tide.clock() - start) * 1e3))
