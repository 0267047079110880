"""The reason for a commit, from its message, its merge, the changelog, its tests and lost comments."""

import pytest

from backstory import Workspace
from hovering import hover_at

BEFORE = "def retries(kind):\n    return 3\n"
AFTER = "def retries(kind):\n    if kind == 'card':\n        return 1\n    return 3\n"
WHY = "The acquirer forgets the key after one retry, so a second retry bills twice."
TEST = """
def test_a_card_is_tried_once():
    gateway = FakeGateway(failures=2)
    outcome = charge(gateway, kind="card", amount=500)
    assert gateway.attempts == 1 and outcome.declined
"""


@pytest.fixture
def shop(project):
    project.commit("Initial commit", {"pay.py": BEFORE})
    return project


def entry(project, commit, place="pay.py:2"):
    with Workspace(project.root) as workspace:
        why = workspace.why(place)
    return next(each for each in (why.statement or why).history if each.commit == commit)


def reasons(project, commit, place="pay.py:2"):
    return [(each.source, each.text, each.path, each.line) for each in entry(project, commit, place).reasons]


def hover(project, place="pay.py:2"):
    with Workspace(project.root) as workspace:
        return hover_at(workspace, place) or ""


def merge(project, message, *commits):
    project.git("switch", "-qc", "topic")
    ids = [project.commit(subject, files) for subject, files in commits]
    project.git("switch", "-q", "main")
    project.git("merge", "-q", "--no-ff", "topic", "-m", message)
    return ids[0]


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (f"<!--\nPlease say what this does\n\nand why it is good.\n-->\n## Why\n\n{WHY}\n\n- [x] I ran the tests", WHY),
        (f"## Type of change\n\nA fix that cannot break anything\n\n## Motivation\n{WHY}", WHY),
        (f"Summary: {WHY}\n\nTest Plan: It failed before, because it was wrong.\n\nReviewed By: someone", WHY),
        (f"This looks at the kind of the payment first.\n\n{WHY}\nFixes #77", WHY),
        (f"{WHY} Here is what the log shows:\n\n```\none\ntwo\nthree\n```", WHY),
        (
            "Cards went wrong in two ways:\n\n- double bills\n- late refunds",
            "Cards went wrong in two ways: double bills; late refunds",
        ),
        ("Mega thanks to the acquirer for the original patch.", ""),
        ("Also shuffle comments around to be more local.", ""),
        ("The traceback looks like this:\n\n    one\n    two\n    three", ""),
        ("git-svn-id: https://svn.example.com/trunk@12 13f79535\nChange-Id: I0123\nCloses #7, #8", ""),
        ("<details>\n\nA bot has written this long summary.\n\n</details>\n\nThanks to all who helped out.", ""),
        (f"* Retry cards once\n\n{WHY}\n\n* Please mypy\n\nIt failed because of a wrong stub.", WHY),
    ],
)
def test_a_message_gives_its_real_reason_or_none(shop, body, reason):
    fix = shop.commit(f"Retry cards once\n\n{body}", {"pay.py": AFTER})
    assert entry(shop, fix).reason == reason


def test_the_telling_bullet_speaks_for_a_fix_from_a_private_fork(shop):
    message = (
        "Merge commit from fork\n\n* Add a failing test for it\n\n* Stop replaying card charges\n\n* Run pre-commit"
    )
    fix = shop.commit(message, {"pay.py": AFTER})
    assert reasons(shop, fix) == [("message", "Stop replaying card charges", None, None)]
    assert "Security" in hover(shop)


@pytest.mark.parametrize(
    ("message", "reference"),
    [
        (f"Merge branch 'topic' into 'main'\n\nRetry cards once\n\n{WHY}\n\nSee merge request acme/pay!41", "!41"),
        (f"Retry cards once (#41)\n\n{WHY}", "#41"),
        (f"Merge pull request #41 from ann/topic\n\n{WHY}", "#41"),
        (f"Merged PR 41: Retry cards once\n\n{WHY}\n\nRelated work items: #900", "PR 41"),
        (f"Merged in topic (pull request #41)\n\nRetry cards once\n\n{WHY}\n\nApproved-by: Bo", "PR 41"),
    ],
)
def test_the_merge_gives_the_reason_that_its_commits_lack(shop, message, reference):
    fix = merge(shop, message, ("wip", {"pay.py": AFTER}))
    assert reasons(shop, fix)[0][:2] == ("merge", WHY)
    assert "bills twice" in hover(shop)
    assert reference in hover(shop)


