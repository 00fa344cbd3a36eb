-- Every op on memory that the host has lent: between other fields, read-only, and taken back. A wrong touch faults.
local lu = require "luaunit"
local host = require "host"
local tide = require "tide"
local arrays = require "support.arrays"
local check = require "support.check"
local public_ops = require "support.public_ops"

local suite = {}

local ROWS, COLUMNS, GAP = 37, 3, 2
local BYTES = 8 * (ROWS * (COLUMNS + GAP) - GAP)
local memory = host.map(BYTES)

local function fractions()
  return tide.rand({ ROWS, COLUMNS }, { dtype = "float64", generator = tide.Generator(1) })
end

--- A matrix whose rows have `gap` NaNs between them, and that ends where the memory does; and all of that memory.
local function lend(gap, options)
  host.allow(memory, BYTES, "writing")
  local whole = tide.wrap(memory, "float64", { BYTES / 8 }):fill_(0 / 0)
  local layout = { byte_strides = { 8 * (COLUMNS + gap), 8 }, offset = 8 * (GAP - gap) * (ROWS - 1) }
  tide.wrap(memory, "float64", { ROWS, COLUMNS }, layout):copy_(fractions())
  layout.readonly = options and options.readonly
  return tide.wrap(memory, "float64", { ROWS, COLUMNS }, layout), whole
end

local function outcome(action, x)
  tide.seed(1)
  return table.pack(pcall(action, x))
end

local function check_same(got, wanted)
  lu.assertEquals(got[1], wanted[1], tostring(got[2]))
  for i = 2, wanted[1] and wanted.n or 0 do
    check.lists(arrays.elements(got[i]), arrays.elements(wanted[i]), 1e-6)
  end
end

local function check_op(action, gap)
  local own = fractions()
  local wanted, x, whole = outcome(action, own), lend(gap)
  check_same(outcome(action, x), wanted)
  check.lists(arrays.elements(x), arrays.elements(own), 1e-12)
  lu.assertEquals(whole:isnan():sum():item() - x:isnan():sum():item(), GAP * (ROWS - 1))

  x = lend(gap, { readonly = true })
  host.allow(memory, BYTES, "reading")
  local got = outcome(action, x)
  if got[1] then check_same(got, wanted) else lu.assertStrContains(got[2], wanted[1] and "read-only" or "") end

  x = lend(gap)
  host.revoke(x)
  host.allow(memory, BYTES, "nothing")
  for _, result in ipairs { select(2, pcall(action, x)) } do
    pcall(tostring, result)
  end
end

for _, list in ipairs { public_ops.general, public_ops.pinning } do
  for name, row in pairs(list) do
    suite["test_" .. name] = function()
      local action = public_ops.bind(name, row)
      for _, gap in ipairs { 0, GAP } do
        check_op(action, gap)
        check_op(tide.compile(action), gap)
      end
    end
  end
end

local READERS = {
  function(x) return x:get(1, 1) end,
  function(x) return x:set(1, 1, 2) end,
  function(x) return x[1][1]:item() end,
  function(x) return x:totable() end,
  function(x) return x:tobytes() end,
  function(x) return x:data_ptr() end,
  function(x) return x:equal(x) end,
  function(x) return x:allclose(x) end,
  function(x) return x:nonzero() end,
  function(x) return x:unique() end,
  function(x) return x[1][1] < 2 end,
  function(x) return x[{ tide.range(2) }] end,
  function(x) return x.T:reshape(-1) end,
  function(x) return x:to "cuda" end,
  function(x) return tide.ones(2, { device = "cuda" }) + x[1][1] end,
  function(x) return tide.tensor { x[1], x[2] } end,
  function(x) return tide.encode(x, "npy") end,
  function(x) return tide.encode(x, "csv") end,
  function(x) return tide.encode({ x = x }, "safetensors") end,
  function(x) return tide.ones(x.shape):copy_(x) end,
  function(x) return tide.add(tide.ones(x.shape), 1, { out = x }) end,
  function(x) x[1] = 0 end,
  function(x) return tide.compile(function() return x * 2 end)() end,
  function(x) return tide.compile(tide.sum):start(x) end,
  function(x) return host.push_again(x) end,
}

function suite.test_each_way_to_an_element_says_that_the_memory_is_gone()
  for _, gap in ipairs { 0, GAP } do
    local x = lend(gap)
    local view = x:detach()
    host.revoke(x)
    host.allow(memory, BYTES, "nothing")
    for _, read in ipairs(READERS) do
      lu.assertErrorMsgContains("taken back", read, view)
    end
    lu.assertEquals(view.shape, { ROWS, COLUMNS })
    lu.assertStrContains(select(2, pcall(tostring, view)), "taken back")
  end
end

function suite.test_an_index_that_is_gone_is_not_followed()
  host.allow(memory, BYTES, "writing")
  local index, x = tide.wrap(memory, "int64", { 2 }):fill_(1), tide.ones(3)
  local first = index[1]
  host.revoke(index)
  host.allow(memory, BYTES, "nothing")
  check.fails(function() check.use(x[index]) end, "taken back")
  check.fails(function() check.use(x[first]) end, "taken back")
  check.fails(function() x:index_select(1, first) end, "taken back")
  check.fails(function() x[index] = 2 end, "taken back")
end

function suite.test_what_holds_a_loan_finds_that_it_is_gone()
  local x, weight = lend(GAP), tide.ones({ COLUMNS }, { dtype = "float64", requires_grad = true })
  local step = tide.compile(function() x:mul_(2) end)
  local total = tide.compile(function(y) return y:exp():sum() end)
  step()
  total(x)
  local loss, job = (x * weight):sum(), total:start(x)
  host.revoke(x)
  host.allow(memory, BYTES, "nothing")
  check.fails(function() loss:backward() end, "taken back")
  check.fails(function() step() end, "taken back")
  check.fails(function() total(x) end, "taken back")
  check.fails(function() job:advance(1) end, "taken back")
end

function suite.test_a_finalizer_may_revoke_what_is_being_read()
  for _, read in ipairs { tide.totable, tide.tobytes, tostring } do
    local x = lend(0)
    local wanted, is_gone = read(x), false
    setmetatable({}, {
      __gc = function()
        host.revoke(x)
        host.allow(memory, BYTES, "nothing")
        is_gone = true
      end,
    })
    repeat
      local ok, got = pcall(read, x)
      if ok then lu.assertEquals(got, wanted) else lu.assertStrContains(got, "taken back") end
    until is_gone
  end
end

function suite.test_the_tape_neither_saves_nor_places_what_has_been_revoked()
  local x = lend(0)
  local element = x[{ 2, 2 }]
  x:mul_(tide.ones { COLUMNS, dtype = "float64", requires_grad = true })
  host.revoke(x)
  check.fails(function() x:square_() end, "taken back")
  x:free()
  check.fails(function() element:backward() end, "taken back")
end

function suite.test_the_host_takes_and_gives_only_live_tensors()
  local x = tide.ones(2)
  local again = host.push_again(x)
  x:free()
  check.tensor(again, { 1, 1 })
  lu.assertEquals({ host.is_tensor(again), host.is_tensor(x), host.is_tensor(io.stdout) }, { true, false, false })
  check.fails(function() host.push_again(x) end, "bad argument #1", "freed")
  check.fails(function() host.push_again { 1 } end, "tensor expected, got table")
  lu.assertErrorMsgContains("make it an op", tide.compile(host.push_again), again)
end

return suite
