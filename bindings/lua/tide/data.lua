-- tide.data: walking through a data set in batches.
local tide = require "tide"
local errors = require "tide.private.errors"
local read = require "tide.private.arguments".read

local unpack = table.unpack or rawget(_G, "unpack")

---@class tide.data
local data = {}

local function count_rows(tensors)
  local rows, entries = nil, 0
  for key, x in pairs(tensors) do
    entries = entries + 1
    if not tide.is_tensor(x) or x.ndim == 0 then
      errors.fail("batches", "entry %s is %s, not a tensor with rows", errors.describe(key), errors.describe(x))
    end
    if rows and #x ~= rows then
      errors.fail("batches", "the tensors have %d and %d rows, but need the same", rows, #x)
    end
    rows = #x
  end
  if entries == 0 then errors.fail("batches", "it needs a tensor, or a table of them") end
  return rows, entries == #tensors
end

local Batches = { __name = "batches" }

function Batches:__len() return (self.drop_last and math.floor or math.ceil)(self.rows / self.batch_size) end

function Batches:__tostring() return ("batches(%d rows, %d at a time)"):format(self.rows, self.batch_size) end

local function take(self)
  local before, batch = self.taken * self.batch_size, {}
  local range = { { before + self.rank, math.min(before + self.batch_size, self.rows), self.ranks } }
  local rows = self.order and self.order[range]
  for key, x in pairs(self.tensors) do
    local index = rows and rows.device ~= x.device and rows:to(x.device) or rows
    local part = index and x:index_select(1, index) or x[range]
    batch[key] = self.device and part:to(self.device) or part
  end
  if rows then rows:free() end -- it would keep the whole order
  self.taken = self.taken + 1
  return batch
end

---An order has outlived many collections, so a generational collector would be slow to take it.
local function end_pass(self)
  if self.order then self.order:free() end
  self.order, self.taken = nil, nil
end

---A `for` loop calls this with two nils at first, and that starts a new pass. So does a call after the last batch.
function Batches:__call(...)
  if not self.taken or select("#", ...) == 2 and select(2, ...) == nil then
    end_pass(self)
    local options = { generator = self.generator, device = select(2, next(self.tensors)).device }
    self.order, self.taken = self.shuffle and tide.keep(tide.randperm(self.rows, options)), 0
    if self.order and self.distributed then tide.distributed.broadcast(self.order) end -- their seeds may differ
  end
  if self.taken == Batches.__len(self) then
    end_pass(self)
    return nil
  end
  if self.is_list then return unpack(take(self)) end
  return take(self)
end

---LuaJIT asks only a userdata for its length.
local function measurable(batches)
  local new_proxy = rawget(_G, "newproxy")
  if not new_proxy then return batches end
  local proxy = new_proxy(true)
  local events = getmetatable(proxy)
  events.__index, events.__newindex = batches, batches
  function events.__len() return Batches.__len(batches) end

  function events.__tostring() return tostring(batches) end

  function events.__call(_, ...) return batches(...) end

  return proxy
end

---An iterator over the rows of some tensors, `batch_size` at a time: `for x, y in batches({ x, y }, 64) do`. A table
---of tensors by name gives such a table at each turn. `#` gives the number of batches, and each loop shuffles anew.
---With `distributed`, the rows of each batch are dealt out to the ranks, and this gives the rank's own.
---@param tensors any a tensor, or a table of them
---@param ... any `batch_size`, and `{ shuffle, drop_last, generator, device, distributed }`
---@return fun(): any, any
function data.batches(tensors, ...)
  if tide.is_tensor(tensors) then tensors = { tensors } end
  if type(tensors) ~= "table" then
    errors.fail("batches", "it takes a table of tensors first, not %s", errors.describe(tensors))
  end
  local self = read("batches", "batch_size: count; shuffle: boolean = false, drop_last: boolean = false, " ..
    "generator: generator?, device: string?, distributed: boolean = false", ...)
  self.rank, self.ranks = 1, 1
  if self.distributed then self.rank, self.ranks = tide.distributed.get_rank(), tide.distributed.get_world_size() end
  self.tensors, self.rows, self.is_list = tensors, count_rows(tensors)
  return measurable(setmetatable(self, Batches)) --[[@as function]]
end

return errors.refuse_unknown(data, "tide.data")
