-- Lists of memories in the panel, which follow the server's changes.
local markdown = require("backstory.markdown")
local panel = require("backstory.panel")
local progress = require("backstory.progress")
local server = require("backstory.server")

local M = {}

local VIEWS = {
  file = { title = "Memories of this file", empty = "None yet. Add one with :Backstory remember or :Backstory learn." },
  review = { title = "Needs review", empty = "Nothing needs review." },
  timeline = { title = "Timeline", empty = "No memories yet. Add one with :Backstory remember or :Backstory learn." },
}
local ACTIONS = {
  { key = "C", label = "still true", command = "confirm", done = "confirmed" },
  { key = "K", label = "keep draft", command = "keep", done = "kept" },
  { key = "X", label = "archive", command = "archive" },
}

---@type { client: vim.lsp.Client, request: table }?
local last_archived

---@param client vim.lsp.Client
---@param request table
function M.archive(client, request)
  server.execute(client, "archive", request, function()
    last_archived = { client = client, request = request }
    progress.say("archived. :Backstory unarchive brings it back.", vim.log.levels.INFO)
    M.refresh()
  end)
end

function M.unarchive()
  if not last_archived then
    return progress.say("nothing has been archived here.", vim.log.levels.INFO)
  end
  local request = vim.tbl_extend("force", last_archived.request, { undo = true })
  server.execute(last_archived.client, "archive", request, function()
    last_archived = nil
    progress.say("it is back.", vim.log.levels.INFO)
    M.refresh()
  end)
end

--- A memory's own words are not escaped as a report's are, so only its code spans are markup: __init__ stays whole.
---@param text string
---@return backstory.Line
local function words(text)
  local spans = {}
  for index, piece in ipairs(vim.split(text, "`+")) do
    table.insert(spans, { text = piece, style = index % 2 == 0 and "BackstoryCode" or nil })
  end
  return spans
end

--- Each line carries the memory, for the keys.
---@param memory table
---@param root string
---@return backstory.Line[]
local function entry(memory, root)
  local title = markdown.text(words(memory.title))
  local kind = memory.type == "error" and "past bug" or memory.type
  local facts = { { text = ("  %s · %s"):format(kind, memory.date), style = "BackstoryMuted" } }
  local function add(span)
    vim.list_extend(facts, { { text = " · ", style = "BackstoryMuted" }, span })
  end
  if memory.draft then
    add({ text = "draft", style = "DiagnosticInfo" })
  end
  if memory.needs_review then
    add({ text = memory.state == "lost" and "its code is gone" or "its code has changed", style = "DiagnosticWarn" })
  end
  local place = memory.location
  if type(place) == "table" then
    local name = place.symbol ~= "" and place.symbol or vim.fs.relpath(root, vim.uri_to_fname(place.uri))
    add({ text = name or place.uri, style = "BackstoryLink", target = ("%s#L%d"):format(place.uri, place.line) })
  end
  local lines = {
    {},
    { { text = "• " }, { text = title, style = "BackstoryStrong", target = memory.uri } },
    facts,
  }
  local summary = words(memory.summary)
  if memory.summary ~= "" and markdown.text(summary):gsub("%.$", "") ~= title:gsub("%.$", "") then
    table.insert(lines, { { text = "  " }, unpack(summary) })
  end
  for index = 2, #lines do
    lines[index].memory = memory
  end
  return lines
end

---@param client vim.lsp.Client
---@param uri string
---@param view "file"|"review"|"timeline"
function M.list(client, uri, view)
  local root = client.root_dir --[[@as string]]
  local request, memories = { uri = uri, view = view }, {}
  local page = { name = view == "file" and "memories" or view, root = root }
  function page.lines()
    local lines = { { { text = VIEWS[view].title, style = "BackstoryTitle" } } }
    for _, memory in ipairs(memories) do
      vim.list_extend(lines, entry(memory, root))
    end
    return vim.list_extend(lines, #memories == 0 and { {}, { { text = VIEWS[view].empty } } } or {})
  end
  local function load(show)
    server.execute(client, "memories", request, function(found)
      memories = found
      show(page)
    end)
  end
  function page.reload()
    if not client:is_stopped() then
      load(panel.redraw)
    end
  end
  page.keys = vim.tbl_map(function(action)
    local function run(line)
      if not line.memory then
        return progress.say("put the cursor on a memory first.", vim.log.levels.INFO)
      elseif action.command == "archive" then
        return M.archive(client, { uri = uri, id = line.memory.id })
      elseif action.command == "confirm" and not line.memory.can_confirm then
        return progress.say("its code is gone. Enter opens it to be edited, and X archives it.", vim.log.levels.INFO)
      end
      server.execute(client, action.command, { uri = uri, id = line.memory.id }, function()
        progress.say(action.done .. ".", vim.log.levels.INFO)
        page.reload()
      end)
    end
    return { key = action.key, label = action.label, run = run }
  end, ACTIONS)
  load(function()
    panel.show(page)
    if #memories > 0 and vim.bo.filetype == "backstory" then
      vim.fn.search("^• ") -- The keys act on the memory under the cursor.
    end
  end)
end

--- Handles backstory/memoriesChanged.
function M.refresh()
  for _, page in ipairs(panel.pages()) do
    if page.reload then
      page.reload()
    end
  end
end

return M
