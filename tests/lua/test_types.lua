-- Promotion, Lua numbers and lists beside tensors, exact comparisons, casts and the edges of integers.
local lu = require "luaunit"
local tide = require "tide"
local arrays = require "support.arrays"
local check = require "support.check"
local device = require "support.device"
local dialect = require "support.dialect"
local dtypes = require "support.dtypes"
local operators = require "support.operators"

local band, bnot, idiv = operators.band, operators.bnot, operators.idiv
local pow2, shl, shr = operators.pow2, operators.shl, operators.shr

local suite = {}

local SHORT = { bool = "b", uint8 = "u8", int8 = "i8", int16 = "i16", int32 = "i32", int64 = "i64" }
SHORT.float16, SHORT.bfloat16, SHORT.float32, SHORT.float64 = "f16", "bf", "f32", "f64"

-- PyTorch's table, with rows and columns in the order of dtypes.all.
local PROMOTED = {
  bool = "b u8 i8 i16 i32 i64 f16 bf f32 f64",
  uint8 = "u8 u8 i16 i16 i32 i64 f16 bf f32 f64",
  int8 = "i8 i16 i8 i16 i32 i64 f16 bf f32 f64",
  int16 = "i16 i16 i16 i16 i32 i64 f16 bf f32 f64",
  int32 = "i32 i32 i32 i32 i32 i64 f16 bf f32 f64",
  int64 = "i64 i64 i64 i64 i64 i64 f16 bf f32 f64",
  float16 = "f16 f16 f16 f16 f16 f16 f16 f32 f32 f64",
  bfloat16 = "bf bf bf bf bf bf f32 bf f32 f64",
  float32 = "f32 f32 f32 f32 f32 f32 f32 f32 f32 f64",
  float64 = "f64 f64 f64 f64 f64 f64 f64 f64 f64 f64",
}

-- With no elements there is a dtype to check but no kernel to compile.
local function nothing(dtype) return device.empty({ 0 }, dtype) end