@pytest.mark.parametrize(
    ("subject", "others"),
    [
        ("Merge branch 'release/2.0'", 0),
        ("Merge branch 'main' into topic", 0),
        ("Merge pull request #9 from a/big", 41),
    ],
)
def test_a_merge_of_much_else_is_not_quoted(shop, subject, others):
    rest = {f"notes/{number}.txt": "" for number in range(others)}
    fix = merge(shop, f"{subject}\n\nThe export failed because of a leak.", ("wip", {"pay.py": AFTER}), ("More", rest))
    assert reasons(shop, fix) == []


@pytest.mark.parametrize(
    ("path", "text", "line"),
    [
        ("CHANGELOG.md", f"# 2.0\n\n- Faster exports (#410)\n- {WHY} [#41](https://x.example/a/b/pull/41)\n", 4),
        (
            "docs/release-notes.md",
            f"## 2.0\n* {WHY} by [@ann](https://x.example) in https://x.example/a/b/pull/41\n",
            2,
        ),
        ("CHANGES.rst", f"2.0\n---\n\n-   {WHY[:30]}{WHY[30:].replace(' ', chr(10) + '    ', 1)}\n    :pr:`41`\n", 4),
        ("NEWS", f"2.0\n===\n\n* fix issue41: {WHY} Thanks Ann.\n\n* Undo the slowness introduced in #41.\n", 4),
        ("src/changes/changes.xml", f'<release>\n<action type="fix" issue="#41">{WHY}</action>\n</release>\n', 2),
        ("changelog/41.bugfix.rst", f"{WHY}\n", 1),
    ],
)
def test_a_later_release_note_is_tied_by_its_number(shop, path, text, line):
    fix = shop.commit("Retry cards once (#41)", {"pay.py": AFTER})
    shop.commit("Release 2.0", {path: text})
    assert reasons(shop, fix) == [("changelog", WHY, path, line)]


def test_another_packages_changelog_and_another_trackers_number_are_not_quoted(shop):
    fix = shop.commit("Retry cards once (#41)", {"pay.py": AFTER})
    shop.commit("Release", {"vendor/lib/CHANGES.md": "- Retry uploads (#41)\n", "CHANGES.md": "- Bigger icons (#41)\n"})
    assert reasons(shop, fix) == []


def test_a_fragment_is_followed_into_the_changelog(shop):
    fragment = {".changeset/calm-owls.md": f"---\n'shop': patch\n---\n\n{WHY}\n"}
    fix = merge(shop, "Merge pull request #41 from a/b", ("Limit it", {"pay.py": AFTER}), ("Changeset", fragment))
    assert reasons(shop, fix) == [("changelog", WHY, ".changeset/calm-owls.md", 5)]
    shop.commit("Release", {".changeset/calm-owls.md": None, "CHANGELOG.md": f"## 2.0\n\n- 1a2b3c4: {WHY}\n"})
    assert reasons(shop, fix) == [("changelog", WHY, "CHANGELOG.md", 3)]
    shop.commit("Start afresh", {"CHANGELOG.md": None})
    assert reasons(shop, fix) == [("changelog", WHY, None, None)]


@pytest.mark.parametrize(("own", "other"), [("CVE-2025-0002", "CVE-2025-0001"), ("#52", "#41")])
def test_a_like_entry_of_another_fix_and_a_caution_are_not_taken_for_its_own(shop, own, other):
    older = f"- {WHY.replace('retry', 'redirect', 1)} ({other})\n"
    shop.commit("Release", {"CHANGES.rst": older})
    caution = ".. caution::\n  - Upgrade the acquirer's own library first.\n"
    fix = shop.commit("Limit it", {"pay.py": AFTER, "CHANGES.rst": f"- {WHY} ({own})\n\n{caution}\n{older}"})
    shop.commit("Trim", {"CHANGES.rst": older})
    assert reasons(shop, fix) == [("changelog", WHY, None, None)]


def test_of_several_entries_the_code_chooses_or_none_is_quoted(shop):
    notes = "- Invoices show the tax.\n- A card was billed twice.\n"
    code = {"pay.py": AFTER, "mail.py": "def send(text):\n    return post(text)\n"}
    fix = shop.commit("Several things", code | {"CHANGES.md": notes})
    assert reasons(shop, fix) == [("changelog", "A card was billed twice.", "CHANGES.md", 2)]
    assert reasons(shop, fix, "mail.py:2") == []


def test_of_an_entry_that_it_extended_only_its_own_paragraph_is_quoted(shop):
    older = "Invoices showed the wrong tax.\n"
    shop.commit("Mend invoices", {"changelog/7.bugfix.rst": older})
    fix = shop.commit("Limit it", {"pay.py": AFTER, "changelog/7.bugfix.rst": f"{older}\n{WHY}\n"})
    assert [text for _, text, *_ in reasons(shop, fix)] == [WHY]


