"""What an explanation gives back. `dataclasses.asdict` of it is the JSON."""

from dataclasses import dataclass

from backstory.runner.patches import Patch


@dataclass(frozen=True)
class Suspect:
    path: str
    symbol: str
    line: int
    evidence: tuple[str, ...]


@dataclass(frozen=True)
class FailingTest:
    test: str
    path: str
    line: int
    """The line of the test at which it fails."""
    message: str


@dataclass(frozen=True)
class Explanation:
    suspects: tuple[Suspect, ...]
    confidence: float
    recalled: tuple[str, ...]
    patch: Patch | None
    report: str
    memories: tuple[str, ...]
    summary: str
    notices: tuple[str, ...]
    applied: bool = False
    failures: tuple[FailingTest, ...] = ()
    """Every test that failed in the runs."""
    session: str = ""
    """For follow-up questions."""
