-- tide.plot and tide.progress.
local lu = require "luaunit"
local tide = require "tide"
local check = require "support.check"
local dialect = require "support.dialect"
local files = require "support.files"
local shell = require "support.shell"

local plot = tide.plot

local suite = { cpu_only = true }

local NAN, BLUE = 0 / 0, { 0, 0x72, 0xb2 }

local function new_output()
  return { text = "", write = function(self, ...) self.text = self.text .. table.concat { ... } end }
end

--- Calls `draw` with its arguments and then the options, and gives the text, the SVG or the pixels.
local function drawn(format, draw, options, ...)
  local words = table.pack(...)
  options.file = format == "text" and new_output() or shell.path("plot." .. format)
  words[words.n + 1] = options
  draw(table.unpack(words, 1, words.n + 1))
  if format == "png" then return files.need "png" and (tide.load(options.file)) end
  return format == "svg" and shell.read(options.file) or options.file.text
end

local function in_terminal(code, variable)
  local command = ("%s -e 'local tide = require \"tide\" %s'"):format(shell.lua_command(), code)
  local child = shell.run { "env", "TERM=xterm", variable or "NO_COLOR=", "script", "-qec", command, "/dev/null" }
  lu.skipIf(child.status == 127, "the programs script and tide are not both installed")
  return child.output
end

function suite.test_lines_have_axes_labels_a_legend_and_gaps()
  local options = { width = 24, height = 5, title = "Title", xlabel = "x", ylabel = "y", labels = { "a", "b" } }
  local x, y = { 0, 10, 20, 30, 40 }, { { 0, 0, NAN, 0, 0 }, { 2, 2, 2, 2, 2 } }
  lu.assertEquals(drawn("text", plot.line, options, x, y), [[
           Title
y
2 ┤+++++++++++++++++++++
  │
1 ┤
  │
0 ┤⣀⣀⣀⣀⣀⡀         ⢀⣀⣀⣀⣀⣀
  └┬─────────┬─────────┬
   0        20        40
             x
   ⠒⠒ a   ++ b
]])
end

function suite.test_a_histogram_counts_the_finite_values()
  lu.assertEquals(drawn("text", plot.hist, { bins = 2, width = 15, height = 4 }, { 0, 0.5, 0.5, NAN, 2, math.huge }), [[
  │⣿⣿⣿⣿⣿⣿⡇
2 ┤⣿⣿⣿⣿⣿⣿⡇
  │⣿⣿⣿⣿⣿⣿⣧⣤⣤⣤⣤⣤
0 ┤⣿⣿⣿⣿⣿⣿⣿⣿⣿⣿⣿⣿
  └┬─────┬────┬
   0     1    2
]])
end

function suite.test_an_image_is_scaled_to_its_own_range()
  lu.assertEquals(drawn("text", plot.image, { width = 6, height = 2 }, { { 5, 6, 7 }, { 7, 5, 5 } }), "  ++@@\n@@\n")
  local pixels = drawn("png", plot.image, { width = 300, height = 200 }, { { { 1, 0, 0 }, { NAN, 0, 0 } } })
  check.tensor(pixels[{ 70, 80 }], { 255, 0, 0 })
  check.tensor(pixels[{ 70, 220 }], { 255, 0, 255 })
  lu.assertStrContains(drawn("svg", plot.image, {}, tide.eye(2)), 'href="data:image/png;base64,iVBORw0KGgoAAAANSUhEUg')
end

function suite.test_an_svg_keeps_its_labels_as_text()
  local options = { title = "a < b & é", labels = "loss", yscale = "log" }
  local svg = drawn("svg", plot.line, options, { 100, 1, 0, 0.1, 0.01 })
  for _, words in ipairs { "a &lt; b &amp; é", "loss", "0.01", "100", "5" } do
    lu.assertStrContains(svg, ">" .. words .. "</text>")
  end
  lu.assertStrMatches(svg:match '<path d="([^"]*)" fill="none" stroke="#0072b2"', "M[^ML]+L[^ML]+M[^ML]+L[^ML]+")
end

