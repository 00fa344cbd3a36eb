-- cat and stack.
local lu = require "luaunit"
local tide = require "tide"
local arrays = require "support.arrays"
local check = require "support.check"
local device = require "support.device"
local operators = require "support.operators"

local idiv = operators.idiv

local suite = {}

function suite.test_cat_joins_along_the_first_dim_unless_told()
  local x = device.counting { 2, 2 }
  check.tensor(tide.cat { x, x[{ { 1, 1 } }] }, { { 1, 2 }, { 3, 4 }, { 1, 2 } })
  check.tensor(tide.cat({ x, x.T }, -1), { { 1, 2, 1, 3 }, { 3, 4, 2, 4 } })
  check.tensor(tide.cat { x, x, dim = 2 }, { { 1, 2, 1, 2 }, { 3, 4, 3, 4 } })
end

function suite.test_cat_takes_any_layout_and_dtype_along_any_dim()
  for _, case in ipairs(device.cases({ arrays.layouts, { 1, 2, 3 }, { "uint8", "float16", "int32", "float64" } }, 4)) do
    local layout, dim, dtype = table.unpack(case)
    local parts, contents, wanted = {}, {}, {}
    for part, size in ipairs { 2, 0, 19 } do
      local shape = { 3, 4, 5 }
      shape[dim] = size
      local function value(i) return (i + 50 * part) % 251 end
      parts[part], contents[part] = arrays.make(shape, arrays.layout(layout, 3, part), dtype, value)
    end
    local blocks = ({ 1, 3, 12 })[dim]
    for block = 0, blocks - 1 do
      for _, elements in ipairs(contents) do
        local run = idiv(#elements, blocks)
        table.move(elements, block * run + 1, (block + 1) * run, #wanted + 1, wanted)
      end
    end
    lu.assertEquals(tide.cat(parts, dim):size(dim), 21)
    check.lists(arrays.elements(tide.cat(parts, dim)), wanted, 0, arrays.text(case))
  end
end

function suite.test_stack_adds_a_dim()
  local a, b = device.tensor { 1, 2 }, device.tensor { 3, 4 }
  check.tensor(tide.stack { a, b }, { { 1, 2 }, { 3, 4 } })
  check.tensor(tide.stack({ a, b }, -1), { { 1, 3 }, { 2, 4 } })
  check.tensor(tide.stack { a[2], b[1] }, { 2, 3 })
  lu.assertEquals(tide.stack({ device.ones { 0 }, device.ones { 0 } }, 2).shape, { 0, 2 })
end

function suite.test_parts_promote_and_lists_follow_the_tensors()
  check.tensor(tide.cat { device.tensor({ 200 }, "uint8"), device.tensor({ -1 }, "int8") }, { 200, -1 }, "int16")
  check.tensor(tide.cat { device.tensor({ 1 }, "float64"), { 0.1 } }, { 1, 0.1 }, "float64")
  check.tensor(tide.stack { device.tensor(1, "int32"), 0.5 }, { 1, 0.5 }, "float32")
end

function suite.test_one_part_is_copied()
  local x = device.ones { 2 }
  tide.cat({ x }):zero_()
  tide.stack({ x }):zero_()
  check.tensor(x, { 1, 1 })
end

function suite.test_many_parts_join_in_order()
  local x, count = device.counting { 3000 }, device.scaled(3000, 100)
  local parts = arrays.list(count, function(i) return x[i] end)
  check.tensor(tide.stack(parts), arrays.list(count, function(i) return i end))
end

function suite.test_parts_that_do_not_fit_are_errors_that_show_their_shapes()
  local x = device.ones { 2, 3 }
  check.fails(function() tide.cat { x, x.T } end, "cat", "[2, 3]", "[3, 2]")
  check.fails(function() tide.cat { x, x[1] } end, "cat", "[2, 3]", "[3]")
  check.fails(function() tide.stack { x, x.T } end, "stack", "[2, 3]", "[3, 2]")
  check.fails(function() tide.cat { x[1][1], x[1][1] } end, "cat", "0-d")
  check.fails(function() tide.cat({ x }, 3) end, "cat", "3")
  check.fails(function() tide.cat {} end, "cat")
  check.fails(function() tide.cat(x, x) end, "cat", "list")
  check.fails(function() tide.stack { x, "x" } end, "stack", "string")
end

function suite.test_cat_passes_over_an_empty_list_whatever_the_other_shapes()
  local nothing, row = device.tensor {}, device.tensor { { 1, 2 } }
  check.tensor(tide.cat { nothing, row, nothing, row }, { { 1, 2 }, { 1, 2 } })
  check.tensor(tide.cat({ row, nothing }, 2), { { 1, 2 } })
  check.fails(function() tide.stack { nothing, row } end, "stack", "[0]", "[1, 2]")
end

return suite
