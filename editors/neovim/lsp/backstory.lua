-- The defaults. `vim.lsp.config("backstory", { ... })` overrides any of them.
local server = require("backstory.server")

---@type vim.lsp.Config
return {
  cmd = { server.locate(), "serve", "--stdio" },
  filetypes = { "python" },
  root_dir = server.root_dir,
  before_init = function(params, config)
    params.initializationOptions = vim.tbl_get(config, "settings", "backstory") or params.initializationOptions
  end,
  commands = {
    ["backstory.remember"] = function(command, context)
      local client = assert(vim.lsp.get_client_by_id(context.client_id))
      require("backstory.commands").remember(client, command.arguments[1] --[[@as table]])
    end,
  },
  handlers = {
    ["window/showDocument"] = function(...)
      return require("backstory.documents").show(...)
    end,
  },
}
