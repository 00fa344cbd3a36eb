-- Making tensors and reading them back.
local lu = require "luaunit"
local tide = require "tide"
local arrays = require "support.arrays"
local check = require "support.check"
local device = require "support.device"
local dialect = require "support.dialect"
local dtypes = require "support.dtypes"
local operators = require "support.operators"

local bnot = operators.bnot

local suite = {}

local options = device.options

function suite.test_numbers_make_float32_and_booleans_make_bool()
  check.tensor(device.tensor { { 1, 2 }, { 3, 4 } }, { { 1, 2 }, { 3, 4 } }, "float32")
  check.tensor(device.tensor(7), 7, "float32")
  check.tensor(device.tensor { true, false }, { true, false }, "bool")
  check.tensor(device.tensor { true, 2.5 }, { 1, 2.5 }, "float32")
  check.form(device.tensor { {}, {} }, "float32", { 2, 0 })
end

function suite.test_totable_gives_lua_values_of_the_dtypes_kind()
  lu.assertEquals(device.tensor({ { true }, { false } }):totable(), { { true }, { false } })
  lu.assertEquals(device.tensor(math.maxinteger, "int64"):totable(), math.maxinteger)
  lu.assertEquals(math.type(device.tensor({ 1 }, "float16"):totable()[1]), dialect.whole_float)
  lu.assertEquals(device.ones({ 2, 0, 4 }):totable(), { {}, {} })
end

function suite.test_a_tensor_made_from_a_tensor_is_a_copy()
  local x = device.ones { 2 }
  device.tensor(x):zero_()
  check.tensor(x, { 1, 1 })
end

function suite.test_filled_tensors_have_every_dtype_and_shape()
  for _, case in ipairs(device.cases({ dtypes.all, { {}, { 0 }, { 2, 0, 4 }, { 3, 1367 } } }, 10)) do
    local dtype, shape = table.unpack(case)
    local made = { [0] = device.zeros(shape, dtype), device.ones(shape, dtype) }
    made[dtype == "bool" and 1 or 7] = device.full(shape, 7, dtype)
    for value, x in pairs(made) do
      check.form(x, dtype, shape)
      check.lists(arrays.elements(x), arrays.list(arrays.count(shape), function() return value end))
    end
    check.form(device.empty(shape, dtype), dtype, shape)
  end
end

function suite.test_zeros_are_zero_in_reused_memory()
  device.ones({ 5000 }):free()
  check.lists(device.zeros({ 5000 }):totable(), arrays.list(5000, function() return 0 end))
end

function suite.test_the_like_forms_copy_shape_dtype_and_device()
  local x = device.ones({ 1, 2 }, "int16")
  check.tensor(x:zeros_like(), { { 0, 0 } }, "int16")
  check.tensor(tide.ones_like(x, { dtype = "bool" }), { { true, true } }, "bool")
  check.tensor(x:full_like(-3), { { -3, -3 } }, "int16")
  lu.assertEquals({ x:empty_like().shape, x:empty_like().device }, { { 1, 2 }, device.name })
end

function suite.test_eye_may_be_oblong()
  check.tensor(tide.eye(2, options()), { { 1, 0 }, { 0, 1 } }, "float32")
  check.tensor(tide.eye(3, 2, options "int8"), { { 1, 0 }, { 0, 1 }, { 0, 0 } }, "int8")
  check.form(tide.eye(0, 3, options()), "float32", { 0, 3 })
end

function suite.test_linspace_hits_both_ends_exactly()
  check.tensor(tide.linspace(1, -1, 5, options()), { 1, 0.5, 0, -0.5, -1 }, "float32")
  check.tensor(tide.linspace(3, 9, 1, options()), { 3 })
  check.tensor(tide.linspace(3, 9, 0, options()), {})
  local x = tide.linspace(0.1, 0.7, 38, options "float64")
  lu.assertEquals({ x:get(1), x:get(-1) }, { 0.1, 0.7 })
end

