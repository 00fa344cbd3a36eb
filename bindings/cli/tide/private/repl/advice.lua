-- What to write instead, for the errors that Lua raises before Tide sees anything. Scripts get it too.
local tide = require "tide"
local native = require "tide.private.native"
local scope = require "tide.private.repl.scope"
local tokens = require "tide.private.repl.tokens"

local advice = {}

---Patterns for a line that does not compile, in which strings are empty. The first that matches gives its captures.
local SYNTAX = {
  { "^%s*import%s", "Lua has no import: write local tide = require \"tide\", which the REPL has done" },
  { "^%s*from%s+[%w_.]+%s+import", "Lua has no import: write local F = require \"tide.nn.functional\"" },
  { "^%s*def%s+([%w_]+%b())", "write function %1 ... end" },
  { "^%s*class%s+([%w_]+)", "write %1 = nn.Module:extend \"%1\", and then function %1:init() and function %1:forward(x)" },
  { "^%s*with%s", "Lua has no with: write tide.no_grad(function() ... end)" },
  { "%f[%w_]lambda%s+([%w_, ]*):", "write function(%1) return ... end" },
  { "^%s*for%s+([%w_]+)%s+in%s+range%(([^,]*)%)", "write for %1 = 1, %2 do ... end" },
  { "^%s*for%s.*:%s*$", "write for ... do ... end" },
  { "^%s*while%s.*:%s*$", "write while ... do ... end" },
  { "^%s*if%s.*:%s*$", "write if ... then ... end" },
  { "^%s*elif%s", "write elseif ... then" },
  { "^%s*print%s+([%w_.]+)%s*$", "write print(%1)" },
  { "%*%*", "a power is written x ^ 2" },
  { "([%w_.]+)%s*@%s*([%w_.]+)", "write %1:matmul(%2)" },
  { "@", "write a:matmul(b)" },
  { "!=", "write a ~= b, or x:ne(y) for a tensor of answers" },
  { "&&", "write a and b, or x:logical_and(y) for tensors" },
  { "||", "write a or b, or x:logical_or(y) for tensors" },
  { "([%w_.]+)%s*([-+*/])=", "write %1 = %1 %2 ..., or a method such as %1:add_(y) to change a tensor in place" },
  { "[%w_%])]%[[^%]{(]*:[%s%d%],:-]", "a slice is a range with both ends, as in x[{ { 2, 5 } }], and {} keeps a whole dim" },
  { "[%w_%])]%[[^%]{(]*,", "several indices go in braces, as in x[{ 1, 2 }], and count from 1" },
  { "[(,=]%s*%[", "a list goes in braces, as in tide.tensor { { 1, 2 }, { 3, 4 } }" },
  { "^%s*%[", "a list goes in braces, as in { 1, 2 }" },
  { "%(%s*%([^()]*,[^()]*%)", "Lua has no tuples: write a list in braces, as in tide.zeros { 2, 3 }" },
  { "%([^{}]-([%a_][%w_]*)%s*=%s*([^=,)][^,)]*)", "options go in a table, as in f(x, { %1 = %2 })" },
  { "#%s", "a comment starts with --" },
  { "([%w_]+:[%w_]+)%s*$", "write %1() to call it, or ?%1 for help" },
}

local FIELDS = { shape = true, ndim = true, dtype = true, device = true, T = true, grad = true, requires_grad = true }

local GLOBALS = {
  ["np numpy torch jnp jax"] = "Tide's functions are in tide, as in tide.zeros(2, 3)",
  ["plt gnuplot"] = "write tide.plot.line(y), or scatter, hist or image",
  ["tide"] = "write local tide = require \"tide\" first, or run with -l tide",
  ["nn"] = "write local nn = require \"tide.nn\" first",
  ["F"] = "write F = require \"tide.nn.functional\" first",
  ["optim"] = "write tide.optim",
  ["len"] = "write #x",
  ["range"] = "write for i = 1, n do, or tide.range(n) for a tensor",
  ["enumerate"] = "write for i, value in ipairs(list) do, or for i, row in x:rows() do",
  ["str repr"] = "write tostring(x)",
  ["float int"] = "write x:item() for a tensor's number",
  ["help dir"] = "write ?name at the REPL, or press Tab after x:",
  ["unpack"] = "write table.unpack",
}

local METHODS = {
  ["cuda cpu"] = "write model:to \"%s\"",
  ["double"] = "write model:to \"float64\"",
  ["float"] = "write model:to \"float32\"",
  ["add"] = "write nn.Sequential { a, b }, or model:append(layer)",
  ["evaluate"] = "write model:eval()",
  ["getParameters"] = "write model:parameters()",
  ["zeroGrad zeroGradParameters"] = "write model:zero_grad()",
  ["backward"] = "write loss:backward(), on the tensor that the model gave",
  ["updateParameters"] = "write optimizer:step(), with one such as tide.optim.SGD(model:parameters(), { lr = 0.1 })",
}

