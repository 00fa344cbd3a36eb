---@meta tide.private.native
-- What bindings/lua/embedded.c gives to the Lua library.

---@class tide.native
---@field raise fun(name: string, cause: string) raises at the line of the nearest caller outside the library
---@field suggest fun(wanted: string, names: table): string "; did you mean 'x'?" for the nearest key, or ""
---@field is_tracing fun(): boolean
local native = {}

return native
