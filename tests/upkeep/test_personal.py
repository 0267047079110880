"""Quality, working memory, short-term notes, the diary and the profile."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from pathlib import Path

import pytest
import time_machine
from filelock import FileLock

from backstory import BackstoryError, Workspace
from backstory.code.symbols import Place
from backstory.live.hovers import Hovers
from backstory.memory.recall import weight
from backstory.memory.record import Source
from backstory.memory.writer import NewMemory
from backstory.upkeep import events
from backstory.why.links import Links
from backstory.why.wording import Hovered
from internals import project_of

CHARGE = "shop.py::charge"
SHOP = '''
    def charge(total):
        """Charge the card for an order."""
        return total


    def checkout(total):
        return charge(total)
'''
QUESTION = "Who calls `charge`?"


@pytest.fixture
def clock():
    with time_machine.travel(datetime(2026, 3, 2, 12).astimezone()) as traveller:
        yield traveller


@pytest.fixture
def ws(project, clock):
    project.commit("Start", {"shop.py": SHOP})
    with Workspace(project.root) as workspace:
        yield workspace


def found(ws, title, type="pattern"):
    finding = NewMemory(title, type, title, "", [Place.parse(CHARGE)], Source.LEARN, 0.8)
    return project_of(ws).writer.record(finding).id


def hover(ws):
    project = project_of(ws)
    project.locate_memories()
    hovers = Hovers(project)
    return hovers.text(Hovered(hovers.story(Place.parse(CHARGE))), Links()) or ""


def private(ws):
    return project_of(ws, refresh=False).folders.state / "personal"


def test_a_weight_fades_more_slowly_when_confirmed_and_never_to_nothing():
    assert [weight(0.8, 0, 0), weight(0.8, 30, 0), weight(0.8, 60, 3), weight(1, 9999, 0)] == [0.8, 0.4, 0.4, 0.3]


def test_a_confirmed_lesson_outranks_a_newer_unconfirmed_one(ws, clock):
    old = ws.remember("Retry the gateway once", at=CHARGE, type="lesson").id
    clock.shift(timedelta(days=60))
    ws.remember("Log the gateway's reply", at=CHARGE, type="lesson")
    assert hover(ws).index("Log the") < hover(ws).index("Retry the")
    ws.confirm(old)
    ws.confirm(old)
    assert hover(ws).index("Retry the") < hover(ws).index("Log the")


def test_use_breaks_a_tie_and_a_hover_writes_nothing(ws):
    first, second = found(ws, "Alpha"), found(ws, "Beta")
    assert hover(ws).index("Alpha") < hover(ws).index("Beta")
    assert not private(ws).exists()
    project_of(ws, refresh=False).activity.used([second])
    assert hover(ws).index("Beta") < hover(ws).index("Alpha")
    with Workspace(ws.root) as other:
        assert project_of(other).activity.last_used(first).date() == datetime.now().date()


@pytest.mark.parametrize("show", [hover, lambda ws: ws.why(CHARGE)], ids=["hover", "why"])
def test_only_showing_a_memory_counts_as_using_it(ws, project, clock, show):
    id, activity = ws.remember("Amounts are never floats", at=CHARGE, type="decision").id, project_of(ws).activity
    for number in range(5):
        project.commit(f"Fix the total, take {number}", {"shop.py": SHOP.replace("return total", f"return {number}")})
    ws.audit()
    ws.plan(CHARGE)
    assert activity.last_used(id) is None
    show(ws)
    first = activity.last_used(id)
    clock.shift(timedelta(days=2))
    ws.audit()
    assert activity.last_used(id) == first
    show(ws)
    assert (activity.last_used(id) - first).days == 2


def test_archiving_patterns_hides_them_but_never_a_persons_own(ws):
    found(ws, "Totals are in cents")
    for number in range(3):
        assert "Totals are in cents" in hover(ws)
        unwanted = found(ws, f"Noise {number}")
        ws.archive(unwanted)
        ws.archive(unwanted)
    assert hover(ws) == "1 memory hidden by your profile"
    ws.remember("Amounts are never floats", at=CHARGE, type="pattern")
    assert "never floats" in hover(ws)
    ws.archive(unwanted, undo=True)
    assert "Totals are in cents" in hover(ws)


def test_a_hand_edit_of_the_profile_holds_until_it_is_reset(ws):
    found(ws, "Totals are in cents")
    file = Path(ws.profile().report)
    file.write_text("My own words.\n- Pattern: never\n", encoding="utf-8")
    assert "cents" not in hover(ws)
    ws.confirm(found(ws, "Another"))
    assert file.read_text(encoding="utf-8") == "My own words.\n- pattern: never, accepted 1, dismissed 0\n"
    assert ws.profile(reset=True).preferences == ()
    assert "cents" in hover(ws)


def test_a_broken_profile_is_named_and_left_alone(ws, project):
    file = Path(ws.profile().report)
    file.write_text("- lesson: never\n- pattern: sometimes\n", encoding="utf-8")
    ws.archive(found(ws, "Noise"))
    assert file.read_text(encoding="utf-8") == "- lesson: never\n- pattern: sometimes\n"
    done = project.run("profile")
    assert done.returncode == 0
    assert "hidden, as you set" in done.stdout
    assert 'profile.md:2: "- pattern: sometimes" should read like' in done.stderr


def test_a_full_working_memory_keeps_its_best_fifth(ws):
    activity = project_of(ws).activity
    ws.remember("Amounts are never floats")
    for number in range(49):
        activity.record("search", f"word {number}")
    assert len(activity.recent()) == 50
    activity.record("search", "one more")
    texts = [each.text for each in activity.recent()]
    assert texts == ["Amounts are never floats", *(f"word {number}" for number in range(40, 49)), "one more"]


def test_a_question_that_keeps_coming_is_proposed_unless_the_profile_says_no(ws, project):
    def proposals():
        return [row["id"] for row in ws.query("id", where="type = 'insight'")]

    ws.learn(QUESTION)
    ws.learn(QUESTION.lower())
    assert all(ws.ask("What does it do?").confidence >= 0.7 for _ in range(3))
    assert proposals() == []
    for number in range(50):
        project_of(ws, refresh=False).activity.record("patch", f"patch {number}")
    assert all(each.act == "patch" for each in project_of(ws, refresh=False).activity.recent())
    Path(ws.profile().report).write_text("- insight: never\n", encoding="utf-8")
    ws.learn(QUESTION)
    assert proposals() == []
    ws.profile(reset=True)
    ws.learn(QUESTION)
    [proposed] = map(ws.show, proposals())
    assert proposed.draft
    assert "`checkout`" in proposed.body
    assert project.status() == ""


def test_a_short_note_is_archived_after_a_week_unless_kept(ws, project, clock):
    note = ws.remember("The gateway is down", at=CHARGE, short=True).id
    assert not ws.remember("the gateway is down", at=CHARGE, short=True).new
    assert "*draft* · *until 2026-03-09*" in hover(ws)
    assert project.status() == ""
    kept = ws.keep(ws.remember("Cards expire", at=CHARGE, short=True).id)
    assert "expires:" not in project.read(kept.path)
    clock.shift(timedelta(days=6))
    assert "gateway" in hover(ws)
    clock.shift(timedelta(days=1, minutes=1))
    assert "gateway" not in hover(ws)
    file = ws.root / ws.show(note).path
    written = file.read_bytes()
    ws.why(CHARGE)
    assert (ws.show(note).status, file.read_bytes()) == ("archived", written)
    assert [memory.id for memory in project_of(ws).store.archive_expired_notes()] == [note]
    assert b"status: archived" in file.read_bytes()
    assert (ws.show(note).status, ws.show(kept.id).status) == ("archived", "active")
    ws.archive(note, undo=True)
    assert "gateway" in hover(ws)


def test_the_diary_keeps_hand_edits_and_carries_what_is_open(ws, project, clock):
    assert ws.diary().report == ""
    project.write(
        {"crash.log": 'Traceback (most recent call last):\n  File "shop.py", line 3, in charge\nKeyError: 1\n'}
    )
    ws.explain(log="crash.log")
    page = Path(ws.diary().report)
    page.write_text(page.read_text(encoding="utf-8") + "\nAsk the bank.\n", encoding="utf-8")
    ws.remember("Amounts are never floats", at=CHARGE)
    text = ws.diary().text
    assert f"## Learned\n\n- Insight: Amounts are never floats (`{CHARGE}`)\n\n## Left open\n\n- [ ] Failure" in text
    assert text.endswith("\nAsk the bank.\n")
    clock.shift(timedelta(days=1))
    assert (ws.diary().report, len(ws.diary().still_open)) == ("", 1)
    page.write_text(text.replace("[ ]", "[x]"), encoding="utf-8")
    assert ws.diary().still_open == ()
    page.write_bytes(b"\x80")
    with pytest.raises(BackstoryError, match="cannot be read as UTF-8"):
        ws.diary("yesterday")
    with pytest.raises(BackstoryError, match="not a day"):
        ws.diary("Tuesday", reset=True)
    assert ws.diary("yesterday", reset=True).text == ""


def test_a_patch_closes_its_failure_in_the_diary(ws):
    events.explained(project_of(ws), "test_one", [Place.parse(CHARGE)], [], "Round the total")
    events.explained(project_of(ws), "test_two", [Place.parse(CHARGE)], [], "")
    events.patched(project_of(ws), "Round the total", ["shop.py"])
    for part in ("## Fixed\n\n- `shop.py`: Round the total", "- [x] Failure: test_one", "- [ ] Failure: test_two"):
        assert part in ws.diary().text


def test_secrets_reach_no_private_file(ws, project):
    secret = "ghp_" + "a1B2c3D4e5" * 4
    ws.remember(f"The bot's token is {secret}")
    assert project.run("remember", "--short", f"Rotate {secret} today").returncode == 0
    files = [file for file in project_of(ws, refresh=False).folders.state.rglob("*") if file.is_file()]
    assert {"working.json", "2026-03-02.md"} <= {file.name for file in files}
    assert not [file for file in files if secret[:12] in file.name + file.read_text(encoding="utf-8")]


def test_recording_never_fails_a_command(ws):
    private(ws).write_text("in the way", encoding="utf-8")
    ws.archive(found(ws, "Noise"))
    private(ws).unlink()
    private(ws).mkdir()
    (private(ws) / "working.json").write_text(json.dumps({"recent": [1]}), encoding="utf-8")
    with FileLock(private(ws) / "personal.lock"):
        assert ws.remember("While another holds the lock").new
    ws.remember("Afterwards")
    assert [each.text for each in project_of(ws, refresh=False).activity.recent()] == ["Afterwards"]


def test_four_at_once_lose_no_count(ws, monkeypatch):
    monkeypatch.setattr("backstory.memory.activity._PATIENCE_SECONDS", 60)

    def dismiss(_):
        with Workspace(ws.root) as own:
            for _ in range(5):
                project_of(own, refresh=False).user.dismissed("agenda")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(dismiss, range(4)))
    assert [(each.kind, each.dismissed) for each in ws.profile().preferences] == [("agenda", 20)]
