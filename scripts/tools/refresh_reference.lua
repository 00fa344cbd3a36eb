-- Brings up to date what docs/reference takes from elsewhere: the Lua library's comments, and the lists of entries.
-- usage: tide refresh_reference.lua
local root = (arg[0]:match "^(.*)/" or ".") .. "/../.."
package.path = ("%s/tests/lua/?.lua;%s/bindings/help/?.lua;%s"):format(root, root, package.path)

local copies = require "support.reference_copies"
local pages = require "tide.private.help.reference"

local folder = root .. "/docs/reference"
local text_of = pages.in_folder(folder)
for name, text in pairs(copies.refreshed(pages.read(text_of), text_of, root)) do
  if text ~= text_of(name) then
    local file = assert(io.open(folder .. "/" .. name, "wb"))
    assert(file:write(text))
    assert(file:close())
    print("refreshed " .. name)
  end
end