function suite.test_range_counts_like_a_for_loop()
  local cases = { { 2, 9, 3 }, { 5, 1, -2 }, { 1, 0, 1 }, { 0, 1, 0.25 }, { 1, 3.5, 1 }, { 1.0, -1, -1 } }
  for _, case in ipairs(cases) do
    local wanted, whole = {}, math.type(case[1] + case[2] + case[3]) == "integer"
    for value = case[1], case[2], case[3] do
      wanted[#wanted + 1] = value
    end
    check.tensor(tide.range(case[1], case[2], case[3], options()), wanted, whole and "int64" or "float32")
  end
  check.tensor(device.range(3), { 1, 2, 3 }, "int64")
  check.tensor(tide.range(0, 0.3, 0.1, options "float64"), { 0, 0.1, 0.2 }) -- three steps of 0.1 pass 0.3
end

function suite.test_range_reaches_the_ends_of_int64_without_wrapping()
  local most, least = math.maxinteger, math.mininteger
  check.tensor(tide.range(most - 2, most, 1, options()), { most - 2, most - 1, most }, "int64")
  check.tensor(tide.range(least, most, most, options()), { least, -1, most - 1 }, "int64")
  check.tensor(tide.range(most, least, least, options()), { most, -1 }, "int64")
end

function suite.test_impossible_ranges_are_errors()
  check.fails(function() tide.range(1, 2, 0) end, "range", "step")
  check.fails(function() tide.range(1, math.huge) end, "range")
  check.fails(function() tide.range(1, 0 / 0) end, "range")
  check.fails(function() tide.range(math.mininteger, math.maxinteger) end, "range")
  check.fails(function() tide.range(300, { dtype = "uint8" }) end, "range", "uint8")
  check.fails(function() tide.linspace(0, 1, -1) end, "linspace", "-1")
end

function suite.test_bytes_are_native_and_row_major()
  local x = tide.frombytes(string.pack("i2i2i2i2", 1, -2, 3, 4), "int16", { 2, 2 }, options())
  check.tensor(x, { { 1, -2 }, { 3, 4 } }, "int16")
  lu.assertEquals(x.T:tobytes(), string.pack("i2i2i2i2", 1, 3, -2, 4))
  check.tensor(tide.frombytes(string.pack("I2I2", 0x3c00, 0xc100), "float16", options()), { 1, -2.5 })
  lu.assertEquals(device.ones({ 0 }):tobytes(), "")
  check.fails(function() tide.frombytes("abc", "int16") end, "frombytes", "3")
  check.fails(function() tide.frombytes("abcd", "int16", { 3 }) end, "frombytes", "[3]")
end

function suite.test_any_nonzero_byte_is_one_true()
  local x = tide.frombytes("\0\1\2\255", "bool", options())
  check.tensor(x:sum(), 3)
  check.tensor(bnot(x), { true, false, false, false })
end

function suite.test_equal_needs_the_same_shape_and_values()
  local x = device.tensor { 1, 2 }
  lu.assertTrue(x:equal { 1, 2 })
  lu.assertFalse(x:equal { 1, 3 })
  lu.assertFalse(x:equal { { 1, 2 } })
  lu.assertFalse(device.tensor(0 / 0):equal(0 / 0))
end

function suite.test_allclose_has_relative_and_absolute_tolerances()
  local x = device.tensor({ 100, 1 / 0 }, "float64")
  lu.assertTrue(x:allclose { 100.0009, 1 / 0 })
  lu.assertFalse(x:allclose { 100.002, 1 / 0 })
  lu.assertFalse(x:allclose { 100, -1 / 0 })
  lu.assertTrue(x:allclose({ 101, 1 / 0 }, { atol = 1 }))
  lu.assertTrue(x:allclose({ 101, 1 / 0 }, { rtol = 0.01 }))
  lu.assertFalse(device.tensor(0 / 0):allclose(0 / 0))
  lu.assertTrue(device.tensor(0 / 0):allclose(0 / 0, { equal_nan = true }))
end

function suite.test_a_tensor_made_like_another_keeps_its_memory_order()
  local x = device.ones({ 2, 3 }).T
  for _, like in ipairs { x:zeros_like(), x:empty_like { dtype = "bool" }, x:full_like(2), x:rand_like() } do
    lu.assertEquals(like:stride(), { 1, 3 })
  end
end

function suite.test_a_nil_among_sizes_is_an_error_rather_than_a_smaller_shape()
  check.fails(function() tide.zeros(2, nil) end, "zeros", "nil")
  check.fails(function() tide.ones(4):reshape(4, nil) end, "reshape", "nil")
  check.fails(function() tide.range(5, nil) end, "range", "nil")
  lu.assertEquals(tide.zeros({ 2 }, nil).shape, { 2 })
end

return suite
