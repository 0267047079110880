-- The subcommands of :Backstory.
local server = require("backstory.server")

local M = {}

--- Sends the request, once it has a text.
---@param client vim.lsp.Client
---@param request table
function M.remember(client, request)
  if request.text then
    return server.execute(client, "backstory.remember", request)
  end
  vim.ui.input({ prompt = "Remember: " }, function(text)
    if text and vim.trim(text) ~= "" then
      server.execute(client, "backstory.remember", vim.tbl_extend("force", request, { text = text }))
    end
  end)
end

---@class backstory.Call
---@field client vim.lsp.Client
---@field request table The place: a uri and a range.
---@field words? string What was typed after the subcommand.
---@field selected? string The text of the command's range.

---@type table<string, fun(call: backstory.Call)>
local subcommands = {
  learn = function(call)
    call.request.question = call.words
    server.execute(call.client, "backstory.learnModule", call.request)
  end,
  explain = function(call)
    call.request.test = call.words
    -- The server follows Python buffers only, so a traceback selected elsewhere has to be sent along.
    call.request.text = vim.bo.filetype ~= "python" and call.selected or nil
    server.execute(call.client, "backstory.explainRootCause", call.request)
  end,
  remember = function(call)
    call.request.text = call.words
    M.remember(call.client, call.request)
  end,
  why = function(call)
    server.execute(call.client, "backstory.showBackstory", call.request)
  end,
  cancel = function(call)
    for id, request in pairs(call.client.requests) do
      if request.method == "workspace/executeCommand" and request.type == "pending" then
        call.client:cancel_request(id)
      end
    end
  end,
}

local names = vim.tbl_keys(subcommands)
table.sort(names)

---@param client vim.lsp.Client
---@param typed vim.api.keyset.create_user_command.command_args
---@return table
local function place(client, typed)
  if vim.bo.buftype ~= "" or vim.api.nvim_buf_get_name(0) == "" then
    return { uri = vim.uri_from_fname(client.root_dir) }
  end
  local range = vim.lsp.util.make_range_params(0, client.offset_encoding).range
  if typed.range > 0 then
    local length = vim.str_utfindex(vim.fn.getline(typed.line2), client.offset_encoding)
    range = {
      start = { line = typed.line1 - 1, character = 0 },
      ["end"] = { line = typed.line2 - 1, character = length },
    }
  end
  return { uri = vim.uri_from_bufnr(0), range = range }
end

---@param typed vim.api.keyset.create_user_command.command_args
function M.run(typed)
  local name, words = typed.args:match("^%s*(%S*)%s*(.-)%s*$")
  if not subcommands[name] then
    local unknown = name == "" and "" or ("there is no subcommand `%s`. "):format(name)
    return server.say(("%sUse :Backstory %s."):format(unknown, table.concat(names, ", ")))
  end
  local client = server.client()
  if not client then
    return server.say(server.problem() or "the server is not running. Open a Python file, or see :checkhealth vim.lsp.")
  end
  local lines = vim.api.nvim_buf_get_lines(0, typed.line1 - 1, typed.line2, false)
  subcommands[name]({
    client = client,
    request = place(client, typed),
    words = words ~= "" and words or nil,
    selected = typed.range > 0 and table.concat(lines, "\n") or nil,
  })
end

---@param lead string
---@param line string
---@return string[]
function M.complete(lead, line)
  if line:match("Back%a*%s+%S+%s") then
    return {}
  end
  return vim.tbl_filter(function(name)
    return vim.startswith(name, lead)
  end, names)
end

return M
