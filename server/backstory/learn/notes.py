"""What a step of learning writes down, and what it leaves open."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from backstory.code.symbols import Place, Reference, Symbol
from backstory.inquiry.evidence import Evidence
from backstory.memory.keeper import Finding
from backstory.memory.record import Source


class Topic(StrEnum):
    """The report's sections, in order."""

    ANSWERS = "What answers it"
    PURPOSE = "What it is for"
    KNOWN = "Already remembered"
    USERS = "How it is driven"
    HISTORY = "Why it is as it is"
    CONVENTIONS = "Conventions"
    COMPANIONS = "What changes together"
    DEPENDENCIES = "What it depends on"
    TESTS = "Tests"


@dataclass(frozen=True)
class Note:
    topic: Topic
    text: str
    cites: tuple[Evidence, ...]
    """The first is a line of the workspace."""
    worth: float = 0.5
    """How much it tells a newcomer, from 0 to 1."""
    finding: Finding | None = None
    """Set where the note is worth meeting again in a hover."""


@dataclass(frozen=True)
class Reading:
    """What looking into a gap gave."""

    notes: Sequence[Note]
    support: float
    """How much of the gap the evidence closes, from 0 to 1."""
    opens: Sequence["Gap"] = ()
    unknown: str = ""
    explains: Sequence[Place] = ()
    """The places on which it recalled a memory that still holds."""


@dataclass(frozen=True)
class Gap:
    purpose: str
    read: Callable[[], Reading] = field(repr=False)
    weight: float = 1.0
    is_basic: bool = False
    """Memories come from basic gaps alone, so that they do not depend on which leads were followed."""
    asks_why: Place | None = None
    """A memory on this place closes the gap."""


def at(symbol: Symbol, line: int = 0) -> Evidence:
    return Evidence("", symbol.place.path, symbol.name, line or symbol.line)


def at_use(use: Reference) -> Evidence:
    return Evidence(use.text, use.within.path, use.within.symbol, use.line)


def finding(key: str, type: str, title: str, body: str, places: Sequence[Place], confidence: float) -> Finding:
    return Finding(key, type, title, body, places, Source.LEARN, confidence)
