-- The server's Markdown as styled text. Concealing would not do: hidden text still takes its room when lines wrap.
local M = {}

---@class backstory.Span
---@field text string
---@field style? string A highlight group.
---@field target? string The URI that it links to.

---@alias backstory.Line backstory.Span[]

local STYLES = { code_span = "BackstoryCode", strong_emphasis = "BackstoryStrong", emphasis = "BackstoryEmphasis" }
local EVENT_STYLES = {
  ["✚"] = "DiagnosticError",
  ["↶"] = "DiagnosticWarn",
  ["◆"] = "DiagnosticInfo",
  ["●"] = "BackstoryMuted",
  ["○"] = "DiagnosticOk",
}
local DIFF_STYLES = { ["+"] = "Added", ["-"] = "Removed", ["@"] = "BackstoryMuted" }

--- One line of Markdown, without its punctuation.
---@param source string
---@param style? string
---@return backstory.Line
function M.inline(source, style)
  local spans = {}
  local function walk(node, look, target)
    local kind, text = node:type(), vim.treesitter.get_node_text(node, source)
    if kind == "backslash_escape" then
      return table.insert(spans, { text = text:sub(2), style = look, target = target })
    elseif kind == "code_span" then
      local inner = text:match("^`+(.-)`+$")
      look = target and look or STYLES[kind]
      return table.insert(spans, { text = inner:match("^ (.*) $") or inner, style = look, target = target })
    elseif kind == "emphasis_delimiter" then
      return
    elseif kind == "inline_link" and node:named_child_count() > 1 then
      return walk(node:named_child(0), "BackstoryLink", vim.treesitter.get_node_text(node:named_child(1), source))
    end
    look = not target and STYLES[kind] or look
    local from, to = select(3, node:start()), select(3, node:end_())
    for child in node:iter_children() do
      if child:named() then
        table.insert(spans, { text = source:sub(from + 1, (select(3, child:start()))), style = look, target = target })
        walk(child, look, target)
        from = select(3, child:end_())
      end
    end
    table.insert(spans, { text = source:sub(from + 1, to), style = look, target = target })
  end
  walk(vim.treesitter.get_string_parser(source, "markdown_inline"):parse()[1]:root(), style)
  return spans
end

---@param line backstory.Line
---@return string
function M.text(line)
  return table.concat(vim.tbl_map(function(span)
    return span.text
  end, line))
end

---@param line backstory.Line
local function width_of(line)
  return vim.api.nvim_strwidth(M.text(line))
end

