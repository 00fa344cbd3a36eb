-- The step of scripts/engines/particles/swirl.lua in plain Lua, for Lua 5.4 and LuaJIT.
-- usage: lua particle_tables.lua records|columns FRAMES
local COUNT, DT = 100000, 1 / 60
local STAR_HEIGHT, GRAVITY, PULL, DRAG, BOUNCE = 7, -4, 200, 0.01, 0.9
local sqrt = math.sqrt

---@type table[], number[], number[], number[], number[], number[], number[], number[]
local records, xs, ys, zs, us, vs, ws, ages = {}, {}, {}, {}, {}, {}, {}, {}
for i = 1, COUNT do
  local angle, radius = (i - 1) * 2.399963, 2 + 6 * (i - 1) / COUNT
  local x, z = math.cos(angle), math.sin(angle)
  xs[i], ys[i], zs[i] = radius * x, 7 + radius * x / 2, radius * z
  us[i], vs[i], ws[i], ages[i] = -6 * z, 0.0, 6 * x, 0.0
  records[i] = { x = xs[i], y = ys[i], z = zs[i], u = us[i], v = vs[i], w = ws[i], age = 0.0 }
end

-- Each has the arithmetic written out, since a shared function would cost Lua 5.4 a call for each particle.
local STEPS = {}

---@param dt number
function STEPS.records(dt)
  for i = 1, COUNT do
    local p = records[i]
    local x, y, z, u, v, w = p.x, p.y, p.z, p.u, p.v, p.w
    local up = STAR_HEIGHT - y
    local square = x * x + up * up + z * z + 1
    local pull = PULL / (square * sqrt(square))
    u, v, w = u - (x * pull + DRAG * u) * dt, v + (up * pull + GRAVITY - DRAG * v) * dt, w - (z * pull + DRAG * w) * dt
    y = y + v * dt
    if y < 0 then y, v = -y, -BOUNCE * v end
    p.x, p.y, p.z, p.u, p.v, p.w, p.age = x + u * dt, y, z + w * dt, u, v, w, p.age + dt
  end
end

---@param dt number
function STEPS.columns(dt)
  local X, Y, Z, U, V, W, AGE = xs, ys, zs, us, vs, ws, ages
  for i = 1, COUNT do
    local x, y, z, u, v, w = X[i], Y[i], Z[i], U[i], V[i], W[i]
    local up = STAR_HEIGHT - y
    local square = x * x + up * up + z * z + 1
    local pull = PULL / (square * sqrt(square))
    u, v, w = u - (x * pull + DRAG * u) * dt, v + (up * pull + GRAVITY - DRAG * v) * dt, w - (z * pull + DRAG * w) * dt
    y = y + v * dt
    if y < 0 then y, v = -y, -BOUNCE * v end
    X[i], Y[i], Z[i], U[i], V[i], W[i], AGE[i] = x + u * dt, y, z + w * dt, u, v, w, AGE[i] + dt
  end
end

local step, frames, seconds = STEPS[arg[1]], assert(tonumber(arg[2])), {}
for frame = 1, frames do
  local start = os.clock()
  step(DT)
  seconds[frame] = os.clock() - start
end

local height = 0
for i = 1, COUNT do
  height = height + (step == STEPS.records and records[i].y or ys[i])
end
table.sort(seconds)
print(("median %.1f us, 99.9th percentile %.1f us, worst %.1f us, mean height %.4f"):format(
  1e6 * seconds[math.floor(frames / 2) + 1], 1e6 * seconds[frames - math.floor(frames / 1000)], 1e6 * seconds[frames],
  height / COUNT))
