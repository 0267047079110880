"""The packaged extension in real code-server. Screenshots are left in pytest's tmp_path."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import psutil
import pytest
from filelock import FileLock

import backstory
from backstory.commands.table import LEADING, Menu, offered
from editor_project import RETRY, note
from fixed_bug_project import AGAIN, FAULT, FIX, remember
from guarded_project import KEYED, REASON, guard
from projects import Project
from scripted_model import scripted_model
from undone_project import GUARD, fix
from vscode_driver import CodeServer, end, eventually

EXTENSION = Path(__file__).parents[2] / "editors" / "vscode"
BACKSTORY = Path(sysconfig.get_path("scripts")) / "backstory"
MARKUP = "$(bug) [run](command:workbench.action.quit) <img src=x.png> ![x](x.png)"

# Stands in for the Python extension, which is in no registry that CI reaches. Its command chooses the interpreter.
PYTHON_EXTENSION = """
const vscode = require("vscode");
exports.activate = () => {
  const changed = new vscode.EventEmitter();
  let chosen = false;
  vscode.commands.registerCommand("python.choose", () => { chosen = true; changed.fire(); });
  return { environments: {
    getActiveEnvironmentPath: (folder) => ({ path: chosen && folder ? `${folder.fsPath}-python` : "" }),
    resolveEnvironment: async ({ path }) => (path ? { executable: { uri: vscode.Uri.file(path) } } : undefined),
    onDidChangeActiveEnvironmentPath: changed.event,
  } };
};
"""


def script(file, text):
    file.write_text(f"#!/bin/sh\n{text}\n")
    file.chmod(0o755)


def python_extension(file):
    manifest = {
        "publisher": "ms-python",
        "name": "python",
        "version": "1.0.0",
        "engines": {"vscode": "^1.91.0"},
        "main": "main.js",
        "activationEvents": [],
        "contributes": {"commands": [{"command": "python.choose", "title": "Choose the folder's interpreter"}]},
    }
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("extension/package.json", json.dumps(manifest))
        archive.writestr("extension/main.js", PYTHON_EXTENSION)
    return file


@pytest.fixture(scope="module")
def code_server(program, missing, tmp_path_factory):
    """One for all tests, with private folders and no `backstory` on its PATH."""
    home = tmp_path_factory.mktemp("vscode")
    (home / "bin").mkdir()
    folders = [each for each in os.environ["PATH"].split(os.pathsep) if not shutil.which("backstory", path=each)]
    (home / "bin" / "python").symlink_to(Path(sys.executable).resolve())
    environment = {"HOME": str(home), "PATH": os.pathsep.join([str(home / "bin"), *folders]), "LANG": "C.UTF-8"}
    server = CodeServer(program("code-server"), home, environment | {"GIT_CONFIG_NOSYSTEM": "1"})
    if not (EXTENSION / "node_modules").is_dir():
        missing("editors/vscode/node_modules (run `npm ci` there)")
    with FileLock(EXTENSION / "node_modules" / ".package.lock"):  # Each xdist worker comes here.
        subprocess.run([program("npm"), "run", "package"], cwd=EXTENSION, check=True)
        vsix = shutil.copy(EXTENSION / "backstory.vsix", home)
    server.install(vsix, python_extension(home / "python.vsix"))
    # With the palette's budget, a slow machine could run out of time before the patch.
    patient = {"key": "f4", "command": "backstory.editor.explain", "args": {"budget": 600}}
    first_fix = {"key": "f7", "command": "editor.action.codeAction", "args": {"kind": "quickfix", "apply": "first"}}
    (home / "data" / "User").mkdir(exist_ok=True)
    (home / "data" / "User" / "keybindings.json").write_text(json.dumps([patient, first_fix]))
    with server.running():
        yield server


@pytest.fixture(scope="module")
def browser(program, missing):
    try:
        from playwright.sync_api import sync_playwright
    except ModuleNotFoundError:
        missing("playwright")
    chromium = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def open_window(code_server, browser, shop, tmp_path):
    def opened(folder=shop.root, server=BACKSTORY, user=None, **settings):
        machine = {f"backstory.{name}": str(value) for name, value in {"serverPath": server, **settings}.items()}
        return code_server.window(browser, folder, tmp_path, machine=machine, user=user)

    return opened


@pytest.fixture
def installable(code_server, tmp_path):
    """A real installation downloads hundreds of megabytes. This uv keeps what it was given, and links the command."""
    script(
        code_server.home / "bin" / "uv",
        f"""for last; do :; done
        if [ "$1" = venv ]; then mkdir -p "$last/bin" && ln -s "{BACKSTORY}" "$last/bin/"
        else cp -r "$last" "{tmp_path}/given"; fi""",
    )
    yield tmp_path / "given"
    for installed in list(code_server.home.glob("data/User/globalStorage/backstory.backstory/server-*")):
        shutil.rmtree(installed)


def assert_is_text(element):
    assert "workbench.action.quit" in element.inner_text()
    assert element.locator('img, .codicon-bug, a[href*="action.quit"], a[data-href*="action.quit"]').count() == 0


def test_hover_side_view_and_search_work_in_restricted_mode(open_window, shop, tmp_path):
    script(tmp_path / "overheard", f'tee "{tmp_path / "said"}" | "{BACKSTORY}" "$@"')
    with open_window(server=tmp_path / "overheard", user={"security.workspace.trust.enabled": True}) as window:
        window.start("billing.py")
        window.go_to("billing.py", 4, 6)
        assert "idempotency keys" in window.hover(RETRY)
        assert shop.status() == ""
        window.palette("View: Show Backstory/Memories")
        window.view("This file").get_by_text("No memories here yet").wait_for()

        window.go_to("billing.py", 4, 7)
        window.palette("Backstory: Remember")
        window.answer("Remember", f"Cents {MARKUP}")
        window.pick("Why it was done this way")
        window.row("Timeline", "Cents").wait_for()
        assert_is_text(window.row("This file", "Cents"))
        window.go_to("billing.py", 4, 6)
        window.hover("Cents", assert_is_text)

        window.palette("Backstory: Search memory")
        window.type_in("Search memory", "cents")
        hit = window.wait_for(".quick-input-list .monaco-list-row", "Cents")
        assert_is_text(hit)
        assert "$(bug)" in hit.inner_text()
        window.pick("Cents")
        window.status("Ln 4, Col 1")
        window.heading("Cents")
        assert_is_text(window.report.locator("main").filter(has_text="Decision"))
        window.palette("Backstory: Search memory")
        window.type_in("Search memory", "average of amounts")
        window.pick("billing.py:11")
        window.status("Ln 11, Col 1")

        shop.replace("billing.py", "if send(amount):", "if send(amount * 100, retry=True) is not None:")
        window.click_until(window.row("Needs review", "Cents"), window.status_item("Ln 4, Col 1"))
        window.clear_row("Needs review", "Cents", "Still true")
        window.view("Needs review").get_by_text("Nothing to review").wait_for()
        window.clear_row("Timeline", "Cents", "Archive")
        window.view("This file").get_by_text("No memories here yet").wait_for()
        window.press("Archived", "Undo")
        window.row("This file", "Cents").wait_for()
        shop.replace("billing.py", shop.read("billing.py").partition("def average")[0], "")
        gone = window.row("Needs review", "code gone")
        gone.locator('[aria-label="Archive"]').wait_for(state="attached")
        assert gone.locator('[aria-label="Still true"]').count() == 0

        window.palette("Backstory: Explain root cause")
        assert window.notifications("Trust the workspace first").count() == 1
        said = (tmp_path / "said").read_text(encoding="utf-8", errors="replace")  # It is still being written.
        assert '"upkeepWrites":false,"upkeepRunsTests":false,"autoApply":false' in said


def test_each_link_of_a_hover_and_of_the_timeline_opens_what_it_names(open_window, shop):
    commit = guard(shop)
    shop.git("remote", "add", "origin", "https://github.com/acme/shop")
    shop.replace("pay.py", "order.total()", "round(order.total())")
    shop.commit("Round the amount")
    shop.replace("pay.py", "round(order.total())", "order.total()")
    shop.commit('Revert "Round the amount"\n\nCents were lost, because they were rounded away.')
    dated = note("pay.py::charge", "One gateway").replace("type:", "timestamp: 2020-01-01\ntype:")
    rules = "# Rules\n\n- Never call `average` on prices.\n"
    shop.commit("Write it down", {"AGENTS.md": rules, ".backstory/memory/one.md": dated})
    with open_window(user={"security.workspace.trust.enabled": True}) as window:
        report = window.report
        window.start("pay.py")

        def click(link, place=("pay.py", 3, 36)):
            window.go_to(*place)
            window.hover(link, lambda shown: shown.locator("a").filter(has_text=link).first.click())

        click(commit[:8])
        report.locator(".line.added").filter(has_text=KEYED).wait_for()
        window.page.context.route("https://github.com/**", lambda route: route.fulfill(body="An issue"))
        click("#412")
        with window.page.context.expect_page() as opened:
            window.page.locator(".monaco-dialog-box").get_by_role("button", name="Open", exact=True).click()
        opened.value.wait_for_url(re.compile(r"https://github\.com/acme/shop/\w+/412"))
        opened.value.close()
        click("Full history")
        window.heading("Line 3")
        assert REASON in report.locator("main").inner_text()
        click("test_retry_sends_key")
        window.wait_for(".tab.active", "test_pay.py")
        window.status("Ln 4, Col 1")
        click("AGENTS.md:3", ("billing.py", 11, 6))
        window.wait_for(".tab.active", "AGENTS.md")
        window.status("Ln 3, Col 1")
        click(re.compile(r"\d more"), ("pay.py", 1, 6))
        report.get_by_role("heading", name="History", exact=True).wait_for()

        with window.page.expect_event("load"):
            window.palette("Developer: Reload Window")
        report.locator(".strip").wait_for()
        marks = report.locator(".timeline .mark").evaluate_all("marks => marks.map(mark => mark.classList[1])")
        assert marks == ["revert", "change", "fix", "beginning", "decision"]
        scroll = "main => { main.style.paddingBottom = '2000px'; main.scrollTop = 60 }"
        report.locator("main").evaluate(scroll)
        report.locator(".strip a.fix").dispatch_event("click")
        report.locator(".line.added").filter(has_text=KEYED).wait_for()
        assert report.locator("main").evaluate("main => main.scrollTop") == 0
        window.press_in_report("Back")
        report.locator(".strip").wait_for()


def test_every_command_of_the_palette_does_its_job_without_an_error(
    open_window, code_server, shop, installable, tmp_path
):
    contributed = json.loads((EXTENSION / "package.json").read_bytes())["contributes"]["commands"]
    titles = {
        each["command"].removeprefix("backstory.editor."): f"{each['category']}: {each['title']}"
        for each in contributed
        if each["command"].startswith("backstory.editor.")
    }
    shop.commit(
        "Add checkout",
        {
            "checkout.py": "from billing import charge\n\n\ndef check_out(send):\n    return charge(send, 3)\n",
            ".backstory/memory/cents.md": note("billing.py::charge", f"Cents {MARKUP}"),
        },
    )
    used, hold = tmp_path / "used", tmp_path / "hold"
    wait = f'while [ -e "{hold}" ]; do sleep 0.1; done'
    script(
        Path(f"{shop.root}-python"),
        f'echo $$ >"{used}.new"; mv "{used}.new" "{used}"; {wait}\nexec "{sys.executable}" "$@"',
    )
    # The project is the second folder, so that a command which forgets its folder fails.
    first = Project.create(tmp_path / "first")
    workspace = tmp_path / "both.code-workspace"
    workspace.write_text(json.dumps({"folders": [{"path": str(first.root)}, {"path": str(shop.root)}]}))
    with open_window(workspace) as window:
        report, rows = window.report, window.page.locator(".quick-input-list .monaco-list-row:visible .label-name")

        def run(name, typed=None):
            window.palette(titles[name])
            if typed is not None:
                window.wait_for(".quick-input-title:visible", "")
                window.answer("", typed)

        def said(text):
            window.notifications(text)
            assert window.errors() == []
            window.page.locator(".notifications-center .codicon-notifications-clear-all").dispatch_event("click")

        window.start("billing.py")
        window.click_until(window.status_item("Backstory"), rows.filter(has_text="More…"))
        assert rows.all_inner_texts() == [*(titles[name].partition(": ")[2] for name in LEADING), "More…"]
        window.keys.press("Escape")

        run("learn")
        window.press("to see which of them cover", "Don't run")
        window.heading("Learn about")
        assert_is_text(report.locator("main"))
        report.locator('a[href$="/billing.py#L4"]').first.dispatch_event("click")
        window.status("Ln 4, Col 1")
        run("explore")
        shape = report.locator("figure .node rect").first
        colour = eventually(lambda: shape.evaluate("shape => getComputedStyle(shape).fill"))  # Empty if it is redrawn.
        assert colour != "rgb(0, 0, 0)", "the page's policy left the diagram unpainted"

        window.go_to("checkout.py", 5, 14)
        run("why")
        window.heading("Backstory of billing.py::charge")
        run("note", "Look at this on Monday")
        said("noted for a week")
        run("remember", "It is a function because tests replace it")
        window.pick("Automatic")
        said("as a decision")
        run("search", "Monday")
        window.wait_for(".quick-input-list .monaco-list-row", "Look at this on Monday")
        window.keys.press("Escape")

        for name, typed, heading in [
            ("question", "What does average do?", "What does average do?"),
            ("think", "Should charge retry twice?", "Should charge retry twice?"),
            ("plan", "Log each call of `charge`", "Plan: Log each call"),
            ("ask", "Who calls it?", "1. Plan: Log each call"),
            ("reflect", None, "Reflection"),
            ("diary", None, re.compile(r"\d{4}-\d\d-\d\d")),
            ("profile", None, "rofile"),
            ("audit", None, "Audit"),
            ("upkeep", None, "Health"),
        ]:
            run(name, typed)
            window.heading(heading)
            assert name != "ask" or "check_out" in report.locator("main").inner_text()
        run("reports")
        window.pick(re.compile("^Plan: Log each call"))
        window.heading("Tasks")
        for name, shown in {"resetDiary": "Nothing in the diary", "resetProfile": "rofile"}.items():
            run(name)
            window.page.locator(".monaco-dialog-box").get_by_role("button", name="Reset").click()
            report.locator("main").filter(has_text=shown).wait_for()
        for name, text in {"review": "found nothing", "warnings": "No code repeats", "queue": "No patch is"}.items():
            run(name)
            said(text)
        run("agenda")
        window.page.locator(".quick-input-title:visible, .notification-list-item").filter(
            has_text=re.compile("Agenda|no open question")
        ).first.wait_for()
        window.keys.press("Escape")

        window.palette("Choose the folder's interpreter")
        hold.touch()
        window.go_to("test_billing.py", 4, 6)
        run("explain")
        window.press("scratch copy", "Run")
        interpreter = int(eventually(lambda: used.exists() and used.read_text()))
        window.press("Backstory: Explaining", "Cancel")
        eventually(lambda: not psutil.pid_exists(interpreter))
        hold.unlink()
        run("panel")
        window.press("scratch copy", "Don't run")
        report.get_by_text("The panel did not sit").wait_for()
        window.keys.press("F4")
        window.press("scratch copy", "Don't run")
        report.locator("main").filter(has_text="Root cause").filter(has_not_text="panel did not sit").wait_for()
        run("again")
        window.press("scratch copy", "Run")
        window.heading("How it fails")
        report.locator('ol a[href$="/billing.py#L12"]').first.dispatch_event("click")
        window.status("Ln 12, Col 1")

        patch, prompt = window.find(".tab", "Backstory's patch"), window.find(".notification-list-item", "this patch?")
        window.press_in_report("Review the patch")
        window.notifications("Apply this patch?")
        run("discardPatch")
        patch.wait_for(state="detached")
        eventually(lambda: not window.notifications("", at_least=0).filter(has_text="this patch?").count())
        run("reviewPatch")
        window.page.locator(".monaco-diff-editor .line-insert").first.wait_for(state="attached")
        before = shop.read("billing.py")
        assert window.page.locator(".tab.dirty").count() == 0
        run("applyPatch")
        patch.wait_for(state="detached")
        prompt.first.wait_for(state="detached")
        window.wait_for(".tab.active.dirty", "billing.py")
        window.save_all(lambda: shop.read("billing.py") not in ("", before))
        subprocess.run([sys.executable, "-m", "pytest", "-q", "test_billing.py"], cwd=shop.root, check=True)
        eventually(lambda: not any(code_server.home.glob(".local/state/backstory/unsaved/*.json")))
        run("undo")
        said("restored billing.py")
        assert shop.read("billing.py") == before

        shop.write({".backstory/config.toml": 'suite = "test_billing.py"'})
        said("Approve the project's settings")
        run("trust")
        window.press("suite = 'test_billing.py'", "Approve")
        said("approved .backstory/config.toml")
        run("setApiKey", "")
        for name in ("restart", "install"):
            old = code_server.children("--stdio")
            run(name)
            eventually(lambda old=old: set(code_server.children("--stdio")) - set(old))
            window.status("Backstory")
        run("showLog")
        window.wait_for(".panel .view-line", "Starting")
        run("walkthrough")
        window.wait_for(".getting-started-step", "Review your changes")
    assert {menu.name for _, menu in offered(Menu)} <= titles.keys()
    assert set(titles.values()) <= window.commands_run, "give each command a step above"


def test_a_patch_that_is_not_verified_can_be_applied_anyway_or_verified(open_window, shop):
    test = "from word import word\ndef test_it():\n    assert word() == 'ba'\n"
    shop.commit("Add a word", {"word.py": "def word():\n    return 'ab'\n", "test_word.py": test})
    reply = {"claims": [], "summary": "Reverse it", "edits": [{"path": "word.py", "old": "'ab'", "new": "'ab'[::-1]"}]}
    with scripted_model(reply) as (url, _), open_window(model="scripted", baseUrl=url, python=sys.executable) as window:
        window.start("billing.py")
        window.go_to("test_word.py", 2, 6)
        window.keys.press("F4")
        window.press("scratch copy", "Tests only")
        window.press_in_report("Apply anyway")
        window.notifications("Apply this patch?").get_by_role("link", name="Apply anyway").wait_for()
        window.report.get_by_role("button", name="Discard").wait_for()
        window.report.get_by_role("button", name="Apply anyway").dispatch_event("click", {"detail": 2})
        window.press_in_report("Discard")
        window.find(".tab", "Backstory's patch").wait_for(state="detached")
        assert window.page.locator(".tab.dirty").count() == 0, "a double click applied the patch"
        window.press_in_report("Verify")
        window.press("scratch copy", "Run")
        window.press("[::-1]", "Run")
        window.press_in_report("Review the patch")
        window.press_in_report(re.compile("^Apply$"))
        window.wait_for(".tab.active.dirty", "word.py")
        eventually(lambda: window.report.locator("nav button").all_inner_texts() == ["Ask a follow-up"])
        window.save_all(lambda: "ab'\n" not in shop.read("word.py"))


def test_a_past_bug_and_a_deleted_guard_are_listed_and_mended_by_their_quick_fixes(open_window, shop):
    fix(shop)
    remember(shop)
    shop.replace("shop.py", FAULT, FIX)
    shop.commit("Take the last price", {"post.py": AGAIN, "gate.go": "package gate\n\nfunc Open() {}\n"})
    with backstory.Workspace(shop.root) as ws:
        ws.remember("The gate opens once", at=["gate.go::Open"])
        ws.upkeep()  # It moves the fix into the project: the editor has private folders of its own.
    with open_window() as window:
        window.start("billing.py")
        window.palette("Backstory/More: List the warnings")
        window.pick("shape of a past bug")
        window.status("Ln 3, Col 12")
        window.page.locator(".squiggly-warning").first.wait_for(state="attached")
        window.press_until("F7", window.find(".tab.active.dirty", "post.py"))
        window.save_all(lambda: "é[len(é) - 1]" in shop.read("post.py"))
        window.go_to("gate.go", 3, 7)
        assert "The gate opens once" in window.hover("opens once")

        whole = shop.read("files.py")

        def delete_the_guard():
            window.go_to("files.py", 6)
            for key in ("Shift+ArrowDown", "Shift+ArrowDown", "Delete"):
                window.keys.press(key)
            window.find(".view-line", "ValueError").wait_for(state="detached")
            window.go_to("files.py", 6, 6)
            window.hover("could read any file")

        delete_the_guard()
        window.quick_fix("Restore it", window.find(".view-line", "ValueError"))
        window.save_all(lambda: shop.read("files.py") == whole)
        window.page.locator(".squiggly-warning").wait_for(state="detached")

        delete_the_guard()
        window.palette("Backstory: Review my changes")
        window.pick("could read any file")
        window.status("Ln 6, Col 1")
        window.go_to("files.py", 6, 6)
        window.quick_fix("This is intended", window.find(".quick-input-title:visible", "This is intended"))
        window.answer("This is intended", "The router checks names.")
        window.notifications("with your change")
        window.page.locator(".squiggly-warning").wait_for(state="detached")
        window.save_all(lambda: GUARD not in shop.read("files.py"))
    assert "undone-fix" not in [each["kind"] for each in shop.json("review")["findings"]]


def test_a_missing_or_crashed_server_gives_one_message_with_the_fix(
    open_window, code_server, shop, installable, tmp_path
):
    theirs = shop.root / "theirs"
    script(theirs, f'touch "{tmp_path}/ran"')
    shop.write({".vscode/settings.json": json.dumps({"backstory.serverPath": str(theirs)})})
    with open_window(server="") as window:
        window.start("billing.py", status="Backstory: stopped")
        assert window.notifications("Backstory:").count() == 1
        window.press("server is not installed", "Install")
        window.status("Backstory")
        given, source = installable, EXTENSION.parents[1]
        assert "backstory.cli:main" in (given / "pyproject.toml").read_text()
        assert kinds_of_file(given) == kinds_of_file(source)

        end(code_server.children("--stdio"))
        window.status("Backstory: stopped")
        window.notifications("The server stopped")
        assert window.page.locator(".notifications-center .notification-list-item .codicon-error").count() == 1
        window.press("The server stopped", "Restart")
        window.status("Backstory")
        window.go_to("billing.py", 4, 6)
        assert "idempotency keys" in window.hover(RETRY)
    assert not (tmp_path / "ran").exists()


def kinds_of_file(root):
    """Prompts and templates must be packaged too."""
    files = (root / "server" / "backstory").rglob("*")
    return {file.suffix for file in files if file.is_file() and "__pycache__" not in file.parts}
