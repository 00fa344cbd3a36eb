-- What all formats share: tensors of any kind on the device under test, and the calling conventions.
local lu = require "luaunit"
local tide = require "tide"
local arrays = require "support.arrays"
local check = require "support.check"
local device = require "support.device"
local dtypes = require "support.dtypes"
local files = require "support.files"
local memory = require "support.memory"
local operators = require "support.operators"
local shell = require "support.shell"

local pow2 = operators.pow2

local suite = {}

local BINARY = { "npy", "npz", "safetensors" }

local function wrap(format, x) return (format == "npz" or format == "safetensors") and { x = x } or x end

local function unwrap(value) return tide.is_tensor(value) and value or value.x end

local function round_trip(format, x, options)
  local path = shell.path("a." .. format)
  tide.save(path, wrap(format, x), options)
  local loaded = unwrap(tide.load(path, device.options()))
  lu.assertEquals(loaded.device, device.name)
  return loaded
end

for _, format in ipairs(BINARY) do
  suite["test_every_dtype_and_shape_comes_back_from_" .. format] = function()
    files.need(format)
    for _, dtype in ipairs(dtypes.all) do
      for _, shape in ipairs { {}, { 0 }, { 2, 0, 3 }, { 2, 3 }, arrays.list(16, function() return 1 end) } do
        local x = (tide.range(arrays.count(shape)) - 2):reshape(shape):to(dtype)
        local bytes = tide.encode(wrap(format, x:to(device.name)), format)
        local loaded = unwrap(tide.decode(bytes, format, device.options()))
        check.form(loaded, dtype == "bfloat16" and format ~= "safetensors" and "float32" or dtype, shape)
        check.lists(arrays.elements(loaded:to "cpu"), arrays.elements(x))
      end
    end
  end
end

for _, format in ipairs { "npy", "npz", "safetensors", "csv" } do
  suite["test_any_strides_are_saved_in_row_major_order_to_" .. format] = function()
    local x = device.counting({ 4, 6 }, "float64")
    for _, view in ipairs { x.T, x[{ { 2, 4 }, { 1, 6, 2 } }], x[{ { 2, 3 } }], x[2]:expand(3, 6) } do
      check.tensor(round_trip(files.need(format), view), view:totable())
      lu.assertEquals(shell.read(shell.path("a." .. format)), tide.encode(wrap(format, view:contiguous()), format))
    end
  end

  suite["test_a_large_view_is_never_in_memory_twice_with_" .. format] = function()
    files.need(format)
    local x, loaded = tide.range(3 * 150001):to "float64":reshape(150001, 3):to(device.name).T, nil
    x = format == "csv" and x.T or x
    local path = shell.path("a." .. format)
    check.at_most(memory.peak_of(function() tide.save(path, wrap(format, x)) end), pow2(20) + 64 * pow2(10), "saving")
    lu.assertEquals(memory.peak_of(function() loaded = unwrap(tide.load(path, device.options())) end), x:numel() * 8)
    lu.assertTrue(loaded:to "cpu":equal(x:to "cpu"))
  end
end

function suite.test_pieces_of_a_view_with_many_dims_join_up()
  local x = tide.range(2 * 7 * 300 * 100):reshape(100, 300, 7, 2):permute { 4, 3, 2, 1 }
  lu.assertTrue(tide.encode(x, "npy"):sub(129) == x:tobytes())
end

function suite.test_a_dtype_is_converted_on_the_way_in()
  local x, loaded = tide.range(600000), nil
  local bytes = tide.encode(x, "npy")
  local peak = memory.peak_of(function() loaded = tide.decode(bytes, "npy", device.options "int32") end)
  check.at_most(peak, 600000 * 4 + pow2(20), "the peak")
  lu.assertTrue(loaded.dtype == "int32" and loaded:to "cpu":equal(x))
end

function suite.test_an_image_loads_to_the_device()
  local image = tide.load(files.kept("files/" .. files.need "png" .. "/rgb.png"), device.options())
  lu.assertEquals({ image.device, image[{ 2, 3 }]:totable() }, { device.name, { 24, 20, 190 } })
end

for _, format in ipairs { "npz", "safetensors" } do
  suite["test_any_names_and_values_go_in_" .. format] = function()
    local value = {
      [""] = 1,
      ["a/b.c"] = { 2, 3 },
      dtype = true,
      metadata = 4,
      ["größe \"x\"\n"] = device.ones(1),
      ["a.npy"] = 5,
    }
    for i = 1, 20 do
      value["n" .. i] = i
    end
    local loaded = tide.decode(tide.encode(value, files.need(format)), format)
    for name, wanted in pairs(value) do
      check.tensor(loaded[name], tide.is_tensor(wanted) and wanted:totable() or wanted)
      loaded[name] = nil
    end
    lu.assertEquals(loaded, {})
    lu.assertEquals(tide.decode(tide.encode({}, format), format), {})
    check.fails(function() tide.encode(device.ones(1), format) end, "encode: ", format, "{ x = x }")
    check.fails(function() tide.encode({ device.ones(1) }, format) end, "name must be a string")
    check.fails(function() tide.encode({ x = "text" }, format) end, "'x'", "string")
    check.fails(function() tide.encode({ layer = { weight = 1 } }, format) end, "'layer'", "flatten")
    check.fails(function() tide.encode({ ["\255"] = 1 }, format) end, "UTF-8")
  end
