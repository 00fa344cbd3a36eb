-- The REPL: reads inputs, runs them, and shows their results or their errors.
local tide = require "tide"
local chunks = require "tide.private.repl.chunks"
local console = require "tide.private.console"
local output = require "tide.private.repl.output"
local scope = require "tide.private.repl.scope"
local tokens = require "tide.private.repl.tokens"

local repl = {}

local function define(name, value)
  if rawget(_G, name) == nil then rawset(_G, name, value) end
end

local function define_globals()
  define("tide", tide)
  define("nn", require "tide.nn")
  define("who", function() output.write(require "tide.private.repl.who" ()) end)
end

local function is_leaving(text)
  local word = text:match "^%s*(%a+)%s*$" or text:match "^%s*(%a+)%s*%(%s*%)%s*$"
  return (word == "exit" or word == "quit") and scope.get(word) == nil
end

local function is_command(text)
  if text:find "^%s*%%" then return true end
  if text:find "%S%s*\n%s*%S" then return false end
  local list = tokens.of(text)
  return text:find "^%s*[?!]" or list[1] and list[#list].text == "?"
end

---Something to call, or nil, why not, and whether more lines could mend it.
local function prepare(text)
  local topic = text:match "^%s*help%s*%((.*)%)%s*$" or text:match "^%s*help%s*$" and ""
  if topic and scope.get "help" == nil then text = "?" .. topic:gsub("^[\"'](.*)[\"']$", "%1") end
  if is_leaving(text) then return function() os.exit(true, true) end end
  if is_command(text) then return require "tide.private.repl.commands".prepare(text) end
  local chunk, problem, is_unfinished = chunks.compile((text:gsub("^%s*=", "")))
  return chunk and function() output.show(chunk, chunk.run()) end, problem, is_unfinished
end

---Reads lines until they are a whole input. Gives nothing at the end, and an empty text after a Ctrl-C.
---@param read fun(is_first: boolean): string|false|nil
local function read_input(read)
  local text = read(true)
  if not text then return text == false and "" or nil end
  while true do
    local action, problem, is_unfinished = prepare(text)
    local line = is_unfinished and read(false)
    if is_unfinished and line == false then return "" end
    if not line then return text, action, problem end
    text = text .. "\n" .. line
  end
end

local function run(text, action, problem)
  if not action then return output.refuse(problem, text) end
  local is_good, failure = xpcall(action, output.trace)
  local is_interrupted = console.take_interrupt()
  if not is_good then output.fail(failure, text, is_interrupted) end
  return is_good
end

local function each_input(source)
  local next_line = (source:gsub("\n?$", "\n", 1)):gmatch "(.-)\r?\n"
  return read_input, function() return next_line() end
end

local function can_be_typed(source)
  for _, action in each_input(source) do
    if not action then return false end
  end
  return true
end

---Lua would take it for a remainder.
local function has_later_command(source) return source:find "\n%s*%%time%a*%s" or source:find "\n%s*%%profile%s" end

local function run_as_typed(source)
  for text, action, refusal in each_input(source) do
    if not run(text, action, refusal) then return false end
  end
  return true
end

local function read_plainly(prompt)
  io.stdout:write((prompt:gsub("\1", "")))
  io.stdout:flush()
  local line = console.await_line() and io.stdin:read "l"
  if console.take_interrupt() then line = false end
  if line == false then io.stdout:write "\n" end
  return line
end

local function open_editor()
  local terminal = os.getenv "TERM" or ""
  if not (console.is_terminal(io.stdin) and console.is_terminal(io.stdout)) or terminal == "" or terminal == "dumb" then
    return nil
  end
  local editor = console.open_editor and console.open_editor()
  if editor then return require "tide.private.repl.keys" (editor) end
  output.write("There is no history or completion, since " ..
    (console.open_editor and "libedit could not be loaded." or "this Tide was built without libedit."))
end

local function prompt_for(is_first)
  local chosen = rawget(_G, is_first and "_PROMPT" or "_PROMPT2")
  return type(chosen) == "string" and chosen or output.prompt(is_first and "tide>" or " ...>") .. " "
end

---Reads an input and answers it. False at the end.
local function take_turn(editor)
  local text, action, problem = read_input(function(is_first)
    return (editor and editor.read or read_plainly)(prompt_for(is_first))
  end)
  if not (text and text:find "%S") then return text ~= nil end
  if editor then editor.remember(text) end
  output.follow_width()
  -- A paste need not be one chunk: it may have several expressions, or commands.
  local is_several = text:find "\n" and (not action or has_later_command(text)) and can_be_typed(text)
  if is_several then run_as_typed(text) else run(text, action, problem) end
  if editor then output.end_line() end
  return true
end

---Runs inputs from a prompt until there are no more.
function repl.converse()
  console.take_interrupt()
  define_globals()
  output.start()
  if console.is_terminal(io.stdin) then
    output.write(("Tide %s on %s. Type ? for help, or Ctrl-D to leave."):format(tide.version, tide.info().lua))
  end
  local editor = open_editor()
  repeat
    local is_good, goes_on = pcall(take_turn, editor) -- a Ctrl-C may also land while an input is compiled or answered
    if not is_good and not console.take_interrupt() then error(goes_on, 0) end
  until not goes_on
  io.stdout:write "\n"
end

---Runs standard input: as `lua` would if it is a program of several lines, and otherwise as if it were typed.
---@return boolean? is_good
function repl.run_piped()
  local source = (io.stdin:read "a" or ""):gsub("^\239\187\191", ""):gsub("^#![^\n]*", "")
  define_globals()
  local program, problem = load(source, "=stdin", "bt", _G)
  local is_one_line = not source:find "\n%s*%S" and not source:find "^\27"
  if program and not is_one_line and not (has_later_command(source) and can_be_typed(source)) then
    program()
    return true
  end
  if problem and not is_one_line and not can_be_typed(source) then return output.refuse(problem, source) end
  output.start { is_piped = true }
  return run_as_typed(source)
end

return repl
