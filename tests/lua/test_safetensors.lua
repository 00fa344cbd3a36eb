-- Loading safetensors files, whole and damaged.
local lu = require "luaunit"
local tide = require "tide"
local arrays = require "support.arrays"
local check = require "support.check"
local files = require "support.files"
local memory = require "support.memory"
local operators = require "support.operators"

local band, pow2, shr = operators.band, operators.pow2, operators.shr

local suite = { cpu_only = true }

local function entry(name, dtype, shape, first, last)
  return ('"%s":{"dtype":"%s","shape":[%s],"data_offsets":[%s,%s]}'):format(name, dtype, shape, first, last)
end

local function file(entries, elements)
  files.need "safetensors"
  return string.pack("<s8", "{" .. table.concat(entries, ",") .. "}") .. (elements or "")
end

local function refused(entries, elements, ...) files.refused_at_once("a.safetensors", file(entries, elements), ...) end

function suite.test_tensors_load_by_their_offsets_and_metadata_comes_second()
  local entries = { entry("b\\u00e9", "I16", "", 1, 3), entry("none", "F64", "0,2", 1, 1), entry("a", "U8", "1", 0, 1) }
  local tensors, metadata = tide.decode(file(entries, "\7\2\1"), "safetensors")
  check.tensor(tensors.a, { 7 }, "uint8")
  check.tensor(tensors["bé"], 258, "int16")
  check.form(tensors.none, "float64", { 0, 2 })
  lu.assertNil(metadata)
  tensors, metadata = tide.decode(file { '"__metadata__":{"format":"pt","note":"a\\"[{,\\n"}' }, "safetensors")
  lu.assertEquals({ tensors, metadata }, { {}, { format = "pt", note = 'a"[{,\n' } })
end

local function small_float(byte, fraction_bits, bias)
  local exponent, fraction = shr(band(byte, 127), fraction_bits), byte % pow2(fraction_bits) / pow2(fraction_bits)
  return (byte > 127 and -1 or 1) *
    (exponent == 0 and fraction * 2 ^ (1 - bias) or (1 + fraction) * 2 ^ (exponent - bias))
end

function suite.test_every_float8_loads_exactly_as_float32()
  local nan = 0 / 0
  local kinds = {
    F8_E4M3 = function(byte) return band(byte, 127) == 127 and nan or small_float(byte, 3, 7) end,
    F8_E5M2 = function(byte)
      return small_float(byte, 2, 15) *
        (band(byte, 127) > 124 and nan or band(byte, 127) == 124 and math.huge or 1)
    end,
    F8_E4M3FNUZ = function(byte) return byte == 128 and nan or small_float(byte, 3, 8) end,
    F8_E5M2FNUZ = function(byte) return byte == 128 and nan or small_float(byte, 2, 16) end,
    F8_E8M0 = function(byte) return byte == 255 and nan or 2 ^ (byte - 127) end,
  }
  local bytes = table.concat(arrays.list(256, function(i) return string.char(i - 1) end))
  for dtype, value in pairs(kinds) do
    local x = tide.decode(file({ entry("x", dtype, 256, 0, 256) }, bytes), "safetensors").x
    check.tensor(x, arrays.list(256, function(i) return value(i - 1) end), "float32")
  end
end

function suite.test_a_dtype_that_tide_lacks_is_named_with_its_tensor()
  refused({ entry("wave", "C64", 1, 0, 8) }, ("\0"):rep(8), "'wave'", "'C64' (complex)")
  files.refused("a.safetensors", file({ entry("id", "U64", 1, 0, 8) }, ("\255"):rep(8)), "'id'", "too large for int64")
end

function suite.test_offsets_must_cover_the_elements_exactly()
  refused({ entry("a", "U8", 2, 0, 2), entry("b", "U8", 2, 1, 3) }, "abc", "'b' overlaps 'a'")
  refused({ entry("a", "U8", 1, 0, 1), entry("b", "U8", 1, 2, 3) }, "abc", "gap before 'b'")
  refused({ entry("a", "U8", 2, 0, 2) }, "abc", "more bytes")
  refused({ entry("a", "F32", 1, 0, 3) }, "abc", "'a'", "[0, 3] do not span [1] of F32")
  refused({ entry("a", "U8", 3, 3, 0) }, "abc", "do not span")
  refused({ entry("a", "U8", pow2(40), 0, pow2(40)) }, "abc", "cut short", "'a'")
  refused({ entry("a", "U8", "4294967296,4294967296", 0, 0) }, "", "do not span")
