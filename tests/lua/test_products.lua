-- dot, outer, cross, cdist and einsum.
local lu = require "luaunit"
local tide = require "tide"
local arrays = require "support.arrays"
local check = require "support.check"
local device = require "support.device"
local memory = require "support.memory"
local operators = require "support.operators"
local products = require "support.products"

local pow2 = operators.pow2

local suite = {}

function suite.test_dot_and_outer()
  local a, b = device.tensor { 1, 2, 3 }, device.tensor { 4, 5, 6 }
  check.tensor(a:dot(b), 32, "float32")
  check.tensor(a:outer { 1, 10 }, { { 1, 10 }, { 2, 20 }, { 3, 30 } }, "float32")
  check.tensor(tide.dot(device.empty { 0 }, {}), 0)
  check.fails(function() a:dot { 1, 2 } end, "dot", "[3]", "[2]")
  check.fails(function() a:outer { { 1 } } end, "outer", "1-d", "[1, 1]")
end

function suite.test_cross_broadcasts_and_takes_a_dim()
  local axes, v = device.tensor { { 1, 0, 0 }, { 0, 1, 0 } }, device.tensor { 2, 3, 5 }
  check.tensor(axes:cross(v), { { 0, -5, 3 }, { 5, 0, -2 } }, "float32")
  check.fails(function() axes:cross(axes, { dim = 1 }) end, "cross", "size 3", "[2, 3]")
  check.fails(function() v:cross { 1 } end, "size 3", "[1]")
  if not device.is_cpu then return check.fails(function() v:cross(tide.ones { 3 }) end, "cpu", device.name) end
  check.tensor(axes.T:cross(v:unsqueeze(2), 1), { { 0, 5 }, { -5, 0 }, { 3, -2 } })
  check.tensor(v:to "int8":cross { 7, 11, 13 }, { -16, 9, 1 }, "int8")
  check.tensor(tide.tensor({ 0, 1025, 1024 }, { dtype = "float16" }):cross { 0, 1026, 1025 }, { 1, 0, 0 }, "float16")
end

function suite.test_cdist_in_each_norm()
  local a, b = device.tensor { { 0, 0 }, { 3, 8 } }, device.tensor { { 3, 4 } }
  check.tensor(a:cdist(b), { { 5 }, { 4 } }, "float32")
  for p, wanted in pairs { [0] = { 2, 1 }, [1] = { 7, 4 }, [3] = { 91 ^ (1 / 3), 4 }, [math.huge] = { 4, 4 } } do
    check.tensor(a:cdist(b, { p = p }).T, { wanted }, "float32", 1e-6)
  end
  check.tensor(tide.cdist(a, b, 1), { { 7 }, { 4 } })
end

function suite.test_cdist_broadcasts_batches()
  local a, b = device.tensor { { { 0, 0 } }, { { 6, 8 } } }, device.tensor { { 3, 4 }, { 6, 8 } }
  check.tensor(a:cdist(b), { { { 5, 10 } }, { { 5, 0 } } })
  check.form(b:cdist(device.empty { 0, 2 }), "float32", { 2, 0 })
  check.tensor(device.empty { 1, 0 }:cdist(device.empty { 2, 0 }, { p = math.huge }), { { 0, 0 } })
  check.fails(function() b:cdist { { 1, 2, 3 } } end, "cdist", "[2, 2]", "[1, 3]")
  check.fails(function() b:cdist(b[1]) end, "matrix", "[2]")
  check.fails(function() b:cdist(b, -1) end, "p is -1")
  check.fails(function() a:cdist(b:expand(3, 2, 2)) end, "[2, 1, 2]", "[3, 2, 2]")
end

function suite.test_a_large_mean_does_not_swamp_a_distance()
  local x = device.tensor { { 10000.5, 7e6 }, { 10000.25, 7e6 } }
  check.tensor(x:cdist(x), { { 0, 0.25 }, { 0.25, 0 } })
  local ids = device.tensor({ { pow2(40) }, { pow2(40) + 1 } }, "int64")
  check.tensor(ids:cdist(ids), { { 0, 1 }, { 1, 0 } }, "float32")
end

function suite.test_cdist_makes_no_tensor_of_differences()
  local x = tide.rand { 30, 100 }:to(device.name)
  check.at_most(memory.peak_of(function() check.use(x:cdist(x)) end), 2 * 30 * 30 * 4)
end

local SIZES = { b = 2, c = 3, i = 3, j = 4, k = 5, l = 2, A = 2 }

