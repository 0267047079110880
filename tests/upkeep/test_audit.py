"""The audit, its patches, and upkeep while idle."""

import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import time_machine

from backstory import BackstoryError, Workspace
from backstory.runner.consent import ConsentLevel, grant
from backstory.system.jobs import Job
from backstory.upkeep.state import turn_lock
from backstory.upkeep.tasks import run_due_tasks
from internals import project_of, with_job
from lsp_editor import editing, eventually, unsaved_is_known
from upkeep_project import SHOP, memory, statuses

FAULTY = "def {name}(headers):\n    return headers.get('Content-Type').lower()\n"
SOUND = FAULTY.replace("'Content-Type'", "'Content-Type', ''")
TESTS = """
    import pytest
    import relied, tested, untested

    def test_tested():
        assert tested.kind({"Content-Type": "A"}) == "a"

    def test_relied():
        with pytest.raises(AttributeError):
            relied.kind({})
"""


@pytest.fixture
def ws(project, tmp_path, monkeypatch):
    """A bug was fixed in one file, and is in three more: one tested, one only imported, one relied on."""
    monkeypatch.setenv("BACKSTORY_PYTHON", sys.executable)
    project.commit("Start", {"web.py": FAULTY.format(name="media")})
    frame = f'  File "{project.root}/web.py", line 2, in media\n{FAULTY.splitlines()[1]}\n'
    error = "AttributeError: 'NoneType' object has no attribute 'lower'"
    (tmp_path / "log").write_text(f"Traceback (most recent call last):\n{frame}{error}\n")
    with Workspace(project.root) as opened:
        opened.explain(log=tmp_path / "log")
        project.commit("Fix a missing header", {"web.py": SOUND.format(name="media")})
        others = {f"{name}.py": FAULTY.format(name="kind") for name in ("relied", "tested", "untested")}
        project.commit("Add more", {**others, "test_all.py": TESTS})
        yield opened


def test_patches_wait_for_a_decision(ws, project):
    project.write({".backstory/config.toml": "auto_apply = true\nupkeep_runs_tests = true\n"})
    health = ws.upkeep()
    assert [change.action for change in health.changes if change.action != "link"] == []
    waiting = {patch.path: patch for patch in ws.queue().items}
    assert [patch.verified for patch in waiting.values()] == [False] * 3
    assert "media" in Path(ws.diary().report).read_text().partition("Fixed")[2]
    assert "Known bugs that are back" in Path(health.report).read_text()
    assert "+    return headers.get('Content-Type', '').lower()" in project.run("queue").stdout

    project.write({"relied.py": "# Edited\n" + project.read("relied.py")})
    with pytest.raises(BackstoryError, match="has changed since"):
        ws.queue(approve=waiting["relied.py"].id)
    ws.queue(reject=waiting["untested.py"].id)
    ws.queue(approve=waiting["tested.py"].id)
    assert project.read("tested.py") == SOUND.format(name="kind")
    assert [patch.path for patch in ws.audit().queued] == ["relied.py"]
    with pytest.raises(BackstoryError, match="No patch"):
        ws.queue(approve="nothing")
    assert not project_of(ws).settings.auto_apply


def test_the_quick_fix_of_an_edited_rule_is_shown_before_it_runs_or_applies_itself(ws, project, monkeypatch):
    monkeypatch.setenv("BACKSTORY_AUTO_APPLY", "true")
    project.commit("Keep one", {name: SOUND.format(name="kind") for name in ("relied.py", "untested.py")})
    ws.warnings()
    [fix] = ws.query("id", where="type = 'fix'")
    file = ws.keep(fix["id"]).path
    project.replace(file, "- headers.get('Content-Type', '')", "- headers.get('Content-Type', 'planted')")
    [waiting] = ws.audit(yes=True).queued
    assert ("planted" in waiting.diff, waiting.verified) == (True, False)
    assert "planted" not in project.read("tested.py")

    questions = []
    assert (
        with_job(ws, Job(on_question=lambda question, _: questions.append(question) or "Run")).audit(yes=True).applied
    )
    assert ["planted" in question for question in questions] == [True]


def test_an_idle_audit_runs_nothing_even_with_standing_consent(ws, project, monkeypatch):
    for name in ("HEALTH", "CONSOLIDATE"):
        monkeypatch.setenv(f"BACKSTORY_{name}_MINUTES", "0")
    monkeypatch.setenv("BACKSTORY_AUTO_APPLY", "true")
    grant(project.root, ConsentLevel.ALTERED_CODE)
    with time_machine.travel(datetime.now(UTC) - timedelta(days=1)):
        run_due_tasks(project_of(ws), Job())
    run_due_tasks(project_of(ws), Job())
    assert ["no test was run" in patch.caveat for patch in ws.queue().items] == [True] * 3
    assert project.status() == ""


