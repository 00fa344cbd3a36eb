-- The principal components of the Fashion-MNIST training images: how much they explain, and what a few of them keep.
-- usage: scripts/run scripts/experiments/pca.lua [--device NAME] [--images COUNT] [FOLDER]
package.path = (arg[0]:match "^(.*)/" or ".") .. "/?.lua;" .. package.path
local tide = require "tide"
local fashion = require "fashion"

local unpack = table.unpack or rawget(_G, "unpack")

local KEPT, SHOWN = 50, { { 1, 5 } }

local images, classes = fashion.load(arg)
local start = tide.clock()
local mean = images:mean(1)
local centred = images - mean

-- eigh gives the smallest first, and either sign: each component is turned so that its largest pixel is positive.
local variances, vectors = tide.linalg.eigh(centred.T:matmul(centred) / (#images - 1))
local components = vectors.T:flip(1)[{ { 1, KEPT } }]
components = components * components:gather(2, components:abs():argmax(2, { keepdim = true })):sign()
variances = variances:flip(1):clamp(0)

print(("%d images, with a total variance of %.3f"):format(#images, variances:sum():item()))
print(("the first components have %.3f, %.3f, %.3f, %.3f and %.3f"):format(unpack(variances[SHOWN]:totable())))
fashion.draw(components[SHOWN])

local explained = variances:cumsum() / variances:sum()
for _, share in ipairs { 0.5, 0.8, 0.9, 0.95 } do
  print(("%.0f%% of the variance takes %d components"):format(100 * share, explained:searchsorted(share):item()))
end

local scores = centred:matmul(components.T)
local rebuilt = scores:matmul(components):add_(mean)
local errors = (rebuilt - images):square_():mean(2):sqrt()
local middle, high = unpack(errors:quantile { 0.5, 0.99 }:totable())
print(("\nrebuilt from %d, an image's RMS error has median %.4f and 99th percentile %.4f"):format(KEPT, middle, high))
local worst = select(2, errors:topk(5))
print(("the worst are numbers %s"):format(table.concat(worst:totable(), " ")))
fashion.draw(images[worst])
fashion.draw(rebuilt[worst])

print "\nmedian score on the first two components"
for class, name in ipairs(fashion.CLASSES) do
  local medians = scores[{ classes:eq(class), { 1, 2 } }]:median(1)
  print(("  %-12s %6.2f %6.2f"):format(name, medians:get(1), medians:get(2)))
end
print(("\nall this took %.0f ms, after loading"):format((tide.clock() - start) * 1e3))
