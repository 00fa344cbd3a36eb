---@meta tide
-- The module's types, for the Lua language server. Names not listed here are accepted unchecked.

---@alias tide.DType "bool"|"uint8"|"int8"|"int16"|"int32"|"int64"|"float16"|"bfloat16"|"float32"|"float64"
---@alias tide.Operand tide.Tensor|number|boolean|table

---@class tide.Tensor
---@field shape integer[]
---@field ndim integer
---@field dtype tide.DType
---@field device string
---@field T tide.Tensor
---@field grad tide.Tensor?
---@field requires_grad boolean
---@field is_leaf boolean
---@field sym_size fun(x: tide.Tensor, dim: integer): tide.Dim
---@field sym_shape fun(x: tide.Tensor): tide.Dim[]
---@field [integer|table] tide.Tensor
---@field [string] any
---@operator add(tide.Operand): tide.Tensor
---@operator sub(tide.Operand): tide.Tensor
---@operator mul(tide.Operand): tide.Tensor
---@operator div(tide.Operand): tide.Tensor
---@operator idiv(tide.Operand): tide.Tensor
---@operator mod(tide.Operand): tide.Tensor
---@operator pow(tide.Operand): tide.Tensor
---@operator unm: tide.Tensor
---@operator len: integer

---A size or a dynamic number: symbolic in a trace, and a plain number outside. Either takes Lua's arithmetic.
---@alias tide.Dim number

---@class tide.Spec

---@class tide.Compiled
---@field explain fun(self: tide.Compiled, ...: any): string
---@field stats fun(self: tide.Compiled): { traces: integer, kernels: integer }
---@field reset fun(self: tide.Compiled)
---@overload fun(...: any): any, any, any, any

---@class tide
---@field version string
---@field nn tide.nn
---@field optim tide.optim
---@field data tide.data
---@field checkpoint tide.checkpoint
---@field plot tide.plot
---@field clock fun(): number
---@field load fun(path: string, options?: table): any, table?
---@field decode fun(bytes: string, format: string, options?: table): any, table?
---@field save fun(path: string, value: tide.Operand, options?: table)
---@field encode fun(value: tide.Operand, format: string, options?: table): string
---@field compile fun(fn: function|table|tide.Compiled, options?: { dynamic: integer[] }): tide.Compiled
---@field infer fun(fn: function|table|tide.Compiled, ...: any): table, string[]
---@field grad fun(fn: function|table|tide.Compiled, options?: { create_graph: boolean }): function
---@field value_and_grad fun(fn: function|table|tide.Compiled, options?: { create_graph: boolean }): function
---@field custom_gradient fun(forward: function|table, backward: function|table): function
---@field tree_map fun(fn: function|table|tide.Compiled, tree: table|tide.Tensor, ...: table|tide.Tensor): any
---@field spec fun(shape: (integer|string)[], dtype?: tide.DType|table, options?: table): tide.Spec
---@field evaluate fun(dim: tide.Dim, sizes: table<string, integer>): number
---@field where fun(condition: tide.Tensor|table, a: tide.Operand, b: tide.Operand, options?: table): tide.Tensor
---@field [string] any
local tide = {}

return tide
