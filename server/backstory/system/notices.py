"""Telling a user what went short and the way out, in the words of the door that they came in by."""

from enum import Enum, IntEnum
from typing import Self


class Audience(IntEnum):
    TERMINAL = 0
    """Also the Python API, whose arguments are named like the flags."""
    EDITOR = 1
    AGENT = 2


class Remedy(Enum):
    """A way out, as a sentence for each audience in turn.

    An agent is never told of a flag that gives consent: it would go to the shell and give it to itself.
    """

    ALLOW_TESTS = (
        'Answer "Run" or pass --yes. `backstory allow` gives consent for good.',
        'Try again, and answer "Run".',
        "",
    )
    ALLOW_ALTERED = (
        'Answer "Run" or pass --yes. `backstory allow --altered` gives consent for good.',
        'Try again, and answer "Run".',
        "",
    )
    ALLOW_MODEL_CODE = (
        'Answer "Run". `backstory allow --model-code` gives consent for good.',
        'Try again, and answer "Run".',
        "",
    )
    BUDGET = (
        "Give it more time with --budget.",
        'Run "Explain again with more time".',
        "Give it more time with `budget`.",
    )
    NAME_A_FAILURE = (
        "Give a test id or a traceback: `explain tests/test_cart.py::test_total`, `explain --log FILE` "
        "or `explain --script FILE`.",
        "Put the cursor in a test, or select a traceback.",
        "Give a test id as `test`, or a traceback as `log_text`.",
    )
    NAME_A_PLACE = (
        "Name the place with --at PATH::SYMBOL.",
        "Plan it again, and name the function or class.",
        "Name the place with `at`.",
    )
    PYTHON = (
        "Choose another Python with --python or the setting `python`.",
        "Choose another Python with the setting `python`.",
        "The user's setting `python` chooses another Python.",
    )
    SUITE = (
        "Choose the tests with --suite.",
        "Choose the tests with the setting `suite`.",
        "The user's setting `suite` chooses the tests.",
    )
    UNCONFINED = (
        "With --unconfined they run anyway, but altered code could then delete or overwrite any of your files, "
        "and change any database that the tests reach.",
        'With "Run unconfined" they run anyway, but altered code could then delete or overwrite any of your files, '
        "and change any database that the tests reach.",
        "",
    )
    UNDO = ("`backstory undo` takes it back.", '"Undo the last patch" takes it back.', "")
    AGENDA = (
        "`backstory agenda --run ID` investigates one, and `--dismiss ID` drops it for good.",
        '"Show the agenda" runs or dismisses one.',
        "",
    )
    AUDIT = ("`backstory audit` makes it again.", '"Audit the workspace" makes it again.', "")
    QUEUE = (
        "Choose with `backstory queue --approve ID` or `--reject ID`.",
        'Choose with "Show the patches to approve".',
        "",
    )
    START_A_SESSION = (
        "Start one with `learn` or `explain`.",
        'Run "Learn about this module" or "Explain root cause" first.',
        "Start one with `learn` or `explain`.",
    )
    WHY = ("`backstory why` has its history.", '"Show the full backstory" has its history.', "`why` has its history.")
    FORGET = ("`backstory forget` with that id has it try again.", "", "")
    TRUST = (
        "Read it and run `backstory trust`.",
        'Read it and run "Approve the project\'s settings".',
        "",
    )
    UPKEEP = ("Run `backstory upkeep`.", 'Run "Do upkeep now".', "")


class Notice(str):
    """Sentences and remedies. Programs get notices as strings, so it is one: its wording for the terminal.

    Put it into a longer one as `Notice(first, notice)`. An f-string would lose the remedy.
    """

    parts: tuple[str | Remedy, ...]

    def __new__(cls, *given: str | Remedy) -> Self:
        parts = tuple(part for each in given for part in (each.parts if isinstance(each, Notice) else [each]))
        notice = super().__new__(cls, _joined(parts, Audience.TERMINAL))
        notice.parts = parts
        return notice


def worded(message: str | Exception, audience: Audience) -> str:
    """A notice, or an error that was raised with one, for an audience. Other text is the same for all."""
    said = message.args[0] if isinstance(message, Exception) and len(message.args) == 1 else message
    return _joined(said.parts, audience) if isinstance(said, Notice) else str(message)


def _joined(parts: tuple[str | Remedy, ...], audience: Audience) -> str:
    return " ".join(filter(None, (part.value[audience] if isinstance(part, Remedy) else part for part in parts)))
