-- What to write instead of a line that does not compile, which is most often Python.
local tokens = require "tide.private.repl.tokens"

---Patterns for a line that does not compile, in which strings are empty. The first that matches gives its captures.
local SYNTAX = {
  { "^%s*import%s", "Lua has no import: write local tide = require \"tide\", which the REPL has done" },
  { "^%s*from%s+[%w_.]+%s+import", "Lua has no import: write local F = require \"tide.nn.functional\"" },
  { "^%s*def%s+([%w_]+%b())", "write function %1 ... end" },
  { "^%s*class%s+([%w_]+)", "write %1 = nn.Module:extend \"%1\", then function %1:init() and %1:forward(x)" },
  { "^%s*with%s", "Lua has no with: write tide.no_grad(function() ... end)" },
  { "%f[%w_]lambda%s+([%w_, ]*):", "write function(%1) return ... end" },
  { "^%s*for%s+([%w_]+)%s+in%s+range%(([^,]*)%)", "write for %1 = 1, %2 do ... end" },
  { "^%s*for%s.*:%s*$", "write for ... do ... end" },
  { "^%s*while%s.*:%s*$", "write while ... do ... end" },
  { "^%s*if%s.*:%s*$", "write if ... then ... end" },
  { "^%s*elif%s", "write elseif ... then" },
  { "^%s*try%s*:", "write ok, problem = pcall(function() ... end)" },
  { "^%s*//", "a comment starts with --" },
  { "^%s*pip%s+install", "a shell's command goes after a !" },
  { "%[.*%sfor%s.*%sin%s.*%]", "Lua has no comprehensions: write a for loop, or an op on the whole tensor" },
  { "%S%s+if%s.*%selse%s", "write condition and a or b, or tide.where(mask, a, b) for tensors" },
  { "([%w_.]+)%s+is%s+not%s+None", "write %1 ~= nil" },
  { "([%w_.]+)%s+is%s+None", "write %1 == nil" },
  { "([%w_.]+)%+%+", "write %1 = %1 + 1" },
  { "([%w_]+)[.:]repeat%s*%(", "repeat is a keyword: write %1:tile { 2, 1 }" },
  { "{%s*[\"']([%w_]+)[\"']%s*:", "a table is written { %1 = value }" },
  { "^%s*print%s+([%w_.]+)%s*$", "write print(%1)" },
  { "%*%*", "a power is written x ^ 2" },
  { "([%w_.]+)%s*@%s*([%w_.]+)", "write %1:matmul(%2)" },
  { "@", "write a:matmul(b)" },
  { "!=", "write a ~= b, or x:ne(y) for a tensor of answers" },
  { "&&", "write a and b, or x:logical_and(y) for tensors" },
  { "||", "write a or b, or x:logical_or(y) for tensors" },
  { "([%w_.]+)%s*([-+*/])=", "write %1 = %1 %2 ..., or a method such as %1:add_(y) to change a tensor in place" },
  { "[%w_%])]%[[^%]{(]*:[%s%d%],:-]", "a slice has both its ends, as in x[{ { 2, 5 } }], and {} keeps a whole dim" },
  { "[%w_%])]%[[^%]{(]*,", "several indices go in braces, as in x[{ 1, 2 }], and count from 1" },
  { "[(,=]%s*%[", "a list goes in braces, as in tide.tensor { { 1, 2 }, { 3, 4 } }" },
  { "^%s*%[", "a list goes in braces, as in { 1, 2 }" },
  { "%(%s*%([^()]*,[^()]*%)", "Lua has no tuples: write a list in braces, as in tide.zeros { 2, 3 }" },
  { "%([^{}]-axis%s*=%s*[%d-]", "write the dim alone, as in x:sum(1); dims count from 1" },
  { "%([^{}]-([%a_][%w_]*)%s*=%s*True", "options go in a table, as in f(x, { %1 = true })" },
  { "%([^{}]-([%a_][%w_]*)%s*=%s*False", "options go in a table, as in f(x, { %1 = false })" },
  { "%([^{}]-([%a_][%w_]*)%s*=%s*([^=,)][^,)]*)", "options go in a table, as in f(x, { %1 = %2 })" },
  { "#%s", "a comment starts with --" },
  { "([%w_]+:[%w_]+)%s*$", "write %1() to call it, or ?%1 for help" },
  { "(:[%w_]+)%s*[.:]?[%w_]*%(?%)?%s*$", "a method needs its brackets: write %1()" },
}

local function without_strings(line)
  local list = tokens.of(line)
  for i = #list, 1, -1 do
    local token = list[i]
    local is_matrix = token.text:find "^%[%[[%s%d.,%[%]-]*$"
    if token.kind == "string" and not is_matrix and token.text:find "[^%w\"']" then
      line = line:sub(1, token.first - 1) .. '"..."' .. line:sub(token.last + 1)
    end
  end
  return line
end

---@param line string
---@return string?
return function(line)
  line = without_strings(line)
  for _, rule in ipairs(SYNTAX) do
    local captures = { line:match(rule[1]) }
    if captures[1] then return (rule[2]:gsub("%%(%d)", function(digit) return captures[tonumber(digit)] end)) end
  end
end
