-- Measuring UTF-8 text for a terminal, at one column a character.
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

return text
