-- Finding the server, and sending it commands.
local M = {}

---@param message string
---@param level? integer
function M.say(message, level)
  vim.notify("Backstory: " .. message, level or vim.log.levels.WARN)
end

--- PATH, else where pipx and uv put commands. The project is never searched: opening it must run none of its programs.
---@return string
function M.locate()
  local installed = vim.fs.normalize("~/.local/bin/backstory")
  if vim.fn.executable("backstory") == 0 and vim.fn.executable(installed) == 1 then
    return installed
  end
  return "backstory"
end

--- Why the server cannot start, if it cannot.
---@return string?
function M.problem()
  local cmd = vim.lsp.config.backstory.cmd
  if type(cmd) == "table" and vim.fn.executable(cmd[1]) == 0 then
    return ("the command `%s` was not found. Run `pipx install .` in a clone of Backstory and restart Neovim, "):format(
      cmd[1]
    ) .. 'or set `cmd` with vim.lsp.config("backstory", ...).'
  end
end

---@param buffer integer
---@param start fun(root: string)
function M.root_dir(buffer, start)
  local file = vim.api.nvim_buf_get_name(buffer)
  -- Unnamed buffers and those of other plugins (fugitive://...) belong to no project.
  if file ~= "" and not file:match("^%a[%w+.-]+://") then
    local root = vim.fs.root(buffer, ".git") or vim.fs.root(buffer, { ".backstory", "pyproject.toml" })
    start(root or vim.fs.dirname(file))
  end
end

--- The current buffer's server or, in a terminal or a log, that of the working directory.
---@return vim.lsp.Client?
function M.client()
  local attached = vim.lsp.get_clients({ name = "backstory", bufnr = 0 })[1]
  local all = vim.lsp.get_clients({ name = "backstory" })
  local root = vim.fs.root(vim.fn.getcwd(), ".git")
  return attached or vim.iter(all):find(function(client)
    return client.root_dir == root
  end) or all[1]
end

---@param client vim.lsp.Client
---@param command string
---@param request table
function M.execute(client, command, request)
  client:request("workspace/executeCommand", { command = command, arguments = { request } }, function(failure)
    if failure and failure.code ~= vim.lsp.protocol.ErrorCodes.RequestCancelled then
      M.say(failure.message, vim.log.levels.ERROR)
    end
  end, next(client.attached_buffers))
end

return M
