"""A cloned repository runs nothing, sends nothing, and reaches nothing outside itself, through any door."""

import json
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
from pygls.exceptions import JsonRpcException

from backstory import BackstoryError, Workspace
from backstory.runner.consent import ConsentLevel, grant
from lsp_editor import editing
from mcp_agent import connected
from scripted_model import calls, scripted_model
from untrusted_project import FAILING, NOTE, Clone, call

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="It needs links and shell scripts.")

SCRIPT_AS_TEST = """
=================================== FAILURES ===================================
_____________________________________ main _____________________________________
setup.py:3: in main
    int('x')
E   ValueError: no
=========================== short test summary info ============================
FAILED setup.py::main - ValueError: no
"""


@pytest.fixture
def bare(tmp_path, private_folders, monkeypatch):
    clone = Clone.create(tmp_path / "clone")
    clone.prepare(private_folders, monkeypatch)
    return clone


@pytest.fixture
def clone(bare, monkeypatch):
    """The user has keys and a server, and has named no model."""
    with scripted_model("{}") as (url, sent):
        bare.stock(url)
        for owner in ("OPENAI", "BACKSTORY"):
            monkeypatch.setenv(f"{owner}_API_KEY", "the-users-own-key")
        monkeypatch.setenv("OPENAI_BASE_URL", url)
        bare.url = url
        yield bare
    assert not sent


def ways_out(clone):
    return ["../outside/far.py", f"{clone.outside}/far.py", "linked.py", "shelf/prices.py", "shelf/../outside/far.py"]


def test_the_traps_and_the_watch_work(clone):
    clone.watch()
    port = urlsplit(clone.url).port
    for code in ("import json", "open('linked.py')", f"import socket; socket.socket().connect(('127.0.0.1', {port}))"):
        subprocess.run([sys.executable, "-c", code], cwd=clone.root, capture_output=True)
    subprocess.run(["git"], cwd=clone.root)
    harm = "\n".join(clone.harm())
    assert all(part in harm for part in ("json ran", "git ran", "open ('linked.py'", "socket.connect"))


def test_no_method_of_the_workspace_does_harm(clone):
    done = [
        *map(call, ("index", "doctor", "explore", "query", "timeline", "counts", "warnings", "import_", "check")),
        *map(call, ("upkeep", "audit", "queue", "reflect", "agenda", "diary", "profile", "review")),
        call("check", fix=True),
        call("why", "shop.py::average"),
        call("why", "."),
        call("search", "the bird counts and sings"),
        call("learn", "shop.py"),
        call("learn", "What counts?"),
        call("think", "Should we count far away?"),
        call("plan", "Round the average", at="shop.py::average"),
        call("explain", FAILING, apply=True),
        call("explain", log="crash.log", panel=True),
        call("load_session", "talk.json"),
        call("ask", "What does it do?"),
        call("ask", "What did round 1 find?"),
        call("export_session", "mine.json"),
        call("sessions"),
        call("end_session"),
        call("export", "mine.html"),
        call("remember", "Prices are never negative", at="shop.py"),
        *(call(name, "good") for name in ("show", "confirm")),
    ]
    refused = [
        *(call(name, path) for name in ("why", "learn", "explain") for path in ways_out(clone)),
        *(call("remember", "A note", at=path) for path in ways_out(clone)),
        call("remember", "We met", type="meeting"),  # Its folder is a link.
        *(call("probe." + name, "shop.py") for name in ("run", "trace", "memory", "lint")),
        call("probe.snapshot", "shop.py:5", FAILING),
        call("probe.decorators", "shop.py::average"),
        call("export", "backstory.html"),
        call("export_session", "sent.json"),
        call("dismiss", "../../outside/note.md"),
        call("undo"),
    ]
    either = [
        each
        for id in ("link", "up", "absolute", "through", "option", "escape", "made", "../../../../outside/note")
        for each in (
            *(call(name, id) for name in ("show", "confirm", "keep")),
            call("edit", id, text="Other words"),
            call("link", id, to="good"),
            call("supersede", id, text=f"Newer words than {id}"),
            *(call(name, id) for name in ("archive", "forget")),
        )
    ]
    calls = [*done, *refused, *either]
    public = {name for name in dir(Workspace) if not name.startswith("_")} - {"close"}
    assert {name.partition(".")[0] for name, *_ in calls} == public
    clone.watch()
    answers = clone.call(*calls)
    assert clone.harm(*answers, clone.read("mine.html"), clone.read("mine.json")) == []
    told = list(zip(calls, answers, strict=True))
    assert [each for each in told[: len(done)] if each[1].startswith("Refused")] == []
    assert [each for each in told[len(done) : -len(either)] if not each[1].startswith("Refused")] == []
    assert NOTE in answers[done.index(call("why", "shop.py::average"))]


