-- The benchmark's workloads at ten times the size, with eight threads to a core, and beside a busy process.
-- usage: tide strain.lua [NAME...]
local tide = require "tide"

local names = { table.unpack(arg) }
table.insert(arg, 1, "cpu")
package.path = (arg[0]:match "^(.*)/" or ".") .. "/?.lua"
local workloads = require "workloads"

local GROWTH, CROWDING = 10, 8
---The arguments that grow along their first dim, where that is not all those as long as the first.
local GROWING = {
  add_bias = { 1 },
  matmul_1024 = { 1 },
  matvec = { 1 },
  take_rows = { 2 },
  tiny_where = { 1, 2 },
  fused_layer_norm = { 1 },
  policy_1 = { 1 },
  policy_1024 = { 1 },
  mlp_gradient = { 2, 3 },
  where_gradient = { 1, 3 },
  fused_where_gradient = { 1, 3 },
  add_transposed = {},
  fused_nbody = {}, -- their work is not in proportion to one dim
}

---The mean over a third of a second, since the best call would hide the slow ones.
---@param run function
---@param arguments tide.Tensor[]
---@return number seconds
local function measure(run, arguments)
  for _ = 1, 3 do
    run(table.unpack(arguments))
  end
  local start, calls = tide.clock(), 0
  repeat
    for _ = 0, calls do
      run(table.unpack(arguments))
    end
    calls = 2 * calls + 1
  until calls >= 3 and tide.clock() - start > 0.3
  return (tide.clock() - start) / calls
end

---@param run function
---@param arguments tide.Tensor[]
---@return integer bytes that a call takes for its results, temporaries and scratch
local function footprint(run, arguments)
  collectgarbage()
  tide.empty_cache()
  local before = tide.memory().live
  run(table.unpack(arguments))
  local memory = tide.memory()
  return memory.live + memory.cached - before
end

---@param name string
---@param arguments tide.Tensor[]
---@return tide.Tensor[]?
local function grown(name, arguments)
  local larger, growing = { table.unpack(arguments) }, GROWING[name]
  if not growing then
    growing = {}
    for i, x in ipairs(arguments) do
      if x.ndim > 0 and x:size(1) == arguments[1]:size(1) then growing[#growing + 1] = i end
    end
  end
  for _, i in ipairs(growing) do
    local copies = {}
    for copy = 1, GROWTH do
      copies[copy] = arguments[i]
    end
    larger[i] = tide.cat(copies, 1)
  end
  return growing[1] and larger
end

---@param name string
---@param run function
---@param ... tide.Tensor
local function report(name, run, ...)
  local arguments, cores = { ... }, tide.get_num_threads()
  local usual, bytes = measure(run, arguments), footprint(run, arguments)
  tide.set_num_threads(1)
  local alone = measure(run, arguments)
  tide.set_num_threads(CROWDING * cores)
  local crowded = measure(run, arguments)
  tide.set_num_threads(cores)
  local spinner = assert(io.popen(("%q -e 'while io.write(0):flush() do for _ = 1, 1e6 do end end'"):format(arg[-1])))
  local beside = measure(run, arguments)
  spinner:close()
  io.write(("%-22s%12.1f%9.2f%9.2f%9.2f"):format(name, usual * 1e6, alone / usual, crowded / usual, beside / usual))
  local larger = grown(name, arguments)
  if not larger then return print() end
  print(("%9.1f%9.1f"):format(measure(run, larger) / usual, footprint(run, larger) / bytes))
end

if not names[1] then
  for name in pairs(workloads) do
    names[#names + 1] = name
  end
  table.sort(names)
end
print(("%-22s%12s%9s%9s%9s%9s%9s"):format("over the usual time:", "usual, us", "1 thread", "crowded", "busy", "10x",
  "memory"))
for _, name in ipairs(names) do
  report(name, assert(workloads[name], "no such workload")())
end
