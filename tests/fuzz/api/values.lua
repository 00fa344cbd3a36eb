-- Values to call with: constants at the edges, and a pool of what earlier calls have given or let escape.
local dice = require "dice"
local host = require "host"
local targets = require "targets"
local tide = require "tide"

local values = { device = "cpu" }

local pick, roll = dice.pick, dice.roll

local function wide(digits) return load("return " .. digits .. (rawget(_G, "jit") and "LL" or ""))() end
local function whole(number) return math.floor(number) end

local SIZES = { 0, 0, 1, 1, 2, 3, 5, 8, 17, 33, 64, 130, 1000, 4099 }
local HUGE_SIZES = dice.favouring { 65537, whole(2 ^ 20), whole(2 ^ 31 - 1), whole(2 ^ 31), whole(2 ^ 32),
  whole(2 ^ 32 + 1), whole(2 ^ 40), whole(2 ^ 56), whole(2 ^ 59), whole(2 ^ 60), wide "0x1fffffffffffffff",
  wide "0x3fffffffffffffff" }
local EXTREMES = { wide "0x7fffffffffffffff", wide "0x7ffffffffffffffe", wide "0x8000000000000000",
  wide "0x8000000000000001", wide "0x80000c0000000100", wide "0x4000000000000000", wide "0xc000000000000000",
  whole(-2 ^ 31), whole(-2 ^ 40), 255, 256, -129, 0 / 0, 1 / 0, -1 / 0, 1e308, -1e308, 5e-324, 1e-30, 3.4e38, 2 ^ 63,
  -2 ^ 63, 0.5, -1.5, -1 / (1 / 0), 1 - 2 ^ -53 }
values.DTYPES = { "bool", "uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64" }
values.WORDS = { "", "\0", "...", "%s%n", ("long"):rep(300), "cpu", "cuda:99", "N", "M", "same", "reflect", "circular",
  "replicate", "sum", "mean", "none", "amax", "prod", "tanh", "npy", "npz", "csv", "png", "safetensors", "idx", ",",
  "a.npy", "a.npz", "a.csv", "a.png", "a.svg", "a.safetensors", "ij,jk->ik", "ii->i", "...i,...i", "i,i,i,i,i,i,i,i,i",
  ",,,,,,,,,,->", "shape", "T", "grad", "requires_grad", "is_leaf", "ndim", "device" }

local pool = { tensor = {}, symbol = {}, callable = {}, other = {} }
local KINDS, MOST_OF_A_KIND = dice.keys(pool), 24

--- The tape holds a custom gradient's function, which can reach the pool, so the pool must not hold the tape.
function values.close() pool = nil end

--- No string with a folder in it is kept, so no call can name a file outside the scratch folder.
function values.admit(value)
  local kind = tide.is_tensor(value) and "tensor" or getmetatable(value) == "symbolic dim" and "symbol" or
    targets.is_callable(value) and "callable" or "other"
  if value == nil or type(value) == "number" or type(value) == "string" and value:find "/" then return end
  if type(value) == "table" then targets.add_methods(value) end
  table.insert(pool[kind], 1, value)
  pool[kind][MOST_OF_A_KIND + 1] = nil
end

--- Most often a recent one, so that inside a trace it is the trace's own.
function values.pooled(kind) return pool[kind][roll(roll(math.max(#pool[kind], 1)))] end

--- Nothing interrupts a kernel on a GPU, so there sizes stay small.
function values.size() return pick(values.device == "cpu" and dice.one_in(3) and HUGE_SIZES or SIZES) end

function values.number()
  local sort = roll(8)
  return sort <= 4 and roll(9) - 4 or sort <= 6 and values.size() or pick(EXTREMES)
end

function values.list(count, entry)
  local list = {}
  for i = 1, count do
    list[i] = entry(i)
  end
  return list
end

function values.tensor()
  local shape = values.list(dice.one_in(20) and 16 or roll(5) - 1, function() return roll(4) - roll(2) + 1 end)
  shape[roll(#shape + 4)] = #shape > 0 and 1 or nil
  shape.dtype, shape.device = pick(values.DTYPES), values.device
  return tide.randint(0, 1 + roll(2), shape)
end

local ODD_TABLES = {
  function()
    local cycle = {}
    cycle[1], cycle.dim = cycle, dice.one_in(2) and cycle or nil
    return cycle
  end,
  function()
    local deep = values.pooled "tensor" or 1
    for _ = 1, pick { 15, 16, 17, 63, 64, 65, 300 } do
      deep = { deep }
    end
    return deep
  end,
  function() -- its border, which is its length, may be any of these keys
    local sparse = {}
    for power = 62, 0, -1 do
      sparse[2 ^ power] = 1
    end
    return sparse
  end,
  function()
    local entry = values.any(2)
    return values.list(pick { 9, 16, 17, 65, 300 }, function() return entry end)
  end,
}

local MAKERS = {
  values.number,
  values.number,
  values.tensor,
  function() return dice.one_in(2) end,
  function() return nil end,
  function() return pick(dice.one_in(2) and values.DTYPES or values.WORDS) end,
  function() return values.pooled "tensor" end,
  function() return values.pooled "tensor" end,
  function() return values.pooled(pick(KINDS)) end,
  function() return values.pooled "symbol" or coroutine.create(print) end,
  function() return values.list(roll(4), values.number) end,
  function(depth) return values.list(depth < 2 and roll(4) - 1 or 0, function() return values.any(depth + 1) end) end,
  function(depth) return depth < 2 and pick(ODD_TABLES)() or {} end,
}

function values.any(depth) return pick(MAKERS)(depth or 0) end

local function text_of(value, depth)
  local kind = type(value)
  if tide.is_tensor(value) then return host.form(value) or "(freed or traced)" end
  if kind == "string" then return '"' .. value:sub(1, 30):gsub("[^ -~]", "?") .. '"' end
  if kind == "userdata" then return "(" .. getmetatable(value) .. ")" end
  if kind == "function" or kind == "thread" then return targets.names[value] or kind end
  if kind ~= "table" then return tostring(value) end
  if getmetatable(value) then return targets.names[value] or "(object)" end
  if depth > 2 then return "{...}" end
  local parts = {}
  for key, entry in next, value do
    parts[#parts + 1] = (type(key) == "string" and key .. " = " or "") .. text_of(entry, depth + 1)
    if #parts == 6 then break end
  end
  return "{" .. table.concat(parts, ", ") .. "}"
end

function values.text_of_call(fn, arguments)
  local parts = values.list(math.min(arguments.n, 8), function(i) return text_of(arguments[i], 0) end)
  return text_of(fn, 0) .. "(" .. table.concat(parts, ", ") .. (arguments.n > 8 and ", ...)" or ")")
end

return values
