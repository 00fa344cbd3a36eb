-- Checks rows of reduction_ops.lua against plain Lua, for one shape, layout, dtype and set of dims.
local tide = require "tide"
local arrays = require "support.arrays"
local check = require "support.check"
local device = require "support.device"
local dtypes = require "support.dtypes"
local operators = require "support.operators"

local idiv = operators.idiv

-- Each sort of data draws one element. `rare()` is true about once in the elements behind a result. All values are
-- short binary fractions, so that Lua's own sums of them are exact.
local DATA = {}

function DATA.spread(roll, facts)
  if facts.kind == "bool" then return roll(2) - 1 end
  local reach = facts.bits > 16 and 30000 or 120
  local value = roll(reach) - (facts.least == 0 and 1 or idiv(reach, 4))
  return facts.kind == "float" and value / 128 or value
end

function DATA.factors(roll, facts, rare)
  if facts.kind == "bool" then return rare() and 0 or 1 end
  local value = (rare() and 2 or 1) * (facts.least == 0 and 1 or roll(2) * 2 - 3)
  return facts.kind == "float" and value * 1.0 or value
end

function DATA.sparse(_, _, rare) return rare() and 1 or 0 end

function DATA.dense(_, _, rare) return rare() and 0 or 1 end

function DATA.holes(roll, facts) return facts.kind == "float" and roll(5) == 1 and 0 / 0 or DATA.spread(roll, facts) end

function DATA.special(roll, facts, rare)
  return rare() and ({ 0 / 0, 1 / 0, -1 / 0 })[roll(3)] or DATA.factors(roll, facts, rare)
end

local RELATIVE_ERROR = { float16 = 2 ^ -10, bfloat16 = 2 ^ -7, float32 = 1e-6, float64 = 1e-11 }

-- The shape of the result, the strides that take an element to its result, and how many go to each.
local function split(case)
  local reduced, shape, strides, results, inputs = {}, {}, {}, 1, 1
  for _, dim in ipairs(case.dims or {}) do
    reduced[dim < 0 and dim + #case.shape + 1 or dim] = true
  end
  for dim = #case.shape, 1, -1 do
    local size, kept = case.shape[dim], case.dims and not reduced[dim]
    if kept or case.keepdim then table.insert(shape, 1, kept and size or 1) end
    strides[dim] = kept and results or 0
    results, inputs = kept and results * size or results, kept and inputs or inputs * size
  end
  return shape, strides, inputs
end

local function make_input(case, sort)
  local shape, strides, inputs = split(case)
  local roll, facts, draw = arrays.dice(case.seed or 1), dtypes.facts[case.dtype], DATA[sort]
  local function rare() return roll(inputs + 1) == 1 end
  local x, elements = arrays.make(case.shape, case.layout, case.dtype, function() return draw(roll, facts, rare) end)
  local groups = arrays.list(arrays.count(shape), function() return {} end)
  for i, result in ipairs(arrays.positions(case.shape, strides, 1)) do
    local group = groups[result]
    group[#group + 1] = elements[i]
  end
  return { tensor = x, groups = groups }
end

local function compare(got, reference, groups, options, label)
  local wanted, slack, dtype = {}, {}, got.dtype
  local relative, tiny = RELATIVE_ERROR[dtype], dtypes.facts[dtype].tiny
  for i, group in ipairs(groups) do
    local value, size = reference(group, options)
    wanted[i] = dtypes.cast(value, dtype)
    slack[i] = relative and relative * (size or math.abs(value)) + tiny or 0
  end
  check.lists(arrays.elements(got), wanted, slack, label)
end

local function run_row(row, case, input)
  local shape, _, inputs = split(case)
  local dtype, options = row[2](case.dtype), { dim = case.dims, keepdim = case.keepdim or false }
  for key, value in pairs(row.options or {}) do
    options[key] = value
  end
  if row.one_dim and case.dims and #case.dims > 1 then
    return check.fails(function() tide[row[1]](input.tensor, options) end, row[1], "one dim")
  elseif row.chooses and inputs == 0 then
    return check.fails(function() tide[row[1]](input.tensor, options) end, row[1], "empty")
  end
  if case.out then
    options.out = row.second and { device.ones(shape, dtype), device.ones(shape, dtype) } or device.ones(shape, dtype)
  end
  local dims = case.dims and arrays.text(case.dims) or "all"
  local form = case.dtype .. arrays.text(case.shape) .. " with strides " .. arrays.text(input.tensor:stride())
  local label = ("%s of %s over %s, seed %d"):format(row.label or row[1], form, dims, case.seed or 1)
  local results = { tide[row[1]](input.tensor, options) }
  for i, reference in ipairs { row[4], row.second } do
    local got = case.out and (row.second and options.out[i] or options.out) or results[i]
    check.form(got, dtype, shape, label)
    compare(got, reference, input.groups, options, label)
  end
end

--- A case has `shape`, `layout` and `dtype`, and may have `dims`, `keepdim`, `out`, `seed` and a sort of `data`.
return function(rows, case)
  local inputs = {}
  for _, row in ipairs(rows) do
    local sort = case.data or row[3]
    inputs[sort] = inputs[sort] or make_input(case, sort)
    run_row(row, case, inputs[sort])
  end
end
