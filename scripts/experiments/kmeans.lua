-- k-means on the Fashion-MNIST training images: a k-means++ start, Lloyd's steps, and the classes in each cluster.
-- usage: scripts/run scripts/experiments/kmeans.lua [--device NAME] [--images COUNT] [FOLDER]
package.path = (arg[0]:match "^(.*)/" or ".") .. "/?.lua;" .. package.path
local tide = require "tide"
local fashion = require "fashion"

local CLUSTERS, MOST_STEPS = 10, 100

---Draws each next image with a chance that goes by its squared distance from the nearest one so far.
---@param images tide.Tensor
---@return tide.Tensor positions
local function choose_starts(images)
  local starts = { tide.randint(1, #images, { 1, device = images.device }) }
  local nearest = tide.tensor(math.huge)
  for i = 2, CLUSTERS do
    nearest = nearest:minimum(images:cdist(images[starts[i - 1]]):squeeze(2))
    starts[i] = nearest:square():multinomial(1)
  end
  return tide.cat(starts)
end

---An image's own length is the same for every centre, so the rest of the squared distance decides.
---@param images tide.Tensor
---@param centres tide.Tensor
---@return tide.Tensor clusters
local function assign(images, centres) return (centres:square():sum(2) - 2 * images:matmul(centres.T)):argmin(2) end

---Moves each centre to the mean of its images. One that has none stays.
---@param images tide.Tensor
---@param clusters tide.Tensor
---@param centres tide.Tensor
---@return tide.Tensor
local function recentre(images, clusters, centres)
  local sizes = clusters:bincount { size = CLUSTERS }:unsqueeze(2)
  return tide.where(sizes:gt(0), tide.zeros_like(centres):index_add_(1, clusters, images) / sizes, centres)
end

local images, classes = fashion.load(arg)
local start = tide.clock()
tide.seed(1)
local starts = choose_starts(images)
print(("%d images, starting from numbers %s"):format(#images, table.concat(starts:totable(), " ")))

local centres, steps = images[starts], 0
local clusters = assign(images, centres)
repeat
  local before = clusters
  centres, steps = recentre(images, clusters, centres), steps + 1
  clusters = assign(images, centres)
until clusters:equal(before) or steps == MOST_STEPS
local spread = centres[clusters]:sub_(images):square_():sum(2):mean():item()
print(("after %d steps the mean squared distance to a centre is %.4f"):format(steps, spread))

local pairings = (clusters - 1) * #fashion.CLASSES + classes
local members = pairings:bincount { size = CLUSTERS * #fashion.CLASSES }:reshape(CLUSTERS, -1)
local most, commonest = members:topk(1)
local sizes, by_size = members:sum(2):sort { descending = true }
print "\nimages  commonest class"
for place, cluster in ipairs(by_size:totable()) do
  local size, name = sizes:get(place), fashion.CLASSES[commonest:get(cluster, 1)]
  print(("%6d  %-12s %3.0f%%"):format(size, name, 100 * most:get(cluster, 1) / math.max(size, 1)))
end
print(("purity %.4f\n"):format(most:sum():item() / #images))
for _, some in ipairs(centres[by_size]:split(5)) do
  fashion.draw(some)
end
print(("\nall this took %.0f ms, after loading"):format((tide.clock() - start) * 1e3))
