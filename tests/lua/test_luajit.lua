-- What is different under LuaJIT: its numbers, its cdata, its collector and its compiler.
local lu = require "luaunit"
local tide = require "tide"
local check = require "support.check"
local dialect = require "support.dialect"
local memory = require "support.memory"
local operators = require "support.operators"
local shell = require "support.shell"

local suite = { cpu_only = true }

if not dialect.is_luajit then
  function suite.test_what_differs_under_luajit() lu.skip "it needs LuaJIT; .ci/luajit runs it" end

  return suite
end

local ffi = require "ffi"
local wide = operators.wide

local function int64(data) return tide.tensor(data, { dtype = "int64" }) end

function suite.test_a_whole_number_counts_as_an_integer()
  local counts = int64 { 1, 2 }
  check.tensor(tide.range(3.0), { 1, 2, 3 }, "int64")
  check.tensor(tide.range(0, 1, 0.5), { 0, 0.5, 1 }, "float32")
  check.tensor(tide.tensor { 1, 2 }, { 1, 2 }, "float32")
  check.tensor(counts * 2.0, { 2, 4 }, "int64")
  check.tensor(counts * 0.5, { 0.5, 1 }, "float32")
  lu.assertEquals({ (counts * 2 ^ 62).dtype, (counts * 2 ^ 63).dtype, (counts * math.huge).dtype },
    { "int64", "float32", "float32" })
end

function suite.test_minus_zero_is_an_integer_but_keeps_its_sign_in_a_float_tensor()
  local none = 0
  check.tensor(int64 { 5 }:add_(-none), { 5 }, "int64")
  check.tensor(1 / tide.tensor { -none, none }, { -math.huge, math.huge })
end

function suite.test_an_integer_is_a_number_if_one_holds_it_and_otherwise_a_cdata()
  local x = int64 { 2 ^ 53, 2 ^ 53, -2 ^ 63, -2 ^ 63 } + int64 { 0, 1, 0, -1 }
  local got = x:totable()
  lu.assertEquals({ got[1], got[3] }, { 2 ^ 53, -2 ^ 63 })
  lu.assertEquals({ type(got[1]), type(got[3]) }, { "number", "number" })
  lu.assertEquals({ tostring(got[2]), tostring(x:get(4)) }, { "9007199254740993LL", "9223372036854775807LL" })
  lu.assertEquals(int64(got):tobytes(), x:tobytes())
end

function suite.test_a_64_bit_cdata_serves_wherever_an_integer_does()
  local x = tide.zeros(wide(2), ffi.new("uint64_t", 3)):set(wide(2), 1, wide(7))
  check.tensor(x[wide(2)] + wide(1), { 8, 1, 1 }, "float32")
  local add = tide.compile(function(y, n) return y + n, n + 1 end, { dynamic = { 2 } })
  local sum, following = add(int64(1), wide "9007199254740993")
  lu.assertEquals({ sum:item(), following }, { 2 ^ 53 + 2, 2 ^ 53 + 2 })
end

function suite.test_a_small_cdata_is_not_taken_for_its_type()
  for n = 0, 20 do
    check.tensor(int64(wide(n)), n)
  end
end

function suite.test_no_other_cdata_is_a_number()
  local x = tide.ones(1)
  for _, value in ipairs {
    ffi.new("uint64_t", -1), ffi.new("float", 1), ffi.new "int64_t[1]", ffi.typeof "int64_t", ffi.cast("int64_t *", 8),
  } do
    check.fails(function() x:add(value) end, "add: ", "a cdata")
  end
end

function suite.test_a_loop_over_large_integers_is_still_collected()
  local x, most = int64(wide "9007199254740993"), 0
  memory.live()
  local before = collectgarbage "count"
  for _ = 1, 50000 do
    x:fill_(x:sum():item())
    most = math.max(most, collectgarbage "count")
  end
  check.at_most(most, 3 * before + 500, "the kilobytes of Lua's heap")
end

