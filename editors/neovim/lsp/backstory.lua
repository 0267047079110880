-- The defaults. `vim.lsp.config("backstory", { ... })` overrides any of them.
local server = require("backstory.server")

--- Code actions that need a question, a preview or a way back, beside what the server does.
---@param module string
---@param name string
local function intercept(module, name)
  return function(command, context)
    require(module)[name](assert(vim.lsp.get_client_by_id(context.client_id)), command.arguments[1])
  end
end

---@type vim.lsp.Config
return {
  cmd = server.spawn,
  filetypes = server.filetypes,
  root_dir = server.root_dir,
  capabilities = { experimental = { backstory = true }, workspace = { codeLens = { refreshSupport = true } } },
  before_init = function(params, config)
    params.initializationOptions = vim.tbl_get(config, "settings", "backstory") or params.initializationOptions
  end,
  commands = {
    ["backstory.remember"] = intercept("backstory.commands", "remember"),
    ["backstory.archive"] = intercept("backstory.memories", "archive"),
    ["backstory.intended"] = intercept("backstory.commands", "intended"),
    ["backstory.explainRootCause"] = intercept("backstory.failures", "explain"),
    ["backstory.applyPatch"] = intercept("backstory.failures", "preview"),
  },
  handlers = {
    ["window/showDocument"] = function(...)
      return require("backstory.documents").show(...)
    end,
    ["window/showMessageRequest"] = function(failure, params, context)
      params.message = params.message .. " Choose" -- Neovim adds a colon.
      return vim.lsp.handlers["window/showMessageRequest"](failure, params, context)
    end,
    ["window/showMessage"] = function(_, params)
      local levels = { vim.log.levels.ERROR, vim.log.levels.WARN }
      require("backstory.progress").say(params.message, levels[params.type] or vim.log.levels.INFO)
    end,
    ["workspace/codeLens/refresh"] = function(...)
      return require("backstory.lenses").refresh(...)
    end,
    ["backstory/memoriesChanged"] = function(_, _, context)
      require("backstory.memories").refresh()
      local client = vim.lsp.get_client_by_id(context.client_id)
      if client then
        server.attach_remembered(client)
      end
    end,
  },
}
