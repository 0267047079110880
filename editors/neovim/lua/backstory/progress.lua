-- Messages, and a corner of the screen for progress, which Neovim does not show by itself.
local M = {}

local PREFIX = "Backstory: "
local WIDTH = 64
local PATIENCE_MILLISECONDS = 700
local WAITING = "waiting"
local NOTICE_MILLISECONDS = 8000

---@type { key: any, text: string }[]
local entries = {}
local window, buffer
local generation = 0

--- fidget.nvim and noice.nvim already show every server's progress.
local function has_corner()
  if vim.g.backstory_progress ~= nil then
    return vim.g.backstory_progress ~= false and vim.g.backstory_progress ~= 0
  end
  return not (package.loaded.fidget or package.loaded.noice)
end

local function draw()
  if vim.fn.getcmdwintype() ~= "" then -- No window may open or close there.
    return vim.api.nvim_create_autocmd("CmdwinLeave", { once = true, callback = vim.schedule_wrap(draw) })
  end
  local is_open = window and vim.api.nvim_win_is_valid(window)
  if is_open and (#entries == 0 or vim.api.nvim_win_get_tabpage(window) ~= vim.api.nvim_get_current_tabpage()) then
    vim.api.nvim_win_close(window, true)
    is_open = false
  end
  if #entries == 0 then
    return
  end
  if not (buffer and vim.api.nvim_buf_is_loaded(buffer)) then
    buffer = vim.api.nvim_create_buf(false, true)
    vim.bo[buffer].filetype = "backstory-progress"
  end
  local lines, width = {}, 1
  for index, entry in ipairs(entries) do
    lines[index] = entry.text:gsub("%c", " ")
    width = math.max(width, vim.fn.strdisplaywidth(lines[index]))
  end
  vim.api.nvim_buf_set_lines(buffer, 0, -1, false, lines)
  ---@type vim.api.keyset.win_config
  local place = {
    relative = "editor",
    anchor = "SE",
    row = vim.o.lines - vim.o.cmdheight - 1,
    col = vim.o.columns,
    width = math.max(1, math.min(width, WIDTH, vim.o.columns - 2)),
    height = #lines,
  }
  if is_open then
    vim.api.nvim_win_set_config(window, place)
  else
    local look = { style = "minimal", border = "rounded", title = " Backstory ", focusable = false, noautocmd = true }
    window = vim.api.nvim_open_win(buffer, false, vim.tbl_extend("force", place, look, { zindex = 40 }))
    vim.wo[window][0].wrap = true
    vim.wo[window][0].linebreak = true
    vim.wo[window][0].winbar = ""
  end
  vim.api.nvim_win_set_height(window, vim.api.nvim_win_text_height(window, {}).all)
end

---@param key any
---@param text? string Without one, the entry goes.
local function set(key, text)
  local index = 1
  while entries[index] and entries[index].key ~= key do
    index = index + 1
  end
  if text then
    entries[index] = { key = key, text = text }
  elseif entries[index] then
    table.remove(entries, index)
  end
  draw()
end

---@param params lsp.ProgressParams
function M.report(params)
  local value = params.value --[[@as table]]
  if value.kind == "end" or not has_corner() then
    return set(params.token)
  end
  set(WAITING)
  local title = (value.title or ""):gsub("^" .. PREFIX, "")
  local share = (value.percentage or 0) > 0 and (" %d%%"):format(value.percentage) or ""
  set(params.token, title .. share .. (value.message and value.message ~= title and ": " .. value.message or ""))
end

--- Shows that a command is under way, should it be slow and report nothing.
---@return fun() finish
function M.start()
  local is_over, began = false, generation
  vim.defer_fn(function()
    if not is_over and began == generation and #entries == 0 and has_corner() then
      set(WAITING, "Working…")
    end
  end, PATIENCE_MILLISECONDS)
  return function()
    is_over = true
    set(WAITING)
  end
end

--- For when what has begun will never be ended: after a crash, or a cancel.
function M.clear()
  generation = generation + 1
  entries = {}
  draw()
end

--- Takes news off the screen. An early guess, such as "First suspect", may contradict the report that follows it.
function M.dismiss()
  entries = vim.tbl_filter(function(entry)
    return not vim.startswith(tostring(entry.key), PREFIX)
  end, entries)
  draw()
  vim.api.nvim_echo({ { "" } }, false, {})
end

--- News that is too long for the command line goes to the corner, since "Press ENTER" would hold up the work.
---@param message string
---@param level? integer A warning, unless given.
function M.say(message, level)
  local text = message:gsub("^" .. PREFIX, "")
  message = PREFIX .. text
  local is_long = vim.fn.strdisplaywidth(message) > vim.v.echospace and #vim.api.nvim_list_uis() > 0
  if level == vim.log.levels.INFO and is_long and has_corner() then
    set(message, (text:gsub("^%l", string.upper)))
    vim.defer_fn(function()
      set(message)
    end, NOTICE_MILLISECONDS)
  else
    vim.cmd.redraw() -- Or it would pile up on the last message.
    vim.notify(message, level or vim.log.levels.WARN)
  end
end

return M
