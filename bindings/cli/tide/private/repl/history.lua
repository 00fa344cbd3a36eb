-- The inputs of this run and of earlier ones. The file has one on each line, and each is added as it is entered.
local console = require "tide.private.console"

local history = {}

local KEPT = 5000
local ESCAPES, MEANINGS = { ["\\"] = "\\\\", ["\n"] = "\\n" }, { ["\\"] = "\\", n = "\n" }

local home = os.getenv "HOME"
local path = os.getenv "TIDE_HISTORY" or home and home .. "/.tide_history" or ""

local entries

local function line_of(entry) return entry:gsub("[\\\n]", ESCAPES) .. "\n" end

local function shorten()
  local newest, lines, draft = {}, {}, path .. ".new"
  for i = 1, KEPT do
    newest[i] = entries[#entries - KEPT + i]
    lines[i] = line_of(newest[i])
  end
  entries = newest
  os.remove(draft)
  if not (console.append_privately(draft, table.concat(lines)) and os.rename(draft, path)) then os.remove(draft) end
end

---It is read on first need, so that the prompt does not wait for it.
---@return string[] entries the oldest first
function history.entries()
  if entries then return entries end
  entries = {}
  local file = path ~= "" and io.open(path, "rb")
  if not file then return entries end
  for line in (file:read "a" or ""):gmatch "[^\n]+" do
    entries[#entries + 1] = line:gsub("\\(.)", MEANINGS)
  end
  file:close()
  if #entries > 2 * KEPT then shorten() end
  return entries
end

---A file that cannot be written leaves the history of this run alone.
---@param entry string
function history.add(entry)
  local list = history.entries()
  if list[#list] == entry then return end
  list[#list + 1] = entry
  if path ~= "" then console.append_privately(path, line_of(entry)) end
end

return history
