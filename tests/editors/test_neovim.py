"""The plugin in real headless Neovim, with the real server."""

import json
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
PLUGIN = HERE.parents[1] / "editors" / "neovim"


@pytest.fixture
def neovim(program, shop, editor_environment, tmp_path):
    """Runs Lua in the project and gives back what it returns. It has `user`, from user.lua."""
    nvim = program("nvim")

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


def test_hover_on_a_use_shows_history_and_leaves_the_project_clean(neovim, shop):
    hover = neovim("""
        user.go_to("test_billing.py", "charge(lambda")
        return user.hover("Retry a charge")
    """)
    assert "idempotency keys" in hover
    assert shop.status() == ""


def test_learn_opens_a_report_in_a_split_whose_links_jump_to_the_code(neovim):
    seen = neovim(r"""
        user.go_to("billing.py", "RETRIES")
        vim.cmd("Backstory learn")
        local report = user.report()
        assert(vim.fn.search([[billing\.py#L4)]]) > 0, report)
        vim.cmd.normal(vim.keycode("<CR>"))
        return { report = report, windows = vim.fn.winnr("$"), line = vim.fn.getline(".") }
    """)
    assert "idempotency keys" in seen["report"]
    assert seen["windows"] == 2
    assert seen["line"] == "def charge(send, amount):"


def test_the_code_action_explains_a_failure_and_the_hover_then_shows_the_bug(neovim):
    seen = neovim("""
        user.go_to("test_billing.py", "test_average_of_nothing")
        user.will_answer("Explain root cause", "Run", "Run")
        vim.lsp.buf.code_action()
        local report = user.report()
        vim.cmd.normal("q")
        user.go_to("billing.py", "average")
        return { report = report, prompts = user.prompts, hover = user.hover("divided by zero") }
    """)
    assert len(seen["prompts"]) == 3
    assert "billing.py#L12" in seen["report"]
    assert "bug" in seen["hover"].lower()


@pytest.mark.parametrize(
    "lua",
    [
        'vim.cmd("Backstory remember Amounts are in cents, 100% of the time")',
        'user.will_answer("Amounts are in cents, 100% of the time") vim.cmd("Backstory remember")',
        'user.will_answer("Remember...", "Amounts are in cents, 100% of the time") vim.lsp.buf.code_action()',
    ],
    ids=["typed", "prompted", "code action"],
)
def test_remember(neovim, shop, lua):
    neovim(f'user.go_to("billing.py", "average") {lua} return user.hover("Amounts are in cents")')
    [memory] = (shop.root / ".backstory" / "memory").rglob("*.md")
    assert "billing.py::average" in shop.read(memory)
    assert "100% of the time" in shop.read(memory)


def test_subcommands_are_completed_and_a_wrong_one_lists_them(neovim):
    seen = neovim("""
        vim.cmd("Backstory lern")
        local complete = function(line) return vim.fn.getcompletion(line, "cmdline") end
        return { complete("Backstory "), complete("Backstory le"), #complete("Backstory learn "), user.messages }
    """)
    assert seen == [
        ["cancel", "explain", "learn", "remember", "why"],
        ["learn"],
        0,
        ["Backstory: there is no subcommand `lern`. Use :Backstory cancel, explain, learn, remember, why."],
    ]


def test_a_missing_server_is_reported_once_with_the_fix(neovim):
    [message] = neovim("""
        vim.lsp.config("backstory", { cmd = { "no-such-backstory" } })
        vim.cmd.edit("billing.py")
        vim.cmd.edit("test_billing.py")
        local settled
        vim.schedule(function() settled = true end)
        user.wait("pending callbacks", function() return settled end)
        return user.messages
    """)
    assert "`no-such-backstory` was not found" in message
    assert "pipx install" in message
