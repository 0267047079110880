"""The packaged extension in real code-server, driven through Chromium. Screenshots are left in pytest's tmp_path."""

import json
import re
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import psutil
import pytest
from filelock import FileLock

EXTENSION = Path(__file__).parents[2] / "editors" / "vscode"
PATIENCE = 90
QUIET = {
    "workbench.startupEditor": "none",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "chat.disableAIFeatures": True,
    "git.enabled": False,
    "editor.stickyScroll.enabled": False,  # It would lie over the word that a test points at.
    "extensions.ignoreRecommendations": True,
}


@pytest.fixture(scope="session")
def vsix(program, missing, tmp_path_factory):
    program("code-server")
    if not (EXTENSION / "node_modules").is_dir():
        missing("editors/vscode/node_modules (run `npm ci` there)")
    copy = tmp_path_factory.mktemp("extension") / "backstory.vsix"
    with FileLock(EXTENSION / "node_modules" / ".package.lock"):  # Each xdist worker comes here.
        subprocess.run([program("npm"), "run", "package"], cwd=EXTENSION, check=True)
        copy.write_bytes((EXTENSION / "backstory.vsix").read_bytes())
    return copy


@pytest.fixture
def browser(program, missing):
    try:
        from playwright.sync_api import sync_playwright
    except ModuleNotFoundError:
        missing("playwright")
    chromium = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def open_editor(program, vsix, browser, shop, editor_environment, tmp_path):
    data, log = tmp_path / "data", tmp_path / "code-server.log"
    command = [*launcher(program("code-server")), "--user-data-dir", data, "--extensions-dir", tmp_path / "extensions"]
    # VSCODE_CLI keeps this PATH, which would else be replaced by that of a login shell.
    environment = editor_environment | {"EXTENSIONS_GALLERY": "{}", "VSCODE_CLI": "1"}

    @contextmanager
    def opened(settings=None):
        for scope, values in {"User": QUIET, "Machine": settings or {}}.items():
            (data / scope).mkdir(parents=True)
            (data / scope / "settings.json").write_text(json.dumps(values))
        subprocess.run([*command, "--install-extension", vsix], env=environment, check=True)
        flags = ["--bind-addr=127.0.0.1:0", "--auth=none", "--disable-telemetry", "--disable-update-check"]
        page = browser.new_page(viewport={"width": 1400, "height": 850})
        page.set_default_timeout(PATIENCE * 1000)
        with log.open("w") as output:
            server = psutil.Popen(
                [*command, *flags, "--disable-workspace-trust"], env=environment, stdout=output, stderr=output
            )
        try:
            address = eventually(lambda: re.search(r"http://127\.0\.0\.1:\d+", log.read_text()))[0]
            page.goto(f"{address}/?folder={quote(str(shop.root))}")
            yield Editor(page, tmp_path)
        finally:
            for process in [*server.children(recursive=True), server]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            server.wait()

    return opened


def launcher(code_server):
    """conda-forge's wrapper script mangles arguments, so its entry point is started directly."""
    prefix = Path(code_server).resolve().parents[1]
    entry = prefix / "share" / "code-server" / "out" / "node" / "entry.js"
    return [prefix / "bin" / "node", entry] if entry.exists() else [code_server]


def eventually(attempt):
    deadline = time.monotonic() + PATIENCE
    while not (result := attempt()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.3)
    return result


class Editor:
    def __init__(self, page, pictures):
        self.page = page
        self.pictures = pictures
        self.report = page.frame_locator("iframe.webview").frame_locator("#active-frame")

    def open(self, name, status="Backstory"):
        self.page.get_by_role("treeitem", name=name, exact=True).click()
        self.wait_for(".statusbar-item", re.compile(rf"^\s*{status}\s*$"))

    def wait_for(self, selector, text):
        found = self.page.locator(selector).filter(has_text=text).first
        found.wait_for()
        return found

    def word(self, word):
        return self.wait_for(".view-line span span", re.compile(rf"^\s*{word}\s*$"))

    def palette(self, title):
        self.page.keyboard.press("F1")
        self.page.locator(".quick-input-box input").fill(f">{title}")
        self.wait_for(".quick-input-list .monaco-list-row", title).click()

    def code_action(self, title, picture):
        """Chooses one from the light bulb's menu, and gives the titles of all."""
        self.page.keyboard.press("Control+.")
        self.wait_for(".action-widget .monaco-list-row.action", title)
        titles = [text.strip() for text in self.page.locator(".action-widget .action .title").all_inner_texts()]
        self.screenshot(picture)
        for _ in range(titles.index(title)):
            self.page.keyboard.press("ArrowDown")
        self.page.keyboard.press("Enter")
        return titles

    def hover(self, word, expected):
        """The hover's text. It is asked for again while the server is still reading the project."""
        shown = self.page.locator(".monaco-hover:visible").filter(has_text=expected)

        def attempt():
            self.page.mouse.move(0, 0)
            self.page.wait_for_timeout(400)
            self.word(word).hover(force=True)  # The text cursor may be on the word, and is no obstacle.
            self.page.wait_for_timeout(1000)
            return shown.all_inner_texts()

        return eventually(attempt)[0]

    def screenshot(self, name):
        self.page.screenshot(path=self.pictures / f"{name}.png")


def test_hover_remember_learn_and_explain(open_editor, shop):
    with open_editor() as editor:
        page = editor.page
        editor.open("billing.py")
        assert "idempotency keys" in editor.hover("charge", "Retry a charge")
        assert shop.status() == ""

        editor.word("charge").click()
        editor.palette("Backstory: Remember")
        editor.wait_for(".quick-input-title", "Remember")
        page.locator(".quick-input-box input").fill("Amounts are in cents [see](command:workbench.action.quit)")
        page.keyboard.press("Enter")
        editor.hover("charge", "Amounts are in cents")
        editor.screenshot("hover")
        assert page.locator('.monaco-hover a[data-href^="command:workbench"]').count() == 0

        editor.palette("Backstory: Learn about this module")
        editor.report.locator('a[href$="billing.py#L4"]').first.click()
        editor.wait_for(".statusbar-item", "Ln 4, Col 1")
        assert "idempotency keys" in editor.report.locator("body").inner_text()
        editor.screenshot("learn")

        editor.open("test_billing.py")
        editor.word("test_average_of_nothing").click()
        offered = editor.code_action("Explain root cause", picture="actions")
        assert {"Learn about this module", "Remember..."} < set(offered)
        for question in ("other tests", "altered and older code"):
            asked = page.locator(".notification-list-item").filter(has_text=question)
            asked.get_by_role("button", name="Run", exact=True).click()
        editor.report.get_by_text("ZeroDivisionError").first.wait_for()
        editor.screenshot("explain")
        editor.report.locator('a[href$="/billing.py#L12"]').first.click()
        editor.wait_for(".statusbar-item", "Ln 12, Col 1")


def test_a_missing_server_is_reported_once_and_the_repository_cannot_name_another(open_editor, shop, tmp_path):
    shop.write({".vscode/settings.json": json.dumps({"backstory.serverPath": str(shop.root / "theirs")})})
    with open_editor({"backstory.serverPath": str(tmp_path / "mine")}) as editor:
        editor.open("billing.py", status="Backstory: stopped")
        message = editor.wait_for(".notification-list-item-message", "Backstory")
        editor.screenshot("missing")
        assert f"{tmp_path / 'mine'}, which is not the absolute path of a program" in message.inner_text()
        assert editor.page.locator(".notification-list-item-message").filter(has_text="Backstory").count() == 1
