-- Changing a sound call a little, so that most of it still gets past the checks.
local dice = require "dice"
local host = require "host"
local meddling = require "meddling"
local targets = require "targets"
local tide = require "tide"
local values = require "values"

local mutation = {}

local pick, roll, one_in = dice.pick, dice.roll, dice.one_in

local function is_plain(value) return type(value) == "table" and not getmetatable(value) end

--- A copy of plain tables, with `change` applied to all else.
local function mapped(value, change, depth)
  if not is_plain(value) or depth == 4 then return change(value) end
  local copy = {}
  for _, key in ipairs(dice.keys(value)) do
    copy[key] = mapped(value[key], change, depth + 1)
  end
  return copy
end

local function map_arguments(arguments, change)
  for i = 1, arguments.n do
    arguments[i] = mapped(arguments[i], change, 0)
  end
end

--- What `change` makes of a tensor, or the same value if it is none or that fails.
local function changed(x, change, ...)
  if not tide.is_tensor(x) then return x end
  local ok, made = pcall(change, x, ...)
  return ok and made or x
end

-- Tensors --

local function resized(x, dim, size)
  local shape = x.shape
  shape[dim] = size
  if size > 5000 or one_in(4) then return x:narrow(dim, 1, 1):expand(shape) end
  return x:index_select(dim, tide.randint(1, x:size(dim), { size, device = x.device }))
end

local function as_leaf(x) return x:detach():requires_grad_() end

local VARIANTS = dice.favouring {
  function(x) return x:to(pick(values.DTYPES)) end,
  function(x) return resized(x, roll(x.ndim), values.size()) end,
  function(x) return resized(x:unsqueeze(1), 1, values.size()) end,
  function(x) return resized(resized(x:unsqueeze(1), 1, 0), roll(x.ndim) + 1, values.size()) end,
  function(x) return x.T:contiguous().T end,
  function(x) return tide.stack({ x, x }, -1):select(-1, 2) end,
  function(x) return x:unfold(-1, roll(2), values.size()) end,
  function(x) return x:reshape(values.list(16, function(i) return i == 16 and -1 or 1 end)) end,
  function(x) return x:flatten()[1] end,
  function(x) return x:clone():fill_(values.number()) end,
  function(x) return tide.where(tide.rand(x.shape, { device = x.device }):lt(0.3), values.number(), x) end,
  function(x) return x:numel() < 1000 and x:totable() end,
  function(x) return x:to(one_in(2) and "cpu" or values.device) end,
  function(x) return tide.spec(x.shape, x.dtype) end,
  function(x) return as_leaf(x) * 2 end,
  function(x) return resized(as_leaf(x:flatten()[{ { 1, 1 } }]) * 2, 1, values.size()) end,
  function(x) return host.lend(x):mul_(as_leaf(x))[{}] end,
  as_leaf,
  host.lend,
  function(x)
    local gone = host.lend(x)
    local view = gone[{}]
    return (one_in(2) and host.revoke or tide.free)(gone) and view or gone
  end,
}

-- Other values --

local function near_string(text)
  if one_in(2) or #text == 0 then return pick(text:find "%d$" and values.DTYPES or values.WORDS) end
  local at = roll(#text)
  local piece = one_in(2) and string.char(47 + roll(208)) or text:sub(roll(#text)):sub(1, 8):rep(roll(3) - 1)
  return text:sub(1, at - 1) .. piece .. text:sub(at + roll(2) - 1)
end

local function near(value, depth)
  local kind = type(value)
  if one_in(6) then return values.any() end
  if tide.is_tensor(value) then return changed(value, pick(VARIANTS)) end
  if targets.is_callable(value) then return meddling.callback(value) end
  if kind == "number" then
    return one_in(8) and values.pooled "symbol" or one_in(3) and value + roll(3) - 2 or
      values.number()
  end
  if kind == "string" then return near_string(value) end
  if kind == "boolean" then return not value end
  if not is_plain(value) or depth == 4 then return values.any() end
  if one_in(8) then return meddling.trapped(value) end
  local key = not one_in(8) and pick(dice.keys(value)) or #value + 1
  value[key] = near(value[key] or value[1], depth + 1)
  return value
end

-- Calls --

local options = setmetatable({}, { __mode = "k" })

--- A function that refuses an unknown option lists those that it takes.
function mutation.learn(fn, message)
  local list = type(message) == "string" and message:match "'no_such_option' %(it takes (.-)%)"
  if not list then return end
  options[fn] = {}
  for name in list:gmatch "[%w_]+" do
    table.insert(options[fn], name)
  end
end

local function option_value(name, arguments)
  if name == "dtype" then return pick(values.DTYPES) end
  if name == "device" then return values.device end
  if name == "generator" then return tide.Generator(1) end
  if name == "out" or name == "weights" then
    return changed(arguments[1],
      pick { tide.clone, tide.detach, pick(VARIANTS) })
  end
  return pick { true, true, values.number, values.number, values.any }
end

local function add_option(fn, arguments)
  local name = options[fn] and pick(options[fn]) or "no_such_option"
  if name == "none" then return end
  local value = option_value(name, arguments)
  if type(value) == "function" then value = value() end
  if not is_plain(arguments[arguments.n]) then
    arguments.n = arguments.n + 1
    arguments[arguments.n] = {}
  end
  arguments[arguments.n][name] = value
end

local function change_one(_, arguments)
  local i = roll(math.max(arguments.n, 1))
  arguments[i], arguments.n = near(arguments[i], 0), math.max(arguments.n, i)
end

--- Every dim of one size gets another, so that the shapes still agree.
local function resize_all(_, arguments)
  local old, new, numbers_too = roll(4), values.size(), one_in(4)
  map_arguments(arguments, function(value)
    return numbers_too and value == old and new or changed(value, function(x)
      for dim, size in ipairs(x.shape) do
        x = size == old and resized(x, dim, new) or x
      end
      return x
    end)
  end)
end

local CHANGES = dice.favouring {
  change_one, change_one, change_one, change_one, add_option, add_option, resize_all, resize_all,
  function(_, arguments)
    local variant, seed = pick(VARIANTS), roll(1e9)
    map_arguments(arguments, function(value) -- the same choices for each
      dice.seed(seed)
      return changed(value, variant)
    end)
  end,
  function(_, arguments)
    for _ = 1, one_in(4) and pick { 9, 17, 70, 300 } or 1 do
      arguments.n = arguments.n + 1
      arguments[arguments.n] = arguments[arguments.n - 1]
    end
    if one_in(2) then arguments[arguments.n] = values.any() end
  end,
  function(_, arguments)
    local i, j = roll(arguments.n), roll(arguments.n)
    arguments[i] = arguments[j]
    if i == j then arguments.n = math.max(arguments.n - 1, 0) end
  end,
}

local function fresh(x)
  local copy = x:detach():to(values.device):clone()
  return x.requires_grad and (x.is_leaf and copy:requires_grad_() or x) or copy
end

--- Arguments like the sound ones, and mostly with tensors of their own, since the call may free them.
function mutation.of(fn, sound)
  local arguments = values.list(sound.n, function(i) return sound[i] end)
  arguments.n = sound.n
  map_arguments(arguments, function(value) return one_in(20) and value or changed(value, fresh) end)
  for _ = 1, pick { 0, 1, 1, 1, 2, 2, 3 } do
    pick(CHANGES)(fn, arguments)
  end
  return arguments
end

return mutation
