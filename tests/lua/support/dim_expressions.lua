-- Random Lua expressions over the sizes of three vectors, or over three integers.
local Program = require "support.program"

local expressions = {}

--- What an expression may call. Each works on plain sizes and on symbolic ones, and allocates nothing.
expressions.PREAMBLE = [[
local tide = require "tide"
local operators = require "support.operators"
local one = tide.zeros {}
local function divisor(n) return jit and n == 0 and error "it divides an integer by 0" or n end
local function idiv(m, n) return operators.idiv(m, divisor(n)) end
local function mod(m, n) return operators.mod(m, divisor(n)) end
local function line(n) return one:expand { n } end
local function min(m, n) return one:expand({ m, n }):diagonal():sym_size(1) end
local function broadcast(m, n) return tide.broadcast_tensors(line(m), line(n)):sym_size(1) end
local function sliced(n, first, last, step) return line(n)[{ { first, last, step } }]:sym_size(1) end
local function rest(m, n, k) return one:expand({ m, n }):reshape(k, -1):sym_size(2) end
local function windows(n, size, step) return line(n):unfold(1, size, step):sym_size(1) end
local function joined(m, n) return tide.cat({ line(m % 64), line(n % 64) }):sym_size(1) end
local function same(m, n) return line(m):expand({ 0, m }):matmul(one:expand { n, 0 }):sym_size(1) + m end
]]

local SIZE_FORMS = {
  "min(@, @)", "min(@, @)", "broadcast(@, @)", "sliced(@, 2, -1, 1)", "sliced(@, 2, -2, 2)", "sliced(@, @, @, 3)",
  "rest(@, @, @)", "windows(@, 2, 3)", "joined(@, @)", "same(@, @)",
}
local ARITHMETIC = {
  "(@ + @)", "(@ + @)", "(@ - @)", "(@ * @)", "(@ * @)", "idiv(@, @)", "mod(@, @)", "idiv(@, #)", "mod(@, #)",
  "(# * @ + @)", "(- @)",
}
local FLOAT_FORMS = { "(@ / @)", "(@ * 0.1)", "(@ ^ 2)", "((-2) ^ (@ % 3))", "(@ // 2.0)", "(@ % 1.5)" }

local function joined(lists)
  local all = {}
  for _, list in ipairs(lists) do
    table.move(list, 1, #list, #all + 1, all)
  end
  return all
end

expressions.EXTREMES = {
  "0", "1", "-1", "2", "-3", "7", "1000", "math.maxinteger", "math.mininteger", "(math.maxinteger - 1)",
  "(math.mininteger + 2)", "(1 << 62)", "(-(3 << 61))", "((1 << 32) + 1)", "6364136223846793005",
}

local KINDS = {
  sizes = { forms = joined { SIZE_FORMS, ARITHMETIC, ARITHMETIC }, numbers = { "1", "2", "2", "3", "4", "6", "0" } },
  printed = { forms = joined { SIZE_FORMS, ARITHMETIC, FLOAT_FORMS }, numbers = { "1", "2", "3", "-1", "-4" } },
  integers = { forms = ARITHMETIC, numbers = joined { expressions.EXTREMES, { "2", "3", "4", "6", "-2" } } },
}

local function write(p, kind, depth)
  if depth == 0 or p:one_in(6) then return p:one_in(5) and p:pick(kind.numbers) or p:pick { "A", "B", "C" } end
  return (p:pick(kind.forms):gsub("[@#]", function(mark)
    return mark == "#" and p:pick(kind.numbers) or write(p, kind, depth - 1)
  end))
end

--- A sum, product or minimum of more operands than one node holds, of which many differ.
local function write_long(p)
  local form, text = p:pick { "%s + %s", "%s - %s", "%s * %s", "min(%s, %s)" }, "A"
  for _ = 1, 30 + p:roll(50) do
    local term = ("idiv(%s + %d, %d)"):format(p:pick { "A", "B", "C" }, p:roll(9), 1 + p:roll(9))
    text = form:format(text, form == "%s * %s" and "(" .. term .. " % 2 * 2 - 1)" or term)
  end
  return p:pick { "(%s)", "idiv(%s, 3)", "mod(%s, 4)", "idiv((%s) * 2, B + 1)" }:format(text)
end

--- An expression in A, B and C, and the source of further random choices. `kind` is a key of KINDS.
function expressions.write(seed, kind)
  local p = Program.new(seed)
  return kind == "sizes" and p:one_in(40) and write_long(p) or write(p, KINDS[kind], p:roll(4)), p
end

return expressions