function suite.test_a_million_points_keep_their_one_spike_in_a_small_file()
  local y = tide.rand(1000000)
  y[654321] = 100
  local svg = drawn("svg", plot.line, {}, y)
  check.at_most(#svg, 50000)
  local columns = drawn("png", plot.line, {}, y)[100]:eq(BLUE):all(2):nonzero()
  check.near(columns:get(1, 1), 47 + 0.654 * 713, 0.01)
  check.at_most(#columns, 3)
  check.at_most(#drawn("svg", plot.scatter, {}, tide.randn(1000000), tide.randn(1000000)), 1000000)
end

function suite.test_awkward_data_draws_in_every_format()
  local AWKWARD = { {}, { NAN }, { 3 }, { 0, 0 }, { 1e308, -1e308 }, { 1e16, 1e16 + 2 }, { 5e-324, 0 }, { -1 / 0, 1 } }
  for _, list in ipairs(AWKWARD) do
    local x = tide.tensor(list, { dtype = "float64" })
    local row = x:unsqueeze(1)
    for _, case in ipairs { { plot.line, x }, { plot.scatter, x, x }, { plot.hist, x }, { plot.image, row } } do
      local draw = case[1]
      lu.assertNotNil(drawn("text", draw, {}, table.unpack(case, 2)):find "\n")
      lu.assertNil(drawn("svg", draw, {}, table.unpack(case, 2)):gsub("base64.*", ""):find "[^%a]nan")
      check.form(drawn("png", draw, { width = 120, height = 70 }, table.unpack(case, 2)), "uint8", { 70, 120, 3 })
    end
    lu.assertStrContains(drawn("text", plot.line, { xscale = "log", yscale = "log", width = 1, height = 1 }, x, x), "└")
    check.form(drawn("png", plot.hist, { width = 1, height = 1 }, x), "uint8", { 1, 1, 3 })
  end
  lu.assertTrue(drawn("png", plot.line, {}, { NAN, 1, NAN }):eq(BLUE):all(3):any():item())
end

function suite.test_a_plot_with_nothing_to_draw_says_why()
  lu.assertStrContains(drawn("text", plot.line, {}, tide.zeros(0)), "no points")
  lu.assertStrContains(drawn("svg", plot.scatter, {}, { 1, NAN }, { NAN, 1 }), ">no finite points</text>")
  lu.assertStrContains(drawn("text", plot.line, { yscale = "log" }, { 0, -1 }), "no finite points above 0")
  lu.assertNotStrContains(drawn("text", plot.line, {}, { { NAN }, { 1 } }), "points")
end

function suite.test_a_long_legend_stays_inside_the_plot()
  local labels, y = tide.range(101, 120):totable(), tide.zeros(20, 2)
  local count = 0
  for left, top in drawn("svg", plot.line, { labels = labels, width = 400, height = 200 }, y):gmatch
  '<text x="([%d.]+)" y="([%d.]+)"[^>]*>1%d%d<' do
    count = count + (tonumber(left) < 400 - 27 and tonumber(top) < 200 - 7 and 1 or 0)
  end
  lu.assertEquals(count, 20)
  local legend = drawn("text", plot.line, { labels = labels, width = 40 }, y):match "\n( *⠒⠒ 101.*)"
  lu.assertStrMatches(legend, " *⠒⠒ 101   %+%+ 102   xx 103   oo 104\n.* 120\n")
end

function suite.test_a_terminal_gets_colour_unless_it_is_refused()
  local code = "tide.plot.line { 1, 2 } tide.plot.image { { 0, 1 } }"
  lu.assertStrContains(in_terminal(code), "\27[34m")
  lu.assertStrContains(in_terminal(code), "\27[38;2;255;255;255;48;2;255;255;255m▀")
  lu.assertNotStrContains(in_terminal(code, "NO_COLOR=1"), "\27")
end

function suite.test_mistakes_with_a_plot_are_named()
  check.fails(function() plot.line({ 1, 2 }, { 1, 2, 3 }) end, "plot.line: x has 2 points, but y has 3")
  check.fails(function() plot.line(tide.ones(100, 2)) end, "y has 100 rows, and each is a series")
  check.fails(function() plot.line(tide.ones(2, 2, 2)) end, "not a vector")
  check.fails(function() plot.line({ 1 }, { titel = "a" }) end, "did you mean 'title'?")
  check.fails(function() plot.line { 1, 2, titel = "a" } end, "did you mean 'title'?")
  check.fails(function() plot.line({ 1 }, { labels = { "a", "b" } }) end, "2 labels for 1 series")
  check.fails(function() plot.line({ 1 }, { file = "loss.pdf" }) end, "must end in .svg or .png")
  check.fails(function() plot.line({ 1 }, { file = shell.path "none/loss.svg" }) end, "none/loss.svg: No such file")
  check.fails(function() plot.line({ 1 }, { width = 1e9 }) end, "at most 4096")
  check.fails(function() plot.scatter { 1 } end, "y must be a tensor or a list, not nil")
  check.fails(function() plot.image(tide.ones(3, 8, 8)) end, "x:permute { 2, 3, 1 }")
end

function suite.test_progress_counts_and_writes_one_line_to_a_log()
  local output, seen = new_output(), {}
  local bar = tide.progress(3, { desc = "epoch", file = output })
  for i in bar do
    seen[#seen + 1] = i
    tide.scope(function() bar:set_postfix { loss = tide.tensor(1 / i), stage = "a" } end)
  end
  lu.assertEquals(seen, { 1, 2, 3 })
  lu.assertStrMatches(output.text, "epoch 100%% #+ 3/3  00:0%d  [%d.]+/s  loss 0.3333  stage a\n")
end

function suite.test_progress_ends_its_line_after_a_break_or_no_turns()
  local output = new_output()
  local bar, _, _, closing = tide.progress(4, { file = output })
  for i in bar, nil, nil, closing do
    if i == 3 then break end
  end
  if dialect.is_luajit then bar:close() end -- where a loop closes nothing
  for _ in tide.progress(0, { file = output }) do
    lu.fail "there are no turns"
  end
  lu.assertStrMatches(output.text, " 50%% #+%.+ 2/4 [^\n]*\n100%% #+ 0/0 [^\n]*\n")
end

function suite.test_progress_passes_batches_on()
  local output, sum = new_output(), 0
  for x, y in tide.progress(tide.data.batches({ tide.range(5), tide.ones(5) }, 2), { file = output }) do
    sum = sum + (x + y):sum():item()
  end
  lu.assertEquals(sum, 20)
  lu.assertStrContains(output.text, " 3/3 ")
  check.fails(function() tide.progress(-1) end, "progress: it takes a count", "not -1")
  check.fails(function() tide.progress(1):set_postfix { loss = tide.ones(2) } end, "'loss'", "not one number")
end

function suite.test_progress_redraws_one_line_that_fits_a_terminal()
  local text = in_terminal [[for _ in tide.progress(2, ("long "):rep(30)) do end for _ in tide.progress(2) do end]]
  lu.assertStrMatches(text, "\rlong .-\27%[K\r\n\r  0%% ░.-\r100%% █.- 2/2 .-\27%[K\r\n")
  lu.assertEquals(utf8.len(text:match "\r(.-)\27"), 79)
end

return suite
