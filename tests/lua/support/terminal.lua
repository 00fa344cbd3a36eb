-- The tide command on a real pseudo-terminal, which `script` provides. Nothing sleeps: a test waits for output.
local lu = require "luaunit"
local shell = require "support.shell"

local terminal = {}

local PROMPT, SECONDS_TO_GIVE_UP = "tide> ", 120

local Session = {}
Session.__index = Session

local function quote(word) return "'" .. word:gsub("'", "'\\''") .. "'" end

local function plain(bytes) return (bytes:gsub("\27%[[%d;?]*%a", ""):gsub("\r", "")) end

--- Reads until the output ends with some text, once it has lost its escapes. Gives that output, and the raw bytes.
function Session:await(wanted)
  local bytes, last = {}, wanted:sub(-1)
  while true do
    local byte = self.screen:read(1)
    if not byte then lu.fail(("%q never came, after %q"):format(wanted, plain(table.concat(bytes)))) end
    bytes[#bytes + 1] = byte
    local text = byte == last and plain(table.concat(bytes))
    if text and text:sub(- #wanted) == wanted then return text, table.concat(bytes) end
  end
end

function Session:press(keys)
  assert(self.keyboard:write(keys))
  self.keyboard:flush()
end

--- Waits for the next prompt. Gives what was printed before it, and the raw bytes.
function Session:finish()
  local text, bytes = self:await(PROMPT)
  return text:sub(1, - #PROMPT - 1):gsub("%s+$", ""), bytes
end

--- Types the rest of a line and Enter, and gives what is printed in answer.
function Session:enter(keys)
  self:press(keys .. "\r")
  self:await "\n"
  return (self:finish())
end

--- Waits for the command to end, and gives its exit status and its last output.
function Session:ending()
  local output = plain(self.screen:read "*a")
  self.screen:close()
  self.keyboard:close()
  self.screen = nil
  return tonumber(output:match "status (%d+)\n$"), output
end

local function start(options)
  local command, keys = shell.tide_command(), shell.path "keys"
  lu.skipIf(not command, "there is no tide command beside the module")
  lu.skipIf(shell.run { "script", "--version" }.status ~= 0, "the program script is not installed")
  assert(shell.run { "sh", "-c", 'rm -f "$0" && mkfifo "$0"', keys }.status == 0)
  local line = ("stty cols 80 rows 24; exec %s %s %s"):format(options.under or "", quote(command),
    options.arguments or "")
  local variables = ("HOME=%s SHELL=/bin/sh TERM=xterm NO_COLOR= LC_ALL=C TIDE_HISTORY=%s %s"):format(
    quote(shell.path ""), quote(options.history or ""), options.variables or "")
  -- Opened for both, a pipe neither waits for its reader nor kills its writer.
  local session = { keyboard = assert(io.open(keys, "r+b")) }
  session.screen = assert(io.popen(("cd %s && env %s timeout %d script -qec %s /dev/null <%s 2>&1; echo status $?")
    :format(quote(shell.path ""), variables, SECONDS_TO_GIVE_UP, quote(line), quote(keys))))
  return setmetatable(session, Session)
end

--- Calls `talk` with a session, at its first prompt unless `is_script`. Unless that ends it, Ctrl-D must.
--- The shell reads `arguments`, `variables` and `under` (a command to run it). `history` is a path.
function terminal.with(options, talk)
  local session = start(options)
  local is_good, problem = pcall(function()
    if not options.is_script then session.greeting, session.greeting_bytes = session:finish() end
    talk(session)
  end)
  if session.screen then
    session:press(is_good and "\4" or "\28") -- Ctrl-\ ends it in any state
    local status, output = session:ending()
    if is_good then lu.assertEquals(status, 0, output) end
  end
  if not is_good then error(problem, 0) end
end

return terminal
