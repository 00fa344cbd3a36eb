-- Checks that includes point only down the list of layers in docs/architecture.md.
-- usage: lua5.4 check_layers.lua FILE...      with paths from the root of the repository

-- Folders on one line are side by side, and may not include each other.
local LAYERS = {
  { "runtime/include" },
  { "runtime/core" },
  { "runtime/kernel" },
  { "runtime/cpu", "runtime/cuda" },
  { "runtime/record" },
  { "runtime/ops" },
  { "runtime/grad" },
  { "runtime/graph", "runtime/io" },
  { "bindings/lua" },
  { "bindings/help" },
  { "bindings/cli" },
}

---@type table<string, integer>
local height = {}
for level, folders in ipairs(LAYERS) do
  for _, folder in ipairs(folders) do
    height[folder] = level
  end
end

---The folder that an include refers to, or nil for a system header.
---@param own string the folder of the file that includes it
---@param name string
---@param quoted boolean
---@return string?
local function folder_of(own, name, quoted)
  if name:match "^lua%w*%.h$" or name == "lauxlib.h" or name == "tide_lua.h" then return "bindings/lua" end
  if name == "tide.h" or name:match "^tide/" then return "runtime/include" end
  if not quoted then return nil end
  return name:find "/" and "runtime/" .. name:match "^[^/]*" or own
end

local faults = 0

---@param message string
local function fault(message)
  print(message)
  faults = faults + 1
end

for _, path in ipairs(arg) do
  local own, number = path:match "^[^/]+/[^/]+", 0
  if not height[own] then fault(path .. ": its folder is in no layer") end
  for line in io.lines(path) do
    number = number + 1
    local bracket, name = line:match '^%s*#%s*include%s*([<"])([^>"]+)'
    local other = name and height[own] and folder_of(own, name, bracket == '"')
    if other and other ~= own and (height[other] or math.huge) >= height[own] then
      fault(("%s:%d: %s may not include %s"):format(path, number, own, name))
    end
  end
end
os.exit(faults == 0 and #arg > 0)
