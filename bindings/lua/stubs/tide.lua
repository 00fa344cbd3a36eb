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

---@class tide
---@field version string
---@field clock fun(): number
---@field load fun(path: string, options?: table): any, table?
---@field decode fun(bytes: string, format: string, options?: table): any, table?
---@field save fun(path: string, value: tide.Operand, options?: table)
---@field encode fun(value: tide.Operand, format: string, options?: table): string
---@field where fun(condition: tide.Tensor|table, a: tide.Operand, b: tide.Operand, options?: table): tide.Tensor
---@field [string] any
local tide = {}

return tide
