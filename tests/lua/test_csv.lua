-- CSV and TSV files as people save them.
local lu = require "luaunit"
local tide = require "tide"
local arrays = require "support.arrays"
local check = require "support.check"
local files = require "support.files"
local memory = require "support.memory"
local operators = require "support.operators"
local shell = require "support.shell"

local band, shr = operators.band, operators.shr

local suite = { cpu_only = true }

local nan, inf = 0 / 0, math.huge
local ROWS, NAMES = { { 1.5, -2 }, { 3000.25, 4 } }, { "a", "b" }

local function is(text, rows, names, options)
  local ok, x, got = pcall(tide.decode, text, "csv", options or {})
  local shape = ok and arrays.text(x.shape) or x
  lu.assertEquals({ shape, got }, { arrays.text { #rows, #rows[1] }, names }, text:sub(1, 99))
  check.tensor(x, rows, options and options.dtype or "float64")
end

local function refused(text, options, ...) check.fails(function() tide.decode(text, "csv", options) end, ...) end

local function utf16(text, order)
  return (("\u{feff}" .. text):gsub("[^\128-\191][\128-\191]*", function(character)
    local code = utf8.codepoint(character)
    if code < 0x10000 then return string.pack(order .. "I2", code) end
    return string.pack(order .. "I2I2", 0xd7c0 + shr(code, 10), 0xdc00 + band(code, 0x3ff))
  end))
end

function suite.test_every_way_of_saving_a_table_gives_the_same_tensor()
  for _, text in ipairs {
    "a,b\n1.5,-2\n3000.25,4", "\u{feff}a,b\r\n1.5,-2\r\n3000.25,4\r\n", "a,b\r1.5,-2\r3000.25,4\r\26",
    utf16("a\tb\r\n1.5\t-2\r\n3000.25\t4\r\n", "<"), utf16("a,b\n1.5,-2\n3000.25,4\n", ">"),
    '"a","b"\n"1.5","-2"\n"3000.25","4"\n', ' a , "b" \n 1.5,\t-2\n\u{a0}3000.25\u{a0}, " 4 "\n',
    "\n\na,b\n\n1.5,-2\n   \n,\n3000.25,4\n\n\n", "a,b,\n1.5,-2,\n3000.25,4,\n", "a,b\n1.5,-2,\n3000.25,4,\n",
    "a,b,\n1.5,-2\n3000.25,4\n", "a;b\n1.5;-2\n3000.25;4\n", "a;b\n1,5;-2\n3000,25;4\n", "a\tb\n1,5\t-2\n3000,25\t4\n",
    'a,b\n"1,5",-2\n"3000,25",4\n', "sep=|\na|b\n1.5|-2\n3000.25|4\n", 'a,b\n1.5,-2\n"3,000.25",4\n',
    "a;b\n1,5;-2\n3.000,25;4\n", "a;b\n1,5;\u{2212}2\n3\u{202f}000,25;4\n", "a;b\n1.5;-2\n3'000.25;4\n",
    "a,b\n+1.50E+00,-2.\n3 000.25,.4e1\n", "# a,b\n1.5,-2\n3000.25,4\n",
  } do
    is(text, ROWS, NAMES)
  end
  is("1.5,-2,\n3000.25,4,\n", ROWS)
  is("1,5;-2\n3000,25;4\n", ROWS)
  is("  1.5 \t -2\n3000.25 4  \n", ROWS, nil, { delimiter = " " })
end

function suite.test_a_title_is_left_out()
  for _, title in ipairs {
    "Results\n", "Results,\n,\n", '"Run 3; 5"" pipe,\nby hand"\n', 'The 5" pipe\n', "Run 3, March, by hand\n",
    "Results,March\n\n", "Run 3, March\n", "# Exported: 2024-01-02\n# Source: lab, bench\n",
    "Results\nExported,2024,by hand\n\n",
  } do
    is(title .. "a,b\n1.5,-2\n3000.25,4\n", ROWS, NAMES)
  end
  for _, title in ipairs { "Results\n", "The results,\n", "# one\n# two\n" } do
    is(title .. "1.5,-2\n3000.25,4\n", ROWS)
  end
  is("Run 3, March;;\na;b;c\n1,5;2;3\n", { { 1.5, 2, 3 } }, { "a", "b", "c" })
  is('The results\n""\nvalue\n1\n2\n', { { 1 }, { 2 } }, { "value" })
end

function suite.test_an_unnamed_index_is_left_out()
  is(",a,b\n0,1.5,-2\n1,3000.25,4\n", ROWS, NAMES)
  is('"","a","b"\n"x",1.5,-2\n"y",3000.25,4\n', ROWS, NAMES)
  is('"a","b"\n"1",1.5,-2\n"2",3000.25,4\n', ROWS, NAMES)
  is(",0,1\n0,1.5,-2\n1,3000.25,4\n", ROWS, { "0", "1" })
  is(",a\n0,5\n1,6\n", { { 5 }, { 6 } }, { "a" })
  is(",a,b\n0,1.5,-2\n", { { -2 } }, { "b" }, { columns = 2 })
end

function suite.test_the_first_row_is_a_header_if_a_cell_of_it_is_text()
  is("year,2020\n1,2\n", { { 1, 2 } }, { "year", "2020" })
  is("NA,1\n2,3\n", { { nan, 1 }, { 2, 3 } })
  is("1,2\n3,4\n", { { 3, 4 } }, { "1", "2" }, { header = true })
  is("ann,1\nbob,2\n", { { 1 }, { 2 } }, nil, { header = false, columns = { 2 } })
  is('"x ""1""","y,\nz"\n1,2\n', { { 1, 2 } }, { 'x "1"', "y,\nz" })
  is('# "a,b\n1,2\n', { { 1, 2 } }, { '"a', "b" })
  refused("a,b\n1,2\n", { header = false }, "line 1", "'a'")
  refused("#DIV/0!,1\n2,3\n", nil, "line 1", "'#DIV/0!'")
  refused("１．５,1\n2,3\n", nil, "line 1", "'１．５'")
end

function suite.test_a_file_with_no_rows_gives_none()
  check.form(tide.decode("", "csv"), "float64", { 0, 0 })
  local x, names = tide.decode("a;b\n", "csv")
  check.form(x, "float64", { 0, 2 })
  lu.assertEquals(names, NAMES)
end

function suite.test_missing_values_are_nan_and_infinities_parse()
  is("1,,NA,N/A,#N/A,null,nan,-NaN,n/a,NULL,2", { { 1, nan, nan, nan, nan, nan, nan, nan, nan, nan, 2 } })
  is("inf,-inf,Infinity,-Infinity,+Inf,1e999", { { inf, -inf, inf, -inf, inf, inf } })
  is('a\n1\n""\n2\n', { { 1 }, { nan }, { 2 } }, { "a" })
  is(("1,\n"):rep(100) .. "1,2\n", arrays.list(101, function(i) return { 1, i > 100 and 2 or nan } end))
  refused("a,b\n1,2\n3,NA\n", { dtype = "int32" }, "line 3", "'b'", "'NA'", "missing", "dtype")
end

function suite.test_integers_keep_every_digit_and_must_fit()
  local text = "9007199254740993,-9223372036854775808,9223372036854775807.000,1.5e3,-0"
  is(text, { { operators.pow2(53) + 1, math.mininteger, math.maxinteger, 1500, 0 } }, nil, { dtype = "int64" })
  is("True,false,1", { { true, false, true } }, nil, { dtype = "bool" })
  for dtype, cell in pairs { int64 = "9223372036854775808", int8 = "1.5", uint8 = "256", int32 = "inf", bool = "2" } do
    refused("1," .. cell, { dtype = dtype }, "line 1, column 2", "'" .. cell .. "'", dtype .. " cannot hold")
  end
end

function suite.test_columns_are_chosen_by_name_or_position()
  local text = 'name,a,b\n"Lee, Ann",1.5,-2\nBob,3000.25,4\n'
  is(text, ROWS, NAMES, { columns = NAMES })
  is(text, { { -2, 1.5, -2 }, { 4, 3000.25, 4 } }, { "b", "a", "b" }, { columns = { -1, 2.0, "b" } })
  refused(text, { columns = { "c" } }, "no column 'c'", "'name', 'a', 'b'")
  refused(text, { columns = { 0 } }, "count from 1")
  refused(text, { columns = { 4 } }, "no column 4", "has 3")
  refused("1,2", { columns = "a" }, "no header")
  refused("a,a\n1,2", { columns = "a" }, "both named 'a'")
end

function suite.test_text_is_an_error_that_gives_the_line_the_cell_and_the_option()
  files.refused("a.csv", 'a,"b\nb"\r\n\r\n1,2\r\n3,four\r\n', "line 5, column 2", "'four'", "columns")
  files.refused("a.csv", "a,b\nx,y\n1,2\n", "line 2", "'x'", "columns")
  files.refused("a.csv", "a\nx\n1\n", "line 2", "'x'")
  files.refused("a.csv", "a b\n1 234\n", "line 2", "'1 234'", "delimiter")
  for _, cell in ipairs { "0x10", "1e", "-", "1.2.3", "12%", "(5)", "2024-01-02", '"1,23,456"', '"1"2' } do
    refused("a,b\n1,2\n3," .. cell, nil, "line 3, column 2 ('b')", "not a number")
  end
end

function suite.test_a_ragged_row_is_an_error_that_gives_the_line()
  files.refused("a.csv", "1,2,3\n4,5\n", "line 2 has 2 cells, but line 1 has 3", "'4,5'", "delimiter")
  files.refused("a.csv", "1,2\n3,4,5\n6,7,8\n", "line 2 has 3 cells, but line 1 has 2")
  files.refused("a.csv", "a,b\n1,2,3\n4,5,6\n", "line 2 has 3 cells, but line 1 has 2")
  files.refused("a.csv", "a,b,c\n1,2\n3,4\n", "line 2 has 2 cells, but line 1 has 3")
  files.refused("a.csv", "a,b\n1\n2,3\n4,5\n", "line 2 has 1 cell,")
  files.refused("a.csv", "a,b\n1,2\nTotal\n", "line 3 has 1 cell,", "'Total'")
  files.refused_at_once("a.csv", ("1,"):rep(3000) .. "1\n" .. ("1\n"):rep(100000), "line 2")
end

function suite.test_an_ambiguous_number_is_an_error_unless_the_file_or_an_option_settles_it()
  refused('a,b\n1,"1,234"\n', nil, "line 2, column 2", "'1,234' is ambiguous", "decimal")
  refused("a;b\n1.234;5\n", nil, "line 2", "'1.234' is ambiguous")
  refused("a;b\n1.234;5\n2,5;6\n", nil, "line 2", "'1.234' is ambiguous")
  refused("a\tb\n1,234\t0.5\n", nil, "'1,234' is ambiguous")
  is('"1,234",1', { { 1234, 1 } }, nil, { decimal = "." })
  is('"1,234",1', { { 1.234, 1 } }, nil, { decimal = "," })
  is("1.234;5", { { 1234, 5 } }, nil, { decimal = ",", dtype = "int32" })
  is("1,234;5", { { 1.234, 5 } })
  is("1.234;0.5", { { 1.234, 0.5 } })
  is("1.500;1.234,5", { { 1500, 1234.5 } })
  is('"1,500","1,234,567"', { { 1500, 1234567 } })
end

function suite.test_one_column_with_decimal_commas_needs_a_delimiter()
  local text = "value\n1,5\n2,25\n"
  refused(text, nil, "line 2", "'1,5'", "ambiguous", "delimiter")
  is(text, { { 1.5 }, { 2.25 } }, { "value" }, { delimiter = ";" })
  is(text, { { 1, 5 }, { 2, 25 } }, nil, { delimiter = "," })
  files.refused("a.tsv", "1,5\n2,25\n", "ambiguous")
end

function suite.test_what_is_not_text_is_an_error()
  files.refused("a.csv", 'a,b\n1,"2\n3,4\n', "line 2", "never closed")
  files.refused("a.csv", "1,2\n3\0004\n", "line 2", "zero byte")
  files.refused("a.csv", "PK\3\4workbook", "workbook")
  files.refused("a.csv", utf16("1,2\n", "<") .. "3", "not UTF-16")
  files.refused("a.csv", "a\n1\n\27[2J\255\n", "'\\x1b[2J\\xff'")
end

function suite.test_rows_are_whole_wherever_the_window_on_the_file_ends()
  local row = '"\u{1f600}\r\n""",12.5\r\n'
  local text = "a,b\r\n" .. row:rep(5000)
  for shift = 0, #row do
    for _, bytes in ipairs { (" "):rep(shift) .. text, utf16((" "):rep(shift) .. text:sub(1, 5 + #row * 2500), "<") } do
      local x = tide.decode(bytes, "csv", { columns = "b" })
      lu.assertEquals({ x:eq(12.5):sum():item(), #x }, bytes:byte() == 255 and { 2500, 2500 } or { 5000, 5000 })
    end
    refused((" "):rep(shift) .. text .. "x,y", { columns = "b" }, "line 10002,")
  end
end

function suite.test_a_long_file_is_never_whole_in_memory_and_a_long_row_loads()
  local path = shell.write("a.csv", ((" "):rep(100) .. "1\n"):rep(40000))
  lu.assertEquals(memory.peak_of(function() tide.load(path) end), 40000 * 8)
  lu.assertEquals(tide.decode((("1.5,"):rep(80000) .. "2\n"):rep(2), "csv"):sum(2):totable(), { 120002, 120002 })
end

return suite
