-- Just enough of Lua's grammar to find names, strings and the outermost statements. Lua itself judges the syntax.
local tokens = {}

---@class tide.Token
---@field kind "name"|"keyword"|"number"|"string"|"symbol"|"comment"
---@field text string
---@field first integer
---@field last integer

local function set_of(words)
  local set = {}
  for word in words:gmatch "%S+" do
    set[word] = true
  end
  return set
end

tokens.KEYWORDS = set_of [[and break do else elseif end false for function goto if in local nil not or repeat return
  then true until while]]

local OPENING, CLOSING = set_of "do for function if repeat while ( [ {", set_of "end until ) ] }"
local ENDING = set_of "break end false nil true ) ] } ... ;"
local STARTING = set_of "break do false for function goto if local nil not repeat return true while :: #"

local function end_of_quoted(source, first)
  local quote, at = source:sub(first, first), first
  repeat
    at = source:find("[\\" .. quote .. "]", at + 1)
    local is_escape = at and source:sub(at, at) == "\\"
    at = is_escape and at + 1 or at
  until not is_escape
  return at
end

---Where a long bracket ends; nil if it does not, and false if there is none.
local function end_of_long(source, first)
  local level = source:match("^%[(=*)%[", first)
  return level ~= nil and select(2, source:find("]" .. level .. "]", first, true))
end

local function scan(source, first)
  local function end_of(pattern) return (select(2, source:find(pattern, first))) end
  if end_of "^%-%-" then
    local last = end_of_long(source, first + 2)
    if last == false then return "comment", source:find("\n", first, true) end
    return "comment", last
  end
  if end_of "^[\"']" then return "string", end_of_quoted(source, first) end
  if end_of "^%[=*%[" then return "string", end_of_long(source, first) end
  if end_of "^[%a_]" then return "name", end_of "^[%w_]+" end
  if end_of "^%.?%d" then return "number", end_of "^[%d.]+[eE][-+]%d+" or end_of "^[%w.]+" end
  return "symbol", end_of "^%.%.?%.?" or end_of "^::" or end_of "^[=~<>]=" or first
end

---@param source string
---@return tide.Token[] list without the comments
---@return tide.Token? open the string or comment that the text ends in
function tokens.of(source)
  local list, first = {}, source:find "%S"
  while first do
    local kind, last = scan(source, first)
    local text = source:sub(first, last or #source)
    kind = kind == "name" and tokens.KEYWORDS[text] and "keyword" or kind
    local token = { kind = kind, text = text, first = first, last = last or #source }
    if kind ~= "comment" then list[#list + 1] = token end
    if not last then return list, token end
    first = source:find("%S", last + 1)
  end
  return list
end

local function is_boundary(before, token)
  if before.text == ";" then return token.text ~= ";" end
  local is_end = ENDING[before.text] or before.kind == "name" or before.kind == "number" or before.kind == "string"
  return is_end and (STARTING[token.text] or token.kind == "name" or token.kind == "number")
end

---Cuts where a token cannot continue what came before it, outside every block and bracket.
---@param list tide.Token[]
---@return tide.Token[][]
function tokens.statements(list)
  local statements, open, is_in_label = {}, {}, false
  for i, token in ipairs(list) do
    local is_after_label = i > 1 and list[i - 1].text == "::" and not is_in_label
    if i == 1 or #open == 0 and not is_in_label and (is_after_label or is_boundary(list[i - 1], token)) then
      statements[#statements + 1] = {}
    end
    table.insert(statements[#statements], token)
    if token.text == "::" then
      is_in_label = not is_in_label
    elseif token.text == "do" and (open[#open] == "for" or open[#open] == "while") then
      open[#open] = "do"
    elseif OPENING[token.text] then
      open[#open + 1] = token.text
    elseif CLOSING[token.text] then
      open[#open] = nil
    end
  end
  return statements
end

return tokens
