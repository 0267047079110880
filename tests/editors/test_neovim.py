"""The plugin in real headless Neovim, with the real server, and Ruff's beside it."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from backstory.commands.table import LEADING, Menu, offered
from editor_project import note
from fixed_bug_project import AGAIN, FAULT, FIX, remember
from guarded_project import KEYED, guard
from undone_project import GUARD, REASON, fix

HERE = Path(__file__).parent
PLUGIN = HERE.parents[1] / "editors" / "neovim"


@pytest.fixture
def neovim(program, shop, editor_environment, tmp_path):
    """Runs Lua in the project and gives back what it returns. It has `user`, from user.lua."""
    nvim = program("nvim")
    program("ruff")

    def play(lua):
        script, result = tmp_path / "script.lua", tmp_path / "result.json"
        script.write_text(f"local user = ...\n{lua}", encoding="utf-8")
        load = f"lua vim.opt.runtimepath:prepend([[{PLUGIN}]])"
        run = f"lua dofile([[{HERE / 'user.lua'}]]).play([[{script}]], [[{result}]])"
        done = subprocess.run(
            [nvim, "--headless", "--clean", "-n", "--cmd", load, "-c", run],
            cwd=shop.root,
            env=editor_environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=300,
        )
        outcome = json.loads(result.read_text(encoding="utf-8"))
        assert outcome["ok"], outcome["value"] + done.stderr
        assert "stack traceback" not in done.stderr
        return outcome["value"]

    return play


def test_every_subcommand_does_its_job_without_an_error(neovim, shop):
    seen = neovim(r"""
        local seen, corner = {}, {}
        user.go_to("test_billing.py", "charge(lambda")
        seen.hover = user.hover("Retry a charge")
        seen.status = vim.fn.system({ "git", "status", "--porcelain" })
        vim.api.nvim_create_autocmd("LspProgress", { callback = function()
          for _, window in ipairs(vim.api.nvim_list_wins()) do
            local buffer = vim.api.nvim_win_get_buf(window)
            if vim.bo[buffer].filetype == "backstory-progress" then
              vim.list_extend(corner, vim.fn.getbufline(buffer, 1, "$"))
            end
          end
        end })
        user.go_to("billing.py", "RETRIES")
        user.will_answer("Don't run")
        user.run("learn")
        seen.report = user.panel("Learn about billing.py")
        assert(vim.fn.search([[billing\.py:4\>]]) > 0, seen.report)
        user.press("<CR>")
        seen.line = vim.fn.getline(".")
        for _, step in ipairs({
          { "ask Who calls charge?", "Who calls charge?" },
          { "why", "idempotency keys" },
          { "explore", "Python" },
          { "think Why is a charge retried once?", "retried once?" },
          { "reflect", "Reflection" },
          { "audit", "Audit" },
          { "upkeep", "Health" },
          { "diary", "Diary of" },
          { "profile", "rofile" },
          { "review", "Needs review" },
          { "plan Log each `charge`", "Log each charge" },
          { "ask Who calls it?", "1. Plan: Log each charge" },
        }) do
          local before = vim.fn.bufnr("backstory://")
          user.run(step[1])
          user.wait(step[1], function() return vim.fn.bufnr("backstory://") ~= before end)
          user.panel(step[2])
        end
        user.press("q")
        -- The progress corner is a window too, and indexing may bring it back at any moment.
        user.wait("the panel and the progress to go", function() return #vim.api.nvim_list_wins() == 1 end)
        user.run("report")
        user.panel("Who calls it?")
        user.will_answer("Plan: Log")
        user.run("reports")
        user.panel("Tasks")
        user.press("q")

        user.run("note Look at this on Monday")
        user.will_answer("remember", "Amounts are cents", "pattern")
        vim.cmd("Backstory")
        user.said("remembered at billing.py::charge")
        user.run("remember It returns False instead of raising")
        user.said("as a decision")
        user.run("memories")
        user.panel("pattern ·")
        user.run("timeline")
        user.panel("Timeline")
        vim.fn.search("Amounts")
        user.press("X")
        user.said("archived")
        user.wait("it to go", function() return vim.fn.search("Amounts", "n") == 0 end)
        user.run("unarchive")
        user.panel("Amounts are cents")
        user.press("q")
        vim.ui.select = function() end
        for name, answer in pairs({ warnings = "no code repeats", queue = "no patch is", cancel = "" }) do
          user.run(name)
          user.said(answer)
        end
        user.run("agenda")

        user.go_to("test_billing.py", "test_average_of_nothing")
        user.will_answer("Don't run", "Don't run", "Run")
        user.run("panel")
        user.panel("The panel did not sit")
        user.run("explain")
        user.run("again")
        user.panel("How it fails")
        assert(vim.fn.search([[^\d\. average:12]]) > 0, user.panel(""))
        user.press("<CR>")
        seen.chain = vim.fn.getline(".")
        user.run("patch")
        user.panel("Patch preview")
        user.press("a")
        user.wait("the patch", function() return vim.bo.modified end)
        vim.cmd.write()
        local unsaved = vim.env.XDG_STATE_HOME .. "/backstory/unsaved/*.json"
        user.wait("the server to know", function() return vim.fn.glob(unsaved) == "" end)
        user.run("undo")
        user.said("restored billing.py")

        user.run("search retry a charge in cents")
        user.wait("hits", function() return vim.bo.buftype == "quickfix" end)
        assert(vim.fn.search("^commit.*Retry a charge") > 0)
        user.press("<CR>")
        user.panel("range(RETRIES + 1)")
        vim.fn.writefile({ 'suite = "test_billing.py"' }, ".backstory/config.toml")
        user.said([[run "Approve the project's settings"]])
        assert(#user.errors == 1 and table.remove(user.errors))
        user.will_answer("Approve")
        user.run("trust")
        user.said("approved .backstory/config.toml")
        user.run("restart")
        seen.left_out = vim.tbl_filter(function(name)
          return not user.commands_run[name]
        end, vim.fn.getcompletion("Backstory ", "cmdline"))
        seen.hits, seen.corner = user.quickfix(), corner
        return seen
    """)
    assert "idempotency keys" in seen["hover"]
    assert seen["status"] == ""
    assert "charge" in seen["report"]
    assert seen["left_out"] == [], "give each subcommand a step above"
    assert seen["chain"] == "    return sum(amounts) / len(amounts)"
    assert not re.search(r"file:|`|\|---|flowchart", seen["report"])
    assert seen["line"] == "def charge(send, amount):"
    assert {"file": "billing.py", "line": 4, "text": "Amounts are cents"} in seen["hits"]
    assert any(line.startswith("Learning") for line in seen["corner"])


def test_a_lines_hover_has_no_dead_link_and_its_actions_open_the_commit_the_history_and_the_test(neovim, shop):
    guard(shop)
    shop.git("remote", "add", "origin", "https://github.com/acme/shop")
    seen = neovim("""
        local seen = {}
        local function act(title)
          user.go_to("pay.py", "key=")
          user.will_answer(title)
          vim.lsp.buf.code_action()
        end
        user.go_to("pay.py", "key=")
        seen.hover = user.hover("guarded by")
        act("Show commit")
        seen.commit = user.panel("Fix lost idempotency")
        user.press("q")
        act("Show the full backstory")
        seen.history = user.panel("History of charge")
        vim.fn.search("^✚")
        user.preview("+    receipt = gateway.pay(amount, key")
        vim.fn.search("^○")
        user.preview("+def charge")
        user.press("<CR>")
        user.panel("B%* back")
        user.press("B")
        user.panel("History of charge")
        user.press("q")
        act("Open the guarding test")
        user.wait("the test", function() return vim.fn.expand("%:t") == "test_pay.py" end)
        seen.line = vim.fn.getline(".")
        return seen
    """)
    assert "Why this line" in seen["hover"]
    assert "](" not in seen["hover"]
    assert KEYED in seen["commit"]
    assert re.search(r"^✚ [\d-]+ \w{8} · Fix lost idempotency", seen["history"], re.MULTILINE)
    assert seen["line"].startswith("def test_retry_sends_key")


def test_explain_root_cause_through_the_preview_to_an_applied_patch(neovim, shop):
    tests = """
        from people import is_adult


        def test_birthday():
            assert is_adult(18)


        def test_others():
            assert is_adult(40) and not is_adult(17)
    """
    code = "def is_adult(age):\n    return age > 18\n"
    shop.commit("Add people", {"people.py": code, "test_people.py": tests})
    seen = neovim("""
        local seen = {}
        vim.lsp.config("backstory", { settings = { backstory = { suite = "test_people.py" } } })
        -- A checkout changes a file behind its hidden buffer.
        local saved = vim.fn.readfile("people.py")
        vim.fn.writefile({ "def is_adult(age): ..." }, "people.py")
        user.go_to("people.py", "is_adult")
        vim.fn.writefile(saved, "people.py")
        user.go_to("test_people.py", "test_birthday")
        -- On a slow machine the usual budget could run out before the patch is found.
        local commands = user.attached("backstory").commands
        local explain = commands["backstory.explainRootCause"]
        commands["backstory.explainRootCause"] = function(command, context)
          command.arguments[1].budget = 600
          explain(command, context)
        end
        vim.cmd("Backstory patch")
        user.said("no verified patch")
        user.will_answer("Explain root cause", "Run")
        vim.lsp.buf.code_action()
        seen.report = user.panel("P%* patch")
        seen.prompts, seen.suspects = #user.prompts, user.quickfix()
        user.press("P")
        seen.preview = user.panel("Patch preview")
        user.press("q")
        user.will_answer("Apply the verified patch")
        vim.lsp.buf.code_action()
        user.panel("Patch preview")
        seen.was_modified = vim.bo[vim.fn.bufadd("people.py")].modified
        user.press("a")
        user.wait("the patched line", function() return vim.fn.expand("%:t") == "people.py" end)
        seen.line, seen.unsaved = vim.fn.getline("."), vim.fn.readfile("people.py")[2]
        vim.cmd.write()
        return seen
    """)
    assert seen["prompts"] == 2
    assert "is_adult" in seen["report"]
    assert (seen["suspects"][0]["file"], seen["suspects"][0]["line"]) == ("people.py", 2)
    assert "-    return age > 18\n  +    return age >= 18" in seen["preview"]
    assert "(1 pass" in seen["preview"], "the suite setting was not used"
    assert not seen["was_modified"]
    assert (seen["line"], seen["unsaved"]) == ("    return age >= 18", "    return age > 18")
    assert shop.read("people.py") == code.replace(">", ">=")


def test_a_fix_by_hand_is_remembered_after_one_offer(neovim, shop):
    tests = "from people import is_adult\ndef test_birthday():\n    assert is_adult(18)\n"
    shop.commit("Add people", {"people.py": "def is_adult(age):\n    return age > 18\n", "test_people.py": tests})
    shop.run("allow")
    shop.json("explain", "test_people.py::test_birthday", "--python", sys.executable)
    prompts = neovim("""
        user.go_to("people.py", "is_adult")
        user.will_answer("Run and remember")
        vim.fn.setline(2, "    return age >= 18")
        vim.cmd.write()
        user.said("confirms the bug")
        return #user.prompts
    """)
    assert prompts == 1
    assert len(list(shop.root.glob(".backstory/memory/episodic/**/*.md"))) == 2


def test_a_past_bug_is_fixed_from_its_warning_and_from_the_queue(neovim, shop):
    remember(shop)
    shop.replace("shop.py", FAULT, FIX)
    shop.commit("Take the last price", {"post.py": AGAIN, "van.py": AGAIN})
    seen = neovim("""
        local seen = {}
        user.go_to("van.py", "last_weight")
        vim.cmd("Backstory warnings")
        user.wait("the list", function() return vim.bo.buftype == "quickfix" end)
        seen.warnings = user.quickfix()
        vim.cmd("cclose | cfirst")
        user.marks("past-bug", 1)
        user.will_answer("Fix it as the past bug")
        vim.lsp.buf.code_action()
        user.wait("the fix", function() return vim.bo.modified end)
        vim.cmd.write()

        user.will_answer("Don't run")
        vim.cmd("Backstory audit")
        user.panel("Known bugs that are back")
        user.will_answer("This has the shape")
        vim.cmd("Backstory queue")
        user.panel("Patch preview")
        user.press("a")
        user.wait("the patched buffer", function()
          return vim.fn.expand("%:t") == "van.py" and vim.fn.getline(3):find("- 1", 1, true)
        end)
        return seen
    """)
    assert [(each["file"], each["line"]) for each in seen["warnings"]] == [("post.py", 3), ("van.py", 3)]
    assert ["é[len(é) - 1]" in shop.read(path) for path in ("post.py", "van.py")] == [True, True]


def test_a_deleted_guard_is_marked_and_restored_and_then_listed_and_meant(neovim, shop):
    fix(shop)
    seen = neovim("""
        local seen = {}
        local function delete_the_guard()
          vim.cmd("6,7delete")
          return user.marks("undone-fix", 1)[1]
        end
        user.go_to("files.py", "fetch")
        local mark = delete_the_guard()
        seen.line, seen.message = mark.lnum + 1, mark.message
        user.will_answer("Restore it")
        vim.lsp.buf.code_action()
        user.marks("undone-fix", 0)
        seen.restored = table.concat(vim.fn.getline(1, "$"), "\\n")

        delete_the_guard()
        vim.cmd("Backstory review")
        user.wait("the list", function() return vim.bo.buftype == "quickfix" end)
        seen.listed = user.quickfix()
        vim.cmd("cclose | cfirst")
        user.will_answer("This is intended", "The router checks names.")
        vim.lsp.buf.code_action()
        user.said("with your change")
        user.marks("undone-fix", 0)
        vim.cmd.write()
        return seen
    """)
    assert seen["line"] == 6
    assert REASON in seen["message"]
    assert seen["restored"] == shop.git("show", "HEAD:files.py")
    assert [(each["file"], each["line"]) for each in seen["listed"]] == [("files.py", 6)]
    assert GUARD not in shop.read("files.py")
    assert "undone-fix" not in [each["kind"] for each in shop.json("review")["findings"]]


def test_a_memory_gets_a_lens_and_is_reviewed_when_its_code_changes(neovim, shop):
    shop.commit(
        "Keep the gate open, because closing it dropped requests",
        {"gate.go": "package gate\n\nfunc Open() {}\n", "schema.sql": "create table t (a int);\n"},
    )
    seen = neovim("""
        local seen = {}
        user.go_to("billing.py", "average")
        vim.cmd("Backstory remember Amounts are in __cents__, 100% of the time")
        user.decorations("1 insight")
        user.go_to("billing.py", "def charge")
        user.will_answer("Remember...", "The provider bills twice", "automatic")
        vim.lsp.buf.code_action()
        user.said("remembered at billing.py::charge")
        vim.cmd("Backstory memories")
        seen.file = user.panel("The provider bills twice")
        user.press("q")

        vim.cmd([[%s/sum(amounts) . len(amounts)/max(amounts)/ | write]])
        vim.cmd("Backstory review")
        seen.review = user.panel("its code has changed")
        user.press("C")
        user.panel("Nothing needs review")

        vim.cmd("Backstory timeline")
        user.panel("The provider bills twice")
        vim.fn.search("Amounts")
        user.press("<CR>")
        user.attached("backstory")
        seen.opened = table.concat(vim.fn.getline(1, "$"), " ")

        vim.cmd("edit gate.go | call search('Open')")
        user.attached("backstory")
        seen.go = user.hover("dropped requests")
        vim.cmd.edit("schema.sql")
        vim.cmd("Backstory remember Reports read this table")
        user.attached("backstory")
        seen.sql = user.hover("Reports read")
        return seen
    """)
    assert "__cents__, 100% of the time" in seen["file"]
    assert "provider" not in seen["review"]
    assert "billing.py::average" in seen["opened"]
    assert "dropped requests" in seen["go"]
    assert "Reports read this table" in seen["sql"]


def test_memory_files_get_diagnostics_and_completion_and_other_markdown_is_left_alone(neovim, shop):
    shop.commit("Note", {"README.md": "# Shop\n", ".backstory/memory/n.md": note("billing.py::averag", "In cents.")})
    seen = neovim("""
        vim.cmd.edit("README.md")
        local readme = vim.api.nvim_get_current_buf()
        vim.cmd.edit(".backstory/memory/n.md")
        local client = user.attached("backstory")
        user.wait("a diagnostic", function() return #vim.diagnostic.get(0) > 0 end)
        vim.fn.search("averag", "e")
        local at = vim.lsp.util.make_position_params(0, client.offset_encoding)
        return {
          diagnostic = vim.diagnostic.get(0)[1].message,
          offers = vim.inspect(client:request_sync("textDocument/completion", at, 60000)),
          omnifunc = vim.bo.omnifunc,
          on_readme = #vim.lsp.get_clients({ bufnr = readme }),
        }
    """)
    assert "averag" in seen["diagnostic"]
    assert "average" in seen["offers"]
    assert seen["omnifunc"] == "v:lua.vim.lsp.omnifunc"
    assert seen["on_readme"] == 0


def test_cancel_ends_the_work_and_a_crash_gives_one_message_whose_fix_works(neovim):
    seen = neovim("""
        user.go_to("test_billing.py", "test_average_of_nothing")
        local client, is_asking = user.attached("backstory"), false
        vim.ui.select = function() is_asking = true end
        vim.cmd("Backstory explain")
        user.wait("the question", function() return is_asking end)
        vim.cmd("Backstory cancel")
        user.wait("the request to end", function()
          return not vim.iter(pairs(client.requests)):any(function(_, request)
            return request.type == "pending" and request.method == "workspace/executeCommand"
          end)
        end)
        user.said("cancelled")

        for _, child in ipairs(vim.api.nvim_get_proc_children(vim.fn.getpid())) do
          if not (vim.tbl_get(vim.api.nvim_get_proc(child) or {}, "name") or ""):find("ruff") then
            vim.uv.kill(child, "sigkill")
          end
        end
        user.wait("the client to go", function() return not vim.lsp.get_client_by_id(client.id) end)
        vim.cmd("Backstory restart")
        user.go_to("billing.py", "charge")
        user.hover("Retry a charge")
        client = user.attached("backstory")
        vim.cmd("Backstory restart")
        user.wait("a new client", function() return user.attached("backstory").id ~= client.id end)
        vim.cmd("checkhealth backstory")
        user.wait("the checks", function() return vim.fn.search("Running in") > 0 end)
        return { messages = user.messages, health = table.concat(vim.fn.getline(1, "$"), " ") }
    """)
    [crash] = [message for message in seen["messages"] if re.search("stopped|quit", message)]
    assert "Run :Backstory restart" in crash
    assert re.search(r"OK backstory \d", seen["health"])
    assert "ERROR" not in seen["health"]


def test_a_missing_server_is_reported_once_with_the_fix_and_never_sought_in_the_project(neovim, shop):
    shop.write({"no-such-backstory": "#!/bin/sh\n"})
    (shop.root / "no-such-backstory").chmod(0o755)
    seen = neovim("""
        vim.env.PATH = ".:" .. vim.env.PATH -- As Windows does unasked.
        vim.g.backstory_program = "no-such-backstory"
        vim.cmd.edit("billing.py")
        vim.cmd.edit("test_billing.py")
        user.attached("ruff")
        local messages = vim.deepcopy(user.messages)
        vim.cmd("checkhealth backstory")
        user.wait("the checks", function() return vim.fn.search("ERROR.*no-such-backstory") > 0 end)
        return messages
    """)
    [message] = seen
    assert "`no-such-backstory` was not found" in message
    assert "pipx install" in message


def test_each_subcommand_is_completed_and_has_help_and_a_wrong_one_lists_them(neovim, tmp_path):
    shutil.copytree(PLUGIN / "doc", tmp_path / "doc")
    seen = neovim(f"""
        vim.cmd("Backstory lern")
        vim.cmd.helptags([[{tmp_path / "doc"}]])
        local complete = function(line) return vim.fn.getcompletion(line, "cmdline") end
        local names = complete("Backstory ")
        for _, name in ipairs(names) do
          vim.cmd.help(":Backstory-" .. name)
          assert(vim.fn.getline("."):find("*:Backstory-" .. name .. "*", 1, true), name)
        end
        return {{ names, complete("Backstory le"), #complete("Backstory learn "), user.messages[1] }}
    """)
    names, begun, after, message = seen
    assert names[: len(LEADING)] == list(LEADING)
    assert {menu.name for _, menu in offered(Menu)} <= set(names)
    assert (begun, after) == (["learn"], 0)
    assert (
        message
        == f"Backstory: there is no subcommand `lern`. Try {', '.join(LEADING)}, or :Backstory alone for a menu."
    )
    assert (tmp_path / "doc" / "tags").read_text() == (PLUGIN / "doc" / "tags").read_text(), "run :helptags"


def test_quoted_text_stays_text_and_only_files_and_web_pages_are_links(neovim):
    seen = neovim(r"""
        local sources = {
          "\\[a\\](file:///notes.txt) \\*b\\* `[c](d)` <b>é</b> a_b [1]",
          "[run](command:quit)",
          "| Name | Value |", "|---|---|", "| `a \\| b` | **long enough** |",
          "vim: set tabstop=3:",
        }
        local function show(width)
          local function lines() return require("backstory.markdown").render(sources, width) end
          require("backstory.panel").show({ name = "page", root = ".", lines = lines })
          return vim.fn.getline(1, "$")
        end
        local narrow, wide = show(10), show(80)
        user.press("<CR>")
        user.press("1<Tab><CR>")
        return { wide = wide, narrow = narrow, messages = user.messages, tabstop = vim.bo.tabstop }
    """)
    assert seen["wide"][:4] == [
        "[a](file:///notes.txt) *b* [c](d) <b>é</b> a_b [1]",
        "run",
        "Name   Value",
        "a | b  long enough",
    ]
    assert seen["narrow"][2:4] == ["• a | b", "  Value: long enough"]
    assert seen["messages"] == [
        "Backstory: there is no link on this line.",
        "Backstory: only links to files and web pages are followed.",
    ]
    assert seen["tabstop"] == 8
