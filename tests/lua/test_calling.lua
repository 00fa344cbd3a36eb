-- How arguments and options are read, and what the module shows of itself.
local lu = require "luaunit"
local tide = require "tide"
local check = require "support.check"
local dialect = require "support.dialect"
local shell = require "support.shell"

local suite = { cpu_only = true }

function suite.test_requiring_the_module_sets_no_global()
  local code = [[
    local before = {}
    for name in pairs(_G) do before[name] = true end
    require "tide"
    for name in pairs(_G) do if not before[name] then print(name) end end]]
  lu.assertEquals(shell.lua { "-e", code }, { status = 0, output = "", errors = "" })
end

function suite.test_numbers_booleans_and_lists_serve_as_tensors()
  check.tensor(tide.sum { { 1, 2 }, { 3, 4 } }, 10, "float32")
  check.tensor(tide.add(1, 2), 3, "float32")
  check.tensor(tide.logical_not(true), false, "bool")
  check.tensor(tide.where({ true, false }, 1, { 5, 6 }), { 1, 6 })
  check.tensor(tide.reshape({ 1, 2 }, 2, 1), { { 1 }, { 2 } })
end

function suite.test_a_shape_is_a_list_or_the_trailing_arguments()
  for _, x in ipairs { tide.zeros { 2, 3 }, tide.zeros(2, 3), tide.zeros(2.0, 3, {}), tide.full(2, 3, 0) } do
    check.form(x, "float32", { 2, 3 })
  end
  check.form(tide.zeros {}, "float32", {})
  check.form(tide.zeros { 2, dtype = "int32" }, "int32", { 2 })
  check.form(tide.zeros(2, 3, { dtype = "int32" }), "int32", { 2, 3 })
end

function suite.test_dims_and_options_may_be_given_in_every_documented_way()
  local x = tide.ones(2, 3, 4)
  local keep = { keepdim = true }
  local riding, named = x:sum { -1, 1.0, keepdim = true }, x:sum { dim = { 3, 1 }, keepdim = true }
  for _, y in ipairs { x:sum({ 1, 3 }, keep), riding, named } do
    check.tensor(y, { { { 8 }, { 8 }, { 8 } } })
  end
  lu.assertEquals({ x:sum(keep).shape, x:sum(nil, keep).shape }, { { 1, 1, 1 }, { 1, 1, 1 } })
  lu.assertEquals({ x:sum({ dim = {} }).shape, x:sum({}, keep).shape }, { { 2, 3, 4 }, { 2, 3, 4 } })
  lu.assertEquals({ x:size { dim = 2 }, x:unsqueeze({ dim = 1 }).ndim }, { 3, 4 })
end

function suite.test_ambiguous_arguments_are_errors_that_show_the_way()
  local x = tide.ones(2, 3)
  check.fails(function() x:sum {} end, "sum", "dim = {}")
  check.fails(function() x:norm(2) end, "norm", "p = 2", "dim = 2")
  check.fails(function() x:max(x) end, "max", "maximum")
  check.fails(function() x:sum(1, { dim = 2 }) end, "sum", "dim =")
  check.fails(function() x.sum() end, "sum", "colon")
  check.fails(function() x:neg(1) end, "neg")
end

function suite.test_a_misspelt_name_suggests_the_nearest()
  local x = tide.ones(2)
  check.fails(function() x:sum { keepdims = true } end, "sum", "keepdims", "'keepdim'")
  check.fails(function() check.use(x.shap) end, "shap", "'shape'")
  check.fails(function() x:sqeeze() end, "sqeeze", "'squeeze'")
  check.fails(function() tide.zeroes(2) end, "zeroes", "'zeros'")
  check.fails(function() x:to "flaot32" end, "flaot32", "'float32'")
end

