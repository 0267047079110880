"""The briefing: what is in it, what stays out, and how each door gives it."""
# ruff: noqa: E501

import re

import pytest
from inline_snapshot import snapshot

from backstory import Workspace
from learning import report_of

PAY = '''
    """Take payments."""
    LIMIT = 3

    class Declined(Exception):
        pass

    class Card:
        def pay_out(self, amount):
            amount = _whole(amount)
            if amount < 0:
                raise Declined
            return post(amount, LIMIT)

    def receipt_path(name):
        return "receipts/" + name

    def _whole(amount):
        return round(amount)
'''
SHOP = {
    "shop/__init__.py": '__all__ = ["shop.pay"]\n',
    "shop/pay.py": PAY,
    "shop/settings.py": 'DEFAULTS = {\n    "METHODS": [\n        "shop.pay.Card",\n    ],\n}\n# "shop.pay.Declined"\n',
    "shop/web.py": """
        from shop import pay

        class Voucher(pay.Card):
            def pay_out(self, amount):
                return 0

        def serve(card):
            return sale(card)

        def sale(card: pay.Card):
            pay.LIMIT = 1
            try:
                card.pay_out(1)
            except pay.Declined:
                pass
    """,
    "shop/till.py": "from shop import pay\n\ndef ring(card):\n    card.pay_out(1)\n",
    "typing_tests/sample.py": "from shop import pay\n\ndef sample():\n    pay.receipt_path('a')\n",
    "docs/pay.md": "# Paying\n\nEvery [order](orders.md) is paid by `Card` before anything is shipped. More follows.\n",
    "AGENTS.md": "- Never call `receipt_path` with a name that a customer typed.\n",
    "CONTRIBUTING.md": "# Help\n\n## Writing examples\n\n- A `Card` must be named `visa`.\n",
    "CHANGES.md": "# Changes\n",
}


def briefing(learned):
    lines = (f"{fact.section}: {fact.text}" for fact in learned.facts if fact.section != "appendix")
    return [re.sub(r"\b20\d\d\)", "YEAR)", line) for line in lines]


def change(project, message, old, new, test=""):
    project.replace("shop/pay.py", old, new)
    return project.commit(message, {f"tests/{test}.py": f"def {test}():\n    assert True\n"} if test else {})


@pytest.fixture
def ws(project):
    project.commit("Add the shop", SHOP)
    with Workspace(project.root) as opened:
        yield opened


def test_it_tells_what_the_file_does_not_show(ws, project):
    project.write({"CHANGES.md": "# Changes\n\n- Receipts cannot be read from outside their folder. CVE-2025-0001\n"})
    change(project, "Strip the name", '/" + name', '/" + basename(name)', "test_name_stays_in_the_folder")
    change(project, "Fix lost cents of refunds (#12)", "round(amount)", "round(amount, 2)", "test_cents_are_kept")
    tried = change(project, "Send payments in batches", "return post(", "return batch(")
    revert = f'Revert "Send payments in batches"\n\nThis reverts commit {tried}.\n\nThe bank charged some people twice.'
    change(project, revert, "return batch(", "return post(")
    change(project, "Try twice at most\n\nThe bank forgets a key, so a third try can charge twice.", "= 3", "= 2")
    ws.remember("Amounts are in euros", at="shop/pay.py::Card.pay_out", type="decision")
    learned = ws.learn("shop/pay.py")
    assert briefing(learned) == snapshot(
        [
            "purpose: The docs introduce it so: “Every order is paid by `Card` before anything is shipped.”",
            "flow: From `web.py`: `serve` → `sale` → `Card.pay_out` → `_whole`.",
            "guards: Security fix in `receipt_path` (CVE-2025-0001, YEAR): “Receipts cannot be read from outside their folder.” Test: `test_name_stays_in_the_folder`.",
            "guards: Fix in `_whole` (YEAR): “Fix lost cents of refunds.” Test: `test_cents_are_kept`.",
            "tried: Tried and taken back in `Card.pay_out` (YEAR): “Send payments in batches.” “The bank charged some people twice.”",
            "decisions: Decision: Amounts are in euros.",
            "decisions: Rule: Never call `receipt_path` with a name that a customer typed.",
            "decisions: Deliberate change to `LIMIT` (YEAR): “Try twice at most.” “The bank forgets a key, so a third try can charge twice.”",
            "users: `settings.py` names `Card` by a string, in `METHODS`.",
            "users: `LIMIT` can be replaced at run time, by `sale` in `shop/web.py`.",
            "users: Used by `web.py` (`Card`, `LIMIT` and `Declined`).",
            "users: A change to `Card.pay_out` does not reach `Voucher`: the override in `shop/web.py` never calls it.",
        ]
    )
    fix = next(fact for fact in learned.facts if "lost cents" in fact.text)
    assert project.read("shop/pay.py").split("\n")[fix.line - 1] == "    return round(amount, 2)"
    assert project.git("log", "-1", "--format=%s", fix.commit).startswith("Fix lost cents")
    above, _, appendix = report_of(learned).partition("## Appendix")
    assert "Confidence" not in above and all(part in appendix for part in ("Confidence: ", "### Steps", "### Map"))


