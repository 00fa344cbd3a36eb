-- Runs the experiments, and every ```lua block of the Markdown files given.
-- A block's `--> text` comments are what it must print, in order. The blocks of one file share their globals.
local passed, failed, skipped = 0, 0, 0

local function record(title, ok, problem)
  if ok then
    passed = passed + 1
  else
    failed = failed + 1
    print(title .. ": " .. tostring(problem))
  end
end

-- Runs a chunk, and gives what it printed.
local function capture(source, name, environment)
  local printed = {}
  environment.print = function(...)
    local words = table.pack(...)
    for i = 1, words.n do
      words[i] = tostring(words[i])
    end
    printed[#printed + 1] = table.concat(words, " ") .. "\n"
  end
  assert(load(source, name, "t", environment))()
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

for _, path in ipairs(arg) do
  local file <close> = assert(io.open(path))
  local environment, number = setmetatable({ tide = require "tide" }, { __index = _G }), 0
  for source in file:read("a"):gmatch "```lua\n(.-)```" do
    number = number + 1
    record(("%s, example %d"):format(path, number), pcall(check_block, source, environment))
  end
end

local function check_experiment(name, ...)
  local file <close> = assert(io.open("scripts/experiments/" .. name))
  local quiet = setmetatable({ write = function() end }, { __index = io })
  local printed = capture(file:read "a", "@" .. name, setmetatable({ arg = {}, io = quiet }, { __index = _G }))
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