end

function suite.test_compress_deflates_an_npz()
  local x = device.zeros { 300, 300 }
  lu.assertTrue(round_trip(files.need "npz", x, { compress = true }):equal(x))
  check.at_most(#shell.read(shell.path "a.npz"), 2000, "the size")
end

function suite.test_metadata_comes_back()
  local metadata = { step = "12", dtype = "é\n" }
  local bytes = tide.encode({ x = 1 }, files.need "safetensors", { metadata = metadata })
  lu.assertEquals(select(2, tide.decode(bytes, "safetensors")), metadata)
  check.fails(function() tide.encode({}, "safetensors", { metadata = { step = 12 } }) end, "'step'", "string")
  check.fails(function() tide.encode({ __metadata__ = 1 }, "safetensors") end, "'__metadata__'")
end

function suite.test_mistakes_are_named()
  local x, path, freed = device.ones { 2, 2 }, shell.path "mistake.npy", device.ones(1)
  freed:free()
  check.fails(function() tide.save(x, path) end, "save: ", "path comes first")
  check.fails(function() tide.save(path) end, "save: ", "missing")
  check.fails(function() tide.save(path, freed) end, "freed")
  check.fails(function() tide.save(path, { x = x }) end, "npz and safetensors")
  check.fails(function() tide.save(shell.path "a.pt", x) end, "a.pt", "unknown format", ".safetensors")
  check.fails(function() tide.save(shell.path "a.jpg", x) end, "jpeg files only load")
  check.fails(function() tide.save(path, x, { compres = true }) end, "'compres'", "compress")
  check.fails(function() tide.save(path, x, { compress = true }) end, "compress is for npz")
  check.fails(function() tide.save(path, x, { names = { "a", "b" } }) end, "csv and tsv, not npy")
  check.fails(function() tide.save(path, x, { metadata = { a = "b" } }) end, "for safetensors")
  check.fails(function() tide.save(path, x[1][1]:expand(pow2(61))) end, "too large")
  check.fails(function() tide.encode(x[1][1]:expand(pow2(50)), "csv") end, "out of memory")
  check.fails(function() tide.encode(x, "csv", { names = { "a" } }) end, "1 names for 2 columns")
  check.fails(function() tide.encode(x, "csv", { names = { "", "b" } }) end, "column 1 is empty")
  check.fails(function() tide.encode(x:unsqueeze(1), "csv") end, "[1, 2, 2]", "at most 2 dims")
  check.fails(function() tide.encode(x) end, "format", "missing")
  check.fails(function() tide.decode("", "xlsx") end, "decode: ", "'xlsx'", "npy, npz")
  check.fails(function() tide.decode(x, "npy") end, "string")
  check.fails(function() tide.decode("", "csv", { delimiter = "::" }) end, "one character")
  check.fails(function() tide.decode("", "csv", { delimiter = "." }) end, "delimiter cannot be '.'")
  check.fails(function() tide.decode("", "csv", { decimal = ";" }) end, "'.' or ','")
  check.fails(function() tide.decode("", "npy", { header = true }) end, "header is for csv and tsv")
  check.fails(function() tide.load(path) end, path, "No such file")
end

function suite.test_a_scope_frees_what_was_loaded_and_not_returned()
  local bytes, loaded = tide.encode({ a = 1, b = 2 }, files.need "safetensors"), nil
  local a = tide.scope(function()
    loaded = tide.decode(bytes, "safetensors")
    return loaded.a
  end)
  check.tensor(a, 1)
  check.fails(function() loaded.b:item() end, "freed")
end

function suite.test_garbage_makes_way_for_a_load()
  local bytes = tide.encode(tide.zeros(1000), "npy")
  tide.set_memory_limit(memory.live() + tide.memory "cpu".live + 10000)
  for _ = 1, 10 do
    check.form(tide.decode(bytes, "npy"), "float32", { 1000 })
  end
end

-- These files never change: they stand for what users have saved.
for _, name in ipairs {
  "npy/tide-0.1.0.npy", "csv/tide-0.1.0.csv", "csv/tide-0.1.0.tsv", "npz/tide-0.1.0.npz",
  "npz/tide-0.1.0-deflated.npz", "safetensors/tide-0.1.0.safetensors",
} do
  suite["test_a_released_file_still_opens_" .. name:match "/(.*)"] = function()
    files.need(name:match "^%a+")
    local value, more = tide.load(files.kept("files/" .. name), device.options())
    check.tensor(unwrap(value), { { 1.5, -2, 0.1 }, { 1e-7, 1 / 0, 65536 } }, "float64")
    lu.assertEquals(more, ({ csv = { "a", 'b, "c"', "größe" }, safetensors = { step = "12" } })[name:match "%a+$"])
    if tide.is_tensor(value) then return end
    check.tensor(value["layer.0/größe"], 7, "int16")
    check.tensor(value.mask, { true, false }, "bool")
    check.form(value.none, "float16", { 0, 3 })
  end
end

return suite
