"""`backstory plan`, through the command and the Python API."""

import json
from pathlib import Path

import pytest

import backstory
from backstory.system.errors import Cancelled
from backstory.system.jobs import Job
from internals import with_job
from scripted_model import scripted_model

SHOP = {
    "CHANGES.md": "# Changes\n",
    "shop/__init__.py": "from .billing import Gateway as Gateway\n",
    "shop/billing.py": '''
        class Gateway:
            def charge(self, amount, max_tries=1):
                return amount * 1


        class Sandbox(Gateway):
            def charge(self, amount, max_tries=1):
                return 0


        def shipping(parcel):
            """The postage for a parcel, by its weight."""
            return parcel.weight * 3
    ''',
    "shop/checkout.py": """
        from shop.billing import Gateway


        def pay(gateway: Gateway):
            return gateway.charge(5)
    """,
    "shop/ledger.py": "def entry():\n    return 1\n",
    "tests/test_billing.py": """
        from shop import Gateway


        def test_charge():
            assert Gateway().charge(1)
    """,
}
CHARGE = "shop/billing.py::Gateway.charge"


@pytest.fixture
def shop(project):
    project.commit("Open the shop", SHOP)
    with backstory.Workspace(project.root) as workspace:
        yield workspace


def changed(plan):
    return [task.symbol for task in plan.tasks if task.text.startswith("Change")]


def test_a_named_symbol_brings_its_overrides_callers_and_tests(shop):
    plan = shop.plan("Make Gateway.charge idempotent")
    assert changed(plan) == ["Gateway.charge"]
    assert [(it.symbol, it.path, it.line) for it in plan.tasks[0].subtasks] == [
        ("Sandbox.charge", "shop/billing.py", 7),
        ("pay", "shop/checkout.py", 5),
    ]
    assert plan.tests == ("tests/test_billing.py::test_charge",)
    assert [(it.path, it.line) for it in plan.risks] == [("shop/__init__.py", 1)]


def test_what_is_called_comes_before_its_caller(shop):
    plan = shop.plan("Pass a currency", at=["shop/checkout.py::pay", CHARGE])
    assert changed(plan) == ["Gateway.charge", "pay"]
    assert "It needs `Gateway.charge`" in plan.tasks[1].text


def test_an_override_keeps_to_its_base_and_shares_its_callers(shop):
    texts = [it.text for it in shop.plan("Log it", at="shop/billing.py::Sandbox.charge").tasks[0].subtasks]
    assert texts == ["Keep to `Gateway.charge`, which it overrides.", "Check `pay`, which may call it."]


def test_a_parameter_leads_to_the_functions_that_have_it(shop):
    assert changed(shop.plan("Rename max_tries")) == ["Gateway.charge", "Sandbox.charge"]


def test_search_finds_what_is_only_described_and_admits_what_it_cannot(shop):
    plan = shop.plan("Round the postage of heavy parcels by weight")
    assert changed(plan) == ["shipping"]
    assert "a guess" in plan.tasks[0].text
    assert plan.tasks[1].text.startswith("Add a test")
    assert [it.text[:34] for it in plan.risks] == ["No test was found for `shipping`, "]
    unknown = shop.plan("Stream audit events to Kafka")
    assert (unknown.tasks, unknown.risks) == ((), ())
    assert "--at" in unknown.notices[-1]


def test_history_and_decisions_give_companions_and_risks(project, shop):
    for number, fault in enumerate(("a double charge", "rounding of cents", "a crash on refunds"), 1):
        project.replace("shop/billing.py", f"amount * {number}", f"amount * {number + 1}")
        project.replace("shop/ledger.py", f"return {number}", f"return {number + 1}")
        project.commit(f"Fix {fault}", {"CHANGES.md": fault})
    project.replace("shop/billing.py", "amount * 4", "amount * 4 + self.fee()")
    project.commit("Take a fee on each charge")
    project.git("revert", "--no-edit", "HEAD")
    decision = shop.remember("Retry a charge once only", at=CHARGE, type="decision").id

    plan = shop.plan("Change the rounding of cents", at=CHARGE)
    assert "`entry`, which changed with it in 3 of" in plan.tasks[0].subtasks[-1].text
    assert plan.tasks[-1].path == "CHANGES.md"
    assert plan.past[0].memory == decision
    assert "Fix rounding of cents" in plan.past[1].text
    risks = " ".join(it.text for it in plan.risks)
    assert all(words in risks for words in ("will go stale", "Take a fee", "fixed 3 times"))


