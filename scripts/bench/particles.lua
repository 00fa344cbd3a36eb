-- The particle host's frames beside the same step on plain tables. Exits 1 if they disagree or a target is missed.
-- usage: lua5.4 particles.lua HOST [FRAMES]
local here = arg[0]:match "^(.*)/" or "."
local host, frames = assert(arg[1], "usage: particles.lua HOST [FRAMES]"), math.tointeger(arg[2]) or 10000
local TRIAL_FRAMES, TARGETS = 100, { ["lua5.4"] = 30, luajit = 3 }

---@param format string of a command
---@param ... string|number
---@return { median: number, height: number, text: string }
local function run(format, ...)
  local pipe = assert(io.popen(format:format(...)))
  local text = pipe:read "a"
  assert(pipe:close())
  return { median = tonumber(text:match "median (%S+)"), height = tonumber(text:match "height (%S+)"), text = text }
end

---@param count integer of frames
---@param threads integer|""
local function run_host(count, threads)
  return run("%q %q %d %s", host, here .. "/../engines/particles/swirl.lua", count, threads)
end

---@param lua string
---@param layout "records"|"columns"
---@param count integer of frames
local function run_tables(lua, layout, count)
  return run("%s %q %s %d", lua, here .. "/particle_tables.lua", layout, count)
end

local tide, alone = run_host(frames, ""), run_host(frames, 1)
io.write("Tide: ", tide.text, "Tide on one thread: ", alone.text)
local is_good = tide.text:find ": 0 by Tide, 0 by Lua" ~= nil
for _, lua in ipairs { "luajit", "lua5.4" } do
  local records, columns = run_tables(lua, "records", TRIAL_FRAMES), run_tables(lua, "columns", TRIAL_FRAMES)
  -- Orbits are chaotic, so only a short run can be compared.
  assert(math.abs(records.height - run_host(TRIAL_FRAMES, "").height) < 1e-3 and records.height == columns.height)
  local layout = records.median < columns.median and "records" or "columns"
  local plain = run_tables(lua, layout, frames)
  io.write(("%s, in %s: %s"):format(lua, layout, plain.text))
  print(("  Tide is %.1f times faster (target %d), or %.1f on one thread"):format(plain.median / tide.median,
    TARGETS[lua], plain.median / alone.median))
  is_good = is_good and plain.median >= TARGETS[lua] * tide.median
end
os.exit(is_good)