def test_chores_features_and_fixes_that_are_gone_or_about_something_else_stay_out(ws, project):
    change(project, "Fix typing of negative amounts for mypy", "amount < 0", "int(amount) < 0")
    change(project, "Add a suffix to receipts", '" + name', '" + name + ".pdf"', "test_suffix")
    change(project, "Fix crash on missing amounts from old tills", "round(amount)", "round(amount or NOTHING)")
    change(project, "Use the ledger", "return round(amount or NOTHING)", "return ledger.whole(amount)")
    change(project, "Fix crash when `max_tries` is unset by old tills", "LIMIT = 3", "LIMIT = 4", "test_unset")
    project.write({"shop/mail.py": "".join(f"def send{number}():\n    return {number}\n" for number in range(9))})
    change(project, "Fix mails that were sent twice to new customers", "amount, LIMIT", "amount, LIMIT, None")
    change(project, "Cards now gained a way to pay out nothing\n\nCloses #7", "int(amount) < 0", "int(amount) < -1")
    assert [line for line in briefing(ws.learn("shop/pay.py")) if "YEAR" in line] == []


def past(ws):
    return [line.partition(": ")[2] for line in briefing(ws.learn("shop/pay.py")) if "YEAR" in line]


def test_a_fix_is_not_told_once_its_code_or_a_name_that_it_speaks_of_is_gone(ws, project):
    guarded = "try:\n        return round(amount)\n    except Stale:\n        return ledger.undo(amount, hard=True)"
    change(project, "Fix lost refunds when the till raises Stale", "return round(amount)", guarded, "test_lost_refunds")
    change(project, "Stop path traversal through receipts", '/" + name', '/" + strip_dots(name).lower()[:20]')
    assert len(past(ws)) == 2
    change(project, "Widen it", "except Stale", "except Exception")
    change(project, "Use ids", '"receipts/" + strip_dots(name).lower()[:20]', '"receipts/" + ids[name]')
    assert past(ws) == []


def test_a_fix_for_python_2_or_of_an_option_or_function_that_has_lost_it_is_not_told(ws, project):
    change(project, "Tidy", "def _whole(amount)", "def _whole(amount, strict=False)")
    change(project, "Fix lost cents of refunds with `strict=True`", "round(amount)", "round(amount, 2)", "test_cents")
    project.replace("shop/pay.py", "amount < 0", "amount < 0 or self.is_blocked(amount, hard=True, today=True)")
    change(project, "Fix empty receipts of blocked buyers in receipt_path", "+ name", "+ name[1:]", "test_empty")
    change(project, "Tidy", "LIMIT = 3", "LIMIT = 2 if PY2 else 3")
    change(project, "Fix crash of old tills on slow lines", "2 if PY2 else 3", "tries(3)", "test_slow_lines")
    assert len(past(ws)) == 2
    project.replace("shop/pay.py", "+ name[1:]", "+ ids.of(name)")
    change(project, "Tidy", ", strict=False", "")
    assert past(ws) == []


