-- The device under test: tensors made on it, and how much of a table of cases it can afford.
local tide = require "tide"
local operators = require "support.operators"

local idiv = operators.idiv

local device = { name = "cpu", is_cpu = true }

--- A repeat run, such as under a sanitizer or another Lua, takes a share of each sweep.
device.is_light = os.getenv "TIDE_TEST_LIGHT" == "1"

--- How many of `count` seeded trials to make.
function device.trials(count) return device.is_light and math.ceil(count / 5) or count end

--- Sets the device for the whole run, or raises an error if it cannot be used.
function device.choose(name)
  device.name = tide.zeros({ 1 }, { device = name }).device
  device.is_cpu = device.name == "cpu"
end

--- A table of options that places a tensor on the device. `given` is nil, a dtype or other options.
function device.options(given)
  local options = { device = device.name }
  for key, value in pairs(type(given) == "string" and { dtype = given } or given or {}) do
    options[key] = value
  end
  return options
end

--- `device.tensor(data, dtype_or_options?)`, and likewise the makers that take a shape or a count.
for _, maker in ipairs { "tensor", "zeros", "ones", "empty", "rand", "randn", "range", "randperm" } do
  device[maker] = function(first, given) return tide[maker](first, device.options(given)) end
end

function device.full(shape, value, given) return tide.full(shape, value, device.options(given)) end

--- The numbers 1, 2, 3 and so on in row-major order, as int64 unless a dtype is given.
function device.counting(shape, dtype)
  local count = 1
  for _, size in ipairs(shape) do
    count = count * size
  end
  return device.range(count, dtype):reshape(shape)
end

--- The first amount on the CPU, and the second on a device, where every new kernel is compiled and may be simulated.
function device.scaled(on_cpu, elsewhere) return device.is_cpu and on_cpu or elsewhere end

--- Every way to take one entry from each list of `axes`.
function device.product(axes)
  local cases = { {} }
  for position, axis in ipairs(axes) do
    local longer = {}
    for _, case in ipairs(cases) do
      for _, entry in ipairs(axis) do
        longer[#longer + 1] = table.move(case, 1, position - 1, 1, { [position] = entry })
      end
    end
    cases = longer
  end
  return cases
end

--- The `turn`th batch of `count` cases, from a sequence that visits all of an axis before it repeats an entry.
function device.sample(axes, count, turn)
  local cases = {}
  for n = (turn - 1) * count, turn * count - 1 do
    local case = {}
    for position, axis in ipairs(axes) do
      case[position] = axis[(n + idiv(n, #axis) * (position - 1)) % #axis + 1]
    end
    cases[#cases + 1] = case
  end
  return cases
end

--- Every few cases, at a step that does not divide their count, and so reaches all of every axis.
local function thinned(cases, turn)
  local kept, step = {}, #cases % 7 == 0 and 5 or 7
  for i, case in ipairs(cases) do
    if (i + turn) % step == 0 then kept[#kept + 1] = case end
  end
  return kept
end

--- The whole product on the CPU, or a share of it in a light run, and a sample elsewhere.
function device.cases(axes, count, turn)
  if not device.is_cpu then return device.sample(axes, count, turn or 1) end
  local cases = device.product(axes)
  return device.is_light and #cases > 20 and thinned(cases, turn or 1) or cases
end

return device
