-- What a script can really reach, found without the reference's help, and spelt as the reference spells it.
local tide = require "tide"
local values = require "tide.private.help.values"

local public = {}

local function is_public(key) return type(key) == "string" and not key:find "^_" end

--- The table that an object's methods are in, which is its __index or an upvalue of that.
function public.methods_of(object)
  local meta = debug.getmetatable(object)
  if type(meta.__index) == "table" then return meta.__index end
  for i = 1, 255 do
    local _, upvalue = debug.getupvalue(meta.__index, i)
    if type(upvalue) == "table" and upvalue ~= meta then return upvalue end
  end
end

local function add_library(names, path, library)
  for key, value in pairs(library) do
    local meta = getmetatable(value)
    if type(value) == "table" and not (meta and meta.__call) then
      add_library(names, path .. "." .. key, value)
    else
      names[path .. "." .. key] = true
    end
  end
end

--- No script uses these: __pairs only raises an error that points to `rows`.
local UNSEEN = { __gc = true, __name = true, __metatable = true, __pairs = true }
local OF_EVERY_CLASS = { init = true, forward = true }

local function add_object(names, owner)
  local object = values.of_owner(owner)
  for key, value in pairs(public.methods_of(object)) do
    local mark = type(value) == "function" and ":" or "."
    if is_public(key) and not OF_EVERY_CLASS[key] then names[owner .. mark .. key] = true end
  end
  for key in pairs(type(object) == "table" and object or {}) do
    if is_public(key) then names[owner .. "." .. key] = true end
  end
  for key in pairs(debug.getmetatable(object)) do
    if owner == "x" and not UNSEEN[key] or key == "__call" then names[owner .. "." .. key] = true end
  end
end

--- A set of names such as "tide.sum", "x:sum", "x.shape" and "x.__add", given those of the objects.
function public.names(objects)
  local names, top = {}, {}
  for key, value in pairs(tide) do
    top[key] = value
  end
  for module in pairs(package.preload) do
    local key = module:match "^tide%.([%w_]+)$"
    if key and key ~= "nn" then top[key] = tide[key] end
  end
  add_library(names, "tide", top)
  add_library(names, "nn", tide.nn)
  for owner in pairs(objects) do
    add_object(names, owner)
  end
  return names
end

return public
