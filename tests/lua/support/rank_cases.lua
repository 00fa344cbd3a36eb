-- What every rank of a world checks together, for the suite on tide.distributed.
local lu = require "luaunit"
local tide = require "tide"
local arrays = require "support.arrays"
local check = require "support.check"
local device = require "support.device"
local dtypes = require "support.dtypes"

local dist = tide.distributed
local rank, size = dist.get_rank(), dist.get_world_size()
local TOTAL = size * (size + 1) / 2 -- of the ranks

-- Those in `among_several` mean nothing in a world of one.
local cases, among_several = {}, {}

local function add(a, b) return a + b end
local COMBINE = { sum = add, mean = add, min = math.min, max = math.max, prod = function(a, b) return a * b end }

--- Ranks differ in layout. The values are small, so that every dtype holds their sums and products.
local function share_of(someone, shape, dtype, turn)
  local layout = arrays.layout(arrays.layouts[(someone + turn) % 3 + 1], #shape)
  return arrays.make(shape, layout, dtype, function(i)
    if dtype == "bool" then return (i * someone + turn) % 3 > 0 end
    return (i * (someone + 1) + turn) % 5 - (dtype == "uint8" and 0 or 2)
  end)
end

local function numbers_of(someone, shape, dtype, turn)
  local _, elements = share_of(someone, shape, dtype, turn)
  return arrays.list(#elements, function(i) return elements[i] == true and 1 or elements[i] or 0 end)
end

local function each_form(visit)
  for turn, case in ipairs(device.cases({ dtypes.all, { {}, { 0 }, { 2, 0, 3 }, { 1 }, { 7 }, { 3, 4, 5 } } }, 6)) do
    visit(case[2], case[1], turn)
  end
end

function cases.all_reduce_combines_every_dtype_shape_and_layout()
  each_form(function(shape, dtype, turn)
    for _, op in ipairs { "sum", "min", "max", "prod", dtypes.is_float(dtype) and "mean" or nil } do
      local x, wanted = share_of(rank, shape, dtype, turn), numbers_of(1, shape, dtype, turn)
      for other = 2, size do
        for i, value in ipairs(numbers_of(other, shape, dtype, turn)) do
          wanted[i] = COMBINE[op](wanted[i], value)
        end
      end
      for i, value in ipairs(wanted) do
        wanted[i] = op == "mean" and value / size or dtype == "bool" and math.min(value, 1) or value
      end
      lu.assertIs(dist.all_reduce(x, op), x)
      check.lists(arrays.elements(x), wanted, op == "mean" and dtypes.facts[dtype].epsilon or 0, op .. " " .. dtype)
    end
  end)
end

function cases.broadcast_and_all_gather_move_every_dtype_shape_and_layout()
  each_form(function(shape, dtype, turn)
    local x, source = share_of(rank, shape, dtype, turn), turn % size + 1
    local all = dist.all_gather(x)
    check.form(all, dtype, { size, table.unpack(shape) })
    lu.assertEquals(all.device, device.name)
    for other = 1, size do
      check.lists(arrays.elements(all[other]), numbers_of(other, shape, dtype, turn))
    end
    lu.assertIs(dist.broadcast(x, source), x)
    check.lists(arrays.elements(x), numbers_of(source, shape, dtype, turn))
  end)
end

function cases.nan_wins_integers_wrap_and_halves_round_once()
  for _, op in ipairs { "min", "max" } do
    local x = device.tensor(arrays.list(size, function(i) return i == rank and 0 / 0 or 1 end))
    lu.assertTrue(dist.all_reduce(x, op):isnan():all():item())
  end
  check.tensor(dist.all_reduce(device.tensor(200, "uint8")), 200 * size % 256)
  check.tensor(dist.all_reduce(device.tensor(60000, "float16"), "mean"), 60000)
  -- Added one at a time in float16, each 1 would be lost.
  check.tensor(dist.all_reduce(device.tensor(rank == 1 and 2048 or 1, "float16")), size == 3 and 2050 or 2048)
end

function cases.a_tensor_may_fill_many_buckets()
  for _, shape in ipairs(device.scaled({ { 300007 }, { 2, 200003 }, { 100003, 3 } }, { { 2, 70001 } })) do
    local counts = device.counting(shape, "float64")
    local function own() return rank % 2 == 0 and (counts.T:contiguous() * rank).T or counts * rank end
    lu.assertTrue(dist.all_reduce(own()):equal(counts * TOTAL))
    lu.assertTrue(dist.broadcast(own(), size):equal(counts * size))
    lu.assertTrue(dist.all_gather(own()):equal(tide.stack(arrays.list(size, function(i) return counts * i end))))
  end
end

function cases.ranks_may_differ_in_device_and_only_read_what_they_gather()
  check.tensor(dist.all_reduce((rank == 1 and tide or device).ones { 2 }), { size, size })
  check.tensor(dist.all_gather(rank), arrays.list(size, function(i) return i end))
  check.tensor(dist.all_gather(device.tensor { rank }:expand(2))[size], { size, size })
  local leaf = device.ones { 2 }:requires_grad_()
  lu.assertFalse(dist.all_gather(leaf).requires_grad)
  lu.assertTrue(dist.all_reduce(leaf).is_leaf)
end

function cases.broadcast_takes_a_state_dict()
  local function model_of(someone)
    tide.seed(someone)
    return tide.nn.Sequential { tide.nn.Linear(3, 4), tide.nn.BatchNorm1d(4) }:to(device.name)
  end
  local model = model_of(rank)
  dist.broadcast(model:state_dict(), { src = size })
  for key, wanted in pairs(model_of(size):state_dict()) do
    lu.assertTrue(model:state_dict()[key]:equal(wanted), key)
  end
end

local function with_grad(shape, value, dtype)
  local parameter = device.zeros(shape, dtype):requires_grad_()
  parameter.grad = value and device.full(shape, value, dtype) or nil
  return parameter
end

function cases.gradients_are_averaged_with_nil_as_zero()
  local summed = with_grad { 2 }
  summed:sum():backward()
  local list = { with_grad({ 2 }, rank), with_grad({}, rank, "float64"), with_grad({ 1 }, rank == size and 6),
    with_grad { 3 }, with_grad({ 0 }, 1), with_grad({ 1 }, 2 * rank, "bfloat16"), with_grad({ 400, 500 }, rank),
    summed }
  dist.average_gradients(list)
  local mean = (size + 1) / 2
  check.tensor(list[1].grad, { mean, mean }, "float32", 1e-6)
  check.tensor(list[2].grad, mean, "float64", 1e-15)
  check.tensor(list[3].grad, { 6 / size }, "float32", 1e-6)
  lu.assertEquals(list[3].grad.device, device.name)
  lu.assertNil(list[4].grad)
  check.tensor(list[6].grad, { 2 * mean }, "bfloat16")
  lu.assertTrue(list[7].grad:allclose(mean))
  check.tensor(summed.grad, { 1, 1 }, "float32", 1e-6)
end

function cases.weighted_gradients_are_those_of_the_whole_batch()
  tide.seed(1)
  local model, x = tide.nn.Linear(3, 2):to(device.name), device.randn { 7, 3 }
  model(x):square():mean():backward()
  local wanted = model.weight.grad:clone()
  model:zero_grad()
  for own in tide.data.batches(x, 7, { distributed = true }) do
    model(own):square():mean():backward()
    dist.average_gradients(model, { weight = #own })
  end
  lu.assertTrue(model.weight.grad:allclose(wanted, { atol = 1e-6 }))
end

function cases.a_rank_of_no_weight_gives_nothing_even_nan()
  local parameter = with_grad({ 1 }, rank == 1 and 5 or 0 / 0)
  dist.average_gradients({ parameter }, { weight = rank == 1 and 3 or 0 })
  check.tensor(parameter.grad, { 5 })
  check.fails(function() dist.average_gradients({ parameter }, { weight = 0 }) end, "weight is 0")
end

function cases.batches_deal_out_each_row_once_whatever_the_seeds()
  tide.seed(rank)
  for _, shuffle in ipairs { false, true } do
    local seen, sizes = device.zeros { 11 }, {}
    for rows in tide.data.batches(device.range(11), 5, { shuffle = shuffle, distributed = true }) do
      seen[rows] = seen[rows] + 1
      sizes[#sizes + 1] = dist.all_reduce(tide.tensor(#rows)):item()
      check.at_most(#rows, math.ceil(5 / size))
    end
    lu.assertEquals(sizes, { 5, 5, 1 })
    lu.assertTrue(dist.all_reduce(seen):eq(1):all():item())
  end
end

function cases.bad_arguments_are_named()
  local x = device.ones { 2 }
  check.fails(function() dist.broadcast(x, 0) end, "broadcast", "count from 1")
  check.fails(function() dist.broadcast(x, size + 1) end, "there are " .. size)
  check.fails(function() dist.broadcast { a = x, b = 1 } end, 'entry "b" must be a tensor')
  check.fails(function() dist.all_reduce(x, "total") end, "all_reduce", "'sum'")
  check.fails(function() dist.all_reduce(1) end, "must be a tensor, not 1")
  check.fails(function() dist.all_reduce(x:to "int32", "mean") end, "int32")
  check.fails(function() dist.all_reduce(x:expand(2, 2)) end, "all_reduce", "overlap")
  check.fails(function() dist.average_gradients(x) end, "a model, or a list")
  check.fails(function() dist.average_gradients { x:to "int32" } end, "parameter 1")
  check.fails(function() dist.average_gradients({ x }, { weight = -1 }) end, "weight")
  check.fails(function() dist:barrier() end, "with a dot")
  check.fails(function() tide.compile(function(y) dist.all_reduce(y) end)(x) end, "compiled function")
  check.tensor(x, { 1, 1 })
end

function among_several.ranks_that_disagree_all_get_an_error_and_can_go_on()
  local is_odd, x = rank == size, device.ones { 2, 3 }
  local last = "but rank " .. size .. " has "
  check.fails(function() dist.all_reduce(is_odd and x.T or x) end, "1 has float32 [2, 3]", last .. "float32 [3, 2]")
  check.fails(function() dist.all_gather(is_odd and x:to "int32" or x) end, last .. "int32 [2, 3]")
  check.fails(function() dist.all_reduce(x, is_odd and "max" or "sum") end, last .. "op 'max'")
  check.fails(function() dist.broadcast(x, is_odd and size or 1) end, last .. "src " .. size)
  check.fails(function() dist.broadcast { a = x, b = is_odd and x or nil } end, "has nothing more", 'entry "b"')
  check.fails(function() dist[is_odd and "barrier" or "all_gather"](not is_odd and x or nil) end, last .. "barrier")
  check.fails(function() dist.average_gradients { x, is_odd and x[1] or x } end, last .. "parameter 2 of float32 [3]")
  check.fails(function() dist.all_reduce(is_odd and "x" or x) end, is_odd and "'x'" or "rank " .. size .. " failed")
  check.tensor(dist.all_reduce(x)[1], { size, size, size })
end

function among_several.a_rank_that_is_out_of_memory_fails_the_call_on_all()
  local x, limit = device.ones { 50000 }, tide.memory().limit
  collectgarbage()
  if rank == 1 then tide.set_memory_limit(tide.memory().live + 1000) end
  local is_done, problem = pcall(dist.all_reduce, x)
  tide.set_memory_limit(limit)
  lu.assertFalse(is_done)
  lu.assertStrContains(problem, "out of memory")
  lu.assertEquals(dist.all_reduce(x):min():item(), size)
end

function cases.a_call_keeps_no_memory()
  local list = { with_grad({ 1000 }, 1) }
  collectgarbage()
  local before = tide.memory().live
  dist.all_reduce(list[1])
  dist.broadcast(list)
  dist.average_gradients(list)
  lu.assertEquals(tide.memory().live, before)
end

return { in_any_world = cases, among_several = among_several }
