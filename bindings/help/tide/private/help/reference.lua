-- Reads the pages of docs/reference, which are the one source of the REPL's help and of the editor stubs.
local signature = require "tide.private.help.signature"

local reference = {}

---@class tide.help.Entry
---@field title string
---@field page tide.help.Page
---@field signatures string[] the lines that give them
---@field prose string in Markdown
---@field example string?
---@field forms tide.help.Form[] with those that the signatures only imply

---@class tide.help.Page
---@field file string
---@field title string
---@field entries tide.help.Entry[]

---@class tide.help.Reference
---@field pages tide.help.Page[]
---@field names string[] in the order of the pages
---@field by_name table<string, { entry: tide.help.Entry, forms: tide.help.Form[] }>
---@field types { name: string, type: string }[]
---@field objects table<string, { class: string, parent: string?, meaning: string }> by their names in signatures
---@field common table<string, { type: string, meaning: string? }>

local function trim(text) return (text:gsub("^\n+", ""):gsub("%s+$", "")) end

local function code_spans(text)
  local spans = {}
  for span in text:gmatch "`(.-)`" do
    spans[#spans + 1] = span
  end
  return spans
end

---The cells of each row that starts with code or a link, in the section with this heading.
local function rows_under(index, heading)
  local rows = {}
  for line in (index .. "\n## "):match("\n## " .. heading .. "\n(.-)\n## "):gmatch "\n| ([`%[][^\n]*)" do
    rows[#rows + 1] = {}
    for cell in line:gmatch " ?(.-) ?|" do
      table.insert(rows[#rows], cell)
    end
  end
  return rows
end

local function read_glossary(self, index)
  for i, row in ipairs(rows_under(index, "Types")) do
    self.types[i] = { name = code_spans(row[1])[1], type = table.concat(code_spans(row[2]), "|") }
  end
  for _, row in ipairs(rows_under(index, "Objects")) do
    local class, parent = row[2]:match "`(%w+)", row[2]:match ": (%w+)"
    self.objects[code_spans(row[1])[1]] = { class = class, parent = parent, meaning = row[3] }
  end
  for _, row in ipairs(rows_under(index, "Common parameters")) do
    for _, name in ipairs(code_spans(row[1])) do
      self.common[name] = { type = table.concat(code_spans(row[2]), "|"), meaning = row[3]:match ".+" }
    end
  end
end

local function type_of_literal(text)
  if text == "true" or text == "false" then return "boolean" end
  return tonumber(text) and "number" or text:find '^"' and "string" or nil
end

local function settle_types(self, form)
  local settled = {}
  for _, list in ipairs { form.parameters, form.options } do
    for _, parameter in ipairs(list) do
      local common, of_default = self.common[parameter.name], type_of_literal(parameter.default or "")
      if not parameter.type and common and (of_default ~= "boolean" or common.type == "boolean") then
        parameter.type, parameter.meaning = common.type, common.meaning
      end
      parameter.type = parameter.type or settled[parameter.name] or of_default
      if not parameter.type then error(("'%s' of %s has no type"):format(parameter.name, form.name), 0) end
      settled[parameter.name] = parameter.type
    end
  end
end

local OPERAND = { name = "x", type = "Operand", is_optional = false, spreads = false }

---What `form` is under another name. A function that comes from a method takes the tensor first.
local function renamed(form, text)
  local copy = signature.parse(text)
  copy.is_in_place, copy.results = copy.key == form.key .. "_", form.results
  if copy.kind == "function" and form.kind == "method" then copy.parameters[1] = OPERAND end
  for _, parameter in ipairs(form.parameters) do
    table.insert(copy.parameters, parameter)
  end
  for _, option in ipairs(form.options) do
    if option.name ~= "out" or not copy.is_in_place then table.insert(copy.options, option) end
  end
  return copy
end

local function add_other_name(entry, text)
  local other, model = signature.parse(text), entry.forms[1]
  for _, form in ipairs(entry.forms) do
    if form.owner == other.owner and not form.is_bare then model = form end
  end
  table.insert(entry.forms, other.is_bare and renamed(model, text) or other)
end

local function add_functions_of_methods(entry)
  local is_given = {}
  for _, form in ipairs(entry.forms) do
    is_given[form.name] = true
  end
  for i = 1, #entry.forms do
    local form = entry.forms[i]
    if form.kind == "method" and form.owner == "x" and not is_given["tide." .. form.key] then
      table.insert(entry.forms, renamed(form, "tide." .. form.key))
      entry.forms[#entry.forms].is_in_place = form.is_in_place
    end
  end
end

local function read_entry(self, page, title, body)
  local block, rest = body:match "^\n(    .-\n)\n(.*)$"
  if not block then error("its signature is missing, or is not indented by four spaces", 0) end
  local prose, example = rest:match "^(.-)```lua\n(.-)```"
  local entry = { title = title, page = page, signatures = {}, prose = trim(prose or rest), forms = {} }
  entry.example = example and trim(example)
  for line in block:gsub("\n     +", " "):gmatch "    ([^\n]+)" do
    table.insert(entry.signatures, line)
    for text in (line:match "^also (.*)" or ""):gmatch " ?([^,]+)" do
      add_other_name(entry, text)
    end
    if not line:find "^also " then
      table.insert(entry.forms, signature.parse(line))
      settle_types(self, entry.forms[#entry.forms])
    end
  end
  add_functions_of_methods(entry)
  for _, form in ipairs(entry.forms) do
    if not self.by_name[form.name] then
      self.by_name[form.name], self.names[#self.names + 1] = { entry = entry, forms = {} }, form.name
    end
    if self.by_name[form.name].entry ~= entry then error(form.name .. " has another entry", 0) end
    table.insert(self.by_name[form.name].forms, form)
  end
  return entry
end

local function read_page(self, file, text)
  local page = { file = file, title = text:match "^# ([^\n]*)", entries = {} }
  for section in text:gsub("\n(##+ )", "\n\f%1"):gmatch "[^\f]+" do
    local title, body = section:match "^### ([^\n]*)\n(.*)$"
    if title then
      local is_read, entry = pcall(read_entry, self, page, title, body)
      if not is_read then error(("%s, the entry for %s: %s"):format(file, title, entry), 0) end
      table.insert(page.entries, entry)
    end
  end
  return page
end

---Reads README.md, and then each page that it lists.
---@param text_of fun(file: string): string
---@return tide.help.Reference
function reference.read(text_of)
  local self = { pages = {}, names = {}, by_name = {}, types = {}, objects = {}, common = {} }
  local index = text_of "README.md"
  read_glossary(self, index)
  for i, row in ipairs(rows_under(index, "Pages")) do
    local file = row[1]:match "%((.-)%)"
    self.pages[i] = read_page(self, file, text_of(file))
  end
  return self
end

---A `text_of` for the pages in a folder.
---@param folder string
---@return fun(file: string): string
function reference.in_folder(folder)
  return function(name)
    local file = assert(io.open(folder .. "/" .. name, "rb"))
    local text = file:read "*a"
    file:close()
    return (text:gsub("\r\n", "\n"))
  end
end

return reference
