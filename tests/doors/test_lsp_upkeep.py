"""Warnings, the queue, the agenda and the user's own pages, from the real server process."""

import json
import re
from pathlib import Path

import pytest
from pygls.exceptions import JsonRpcException

import backstory
from backstory.upkeep.agenda import add_question
from fixed_bug_project import AGAIN, FAULT, FIX, remember
from internals import project_of
from lsp_editor import editing

EXTENSION = Path(__file__).parents[2] / "editors" / "vscode"


async def page(editor):
    return (await editor.shown()).read_text(encoding="utf-8")


async def test_an_audits_patch_is_previewed_then_approved_undone_or_rejected(project):
    remember(project)
    project.replace("shop.py", FAULT, FIX)
    project.commit("Take the last price", {"post.py": AGAIN, "van.py": AGAIN})
    before = project.read("post.py")
    async with editing(project) as editor:
        await editor.execute("upkeep", "shop.py")
        assert "Known bugs that are back" in await page(editor)
        warnings = await editor.execute("warnings", "shop.py")
        assert [(each["uri"], each["line"]) for each in warnings] == [(editor.uri(f), 3) for f in ("post.py", "van.py")]
        post, van = (each["id"] for each in (await editor.execute("queue", "shop.py"))["items"])
        preview = await editor.execute("previewPatch", "shop.py", id=post)
        [after] = preview["files"]
        assert after == {"uri": editor.uri("post.py"), "text": before.replace("len(é)", "len(é) - 1")}

        editor.open("post.py")
        editor.type("post.py", "rate", "cost")
        with pytest.raises(JsonRpcException, match="unsaved"):
            await editor.execute("applyPatch", "shop.py", id=post)
        editor.close("post.py")
        with pytest.raises(JsonRpcException, match="changed since it was shown"):
            await editor.execute("applyPatch", "shop.py", id=post, diff="another")
        assert project.read("post.py") == before
        await editor.execute("applyPatch", "shop.py", id=post, diff=preview["diff"])
        assert project.read("post.py") == after["text"]
        await editor.execute("undo", "shop.py")
        assert project.read("post.py") == before

        await editor.execute("rejectPatch", "shop.py", id=van)
        await editor.execute("dismiss", "shop.py", key=warnings[0]["key"])
        audit = await editor.execute("audit", "shop.py")
        assert (audit["queued"], "van.py" in await page(editor)) == ([], True)
        with pytest.raises(JsonRpcException, match="No patch"):
            await editor.execute("previewPatch", "shop.py", id=van)


async def test_the_agenda_the_diary_and_the_profile(project):
    project.commit("Start", {"post.py": AGAIN, "van.py": AGAIN})
    with backstory.Workspace(project.root) as ws:
        for path in ("post.py", "van.py"):
            add_question(project_of(ws), "learn", f"What is {path} for?", path)
    async with editing(project) as editor:
        post, van = (each["id"] for each in (await editor.execute("agenda", "post.py"))["items"])
        with pytest.raises(JsonRpcException, match="`id` is missing"):
            await editor.execute("runQuestion", "post.py")
        await editor.execute("dismissQuestion", "post.py", id=van)
        assert (await editor.execute("runQuestion", "post.py", id=post))["items"] == []
        assert "last_weight" in await page(editor)
        reflected = await editor.execute("reflect", "post.py")
        assert (reflected["runs"], await editor.shown()) == (1, Path(reflected["report"]))

        note = await editor.execute("remember", "post.py", text="Ask about the rate", short=True)
        assert "expires" in project.read(note["path"])
        await editor.execute("remember", "post.py", text="Weights are in grams")
        for command, said in {"diary": "Weights are in grams", "profile": "agenda: auto, accepted 1"}.items():
            file = Path((await editor.execute(command, "post.py"))["report"])
            read = await page(editor)
            assert (said in read, file.as_uri() in read, "<!--" in read) == (True, True, False)
            await editor.execute(command, "post.py", edit=True)
            assert await editor.shown() == file
            await editor.execute(command, "post.py", reset=True)
            assert said not in await page(editor)

        trace = f'  File "{project.root / "van.py"}", line 3, in last_weight\nIndexError: list index out of range\n'
        trace = f"Traceback (most recent call last):\n{trace}"
        explained = await editor.execute("explainRootCause", "van.py", text=trace, panel=True)
        assert any("The panel did not sit" in notice for notice in explained["notices"])
        await editor.shown()
        await editor.execute("profile", "post.py")
        answer = await editor.execute("ask", "van.py", question="Who calls it?", report=(await editor.shown()).as_uri())
        assert answer["session"] == explained["session"]


def test_vscode_guards_the_settings_that_act_unasked():
    settings = json.loads((EXTENSION / "package.json").read_bytes())["contributes"]["configuration"]["properties"]
    guarded = [name for name in settings if re.search("(?i)model|baseUrl|upkeep|autoApply|Minutes", name)]
    assert {settings[name]["scope"] for name in guarded} == {"machine"}
