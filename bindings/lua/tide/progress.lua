-- tide.progress: a bar for a loop. In a terminal it redraws one line. Elsewhere, as in a log, it writes a line now and
-- then, and one at the end.
local tide = require "tide"
local errors = require "tide.private.errors"
local native = require "tide.private.native"
local read = require "tide.private.arguments".read
local text = require "tide.private.text"

local SECONDS_IN_TERMINAL, SECONDS_IN_LOG, WIDEST_BAR = 0.1, 30, 30

---@class tide.Progress
---@field [string] any
---@overload fun(): any, any
local Bar = { __name = "progress" }
Bar.__index = Bar

local function duration(seconds)
  local minutes = math.floor(math.min(seconds, 1e9) / 60)
  local rest = ("%02d:%02d"):format(minutes % 60, math.floor(seconds % 60))
  return minutes < 60 and rest or math.floor(minutes / 60) .. ":" .. rest
end

local function postfix_of(values)
  local words = {}
  for name, value in pairs(values) do
    if tide.is_tensor(value) then value = value:item() end
    local is_fraction = type(value) == "number" and value % 1 ~= 0
    words[#words + 1] = ("  %s %s"):format(name, is_fraction and ("%.4g"):format(value) or tostring(value))
  end
  table.sort(words)
  return table.concat(words)
end

local function line_of(self, columns)
  local elapsed, done, total = tide.clock() - self._start, self._done, self._total
  local rate, share = done / math.max(elapsed, 1e-9), total == 0 and 1 or math.min(done / total, 1)
  local before = ("%s%3d%% "):format(self._desc and self._desc .. " " or "", math.floor(100 * share))
  local left = done > 0 and done < total and "<" .. duration((total - done) / rate) or ""
  local pace = (rate >= 100 and "%.0f/s" or "%.3g/s"):format(rate)
  local after = (" %d/%d  %s%s  %s%s"):format(done, total, duration(elapsed), left, pace, postfix_of(self._postfix))
  local width = math.max(math.min(WIDEST_BAR, (columns or 120) - 1 - text.width(before .. after)), 0)
  local filled = math.floor(width * share)
  local line = before .. (columns and "█" or "#"):rep(filled) .. (columns and "░" or "."):rep(width - filled) .. after
  return columns and text.cut(line, columns - 1) or line -- a line that wrapped could not be redrawn
end

local function draw(self, is_last)
  local file, columns = self._file, native.terminal_width(self._file)
  local line = line_of(self, columns)
  file:write(columns and "\r" .. line .. "\27[K" or line, (is_last or not columns) and "\n" or "")
  if file.flush then file:flush() end
  self._due = tide.clock() + (columns and SECONDS_IN_TERMINAL or SECONDS_IN_LOG)
end

---Shows values after the bar. A tensor is read only when the line is drawn, so a GPU is not waited for at each turn.
---@param values table<string, any>
function Bar:set_postfix(values)
  local kept = {}
  for name, value in pairs(read("set_postfix", "values: table", values).values) do
    if tide.is_tensor(value) and value:numel() ~= 1 then
      errors.fail("set_postfix", "'%s' is %s, not one number", name, errors.describe(value))
    end
    kept[name] = tide.is_tensor(value) and tide.keep(value:detach()) or value
  end
  self._postfix = kept
end

---Draws the last line. A loop that runs to its end does this itself, as does a `break` from `for i in progress(n)`.
function Bar:close()
  if self._is_open then draw(self, true) end
  self._is_open = false
end

errors.require_colon(Bar --[[@as table]], function(value) return getmetatable(value) == Bar end, "bar")

Bar.__close = Bar.close

function Bar:__tostring() return ("progress(%d of %d)"):format(self._done or 0, self._total) end

local function pass_on(self, first, ...)
  if first == nil then self:close() end
  return first, ...
end

function Bar:__call(...)
  if self._is_open and not (select("#", ...) == 2 and select(2, ...) == nil) then
    self._done = self._done + 1
    if self._done < self._total and tide.clock() >= self._due then draw(self) end
  else
    self._is_open, self._done, self._start, self._due = true, 0, tide.clock(), tide.clock() + SECONDS_IN_LOG
    if native.terminal_width(self._file) then draw(self) end
  end
  if self._source then return pass_on(self, self._source(...)) end
  return pass_on(self, self._done < self._total and self._done + 1 or nil)
end

---`for i in progress(n) do` counts from 1 to n, and `for x, y in progress(batches) do` passes batches on.
---@param over integer|function|table
---@param ... any `{ desc, file }`
---@return tide.Progress
---@return nil
---@return nil
---@return tide.Progress closing
return function(over, ...)
  local a, meta = read("progress", "desc: string?; file: output?", ...), getmetatable(over)
  local source = type(meta) == "table" and meta.__call and meta.__len and over or nil
  if not source and not (type(over) == "number" and over >= 0 and over % 1 == 0 and over < 2 ^ 63) then
    errors.fail("progress", "it takes a count, or what tide.data.batches gives, not %s", errors.describe(over))
  end
  local total = source and getmetatable(source).__len(source) or math.floor(over --[[@as number]])
  local file = a.file or io and io.stderr or { write = function() end } -- a host may leave out io
  local bar = { _source = source, _total = total, _desc = a.desc, _file = file, _postfix = {} }
  return setmetatable(bar, Bar --[[@as table]]), nil, nil, bar
end
