-- `model:to` replaces a model's tensors. This lets optimisers and compiled functions follow them.
local traced = require "tide.private.traced"

local moves = {}

local successors = setmetatable({}, { __mode = "k" })
local followers = setmetatable({}, { __mode = "k" })
local count, watch = 0, traced.watch(0)

---Makes the trace that is being recorded, if any, last only until the next move.
moves.depend = watch.depend

function moves.outdate_traces()
  count = count + 1
  watch.set(count)
end

---The tensor that stands for `x` now.
---@param x tide.Tensor
---@return tide.Tensor
function moves.latest(x)
  while successors[x] do
    x = successors[x]
  end
  return x
end

---At each move, `prepare(follower, replacements)` does all that can fail, and gives a function that does the rest.
---@param follower table
---@param prepare fun(follower: table, replacements: table<tide.Tensor, tide.Tensor>): function
function moves.follow(follower, prepare) followers[follower] = prepare end

---@param replacements table<tide.Tensor, tide.Tensor>
function moves.announce(replacements)
  local commits = {}
  for follower, prepare in pairs(followers) do
    commits[#commits + 1] = prepare(follower, replacements)
  end
  for _, commit in ipairs(commits) do
    commit()
  end
  for old, new in pairs(replacements) do
    successors[old] = new
  end
  moves.outdate_traces()
end

return moves
