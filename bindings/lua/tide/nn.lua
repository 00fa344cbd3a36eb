-- tide.nn: layers, and the class that models extend.
local errors = require "tide.private.errors"

---@class tide.nn
local nn = {
  functional = require "tide.nn.functional",
}

return errors.refuse_unknown(nn, "tide.nn")
