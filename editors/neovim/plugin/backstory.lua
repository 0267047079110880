if vim.g.loaded_backstory then
  return
end
vim.g.loaded_backstory = true

if vim.fn.has("nvim-0.11") == 0 then
  vim.notify("Backstory needs Neovim 0.11 or later.", vim.log.levels.WARN)
  return
end

vim.lsp.enable("backstory")

vim.api.nvim_create_user_command("Backstory", function(call)
  require("backstory.commands").run(call)
end, {
  desc = "Learn about a module, explain a failure, or remember why",
  nargs = "*",
  range = true,
  complete = function(lead, line)
    return require("backstory.commands").complete(lead, line)
  end,
})

-- Neovim passes over a server that is not installed, and only writes that to its log.
vim.api.nvim_create_autocmd("FileType", {
  group = vim.api.nvim_create_augroup("backstory", {}),
  pattern = "python",
  once = true,
  callback = vim.schedule_wrap(function()
    local server = require("backstory.server")
    local problem = server.problem()
    if problem then
      server.say(problem)
    end
  end),
})
