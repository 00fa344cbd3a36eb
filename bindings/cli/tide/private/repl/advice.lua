-- What to write instead, for the errors that Lua raises before Tide sees anything. Scripts get it too.
local tide = require "tide"
local errors = require "tide.private.errors"
local native = require "tide.private.native"
local scope = require "tide.private.repl.scope"
local tokens = require "tide.private.repl.tokens"

local advice = {}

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
  ["isinstance"] = "write tide.is_tensor(x), or type(x) == \"number\"",
  ["list"] = "write x:totable() for a tensor's elements",
  ["zip"] = "write for i = 1, #a do, with a[i] and b[i]",
  ["time timeit"] = "tide.clock() gives seconds, and the REPL has %time",
  ["tqdm"] = "write for i in tide.progress(n) do",
  ["clear cls"] = "Ctrl-L clears the screen",
  ["ls pwd"] = "write !%s at the REPL",
}

local METHODS = {
  ["cuda cpu"] = "write model:to \"%s\"",
  ["double"] = "write model:to \"float64\"",
  ["float"] = "write model:to \"float32\"",
  ["add"] = "write nn.Sequential { a, b }, or model:append(layer)",
  ["evaluate"] = "write model:eval()",
  ["getParameters"] = "write model:parameters()",
  ["zeroGrad zeroGradParameters"] = "write model:zero_grad()",
  ["training"] = "write model:train()",
  ["get"] = "write model[1]",
  ["summary"] = "write print(model)",
  ["predict"] = "write model(x)",
  ["fit"] = "write a loop of optimizer:zero_grad(), loss:backward() and optimizer:step()",
  ["save"] = "write tide.save(\"model.safetensors\", model:state_dict())",
  ["load"] = "write model:load_state_dict((tide.load \"model.safetensors\"))",
  ["backward"] = "write loss:backward(), on the tensor that the model gave",
  ["updateParameters"] = "write optimizer:step(), with one such as tide.optim.SGD(model:parameters(), { lr = 0.1 })",
}

local function look_up(entries, name)
  for names, words in pairs(entries) do
    if (" " .. names .. " "):find(" " .. name .. " ", 1, true) then return (words:gsub("%%s", name)) end
  end
end

---@param name string of a variable that is nil
---@return string?
function advice.for_global(name)
  return look_up(GLOBALS, name) or rawget(tide, name) and "write tide." .. name or
    native.suggest(name, scope.variables()):match "^; (.*)"
end

local function for_math(name)
  return rawget(tide, name) and ("write x:%s() for a tensor, or x:item() for its number"):format(name) or
    "write x:item() for a tensor's number"
end

local function for_member(name, line)
  local holder = scope.resolve(line:match("([%a_][%w_.%[%]]*)[.:]" .. name .. "%f[^%w_]") or "")
  if type(holder) == "table" and not errors.is_module(holder) and name == "append" then
    return "write list[#list + 1] = value"
  end
  local words = (errors.is_module(holder) or line:find("nn%.%w+%s*[({].*[)}]:" .. name)) and look_up(METHODS, name)
  for _, names in ipairs(scope.tables_of(holder)) do
    words = words or native.suggest(name, names):match "^; (.*)"
  end
  return words
end

local function for_field(name, line)
  if name == "requires_grad" and not line:find "requires_grad%(%)" then return "write x:requires_grad_()" end
  return FIELDS[name] and ("write x.%s, without brackets"):format(name) or name == "training" and METHODS[name] or
    name == "plot" and GLOBALS["plt gnuplot"]
end

local function for_uncalled(name, line)
  if line:find("tide%." .. name) then return ("write tide.%s(...) to call it"):format(name) end
  return rawget(tide, name) and ("write x:%s() to call it"):format(name)
end

local LIBRARIES = { torch = "tide", nn = "tide.nn", optim = "tide.optim", gnuplot = "tide.plot" }

local function for_library(name)
  return LIBRARIES[name] and ("write local %s = require %q"):format(LIBRARIES[name]:match "%a+$", LIBRARIES[name])
end

