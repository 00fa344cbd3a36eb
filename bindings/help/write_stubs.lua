-- Writes the stubs for the Lua language server from the reference. The build runs it, and any Lua can.
-- usage: lua write_stubs.lua FOLDER      which must exist, with a folder `tide` in it
local here = arg[0]:match "^(.*)[/\\]" or "."
package.path = here .. "/?.lua;" .. package.path

local pages = require "tide.private.help.reference"
local layout = require "tide.private.help.layout"

local reference = pages.read(pages.in_folder(here .. "/../../docs/reference"))
local folder = assert(arg[1], "usage: lua write_stubs.lua FOLDER")
local lines = { "---@meta tide", "-- Written from Tide's reference, for the Lua language server." }

local function add(format, ...) lines[#lines + 1] = format:format(...) end

---Where a class or a table will do, the language server takes any literal for the class, unless a list is offered too.
local function qualified(type)
  local takes_lists = type:find "|" and ("|" .. type .. "|"):find "|table[|<]"
  return type:gsub("%f[%w_\"]%u%a+", "tide.%0") .. (takes_lists and "|tide.List" or "")
end

local function class_of(owner)
  local object = reference.objects[owner]
  return object and "tide." .. object.class or owner:find "^nn" and "tide." .. owner or owner
end

local function variable_of(owner) return (class_of(owner):gsub("%.", "_")) end

local function one_line(markdown) return (layout.without_links(markdown):gsub("%s+", " ")) end

local function add_description(entry, form)
  local text = ("%s\n\n```lua\n%s\n```"):format(layout.without_links(entry.prose), entry.example)
  for line in ((form.is_in_place and "In place. " or "") .. text .. "\n"):gmatch "(.-)\n" do
    add("---%s", line)
  end
end

-- Arguments --

---The options, with the arguments that may also be given by name.
local function named_arguments(form)
  local named, names_all = {}, form.owner:find "^nn" or form.owner == "tide.optim"
  for _, parameter in ipairs(form.parameters) do
    local is_dim = parameter.name == "dim" or parameter.name == "dims"
    if is_dim then named[#named + 1] = { name = "dim", type = parameter.type, meaning = parameter.meaning } end
    if names_all and parameter.is_optional and not is_dim then named[#named + 1] = parameter end
  end
  for _, option in ipairs(form.options) do
    named[#named + 1] = option
  end
  return named
end

local function remark_on(parameter)
  local default = parameter.default and (" The default is `%s`."):format(parameter.default) or ""
  return (parameter.meaning and " " .. one_line(parameter.meaning) or "") .. default
end

local option_classes = {}

---Declares the class of a function's options, unless it has none or another function has the same, and names it.
local function declare_options(forms)
  local fields, seen = {}, {}
  for _, form in ipairs(forms) do
    for _, option in ipairs(named_arguments(form)) do
      if not seen[option.name] then
        fields[#fields + 1] = ("---@field %s? %s%s"):format(option.name, qualified(option.type), remark_on(option))
      end
      seen[option.name] = true
    end
  end
  local body = table.concat(fields, "\n")
  if #fields > 0 and not option_classes[body] then
    option_classes[body] = ("%s.%s.Options"):format(forms[1].owner == "x" and "tide" or class_of(forms[1].owner),
      forms[1].key)
    add("\n---@class %s\n%s\n---@field [integer] any", option_classes[body], body)
  end
  return option_classes[body]
end

---The arguments as the language server must see them: options may stand in the place of any that can be left out.
local function arguments_of(form, options)
  local list, or_options = {}, options and "|" .. options or ""
  for _, parameter in ipairs(form.parameters) do
    local is_dim, type = parameter.name:find "^dims?$", qualified(parameter.type)
    local may_be_options = parameter.is_optional or parameter.spreads or is_dim
    list[#list + 1] = {
      name = parameter.name .. ((parameter.is_optional or is_dim) and "?" or ""),
      type = may_be_options and type .. or_options or type,
      remark = remark_on(parameter),
    }
    if parameter.spreads then list[#list + 1] = { name = "...", type = "tide.Dim" .. or_options, remark = "" } end
  end
  if options and not (#list > 0 and list[#list].name == "...") then
    list[#list + 1] = { name = "options?", type = options, remark = "" }
  end
  return list
end

local function function_type(form, options)
  local words, results = { form.kind == "method" and "self: " .. class_of(form.owner) or nil }, {}
  for _, argument in ipairs(arguments_of(form, options)) do
    words[#words + 1] = argument.name .. ": " .. argument.type
  end
  for i, result in ipairs(form.results) do
    results[i] = qualified(result.type)
  end
  return ("fun(%s)%s%s"):format(table.concat(words, ", "), #results > 0 and ": " or "", table.concat(results, ", "))
end

-- Functions --

---A layer's class is called like a function, and can also be extended.
local function add_layer(entry, form, options)
  add ""
  add_description(entry, form)
  add("---@type (%s)|tide.Class\n%s.%s = nil", function_type(form, options), variable_of(form.owner), form.key)
end

local function add_function(entry, forms)
  local form, options, names = forms[1], declare_options(forms), {}
  if form.owner == "nn" and form.results[1].type:find "^Module" then return add_layer(entry, form, options) end
  add ""
  add_description(entry, form)
  for i, argument in ipairs(arguments_of(form, options)) do
    add("---@param %s %s%s", argument.name, argument.type, argument.remark)
    names[i] = argument.name:gsub("%?", "")
  end
  for _, result in ipairs(form.results) do
    add("---@return %s%s", qualified(result.type), result.name and " " .. result.name or "")
  end
  for i = 2, #forms do
    add("---@overload %s", function_type(forms[i], options))
  end
  add("function %s%s%s(%s) end", variable_of(form.owner), form.kind == "method" and ":" or ".", form.key,
    table.concat(names, ", "))
end

-- Classes --

local OPERATORS = {
  __call = "---@overload fun(...: any): any, any, any, any",
  -- With `any`, since a number may be assigned.
  __index = "---@field [integer|table|tide.Tensor] tide.Tensor|any",
  __len = "---@operator len: integer",
  __concat = "---@operator concat(any): string",
  __unm = "---@operator unm: tide.Tensor",
  __bnot = "---@operator bnot: tide.Tensor",
}
for name in ("add sub mul div idiv mod pow band bor bxor shl shr"):gmatch "%a+" do
  OPERATORS["__" .. name] = ("---@operator %s(tide.Operand): tide.Tensor"):format(name)
end

local function add_class(owner, names)
  local object = reference.objects[owner] or {}
  local parent = object.parent and "tide." .. object.parent or reference.by_name[owner .. "(...)"] and "function"
  add("\n---@class %s%s", class_of(owner), parent and ": " .. parent or "")
  for _, name in ipairs(names) do
    local entry, form = reference.by_name[name].entry, reference.by_name[name].forms[1]
    if form.kind == "field" then add("---@field %s %s # %s", form.key, qualified(form.type), one_line(entry.prose)) end
    if form.kind == "operator" and OPERATORS[form.key] then add("%s", OPERATORS[form.key]) end
  end
  if owner == "model" then add "---@field [any] any" end
  if object.parent then add("%s", OPERATORS.__call) end
  add("local %s = {}", variable_of(owner))
end

local function write(path, text)
  local file = assert(io.open(folder .. "/" .. path, "wb"))
  assert(file:write(text, "\n"))
  assert(file:close())
end

add "\n---@alias tide.List (any|tide.List)[]"
add "\n---@class tide.Class\n---@field extend fun(self: any, name: string): tide.Module\n---@field [string] any"
for _, alias in ipairs(reference.types) do
  add("\n---@alias tide.%s %s", alias.name, qualified(alias.type))
end

local owners, names_of = {}, {}
for _, name in ipairs(reference.names) do
  local owner = reference.by_name[name].forms[1].owner
  if not names_of[owner] then owners[#owners + 1], names_of[owner] = owner, {} end
  table.insert(names_of[owner], name)
end
for _, owner in ipairs(owners) do
  add_class(owner, names_of[owner])
end
for _, owner in ipairs(owners) do
  local parent, key = class_of(owner):match "^(.*)%.(.-)$"
  if parent and not reference.objects[owner] then add("%s.%s = %s", variable_of(parent), key, variable_of(owner)) end
  if parent == "tide" and not reference.objects[owner] and key ~= "cuda" and key ~= "linalg" then
    write(("tide/%s.lua"):format(key), ('---@meta tide.%s\nreturn require "tide".%s'):format(key, key))
  end
end
for _, name in ipairs(reference.names) do
  local item = reference.by_name[name]
  if item.forms[1].kind == "function" or item.forms[1].kind == "method" then add_function(item.entry, item.forms) end
end
add "\nreturn tide"
write("tide.lua", table.concat(lines, "\n"))
