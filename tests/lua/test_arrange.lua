-- split, chunk, unbind and meshgrid, and the copies that put elements in other places.
local lu = require "luaunit"
local tide = require "tide"
local arrays = require "support.arrays"
local check = require "support.check"
local device = require "support.device"
local lines = require "support.lines"

local suite = {}

local function sizes(parts, dim)
  return arrays.list(#parts, function(i) return parts[i]:size(dim or 1) end)
end

function suite.test_split_and_chunk_cut_as_pytorch_does()
  local x = device.counting { 6, 7 }
  lu.assertEquals(sizes(x:split(4)), { 4, 2 })
  lu.assertEquals(sizes(x:split({ 3, 0, 4, 0 }, -1), 2), { 3, 0, 4, 0 })
  lu.assertEquals(sizes(x:chunk(3, { dim = 2 }), 2), { 3, 3, 1 })
  lu.assertEquals(sizes(x:chunk(4)), { 2, 2, 2 })
  lu.assertEquals({ sizes(device.ones { 0 }:split(2)), sizes(device.ones { 0 }:chunk(2)) }, { { 0 }, { 0, 0 } })
  check.fails(function() x:split { 1, 2 } end, "split", "fewer", "6")
  check.fails(function() x:split { math.maxinteger, math.maxinteger, 8 } end, "split", "more")
  check.fails(function() x:split { 7, -1 } end, "split")
  check.fails(function() x:chunk(0) end, "chunk", "positive")
  check.fails(function() x[1][1]:unbind() end, "unbind", "0-d")
  check.fails(function() x[1][1]:expand(2 ^ 40):unbind() end, "unbind", "2^27")
end

function suite.test_parts_are_views()
  local x = device.zeros { 2, 3 }
  x:unbind(2)[3]:fill_(1)
  x:split(1)[2]:add_(2)
  check.tensor(x, { { 0, 0, 1 }, { 2, 2, 3 } })
  check.tensor(x[2]:unbind()[3], 3)
  lu.assertEquals(device.ones { 0, 2 }:unbind(), {})
end

function suite.test_meshgrid_runs_each_vector_along_its_own_dim()
  local rows, columns, depth = tide.meshgrid(device.range(2), device.tensor { 10, 20, 30 }, device.tensor(5))
  check.tensor((rows:to "cpu" + columns:to "cpu"):squeeze(3), { { 11, 21, 31 }, { 12, 22, 32 } })
  check.form(depth, "float32", { 2, 3, 1 })
  check.fails(function() tide.meshgrid(rows, columns) end, "meshgrid", "vector")
end

local function padded(mode, place)
  return function(x, dim) return x:pad({ 9, 2 }, dim, { mode = mode }) end, function(n) return n + 11 end,
    function(i, n) return place(i - 9, n) end
end

local function same(n) return n end

--- Each has the op, the length that it gives a line of n, and where element i comes from.
local MOVES = {
  { function(x, dim) return x:flip(dim) end, same, function(i, n) return n + 1 - i end },
  { function(x, dim) return x:roll(-45, dim) end, same, function(i, n) return (i + 44) % n + 1 end },
  {
    function(x, dim) return x:tile(arrays.list(3, function(d) return d == dim and 3 or 1 end)) end,
    function(n) return 3 * n end,
    function(i, n) return (i - 1) % n + 1 end,
  },
  { padded("circular", function(i, n) return (i - 1) % n + 1 end) },
  { padded("replicate", function(i, n) return math.max(math.min(i, n), 1) end) },
  { padded("reflect", function(i, n) return n - math.abs((i - 1) % (2 * n - 2) - n + 1) end) },
}

function suite.test_elements_move_along_any_dim_of_any_layout()
  local axes = { MOVES, arrays.layouts, { 1, 2, 3 }, device.scaled({ "uint8", "float32", "float64" }, { "float32" }) }
  for turn, case in ipairs(device.sample(axes, device.scaled(72, 6), 1)) do
    local move, layout, dim, dtype = table.unpack(case)
    local op, length, from = table.unpack(move)
    local function value(i) return i % 251 end
    local x, elements = arrays.make({ 3, 21, 40 }, arrays.layout(layout, 3, turn), dtype, value)
    local wanted = lines.map(elements, x.shape, dim, function(line)
      return arrays.list(length(#line), function(i) return line[from(i, #line)] end)
    end)
    check.lists(arrays.elements(op(x, dim)), wanted, 0, "case " .. turn)
  end
end

function suite.test_several_dims_or_none_may_be_named()
  local x = device.counting { 2, 3 }
  check.tensor(x:flip(), { { 6, 5, 4 }, { 3, 2, 1 } })
  check.tensor(x:roll(1), { { 6, 1, 2 }, { 3, 4, 5 } })
  check.tensor(x:roll({ 1, math.mininteger }, { 1, 2 }), { { 6, 4, 5 }, { 3, 1, 2 } })
  check.tensor(x[1]:tile(2, 1), { { 1, 2, 3 }, { 1, 2, 3 } })
  check.form(x:tile { 0 }, "int64", { 2, 0 })
  check.fails(function() x:roll({ 1, 2 }, 1) end, "roll", "one shift for each dim")
  check.fails(function() x:roll({ 1, 1 }, { 2, -1 }) end, "roll", "dim 2 is repeated")
  check.fails(function() x:tile(-1) end, "tile", "negative")
end

function suite.test_the_results_are_copies_even_when_nothing_moves()
  local x = device.ones { 1 }
  for _, copy in ipairs { x:flip(1), x:roll(0, 1), x:tile(1), x:tile(3), x:pad { 0, 0 }, x:reshape(1, 1):diag() } do
    copy:zero_()
  end
  check.tensor(x, { 1 })
end

function suite.test_0_d_0_size_and_16_d_tensors_are_rearranged()
  local one, none = device.tensor(4), device.ones { 2, 0 }
  check.tensor(one:flip(1) + one:roll(3, 1) + one:tile {}, 12)
  check.form(none:flip():roll(1, 2):diff():tril(), "float32", { 2, 0 })
  check.tensor(none:pad({ 1, 0 }, { value = 7 }), { { 7 }, { 7 } })
  check.fails(function() none:pad({ 1, 0 }, { mode = "reflect" }) end, "pad", "empty")
  local deep = device.range(2):reshape(arrays.list(16, function(i) return i == 16 and 2 or 1 end))
  check.tensor(deep:tile(2, 2):flatten(), { 1, 2, 1, 2, 1, 2, 1, 2 })
end

function suite.test_pad_fills_with_a_value_or_cuts()
  local x = device.range(4)
  check.tensor(x:pad({ 1, 2 }, { value = -1 }), { -1, 1, 2, 3, 4, -1, -1 })
  check.tensor(x:pad { -1, 1 }, { 2, 3, 4, 0 })
  check.fails(function() x:pad { -3, -2 } end, "pad", "cut", "[4]")
  check.fails(function() x:pad { 1, 1, 1, 1 } end, "pad", "before, after")
  check.fails(function() x:pad({ 1, 1 }, { mode = "edge" }) end, "pad", "'replicate'", "'edge'")
  check.fails(function() x:pad({ 1, 1 }, { value = 0.5 }) end, "pad", "0.5")
  check.fails(function() x:pad { math.maxinteger, 1 } end, "pad", "too large")
end

function suite.test_diff_takes_each_element_from_the_next()
  local x = device.tensor { { 1, 4, 9 }, { 0, 0, 0 } }
  check.tensor(x:diff(), { { 3, 5 }, { 0, 0 } })
  check.tensor(x:diff(1), { { -1, -4, -9 } })
  check.tensor(x[1]:gt(2):diff(), { true, false }, "bool")
  check.tensor(x[{ 1, { 1, 1 } }]:diff(), {})
end

function suite.test_diagonals_and_triangles_take_an_offset()
  local x = device.tensor({ { 1, 2, 3 }, { 4, 5, 6 } }, "float16")
  check.tensor(x:diag(1), { 2, 6 })
  check.tensor(x:diag():diag(-1), { { 0, 0, 0 }, { 1, 0, 0 }, { 0, 5, 0 } }, "float16")
  check.tensor(x:tril(), { { 1, 0, 0 }, { 4, 5, 0 } }, "float16")
  check.tensor(x.T:triu { diagonal = -1 }, { { 1, 4 }, { 2, 5 }, { 0, 6 } })
  check.tensor(device.full({ 2, 1, 2 }, 0 / 0):triu(1), { { { 0, 0 / 0 } }, { { 0, 0 / 0 } } })
  check.fails(function() x[1]:tril() end, "tril", "[3]")
  check.fails(function() x:unsqueeze(1):diag() end, "diag", "[1, 2, 3]")
end

return suite
