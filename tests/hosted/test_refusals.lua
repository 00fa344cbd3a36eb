-- The Nth allocation fails, for every N, be it Tide's or Lua's, in each op and in a tour of everything else.
local lu = require "luaunit"
local host = require "host"
local tide = require "tide"
local device = require "support.device"
local failures = require "support.failures"
local public_ops = require "support.public_ops"

local nn = tide.nn
local suite = {}

local function refuse_each(action) failures.sweep(action, "shortage", "famine") end

local function matrix() return tide.rand({ 3, 4 }, { dtype = "float64" }) end

local names = {}
for name in pairs(public_ops.general) do
  names[#names + 1] = not public_ops.alike[name] and name or nil
end
table.sort(names)
for i, name in ipairs(names) do
  local action = public_ops.bind(name, public_ops.general[name])
  if i % 7 == 0 or not device.is_light then
    suite["test_" .. name] = function()
      refuse_each(function() return action(matrix()) end)
      if i % 7 == 0 then refuse_each(function() return tide.compile(action)(matrix()) end) end
    end
  end
end

local function train(wrap)
  local model = nn.Sequential { nn.Linear(4, 2), nn.Tanh() }
  local optimizer, x = tide.optim.Adam(model:parameters()), tide.rand(3, 4)
  wrap(function()
    nn.functional.cross_entropy(model(x), { 1, 2, 1 }):backward()
    optimizer:step()
  end)()
  return model[1].weight
end

-- Each round makes new expressions, and asks a rule about them that a lost one would fail.
local function grow(x)
  for _ = 1, 12 do
    x = tide.cat { x, x:narrow(1, 1, 1) }:select(1, -1) + x:pad { 0, 1 }
  end
  return (x - x:mean()):sum()
end

local function round_trip(format, value)
  return function()
    local back = tide.decode(tide.encode(value(), format), format)
    return tide.is_tensor(back) and back or back.x
  end
end

local memory = host.map(64)

local TOUR = {
  lists = function() return tide.tensor(tide.tensor { { 1, 2 }, { 3, 4 } }:totable()) + { 1, 2 } end,
  bytes = function() return tide.frombytes(matrix():tobytes(), "float64") end,
  printing = function() return tostring(matrix()), tide.inspect { x = matrix() } end,
  views = function() return matrix():split(2)[1], matrix():unbind()[2], matrix():chunk(2)[2] end,
  indexing = function()
    local x = matrix()
    x[x:gt(0.5)], x[{ 1, { 2, 3 } }] = 0, 7
    return x[x:gt(0.1)], x[{ tide.range(2), 1 }], x:nonzero(), x:unique()
  end,
  threads = function() return tide.ones(200000):exp():var() end,
  errors = function()
    local _, message = pcall(tide.add, tide.ones(2), tide.ones(3))
    return assert(message:match "cannot broadcast", message)
  end,
  scopes = function() return tide.scope(function() return tide.keep(matrix()) + 1 end) end,
  gradients = function()
    return tide.grad(function(x) return tide.grad(function(y) return (y * y * x):sum() end)(x):sum() end)(matrix())
  end,
  custom_gradients = function()
    local f = tide.custom_gradient(function(x) return x * 2 end, function(gradient) return gradient * 3 end)
    local function loss(t) return f(t.x):sum() + tide.no_grad(tide.sum, t.x) end
    local value, gradients = tide.value_and_grad(loss) { x = matrix() }
    return value, gradients.x
  end,
  training = function() return train(function(f) return f end) end,
  compiled_training = function() return train(tide.compile) end,
  symbols = function() return #tide.infer(grow, tide.spec { "N" }), tide.compile(grow)(tide.range(3.0)) end,
  explaining = function() return tide.compile(tide.softmax):explain(matrix(), 1) end,
  preparing = function()
    local x, step = matrix(), tide.compile(function(y, n) y:narrow(1, 1, n):mul_(2) end, { dynamic = { 2 } })
    step:prepare(x, 2)
    step(x, 3)
    return x
  end,
  jobs = function()
    local job = tide.compile(function(x) return x:exp():matmul(x.T) end):start(matrix())
    repeat until job:advance(1)
    return job:result()
  end,
  wrapping = function()
    local x = tide.wrap(memory, "float32", { 4, 2 }, { byte_strides = { 16, 4 }, owner = {} }):fill_(2)
    return host.push_again(x):halve(), x:nearest { 0, 0 }
  end,
  profiling = function() return select(2, tide.profile(matrix)) end,
  npy = round_trip("npy", matrix),
  csv = round_trip("csv", matrix),
  npz = round_trip("npz", function() return { x = matrix() } end),
  safetensors = round_trip("safetensors", function() return { x = matrix() } end),
  png = round_trip("png", function() return (matrix() * 255):to "uint8" end),
  cuda = function() return (matrix():to "cuda" + 1):sum():to "cpu" end,
}
local OF_MANY_PIECES = { training = true, compiled_training = true, symbols = true }

for name, action in pairs(TOUR) do
  suite["test_the_tour_of_" .. name] = function()
    refuse_each(action)
    if not (device.is_light and OF_MANY_PIECES[name]) then failures.sweep(action, "piece", "interrupt") end
  end
end

function suite.test_a_state_that_could_not_open_or_make_a_first_call_works_afterwards()
  local source = [[
    local x = tide.range(200000):to "float64"
    for batch in tide.data.batches({ x }, 200000, { shuffle = false }) do
      return tide.compile(tide.grad(tide.mean))(batch):sum():round():item()
    end]]
  for n = 1, math.huge, device.is_light and 7 or 1 do
    local refused, ok, got, again, leaked = host.run(source, { bare = true, n = n, count = math.maxinteger })
    lu.assertEquals({ ok and got or got:match "memory", again, leaked }, { ok and "1.0" or "memory", "1.0", 0 }, got)
    if not refused then return lu.assertTrue(n > 1000) end
  end
end

return suite
