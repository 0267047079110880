"""What a memory is: its fields, its anchors and links, and where its file lives."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from functools import cached_property
from pathlib import Path

from backstory.code.symbols import Place
from backstory.system.markdown import shorten

FOLDER = ".backstory/memory"

LONG_TERM_TYPES = ("decision", "pattern", "insight", "lesson")
"""These say how things are, so they can go stale. Every other type tells of the past."""

LINK_KINDS = {
    "related": "related",
    "supersedes": "superseded_by",
    "contradicts": "contradicted_by",
    "refines": "refined_by",
    "causes": "caused_by",
    "fixes": "fixed_by",
}
"""Each kind of link, which is also its key in a file, with the name of its backlink."""


class Status(StrEnum):
    ACTIVE = "active"
    PROPOSED = "proposed"
    SUPERSEDED = "superseded"
    ARCHIVED = "archived"


class Source(StrEnum):
    PERSON = "person"
    LEARN = "learn"
    DEBUG = "debug"
    AUDIT = "audit"
    AGENT = "agent"
    IMPORT = "import"


class Home(StrEnum):
    """Where a memory's file lives."""

    PROJECT = "project"
    """A file under `.backstory/memory`, shared through git."""
    DRAFT = "draft"
    """A private file in the user's state folder."""
    RECORD = "record"
    """One of the project's own decision records, read in place and never rewritten."""


@dataclass(frozen=True)
class Anchor:
    place: Place
    fingerprint: str = ""
    commit: str = ""
    lookalikes: tuple[str, ...] = ()
    """Other symbols of the file that resembled this one when it was anchored, and so are not it renamed."""


@dataclass(frozen=True)
class MemoryLink:
    kind: str
    target: str


@dataclass(frozen=True)
class Memory:
    id: str
    title: str
    body: str = ""
    type: str = "insight"
    timestamp: datetime | None = None
    tags: tuple[str, ...] = ()
    status: Status = Status.ACTIVE
    source: Source = Source.PERSON
    confidence: float | None = None
    anchors: tuple[Anchor, ...] = ()
    links: tuple[MemoryLink, ...] = ()
    extra: Mapping[str, object] = field(default_factory=dict, hash=False)
    """Any other front matter. Its scalars are all strings. Read its keys through the types in `kinds.py`."""
    home: Home = Home.PROJECT
    filename: str = field(default="", compare=False)

    @cached_property
    def file(self) -> Path:
        """Made when it is asked for, since making thousands is slow."""
        return Path(self.filename)

    @property
    def is_long_term(self) -> bool:
        return self.type in LONG_TERM_TYPES

    @property
    def is_current(self) -> bool:
        return self.status in (Status.ACTIVE, Status.PROPOSED)

    @property
    def is_machine_written(self) -> bool:
        return self.source in (Source.LEARN, Source.DEBUG, Source.AUDIT)

    @property
    def is_an_agents(self) -> bool:
        """No investigation can check it again, and no person has vouched for it."""
        return self.source is Source.AGENT

    @property
    def is_hideable(self) -> bool:
        """A machine or an agent wrote it, so the user's profile may hide it."""
        return self.is_machine_written or self.is_an_agents

    @property
    def only_steers(self) -> bool:
        """It tells an investigation which steps to take, and a person nothing about the code."""
        return self.type == "lesson" and self.is_machine_written and "actions" in self.extra

    @property
    def label(self) -> str:
        """Its type, as a reader is told it."""
        return "Past bug" if self.type == "error" else shorten(self.type, 30).capitalize()

    @property
    def is_labelled(self) -> bool:
        """Its title says its type already, so that a label would say it twice."""
        return self.type == "fix" and self.title.startswith(("Fixed: ", "Perhaps fixed: "))

    @property
    def text(self) -> str:
        """Title and body together, unless the title was cut from the body."""
        is_cut = " ".join(self.body.split()).startswith(self.title.removesuffix("…"))
        return self.body if is_cut else f"{self.title}\n\n{self.body}".strip()

    @property
    def summary(self) -> str:
        """What stands under the title in a hover: a `summary` key, or else the first paragraph of prose."""
        given = self.extra.get("summary")
        paragraphs = (part.strip() for part in re.split(r"\n\s*\n|^#+ .*$", self.body[:4000], flags=re.MULTILINE))
        return given if isinstance(given, str) else next((part for part in paragraphs if part), "")

    def with_summary(self, summary: str) -> "Memory":
        """An empty one removes the key, so that the first paragraph stands again."""
        extra = {**self.extra, "summary": summary}
        if not summary:
            del extra["summary"]
        return replace(self, extra=extra)

    def with_data_of(self, other: "Memory") -> "Memory":
        """With the other's further front matter laid over its own."""
        return replace(self, extra={**self.extra, **other.extra})

    def has_data_of(self, other: "Memory") -> bool:
        """Whether its front matter holds all of the other's, such as a rule or a signature."""
        return all(self.extra.get(key) == value for key, value in other.extra.items() if key != "summary")

    @property
    def date(self) -> str:
        """The day as its writer saw it, or ""."""
        return self.timestamp.date().isoformat() if self.timestamp else ""


@dataclass(frozen=True)
class FileProblem:
    file: str
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}"


def this_second() -> datetime:
    return datetime.now().astimezone().replace(microsecond=0)
