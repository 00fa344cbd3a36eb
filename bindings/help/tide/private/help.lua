-- The help text for a name or a value, from the pages of docs/reference that are built into the `tide` command.
local tide = require "tide"
local layout = require "tide.private.help.layout"
local native = require "tide.private.native"
local pages = require "tide.private.help.pages"
local values = require "tide.private.help.values"

local reference = require "tide.private.help.reference".read(function(file) return pages[file] end)

local help = {}

---@alias tide.help.Style fun(kind: "signature"|"heading"|"code"|"output", text: string): string

local function plain(_, text) return text end

-- Entries --

local function common_parameters(entry)
  local rows, seen = {}, {}
  for name in entry.prose:gmatch "\n| `([%w_]+)`" do
    seen[name] = true -- the entry's own table says more
  end
  for _, form in ipairs(entry.forms) do
    for _, list in ipairs { form.parameters, form.options } do
      for _, parameter in ipairs(list) do
        if parameter.meaning and not seen[parameter.name] then
          rows[#rows + 1], seen[parameter.name] = { parameter.name, parameter.meaning }, true
        end
      end
    end
  end
  return rows
end

---The entry's own signatures, and then the names that they only imply.
local function signatures_of(entry, style)
  local lines, others = {}, {}
  for _, text in ipairs(entry.signatures) do
    if not text:find "^also " then lines[#lines + 1] = style("signature", layout.signature(text)) end
  end
  for i = #lines + 1, #entry.forms do
    if entry.forms[i].name ~= entry.forms[i - 1].name then others[#others + 1] = entry.forms[i].name end
  end
  if #others > 0 then lines[#lines + 1] = layout.wrap(table.concat(others, ", "), "also ", "    ") end
  return table.concat(lines, "\n")
end

local function example_of(entry, style)
  local lines = { style("heading", "Example:") }
  for line in entry.example:gmatch "[^\n]+" do
    local code, output = line:match "^(.-)(%-%->.*)$"
    lines[#lines + 1] = "  " .. style("code", code or line) .. (output and style("output", output) or "")
  end
  return table.concat(lines, "\n")
end

local function describe_name(name, style)
  local entry, form = reference.by_name[name].entry, reference.by_name[name].forms[1]
  local parts, parameters = { signatures_of(entry, style), layout.prose(entry.prose) }, common_parameters(entry)
  if form.is_in_place then parts[#parts + 1] = ("%s works in place: it writes into x and returns it."):format(name) end
  if #parameters > 0 then parts[#parts + 1] = layout.terms(parameters) end
  parts[#parts + 1] = example_of(entry, style)
  return table.concat(parts, "\n\n")
end

-- Lists of names --

local owners = {}
for _, name in ipairs(reference.names) do
  local owner = reference.by_name[name].forms[1].owner
  if not owners[owner] then owners[owner], owners[#owners + 1] = true, owner end
end

---The names of a library or an object that are on a page. In-place forms go without saying.
local function keys_on(page, owner)
  local keys, seen = {}, {}
  for _, entry in ipairs(page.entries) do
    for _, form in ipairs(entry.forms) do
      if form.owner == owner and form.kind ~= "operator" and not form.is_in_place and not seen[form.key] then
        keys[#keys + 1], seen[form.key] = form.key, true
      end
    end
  end
  return keys
end

local function describe_owner(owner, style)
  local object, within = reference.objects[owner], {}
  local parts = { style("signature", object and ("%s: %s"):format(object.class, object.meaning) or owner) }
  local function add(title, words)
    local text = layout.wrap(table.concat(words, " "), "  ", "  ")
    if #words > 0 then parts[#parts + 1] = style("heading", title) .. "\n" .. text end
  end
  for _, page in ipairs(reference.pages) do
    add(page.title, keys_on(page, owner))
  end
  for _, other in ipairs(owners) do
    if (other == "nn" and "tide" or other:match "^(.*)%.") == owner then within[#within + 1] = other end
  end
  add("Libraries within it", within)
  return table.concat(parts, "\n\n")
end

-- Finding a name --

local function follow_width()
  local WIDEST = 100
  layout.width = math.min(WIDEST, tide.get_printoptions().linewidth) -- which the REPL keeps at the terminal's width
end

---@param markdown string paragraphs, and tables of two columns
---@return string
function help.set(markdown)
  follow_width()
  return layout.prose(markdown)
end

local function describe(name, style)
  follow_width()
  return (owners[name] and describe_owner or describe_name)(name, style or plain)
end

local ABBREVIATIONS = { F = "nn.functional", Tensor = "x", tensor = "x" }

local function spelt_out(typed)
  local head, rest = typed:gsub("^tide%.nn%f[%W]", "nn"):match "^([%w_]*)(.*)$"
  return (typed ~= "tensor" and ABBREVIATIONS[head] or head) .. rest
end

---The first name that ends in `word`. After a colon a method is preferred, and otherwise a function.
local function ending_in(word, wants_method)
  local found
  for _, name in ipairs(reference.names) do
    local form = reference.by_name[name].forms[1]
    if form.key == word and (form.kind == "method") == wants_method then return name end
    found = found or form.key == word and name or nil
  end
  return found
end

local function find(typed)
  local name = spelt_out(typed)
  for _, guess in ipairs { name, "tide." .. name, "nn." .. name } do
    if reference.by_name[guess] or owners[guess] then return guess end
  end
  for _, operator in ipairs { "x " .. name .. " y", name .. "x" } do
    if reference.by_name[operator] and name:find "^%p+$" then return operator end
  end
  if name == ">" or name == ">=" then return "x < y" end
  if name:find "^[%w_]*%[.*%]$" then return "x[index]" end
  -- What stands before the last word may be the script's own variable, but a library has only what it lists.
  local owner, mark, word = name:match "^(.-)([.:]?)([%w_]+)$"
  local is_library = not reference.objects[owner] and (owners[owner] or owners["tide." .. tostring(owner)])
  return word and not is_library and ending_in(word, mark == ":") or nil
end

---@param typed string such as "sum", "x:sum", "nn.Linear", "F.dropout", "+" or "nn"
---@param style tide.help.Style?
---@return string?
function help.for_name(typed, style)
  local name = find((typed:match "^%s*(.-)%s*$":gsub("%(%)$", "")))
  return name and describe(name, style)
end

-- Finding a value --

local names_of_values, names_of_metatables

local function list_values()
  names_of_values, names_of_metatables = {}, {}
  local holders = {}
  for _, owner in ipairs(owners) do
    local exists, holder = pcall(values.of_owner, owner) -- a host may have taken a part away
    holders[owner] = exists and holder or {}
    if not reference.objects[owner] then
      names_of_values[holders[owner]] = owner
    elseif exists then
      names_of_metatables[getmetatable(holder)] = owner
    end
  end
  for _, name in ipairs(reference.names) do
    local form = reference.by_name[name].forms[1]
    local exists, value = pcall(function() return holders[form.owner][form.key] end)
    if exists and value and (form.kind == "function" or form.kind == "method") then
      names_of_values[value] = names_of_values[value] or name
    end
  end
end

---A module's class, or a class's parent.
local function parent_of(value)
  local meta = getmetatable(value)
  if type(meta) ~= "table" then return nil end
  local parent = rawget(meta, "__index")
  return type(parent) == "table" and parent ~= value and parent or nil
end

---@param value any a function, a library, a class, or an object such as a tensor or a layer
---@param style tide.help.Style?
---@return string?
function help.for_value(value, style)
  local MOST_ANCESTORS = 64
  if not names_of_values then list_values() end
  local name, ancestor = nil, value
  for _ = 1, MOST_ANCESTORS do
    name, ancestor = name or names_of_values[ancestor], parent_of(ancestor)
  end
  name = name or names_of_metatables[getmetatable(value)]
  return name and describe(name, style)
end

---The signatures of one of Tide's functions or classes, or the names in one of its libraries.
---@param value any
---@param style tide.help.Style?
---@return string?
function help.in_brief(value, style)
  if not names_of_values then list_values() end
  local name = names_of_values[value]
  if not name or owners[name] then return name and describe(name, style) end
  follow_width()
  return signatures_of(reference.by_name[name].entry, style or plain)
end

-- Searching --

---Up to 8 names: the one spelt most nearly so, those that contain the word, and those whose first sentence does.
---@param typed string
---@return string[]
function help.near(typed)
  local MOST = 8
  local word, by_key, near, seen = (typed:match "([%w_]+)%W*$" or typed):lower(), {}, {}, {}
  local function add(name)
    local entry = name and reference.by_name[name].entry
    if entry and not seen[entry] and #near < MOST then near[#near + 1], seen[entry] = name, true end
  end
  for i = #reference.names, 1, -1 do
    local form = reference.by_name[reference.names[i]].forms[1]
    if form.kind ~= "operator" then by_key[form.key:lower()] = form.name end
  end
  add(by_key[word] or by_key[native.suggest(word, by_key):match "'(.-)'"])
  for _, name in ipairs(reference.names) do
    if name:lower():match "[%w_]*$":find(word, 1, true) then add(name) end
  end
  for _, name in ipairs(reference.names) do
    local sentence = (reference.by_name[name].entry.prose .. " "):match "^.-%.%s" or ""
    if sentence:lower():find("%f[%w]" .. word:gsub("%W", "%%%0")) then add(name) end
  end
  return near
end

---@return string[] names every one that is documented, sorted
function help.names()
  local names = {}
  for i, name in ipairs(reference.names) do
    names[i] = name
  end
  table.sort(names)
  return names
end

return help
