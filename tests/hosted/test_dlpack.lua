-- DLPack, with the real NumPy and PyTorch on the other side.
local lu = require "luaunit"
local host = require "host"
local shell = require "support.shell"

local suite = {}

for _, package in ipairs { "numpy", "torch" } do
  suite[("test_%s_and_tide_view_each_others_tensors"):format(package)] = function()
    lu.skipIf(os.getenv "TIDE_TEST_SANITIZED" ~= nil, "Python cannot load a sanitised library")
    local script = arg[0]:gsub("run.lua$", "hosted/dlpack.py")
    local result = shell.run { os.getenv "TIDE_TEST_PYTHON" or "python3", script, host.library, package }
    lu.skipIf(result.status == 77 or result.status == 127, "there is no Python with " .. package)
    lu.assertEquals(result.output, "agreed\n", result.errors)
  end
end

return suite
