"""Why a line is the way it is: in the terminal, in Python, for an agent, and what a hover chooses to say."""

import pytest

from backstory import BackstoryError, Workspace
from guarded_project import ENTRY, KEYED, REASON, TEST, guard
from hovering import hover_at
from mcp_agent import connected


def hover(project, place):
    with Workspace(project.root) as workspace:
        return hover_at(workspace, place)


def edit(project, message, old, new):
    project.replace("pay.py", old, new)
    return project.commit(message)


def test_the_json_has_the_statement_beside_the_symbol(project):
    fix = guard(project)
    why = project.json("why", "pay.py:3")
    statement = why["statement"]
    assert (statement["line"], statement["end_line"]) == (3, 3)
    assert statement["introduced"] == project.git("rev-parse", "HEAD^")
    lead = statement["history"][0]
    assert (lead["commit"], lead["tests"], lead["standing"]) == (fix, [TEST], "stands")
    assert {"text": REASON, "source": "message", "path": None, "line": None} in lead["reasons"]
    assert {"text": ENTRY, "source": "changelog", "path": "CHANGELOG.md", "line": 5} in lead["reasons"]
    assert project.json("why", "pay.py::charge") == why | {"statement": None}


def test_several_lines_have_the_place_that_holds_them_all(project):
    fix = guard(project)
    project.commit("Add refunds", {"pay.py": project.read("pay.py") + "\n\ndef refund(receipt):\n    receipt.undo()\n"})
    with Workspace(project.root) as workspace:
        within, across = workspace.why("pay.py:2-3"), workspace.why("pay.py:3-8")
        assert (within.statement.line, within.statement.end_line, within.statement.history[0].commit) == (2, 3, fix)
        assert within.history == workspace.why("pay.py::charge").history
        assert across.history == workspace.why("pay.py").history
        assert workspace.why("pay.py:3:9").statement == workspace.why("pay.py:3").statement
        assert workspace.why("tests:3").statement is None
        for place, cause in {"pay.py:3-2": "before", "pay.py:3-99": "line 99", "CHANGELOG.md:99": "line 99"}.items():
            with pytest.raises(BackstoryError, match=cause):
                workspace.why(place)


def test_the_terminal_is_short_unless_all_is_asked_for(project):
    guard(project)
    for cents in range(6):
        edit(project, f"Fix rounding of {cents} cents in the total", "order.total(", f"order.total({cents}, ")
    short, whole = (project.run("why", "pay.py:3", *flags).stdout for flags in ([], ["--all"]))
    assert short.startswith("Why this line · ")
    assert TEST in short
    assert short.count("Fix rounding") == 1
    assert short.endswith("6 more: add `--all`.\n")
    assert whole.count("Fix rounding") == 6
    assert all(part in whole for part in (REASON, ENTRY, "CHANGELOG.md:5", "Add payments"))


def test_a_line_with_no_story_has_no_hover_but_the_terminal_names_its_commit(project):
    guard(project)
    assert hover(project, "pay.py:2") is None
    assert "Add payments" in project.run("why", "pay.py:2").stdout.partition("\n")[0]
    project.replace("pay.py", "    return receipt", "    audit.note('unheard of')\n    return receipt")
    assert project.run("why", "pay.py:4").stdout.startswith("No commit tells of this line.")


@pytest.mark.parametrize("subject", ["wip", "Add logging", "Refactor the receipts", "Please mypy", "Update pay.py"])
def test_a_commit_that_says_nothing_gives_no_hover(project, subject):
    guard(project)
    edit(project, subject, "    return receipt", "    log.info(receipt)\n    return receipt")
    assert hover(project, "pay.py:4") is None


def test_a_subject_that_is_the_reason_is_said_once(project):
    guard(project)
    subject = "Round the total down, because the bank refuses fractions"
    commit = edit(project, subject, "order.total()", "int(order.total())")
    head, rest = hover(project, "pay.py:2").split("  \n")
    assert head == f"**Why this line** · {subject}"
    assert "Round" not in rest
    assert rest.endswith(f"`{commit[:8]}`")


def test_a_revert_is_told_as_tried_and_taken_back(project):
    guard(project)
    tried = edit(project, "Treat a timeout as paid", "return receipt", "return receipt or Paid()")
    message = f'Revert "Treat a timeout as paid"\n\nThis reverts commit {tried}.\n\nOrders were shipped unpaid.'
    edit(project, message, "return receipt or Paid()", "return receipt")
    text = hover(project, "pay.py::charge")
    assert "**Tried and taken back** · Treat a timeout as paid: Orders were shipped unpaid." in text
    assert tried[:8] not in text
    assert "Orders were shipped unpaid." in hover(project, "pay.py:4")


def test_a_security_fix_that_stands_comes_first(project):
    guard(project)
    project.replace("CHANGELOG.md", "## 1.1", "## 1.2\n\n- Card numbers could reach the log (CVE-2025-0000).\n\n## 1.1")
    masked = edit(project, "Mask it", "return receipt", "return receipt.masked()")
    edit(project, "Fix a crash\n\nIt failed because an order may be empty.", "order.total()", "order.total(default=0)")
    with Workspace(project.root) as workspace:
        assert workspace.why("pay.py::charge").history[0].commit == masked
    assert hover(project, "pay.py::charge").startswith("**Security** · Card numbers could reach the log")
    assert hover(project, "pay.py::charge").count("CVE-2025-0000") == 1


