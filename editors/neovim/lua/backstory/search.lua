-- Search results in the quickfix list.
local panel = require("backstory.panel")
local progress = require("backstory.progress")
local server = require("backstory.server")

local M = {}

---@param hits table[]
---@param words string
---@param call backstory.Call
function M.list(hits, words, call)
  if #hits == 0 then
    return progress.say("nothing was found.", vim.log.levels.INFO)
  end
  local items = vim.tbl_map(function(hit)
    local memory = hit.kind == "memory" and "memory " .. vim.fs.basename(vim.uri_to_fname(hit.uri))
    local labels = { memory = memory, history = "commit " .. hit.id:sub(1, 8) }
    local has_file, summary = hit.kind == "memory" or hit.path ~= "", hit.summary or ""
    local is_whole = summary == "" or vim.startswith(summary, (hit.title:gsub("…$", "")))
    return {
      filename = has_file and vim.uri_to_fname(hit.uri) or nil,
      module = labels[hit.kind], -- Shown in place of the file.
      lnum = hit.kind ~= "history" and hit.line or nil,
      valid = has_file,
      text = not is_whole and hit.title .. " · " .. summary or summary ~= "" and summary or hit.title,
    }
  end, hits)
  vim.fn.setqflist({}, " ", { title = "Backstory: " .. words, items = items })
  panel.open_quickfix()
  local list = vim.fn.getqflist({ id = 0 }).id
  vim.keymap.set("n", "<CR>", function()
    local hit = vim.fn.getqflist({ id = 0 }).id == list and hits[vim.fn.line(".")]
    if not hit or hit.kind ~= "history" then
      return vim.cmd("normal! \r")
    end
    vim.cmd.wincmd("p")
    server.execute(call.client, "showCommit", { uri = call.request.uri, commit = hit.id, path = hit.path })
  end, { buffer = true, desc = "Backstory: open the result, or the commit's diff" })
end

return M
