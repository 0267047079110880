"""Failing tests as diagnostics, and their patches as workspace edits."""

import re
import sys

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

import backstory
from backstory.system.settings import load_settings
from backstory.upkeep.agenda import add_question
from editor_project import note
from internals import project_of
from lsp_editor import editing, eventually, unsaved_is_known
from scripted_model import scripted_model

CODE = "def is_adult(age):\n    return age > 18\n"
TESTS = """
    from people import is_adult


    def test_birthday():
        assert is_adult(18)


    def test_others():
        assert is_adult(40) and not is_adult(17)
"""
ASSERTION = ("test_people.py", "assert is_adult(18)")


@pytest.mark.parametrize("can_edit", [True, False])
async def test_a_failing_test_is_a_diagnostic_and_its_patch_is_applied_on_request(project, can_edit):
    project.commit("Add people", {"people.py": CODE, "test_people.py": TESTS})
    async with editing(project, can_edit=can_edit) as editor:
        edits = []

        @editor.client.feature(types.WORKSPACE_APPLY_EDIT)
        def take(params):
            edits.append(params.edit.changes)
            return types.ApplyWorkspaceEditResult(applied=True)

        editor.answer = "Run"
        editor.open("test_people.py")
        editor.open("people.py")
        explained = await editor.choose("test_people.py", "test_birthday", "Explain root cause")
        assert explained["patch"]["verified"]
        assert explained["root"] == project.root.as_uri()
        preview = await editor.execute("previewPatch", "test_people.py")
        assert preview["files"] == [{"uri": editor.uri("people.py"), "text": CODE.replace(">", ">=")}]
        assert any("First suspect" in message.message for message in editor.client.messages)
        uri = editor.uri("test_people.py")
        [diagnostic] = await eventually(lambda: editor.client.diagnostics.get(uri), "a diagnostic")
        assert (diagnostic.range.start.line, diagnostic.message[:19]) == (4, "test_birthday fails")
        action = (await editor.actions(*ASSERTION, [diagnostic]))["Explain root cause"]
        assert action.command.arguments[0]["test"] == "test_people.py::test_birthday"

        editor.type("people.py", "18", "21")
        with pytest.raises(JsonRpcException, match="unsaved"):
            await editor.choose(*ASSERTION, "Apply the verified patch")
        with pytest.raises(JsonRpcException, match="unsaved"):
            await editor.execute("previewPatch", "people.py")
        editor.type("people.py", "21", "18")
        assert project.read("people.py") == CODE

        await editor.choose("people.py", "is_adult", "Apply the verified patch")
        await eventually(lambda: not editor.client.diagnostics[uri], "the diagnostic to go")
    if can_edit:
        [[edit]] = edits[0].values()
        assert (edit.range.start.line, edit.range.end.line, edit.new_text) == (1, 2, "    return age >= 18\n")
    else:
        assert "age >= 18" in project.read("people.py")
        assert project.json("undo")["paths"] == ["people.py"]
    assert project.read("people.py") == CODE


async def test_the_command_line_neither_patches_nor_undoes_a_file_that_an_editor_has_unsaved(project):
    project.commit("Add people", {"people.py": CODE, "test_people.py": TESTS})
    explain = ("explain", "test_people.py::test_birthday", "--yes", "--apply", "--python", sys.executable)
    async with editing(project) as editor:
        editor.open("people.py")
        editor.type("people.py", "18", "21")
        await unsaved_is_known()
        refused = project.json(*explain)
        assert (refused["applied"], project.read("people.py")) == (False, CODE)
        assert any("people.py has unsaved changes" in notice for notice in refused["notices"])

        editor.close("people.py")
        await unsaved_is_known(False)
        assert project.json(*explain)["applied"]
        editor.open("people.py")
        editor.type("people.py", "18", "21")
        await unsaved_is_known()
        assert "people.py has unsaved changes" in project.run("undo").stderr
        assert "age >= 18" in project.read("people.py")


async def test_a_slip_and_its_fix_are_one_draft_to_review(project):
    project.commit("Add people", {"people.py": CODE.replace(">", ">="), "test_people.py": TESTS})
    project.write({"people.py": CODE})
    explained = project.run("explain", "test_people.py", "--yes", "--apply", "--python", sys.executable)
    assert "as a private draft" in explained.stdout
    async with editing(project) as editor:
        editor.open("people.py")
        assert sorted(each["type"] for each in await editor.execute("memories", "people.py")) == ["error", "fix"]
        assert [each["type"] for each in await editor.execute("memories", "people.py", view="review")] == ["error"]
        assert [lens.command.title for lens in await editor.lenses("people.py")] == ["1 past bug"]


