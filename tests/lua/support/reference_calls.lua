-- Watches an entry's example call the function that the entry describes, and compares the function with the signature.
local tide = require "tide"
local public = require "support.public_names"
local signature = require "tide.private.help.signature"
local values = require "tide.private.help.values"

local calls = {}

local unpack = table.unpack or rawget(_G, "unpack")

local function pack(...) return { n = select("#", ...), ... } end

--- Puts a spy in a function's place, and gives what takes it away.
local function spy_on(form, seen)
  local owner = values.of_owner(form.owner)
  local holder = form.kind == "method" and public.methods_of(owner) or owner
  if form.owner == "model" then holder = tide.nn.Module end
  local own, real = rawget(holder, form.key), holder[form.key]
  local function spy(...)
    local call = { form = form, real = real, arguments = pack(...), results = pack(real(...)) }
    seen[#seen + 1] = call
    return unpack(call.results, 1, call.results.n)
  end
  local class = type(real) == "table" and { __index = real, __call = function(_, ...) return spy(...) end }
  rawset(holder, form.key, class and setmetatable({}, class) or spy)
  return function() rawset(holder, form.key, own) end
end

local function calls_of(entry)
  local seen, undoings = {}, {}
  for _, form in ipairs(entry.forms) do
    if form.kind == "function" or form.kind == "method" then table.insert(undoings, 1, spy_on(form, seen)) end
  end
  local environment = setmetatable({ tide = tide, nn = tide.nn, print = function() end }, { __index = _G })
  local ran, problem = pcall(assert(load(entry.example, "=example", "t", environment)))
  for _, undo in ipairs(undoings) do
    undo()
  end
  assert(ran, problem)
  return seen
end

local function is_options(value) return type(value) == "table" and #value == 0 and not getmetatable(value) end

local function count_needed(form)
  local count = form.kind == "method" and 1 or 0
  for _, parameter in ipairs(form.parameters) do
    count = count + (parameter.is_optional and 0 or 1)
  end
  return count
end

--- The same call again, with one more argument or some more options.
local function repeated(call, extra)
  local count, real = call.arguments.n, call.real
  local arguments, last = { unpack(call.arguments, 1, count) }, call.arguments[count]
  if is_options(extra) and is_options(last) and count > count_needed(call.form) then
    for key, value in pairs(last) do
      extra[key] = value
    end
    count = count - 1
  end
  arguments[count + 1] = extra
  return pcall(real, unpack(arguments, 1, count + (extra == nil and 0 or 1)))
end

-- Options --

local function names_in(entry, field)
  local names = {}
  for _, form in ipairs(entry.forms) do
    for _, parameter in ipairs(form[field]) do
      names[parameter.name] = true
    end
  end
  return names
end

--- A function that refuses an unknown option lists those that it takes.
local function check_options(entry, call, report)
  local options, in_order, accepted = names_in(entry, "options"), names_in(entry, "parameters"), {}
  if in_order["..."] and not next(options) then return end
  local _, message = repeated(call, { no_such_option = true })
  for name in (tostring(message):match "'no_such_option' %(it takes (.-)%)" or ""):gmatch "[%w_]+" do
    accepted[name] = name ~= "none" or nil
  end
  options.dim = options.dim or in_order.dim or in_order.dims
  local is_lua = type(call.real) == "table" or debug.getinfo(call.real, "S").what == "Lua"
  for name in pairs(accepted) do
    if not (options[name] or is_lua and in_order[name]) then report("it takes the option " .. name) end
  end
  for name in pairs(options) do
    local is_own = name ~= "dim" or not is_lua
    if not accepted[name] and is_own then report("it does not take the option " .. name) end
  end
end

--- Where the same call gives the same result, so must the call with a default spelt out.
local function check_defaults(call, report)
  local function outcome(extra)
    tide.seed(1)
    local ran, result = repeated(call, extra)
    return ran and tostring(result) or result:find "twice" and "given" or "an error: " .. result
  end
  local usual, extras = outcome(), {}
  if usual ~= outcome() then return end
  for _, option in ipairs(call.form.options) do
    extras[#extras + 1] = option.default and ("{ %s = %s }"):format(option.name, option.default)
  end
  local following = call.form.parameters[call.arguments.n + (call.form.kind == "method" and 0 or 1)]
  extras[#extras + 1] = following and not is_options(call.arguments[call.arguments.n]) and following.default or nil
  for _, extra in ipairs(extras) do
    local result = outcome(assert(load("return " .. extra))())
    if result ~= usual and result ~= "given" then report(extra .. " is not the default: it gives " .. result) end
  end
end

local function check_what_may_be_left_out(call, report)
  local last = call.form.parameters[#call.form.parameters]
  if not (last and last.is_optional) then return end
  local ran, problem = pcall(call.real, unpack(call.arguments, 1, count_needed(call.form)))
  if not ran and problem:find "missing$" then report("an argument cannot be left out: " .. problem) end
end

-- Results --

local is_of_type

local function has_fields(reference, value, fields)
  local count = 0
  for _ in pairs(value) do
    count = count + 1
  end
  for _, field in ipairs(fields) do
    local name, wanted = field:match "^([%w_]+): (.*)$"
    if not is_of_type(reference, value[name], wanted) then return false end
    count = count - (value[name] == nil and 0 or 1)
  end
  return count == 0
end

function is_of_type(reference, value, wanted)
  local kind = type(value)
  if wanted == "Dim" and getmetatable(value) == "symbolic dim" then return true end
  if wanted == "any" or wanted:find "%?$" and value == nil then return true end
  local fields = wanted:match "^{ (.*) }$"
  if fields then return kind == "table" and has_fields(reference, value, signature.split(fields)) end
  if wanted == "lightuserdata" then return kind == "userdata" end
  if wanted:find "^fun" then return kind == "function" or (getmetatable(value) or {}).__call ~= nil end
  local first, others = wanted:match "^(.-)|(.*)$"
  if first then return is_of_type(reference, value, first) or is_of_type(reference, value, others) end
  wanted = wanted:gsub("%?$", "")
  local item = wanted:match "^(.*)%[%]$"
  if item then return kind == "table" and (#value == 0 or is_of_type(reference, value[1], item)) end
  for _, alias in ipairs(reference.types) do
    if alias.name == wanted then return is_of_type(reference, value, alias.type) end
  end
  for owner, object in pairs(reference.objects) do
    if object.class == wanted and wanted:find "^Module" then return kind == "table" and value.parameters ~= nil end
    if object.class == wanted then return getmetatable(value) == getmetatable(values.of_owner(owner)) end
  end
  return kind == wanted:match "^%l+" or wanted == "integer" and kind == "number" and value % 1 == 0 or
    kind == "string" and wanted == '"' .. value .. '"'
end

local function gives_its_results(reference, form, results)
  for i, result in ipairs(form.results) do
    if result.name == "..." and i > results.n then return true end
    if not is_of_type(reference, results[i], result.type) then return false end
    if result.name == "..." or result.type:find "^fun%(" or result.type == "Progress" then return true end
  end
  return results[#form.results + 1] == nil
end

local function check_results(reference, call, report)
  for _, form in ipairs(reference.by_name[call.form.name].forms) do
    if gives_its_results(reference, form, call.results) then return end
  end
  report("it gives other results")
end

local function check(reference, entry, report)
  local seen = calls_of(entry)
  if #seen == 0 and entry.example:find "is_available" then return end
  if #seen == 0 then return report "its example does not call it" end
  for _, call in ipairs(seen) do
    check_results(reference, call, report)
  end
  check_options(entry, seen[1], report)
  check_what_may_be_left_out(seen[1], report)
  if #entry.forms[1].results > 0 then check_defaults(seen[1], report) end
end

--- Calls `report` with each way in which a function differs from its entry.
function calls.check(reference, entry, report)
  local stdout = io.stdout
  rawset(io, "stdout", { write = function() end }) -- plots draw there
  local ran, problem = pcall(check, reference, entry, report)
  rawset(io, "stdout", stdout)
  if not ran then report(problem) end
end

--- The calls that an entry's example makes to the entry's function, each with the function and its arguments.
calls.made_by = calls_of

--- The same call with more options, in protected mode.
calls.with_options = repeated

--- As `check`, for a field.
function calls.check_field(reference, form, report)
  if not is_of_type(reference, values.of_owner(form.owner)[form.key], form.type) then report "it has another type" end
end

return calls
