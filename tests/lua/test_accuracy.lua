-- What is promised about rounding error and overflow.
local tide = require "tide"
local arrays = require "support.arrays"
local check = require "support.check"
local device = require "support.device"
local dtypes = require "support.dtypes"
local operators = require "support.operators"

local idiv, mod, pow2 = operators.idiv, operators.mod, operators.pow2

local suite = {}

local LENGTH = device.scaled(300000, 30000)

-- Kahan's sum, in Lua's doubles, of every `step`th element from `first`.
local function total(list, first, step, term)
  local sum, lost = 0.0, 0.0
  for i = first, #list, step do
    local addend = term(list[i]) - lost
    local next_sum = sum + addend
    sum, lost = next_sum, next_sum - sum - addend
  end
  return sum
end

local function moments(list, first, step)
  local count, sum = idiv(#list, step), total(list, first, step, function(x) return x end)
  return sum, total(list, first, step, function(x) return (x - sum / count) ^ 2 end) / (count - 1)
end

-- Three columns of float32 values, reduced with the long dim outermost, innermost and stepped over.
local function check_columns(value)
  local x, elements = arrays.make({ LENGTH, 3 }, {}, "float32", value)
  local results = {}
  for _, view in ipairs { x, x.T:contiguous().T, x[{ {}, { 1, 3, 2 } }] } do
    results[#results + 1] = { view:sum(1):get(1), view:var(1):get(1), view:nanvar(1):get(1) }
  end
  results[#results + 1] = { x:select(2, 1):sum():item(), x:select(2, 1):var():item(), x:std(1):get(1) ^ 2 }
  local sum, var = moments(elements, 1, 3)
  for _, result in ipairs(results) do
    check.lists(result, { sum, var, var }, { sum * 1e-6, var * 1e-6, var * 1e-6 })
  end
end

function suite.test_float32_sums_and_variances_keep_six_digits_along_any_dim()
  local roll = arrays.dice(1)
  check_columns(function() return roll(pow2(24)) / pow2(24) end)
end

function suite.test_they_keep_them_when_the_mean_dwarfs_the_spread()
  local roll = arrays.dice(2)
  check_columns(function() return 1e6 + roll(16) / 16 end)
end

function suite.test_they_keep_them_when_the_first_element_is_an_outlier()
  local roll = arrays.dice(3)
  check_columns(function(i) return i == 1 and 0 or 16000 + roll(64) / 1024 end)
end

function suite.test_they_keep_them_when_the_data_drifts()
  check_columns(function(i) return 1e6 + i end)
end

function suite.test_small_terms_are_not_lost_behind_a_large_one()
  check_columns(function(i) return i == 1 and 2 ^ 24 or 0.75 end)
end

function suite.test_a_constant_has_no_variance()
  for _, dtype in ipairs(dtypes.floats) do
    check.tensor(device.full({ 5001, 2 }, 1000.1, dtype):var(1), { 0, 0 })
  end
end

function suite.test_float64_variance_survives_a_mean_of_a_trillion()
  local x = device.tensor(arrays.list(4000, function(i) return 1e12 + i % 2 end), "float64")
  check.near(x:var({ unbiased = false }):item(), 0.25, 1e-9)
end

function suite.test_the_variance_of_large_integers_is_not_rounded_to_float32_first()
  check.tensor(device.tensor({ 1000000001, 1000000002, 1000000003 }, "int32"):var(), 1, "float32")
end

function suite.test_sixteen_bit_sums_do_not_stall()
  check.tensor(device.ones({ 8192 }, "float16"):sum(), 8192, "float16")
  check.tensor(device.ones({ 8192, 2 }, "bfloat16"):sum(1), { 8192, 8192 }, "bfloat16")
end

function suite.test_mean_std_and_norm_do_not_overflow_when_their_result_fits()
  for dtype, big in pairs { float16 = 2.0 ^ 15, bfloat16 = 2.0 ^ 127, float32 = 2.0 ^ 127 } do
    for _, length in ipairs(device.scaled({ 4, 64, 4096 }, { 4096 })) do
      local signs = device.tensor(arrays.list(length, function(i) return i % 2 == 0 and big or -big end), dtype)
      local columns = tide.stack({ signs, signs }, 2)
      check.near(signs:abs():mean():item(), big, 1e-6, dtype)
      check.near(columns:abs():mean(1):get(2), big, 1e-6, dtype)
      check.near(signs:std({ unbiased = false }):item(), big, 1e-6, dtype)
      check.near(columns:std(1, { unbiased = false }):get(2), big, 1e-6, dtype)
      check.near((signs / math.sqrt(length)):norm():item(), big, 1e-6, dtype)
    end
  end
end

function suite.test_std_and_norm_do_not_underflow()
  local small = 2.0 ^ -100
  check.near(device.tensor({ 3 * small, 4 * small }):norm():item(), 5 * small, 1e-6)
  local x = device.tensor(arrays.list(1000, function(i) return i % 2 == 0 and small or -small end))
  check.near(x:std({ unbiased = false }):item(), small, 1e-6)
  check.near(x:reshape(125, 8):std(2, { unbiased = false }):get(1), small, 1e-6)
end

function suite.test_logsumexp_and_hypot_do_not_overflow()
  check.near(device.tensor({ 1000, 1000 }):logsumexp():item(), 1000 + math.log(2), 1e-7)
  check.near(device.tensor({ -1000, -1000 }):logsumexp():item(), -1000 + math.log(2), 1e-7)
  check.near(device.tensor(3 * 2 ^ 100):hypot(4 * 2 ^ 100):item(), 5 * 2 ^ 100, 1e-7)
end

-- Floats of both signs from 2^-30 to 2^20, most of them between 1/16 and 128, where the functions change form.
local function sweep(count)
  local roll = arrays.dice(4)
  return arrays.list(count, function(i)
    local exponent = i % 4 == 0 and roll(50) - 31 or roll(11) - 5
    return (roll(2) * 2 - 3) * (1 + (roll(pow2(23)) - 1) / pow2(23)) * 2.0 ^ exponent
  end)
end

function suite.test_float32_elementary_functions_are_within_four_ulp()
  local inputs = sweep(4000)
  local x = device.tensor(inputs)
  for _, row in ipairs(require "support.elementwise_ops") do
    if row[2] == 1 and row.ulps and not row.floor then
      local wanted = arrays.list(#inputs, function(i) return dtypes.cast(row[4](inputs[i]), "float32") end)
      local slack = arrays.list(#inputs, function(i) return 4 * dtypes.ulp(wanted[i], "float32") end)
      check.lists(x[row[1]](x):totable(), wanted, slack, row[1])
    end
  end
end

function suite.test_the_float_remainder_is_exact_even_for_huge_quotients()
  local inputs = sweep(4000)
  local divisors = arrays.list(#inputs, function(i) return inputs[#inputs + 1 - i] end)
  for _, dtype in ipairs { "float32", "float64" } do
    local wanted = arrays.list(#inputs, function(i) return dtypes.cast(mod(inputs[i], divisors[i]), dtype) end)
    check.lists((device.tensor(inputs, dtype) % device.tensor(divisors, dtype)):totable(), wanted, 0, dtype)
  end
end

function suite.test_a_power_by_a_number_agrees_with_lua()
  local bases = { -2, -0.0, 0, 0.25, 4, 1 / 0, 0 / 0 }
  for _, exponent in ipairs { 0, 1, 2, 3, -1, -2, 0.5, 1.5 } do
    local wanted = arrays.list(#bases, function(i) return bases[i] ^ exponent end)
    check.lists((device.tensor(bases) ^ exponent):totable(), wanted, 1e-6, "^ " .. exponent)
  end
end

function suite.test_subnormals_are_not_flushed_to_zero()
  check.tensor(device.tensor { 2.0 ^ -126 } / 4, { 2.0 ^ -128 })
  check.tensor(device.tensor({ 2.0 ^ -149, 2.0 ^ -149 }):sum(), 2.0 ^ -148)
end

function suite.test_a_variance_past_float64_is_infinite_rather_than_nan()
  local x = device.tensor({ 1e200, 1e200, 1e200, 2e200 }, "float64")
  check.tensor(x:var(), 1 / 0)
  check.tensor(x:nanvar(), 1 / 0)
end

return suite
