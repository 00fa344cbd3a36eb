---@meta tide.private.native
-- What bindings/lua/embedded.c gives to the Lua library.

---@class tide.native
---@field raise fun(name: string, cause: string) raises at the line of the nearest caller outside the library
---@field suggest fun(wanted: string, names: table): string "; did you mean 'x'?" for the nearest key, or ""
---@field is_tracing fun(): boolean
---@field storage_of fun(x: tide.Tensor): lightuserdata
---@field terminal_width fun(file: any): integer? nil unless it is an open file that writes to a terminal
local native = {}

return native