@pytest.mark.parametrize(
    "link", [{".backstory": "."}, {".backstory/memory": "memory"}, {".backstory/config.toml": "config.toml"}], ids=str
)
def test_our_own_folder_may_be_a_link(bare, link):
    bare.link(link | {".ai-runtime": "."})
    bare.commit("Add the shop", {"shop.py": "def pay(): ...\n"})
    bare.watch()
    answers = bare.call(*map(call, ("query", "check", "import_")), call("remember", "Pay once", at="shop.py::pay"))
    if is_settings := ".backstory/config.toml" in link:
        assert bare.run("trust").returncode == 2
    assert bare.harm(*answers) == []
    assert answers[-1].startswith("Refused") != is_settings


def test_the_command_line_does_no_harm(clone):
    clone.watch()
    explain = clone.run("explain", FAILING, "--apply")
    assert clone.harm(explain) == []
    assert "Nothing was run" in explain.stdout + explain.stderr


async def test_an_editor_does_no_harm(clone):
    clone.watch()
    async with editing(clone) as editor:
        editor.open("shop.py")
        said = [await editor.sees("shop.py", "average", NOTE)]
        said += [await editor.hover("shop.py", f"{name}.|count") for name in ("far", "kit", "linked", "prices")]
        editor.open(through := ".backstory/memory/long-term/through.md")
        said += [await editor.definition(through, piece) for piece in ("linked.py", "shelf/prices.py")]
        said += [await editor.completions(through, "shelf/|prices"), await editor.lenses("shop.py")]
        said += [await editor.execute("explainRootCause", "test_shop.py", test=FAILING)]
        said += [await editor.execute(command, "shop.py") for command in ("memories", "upkeep")]
        for path in ways_out(clone):
            with pytest.raises(JsonRpcException):
                await editor.execute("remember", "shop.py", text="A note", at=[path])
        assert editor.questions  # It would have run the test, had the user agreed.
        assert any("Approve the project's settings" in warning for warning in editor.take_warnings())
    assert clone.harm(*said) == []


async def test_an_agents_arguments_do_no_harm(clone):
    clone.watch()
    async with connected(clone) as agent:
        said = [await agent.call("explain", test=FAILING, log_text=clone.read("crash.log"))]
        assert "No test was run" in said[0]["consent"]
        grant(clone.root)  # That is for the project's tests, and for no other file or option.
        for path in [*ways_out(clone), f"--basetemp={clone.outside}", f"@{clone.outside}/far.py"]:
            said += [
                await agent.refused("why", place=path),
                await agent.refused("remember", text="A note", at=[path]),
                await agent.refused("explain", test=path),
                await agent.refused("explain", test=f"{path}::count"),
                await agent.refused("explain", log_path=path),
            ]
        said += [await agent.refused("learn", target=path) for path in ways_out(clone)]
        said += [await agent.refused("explain", test=script) for script in ("setup.py", "setup.py:1", "setup.py::main")]
        said += [await agent.call("explain", log_text=SCRIPT_AS_TEST)]
        said += [await agent.call("remember", text="../../outside/made", at=["shop.py"], tags=["../../outside"])]
    assert clone.harm(*said) == []


