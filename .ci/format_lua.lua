-- Checks or fixes the layout of Lua files by .editorconfig, with the formatter inside the Lua language server.
-- StyLua is not used because its packaged builds cannot parse Lua 5.4.
-- usage: lua-language-server -E format_lua.lua [--fix] FILE...
local formatter = require "code_format"

local CREATED = 1
local root = "file://" .. os.getenv "PWD"
assert(formatter.update_config(CREATED, root, ".editorconfig"), "cannot read .editorconfig")

local fix, faults = arg[1] == "--fix", 0
for i = fix and 2 or 1, #arg do
  local source <close> = assert(io.open(arg[i]))
  local text = source:read "a"
  local parsed, formatted = formatter.format(root .. "/" .. arg[i], text, {})
  if parsed and fix and formatted ~= text then
    local target <close> = assert(io.open(arg[i], "w"))
    assert(target:write(formatted))
  elseif not parsed or formatted ~= text then
    print(arg[i] .. (parsed and " is not formatted; run .ci/lint --fix" or " does not parse"))
    faults = faults + 1
  end
end
os.exit(faults == 0)