def test_many_callers_are_a_risk_and_a_short_list(project, shop):
    user = "from shop.ledger import entry\n\n\ndef use():\n    return entry()\n"
    project.write({f"shop/user{number}.py": user for number in range(9)})
    plan = shop.plan("Date it", at="shop/ledger.py::entry")
    assert "`entry` has 9 users in 9 files." in [it.text for it in plan.risks]
    assert "4 more users" in plan.tasks[0].subtasks[-1].text


def test_only_the_models_claims_that_check_out_are_shown(shop, monkeypatch):
    claims = [{"text": "`charge` takes `max_tries`.", "evidence": [1]}, {"text": "It calls `refund`.", "evidence": [1]}]
    with scripted_model(json.dumps({"claims": claims})) as (url, _):
        monkeypatch.setenv("BACKSTORY_MODEL", "scripted")
        monkeypatch.setenv("BACKSTORY_BASE_URL", url)
        plan = shop.plan("Retry twice", at=CHARGE)
    assert [(it.text, it.line) for it in plan.explanation] == [(claims[0]["text"], 2)]
    assert any("Left out 1" in notice for notice in plan.notices)


def test_the_command_leaves_the_workspace_as_it_was(project, shop):
    shown = project.run("plan", "x", "--at", CHARGE).stdout.splitlines()
    assert any("`Sandbox.charge`" in line and "shop/billing.py:7" in line for line in shown)
    page = Path(project.json("plan", "Drop <b>tips</b>", "--at", CHARGE)["report"]).read_text(encoding="utf-8")
    assert "pytest tests/test_billing.py::test_charge" in page
    assert "Drop \\<b>" in page
    assert project.status() == ""


def test_bad_input_names_the_way_out(shop):
    with pytest.raises(backstory.BackstoryError, match="Describe it"):
        shop.plan(" ")
    with pytest.raises(backstory.BackstoryError, match="Did you mean"):
        shop.plan("Retry", at="shop/billing.py::Gateway.charg")


def test_it_can_be_cancelled_at_its_first_progress(shop):
    job = Job(on_progress=lambda *_: job.cancelled.set())
    with pytest.raises(Cancelled):
        with_job(shop, job).plan("Retry", at=CHARGE)


def test_a_part_that_fits_the_description_and_tests_named_like_it_are_found(project, shop):
    project.write(
        {
            "shop/receipt.py": "def _vat(n):\n    return round(n / 5)\n\n\ndef receipt(net):\n    return _vat(net)\n",
            "tests/test_web.py": "def test_receipt_shows_vat(client):\n    assert client.get('/')\n",
        }
    )
    plan = shop.plan("Round the vat down", at="shop/receipt.py::receipt")
    assert [it.symbol for it in plan.tasks[0].subtasks] == ["_vat"]
    assert plan.tests == ("tests/test_web.py::test_receipt_shows_vat",)


def test_a_plain_word_that_ends_the_description_may_be_a_name(shop):
    assert changed(shop.plan("Handle a declined card in pay")) == ["pay"]


def test_a_file_narrows_the_search(shop):
    assert changed(shop.plan("Lower the postage", at="shop/billing.py")) == ["shipping"]
    assert changed(shop.plan("Tidy up", at="shop/ledger.py")) == ["entry"]
    assert "No symbol in CHANGES.md" in shop.plan("Tidy up", at="CHANGES.md").notices[0]


def test_a_call_on_an_object_of_unknown_type_is_not_passed_over(project, shop):
    project.write({"shop/jobs.py": "def renew(provider):\n    return provider.charge(9)\n"})
    last = shop.plan("Retry twice", at=CHARGE).tasks[0].subtasks[-1]
    assert (last.symbol, last.line) == ("renew", 2)
    assert "unknown type" in last.text


def test_every_security_fix_is_to_be_respected_though_its_subject_says_nothing(project, shop):
    fixes = []
    for name in ("weight", "height", "width"):
        guard = f"    if parcel.{name} < 0:\n        raise ValueError\n"
        project.replace("shop/billing.py", "    return parcel.", f"{guard}    return parcel.")
        fixes.append(project.commit("Merge commit from fork"))
    told = shop.plan("Change `shipping`").past
    assert sorted(it.commit for it in told if it.text.startswith("Security fix in `shipping`: commit")) == sorted(fixes)


def test_of_the_users_of_a_parameter_the_one_that_is_named_is_changed(project, shop):
    project.write({"shop/mail.py": "def resend(max_tries):\n    return max_tries\n"})
    plan = shop.plan("Let the resend job take a max_tries of zero")
    assert [task.symbol for task in plan.tasks if task.text.startswith("Change")] == ["resend"]