local function shape_of(term)
  return arrays.list(#term, function(dim) return SIZES[term:sub(dim, dim)] end)
end

--- The position of an element of a term at every combination of all the labels.
local function positions_in(term, labels)
  local strides, stride = arrays.list(#labels, function() return 0 end), 1
  for dim = #term, 1, -1 do
    local label = term:sub(dim, dim)
    local place = labels:find(label)
    strides[place], stride = strides[place] + stride, stride * SIZES[label]
  end
  return arrays.positions(shape_of(labels), strides, 1)
end

--- Checks `equation` against the definition of `spelled_out`, which has an output and no ellipsis.
local function check_einsum(equation, spelled_out, layout)
  local inputs, output = spelled_out:match "(.*)%->(.*)"
  local labels, operands = "", {}
  for label in inputs:gmatch "%a" do
    labels = labels:find(label) and labels or labels .. label
  end
  local terms = arrays.list(arrays.count(shape_of(labels)), function() return 1 end)
  for term in (inputs .. ","):gmatch "(%a*)," do
    local x, elements = products.operand(shape_of(term), layout, "float32", #operands + 1)
    operands[#operands + 1] = x
    for i, position in ipairs(positions_in(term, labels)) do
      terms[i] = terms[i] * elements[position]
    end
  end
  local wanted, got = {}, tide.einsum(equation, table.unpack(operands))
  for i, position in ipairs(positions_in(output, labels)) do
    wanted[position] = (wanted[position] or 0) + terms[i]
  end
  check.form(got, "float32", shape_of(output), equation)
  check.lists(arrays.elements(got), wanted, 0, equation)
end

function suite.test_einsum_is_its_definition()
  local equations = { "ij,jk->ik", "bij,bjk->ki", "ii->", "i,j->ji", "ij,jk,k->i", "bijk,bljk->lbi" }
  if device.is_cpu then
    for equation in ([[
      -> ij->ji ij-> ii->i iji->ij iii->i ijij->j bii,bi->b i,i->i i,i-> ij,ij->j ,ij->ij ,-> ij,k->i
      bij,bjk->bik bij,bjk-> ij,kj,lj->ikl i,ij,j-> ij,jk,ki-> ib,jb,kb,lb->b bcij,ckjl->lkib
    ]]):gmatch "%S+" do
      equations[#equations + 1] = equation
    end
  end
  for _, case in ipairs(device.product { equations, device.scaled(arrays.layouts, { "contiguous" }) }) do
    check_einsum(case[1], case[1], case[2])
  end
end

function suite.test_einsum_implies_outputs_and_expands_ellipses()
  for equation, spelled_out in pairs {
    ["ij,jk"] = "ij,jk->ik",
    ["ji"] = "ji->ij",
    ["iA"] = "iA->Ai",
    ["ii"] = "ii->",
    [" ... i j , ... j k -> ... i k "] = "bcij,cjk->bcik",
    ["j...,j"] = "jbc,j->bc",
    ["i...j->j...i"] = "ibcj->jbci",
    ["...i,...i->"] = "bi,bi->",
    ["...ij->...ji"] = "ij->ji",
  } do
    check_einsum(equation, spelled_out, "contiguous")
  end
end

function suite.test_einsum_broadcasts_sizes_of_1_and_takes_lists_and_empty_dims()
  local row = device.tensor { { 1, 2 } }
  check.tensor(tide.einsum("ij,ij->i", row, { { 1, 1 }, { 0, 5 } }), { 3, 10 }, "float32")
  check.tensor(tide.einsum("ij,jk", { row, { { 10, 20 } } }), { { 30, 60 } })
  check.tensor(tide.einsum("ij,kj", row[{ {}, { 1, 0 } }], device.empty { 2, 0 }), { { 0, 0 } })
  check.tensor(tide.einsum(",ij", tide.tensor(3), row), { { 3, 6 } })
  check.tensor(tide.einsum("ij,j", row, device.tensor({ 1, 1 }, "int64")), { 3 }, "float32")
end

function suite.test_einsum_widens_integers_only_for_a_plain_sum()
  local bytes = device.tensor({ 200, 100 }, "uint8")
  check.tensor(tide.einsum("i->", bytes), 300, "int64")
  check.tensor(tide.einsum("i", bytes), { 200, 100 }, "uint8")
  check.tensor(tide.einsum("i,i", bytes, { 1, 1 }), 300 % 256, "uint8")
end

function suite.test_einsum_takes_many_operands()
  local operands = arrays.list(100, function(i) return i % 2 == 0 and device.tensor { 1, 2 } or { 1, 1 } end)
  check.tensor(tide.einsum(("i,"):rep(99) .. "i->i", table.unpack(operands)), { 1, 2 ^ 50 })
end

function suite.test_einsum_starts_with_the_pair_whose_product_has_fewest_dims()
  local tall, v = tide.ones { 300, 2 }:to(device.name), tide.ones { 300 }:to(device.name)
  local peak = memory.peak_of(function() check.tensor(tide.einsum("ij,kj,k", tall, tall, v)[300], 600) end)
  check.at_most(peak, 300 * 4 * 4)
end

function suite.test_einsum_says_what_is_wrong_with_an_equation()
  local x = device.empty { 2, 3 }
  for equation, cause in pairs {
    ["ij"] = "is for 1 operand, but got 2",
    ["ij,jk"] = "'j' has size 2 in operand 2, [2, 3], but had size 3",
    ["ii,jk"] = "'i' has size 3 in operand 1",
    ["...i,j..."] = "'...' has size 3",
    ["ijk,ij"] = "operand 1 is [2, 3], but its term has 3 labels",
    ["ij,i"] = "operand 2 is [2, 3], but its term has 1 label",
    ["ij,ij->k"] = "'k' is in no operand",
    ["ij,ij->ii"] = "'i' is repeated",
    ["ij,i2"] = "from '2' on",
    ["ij,..j"] = "from '..j' on",
    ["ij,ij->i->j"] = "from '->j' on",
    ["...i...,ij"] = "more than one '...'",
    ["ij," .. ("i"):rep(17)] = "more labels than",
  } do
    check.fails(function() tide.einsum(equation, x, x) end, "einsum", cause)
  end
  check.fails(function() tide.einsum "i" end, "at least one operand")
  check.fails(function() tide.einsum(x, "ij") end, "the equation must be a string")
  local deep = device.empty(arrays.list(9, function() return 1 end))
  check.fails(function() tide.einsum("abcdefghi,jklmnopqr", deep, deep) end, "more than 16 dims")
  lu.assertErrorMsgContains("an operand", tide.einsum, "ij,ij", x, "x")
end

return suite