--- A table too wide for the window: each row is an item, with its cells below it.
---@param rows backstory.Line[][]
---@return backstory.Line[]
local function records(rows)
  local lines, is_numbered = {}, width_of(rows[1][1]) == 0
  local first = is_numbered and 2 or 1
  for row in vim.iter(rows):skip(1) do
    local bullet = is_numbered and M.text(row[1]) .. ". " or "• "
    table.insert(lines, { { text = bullet, style = "BackstoryMuted" }, unpack(row[first] or {}) })
    local details = { { text = (" "):rep(vim.api.nvim_strwidth(bullet)) } }
    for column = first + 1, #row do
      if width_of(row[column]) > 0 then
        local label = (#details > 1 and "  " or "") .. M.text(rows[1][column] or {}) .. ": "
        vim.list_extend(details, { { text = label, style = "BackstoryMuted" }, unpack(row[column]) })
      end
    end
    lines[#lines + 1] = #details > 1 and details or nil
  end
  return lines
end

---@param sources string[]
---@param room integer
---@return backstory.Line[]
local function grid(sources, room)
  local rows, widths = {}, {}
  for _, source in ipairs(sources) do
    if not source:match("^[|:%s-]+$") or #rows == 0 then
      local row = {}
      for cell in source:sub(2):gsub("\\|", "\1"):gmatch("(.-)|") do
        table.insert(row, M.inline(vim.trim((cell:gsub("\1", "|"))), #rows == 0 and "BackstoryStrong" or nil))
        widths[#row] = math.max(widths[#row] or 0, width_of(row[#row]))
      end
      table.insert(rows, row)
    end
  end
  local needed = vim.iter(widths):fold(-2, function(sum, width)
    return sum + width + 2
  end)
  if needed > room and #rows > 1 then
    return records(rows)
  end
  return vim.tbl_map(function(row)
    local line = {}
    for column, cell in ipairs(row) do
      vim.list_extend(line, cell)
      table.insert(line, { text = column < #row and (" "):rep(widths[column] - width_of(cell) + 2) or "" })
    end
    return line
  end, rows)
end

--- A Mermaid flowchart, an arrow a line.
---@param sources string[]
---@return backstory.Line[]
local function arrows(sources)
  local function decoded(text)
    return (text:gsub("#(%d+);", function(number)
      return vim.fn.nr2char(tonumber(number) --[[@as integer]])
    end))
  end
  local names, lines = {}, {}
  for _, source in ipairs(sources) do
    local id, name = source:match('^%s*(%w+)%["(.*)"%]$')
    local from, label, to = source:match("^%s*(%w+) %-%->(.*) (%w+)$")
    if id then
      names[id] = decoded(name)
    elseif from then
      table.insert(lines, {
        { text = "  " .. (names[from] or from), style = "BackstoryCode" },
        { text = " → " },
        { text = names[to] or to, style = "BackstoryCode" },
        { text = decoded(label:gsub('^|"(.*)"|$', "  %1")), style = "BackstoryMuted" },
      })
    end
  end
  return lines
end

---@param sources string[]
---@param language string
---@return backstory.Line[]
function M.code(sources, language)
  local drawn = language == "mermaid" and arrows(sources) or {}
  if #drawn > 0 then
    return drawn
  end
  for _, source in ipairs(sources) do
    local style = source:match("^> *%d") and "BackstoryStrong" or "BackstoryCode"
    if language == "diff" then
      local is_header = source:match("^diff ") or source:match("^%-%-%- a/") or source:match("^%+%+%+ b/")
      style = is_header and "BackstoryMuted" or DIFF_STYLES[source:sub(1, 1)]
    end
    table.insert(drawn, { { text = "  " .. source, style = style } })
  end
  return drawn
end

---@param source string
---@return backstory.Line
local function paragraph(source)
  local level, heading = source:match("^(#+) (.*)")
  if heading then
    return M.inline(heading, #level == 1 and "BackstoryTitle" or "BackstoryHeading")
  end
  local sign, day, event = source:match("^%- (%S+) (%d+%-%d+%-%d+) · (.*)")
  if EVENT_STYLES[sign] then
    local start = { { text = sign .. " ", style = EVENT_STYLES[sign] }, { text = day .. " ", style = "BackstoryMuted" } }
    return vim.list_extend(start, M.inline(event))
  end
  local indent, mark, rest = source:match("^(%s*)([->]) (.*)")
  if rest then
    rest = rest:gsub("^%[ %] ", "☐ "):gsub("^%[x%] ", "☑ ")
    return { { text = indent .. (mark == "-" and "• " or "│ "), style = "BackstoryMuted" }, unpack(M.inline(rest)) }
  end
  return M.inline(source)
end

---@param sources string[]
---@param room integer The window's width.
---@return backstory.Line[]
function M.render(sources, room)
  local lines, at = {}, 1
  local function take_while(holds)
    local from = at
    while sources[at] and holds(sources[at]) do
      at = at + 1
    end
    return vim.list_slice(sources, from, at - 1)
  end
  while sources[at] do
    local fence, language = sources[at]:match("^%s*(```+)([^`]*)$")
    if fence then
      at = at + 1
      local code = take_while(function(source)
        return vim.trim(source) ~= fence
      end)
      vim.list_extend(lines, M.code(code, language))
      at = at + 1
    elseif sources[at]:match("^|.*|$") then
      local rows = take_while(function(source)
        return source:match("^|.*|$")
      end)
      vim.list_extend(lines, grid(rows, room))
    else
      table.insert(lines, paragraph(sources[at]))
      at = at + 1
    end
  end
  return lines
end

return M
