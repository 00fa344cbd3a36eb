-- Files built byte by byte, and assertions about loading them.
local lu = require "luaunit"
local tide = require "tide"
local check = require "support.check"
local memory = require "support.memory"
local operators = require "support.operators"
local shell = require "support.shell"

local band, bxor, shr = operators.band, operators.bxor, operators.shr

local files = {}

local folder = debug.getinfo(1, "S").source:match "^@(.*)lua/support/"

--- The path of a file under tests/.
function files.kept(name) return folder .. name end

--- Skips the test unless this build has a format's library. Gives the format.
function files.need(format)
  local start = { png = "\x89PNG\r\n\26\n", jpeg = "\xff\xd8\xff\xe0\0\16JF" }
  local _, problem = pcall(tide.decode, start[format] or "", format)
  local reason = tostring(problem):match "this %a+ .-has no lib.*" or tostring(problem):match "this build .*"
  if reason then lu.skip(reason) end
  return format
end

--- An npy file. `dict` is the whole header, or a descr that goes with `shape`, a tuple's text.
function files.npy(dict, shape, elements, version)
  if shape then dict = ("{'descr': '%s', 'fortran_order': False, 'shape': %s, }"):format(dict, shape) end
  version = version or 1
  return "\x93NUMPY" .. string.pack(version == 1 and "<BBs2" or "<BBs4", version, 0, dict .. "\n") .. (elements or "")
end

--- The bytes with another part in place of the first `old`.
function files.replaced(bytes, old, new)
  local first, last = assert(bytes:find(old, 1, true))
  return bytes:sub(1, first - 1) .. new .. bytes:sub(last + 1)
end

function files.crc32(bytes)
  local sum = 0xffffffff
  for i = 1, #bytes do
    sum = bxor(sum, bytes:byte(i))
    for _ = 1, 8 do
      sum = bxor(shr(sum, 1), 0xedb88320 * band(sum, 1))
    end
  end
  return bxor(sum, 0xffffffff)
end

--- A zip archive of members { name, bytes }, which may misstate `method`, `flags`, `size` and `offset`. One with an
--- offset is only in the directory.
function files.zip(members)
  local body, directory = "", ""
  for _, member in ipairs(members) do
    local name, bytes = member[1], member[2]
    local facts = string.pack("<I2I2I2I2I2I4I4I4I2I2", 20, member.flags or 0, member.method or 0, 0, 33,
      files.crc32(bytes), #bytes, member.size or #bytes, #name, 0)
    directory = directory ..
      "PK\1\2\20\3" .. facts .. string.pack("<I2I2I2I4I4", 0, 0, 0, 0, member.offset or #body) .. name
    if not member.offset then body = body .. "PK\3\4" .. facts .. name .. bytes end
  end
  return body .. directory .. "PK\5\6" .. string.pack("<I4I2I2I4I4I2", 0, #members, #members, #directory, #body, 0)
end

--- Loading these bytes under a name is an error that gives the path and each further argument, and leaks nothing.
function files.refused(name, bytes, ...)
  local path, before = shell.write(name, bytes), memory.live()
  check.fails(function() tide.load(path) end, "load: " .. path .. ": ", ...)
  lu.assertEquals(memory.live(), before)
end

--- As `refused`, and with no tensor made on the way.
function files.refused_at_once(...)
  local arguments = table.pack(...)
  lu.assertEquals(memory.peak_of(function() files.refused(table.unpack(arguments, 1, arguments.n)) end), 0)
end

function files.refused_when_cut(format, bytes)
  for length = 0, #bytes - 1 do
    check.fails(function() tide.decode(bytes:sub(1, length), format) end, "cut short")
  end
end

local PYTHON = os.getenv "TIDE_TEST_PYTHON" or "python3"

--- Runs a script in tests/python.
function files.run_python(script, ...) return shell.run { PYTHON, files.kept("python/" .. script), ... } end

--- Gives what such a run printed. It skips the test if Python or a package was missing.
function files.require_python(child)
  if child.status == 127 then lu.skip(PYTHON .. " is not installed") end
  local missing = child.errors:match "ModuleNotFoundError: (.-)\n"
  if missing then lu.skip(PYTHON .. ": " .. missing) end
  lu.assertEquals(child.status, 0, child.errors)
  return child.output
end

return files
