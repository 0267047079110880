"""The lists of memories that an editor shows at its side."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated

from backstory.code.symbols import Place
from backstory.commands.context import EditorContext
from backstory.commands.signatures import Arg
from backstory.memory.anchors import AnchorState
from backstory.memory.bugs import is_fix_of, marked_title
from backstory.memory.learned import as_learned
from backstory.memory.recall import RecalledMemory
from backstory.memory.record import Home, Memory
from backstory.system.errors import BackstoryError

_VIEWS = ("file", "review", "timeline")


@dataclass(frozen=True)
class CodeLocation:
    uri: str
    symbol: str
    line: int
    """Counted from 1."""


@dataclass(frozen=True)
class ListedMemory:
    id: str
    title: str
    type: str
    date: str
    state: AnchorState
    summary: str
    draft: bool
    needs_review: bool
    can_confirm: bool
    uri: str
    location: CodeLocation | None


def list_memories(
    context: EditorContext, *, view: Annotated[str, Arg()] = "file", limit: Annotated[int, Arg()] = 200
) -> list[ListedMemory]:
    """List memories, in the `view` `file`, `review` or `timeline`; see below.

    A file's are in the order of its lines. The others have the newest first, and drafts after what has changed.
    """
    if view not in _VIEWS or limit < 0:
        raise BackstoryError(f"`view` must be one of {', '.join(_VIEWS)}, and `limit` 0 or more.")
    code, recall, uri_of = context.project.code, context.project.last_recall, cache(context.window.uri_of)

    def location(place: Place) -> CodeLocation:
        file, symbol = Path(os.path.normpath(context.project.root / place.path)), code.symbol(place)
        return CodeLocation(uri_of(file), place.symbol, symbol.line if symbol else 1)

    def entry(memory: Memory, anchors: Sequence[RecalledMemory]) -> ListedMemory:
        is_due = recall.is_due(memory) and any(each.needs_review for each in anchors)
        shown = min(anchors, key=lambda each: each.needs_review != is_due, default=None)
        return ListedMemory(
            id=memory.id,
            title=marked_title(code, memory),
            type=memory.type,
            date=memory.date,
            state=shown.state if shown else AnchorState.FRESH,
            summary=memory.summary,
            draft=memory.home is Home.DRAFT,
            needs_review=is_due,
            can_confirm=recall.can_confirm(memory),
            uri=uri_of(memory.file),
            location=location(shown.place) if shown and shown.state is not AnchorState.LOST else None,
        )

    if view == "file":
        by_id: dict[str, list[RecalledMemory]] = {}
        for each in recall.in_file(context.path):
            by_id.setdefault(each.memory.id, []).append(each)
        entries = [entry(anchors[0].memory, anchors) for anchors in by_id.values()]
        return sorted(entries, key=lambda it: it.location.line if it.location else math.inf)[:limit]
    store = context.project.store
    memories = [it for it in store.all() if it.is_current and not it.only_steers]
    memories = as_learned(memories, store, context.project.git) if view == "timeline" else memories
    memories.sort(key=_newest_first)
    if view == "review":
        due = [memory for memory in memories if recall.is_due(memory)]
        drafts = {memory.id: memory for memory in memories if memory.home is Home.DRAFT and memory not in due}
        memories = due + [memory for memory in drafts.values() if not is_fix_of(memory, drafts)]
    return [entry(memory, recall.anchors(memory)) for memory in memories[:limit]]


def _newest_first(memory: Memory) -> tuple[float, str]:
    return -memory.timestamp.timestamp() if memory.timestamp else 0.0, memory.id
