-- Lines that are too tangled or too broken to thin by columns, and many lines at once.
local lu = require "luaunit"
local tide = require "tide"
local check = require "support.check"
local shell = require "support.shell"

local suite = { cpu_only = true }

local function as_text(x, y)
  local text
  tide.plot.line(x, y, { width = 24, height = 5, file = { write = function(_, drawing) text = drawing end } })
  return text
end

local function as_svg(...)
  tide.plot.line(...)
  return shell.read(shell.path "lines.svg")
end

function suite.test_going_round_a_box_many_times_draws_what_going_round_once_does()
  local x, y = tide.tensor { 0, 4, 4, 0, 0, 0 / 0, 1, 3, 0 / 0 }, tide.tensor { 0, 0, 2, 2, 0, 1, 1, 1, 1 }
  lu.assertEquals(as_text(x:tile { 8000 }, y:tile { 8000 }), as_text(x, y))
end

function suite.test_a_million_points_with_gaps_make_a_small_file_and_keep_a_wide_gap()
  local y = tide.rand(1000000)
  y[tide.rand(1000000):lt(0.3)] = 0 / 0
  y[{ { 400000, 600000 } }] = 0 / 0
  local svg = as_svg(y, { file = shell.path "lines.svg" })
  check.at_most(#svg, 100000)
  local widest, last = 0, nil
  for across in svg:match '<path d="([^"]*)" fill="none" stroke="#0072b2"':gmatch "M([%d.]+)" do
    widest, last = math.max(widest, across - (last or across)), tonumber(across)
  end
  check.near(widest, 0.2 * 713, 0.03)
end

function suite.test_twenty_series_have_twenty_colours()
  local colours, count = {}, 0
  local svg = as_svg(tide.rand(20, 3), { file = shell.path "lines.svg" })
  for colour in svg:gmatch 'stroke="(#%x+)" stroke%-width="1.5"' do
    count, colours[colour] = count + (colours[colour] and 0 or 1), true
  end
  lu.assertEquals(count, 20)
end

return suite
