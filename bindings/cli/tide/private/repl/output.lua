-- What the REPL prints: results, errors and prompts, in colour where that is welcome.
local tide = require "tide"
local console = require "tide.private.console"
local native = require "tide.private.native"
local scope = require "tide.private.repl.scope"

local output = {}

local MOST_FRAMES, DEEPEST = 12, 200
local STYLES = { prompt = "1;34", error = "31", faint = "2", signature = "1", heading = "1", code = "36", output = "2" }

local is_piped, width_set = false, nil

local function has_colour(file)
  return (os.getenv "NO_COLOR" or "") == "" and os.getenv "TERM" ~= "dumb" and console.is_terminal(file)
end

---@param style string
---@param text string
---@param file file*? where it will go, if not to standard output
---@return string
function output.styled(style, text, file)
  return STYLES[style] and has_colour(file or io.stdout) and ("\27[%sm%s\27[0m"):format(STYLES[style], text) or text
end

---The editor is told which bytes take no room by a \1 on each side.
---@param text string
---@return string
function output.prompt(text) return (output.styled("prompt", text):gsub("\27%[.-m", "\1%0\1")) end

---@param text string
function output.write(text)
  io.stdout:write(text, "\n")
  io.stdout:flush()
end

---@return integer
function output.width() return native.terminal_width(io.stdout) or 80 end

---Starts a new line unless the cursor is at the start of one, by spaces that wrap only then.
function output.end_line() io.stdout:write((" "):rep(output.width()), "\r\27[K") end

---Fits tensors to the terminal, until the user chooses a width.
function output.follow_width()
  if native.terminal_width(io.stdout) and tide.get_printoptions().linewidth == width_set then
    width_set = math.max(output.width() - 1, 1)
    tide.set_printoptions { linewidth = width_set }
  end
end

local function text_of(value)
  if type(value) ~= "table" and type(value) ~= "function" then return tostring(value) end
  return require "tide.inspect" (value)
end

local function texts_of(...)
  local texts = { ... }
  for i = 1, select("#", ...) do
    texts[i] = text_of(texts[i])
  end
  return texts
end

---The reference takes a while to read, so it is asked only about what could be in it.
local function in_brief(value)
  local is_class = type(value) == "table" and rawget(value, "_name")
  local may_be_listed = is_class or type(value) == "function"
  for name, library in next, package.loaded do
    may_be_listed = may_be_listed or rawequal(value, library) and tostring(name):find "^tide"
  end
  return may_be_listed and require "tide.private.help".in_brief(value, output.styled)
end

---@param options { is_piped: boolean }?
function output.start(options)
  is_piped, width_set = options ~= nil and options.is_piped, tide.get_printoptions().linewidth
  if rawget(_G, "print") == print then -- as in Torch7, it shows what is in a table
    rawset(_G, "print", function(...) output.write(table.concat(texts_of(...), "\t")) end)
  end
end

---@param chunk tide.Chunk
---@param ... any its results
function output.show(chunk, ...)
  local first = ...
  if first ~= nil and not rawequal(first, io.stdout) then rawset(_G, "_", first) end
  local is_written = rawequal(first, io.stdout) and (is_piped or chunk.source:find "write")
  if select("#", ...) > 0 and not chunk.is_quiet and not is_written then
    local texts = { select("#", ...) == 1 and in_brief(first) }
    texts = texts[1] and texts or texts_of(...)
    output.write(table.concat(texts, table.concat(texts):find "\n" and "\n" or "\t"))
  end
  local note = require "tide.private.repl.remarks" (chunk.source, ...)
  if note then io.stderr:write(output.styled("faint", note, io.stderr), "\n") end
end

---A message handler. It only looks at the stack, so that it cannot fail.
---@param problem any
---@return table failure
function output.trace(problem)
  local frames = {}
  for level = 2, DEEPEST do
    local info = debug.getinfo(level, "Sln")
    if not info then break end
    if info.currentline > 0 and not info.source:find "^=tide/" then frames[#frames + 1] = info end
  end
  return { problem = problem, frames = frames, variables = scope.of_failed_frame() }
end

local function complain(message, after)
  io.stdout:flush()
  io.stderr:write(is_piped and "tide: " or "", output.styled("error", message, io.stderr), "\n", after or "")
  return false
end

---The place says nothing when the input is one line.
local function without_place(message, text)
  return text:find "\n" and message or (message:gsub("^stdin%[%d+%]:%d+: ", ""))
end

---Reports an input that does not compile.
---@param problem string
---@param text string
---@return false
function output.refuse(problem, text)
  return complain(without_place(require "tide.private.repl.advice".for_syntax(problem, text), text))
end

local function traceback(frames)
  local lines = {}
  for i, frame in ipairs(frames) do
    local name = i < #frames and frame.name -- the last is the input itself
    local line = ("  at %s:%d%s"):format(frame.short_src, frame.currentline, name and " in " .. name or "")
    lines[i] = output.styled("faint", i > MOST_FRAMES and "  ..." or line, io.stderr) .. "\n"
    if i > MOST_FRAMES then break end
  end
  return table.concat(lines)
end

---@param failure table|string as `trace` gave it; Lua calls no handler when it is out of memory
---@param text string the input
---@param is_interrupted boolean
function output.fail(failure, text, is_interrupted)
  if type(failure) ~= "table" then failure = { problem = failure, frames = {}, variables = {} } end
  local has_text, message = pcall(text_of, failure.problem)
  message = has_text and message or "an error that cannot be shown"
  if is_interrupted and console.is_terminal(io.stdin) then io.stdout:write "\n" end -- after the terminal's ^C
  message = scope.within(failure.variables, require "tide.private.repl.advice".for_error, message, text)
  if #failure.frames > 1 then return complain(message, traceback(failure.frames)) end
  complain(without_place(message, text))
end

return output
