-- Reads the machine code of the contiguous kernels that cuda_sources has left in a folder. It needs nvdisasm.
-- usage: lua5.4 sass.lua FOLDER
local folder, passed, failed = assert(arg[1], "usage: sass.lua FOLDER"), 0, 0

local function output_of(command)
  local pipe = assert(io.popen(command))
  local text = pipe:read "a"
  assert(pipe:close(), command .. " failed")
  return text
end

local function count(text, pattern) return select(2, text:gsub(pattern, "")) end

-- There is no instruction for it: an integer division starts from a float reciprocal of the divisor, rounded up.
local function divides_integers(code) return code:find "I2F[.%w]*%.RP" ~= nil end

-- The narrower loads are those of the elements past the last pack, of a mask, or of the second pass's states.
local function fault_in(name, code)
  if name:find "^control" then return not divides_integers(code) and "the check misses a real division" end
  if divides_integers(code) then return "it divides integers" end
  if code:find "%f[%w]LDL" or code:find "%f[%w]STL" then return "it uses local memory" end
  local wide_loads, wanted = count(code, "LDG%.E%.128"), name:find "^fold" and 4 or name:find "exp" and 1 or 4
  if wide_loads < wanted then return ("it has %d 16-byte loads, not %d"):format(wide_loads, wanted) end
  if name:find "^map" and not code:find "STG%.E%.128" then return "it has no 16-byte store" end
end

for name in output_of(("ls '%s'"):format(folder)):gmatch "(%S+)%.cubin" do
  local fault = fault_in(name, output_of(("nvdisasm --print-code '%s/%s.cubin'"):format(folder, name)))
  if fault then
    failed = failed + 1
    print(name .. ": " .. fault)
  else
    passed = passed + 1
  end
end
print(("%d passed, %d failed"):format(passed, failed))
os.exit(failed == 0 and passed > 0)
