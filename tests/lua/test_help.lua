-- The text behind the REPL's `?name`.
local lu = require "luaunit"
local tide = require "tide"

local suite = { cpu_only = true }

local function help()
  lu.skipIf(not package.preload["tide.private.help"], "only the tide command has the help")
  return require "tide.private.help"
end

function suite.test_an_entry_has_its_signature_its_parameters_and_an_example()
  lu.assertEquals(help().for_name "prod", table.concat({
    "x:prod(dims?, { keepdim = false, dtype, out }) -> Tensor",
    "also tide.prod",
    "",
    "The product, which is 1 over no elements. Integers and `bool` give `int64`.",
    "",
    "  dims     One dim or a list, counted from 1, or from the end if negative. They may be named:",
    "           `{ dim = { 1, 2 } }`.",
    "  keepdim  Keeps each reduced dim, with a size of 1.",
    '  dtype    The type of the elements, such as `"float64"`, `"int64"` or `"bool"`.',
    "  out      A tensor of the result's shape, which is written to and returned.",
    "",
    "Example:",
    "  print(tide.range(5):prod():item()) --> 120",
  }, "\n"))
end

function suite.test_a_name_is_found_however_it_is_typed()
  for typed, start in pairs {
    ["tide.var"] = "x:var(",
    ["scores:var"] = "x:var(",
    [" var() "] = "x:var(",
    ["add_"] = "x:add(",
    ["+"] = "x:add(",
    [">"] = "x < y",
    ["#"] = "#x",
    ["x[1]"] = "x[index]",
    ["grad"] = "tide.grad(",
    ["x.grad"] = "x.grad:",
    ["shape"] = "x.shape:",
    ["Linear"] = "nn.Linear(",
    ["tide.nn.Linear"] = "nn.Linear(",
    ["F.dropout"] = "nn.functional.dropout(",
    ["F.relu"] = "x:relu(",
    ["optim.Adam"] = "tide.optim.Adam(",
    ["svd"] = "tide.linalg.svd(",
    ["step:explain"] = "compiled:explain(",
    ["linalg"] = "tide.linalg",
    ["Tensor"] = "Tensor: ",
  } do
    lu.assertEquals((help().for_name(typed) or ""):sub(1, #start), start, typed)
  end
  for _, typed in ipairs { "", "nothing", "linalg.sum", "nn.sum", "(((" } do
    lu.assertNil(help().for_name(typed), typed)
  end
end

function suite.test_a_value_is_found_by_what_it_is()
  local Mine, x = tide.nn.Conv1d:extend "Mine", tide.ones(2)
  for value, name in pairs {
    [tide.var] = "var",
    [x.var] = "var",
    [x.add_] = "x:add_",
    [x] = "x",
    [tide] = "tide",
    [tide.nn.init] = "nn.init",
    [tide.nn.ReLU] = "nn.ReLU",
    [tide.nn.ReLU()] = "nn.ReLU",
    [tide.nn.ReLU().eval] = "model:eval",
    [Mine] = "nn.Conv1d",
    [tide.compile(tide.exp)] = "compiled",
    [tide.optim.Adam { tide.ones { 1, requires_grad = true } }] = "optimizer",
  } do
    lu.assertEquals(help().for_value(value), help().for_name(name), name)
  end
  local ring = {}
  setmetatable(ring, { __index = setmetatable({}, { __index = ring }) })
  for _, value in ipairs { print, {}, ring, "var", 0 / 0, true } do
    lu.assertNil(help().for_value(value))
  end
  lu.assertNil(help().for_value(nil))
end

function suite.test_looking_up_a_value_draws_no_random_number()
  help()
  package.loaded["tide.private.help"] = nil
  local state = tide.get_rng_state()
  help().for_value(tide.sum)
  lu.assertTrue(tide.get_rng_state():equal(state))
end

function suite.test_near_names_go_by_spelling_then_by_part_then_by_meaning()
  lu.assertEquals(help().near "softmxa"[1], "x:softmax")
  lu.assertEquals(help().near "pool"[1], "x:max_pool2d")
  lu.assertEquals(help().near "eigenvalues", { "tide.linalg.eigh" })
  lu.assertEquals(help().near "zzzzzz", {})
end

function suite.test_every_name_has_text_that_fits_a_terminal()
  local names, usual, texts = help().names(), tide.get_printoptions(), {}
  tide.set_printoptions { linewidth = 80 }
  for i, name in ipairs(names) do
    texts[i] = help().for_name(name):match "^(.-)\nExample:\n  ."
  end
  tide.set_printoptions(usual)
  lu.assertEquals(#texts, #names)
  for line in table.concat(texts, "\n"):gmatch "[^\n]+" do
    lu.assertTrue(#line <= 80 and not line:find "%]%([%w./]+%.md", line)
  end
end

function suite.test_a_style_marks_the_parts()
  local text = help().for_name("numel", function(kind, part) return ("<%s>%s</>"):format(kind, part) end)
  lu.assertStrContains(text, "<signature>x:numel() -> integer</>")
  lu.assertStrContains(text, "<heading>Example:</>\n  <code>print(tide.ones(2, 3):numel()) </><output>--> 6</>")
end

return suite
