-- Random choices that are the same in Lua 5.4 and LuaJIT.
local dice = {}

local state = 1

--- From 1 to `sides`.
function dice.roll(sides)
  state = state * 48271 % 2147483647
  return math.floor(state / 2147483647 * sides) + 1
end

function dice.seed(seed)
  state = 1
  for _ = 1, 4 do -- squaring parts the streams of neighbouring seeds
    state = ((state % 65521) * (state % 65521) + seed) % 2147483646 + 1
    dice.roll(1)
  end
end

function dice.one_in(sides) return dice.roll(sides) == 1 end

function dice.pick(list) return list[dice.roll(#list)] end

--- Fills half of a list with a few of its entries, so that a seed meets their combinations often.
function dice.favouring(list)
  local favourites = { dice.pick(list), dice.pick(list), dice.pick(list) }
  for _ = 1, #list do
    list[#list + 1] = dice.pick(favourites)
  end
  return list
end

--- A table's keys that are strings or numbers, in an order that does not depend on addresses.
function dice.keys(map)
  local keys = {}
  for key in next, map do
    if type(key) == "string" or type(key) == "number" then keys[#keys + 1] = key end
  end
  table.sort(keys, function(a, b) return tostring(a) < tostring(b) end)
  return keys
end

return dice
