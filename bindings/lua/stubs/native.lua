---@meta tide.private.native
-- What bindings/lua/embedded.c gives to the Lua library.

---@class tide.native
---@field raise fun(name: string, cause: string) raises at the line of the nearest caller outside the library
---@field suggest fun(wanted: string, names: table, owner: string?): string advice, "; did you mean 'x'?", or ""
---@field is_tracing fun(): boolean
---@field storage_of fun(x: tide.Tensor): lightuserdata
---@field storage_bytes fun(x: tide.Tensor): integer
---@field terminal_width fun(file: any): integer? nil unless it is an open file that writes to a terminal
local native = {}

return native
