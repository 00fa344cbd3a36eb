-- The command line of a script that runs a published model.
local need = require "pretrained.need"

local command = {}

---A parser with the options that every model takes.
---@param description string
---@param model string the default one
---@return any parser of the library argparse
function command.parser(description, model)
  local parser = need("argparse", "lua-argparse", "argparse")(arg[0], description)
  parser:option("--model", "A folder, or a model's name on the Hugging Face hub.", model)
  parser:option("--device", "cpu, cuda or cuda:N.", "cpu")
  return parser
end

---@alias pretrained.Reader fun(word: string): number?, string?

---@param least number
---@param most number
---@param whole boolean?
---@return pretrained.Reader
function command.number(least, most, whole)
  return function(word)
    local number = tonumber(word)
    if number and number >= least and number <= most and not (whole and number % 1 ~= 0) then
      return whole and math.floor(number) or number
    end
    return nil, ("'%s' is not a %snumber from %.10g to %.10g"):format(word, whole and "whole " or "", least, most)
  end
end

---@param least integer
---@return pretrained.Reader
function command.count(least) return command.number(least, 2 ^ 31 - 1, true) end

---Prints at once. Unlike `print`, it does not let a full disk pass for success.
---@param ... string
function command.write(...)
  local written, problem = io.write(...)
  if written then problem = select(2, io.stdout:flush()) end
  if problem then error("cannot write the output: " .. problem, 0) end
end

---Runs `main` if the file that defines it is the script that was started, rather than one that another has required.
---@param main fun()
function command.run(main)
  if not arg or debug.getinfo(main, "S").source ~= "@" .. tostring(arg[0]) then return end
  local ok, problem = pcall(main)
  if ok then return end
  -- A file that does not load is no fault of the line that asked for it.
  local message = tostring(problem):gsub("^[^\n]-%.lua:%d+: load: ", "")
  io.stderr:write(arg[0]:match "[^/\\]*$", ": ", message, "\n")
  os.exit(1)
end

return command
