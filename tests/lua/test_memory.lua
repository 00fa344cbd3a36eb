-- What ops allocate, and how the collector keeps up with dead tensors.
local lu = require "luaunit"
local tide = require "tide"
local arrays = require "support.arrays"
local check = require "support.check"
local dialect = require "support.dialect"
local memory = require "support.memory"
local operators = require "support.operators"
local shell = require "support.shell"

local idiv, pow2 = operators.idiv, operators.pow2

local suite = { cpu_only = true }

local MB = pow2(20)
local SPARE = 64 * pow2(10) -- room for scratch tiles, far below the size of any operand here

local function square() return tide.ones(1024, 1024) end

function suite.test_where_and_binary_ops_allocate_only_their_result()
  local column, row, x = tide.ones(1024, 1), tide.ones(1024), square()
  local mask, bytes = column:gt(0), x:to "uint8"
  local actions = {
    function() return tide.where(mask, row, column) end,
    function() return tide.where(mask, bytes, x.T) end,
    function() return tide.where(mask, 0, x) end,
    function() return column + row end,
    function() return x.T * bytes end,
    function() return row:atan2(column) end,
  }
  for i, action in ipairs(actions) do
    check.at_most(math.abs(memory.peak_of(action) - 4 * MB), SPARE, "the excess of case " .. i)
  end
end

function suite.test_writing_in_place_allocates_nothing_of_the_operands_size()
  local x, y, row = square(), square(), tide.ones(1024)
  local mask = row:gt(0)
  local peak = memory.peak_of(function()
    tide.where_(mask, x, row)
    x:where_(mask, y.T):add_(row):mul_(x)
    tide.sub(x, y, { out = x })
  end)
  check.at_most(peak, SPARE)
end

function suite.test_var_allocates_nothing_of_the_inputs_size()
  local x = tide.ones(128, 128, 128)
  for _, input in ipairs { x, x.T, x:to "uint8", x:to "float16" } do
    for _, dims in ipairs { { 1, 2, 3 }, { 1 }, { 2 }, { 3 }, { 1, 3 } } do
      check.at_most(memory.peak_of(function() input:var(dims) end), idiv(MB, 2), "the peak over " .. arrays.text(dims))
    end
  end
end

function suite.test_views_allocate_no_elements()
  local x = square()
  check.at_most(memory.peak_of(function() tide.broadcast_tensors(x.T[{ { 1, 9 } }], x[1]:reshape(1, 1, -1)) end), 0)
end

function suite.test_tables_that_die_old_are_collected_while_tensors_drive_the_collector()
  local child = shell.lua { "-e", [[
    local tide, ring, most = require "tide", {}, 0
    for i = 1, 20000 do
      ring[i % 40] = { ("x"):rep(500) .. i }
      tide.empty(100000)
      most = math.max(most, collectgarbage "count")
    end
    print(most)]] }
  check.at_most(tonumber(child.output), 2000, "the kilobytes of Lua's heap")
end

local CHURN = [[
  local tide = require "tide"
  if not jit then collectgarbage(%q) end
  local ballast, x = {}, tide.ones(2 ^ 20)
  for i = 1, %d do ballast[i] = {} end
  for _ = 1, 3000 do local _ = x + 1 end
  local status = io.open "/proc/self/status"
  local mode = jit and "incremental" or collectgarbage "incremental"
  print(tide.memory().peak, mode, status and status:read("a"):match "VmHWM:%%s*(%%d+)")]]