local function look_up(entries, name)
  for names, words in pairs(entries) do
    if (" " .. names .. " "):find(" " .. name .. " ", 1, true) then return (words:gsub("%%s", name)) end
  end
end

local function for_global(name)
  return look_up(GLOBALS, name) or rawget(tide, name) and "write tide." .. name or
    native.suggest(name, scope.variables()):match "^; (.*)"
end

local function for_math(name)
  return rawget(tide, name) and ("write x:%s() for a tensor, or x:item() for its number"):format(name) or
    "write x:item() for a tensor's number"
end

---Patterns for a message, each with advice or with a function of its capture.
local ERRORS = {
  { "get length of a nil value", function(_, line) return line:find "^%s*#%s" and "a comment starts with --" end },
  { "a nil value %(global '([%w_]+)'%)", for_global },
  { "call a nil value %(method '([%w_]+)'%)", function(name) return look_up(METHODS, name) end },
  { "call a %a+ value %(%a+ '([%w_]+)'%)", function(name) return FIELDS[name] and
    ("write x.%s, without brackets"):format(name) end },
  { "index a function value %(field 'size'%)", "write x:size(dim), or x.shape[dim]" },
  { "index a function value %(field '([%w_]+)'%)", function(name) return rawget(tide, name) and
    ("write x:%s() to call it"):format(name) end },
  { "call a tensor value %(for iterator", "write for i, row in x:rows() do" },
  { "call a tensor value", "a tensor is indexed with square brackets, as in x[{ 1, 2 }]" },
  { "to '([%w_]+)' %(number expected, got tensor%)", for_math },
  { "number expected, got tensor", "write x:item() for a tensor's number" },
  { "table expected, got tensor", "write x:totable() for a tensor's elements" },
}

local function for_habit(line)
  if line:find "%.shape%[0%]" then return "a shape counts from 1 too: write x.shape[1], or x:size(1)" end
  if line:find "%.shape%[%-%d" then return "a shape is a plain list: write x:size(-1)" end
  for _, token in ipairs((tokens.of(line))) do
    if (token.text == "True" or token.text == "False") and scope.get(token.text) == nil then
      return ("%s is nil here: Lua writes %s"):format(token.text, token.text:lower())
    end
  end
end

local function line_in(source, message)
  local number, line = tonumber(message:match "^.-:(%d+): ") or 1, ""
  for each in source:gmatch "([^\n]*)\n?" do
    line, number = each:find "%S" and each or line, number - 1
    if number == 0 then break end
  end
  return line
end

local function without_strings(line)
  local list = tokens.of(line)
  for i = #list, 1, -1 do
    local token = list[i]
    local is_matrix = token.text:find "^%[%[[%s%d.,%[%]-]*$"
    if token.kind == "string" and not is_matrix and token.text:find "[^%w\"']" then
      line = line:sub(1, token.first - 1) .. '"..."' .. line:sub(token.last + 1)
    end
  end
  return line
end

local function with(message, words) return words and message .. "; " .. words or message end

---@param message string
---@param source string
---@return string message with any advice
function advice.for_syntax(message, source)
  local line = without_strings(line_in(source, message))
  for _, rule in ipairs(SYNTAX) do
    local captures = { line:match(rule[1]) }
    if captures[1] then
      return with(message, (rule[2]:gsub("%%(%d)", function(digit) return captures[tonumber(digit)] end)))
    end
  end
  return message
end

---@param message string
---@param source string
---@return string message with any advice
function advice.for_error(message, source)
  local line = line_in(source, message)
  for _, rule in ipairs(ERRORS) do
    local capture = message:match(rule[1])
    local words = capture and (type(rule[2]) == "string" and rule[2] or rule[2](capture, line))
    if words then return with(message, words) end
  end
  if message:find "the string '[%s%d.-]+[,%]]" and line:find "%[%[" then
    return with(message, "[[ starts a string in Lua: write a matrix as { { 1, 2 }, { 3, 4 } }")
  end
  return with(message, (message:find "nil" or message:find "missing") and for_habit(line))
end

---For an input that ran, but probably not as its writer meant.
---@param source string
---@param result any
---@return string?
function advice.for_result(source, result)
  if result ~= false then return for_habit(source) end
  local left, right = source:match "^%s*(%S+)%s*==%s*(%S+)%s*$"
  if left and tide.is_tensor((scope.resolve(left))) then
    return ("== asks whether they are the same object; %s:eq(%s) compares the elements"):format(left, right)
  end
end

---The line is read from the file that the message names.
---@param message string
---@return string message with any advice
function advice.for_script(message)
  local file = io.open(message:match "^(.-%.lua):%d+: " or "")
  local source = file and file:read "a" or ""
  if file then file:close() end
  return (message:find " near [<']" and advice.for_syntax or advice.for_error)(message, source)
end

return advice