def test_of_an_item_that_lists_several_changes_only_the_closest_is_quoted(shop):
    fix = shop.commit("Retry once (#41)", {"pay.py": AFTER})
    shop.commit("Release", {"CHANGES.md": "- Added bigger icons. Fixed double bills for a card. Added mail. (#41)\n"})
    assert [text for _, text, *_ in reasons(shop, fix)] == ["Fixed double bills for a card."]


def test_a_follow_up_does_not_get_the_entry_of_its_branch(shop):
    first = "Limit it", {"pay.py": AFTER, "CHANGES.md": f"- {WHY}\n"}
    follow_up = "Accept a capital in the kind", {"pay.py": AFTER.replace("kind ==", "kind.lower() ==")}
    fix = merge(shop, "Merge pull request #41 from a/b", first, follow_up)
    assert [text for _, text, *_ in reasons(shop, fix)] == [WHY]
    assert reasons(shop, shop.git("rev-parse", "topic").strip()) == []


def test_an_older_test_is_named_only_while_it_has_what_the_commit_added(shop):
    plain = "def test_retries():\n    assert retries('cash') == 3\n"
    shop.commit("Test it", {"tests/test_pay.py": plain})
    extended = f"{plain}    assert attempts(gateway, 'card') == once\n"
    fix = shop.commit("Fix double bills", {"pay.py": AFTER, "tests/test_pay.py": extended})
    assert entry(shop, fix).tests == ("tests/test_pay.py::test_retries",)
    shop.commit("Trim", {"tests/test_pay.py": plain})
    assert entry(shop, fix).tests == ()


def test_an_advisory_in_the_changelog_marks_a_security_fix(shop):
    shop.commit("Limit it", {"pay.py": AFTER, "CHANGES.rst": f"-   {WHY} :cve:`2025-1234`\n"})
    assert "Security" in hover(shop)
    assert "CVE-2025-1234" in hover(shop)


def test_an_excluded_changelog_is_not_quoted(shop):
    files = {"pay.py": AFTER, "CHANGES.md": f"- {WHY}\n", ".backstory/config.toml": 'exclude = ["CHANGES.md"]'}
    assert reasons(shop, shop.commit("Limit it", files)) == []


def test_the_changelog_may_lie_above_the_root(project):
    project.commit("Initial commit", {"server/pay.py": BEFORE})
    fix = project.commit("Limit it", {"server/pay.py": AFTER, "CHANGES.md": f"- {WHY}\n"})
    assert reasons(type(project)(project.root / "server"), fix) == [("changelog", WHY, "../CHANGES.md", 1)]


def test_a_test_is_followed_through_a_move_and_a_rename_until_it_is_deleted(shop):
    shop.commit("Test refunds", {"tests/test_pay.py": "def test_refund():\n    assert refund()\n"})
    fix = shop.commit("Fix double bills", {"pay.py": AFTER, "tests/test_pay.py": shop.read("tests/test_pay.py") + TEST})
    assert entry(shop, fix).tests == ("tests/test_pay.py::test_a_card_is_tried_once",)
    shop.commit("Rename", {"tests/test_pay.py": TEST.replace("a_card_is_tried_once", "one_try")})
    assert entry(shop, fix).tests == ("tests/test_pay.py::test_one_try",)
    in_class = "class TestCards:" + TEST.replace("\n", "\n    ").replace("once()", "once(self)")
    shop.commit("Move", {"tests/test_pay.py": None, "tests/unit/test_cards.py": in_class})
    assert entry(shop, fix).tests == ("tests/unit/test_cards.py::TestCards::test_a_card_is_tried_once",)
    shop.commit("Delete", {"tests/unit/test_cards.py": None})
    assert entry(shop, fix).tests == ()


@pytest.mark.parametrize(
    ("path", "text", "name"),
    [
        ("pay.test.ts", "describe('pay', () => {\n  it('tries a card once', () => {})\n})\n", "tries a card once"),
        ("spec/pay_spec.rb", 'describe Pay do\n  it "tries a card once" do\n  end\nend\n', "tries a card once"),
        ("pay_test.go", "package pay\n\nfunc TestCard(t *testing.T) {\n}\n", "TestCard"),
        ("PayTest.java", "public class PayTest {\n  @Test\n  void cardOnce() {\n  }\n}\n", "cardOnce"),
        ("lib.rs", "mod tests {\n    #[test]\n    fn card_once() {\n    }\n}\n", "card_once"),
    ],
)
def test_tests_are_found_in_each_language(shop, path, text, name):
    fix = shop.commit("Fix double bills", {"pay.py": AFTER, path: text})
    assert entry(shop, fix).tests == (f"{path}::{name}",)


