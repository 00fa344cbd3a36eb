-- Random numbers. Every draw is seeded, and each bound on a statistic is five standard errors.
local lu = require "luaunit"
local tide = require "tide"
local arrays = require "support.arrays"
local check = require "support.check"
local device = require "support.device"
local dtypes = require "support.dtypes"
local operators = require "support.operators"

local pow2 = operators.pow2

local suite = {}

local COUNT = 40000

local function seeded(seed, dtype) return device.options { generator = tide.Generator(seed), dtype = dtype } end

local function average(list, term)
  local sum = 0
  for i, value in ipairs(list) do
    sum = sum + term(value, i)
  end
  return sum / #list
end

local function check_share(list, chosen, share)
  local got = average(list, function(value, i) return chosen(value, i) and 1 or 0 end)
  check.at_most(math.abs(got - share), 5 * math.sqrt(share * (1 - share) / #list), "the error of a share")
end

local function check_frequencies(list, shares)
  for outcome, share in pairs(shares) do
    check_share(list, function(value) return value == outcome end, share)
  end
end

function suite.test_rand_is_uniform_below_one_in_every_float_dtype()
  for _, dtype in ipairs(dtypes.floats) do
    local values = tide.rand({ COUNT }, seeded(1, dtype)):totable()
    check_share(values, function(x) return x >= 0 and x < 1 end, 1)
    for _, bound in ipairs { 0.125, 0.5, 0.875 } do
      check_share(values, function(x) return x < bound end, bound)
    end
  end
end

function suite.test_randn_has_the_normal_curves_shares()
  for _, dtype in ipairs { "float32", "float64" } do
    local values = tide.randn({ COUNT }, seeded(2, dtype)):totable()
    for bound, share in pairs { [-3] = 0.00135, [-1] = 0.158655, [0] = 0.5, [2] = 0.97725, [9] = 1 } do
      check_share(values, function(x) return x < bound end, share)
    end
  end
end

function suite.test_neighbours_and_neighbouring_seeds_are_independent()
  local a, b = tide.randn({ COUNT }, seeded(3)):totable(), tide.randn({ COUNT }, seeded(4)):totable()
  check_share(a, function(x, i) return x * a[i % COUNT + 1] > 0 end, 0.5)
  check_share(a, function(x, i) return x * b[i] > 0 end, 0.5)
end

function suite.test_in_place_draws_take_their_parameters_and_fill_only_the_view()
  local x, from = device.zeros { COUNT, 3 }, { generator = tide.Generator(5) }
  local uniform, normal = x:select(2, 1):uniform_(-2, 6, from):totable(), x:select(2, 3):normal_(10, 2, from):totable()
  check_share(uniform, function(value) return value >= -2 and value < 6 end, 1)
  check_share(uniform, function(value) return value < 0 end, 0.25)
  check_share(normal, function(value) return value < 8 end, 0.158655)
  check_frequencies(x:select(2, 2):totable(), { [0] = 1 })
end

function suite.test_randint_includes_both_ends()
  local x = tide.randint(-1, 2, { COUNT }, seeded(6))
  lu.assertEquals(x.dtype, "int64")
  check_frequencies(x:totable(), { [-2] = 0, [-1] = 0.25, [0] = 0.25, 0.25, 0.25, 0 })
  check.tensor(tide.randint(7, 7, { 2 }, seeded(6, "uint8")), { 7, 7 }, "uint8")
end

function suite.test_randint_is_even_over_huge_ranges()
  local all = tide.randint(math.mininteger, math.maxinteger, { COUNT }, seeded(7)):totable()
  check_share(all, function(x) return x < 0 end, 0.5)
  check_share(all, function(x) return x % 2 == 0 end, 0.5)
  local most = tide.randint(-pow2(62), math.maxinteger, { COUNT }, seeded(8)):totable()
  check_share(most, function(x) return x < 0 end, 1 / 3)
end

function suite.test_randperm_gives_each_number_once()
  for _, count in ipairs { 0, 1, 1000 } do
    local values = tide.randperm(count, seeded(9)):totable()
    table.sort(values)
    lu.assertEquals(values, arrays.list(count, function(i) return i end))
  end
end

function suite.test_randperm_favours_no_order()
  local from = seeded(10)
  local function draw() return table.concat(tide.randperm(3, from):totable()) end
  local orders = arrays.list(device.scaled(6000, 300), draw)
  check_frequencies(orders, { ["123"] = 1 / 6, ["132"] = 1 / 6, ["213"] = 1 / 6, ["231"] = 1 / 6, ["312"] = 1 / 6 })
end

function suite.test_bernoulli_takes_a_chance_for_each_element()
  local draws = device.tensor({ { 0 }, { 0.3 }, { 1 } }):expand(3, 20000):bernoulli { generator = tide.Generator(11) }
  for row, share in ipairs { 0, 0.3, 1 } do
    check_frequencies(arrays.elements(draws[row]), { share })
  end
end

function suite.test_multinomial_draws_positions_by_weight()
  local weights, generator = device.tensor { 1, 0, 3 }, tide.Generator(12)
  local with = weights:multinomial(COUNT, { replacement = true, generator = generator })
  check_frequencies(with:totable(), { 0.25, 0, 0.75 })
  local without = weights:expand(4000, 3):multinomial(2, { generator = generator }):totable()
  local orders = arrays.list(4000, function(i) return table.concat(without[i]) end)
  check_frequencies(orders, { ["13"] = 0.25, ["31"] = 0.75 })
end

function suite.test_a_seed_replays_the_same_draws_and_each_call_moves_on()
  local function draw() return { device.rand(5):totable(), device.randn(5):totable(), device.randperm(9):totable() } end
  tide.seed(13)
  local first, second = draw(), draw()
  tide.seed(13)
  lu.assertEquals({ draw(), draw() }, { first, second })
  lu.assertNotEquals(first, second)
end

function suite.test_a_generator_is_apart_from_the_global_stream()
  tide.seed(14)
  local own = tide.rand({ 5 }, seeded(14)):totable()
  lu.assertEquals(device.rand({ 5 }):totable(), own)
end

function suite.test_draws_do_not_depend_on_the_device_or_the_layout()
  local on_cpu = tide.rand({ 30, 50 }, { generator = tide.Generator(15) })
  local transposed = device.empty({ 50, 30 }).T:uniform_(0, 1, { generator = tide.Generator(15) })
  lu.assertEquals(transposed:tobytes(), on_cpu:tobytes())
end

function suite.test_a_refused_draw_does_not_move_the_stream()
  local from = seeded(16)
  local weights, drawn = device.tensor { 1, 0 }, { generator = from.generator }
  check.fails(function() tide.randint(2, 1, { 3 }, from) end, "randint")
  check.fails(function() tide.randint(0, 256, { 3, dtype = "uint8" }, from) end, "randint", "uint8")
  check.fails(function() tide.rand({ 3, dtype = "int32" }, from) end, "rand", "int32")
  check.fails(function() tide.randperm(-1, from) end, "randperm")
  check.fails(function() weights:normal_(0, -1, drawn) end, "normal_")
  check.fails(function() weights:uniform_(1, 0, drawn) end, "uniform_")
  check.fails(function() weights:multinomial(2, drawn) end, "multinomial")
  check.fails(function() (-weights):multinomial(1, drawn) end, "multinomial")
  check.fails(function() (weights + 1):bernoulli(drawn) end, "bernoulli")
  check.fails(function() tide.rand { 3, generator = weights } end, "rand", "generator")
  lu.assertEquals(tide.rand({ 5 }, from):totable(), tide.rand({ 5 }, seeded(16)):totable())
end

function suite.test_every_order_of_four_things_is_about_as_likely()
  local draws, seen, generator = device.scaled(24000, 480), {}, tide.Generator(5)
  for _ = 1, draws do
    local order = table.concat(device.randperm(4, { generator = generator }):totable())
    seen[order] = (seen[order] or 0) + 1
  end
  local orders, chi_square = 0, 0
  for _, count in pairs(seen) do
    orders, chi_square = orders + 1, chi_square + (count - draws / 24) ^ 2 / (draws / 24)
  end
  lu.assertEquals(orders, 24)
  check.at_most(chi_square, 49.7) -- passed by 999 in 1,000 fair shuffles, with 23 degrees of freedom
end

function suite.test_bernoulli_refuses_a_result_too_large_before_it_reads_the_probabilities()
  check.fails(function() device.tensor({ 0.5 }):expand(2 ^ 50):bernoulli() end, "bernoulli", "out of memory")
end

function suite.test_a_state_makes_any_generator_go_on_from_that_place()
  tide.seed(-7)
  device.rand(5)
  local state, other = tide.get_rng_state(), tide.Generator(1)
  local wanted = device.rand(9)
  check.form(state, "int64", { 2 })
  other:set_state(state:to(device.name))
  lu.assertTrue(device.rand(9, { generator = other }):equal(wanted))
  lu.assertTrue(other:get_state():equal(tide.get_rng_state()))
  tide.set_rng_state(state)
  lu.assertTrue(tide.compile(function() return device.rand(9) end)():equal(wanted))
  check.fails(function() other:set_state(state:to "float64") end, "set_state: ", "float64 [2], not the int64 [2]")
  check.fails(function() tide.set_rng_state(tide.range(3)) end, "int64 [3]")
  check.fails(function() tide.compile(function() tide.get_rng_state() end)() end, "call this outside")
  lu.assertTrue(other:get_state():equal(tide.get_rng_state()))
end

return suite