def test_of_several_tests_it_names_the_one_with_the_quotes_rarest_words_or_none(ws, project):
    def tests(*names):
        return "".join(f"def test_{name}():\n    assert {name}\n\n" for name in names)

    project.commit("Test it", {"tests/test_a.py": tests("spaces")})
    project.write({"tests/test_b.py": tests("crash_on_refunds", "cents_of_refunds")})
    project.write({"CHANGES.md": "- Fixed lost cents of foreign refunds, which were always rounded down.\n"})
    change(project, "Fix crash", "round(amount)", "round(amount, 2)")
    project.write({"tests/test_a.py": tests("spaces").replace("\n\n", "\n    assert left and right\n") + tests("tabs")})
    change(project, "Fix lost receipts with tabs or spaces", "+ name", "+ name.strip()")
    change(project, "Fix double charges by slow banks", "amount, LIMIT", "amount, LIMIT, key", "test_card_pay_out")
    assert sorted(line.partition("” ")[2] for line in past(ws)) == ["", "", "Test: `test_cents_of_refunds`."]


def test_one_step_of_a_long_squash_is_not_quoted_for_the_whole(ws, project):
    steps = (f"* Prevent path traversal through {it} receipts" for it in ("signed", "mailed", "printed", "stored"))
    change(project, "\n\n".join(["Merge commit from fork", *steps]), "+ name", "+ basename(name)")
    assert past(ws) == ["Security fix in `receipt_path` (YEAR)."]


def test_a_change_that_lay_mainly_elsewhere_says_so_and_a_test_of_the_other_file_is_not_named(ws, project):
    project.write({"shop/mail.py": "def send(to):\n    return post(to, most=1000, wait=True, again=False)\n"})
    change(project, "Stop denial of service by sending 1000 mails at most", "amount, LIMIT", "amount, LIMIT, None")
    project.replace("shop/mail.py", "again=False", "again=False, end=PDF")
    reason = "Fix crash of old printers on receipts that lack the pdf ending"
    change(
        project, reason, '" + name', '" + name.strip().lower() + ending(name, ".pdf", 3)', "test_mail_has_a_pdf_ending"
    )
    assert past(ws) == [
        "Security fix in this file and 1 other file (YEAR): “Stop denial of service by sending 1000 mails at most.”",
        f"Fix in `receipt_path` and 1 other file (YEAR): “{reason}.”",
    ]


@pytest.mark.parametrize(
    ("message", "comment"),
    [
        ("Fix lost cents of foreign refunds", "  # Foreign refunds lost their cents."),
        ("Fix some issues with lost cents of foreign refunds", ""),
        ("Fix lost cents of foreign refunds and some cosmetic changes", ""),
        ("Fix code for cents that seems fine but fails in some systems", ""),
        ("Fix lost cents of refunds in pay.receipt_path", ""),
        ("Add cents to foreign refunds\n\nFix #15", ""),
        ("Keep the cents of refunds\n\nSince the wrong call is gone, this simplifies it and cannot fail.", ""),
        ("Foreign refunds keep their cents", ""),
        ('Revert "Revert "Foreign refunds keep their cents""', ""),
    ],
)
def test_what_a_comment_says_or_what_gives_no_reason_is_not_told(ws, project, message, comment):
    change(project, message, "round(amount)", f"round(amount, 2){comment}", "test_cents_are_kept")
    assert past(ws) == []


def test_what_was_taken_back_and_then_done_after_all_is_not_told(ws, project):
    old, new = "return post(amount, LIMIT)", "return post(amount, LIMIT, batched=True)"
    tried = change(project, "Send large payments in nightly batches", old, new)
    change(project, f'Revert "Send large payments in nightly batches"\n\nThis reverts commit {tried}.', new, old)
    assert "tried" in {fact.section for fact in ws.learn("shop/pay.py").facts}
    project.replace("shop/pay.py", "def _whole", f"def nightly(amount):\n    {new}\n\ndef _whole")
    project.commit("Give batches another go")
    assert "tried" not in {fact.section for fact in ws.learn("shop/pay.py").facts}


