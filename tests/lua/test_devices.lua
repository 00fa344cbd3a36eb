-- Naming devices, moving tensors between them, and a GPU's memory and random numbers.
local lu = require "luaunit"
local tide = require "tide"
local arrays = require "support.arrays"
local check = require "support.check"
local device = require "support.device"
local dialect = require "support.dialect"
local memory = require "support.memory"
local operators = require "support.operators"
local shell = require "support.shell"

local pow2 = operators.pow2

local suite = {}

local WITHOUT_A_GPU = [[
  local tide = require "tide"
  local available, reason = tide.cuda.is_available()
  assert(available == false and tide.cuda.device_count() == 0)
  print(reason)
  for _, ask in ipairs {
    function() tide.zeros { 2, device = "cuda" } end,
    function() tide.ones(2):to "cuda" end,
    function() tide.memory "cuda" end,
    function() tide.cuda.device_name() end,
  } do
    local ok, message = pcall(ask)
    assert(not ok and message:find("cuda:0 is not available: " .. reason, 1, true), message)
  end
  assert(tide.ones(2):sum():item() == 2)]]

--- Runs the script above with one setting changed, and gives the reason that it printed.
local function reason_with(setting)
  local words = { "env", setting, shell.lua_command(), "-e", WITHOUT_A_GPU }
  local child = shell.run(words)
  lu.assertEquals(child.status, 0, child.errors)
  return child.output
end

function suite.test_a_driver_that_does_not_load_is_the_reason_and_the_cpu_still_works()
  for _, path in ipairs { shell.path "missing.so", shell.write("text.so", "not a library") } do
    local reason = reason_with("TIDE_CUDA_DRIVER=" .. path)
    lu.assertStrContains(reason, "no NVIDIA driver was found")
    lu.assertStrContains(reason, path)
  end
end

function suite.test_a_library_that_is_no_driver_is_the_reason()
  lu.assertStrContains(reason_with "TIDE_CUDA_DRIVER=libm.so.6", "the NVIDIA driver has no cu")
end

function suite.test_a_malformed_device_name_is_an_error_that_lists_the_names()
  for _, name in ipairs { "gpu", "CUDA", "cuda:", "cuda:-1", "cuda:0x", "cuda:99999999999", "cpu:0" } do
    check.fails(function() tide.zeros { 1, device = name } end, "unknown device '" .. name, "'cuda:N'")
  end
end

if device.is_cpu then return suite end

local GPU, MB = device.name, pow2(20)

local function other_gpu()
  if tide.cuda.device_count() < 2 then lu.skip "it needs two GPUs" end
  return GPU == "cuda:0" and "cuda:1" or "cuda:0"
end

local function check_on(name, x, data, dtype)
  lu.assertEquals(x.device, name)
  check.tensor(x, data, dtype)
end

local function grid(name) return tide.tensor({ { 1, 2, 3 }, { 4, 5, 6 } }, { device = name }) end

function suite.test_a_compiler_that_does_not_load_is_the_reason()
  lu.assertStrContains(reason_with("TIDE_NVRTC=" .. shell.path "missing.so"), "TIDE_NVRTC names a library")
  lu.assertStrContains(reason_with "TIDE_NVRTC=libm.so.6", "NVRTC has no nvrtc")
end

local SIMULATOR = (os.getenv "TIDE_CUDA_DRIVER" or ""):match ".*libtide_simulator.*"

function suite.test_a_driver_that_is_a_stub_or_sees_no_gpu_is_the_reason()
  lu.skipIf(not SIMULATOR, "only the simulator can be told to fail")
  lu.assertStrContains(reason_with "TIDE_SIMULATOR_FAIL=cuInit:1:34", "the CUDA toolkit's stub")
  lu.assertStrContains(reason_with "TIDE_SIMULATOR_DEVICES=0", "sees no GPU")
end

