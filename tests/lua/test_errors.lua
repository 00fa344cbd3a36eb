-- A call that fails names the op and the cause at the caller's line, and changes nothing.
local lu = require "luaunit"
local tide = require "tide"
local arrays = require "support.arrays"
local check = require "support.check"
local device = require "support.device"
local memory = require "support.memory"
local operators = require "support.operators"

local idiv, pow2, shl = operators.idiv, operators.pow2, operators.shl

local suite = {}

local HUGE = pow2(40)

local function sixteen_dims(x) return x:reshape(arrays.list(16, function(i) return i == 1 and -1 or 1 end)) end

-- Each gets a float32 [4, 3], and is followed by what its message must hold.
-- stylua: ignore
local MISTAKES = {
  shapes = {
    { function(x) tide.where(x:gt(0), x, device.ones { 5 }) end,
      "where: cannot broadcast [4, 3] with [5]: dim -1 is 3 and 5" },
    { function(x) check.use(x + x.T) end, "add:", "[4, 3]", "[3, 4]" },
    { function(x) x:mul_ { 1, 2 } end, "mul_:", "[4, 3]", "[2]" },
    { function(x) x:copy_(x.T) end, "copy_:", "[4, 3]", "[3, 4]" },
    { function(x) x:var(1, { out = x }) end, "var:", "[4, 3]", "[3]" },
    { function(x) x[{ { 1, 0 } }]:max(1) end, "max:", "[0, 3]", "empty" },
    { function() tide.zeros({ 2, -3 }, device.options()) end, "zeros:", "-3" },
    { function() tide.zeros(2.5) end, "zeros:", "2.5" },
    { function(x) sixteen_dims(x):unsqueeze(1) end, "unsqueeze:", "16" },
    { function(x) sixteen_dims(x):unfold(1, 1, 1) end, "unfold:", "16" },
    { function(x) tide.stack { sixteen_dims(x) } end, "stack:", "16" },
  },
  arguments = {
    { function(x) x:allclose(x, { rtol = -1 }) end, "allclose:", "rtol is -1" },
    { function(x) x:allclose(x, { atol = 0 / 0 }) end, "allclose:", "both must be 0 or more" },
    { function(x) x:pad({ 1, 1 }, 1, { mode = "circular", value = 2 }) end, "pad:", "takes no value" },
    { function(x) x:pad { 1 } end, "pad:", "{ before, after } for one dim, but 1" },
    { function(x) x:roll({}, { 1 }) end, "roll:", "one shift for each dim" },
    { function(x) x:roll { 1, 2 } end, "roll:", "got 2 for 0" },
    { function(x) x:quantile { { 0.5 } } end, "quantile:", "q is [1, 1]" },
    { function(x) x:histogram({ 0, 1 }, { range = { 0, 1 } }) end, "histogram:", "take no range" },
    { function(x) x:histogram(2, { range = { 0 } }) end, "histogram:", "{ low, high }" },
    { function(x) x:unfold(1, 2, 0) end, "unfold:", "step is 0" },
    { function(x) x:split { -1, 5 } end, "split:", "-1 is negative" },
    { function(x) x[1][1]:multinomial(1) end, "multinomial:", "0-d" },
    { function(x) x:to("float64", "int8") end, "to:", "one must be a dtype and the other a device" },
    { function(x) x:var_mean(1, { out = { x[1] } }) end, "var_mean:", "one tensor for each result" },
    { function(x) x:var_mean(1, { out = { x[1], x[1] } }) end, "var_mean:", "overlap each other" },
    { function(x) tide.tensor { x[1], x[2] } end, "tensor:", "stack joins tensors" },
    { function(x) tide.linalg.pinv(x, { rcond = 0 / 0 }) end, "pinv:", "rcond is NaN" },
    { function() tide.linspace(0, math.huge, 3) end, "linspace:", "must be finite" },
    { function() tide.linspace(0 / 0, 1, 3) end, "linspace:", "must be finite" },
    { function() tide.range(0, 1, math.huge) end, "range:", "must be finite" },
    { function() tide.tensor() end, "tensor:", "missing" },
    { function() tide.frombytes() end, "frombytes:", "missing" },
    { function() tide.cat() end, "cat:", "missing" },
    { function() tide.evaluate(3) end, "evaluate:", "missing" },
    { function() tide.spec(arrays.list(17, function() return 1 end)) end, "spec:", "16" },
    { function() tide.spec { ("n"):rep(500) } end, "spec:", "name" },
    { function() tide.spec { -1 } end, "spec:", "-1" },
    { function() tide.compile(tide.exp, { dynamic = { 65 } }) end, "compile:", "from 1 to 64" },
    { function() tide.set_memory_limit(-1) end, "set_memory_limit:", "0 bytes or more" },
    { function() tide.set_printoptions { precision = -1 } end, "set_printoptions:", "precision" },
    { function(x) tide.encode(x, "npy", { delimiter = ";" }) end, "encode:", "for csv and tsv, not npy" },
    { function(x) tide.encode(x, "csv", { delimiter = "" }) end, "encode:", "delimiter" },
    { function(x) tide.encode({ [("n"):rep(70000)] = x }, "npz") end, "encode:", "at most" },
  },
  dims = {
    { function(x) x:flatten(2, 1) end, "flatten:", "the first dim, 2, comes after the last, 1" },
    { function(x) x:permute(1) end, "permute:", "each dim of [4, 3] once" },
    { function(x) x:permute(2, 1, { dim = { 2, 1 } }) end, "permute:", "twice" },
    { function(x) x:transpose { dim = 1 } end, "transpose:", "must name both dims" },
    { function(x) x:narrow(1, 3, 3) end, "narrow:", "3 positions from 3 do not fit in dim 1, of size 4" },
    { function(x) x:reshape(table.unpack(arrays.list(17, function() return 1 end))) end, "reshape:", "17 dims" },
    { function(x) x:reshape(arrays.list(17, function() return 1 end)) end, "reshape:", "17 dims" },
    { function(x) tide.meshgrid(table.unpack(arrays.list(17, function() return x[1] end))) end, "meshgrid:", "17" },
    { function(x) x:sum(0) end, "sum:", "count from 1" },
    { function(x) x:mean(3) end, "mean:", "3", "[4, 3]" },
    { function(x) x:var(-3) end, "var:", "-3", "[4, 3]" },
    { function(x) x:std { 2, -1 } end, "std:", "2" },
    { function(x) x:sum(math.mininteger) end, "sum:", "-9223372036854775808" },
    { function(x) x:sum(pow2(32) + 1) end, "sum:", "4294967297" },
    { function(x) x:size(1.5) end, "size:", "1.5" },
    { function(x) x:transpose(1) end, "transpose:", "missing" },
    { function(x) x[1][1]:sum(2) end, "sum:", "2" },
  },
  dtypes = {
    { function(x) tide.where(x, x, x) end, "where:", "float32", "bool" },
    { function(x) x:masked_fill_(x, 0) end, "masked_fill_:", "float32", "bool" },
    { function(x) x:bitwise_and_(1) end, "bitwise_and_:", "float32" },
    { function(x) check.use(-x:gt(0)) end, "neg:", "bool" },
    { function(x) x:to "complex64" end, "to:", "complex64" },
  },
  overflowing_sizes = {
    { function(x) x:pad { pow2(62), pow2(62) } end, "pad:", "too large" },
    { function(x) x:tile(pow2(61), 1) end, "tile:", "overflow" },
    { function() tide.range(0.5, 1e300) end, "range:", "overflow" },
    { function() tide.zeros(-2 ^ 64) end, "zeros:", "overflow" },
    { function() tide.zeros({ HUGE, HUGE }, device.options()) end, "zeros:", "overflow" },
    { function() tide.empty(pow2(61), device.options "float64") end, "empty:", "overflow" },
    { function() tide.ones(2 ^ 63) end, "ones:", "overflow" },
    { function() tide.eye(HUGE, device.options()) end, "eye:", "overflow" },
    { function(x) x:expand(HUGE, HUGE, 4, 3) end, "expand:", "overflow" },
    { function(x) x:reshape(pow2(62), 4, 12) end, "reshape:" },
    { function(x) x:reshape(pow2(32), pow2(32), -1) end, "reshape:" },
    { function(x) check.use(x[1][1]:expand(HUGE, 1) + x[1][1]:expand(HUGE)) end, "add:", "overflow" },
    { function(x) x[1][1]:expand(HUGE):unfold(1, idiv(HUGE, 2), 1) end, "unfold:", "overflow" },
    { function(x) tide.cat(arrays.list(64, function() return x[1][1]:expand(pow2(58)) end)) end, "cat:", "overflow" },
    { function(x) x:expand(HUGE, 4, 3):totable() end, "totable:", "2^27" },
    { function() device.empty({ HUGE, 0 }):totable() end, "totable:", "2^27" },
  },
  sizes_beyond_memory = {
    { function() tide.zeros({ HUGE, 1024 }, device.options()) end, "zeros:", "out of memory" },
    { function() tide.randperm(shl(HUGE, 10), device.options()) end, "randperm:", "out of memory" },
    { function(x) x:expand(HUGE, 64, 4, 3):exp() end, "exp:", "out of memory" },
    { function(x) x:expand(HUGE, 64, 4, 3):sum(-1) end, "sum:", "out of memory" },
    { function(x) x:expand(HUGE, 64, 4, 3):tobytes() end, "tobytes:", "out of memory" },
  },
}

