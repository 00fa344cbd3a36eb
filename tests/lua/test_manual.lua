-- The links between the pages, and the table for people who come from other libraries.
local lu = require "luaunit"
local tide = require "tide"
local shell = require "support.shell"

local suite = { cpu_only = true }

local root = (arg[0]:match "^(.*)/" or ".") .. "/../"

local function exists(path)
  local file = io.open(root .. path)
  return file ~= nil and file:close()
end

local function without_code_blocks(text) return (text:gsub("\n```.-\n```", ""):gsub("\n\n    .-\n\n", "\n\n")) end

local function read_pages()
  local pages = {}
  for path in shell.run { "find", "README.md", "docs", "-name", "*.md", folder = root }.output:gmatch "[^\n]+" do
    pages[path] = shell.read(root .. path)
  end
  return pages
end

--- As GitHub makes them from headings.
local function anchors_in(text)
  local anchors = {}
  for heading in ("\n" .. without_code_blocks(text)):gmatch "\n#+ ([^\n]*)" do
    local anchor, repeats = heading:lower():gsub("[^%w _-]", ""):gsub(" ", "-"), 0
    while anchors[repeats == 0 and anchor or anchor .. "-" .. repeats] do
      repeats = repeats + 1
    end
    anchors[repeats == 0 and anchor or anchor .. "-" .. repeats] = true
  end
  return anchors
end

local function resolved(page, target)
  local parts = {}
  for part in (target == "" and page or page:gsub("[^/]*$", "") .. target):gmatch "[^/]+" do
    if part == ".." then table.remove(parts) else parts[#parts + 1] = part end
  end
  return table.concat(parts, "/")
end

local function check_links(pages, page, report, is_listed)
  for link in without_code_blocks(pages[page]):gsub("`[^`]*`", "code"):gmatch "%]%(([^)]*)%)" do
    local target, anchor = link:match "^([^#]*)#?(.*)$"
    local path = resolved(page, target)
    if page:find "README.md$" then is_listed[path] = true end
    if not link:find "^https?://" and not (pages[path] or exists(path)) then
      report(("%s links to %s, which is not there"):format(page, link))
    elseif pages[path] and anchor ~= "" and not anchors_in(pages[path])[anchor] then
      report(("%s links to %s, which is no heading"):format(page, link))
    end
  end
end

local FOLDERS = { bindings = true, runtime = true, scripts = true, tests = true, cmake = true, [".ci"] = true }

--- A path in code or in a command, unless it is a pattern or has a placeholder in capitals.
local function check_paths(pages, page, report)
  for folder, rest in pages[page]:gmatch "[`\n ]([%l.]+)(/[%w_./*{-]*)" do
    local path = folder .. rest:gsub("%.$", "")
    if FOLDERS[folder] and not rest:find "[*{]" and not rest:find "%f[%a]%u%u+%f[%A]" and not exists(path) then
      report(("%s names %s, which is not there"):format(page, path))
    end
  end
end

local function faults_in(pages)
  local faults, is_listed = {}, { ["README.md"] = true }
  local function report(fault) faults[#faults + 1] = fault end
  for page in pairs(pages) do
    check_links(pages, page, report, is_listed)
    check_paths(pages, page, report)
  end
  for page in pairs(pages) do
    if not is_listed[page] then report(page .. " is in no index") end
  end
  table.sort(faults)
  return faults
end

function suite.test_links_and_paths_lead_somewhere_and_every_page_is_in_an_index()
  local pages = read_pages()
  lu.assertNotNil(pages["docs/reference/README.md"])
  lu.assertEquals(faults_in(pages), {})
end

function suite.test_a_broken_link_is_found()
  lu.assertEquals(faults_in {
    ["README.md"] = "[a](docs/a.md#two-words) [b](docs/b.md) `tests/run.lua` `tests/walk.lua`",
    ["docs/a.md"] = "# Two words\n\n[up](../README.md) [here](#one-word) `x[1](2)`",
    ["docs/c.md"] = "",
  }, {
    "README.md links to docs/b.md, which is not there",
    "README.md names tests/walk.lua, which is not there",
    "docs/a.md links to #one-word, which is no heading",
    "docs/c.md is in no index",
  })
end

local function results_of(code)
  local x = tide.tensor { { 1, 2, 3 }, { 4, 5, 6 } }
  local names = { tide = tide, x = x, v = tide.tensor { 3, 1, 2 } }
  local results = { assert(load("return " .. code, code, "t", names) or load(code, code, "t", names))() }
  for i = 1, math.max(#results, 1) do
    if results[i] == nil then results[i] = x end
    if tide.is_tensor(results[i]) then results[i] = results[i]:totable() end
  end
  return results
end

function suite.test_the_table_of_equivalents_gives_what_it_says()
  local section, rows = shell.read(root .. "docs/coming-from.md"):match "\n## Equivalents\n(.-)\n## ", 0
  for code, gives in section:gmatch "\n| `(.-)` | `(.-)` |" do
    lu.assertEquals(results_of(code), assert(load("return { " .. gives .. " }"))(), code)
    rows = rows + 1
  end
  lu.assertEquals(rows, select(2, section:gsub("\n| `", "")))
  lu.assertTrue(rows > 0)
end

return suite
