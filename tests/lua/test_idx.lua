-- Loading IDX files, whole and damaged.
local lu = require "luaunit"
local tide = require "tide"
local arrays = require "support.arrays"
local check = require "support.check"
local memory = require "support.memory"
local operators = require "support.operators"
local shell = require "support.shell"

local bxor, pow2 = operators.bxor, operators.pow2

local suite = { cpu_only = true }

local function header(code, shape)
  return string.pack(">I2BB" .. ("I4"):rep(#shape), 0, code, #shape, table.unpack(shape))
end

local function gzip(bytes)
  local child = shell.run { "gzip", "-c", input = bytes }
  lu.assertEquals(child.status, 0, child.errors)
  return child.output
end

local function load_bytes(name, bytes) return tide.load(shell.write(name, bytes)) end

local function check_refused(name, bytes, cause)
  local path, before = shell.write(name, bytes), memory.live()
  check.fails(function() tide.load(path) end, "load: ", path, cause)
  lu.assertEquals(memory.live(), before)
end

local SMALL = header(8, { 2, 3 }) .. "\1\2\3\4\5\255"

function suite.test_every_element_type_loads_from_big_endian_plain_or_gzipped()
  local types = {
    uint8 = { 0x08, "B", { 0, 255 } },
    int8 = { 0x09, "b", { -128, 127 } },
    int16 = { 0x0b, "i2", { -2, 258 } },
    int32 = { 0x0c, "i4", { -2, 16909060 } },
    float32 = { 0x0d, "f", { -1.5, 1 / 0 } },
    float64 = { 0x0e, "d", { 0.1, -1e300 } },
  }
  for dtype, row in pairs(types) do
    local bytes = header(row[1], { 1, 2 }) .. string.pack(">" .. row[2]:rep(2), table.unpack(row[3]))
    check.tensor(load_bytes("a-ubyte", bytes), { row[3] }, dtype)
    check.tensor(load_bytes("a-ubyte.gz", gzip(bytes)), { row[3] }, dtype)
  end
end

function suite.test_files_with_no_dims_or_no_elements_load()
  check.tensor(load_bytes("a-ubyte", header(8, {}) .. "\7"), 7)
  check.form(load_bytes("a-ubyte", header(8, { 0, 28, 28 })), "uint8", { 0, 28, 28 })
end

function suite.test_a_file_larger_than_the_read_buffer_loads_even_if_it_packs_tightly()
  local body = ("\0"):rep(3000000) .. "\9"
  lu.assertTrue(load_bytes("a-ubyte.gz", gzip(header(8, { #body }) .. body)):tobytes() == body)
end

function suite.test_the_name_gives_the_format_in_any_case()
  check.tensor(load_bytes("A-UBYTE.GZ", gzip(SMALL)), { { 1, 2, 3 }, { 4, 5, 255 } })
  check_refused("a.unknown", SMALL, "format")
end

function suite.test_a_file_cut_short_at_any_byte_is_an_error()
  for name, bytes in pairs { ["a-ubyte"] = SMALL, ["a-ubyte.gz"] = gzip(SMALL) } do
    for length = 0, #bytes - 1 do
      check_refused(name, bytes:sub(1, length), "cut short")
    end
  end
end

function suite.test_a_large_gzipped_file_without_its_checksum_is_an_error()
  local roll = arrays.dice(1)
  local body = table.concat(arrays.list(600000, function() return string.char(roll(256) - 1) end))
  local packed = gzip(header(8, { #body }) .. body)
  for _, missing in ipairs { 1, 8, 9 } do
    check_refused("a-ubyte.gz", packed:sub(1, -missing - 1), "cut short")
  end
end

function suite.test_a_wrong_checksum_is_an_error()
  local packed = gzip(SMALL)
  check_refused("a-ubyte.gz", packed:sub(1, -9) .. string.char(bxor(packed:byte(-8), 1)) .. packed:sub(-7), "damaged")
end

function suite.test_bytes_after_the_elements_are_an_error()
  check_refused("a-ubyte", SMALL .. "\0", "more bytes")
  check_refused("a-ubyte.gz", gzip(SMALL .. "\0"), "more bytes")
end

function suite.test_a_header_that_is_not_idx_is_an_error()
  check_refused("a-ubyte", "<html>Not found</html>", "not an IDX file")
  check_refused("a-ubyte", header(0x0a, { 1 }) .. "\0", "not an IDX file")
  check_refused("a-ubyte", header(0xff, { 1 }) .. "\0", "not an IDX file")
  check_refused("a-ubyte", header(8, arrays.list(17, function() return 1 end)) .. "\0", "17 dims")
end

function suite.test_an_oversized_header_is_refused_before_anything_is_allocated()
  local shapes = { { pow2(28) }, { 0xffffffff, 0xffffffff, 0xffffffff }, { pow2(16), pow2(16), pow2(16), pow2(16) } }
  local peak = memory.peak_of(function()
    for _, shape in ipairs(shapes) do
      check_refused("a-ubyte", header(8, shape), "cannot hold")
      check_refused("a-ubyte.gz", gzip(header(8, shape)), "cannot hold")
    end
  end)
  lu.assertEquals(peak, 0)
end

function suite.test_a_missing_file_or_a_folder_is_an_error()
  check.fails(function() tide.load(shell.path "missing-ubyte") end, "missing-ubyte", "No such file")
  shell.run { "mkdir", shell.path "folder-ubyte" }
  check.fails(function() tide.load(shell.path "folder-ubyte") end, "folder-ubyte", "not a regular file")
end

function suite.test_a_gzip_file_of_several_members_loads_as_one()
  local parts = gzip(header(8, { 3 }) .. "\1") .. gzip "\2\3"
  check.tensor(load_bytes("parts-ubyte.gz", parts), { 1, 2, 3 }, "uint8")
end

return suite
