-- The one split in which reports, lists and previews appear, so that the code stays in view.
local markdown = require("backstory.markdown")
local progress = require("backstory.progress")

local M = {}

---@class backstory.Key
---@field key string
---@field label string
---@field run fun(line: table) Gets the line under the cursor.

---@class backstory.Page
---@field name string
---@field root string The project's folder.
---@field lines fun(width: integer): backstory.Line[]
---@field keys? backstory.Key[]
---@field reload? fun() Called when memories have changed.
---@field on_line? fun(line: backstory.Line) Called when the cursor has moved.
---@field on_close? fun()
---@field open_commit? fun(target: string)

local HIGHLIGHTS = {
  BackstoryTitle = "Title",
  BackstoryHeading = "Title",
  BackstoryStrong = "@markup.strong",
  BackstoryEmphasis = "@markup.italic",
  BackstoryCode = "Identifier",
  BackstoryLink = "String", -- An underline would run on to the edge wherever a link wraps.
  BackstoryMuted = "Comment",
}
local WINDOW_OPTIONS = {
  wrap = true,
  linebreak = true,
  breakindent = true,
  breakindentopt = "list:-1",
  showbreak = "NONE",
  number = false,
  relativenumber = false,
  list = false,
  spell = false,
  foldenable = false,
  signcolumn = "no",
  foldcolumn = "1", -- A margin.
  colorcolumn = "",
  smoothscroll = true,
  fillchars = "eob: ,lastline: ",
  winfixbuf = true, -- So that :cnext goes to the code's window.
}
local namespace = vim.api.nvim_create_namespace("backstory.panel")

---@type table<integer, { page: backstory.Page, lines: backstory.Line[] }>
local shown = {}

---@return integer?
local function panel_window()
  return vim.iter(vim.api.nvim_tabpage_list_wins(0)):find(function(window)
    return shown[vim.api.nvim_win_get_buf(window)] ~= nil
  end)
end

--- Goes to the window that the user came from, or to another that holds a file.
local function leave()
  local windows = { vim.fn.win_getid(vim.fn.winnr("#")), unpack(vim.api.nvim_tabpage_list_wins(0)) }
  local window = vim.iter(windows):find(function(each)
    return each ~= 0 and vim.bo[vim.api.nvim_win_get_buf(each)].buftype == "" and not vim.wo[each].winfixbuf
  end)
  if window then
    vim.api.nvim_set_current_win(window)
  else
    vim.cmd("topleft new")
  end
end

--- Opens a file: URI, which may end in #L12, outside the panel.
---@param target string
---@param root string
function M.jump(target, root)
  local file = vim.uri_to_fname((target:gsub("#.*", "")))
  if vim.fn.filereadable(file) == 0 then
    return progress.say(("%s is no longer there."):format(file))
  end
  if vim.bo.buftype ~= "" then
    leave()
  end
  vim.cmd("normal! m'")
  local buffer = M.buffer_for(file, root)
  vim.cmd("hide buffer " .. buffer)
  vim.fn.cursor(tonumber(target:match("#L(%d+)")) or 1, 1)
  vim.cmd("normal! ^zvzz")
end

--- A draft lies outside its project, so its buffer is told which that is.
---@param file string
---@param root string
---@return integer
function M.buffer_for(file, root)
  local buffer = vim.fn.bufadd(file)
  vim.bo[buffer].buflisted = true
  if file:match("%.md$") then
    vim.b[buffer].backstory_root = root
  end
  return buffer
end

--- Follows the link under the cursor, else the next on its line, else the last.
---@param line backstory.Line
---@param page backstory.Page
local function follow(line, page)
  local target, passed = nil, 0
  for _, span in ipairs(line) do
    passed = passed + #span.text
    target = span.target or target
    if span.target and passed >= vim.fn.col(".") then
      break
    end
  end
  if not target then
    progress.say("there is no link on this line.", vim.log.levels.INFO)
  elseif target:match("^file:///") then
    M.jump(target, page.root)
  elseif target:match("^backstory:commit/") and page.open_commit then
    page.open_commit(target)
  elseif target:match("^https?://") then
    vim.ui.select({ "Open", "Cancel" }, { prompt = "Open " .. target .. " in the browser?" }, function(choice)
      if choice == "Open" then
        vim.ui.open(target)
      end
    end)
  else
    progress.say("only links to files and web pages are followed.", vim.log.levels.INFO)
  end
end

---@param step 1|-1
local function next_link(step)
  local row, column = unpack(vim.api.nvim_win_get_cursor(0))
  local last = step > 0 and -1 or 0
  for _, mark in ipairs(vim.api.nvim_buf_get_extmarks(0, namespace, { row - 1, column }, last, { details = true })) do
    if mark[4].hl_group == "BackstoryLink" and (mark[2] ~= row - 1 or mark[3] ~= column) then
      return vim.api.nvim_win_set_cursor(0, { mark[2] + 1, mark[3] })
    end
  end
end

