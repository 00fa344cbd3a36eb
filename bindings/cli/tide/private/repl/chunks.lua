-- Turns an input into a function that gives the value of its last expression, and whose locals outlive it.
--
-- After each outermost `local` statement goes a call that keeps a closure over the new variable. A later input that
-- names it is joined to that closure's upvalue, so closures and compiled functions share it as they would in a file.
local scope = require "tide.private.repl.scope"
local tokens = require "tide.private.repl.tokens"

local chunks = {}

---@class tide.Chunk
---@field run fun(...: any): ...
---@field source string
---@field is_quiet boolean it ends with a semicolon

local count = 0

local function keep(name, get)
  if not debug.getupvalue(get, 1) then -- Lua has folded a constant
    local value = get()
    get = function() return value end
  end
  scope.locals[name] = get
end

local function pass(...) return ... end

local function declared_by(statement)
  if statement[1].text ~= "local" then return {} end
  if statement[2].text == "function" then return { statement[3].text } end
  local names, at = {}, 2
  repeat
    names[#names + 1] = statement[at].text
    at = at + (statement[at + 1] and statement[at + 1].text == "<" and 5 or 2)
  until not statement[at] or statement[at - 1].text ~= ","
  return names
end

local function keeping(statement)
  local calls = ""
  for _, name in ipairs(declared_by(statement)) do
    if name ~= "_" and name ~= "_ENV" then
      calls = calls .. (";__keep(%q, function() return %s end);"):format(name, name)
    end
  end
  return calls
end

---Nothing moves to another line. The last expression is no tail call, so that errors and profiles can name its line.
local function rewritten(source, statements, ends_in_expression)
  local parts, done = {}, 0
  for i, statement in ipairs(statements) do
    local last = #statement
    while last > 1 and statement[last].text == ";" do
      last = last - 1
    end
    local text = source:sub(statement[1].first, statement[last].last)
    parts[i] = source:sub(done + 1, statement[1].first - 1) ..
      (i == #statements and ends_in_expression and " return __pass(" .. text .. ")" or text .. keeping(statement))
    done = statement[#statement].last
    parts[i] = parts[i] .. source:sub(statement[last].last + 1, done):gsub(";", i == #statements and " " or ";")
  end
  return table.concat(parts)
end

local function joined(body, list, name)
  local names, is_listed = { "__keep", "__pass" }, {}
  for _, token in ipairs(list) do
    if scope.locals[token.text] and not is_listed[token.text] then
      names[#names + 1], is_listed[token.text] = token.text, true
    end
  end
  local source = ("local %s = ...; return function(...) %s\nend"):format(table.concat(names, ", "), body)
  local make, problem = load(source, name, "t", _G)
  if not make then return nil, problem end
  local run = make(keep, pass)
  for position = 1, debug.getinfo(run, "u").nups do
    local get = scope.locals[debug.getupvalue(run, position)]
    if get then debug.upvaluejoin(run, position, get, 1) end
  end
  return run
end

local function problem_with(source, name) return select(2, load(source .. "\n", name, "t")) end

---Python's `if x:` and a method without its brackets are mistakes far more often than they are unfinished.
local function is_unfinished(problem, list)
  return problem:find "<eof>$" and not (list[1] and list[#list].text == ":") and
    not problem:find "function arguments expected"
end

---Which of two errors to report, when the statement that starts with a token compiles neither way.
local function is_meant_as_expression(token, as_expression, as_statements)
  if token.kind == "keyword" or as_expression:find "near 'return'" then return false end
  return as_statements:find ": syntax error near" and not as_expression:find "<eof> expected" or
    as_statements:find("unexpected symbol near '" .. token.text, 1, true)
end

---@param source string
---@return tide.Chunk? chunk
---@return string? problem
---@return boolean? is_unfinished more lines could mend it
function chunks.compile(source)
  local name, list = ("=stdin[%d]"):format(count + 1), tokens.of(source)
  local statements = tokens.statements(list)
  local last = statements[1] and statements[#statements][1]
  local as_expression = not last and "there is none" or
    problem_with(source:sub(1, last.first - 1) .. " return " .. source:sub(last.first):gsub(";[;%s]*$", ""), name)
  if last and last.text == ";" then as_expression = "there is none" end
  local as_statements = as_expression and problem_with(source, name)
  if as_statements then
    local problem = last and is_meant_as_expression(last, as_expression, as_statements) and as_expression or
      as_statements
    return nil, problem, is_unfinished(problem, list) and true
  end
  local run, problem = joined(rewritten(source, statements, not as_expression), list, name)
  if not run then return nil, problem end
  count = count + (last and 1 or 0)
  return { run = run, source = source, is_quiet = list[1] and list[#list].text == ";" }
end

return chunks
