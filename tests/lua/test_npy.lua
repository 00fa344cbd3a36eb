-- Loading npy and npz files, whole and damaged.
local lu = require "luaunit"
local tide = require "tide"
local check = require "support.check"
local files = require "support.files"
local memory = require "support.memory"
local operators = require "support.operators"
local shell = require "support.shell"

local pow2 = operators.pow2

local suite = { cpu_only = true }

local npy = files.npy
local SMALL = npy("<i2", "(2,)", string.pack("<i2i2", 1, -2))

local function decode(...) return tide.decode(npy(...), "npy") end

function suite.test_every_version_and_byte_order_loads()
  local types = { i2 = "int16", i4 = "int32", i8 = "int64", f4 = "float32", f8 = "float64" }
  for version = 1, 3 do
    for code, dtype in pairs(types) do
      for order in ("<>="):gmatch "." do
        local elements = string.pack(order .. (({ f4 = "f", f8 = "d" })[code] or code):rep(2), 258, -3)
        check.tensor(decode(order .. code, "(2,)", elements, version), { 258, -3 }, dtype)
      end
    end
  end
  check.tensor(decode(">f2", "()", "\x3e\0"), 1.5, "float16")
end

function suite.test_fortran_order_loads_with_no_copy()
  local bytes, x = npy("{'descr': '|u1', 'fortran_order': True, 'shape': (2, 1, 3)}", nil, "\1\2\3\4\5\6")
  lu.assertEquals(memory.peak_of(function() x = tide.decode(bytes, "npy") end), 6)
  check.tensor(x, { { { 1, 3, 5 } }, { { 2, 4, 6 } } })
  check.tensor(tide.decode(bytes, "npy", { dtype = "float32" }), { { { 1, 3, 5 } }, { { 2, 4, 6 } } }, "float32")
end

function suite.test_headers_of_other_writers_load()
  check.tensor(decode('{"shape":(1,2),"fortran_order":False,"descr":"u1"}', nil, "\1\2"), { { 1, 2 } })
  check.tensor(decode("{u'descr': u'|i1', 'fortran_order': False, 'shape': (2L, ), }   ", nil, "\1\255"), { 1, -1 })
end

function suite.test_unsigned_types_widen_exactly()
  check.tensor(decode(">u2", "(2,)", "\255\255\1\2"), { 65535, 258 }, "int32")
  check.tensor(decode("<u4", "(2,)", string.pack("<I4I4", 0xffffffff, 7)), { 0xffffffff, 7 }, "int64")
  check.tensor(decode("<u8", "()", string.pack("<I4I4", 0xffffffff, 0x7fffffff)), math.maxinteger, "int64")
  files.refused("a.npy", npy("<u8", "(2,)", string.pack("<i8I4I4", 1, 0, 0x80000000)), "uint64", "too large for int64")
end

function suite.test_any_byte_but_zero_is_true()
  lu.assertEquals(decode("|b1", "(3,)", "\0\2\255"):tobytes(), "\0\1\1")
end

function suite.test_a_dtype_that_tide_lacks_is_named()
  for kind, descr in pairs { complex = "<c8", object = "|O", text = "<U5", date = "<M8[ns]", long = "<f16" } do
    files.refused_at_once("a.npy", npy(descr, "(1,)", ("\0"):rep(32)), descr, kind)
  end
  files.refused_at_once("a.npy", npy "{'descr': [('x', '<f4')], 'fortran_order': False, 'shape': ()}", "record",
    "[('x', '<f4')]")
end

function suite.test_a_damaged_header_is_an_error()
  files.refused("a.npy", "<html>Not found</html>", "not an npy file", "<html>")
  files.refused("a.npy", npy("<f4", "()", "\0\0\0\0", 4), "version 4.0")
  files.refused("a.npy", npy("<f4", "(-1,)"), "a size", "-1")
  files.refused("a.npy", npy("<f4", "(2 3)"), "a comma")
  files.refused("a.npy", npy("<f4", "(99999999999999999999,)"), "overflows")
  files.refused("a.npy", npy("<f4", "(" .. ("1,"):rep(17) .. ")", "\0\0\0\0"), "at most 16")
  files.refused("a.npy", npy "{'descr': '<f4', 'shape': ()}", "no 'fortran_order'")
  files.refused("a.npy", npy "{'shape': (), 'shape': ()}", "'shape' is unknown or repeated")
  files.refused("a.npy", npy "__import__('os').system('true')", "a dict")
  files.refused("a.npy", SMALL .. "\0", "more bytes")
  files.refused_when_cut("npy", SMALL)
end

