-- The parts of docs/reference that have their source elsewhere: the list of each page's entries, and the first
-- paragraph of a function that the Lua library describes in a `---` comment.
local shell = require "support.shell"
local values = require "tide.private.help.values"

local copies = {}

local WIDTH = 120

--- The function itself, where the library has wrapped it in a check of its first argument.
local function unwrapped(fn)
  for i = 1, debug.getinfo(fn, "u").nups do
    local name, value = debug.getupvalue(fn, i)
    if name == "method" then return value end
  end
  return fn
end

local function comment_on(fn, root)
  local info, lines, words = debug.getinfo(fn, "S"), {}, {}
  local path = info.source:match "^=(tide/.*)"
  if not path then return nil end
  for line in shell.read(root .. "/bindings/lua/" .. path):gmatch "(.-)\n" do
    lines[#lines + 1] = line
  end
  local at = info.linedefined - 1
  while lines[at]:find "^%s*%-%-%-" do
    table.insert(words, 1, lines[at]:match "^%s*%-%-%-([^@].*)" or "")
    at = at - 1
  end
  return table.concat(words, " "):match "%S.*%S"
end

local function filled(text)
  local lines = {}
  for word in text:gsub("`.-`", function(code) return (code:gsub(" ", "\1")) end):gmatch "%S+" do
    local fits = #lines > 0 and #lines[#lines] + 1 + #word <= WIDTH
    lines[fits and #lines or #lines + 1] = fits and lines[#lines] .. " " .. word or word
  end
  return (table.concat(lines, "\n"):gsub("\1", " "))
end

local function literally(text) return (text:gsub("%p", "%%%0")) end

local function with_comment(text, entry, root)
  local form = entry.forms[1]
  local fn = (form.kind == "function" or form.kind == "method") and values.of_owner(form.owner)[form.key]
  local comment = type(fn) == "function" and comment_on(unwrapped(fn), root)
  if not comment then return text end
  local pattern = "(\n### " .. literally(entry.title) .. "\n\n.-\n\n).-\n\n"
  return (text:gsub(pattern, function(head) return head .. filled(comment) .. "\n\n" end, 1))
end

local function with_entries(index, page)
  local titles = {}
  for i, entry in ipairs(page.entries) do
    titles[i] = "`" .. entry.title .. "`"
  end
  local pattern = "(%(" .. literally(page.file) .. "%) |)[^\n]*"
  return (index:gsub(pattern, function(head) return ("%s %s |"):format(head, table.concat(titles, " ")) end, 1))
end

--- The text that each page should have, by the name of its file.
function copies.refreshed(reference, text_of, root)
  local texts = { ["README.md"] = text_of "README.md" }
  for _, page in ipairs(reference.pages) do
    texts["README.md"], texts[page.file] = with_entries(texts["README.md"], page), text_of(page.file)
    for _, entry in ipairs(page.entries) do
      texts[page.file] = with_comment(texts[page.file], entry, root)
    end
  end
  return texts
end

return copies
