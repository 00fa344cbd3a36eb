---@meta tide.private.console
-- What bindings/cli/console.c and editor.c give to the REPL.

---What a key does to the line. With none of it, the editor beeps.
---@class tide.Edit
---@field before string? replaces the line: the text before the cursor
---@field after string? and that after it
---@field prompt string? shown in place of the usual one; the next key comes to Lua, whichever it is
---@field keys string? for the editor to act on, as if they were typed
---@field listing string? to print under the line

---@class tide.Editor
---@field edit fun(prompt: string, on_key: fun(key: string, before: string, after: string): tide.Edit?): string?
---@field read_key fun(): string? waits for one more character, from within `on_key`
---@field has_input fun(): boolean whether there is one already

---@class tide.console
---@field is_terminal fun(file: file*): boolean
---@field await_line fun(): boolean waits until standard input can be read; false after a Ctrl-C
---@field take_interrupt fun(): boolean withdraws a Ctrl-C, and says whether there had been one
---@field append_privately fun(path: string, bytes: string): boolean? makes the file for its owner alone, if it is new
---@field list_folder fun(path: string): string[] names, those of folders ending in "/"
---@field open_editor (fun(): tide.Editor?)? absent from a build without libedit
local console = {}

return console
