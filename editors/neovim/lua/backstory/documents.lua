-- The files that the server asks to have shown: reports in the panel, memories in a split of their own.
local markdown = require("backstory.markdown")
local panel = require("backstory.panel")
local preview = require("backstory.preview")
local server = require("backstory.server")

local M = {}

---@type backstory.Page?
local last_report
---@type string?
local last_file

---@return boolean
function M.reopen()
  if last_report then
    panel.show(last_report)
  end
  return last_report ~= nil
end

--- Of the report that was shown last, if it is that project's.
---@param root string?
---@return string?
function M.last_uri(root)
  return last_file and last_report and last_report.root == root and vim.uri_from_fname(last_file) or nil
end

--- Adds a key to the report that has just opened.
---@param key backstory.Key
function M.offer(key)
  if last_report then
    table.insert(last_report.keys, 1, key)
    panel.offer({ key })
  end
end

---@param file string
---@param root string
---@return backstory.Page
local function page_of(file, root)
  local sources = vim.fn.readfile(file)
  return {
    name = vim.fs.basename(file):gsub("%-%x+%.md$", ""),
    root = root,
    lines = function(width)
      return markdown.render(sources, width)
    end,
  }
end

--- A report in the panel. A commit that it links to is previewed while the cursor is on its line.
---@param file string
---@param client vim.lsp.Client
function M.open(file, client)
  local root = client.root_dir --[[@as string]]
  local page, commits = page_of(file, root), {}
  ---@param target string
  ---@param take fun(commit: backstory.Page)
  local function with_commit(target, take)
    if commits[target] then
      return take(commits[target])
    end
    local id, path = target:match("^backstory:commit/(%x+)/(.*)")
    local request = { uri = vim.uri_from_fname(root), commit = id, path = path and vim.uri_decode(path), quiet = true }
    server.execute(client, "showCommit", request, function(answer)
      commits[target] = page_of(answer.report, root)
      take(commits[target])
    end)
  end
  function page.open_commit(target)
    local view = vim.fn.winsaveview()
    local function back()
      panel.show(page)
      vim.fn.winrestview(view)
    end
    with_commit(target, function(commit)
      panel.show(vim.tbl_extend("force", commit, { keys = { { key = "B", label = "back", run = back } } }))
    end)
  end
  page.on_line, page.on_close = preview.following(with_commit), preview.close
  local function ask()
    vim.cmd("Backstory ask")
  end
  -- A commit, a memory and the user's own pages are no investigation to go on with.
  local is_plain = vim.list_contains({ "commit", "memory", "own" }, page.name:match("^%a+"))
  page.keys = is_plain and {} or { { key = "A", label = "ask", run = ask } }
  last_report, last_file = page, file
  panel.show(page)
end

--- Handles window/showDocument.
---@param params lsp.ShowDocumentParams
---@param context lsp.HandlerContext
function M.show(failure, params, context)
  if params.external or not params.uri:match("^file:.*%.md$") then
    return vim.lsp.handlers["window/showDocument"](failure, params, context)
  end
  local client = assert(vim.lsp.get_client_by_id(context.client_id))
  local file, root = vim.uri_to_fname(params.uri), client.root_dir
  if not root or vim.fn.getcmdwintype() ~= "" then
    return { success = false } -- The server then says where the file is.
  elseif params.uri:match("/reports/[^/]+$") and not params.uri:find("/.backstory/memory/", 1, true) then
    M.open(file, client)
  else
    panel.split()
    vim.cmd.buffer(panel.buffer_for(file, root))
  end
  return { success = true }
end

return M
