-- Files that go from the real NumPy, safetensors and Pillow to Tide and back. TIDE_TEST_PYTHON names the interpreter.
local lu = require "luaunit"
local tide = require "tide"
local check = require "support.check"
local files = require "support.files"
local shell = require "support.shell"

local suite = { cpu_only = true }

local SAMPLES = 12 * 5 -- dtypes and shapes

local function peer(action, package)
  return tonumber(files.require_python(files.run_python("peer.py", action, package, shell.path(package))))
end

--- Has Python write its files, and gives their names and folder.
local function written_by(package)
  local folder = shell.path(package) .. "/"
  shell.run { "mkdir", "-p", folder .. "back" }
  peer("write", package)
  return shell.run { "ls", folder }.output:gmatch "[^\n]+%.%a+", folder
end

local HALVES = tide.tensor({ 1.5, -2 }, { dtype = "bfloat16" })

function suite.test_numpy_and_tide_read_each_other()
  files.need "npz"
  local names, folder = written_by "numpy"
  for name in names do
    tide.save(folder .. "back/" .. name, tide.load(folder .. name), { compress = name == "deflated.npz" })
  end
  tide.save(folder .. "back/bfloat16.npy", HALVES)
  check.tensor(tide.load(folder .. "odd-uint16-1d-7.npy"), { 65535, 0, 1, 2, 100, 65535, 0 }, "int32")
  lu.assertEquals(peer("check", "numpy"), 4 * SAMPLES + 2)
end

function suite.test_safetensors_and_tide_read_each_other()
  files.need "safetensors"
  local _, folder = written_by "safetensors"
  local tensors, metadata = tide.load(folder .. "all.safetensors")
  check.tensor(tensors["int16-1d-7"], { 32767, -32768, 1, 2, 100, 32767, -32768 }, "int16")
  tide.save(folder .. "back/all.safetensors", tensors, { metadata = metadata })
  tide.save(folder .. "back/bfloat16.safetensors", { x = HALVES })
  lu.assertEquals(peer("check", "safetensors"), SAMPLES + 1)
end

function suite.test_images_have_the_pixels_that_pillow_sees()
  files.need "png"
  files.need "jpeg"
  local names, folder = written_by "PIL"
  for name in names do
    tide.save(folder .. "back/" .. name .. ".npy", (tide.load(folder .. name)))
  end
  lu.assertEquals(peer("check", "PIL"), 9)
end

return suite
