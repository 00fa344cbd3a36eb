-- Tensors go between ranks in buckets: contiguous buffers on the CPU, which many small tensors share and a large one
-- fills many times. How they are cut depends on dtypes and shapes alone, so ranks may differ in layout and device.
local tide = require "tide"

local buckets = {}

---@class tide.Bucket
---@field pieces tide.Tensor[] views of the tensors, in row-major order
---@field count integer of their elements
---@field buffer tide.Tensor with room for them, and to round up to a multiple of the ranks
---@field spare tide.Tensor as large

-- Small enough to stay in cache, and far below the 2^31 bytes that MPI can count.
local BYTES_FOR_EACH_RANK, MOST_BYTES = 2 ^ 18, 2 ^ 25

---@param x tide.Tensor
---@param room integer
---@param take fun(piece: tide.Tensor, count: integer)
local function cut(x, room, take)
  local count = x:numel()
  if count <= room then return count > 0 and take(x, count) end
  local step = math.floor(room / (count / #x))
  for first = 1, #x, math.max(step, 1) do
    cut(step > 0 and x:narrow(1, first, math.min(step, #x - first + 1)) or x[first], room, take)
  end
end

---@param dtype string
---@return integer
local function bytes_in(dtype) return math.floor(tonumber(dtype:match "%d+" or 8) / 8) end

---Allocates all that is needed to send some tensors.
---@param tensors tide.Tensor[]
---@param ranks integer
---@return tide.Bucket[]
function buckets.plan(tensors, ranks)
  local list, last, largest, buffers = {}, {}, {}, {}
  for _, x in ipairs(tensors) do
    local dtype = x.dtype
    local room = math.floor(math.min(BYTES_FOR_EACH_RANK * ranks, MOST_BYTES) / bytes_in(dtype))
    cut(x, room, function(piece, count)
      if not last[dtype] or last[dtype].count + count > room then
        last[dtype] = { pieces = {}, count = 0 }
        list[#list + 1] = last[dtype]
      end
      local bucket = last[dtype]
      bucket.pieces[#bucket.pieces + 1], bucket.count = piece, bucket.count + count
      largest[dtype] = math.max(largest[dtype] or 0, bucket.count)
    end)
  end
  for dtype, count in pairs(largest) do
    local buffer = tide.zeros({ count + ranks }, { dtype = dtype })
    buffers[dtype] = { buffer, tide.empty_like(buffer) }
  end
  for _, bucket in ipairs(list) do
    local pair = buffers[bucket.pieces[1].dtype]
    bucket.buffer, bucket.spare = pair[1], pair[2]
  end
  return list
end

---@param bucket tide.Bucket
---@param visit fun(piece: tide.Tensor, place: tide.Tensor)
local function each_piece(bucket, visit)
  local first = 1
  for _, piece in ipairs(bucket.pieces) do
    visit(piece, bucket.buffer:narrow(1, first, piece:numel()):reshape(piece.shape))
    first = first + piece:numel()
  end
end

---@param bucket tide.Bucket
function buckets.pack(bucket)
  each_piece(bucket, function(piece, place) place:copy_(piece) end)
end

---@param bucket tide.Bucket
function buckets.unpack(bucket) each_piece(bucket, tide.copy_) end

return buckets
