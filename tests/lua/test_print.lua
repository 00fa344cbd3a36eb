-- tostring and concatenation.
local lu = require "luaunit"
local check = require "support.check"
local device = require "support.device"
local operators = require "support.operators"

local pow2 = operators.pow2

local suite = {}

local function check_text(x, text) lu.assertEquals(tostring(x), (text:gsub("DEVICE", device.name))) end

function suite.test_the_elements_are_followed_by_the_dtype_shape_and_device()
  check_text(device.tensor(2.5), "2.5000 (float32 [] DEVICE)")
  check_text(device.tensor { true, false }, "[ true, false] (bool [2] DEVICE)")
  check_text(device.ones { 2, 0 }, "[] (float32 [2, 0] DEVICE)")
  check_text(device.ones { 1 }:requires_grad_(), "[1.0] (float32 [1] DEVICE, requires grad)")
end

function suite.test_columns_line_up_and_views_show_their_own_order()
  check_text(device.tensor({ { 1, -20 }, { 300, 4 } }, "int32").T, "[[  1, 300],\n [-20,   4]]\n(int32 [2, 2] DEVICE)")
end

function suite.test_extreme_values_stay_readable()
  check_text(device.tensor { 1, 0 / 0, -1 / 0 }, "[ 1.0,  nan, -inf] (float32 [3] DEVICE)")
  check_text(device.tensor { 1e-6, 1 }, "[1.0000e-06, 1.0000e+00] (float32 [2] DEVICE)")
  check_text(device.tensor(-1e308, "float64"), "-1.0000e+308 (float64 [] DEVICE)")
  check_text(device.tensor(math.mininteger, "int64"), "-9223372036854775808 (int64 [] DEVICE)")
end

function suite.test_a_long_tensor_shows_only_its_ends()
  check_text(device.range(2000), "[   1,    2,    3, ..., 1998, 1999, 2000] (int64 [2000] DEVICE)")
  check.at_most(#tostring(device.ones({}):expand(pow2(20), pow2(20), pow2(20))), 4000, "the length")
end

function suite.test_long_rows_wrap()
  for line in tostring(device.range(500)):gmatch "[^\n]+" do
    check.at_most(#line, 100, "a line's width")
  end
end

function suite.test_concatenation_works_from_both_sides()
  local x = device.tensor(3, "int8")
  lu.assertEquals("<" .. x .. 1, ("<3 (int8 [] %s)1"):format(device.name))
  check.fails(function() check.use(x .. {}) end, "table")
end

function suite.test_a_freed_tensor_still_prints()
  local x = device.ones { 2 }
  x:free()
  check_text(x, "(freed tensor)")
end

return suite
