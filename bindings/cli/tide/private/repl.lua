-- The REPL: reads inputs, runs them, and shows their results or their errors.
local tide = require "tide"
local chunks = require "tide.private.repl.chunks"
local console = require "tide.private.console"
local output = require "tide.private.repl.output"
local scope = require "tide.private.repl.scope"

local repl = {}

local LEAVING = { exit = true, quit = true }

local function define(name, value)
  if rawget(_G, name) == nil then rawset(_G, name, value) end
end

local function define_globals()
  define("tide", tide)
  define("nn", require "tide.nn")
  define("who", function() output.write(require "tide.private.repl.who" ()) end)
end

---A name with or without brackets, which no variable has.
local function bare_word(text)
  local word = text:match "^%s*(%a+)%s*$" or text:match "^%s*(%a+)%s*%(%s*%)%s*$"
  return word and scope.get(word) == nil and word
end

---Something to call, or nil, why not, and whether more lines could mend it.
local function prepare(text)
  if bare_word(text) == "help" then text = "?" end
  if LEAVING[bare_word(text)] then return function() os.exit(true, true) end end
  if text:find "^%s*[%%?!]" or text:find "^%s*[%w_.:]+%?+%s*$" then
    return require "tide.private.repl.commands".prepare(text)
  end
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

local function read_plainly(prompt)
  io.stdout:write((prompt:gsub("\1", "")))
  io.stdout:flush()
  local line = console.await_line() and io.stdin:read "l"
  if console.take_interrupt() then line = false end
  if line == false then io.stdout:write "\n" end
  return line
end

local function open_editor()
  local has_screen = console.is_terminal(io.stdin) and console.is_terminal(io.stdout)
  local terminal = os.getenv "TERM" or ""
  local editor = has_screen and terminal ~= "" and terminal ~= "dumb" and console.open_editor and console.open_editor()
  return editor and require "tide.private.repl.keys" (editor)
end

local function prompt_for(is_first)
  local chosen = rawget(_G, is_first and "_PROMPT" or "_PROMPT2")
  return type(chosen) == "string" and chosen or output.prompt(is_first and "tide>" or " ...>") .. " "
end

---Runs inputs from a prompt until there are no more.
function repl.converse()
  console.take_interrupt()
  define_globals()
  output.start()
  local editor = open_editor()
  if console.is_terminal(io.stdin) then
    output.write(("Tide %s on %s. Type ? for help, or Ctrl-D to leave."):format(tide.version, tide.info().lua))
  end
  local function read(is_first) return (editor and editor.read or read_plainly)(prompt_for(is_first)) end
  for text, action, problem in read_input, read do
    if text:find "%S" then
      if editor then editor.remember(text) end
      output.follow_width()
      console.take_interrupt()
      run(text, action, problem)
      if editor then output.end_line() end
    end
  end
  io.stdout:write "\n"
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

---Runs standard input: as `lua` would if it is a program of several lines, and otherwise as if it were typed.
---@return boolean? is_good
function repl.run_piped()
  local source = (io.stdin:read "a" or ""):gsub("^\239\187\191", ""):gsub("^#![^\n]*", "")
  define_globals()
  local program, problem = load(source, "=stdin", "bt", _G)
  local is_one_line = not source:find "\n%s*%S" and not source:find "^\27"
  if program and not is_one_line then
    program()
    return true
  end
  if not can_be_typed(source) and not is_one_line then return output.refuse(problem, source) end
  output.start { is_piped = true }
  for text, action, refusal in each_input(source) do
    if not run(text, action, refusal) then return false end
  end
end

return repl