function suite.test_the_compiler_is_looked_for_in_the_toolkits_folders()
  lu.skipIf(not SIMULATOR, "the real one may be found elsewhere first")
  for variable, file in pairs { CUDA_HOME = "lib64/libnvrtc.so.13", CUDA_PATH = "lib/libnvrtc.so.13" } do
    local path = shell.path(variable .. "/" .. file)
    shell.run { "sh", "-c", 'mkdir -p "${1%/*}" && ln -s "$0" "$1"', shell.absolute(SIMULATOR), path }
    local child = shell.lua {
      "-e", "print(require 'tide'.cuda.is_available())",
      launcher = { "TIDE_NVRTC=", "CUDA_HOME=", variable .. "=" .. shell.path(variable) },
    }
    lu.assertEquals(child, { status = 0, output = "true\n", errors = "" })
  end
end

function suite.test_gpus_are_numbered_from_0_and_one_past_the_last_is_an_error()
  local count = tide.cuda.device_count()
  lu.assertEquals({ tide.cuda.is_available() }, { true })
  lu.assertEquals(tide.empty({ 1, device = "cuda" }).device, "cuda:0")
  lu.assertEquals(tide.empty({ 1, device = "cuda:" .. count - 1 }).device, "cuda:" .. count - 1)
  lu.assertStrMatches(tide.cuda.device_name(), "%w.*")
  check.fails(function() tide.empty { 1, device = "cuda:" .. count } end, "the last device is cuda:" .. count - 1)
  check.fails(function() tide.cuda.device_name(count) end, "there is no cuda:" .. count)
end

-- Views of grid(), each with what it holds.
local VIEWS = {
  { function(x) return x end, { { 1, 2, 3 }, { 4, 5, 6 } } },
  { function(x) return x.T end, { { 1, 4 }, { 2, 5 }, { 3, 6 } } },
  { function(x) return x[{ {}, 2 }] end, { 2, 5 } },
  { function(x) return x[2] end, { 4, 5, 6 } },
  { function(x) return x[2][3] end, 6 },
  { function(x) return x[{ {}, { 2, 1 } }] end, { {}, {} } },
}

local function check_moves(from, to)
  for _, case in ipairs(VIEWS) do
    local view, data = case[1], case[2]
    check_on(to, view(grid(from)):to(to), data, "float32")
    local got, wanted = tide.zeros { 2, 3, device = to }, tide.zeros(2, 3)
    view(got):copy_(view(grid(from)))
    view(wanted):copy_(view(grid "cpu"))
    check_on(to, got, wanted:totable())
  end
  check_on(to, grid(from)[1]:expand(2, 3):to(to), { { 1, 2, 3 }, { 1, 2, 3 } })
  local converted = tide.zeros { 2, 3, dtype = "int16", device = to }
  check_on(to, converted:copy_(grid(from)[2]), { { 4, 5, 6 }, { 4, 5, 6 } }, "int16")
end

function suite.test_to_and_copy_take_any_view_to_the_gpu() check_moves("cpu", GPU) end

function suite.test_to_and_copy_take_any_view_to_the_cpu() check_moves(GPU, "cpu") end

function suite.test_to_and_copy_take_any_view_to_another_gpu() check_moves(GPU, other_gpu()) end

function suite.test_a_copy_between_gpus_that_goes_in_pieces_arrives_whole()
  local x = tide.range(2 * MB + 3)
  lu.assertTrue(x:to(GPU):to(other_gpu()):to("cpu"):equal(x))
end

function suite.test_to_shares_elements_only_when_the_device_stays()
  local here = grid "cpu"
  local there = here:to(GPU)
  here:set(1, 1, 7)
  there:to(GPU):set(1, 2, 8)
  there:to("cpu"):set(1, 3, 9)
  check.tensor(there[1], { 1, 8, 3 })
end

