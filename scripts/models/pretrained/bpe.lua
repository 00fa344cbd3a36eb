-- GPT-2's tokenizer: byte-pair encoding of the bytes of each word. Tokens count from 1, so each is the file's plus one.
local hub = require "pretrained.hub"
local need = require "pretrained.need"
local utf8_stream = require "pretrained.utf8_stream"

local END_OF_TEXT = "<|endoftext|>"

-- Lua's patterns know no Unicode classes. S stands for Unicode's White_Space, since PCRE2's \s also takes U+180E.
local WORD = ([[(*UTF)'(?:s|t|re|ve|m|ll|d)| ?\p{L}+| ?\p{N}+| ?[^S\p{L}\p{N}]+|[S]+(?![^S])|[S]+]])
  :gsub("S", [[\t-\r\x{85}\p{Z}]])

-- The files spell each byte as a character that prints: itself in Latin-1 if it can, or else the next from U+0100 on.
local LETTER_OF, BYTE_OF = {}, {}
local spare = 0x100
for byte = 0, 255 do
  local code = byte
  if byte <= 0x20 or (byte >= 0x7F and byte <= 0xA0) or byte == 0xAD then code, spare = spare, spare + 1 end
  local letter = code < 0x80 and string.char(code) or string.char(0xC0 + math.floor(code / 64), 0x80 + code % 64)
  LETTER_OF[string.char(byte)], BYTE_OF[letter] = letter, string.char(byte)
end

---@class pretrained.Tokenizer
---@field end_of_text integer
---@field ids table<string, number> as vocab.json has them
---@field spellings string[]
---@field merges string the pairs in the order that they were learnt, each between two newlines
---@field ranks table<string, number> of the pairs that have been looked for
local Tokenizer = {}
Tokenizer.__index = Tokenizer

---Splits text into the words that no token crosses.
---@param text string valid UTF-8
---@return fun(): string?
function Tokenizer.words(text)
  local rex = need("rex_pcre2", "lua-rex-pcre2", "lrexlib-pcre2")
  return rex.gmatch(text, WORD, nil, rex.flags().NO_UTF_CHECK) -- or each word would check all the rest
end

---How late a pair was learnt, or infinity. A text meets few of the pairs, so searching the file for each of those takes
---less time and memory than making a table of all.
---@param first string
---@param second string
---@return number
function Tokenizer:rank_of(first, second)
  if not self.ids[first .. second] then return math.huge end
  local line = "\n" .. first .. " " .. second .. "\n"
  self.ranks[line] = self.ranks[line] or self.merges:find(line, 1, true) or math.huge
  return self.ranks[line]
end

---Joins the pair that was learnt first, wherever it is, until no pair is known.
---@param parts string[]
---@return string[]
function Tokenizer:merge(parts)
  local best, first, second = math.huge, nil, nil
  for i = 1, #parts - 1 do
    local rank = self:rank_of(parts[i], parts[i + 1])
    if rank < best then best, first, second = rank, parts[i], parts[i + 1] end
  end
  if not first then return parts end
  local joined, i = {}, 1
  while parts[i] do
    local is_pair = parts[i] == first and parts[i + 1] == second
    joined[#joined + 1], i = is_pair and first .. second or parts[i], i + (is_pair and 2 or 1)
  end
  return self:merge(joined)
end

---@param spelling string
---@return integer
function Tokenizer:token_of(spelling)
  local id = self.ids[spelling]
  if not id then error(("vocab.json has no '%s'; take it and merges.txt from one GPT-2"):format(spelling), 0) end
  return math.floor(id) + 1
end

---@param text string
---@return integer[]
function Tokenizer:encode(text)
  if not utf8_stream.is_valid(text) then error("the text is not UTF-8; convert it, as with iconv", 0) end
  local tokens = {}
  for passage in (text .. END_OF_TEXT):gmatch("(.-)" .. END_OF_TEXT) do
    for word in self.words(passage) do
      local letters = {}
      for i = 1, #word do
        letters[i] = LETTER_OF[word:sub(i, i)]
      end
      for _, part in ipairs(self:merge(letters)) do
        tokens[#tokens + 1] = self:token_of(part)
      end
    end
    tokens[#tokens + 1] = self.end_of_text
  end
  tokens[#tokens] = nil
  return tokens
end

---Makes a function that takes the next token, or nil after the last, and gives the text that is complete.
---@return fun(token: integer?): string
function Tokenizer:decoder()
  local stream = utf8_stream.new()
  return function(token)
    -- A model may have more rows than its tokenizer has tokens, to round their number.
    return stream(token and (self.spellings[token] or ""):gsub("[^\128-\191][\128-\191]*", BYTE_OF))
  end
end

---@param folder string with vocab.json and merges.txt
---@return pretrained.Tokenizer
local function load(folder)
  local ids, spellings = hub.json(folder .. "/vocab.json"), {}
  for spelling, id in pairs(ids) do
    if type(id) ~= "number" or id < 0 or id % 1 ~= 0 then
      error(("%s/vocab.json gives '%s' no whole number; fetch it again"):format(folder, spelling), 0)
    end
    spellings[id + 1] = spelling
  end
  local merges = "\n" .. hub.read(folder .. "/merges.txt") .. "\n"
  if merges:find("\r", 1, true) then merges = merges:gsub("\r", "") end
  local tokenizer = setmetatable({ ids = ids, spellings = spellings, merges = merges, ranks = {} }, Tokenizer)
  tokenizer.end_of_text = tokenizer:token_of(END_OF_TEXT)
  return tokenizer
end

return { load = load, words = Tokenizer.words }
