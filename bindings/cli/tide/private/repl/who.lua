-- who(): the variables that hold tensors, and the memory behind them.
local tide = require "tide"
local errors = require "tide.private.errors"
local native = require "tide.private.native"
local scope = require "tide.private.repl.scope"
local text = require "tide.private.text"

local function is_library(value)
  for _, library in pairs(package.loaded) do
    if rawequal(value, library) then return true end
  end
end

---The tensors in a value at any depth. Tables are read raw.
local function tensors_in(root)
  local tensors, waiting, seen = {}, { root }, { [root] = true, [_G] = true, [package.loaded] = true }
  local function meet(value)
    if (type(value) == "table" or tide.is_tensor(value)) and not seen[value] then
      waiting[#waiting + 1], seen[value] = value, true
    end
  end
  while waiting[1] do
    local value = table.remove(waiting)
    if native.storage_of(value) then tensors[#tensors + 1] = value end
    for _, member in next, type(value) == "table" and value or {} do
      meet(member)
    end
  end
  return tensors
end

---Views share their memory, so each storage counts once. A gradient counts with its tensor.
local function note_storages(storages, x)
  storages[native.storage_of(x)] = native.storage_bytes(x)
  local grad = x.is_leaf and x.grad
  if grad then storages[native.storage_of(grad)] = native.storage_bytes(grad) end
  return grad
end

local function row_for(name, value, tensors)
  local row, devices, has_grad = { name = name, storages = {}, bytes = 0, devices = {} }, {}, false
  for _, x in ipairs(tensors) do
    has_grad = note_storages(row.storages, x) or has_grad
    if not devices[x.device] then row.devices[#row.devices + 1], devices[x.device] = x.device, true end
  end
  for _, bytes in pairs(row.storages) do
    row.bytes = row.bytes + bytes
  end
  table.sort(row.devices)
  local kind = errors.is_module(value) and value._name or "table"
  row.what = tide.is_tensor(value) and value.dtype .. " " .. errors.shape_of(value) or
    ("%s with %s"):format(kind, text.counted(#tensors, "tensor"))
  row.what = row.what .. (has_grad and " and grad" or "")
  return row
end

local function find_rows()
  local rows = {}
  for name, value in pairs(scope.variables()) do
    local may_hold = tide.is_tensor(value) or type(value) == "table" and not is_library(value)
    local tensors = may_hold and tensors_in(value) or {}
    if tensors[1] then rows[#rows + 1] = row_for(name, value, tensors) end
  end
  table.sort(rows, function(a, b)
    if a.bytes ~= b.bytes then return a.bytes > b.bytes end
    if (a.name == "_") ~= (b.name == "_") then return b.name == "_" end
    return a.name < b.name
  end)
  return rows
end

local function totals(devices)
  local words = {}
  for device in pairs(devices) do
    local memory = tide.memory(device)
    words[#words + 1] = ("%s: %s live, %s at the peak"):format(device, text.bytes(memory.live), text.bytes(memory.peak))
  end
  table.sort(words)
  return table.concat(words, "\n")
end

---@return string
return function()
  local lines, owners, devices = { { "name", "what", "device", "memory", "" } }, {}, { cpu = true }
  for _, row in ipairs(find_rows()) do
    local sharer
    for storage, bytes in pairs(row.storages) do
      sharer = sharer or bytes > 0 and owners[storage]
      owners[storage] = owners[storage] or row.name
    end
    for _, device in ipairs(row.devices) do
      devices[device] = true
    end
    local note = sharer and "shared with " .. sharer or ""
    lines[#lines + 1] = { row.name, row.what, table.concat(row.devices, ", "), text.bytes(row.bytes), note }
  end
  collectgarbage()
  return (lines[2] and text.columns(lines, "lllrl") or "No variable holds a tensor.") .. "\n" .. totals(devices)
end
