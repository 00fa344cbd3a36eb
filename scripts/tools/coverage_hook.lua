-- Run through LUA_INIT by coverage.sh. It adds each line of Tide's built-in Lua that runs to the file that
-- TIDE_COVERAGE_LINES names, and does so at once, since some tests kill the process.
local log = assert(io.open(assert(os.getenv "TIDE_COVERAGE_LINES"), "a"))
log:setvbuf "no"

local getinfo, sethook, find, format = debug.getinfo, debug.sethook, string.find, string.format

---@type table<function, table<integer, boolean>|false>
local seen = setmetatable({}, { __mode = "k" })

---@param line integer
local function on_line(_, line)
  local running = getinfo(2, "f").func
  local lines = seen[running]
  if lines == nil then
    lines = find(getinfo(running, "S").source, "^=tide/") and {} or false
    seen[running] = lines
  end
  if lines and not lines[line] then
    lines[line] = true
    log:write(format("%s:%d\n", getinfo(running, "S").short_src, line))
  end
end

-- The runner clears the hook after each test.
rawset(debug, "sethook", function(...)
  if ... then return sethook(...) end
  sethook(on_line, "l")
end)
sethook(on_line, "l")
