-- The experiments, run as commands. Those on Fashion-MNIST take its first 2,000 images, and the figures are NumPy's.
local lu = require "luaunit"
local check = require "support.check"
local shell = require "support.shell"

local suite = { cpu_only = true }

local function script(name) return (arg[0]:match "^(.*)/" or ".") .. "/../scripts/experiments/" .. name end

local function output_of(name)
  local data = shell.exists "/usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz"
  lu.skipIf(not data, "the Fashion-MNIST data set is not installed")
  local run = shell.lua { script(name), "--device", "cpu", "--images", "2000" }
  lu.assertEquals({ run.status, run.errors }, { 0, "" })
  return run.output
end

--- The numbers that a pattern captures, in which # stands for one.
local function check_figures(output, pattern, wanted, slack)
  local found = { output:match((pattern:gsub("#", "(%%-?[%%d.]*%%d)"))) }
  for i, text in ipairs(found) do
    found[i] = tonumber(text)
  end
  check.lists(found, wanted, slack, pattern)
end

function suite.test_k_means_settles_where_numpy_does_from_the_same_start()
  local output = output_of "kmeans.lua"
  lu.assertStrContains(output, "from numbers 1180 1010 1749 1977 284 1778 1744 1788 1451 1581")
  check_figures(output, "after # steps .- is #", { 22, 31.48323 }, 2e-4)
  check_figures(output, "class\n +#  Pullover .- +#  Ankle boot .-purity #", { 281, 115, 0.5875 })
end

function suite.test_the_principal_components_are_numpys()
  local output = output_of "pca.lua"
  check_figures(output, "of #\n.- have #, #, #, # and #", { 68.4689, 20.1405, 12.4705, 4.0076, 3.5950, 2.5788 }, 1e-3)
  check_figures(output, "takes #.-takes #.-takes #.-takes #", { 3, 22, 73, 156 })
  check_figures(output, "median # and 99th percentile #", { 0.09778, 0.18220 }, 1e-4)
  lu.assertStrContains(output, "numbers 1122 437 1589 1883 839")
  check_figures(output, "Trouser +# +#.-Ankle boot +# +#", { 0.278, -5.558, -2.630, 4.421 }, 0.01)
end

function suite.test_the_simulation_finds_the_drag_and_the_wind_that_made_its_data()
  local run = shell.lua { script "drag.lua" }
  lu.assertEquals({ run.status, run.errors }, { 0, "" })
  check_figures(run.output, "fitted +drag # /m +wind #", { 0.08, -3 }, { 0.001, 0.02 })
end

function suite.test_a_wrong_command_line_says_what_to_do()
  local wrong, missing = shell.lua { script "pca.lua", "--images", "x" },
    shell.lua { script "kmeans.lua", shell.path "none" }
  lu.assertEquals({ wrong.status, missing.status }, { 1, 1 })
  lu.assertStrContains(wrong.errors, "usage: ")
  lu.assertStrContains(missing.errors, "dataset-fashion-mnist")
end

return suite