for sort, mistakes in pairs(MISTAKES) do
  suite[("test_%s_are_named_in_errors_that_leave_all_as_it_was"):format(sort)] = function()
    local x = device.counting({ 4, 3 }, "float32")
    local before = memory.live()
    for _, mistake in ipairs(mistakes) do
      check.fails_on(x, table.unpack(mistake))
      check.tensor(x, { { 1, 2, 3 }, { 4, 5, 6 }, { 7, 8, 9 }, { 10, 11, 12 } })
    end
    lu.assertEquals(memory.live(), before)
    check.tensor(x:sum(), 78)
  end
end

-- Each gets a float32 [128, 128], and needs more memory in one step or in several.
local HUNGRY = {
  add = function(x) check.use(x + 1) end,
  add_ = function(x) x:add_(x.T) end,
  copy_ = function(x) x:copy_(x.T) end,
  reshape = function(x) x.T:reshape(-1) end,
  cat = function(x) tide.cat { x, x:totable() } end,
  var_mean = function(x) x:expand(2, 128, 128):var_mean(1) end,
  logsumexp = function(x) x:expand(2, 128, 128):logsumexp(1, { out = x }) end,
  multinomial = function(x) x:multinomial(100) end,
  randperm = function(x) tide.randperm(x:numel(), device.options()) end,
}

function suite.test_running_out_of_memory_at_any_point_changes_and_leaks_nothing()
  local limit = tide.memory(device.name).limit
  for name, action in pairs(HUNGRY) do
    local x = device.counting({ 128, 128 }, "float32")
    local bytes, before, room = x:tobytes(), memory.live(), 0
    repeat
      tide.set_memory_limit(before + room, device.name)
      local ok, message = pcall(action, x)
      tide.set_memory_limit(limit, device.name)
      lu.assertTrue(room > 0 or not ok, name .. " needed no memory")
      if not ok then
        lu.assertStrMatches(message, ".*test_errors.lua:%d+: " .. name .. ": .*out of memory.*")
        lu.assertTrue(x:tobytes() == bytes, name .. " changed its input")
      end
      lu.assertEquals(memory.live(), before, name)
      room = room + 40000
    until ok
  end
end

return suite
