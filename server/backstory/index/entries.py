"""What goes into the index, and what comes out."""

from dataclasses import dataclass
from enum import StrEnum

from backstory.code.module import Module
from backstory.code.symbols import Place
from backstory.history.commits import Commit
from backstory.memory.record import Memory


class Within(StrEnum):
    CODE = "code"
    MEMORY = "memory"
    HISTORY = "history"


@dataclass(frozen=True)
class Entry:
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
    imports: tuple[str, ...] = ()
    calls: tuple[str, ...] = ()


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
    """How many files were new or changed."""
    skipped: tuple[Skipped, ...]


def code_entries(module: Module) -> list[Entry]:
    path = module.path
    imports = tuple(dict.fromkeys(f"{entry.module}:{entry.name}".rstrip(":") for entry in module.imports))
    outline = " ".join(name for name in module.symbols if "." not in name)
    title = module.doc.partition("\n")[0][:120] or path
    packages = " ".join(dict.fromkeys(entry.module for entry in module.imports if not entry.module.startswith(".")))
    about = f"{module.doc}\n{outline}\n{packages}"
    entries = [Entry(Within.CODE, path, title, path[:-3], about, path, "", 1, imports)]
    for name, symbol in module.symbols.items():
        text = module.source(symbol, with_members=False)
        details = symbol.details
        entries.append(
            Entry(Within.CODE, path, details.signature, name, text, path, name, symbol.line, (), details.calls)
        )
    return entries


def memory_entry(memory: Memory, file: str) -> Entry:
    """A hit leads to the memory's first anchor, or else to its own file."""
    place = memory.anchors[0].place if memory.anchors else Place(file)
    text = " ".join([memory.body, *memory.tags, *(anchor.place.symbol for anchor in memory.anchors)])
    return Entry(Within.MEMORY, memory.id, memory.title, memory.title, text, place.path, place.symbol, 1)


def commit_entry(commit: Commit) -> Entry:
    path = commit.paths[0] if len(commit.paths) == 1 else ""
    return Entry(Within.HISTORY, commit.id, commit.subject, commit.subject, commit.body, path)
