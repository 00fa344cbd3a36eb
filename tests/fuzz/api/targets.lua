-- What there is to call, found by walking the module and its objects, and sound calls of it, found by watching the
-- reference's examples run.
local dice = require "dice"
local tide = require "tide"

local targets = { all = {}, names = setmetatable({}, { __mode = "k" }) }

--- Nothing can check an address that a script makes up.
local RAW_POINTERS = { wrap = true, data_ptr = true }

local walked = {}

--- A class of layers is a table that can be called.
function targets.is_callable(value)
  local meta = debug.getmetatable(value)
  return type(value) == "function" or meta ~= nil and type(value) ~= "cdata" and rawget(meta, "__call") ~= nil
end

local function walk(library, path)
  if walked[library] then return end
  walked[library] = true
  for _, key in ipairs(dice.keys(library)) do
    local value, name = rawget(library, key), path .. "." .. key
    local is_public = not RAW_POINTERS[key] and not tostring(key):find "^_%l"
    if is_public and targets.is_callable(value) and not targets.names[value] then
      targets.names[value], targets.all[#targets.all + 1] = name, value
    end
    if is_public and type(value) == "table" then walk(value, name) end
  end
end

--- Adds an object's metamethods, and the methods that are an upvalue of its __index.
function targets.add_methods(object)
  local meta = debug.getmetatable(object)
  if not meta or walked[meta] or rawget(meta, "is_trap") then return end
  local name = type(object) == "userdata" and getmetatable(object) or "object"
  walk(meta, name)
  for i = 1, type(rawget(meta, "__index")) == "function" and 3 or 0 do
    local _, upvalue = debug.getupvalue(meta.__index, i)
    if type(object) == "userdata" and type(upvalue) == "table" then walk(upvalue, name) end
  end
end

walk(tide, "tide")
for _, module in ipairs(dice.keys(package.preload)) do
  if module:find "^tide%.[%w_]+$" then
    local is_allowed, library = pcall(require, module) -- a sandbox refuses tide.distributed
    if is_allowed then walk(type(library) == "table" and library or { library }, module) end
  end
end
local compiled = tide.compile(tide.neg)
local optimizer = tide.optim.SGD { tide.zeros { 1, requires_grad = true } }
for _, object in ipairs { tide.ones(1), tide.Generator(1), compiled, compiled:start(tide.ones(1)), tide.spec { "N" },
  tide.infer(tide.neg, tide.spec { "N" })[1][1], optimizer, tide.optim.StepLR(optimizer, 1), (tide.progress(0)) } do
  targets.add_methods(object)
end

local function read(path)
  local file = assert(io.open(path))
  local text = file:read "*a"
  file:close()
  return text
end

--- A list with the examples of each page.
function targets.examples(folder)
  local pages = {}
  for file in read(folder .. "/README.md"):gmatch "\n| %[.-%]%((.-)%)" do
    local page = {}
    for example in read(folder .. "/" .. file):gmatch "```lua\n(.-)```" do
      if not (example:find "tide%.wrap" or example:find "data_ptr") then page[#page + 1] = example end
    end
    pages[#pages + 1] = page
  end
  return pages
end

--- For a call hook. Under LuaJIT, a C function's arguments are all of its stack.
local function arguments_of(info)
  local arguments = { n = 0 }
  for _, range in ipairs { { 1, info.what == "C" and (info.ntransfer or 32) or info.nparams, 1 }, { -1, -32, -1 } } do
    for slot = range[1], range[2], range[3] do
      local name, value = debug.getlocal(3, slot)
      if not name or slot < 0 and info.what == "C" then break end
      arguments.n = arguments.n + 1
      arguments[arguments.n] = value
    end
  end
  return arguments
end

local function is_examples(level)
  local info = debug.getinfo(level + 1, "S")
  return info ~= nil and info.source == "=example"
end

--- Runs an example, and adds its calls to a list, each as { fn, arguments }. Of the library's own it adds a few.
function targets.watch(example, calls)
  local files = { tmpname = function() return "example" end, remove = function() end }
  local globals = setmetatable({ tide = tide, nn = tide.nn, os = files, print = function() end }, { __index = _G })
  local chunk = load(example, "=example", "t", globals)
  if not chunk then return end -- under LuaJIT, it has operators of 5.4's
  local counts = {}
  debug.sethook(function(event)
    local info = debug.getinfo(2, rawget(_G, "jit") and "fSu" or "fSur")
    if not targets.names[info.func] or #calls > 40 or counts[info.func] == 2 then return end
    local is_look_up = targets.names[info.func]:find "__index$" and type(select(2, debug.getlocal(2, 2))) == "string"
    if (event ~= "call" or is_examples(3) or dice.one_in(8)) and (not is_look_up or dice.one_in(8)) then
      counts[info.func] = (counts[info.func] or 0) + 1
      calls[#calls + 1] = { fn = info.func, arguments = arguments_of(info) }
    end
  end, "c")
  pcall(chunk)
  debug.sethook()
end

return targets
