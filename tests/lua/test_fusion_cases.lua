-- Corners of the optimiser that random programs seldom reach.
local lu = require "luaunit"
local tide = require "tide"
local check = require "support.check"
local device = require "support.device"
local operators = require "support.operators"

local idiv = operators.idiv

local suite = {}

function suite.test_an_unrolled_sum_of_negative_zeros_is_positive()
  local step = tide.compile(function(x) return 1 / x:sum(2) end)
  for columns = 1, 3 do
    check.tensor(step(device.full({ 2, columns }, -0.0)), { math.huge, math.huge })
  end
end

function suite.test_siblings_fill_kernels_and_go_on_in_the_next()
  local step = tide.compile(function(x)
    local sums = {}
    for i = 1, 38 do
      sums[i] = x + i
    end
    return sums
  end)
  for i, sum in ipairs(step(device.tensor { 0, 100 })) do
    check.tensor(sum, { i, 100 + i })
  end
  lu.assertEquals(step:stats().kernels, 2)
end

function suite.test_temporaries_stay_apart_among_thousands_of_gaps()
  local count = device.scaled(5000, 50)
  local step = tide.compile(function(x)
    local kept, total = {}, 0
    for i = 1, count do
      x = (x + 1):sort()
      kept[i] = x
    end
    for first = 1, 2 do
      for i = first, count, 2 do
        total = (total + kept[i]):sort()
      end
    end
    return total
  end)
  local sum = idiv(count * (count + 1), 2)
  check.tensor(step(device.tensor({ 0, 1 }, "int64")), { sum, sum + count })
end

function suite.test_a_check_that_waits_for_nothing_fails_before_any_write()
  local step = tide.compile(function(x, n)
    x:add_(1)
    x:add_(n)
  end, { dynamic = { 2 } })
  local x = device.zeros({ 2 }, "int8")
  step(x, 2)
  check.fails(function() step(x, 300) end, "300")
  check.tensor(x, { 3, 3 })
end

local function normalize(x)
  local centred = x - x:mean(2, { keepdim = true })
  return centred * (centred * centred):mean(2, { keepdim = true }):rsqrt()
end

function suite.test_a_centred_input_is_computed_again_rather_than_stored()
  local step, x = tide.compile(normalize), device.tensor { { 1, 5, 1, 5, 1, 5 }, { 9, 9, 9, 1, 1, 1 } }
  check.tensor(step(x), { { -1, 1, -1, 1, -1, 1 }, { 1, 1, 1, -1, -1, -1 } })
  lu.assertEquals(step:stats().kernels, 2)
  lu.assertStrContains(step:explain(x), "(moments)")
end

function suite.test_a_value_is_not_computed_again_from_an_input_that_has_changed()
  local step = tide.compile(function(x)
    local doubled = x * 2
    x:sub_(doubled:sum())
    return doubled - x:max()
  end)
  check.tensor(step(device.tensor { 1, 2, 3, 4, 5 }), { 27, 29, 31, 33, 35 })
end

function suite.test_a_value_that_is_updated_in_place_is_not_computed_again()
  local step = tide.compile(function(x)
    local doubled = x * 2
    doubled:sub_(doubled:sum())
    return doubled - doubled:max()
  end)
  check.tensor(step(device.tensor { 1, 2, 3, 4, 5 }), { -8, -6, -4, -2, 0 })
end

function suite.test_a_spread_just_within_float64_does_not_overflow_in_one_pass()
  local spread = tide.compile(function(x, dim) return (x - x:mean(dim, { keepdim = true })):square():sum(dim) end)
  for _, length in ipairs { 5, 31, 1000, device.scaled(70000, 3000) } do
    for dim = 1, 2 do
      local x = device.zeros(dim == 1 and { length, 2 } or { 2, length }, "float64")
      x:select(dim, 1):fill_(1.3e154)
      local wanted = 1.3e154 * 1.3e154 * (1 - 1 / length)
      check.near(spread(x, dim):get(2), wanted, 1e-12, "the composed spread")
      check.near(x:var(dim):get(2), wanted / (length - 1), 1e-12, "var")
    end
  end
end

return suite