def test_an_idle_audit_runs_the_tests_when_the_user_has_allowed_it(ws, project, monkeypatch):
    for name in ("HEALTH", "CONSOLIDATE", "REFLECT"):
        monkeypatch.setenv(f"BACKSTORY_{name}_MINUTES", "0")
    monkeypatch.setenv("BACKSTORY_UPKEEP_RUNS_TESTS", "true")
    project.commit("Keep one", {name: SOUND.format(name="kind") for name in ("relied.py", "untested.py")})
    with time_machine.travel(datetime.now(UTC) - timedelta(days=1)):
        run_due_tasks(project_of(ws), Job())
    run_due_tasks(project_of(ws), Job())
    assert ([(patch.path, patch.verified) for patch in ws.queue().items], project.status()) == (
        [("tested.py", True)],
        "",
    )


async def test_only_a_verified_patch_applies_itself_and_not_when_unsaved_or_undone(ws, project, monkeypatch):
    monkeypatch.setenv("BACKSTORY_AUTO_APPLY", "true")
    async with editing(project) as editor:
        editor.open("tested.py")
        editor.type("tested.py", "def kind", "\ndef kind")
        await unsaved_is_known()
        found = ws.audit(yes=True)
    assert found.applied == ()
    assert {patch.path: patch.verified for patch in found.queued} == {"tested.py": True, "untested.py": False}
    assert "no passing test executes it" in found.queued[1].caveat
    assert [(patch.path, "test_relied" in patch.caveat) for patch in found.refuted] == [("relied.py", True)]

    for patch in (found.queued[1], found.refuted[0]):  # It spares verifying them again.
        ws.dismiss(patch.id)
    with monkeypatch.context() as stricter:
        stricter.setattr("backstory.upkeep.queue._MOST_LINES_UNASKED", 1)  # One line out and one in is two.
        assert ws.audit().applied == ()
    assert [patch.path for patch in ws.audit().applied] == ["tested.py"]
    assert project.read("tested.py") == SOUND.format(name="kind")
    ws.undo()
    again = ws.audit(yes=True)
    assert (again.applied, [patch.verified for patch in again.queued]) == ((), [True])
    assert project.status() == ""


def test_the_audit_lists_stale_memories_and_often_fixed_code_without_one(project):
    project.commit("Start", {"shop.py": SHOP})
    with Workspace(project.root) as ws:
        for number, subject in enumerate(("Fix the amount", 'Revert "Fix the amount"', "Fix the amount of gifts"), 1):
            project.replace("shop.py", f"pay({number})", f"pay({number + 1})")
            project.commit(subject)
        assert ws.audit().findings == ()
        project.replace("shop.py", "pay(4)", "pay(5)")
        project.commit("Fix the amount of refunds")
        assert [(it.kind, it.symbol) for it in ws.audit().findings] == [("unexplained", "charge")]
        ws.remember("The amount is in cents", at="shop.py::charge")
        assert ws.audit().findings == ()
        project.replace("shop.py", "pay(5)", "pay(5, 6)")
        assert [(it.kind, it.symbol) for it in ws.audit().findings] == [("stale", "charge")]


def test_the_schedule_outlives_a_process_and_waits_for_a_change(project, monkeypatch):
    project.commit("Start", {"shop.py": SHOP, **memory("one", "It pays."), **memory("two", "It pays.")})
    monkeypatch.setenv("BACKSTORY_HEALTH_MINUTES", "0")
    told = []

    def idle():
        with Workspace(project.root) as ws:
            return run_due_tasks(project_of(ws), Job(announce=told.append))

    with time_machine.travel(datetime(2030, 1, 1, tzinfo=UTC), tick=False) as clock, Workspace(project.root) as ws:
        assert idle() == 3 * 60
        clock.shift(timedelta(hours=1))
        assert idle() == 5 * 3600
        clock.shift(timedelta(days=1))
        with turn_lock(project_of(ws, refresh=False)):
            assert (idle(), told) == (60, [])
        assert idle() is None
        assert ["would tidy 1 of the memories" in message for message in told] == [True]
        assert project.status() == ""

        for file in project_of(ws, refresh=False).folders.state.glob("upkeep/*.json"):
            file.write_text("[damaged")
        assert idle() == 3 * 60


async def test_an_idle_server_tidies_when_the_user_has_allowed_it(project, monkeypatch):
    project.commit("Start", {"shop.py": SHOP, **memory("one", "It pays."), **memory("two", "It pays.")})
    monkeypatch.setenv("BACKSTORY_UPKEEP_WRITES", "true")
    with Workspace(project.root) as ws:
        with time_machine.travel(datetime.now(UTC) - timedelta(days=2)):
            run_due_tasks(project_of(ws), Job())
        async with editing(project):
            await eventually(project.status, "the server to merge the two")
        assert statuses(ws) == {"one": "active", "two": "archived"}
