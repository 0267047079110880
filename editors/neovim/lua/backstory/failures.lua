-- Explaining a failure: its suspects in the quickfix list, and its patch in a preview.
local documents = require("backstory.documents")
local markdown = require("backstory.markdown")
local panel = require("backstory.panel")
local server = require("backstory.server")

local M = {}

--- A link to the first line that the patch changes in a file.
---@param file { uri: string, text: string }
---@return string
local function first_change(file)
  local before, after = vim.fn.readfile(vim.uri_to_fname(file.uri)), vim.split(file.text, "\r?\n")
  local line = 1
  while before[line] and before[line] == after[line] do
    line = line + 1
  end
  return ("%s#L%d"):format(file.uri, line)
end

--- Shows the last explanation's patch, or with an `id` one of the approval queue. Nothing changes until the user presses `a`.
---@param client vim.lsp.Client
---@param request table
function M.preview(client, request)
  local root = client.root_dir --[[@as string]]
  server.execute(client, "previewPatch", request, function(patch)
    local targets = vim.tbl_map(first_change, patch.files)
    local lines = { { { text = "Patch preview", style = "BackstoryTitle" } }, {}, markdown.inline(patch.summary) }
    for index, part in ipairs(vim.split("\n" .. patch.diff, "\ndiff %-%-git ", { trimempty = true })) do
      local file = vim.uri_to_fname(patch.files[index].uri)
      local name = { text = vim.fs.relpath(root, file) or file, style = "BackstoryLink", target = targets[index] }
      vim.list_extend(lines, { {}, { name } })
      vim.list_extend(lines, markdown.code(vim.split(part:match("\n(@@.*)"), "\r?\n", { trimempty = true }), "diff"))
    end
    vim.list_extend(lines, { {}, markdown.inline(patch.caveat) })
    local function apply()
      server.execute(client, "applyPatch", vim.tbl_extend("force", request, { diff = patch.diff }), function()
        panel.close()
        panel.jump(targets[1], root)
        vim.cmd.checktime() -- An approved patch is written to the disk.
      end)
    end
    local function reject()
      server.execute(client, "rejectPatch", request, panel.close)
    end
    local label = request.id and "approve" or patch.verified and "apply" or "apply anyway"
    local keys = { { key = "a", label = label, run = apply } }
    if request.id then
      table.insert(keys, { key = "X", label = "reject", run = reject })
    end
    panel.show({
      name = "patch",
      root = root,
      lines = function()
        return lines
      end,
      keys = keys,
    })
  end)
end

---@param client vim.lsp.Client
---@param request table
---@param command? "explainAgain"
function M.explain(client, request, command)
  server.execute(client, command or "explainRootCause", request, function(result)
    if result.report == "" then
      return -- No test fails, and the server has said so.
    end
    local suspects = vim.list_slice(result.suspects)
    for _, group in ipairs(vim.list_slice(result.groups, 2)) do
      vim.list_extend(suspects, group.suspects, 1, 1)
    end
    local items = vim.tbl_map(function(suspect)
      local evidence = markdown.text(markdown.inline(suspect.evidence[1] or ""))
      return {
        filename = vim.fs.joinpath(vim.uri_to_fname(result.root), suspect.path),
        lnum = suspect.line,
        text = suspect.symbol .. (evidence ~= "" and ": " .. evidence or ""),
      }
    end, suspects)
    vim.fn.setqflist({}, " ", { title = "Backstory: suspects", items = items })
    local function preview()
      M.preview(client, { uri = result.root, unverified = true })
    end
    local function verify()
      M.explain(client, { uri = result.root }, "explainAgain")
    end
    if #items > 0 then
      documents.offer({ key = "S", label = "suspects", run = panel.open_quickfix })
    end
    if type(result.patch) == "table" then
      documents.offer({ key = "P", label = result.patch.verified and "patch" or "apply anyway", run = preview })
    end
    if result.can_verify then
      documents.offer({ key = "V", label = "verify", run = verify })
    end
  end)
end

return M
