-- The settings in which a call is made. Each takes a function, and gives one that calls it there.
local dice = require "dice"
local host = require "host"
local meddling = require "meddling"
local targets = require "targets"
local tide = require "tide"
local values = require "values"

local pick, roll, one_in = dice.pick, dice.roll, dice.one_in

local settings = {}

local function passing(wrapper) return function(fn) return function(...) return wrapper(fn, ...) end end end

settings.scope = passing(tide.scope)
settings.no_grad = passing(tide.no_grad)
settings.profile = passing(tide.profile)
settings.callback = meddling.callback

local function compile(fn)
  local compiled = tide.compile(fn, { dynamic = one_in(2) and { 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11 } or nil })
  values.admit(compiled)
  table.insert(meddling.victims, compiled)
  return compiled
end

settings.compile = compile

--- The second call has other sizes or numbers, which the first one's trace may serve.
settings.recall = passing(function(fn, ...)
  local compiled, old, new = compile(fn), roll(4), values.size()
  local function change(...)
    if select("#", ...) == 0 then return end
    local value = ...
    if type(value) == "number" and one_in(2) then value = values.number() end
    for dim, size in ipairs(tide.is_tensor(value) and value.shape or {}) do
      local shape = value.shape
      shape[dim] = new
      value = size == old and value:narrow(dim, 1, 1):expand(shape) or value
    end
    return value, change(select(2, ...))
  end
  compiled[pick { "explain", "prepare" }](compiled, ...)
  return compiled(change(...))
end)

settings.job = passing(function(fn, ...)
  local job = compile(fn):start(...)
  values.admit(job)
  table.insert(meddling.victims, job)
  for _ = 2, roll(3) do
    job:advance(0)
    meddling.meddle()
  end
  job:advance(one_in(8) and 0 or math.huge)
  return job:result()
end)

settings.infer = passing(function(fn, first, ...)
  local shape = tide.is_tensor(first) and first.shape or {}
  for dim = 1, #shape do
    shape[dim] = one_in(2) and pick { "N", "M" } or shape[dim]
  end
  local shapes = tide.infer(fn, tide.is_tensor(first) and tide.spec(shape, first.dtype) or first, ...)
  return type(shapes[1]) == "table" and shapes[1][1], shapes
end)

local function as_float(x) return tide.is_tensor(x) and not x.dtype:find "float" and x:to "float32" or x end

settings.grad = passing(function(fn, first, ...)
  local function total(...) return tide.sum((fn(...))) end
  return tide.value_and_grad(total, { create_graph = one_in(3) })(as_float(first), ...)
end)

settings.backward = passing(function(fn, ...)
  for _, x in ipairs { ... } do
    if tide.is_tensor(x) then pcall(tide.requires_grad_, x) end
  end
  local total = tide.sum((fn(...)))
  table.insert(meddling.victims, total)
  if one_in(4) then meddling.meddle() end
  total:backward { retain_graph = one_in(2), create_graph = one_in(8) }
  return total
end)

--- Whichever of some other functions take the result, one after another, make a program to fuse or differentiate.
local chained = passing(function(fn, ...)
  local x = fn(...)
  local earlier = x
  for _ = 1, tide.is_tensor(x) and 12 or 0 do
    local link = pick(targets.all)
    local is_op, y = targets.names[link]:find "^tensor%.%l" and link ~= x.free, nil
    if is_op then y = select(2, pcall(link, x, ({ earlier, 1, -1, 2 })[roll(7)])) end
    if tide.is_tensor(y) then earlier, x = x, y end
  end
  return x
end)

function settings.program(fn)
  local program = pick { chained(fn), chained(fn), settings.grad(chained(fn)) }
  return pick { settings.compile, settings.recall, settings.job, settings.backward } (program)
end

function settings.custom(fn)
  local backward = meddling.callback(function(_, _, ...) return ... end)
  return pick { settings.grad, settings.backward } (tide.custom_gradient(fn, backward))
end

--- One that yields is left for a later call to resume, or to be collected.
settings.coroutine = passing(function(fn, ...)
  local resume = coroutine.wrap(fn)
  values.admit(resume)
  return resume(...)
end)

settings.finalizer = passing(function(fn, first, second, third)
  meddling.finalized(function() values.admit((fn(first, second, third))) end)
end)

settings.haunted = passing(function(fn, ...)
  if one_in(3) then meddling.haunt() end
  return fn(...)
end)

settings.shortage = passing(function(fn, ...)
  host.refuse(roll(roll(roll(300))), pick { 1, 2, 2, 4, 1e6 })
  return fn(...)
end)

local closing = load "return function(fn, first, ...) local _ <close> = first return fn(first, ...) end"
settings.closing = passing(closing and closing() or tide.enable_grad)

return settings
