-- Parses one signature of the reference, in the notation that docs/reference/README.md explains.
local signature = {}

---@class tide.help.Parameter
---@field name string "..." for any number of values
---@field type string?
---@field default string? as Lua source
---@field is_optional boolean
---@field spreads boolean whether trailing arguments may stand for the list
---@field meaning string? if it is one of the common parameters

---@class tide.help.Form
---@field text string
---@field name string such as "tide.sum", "x:sum", "x.shape" or "x + y"
---@field kind "function"|"method"|"field"|"operator"
---@field owner string what comes before the last dot or the colon
---@field key string what comes after, or an operator's metamethod
---@field type string? of a field
---@field parameters tide.help.Parameter[]
---@field options tide.help.Parameter[]
---@field results { name: string?, type: string }[]
---@field is_bare boolean whether it is only a name, which has the arguments of its entry's signature
---@field is_in_place boolean?

local METAMETHODS = {
  ["x + y"] = "__add",
  ["x - y"] = "__sub",
  ["x * y"] = "__mul",
  ["x / y"] = "__div",
  ["x // y"] = "__idiv",
  ["x % y"] = "__mod",
  ["x ^ y"] = "__pow",
  ["-x"] = "__unm",
  ["x & y"] = "__band",
  ["x | y"] = "__bor",
  ["x ~ y"] = "__bxor",
  ["~x"] = "__bnot",
  ["x << y"] = "__shl",
  ["x >> y"] = "__shr",
  ["x == y"] = "__eq",
  ["x < y"] = "__lt",
  ["x <= y"] = "__le",
  ["x .. y"] = "__concat",
  ["#x"] = "__len",
  ["x[index]"] = "__index",
  ["x[index] = y"] = "__newindex",
  ["tostring(x)"] = "__tostring",
  ["local x <close>"] = "__close",
}

local DEPTH = { ["("] = 1, ["{"] = 1, ["<"] = 1, [")"] = -1, ["}"] = -1, [">"] = -1 }

---Cuts at the commas that are in no brackets or quotes.
---@param text string
---@return string[]
function signature.split(text)
  local parts, first, depth = {}, 1, 0
  local unquoted = text:gsub('".-"', function(quoted) return ("_"):rep(#quoted) end)
  for at, mark in (unquoted .. ","):gmatch "()([,(){}<>])" do
    depth = depth + (DEPTH[mark] or 0)
    if mark == "," and depth == 0 then
      parts[#parts + 1], first = text:sub(first, at - 1):match "%S.*", at + 1
    end
  end
  return parts
end

local function parse_parameter(text)
  local declared, default = text:match "^(.-) = (.+)$"
  local name, marks, rest = (declared or text):match "^([%w_]*)([.?]*)(.*)$"
  if rest ~= "" and not rest:find "^: ." then error(("cannot read the parameter '%s'"):format(text), 0) end
  return {
    name = name == "" and marks or name,
    type = rest:match "^: (.+)",
    default = default,
    is_optional = marks == "?" or default ~= nil,
    spreads = name ~= "" and marks == "...",
  }
end

local function parse_call(form, arguments, results)
  for _, text in ipairs(signature.split(arguments)) do
    local options = text:match "^{ (.*) }$"
    for _, option in ipairs(signature.split(options or "")) do
      table.insert(form.options, parse_parameter(option))
    end
    if not options then table.insert(form.parameters, parse_parameter(text)) end
  end
  -- The commas after an iterator's own parentheses are among its results.
  for i, text in ipairs(results:find "^fun%(" and { results } or signature.split(results)) do
    local name, type = text:match "^([%w_.]+): (.+)$"
    form.results[i] = { name = name, type = type or text }
  end
end

---@param text string
---@return tide.help.Form
function signature.parse(text)
  local form = { text = text, name = text, parameters = {}, options = {}, results = {}, is_bare = false }
  form.kind, form.owner, form.key = "operator", "x", METAMETHODS[text]
  if text:find "^%l+%(%.%.%.%)$" then form.owner, form.key = text:match "^%l+", "__call" end
  if form.key then return form end
  local owner, mark, key, rest = text:match "^([%w_.]+)([.:])([%a_][%w_]*)(.*)$"
  if not owner then error(("cannot read the signature '%s'"):format(text), 0) end
  form.name, form.owner, form.key, form.type = owner .. mark .. key, owner, key, rest:match "^: (.+)"
  form.kind, form.is_bare = form.type and "field" or mark == ":" and "method" or "function", rest == ""
  if form.type or form.is_bare then return form end
  local arguments, results = rest:match "^(%b())(.*)$"
  if not arguments or results ~= "" and not results:find "^ %-> ." then
    error(("cannot read the signature '%s'"):format(text), 0)
  end
  parse_call(form, arguments:sub(2, -2), results:sub(5))
  return form
end

return signature
