-- tide.profile: where a function's time and memory go.
local native = require "tide.private.native"
local text = require "tide.private.text"

local MOST_ROWS, MOST_OPS_OF_LINE = 15, 3

---@class tide.ProfileRow
---@field name string of the op, or like "train.lua:12"
---@field calls integer
---@field seconds number
---@field bytes integer allocated for tensors, whether or not they were freed again
---@field ops tide.ProfileRow[]? those of a line

---@class tide.Profile
---@field seconds number in all
---@field bytes integer allocated in all
---@field peak integer the most bytes that were live at once, summed over the devices
---@field ops tide.ProfileRow[] the slowest first
---@field lines tide.ProfileRow[] likewise
local Profile = {}

local function op_of(row) return (row.op:gsub("%(tide/.-([%w_]+)%.lua:%d+%)", "(%1)")) end

local function line_of(row) return row.place:match "^(.*): $" or "(no line)" end

local function grouped(rows, name_of)
  local groups, members = {}, {}
  for _, row in ipairs(rows) do
    local name = name_of(row)
    if not members[name] then
      groups[#groups + 1] = { name = name, calls = 0, seconds = 0, bytes = 0 }
      members[name] = { group = groups[#groups] }
    end
    local group = members[name].group
    group.calls, group.seconds, group.bytes = group.calls + row.calls, group.seconds + row.seconds,
      group.bytes + row.bytes
    table.insert(members[name], row)
  end
  table.sort(groups, function(a, b) return a.seconds > b.seconds end)
  return groups, members
end

local function kind_of(op) return op.name:match "^compiled" or op.name:match "^backward" or op.name end

local function names_of(ops)
  local names = {}
  for i, op in ipairs((grouped(ops, kind_of))) do
    names[i] = i > MOST_OPS_OF_LINE and "..." or op.name
    if i > MOST_OPS_OF_LINE then break end
  end
  return table.concat(names, ", ")
end

local function add_table(cells, title, rows, total)
  local function add(row)
    local share = ("%.0f%%"):format(100 * row.seconds / math.max(total, 1e-12))
    cells[#cells + 1] = { row.name, ("%d"):format(row.calls), text.seconds(row.seconds), share, text.bytes(row.bytes),
      row.ops and names_of(row.ops) }
  end
  cells[#cells + 1] = {}
  cells[#cells + 1] = { title, "calls", "time", "", "allocated" }
  local rest = {}
  for i, row in ipairs(rows) do
    if i <= MOST_ROWS then add(row) else rest[#rest + 1] = row end
  end
  if rest[1] then add(grouped(rest, function() return #rest .. " more" end)[1]) end
end

function Profile:__tostring()
  local cells, outside = {}, self.seconds
  for _, row in ipairs(self.ops) do
    outside = outside - row.seconds
  end
  local summary = ("%s, of which %s outside ops; %s allocated, %s live at the peak"):format(text.seconds(self.seconds),
    text.seconds(math.max(outside, 0)), text.bytes(self.bytes), text.bytes(self.peak))
  if not self.ops[1] then return summary end
  add_table(cells, "op", self.ops, self.seconds)
  add_table(cells, "line", self.lines, self.seconds)
  return summary .. "\n" .. text.columns(cells, "lrrrrl")
end

local function finish(measured, ...)
  local lines, members = grouped(measured, line_of)
  for _, line in ipairs(lines) do
    line.ops = grouped(members[line.name], op_of)
  end
  local report = { seconds = measured.seconds, bytes = measured.bytes, peak = measured.peak, lines = lines }
  report.ops = grouped(measured, op_of)
  return setmetatable(report, Profile), ...
end

---Calls a function, and gives a report of its time and memory by op and by line, and then the function's results.
---@param fn function|table|userdata
---@param ... any its arguments
---@return tide.Profile report which prints as two tables
---@return any ...
return function(fn, ...) return finish(native.profile(fn, ...)) end
