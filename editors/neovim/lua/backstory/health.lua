-- :checkhealth backstory
local server = require("backstory.server")

local M = {}

local function check_program()
  local problem = server.problem()
  if problem then
    return vim.health.error((problem:gsub("^%l", string.upper)))
  end
  local program = assert(server.program())
  local started, process = pcall(vim.system, { program, "--version" }, { text = true })
  local done = started and process:wait(60000) or { code = 1, stderr = tostring(process) }
  if done.code == 0 then
    vim.health.ok(("%s, at %s"):format(vim.trim(done.stdout), program))
  else
    local fix = "Install it again: run `pipx install --force .` in a clone of Backstory."
    vim.health.error(("%s does not run: %s"):format(program, vim.trim(done.stderr or "")), fix)
  end
end

function M.check()
  vim.health.start("Installation")
  if vim.fn.has("nvim-0.11") == 0 then
    return vim.health.error("Backstory needs Neovim 0.11 or later.")
  end
  check_program()
  if vim.fn.executable("git") == 1 then
    vim.health.ok("git, at " .. vim.fn.exepath("git"))
  else
    vim.health.warn("git was not found, so hovers have no history.", "Install git.")
  end
  if vim.treesitter.language.add("markdown_inline") then
    vim.health.ok("The Markdown parser that reports need")
  else
    vim.health.error("The markdown_inline parser is missing.", "Install the parsers that come with Neovim.")
  end

  vim.health.start("Servers")
  local clients = server.clients()
  for _, client in ipairs(clients) do
    vim.health.ok(("Running in %s (buffers: %d)"):format(client.root_dir, vim.tbl_count(client.attached_buffers)))
  end
  if #clients == 0 then
    vim.health.info("None is running. One starts with a source file, or with a :Backstory command.")
  end
  vim.health.info("What a server printed before it stopped is in " .. vim.lsp.log.get_filename())
end

return M
