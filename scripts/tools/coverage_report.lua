-- Adds up what coverage.sh has collected. Given paths, it lists what was not reached in them instead.
-- usage: lua5.4 coverage_report.lua ROOT FOLDER [PATH...]
local root, folder = arg[1], arg[2]

---@class CoveredFile
---@field lines table<integer, boolean> whether each line of code ran
---@field branches table<integer, boolean[]> by line, whether each branch was taken

---@type table<string, CoveredFile>
local files = {}

---@param path string
---@return CoveredFile
local function file_at(path)
  files[path] = files[path] or { lines = {}, branches = {} }
  return files[path]
end

---Reads one of lcov's files. A line that is compiled several times, as a template's is, counts once.
---@param name string
local function read_counts(name)
  local file
  for record in io.lines(folder .. "/" .. name) do
    if record:find "^SF:" then
      local path = record:sub(#"SF:" + #root + 2)
      local is_ours = record:find(root, 1, true) and (path:find "^runtime/" or path:find "^bindings/")
      file = is_ours and file_at(path) or nil
    elseif file and record:find "^DA:" then
      local line, count = record:match "^DA:(%d+),(%-?%d+)"
      line = assert(math.tointeger(line))
      file.lines[line] = file.lines[line] or tonumber(count) > 0
    elseif file and record:find "^BRDA:" then
      local line, place, count = record:match "^BRDA:(%d+),%d+,(%d+),(.*)"
      line, place = assert(math.tointeger(line)), place + 1
      local branches = file.branches[line] or {}
      file.branches[line], branches[place] = branches, branches[place] or (tonumber(count) or 0) > 0
    end
  end
end

---The lines of code in Lua are those that have an instruction, other than the two that begin and end a function.
local function read_lua_lines()
  local ran = {}
  for place in io.lines(folder .. "/lua_lines") do
    ran[place] = true
  end
  for path in assert(io.popen "find bindings/*/tide -name '*.lua'"):lines() do
    local lines, chunk = file_at(path).lines, path:match "tide/.*"
    local listing = assert(io.popen("luac5.4 -l -p " .. path)):read "a":gsub("[^\n]*\n\n", "\n"):gsub("[^\n]*\n$", "")
    for line, instruction in listing:gmatch "\t%[(%d+)%]\t(%w+)" do
      if instruction ~= "VARARGPREP" then lines[assert(math.tointeger(line))] = ran[chunk .. ":" .. line] or false end
    end
  end
end

---@param map table<string, any>
---@return string[]
local function sorted_keys(map)
  local keys = {}
  for key in pairs(map) do
    keys[#keys + 1] = key
  end
  table.sort(keys)
  return keys
end

---@param tally integer[] how many were reached, and how many there are
---@param flags boolean[]
local function add(tally, flags)
  for _, is_reached in pairs(flags) do
    tally[1], tally[2] = tally[1] + (is_reached and 1 or 0), tally[2] + 1
  end
  return tally
end

---@param tally integer[]
local function share(tally)
  return tally[2] == 0 and "" or ("%5.1f%% of %5d"):format(math.floor(1000 * tally[1] / tally[2]) / 10, tally[2])
end

local function print_totals()
  local rows = {}
  for path, file in pairs(files) do
    local language = path:find "%.lua$" and "Lua" or "C"
    for _, title in ipairs { language .. " in " .. path:match "^[^/]+/[^/]+", language .. ", all" } do
      rows[title] = rows[title] or { lines = { 0, 0 }, branches = { 0, 0 } }
      add(rows[title].lines, file.lines)
      for _, branches in pairs(file.branches) do
        add(rows[title].branches, branches)
      end
    end
  end
  print(("%-22s %15s  %15s"):format("", "lines", "branches"))
  for _, title in ipairs(sorted_keys(rows)) do
    print(("%-22s %15s  %15s"):format(title, share(rows[title].lines), share(rows[title].branches)))
  end
end

---Prints each line that did not run, or that has a branch that was not taken, with a + or a - for each branch.
---@param path string
local function print_unreached(path)
  local file, line = files[path], 0
  for text in io.lines(path) do
    line = line + 1
    local marks = ""
    for _, is_taken in ipairs(file.branches[line] or {}) do
      marks = marks .. (is_taken and "+" or "-")
    end
    if file.lines[line] == false or marks:find "-" then
      print(("%s:%d: [%s] %s"):format(path, line, marks, text:match "^%s*(.*)"))
    end
  end
end

read_counts "all.info"
read_counts "reached.info"
read_lua_lines()
if not arg[3] then return print_totals() end
for _, path in ipairs(sorted_keys(files)) do
  for i = 3, #arg do
    if path:sub(1, #arg[i]) == arg[i] then print_unreached(path) end
  end
end
