"""Nothing runs without a yes. Silence is no yes."""

import hashlib
import os
from enum import StrEnum
from pathlib import Path

from backstory.system.files import write_atomically
from backstory.system.folders import config_folder
from backstory.system.jobs import Job

RUN, ALWAYS, REFUSE = "Run", "Always in this workspace", "Don't run"


class Level(StrEnum):
    TESTS = "tests"
    ALTERED_CODE = "altered-code"
    MODEL_CODE = "model-code"
    """Asked each time: it is never kept, and `--yes` does not give it."""


def has_consent(root: Path, level: Level, question: str, job: Job, *, yes: bool = False) -> bool:
    if level is Level.MODEL_CODE:
        return job.ask(question, (RUN, REFUSE)) == RUN
    if yes or _record(root, level).exists():
        return True
    answer = job.ask(question, (RUN, ALWAYS, REFUSE))
    if answer == ALWAYS:
        grant(root, level)
    return answer in (RUN, ALWAYS)


def grant(root: Path, level: Level = Level.TESTS) -> None:
    write_atomically(_record(root, level), f"{root.resolve()}\n")


def revoke(root: Path) -> None:
    for level in Level:
        _record(root, level).unlink(missing_ok=True)


def _record(root: Path, level: Level) -> Path:
    return config_folder() / "consent" / f"{hashlib.sha256(os.fsencode(root.resolve())).hexdigest()}-{level}"
