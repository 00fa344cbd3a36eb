-- No function of the binding ignores a wrong value. Each call in the reference is made again with one in place of each
-- argument, each entry of a list and each option, and must raise an error that names the function.
local lu = require "luaunit"

local root = (arg[0]:match "^(.*)/" or ".") .. "/.."
package.path = package.path .. ";" .. root .. "/bindings/help/?.lua"

local calls = require "support.reference_calls"
local pages = require "tide.private.help.reference"

local suite = { cpu_only = true }

local WRONG = coroutine.create(function() end)

local TAKES_ANY = { ["tide.is_tensor"] = true, owner = true }

local function with_entry(list, key, value)
  local copy = {}
  for other, entry in pairs(list) do
    copy[other] = entry
  end
  copy[key] = value
  return copy
end

local function try_wrong_values(call, faults)
  local name, arguments, tried = call.form.name, call.arguments, 0
  local function expect_error(place, ok, message)
    tried = tried + 1
    local is_named = not ok and (message:find(call.form.key .. ": ", 1, true) or message:find "with a colon")
    if is_named or TAKES_ANY[name] or TAKES_ANY[place] then return end
    faults[#faults + 1] = ("%s, at %s: %s"):format(name, place, ok and "no error" or message)
  end
  local function with_argument(i, value)
    return pcall(call.real, table.unpack(with_entry(arguments, i, value), 1, arguments.n))
  end

  for i = 1, arguments.n do
    local given = arguments[i]
    expect_error(i, with_argument(i, WRONG))
    if type(given) == "table" and given[1] ~= nil and not getmetatable(given) then
      expect_error(i .. "[#]", with_argument(i, with_entry(given, #given, WRONG)))
      expect_error(i .. "[0.5]", with_argument(i, with_entry(given, 0.5, given[1])))
    end
  end
  local _, listing = calls.with_options(call, { no_such_option = true })
  for option in (tostring(listing):match "%(it takes (.-)%)" or ""):gmatch "[%w_]+" do
    local bare = { form = call.form, real = call.real, arguments = arguments }
    local last = arguments[arguments.n]
    if type(last) == "table" and last[option] ~= nil then
      bare.arguments = with_entry(arguments, arguments.n, with_entry(last, option, nil))
    end
    expect_error(option, calls.with_options(bare, { [option] = WRONG }))
    expect_error(option, calls.with_options(bare, { [option] = { WRONG } }))
  end
  return tried
end

local function passes_arguments_on(form)
  for _, parameter in ipairs(form.parameters) do
    if parameter.name == "..." and parameter.type == "any" then return true end
  end
end

function suite.test_a_wrong_value_anywhere_is_an_error_that_names_the_function()
  local faults, tried = {}, 0
  for _, page in ipairs(pages.read(pages.in_folder(root .. "/docs/reference")).pages) do
    for _, entry in ipairs((page.file == "nn.md" or page.file == "plots.md") and {} or page.entries) do
      for _, call in ipairs(entry.forms[1].kind ~= "operator" and calls.made_by(entry) or {}) do
        local is_native = type(call.real) == "function" and debug.getinfo(call.real, "S").what == "C"
        if is_native and not passes_arguments_on(call.form) then tried = tried + try_wrong_values(call, faults) end
      end
    end
  end
  lu.assertEquals(faults, {})
  lu.assertTrue(tried > 1000, tried)
end

return suite
