-- Every row of support/elementwise_ops.lua, over dtypes, layouts, shapes and the three ways to call it.
local lu = require "luaunit"
local tide = require "tide"
local arrays = require "support.arrays"
local check = require "support.check"
local device = require "support.device"
local dtypes = require "support.dtypes"
local rows = require "support.elementwise_ops"
local operators = require "support.operators"

local idiv = operators.idiv

local suite = {}

local FORMS = { "plain", "in place", "out" }
local SMALL_SHAPES = { {}, { 0 }, { 2, 0, 3 }, { 67 }, { 3, 5, 7 } }

-- More than one tile, which holds at most 8,192 narrow elements or 4,096 wide ones.
local function tiled_shape(dtype) return { 67, dtypes.facts[dtype].bits < 32 and 127 or 71 } end

-- Operands are drawn from pools of one size, so that each answer is worked out once and then looked up.
local POOL_SIZE = 16
local SPECIAL_FLOATS = { -7, -2.5, -1, -0.75, -0.0, 0, 0.125, 0.5, 1, 1.5, 3, 20, 100, 1 / 0, -1 / 0, 0 / 0 }
local MILD = { -7, -3, -2, -1, 0, 1, 2, 3, 5, 7, 8, 31, 64, 100, 0.25, 0.75 }

local function pool_of(dtype, finite)
  local facts = dtypes.facts[dtype]
  local pool = arrays.list(POOL_SIZE, function(i)
    if facts.kind == "bool" then return i % 2 end
    if facts.kind == "integer" then return dtypes.cast(math.floor(MILD[i]), dtype) end
    return dtypes.cast((finite and MILD or SPECIAL_FLOATS)[i], dtype)
  end)
  if facts.kind == "integer" and not finite then
    pool[POOL_SIZE - 1], pool[POOL_SIZE] = facts.least, facts.most
  end
  return pool
end

local function result_dtype(row, dtype)
  return row[3] == "truth" and "bool" or row[3] == "float" and dtypes.as_float(dtype) or dtype
end

local function accepts(row, dtype)
  local takes_bool, takes_floats = row[3] ~= "number" and row[3] ~= "shift", row[3] ~= "bitwise" and row[3] ~= "shift"
  return (takes_bool or dtype ~= "bool") and (takes_floats or not dtypes.is_float(dtype))
end

local function operand_dtype(row, dtype, slot) return slot == row.condition and "bool" or dtype end

local operands = {}