function suite.test_an_oversized_header_is_refused_before_anything_is_allocated()
  files.refused_at_once("a.npy", npy("<f8", "(100000000,)"), "cannot hold [100000000] of float64")
  files.refused_at_once("a.npy", npy("<f8", "(4294967296, 4294967296, 2)"), "cannot hold")
  files.refused_at_once("a.npy", npy("<f8", "(4294967296, 4294967296, 0)"), "overflow")
  files.refused_at_once("a.npy", "\x93NUMPY\2\0\255\255\255\127{", "limit is 1 MiB")
end

function suite.test_a_saved_name_that_only_starts_like_clutter_loads()
  local bytes = tide.encode({ ["__MACOSX/a"] = tide.range(2) }, files.need "npz")
  check.tensor(tide.decode(bytes, "npz")["__MACOSX/a"], { 1, 2 })
end

function suite.test_members_load_by_name_and_an_archivers_clutter_is_left_out()
  local members = { { "a.npy", SMALL }, { "b/", "" }, { "b/c.NPY", SMALL }, { "__MACOSX/._a", "" }, { "d", SMALL } }
  local loaded, names = tide.decode(files.zip(members), files.need "npz"), {}
  for name, x in pairs(loaded) do
    check.tensor(x, { 1, -2 }, "int16")
    names[#names + 1] = name
  end
  lu.assertItemsEquals(names, { "a", "b/c", "d" })
end

function suite.test_zip64_loads()
  files.need "npz"
  check.tensor(tide.load(files.kept "files/npz/zip64.npz").b, { { 0, 1, 2 }, { 3, 4, 5 } }, "float32")
end

function suite.test_a_bad_member_is_named_before_any_other_is_loaded()
  files.need "npz"
  local function refused(member, ...)
    files.refused_at_once("a.npz", files.zip { { "good.npy", SMALL }, member },
      "'bad.npy'", ...)
  end
  refused({ "bad.npy", npy("|O", "(1,)", "pickle") }, "object")
  refused({ "bad.npy", "just some text" }, "not an npy file")
  refused({ "bad.npy", npy("<f4", "(100000000,)") }, "cannot hold")
  refused({ "bad.npy", SMALL, method = 12 }, "stored or deflated")
  refused({ "bad.npy", SMALL, flags = 1 }, "encrypted")
  refused({ "bad.npy", ("\255"):rep(50), method = 8 }, "damaged")
end

function suite.test_zip_bombs_are_refused_before_anything_is_allocated()
  files.need "npz"
  files.refused_at_once("a.npz", files.zip { { "a.npy", SMALL, method = 8, size = 0xfffffff0 } }, "cannot hold")
  local bytes = npy("|u1", "(5000,)", ("\0"):rep(5000))
  files.refused_at_once("a.npz", files.zip { { "a.npy", bytes }, { "b.npy", bytes, offset = 0 } }, "overlap")
  local zeros = tide.zeros(1, { dtype = "uint8" }):expand(3 * pow2(20))
  local packed = tide.encode({ a = zeros, b = zeros }, "npz", { compress = true })
  tide.set_memory_limit(memory.live() + 4 * pow2(20))
  files.refused_at_once("a.npz", packed, "out of memory")
end

function suite.test_a_damaged_archive_is_an_error()
  files.need "npz"
  local whole = files.zip { { "a.npy", SMALL } }
  files.refused("a.npz", files.replaced(whole, "\1\0\254\255", "\1\0\254\254"), "'a.npy'", "CRC")
  files.refused("a.npz", files.zip { { "a.npy", SMALL .. "\0" } }, "'a.npy'", "more bytes")
  files.refused("a.npz", files.zip { { "a.npy", SMALL }, { "a", SMALL } }, "'a' comes twice")
  files.refused("a.npz", SMALL, "not an npz file")
  files.refused_when_cut("npz", whole)
  files.refused_when_cut("npz", shell.read(files.kept "files/npz/tide-0.1.0-deflated.npz"))
end

function suite.test_a_header_that_is_not_pythons_syntax_says_what_is_missing()
  local sound = "{'descr': '<i2', 'fortran_order': False, 'shape': (0,)}"
  for _, case in ipairs {
    { "'descr'", "descr", "a string" },
    { "'descr':", "'descr'", "a colon" },
    { "'<i2',", "'<i2'", "a comma" },
    { "False", "false", "True or False" },
    { "(0,)", "0", "a tuple" },
    { "}", "} 1", "the end" },
    { "'<i2'", "'<q2'", "unknown" },
    { "'<i2'", "('<i2', 2)", "record" },
  } do
    files.refused("a.npy", npy(files.replaced(sound, case[1], case[2])), case[3])
  end
  files.refused("a.npy", npy("<i2", "(0,)", "", 0), "version")
end

return suite
