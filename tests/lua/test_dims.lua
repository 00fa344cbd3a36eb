-- A simplified dim has the value that plain Lua gives its expression. TIDE_TEST_DIMS says how many to try.
local lu = require "luaunit"
local tide = require "tide"
local device = require "support.device"
local dialect = require "support.dialect"
local expressions = require "support.dim_expressions"
local operators = require "support.operators"

local idiv = operators.idiv

local suite = { cpu_only = true }

local COUNT = math.tointeger(os.getenv "TIDE_TEST_DIMS" or device.trials(1000))
local SIZES = { 0, 0, 1, 1, 1, 2, 2, 3, 4, 5, 6, 12 }

local function function_of(text)
  return assert(load(expressions.PREAMBLE .. "return function(A, B, C) return " .. text .. " end"))()
end

local function of_vectors(f)
  return function(a, b, c) return f(a:sym_size(1), b:sym_size(1), c:sym_size(1)) end
end

local function infer(f)
  return pcall(tide.infer, of_vectors(f), tide.spec { "A" }, tide.spec { "B" }, tide.spec { "C" })
end

local function choose_sizes(p)
  local a = p:pick(SIZES)
  return { A = a, B = p:one_in(3) and a or p:pick(SIZES), C = p:pick(SIZES) }
end

local function broadcast(...)
  local result = 1
  for _, size in ipairs { ... } do
    result = result == 1 and size or result
  end
  return result
end

local PRINTED = { max = math.max, min = math.min, broadcast = broadcast, integer = math.tointeger, math = math }
function PRINTED.broadcastable(a, b) return a == b or a == 1 or b == 1 end

--- Runs the text of a dim or a constraint as Lua.
local function run_text(text, sizes)
  return assert(load("return " .. text, text, "t", setmetatable(sizes, { __index = PRINTED })))()
end

local function is_cut_short(text) return text:find("...", 1, true) end

--- Whether the sizes meet the constraints, or nil if one is too long to print.
local function meets(constraints, sizes)
  for _, constraint in ipairs(constraints) do
    if is_cut_short(tostring(constraint)) then return nil end
    if not run_text(tostring(constraint), sizes) then return false end
  end
  return true
end

local function same(a, b) return math.type(a) == math.type(b) and (a == b or (a ~= a and b ~= b)) end

local function describe(text, values)
  return ("%s\nwith A = %s, B = %s, C = %s"):format(text, values.A, values.B, values.C)
end

local function require_same(got, wanted, text, values, what)
  if got == nil and wanted == nil or got and wanted and same(got, wanted) then return end
  lu.fail(("%s: %s is %s, not %s"):format(describe(text, values), what, got, wanted))
end

local function value_or_nil(ok, value) return ok and value or nil end

--- Calls `visit(dim, sizes, wanted, text)` for inferred dims and sizes that meet their constraints.
local function each_inferred(kind, visit)
  local visits = 0
  for seed = 1, COUNT do
    local text, p = expressions.write(seed, kind)
    local f = function_of(text)
    local ok, dims, constraints = infer(f)
    for _ = 1, 6 do
      local sizes = choose_sizes(p)
      local wanted = value_or_nil(pcall(f, sizes.A, sizes.B, sizes.C))
      if ok and wanted and meets(constraints, sizes) then
        visit(dims[1], sizes, wanted, text)
        visits = visits + 1
      end
    end
  end
  lu.assertTrue(visits > COUNT, "few expressions had a value")
end

function suite.test_a_simplified_dim_has_the_value_of_the_unsimplified_one()
  dialect.needs_5_4 "//, which the text of a constraint may hold"
  each_inferred("sizes", function(dim, sizes, wanted, text)
    require_same(tide.evaluate(dim, sizes), wanted, text, sizes, tostring(dim))
  end)
end

function suite.test_the_text_of_a_dim_run_as_lua_gives_its_value()
  dialect.needs_5_4 "//, which the text of a dim may hold"
  each_inferred("printed", function(dim, sizes, wanted, text)
    if type(dim) == "number" or is_cut_short(tostring(dim)) then return end
    require_same(run_text(tostring(dim), sizes), wanted, text, sizes, tostring(dim))
  end)
end

function suite.test_inferred_constraints_hold_for_just_the_sizes_that_work_eagerly()
  dialect.needs_5_4 "//, which the text of a constraint may hold"
  local seen = { [true] = 0, [false] = 0 }
  for seed = 1, COUNT do
    local text, p = expressions.write(seed, "sizes")
    local f = function_of(text)
    local ok, problem, constraints = infer(f)
    -- Inference takes a computed index to count from the start, and says so in a constraint.
    local may_refuse = text:find ", 3%)"
    for _ = 1, 6 do
      local sizes = choose_sizes(p)
      local works, met = pcall(f, sizes.A, sizes.B, sizes.C), ok and meets(constraints, sizes)
      if met ~= nil and met ~= works and not (works and may_refuse) then
        local inferred = ok and table.concat(constraints, "; ") or problem
        lu.fail(("%s %s eagerly, but: %s"):format(describe(text, sizes), works and "works" or "fails", inferred))
      end
      seen[works] = seen[works] + 1
    end
  end
  lu.assertTrue(math.min(seen[true], seen[false]) > idiv(COUNT, 2))
