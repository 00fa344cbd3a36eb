-- Child processes and scratch files.
local shell = {}

local scratch

local function quote(word) return "'" .. word:gsub("'", "'\\''") .. "'" end

local function first_line(command)
  local pipe = assert(io.popen(command))
  local line = assert(pipe:read "l")
  pipe:close()
  return line
end

function shell.absolute(path) return path:find "^/" and path or first_line "pwd" .. "/" .. path end

--- A path in a folder that lasts until the end of the run.
function shell.path(name)
  scratch = scratch or first_line "mktemp -d"
  return scratch .. "/" .. name
end

function shell.clean_up()
  if scratch then os.execute("rm -r " .. quote(scratch)) end
  scratch = nil
end

function shell.exists(path)
  local file = io.open(path)
  return file ~= nil and file:close()
end

function shell.read(path)
  local file = assert(io.open(path, "rb"))
  local bytes = file:read "a"
  file:close()
  return bytes
end

--- Writes a scratch file and gives its path.
function shell.write(name, bytes)
  local file = assert(io.open(shell.path(name), "wb"))
  assert(file:write(bytes))
  assert(file:close())
  return shell.path(name)
end

--- Runs a list of words, with `input` and in `folder` if the list names them. Gives { status, output, errors }.
function shell.run(words)
  local quoted = {}
  for i, word in ipairs(words) do
    quoted[i] = quote(word)
  end
  local input, errors = shell.write("stdin", words.input or ""), shell.path "stderr"
  local command = ("%s <%s 2>%s"):format(table.concat(quoted, " "), quote(input), quote(errors))
  -- The shell reports the status, since closing a pipe does not in LuaJIT. Past 128, it is that of a signal.
  local script = 'exec 2>/dev/null; cd %s && (exec %s); echo " $?"'
  local pipe = assert(io.popen(script:format(quote(words.folder or "."), command)))
  local output, status = pipe:read "a":match "^(.*) (%d+)\n$"
  pipe:close()
  status = tonumber(status)
  return { status = status > 128 and "signal " .. status - 128 or status, output = output, errors = shell.read(errors) }
end

local function interpreter()
  local first = 0
  while arg[first - 1] do
    first = first - 1
  end
  return arg[first]:find "/" and shell.absolute(arg[first]) or arg[first]
end

local function module_folder()
  local path = not package.preload.tide and package.searchpath("tide", package.cpath)
  return path and shell.absolute(path):match "^(.*)/"
end

--- As `run`, with the words as arguments to the interpreter that is running the tests. `launcher` may list settings of
--- variables, and then a command that starts the interpreter.
function shell.lua(words)
  local line = { "env", "LUA_CPATH=" .. (module_folder() or ".") .. "/?.so;;", table.unpack(words.launcher or {}) }
  line[#line + 1] = interpreter()
  line.input, line.folder = words.input, words.folder
  return shell.run(table.move(words, 1, #words, #line + 1, line))
end

--- The path of the `tide` command: the running one, or else the one beside the module, if there is one.
function shell.tide_command()
  if package.preload.tide then return interpreter() end
  local path = module_folder() .. "/tide"
  return shell.exists(path) and path or nil
end

--- A command that runs Lua with Tide: that one, or else the running interpreter, which needs LUA_CPATH to be absolute.
function shell.lua_command() return shell.tide_command() or interpreter() end

return shell