function suite.test_wrap_takes_a_pointer_to_any_data()
  local buffer = ffi.new("float[2][2]", { { 1, 2 }, { 3, 4 } })
  ffi.cdef "typedef struct { float x, y; } tide_test_point;"
  ffi.metatype("tide_test_point", { __tostring = error, __eq = error })
  for _, name in ipairs { "void *", "const float *", "float *const", "float (*)[2]", "tide_test_point *" } do
    check.tensor(tide.wrap(ffi.cast(name, buffer), "float32", { 4 }, { owner = buffer }), { 1, 2, 3, 4 })
  end
  local x = tide.zeros(2)
  ffi.cast("float *", x:data_ptr())[1] = 5
  check.tensor(x, { 0, 5 })
end

function suite.test_wrap_refuses_every_other_cdata_and_any_number()
  local buffer = ffi.new "float[4]"
  local address = ffi.cast("intptr_t", buffer)
  for _, value in ipairs {
    buffer, address, tonumber(address), ffi.cast("uintptr_t", buffer), ffi.new "float *[1]", ffi.typeof "float *",
    ffi.new "struct { float *p; }", ffi.cast("int (*)(void)", buffer), ffi.cast("float *(*)(void)", buffer),
    ffi.new "float[1][4]"[0], ffi.C,
  } do
    check.fails(function() tide.wrap(value, "float32", { 4 }) end, "wrap: ", "pointer")
  end
  check.fails(function() tide.wrap(ffi.new "float *", "float32", { 4 }) end, "wrap: ")
end

function suite.test_a_stopped_collector_stays_stopped_and_is_not_taken_for_a_finalizer()
  collectgarbage "stop"
  local inner
  tide.scope(function() inner = tide.ones(1) end)
  lu.assertEquals(tostring(inner), "(freed tensor)")
  lu.assertEquals(tostring(int64(math.maxinteger):item()), "9223372036854775807LL")
  check.tensor(tide.compile(tide.neg)(tide.ones(1)), { -1 })
  tide.empty_cache()
  lu.assertFalse(collectgarbage "isrunning")
end

function suite.test_an_error_in_a_hot_loop_has_its_line()
  local x = tide.zeros(500)
  check.fails(function()
    for i = 1, 501 do
      x:set(i, i)
    end
  end, "set: ", "501")
end

function suite.test_a_tail_call_gives_the_line_of_the_function_that_is_left()
  local function total(x) return x:sum(3) end
  check.fails(function() total(tide.ones(1)) end, "sum: ")
end

function suite.test_machine_code_cannot_hide_an_assignment_to_an_upvalue()
  local count = 0
  local function counting(x)
    for _ = 1, 1000 do
      count = count + 1
    end
    return x
  end
  counting()
  lu.assertErrorMsgContains("assigns to its upvalue 'count'", tide.compile(counting), tide.ones(1))
  lu.assertEquals(count, 1000)
end

function suite.test_a_steady_compiled_step_makes_no_garbage()
  local x, step = tide.zeros(100), tide.compile(function(y, dt) y:add_(dt) end, { dynamic = { 2 } })
  local function run()
    for _ = 1, 1000 do
      step(x, 0.25)
    end
  end
  require "jit".off(run) -- machine code is on Lua's heap too
  collectgarbage "stop"
  run()
  local before = collectgarbage "count"
  run()
  lu.assertEquals(collectgarbage "count", before)
  lu.assertEquals(x:get(1), 500)
end

function suite.test_tide_adds_no_global_and_does_not_load_the_ffi()
  local child = shell.lua { "-e", [[
    setmetatable(_G, { __newindex = error })
    local tide = require "tide"
    print(tide.nn.Linear(2, 3)(tide.ones(2)).ndim, package.loaded.ffi, table.unpack, tide.info().lua:match "%a+")]] }
  lu.assertEquals(child, { status = 0, output = "1\tnil\tnil\tLuaJIT\n", errors = "" })
end

return suite