def test_a_rewrite_that_also_helps_security_is_not_the_reason_for_each_of_its_lines(project):
    project.commit("Start", {"pay.py": "def charge(order):\n    return order\n", "CHANGELOG.md": "# Changes\n"})
    steps = "".join(f"    order.step_{number}()\n" for number in range(40))
    entry = "# Changes\n\n- Cookies hold JSON, to limit what an attacker can do with a leaked key.\n"
    project.commit(
        "Switch the library", {"pay.py": f"def charge(order):\n{steps}    return order\n", "CHANGELOG.md": entry}
    )
    assert not hover(project, "pay.py:9")


def test_a_security_fix_with_a_mute_message_is_named_as_one(project):
    guard(project)
    edit(project, "Merge commit from fork", "return receipt", "return receipt.masked()")
    assert hover(project, "pay.py:4").startswith("**Why this line** · A security fix")
    assert "Merge commit" not in hover(project, "pay.py::charge")


def test_an_import_that_came_with_a_fix_is_silent(project):
    guard(project)
    text = "import math\n" + project.read("pay.py").replace("order.total()", "math.floor(order.total())")
    project.commit("Fix fractions, which the bank refuses", {"pay.py": text})
    assert hover(project, "pay.py:1") is None
    assert hover(project, "pay.py") is None  # As on the module's name, where another file imports it.
    assert "the bank refuses" in hover(project, "pay.py:3")


def test_a_class_leaves_the_fixes_of_its_methods_to_them(project):
    project.commit("Start", {"pay.py": "class Till:\n    def ring(self, order):\n        return total(order)\n"})
    for number, fault in enumerate(("empty orders crash", "refunds count twice", "vouchers are lost")):
        edit(project, f"Fix that {fault} at midnight", "total(", f"total({number}, ")
    edit(project, "Stop a Till from leaking its drawer", "class Till:", "class Till(Closing):")
    assert "leaking its drawer" in hover(project, "pay.py::Till")
    assert "midnight" not in hover(project, "pay.py::Till")
    assert "midnight" in hover(project, "pay.py::Till.ring")


def test_a_commit_whose_code_is_gone_is_marked_and_left_out_of_the_hover(project):
    guard(project)
    edit(project, "Use the new till", f"receipt = {KEYED}", "receipt = Till.open().ring_up()")
    assert "Fix lost idempotency" not in (hover(project, "pay.py::charge") or "")
    [line] = [it for it in project.run("why", "pay.py::charge", "--all").stdout.split("\n") if "idempotency" in it]
    assert line.endswith("its code is gone")


async def test_an_agent_gets_the_statement_and_pages_through_the_commits(project):
    fix = guard(project)
    for cents in range(10):
        edit(project, f"Fix rounding of {cents} cents", "order.total(", f"order.total({cents}, ")
    async with connected(project) as agent:
        first = await agent.call("why", place="pay.py:3-3")
        second = await agent.call("why", place="pay.py:3", offset=first["next_offset"])
    lead = first["statement"]["history"][0]
    assert (lead["commit"], lead["tests"], lead["standing"]) == (fix[:10], [TEST], "stands")
    assert {REASON, ENTRY} <= {reason["text"] for reason in lead["reasons"]}
    assert second["next_offset"] is None
    paged = [each["commit"] for each in first["history"] + second["history"]]
    assert paged == [each["commit"][:10] for each in project.json("why", "pay.py::charge")["history"]]


async def test_an_agent_hears_nothing_of_a_hidden_changelog_or_test(project):
    guard(project)
    project.commit("Hide them", {".backstory/config.toml": 'exclude = ["CHANGELOG.md", "tests/"]\n'})
    async with connected(project) as agent:
        told = str(await agent.call("why", place="pay.py:3"))
        assert "no tool tells" in await agent.refused("why", place="CHANGELOG.md:1-5")
    assert REASON in told
    assert not any(part in told for part in ("timed out", "CHANGELOG", "test_retry"))


async def test_no_way_of_numbering_lines_shows_an_agent_a_hidden_file(project):
    files = {".backstory/config.toml": 'exclude = ["keys.py"]\n', "keys.py": "SIGNING = 1\n", ".env": "A=1\n"}
    project.commit("Add keys", files)
    async with connected(project) as agent:
        for place in ("keys.py:1", "keys.py:1:1-1", "keys.py:1:1:1", ".env:1:1-1"):
            assert "no tool tells" in await agent.refused("why", place=place)


@pytest.mark.parametrize("description", ["", REASON])
def test_the_subjects_that_a_merge_lists_are_no_reason(project, description):
    guard(project)
    project.git("switch", "-qc", "topic")
    project.commit("Rotate the key because it leaked to a partner", {"notes.txt": "KEY=2\n"})
    edit(project, "wip", "order.total()", "order.total(cents=True)")
    project.git("switch", "-q", "main")
    project.git("merge", "-q", "--no-ff", "--log", "topic", "-m", f"Merge branch 'topic'\n\n{description}")
    (wip,) = (it for it in project.json("why", "pay.py:2")["statement"]["history"] if it["subject"] == "wip")
    assert [reason["text"].rstrip(".") for reason in wip["reasons"]] == ([REASON.rstrip(".")] if description else [])


@pytest.mark.parametrize(("file", "is_quoted"), [(".env", False), ("notes.txt", True)])
async def test_a_merge_that_brought_in_a_secret_file_is_not_quoted(project, file, is_quoted):
    guard(project)
    project.git("switch", "-qc", "topic")
    project.commit("Rotate the key", {file: "KEY=2\n"})
    edit(project, "wip", "order.total()", "order.total(cents=True)")
    project.git("switch", "-q", "main")
    message = "Merge pull request #7 from ann/topic\n\nRotate the key because it leaked to a partner"
    project.git("merge", "-q", "--no-ff", "topic", "-m", message)
    async with connected(project) as agent:
        told = str(await agent.call("why", place="pay.py:2"))
    assert ("leaked to a partner" in told, "wip" in told) == (is_quoted, True)
