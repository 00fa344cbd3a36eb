-- tide.checkpoint: all that a run needs to go on, in one safetensors file. docs/models.md gives the layout.
local tide = require "tide"
local errors = require "tide.private.errors"
local read = require "tide.private.arguments".read
local state = require "tide.private.state"

---@class tide.checkpoint
local checkpoint = {}

local VERSION_KEY, VERSION = "tide.checkpoint", "1"

---Gives a generator or a bare tensor the two methods that models, optimisers and schedules have.
local function as_part(name, key, value)
  if getmetatable(value) == "generator" then
    return {
      state_dict = function() return { state = value:get_state() } end,
      load_state_dict = function(_, dict) value:set_state(dict.state) end,
    }
  elseif tide.is_tensor(value) then
    return {
      state_dict = function() return { value = value:detach() } end,
      load_state_dict = function(_, dict) state.load({ value = value }, dict) end,
    }
  elseif type(value) ~= "table" or not (value.state_dict and value.load_state_dict) then
    errors.fail(name, "'%s' is %s, not a model, an optimiser, a schedule, a generator or a tensor; plain values go " ..
      "in the option values", key, errors.describe(value))
  end
  return value
end

local DEFAULT_GENERATOR = {
  state_dict = function() return { state = tide.get_rng_state() } end,
  load_state_dict = function(_, dict) tide.set_rng_state(dict.state) end,
}

---The parts by the prefix of their keys.
local function read_parts(name, a)
  if not a.path:lower():find "%.safetensors$" then
    errors.fail(name, "the path '%s' must end in .safetensors", a.path)
  end
  if type(a.parts) ~= "table" or getmetatable(a.parts) then
    errors.fail(name, "it takes a table of parts by name, such as { model = model }")
  end
  local parts = { ["tide.generator."] = not a.partial and DEFAULT_GENERATOR or nil }
  for key, value in pairs(a.parts) do
    if type(key) ~= "string" or not key:find "^[%w_]+$" or key == "tide" then
      errors.fail(name, "a part's name is of letters, digits and _, and is not 'tide', but one is %s",
        errors.describe(key))
    end
    parts[key .. "."] = as_part(name, key, value)
  end
  return parts
end

local function tensors_of(parts)
  local tensors, dicts = {}, {}
  for prefix, part in pairs(parts) do
    dicts[prefix] = part:state_dict()
    for key, tensor in pairs(dicts[prefix]) do
      tensors[prefix .. key] = tensor
    end
  end
  return tensors, dicts
end

---In LuaJIT, one that no number holds is a cdata, which prints as its digits and LL.
local function is_integer(value)
  local kind_of = rawget(math, "type")
  if kind_of then return kind_of(value) == "integer" end
  if type(value) == "number" then return value % 1 == 0 and math.abs(value) < 2 ^ 63 and 1 / value ~= -math.huge end
  return type(value) == "cdata" and tostring(value):find "^%-?%d+LL$" ~= nil
end

local function add_value(tensors, metadata, key, value)
  if type(key) ~= "string" then
    errors.fail("checkpoint.save", "a value's name is %s, not a string", errors.describe(key))
  end
  if type(value) == "string" then
    metadata["tide.values." .. key] = value
  elseif type(value) == "number" or type(value) == "boolean" or is_integer(value) then
    local dtype = type(value) == "boolean" and "bool" or is_integer(value) and "int64" or "float64"
    tensors["tide.values." .. key] = tide.tensor(value, { dtype = dtype })
  elseif tide.is_tensor(value) then
    tensors["tide.tensors." .. key] = value:detach()
  else
    errors.fail("checkpoint.save", "the value '%s' is %s, not a number, a boolean, a string or a tensor", key,
      errors.describe(value))
  end
end

---Saves the parts and the default generator. The file is replaced whole or not at all.
---@type fun(path: string, parts: table<string, any>, options?: { values: table<string, any> })
function checkpoint.save(...)
  local a = read("checkpoint.save", "path: string, parts: as_is; values: table?", ...)
  local tensors, metadata = tensors_of(read_parts("checkpoint.save", a)), { [VERSION_KEY] = VERSION }
  for key, value in pairs(a.values or {}) do
    add_value(tensors, metadata, key, value)
  end
  tide.save(a.path, tensors, { metadata = metadata })
end

local function open(path)
  local tensors, metadata = tide.load(path)
  local version = metadata and metadata[VERSION_KEY]
  if not version then
    errors.fail("checkpoint.load",
      "'%s' is not a checkpoint; for plain weights, use model:load_state_dict(tide.load(path))", path)
  elseif version ~= VERSION then
    errors.fail("checkpoint.load", "'%s' has layout %s, but Tide %s reads only layout %s", path, version, tide.version,
      VERSION)
  end
  return tensors, metadata
end

---Takes the values out of `tensors`.
local function take_values(tensors, metadata)
  local values = {}
  for key, text in pairs(metadata) do
    local name = key:match "^tide%.values%.(.*)"
    if name then values[name] = text end
  end
  for key, tensor in pairs(tensors) do
    local sort, name = key:match "^tide%.(%a+)%.(.*)"
    if sort == "tensors" then
      values[name], tensors[key] = tensor, nil
    elseif sort == "values" and tensor.ndim == 0 then
      values[name], tensors[key] = tensor:item(), nil
    end
  end
  return values
end

---Each built-in part loads whole or not at all, but a later one may still run out of memory, or be the script's own.
local function load_or_undo(parts, dicts, tensors)
  local backups = {}
  local loaded, problem = pcall(function()
    for prefix, dict in pairs(dicts) do
      local backup, given = {}, {}
      for key, tensor in pairs(dict) do
        backup[key], given[key] = tensor:clone(), tensors[prefix .. key]
      end
      backups[prefix] = backup
      parts[prefix]:load_state_dict(given)
    end
  end)
  if loaded then return end
  for prefix, backup in pairs(backups) do
    pcall(parts[prefix].load_state_dict, parts[prefix], backup)
  end
  error(problem, 0)
end

---Loads the parts and the default generator in place, or else changes nothing. With `partial`, the file may have
---other parts, and the default generator is left alone.
---@type fun(path: string, parts: table<string, any>, options?: { partial: boolean }): table<string, any>
function checkpoint.load(...)
  local a = read("checkpoint.load", "path: string, parts: as_is; partial: boolean = false", ...)
  local parts = read_parts("checkpoint.load", a)
  local tensors, metadata = open(a.path)
  local values, targets, dicts = take_values(tensors, metadata), tensors_of(parts)
  for key in pairs(a.partial and tensors or {}) do
    if not parts[key:match "^[^.]*%.?"] then tensors[key] = nil end
  end
  state.check("checkpoint.load", targets, tensors, true)
  load_or_undo(parts, dicts, tensors)
  return values
end

return errors.refuse_unknown(checkpoint, "tide.checkpoint")