-- The operand for a slot. `picks` says which entry of the pool each element is, from 0.
local function operand(dtype, finite, layout, shape, slot)
  local key = table.concat({ dtype, tostring(finite), layout, arrays.text(shape), slot }, " ")
  if not operands[key] then
    -- Beside a permuted operand goes a contiguous one, so that their orders cross.
    local name = layout == "permuted" and slot == 2 and "contiguous" or layout
    local plan, roll = arrays.plan(shape, arrays.layout(name, #shape, slot)), arrays.dice(slot + #key)
    local pool, drawn = pool_of(dtype, finite), arrays.list(plan.size, function() return roll(POOL_SIZE) end)
    local storage = device.tensor(arrays.list(plan.size, function(i) return pool[drawn[i]] end), dtype)
    local picks = arrays.list(#plan.positions, function(i) return drawn[plan.positions[i]] - 1 end)
    operands[key] = { tensor = plan.view(storage), storage = storage, plan = plan, picks = picks }
  end
  return operands[key]
end

-- Tables of the answer and its slack, by the operands' picks as the digits of one number.
local function answers_for(row, dtype)
  local arity, result = row[2], result_dtype(row, dtype)
  local pools = arrays.list(arity, function(slot) return pool_of(operand_dtype(row, dtype, slot), row.finite) end)
  -- In float64 the formula in Lua has an error of its own. The 16-bit floats round a float32 answer once.
  local ulps = row.ulps and (({ float64 = row.ulps + 4, float32 = row.ulps })[result] or 1)
  local values, slacks = {}, {}
  for code = 0, math.tointeger(POOL_SIZE ^ arity) - 1 do
    local arguments, rest = { [arity + 1] = dtypes.facts[dtype] }, code
    for slot = arity, 1, -1 do
      local value = pools[slot][rest % POOL_SIZE + 1]
      if not dtypes.is_float(dtype) then value = operators.wide(value) end
      arguments[slot], rest = row[3] == "float" and dtypes.cast(value, result) or value, idiv(rest, POOL_SIZE)
    end
    local value = dtypes.cast(row[4](table.unpack(arguments, 1, arity + 1)), result)
    local inexact = ulps and dtypes.is_float(result)
    values[code] = value
    slacks[code] = inexact and ulps * dtypes.ulp(math.max(math.abs(value), row.floor or 0), result) or 0
  end
  return values, slacks
end

local function call(row, form, inputs, layout, result)
  local arguments = arrays.list(#inputs, function(slot) return inputs[slot].tensor end)
  local options, destination, target = {}, nil, inputs[row.target or 1]
  for key, value in pairs(row.options or {}) do
    options[key] = value
  end
  if form == "in place" then
    destination = target.plan.view(target.storage:clone())
    arguments[row.target or 1] = destination
  elseif form == "out" then
    local plan = layout ~= "broadcast" and target.plan
    destination = plan and plan.view(device.ones({ plan.size }, result)) or device.ones(target.tensor.shape, result)
    options.out = destination
  end
  arguments[#arguments + 1] = next(options) and options or nil
  local got = tide[form == "in place" and row[1] .. "_" or row[1]](table.unpack(arguments))
  if destination then lu.assertIs(got, destination) end
  return got
end

local function run_case(row, answers, dtype, layout, shape, form)
  local result = result_dtype(row, dtype)
  local inputs = arrays.list(row[2], function(slot)
    return operand(operand_dtype(row, dtype, slot), row.finite, layout, shape, slot)
  end)
  if form == "in place" and result ~= dtype and result ~= "bool" then
    return lu.assertErrorMsgContains("cannot be written into " .. dtype, call, row, form, inputs, layout, result)
  end
  if form == "in place" and layout == "broadcast" then
    inputs[row.target or 1] = operand(dtype, row.finite, "contiguous", shape, row.target or 1)
  end

  answers[dtype] = answers[dtype] or { answers_for(row, dtype) }
  local values, slacks = table.unpack(answers[dtype])
  local wanted, slack = {}, {}
  local a, b, c = inputs[1].picks, inputs[2] and inputs[2].picks, inputs[3] and inputs[3].picks
  for i = 1, #a do
    local code = b and a[i] * POOL_SIZE + b[i] or a[i]
    code = c and code * POOL_SIZE + c[i] or code
    wanted[i], slack[i] = values[code], slacks[code]
  end
  local label = table.concat({ row[1], dtype, layout, arrays.text(shape), form }, " ")
  local got = call(row, form, inputs, layout, result)
  check.form(got, form == "in place" and dtype or result, shape, label)
  lu.assertEquals(got.device, device.name)
  check.lists(arrays.elements(got), wanted, slack, label)
end

for turn, row in ipairs(rows) do
  local accepted, refused = {}, {}
  for _, dtype in ipairs(dtypes.all) do
    table.insert(accepts(row, dtype) and accepted or refused, dtype)
  end

  suite[("test_%s_agrees_with_plain_lua"):format(row.label or row[1])] = function()
    local answers = {}
    for _, case in ipairs(device.cases({ accepted, arrays.layouts, SMALL_SHAPES, FORMS }, 1, turn)) do
      run_case(row, answers, table.unpack(case))
    end
    for i, case in ipairs(device.cases({ accepted, arrays.layouts }, 1, turn + 1)) do
      local changes_kind = row[3] == "float" and not dtypes.is_float(case[1])
      local form = changes_kind and "plain" or FORMS[(i + turn) % 3 + 1]
      run_case(row, answers, case[1], case[2], tiled_shape(case[1]), form)
    end
  end

  if #refused > 0 then
    suite[("test_%s_refuses_dtypes_it_has_no_meaning_for"):format(row[1])] = function()
      for _, dtype in ipairs(refused) do
        local x = device.ones({ 2 }, dtype)
        check.fails(function() tide[row[1]](table.unpack({ x, x }, 1, row[2])) end, row[1], dtype)
      end
    end
  end
end

-- An elementwise op is known by its in-place twin. The scatters have theirs too, and their own suite.
function suite.test_every_public_elementwise_op_has_a_row()
  local listed, public = { scatter = true, scatter_add = true, scatter_reduce = true, index_add = true }, {}
  for _, row in ipairs(rows) do
    listed[row[1]] = true
  end
  for name in pairs(tide) do
    if rawget(tide, name .. "_") then public[name] = true end
  end
  lu.assertEquals(listed, public)
end

function suite.test_writing_to_a_stepped_view_leaves_the_gaps_alone()
  local x = device.zeros({ 3, 2001 }, "int32")
  x[{ {}, { 2, -1, 2 } }]:add_(1)
  check.lists(arrays.elements(x), arrays.list(6003, function(i) return (i - 1) % 2001 % 2 end))
end

function suite.test_long_rows_with_gaps_between_them_are_read_and_written_in_place()
  local x = device.counting({ 3, 9001 }, "int32")
  x[{ {}, { 2, -2 } }]:neg_()
  local function wanted(i) return i % 9001 <= 1 and i or -i end
  check.lists(arrays.elements(x), arrays.list(3 * 9001, wanted))
end

function suite.test_crossing_orders_agree_across_many_tiles()
  for _, shape in ipairs { { 301, 263 }, { 3, 9001 }, { 9001, 3 }, { 37, 41, 43 } } do
    local a, left = arrays.make(shape, {}, "int32", function(i) return i end)
    local b, right = arrays.make(shape, arrays.layout("permuted", #shape), "int32", function(i) return 3 * i end)
    check.lists(arrays.elements(a - b), arrays.list(#left, function(i) return left[i] - right[i] end))
    check.lists(arrays.elements(b:contiguous()), right)
  end
end

-- The CPU has loops of their own for these.
function suite.test_every_16_bit_float_computes_as_float32_would_and_is_rounded_once()
  local count = device.scaled(65536 + 5, 1005)
  for _, dtype in ipairs { "float16", "bfloat16" } do
    local function patterns(step)
      return tide.frombytes((tide.range(count) * step):to "int16":tobytes(), dtype):to(device.name)
    end
    local a, b = patterns(40503), patterns(40507)
    for _, name in ipairs { "add", "sub", "mul", "div", "floor_divide", "maximum", "minimum" } do
      local got, wanted = tide[name](a, b), tide[name](a:to "float32", b:to "float32"):to(dtype)
      lu.assertTrue(got:eq(wanted):logical_or(got:isnan() * wanted:isnan()):all():item(), name .. " of " .. dtype)
    end
  end
end

function suite.test_operands_of_different_ranks_broadcast_together()
  local got = tide.where(device.tensor { { { true } }, { { false } } }, device.tensor { { 1 }, { 2 } }, { 7, 8, 9 })
  check.tensor(got, { { { 1, 1, 1 }, { 2, 2, 2 } }, { { 7, 8, 9 }, { 7, 8, 9 } } }, "float32")
  check.form(device.ones { 3, 1 } + device.ones { 0 }, "float32", { 3, 0 })
end

function suite.test_a_result_keeps_the_memory_order_of_its_input()
  local x = device.ones({ 2, 3 }).T
  lu.assertEquals((x + 1):stride(), { 1, 3 })
  lu.assertEquals(x:clone():stride(), { 1, 3 })
end

return suite
