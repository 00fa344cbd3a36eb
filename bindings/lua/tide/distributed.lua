-- tide.distributed: collectives among the processes that mpirun starts. Without mpirun it is a world of one.
local tide = require "tide"
local buckets = require "tide.private.buckets"
local collective = require "tide.private.collective"
local errors = require "tide.private.errors"
local moves = require "tide.private.moves"
local read = require "tide.private.arguments".read

local world = require "tide.private.native".world
local rank, size = collective.rank, collective.size

---@class tide.distributed
local distributed = {}

---@param x tide.Tensor
---@return string
local function form_of(x) return x.dtype .. " " .. errors.shape_of(x) end

---@param name string
---@param what string
---@param x any
local function require_destination(name, what, x)
  if not tide.is_tensor(x) then errors.fail(name, "%s must be a tensor, not %s", what, errors.describe(x)) end
  local fault = world.why_unwritable(x)
  if fault then errors.fail(name, "%s", fault) end
end

---@param tensors tide.Tensor[]
---@return tide.Bucket[]
local function plan(tensors) return size > 1 and buckets.plan(tensors, size) or {} end

---Each rank combines one part of the bucket for all, so that every rank ends with the same bits. MPI's own reductions
---have no 16-bit floats, and their maximum may lose a NaN.
---@param bucket tide.Bucket
---@param combine fun(rows: tide.Tensor): tide.Tensor of a row from each rank
local function reduce(bucket, combine)
  local count = math.ceil(bucket.count / size) * size
  local rows, dealt = bucket.buffer:narrow(1, 1, count):reshape(size, -1), bucket.spare:narrow(1, 1, count)
  world.deal(rows, dealt)
  rows[rank] = combine(dealt:reshape(size, -1))
  world.gather(rows)
  buckets.unpack(bucket)
end

---This process's rank. Ranks count from 1, so a rank is also an index into what `all_gather` gives.
---@return integer
function distributed.get_rank() return rank end

---The number of ranks.
---@return integer
function distributed.get_world_size() return size end

---This process's place, from 1, among the ranks on its machine.
---@return integer
function distributed.get_local_rank() return collective.local_rank end

local function prepare_barrier(...)
  read("barrier", "", ...)
  return ""
end

---Waits until every rank has called it.
---@param ... nil
function distributed.barrier(...) collective.run("barrier", prepare_barrier, ...) end

