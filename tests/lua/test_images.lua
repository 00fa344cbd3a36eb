-- Loading PNG and JPEG files, whole and damaged. Those in tests/files are 20 by 12, with the colours of `ramp`.
local lu = require "luaunit"
local tide = require "tide"
local arrays = require "support.arrays"
local check = require "support.check"
local files = require "support.files"
local memory = require "support.memory"
local operators = require "support.operators"
local shell = require "support.shell"

local bxor = operators.bxor

local suite = { cpu_only = true }

local function ramp(channels)
  return arrays.list(12, function(y)
    return arrays.list(20,
      function(x) return { table.unpack({ 12 * (x - 1), 20 * (y - 1), 205 - 5 * x }, 1, channels) } end)
  end)
end

local function kept(format, name) return shell.read(files.kept("files/" .. files.need(format) .. "/" .. name)) end

local function chunk(kind, bytes)
  return string.pack(">I4", #bytes) ..
    kind .. bytes .. string.pack(">I4", files.crc32(kind .. bytes))
end

local function stored(bytes)
  local low, high = 1, 0
  for i = 1, #bytes do
    low = (low + bytes:byte(i)) % 65521
    high = (high + low) % 65521
  end
  return "\x78\1\1" .. string.pack("<I2I2", #bytes, bxor(#bytes, 0xffff)) .. bytes .. string.pack(">I2I2", high, low)
end

local function png(width, height, depth, colour, rows, more)
  files.need "png"
  local header = chunk("IHDR", string.pack(">I4I4BBI3", width, height, depth, colour, 0))
  return "\x89PNG\r\n\26\n" .. header .. (more or "") .. chunk("IDAT", stored(rows)) .. chunk("IEND", "")
end

function suite.test_a_saved_png_loads_with_the_same_pixels()
  files.need "png"
  for channels = 1, 4 do
    local pixels = tide.randint(0, 255, { channels, 150, 70 }, { dtype = "uint8" }):permute { 3, 2, 1 }
    tide.save(shell.path "saved.png", pixels)
    lu.assertTrue(tide.load(shell.path "saved.png"):equal(pixels))
  end
  check.tensor(tide.decode(tide.encode(tide.tensor { { 7 }, dtype = "uint8" }, "png"), "png"), { { { 7 } } }, "uint8")
  check.fails(function() tide.encode(tide.ones(2, 2), "png") end, "holds uint8, not float32")
  for _, shape in ipairs { {}, { 3 }, { 0, 2 }, { 2, 2, 0 }, { 2, 2, 5 }, { 1, 1, 1, 1 } } do
    check.fails(function() tide.encode(tide.ones(shape, { dtype = "uint8" }), "png") end, "not " .. arrays.text(shape))
  end
end

function suite.test_every_kind_of_png_gives_bytes_in_its_own_channels()
  local function is(pixels, ...) check.tensor(tide.decode(png(2, 1, ...), "png"), { pixels }, "uint8") end
  is({ { 1 }, { 2 } }, 8, 0, "\0\1\2")
  is({ { 255 }, { 0 } }, 1, 0, "\0\x80")
  is({ { 255 }, { 2 } }, 16, 0, "\0\255\255\1\255")
  is({ { 1, 2 }, { 3, 4 } }, 8, 4, "\0\1\2\3\4")
  is({ { 1, 2, 3, 4 }, { 5, 6, 7, 8 } }, 8, 6, "\0\1\2\3\4\5\6\7\8")
  is({ { 4, 5, 6 }, { 1, 2, 3 } }, 4, 3, "\0\x10", chunk("PLTE", "\1\2\3\4\5\6"))
  is({ { 4, 5, 6, 255 }, { 1, 2, 3, 9 } }, 8, 3, "\0\1\0", chunk("PLTE", "\1\2\3\4\5\6") .. chunk("tRNS", "\9"))
  is({ { 100 }, { 200 } }, 8, 0, "\0\100\200", chunk("gAMA", string.pack(">I4", 100000)))
  check.tensor(tide.decode(kept("png", "rgb.png"), "png"), ramp(3), "uint8")
  check.tensor(tide.decode(kept("png", "interlaced-16-bit.png"), "png"), ramp(2), "uint8")
end

function suite.test_every_kind_of_jpeg_gives_grey_or_rgb()
  for _, name in ipairs { "baseline.jpg", "progressive.jpg", "cmyk.jpg" } do
    check.tensor(tide.decode(kept("jpeg", name), "jpg"), ramp(3), "uint8", 12)
  end
  local grey = (tide.tensor(ramp(3)) * { 0.299, 0.587, 0.114 }):sum(3, { keepdim = true })
  check.tensor(tide.decode(kept("jpeg", "grey.jpg"), "jpeg"), grey:totable(), "uint8", 2)
end

function suite.test_a_jpeg_with_long_segments_of_metadata_loads()
  local bytes = kept("jpeg", "baseline.jpg")
  local padded = bytes:sub(1, 2) .. ("\xff\xe2" .. string.pack(">I2", 30002) .. ("x"):rep(30000)):rep(2) .. bytes:sub(3)
  lu.assertTrue(tide.load(shell.write("a.JPEG", padded)):equal(tide.decode(bytes, "jpeg")))
end

function suite.test_an_image_under_the_other_ending_loads()
  check.tensor(tide.load(shell.write("a.jpg", kept("png", "rgb.png")), { dtype = "float32" }), ramp(3), "float32")
  files.refused("a.png", "GIF89a\0\0\0\0", "not a PNG or JPEG file", "GIF89a\\x00")
end

function suite.test_a_damaged_png_is_an_error()
  files.refused_when_cut("png", kept("png", "rgb.png"))
  files.refused("a.png", (png(2, 1, 8, 0, "\0ab"):gsub("ab", "ac")), "damaged")
  files.refused("a.png", png(2, 2, 8, 0, "\0ab"), "damaged")
  files.refused("a.png", png(2, 1, 7, 0, "\0ab"), "damaged")
end

function suite.test_a_damaged_jpeg_is_an_error_rather_than_grey_pixels()
  local bytes = kept("jpeg", "baseline.jpg")
  files.refused_when_cut("jpeg", bytes)
  files.refused_when_cut("jpeg", kept("jpeg", "progressive.jpg"))
  files.refused("a.jpg", bytes:sub(1, -40) .. "\xff\xd9", "damaged")
end

function suite.test_a_huge_png_is_refused_before_anything_is_allocated()
  files.refused_at_once("a.png", png(0x7fffffff, 0x7fffffff, 8, 6, "\0"), "limit is 2^28")
  files.refused_at_once("a.png", png(10000, 10000, 8, 2, "\0"), "cannot hold 10000 by 10000 pixels")
end

function suite.test_a_huge_jpeg_is_refused_before_anything_is_allocated()
  local bytes = kept("jpeg", "progressive.jpg")
  local function resized(side) return files.replaced(bytes, "\8\0\12\0\20", string.pack(">BI2I2", 8, side, side)) end
  files.refused_at_once("a.jpg", resized(65000), "limit is 2^28")
  files.refused_at_once("a.jpg", resized(10000), "cannot hold 10000 by 10000 pixels")
  tide.set_memory_limit(memory.live() + 12 * 20 * 3) -- and none for the coefficients
  files.refused_at_once("a.jpg", bytes, "out of memory")
end

function suite.test_the_libraries_print_nothing()
  local warned = shell.write("a.png", png(1, 1, 8, 0, "\0a", chunk("tRNS", "wrong")))
  local broken = shell.write("a.jpg", kept("jpeg", "grey.jpg"):sub(1, -20) .. "\xff\xd9")
  local code = ("local tide = require 'tide' tide.load %q assert(not pcall(tide.load, %q))"):format(warned, broken)
  lu.assertEquals(shell.lua { "-e", code }, { status = 0, output = "", errors = "" })
end

return suite
