"""An edit that may be the fix."""

from dataclasses import dataclass
from enum import StrEnum

from backstory.runner.patches import Edit


class Origin(StrEnum):
    REVERT = "revert"
    MEMORY = "memory"
    EDIT = "edit"
    MODEL = "model"


@dataclass(frozen=True)
class Candidate:
    edits: tuple[Edit, ...]
    summary: str
    origin: Origin
    cost: float = 0
    """How unlike a real fix it is, from 1 (a boundary moved by one) to about 6."""
    removes: bool = False
    """It takes behaviour away, which passes many a test for the wrong reason."""
