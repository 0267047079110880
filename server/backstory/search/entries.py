"""What goes into the index, and what comes out."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from backstory.code.language import is_source
from backstory.code.source import MAX_SYMBOLS, TooManySymbols, Unparsable
from backstory.code.symbols import Place, Symbol, SymbolKind
from backstory.search.documents import Passage, marked_comments, passages
from backstory.system.markdown import shorten
from backstory.system.secret_files import is_secret_file
from backstory.system.text import valid_text

if TYPE_CHECKING:
    from backstory.code.module import Module
    from backstory.history.commits import Commit
    from backstory.memory.record import Memory

_TIMES_REPEATED = 10
_TITLE = 200
_CELL = re.compile(r"[^\n]+(?:\n\n?[^\n]+)*")


class Within(StrEnum):
    CODE = "code"
    MEMORY = "memory"
    HISTORY = "history"
    DOCS = "docs"
    """Documents, and the comments that give a reason."""


@dataclass(frozen=True)
class IndexEntry:
    kind: Within
    id: str
    """A file's path, a memory's id or a commit's. Entries that share it are replaced together."""
    title: str
    name: str
    """The words that count most."""
    text: str
    path: str = ""
    symbol: str = ""
    line: int = 0
    is_hidden: bool = False
    """The embedder is not given its text, so only its words find it."""

    @property
    def key(self) -> str:
        return key_of(self.kind, self.id)


@dataclass(frozen=True)
class Changes:
    """What the indexer is told of the workspace."""

    paths: Sequence[str]
    touched: Collection[str] | None
    """The only files whose saved text may have changed. None where any may have."""
    buffers: Mapping[str, str]
    added: Sequence[IndexEntry] = ()
    """The memories that are new or changed."""
    gone: Collection[str] = ()
    """The keys of those that are no more."""
    is_whole: bool = False
    """Nothing that was told before counts."""
    deferred: Sequence[str] = ()
    """Documents that can wait. Those that the table already has are kept current."""
    is_awaited: bool = True
    """Else one process does it all, which leaves the other cores and their memory to the user."""


@dataclass(frozen=True)
class HeldCommits:
    """Which commits the table holds."""

    mark: str = ""
    """Names HEAD, and all else that decides their rows. Empty while they are being read."""
    is_asked_for: bool = False
    """All of them were wanted once, so all are kept from then on."""
    lacks_older: bool = False


@dataclass(frozen=True)
class Hit:
    kind: str
    title: str
    path: str
    symbol: str
    line: int
    score: float
    id: str
    similarity: float
    """The cosine between the query and the entry."""


@dataclass(frozen=True)
class Skipped:
    path: str
    reason: str


@dataclass(frozen=True)
class Indexed:
    files: int
    symbols: int
    memories: int
    parsed: int
    """How many files had a text that was not seen before."""
    skipped: tuple[Skipped, ...]
    documents: int = 0
    unread_documents: int = 0
    """They wait for a search in the docs."""


def key_of(kind: Within, id: str) -> str:
    return f"{kind}:{valid_text(id)}"


def file_key(path: str) -> str:
    return key_of(Within.CODE if is_source(path) else Within.DOCS, path)


def code_entries(module: "Module") -> list[IndexEntry]:
    """Raises Unparsable for a file that no person wrote."""
    path = module.path
    if len(module.found) > MAX_SYMBOLS:
        raise TooManySymbols
    outline = " ".join(name for name in module.symbols if "." not in name)
    title = module.doc.partition("\n")[0][:120] or path
    packages = " ".join(dict.fromkeys(entry.module for entry in module.imports if not entry.module.startswith(".")))
    about = f"{module.doc}\n{outline}\n{packages}"
    entries = [IndexEntry(Within.CODE, path, title, path.rpartition(".")[0], about, path, "", 1)]
    # Symbols that share a line each get all of it, which in minified code takes quadratic time.
    room = _TIMES_REPEATED * len(module.text) + 1_000_000
    for symbol, text in _own_texts(module):
        if (room := room - len(text)) < 0:
            raise Unparsable("it is minified")
        entries.append(
            IndexEntry(Within.CODE, path, symbol.details.signature, symbol.name, text, path, symbol.name, symbol.line)
        )
    entries += _cell_entries(module) if module.language.extract else ()
    return _hidden_if_secret(path, [*entries, *(_passage_entry(path, it) for it in marked_comments(path, module.text))])


def _cell_entries(module: "Module") -> Iterator[IndexEntry]:
    """Most of a notebook is in no function."""
    loose = "\n".join("" if module.symbol_at(number) else line for number, line in enumerate(module.lines, 1))
    line, end = 1, 0
    for cell in islice(_CELL.finditer(loose), MAX_SYMBOLS):
        line, end = line + loose.count("\n", end, cell.start()), cell.start()
        if title := shorten(cell[0].lstrip("# \n").partition("\n")[0][: 2 * _TITLE], _TITLE):
            yield IndexEntry(Within.CODE, module.path, title, "", cell[0], module.path, "", line)


def document_entries(path: str, text: str) -> list[IndexEntry]:
    """Raises Unparsable for a document with nothing to find."""
    entries = [_passage_entry(path, it) for it in islice(passages(path, text), MAX_SYMBOLS)]
    if not entries:
        raise Unparsable("it has no text")
    return _hidden_if_secret(path, entries)


def _passage_entry(path: str, passage: Passage) -> IndexEntry:
    heading, text = passage.heading, passage.text
    title = ": ".join(filter(None, (heading, text))) if passage.is_entry or not heading else heading
    return IndexEntry(Within.DOCS, path, shorten(title[: 2 * _TITLE], _TITLE), heading, text, path, "", passage.line)


def _hidden_if_secret(path: str, entries: list[IndexEntry]) -> list[IndexEntry]:
    """No other kind of hidden file is indexed at all."""
    return [replace(entry, is_hidden=True) for entry in entries] if is_secret_file(path) else entries


def _own_texts(module: "Module") -> Iterator[tuple[Symbol, str]]:
    """Each symbol's source, less the lines of a class's members."""
    members: dict[str, set[int]] = defaultdict(set)
    for symbol in module.symbols.values():
        if owner := symbol.place.owner:
            members[owner].update(*(range(part.first, part.last + 1) for part in symbol.definitions))
    for name, symbol in module.symbols.items():
        hidden = members.get(name, ()) if symbol.kind is SymbolKind.CLASS else ()
        parts = (enumerate(module.lines[part.first - 1 : part.last], part.first) for part in symbol.definitions)
        yield symbol, "\n".join([line for part in parts for number, line in part if number not in hidden])


def memory_entry(memory: "Memory", label: Callable[[Path], str]) -> IndexEntry:
    """A hit leads to the memory's first anchor, or else to its own file."""
    place = memory.anchors[0].place if memory.anchors else Place(label(memory.file))
    text = " ".join([memory.body, *memory.tags, *(anchor.place.symbol for anchor in memory.anchors)])
    return IndexEntry(Within.MEMORY, memory.id, memory.title, memory.title, text, place.path, place.symbol, 1)


def commit_entry(commit: "Commit") -> IndexEntry:
    path = commit.paths[0] if len(commit.paths) == 1 else ""
    return IndexEntry(Within.HISTORY, commit.id, commit.subject, commit.subject, commit.body, path)
