-- The files that the server asks to have shown: reports in the panel, memories in a split of their own.
local markdown = require("backstory.markdown")
local panel = require("backstory.panel")
local progress = require("backstory.progress")

local M = {}

---@type backstory.Page?
local last_report

function M.reopen()
  if not last_report then
    return progress.say("there is no report yet. Try :Backstory learn.", vim.log.levels.INFO)
  end
  panel.show(last_report)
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
local function open_report(file, root)
  local sources = vim.fn.readfile(file)
  local function ask()
    vim.cmd("Backstory ask")
  end
  last_report = {
    name = vim.fs.basename(file):gsub("%-%x+%.md$", ""),
    root = root,
    lines = function(width)
      return markdown.render(sources, width)
    end,
    keys = { { key = "A", label = "ask", run = ask } },
  }
  panel.show(last_report)
end

--- Handles window/showDocument.
---@param params lsp.ShowDocumentParams
---@param context lsp.HandlerContext
function M.show(failure, params, context)
  if params.external or not params.uri:match("^file:.*%.md$") then
    return vim.lsp.handlers["window/showDocument"](failure, params, context)
  end
  local file, root = vim.uri_to_fname(params.uri), assert(vim.lsp.get_client_by_id(context.client_id)).root_dir
  if not root or vim.fn.getcmdwintype() ~= "" then
    return { success = false } -- The server then says where the file is.
  elseif params.uri:match("/reports/[^/]+$") and not params.uri:find("/.backstory/memory/", 1, true) then
    open_report(file, root)
  else
    panel.split()
    vim.cmd.buffer(panel.buffer_for(file, root))
  end
  return { success = true }
end

return M
