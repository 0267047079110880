"""The past bugs that a failure is a repeat of."""

from dataclasses import dataclass

from backstory.code.symbols import Place
from backstory.debug.failure import Failure
from backstory.inquiry.sources import Sources
from backstory.memory.anchors import State
from backstory.memory.record import Memory


@dataclass(frozen=True)
class FailedFix:
    diff: str
    why: str
    """A few words that quote no captured value, such as "breaks 3 other tests"."""


@dataclass(frozen=True)
class PastBug:
    memory: Memory
    cause: Place | None
    """Where the earlier cause is now. None if that code is gone."""
    line: int
    """The faulty line, if the code still has it; else 0."""
    state: State
    exact: bool
    """The same signature. Otherwise the same statement failed, reached another way."""
    confidence: float
    fix: str
    """The diff that was verified, or ""."""
    failed: tuple[FailedFix, ...]
    summary: str
    """Two or three sentences for a report: when, the cause, the fix that worked and those that did not."""


def past_bugs(sources: Sources, failure: Failure) -> list[PastBug]:
    """The best match first. Ask once the failure has its error and frames, and before `remember_bug`."""
    raise NotImplementedError
