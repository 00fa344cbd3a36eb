-- Threads change no bits, and sizes are 64-bit.
local lu = require "luaunit"
local tide = require "tide"
local arrays = require "support.arrays"
local check = require "support.check"
local operators = require "support.operators"

local pow2 = operators.pow2

local suite = { cpu_only = true }

local function check_same_bits(compute)
  local first
  for _, count in ipairs { 1, 2, 7 } do
    tide.set_num_threads(count)
    local results = {}
    compute(function(label, x) results[label] = x:tobytes() end)
    first = first or results
    for label, bytes in pairs(results) do
      lu.assertTrue(bytes == first[label], ("%s differs with %d threads"):format(label, count))
    end
  end
end

function suite.test_reductions_give_the_same_bits_with_1_2_and_7_threads()
  -- float64, since rounding a result to float32 would hide a change in the order of its sums.
  local x = tide.randn { 61, 103, 97, dtype = "float64", generator = tide.Generator(1) }
  local narrow = x:flatten():narrow(1, 1, 600000):reshape(-1, 2, 3)
  local inputs = { x, x.T, x[{ "...", { 1, -1, 2 } }], narrow, x:to "float32" }
  check_same_bits(function(note)
    for i, input in ipairs(inputs) do
      for _, dims in ipairs { { 1, 2, 3 }, { 1 }, { 3 }, { 1, 2 }, { 1, 3 } } do
        for _, op in ipairs { "sum", "var", "norm", "logsumexp", #dims == 1 and "argmax" or "nanstd" } do
          note(("%s of input %d over %s"):format(op, i, arrays.text(dims)), tide[op](input, dims))
        end
      end
    end
  end)
end

function suite.test_maps_give_the_same_bits_with_1_2_and_7_threads()
  local x = tide.randn { 701, 701, generator = tide.Generator(2) } * 30
  check_same_bits(function(note)
    for _, op in ipairs { "exp", "sin", "sinh", "log1p", "gelu" } do
      note(op, tide[op](x))
    end
    note("remainder", x % x.T)
    note("lerp", x:lerp(x.T, x[1]))
  end)
end

function suite.test_random_draws_are_the_same_with_1_2_and_7_threads()
  check_same_bits(function(note)
    tide.seed(3)
    note("rand", tide.rand(300001))
    note("randn", tide.randn(300001))
    note("randint", tide.randint(1, 1000, 300001))
  end)
end

function suite.test_the_thread_count_reads_back_and_has_limits()
  tide.set_num_threads(3)
  check.fails(function() tide.set_num_threads(0) end, "set_num_threads", "0")
  check.fails(function() tide.set_num_threads(1025) end, "set_num_threads", "1025")
  lu.assertEquals(tide.get_num_threads(), 3)
end

function suite.test_a_sum_of_more_than_2_to_the_31_elements_is_exact()
  local rows, columns = 32771, 65537
  local row = tide.ones { columns, dtype = "uint8" }
  row:set(-1, 3)
  check.tensor(row:expand(rows, columns):sum(), rows * (columns + 2), "int64")
end

function suite.test_a_float32_mean_of_more_than_2_to_the_31_elements_is_right()
  local row = tide.range(4096, { dtype = "float32" })
  check.near(row:expand(pow2(19) + 1, 4096):mean():item(), 2048.5, 1e-6)
end

function suite.test_a_position_beyond_2_to_the_31_is_found()
  local columns = pow2(15)
  local line = tide.zeros { 65538 + columns, dtype = "uint8" }
  line:set(-1, 1)
  local windows = line:unfold(1, columns, 1)
  check.tensor(windows:argmax(), 65539 * columns, "int64")
end

return suite