end

function suite.test_a_compiled_function_computes_and_refuses_sizes_as_the_plain_one_does()
  for seed = 1, COUNT do
    local text, p = expressions.write(seed, "sizes")
    local f = of_vectors(function_of(text))
    local step = tide.compile(f)
    for _ = 1, 6 do
      local sizes = choose_sizes(p)
      local a, b, c = tide.zeros(sizes.A), tide.zeros(sizes.B), tide.zeros(sizes.C)
      require_same(value_or_nil(pcall(step, a, b, c)), value_or_nil(pcall(f, a, b, c)), text, sizes, "the result")
    end
  end
end

local function check_dynamic(text, p, numbers)
  local f = function_of(text)
  local step = tide.compile(f, { dynamic = { 1, 2, 3 } })
  for _ = 1, 8 do
    local a, b, c = p:pick(numbers), p:pick(numbers), p:pick(numbers)
    local got, wanted = value_or_nil(pcall(step, a, b, c)), value_or_nil(pcall(f, a, b, c))
    require_same(got, wanted, text, { A = a, B = b, C = c }, "the result")
  end
end

local function extremes()
  dialect.needs_5_4 "integers that wrap"
  return load("return { " .. table.concat(expressions.EXTREMES, ", ") .. " }")()
end

function suite.test_dynamic_integers_wrap_and_round_as_luas_do()
  local numbers = extremes()
  for seed = 1, COUNT do
    local text, p = expressions.write(seed, "integers")
    check_dynamic(text, p, numbers)
  end
end

function suite.test_dynamic_integers_compare_as_luas_do()
  local numbers = extremes()
  for seed = 1, COUNT do
    local text, p = expressions.write(seed, "integers")
    local other = p:pick { "A", "0", text .. " + 1", text .. " - 2", "2.0 ^ 63", "B * 1.0" }
    check_dynamic(("(%s %s %s) and 1 or 0"):format(text, p:pick { "<", "<=", ">" }, other), p, numbers)
  end
end

function suite.test_sizes_wrap_beside_large_numbers()
  dialect.needs_5_4 "integers that wrap"
  for seed = 1, COUNT do
    local text, p = expressions.write(seed, "integers")
    local f = function_of(text)
    local ok, dims = infer(f)
    local sizes = choose_sizes(p)
    local wanted = value_or_nil(pcall(f, sizes.A, sizes.B, sizes.C))
    if wanted then require_same(ok and tide.evaluate(dims[1], sizes), wanted, text, sizes, "the dim") end
    local printed = wanted and type(dims[1]) ~= "number" and tostring(dims[1])
    if printed and not is_cut_short(printed) then
      require_same(run_text(printed, sizes), wanted, text, sizes, printed)
    end
  end
end

function suite.test_dynamic_integers_serve_as_sizes()
  for seed = 1, COUNT do
    local text, p = expressions.write(seed, "sizes")
    check_dynamic(text, p, { 0, 1, 1, 2, 3, 5, -1, -2 })
  end
end

function suite.test_dynamic_floats_are_equal_as_luas_are()
  dialect.needs_5_4 "whole floats"
  local step = tide.compile(function(a, b) return a == b end, { dynamic = { 1, 2 } })
  local cases = { { 1.0, 1.0 }, { 0 / 0, 0 / 0 }, { 1.0, 2.0 }, { 0.0, -0.0 }, { math.maxinteger, 2.0 ^ 63 } }
  for _, pair in ipairs(cases) do
    lu.assertEquals(step(pair[1], pair[2]), pair[1] == pair[2], pair[1] .. " and " .. pair[2])
  end
end

function suite.test_a_factor_does_not_cancel_where_a_product_wraps()
  dialect.needs_5_4 "integers that wrap"
  local step = tide.compile(function(n) return idiv(n * 4, 4), n < n + 1 end, { dynamic = { 1 } })
  lu.assertEquals({ step(5) }, { 5, true })
  lu.assertEquals({ step(math.maxinteger) }, { -1, false })
end

function suite.test_factors_cancel_between_sizes()
  local _, dims = infer(function(a, b) return idiv(4 * a + 6, 2), idiv(a * b, b) end)
  lu.assertEquals({ tostring(dims[1]), tostring(dims[2]) }, { "2 * A + 3", "A" })
end

function suite.test_numbers_in_a_dim_print_as_lua_reads_them()
  dialect.needs_5_4 "whole floats"
  local _, dims = infer(function(a) return idiv(a, 2.0), a * (0.1 + 0.2), (-2) ^ a, a + math.mininteger end)
  for i, text in ipairs { "A // 2.0", "A * 0.30000000000000004", "(-2) ^ A", "A - math.mininteger" } do
    lu.assertEquals(tostring(dims[i]), text)
  end
end

function suite.test_a_dim_too_long_to_print_ends_in_dots()
  local _, dims = infer(function(a, b)
    for divisor = 2, 200 do
      a = a + idiv(b, divisor)
    end
    return a
  end)
  lu.assertEquals(tostring(dims[1]):sub(-3), "...")
end

return suite
