-- tide.distributed, in a world of one and under mpirun.
local lu = require "luaunit"
local tide = require "tide"
local cases = require "support.rank_cases"
local check = require "support.check"
local device = require "support.device"
local files = require "support.files"
local mpi = require "support.mpi"
local shell = require "support.shell"

local suite = {}

local PRELUDE = 'tide = require "tide"; dist = tide.distributed; rank = dist.get_rank(); '

local function run(count, code) return mpi.run(count, { "-e", PRELUDE .. code }) end

local function count_of(text, pattern) return select(2, text:gsub(pattern, "")) end

-- ---- The cases of support/rank_cases.lua ----

local EVERY_CASE = [[
  package.path = %q
  require "support.dialect"
  require "support.device".choose(%q)
  for _, group in ipairs { "in_any_world", "among_several" } do
    local cases, names = require "support.rank_cases"[group], {}
    for name in pairs(cases) do names[#names + 1] = name end
    table.sort(names)
    for _, name in ipairs(names) do
      cases[name]()
      io.write(name .. " passed\n"); io.flush()
    end
  end]]

local worlds = {} -- one job of each size runs every case

for _, group in pairs(cases) do
  for name in pairs(group) do
    suite["test_alone_" .. name] = cases.in_any_world[name]
    suite["test_together_" .. name] = function()
      for _, count in ipairs(device.scaled({ 2, 3 }, { 2 })) do
        worlds[count] = worlds[count] or run(count, EVERY_CASE:format(package.path, device.name))
        lu.assertEquals(count_of(worlds[count].output, name .. " passed"), count, worlds[count].errors)
      end
    end
  end
end

if not device.is_cpu then return suite end

-- ---- Starting and ending ----

function suite.test_without_mpirun_it_is_a_world_of_one_that_opens_no_library()
  local alone = shell.lua { launcher = { "TIDE_MPI=/nowhere" }, "-e",
    PRELUDE .. "dist.barrier(); print(rank, dist.get_world_size(), dist.get_local_rank())" }
  lu.assertEquals(alone.output, "1\t1\t1\n", alone.errors)
end

function suite.test_a_launch_that_cannot_be_joined_is_no_world_of_one()
  local function fails(settings, cause)
    local result = shell.lua { launcher = settings, "-e", PRELUDE }
    lu.assertEquals(result.status, 1)
    lu.assertStrContains(result.errors, cause)
  end
  fails({ "OMPI_COMM_WORLD_SIZE=2", "TIDE_MPI=/nowhere" }, "cannot open /nowhere")
  fails({ "OMPI_COMM_WORLD_SIZE=2", "TIDE_MPI=libz.so.1" }, "is not Open MPI")
  fails({ "PMI_SIZE=2" }, "another MPI")
end

function suite.test_ranks_on_one_machine_share_its_cores_unless_told_otherwise()
  local cores = tonumber(shell.lua { "-e", 'print(require "tide".get_num_threads())' }.output)
  local result = mpi.run(2, { "-e", [[
    if os.getenv "OMPI_COMM_WORLD_RANK" == "1" then require "tide".set_num_threads(1001) end ]] .. PRELUDE .. [[
    local all = dist.all_gather { tide.get_num_threads(), dist.get_local_rank() }:to "int64":flatten()
    if rank == 1 then print(table.concat(all:totable(), " ")) end]] })
  lu.assertEquals(result.output, ("%d 1 1001 2\n"):format(math.max(1, math.floor(cores / 2))), result.errors)
  lu.assertEquals(result.status, 0)
end

function suite.test_a_barrier_waits_for_the_last_rank()
  local result = run(2, ([[
    local path = %q
    if rank == 2 then os.execute "sleep 0.1"; io.open(path, "w"):close() end
    dist.barrier()
    assert(io.open(path))]]):format(shell.path "arrived"))
  lu.assertEquals(result.status, 0, result.errors)
end

function suite.test_a_rank_whose_peer_has_finished_gets_an_error()
  local result = run(3, [[
    if rank == 2 then os.exit(0) end
    print(select(2, pcall(dist.barrier)))
    if rank == 1 then dist.all_reduce(tide.ones(2)) end]])
  lu.assertEquals(count_of(result.output, "barrier: rank 2 has already finished"), 2, result.errors)
  lu.assertStrContains(result.errors, "all_reduce: rank 3 has already finished")
  lu.assertEquals(result.status, 1)
end

function suite.test_a_rank_that_fails_ends_the_job_with_its_message()
  for _, others in ipairs { "dist.barrier()", "while true do os.execute 'sleep 1' end" } do
    local result = run(2, 'if rank == 2 then error "the disk is on fire" end ' .. others)
    lu.assertStrContains(result.errors, "the disk is on fire")
    lu.assertEquals(result.status, 1)
  end
end

function suite.test_a_rank_that_fails_halfway_through_a_call_leaves_none_waiting()
  local result = run(2, [[
    local x = tide.ones(3)
    if rank == 2 then tide.sum = function() error "halfway" end end
    assert(not pcall(dist.all_reduce, x))
    print(select(2, pcall(dist.barrier))); io.flush()]])
  lu.assertStrContains(result.output, "an earlier collective failed halfway")
  lu.assertNotEquals(result.status, 0)
  lu.assertNotEquals(result.status, 124)
end

function suite.test_a_tensor_may_have_more_than_2_to_the_31_elements()
  lu.skipIf(device.is_light, "the main run has it")
  lu.skipIf(tide.memory().limit < 6e9, "it needs 4.3 GB")
  local result = run(2, [[
    local x = tide.zeros({ 2 ^ 31 + 5 }, { dtype = "uint8" })
    x[-rank], x[rank] = 7, 9
    dist.all_reduce(x, "max")
    assert(x:get(-1) == 7 and x:get(-2) == 7 and x:get(1) == 9 and x:get(2) == 9 and x:get(-3) == 0)]])
  lu.assertEquals(result.status, 0, result.errors)
end

-- ---- Training ----

--- 257 images leave a last batch of one row, so that a rank has none; 300 leave 44, which three ranks share unevenly.
local function train(ranks, images, prelude)
  local data = io.open "/usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz"
  lu.skipIf(not (data and data:close()), "the Fashion-MNIST data set is not installed")
  files.need "safetensors"
  local folder = shell.path(("%d of %d"):format(ranks, images))
  shell.run { "mkdir", "-p", folder }
  local words = { "-e", prelude or "", files.kept "../scripts/models/fashion_mnist.lua", "--images", tostring(images),
    "--epochs", "2", "--checkpoints", folder }
  local result = ranks > 1 and mpi.run(ranks, words) or shell.lua(words)
  lu.assertEquals(result.status, 0, result.errors)
  return result, folder
end

local function compare_training(ranks, images, prelude, slack)
  local together, folder = train(ranks, images, prelude)
  local alone, wanted_folder = train(1, images, prelude)
  for _, name in ipairs { "/mlp.safetensors", "/cnn.safetensors" } do
    local got = tide.load(folder .. name)
    for key, wanted in pairs(tide.load(wanted_folder .. name)) do
      local gap = (got[key]:to "float64" - wanted):abs()
      check.at_most(gap:mean():item(), slack, name .. " " .. key)
    end
  end
  for _, pattern in ipairs { "epoch %d: loss", "test accuracy", "Sequential", "Training loss" } do
    lu.assertEquals(count_of(together.output, pattern), count_of(alone.output, pattern), pattern)
  end
  lu.assertEquals(count_of(together.errors, "100%%"), 4)
  lu.assertEquals(together.output:match "cnn: test accuracy %S+", assert(alone.output:match "cnn: test accuracy %S+"))
end

function suite.test_two_ranks_train_as_one_process_does_and_resume()
  compare_training(2, 257, nil, 1e-5)
  lu.assertEquals(count_of(train(2, 257).output, "Going on from"), 2)
end

function suite.test_three_ranks_train_as_one_process_does_to_the_digits_of_float64()
  lu.skipIf(device.is_light, "the main run has it")
  compare_training(3, 300, 'require "tide".set_default_dtype "float64"', 1e-12)
end

return suite
