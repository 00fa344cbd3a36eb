-- free, <close>, scope and keep.
local lu = require "luaunit"
local tide = require "tide"
local check = require "support.check"
local dialect = require "support.dialect"
local memory = require "support.memory"
local operators = require "support.operators"

local pow2 = operators.pow2

local suite = { cpu_only = true }

local function is_freed(x) return not pcall(x.numel, x) end

function suite.test_free_lets_go_at_once_and_may_be_repeated()
  local before, x = memory.live(), tide.ones(1024)
  lu.assertEquals(tide.memory().live, before + 4096)
  x:free()
  x:free()
  lu.assertEquals(tide.memory().live, before)
end

function suite.test_every_use_of_a_freed_tensor_is_an_error()
  local x, y = tide.ones {}, tide.ones {}
  x:free()
  check.fails(function() x:sum() end, "sum", "freed")
  check.fails(function() check.use(y + x) end, "add", "freed")
  check.fails(function() check.use(x.shape) end, "freed")
  check.fails(function() x[{}] = 1 end, "freed")
  check.fails(function() y:neg { out = x } end, "neg", "freed")
  check.fails(function() tide.stack { y, x } end, "stack", "freed")
  check.fails(function() tide.tensor { x } end, "tensor", "freed")
  check.fails(function() tide.zeros(x) end, "zeros", "freed")
end

function suite.test_views_outlive_a_freed_base()
  local x = tide.tensor { { 1, 2 }, { 3, 4 } }
  local row, same = x[2], x:contiguous()
  same:free()
  lu.assertFalse(is_freed(x))
  x:free()
  tide.zeros(2, 2)
  check.tensor(row, { 3, 4 })
end

function suite.test_close_frees_at_the_end_of_the_block_even_after_an_error()
  dialect.needs_5_4 "<close>"
  local x = tide.ones(2)
  lu.assertErrorMsgContains("stop", assert(load 'local x <close> = ...; error "stop"'), x)
  lu.assertTrue(is_freed(x))
end

function suite.test_a_scope_frees_what_it_made_and_did_not_return()
  local outer, inner = tide.ones(2), nil
  local result, none, text = tide.scope(function(x, step)
    inner = x:add_(0) + step
    return inner[1], nil, "text"
  end, outer, 2)
  lu.assertEquals({ is_freed(outer), is_freed(inner), none, text }, { false, true, nil, "text" })
  check.tensor(result, 3)
end

function suite.test_a_scope_spares_tensors_within_returned_tables()
  local result = tide.scope(function()
    local tree = { deep = { { tide.ones(1) } }, [tide.ones(1)] = "key" }
    tree.loop = tree
    return tree
  end)
  lu.assertFalse(is_freed(result.deep[1][1]))
  for key in pairs(result) do
    lu.assertFalse(tide.is_tensor(key) and is_freed(key))
  end
end

function suite.test_an_inner_scopes_result_belongs_to_the_outer_unless_kept()
  local returned, kept
  tide.scope(function()
    returned = tide.scope(function()
      kept = tide.keep { tide.ones(1) }
      return tide.ones(1)
    end)
    lu.assertFalse(is_freed(returned))
  end)
  lu.assertEquals({ is_freed(returned), is_freed(kept[1]) }, { true, false })
end

function suite.test_an_error_in_a_scope_passes_through_and_ends_it()
  local problem, inner = {}, nil
  local _, got = pcall(tide.scope, function()
    inner = tide.ones(1)
    error(problem)
  end)
  lu.assertIs(got, problem)
  local later = tide.ones(1)
  tide.scope(function() end)
  lu.assertEquals({ is_freed(inner), is_freed(later) }, { true, false })
end

function suite.test_a_yield_in_a_scope_is_an_error()
  local inner
  local ok, message = coroutine.resume(coroutine.create(tide.scope), function()
    inner = tide.ones(1)
    coroutine.yield()
  end)
  lu.assertFalse(ok)
  lu.assertStrContains(message, "yield")
  lu.assertTrue(is_freed(inner))
end

function suite.test_a_long_loop_in_a_scope_is_collected_as_it_goes()
  local function churn()
    for _ = 1, 300 do
      tide.empty(pow2(20))
    end
  end
  check.at_most(memory.peak_of(function() tide.scope(churn) end), 256 * pow2(20))
end

function suite.test_tables_nested_too_deep_are_an_error()
  local tree = {}
  for _ = 1, 100 do
    tree = { tree }
  end
  check.fails(function() tide.keep(tree) end, "keep", "64")
  check.fails(function() tide.scope(function() return tree end) end, "scope", "64")
  check.fails(function() tide.scope(1) end, "scope", "function")
end

function suite.test_a_scope_leaves_alone_what_a_finalizer_makes_within_it()
  local made
  tide.scope(function()
    dialect.finalized(function() made = tide.ones(2) end)
    collectgarbage()
  end)
  lu.assertEquals(made:totable(), { 1, 1 })
end

return suite
