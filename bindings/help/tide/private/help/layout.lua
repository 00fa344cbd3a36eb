-- Sets the reference's Markdown as plain text for a terminal.
local layout = {}

local GLUE = "\1"

---The most columns in a line.
layout.width = 100

local function glued(text) return (text:gsub("%s", GLUE)) end

---Breaks text into lines, of which the first starts with `first` and the others with `indent`. Code stays whole.
---@param text string
---@param first string
---@param indent string
---@return string
function layout.wrap(text, first, indent)
  local lines, line, gap = {}, first, ""
  for word in text:gsub("`.-`", glued):gmatch "%S+" do
    if gap ~= "" and #line + #gap + #word > layout.width then
      lines[#lines + 1], line, gap = line, indent, ""
    end
    line, gap = line .. gap .. word, " "
  end
  lines[#lines + 1] = line
  return (table.concat(lines, "\n"):gsub(GLUE, " "))
end

---Breaks a signature only after commas.
---@param text string
---@return string
function layout.signature(text) return layout.wrap(glued(text):gsub("," .. GLUE, ", "), "", "    ") end

---@param markdown string
---@return string text with each link as its words alone
function layout.without_links(markdown) return (markdown:gsub("%[([^%]]*)%]%([%w./#_-]+%)", "%1")) end

---Terms with what each means, which is beside the term unless that is long.
---@param rows string[][]
---@return string
function layout.terms(rows)
  local LONGEST_BESIDE = 20
  local lines, width = {}, 0
  for _, row in ipairs(rows) do
    width = math.max(width, #row[1] <= LONGEST_BESIDE and #row[1] or 0)
  end
  local indent = (" "):rep(width + 4)
  for _, row in ipairs(rows) do
    local term = "  " .. row[1]
    if #row[1] > width then lines[#lines + 1], term = term, "" end
    lines[#lines + 1] = layout.wrap(layout.without_links(row[2]), term .. indent:sub(#term + 1), indent)
  end
  return table.concat(lines, "\n")
end

local function set_table(markdown)
  local rows = {}
  for term, meaning in markdown:match "%-|(\n.*)":gmatch "\n| (.-) | ([^\n]*) |" do
    rows[#rows + 1] = { (term:gsub("`", "")), meaning }
  end
  return layout.terms(rows)
end

---@param markdown string paragraphs, and tables of two columns
---@return string
function layout.prose(markdown)
  local parts = {}
  for part in (markdown .. "\n\n"):gmatch "(.-)\n\n" do
    parts[#parts + 1] = part:find "^|" and set_table(part) or layout.wrap(layout.without_links(part), "", "")
  end
  return table.concat(parts, "\n\n")
end

return layout
