-- MPI hangs or corrupts memory when ranks make different calls. So each rank first does all that can fail on its own,
-- and then they compare, in words, what they are about to do. Either all go on, or all raise an error.
local tide = require "tide"
local errors = require "tide.private.errors"
local native = require "tide.private.native"

local world = native.world

---Linux's list of the cores that this process may run on.
---@return string
local function allowed_cores()
  local file = io and io.open and io.open "/proc/self/status"
  if not file then return "" end
  local text = file:read "*a"
  file:close()
  return text:match "Cpus_allowed_list:%s*(%S+)" or ""
end

local collective = {}

if not world then errors.fail("tide.distributed", "a sandboxed script cannot reach other processes") end
collective.rank, collective.size, collective.local_rank = world.join(allowed_cores())

local FAILURE = "failure: "

---The first lines in which two proposals differ.
---@param a string
---@param b string
---@return string
---@return string
local function first_difference(a, b)
  local next_a, next_b = a:gmatch "[^\n]+", b:gmatch "[^\n]+"
  repeat
    a, b = next_a() or "nothing more", next_b() or "nothing more"
  until a ~= b or a == "nothing more"
  return a, b
end

---@param dissent integer|string[]
---@return string
local function explain(dissent)
  if type(dissent) ~= "table" then return ("rank %d has already finished"):format(dissent) end
  local other
  for rank, proposal in ipairs(dissent) do
    local cause = proposal:match("^" .. FAILURE .. "(.*)")
    if cause then return ("rank %d failed: %s"):format(rank, cause) end
    other = other or proposal ~= dissent[1] and rank
  end
  local first, second = first_difference(dissent[1], dissent[other])
  return ("the ranks disagree: rank 1 has %s, but rank %d has %s"):format(first, other, second)
end

local function prepare_eagerly(name, prepare, ...)
  if native.is_tracing() then
    errors.fail(name, "a compiled function cannot reach other ranks; call this before or after it")
  end
  return prepare(...)
end

local function run(name, prepare, ...)
  local is_ready, proposal, exchange, result = pcall(prepare_eagerly, name, prepare, ...)
  local dissent
  if collective.size > 1 then
    dissent = world.start(is_ready and name .. "\n" .. proposal or FAILURE .. tostring(proposal):gsub("%c", " "))
    if is_ready and exchange and not dissent then exchange() end
    world.finish()
  end
  if not is_ready then error(proposal, 0) end
  if dissent then errors.fail(name, "%s", explain(dissent)) end
  return result
end

---`prepare(...)` gives a proposal, with one fact on each line; a function that does the exchange, which a
---world of one does not call; and the result.
---@param name string
---@param prepare fun(...): string, function?, any
---@param ... any
---@return any
function collective.run(name, prepare, ...)
  if native.is_tracing() then return run(name, prepare, ...) end
  return tide.no_grad(tide.scope, run, name, prepare, ...)
end

return collective