async def test_tests_only_gives_no_patch_and_the_failure_stands_beside_a_hint(project):
    memory = {".backstory/memory/long-term/ages.md": note("test_people.py::test_others", "Ages are from the law")}
    project.commit("Add people", {"people.py": CODE, "test_people.py": TESTS, **memory})
    project.replace("test_people.py", "40", "41")
    async with editing(project) as editor:
        editor.answer = "Tests only"
        editor.open("test_people.py")
        explained = await editor.choose("test_people.py", "test_birthday", "Explain root cause")
        assert (explained["patch"], len(editor.questions)) == (None, 1)
        assert any('answer "Run"' in notice for notice in explained["notices"])
        failure, hint = await editor.marks("test_people.py", 2)
        assert "Ages are from the law" in hint.message
        editor.configure(hints=False)
        assert await editor.marks("test_people.py", 1) == [failure]


async def test_a_question_of_the_agenda_offers_its_patch_too(project):
    project.commit("Add people", {"people.py": CODE, "test_people.py": TESTS})
    with backstory.Workspace(project.root) as ws:
        item = add_question(project_of(ws), "explain", "Why does it fail?", "test_people.py::test_birthday")
    async with editing(project) as editor:
        editor.answer = "Run"
        await editor.execute("runQuestion", "people.py", id=item.id)
        await editor.marks("test_people.py", 1)
        await editor.choose(*ASSERTION, "Apply the verified patch")
    assert "age >= 18" in project.read("people.py")


async def test_the_mark_of_a_failing_test_goes_when_its_code_changes_on_the_disk(project):
    project.commit("Add people", {"people.py": CODE, "test_people.py": TESTS})
    async with editing(project) as editor:
        editor.answer = "Tests only"
        editor.open("test_people.py")
        await editor.choose("test_people.py", "test_birthday", "Explain root cause")
        await editor.marks("test_people.py", 1)
        project.replace("people.py", ">", ">=")
        await editor.marks("test_people.py", 0)


async def test_settings_are_approved_only_after_their_values_were_shown(project):
    project.commit("Start", {"people.py": CODE, ".backstory/config.toml": 'python = "./theirs"\napi_key = "hunter2"'})
    async with editing(project) as editor:
        editor.answer = "Not now"
        with pytest.raises(JsonRpcException):
            await editor.execute("trust", "people.py")
        assert load_settings(project.root).problems
        editor.answer = "Approve"
        await editor.execute("trust", "people.py")
        assert not load_settings(project.root).problems
        assert all("python = './theirs'" in it.message and "hunter2" not in it.message for it in editor.questions)
        assert len(editor.questions) == 2
        editor.take_warnings()


async def test_memories_can_be_queried(project):
    project.commit("Add people", {"people.py": CODE})
    async with editing(project) as editor:
        await editor.execute("remember", "people.py", text="Adults are 18", tags=["Law"])
        await editor.execute("remember", "people.py", text="Ages are whole years")
        rows = await editor.execute("query", "people.py", select=["title"], where="tags CONTAINS 'law'")
        assert rows == [{"title": "Adults are 18"}]


async def test_a_patch_that_is_not_verified_can_be_verified_or_applied_anyway(project, monkeypatch):
    test = "from shop import f\ndef test_it():\n    assert f() == 'ba'\n"
    project.commit("Start", {"shop.py": "def f():\n    return 'ab'\n", "test_it.py": test})
    reply = {"claims": [], "summary": "Reverse it", "edits": [{"path": "shop.py", "old": "'ab'", "new": "'ab'[::-1]"}]}
    project.run("allow", "--altered")
    with scripted_model(reply) as (url, _):
        monkeypatch.setenv("BACKSTORY_MODEL", "scripted")
        monkeypatch.setenv("BACKSTORY_BASE_URL", url)
        async with editing(project) as editor:
            editor.answer = "Don't run"
            explained = await editor.execute("explainRootCause", "test_it.py", "test_it", budget=600)
            assert (explained["patch"]["verified"], explained["can_verify"]) == (False, True)
            assert not re.search(r" --(?!git)[a-z]|`backstory ", (await editor.shown()).read_text(encoding="utf-8"))
            with pytest.raises(JsonRpcException, match="no verified patch"):
                await editor.execute("applyPatch", "shop.py")
            await editor.execute("applyPatch", "shop.py", unverified=True)
            assert "[::-1]" in project.read("shop.py")
            await editor.execute("undo", "shop.py")
            editor.answer = "Run"
            assert (await editor.execute("explainAgain", "shop.py"))["patch"]["verified"]
