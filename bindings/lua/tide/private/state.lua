-- Loading a state dict, which is a flat table of tensors by name. Values are copied in place, so that optimisers and
-- compiled functions go on with the tensors that they hold.
local tide = require "tide"
local errors = require "tide.private.errors"
local native = require "tide.private.native"
local read = require "tide.private.arguments".read

local state = {}

local function misfit(target, given)
  if not tide.is_tensor(given) then return ("is %s, not a tensor"):format(errors.describe(given)) end
  local has, needs = errors.shape_of(given), errors.shape_of(target)
  if has ~= needs then return ("is %s, not %s"):format(has, needs) end
  if given.dtype:find "float" and not target.dtype:find "float" then
    return ("is %s, not %s"):format(given.dtype, target.dtype)
  end
end

---Raises one error that names every key at fault.
---@param name string
---@param targets tide.StateDict
---@param given table
---@param strict boolean whether a missing or an unexpected key is a fault
---@return string[] missing
---@return string[] unexpected
function state.check(name, targets, given, strict)
  local missing, unexpected, misfits, faults = {}, {}, {}, {}
  for key, target in pairs(targets) do
    local fault = given[key] ~= nil and misfit(target, given[key])
    if fault then misfits[#misfits + 1] = key .. " " .. fault end
    if given[key] == nil then missing[#missing + 1] = key end
  end
  for key in pairs(given) do
    if not targets[key] then unexpected[#unexpected + 1] = tostring(key) end
  end
  table.sort(missing)
  table.sort(unexpected)
  table.sort(misfits)
  if strict and #missing > 0 then faults[#faults + 1] = "missing keys: " .. table.concat(missing, ", ") end
  if strict and #unexpected > 0 then faults[#faults + 1] = "unexpected keys: " .. table.concat(unexpected, ", ") end
  if #misfits > 0 then faults[#faults + 1] = table.concat(misfits, "; ") end
  if #faults > 0 then errors.fail(name, "nothing was loaded; %s", table.concat(faults, "; ")) end
  return missing, unexpected
end

---Converting can run out of memory, so all of it comes before the first write. So does copying a source that is
---itself about to be written.
local function copy_all(targets, given)
  local ready, written = {}, {}
  for key, target in pairs(targets) do
    ready[key] = given[key] and given[key]:to(target.dtype):to(target.device)
    written[native.storage_of(target)] = true
  end
  for key, source in pairs(ready) do
    if written[native.storage_of(source)] then ready[key] = source:clone() end
  end
  for key, source in pairs(ready) do
    targets[key]:copy_(source)
  end
end

---The body of a `load_state_dict(given, { strict })`.
---@param targets tide.StateDict
---@param ... any
---@return string[] missing
---@return string[] unexpected
function state.load(targets, ...)
  local a = read("load_state_dict", "state_dict: table; strict: boolean = true", ...)
  local missing, unexpected = state.check("load_state_dict", targets, a.state_dict, a.strict)
  tide.no_grad(copy_all, targets, a.state_dict)
  return missing, unexpected
end

---The body of a `zero_grad { set_to_none }`.
---@param parameters tide.Tensor[]
---@param ... any
function state.zero_grad(parameters, ...)
  local drops = read("zero_grad", "set_to_none: boolean = true", ...).set_to_none
  for _, parameter in ipairs(parameters) do
    if drops then
      parameter.grad = nil
    elseif parameter.grad then
      parameter.grad:detach():zero_()
    end
  end
end

return state
