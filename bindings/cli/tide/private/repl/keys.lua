-- What the keys for history, search, completion and pastes do to the line.
local history = require "tide.private.repl.history"
local text = require "tide.private.text"

local CONTROL_C, CONTROL_G, CONTROL_R, ESCAPE, END_OF_PASTE, INDENT = "\3", "\7", "\18", "\27", "\27[201~", "  "

---Each takes the state of this line's editing, and the text on each side of the cursor.
---@type table<string, fun(state: table, before: string, after: string): tide.Edit?>
local ACTIONS = {}

function ACTIONS.cancel(state, before, after)
  state.is_cancelled = true
  return { before = before .. after .. "^C", keys = "\n" }
end

---Goes through the entries that start with what was typed.
local function browse(state, line, step)
  local entries = history.entries()
  if line ~= state.shown then state.typed, state.position = line, #entries + 1 end
  local position = state.position + step
  while entries[position] and (entries[position] == line or entries[position]:sub(1, #state.typed) ~= state.typed) do
    position = position + step
  end
  if position < 1 or position > #entries + 1 then return nil end
  state.position, state.shown = position, entries[position] or state.typed
  return { before = state.shown }
end

local function split_at(line, column)
  local left = text.cut(line, column)
  return left, line:sub(#left + 1)
end

---Inside an input of several lines, it moves to the line above. From the very end, it goes on through the history.
function ACTIONS.up(state, before, after)
  local earlier, above, own = ("\n" .. before):match "^(.*\n)([^\n]*)\n([^\n]*)$"
  if not earlier or after == "" then return browse(state, before .. after, -1) end
  local left, right = split_at(above, text.width(own))
  return { before = earlier:sub(2) .. left, after = right .. "\n" .. own .. after }
end

function ACTIONS.down(state, before, after)
  local own, below, later = after:match "^([^\n]*\n)([^\n]*)(.*)$"
  if not own then return browse(state, before .. after, 1) end
  local left, right = split_at(below, text.width(("\n" .. before):match ".*\n(.*)"))
  return { before = before .. own .. left, after = right .. later }
end

function ACTIONS.new_line(_, before, after) return { before = before .. "\n", after = after } end

---Nobody types a key in the same instant as a Tab, so that is a paste which the terminal has not marked.
function ACTIONS.tab(state, before, after)
  if state.editor.has_input() then return { before = before .. "\t", after = after } end
  if ("\n" .. before):find "\n[ \t]*$" then return { before = before .. INDENT, after = after } end
  local completed, listing = require "tide.private.repl.complete" (before)
  return completed and { before = completed, after = after, listing = listing }
end

---Of a copied conversation, only the inputs.
local function without_prompts(pasted)
  if not pasted:find "^%s*tide> " then return pasted end
  local inputs = {}
  for line in pasted:gmatch "[^\n]+" do
    inputs[#inputs + 1] = line:match "^%s*tide> (.*)" or line:match "^%s*%.%.%.> (.*)"
  end
  return table.concat(inputs, "\n")
end

function ACTIONS.paste(state, before, after)
  local keys, tail = {}, ""
  repeat
    local key = state.editor.read_key()
    if key == nil or key == CONTROL_C then return ACTIONS.cancel(state, before, after) end
    keys[#keys + 1], tail = key, (tail .. key):sub(- #END_OF_PASTE)
  until tail == END_OF_PASTE
  -- The terminal's driver has swapped \r and \n.
  local pasted = table.concat(keys, "", 1, #keys - #END_OF_PASTE):gsub("\n\r", "\n"):gsub("\r", "\n"):gsub("%z", "")
  return { before = before .. without_prompts(pasted):gsub("\n$", ""), after = after }
end

function ACTIONS.search(state, before, after)
  state.search = { query = "", position = #history.entries() + 1, before = before, after = after }
  return { prompt = "(search) '': " }
end

local function search_from(search, first, other_than)
  local entries = history.entries()
  for position = math.min(first, #entries), 1, -1 do
    local at = entries[position] ~= other_than and entries[position]:find(search.query, 1, true)
    if at then
      search.position = position
      local prompt = ("(search) '%s': "):format(search.query)
      return { prompt = prompt, before = entries[position]:sub(1, at - 1), after = entries[position]:sub(at) }
    end
  end
  return { prompt = ("(failed search) '%s': "):format(search.query) }
end

---A key that is no part of the search ends it, and then does what it always does.
local function go_on_searching(state, key, line)
  local search = state.search
  if key == CONTROL_R then return search_from(search, search.position - 1, line) end
  if key == "\127" or key == "\8" then
    search.query = text.cut(search.query, text.width(search.query) - 1)
    return search_from(search, math.huge)
  end
  if not key:find "^%c" then
    search.query = text.cut(search.query .. key, 100)
    return search_from(search, search.position)
  end
  state.search = nil
  if key == CONTROL_G then return { before = search.before, after = search.after } end
  state.typed, state.shown, state.position = "", line, search.position
  return { keys = (key ~= ESCAPE or state.editor.has_input()) and key ~= "\t" and key or nil }
end

---By the last character of each key's sequence. The k and j are those of vi's command mode.
local BY_KEY = {
  [CONTROL_C] = "cancel",
  [CONTROL_R] = "search",
  ["\t"] = "tab",
  ["\n"] = "new_line",
  ["~"] = "paste",
  ["\16"] = "up",
  ["\14"] = "down",
  A = "up",
  B = "down",
  k = "up",
  j = "down",
}

---@param editor tide.Editor
---@return { read: (fun(prompt: string): string|false|nil), remember: fun(text: string) }
return function(editor)
  local function read(prompt)
    local state = { editor = editor }
    local line = editor.edit(prompt, function(key, before, after)
      if state.search then return go_on_searching(state, key, before .. after) end
      return ACTIONS[BY_KEY[key]](state, before, after)
    end)
    return not state.is_cancelled and line and (line:gsub("\n$", ""))
  end
  return { read = read, remember = history.add }
end
