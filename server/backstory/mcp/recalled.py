"""What an agent gets from `why`, `search`, `query` and `remember`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from backstory.code.symbols import Place
from backstory.index.entries import Hit, Within
from backstory.mcp.bounds import clip, fit
from backstory.memory.query.table import Row
from backstory.memory.record import Home, Memory, Source
from backstory.memory.store import Store
from backstory.recall.story import Story, remarks
from backstory.system.errors import BackstoryError
from backstory.system.markdown import shorten

_COMMITS = 8
_SHORT_ID = 10
_LIST_ITEMS = 20


@dataclass(frozen=True)
class Told:
    id: str
    type: str
    source: str
    date: str
    place: str
    text: str
    remarks: list[str]


@dataclass(frozen=True)
class Commit:
    commit: str
    date: str
    subject: str
    reason: str


@dataclass(frozen=True)
class Backstory:
    place: str
    memories: list[Told]
    history: list[Commit]
    notices: list[str]


def backstory(story: Story) -> Backstory:
    told = (
        Told(it.id, it.type, it.source, it.date, str(each.place), clip(it.text, 700), remarks(each))
        for each in story.memories
        for it in [each.memory]
    )
    commits = (
        Commit(it.id[:_SHORT_ID], it.day, shorten(it.subject, 160), shorten(change.reason, 400))
        for change in story.history[:_COMMITS]
        for it in [change.commit]
    )
    memories, history = fit(told, 6000), fit(commits, 3500)
    notices = []
    if more := len(story.memories) - len(memories):
        notices.append(f"Memories left out: {more}. Ask about a narrower place, or use `query`.")
    if more := len(story.history) - len(history):
        notices.append(f"Less telling commits left out: {more}.")
    if not memories and not history:
        notices.append("Nothing is known of it yet.")
    return Backstory(str(story.place), memories, history, notices)


@dataclass(frozen=True)
class Match:
    kind: str
    place: str
    id: str
    text: str
    remarks: list[str]


@dataclass(frozen=True)
class Matches:
    hits: list[Match]
    left_out: int


def matches(hits: Sequence[Hit], store: Store) -> Matches:
    kept = fit((_match(hit, store) for hit in hits), 8000)
    return Matches(kept, len(hits) - len(kept))


def _match(hit: Hit, store: Store) -> Match:
    if hit.kind == Within.MEMORY and (memory := store.get(hit.id)):
        place = str(memory.anchors[0].place) if memory.anchors else ""
        marks = [memory.type, memory.status, f"source: {memory.source}", *["draft"] * (memory.home is Home.DRAFT)]
        return Match(hit.kind, place, memory.id, clip(memory.text, 400), marks)
    if hit.kind == Within.HISTORY:
        return Match(hit.kind, "", hit.id[:_SHORT_ID], shorten(hit.title, 200), [])
    return Match(hit.kind, str(Place(hit.path, hit.symbol)), "", shorten(hit.title, 200), [f"line {hit.line}"])


@dataclass(frozen=True)
class Rows:
    rows: list[dict[str, Any]]
    total: int
    next_offset: int | None


def rows(found: Sequence[Row], offset: int, limit: int) -> Rows:
    """A page of rows. One row alone may have long text."""
    page = found[offset : offset + limit]
    for length in (8000, 3000, 400) if len(page) == 1 else (400,):
        if kept := fit(({name: _clipped(value, length) for name, value in row.items()} for row in page), 12_000):
            break
    if page and not kept:
        raise BackstoryError("The first row alone is too large to send. Select fewer fields.")
    end = offset + len(kept)
    return Rows(kept, len(found), end if end < len(found) else None)


def _clipped(value: object, length: int) -> object:
    if isinstance(value, list):
        more = len(value) - _LIST_ITEMS
        return [*(_clipped(item, 200) for item in value[:_LIST_ITEMS]), *[f"… [{more} more]"] * (more > 0)]
    return clip(value, length) if isinstance(value, str) else value


@dataclass(frozen=True)
class Remembered:
    id: str
    path: str
    new: bool
    outcome: str


def remembered(memory: Memory, is_new: bool, store: Store) -> Remembered:
    if is_new:
        outcome = "Saved, marked as an agent's. Mention the file to the user, to review and commit with the change."
    elif not memory.is_current:
        outcome = f"Not saved: this was said before, and is {memory.status} now. Ask the user whether it holds."
    elif memory.source is Source.AGENT and memory.home is Home.PROJECT:
        outcome = "An agent has said this before. That memory now has your places and tags too."
    else:
        outcome = f"Not saved: this memory (source: {memory.source}) says it already, and is left as it is."
    return Remembered(memory.id, store.label(memory.file), is_new, outcome)