function suite.test_options_of_the_wrong_type_are_errors()
  local x = tide.ones(2)
  check.fails(function() x:sum { keepdim = 1 } end, "keepdim", "true or false")
  check.fails(function() x:add(1, { out = { 0, 0 } }) end, "add", "tensor")
  check.fails(function() x:gelu { approximate = "erf" } end, "gelu", "'tanh'")
  check.fails(function() x:to "float32\0" end, "zero byte")
  check.fails(function() tide.ones { 2, device = "tpu" } end, "ones", "tpu")
  check.fails(function() x:add "1" end, "add", "string")
end

function suite.test_equality_is_identity_and_its_boolean_is_refused_as_a_condition()
  local x = tide.zeros(2)
  lu.assertFalse(x == x:clone())
  check.fails(function() tide.where(x == 0, x, 1) end, "where", "eq")
  check.fails(function() x:masked_fill(x == 0, 1) end, "masked_fill", "eq")
end

function suite.test_order_operators_need_one_element_on_each_side()
  local one = tide.ones(1, 1)
  lu.assertEquals({ one < one + 1, one <= one, one > one, one - 1 >= one }, { true, true, false, false })
  check.fails(function() check.use(tide.ones(2) < one) end, "lt", "ge")
end

function suite.test_order_operators_take_a_number_on_either_side()
  dialect.needs_5_4 "order between a number and a userdata"
  local one = tide.ones(1, 1)
  lu.assertEquals({ one < 2, one <= 1, one > 1, 0 >= one }, { true, true, false, false })
  check.fails(function() check.use(tide.ones(2) < 1) end, "lt", "ge")
end

function suite.test_malformed_lists_are_errors()
  local loop = {}
  loop[1] = loop
  check.fails(function() tide.tensor { { 1, 2 }, { 3 } } end, "tensor", "ragged")
  check.fails(function() tide.tensor { 1, { 2 } } end, "tensor", "ragged")
  check.fails(function() tide.tensor { { 1 }, 2 } end, "tensor", "ragged")
  check.fails(function() tide.tensor { 1, "2" } end, "tensor", "string")
  check.fails(function() tide.tensor { 1, [3] = 3 } end, "tensor", "gaps")
  check.fails(function() tide.tensor { [0] = 1, 2 } end, "tensor", "0")
  check.fails(function() tide.tensor(loop) end, "tensor", "16")
end

function suite.test_an_inner_list_with_stray_keys_is_an_error_however_it_was_built()
  local row = { [0] = 7 }
  for i = 1, 3 do
    row[i] = i
  end
  check.fails(function() tide.tensor { row } end, "tensor", "0")
  for key = 5, 40 do
    check.fails(function() tide.tensor { { [1] = 1, [2] = 2, [key] = 3 } } end, "tensor")
  end
end

function suite.test_is_tensor_takes_any_value()
  lu.assertTrue(tide.is_tensor(tide.ones(1)))
  for _, value in ipairs { 1, "tensor", {}, io.stdout, tide.Generator(1) } do
    lu.assertFalse(tide.is_tensor(value))
  end
  lu.assertFalse(tide.is_tensor(nil))
end

function suite.test_the_runtime_describes_itself()
  lu.assertStrMatches(tide.version, "%d+%.%d+%.%d+")
  lu.assertEquals(tide.info().version, tide.version)
  lu.assertTableContains(tide.info().isas, tide.info().isa)
  local available, reason = tide.cuda.is_available()
  lu.assertEquals({ available, type(reason) }, tide.cuda.device_count() > 0 and { true, "nil" } or { false, "string" })
end

function suite.test_the_clock_never_runs_backwards()
  local before = tide.clock()
  tide.synchronize()
  check.at_most(before, tide.clock())
end

function suite.test_a_list_given_as_an_option_may_not_have_stray_keys()
  local x = tide.ones(2, 3)
  check.fails(function() x:sum { dim = { [2] = 1 } } end, "sum", "keys")
  check.fails(function() x:sum { dim = { 1, keepdim = true } } end, "sum", "keepdim")
  check.fails(function() x:sum { ["keepdim\0x"] = true } end, "sum", "unknown option")
  check.fails(function() x:diagonal(1, { offset = 0 }) end, "diagonal", "twice")
  check.fails(function() x:to("float64", "int8") end, "to", "device")
end

return suite
