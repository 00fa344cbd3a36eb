-- The values that the reference's names stand for.
local tide = require "tide"

local values = {}

local function new_optimizer() return tide.optim.SGD { tide.zeros { 1, requires_grad = true } } end

---Makes one of each object that signatures name. None draws a random number, which would upset a seeded run.
local MAKERS = {
  x = function() return tide.zeros(1, 1) end,
  generator = function() return tide.Generator(1) end,
  compiled = function() return tide.compile(tide.neg) end,
  job = function() return tide.compile(tide.neg):start(tide.zeros(1)) end,
  model = function() return tide.nn.Module() end,
  list = function() return tide.nn.ModuleList() end,
  optimizer = new_optimizer,
  schedule = function() return tide.optim.StepLR(new_optimizer(), 1) end,
  bar = function() return (tide.progress(0)) end,
}

---The table at a path such as "nn.init", or a new object of the sort that a name such as "model" stands for.
---@param owner string
---@return any
function values.of_owner(owner)
  if MAKERS[owner] then return MAKERS[owner]() end
  local value = { tide = tide, nn = tide.nn }
  for key in owner:gmatch "[^.]+" do
    value = value[key]
  end
  return value
end

return values