---Patterns for a message, each with advice or with a function of its capture.
local ERRORS = {
  { "get length of a nil value", function(_, line) return line:find "^%s*#%s" and "a comment starts with --" end },
  { "%(global 'f'%)", function(_, line) return line:find "%f[%w]f[\"']" and 'write ("%.2f"):format(number)' end },
  { "a nil value %(global '([%w_]+)'%)", advice.for_global },
  { "a nil value %(field 'grad'%)", "x.grad is nil until backward() has reached x; model:zero_grad() allows for that" },
  { "a nil value %([fm]%l+ '([%w_]+)'%)", for_member },
  { "call a %a+ value %(%a+ '([%w_]+)'%)", for_field },
  { "index a function value %(field 'size'%)", "write x:size(dim), or x.shape[dim]" },
  { "index a function value %(field '([%w_]+)'%)", for_uncalled },
  { "call a table value %(for iterator", "write for i, value in ipairs(list) do, or pairs for named keys" },
  { "call a number value %(for iterator", "write for i = 1, n do" },
  { "call a tensor value %(for iterator", "write for i, row in x:rows() do" },
  { "call a tensor value", "a tensor is indexed with square brackets, as in x[{ 1, 2 }]" },
  { "to '([%w_]+)' %(number expected, got tensor%)", for_math },
  { "number expected, got tensor", "write x:item() for a tensor's number" },
  { "attempt to add a '?%a*string", "text is joined with .." },
  { "attempt to mod a 'string'", 'write ("%d"):format(number)' },
  { "state_dict must be a table, not '", METHODS.load },
  { "%.pth?: unknown format", "in Python, write a state dict with safetensors.torch.save_file" },
  { "([%l_]+): its first argument must be a function", function(name)
    return rawget(tide, name) and
      ("write tide.%s(function() ... end)"):format(name)
  end },
  { "module '(%a+)' not found", for_library },
  { "table expected, got tensor", "write x:totable() for a tensor's elements" },
}

local function for_missing_name(name)
  if name == "True" or name == "False" then return "Lua writes " .. name:lower() end
  if name == "float" or name == "int" then return 'a dtype is a string, such as "float32" or "int64"' end
  local is_string = name == "cpu" or name == "cuda" or name:find "^b?float%d%d$" or name:find "^u?int%d%d?$"
  return is_string and ("write %q, in quotes"):format(name)
end

local function is_declared(name, line)
  for _, before in ipairs { "local[%w_, ]*", "for[%w_, ]*", "function[^()]*%([^()]*" } do
    if line:find(before .. "%f[%w_]" .. name .. "%f[^%w_]") then return true end
  end
end

---For what is nil in Lua, and has a meaning in Python.
---@param line string
---@return string?
function advice.for_habit(line)
  if line:find "%.shape%[0%]" then return "a shape counts from 1 too: write x.shape[1], or x:size(1)" end
  if line:find "%.shape%[%-%d" then return "a shape is a plain list: write x:size(-1)" end
  local list = tokens.of(line)
  for i, token in ipairs(list) do
    local is_key = i > 1 and list[i - 1].text:find "^[.:]$" or list[i + 1] and list[i + 1].text == "="
    local words = token.kind == "name" and not is_key and for_missing_name(token.text)
    if words and scope.get(token.text) == nil and not is_declared(token.text, line) then
      return ("%s is nil here: %s"):format(token.text, words)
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

local function with(message, words)
  if not words then return message end
  return message:gsub(" not found:\n\tno field package.*", " not found") .. "; " .. words
end

---@param message string
---@param source string
---@return string message with any advice
function advice.for_syntax(message, source)
  return with(message, require "tide.private.repl.syntax" (line_in(source, message)))
end

---@param message string
---@param source string
---@return string message with any advice
function advice.for_error(message, source)
  local line = line_in(source, message)
  local model = message:find "^tide/nn/" and source:match "([%w_]+)%.forward%("
  if model then return with(message, ("write %s(x), or %s:forward(x)"):format(model, model)) end
  if message:find "^tide/" then return message end
  for _, rule in ipairs(ERRORS) do
    local capture = message:match(rule[1])
    local words = capture and (type(rule[2]) == "string" and rule[2] or rule[2](capture, line))
    if words then return with(message, words) end
  end
  if message:find "the string '[%s%d.-]+[,%]]" and line:find "%[%[" then
    return with(message, "[[ starts a string in Lua: write a matrix as { { 1, 2 }, { 3, 4 } }")
  end
  return with(message,
    (message:find "nil" or message:find "missing" or message:find "it takes a device") and advice.for_habit(line))
end

---For a message handler. The line is read from the file that the message names.
---@param message string
---@return string message with any advice
function advice.for_script(message)
  local file = io.open(message:match "^(.-%.lua):%d+: " or "")
  local source = file and file:read "a" or ""
  if file then file:close() end
  if message:find " near [<']" then return advice.for_syntax(message, source) end
  return scope.within(scope.of_failed_frame(), advice.for_error, message, source)
end

return advice