def test_a_namesake_is_not_taken_for_its_function_or_method(project):
    kinds = "".join(
        f"class {name}Printer(Printer):\n    def show(self):\n{body}        return 1\n"
        for name, body in (("Text", ""), ("Html", "        self.a = 1\n        self.b = 2\n"), ("Csv", ""))
    )
    tool = """
        from printers import TextPrinter, width

        class Tool:
            def run(self, name):
                self.width = width
                printer = {"text": TextPrinter}[name]()
                printer.show()
    """
    project.write(
        {"printers.py": f"def width(): ...\nclass Printer:\n    def show(self): ...\n{kinds}", "tool.py": tool}
    )
    with Workspace(project.root) as ws:
        learned = ws.learn("printers.py")
    assert "flow: From `tool.py`: `Tool.run` → `TextPrinter.show`." in briefing(learned)
    assert learned.memories == () and "HtmlPrinter.show" not in " ".join(briefing(learned))


def test_the_terminal_has_one_screen_with_security_first_and_the_rest_in_the_report(project):
    goods = ("apples", "bread", "cheese", "dates", "eggs", "figs", "grapes", "honey", "ink", "jam", "kale", "lemons")
    project.commit("Add prices", {"prices.py": "".join(f"def {it}(x):\n    return x + {it}_fee\n\n" for it in goods)})
    for name in goods:
        project.replace("prices.py", f"x + {name}_fee", f"min(x, {name}_cap) + {name}_fee")
        harm = "an attacker's order" if name == "apples" else "large weekly orders"
        project.commit(f"Fix overflow of {name} prices on {harm}")
    lines = project.run("learn", "prices.py").stdout.splitlines()
    assert lines[2] == "What must not be broken:"
    assert re.fullmatch(r"- Security fix in `apples` .*order\.”  \(prices\.py:2, \w{8}\)", lines[3])
    assert sum(line.startswith("- Fix in") for line in lines) == 5
    assert re.fullmatch(r"  and \d+ more in the report", lines[9])


def test_a_plugin_is_used_by_its_name_and_as_a_fixture(project):
    plugins = ("cache", "clock", "disk", "mail")
    files = {f"kit/{name}.py": "" for name in ("__init__", *plugins)} | {
        "kit/clock.py": "import pytest\n\n@pytest.fixture(name='now')\ndef _now():\n    return 1\n\n@pytest.fixture\ndef tick():\n    return 2\n",
        "kit/load.py": "PLUGINS = (\n" + "".join(f'    "{name}",\n' for name in plugins) + ')\nWORD = {"a": "clock"}\n',
        "kit/lazy.py": 'BY_MODULE = {"kit.clock": ["tick"]}\nlogger = get_logger("kit.clock")\n',
        "pyproject.toml": '[project.entry-points.pytest11]\nclock = "kit.clock"\n[tool.mypy]\nmodule = "kit.clock"\n',
        "tests/test_day.py": "def test_noon(now):\n    pass\n\ndef helper(now):\n    pass\n",
        "tests/test_clock.py": "def test_ticks(tick):\n    pass\n",
        "tests/test_own.py": "import pytest\n\n@pytest.fixture\ndef now():\n    pass\n\ndef test_own(now):\n    pass\n",
    }
    project.commit("Add the kit", files)
    with Workspace(project.root) as ws:
        assert briefing(ws.learn("kit/clock.py"))[1:] == snapshot(
            [
                "users: `lazy.py` names it by a string, in `BY_MODULE`.",
                "users: `load.py` names it by a string, in `PLUGINS`.",
                "users: `pyproject.toml` names it by a string, in `project.entry-points.pytest11`.",
                "users: As a fixture, `now` is asked for by `test_noon`.",
            ]
        )
        assert briefing(ws.learn("kit/clock.py::_now")) == snapshot(
            ["users: As a fixture, `now` is asked for by `test_noon`."]
        )
