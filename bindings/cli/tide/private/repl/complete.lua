-- Tab completion of variables, fields, methods, commands and paths. It runs none of the user's code.
local tide = require "tide"
local console = require "tide.private.console"
local output = require "tide.private.repl.output"
local scope = require "tide.private.repl.scope"
local text = require "tide.private.text"
local tokens = require "tide.private.repl.tokens"

local MOST_LISTED = 300

local function is_field_of_tensor(value) return type(value) == "userdata" end

---After a colon come methods. After a tensor's dot come only its fields, since a method there is a mistake.
local function members_of(value, separator)
  local names = {}
  for _, holder in ipairs(scope.tables_of(value)) do
    for name, member in next, holder do
      local is_wanted = separator == ":" and type(member) == "function" or
        separator == "." and (not tide.is_tensor(value) or is_field_of_tensor(member))
      if is_wanted and type(name) == "string" and name:find "^[%a_][%w_]*$" then names[name] = true end
    end
  end
  for module in pairs(rawequal(value, tide) and separator == "." and package.preload or {}) do
    names[module:match "^tide%.([%w_]+)$" or "version"] = true
  end
  return names
end

---The path that ends with a token, or nil if a call or something else that has to be run is part of it.
local function path_to(source, list, last)
  local first = last
  while list[first] do
    if list[first].text == "]" and list[first - 2] and list[first - 2].text == "[" then
      first = first - 3
    elseif list[first].kind == "name" and list[first - 1] and list[first - 1].text == "." then
      first = first - 2
    else
      return list[first].kind == "name" and source:sub(list[first].first, list[last].last) or nil
    end
  end
end

---What has to be run to be known is taken for a tensor, as in x:sum():sq.
local function holder_before(source, list, last)
  local path = path_to(source, list, last)
  if path then return scope.resolve(path) end
  return list[last] and list[last].kind == "string" and "" or tide.empty(0)
end

local function paths_for(start)
  local folder, word = start:match "^(.-)([^/]*)$"
  local names = {}
  for _, name in ipairs(console.list_folder(folder == "" and "." or folder)) do
    if name ~= "./" and name ~= "../" and (word ~= "" or not name:find "^%.") then names[name] = true end
  end
  return word, names
end

---The word that the text ends in, and a set of what could stand there.
local function candidates(before)
  local command = before:match "^%s*(%%%a*)$"
  if command then return command, require "tide.private.repl.commands".NAMES end
  local list, open = tokens.of(before)
  if open then return paths_for(open.kind == "string" and open.text:match "^[\"']([^\n]*)$" or "\0") end
  local last = list[#list]
  local word = last and last.last == #before and (last.kind == "name" or last.kind == "keyword") and last.text or ""
  local at = word == "" and #list or #list - 1
  local separator = list[at] and list[at].text
  if separator == "." or separator == ":" then
    return word, members_of(holder_before(before, list, at - 1), separator)
  end
  local names = {}
  for _, set in ipairs(word ~= "" and { scope.variables(), tokens.KEYWORDS } or {}) do
    for name in pairs(set) do
      names[name] = true
    end
  end
  return word, names
end

local function in_columns(names)
  local width, lines, count = 0, {}, math.min(#names, MOST_LISTED)
  for i = 1, count do
    width = math.max(width, text.width(names[i]) + 2)
  end
  local rows = math.ceil(count / math.max(math.floor(output.width() / width), 1))
  for i = 1, count do
    local row = (i - 1) % rows + 1
    local padding = i + rows <= count and (" "):rep(width - text.width(names[i])) or ""
    lines[row] = (lines[row] or "") .. names[i]:gsub("%c", "?") .. padding
  end
  if count < #names then lines[#lines + 1] = ("... and %d more"):format(#names - count) end
  return table.concat(lines, "\n")
end

local function common_start(first, last)
  local common = ""
  for character in first:gmatch(text.CHARACTER) do
    if last:sub(#common + 1, #common + #character) ~= character then break end
    common = common .. character
  end
  return common
end

---@param before string the text before the cursor
---@return string? completed that text, and all that its completions share; nil if there are none
---@return string? listing the completions, when they share no more
return function(before)
  local word, set = candidates(before)
  local names = {}
  for name in pairs(set) do
    if name:sub(1, #word) == word and (word ~= "" or not name:find "^_") then names[#names + 1] = name end
  end
  if #names == 0 then return nil end
  table.sort(names)
  local added = common_start(names[1], names[#names]):sub(#word + 1)
  return before .. added, added == "" and #names > 1 and in_columns(names) or nil
end
