"""Nothing runs without a yes. Silence is no yes."""

import hashlib
import os
from enum import StrEnum
from pathlib import Path

from backstory.system.folders import config_folder
from backstory.system.jobs import Job
from backstory.system.stored import Damaged, Stored

RUN, TESTS_ONLY, ALWAYS, REFUSE = "Run", "Tests only", "Always in this workspace", "Don't run"
_PATIENCE = 30.0


class Level(StrEnum):
    TESTS = "tests"
    ALTERED_CODE = "altered-code"
    MODEL_CODE = "model-code"
    """Asked each time: it is never kept, and `--yes` does not give it."""


def has_consent(root: Path, level: Level, question: str, job: Job, *, yes: bool = False) -> bool:
    if level is Level.MODEL_CODE:
        return job.ask(question, (RUN, REFUSE)) == RUN
    if yes or _is_standing(root, level):
        return True
    answer = job.ask(question, (RUN, ALWAYS, REFUSE))
    if answer == ALWAYS:
        grant(root, level)
    return answer in (RUN, ALWAYS)


def consent_to_explain(root: Path, question: str, job: Job, *, yes: bool = False) -> frozenset[Level]:
    """One question for both the tests and altered code."""
    both = frozenset({Level.TESTS, Level.ALTERED_CODE})
    standing = both if yes else frozenset(level for level in both if _is_standing(root, level))
    if standing == both:
        return both
    # Where the tests may run anyway, an ignored question must not hold them up.
    asker = job.impatient(_PATIENCE) if Level.TESTS in standing else job
    answer = asker.ask(question, (RUN, TESTS_ONLY, ALWAYS, REFUSE))
    if answer == ALWAYS:
        for level in both:
            grant(root, level)
    if answer in (RUN, ALWAYS):
        return both
    if answer == TESTS_ONLY:
        return frozenset({Level.TESTS})
    return frozenset() if answer == REFUSE else standing


def grant(root: Path, level: Level = Level.TESTS) -> None:
    _record(root, level).write({"root": str(root.resolve())})


def revoke(root: Path) -> None:
    for level in Level:
        _record(root, level).delete()


def _is_standing(root: Path, level: Level) -> bool:
    """A damaged record is no consent. A newer one raises, since it may hold conditions that we would overlook."""
    try:
        return _record(root, level).load() == str(root.resolve())
    except Damaged:
        return False


def _record(root: Path, level: Level) -> Stored[str]:
    digest = hashlib.sha256(os.fsencode(root.resolve())).hexdigest()
    return Stored(config_folder() / "consent" / f"{digest}-{level}.json", lambda record: str(record["root"]))
