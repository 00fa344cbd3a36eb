-- The digits of numbers in CSV and TSV files, read and written.
local lu = require "luaunit"
local tide = require "tide"
local arrays = require "support.arrays"
local check = require "support.check"
local dtypes = require "support.dtypes"
local operators = require "support.operators"
local shell = require "support.shell"

local pow2 = operators.pow2

local suite = { cpu_only = true }

local function doubles(list) return tide.tensor(list, { dtype = "float64" }) end

function suite.test_numbers_round_as_the_c_library_rounds_them()
  local roll = arrays.dice(1)
  local function digits(count) return table.concat(arrays.list(count, function() return roll(10) - 1 end)) end
  local cells = arrays.list(20000, function(i)
    return ("%s.%se%d"):format(digits(roll(12)), digits(roll(12)), i % 4 == 0 and roll(660) - 340 or roll(40) - 25)
  end)
  for _, cell in ipairs {
    "9007199254740993.0", "9007199254740995.0", "4503599627370496.5", "4503599627370497.5", "1.7976931348623159e308",
    "2.4703282292062327e-324", "2.4703282292062328e-324", "2.2250738585072011e-308", "1e23", "0e999999999999999999999",
    "9999999999999999999.", "18446744073709551616.", "9007199254740993." .. ("0"):rep(900) .. "1",
    "0." .. ("0"):rep(400) .. "1e401", "1e-999999999999999999999",
  } do
    cells[#cells + 1] = cell
  end
  -- LuaJIT reads no exponent that long.
  local wanted = arrays.list(#cells, function(i) return assert(tonumber((cells[i]:gsub("(e%-?)9999+$", "%1999")))) end)
  check.lists(arrays.elements(tide.decode(table.concat(cells, "\n"), "csv")), wanted)
end

function suite.test_any_double_is_written_in_digits_that_give_it_back()
  local roll = arrays.dice(2)
  local values = arrays.list(10000, function(i)
    if i % 2 == 0 then return (roll(pow2(20)) - 1000) / 10 ^ roll(12) end
    local words = arrays.list(4, function(word) return roll(word < 4 and 65536 or 0x7ff0) - 1 end)
    return (string.unpack("<d", string.pack("<I2I2I2I2", table.unpack(words))))
  end)
  local text, read = tide.encode(doubles(values), "csv"), {}
  for line in text:gmatch "[^\n]+" do
    read[#read + 1] = tonumber(line)
  end
  check.lists(read, values)
  check.lists(arrays.elements(tide.decode(text, "csv")), values)
end

function suite.test_numbers_are_written_plainly()
  local x = doubles { { 0.1, -0.0, 100, 1 / 3, 0.00012, 1.5e-7, 1e300, 0 / 0, -1 / 0 } }
  lu.assertEquals(tide.encode(x, "csv"), "0.1,-0,100,0.3333333333333333,0.00012,1.5e-07,1e+300,nan,-inf\n")
  lu.assertEquals(tide.encode({ { true, false } }, "tsv"), "1\t0\n")
  lu.assertEquals(tide.encode({ 1, 2 }, "csv", { names = { "x" } }), "x\n1\n2\n")
  lu.assertEquals(tide.encode(7, "csv"), "7\n")
end

function suite.test_the_extremes_of_every_dtype_come_back_exactly()
  for _, dtype in ipairs(dtypes.all) do
    local facts = dtypes.facts[dtype]
    local row = { facts.most or 1, facts.least or facts.tiny or 0, facts.epsilon or 1 }
    local x = tide.tensor({ row }, { dtype = dtype })
    check.tensor(tide.decode(tide.encode(x, "csv"), "csv", { dtype = dtype }), x:totable(), dtype)
    check.tensor(tide.decode(tide.encode(x, "tsv"), "tsv"), x:to "float64":totable(), "float64")
  end
end

function suite.test_names_and_numbers_come_back_with_any_delimiter()
  local names = { "# a", 'b "c"', "d,e;f\tg|h", "two\nlines" }
  for delimiter in (",;\t |"):gmatch "." do
    local text = tide.encode({ { 1.125, 2, 3, 4 } }, "csv", { names = names, delimiter = delimiter })
    local x, got = tide.decode(text, "csv", { delimiter = delimiter:match "[ |]" })
    check.tensor(x, { { 1.125, 2, 3, 4 } })
    lu.assertEquals(got, names)
  end
  check.form(tide.decode(tide.encode(tide.zeros(0, 2), "csv", { names = { "a", "b" } }), "csv"), "float64", { 0, 2 })
end

function suite.test_a_locale_with_decimal_commas_changes_nothing()
  local made = shell.run { "localedef", "-i", "de_DE", "-f", "ISO-8859-1", shell.path "de_DE" }
  if made.status ~= 0 then lu.skip "localedef cannot make de_DE; it needs the package locales" end
  local script = shell.write("locale.lua", [[
    local tide = require "tide"
    assert(os.setlocale "de_DE" and (jit or ("%.1f"):format(1 / 2) == "0,5"))
    io.write(tide.encode(tide.decode("0.1,1.5e-300,0.123456789012345678901234", "CSV"), "csv"))]])
  local child = shell.run { "env", "LOCPATH=" .. shell.path "", shell.lua_command(), script }
  lu.assertEquals(child, { status = 0, output = "0.1,1.5e-300,0.12345678901234568\n", errors = "" })
end

return suite
