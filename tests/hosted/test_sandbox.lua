-- What a script can and cannot do when the host has taken files and raw pointers away, or has capped its memory.
local lu = require "luaunit"
local host = require "host"
local shell = require "support.shell"

local suite = {}

local function run(source, options)
  local _, ok, result, _, leaked = host.run(source, options or { sandbox = true })
  lu.assertEquals(leaked, 0)
  return result, ok
end

function suite.test_no_function_reaches_a_file()
  local npy = shell.path "there.npy"
  lu.assertEquals(run(("tide.save(%q, tide.ones(1)) return tide.load(%q):item()"):format(npy, npy), {}), "1.0")
  for name, call in pairs {
    ["there.npy"] = "tide.load(%q)",
    ["x.npy"] = "tide.save(%q, tide.ones(1))",
    ["x.svg"] = "tide.plot.line({ 1, 2 }, { file = %q })",
    ["x.png"] = "tide.plot.image(tide.ones(2, 2), { file = %q })",
    ["x.safetensors"] = "tide.checkpoint.save(%q, { x = tide.ones(1) })",
    ["y.safetensors"] = "tide.checkpoint.load(%q, { x = tide.ones(1) })",
  } do
    lu.assertStrContains(run(call:format(shell.path(name))), "the host does not let scripts use files")
    lu.assertEquals(shell.exists(shell.path(name)), name == "there.npy")
  end
end

function suite.test_no_function_takes_or_gives_a_pointer_or_reaches_a_process()
  lu.assertStrContains(run "tide.ones(1):data_ptr()", "data_ptr: the host does not let scripts use raw pointers")
  lu.assertStrContains(run "tide.wrap(debug.upvalueid(load '', 1), 'uint8', 9)", "not let scripts use raw pointers")
  lu.assertStrContains(run "tide.distributed.barrier()", "a sandboxed script cannot reach other processes")
end

function suite.test_bytes_still_go_in_and_out()
  lu.assertEquals(run "return tide.decode(tide.encode(tide.range(3), 'npy'), 'npy'):sum():item()", "6")
end

function suite.test_the_library_needs_only_the_harmless_parts_of_luas()
  local source = [[
    local model = tide.nn.Sequential { tide.nn.Linear(2, 2), tide.nn.ReLU() }
    local optimizer, lines = tide.optim.Adam(model:parameters()), {}
    local file = { write = function(_, text) lines[#lines + 1] = text end }
    for _ in tide.progress(2, { file = file }) do
      for x in tide.data.batches({ tide.ones(4, 2) }, 2) do
        tide.compile(function() model(x):sum():backward() optimizer:step() end)()
      end
    end
    tide.plot.line({ 1, 2 }, { file = file })
    tide.inspect { model }
    tide.profile(tide.ones, 2)
    return #lines > 0 and tostring(model):match "Linear"]]
  lu.assertEquals(run(source, { sandbox = true, bare = true }), "Linear")
  lu.assertEquals(run(source, { bare = true }), "Linear")
  lu.assertStrContains(run("tide.plot.line { 1, 2 }", { bare = true }), "no standard output")
  lu.assertStrContains(run("for _ in tide.progress(2) do end return 'silent'", { bare = true }), "silent")
end

function suite.test_closing_frees_what_finalizers_make_meanwhile()
  local source = [[
    if ELDER then return "done" end
    ELDER = setmetatable({}, { __gc = function()
      COMPILED, DIM = tide.compile(tide.exp), tide.infer(tide.exp, tide.spec { "N" })[1][1]
      tide.profile(COMPILED, tide.ones(2))
    end })
    return "done"]]
  lu.assertEquals(run(source), "done")
end

function suite.test_a_script_cannot_lift_the_cap_and_garbage_makes_way_under_it()
  local options = { memory_cap = 4 << 20 }
  lu.assertStrContains(run("pcall(tide.set_memory_limit, 1e9) return tide.ones(2e6)", options), "out of memory")
  lu.assertEquals(run("for _ = 1, 200 do tide.ones(2e5):exp() end return 'done'", options), "done")
  lu.assertEquals(run("local x = tide.ones(2) for _ = 1, 1e5 do local _ = x[1] end return 'done'", options), "done")
  lu.assertStrContains(run("return 1", { memory_cap = 100 }), "memory")
end

return suite