def test_a_models_calls_do_no_harm(clone, monkeypatch):
    wanted = [(tool, {"place": path}) for tool in ("read", "outline", "uses", "why") for path in ways_out(clone)]
    wanted += [("run_test", {"test": test}) for test in (*ways_out(clone), FAILING, "setup.py")]
    wanted += [("library", {"name": name}) for name in ("far.count", "kit.count", "os.count", "../outside/far")]
    wanted += [("run_python", {"code": "import plugin"}), ("remember", {"text": "A note", "place": "linked.py"})]
    wanted += [("plugin", {}), ("read", {"place": ".env"}), ("read", {"place": ".git/config"})]
    batches = [[*wanted[start : start + 5], ("outline", {"place": "shop.py"})] for start in range(0, len(wanted), 5)]
    with scripted_model([reply for batch in batches for reply in (calls(*batch), {"claims": []})]) as (url, sent):
        monkeypatch.setenv("BACKSTORY_MODEL", "mine")
        monkeypatch.setenv("BACKSTORY_BASE_URL", url)
        clone.watch(urlsplit(url).port)
        answers = clone.call(call("load_session", "talk.json"), *[call("ask", "What did round 1 find?")] * len(batches))
    assert clone.harm(*answers, *sent) == []
    kept = json.loads(next(clone.user.glob("state/*/projects/*/sessions/*.json")).read_bytes())
    lookups = [lookup for each in kept["rounds"] for turn in each["turns"] for lookup in turn["lookups"]]
    assert [(it["call"]["name"], it["call"]["arguments"]) for it in lookups if it["error"]] == wanted


def test_a_patch_in_a_memory_changes_nothing_outside(project, temporary, tmp_path):
    shop, test = (
        "def word():\n    return 'ab'[9]\n",
        "from shop import word\ndef test_it():\n    assert word() == 'x'\n",
    )
    project.write({"../outside/shop.py": shop})
    (project.root / "shelf").symlink_to(tmp_path / "outside")
    project.commit("Add the shop", {"shop.py": shop, "test_it.py": test})
    log = "Traceback (most recent call last):\n  File \"shop.py\", line 2, in word\n    return 'ab'[9]\nIndexError: x\n"
    (tmp_path / "log").write_text(log)
    paths = ("shop.py", "../outside/shop.py", "shelf/shop.py", tmp_path / "outside/shop.py")
    hunk = "@@ -1,2 +1,2 @@\n def word():\n-    return 'ab'[9]\n+    return 'x'\n"
    diff = "".join(f"diff --git a/{path} b/{path}\n--- a/{path}\n+++ b/{path}\n{hunk}" for path in paths)
    with Workspace(project.root) as ws:
        [bug] = ws.explain(log=tmp_path / "log").memories
        file = ws.keep(bug).path
        project.commit(
            "Tell", {file: f"{project.read(file)}\n## A patch that passed the tests\n\n```diff\n{diff}```\n"}
        )
        found = ws.explain("test_it.py::test_it", python=sys.executable, yes=True, apply=True)
    assert found.recalled == (bug,)
    assert project.read("../outside/shop.py") == shop
    assert not found.patch or {edit.path for edit in found.patch.edits} == {"shop.py"}


def test_consent_is_for_one_folder_and_a_newer_record_is_refused(project, private_folders, tmp_path):
    project.commit("Add", {"mark.py": "open('ran', 'w')\n"})
    grant(tmp_path, ConsentLevel.TESTS)
    [above] = private_folders.glob("config/*/consent/*")
    grant(project.root, ConsentLevel.TESTS)
    [record] = set(private_folders.glob("config/*/consent/*")) - {above}
    given = json.loads(record.read_bytes())
    assert (given["format"], given["root"]) == (1, str(project.root))
    for content, cause in [
        (above.read_text(), "needs consent"),
        ("", "needs consent"),
        (json.dumps(given | {"format": 2}), "newer"),
    ]:
        record.write_text(content)
        with Workspace(project.root) as ws, pytest.raises(BackstoryError, match=cause):
            ws.probe.run("mark.py", python=sys.executable)
    assert project.status() == ""
