-- The C hosts of scripts/engines and of the manual, run as commands.
local lu = require "luaunit"
local check = require "support.check"
local shell = require "support.shell"

local suite = { cpu_only = true }

local scripts = (arg[0]:match "^(.*)/" or ".") .. "/../scripts/"

local function host(name)
  local path = (shell.tide_command() or ""):gsub("tide$", name or "particles")
  lu.skipIf(not shell.exists(path), "the hosts are not built beside this Lua")
  return path
end

local function height_in(run)
  lu.assertEquals({ run.status, run.errors }, { 0, "" })
  return tonumber(run.output:match "mean height (%S+)")
end

function suite.test_the_manuals_first_frame_prints_what_the_manual_says()
  local promised = shell.read(scripts .. "../docs/embedding.md"):match "It prints `(.-)`"
  lu.assertEquals(shell.run { host "first_frame" }, { status = 0, output = promised .. "\n", errors = "" })
end

function suite.test_the_step_moves_particles_as_plain_lua_does_and_never_allocates()
  local command = host()
  local wanted = height_in(shell.lua { scripts .. "bench/particle_tables.lua", "columns", "60" })
  for _, threads in ipairs { "1", "3" } do
    local run = shell.run { command, scripts .. "engines/particles/swirl.lua", "60", threads }
    check.near(height_in(run), wanted, 1e-4)
    lu.assertStrContains(run.output, "allocator calls in 60 frames: 0 by Tide, 0 by Lua")
  end
end

function suite.test_the_host_counts_what_an_eager_step_allocates()
  local script = shell.write("eager.lua", "local engine = ... return function() return engine.age + 1 end")
  lu.assertStrMatches(shell.run { host(), script, "3" }.output, ".*: [1-9]%d* by Tide, [1-9]%d* by Lua\n")
end

function suite.test_a_saved_script_takes_over_the_same_particles_and_a_broken_one_does_not_end_the_game()
  local path = shell.path "live.lua"
  local function save(source) assert(os.rename(shell.write("draft.lua", "local engine = ... " .. source), path)) end
  save [[return function() if engine.age:add_(1):get(-1) % 10 == 0 then io.stderr:write "first\n" end end]]
  local game = assert(io.popen(("timeout 120 '%s' '%s' 2>&1"):format(host(), path)))
  local function await(text)
    repeat until assert(game:read "l", "the game ended"):find(text)
  end
  await "^first"
  save "return function("
  await "live.lua:1: "
  await "^first"
  save ""
  await "must return a function"
  await "^first"
  save [[return function() require "tide".load "secret.npy" end]]
  await "does not let scripts use files"
  save [[return function() print("second", engine.age:min():item() >= 20) engine.quit() end]]
  await "^second\ttrue"
  lu.assertTrue(game:close())
end

return suite
