-- Turns bytes that come in pieces into text. A token can end within a character, and a model can give any bytes.
local utf8_stream = {}

local REPLACEMENT = "\239\191\189"

---How many bytes follow a first one, and the range of the second, which rules out overlong forms and surrogates.
local function tail_of(first)
  if first < 0xC2 or first > 0xF4 then return nil end
  return first < 0xE0 and 1 or first < 0xF0 and 2 or 3,
    first == 0xE0 and 0xA0 or first == 0xF0 and 0x90 or 0x80,
    first == 0xED and 0x9F or first == 0xF4 and 0x8F or 0xBF
end

---The last byte that could belong to the character that starts at `at`, and whether it completes it.
local function scan(bytes, at)
  local count, low, high = tail_of(bytes:byte(at))
  for i = at + 1, at + (count or 0) do
    local byte = bytes:byte(i)
    if not byte or byte < low or byte > high then return i - 1, false end
    low, high = 0x80, 0xBF
  end
  return at + (count or 0), count ~= nil
end

---Makes a function that takes more bytes, or nil at their end, and gives the text that is complete. What is not UTF-8
---becomes U+FFFD.
---@return fun(more: string?): string
function utf8_stream.new()
  local held = ""
  return function(more)
    local bytes, parts, at = held .. (more or ""), {}, 1
    while at <= #bytes do
      local last, is_whole = select(2, bytes:find("^[^\128-\255]+", at)), true
      if not last then last, is_whole = scan(bytes, at) end
      if more and not is_whole and last == #bytes and tail_of(bytes:byte(at)) then break end
      parts[#parts + 1], at = is_whole and bytes:sub(at, last) or REPLACEMENT, last + 1
    end
    held = bytes:sub(at)
    return table.concat(parts)
  end
end

---@param bytes string
---@return boolean
function utf8_stream.is_valid(bytes) return utf8_stream.new()(bytes) == bytes end

return utf8_stream
