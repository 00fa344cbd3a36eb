-- Random programs do the same compiled as eager. TIDE_TEST_PROGRAMS and TIDE_TEST_LARGE_PROGRAMS say how many small
-- and large ones to try, and TIDE_TEST_SEED which is the first.
local lu = require "luaunit"
local tide = require "tide"
local compiled = require "support.compiled"
local device = require "support.device"
local operators = require "support.operators"
local source = require "support.program_source"

local idiv = operators.idiv

local suite = {}

local function setting(name, usual) return math.tointeger(os.getenv(name) or usual) end

local FIRST = setting("TIDE_TEST_SEED", 1)
local SMALL = setting("TIDE_TEST_PROGRAMS", device.scaled(device.trials(3000), 22))
local LARGE = setting("TIDE_TEST_LARGE_PROGRAMS", device.scaled(device.trials(150), 3))

--- Counts the paths through the passes that an explanation shows.
local function note_paths(reached, text, has_variance)
  local function note(path, found) reached[path] = (reached[path] or 0) + (found and 1 or 0) end
  note("blocks", text:find "%d blocks")
  note("block-local temporaries", text:find "each with [1-9]")
  note("several cuts", text:find "cutting %d+ by 1 and")
  note("a column-wise fold in blocks", text:find "\n  %[%(%d+%), %d")
  note("an unrolled axis", text:find "unrolled")
  note("a variance in one pass", not has_variance and text:find "%(moments%)")
  local is_clipped, is_full = false, false
  for size, extent in text:gmatch "(%d+) by (%d+)" do
    is_clipped = is_clipped or tonumber(size) % tonumber(extent) ~= 0
  end
  for ops, loads, stores in text:gmatch "%]:([^;]*); (%d+) in, (%d+) out" do
    is_full = is_full or select(2, ops:gsub(" ", "")) > 60 or tonumber(loads) + tonumber(stores) >= 20
  end
  note("a clipped last block", is_clipped)
  note("a kernel at its limits", is_full)
end

--- Gives how many calls ran to their end.
local function check_programs(count, is_large, reached)
  local calls = 0
  for seed = FIRST, FIRST + count - 1 do
    local text, exact, has_variance = source.write(seed, is_large)
    local note = reached and function(explanation) note_paths(reached, explanation, has_variance) end
    local ok, outcome = pcall(compiled.check_program, text, exact, note)
    if not ok then lu.fail(("seed %d: %s\n%s"):format(seed, outcome, text)) end
    calls = calls + outcome
  end
  return calls
end

function suite.test_small_programs_do_the_same_compiled_as_eager()
  local calls = check_programs(SMALL, false)
  lu.assertTrue(calls >= idiv(SMALL, 2), "most calls raised an error, so little was compared")
end

function suite.test_large_programs_do_the_same_compiled_as_eager()
  local reached = {}
  lu.assertTrue(check_programs(LARGE, true, reached) >= idiv(LARGE, 2), "most calls raised an error")
  -- A GPU's blocks are far larger than these tensors.
  for path, count in pairs(device.is_cpu and LARGE >= 150 and reached or {}) do
    lu.assertTrue(count > 0, "no program reached " .. path)
  end
end

function suite.test_programs_give_the_same_bits_with_1_2_and_7_threads()
  if not device.is_cpu then return lu.skip "only the CPU has a thread count" end
  for seed = FIRST, FIRST + idiv(LARGE, 5) do
    local text, first = source.write(seed, true), nil
    for _, count in ipairs { 1, 2, 7 } do
      tide.set_num_threads(count)
      local bytes = compiled.bytes_of(text)
      first = first or bytes
      lu.assertTrue(bytes == first, ("seed %d differs with %d threads\n%s"):format(seed, count, text))
    end
  end
end

return suite