---The entries of a table in an order that every rank shares, and a line about each.
---@param given any
---@return tide.Tensor[]
---@return string[]
local function list_entries(given)
  if type(given) ~= "table" or getmetatable(given) then
    require_destination("broadcast", "the input", given)
    return { given }, { form_of(given) }
  end
  local lines, by_line, tensors = {}, {}, {}
  for key, x in pairs(given) do
    local label = type(key) == "string" and ("entry %q"):format(key) or "entry " .. tostring(key)
    require_destination("broadcast", label, x)
    lines[#lines + 1] = label .. " of " .. form_of(x)
    by_line[lines[#lines]] = x
  end
  table.sort(lines)
  for i, line in ipairs(lines) do
    tensors[i] = by_line[line]
  end
  return tensors, lines
end

local function prepare_broadcast(...)
  local a = read("broadcast", "tensors: as_is, src: integer = 1", ...)
  if a.src < 1 or a.src > size then
    errors.fail("broadcast", "src is %d, but ranks count from 1 and there are %d", a.src, size)
  end
  local tensors, lines = list_entries(a.tensors)
  local list = plan(tensors)
  return ("src %d\n%s"):format(a.src, table.concat(lines, "\n")), function()
    for _, bucket in ipairs(list) do
      if rank == a.src then buckets.pack(bucket) end
      world.broadcast(bucket.buffer:narrow(1, 1, bucket.count), a.src)
      if rank ~= a.src then buckets.unpack(bucket) end
    end
  end
end

---Overwrites a tensor, or a table of them such as a state dict, with that of rank `src`, by default 1.
---@generic T
---@param tensors T
---@param ... any `src`
---@return T tensors
function distributed.broadcast(tensors, ...)
  collective.run("broadcast", prepare_broadcast, tensors, ...)
  return tensors
end

local function prepare_all_reduce(...)
  local a = read("all_reduce", "tensor: as_is, op: sum|mean|min|max|prod = sum", ...)
  local x, op = a.tensor, tide[a.op]
  require_destination("all_reduce", "the input", x)
  if a.op == "mean" and not x.dtype:find "float" then
    errors.fail("all_reduce", "a mean cannot be written into %s; convert it first, as in x:to \"float32\"", x.dtype)
  end
  local list = plan { x }
  return ("op '%s'\n%s"):format(a.op, form_of(x)), function()
    for _, bucket in ipairs(list) do
      buckets.pack(bucket)
      tide.scope(reduce, bucket, function(rows) return op(rows, 1):to(x.dtype) end)
    end
  end
end

---Overwrites a tensor with the sum over all ranks, or with their "mean", "min", "max" or "prod".
---@param tensor tide.Tensor
---@param ... any `op`
---@return tide.Tensor tensor
function distributed.all_reduce(tensor, ...)
  collective.run("all_reduce", prepare_all_reduce, tensor, ...)
  return tensor
end

local function prepare_all_gather(given, ...)
  local x = read("all_gather", "tensor: tensor", type(given) == "boolean" and tide.tensor(given) or given, ...).tensor
  local list, shape = plan { x }, x.shape
  table.insert(shape, 1, size)
  local result = tide.empty(shape, { dtype = x.dtype, device = x.device })
  local room = list[1] and tide.empty({ size * #list[1].buffer }, { dtype = x.dtype })
  if size == 1 then result[1] = x end
  return form_of(x), function()
    local first = 1
    for _, bucket in ipairs(list) do
      local rows = room:narrow(1, 1, size * bucket.count):reshape(size, -1)
      buckets.pack(bucket)
      rows[rank] = bucket.buffer:narrow(1, 1, bucket.count)
      world.gather(rows)
      result:reshape(size, -1):narrow(2, first, bucket.count):copy_(rows)
      first = first + bucket.count
    end
  end, result
end

---Stacks every rank's tensor along a new first dim.
---@type fun(tensor: any): tide.Tensor
function distributed.all_gather(...) return collective.run("all_gather", prepare_all_gather, ...) end

---@param given any
---@return tide.Tensor[]
local function list_parameters(given)
  local list, parameters = errors.is_module(given) and given:parameters() or given, {}
  if type(list) ~= "table" or getmetatable(list) or #list == 0 and next(list) ~= nil then
    errors.fail("average_gradients", "it takes a model, or a list of tensors, not %s", errors.describe(given))
  end
  for i, parameter in ipairs(list) do
    parameters[i] = moves.latest(parameter)
    if not (tide.is_tensor(parameter) and parameter.dtype:find "float") then
      errors.fail("average_gradients", "parameter %d is %s, not a float tensor", i, errors.describe(parameter))
    end
  end
  return parameters
end

---Finds each rank's weight, and which parameters have a gradient on a rank whose weight is above 0.
local function prepare_survey(...)
  local a = read("average_gradients", "parameters: as_is; weight: amount = 1", ...)
  local parameters, lines, facts = list_parameters(a.parameters), {}, { a.weight }
  for i, parameter in ipairs(parameters) do
    lines[i] = ("parameter %d of %s"):format(i, form_of(parameter))
    facts[i + 1] = parameter.grad and a.weight > 0 and 1 or 0
  end
  local _, exchange, survey = prepare_all_gather(tide.tensor(facts, { dtype = "float64" }))
  return table.concat(lines, "\n"), exchange, survey
end

local function prepare_average(given, survey)
  local weights, is_wanted, grads, zeros = survey:narrow(2, 1, 1), survey:any(1):totable(), {}, {}
  if not is_wanted[1] then errors.fail("average_gradients", "every rank's weight is 0") end
  for i, parameter in ipairs(list_parameters(given)) do
    if is_wanted[i + 1] then
      zeros[parameter] = not parameter.grad and tide.zeros_like(parameter) or nil
      grads[#grads + 1] = parameter.grad or zeros[parameter]
      require_destination("average_gradients", "a gradient", grads[#grads])
    end
  end
  local list, shares, counts = plan(grads), weights / weights:sum(), weights:get(rank, 1) > 0
  local function combine(rows) return (rows * shares:to(rows.dtype == "float64" and "float64" or "float32")):sum(1) end
  return "the gradients", function()
    for _, bucket in ipairs(list) do
      if counts then buckets.pack(bucket) else bucket.buffer:zero_() end -- 0 times NaN would be NaN
      tide.scope(reduce, bucket, combine)
    end
    for parameter, grad in pairs(zeros) do
      parameter.grad = grad
    end
  end
end

---Replaces each gradient by its mean over the ranks. A gradient that is nil counts as 0, unless it is nil on all.
---@param parameters tide.Module|tide.Tensor[]
---@param ... any `{ weight }`: how much this rank counts, such as the rows in its batch
function distributed.average_gradients(parameters, ...)
  local survey = collective.run("average_gradients", prepare_survey, parameters, ...)
  collective.run("average_gradients", prepare_average, parameters, survey)
  survey:free()
end

return errors.refuse_unknown(distributed, "tide.distributed")
