-- Corners of the optimiser that random programs seldom reach.
local lu = require "luaunit"
local tide = require "tide"
local check = require "support.check"
local device = require "support.device"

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
  local sum = count * (count + 1) // 2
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

return suite
