-- tide.nn: layers, and the class that models extend.
local errors = require "tide.private.errors"

---@class tide.nn
---@field Module tide.Module
---@field [string] any
local nn = { functional = require "tide.nn.functional", init = require "tide.nn.init" }

for _, family in ipairs { "module", "basic", "convolution", "normalization", "recurrent", "attention", "loss" } do
  for name, class in pairs((require("tide.nn." .. family))) do
    nn[name] = class
  end
end

return errors.refuse_unknown(nn, "tide.nn")
