-- Raw pointers, in and out. A tensor stands in for the host's memory here; tests/hosted has a real host.
local lu = require "luaunit"
local tide = require "tide"
local check = require "support.check"
local device = require "support.device"

local suite = {}

local function wrap(x, dtype, shape, options)
  options = device.options(options)
  options.owner = x
  return tide.wrap(x:data_ptr(), dtype, shape, options)
end

function suite.test_it_views_the_same_bytes_with_any_dtype_shape_and_strides()
  local x = device.counting({ 3, 4 }, "int32")
  check.tensor(wrap(x, "int32", { 2, 2 }), { { 1, 2 }, { 3, 4 } }, "int32")
  check.tensor(wrap(x, "int32", {}, { offset = 44 }), 12)
  check.tensor(wrap(x, "uint8", 3, { byte_strides = { 16 } }), { 1, 5, 9 }, "uint8")
  check.tensor(wrap(x, "int32", { 2, 2 }, { byte_strides = { 0, 8 } }), { { 1, 3 }, { 1, 3 } })
  check.form(wrap(x, "int32", { 0, 7 }), "int32", { 0, 7 })
  wrap(x, "int32", { 3, 2 }, { byte_strides = { 16, 4 }, offset = 4 }):neg_()
  check.tensor(x, { { 1, -2, -3, 4 }, { 5, -6, -7, 8 }, { 9, -10, -11, 12 } })
end

function suite.test_wraps_that_overlap_act_as_if_the_input_was_copied_first()
  for _, add in ipairs { tide.add_, tide.compile(tide.add_) } do
    for _, count in ipairs { 5, device.scaled(100000, 300) } do
      local x = device.ones({ count + 1 }, "int32")
      add(wrap(x, "int32", count, { offset = 4 }), wrap(x, "int32", count))
      lu.assertEquals(x:sum():item(), 2 * count + 1)
      add(x:narrow(1, 2, count), wrap(x, "int32", count))
      lu.assertEquals(x:sum():item(), 4 * count)
    end
  end
end

function suite.test_no_view_of_read_only_memory_can_be_written()
  local x = wrap(device.ones { 4 }, "float32", 4, { readonly = true })
  check.fails(function() x:add_(1) end, "add_", "read-only")
  check.fails(function() x:reshape(2, 2).T:detach():zero_() end, "read-only")
  check.fails(function() x[1] = 2 end, "read-only")
  check.fails(function() x:set(1, 2) end, "read-only")
  check.fails(function() tide.sum(x, { out = x[1] }) end, "read-only")
  check.tensor(x:clone():add_(1), { 2, 2, 2, 2 })
end

function suite.test_the_owner_lives_as_long_as_any_view_and_no_longer()
  local x, watched = device.ones { 4 }, setmetatable({}, { __mode = "v" })
  local function new_owner()
    local owner = {}
    watched[1] = owner
    return owner
  end
  local view = tide.wrap(x:data_ptr(), "float32", 4, device.options { owner = new_owner() })[2]
  local function is_alive()
    for _ = 1, 4 do
      collectgarbage()
    end
    return watched[1] ~= nil
  end
  lu.assertTrue(is_alive())
  view:free()
  lu.assertFalse(is_alive())
end

function suite.test_an_owner_that_is_a_tensor_keeps_its_elements_when_it_is_freed()
  local x = device.full({ 1000 }, 3)
  local view = wrap(x, "float32", 1000)
  x:free()
  check.use(device.zeros { 1000 })
  lu.assertEquals(view:sum():item(), 3000)
end

function suite.test_bad_arguments_are_errors()
  local pointer = tide.zeros(8):data_ptr()
  check.fails(function() tide.wrap(4096, "uint8", 1) end, "wrap", "a light userdata or a LuaJIT pointer")
  check.fails(function() tide.wrap(io.stdout, "uint8", 1) end, "a light userdata")
  check.fails(function() tide.wrap(pointer, { 2 }) end, "dtype")
  check.fails(function() tide.wrap(pointer, "float32", -1) end, "-1")
  check.fails(function() tide.wrap(pointer, "float32", 2, { offset = 2 }) end, "not aligned")
  check.fails(function() tide.wrap(pointer, "float32", 2, { offset = -4 }) end, "offset is -4")
  check.fails(function() tide.wrap(pointer, "float32", 2, { byte_strides = { -4 } }) end, "byte stride of dim 1 is -4")
  check.fails(function() tide.wrap(pointer, "float32", 2, { strides = { 4 } }) end, "byte_strides")
  check.fails(function() tide.wrap(pointer, "float32", 2, { byte_strides = { 0 } }):zero_() end, "overlaps itself")
end

return suite
