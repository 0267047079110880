-- The warnings and a review's findings in the quickfix list; the agenda, the approval queue and reports as menus.
local documents = require("backstory.documents")
local failures = require("backstory.failures")
local memories = require("backstory.memories")
local panel = require("backstory.panel")
local progress = require("backstory.progress")
local server = require("backstory.server")

local M = {}

---@param items table[] Each has a title.
---@param prompt string
---@param empty string
---@param take fun(item: table)
function M.choose(items, prompt, empty, take)
  if #items == 0 then
    return progress.say(empty, vim.log.levels.INFO)
  end
  local function label(item)
    return item.path and ("%s:%d %s"):format(item.path, item.line, item.title) or item.title
  end
  vim.cmd.redraw() -- Or it would go on in the line of the last prompt.
  vim.ui.select(items, { prompt = prompt, format_item = label }, function(item)
    if item then
      take(item)
    end
  end)
end

---@param title string
---@param warnings table[] A finding has a level, and no column.
local function quickfix(title, warnings)
  local items = vim.tbl_map(function(each)
    return {
      filename = vim.uri_to_fname(each.uri),
      lnum = each.line,
      col = each.column and each.column + 1,
      vcol = 1,
      type = (each.kind == "bug" or each.level == "warning") and "W" or "N",
      text = (each.message:gsub("\n", " · ")),
    }
  end, warnings)
  vim.fn.setqflist({}, " ", { title = "Backstory: " .. title, items = items })
  panel.open_quickfix()
end

---@param warnings table[]
function M.warnings(warnings)
  if #warnings == 0 then
    return progress.say("no code repeats a past bug.", vim.log.levels.INFO)
  end
  quickfix("warnings", warnings)
end

--- All that needs a look: the findings, and in the panel the memories that need review.
---@param review table
---@param call backstory.Call
function M.review(review, _, call)
  local client, uri = call.client, call.request.uri
  server.execute(client, "memories", { uri = uri, view = "review" }, function(due)
    if #review.findings > 0 then
      local window = vim.api.nvim_get_current_win()
      quickfix("review", review.findings)
      if #due == 0 then
        return
      end
      vim.api.nvim_set_current_win(window)
    end
    memories.list(client, uri, "review")
  end)
end

---@param agenda table
---@param call backstory.Call
function M.agenda(agenda, _, call)
  M.choose(agenda.items, "Agenda", "there is no open question.", function(item)
    local verbs = { { title = "Run", command = "runQuestion" }, { title = "Dismiss", command = "dismissQuestion" } }
    M.choose(verbs, item.title, "", function(verb)
      server.execute(call.client, verb.command, { uri = call.request.uri, id = item.id })
    end)
  end)
end

---@param queue table
---@param call backstory.Call
function M.queue(queue, _, call)
  M.choose(queue.items, "Patches to approve", "no patch is waiting. :Backstory audit makes them.", function(item)
    failures.preview(call.client, { uri = call.request.uri, id = item.id })
  end)
end

---@param reports table[]
---@param call backstory.Call
function M.reports(reports, _, call)
  for _, report in ipairs(reports) do
    report.title = ("%s  (%s)"):format(report.title, report.written)
  end
  M.choose(reports, "Reports", "there is no report yet. Try :Backstory why.", function(report)
    documents.open(vim.uri_to_fname(report.uri), call.client)
  end)
end

return M
