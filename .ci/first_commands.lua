-- Copies CMake's compile_commands.json from standard input, keeping each file's first command and dropping the
-- options that only GCC knows, for clang-tidy.
local GCC_ONLY = { "%-%-param=%S+", "%-fvect%-cost%-model=%S+", "%-flto=auto", "%-fno%-fat%-lto%-objects" }

---@type table<string, boolean>, string[]
local seen, kept = {}, {}
for entry in io.read("a"):gmatch "\n({.-\n})" do
  local file = entry:match '"file": "(.-)"'
  for _, option in ipairs(GCC_ONLY) do
    entry = entry:gsub(option, "")
  end
  kept[#kept + 1] = not seen[file] and entry or nil
  seen[file] = true
end
print("[" .. table.concat(kept, ",\n") .. "]")
