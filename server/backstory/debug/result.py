"""What an explanation gives back. `dataclasses.asdict` of it is the JSON."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Suspect:
    path: str
    symbol: str
    line: int
    evidence: tuple[str, ...]


@dataclass(frozen=True)
class Explanation:
    suspects: tuple[Suspect, ...]
    confidence: float
    recalled: tuple[str, ...]
    patch: None
    report: str
    memories: tuple[str, ...]
    summary: str
    notices: tuple[str, ...]
