---@meta tide.private.native
-- What bindings/lua/embedded.c gives to the Lua library.

---@class tide.native
---@field raise fun(name: string, cause: string) raises at the line of the nearest caller outside the library
---@field suggest fun(wanted: string, names: table, owner: string?): string advice, "; did you mean 'x'?", or ""
---@field is_sandboxed boolean
---@field is_tracing fun(): boolean
---@field profile fun(fn: any, ...: any): table, ... the totals, with a list of each op at each line; and the results
---@field storage_of fun(x: tide.Tensor): lightuserdata
---@field storage_bytes fun(x: tide.Tensor): integer
---@field terminal_width fun(file: any): integer? nil unless it is an open file that writes to a terminal
---@field world tide.native.world nil in a sandbox
local native = {}

---What bindings/lua/distributed.c gives. Buffers are contiguous and on the CPU.
---@class tide.native.world
---@field join fun(cores: string): integer, integer, integer the rank, the number of ranks, and the local rank
---@field start fun(proposal: string): integer|string[]|nil a rank that has finished, or proposals that differ
---@field finish fun()
---@field why_unwritable fun(x: tide.Tensor): string?
---@field broadcast fun(buffer: tide.Tensor, source: integer)
---@field gather fun(rows: tide.Tensor) gives each rank's own row to all
---@field deal fun(rows: tide.Tensor, dealt: tide.Tensor) each rank is dealt the row with its number from every rank

return native
