-- Jobs. Nothing here is timed: with no time, each advance does one stretch of work, so their count shows the pauses.
local lu = require "luaunit"
local tide = require "tide"
local check = require "support.check"
local device = require "support.device"
local dialect = require "support.dialect"
local memory = require "support.memory"

local F = tide.nn.functional
local suite = {}

local function finish(job)
  local frames = 1
  while not job:advance(0) do
    frames = frames + 1
  end
  return frames
end

local function begin(step, ...)
  local job = step:start(...)
  for _ = 1, device.scaled(5, 1) do
    lu.assertFalse(job:advance(0))
  end
  return job
end

local function long_vector() return device.rand { device.scaled(300000, 100) } end
local function wave(x) return x:sin() * 2 + 1 end

local function with_threads(count, action)
  local before = tide.get_num_threads()
  tide.set_num_threads(count)
  action()
  tide.set_num_threads(before)
end

-- Every family of kernel

local function gradient_of(action)
  return function(x, w)
    local slopes = tide.grad(function(both) return action(both[1], both[2]):square():sum() end) { x, w }
    return slopes[1], slopes[2]
  end
end

local function conv_3(x, w) return F.conv2d(x, w, nil, { padding = 1 }) end
local function conv_strided(x, w) return F.conv2d(x, w, nil, { stride = 2 }) end
local function places(x) return (x * 999):floor():to "int64" + 1 end

--- A function, and the shapes of its arguments.
local FAMILIES = {
  map = { wave, { 300000 } },
  transposing_map = { function(x) return x.T + x end, { 1000, 1000 } },
  whole_fold = { function(x) return x:sin():var() end, { 300000 } },
  fold_down = { function(x) return x:exp():sum(1) end, { 3000, 100 } },
  fold_across = { function(x) return x:exp():argmax(2) end, { 3000, 100 } },
  group = { function(x) return F.layer_norm(x, { 500 }) end, { 1000, 500 } },
  softmax = { function(x) return x:softmax(2) end, { 1000, 500 } },
  product = { tide.matmul, { 300, 300 }, { 300, 300 } },
  symmetric_product = { function(x) return x:matmul(x.T) end, { 400, 200 } },
  deep_product = { tide.matmul, { 8, 200000 }, { 200000, 8 } },
  tiny_product = { tide.matmul, { 200000, 3 }, { 3, 3 } },
  product_by_a_vector = { tide.matmul, { 2000, 1000 }, { 1000 } },
  winograd = { conv_3, { 1, 32, 64, 64 }, { 32, 32, 3, 3 } },
  convolution = { conv_strided, { 1, 16, 80, 80 }, { 32, 16, 7, 7 } },
  convolution_gradients = { gradient_of(conv_strided), { 2, 16, 40, 40 }, { 32, 16, 4, 4 } },
  pooling = { function(x) return F.max_pool2d(x, 2) end, { 4, 16, 128, 128 } },
  long_sort = { function(x) return x:sort() end, { 100000 } },
  short_sorts = { function(x) return x:sort() end, { 2000, 50 } },
  topk = { function(x) return x:topk(5) end, { 300000 } },
  long_scan = { function(x) return x:cumsum(1) end, { 1000000 } },
  scan_down = { function(x) return x:cumprod(1) end, { 5000, 100 } },
  gather = { function(x, at) return x[places(at)] end, { 1000, 64 }, { 10000 } },
  scatter = { function(x, at, rows) return x:index_add(1, places(at), rows) end, { 1000, 64 }, { 9000 }, { 9000, 64 } },
  search = { function(x, values) return x:cumsum(1):searchsorted(values) end, { 1000 }, { 100000 } },
  small_systems = { tide.linalg.solve, { 3000, 4, 4 }, { 3000, 4, 1 } },
  large_systems = { tide.linalg.inv, { 40, 20, 20 } },
  draws = { function(x) return x + tide.randn(x:sym_shape(), { device = x.device }) end, { 200000 } },
}

local function arguments_of(family)
  local arguments = {}
  for i = 2, #family do
    local shape = {}
    for dim, size in ipairs(family[i]) do
      shape[dim] = (device.is_cpu or size < 20) and size or size == 500 and 500 or 20
    end
    arguments[i - 1] = device.rand(shape)
  end
  return arguments
end

local function bytes_of(...)
  local bytes = {}
  for i, x in ipairs { ... } do
    bytes[i] = x:tobytes()
  end
  return table.concat(bytes)
end

local ON_A_DEVICE = { map = true, whole_fold = true, product = true, long_sort = true, long_scan = true, draws = true }

