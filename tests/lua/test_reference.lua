-- docs/reference says what is true of every public name. tests/examples.lua checks what its examples print.
local lu = require "luaunit"

local root = (arg[0]:match "^(.*)/" or ".") .. "/.."
package.path = package.path .. ";" .. root .. "/bindings/help/?.lua"

local calls = require "support.reference_calls"
local copies = require "support.reference_copies"
local pages = require "tide.private.help.reference"
local public = require "support.public_names"

local suite = { cpu_only = true }

local real_text = pages.in_folder(root .. "/docs/reference")

--- Lua itself serves the first, and a function in the metatable the second.
local NOT_LISTED = { ["x == y"] = true, ["optimizer.lr"] = true }

local function name_in_parent(reference, name)
  local owner, rest = name:match "^(%l+)(.*)$"
  for other, object in pairs(reference.objects) do
    if object.class == (reference.objects[owner] or {}).parent then return other .. rest end
  end
end

local function faults_of_names(reference)
  local faults, real, documented = {}, public.names(reference.objects), {}
  for _, name in ipairs(reference.names) do
    local form = reference.by_name[name].forms[1]
    local spelt = form.kind == "operator" and form.owner .. "." .. form.key or name
    documented[spelt] = true
    if not (real[spelt] or NOT_LISTED[name]) then faults[#faults + 1] = name .. " does not exist" end
  end
  for name in pairs(real) do
    if not (documented[name] or documented[name_in_parent(reference, name)]) then
      faults[#faults + 1] = name .. " has no entry in docs/reference"
    end
  end
  table.sort(faults)
  return faults
end

local function faults_of_entries(reference, only)
  local faults = {}
  for _, page in ipairs(reference.pages) do
    for _, entry in ipairs(page.entries) do
      local form = entry.forms[1]
      local function report(fault) faults[#faults + 1] = ("%s: %s"):format(form.name, fault) end
      if not only or entry.title == only then
        if not entry.prose:find "%a.*%." then report "it has no sentence" end
        if not (entry.example or ""):find "%-%->" then
          report "it has no example with output"
        elseif form.kind == "field" then
          calls.check_field(reference, form, report)
        elseif form.kind ~= "operator" then
          calls.check(reference, entry, report)
        end
      end
    end
  end
  return faults
end

local function stale_pages(text_of)
  local stale = {}
  for file, text in pairs(copies.refreshed(pages.read(text_of), text_of, root)) do
    stale[#stale + 1] = text ~= text_of(file) and file or nil
  end
  return stale
end

--- The pages, with one thing written wrongly.
local function with_mistake(right, wrong)
  return function(file) return (real_text(file):gsub(right:gsub("%p", "%%%0"), wrong, 1)) end
end

function suite.test_every_public_name_has_an_entry_and_every_entry_a_name()
  lu.assertEquals(faults_of_names(pages.read(real_text)), {})
end

function suite.test_options_defaults_and_results_are_as_the_signatures_say()
  lu.assertEquals(faults_of_entries(pages.read(real_text)), {})
end

function suite.test_what_comes_from_elsewhere_is_fresh()
  lu.assertEquals(stale_pages(real_text), {}, "run: build/tide scripts/tools/refresh_reference.lua")
end

function suite.test_a_wrong_name_is_found()
  local faults = table.concat(faults_of_names(pages.read(with_mistake("    x:tobytes(", "    x:tobits("))), "\n")
  for _, owner in ipairs { "tide.", "x:" } do
    lu.assertStrContains(faults, owner .. "tobits does not exist")
    lu.assertStrContains(faults, owner .. "tobytes has no entry")
  end
end

function suite.test_a_wrong_signature_is_found()
  for _, case in ipairs {
    { "topk", "largest = true }", "largest = true, sorted = true }", "x:topk: it does not take the option sorted" },
    { "topk", ", { largest = true }", "", "x:topk: it takes the option largest" },
    { "topk", "largest = true }", "largest = false }", "x:topk: { largest = false } is not the default" },
    { "Generator", "Generator(seed)", "Generator(seed?)", "tide.Generator: an argument cannot be left out" },
    { "numel", "x:numel() -> integer", "x:numel() -> Tensor", "x:numel: it gives other results" },
    { "numel", "(2, 3):numel())", "(6):size(1))", "x:numel: its example does not call it" },
    { "x.ndim", "x.ndim: integer", "x.ndim: string", "x.ndim: it has another type" },
    { "nn.ELU", "nn.ELU(alpha = 1)", "nn.ELU(alpha = 2)", "nn.ELU: 2 is not the default" },
  } do
    local faults = faults_of_entries(pages.read(with_mistake(case[2], case[3])), case[1])
    lu.assertStrContains(table.concat(faults, "\n"), case[4])
  end
end

function suite.test_a_stale_copy_is_found()
  lu.assertEquals(stale_pages(with_mistake("Updates each parameter", "Updates some parameter")), { "training.md" })
  lu.assertEquals(stale_pages(with_mistake("### numel", "### count")), { "README.md" })
end

return suite
