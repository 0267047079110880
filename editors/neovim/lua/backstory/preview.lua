-- The diff of the commit under the panel's cursor, in a window beside it.
local panel = require("backstory.panel")

local M = {}

---@type integer?
local window

function M.close()
  if window and vim.api.nvim_win_is_valid(window) then
    pcall(vim.api.nvim_win_close, window, true) -- It may be the last.
  end
  window = nil
end

---@param commit backstory.Page
---@param list integer The panel's buffer, which has the cursor.
local function show(commit, list)
  local buffer = vim.api.nvim_create_buf(false, true)
  if window and vim.api.nvim_win_is_valid(window) then
    vim.wo[window].winfixbuf = false
    vim.api.nvim_win_set_buf(window, buffer)
  else
    local is_wide = vim.api.nvim_win_get_width(0) >= 120
    window = vim.api.nvim_open_win(buffer, false, { win = 0, split = is_wide and "right" or "below" })
    local opened = window
    vim.api.nvim_create_autocmd("BufWipeout", {
      buffer = list,
      callback = vim.schedule_wrap(function()
        if window == opened then
          M.close()
        end
      end),
    })
  end
  panel.prepare(window, commit.root)
  vim.wo[window][0].winbar = " Preview"
  vim.bo[buffer].filetype = "backstory-preview"
  vim.keymap.set("n", "q", M.close, { buffer = buffer, nowait = true, desc = "Backstory: close" })
  panel.write(buffer, commit.lines(vim.api.nvim_win_get_width(window) - 1))
  -- The list has the subject and the reason already.
  vim.api.nvim_win_call(window, function()
    vim.fn.winrestview({ topline = math.max(vim.fn.search("^  @@", "W") - 2, 1) })
  end)
end

--- What a page does when the cursor comes to a line.
---@param with_commit fun(target: string, take: fun(commit: backstory.Page))
---@return fun(line: backstory.Line)
function M.following(with_commit)
  local wanted
  return function(line)
    local list = vim.api.nvim_get_current_buf()
    local link = vim.iter(line):find(function(span)
      return vim.startswith(span.target or "", "backstory:commit/")
    end)
    if not link or wanted == list .. link.target then
      return
    end
    wanted = list .. link.target
    with_commit(link.target, function(commit)
      if wanted == vim.api.nvim_get_current_buf() .. link.target then
        show(commit, list)
      end
    end)
  end
end

return M
