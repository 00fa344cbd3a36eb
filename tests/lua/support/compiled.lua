-- Comparing what a compiled function does with what the plain one does.
local tide = require "tide"
local arrays = require "support.arrays"
local device = require "support.device"
local dtypes = require "support.dtypes"

local compiled = {}

--- Raises an error unless the tensors agree: exactly, or if `is_rough` to a few roundings. NaN matches NaN.
function compiled.compare(got, wanted, label, is_rough)
  got = device.is_cpu and got or got:to "cpu"
  if got.dtype == wanted.dtype and got:equal(wanted) then return end
  local forms = { got.dtype .. arrays.text(got.shape), wanted.dtype .. arrays.text(wanted.shape) }
  if forms[1] ~= forms[2] then error(("%s is %s, not %s"):format(label, forms[1], forms[2]), 0) end
  local slack = is_rough and math.max(4 * dtypes.facts[got.dtype].epsilon, 1e-13) or 0
  if dtypes.is_float(got.dtype) and got:allclose(wanted, { rtol = slack, atol = slack, equal_nan = true }) then
    return
  end
  error(("%s is\n%s\nand not\n%s"):format(label, got, wanted), 0)
end

local function compare_lists(got, wanted, label, exact)
  if #got ~= #wanted then error(("there are %d of %s, not %d"):format(#got, label, #wanted), 0) end
  for i = 1, #wanted do
    compiled.compare(got[i], wanted[i], label .. " " .. i, exact and i > exact)
  end
end

local function call(f, held, owners, ...)
  owners[#owners + 1] = held
  local results = { pcall(f, ...) }
  return table.remove(results, 1), results, owners
end

--- Runs a program from support.program_source eagerly on the CPU, and compiled on the device under test. Gives the
--- number of calls that raised no error. `note`, if given, gets the explanation of each.
function compiled.check_program(text, exact, note)
  local chunk = assert(load(text, "=program"))
  local plain, plain_held, plain_calls = chunk "cpu"
  local f, held, calls = chunk(device.name)
  local step = tide.compile(f, { dynamic = { 5, 6 } })
  for i = 1, #calls do
    local plain_ok, wanted, plain_owners = call(plain, plain_held, plain_calls[i]())
    local ok, got, owners = call(step, held, calls[i]())
    if ok ~= plain_ok then
      error(("call %d fails only when %s: %s"):format(i, ok and "eager" or "compiled", (ok and wanted or got)[1]), 0)
    end
    if not ok then return i - 1 end -- the plain one has stopped halfway
    compare_lists(got, wanted, "call " .. i .. ": result", exact)
    compare_lists(owners, plain_owners, "call " .. i .. ": memory")
    if device.is_cpu and pcall(tide.zero_, wanted[1]) then -- a result that is a view must be one of the same memory
      got[1]:zero_()
      compare_lists(got, wanted, "after a write to the first result, result", exact)
      compare_lists(owners, plain_owners, "after a write to the first result, memory")
    end
    if note then note(step:explain(select(2, calls[i]()))) end
  end
  return #calls
end

--- The bytes of the results and the memory after a program's first call, compiled.
function compiled.bytes_of(text)
  local f, held, calls = assert(load(text, "=program"))(device.name)
  local ok, results, owners = call(tide.compile(f, { dynamic = { 5, 6 } }), held, calls[1]())
  local bytes = {}
  for i, x in ipairs(ok and table.move(results, 1, #results, #owners + 1, owners) or {}) do
    bytes[i] = x:tobytes()
  end
  return table.concat(bytes)
end

return compiled