function suite.test_lists_bytes_and_files_are_read_onto_the_gpu()
  check_on(GPU, device.tensor(2.5), 2.5)
  check_on(GPU, device.tensor { {}, {} }, { {}, {} })
  check_on(GPU, device.tensor(grid("cpu").T, "int8"), { { 1, 4 }, { 2, 5 }, { 3, 6 } }, "int8")
  check_on(GPU, tide.frombytes("\1\2\3\4", "uint8", { 2, 2 }, device.options()), { { 1, 2 }, { 3, 4 } }, "uint8")
  check_on(GPU, tide.frombytes("\7", "uint8", {}, device.options()), 7)
  check_on(GPU, tide.frombytes("", "uint8", { 0 }, device.options()), {})
  local path = shell.write("small.idx", string.pack(">I2BBI4I4", 0, 8, 2, 1, 3) .. "\1\2\255")
  check_on(GPU, tide.load(path, device.options()), { { 1, 2, 255 } }, "uint8")
end

local function check_no_mixing(first, second)
  local a, b = grid(first), grid(second)
  check.fails(function() return a + b end, "add", first, second, "to(device)")
  check.fails(function() a:add_(b) end, first, second)
  check.fails(function() tide.add(a, a, { out = b }) end, first, second)
  check.fails(function() a:sum { 1, out = b[1] } end, first, second)
  check.fails(function() tide.where(a:gt(2), b, 0) end, "where", first, second)
  check.fails(function() tide.cat { a, b } end, "cat", first, second)
  check.fails(function() tide.stack { a, b } end, "stack", first, second)
  lu.assertEquals({ a:totable(), b:totable() }, { VIEWS[1][2], VIEWS[1][2] })
end

function suite.test_mixing_the_cpu_with_a_gpu_is_an_error_that_names_both()
  check_no_mixing("cpu", GPU)
  check_no_mixing(GPU, "cpu")
  check.fails(function() return grid "cpu" + device.tensor(1) end, "cpu", GPU)
  check.fails(function() return grid(GPU) + tide.ones(1) end, "cpu", GPU)
end

function suite.test_mixing_two_gpus_is_an_error_that_names_both() check_no_mixing(GPU, other_gpu()) end

function suite.test_lists_and_0_d_cpu_tensors_go_anywhere()
  local x = grid(GPU)[1]
  check_on(GPU, x - tide.tensor(1), { 0, 1, 2 })
  check_on(GPU, grid("cpu")[2][3] - x, { 5, 4, 3 })
  check_on(GPU, { 10, 20, 30 } - x, { 9, 18, 27 })
  check_on(GPU, tide.where({ true, false, true }, x, tide.tensor(9)), { 1, 9, 3 })
  check_on(GPU, x:copy_ { 7, 8, 9 }, { 7, 8, 9 })
end

function suite.test_joining_and_the_like_makers_stay_on_the_device()
  local x = grid(GPU)
  check_on(GPU, tide.cat { x[1], x[2][{ { 2, 1 } }], x[{ {}, 1 }] }, { 1, 2, 3, 1, 4 })
  check_on(GPU, tide.stack({ x[1], x[2] }, 2), { { 1, 4 }, { 2, 5 }, { 3, 6 } })
  check_on(GPU, tide.full_like(x[1], 7), { 7, 7, 7 })
  for _, maker in ipairs { "zeros_like", "ones_like", "empty_like", "rand_like", "randn_like" } do
    lu.assertEquals(tide[maker](x).device, GPU, maker)
    lu.assertEquals(tide[maker](x, { device = "cpu" }).device, "cpu", maker)
    lu.assertEquals(tide[maker](grid "cpu", device.options()).device, GPU, maker)
  end
end

function suite.test_elements_are_read_and_written_in_order_with_the_kernels_around_them()
  local x = grid(GPU):mul_(10)
  x.T:set(3, 1, -1)
  x:mul_(2)
  lu.assertEquals({ x:get(1, 3), x.T:get(1, 2), x[2][2]:item() }, { -2, 80, 100 })
  lu.assertEquals(x[{ {}, 1 }]:tobytes(), string.pack("ff", 20, 80))
end

