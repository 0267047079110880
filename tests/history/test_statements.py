"""The history of a statement: `why PATH:LINE`."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import backstory
from backstory.history.statements.versions import FileVersion
from backstory.system.jobs import Job
from internals import project_of
from projects import Project

PAY = """
    import time

    LIMIT = 3


    def charge(card, amount):
        total = amount + card.fee
        receipt = card.pay(total)
        time.sleep(1)
        return receipt


    def refund(card, amount):
        card.log.append(amount)
        return card.pay(-amount)
"""
GUARD = '    if card.expired and amount > card.offline_limit:\n        raise Declined("expired card")\n'


def told(project, path, words):
    """Of the line that holds the words: the subjects of its commits, the leading one first, and that of its origin."""
    line = next(number for number, text in enumerate(project.read(path).split("\n"), 1) if words in text)
    with backstory.Workspace(project.root) as ws:
        statement = ws.why(f"{path}:{line}").statement
    subjects = {entry.commit: entry.subject for entry in statement.history}
    return list(subjects.values()), subjects.get(statement.introduced)


def edit(project, message, *pairs, path="pay.py"):
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        project.replace(path, old, new)
    return project.commit(message)


@pytest.fixture
def guarded(project):
    project.commit("Start", {"pay.py": PAY})
    edit(project, "Decline expired cards", "    total =", f"{GUARD}    total =")
    return project


ONLY_THE_GUARD = (["Decline expired cards"], "Decline expired cards")


@pytest.mark.parametrize(
    "pairs",
    [
        (
            "if card.expired and amount > card.offline_limit:",
            "if (\n        card.expired\n        and amount > card.offline_limit\n    ):",
        ),
        ('"expired card"', "'expired card',"),
        ("    if card.expired", "    # Old cards.\n    if card.expired"),
        ("amount", "cents"),
        (GUARD, "    with card.lock:\n" + "".join(f"    {line}\n" for line in GUARD.splitlines())),
        (GUARD, "", "    time.sleep", f"{GUARD}    time.sleep"),
        (GUARD, "    check(card, amount)\n", "def refund", f"def check(card, amount):\n{GUARD}\n\ndef refund"),
    ],
    ids=["wrapped", "requoted", "commented", "renamed", "indented", "moved", "extracted"],
)
def test_a_change_of_form_or_place_is_no_change(guarded, pairs):
    edit(guarded, "Fix a crash, because of a bug", *pairs)
    assert told(guarded, "pay.py", "card.expired") == ONLY_THE_GUARD


def test_it_is_followed_into_another_file_and_through_that_files_rename(guarded):
    guarded.replace("pay.py", GUARD, "    check(card, amount)\n")
    guarded.commit("Gather the checks", {"checks.py": f"def check(card, amount):\n{GUARD}"})
    guarded.git("mv", "checks.py", "rules.py")
    guarded.commit("Rename")
    assert told(guarded, "rules.py", "card.expired") == ONLY_THE_GUARD


def test_in_a_block_the_commit_that_wrote_the_asked_line_leads(guarded):
    edit(guarded, "Log what is declined", "        raise", "        card.log.append(amount)\n        raise")
    assert told(guarded, "pay.py", "card.expired")[0] == ["Decline expired cards", "Log what is declined"]
    assert told(guarded, "pay.py", "        card.log") == (["Log what is declined"], "Log what is declined")
    statement = guarded.json("why", "pay.py:7")["statement"]
    assert (statement["line"], statement["end_line"]) == (7, 9)


def test_each_line_of_one_statement_has_its_own_leader(project):
    project.commit("List the ports", {"net.py": 'PORTS = {\n    "web": 80,\n}\n'})
    edit(project, "Open the mail port", "80,\n", '80,\n    "mail": 587,\n', path="net.py")
    edit(project, "Serve over TLS", "80", "443", path="net.py")
    assert told(project, "net.py", "mail")[0][0] == "Open the mail port"
    assert told(project, "net.py", "web") == (
        ["Serve over TLS", "List the ports", "Open the mail port"],
        "List the ports",
    )


def test_a_value_leads_with_its_last_deliberate_change_and_marks_what_was_taken_back(guarded):
    edit(guarded, "Try more often", "LIMIT = 3", "LIMIT = 9")
    edit(guarded, "Back to fewer tries", "LIMIT = 9", "LIMIT = 3")
    edit(guarded, "Try once, since a retry charges twice", "LIMIT = 3", "LIMIT = 1")
    edit(guarded, "Add types", "LIMIT = 1", "LIMIT: int = 1")
    history = guarded.json("why", "pay.py:3")["statement"]["history"]
    assert history[0]["subject"] == "Try once, since a retry charges twice"
    assert {entry["subject"]: entry["standing"] for entry in history[1:]} == {
        "Start": "stands",
        "Try more often": "reverted",
        "Back to fewer tries": "replaced",
    }


def test_taking_the_right_one_of_two_variables_is_a_change(guarded):
    edit(guarded, "Fix the fee being charged twice", "card.pay(total)", "card.pay(amount)")
    assert told(guarded, "pay.py", "receipt =")[0] == ["Fix the fee being charged twice", "Start"]


def test_a_new_statement_does_not_inherit_from_a_like_one_beside_it(guarded):
    twin = GUARD.replace("expired", "stolen")
    edit(guarded, "Decline stolen cards", GUARD, twin + GUARD.replace(">", ">="))
    assert told(guarded, "pay.py", "card.stolen") == (["Decline stolen cards"], "Decline stolen cards")
    assert told(guarded, "pay.py", "card.expired")[1] == "Decline expired cards"


def test_a_condition_that_was_given_a_name_keeps_its_commit(guarded):
    condition = "card.expired and amount > card.offline_limit"
    edit(guarded, "Tidy", f"if {condition}:", f"is_void = {condition}\n    if is_void:")
    assert told(guarded, "pay.py", "is_void =")[0][0] == "Decline expired cards"


def test_both_sides_of_a_merge_are_followed_and_what_the_merge_wrote_is_its_own(guarded):
    guarded.git("checkout", "-qb", "side")
    edit(guarded, "Say which card", '"expired card"', '"expired card", card')
    guarded.git("checkout", "-q", "main")
    edit(guarded, "Decline at the limit too", "amount > card", "amount >= card")
    guarded.git("merge", "-q", "--no-commit", "-s", "ours", "side")
    edit(guarded, "Merge side", '"expired card"', '"expired card", card', "sleep(1)", "sleep(30)")
    subjects, origin = told(guarded, "pay.py", "card.expired")
    assert (subjects[0], origin) == ("Decline at the limit too", "Decline expired cards")
    assert set(subjects) == {"Decline at the limit too", "Decline expired cards", "Say which card"}
    assert "Merge side" in told(guarded, "pay.py", "sleep")[0]


def test_edits_that_are_not_committed_keep_the_history_of_what_was_there(guarded):
    guarded.replace("pay.py", "import time\n", "import os\nimport time\n\n\n")
    guarded.replace("pay.py", "amount > card", "amount >= card")
    assert told(guarded, "pay.py", "card.expired") == ONLY_THE_GUARD
    assert told(guarded, "pay.py", "import os") == ([], None)


def test_a_file_with_no_grammar_has_the_history_of_each_line(project):
    project.commit("Start", {"app.toml": 'name = "shop"\nworkers = 8\n\n[db]\nhost = "localhost"\nport = 5432\n'})
    edit(project, "Fewer workers, for lack of memory", "= 8", "= 2", path="app.toml")
    edit(project, "Sort", "workers = 2\n", "", "name =", "  workers   = 2\nname =", path="app.toml")
    assert told(project, "app.toml", "workers") == (["Fewer workers, for lack of memory", "Start"], "Start")


def test_a_shallow_clones_oldest_commit_is_no_origin(guarded, tmp_path):
    edit(guarded, "Wait longer", "sleep(1)", "sleep(2)")
    guarded.git("clone", "-q", "--depth=2", guarded.root.as_uri(), str(tmp_path / "clone"))
    clone = Project(tmp_path / "clone")
    assert told(clone, "pay.py", "card.expired") == ([], None)
    clone.git("fetch", "-q", "--unshallow")
    assert told(clone, "pay.py", "card.expired") == ONLY_THE_GUARD


LANGUAGES = {
    "pay.go": (
        "package pay\n\nfunc Charge(card Card, n int) int {\n\tlog(n)\nGUARD\treturn card.Pay(n)\n}\n",
        "\tif card.Expired && n > card.Limit {\n\t\treturn 0\n\t}\n",
    ),
    "pay.ts": (
        "export function charge(card: Card, n: number) {\n  log(n);\nGUARD  return card.pay(n);\n}\n",
        "  if (card.expired && n > card.limit) {\n    return 0;\n  }\n",
    ),
    "pay.rs": (
        "fn charge(card: &Card, n: u32) -> u32 {\n    log(n);\nGUARD    card.pay(n)\n}\n",
        "    if card.expired && n > card.limit {\n        return 0;\n    }\n",
    ),
    "Pay.java": (
        "class Pay {\n  int charge(Card card, int n) {\n    log(n);\nGUARD    return card.pay(n);\n  }\n}\n",
        "    if (card.expired && n > card.limit) {\n      return 0;\n    }\n",
    ),
    "pay.rb": (
        "def charge(card, n)\n  log(n)\nGUARD  card.pay(n)\nend\n",
        "  if card.expired && n > card.limit\n    return 0\n  end\n",
    ),
}


@pytest.mark.parametrize("path", LANGUAGES)
def test_every_language_has_blocks(project, path):
    text, guard = LANGUAGES[path]
    project.commit("Start", {path: text.replace("GUARD", "").encode()})
    project.commit("Decline expired cards", {path: text.replace("GUARD", guard).encode()})
    edit(project, "Reformat", " && ", " &&\n        ", path=path)
    edit(project, "Signal the refusal", "return 0", "return 1", path=path)
    assert told(project, path, "xpired") == (["Decline expired cards", "Signal the refusal"], "Decline expired cards")


@settings(max_examples=6)
@given(st.randoms(note_method_calls=False, use_true_random=False))
def test_every_line_is_led_by_its_writer_however_the_functions_were_shuffled(tmp_path_factory, chance: random.Random):
    """A whole file at once, as a server asks, agrees with each line alone."""
    project = Project.create(tmp_path_factory.mktemp("shuffled") / "project")
    bodies, writers = {name: [] for name in ("pack", "ship", "bill")}, {}
    for number, word in enumerate(["apple", "birch", "cedar", "delta", "ember", "fjord", "grove"]):
        line = f"{word}_total = order.{word}_count * {word.upper()}_RATE + {number}"
        body = bodies[chance.choice(list(bodies))]
        body.insert(chance.randint(0, len(body)), line)
        indent = chance.choice(["  ", "    "])
        functions = [
            f"def {name}(order):\n" + "".join(f"{indent}{it}\n" for it in [*its, "return order"])
            for name, its in bodies.items()
        ]
        chance.shuffle(functions)
        writers[line] = project.commit(f"Count {word}", {"shop.py": "\n\n".join(functions)})
    text = project.read("shop.py")
    with backstory.Workspace(project.root) as ws:
        whole = project_of(ws).statements.of_file("shop.py", Job())
        for number, line in enumerate(text.split("\n"), 1):
            if writer := writers.get(line.strip()):
                assert [change.commit.id for change in whole.at(text, number).history] == [writer]
                assert whole.at(f"\n\n{text}", number + 2).introduced == writer


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("web/package-lock.json", '{\n"name": "web"\n}\n'),
        ("rates.json", "".join(f'"k{n}": {n},\n' for n in range(2001))),
        ("rates.py", "RATES = {\n" + "".join(f'    "k{n}": {n},\n' for n in range(3000)) + "}\n"),
    ],
    ids=["lock file", "long data file", "long table"],
)
def test_what_a_program_wrote_is_followed_only_when_asked(project, path, text):
    added = project.commit("Add data", {path: text})
    with backstory.Workspace(project.root) as ws:
        assert project_of(ws).statements.of_file(path, Job()).lines == []
        assert ws.why(f"{path}:2").statement.introduced == added


def test_thousands_of_lines_have_the_history_of_their_file(project):
    added = project.commit("Add rates", {"rates.json": "".join(f'"k{n}": {n},\n' for n in range(2001))})
    with backstory.Workspace(project.root) as ws:
        why = ws.why("rates.json:1-2001")
    assert (why.statement, [each.commit for each in why.history]) == (None, [added])


def test_a_line_is_found_among_many_statements():
    version = FileVersion("a.py", "", "a = 1; b = (\n    2)\nif a:\n    c = 3\n    d = 4\ne = 5\n")
    on = [[it.tokens[0] for it in version.statements.on(lines)] for lines in ([], [1], [2], [5], [2, 6], [7])]
    assert on == [[], ["a", "b"], ["b"], ["if", "d"], ["b", "e"], []]


@pytest.mark.parametrize("path", ["db.conf", "db.py"])
def test_a_hovered_line_that_is_gone_by_the_time_it_is_read_has_no_history(project, path):
    project.commit("Start", {path: "pool = 50\n"})
    with backstory.Workspace(project.root) as workspace:
        statements = project_of(workspace).statements
        assert statements.of_hovered_line(path, 1, Job())
        assert statements.of_hovered_line(path, 9, Job()) is None