def test_of_many_tests_only_those_about_the_code_are_named(shop):
    others = "".join(f"\n\ndef test_{name}():\n    assert {name}()\n" for name in ("mail", "tax", "icons", "export"))
    fix = shop.commit("Several things", {"pay.py": AFTER, "tests/test_all.py": TEST + others})
    assert entry(shop, fix).tests == ("tests/test_all.py::test_a_card_is_tried_once",)


def test_a_comment_is_quoted_only_once_the_reader_cannot_see_it(shop):
    fix = shop.commit("wip", {"pay.py": AFTER.replace("    if", f"    # {WHY}\n    if")})
    assert reasons(shop, fix, "pay.py:3") == []
    shop.commit("Drop comments", {"pay.py": AFTER})
    assert reasons(shop, fix) == [("comment", WHY, None, None)]
    assert "bills twice" in hover(shop)
    shop.commit("Shuffle", {"pay.py": AFTER + "\n" * 20 + f"# {WHY}\n"})
    assert reasons(shop, fix) == [("comment", WHY, "pay.py", 25)]


@pytest.mark.parametrize(
    "message",
    [
        "fix(upload): clean up the partial file when a write fails",
        "Fix data loss when the user is typing during a save",
        "Fix black thumbnails after a failed write",
        f"chore: try cards once\n\n{WHY}",
    ],
)
def test_a_fix_is_not_taken_for_housekeeping_by_one_word(shop, message):
    shop.commit(message, {"pay.py": AFTER})
    assert message.split("\n")[0].rpartition(": ")[2][1:] in hover(shop, "pay.py::retries")


@pytest.mark.parametrize(
    "message",
    [
        "Apply black",
        "Fix mypy errors\n\nThe new mypy fails on this, because it is stricter.",
        "style: prefer early returns",
        "fix(types): narrow the kind of a payment",
        "Clean up",
        "Add card retries",
        "refactor: look at the kind of payment first",
        "Update pay.py",
    ],
)
def test_a_commit_that_tells_no_reason_gives_a_line_no_hover(shop, message):
    shop.commit(message, {"pay.py": AFTER})
    assert hover(shop) == ""


def test_another_pull_request_that_came_along_in_a_squash_is_not_quoted(shop):
    body = f"* Retry cards once\n\n* Stop loading every row (#7)\n\nIt crashed because the table is too large.\n\n{WHY}"
    commit = shop.commit(f"Retry cards once (#9)\n\n{body}", {"pay.py": AFTER})
    assert reasons(shop, commit) == []


def test_thanks_are_no_reason(shop):
    commit = shop.commit(f"Retry cards once\n\nTest case taken from #3, thanks @reporter\n\n{WHY}", {"pay.py": AFTER})
    assert [text for _, text, *_ in reasons(shop, commit)] == [WHY]


def test_a_branchs_changelog_entry_about_something_else_is_not_quoted(shop):
    entry = {"CHANGELOG.md": "## 2.0\n\n- Removed support for Python 2.\n"}
    commit = merge(shop, "Merge branch 'topic'", ("Try cards only once", {"pay.py": AFTER}), ("Release notes", entry))
    assert reasons(shop, commit) == []


def test_a_plain_line_of_a_new_feature_is_silent_and_its_guard_is_not(shop):
    fee = "\n\ndef fee(total):\n    rate = lookup(total)\n    if rate > 9:\n        return 9\n    return rate\n"
    shop.commit("Cap the fee's rate\n\nThe contract refuses a higher rate.", {"pay.py": BEFORE + fee})
    assert hover(shop, "pay.py:6") == ""
    assert "The contract refuses" in hover(shop, "pay.py:7")


@pytest.mark.parametrize(
    "body", ["benchmark old new delta Retry 249 237 -4.82% Charge 454 390 -14.10%", "Add pay.py to the linter's list."]
)
def test_figures_and_asides_are_no_reason(shop, body):
    assert reasons(shop, shop.commit(f"Retry cards once\n\n{body}", {"pay.py": AFTER})) == []


def test_an_advisory_that_begins_a_paragraph_is_the_commits_own_and_finds_its_entry(shop):
    commit = shop.commit("Fix the race of cards\n\nCVE-2031-1234 (see the changelog)", {"pay.py": AFTER})
    assert "Security" in hover(shop)
    written = "- :bug:`- major` (via :issue:`7`, which redid :issue:`6`)\n"
    written += "  A card of `~pay.Card` was billed twice. CVE-2031-1234\n"
    shop.commit("Tell of it", {"sites/www/changelog.rst": written})
    assert reasons(shop, commit)[0] == ("changelog", "A card of `Card` was billed twice.", "sites/www/changelog.rst", 1)
    assert "CVE-2031-1234" in hover(shop)
