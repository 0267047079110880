"""Keeping an explained bug as one memory."""

from collections.abc import Sequence
from dataclasses import dataclass

from backstory.code.symbols import Place
from backstory.debug.failure import Failure
from backstory.debug.recalling import FailedFix
from backstory.inquiry.sources import Sources
from backstory.memory.record import Memory


@dataclass(frozen=True)
class Bug:
    """What an investigation found."""

    failure: Failure
    cause: Place
    line: int
    confidence: float
    tested: bool
    """The failure was reproduced and compared with passing tests. Otherwise the memory is a draft."""
    fix: str = ""
    """A verified diff."""
    failed: Sequence[FailedFix] = ()
    broken_by: str = ""
    """The commit that bisecting found."""


def remember_bug(sources: Sources, bug: Bug) -> Memory:
    """Write the bug, or strengthen its memory. Call it before a patch is applied: it reads the faulty code."""
    raise NotImplementedError
