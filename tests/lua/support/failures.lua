-- Makes the Nth of something go wrong in an action, for every N. Each try must give the right result or an error that
-- says why, and leave nothing behind. It is for the suites of tests/hosted.
local lu = require "luaunit"
local host = require "host"
local tide = require "tide"

local failures = {}

-- The ways to fail, with what the error must hold. Only the first two leave Tide free to collect and try again.
local CAUSES = {
  shortage = "memory", -- two allocations in a row, Tide's or Lua's, since each asks again after one
  famine = "memory", -- all of them from there on
  piece = "memory", -- one of Tide's, when it keeps no room to spare
  interrupt = "interrupted", -- which comes at one of those
  driver = "cuda:0", -- a call to the GPU's driver or to one of its libraries
}

-- What custom gradients held is let go when the next is called.
local let_go = tide.custom_gradient(function() end, error)

local function settle()
  collectgarbage()
  let_go()
  collectgarbage()
  tide.empty_cache()
  local bytes, _, faults, blocks_on_gpu = host.accounts()
  return { tensors = tide.memory().tensors, bytes = bytes, faults = faults, blocks_on_gpu = blocks_on_gpu }
end

local function fingerprint(results)
  local parts = {}
  for i = 3, results.n do
    parts[#parts + 1] = tide.is_tensor(results[i]) and results[i]:tobytes() or tostring(results[i])
  end
  return table.concat(parts, ",")
end

local function try(action, how, n)
  tide.seed(1)
  tide.empty_cache()
  local results = table.pack(host.failing(how, n, action))
  return results[1], results[2], results[2] and fingerprint(results) or results[3]
end

local function count_errors(make, how, wanted)
  local errors = 0
  tide.set_auto_collect(how == "shortage" or how == "famine")
  for n = 1, math.huge do
    local action, is_kept = make()
    local happened, ok, got = try(action, how, n)
    if (ok and got ~= wanted) or not (ok or happened and got:find(CAUSES[how])) then
      lu.fail(("with %s %d: %s"):format(how, n, ok and "a wrong result" or got))
    end
    if is_kept and select(3, try(action, how, 0)) ~= wanted then
      lu.fail(("after %s %d, the next call is wrong"):format(how, n))
    end
    lu.assertTrue(tide.is_grad_enabled())
    errors = errors + (ok and 0 or 1)
    if not happened then return errors end
  end
end

--- A sweep counts only if no refusal happened to fall on Lua's own call to a finalizer, which Lua then skips.
local function sweep(make, ways)
  local _, works, wanted = try(make(), "shortage", 0)
  lu.assertTrue(works, wanted)
  for _ = 1, 4 do
    local before, skipped, errors = settle(), host.skipped_finalizers(), 0
    for _, how in ipairs(ways) do
      errors = errors + count_errors(make, how, wanted)
    end
    lu.assertTrue(errors > 0)
    if host.skipped_finalizers() == skipped then return lu.assertEquals(settle(), before) end
  end
  lu.fail "Lua skipped finalizers in every sweep"
end

--- Sweeps in each of the ways that are named.
function failures.sweep(action, ...)
  sweep(function() return action end, { ... })
end

--- The same for `use` on a newly compiled `f`, which must then work when it is used again.
function failures.sweep_compiled(f, use, ...)
  sweep(function()
    local compiled = tide.compile(f)
    return function() return use(compiled) end, true
  end, { ... })
end

return failures
