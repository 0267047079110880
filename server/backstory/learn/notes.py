"""What a step of learning writes down."""

from dataclasses import dataclass
from enum import StrEnum

from backstory.inquiry.evidence import Evidence
from backstory.memory.keeper import Finding


class Topic(StrEnum):
    """The report's sections, in order."""

    PURPOSE = "What it is for"
    KNOWN = "Already remembered"
    USERS = "Who uses it"
    DEPENDENCIES = "What it depends on"
    TESTS = "Tests"
    HISTORY = "Why it is as it is"
    COMPANIONS = "What changes with it"
    CONVENTIONS = "Conventions"
    ANSWERS = "What bears on the question"


@dataclass(frozen=True)
class Note:
    topic: Topic
    evidence: Evidence
    finding: Finding | None = None
    """Set where the note is worth meeting again in a hover."""