for name, family in pairs(FAMILIES) do
  suite[("test_a_%s_job_pauses_and_gives_the_bits_of_one_call"):format(name)] = (device.is_cpu or ON_A_DEVICE[name]) and
    function()
      local step, arguments = tide.compile(family[1]), arguments_of(family)
      tide.seed(5)
      local wanted = bytes_of(step(table.unpack(arguments)))
      local live = memory.live()
      for threads = 1, device.scaled(3, 1), 2 do
        with_threads(threads, function()
          tide.seed(5)
          local job = step:start(table.unpack(arguments))
          local frames = finish(job)
          lu.assertTrue(frames > device.scaled(25, 1), frames .. " frames")
          lu.assertTrue(bytes_of(job:result()) == wanted)
          for share = 1, 2 do
            job = step:start(table.unpack(arguments))
            for _ = 1, share * frames / 4 do
              job:advance(0)
            end
            job:cancel()
          end
        end)
      end
      lu.assertEquals(memory.live(), live)
    end or nil
end

-- Results

function suite.test_results_have_the_form_of_a_calls_and_can_be_taken_twice()
  local x = device.tensor { 1, 2, 3 }
  local step = tide.compile(function(a, k) return a, { twice = a * 2, count = a:sym_size(1) * k }, "done" end,
    { dynamic = { 2 } })
  local job = step:start(x, 10)
  step(device.ones { 7 }, 1)
  lu.assertTrue(job:advance(math.huge))
  lu.assertTrue(job:advance(0))
  job:cancel()
  for _ = 1, 2 do
    local same, named, word = job:result()
    lu.assertIs(same, x)
    check.tensor(named.twice, { 2, 4, 6 })
    lu.assertEquals({ named.count, word, tostring(job) }, { 30, "done", "job (done)" })
    named.twice:free()
  end
end

function suite.test_jobs_and_calls_of_one_function_take_turns()
  local step = tide.compile(function(x, gain) return (wave(x) * gain):cumsum(1) end, { dynamic = { 2 } })
  local x = long_vector()
  local jobs = { begin(step, x, 2), begin(step, x, 3) }
  local wanted = { step(x, 2), step(x, 3) }
  step:reset()
  repeat
    local first, second = jobs[1]:advance(0), jobs[2]:advance(0)
  until first and second
  lu.assertTrue(jobs[1]:result():equal(wanted[1]) and jobs[2]:result():equal(wanted[2]))
end

function suite.test_a_job_outlives_its_function_its_arguments_and_changes_of_settings()
  local x = long_vector()
  local wanted = tide.compile(wave)(x)
  local job = begin(tide.compile(wave), x)
  x:free()
  memory.live()
  tide.empty_cache()
  tide.set_default_dtype "float64"
  for threads = 1, 4 do
    with_threads(threads, function() job:advance(0) end)
  end
  coroutine.wrap(finish)(job)
  tide.set_default_dtype "float32"
  lu.assertTrue(job:result():equal(wanted))
end

function suite.test_a_job_takes_its_random_numbers_as_it_starts()
  local step = tide.compile(function() return device.rand { 50 } end)
  tide.seed(3)
  local first, second = device.rand { 50 }, device.rand { 50 }
  tide.seed(3)
  local job = step:start()
  lu.assertTrue(device.rand { 50 }:equal(second))
  finish(job)
  lu.assertTrue(job:result():equal(first))
end

function suite.test_a_job_gives_gradients_once_it_is_done()
  local weight = device.tensor({ 1, 2 }, { requires_grad = true })
  local job = tide.compile(function(x) (weight * x):square():sum():backward() end):start(device.tensor { 3, 4 })
  job:advance(0)
  lu.assertNil(weight.grad)
  finish(job)
  check.tensor(weight.grad, { 18, 64 })
end

-- Inputs

local WRITES = {
  function(x) x:add_(1) end,
  function(x) x:zero_() end,
  function(x) x:set(1, 0) end,
  function(x) x[{ { 1, 2 } }] = 0 end,
  function(x) x[x:gt(0.5)] = 0 end,
  function(x) x:narrow(1, 2, 1):copy_(3) end,
  function(x) x:uniform_() end,
  function(x) tide.add(x, 1, { out = x }) end,
  function(x) x:index_add_(1, { 1 }, { 1 }) end,
  function(x) tide.compile(function() x:mul_(2) end)() end,
  function(x) tide.compile(function(a) a:mul_(2) end):start(x) end,
}