function suite.test_two_tensors_promote_by_pytorchs_table_whatever_their_shapes()
  for left, wanted in pairs(PROMOTED) do
    for _, shape in ipairs { {}, { 1 } } do
      local function beside(i) return SHORT[(nothing(left) + device.empty(shape, dtypes.all[i])).dtype] end
      local got = arrays.list(#dtypes.all, beside)
      lu.assertEquals(table.concat(got, " "), wanted, left)
    end
  end
end

function suite.test_mixed_dtypes_compute_in_the_promoted_one()
  check.tensor(device.tensor({ 200 }, "uint8") + device.tensor({ 127 }, "int8"), { 327 }, "int16")
  check.tensor(device.tensor({ 255 }, "uint8"):gt(device.tensor({ -1 }, "int8")), { true }, "bool")
  check.tensor(device.tensor({ 2048 }, "float16") + device.tensor({ 1 }, "bfloat16"), { 2049 }, "float32")
end

function suite.test_a_number_or_a_list_takes_the_tensors_dtype_unless_its_kind_is_higher()
  for _, dtype in ipairs(dtypes.all) do
    local x, beside_integer = nothing(dtype), dtype == "bool" and "int64" or dtype
    lu.assertEquals({ (x * true).dtype, (x * { true }).dtype }, { dtype, dtype })
    lu.assertEquals({ (2 * x).dtype, (x * { 2 }).dtype }, { beside_integer, beside_integer })
    lu.assertEquals({ (x * 2.5).dtype, ({ 0.5 } * x).dtype }, { dtypes.as_float(dtype), dtypes.as_float(dtype) })
    lu.assertEquals((x * 2.0).dtype, dialect.is_luajit and beside_integer or dtypes.as_float(dtype))
  end
end

function suite.test_a_list_beside_float64_loses_no_digits()
  local x = device.zeros({ 2 }, "float64")
  check.tensor(x + { 0.1, 0.2 }, { 0.1, 0.2 })
  check.tensor(x:copy_ { 0.3, 1e300 }, { 0.3, 1e300 })
  check.tensor(device.zeros({ 1 }, "int64") + { math.maxinteger }, { math.maxinteger })
end

function suite.test_a_whole_float_in_a_list_does_not_round_the_integers_beside_it()
  check.tensor(device.zeros({ 2 }, "int64"):copy_ { pow2(53) + 1, 2.0 }, { pow2(53) + 1, 2 })
end

function suite.test_a_number_beside_a_sixteen_bit_float_keeps_float32s_range()
  check.tensor(device.tensor({ 2 ^ -10 }, "float16") * 2 ^ 20, { 1024 }, "float16")
end

function suite.test_a_number_that_an_integer_dtype_cannot_hold_is_an_error()
  local x = device.ones({ 2 }, "uint8")
  check.fails(function() check.use(x + 256) end, "add", "256", "uint8")
  check.fails(function() x:mul { 1, -1 } end, "mul", "-1", "uint8")
  check.fails(function() x:fill_(2.5) end, "fill_", "2.5", "uint8")
  check.fails(function() x:clamp(0, 300) end, "clamp", "300", "uint8")
  check.fails(function() x:masked_fill(x:eq(1), 0 / 0) end, "masked_fill", "uint8")
  check.fails(function() tide.tensor({ 2 ^ 63 }, { dtype = "int64" }) end, "tensor", "int64")
  check.tensor(x, { 1, 1 })
end

local COMPARISONS = {
  eq = function(a, b) return a == b end,
  ne = function(a, b) return a ~= b end,
  lt = function(a, b) return a < b end,
  le = function(a, b) return a <= b end,
  gt = function(a, b) return a > b end,
  ge = function(a, b) return a >= b end,
}

-- Lua 5.4 compares integers with floats exactly, so it is the reference. LuaJIT first makes an integer of a number
-- that is beside a cdata, which changes the answer only if the two are far apart, or the number is 2^63.
local function holds(name, a, b)
  if (type(a) == "cdata") == (type(b) == "cdata") then return COMPARISONS[name](a, b) end
  if a == a and b == b and tonumber(a) == tonumber(b) then
    if math.type(a) == math.type(b) then return COMPARISONS[name](a, b) end
    return COMPARISONS[name](type(a) == "cdata" and 0 or 1, type(b) == "cdata" and 0 or 1)
  end
  return COMPARISONS[name](tonumber(a), tonumber(b))
end

local function check_comparisons(dtype, elements, numbers, wrap)
  local x = device.tensor(elements, dtype)
  for _, case in ipairs(device.cases({ { "lt", "eq", "ge", "ne", "le", "gt" }, numbers }, 2, #dtype)) do
    local name, number = table.unpack(case)
    local operand, label = wrap and { number } or number, ("%s %s %s"):format(dtype, name, number)
    local right = arrays.list(#elements, function(i) return holds(name, elements[i], number) end)
    local left = arrays.list(#elements, function(i) return holds(name, number, elements[i]) end)
    lu.assertEquals(tide[name](x, operand):totable(), right, label)
    lu.assertEquals(tide[name](operand, x):totable(), left, label)
  end
end

local LARGE = { math.mininteger, -pow2(53) - 1, -3, 0, 2, 3, pow2(24) + 1, pow2(53) + 1, math.maxinteger }
local FLOATS = { -2.5, 2.5, 3.0, 2.0 ^ 24, 2.0 ^ 53, -2.0 ^ 53, 2.0 ^ 63, -2.0 ^ 63, -1e30, 1 / 0, -1 / 0, 0 / 0 }

function suite.test_integers_compare_exactly_with_any_number()
  for _, numbers in ipairs { FLOATS, LARGE } do
    check_comparisons("uint8", { 0, 2, 3, 255 }, numbers)
    check_comparisons("int32", { -3, 2, pow2(24), pow2(24) + 1 }, numbers)
    check_comparisons("int64", LARGE, numbers)
  end
end

function suite.test_floats_compare_exactly_with_any_integer()
  check_comparisons("float16", { -1 / 0, 2, 2048, 2050, 1 / 0, 0 / 0 }, { 2049, 70000, -70000, 2 })
  check_comparisons("float32", { 2.0 ^ 24, 2.0 ^ 53, 2.0 ^ 63, -2.0 ^ 63, 0 / 0 }, LARGE)
  check_comparisons("float64", FLOATS, LARGE)
end

function suite.test_comparisons_with_a_list_are_as_exact_as_with_its_numbers()
  check_comparisons("uint8", { 0, 2, 255 }, { -1, 256, 2.5 }, true)
  check_comparisons("float32", { 2.0 ^ 24, 2.0 ^ 53 }, { pow2(24) + 1, pow2(53) + 1 }, true)
  check_comparisons("int64", LARGE, FLOATS, true)
end

function suite.test_a_float_is_rounded_to_a_float_tensors_dtype_before_comparing()
  for _, dtype in ipairs(dtypes.floats) do
    check.tensor(device.tensor({ 0.1, 0.2 }, dtype):eq(0.1), { true, false })
  end
end

-- stylua: ignore
local AWKWARD = {
  0, 1, -1, 0.5, -0.99, 2.5, 127.9, -129, 255, 256, 257, 2049, 2051, 32768, 65519, 65520, pow2(24) + 1,
  2 ^ -25, 3 * 2 ^ -25, 2 ^ 31, -2 ^ 31 - 1, 2 ^ 63, -2 ^ 63, 1e39, 1 / 0, -1 / 0, 0 / 0,
}

function suite.test_casts_round_to_even_wrap_integers_and_saturate_floats()
  for _, case in ipairs(device.cases({ dtypes.all, dtypes.all }, 10, 2)) do
    local from, to = table.unpack(case)
    local x, elements = arrays.make({ 3 * #AWKWARD }, {}, from, function(i)
      return dtypes.cast(AWKWARD[i % #AWKWARD + 1], from)
    end)
    local wanted = arrays.list(#elements, function(i) return dtypes.cast(elements[i], to, from) end)
    check.form(x:to(to), to, x.shape)
    check.lists(arrays.elements(x:to(to)), wanted, 0, from .. " to " .. to)
  end
end

function suite.test_lua_numbers_round_to_the_nearest_float_of_each_dtype()
  for _, dtype in ipairs(dtypes.floats) do
    local wanted = arrays.list(#AWKWARD, function(i) return dtypes.cast(AWKWARD[i], dtype) end)
    check.lists(device.tensor(AWKWARD, dtype):totable(), wanted, 0, dtype)
  end
end

function suite.test_every_sixteen_bit_float_survives_a_trip_through_float32()
  local bytes = table.concat(arrays.list(65536, function(i) return string.pack("I2", i - 1) end))
  for _, dtype in ipairs { "float16", "bfloat16" } do
    local x = tide.frombytes(bytes, dtype, device.options())
    check.lists(x:to("float32"):to(dtype):totable(), x:totable(), 0, dtype)
  end
end

function suite.test_integers_wrap_and_never_trap()
  for _, case in ipairs(device.cases({ { "int64", "int8", "int16", "int32" } }, 1)) do
    local least, most = dtypes.facts[case[1]].least, dtypes.facts[case[1]].most
    local x = device.tensor({ least, most, -7 }, case[1])
    check.tensor(x + 1, { least + 1, least, -6 })
    check.tensor(idiv(x, -1), { least, -most, 7 })
    check.tensor(x % -1, { 0, 0, 0 })
    check.tensor(idiv(x, 0), { 0, 0, 0 })
    check.tensor(x % 0, { 0, 0, 0 })
  end
end

function suite.test_an_integer_power_stays_integer_and_a_negative_one_truncates()
  local x = device.tensor({ -2, -1, 0, 1, 3 }, "int64")
  check.tensor(x ^ -1, { 0, -1, 0, 1, 0 }, "int64")
  check.tensor(x ^ 39, { -pow2(39), -1, 0, 1, operators.wide "4052555153018976267" }, "int64")
end

function suite.test_operators_mean_what_they_do_in_lua()
  dialect.needs_5_4 "// and no bitwise operators"
  local x = device.tensor({ -7, 12 }, "int64")
  for code in ("x+5 5-x x*5 x/4 x//5 5%x -x x&5 5|x x~5 ~x x<<2"):gmatch "%S+" do
    local apply = load("local x = ...; return " .. code)
    check.lists(apply(x):totable(), { apply(-7), apply(12) }, 0, code)
  end
  check.tensor(shr(x, 1), { -4, 6 })
  check.tensor(band(bnot(x:gt(0)), true), { true, false }, "bool")
end

function suite.test_the_default_dtype_changes_every_default()
  tide.set_default_dtype "float64"
  local integers = nothing "int32"
  for _, x in ipairs { device.tensor(1), device.zeros(0), device.rand(0), integers / 2, integers * 0.5 } do
    lu.assertEquals(x.dtype, "float64")
  end
  lu.assertEquals(device.empty({ 0, 2 }, "int32"):mean(2).dtype, "float64")
  check.fails(function() tide.set_default_dtype "int32" end, "set_default_dtype", "int32")
end

function suite.test_optional_bounds_and_replacements_may_be_left_out()
  local x = device.tensor { -1 / 0, -2, 3, 1 / 0, 0 / 0 }
  check.tensor(x:clamp(0), { 0, 0, 3, 1 / 0, 0 / 0 })
  check.tensor(x:clamp(nil, 0), { -1 / 0, -2, 0, 0, 0 / 0 })
  check.tensor(x:nan_to_num { nan = 1, posinf = 2, neginf = 4 }, { 4, -2, 3, 2, 1 })
end

function suite.test_a_root_by_power_agrees_with_lua_at_zero_and_infinity()
  local x = device.tensor { -1 / 0, -0.0, 4 }
  check.tensor(x ^ 0.5, { 1 / 0, 0, 2 })
  check.tensor(x ^ -0.5, { 0, 1 / 0, 0.5 })
end

function suite.test_a_whole_float_serves_in_bitwise_ops_and_bool_does_not_shift()
  check.tensor(shl(device.tensor({ 3 }, "int32"), 2.0), { 12 }, "int32")
  local mask = device.tensor { true }
  check.fails(function() mask:bitwise_left_shift(mask) end, "bitwise_left_shift", "bool")
end

return suite
