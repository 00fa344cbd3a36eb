-- Every public function inside compile and infer. One trace of it serves all sizes, unless a list here says otherwise.
local lu = require "luaunit"
local tide = require "tide"
local arrays = require "support.arrays"
local check = require "support.check"
local public_ops = require "support.public_ops"

local suite = { cpu_only = true }

local _, METHODS = debug.getupvalue(debug.getmetatable(tide.ones(1)).__index, 3)

local GENERAL, PINNING = public_ops.general, public_ops.pinning
local add_rows, bind, with = public_ops.add_rows, public_ops.bind, public_ops.with

-- By the advice that they give.
local REFUSED = {
  ["return the tensor and read it outside"] = { item = with(), get = with(1, 1) },
  ["depend on the data"] = { nonzero = with(), unique = with() },
  ["call this outside it"] = {},
}
add_rows(REFUSED["call this outside it"],
  [[allclose decode encode equal frombytes get_rng_state is_contiguous load save set_default_dtype set_rng_state stride
  tobytes totable data_ptr wrap]], with())

-- These do not depend on a tensor's sizes or values. Like any Lua, they run when the function is traced.
local PLAIN = {}
add_rows(PLAIN, [[clock cuda device dtype empty_cache get_default_dtype get_num_threads grad info linalg memory ndim
  requires_grad reset_peak set_auto_collect set_memory_limit set_num_threads synchronize version
  get_printoptions set_printoptions]], true)

-- The suite compiled_gradients has these.
add_rows(PLAIN, [[backward custom_gradient detach enable_grad is_grad_enabled is_leaf no_grad requires_grad_
  tree_map value_and_grad]], true)

local SHAPES = { { 3, 4 }, { 1, 1 }, { 5, 2 }, { 0, 3 }, { 2, 0 }, { 1, 3 }, { 0, 0 } }

local function outcome(action, shape)
  tide.seed(1)
  return table.pack(pcall(action, tide.rand(shape, { dtype = "float64" })))
end

local function check_same(got, wanted, label)
  lu.assertEquals(got[1], wanted[1], ("%s: %s; eager: %s"):format(label, got[2], wanted[2]))
  lu.assertEquals(got.n, wanted.n, label)
  for i = 2, wanted[1] and wanted.n or 0 do
    check.form(got[i], wanted[i].dtype, wanted[i].shape, label)
    check.lists(arrays.elements(got[i]), arrays.elements(wanted[i]), 1e-9, label)
  end
end

local function check_compiled(action, first)
  local compiled = tide.compile(action)
  if not outcome(compiled, first)[1] then compiled = tide.compile(action) end
  for _, shape in ipairs(SHAPES) do
    check_same(outcome(compiled, shape), outcome(action, shape), arrays.text(shape) .. " after " .. arrays.text(first))
  end
  return compiled:stats().traces
end

local function check_inferred(action)
  local shapes = tide.infer(action, tide.spec({ "R", "C" }, "float64"))
  for _, shape in ipairs(SHAPES) do
    local wanted = outcome(action, shape)
    for i = 2, wanted[1] and wanted.n or 0 do
      local dims, sizes = shapes[i - 1], { R = shape[1], C = shape[2] }
      lu.assertEquals(arrays.list(#dims, function(dim) return tide.evaluate(dims[dim], sizes) end), wanted[i].shape)
    end
  end
end

for name, row in pairs(GENERAL) do
  suite[("test_one_trace_of_%s_serves_every_size"):format(name)] = function()
    local action = bind(name, row)
    assert(table.unpack(outcome(action, SHAPES[1])))
    for _, first in ipairs { { 3, 4 }, { 1, 1 }, { 0, 0 } } do
      lu.assertEquals(check_compiled(action, first), 1)
    end
    check_inferred(action)
  end
end

for name, row in pairs(PINNING) do
  suite[("test_%s_is_traced_for_each_size"):format(name)] = function()
    local action = bind(name, row)
    lu.assertTrue(check_compiled(action, SHAPES[1]) > 1)
    local ok, message = pcall(tide.infer, action, tide.spec({ "R", "C" }, "float64"))
    if not ok then return lu.assertStrContains(message, "the value of R") end
    if name ~= "squeeze" then check_inferred(action) end
  end
end

for advice, list in pairs(REFUSED) do
  for name, row in pairs(list) do
    suite[("test_%s_is_refused_with_advice"):format(name)] = function()
      local message = ("%s: .*%s"):format(name, advice)
      lu.assertErrorMsgMatches(".*" .. message .. ".*", tide.compile(bind(name, row)), tide.ones(1, 1))
      lu.assertErrorMsgMatches(".*" .. message .. ".*", tide.infer, bind(name, row), tide.spec { "R", "C" })
    end
  end
end

function suite.test_every_public_name_is_in_a_list()
  local known, missing = {}, {}
  for _, list in pairs(REFUSED) do
    known[#known + 1] = list
  end
  table.move({ GENERAL, PINNING, PLAIN }, 1, 3, #known + 1, known)
  for names, prefix in pairs { [tide] = "", [METHODS] = "", [tide.linalg] = "linalg." } do
    for name in pairs(names) do
      local found = false
      for _, list in ipairs(known) do
        found = found or list[prefix .. name]
      end
      if not found then missing[#missing + 1] = prefix .. name end
    end
  end
  lu.assertEquals(missing, {})
end

return suite
