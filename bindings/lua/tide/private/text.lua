-- Text for a terminal: figures, tables, and measuring UTF-8 at one column a character.
local text = {}

text.CHARACTER = "[^\128-\191][\128-\191]*"

---@param line string
---@return integer
function text.width(line) return (select(2, line:gsub(text.CHARACTER, ""))) end

---@param line string
---@param width integer
---@return string
function text.cut(line, width)
  local count = 0
  return (line:gsub(text.CHARACTER, function()
    count = count + 1
    return count > width and "" or nil
  end))
end

---Three digits, in the first unit that leaves fewer than 1000.
local function in_units(value, units, step)
  local unit = 1
  while value >= 999.5 and units[unit + 1] do
    value, unit = value / step, unit + 1
  end
  local decimals = (unit == 1 or value >= 99.95) and 0 or value >= 9.995 and 1 or 2
  return ("%." .. decimals .. "f %s"):format(value, units[unit])
end

---@param seconds number
---@return string
function text.seconds(seconds) return in_units(seconds * 1e9, { "ns", "µs", "ms", "s" }, 1000) end

---@param bytes number
---@return string
function text.bytes(bytes) return in_units(bytes, { "B", "KiB", "MiB", "GiB", "TiB" }, 1024) end

---@param count integer
---@param noun string
---@return string
function text.counted(count, noun) return ("%d %s%s"):format(count, noun, count == 1 and "" or "s") end

---@param rows string[][]
---@param sides string an "l" or an "r" for each column, the side that its cells keep to
---@return string
function text.columns(rows, sides)
  local widths, lines = {}, {}
  for _, row in ipairs(rows) do
    for column, cell in ipairs(row) do
      widths[column] = math.max(widths[column] or 0, text.width(cell))
    end
  end
  for i, row in ipairs(rows) do
    local cells = {}
    for column, cell in ipairs(row) do
      local padding = (" "):rep(widths[column] - text.width(cell))
      cells[column] = sides:sub(column, column) == "r" and padding .. cell or cell .. padding
    end
    lines[i] = table.concat(cells, "  "):gsub(" +$", "")
  end
  return table.concat(lines, "\n")
end

return text
