-- Reports and memory files open in a split, so that the code stays in view.
local M = {}

local LINK = "()%b[]%((file:[^%s)]+)%)()"

--- The link under the cursor, else the first on its line.
---@return string?
local function link_at_cursor()
  local column = vim.fn.col(".")
  local first
  for from, target, to in vim.api.nvim_get_current_line():gmatch(LINK) do
    if from <= column and column < to then
      return target
    end
    first = first or target
  end
  return first
end

local function follow_link()
  local target = link_at_cursor()
  if not target then
    return require("backstory.server").say("there is no link into the code on this line.", vim.log.levels.INFO)
  end
  local position = { line = math.max((tonumber(target:match("#L(%d+)")) or 1) - 1, 0), character = 0 }
  vim.cmd.wincmd("p")
  local location = { uri = (target:gsub("#.*", "")), range = { start = position, ["end"] = position } }
  vim.lsp.util.show_document(location, "utf-8", { reuse_win = true })
end

---@param file string
local function open_split(file)
  local side = vim.o.columns >= 160 and "botright vertical" or "botright"
  vim.cmd(side .. " split")
  vim.api.nvim_win_set_buf(0, vim.fn.bufadd(file))
end

---@param file string
local function open_report(file)
  local buffer = vim.fn.bufadd(file)
  -- Reports quote commits and memories, which anyone may have written.
  vim.bo[buffer].modeline = false
  vim.bo[buffer].swapfile = false
  local window = vim.iter(vim.api.nvim_tabpage_list_wins(0)):find(function(each)
    return vim.b[vim.api.nvim_win_get_buf(each)].backstory_report
  end)
  if window then
    vim.api.nvim_set_current_win(window)
    vim.api.nvim_win_set_buf(window, buffer)
  else
    open_split(file)
  end
  vim.cmd("silent edit!") -- A new report on the same subject replaces the last.
  vim.b.backstory_report = true
  vim.bo.buflisted = false
  vim.bo.modifiable = false
  vim.wo[0][0].conceallevel = 2
  vim.wo[0][0].concealcursor = "n"
  vim.wo[0][0].linebreak = true
  vim.treesitter.start(buffer, "markdown")
  vim.keymap.set("n", "<CR>", follow_link, { buffer = buffer, desc = "Jump to the cited code" })
  vim.keymap.set("n", "q", "<Cmd>close<CR>", { buffer = buffer, desc = "Close the report" })
end

--- Handles window/showDocument.
---@param params lsp.ShowDocumentParams
---@param context lsp.HandlerContext
function M.show(failure, params, context)
  if params.external or not params.uri:match("^file:.*%.md$") then
    return vim.lsp.handlers["window/showDocument"](failure, params, context)
  end
  local file = vim.uri_to_fname(params.uri)
  if params.uri:match("/reports/[^/]+$") and not params.uri:find("/.backstory/memory/", 1, true) then
    open_report(file)
  else
    open_split(file)
  end
  return { success = true }
end

return M
