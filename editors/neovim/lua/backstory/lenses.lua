-- Code lenses, which Neovim leaves off. Those of other servers stay as the user has them.
local M = {}

--- 0.12 keeps lenses fresh once they are enabled. 0.11 has to be asked each time.
local is_automatic = vim.lsp.codelens.enable ~= nil

---@param client vim.lsp.Client
---@param buffer integer
local function request(client, buffer)
  if not client:is_stopped() and client:supports_method("textDocument/codeLens", buffer) then
    local params = { textDocument = vim.lsp.util.make_text_document_params(buffer) }
    ---@diagnostic disable-next-line: deprecated
    client:request("textDocument/codeLens", params, vim.lsp.codelens.on_codelens, buffer)
  end
end

---@param client vim.lsp.Client
---@param buffer integer
function M.attach(client, buffer)
  if is_automatic then
    vim.lsp.codelens.enable(true, { client_id = client.id })
    return vim.lsp.codelens.enable(true, { bufnr = buffer })
  end
  request(client, buffer)
  vim.api.nvim_create_autocmd({ "TextChanged", "InsertLeave" }, {
    group = vim.api.nvim_create_augroup("backstory.lenses." .. buffer, {}),
    buffer = buffer,
    callback = function()
      request(client, buffer)
    end,
  })
end

--- Handles workspace/codeLens/refresh.
---@param context lsp.HandlerContext
function M.refresh(failure, params, context)
  if is_automatic then
    return vim.lsp.handlers["workspace/codeLens/refresh"](failure, params, context)
  end
  local client = assert(vim.lsp.get_client_by_id(context.client_id))
  for buffer in pairs(client.attached_buffers) do
    request(client, buffer)
  end
  return vim.NIL
end

return M
