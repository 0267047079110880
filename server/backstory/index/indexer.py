"""Keeping the table equal to the workspace, and asking it. This runs in a child process."""

import contextlib
import hashlib
import importlib
import shutil
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from filelock import FileLock

from backstory.code.module import Module
from backstory.code.source import Unparsable, read_source
from backstory.index import ranking
from backstory.index.embedder import embedder_for
from backstory.index.embedding import Embedding
from backstory.index.entries import Entry, Hit, Indexed, Skipped, Within, code_entries
from backstory.index.words import prose, query_words, search_words
from backstory.system.files import stamp
from backstory.system.jobs import Job

if TYPE_CHECKING:
    from backstory.index.table import Table

_LAYOUT = 2
"""Goes up when the same input would give other rows."""
_BATCH_ROWS = 20_000
_NAME_WEIGHT = 3

T = TypeVar("T")


class Indexer:
    def __init__(self, root: Path, folder: Path) -> None:
        threading.Thread(target=_preload, daemon=True).start()
        self._root = root
        self._embedder = embedder_for(Embedding())
        self._folder = folder / f"{self._embedder.name}-{_LAYOUT}"
        self._lock = FileLock(folder / "lock")
        self._table: Table | None = None
        self._digests: dict[str, tuple[object, str]] = {}

    def _with_table(self, use: Callable[["Table"], T]) -> T:
        from backstory.index.table import Table

        with self._lock:
            self._table = self._table or Table(self._folder, self._embedder.size)
            return use(self._table)

    def update(self, paths: Sequence[str], buffers: Mapping[str, str], others: Sequence[Entry], *, job: Job) -> Indexed:
        try:
            return self._with_table(lambda table: self._update(table, paths, buffers, others, job))
        except (RuntimeError, ValueError, OSError):
            # The table is only a cache, so a damaged one is thrown away. A second failure is reported.
            with self._lock:
                self._table = None
                shutil.rmtree(self._folder, ignore_errors=True)
                return self._with_table(lambda table: self._update(table, paths, buffers, others, job))

    def _update(
        self, table: "Table", paths: Sequence[str], buffers: Mapping[str, str], others: Sequence[Entry], job: Job
    ) -> Indexed:
        skipped: list[Skipped] = []
        files = dict(self._versions(paths, buffers, skipped))
        wanted = {_key(Within.CODE, path): version for path, version in files.items()}
        wanted |= {_key(entry.kind, entry.id): _digest(repr(entry)) for entry in others}
        stored = table.versions()
        table.remove([key for key, version in stored.items() if wanted.get(key) != version])
        missing = {key for key, version in wanted.items() if stored.get(key) != version}
        changed = [path for path in files if _key(Within.CODE, path) in missing]
        unread = len(skipped)
        batch = [entry for entry in others if _key(entry.kind, entry.id) in missing]
        for done, path in enumerate(changed):
            if done % 25 == 0:
                job.progress(f"Indexing {path}", done / len(changed))
            try:
                batch += code_entries(self._parse(path, buffers))
            except Unparsable as reason:
                skipped.append(Skipped(path, str(reason)))
            if len(batch) >= _BATCH_ROWS:
                self._add(table, batch, wanted)
                batch = []
        self._add(table, batch, wanted)
        table.settle()
        memories = sum(entry.kind is Within.MEMORY for entry in others)
        parsed = len(changed) - (len(skipped) - unread)
        return Indexed(len(paths) - len(skipped), table.count_symbols(), memories, parsed, tuple(skipped))

    def _versions(
        self, paths: Sequence[str], buffers: Mapping[str, str], skipped: list[Skipped]
    ) -> Iterator[tuple[str, str]]:
        for path in paths:
            now = buffers[path] if path in buffers else stamp(self._root / path)
            try:
                if path not in self._digests or self._digests[path][0] != now:
                    self._digests[path] = (
                        now,
                        _digest(now if isinstance(now, str) else read_source(self._root / path)),
                    )
                yield path, self._digests[path][1]
            except Unparsable as reason:
                skipped.append(Skipped(path, str(reason)))

    def _parse(self, path: str, buffers: Mapping[str, str]) -> Module:
        if path in buffers:
            saved = None
            with contextlib.suppress(Unparsable):
                saved = read_source(self._root / path)
            return Module(path, buffers[path], last_whole=saved)
        module = Module(path, read_source(self._root / path))
        if not module.is_whole and not module.symbols:
            raise Unparsable(f"it has a syntax error at line {module.first_error_line()}")
        return module

    def _add(self, table: "Table", entries: Sequence[Entry], versions: Mapping[str, str]) -> None:
        rows = [
            vars(entry)
            | {
                "key": (key := _key(entry.kind, entry.id)),
                "version": versions[key],
                "words": f"{search_words(entry.name)} " * _NAME_WEIGHT + search_words(entry.text[:20_000]),
            }
            for entry in entries
        ]
        if rows:
            table.add(rows, self._embedder.embed([prose(f"{entry.name} {entry.text[:2000]}") for entry in entries]))

    def search(self, text: str, within: str | None, limit: int, *, job: Job) -> list[Hit]:
        words, wide = query_words(text), max(50, limit * 3)
        if not words:
            return []
        vector = self._embedder.embed([prose(text)])[0]
        found = self._with_table(
            lambda table: (table.by_words(words, within, wide), table.by_vector(vector, within, wide))
        )
        return ranking.fuse(vector, *found, limit)

    def spread(self, words: Sequence[str], *, job: Job) -> dict[str, int]:
        return self._with_table(lambda table: {word: table.count_holding(word, Within.CODE) for word in words})

    def synonyms(self, words: Sequence[str], among: Sequence[str], *, job: Job) -> dict[str, list[str]]:
        similarities = self._embedder.embed(words) @ self._embedder.embed(among).T
        return {word: ranking.synonyms(among, row) for word, row in zip(words, similarities, strict=True)}

    def related(self, path: str, *, job: Job) -> dict[str, list[str]]:
        return self._with_table(
            lambda table: ranking.strongly_related(
                *table.rows("key", _key(Within.CODE, path)), *table.rows("kind", Within.MEMORY)
            )
        )


def _preload() -> None:
    """LanceDB takes seconds to import; the embedder loads meanwhile. The real import reports any failure."""
    with contextlib.suppress(ImportError):
        importlib.import_module("backstory.index.table")


def _key(kind: Within, id: str) -> str:
    return f"{kind}:{id}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
