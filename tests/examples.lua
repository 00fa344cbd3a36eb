-- Runs the experiments, and every ```lua block of the Markdown files given.
-- A block's `--> text` comments are what it must print, in order. The blocks of one file share their globals,
-- except in the reference, where each must work when it is pasted into the REPL.
local tide = require "tide"

local passed, failed, skipped = 0, 0, 0

local function record(title, ok, problem)
  if ok then
    passed = passed + 1
  else
    failed = failed + 1
    print(title .. ": " .. tostring(problem))
  end
end

local function read(path)
  local file = assert(io.open(path))
  local text = file:read "*a"
  file:close()
  return text
end

-- Runs a chunk, and gives what it printed or wrote to the standard output.
local function capture(source, name, environment)
  local printed, stdout = {}, io.stdout
  environment.print = function(...)
    local words = { ... }
    for i = 1, select("#", ...) do
      words[i] = tostring(words[i])
    end
    printed[#printed + 1] = table.concat(words, " ") .. "\n"
  end
  local chunk = assert(load(source, name, "t", environment))
  rawset(io, "stdout", { write = function(_, ...) printed[#printed + 1] = table.concat { ... } end })
  local ran, problem = pcall(chunk)
  rawset(io, "stdout", stdout)
  assert(ran, problem)
  return table.concat(printed)
end

local function check_block(source, environment)
  local expected = {}
  for line in source:gmatch "%-%-> ?([^\n]*)" do
    expected[#expected + 1] = line .. "\n"
  end
  local printed = capture(source, "=example", environment)
  assert(printed == table.concat(expected), "it printed\n" .. printed)
end

local function new_environment() return setmetatable({ tide = tide, nn = tide.nn }, { __index = _G }) end

local function check_page(path)
  local text, shared = read(path), not path:find "reference/" and new_environment()
  for at, source in text:gmatch "()```lua\n(.-)```" do
    local line = select(2, text:sub(1, at):gsub("\n", "")) + 1
    record(("%s:%d"):format(path, line), pcall(check_block, source, shared or new_environment()))
  end
end

for _, path in ipairs(arg) do
  check_page(path)
end

local function check_experiment(name, ...)
  local quiet = setmetatable({ write = function() end }, { __index = io })
  local environment = setmetatable({ arg = {}, io = quiet }, { __index = _G })
  local printed = capture(read("scripts/experiments/" .. name), "@" .. name, environment)
  for _, pattern in ipairs { ... } do
    assert(printed:find(pattern), ("nothing matches '%s' in\n%s"):format(pattern, printed))
  end
end

-- 24,871 variances of a uniform variable, each near 1/12.
local VARIANCE = " +shape %[7,11,17,19%]  sum 207[1-4]%.%d+ +[%d.]+ ms"
record("variance",
  pcall(check_experiment, "variance.lua", "built%-in" .. VARIANCE, "composed" .. VARIANCE,
    "compiled" .. VARIANCE .. "  peak +0%.%d MB", "they agree"))

local data = io.open "/usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz"
if data then
  data:close()
  -- The expected figures are NumPy's, in float64.
  record("image_stats",
    pcall(check_experiment, "image_stats.lua", "overall: mean 0.2860, deviation 0.3530",
      "per pixel: mean 0.0000 to 0.6348 .* deviation 0.0004 to 0.4065", "Trouser +6000  0.2229 +0.3435",
      "Ankle boot +6000  0.3012 +0.3705", "with 157324 values .* mean %-0.0205, deviation 0.9112"))
else
  skipped = skipped + 1
  print "image_stats skipped: the Fashion-MNIST data set is not installed"
end

print(("%d passed, %d failed, %d skipped"):format(passed, failed, skipped))
os.exit(failed == 0, true)