for _, mode in ipairs { "incremental", "generational" } do
  suite[("test_3000_dropped_temporaries_of_4_mb_stay_under_256_mb_in_%s_mode"):format(mode)] = function()
    if mode == "generational" then dialect.needs_5_4 "generational mode" end
    local child = shell.lua { "-e", CHURN:format(mode, 100000) }
    lu.assertEquals(child.status, 0, child.errors)
    local peak, final_mode, resident = child.output:match "(%d+)\t(%a+)\t(%w+)"
    check.at_most(tonumber(peak), 256 * MB, "the peak")
    lu.assertEquals(final_mode, mode)
    -- A sanitizer's shadow memory and quarantine count as resident.
    if os.getenv "TIDE_TEST_SANITIZED" ~= "1" and resident ~= "nil" then
      check.at_most(tonumber(resident) * 1024, 256 * MB, "the resident peak")
    end
  end

  suite[("test_tensors_that_die_old_are_collected_too_in_%s_mode"):format(mode)] = function()
    if mode == "generational" then dialect.needs_5_4 "generational mode" end
    dialect.set_collector_mode(mode)
    local ring = {}
    local peak = memory.peak_of(function()
      for i = 1, 400 do
        ring[i % 8 + 1] = tide.empty(MB)
      end
    end)
    lu.assertEquals(#ring, 8)
    check.at_most(peak, 256 * MB)
  end
end

function suite.test_the_collector_is_left_alone_when_asked()
  dialect.set_collector_mode "incremental" -- where twenty handles are too few for Lua to start a cycle of its own
  tide.set_auto_collect(false)
  local peak = memory.peak_of(function()
    for _ = 1, 20 do
      tide.empty(MB)
    end
  end)
  lu.assertEquals(peak, 80 * MB)
end

function suite.test_a_stopped_collector_stays_stopped()
  collectgarbage "stop"
  for _ = 1, 20 do
    tide.empty(MB)
  end
  lu.assertFalse(collectgarbage "isrunning")
end

function suite.test_garbage_is_reclaimed_before_the_limit_is_an_error()
  tide.set_memory_limit(memory.live() + 9 * MB)
  for _ = 1, 50 do
    tide.empty(MB)
  end
  local held = { tide.empty(MB), tide.empty(MB) }
  check.fails(function() tide.empty(MB) end, "empty", "out of memory")
  held[1]:free()
  lu.assertEquals(tide.empty(MB).shape, { MB })
end

function suite.test_freed_memory_is_reused_until_the_cache_is_emptied()
  square():free()
  local before = tide.memory().system_allocations
  square():free()
  lu.assertEquals(tide.memory().system_allocations, before)
  check.at_most(4 * MB, tide.memory().cached)
  memory.live()
  tide.empty_cache()
  lu.assertEquals(tide.memory().cached, 0)
end

function suite.test_only_the_bytes_in_use_are_resident_and_emptying_the_cache_returns_them()
  local result = shell.lua { "-e", [[
    local tide, kept = require "tide", {}
    local function resident()
      local status = io.open "/proc/self/status"
      return status and tonumber(status:read "*a":match "RssAnon:%s*(%d+)") or 0
    end
    tide.set_num_threads(1)
    tide.ones(2 ^ 18):free()
    tide.empty_cache()
    local start = resident()
    for i = 1, 8 do kept[i], kept[8 + i] = tide.ones(2 ^ 21 + 2 ^ 16), tide.ones(2 ^ 18) end
    local full, _ = resident(), tide.ones(2 ^ 17)
    for _, x in ipairs(kept) do x:free() end
    tide.empty_cache()
    print(start, full - start, resident() - start)]] }
  local start, full, left = assert(load("return " .. result.output:gsub("\t", ",")))()
  lu.skipIf(start == 0 or start > 4096, "the system does not say what is resident, or the process is instrumented")
  check.at_most(full, 1.05 * 74 * 1024, "KiB for 74 MiB of tensors")
  check.at_most(left, 1024, "KiB that are left")
end

function suite.test_outgrown_scratch_leaves_the_cache()
  tide.set_num_threads(2)
  local function cached_after(...)
    local x, weight = tide.ones(1, 256, 14, 14), tide.ones(256, 256, 3, 3)
    memory.live()
    tide.empty_cache()
    for _, channels in ipairs { ... } do
      tide.conv2d(x:narrow(2, 1, channels), weight:narrow(2, 1, channels), nil, { padding = 1 }):free()
    end
    return tide.memory().cached
  end
  check.at_most(cached_after(64, 128, 192, 256), cached_after(256) + SPARE, "the cache")
end

return suite
