-- Random programs as Lua source. A chunk takes a device, and gives a function, the tensors that it closes over, and a
-- list of calls. A call gives the tensors that own the memory of its arguments, and then the arguments.
local tide = require "tide"
local Program = require "support.program"
local dtypes = require "support.dtypes"
local statements = require "support.program_statements"

local source = {}

local PREAMBLE = 'local tide, data = require "tide", require "support.program_data"(... or "cpu")\n' ..
  'local idiv = require "support.operators".idiv\n'
local data = require "support.program_data" "cpu"

local function weighted(weights)
  local list = {}
  for name, weight in weights:gmatch "(%a+) (%d+)" do
    for _ = 1, tonumber(weight) do
      list[#list + 1] = statements[name]
    end
  end
  return list
end

local SMALL = weighted [[view 20 unary 6 binary 20 divide 3 cast 6 where 4 make 2 draw 1 update 10 assign 5 overwrite 4
  reduce 12 product 1 centre 8 spread 2 variance 1 arrange 6 call 3]]
local LARGE = weighted [[view 6 unary 2 binary 8 divide 1 cast 2 where 1 make 1 update 3 assign 2 overwrite 1 reduce 3
  centre 16 spread 1 variance 2 arrange 2 call 1]]

local SIZES = { 0, 1, 1, 2, 2, 2, 3, 3, 3, 3, 4, 4, 4, 5, 5, 6, 7, 9 }
local LARGE_SHAPES = { { 301, 257 }, { 23, 4099 }, { 30011, 3 }, { 4, 20011 }, { 2, 263, 211 }, { 7, 41, 331 },
  { 2, 5, 12007 }, { 9001, 3, 4 }, { 2, 2, 181, 283 }, { 97, 97, 9 } }

local function list(entries) return "{ " .. table.concat(entries, ", ") .. " }" end

--- The shape of the memory for a tensor in some layout, and the view of that which is the tensor.
local function lay_out(p, shape)
  local layout, dim = #shape > 0 and p:roll(9) or 9, p:roll(math.max(#shape, 1))
  local whole, before = { table.unpack(shape) }, ("{}, "):rep(dim - 1)
  if layout == 1 then
    whole[dim], whole[#shape] = shape[#shape], shape[dim]
    return whole, (":transpose(%d, -1)"):format(dim)
  elseif layout == 2 then
    whole[dim] = 2 * shape[dim]
    return whole, ("[{ %s{ 1, %d, 2 } }]"):format(before, whole[dim])
  elseif layout == 3 then
    whole[dim] = shape[dim] + 1
    return whole, (":narrow(%d, %d, %d)"):format(dim, p:roll(2), shape[dim])
  elseif layout == 4 and p:one_in(3) then
    whole[dim] = 1
    return whole, ":expand " .. list(shape)
  end
  return whole, ""
end

--- A parameter has a dtype, and for each dim the number of a size, or 0 for a size of 1.
local function choose_parameters(p, rank)
  local parameters, usual = {}, p:pick { "float32", "float32", "float64", p:pick(dtypes.all) }
  for i, name in ipairs { "a", "b", "c" } do
    local parameter = { name = name, dtype = p:one_in(4) and p:pick(dtypes.all) or usual }
    for dim = (i == 1 or p:one_in(2)) and 1 or p:roll(rank + 1), rank do
      parameter[#parameter + 1] = i > 1 and p:one_in(6) and 0 or dim
    end
    parameters[i] = parameter
  end
  parameters[4] = table.move(parameters[1], 1, rank, 1, { name = "w", dtype = p:pick { "float32", "float64" } })
  return parameters
end

--- The body of a call. An argument may be a view of the memory of the one before.
local function write_call(p, parameters, sizes)
  local lines, owners, arguments = {}, {}, {}
  local last
  for i, parameter in ipairs(parameters) do
    local shape = {}
    for dim, size in ipairs(parameter) do
      shape[dim] = sizes[size] or 1
    end
    local whole, view = lay_out(p, shape)
    local count = 1
    for _, size in ipairs(whole) do
      count = count * size
    end
    if i < 4 and last and last.dtype == parameter.dtype and count <= last.count and p:one_in(3) then
      local first = p:roll(math.min(last.count - count, 3) + 1)
      local part = ("%s:flatten():narrow(1, %d, %d)"):format(owners[#owners], first, count)
      arguments[i] = ("%s:reshape(%s)%s"):format(part, list(whole), view)
    else
      owners[#owners + 1], last = "m" .. i, { dtype = parameter.dtype, count = count }
      lines[#owners] = ("local m%d = data(%d, '%s', %s)"):format(i, p:roll(999), parameter.dtype, list(whole))
      arguments[i] = "m" .. i .. view
    end
  end
  arguments[5], arguments[6] = p:pick { 1, 1, 2, 2, 3, 0, -1 }, p:pick { 0.5, -0.75, 2.0, 0.0 }
  lines[#lines + 1] = ("return %s, %s"):format(list(owners), table.concat(arguments, ", "))
  return table.concat(lines, "\n    ")
end

local function choose_sizes(p, is_large, like)
  local sizes = {}
  local large = is_large and (like or p:pick(LARGE_SHAPES))
  for dim = 1, like and #like or large and #large or p:pick { 0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4 } do
    if large then
      sizes[dim] = large[dim] + (large[dim] > 20 and p:roll(9) - 1 or 0)
    else
      sizes[dim] = like and p:one_in(2) and like[dim] or p:one_in(40) and 17 + p:roll(9) or p:pick(SIZES)
    end
  end
  return sizes
end

--- Runs the first call, and makes its arguments and a closed-over tensor the first values. They may share memory.
local function start(p, parameters, call)
  local store, made = { degree = 1 }, { load(call, "=", "t", { data = data })() }
  for i = 1, 3 do
    p.values[4 - i] = p:declare(parameters[i].name, made[i + 1], store)
  end
  p.apart = p:declare("w", made[5], { degree = 1 })
  p.scope.n, p.scope.r, p.scope.g, p.scope.data = made[6], made[7], tide.Generator(1), data
  p.most = math.max(2 * p.apart.count, 500)
  local shape = p:one_in(3) and { p.apart.shape[#p.apart.shape] } or {}
  local held = ("data(7, '%s', %s)"):format(parameters[2].dtype, list(shape))
  table.insert(p.values, 1, p:declare("k", select(2, p:evaluate(held)), { degree = 1 }))
  return held
end

--- Gives the source, the number of exact results, which come first, and whether it calls a built-in variance.
function source.write(seed, is_large)
  local p = Program.new(seed)
  local sizes = choose_sizes(p, is_large)
  local parameters = choose_parameters(p, #sizes)
  local calls = { write_call(p, parameters, sizes) }
  for i = 2, p:one_in(3) and 2 or 1 do
    calls[i] = write_call(p, parameters, choose_sizes(p, is_large, sizes))
  end
  local held = start(p, parameters, calls[1])
  local is_long = p:one_in(is_large and 30 or 100)
  for _ = 1, is_long and 25 or 1 + p:roll(is_large and 7 or 11) do
    if #p.lines > 130 then break end -- Lua allows 200 locals
    local statement = is_long and p:one_in(10) and statements.long or p:pick(is_large and LARGE or SMALL)
    statement(p, p:value())
  end
  local results = { p.values[#p.values].name }
  for _ = 2, is_long and p:roll(30) or p:roll(3) do
    results[#results + 1] = p:pick(p.values).name
  end
  local exact = #results
  for _, value in ipairs(p.rough) do
    results[#results + 1] = value.name
  end
  local form = "%slocal k, g = %s, tide.Generator(1)\nlocal function f(a, b, c, w, n, r)\n  %s\n  return %s\nend\n"
  local text = form:format(PREAMBLE, held, table.concat(p.lines, "\n  "), table.concat(results, ", "))
  local listed = table.concat(calls, "\n  end,\n  function()\n    ")
  return ("%sreturn f, k, {\n  function()\n    %s\n  end,\n}\n"):format(text, listed), exact, p.has_variance
end

return source