---@param buffer integer
---@param lines backstory.Line[]
function M.write(buffer, lines)
  vim.bo[buffer].modifiable = true
  local texts = vim.tbl_map(function(line)
    return (markdown.text(line):gsub("[\r\n]", " "))
  end, lines)
  vim.api.nvim_buf_set_lines(buffer, 0, -1, false, texts)
  vim.bo[buffer].modifiable = false
  vim.api.nvim_buf_clear_namespace(buffer, namespace, 0, -1)
  for row, line in ipairs(lines) do
    local column = 0
    for _, span in ipairs(line) do
      if span.style and span.text ~= "" then
        local mark = { end_col = column + #span.text, hl_group = span.style }
        vim.api.nvim_buf_set_extmark(buffer, namespace, row - 1, column, mark)
      end
      column = column + #span.text
    end
  end
end

--- Gives a window and its new buffer the options of a page.
---@param window integer
---@param root string
function M.prepare(window, root)
  local buffer = vim.api.nvim_win_get_buf(window)
  vim.b[buffer].backstory_root = root
  vim.bo[buffer].bufhidden = "wipe"
  vim.bo[buffer].modeline = false -- Pages quote commits and memories, which anyone may have written.
  vim.bo[buffer].formatlistpat = [[^\s*\([-+•│✚↶◆●○]\|\d\+\.\) ]]
  for name, value in pairs(WINDOW_OPTIONS) do
    vim.wo[window][0][name] = value
  end
end

---@param window integer
local function draw(window)
  local buffer = vim.api.nvim_win_get_buf(window)
  local view = vim.api.nvim_win_call(window, vim.fn.winsaveview)
  shown[buffer].lines = shown[buffer].page.lines(vim.api.nvim_win_get_width(window) - 1)
  M.write(buffer, shown[buffer].lines)
  vim.api.nvim_win_call(window, function()
    vim.fn.winrestview(view)
  end)
end

--- Draws a page again wherever it is in view.
---@param page backstory.Page
function M.redraw(page)
  for buffer, each in pairs(shown) do
    local window = vim.fn.win_findbuf(buffer)[1]
    if window and each.page == page then
      draw(window)
    end
  end
end

---@return backstory.Page[]
function M.pages()
  return vim.tbl_map(function(each)
    return each.page
  end, vim.tbl_values(shown))
end

---@param window? integer
local function closing(window)
  local page = window and shown[vim.api.nvim_win_get_buf(window)].page
  if page and page.on_close then
    page.on_close()
  end
end

function M.close()
  local window = panel_window()
  closing(window)
  if window then
    vim.api.nvim_buf_delete(vim.api.nvim_win_get_buf(window), { force = true })
  end
end

--- Gives the current panel more keys, and names them in its top line.
---@param keys backstory.Key[]
function M.offer(keys)
  local window = panel_window()
  if not window then
    return
  end
  local buffer, hints = vim.api.nvim_win_get_buf(window), ""
  for _, each in ipairs(keys) do
    vim.keymap.set("n", each.key, function()
      each.run(shown[buffer].lines[vim.fn.line(".")] or {})
    end, { buffer = buffer, nowait = true, desc = "Backstory: " .. each.label })
    hints = hints .. (" %%#BackstoryCode#%s%%* %s "):format(each.key:gsub("<CR>", "Enter"), each.label)
  end
  vim.wo[window][0].winbar = hints .. vim.wo[window][0].winbar
end

function M.split()
  vim.cmd(vim.o.columns >= 140 and "botright vertical split" or "botright split")
end

---@param page backstory.Page
function M.show(page)
  for name, link in pairs(HIGHLIGHTS) do
    vim.api.nvim_set_hl(0, name, { link = link, default = true })
  end
  local buffer, window = vim.api.nvim_create_buf(false, true), panel_window()
  closing(window)
  if vim.fn.mode():match("^[iRt]") then -- Keys meant for the code would be commands here.
    window = window or vim.api.nvim_open_win(buffer, false, { win = -1, vertical = vim.o.columns >= 140 })
  elseif window then
    vim.api.nvim_set_current_win(window)
  else
    M.split()
    window = vim.api.nvim_get_current_win()
  end
  vim.wo[window].winfixbuf = false
  vim.api.nvim_win_set_buf(window, buffer)
  vim.api.nvim_buf_set_name(buffer, ("backstory://%d/%s"):format(buffer, page.name))
  shown[buffer] = { page = page, lines = {} }
  M.prepare(window, page.root)
  vim.wo[window][0].winbar = "%<"
  draw(window)
  vim.api.nvim_create_autocmd("BufWipeout", {
    buffer = buffer,
    callback = function()
      shown[buffer] = nil
    end,
  })
  if page.on_line then
    vim.api.nvim_create_autocmd("CursorMoved", {
      buffer = buffer,
      nested = true,
      callback = function()
        page.on_line(shown[buffer].lines[vim.fn.line(".")] or {})
      end,
    })
  end
  for key, step in pairs({ ["<Tab>"] = 1, ["<S-Tab>"] = -1 }) do
    vim.keymap.set("n", key, function()
      next_link(step)
    end, { buffer = buffer, desc = "Backstory: go to a link" })
  end
  local function open(line)
    follow(line, page)
  end
  M.offer({ { key = "<CR>", label = "open", run = open }, { key = "q", label = "close", run = M.close } })
  M.offer(page.keys or {})
  vim.bo[buffer].filetype = "backstory"
  progress.dismiss()
end

vim.api.nvim_create_autocmd("WinResized", {
  group = vim.api.nvim_create_augroup("backstory.panel", {}),
  callback = function()
    for _, window in ipairs(vim.v.event.windows or {}) do
      if vim.api.nvim_win_is_valid(window) and shown[vim.api.nvim_win_get_buf(window)] then
        draw(window)
      end
    end
  end,
})

--- Opens the quickfix list with room for its lines, which may wrap.
function M.open_quickfix()
  vim.cmd("botright copen")
  vim.wo[0][0].linebreak = true
  vim.api.nvim_win_set_height(0, math.min(vim.api.nvim_win_text_height(0, {}).all + 1, 10))
end

return M
