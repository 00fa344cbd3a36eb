-- tide.inspect: any value as text, with the contents of its tables.
local tide = require "tide"
local read = require "tide.private.arguments".read
local text = require "tide.private.text"

local MOST_ENTRIES, MOST_LINES_OF_TENSOR, MOST_VALUES = 100, 6, 5000

local RANKS = { number = 1, string = 2, boolean = 3 }

local function is_before(a, b)
  local rank_a, rank_b = RANKS[type(a)] or 4, RANKS[type(b)] or 4
  if rank_a ~= rank_b then return rank_a < rank_b end
  if rank_a == 3 then return b and not a end
  return rank_a < 3 and a < b
end

---The keys in order, and how many of them lead as a list.
local function keys_of(holder)
  local keys, length = {}, 0
  while rawget(holder, length + 1) ~= nil do
    length = length + 1
  end
  for key in next, holder do
    if not (type(key) == "number" and key % 1 == 0 and key >= 1 and key <= length) then keys[#keys + 1] = key end
  end
  table.sort(keys, is_before)
  return keys, length
end

local function has_own_text(value)
  local metatable = getmetatable(value)
  return metatable ~= nil and (type(metatable) ~= "table" or rawget(metatable, "__tostring") ~= nil)
end

local function count_lines(words) return select(2, words:gsub("\n", "")) + 1 end

local function tensor_text(x, is_inside)
  local whole = tostring(x)
  return is_inside and count_lines(whole) > MOST_LINES_OF_TENSOR and "tensor " .. whole:match "%b()$" or whole
end

local function quoted(words) return (("%q"):format(words):gsub("\\\n", "\\n")) end

---The later lines of a value stay lined up with its first.
local function entry_text(label, words)
  local is_block = words:find "^[^\n]*[{(]\n"
  return label .. (is_block and words or words:gsub("\n([^\n])", "\n" .. (" "):rep(text.width(label)) .. "%1"))
end

---Short entries of a list share their lines.
local function wrapped(entries, width)
  local lines = {}
  for _, entry in ipairs(entries) do
    local longer = lines[1] and lines[#lines] .. " " .. entry .. ","
    if longer and text.width(longer) <= width then lines[#lines] = longer else lines[#lines + 1] = entry .. "," end
  end
  return table.concat(lines, "\n")
end

local function braced(entries, is_plain_list, width)
  if #entries == 0 then return "{}" end
  local line = "{ " .. table.concat(entries, ", ") .. " }"
  if text.width(line) <= width and not line:find "\n" then return line end
  local body = is_plain_list and wrapped(entries, width - 2) or table.concat(entries, ",\n") .. ","
  return "{\n  " .. body:gsub("\n([^\n])", "\n  %1") .. "\n}"
end

local describe

local function label_of(key, walk)
  if type(key) == "string" and key:find "^[%a_][%w_]*$" then return key .. " = " end
  return "[" .. describe(key, walk, 0, 40):gsub("%s*\n%s*", " ") .. "] = "
end

local function table_text(holder, walk, depth, width)
  local keys, length = keys_of(holder)
  local entries, total, is_plain_list = {}, length + #keys, #keys == 0
  for i = 1, total do
    if i > MOST_ENTRIES or walk.values_left <= 0 then
      entries[i] = ("... %d more"):format(total - i + 1)
      break
    end
    local key = i <= length and i or keys[i - length]
    local label, value = i <= length and "" or label_of(key, walk), rawget(holder, key)
    entries[i] = entry_text(label, describe(value, walk, depth - 1, width - 3 - #label))
    is_plain_list = is_plain_list and RANKS[type(value)] ~= nil
  end
  return braced(entries, is_plain_list, width)
end

function describe(value, walk, depth, width)
  walk.values_left = walk.values_left - 1
  if type(value) == "string" then return quoted(value) end
  if tide.is_tensor(value) then return tensor_text(value, next(walk.open) ~= nil) end
  if type(value) == "function" then
    local info = debug and debug.getinfo and debug.getinfo(value, "S")
    return info and info.what ~= "C" and ("function (%s:%d)"):format(info.short_src, info.linedefined) or "function"
  end
  if type(value) ~= "table" or has_own_text(value) then return tostring(value) end
  if walk.open[value] then return "<cycle>" end
  if depth <= 0 then return next(value) == nil and "{}" or "{ ... }" end
  walk.open[value] = true
  local words = table_text(value, walk, depth, width)
  walk.open[value] = nil
  return words
end

---A value as text. A table shows its entries in order, down to `depth` levels (4), and 100 of them at most. A large
---tensor in a table shows only its dtype, shape and device.
---@param value any
---@param options { depth: integer? }?
---@return string
return function(value, options)
  local depth = math.min(read("inspect", "; depth: size = 4", options).depth, 64)
  return describe(value, { open = {}, values_left = MOST_VALUES }, depth, tide.get_printoptions().linewidth)
end
