import pytest

import questions_project
from backstory import BackstoryError, Workspace
from learning import report_of
from scripted_model import scripted_model


@pytest.fixture
def commits(project):
    return questions_project.build(project)


@pytest.fixture
def ws(project, commits):
    with Workspace(project.root) as workspace:
        yield workspace


def test_options_come_from_reverts_records_and_code_and_nothing_is_written(ws, project, commits):
    tried = ws.think("Should we cache the session lookup?")
    assert tried.answer == "The evidence is against “Yes: cache the session lookup”."
    (against,) = tried.options[0].cons
    assert (against.commit, "stayed signed in" in against.text) == (commits["revert"], True)
    assert "`find_session`" in tried.background[0].text

    decided = ws.think("Should we keep orders in MongoDB or PostgreSQL?")
    assert decided.answer == "The evidence favours “PostgreSQL”."
    _, mongo = decided.options
    assert [point.text for point in mongo.pros] == ["It needs no migrations."]
    assert "nobody here" in project.read(mongo.cons[-1].path).splitlines()[mongo.cons[-1].line - 1]
    assert "**Against:** Nobody here has run it." in report_of(decided)

    used = ws.think("json or pickle?")
    assert used.answer.startswith("Not determined")
    assert [len(option.pros) for option in used.options] == [1, 0]

    unknown = ws.think("Should we adopt Kubernetes?")
    assert (unknown.answer[:14], unknown.options, unknown.background) == ("Not determined", (), ())
    assert unknown.confidence == 0
    assert (project.status(), len(ws.query())) == ("", 1)


def test_memories_take_sides_and_bugs_speak_against_a_place(ws):
    ws.remember("Use msgpack instead of pickle for queues", type="decision")
    ws.remember("Never log the session token", type="lesson")
    ws.remember("不要缓存支付结果")
    ws.remember("A slow hook here stalled all traffic", at="shop/views.py::dispatch_request", type="bug")
    assert ws.think("pickle or msgpack for queues?").answer == "The evidence favours “msgpack”."
    assert ws.think("Should we log the session token?").answer.startswith("The evidence is against")
    assert ws.think("Should we stop logging the session token?").answer.startswith("The evidence favours")
    assert ws.think("我们应该缓存支付结果吗？").answer.startswith("The evidence is against")
    (place,) = ws.think("Where should request throttling go?").options
    assert place.title == "In `shop/views.py::dispatch_request`"
    assert "stalled all traffic" in place.cons[0].text
    ws.remember("It lost the query string", at="shop/views.py::dispatch_request", type="error")
    (place,) = ws.think("Where should request throttling go?").options
    assert any("lost the query string" in point.text for point in place.cons)


def test_options_that_differ_only_in_a_number_are_told_apart(ws, project):
    project.commit("Sign", {"shop/sign.py": "import hashlib\n\n\ndef sign(data):\n    return hashlib.sha1(data)\n"})
    old, new = ws.think("Should we use sha1 or sha256?").options
    assert ([point.text for point in old.pros], new.pros) == (["In use: `sign` calls `hashlib.sha1`."], ())
    ws.remember("Use sha256 for signatures", type="decision")
    assert ws.think("Should we use sha1 or sha256?").answer == "The evidence favours “sha256”."


def test_a_revert_speaks_only_of_what_it_names(ws, project):
    project.commit('Revert "Add key_prefix to the transport"', {"shop/transport.py": "PREFIX = 1\n"})
    assert ws.think("Should the transport use scan or keys?").answer.startswith("Not determined")
    assert ws.think("Should the transport use a prefix?").answer.startswith("The evidence is against")
    project.commit('Revert "Give the transport a key"', {"shop/transport.py": "PREFIX = 2\n"})
    assert ws.think("Should the transport use SCAN or KEYS?").answer.startswith("Not determined")


def test_an_option_is_in_use_where_it_is_imported_by_its_name(ws, project):
    rows = "import collections\nfrom dataclasses import dataclass\n\n@dataclass\nclass Row:\n    pass\n\n"
    project.commit("Rows", {"shop/rows.py": rows + "def named_tuple():\n    return collections.namedtuple('A', 'b')\n"})
    options = ws.think("Should we use NamedTuple or dataclass by default?").options
    assert {it.title: [point.text for point in it.pros] for it in options} == {
        "dataclass": ["In use: `dataclass` is imported."],
        "NamedTuple": [],
    }


def test_a_decision_that_was_superseded_settles_nothing(ws):
    old = ws.remember("Use pickle for queues", type="decision")
    ws.supersede(old.id, text="Use msgpack for queues")
    thought = ws.think("pickle or msgpack for queues?")
    assert [(option.title, len(option.pros)) for option in thought.options] == [("msgpack", 1), ("pickle", 0)]
    assert thought.background[0].text.startswith("Superseded decision")


def test_a_model_adds_only_prose_that_checks_out(ws, monkeypatch):
    claims = [{"text": text, "evidence": [1]} for text in ("Orders need transactions.", "Try `CouchDB`.")]
    with scripted_model({"claims": claims}) as (url, _):
        monkeypatch.setenv("BACKSTORY_MODEL", "m")
        monkeypatch.setenv("BACKSTORY_BASE_URL", url)
        thought = ws.think("MongoDB or PostgreSQL for orders?")
    assert [(point.text, point.path) for point in thought.explanation] == [
        ("Orders need transactions.", "docs/decisions/0001-orders.md")
    ]
    assert thought.notices[0].startswith("Left out 1")


def test_the_command_and_an_empty_question(ws, project, commits):
    done = project.run("think", "should we cache the session lookup?")
    assert "Against: Tried and reverted" in done.stdout, done.stderr
    assert commits["revert"][:8] in done.stdout
    with pytest.raises(BackstoryError, match="nothing to think about"):
        ws.think(" should we? ")


def test_a_revert_that_was_itself_reverted_speaks_against_nothing(ws, project):
    project.replace("shop/sessions.py", "return load_row(token)", "return CACHE.get(token) or load_row(token)")
    project.commit('Reapply "Cache the session lookup"')
    thought = ws.think("Should we cache the session lookup?")
    assert (thought.answer[:14], thought.options) == ("Not determined", ())
    assert "Reapply" in " ".join(point.text for point in thought.background)
