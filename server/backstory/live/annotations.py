"""What an editor shows on code unasked: lenses, hints on code that has changed under a memory, and warnings."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from backstory.live.documents import TextDocument, TextRange
from backstory.live.editor import Action, Mark, Severity
from backstory.live.open_folder import OpenFile
from backstory.memory.anchors import AnchorState
from backstory.memory.bugs import is_fix_of
from backstory.memory.recall import RecalledMemory
from backstory.memory.record import LONG_TERM_TYPES
from backstory.system.markdown import shorten
from backstory.system.phrases import count

if TYPE_CHECKING:  # Start-up does not wait for these. The first pass in the background imports them.
    from backstory.code.shapes import QuickFix
    from backstory.review.finding import Finding
    from backstory.review.warnings import Warning as Warned

_NAMED_TYPES = (*LONG_TERM_TYPES, "error", "fix")
_KINDS_NAMED = 2


def lenses(opened: OpenFile) -> list[tuple[TextRange, Action]]:
    """A short line above each symbol that has memories. It counts them, and leaves their words to the hover."""
    module = opened.module
    if not opened.folder.settings.code_lens:
        return []
    symbols = module.symbols if module else {}
    by_name: dict[str, list[RecalledMemory]] = {}
    for each in opened.project.last_recall.in_file(opened.path):
        if each.state is not AnchorState.LOST:
            by_name.setdefault(each.place.symbol, []).append(each)
    found, shown = [], set[str]()
    for name in ("", *symbols):
        memories, symbol = by_name.get(name, []), symbols.get(name)
        if all(each.memory.id in shown for each in memories):
            continue
        # A pattern that was found may have twenty followers. Only the first gets a lens for it alone.
        shown |= {each.memory.id for each in memories if each.memory.is_machine_written}
        range = opened.name_range(symbol)
        title = _lens_title(memories) if symbol else f"This file: {_lens_title(memories)}"
        found.append((range, Action(title, "showBackstory", {"range": range} if symbol else {})))
    return sorted(found, key=lambda lens: lens[0].start.line)


def _lens_title(memories: Sequence[RecalledMemory]) -> str:
    ids = {each.memory.id for each in memories}
    memories = [each for each in memories if each.needs_a_person or not is_fix_of(each.memory, ids)] or memories
    kinds = Counter(each.memory.label.lower() if each.memory.type in _NAMED_TYPES else "note" for each in memories)
    if len(kinds) > _KINDS_NAMED:
        title = f"{len(memories)} memories"
    else:
        title = ", ".join(
            count(number, kind, "fixes" if kind == "fix" else "") for kind, number in sorted(kinds.items())
        )
    due = sum(each.needs_a_person for each in memories)
    return f"{title} · {due} to review" if due else title


def hint_marks(opened: OpenFile) -> list[Mark]:
    return [hint for _, hint in hints(opened)]


def hints(opened: OpenFile) -> list[tuple[RecalledMemory, Mark]]:
    module = opened.module
    if module is None or not opened.folder.settings.hints:
        return []
    return [
        (each, _hint(opened, each))
        for each in opened.project.last_recall.in_file(opened.path)
        if each.needs_a_person
        and (each.state is AnchorState.CHANGED or (module.is_whole and _was_sought(opened, each)))
    ]


def _was_sought(opened: OpenFile, lost: RecalledMemory) -> bool:
    """Until the search for it has ended, a missing symbol may only have been renamed."""
    anchors = opened.project.last_recall.located(lost.memory)
    return any(found.place == lost.place and found.state is AnchorState.LOST for found in anchors)


def _hint(opened: OpenFile, each: RecalledMemory) -> Mark:
    name, title = each.place.symbol, shorten(each.memory.title, 100)
    if each.state is AnchorState.LOST:
        message = f'{name} is gone, but a memory is still about it: "{title}"'
    else:
        message = f'{name} has changed. Is this still true? "{title}"'
    range = opened.name_range(opened.project.code.symbol(each.place))
    return Mark(range, message, Severity.HINT, memory=("The memory", opened.uri_of(each.memory.file)))


def warning_marks(opened: OpenFile) -> list[Mark]:
    # An editor does not say that it has applied a quick fix, but the text then is what the fix would make it.
    offered = opened.folder.offered_fix
    if offered and (opened.uri, opened.document.lines) == offered[:2]:
        opened.folder.offered_fix = None
        opened.project.user.accepted(offered[2])
    return [mark for _, mark in warnings(opened)]


def warnings(opened: OpenFile) -> list[tuple["Warned", Mark]]:
    """Where the code repeats a past bug or departs from a pattern."""
    from backstory.review import warnings as review

    module = opened.module
    found = review.warnings(opened.project, module) if module and opened.folder.settings.hints else []
    return [(each, _warning_mark(opened, each)) for each in found]


def _warning_mark(opened: OpenFile, warning: "Warned") -> Mark:
    check, memory = warning.check, opened.project.store.get(warning.memory)
    return Mark(
        range_of(opened, warning),
        warning.message,
        Severity.WARNING if check.is_serious else Severity.HINT,
        check.subject.replace(" ", "-"),
        (f"The {check.subject}", opened.uri_of(memory.file)) if memory else None,
    )


def finding_marks(opened: OpenFile) -> list[Mark]:
    return [mark for _, mark in findings(opened)]


def findings(opened: OpenFile) -> list[tuple["Finding", Mark]]:
    """Where the file undoes a fix, or puts back what was reverted."""
    folder, document = opened.folder, opened.document
    found = folder.reviews.findings(opened.path, document.normalised) if folder.settings.hints else []
    return [
        (each, Mark(_visible_line(document, each.line), each.message, Severity.WARNING, each.kind)) for each in found
    ]


def _visible_line(document: TextDocument, line: int) -> TextRange:
    """A blank line can show no mark, so the nearest text above takes it."""
    return document.word_range(next((at for at in range(line - 1, 0, -1) if document.line(at).strip()), 0))


def range_of(opened: OpenFile, span: "Warned | QuickFix") -> TextRange:
    position = opened.document.position
    return TextRange(position(span.line - 1, span.column), position(span.end_line - 1, span.end_column))
