-- The inputs that are not Lua: %time, %timeit, %profile, %who, ?name and !command.
local tide = require "tide"
local chunks = require "tide.private.repl.chunks"
local native = require "tide.private.native"
local output = require "tide.private.repl.output"
local text = require "tide.private.text"

local commands = {}

local USUAL_RUNS, SECONDS_A_RUN = 7, 0.1

---Each takes the rest of the input, and gives what `commands.prepare` does.
commands.NAMES = {}

---A GPU has only been given its work when a call returns.
local function now()
  tide.synchronize()
  return tide.clock()
end

local function with_chunk(name, source, action)
  if not source:find "%S" then return nil, ("%s takes some code, as in %s x:sum()"):format(name, name) end
  local chunk, problem, is_unfinished = chunks.compile(source)
  return chunk and function() action(chunk) end, problem, is_unfinished
end

commands.NAMES["%time"] = function(source)
  return with_chunk("%time", source, function(chunk)
    local start, start_of_cpu = now(), os.clock()
    local function finish(...)
      local seconds, cpu = now() - start, os.clock() - start_of_cpu
      output.write(("%s (CPU time %s)"):format(text.seconds(seconds), text.seconds(cpu)))
      output.show(chunk, ...)
    end
    finish(chunk.run())
  end)
end

local function time_loops(loop, count)
  local start = now()
  loop(count)
  return now() - start
end

---The first call may trace, compile or fill a cache, so it is not counted.
local function choose_count(loop)
  local count, seconds = 1, time_loops(loop, 1)
  if seconds < 10 * SECONDS_A_RUN then seconds = time_loops(loop, 1) end
  while seconds < SECONDS_A_RUN / 3 do
    count = count * 10
    seconds = time_loops(loop, count)
  end
  return count
end

local function time_runs(loop, count, runs)
  local times = {}
  for run = 1, runs do
    times[run] = time_loops(loop, count) / count
  end
  table.sort(times)
  local median = (times[math.floor((runs + 1) / 2)] + times[math.ceil((runs + 1) / 2)]) / 2
  output.write(("%s per loop (median of %s of %s; from %s to %s)"):format(text.seconds(median),
    text.counted(runs, "run"), text.counted(count, "loop"), text.seconds(times[1]), text.seconds(times[runs])))
end

commands.NAMES["%timeit"] = function(source)
  local options = {}
  while source:find "^%s*%-[nr]%s*%d+%s" do
    local letter, number, rest = source:match "^%s*%-(.)%s*(%d+)(.*)$"
    options[letter], source = tonumber(number), rest
    if options[letter] < 1 or options[letter] > 1e12 then return nil, "%timeit: -n and -r take a count from 1" end
  end
  local is_whole, problem, is_unfinished = with_chunk("%timeit", source)
  if not is_whole then return nil, problem, is_unfinished end
  local body = load("return " .. source) and "local __result = " .. source or source
  return with_chunk("%timeit", "for __turn = 1, ... do " .. body .. "\nend", function(chunk)
    time_runs(chunk.run, options.n or choose_count(chunk.run), options.r or USUAL_RUNS)
  end)
end

commands.NAMES["%profile"] = function(source)
  return with_chunk("%profile", source, function(chunk) output.write(tostring((tide.profile(chunk.run)))) end)
end

commands.NAMES["%who"] = function()
  return function() output.write(require "tide.private.repl.who" ()) end
end

---What stands for IPython's other commands.
local INSTEAD = {
  ["%run"] = 'write dofile "script.lua"',
  ["%history"] = "press Up or Ctrl-R",
  ["%paste"] = "a paste needs no command",
  ["%matplotlib"] = "tide.plot needs no command",
  ["%prun"] = "write %profile",
  ["%ls"] = "write !ls",
  ["%pwd"] = "write !pwd",
}

---@param input string
---@return function? action
---@return string? problem
---@return boolean? is_unfinished more lines could mend it
function commands.prepare(input)
  local shell_command = input:match "^%s*!(.*)$"
  if shell_command then return function() os.execute(shell_command) end end
  local name, rest = input:match "^%s*%%?(%%%w*)(.*)$"
  if not name then
    local topic = input:match "^[%s?]*(.-)[%s?]*$"
    return function() output.write(require "tide.private.repl.ask" (topic)) end
  end
  if commands.NAMES[name] then return commands.NAMES[name](rest) end
  local nearest = INSTEAD[name] and "; " .. INSTEAD[name] or native.suggest(name, commands.NAMES)
  return nil, ("there is no %s (there are %%time, %%timeit, %%profile and %%who)%s"):format(name, nearest)
end

return commands
