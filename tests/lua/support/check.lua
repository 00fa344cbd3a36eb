-- Assertions about tensors and errors.
local lu = require "luaunit"
local arrays = require "support.arrays"

local check = {}

local function show(x) return math.type(x) == "float" and ("%.17g"):format(x) or tostring(x) end

--- Two flat lists agree. NaN matches NaN; `slack`, a number or a list, is how far a finite value may be off.
function check.lists(got, wanted, slack, label)
  if #got ~= #wanted then lu.fail(("%s: %d elements, not %d"):format(label or "list", #got, #wanted)) end
  for i = 1, #wanted do
    local a, b = got[i], wanted[i]
    if a ~= b and (a == a or b == b) then
      local allowed = type(slack) == "table" and slack[i] or slack or 0
      local near = allowed > 0 and math.abs(b) < math.huge and math.abs(a - b) <= allowed
      if not near then lu.fail(("%s: element %d is %s, not %s"):format(label or "list", i, show(a), show(b))) end
    end
  end
end

function check.form(x, dtype, shape, label)
  local got, wanted = x.dtype .. arrays.text(x.shape), dtype .. arrays.text(shape)
  if got ~= wanted then lu.fail(("%s: it is %s, not %s"):format(label or "tensor", got, wanted)) end
end

local function flatten(data, flat)
  if type(data) == "boolean" then data = data and 1 or 0 end
  if type(data) ~= "table" then flat[#flat + 1] = data end
  for _, entry in ipairs(type(data) == "table" and data or {}) do
    flatten(entry, flat)
  end
  return flat
end

--- A tensor has the shape and the elements of a number or a nested list, and the dtype if one is given.
function check.tensor(x, data, dtype, slack)
  local shape, level = {}, data
  while type(level) == "table" do
    shape[#shape + 1], level = #level, level[1]
  end
  check.form(x, dtype or x.dtype, shape)
  check.lists(arrays.elements(x), flatten(data, {}), slack, "tensor")
end

--- A number is within a relative distance of another.
function check.near(got, wanted, relative, label)
  local slack = math.abs(wanted) * relative
  check.lists({ got }, { wanted }, slack, label)
end

function check.at_most(got, most, label)
  if got > most or got ~= got then lu.fail(("%s is %s, over %s"):format(label or "it", show(got), show(most))) end
end

--- `action(argument)` raises a string that starts with a line of `action` itself and holds each further argument.
function check.fails_on(argument, action, ...)
  local source = debug.getinfo(action, "S")
  local ok, message = pcall(action, argument)
  if ok then lu.fail(("the function at line %d raised no error"):format(source.linedefined)) end
  lu.assertIsString(message)
  local file, line = message:match "^(.-):(%d+): "
  local here = file == source.short_src and tonumber(line) >= source.linedefined
  if not here or tonumber(line) > source.lastlinedefined then lu.fail("not at the caller's line: " .. message) end
  for _, part in ipairs { ... } do
    lu.assertStrContains(message:match ":%d+: (.*)", part)
  end
end

function check.fails(action, ...) check.fails_on(nil, action, ...) end

--- Takes any values, so that `check.use(-x)` makes a statement of an expression.
function check.use() end

return check