function suite.test_printing_differs_from_the_cpus_only_in_the_device()
  local large = tide.range(3000):reshape(50, 60)
  for _, view in ipairs { VIEWS[1][1], VIEWS[2][1], VIEWS[5][1], VIEWS[6][1] } do
    lu.assertEquals(tostring(view(large:to(GPU))), (tostring(view(large)):gsub("cpu", GPU)))
  end
end

function suite.test_each_device_counts_its_own_memory()
  local before, on_cpu = memory.live(), tide.memory().live
  local x = device.empty { MB }
  lu.assertEquals({ memory.live() - before, tide.memory().live }, { 4 * MB, on_cpu })
  lu.assertEquals(memory.peak_of(function() device.empty({ MB }, "int16"):free() end), 2 * MB)
  x:free()
  lu.assertEquals(tide.memory(GPU).live, before)
end

function suite.test_garbage_is_reclaimed_before_the_gpus_limit_is_an_error()
  tide.set_memory_limit(memory.live() + 9 * MB, GPU)
  for _ = 1, 20 do
    device.empty { MB }
  end
  local held, here = { device.empty { MB }, device.empty { MB } }, tide.empty(3 * MB)
  check.fails(function() here:to(GPU) end, "out of memory on " .. GPU, "limit")
  check.fails(function() tide.empty { MB, device = GPU } end, "out of memory on " .. GPU, "limit")
  held[1]:free()
  lu.assertEquals(device.empty({ MB }).shape, { MB })
end

function suite.test_freed_memory_is_kept_past_a_wait_until_the_cache_is_emptied()
  device.empty({ 128 * MB }, "uint8"):free()
  memory.live()
  tide.synchronize(GPU)
  local cached = tide.memory(GPU).cached
  check.at_most(128 * MB, cached)
  tide.empty_cache(GPU)
  -- A real pool keeps the whole of any 32 MB block that a live tensor has a part of.
  check.at_most(tide.memory(GPU).cached, cached - 64 * MB)
end

for _, mode in ipairs { "incremental", "generational" } do
  suite[("test_dropped_gpu_temporaries_stay_bounded_in_%s_mode"):format(mode)] = function()
    dialect.set_collector_mode(mode)
    local ballast = arrays.list(100000, function() return {} end) -- so that Lua alone would not collect in time
    local peak = memory.peak_of(function()
      for _ = 1, 150 do
        device.empty { MB }
      end
    end)
    check.at_most(peak, 256 * MB, "the peak beside " .. #ballast .. " tables")
  end
end

--- Two draws in a row from one seed, so that the stream must also advance alike.
local function check_draws(draw, slack)
  local function elements(name)
    tide.seed(42)
    local first, second = draw(name), draw(name)
    lu.assertEquals(first.device, name)
    return arrays.elements(tide.stack { first:to "cpu", second:to "cpu" })
  end
  check.lists(elements(GPU), elements "cpu", slack)
end

function suite.test_one_seed_gives_the_cpus_uniform_values_and_integers()
  for _, dtype in ipairs { "float16", "float32", "float64" } do
    check_draws(function(name) return tide.rand { 1001, dtype = dtype, device = name } end)
  end
  check_draws(function(name) return tide.empty({ 9, 7, device = name }).T:uniform_(-3, 5) end)
  check_draws(function(name) return tide.randint(-5, pow2(40), { 1001, device = name }) end)
  check_draws(function(name) return tide.randperm(301, { device = name }) end)
end

function suite.test_one_seed_gives_the_cpus_draws_from_weights()
  local weights = tide.linspace(0, 1, 300):reshape(3, 100)
  check_draws(function(name) return tide.bernoulli(weights:to(name)) end)
  for _, replacement in ipairs { false, true } do
    check_draws(function(name) return tide.multinomial(weights:to(name), 20, { replacement = replacement }) end)
  end
end

function suite.test_one_seed_gives_the_cpus_normal_values_to_rounding()
  check_draws(function(name) return tide.randn { 1001, device = name } end, 1e-5)
  check_draws(function(name) return tide.randn { 1001, dtype = "float64", device = name } end, 1e-13)
end

return suite