local READS = {
  function(x) x:sum() end,
  function(x) check.use(x + 1) end,
  function(x) x:get(1) end,
  function(x) x:totable() end,
  function(x) x:tobytes() end,
  function(x) x:clone() end,
  function(x) x:narrow(1, 1, 4):reshape(2, 2).T:flatten() end,
  function(x) tide.cat { x, x } end,
  function(x) tide.encode(x, "npy") end,
  function(x) tide.compile(wave)(x) end,
}

function suite.test_writing_an_input_is_an_error_until_the_job_ends()
  local x, held = long_vector(), long_vector()
  local step = tide.compile(function(a) return wave(a) + held end)
  local wanted, job = step(x), begin(step, x)
  for _, write in ipairs(WRITES) do
    check.fails_on(x, write, "input of an unfinished job")
    check.fails_on(held, write, "input of an unfinished job")
  end
  for _, read in ipairs(READS) do
    read(x)
  end
  finish(job)
  lu.assertTrue(job:result():equal(wanted))
  check.tensor(x:zero_():sum() + held:zero_():sum(), 0)
end

function suite.test_reading_what_a_job_writes_is_an_error_until_it_ends()
  local x = long_vector()
  local wanted = tide.compile(wave)(x)
  local job = begin(tide.compile(function(a) a:copy_(wave(a)) end), x)
  for _, read in ipairs(READS) do
    check.fails_on(x, read, "unfinished job is writing")
  end
  lu.assertStrContains(select(2, pcall(tostring, x)), "unfinished job is writing")
  finish(job)
  lu.assertTrue(x:equal(wanted))
end

function suite.test_a_jobs_write_spoils_a_backward_pass_that_needs_the_tensor()
  local weight, x = device.tensor({ 1, 2 }, { requires_grad = true }), device.tensor { 3, 4 }
  local loss = (weight * x):sum()
  finish(tide.compile(function(a) a:add_(1) end):start(x))
  check.fails(function() loss:backward() end, "in place")
end

-- Ending early

function suite.test_a_job_that_is_dropped_lets_go_of_its_inputs_and_its_memory()
  local x, step = long_vector(), tide.compile(function(a) return wave(a):sort() end)
  local live = memory.live()
  coroutine.wrap(function() begin(step, x) end)()
  lu.assertEquals(memory.live(), live)
  check.tensor(x:zero_():sum(), 0)
end

function suite.test_closing_a_job_cancels_it()
  dialect.needs_5_4 "<close>"
  local x = long_vector()
  local job = begin(tide.compile(wave), x)
  load "local job <close> = ..." (job)
  check.tensor(x:zero_():sum(), 0)
  check.fails(function() job:advance(1) end, "advance", "closed")
end

function suite.test_a_job_that_fails_says_why_each_time_and_lets_go()
  lu.skipIf(not device.is_cpu, "a GPU reports a bad index at the next read")
  local x = tide.ones(3)
  local job = tide.compile(function(a, index) return a[index] end):start(x, tide.tensor({ 1, 4 }, { dtype = "int64" }))
  check.fails(function() job:advance(math.huge) end, "advance", "4", "out of")
  check.fails(function() job:result() end, "result", "4", "out of")
  lu.assertEquals(tostring(job), "job (failed)")
  check.tensor(x:zero_(), { 0, 0, 0 })
end

function suite.test_misuse_is_an_error()
  local x, step = long_vector(), tide.compile(tide.add)
  local job = step:start(x, x)
  check.fails(function() job:result() end, "result", "not done")
  check.fails(function() job:advance() end, "advance", "number of seconds")
  check.fails(function() job:advance(0 / 0) end, "advance", "NaN")
  check.fails(function() job.advance(1) end, "advance", "colon")
  check.fails(function() job:results() end, "did you mean 'result'")
  check.fails(function() step:start(x, device.ones { 2 }) end, "start", "broadcastable")
  check.fails(function() tide.compile(function() job:advance(1) end)() end, "advance", "being traced")
  check.fails(function() tide.compile(function() step:start(x, x) end)() end, "start", "being traced")
  check.fails(function() step:start(device.ones({ 2 }, { requires_grad = true }), 1) end, "start", "op by op")
  job:cancel()
  job:cancel()
  check.fails(function() job:advance(1) end, "advance", "cancelled")
  check.fails(function() job:result() end, "result", "cancelled")
end

function suite.test_an_unknown_method_is_an_error_that_names_the_job()
  local job = tide.compile(wave):start(device.ones { 1 })
  check.fails(function() job:advanse(1) end, "job", "did you mean 'advance'?")
  job:cancel()
end

return suite