end

function suite.test_a_damaged_header_is_an_error()
  refused({ entry("a", "U8", 0, 0, 0), entry("a", "U8", 0, 0, 0) }, "", "duplicate")
  refused({ entry("a", "U8", -1, 0, 0) }, "", "'a'", "shape")
  refused({ entry("a", "U8", 1.5, 0, 0) }, "", "'a'", "shape")
  refused({ entry("a", "U8", ("1,"):rep(16) .. 1, 0, 1) }, "x", "at most 16 dims")
  refused({ '"a":3' }, "", "'a'", "dtype")
  refused({ '"a":' }, "", "damaged at byte")
  refused({ '"a":' .. ("["):rep(10000) }, "", "damaged")
  refused({ '"__metadata__":{"step":3}' }, "", "'step' is not a string")
  files.refused("a.safetensors", string.pack("<s8", "[]"), "not a JSON object")
  files.refused("a.safetensors", "version https://git-lfs", "Git LFS")
  files.refused_when_cut("safetensors", file({ entry("a", "U8", 2, 0, 2) }, "ab"))
end

function suite.test_an_oversized_header_is_refused_before_it_is_parsed()
  files.need "safetensors"
  files.refused_at_once("a.safetensors", string.pack("<i8", -1) .. "{}", "limit is 100 MB")
  files.refused_at_once("a.safetensors", string.pack("<i8", 99999999) .. "{}", "cut short")
  files.refused("a.safetensors", file { '"a":[' .. ("0,"):rep(pow2(22)) .. "0]" }, "values", "limit")
  tide.set_memory_limit(memory.live() + pow2(20))
  refused({ '"a":[' .. ("{},"):rep(100000) .. "0]" }, "", "out of memory")
end

function suite.test_tensors_that_together_pass_the_memory_limit_are_refused_before_any_is_loaded()
  tide.set_memory_limit(memory.live() + 5000)
  local entries = { entry("a", "F8_E4M3", 1000, 0, 1000), entry("b", "U8", 2000, 1000, 3000) }
  refused(entries, ("x"):rep(3000), "out of memory")
end

function suite.test_a_header_whose_parts_have_the_wrong_types_is_an_error()
  refused({ '"__metadata__":3' }, "", "metadata is not a JSON object")
  refused({ '"a":{"dtype":"U8","shape":3,"data_offsets":[0,0]}' }, "", "no list 'shape'")
  refused({ '"a":{"dtype":"U8","shape":[0],"data_offsets":[0]}' }, "", "'a'", "offsets")
  refused({ entry("a", "Q4", 0, 0, 0) }, "", "'Q4', which Tide does not have")
  lu.assertEquals(tide.decode(file({ '"__metadata__":null' }, ""), "safetensors"), {})
end

function suite.test_a_name_must_be_utf8_and_an_error_quotes_what_is_not()
  files.need "safetensors"
  for name, quoted in pairs {
    ["\x80"] = "'\\x80'", -- no first byte
    ["\xc3("] = "'\\xc3('", -- no second one
    ["\xe2\x82"] = "'\\xe2\\x82'", -- cut short
    ["\xc0\xaf"] = "'\\xc0\\xaf'", -- longer than it need be
    ["\xed\xa0\x80"] = "'\\xed\\xa0\\x80'", -- half of a UTF-16 pair
    ["\xf4\x90\x80\x80"] = "'\\xf4\\x90\\x80\\x80'", -- past the last character
    ["é😀\x7f\xc2\x85\xff"] = "'é😀\\x7f\\xc2\\x85\\xff'", -- controls are escaped too
    [("a"):rep(500) .. "\xff"] = "aaa...'",
  } do
    check.fails(function() tide.encode({ [name] = tide.ones(1) }, "safetensors") end, quoted .. " is not UTF-8")
  end
end

return suite
