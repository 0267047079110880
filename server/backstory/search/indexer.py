"""Keeping the table equal to the workspace, and asking it. This runs in a child process."""

import contextlib
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import numpy as np
from filelock import FileLock

from backstory.code.source import Unparsable, read_source
from backstory.code.symbols import Place
from backstory.search import ranking, static
from backstory.search.embedding import Embedding
from backstory.search.entries import Changes, HeldCommits, Hit, Indexed, IndexEntry, Within, file_key, key_of
from backstory.search.inventory import Inventory
from backstory.search.memory_vectors import MemoryVectors
from backstory.search.quick_import import load_table_module
from backstory.search.ranking import SearchQuery
from backstory.search.readers import ReaderPool
from backstory.search.related import Close
from backstory.search.rows import COLUMNS, ROWS_VERSION, RowSet, Values, digest, read_file, row_set_of
from backstory.search.vectors import CosineScale, Embedded, Vectors
from backstory.search.words import WORDS_VERSION
from backstory.system.cache import Cache
from backstory.system.jobs import Job

if TYPE_CHECKING:
    from backstory.search.table import IndexTable

_ROWS_A_WRITE = 4000
_ENTRIES_A_BATCH = 500
_ABSENT_SHARE, _ABSENT_AT_LEAST = 0.5, 20

_CODE = key_of(Within.CODE, "")
_FILES = (_CODE, key_of(Within.DOCS, ""))
_HISTORY = key_of(Within.HISTORY, "")
_SYMBOL = COLUMNS.index("symbol")

T = TypeVar("T")


class Embedder(Protocol):
    name: str
    """Differs wherever the vectors would. It is fit for a folder's name."""
    size: int
    scale: CosineScale

    def embed(self, texts: Sequence[str]) -> Vectors:
        """A vector of length 1 for each text, and of length 0 for an empty one."""


class Indexer:
    def __init__(self, root: Path, folder: Path, shared_folder: Path) -> None:
        self._root = root
        self._folder = folder
        self._lock = FileLock(folder / "lock")
        self._cache = Cache(shared_folder / "rows-2.sqlite", wait_seconds=2)
        """Finished rows by their content, for a branch that comes back and for other worktrees."""
        self._inventory: Inventory | None = None
        self._chosen: tuple[Embedding, Embedder] | None = None
        self._table: IndexTable | None = None
        self._memories: MemoryVectors | None = None

    def _embedder(self, embedding: Embedding) -> Embedder:
        if self._chosen is None or self._chosen[0] != embedding:
            self._chosen, self._table, self._memories = (embedding, _embedder_for(embedding)), None, None
        return self._chosen[1]

    def _open(self, embedder: Embedder) -> "IndexTable":
        """Under the lock. A handle is kept until another process writes."""
        load_table_module().join()
        from backstory.search.table import IndexTable, drop_unused

        if self._table is None or not self._table.is_current():
            self._table = IndexTable(self._folder / _recipe(embedder), embedder.size)
            drop_unused(self._folder / _recipe(embedder))
        return self._table

    def update(self, embedding: Embedding, changes: Changes, *, job: Job) -> Indexed | None:
        """None where the changes build on an earlier call that this process never had. `finish` follows it."""
        load_table_module()
        if changes.is_whole:
            self._inventory = Inventory(self._root)
        if self._inventory is None:
            return None
        self._inventory.note(changes)
        with self._lock:
            attempt = partial(self._synchronise, embedding, self._inventory, job, is_awaited=changes.is_awaited)
            return self._rebuilding_if_damaged(embedding, attempt)

    def _rebuilding_if_damaged(self, embedding: Embedding, attempt: Callable[[], T]) -> T:
        """The table is only a cache, so a damaged one is thrown away. A second failure is reported.

        LanceDB reads a file only when a query needs it, so damage may first show in a search.
        """
        try:
            return attempt()
        except (RuntimeError, ValueError, OSError):
            self._table = None
            shutil.rmtree(self._folder / _recipe(self._embedder(embedding)), ignore_errors=True)
            return attempt()

    def _synchronise(self, embedding: Embedding, inventory: Inventory, job: Job, *, is_awaited: bool) -> Indexed:
        with contextlib.closing(self._cache), ReaderPool(self._root, is_parallel=is_awaited) as readers:
            if self._table is None and self._cache.is_empty():
                # All must be parsed, so that can begin while this process is still loading its libraries.
                readers.begin([path for path in inventory.paths if path not in inventory.buffers])
            wanted = inventory.versions()
            embedder = self._embedder(embedding)
            table = self._open(embedder)
            if inventory.adopt(table.versions):
                wanted = inventory.versions()
            held = {key: version for key, version in table.versions.items() if not key.startswith(_HISTORY)}
            has_lost = not held.keys() <= wanted.keys()
            table.remove([key for key, version in held.items() if wanted.get(key) != version])
            missing = {key: version for key, version in wanted.items() if key not in table.versions}
            total, parsed, waiting = len(missing), 0, list[Embedded]()
            for batch, is_new in self._make(missing, embedder, inventory, readers):
                waiting += batch
                if is_new:
                    parsed += sum(each.key.startswith(_CODE) for each in batch)
                if batch:
                    job.progress(f"Indexing {batch[-1].key.partition(':')[2]}", 1 - len(missing) / total)
                if sum(len(each.rows) for each in waiting) >= _ROWS_A_WRITE:
                    table.add(waiting)
                    waiting = []
            table.add(waiting)
            if has_lost:  # Files that come and go must not fill the disk.
                room = max(_ABSENT_AT_LEAST, int(len(inventory.paths) * _ABSENT_SHARE))
                self._cache.trim(lambda key: key.startswith(_FILES) and key not in wanted, room)
        return inventory.summary(table.symbols, parsed)

    def _make(
        self, missing: dict[str, str], embedder: Embedder, inventory: Inventory, readers: ReaderPool
    ) -> Iterator[tuple[list[Embedded], bool]]:
        """The rows for some keys, and whether they had to be made anew. Each key leaves `missing` as it is done."""
        yield from ((batch, False) for batch in self._kept(missing, embedder))
        for row_sets in self._read(dict(missing), inventory, readers):
            for row_set in row_sets:
                del missing[row_set.key]
                if row_set.reason:
                    inventory.refuse(row_set)
            batch = _embedded([row_set for row_set in row_sets if not row_set.reason], embedder)
            self._keep([each for each in batch if inventory.may_be_shared(each.key)], embedder)
            yield batch, True

    def _kept(self, missing: dict[str, str], embedder: Embedder) -> Iterator[list[Embedded]]:
        """Those of some keys and versions that were made before. They leave `missing`."""

        def read(rows: Sequence[Values], blob: bytes) -> tuple[Sequence[Values], Vectors]:
            return rows, np.frombuffer(blob, np.float32).reshape(-1, embedder.size)

        for some in _batches([] if self._cache.is_empty() else list(missing)):
            keys = {f"{_recipe(embedder)} {missing[key]} {key}": key for key in some}
            known = self._cache.get_all(keys, read)
            yield [Embedded(key, missing.pop(key), *known[name]) for name, key in keys.items() if name in known]

    def _keep(self, batch: Sequence[Embedded], embedder: Embedder) -> None:
        for each in batch:
            name = f"{_recipe(embedder)} {each.version} {each.key}"
            self._cache.put(name, each.rows, each.vectors.tobytes(), subject=each.key)

    def _read(self, keys: Mapping[str, str], inventory: Inventory, readers: ReaderPool) -> Iterator[list[RowSet]]:
        paths = [path for path in inventory.paths if file_key(path) in keys] if keys else []
        yield from readers.read([path for path in paths if path not in inventory.buffers])
        yield [read_file(self._root, path, inventory.buffers[path]) for path in paths if path in inventory.buffers]
        for some in _batches([key for key in keys if key in inventory.memories]):
            yield [row_set_of([inventory.memories[key]], keys[key]) for key in some]

    def _with_table(self, embedding: Embedding, job: Job, use: Callable[["IndexTable"], T]) -> T:
        embedder = self._embedder(embedding)

        def attempt() -> T:
            if self._inventory and not (self._table and self._table.is_current()):
                # Another process wrote its own view of the workspace, or the cache was deleted.
                self._inventory.distrust_files()
                self._synchronise(embedding, self._inventory, job, is_awaited=True)
            return use(self._open(embedder))

        with self._lock:
            return self._rebuilding_if_damaged(embedding, attempt)

    def held_commits(self, embedding: Embedding, *, job: Job) -> HeldCommits:
        return self._with_table(embedding, job, lambda table: table.commits)

    def keep_commits(self, embedding: Embedding, ids: Sequence[str], version: str, *, job: Job) -> list[str]:
        """Let the table hold no other commits. Gives those that must be read, for `add_commits`."""
        wanted, embedder = {key_of(Within.HISTORY, id): version for id in ids}, self._embedder(embedding)

        def keep(table: "IndexTable") -> list[str]:
            table.commits = replace(table.commits, mark="")
            held = [key for key in table.versions if key.startswith(_HISTORY)]
            table.remove([key for key in held if table.versions[key] != wanted.get(key)])
            missing = {key: version for key in wanted if key not in table.versions}
            with contextlib.closing(self._cache):
                kept = chain.from_iterable(self._kept(missing, embedder))
                while batch := list(islice(kept, _ROWS_A_WRITE)):
                    table.add(batch)
            return [key.removeprefix(_HISTORY) for key in missing]

        return self._with_table(embedding, job, keep)

    def add_commits(self, embedding: Embedding, entries: Sequence[IndexEntry], version: str, *, job: Job) -> None:
        embedder = self._embedder(embedding)
        batch = _embedded([row_set_of([entry], version) for entry in entries], embedder)
        with contextlib.closing(self._cache):
            self._keep(batch, embedder)
        self._with_table(embedding, job, lambda table: table.add([it for it in batch if it.key not in table.versions]))

    def finish(self, embedding: Embedding, commits: HeldCommits | None, *, job: Job) -> None:
        """All has been added, so the table's indices can be built."""

        def maintain(table: "IndexTable") -> None:
            if commits:
                table.commits = commits
            table.maintain()

        self._with_table(embedding, job, maintain)

    def search(
        self, embedding: Embedding, text: str, kinds: Sequence[Within], limit: int, mark: str, *, job: Job
    ) -> list[Hit] | None:
        """None where the table's commits are not those of a `mark` that is given, as after it was found damaged."""
        query, embedder = SearchQuery.of(text), self._embedder(embedding)
        if not query.words:
            return []
        vector = embedder.embed([query.text])[0]

        def candidates(table: "IndexTable") -> list[Mapping[str, Any]] | None:
            table.maintain()
            return ranking.candidates(table, query, vector, kinds, limit) if mark in ("", table.commits.mark) else None

        if (rows := self._with_table(embedding, job, candidates)) is None:
            return None
        return ranking.rank(rows, query, vector, embedder.scale, limit)

    def word_counts(
        self, embedding: Embedding, words: Sequence[str], kinds: Sequence[Within], *, job: Job
    ) -> dict[str, int]:
        def counted(table: "IndexTable") -> dict[str, int]:
            table.maintain()
            return {word: table.count_holding(word, kinds) for word in words}

        return self._with_table(embedding, job, counted)

    def synonyms(
        self, embedding: Embedding, words: Sequence[str], among: Sequence[str], *, job: Job
    ) -> dict[str, list[str]]:
        embedder = self._embedder(embedding)
        similarities = embedder.embed(words) @ embedder.embed(among).T
        return {
            word: ranking.synonyms(among, row, embedder.scale) for word, row in zip(words, similarities, strict=True)
        }

    def closest_memories(
        self,
        embedding: Embedding,
        place: Place,
        buffer: str | None,
        mark: str,
        memories: Sequence[IndexEntry],
        *,
        job: Job,
    ) -> dict[str, list[Close]] | None:
        """For a symbol, or each of a file's. None if no `memories` are given and those of the `mark` are unknown."""
        embedder = self._embedder(embedding)
        known = self._memories = self._memories or MemoryVectors(self._folder / f"memories-{_recipe(embedder)}.npz")
        if known.mark != mark:
            if not memories:
                return None
            known.replace(mark, memories, embedder.embed)
        rows = (zip(it.rows, it.vectors, strict=True) for it in self._of_file(place.path, buffer, embedder))
        symbols = {str(row[_SYMBOL]): vector for row, vector in chain.from_iterable(rows) if row[_SYMBOL]}
        return {name: known.closest(it, embedder.scale) for name, it in symbols.items() if place.symbol in ("", name)}

    def _of_file(self, path: str, buffer: str | None, embedder: Embedder) -> list[Embedded]:
        with contextlib.closing(self._cache), contextlib.suppress(Unparsable):
            saved = {file_key(path): digest(read_source(self._root / path))} if buffer is None else {}
            if kept := next(self._kept(saved, embedder), None):
                return kept
            made = _embedded([it for it in [read_file(self._root, path, buffer)] if not it.reason], embedder)
            self._keep(made if buffer is None else [], embedder)
            return made
        return []


def _embedder_for(wanted: Embedding) -> Embedder:
    """This and `embed` may raise EmbedderError. Only the default is cheap to make."""
    if wanted.base_url:
        from backstory.search.endpoint import EndpointEmbedder

        return EndpointEmbedder(wanted)
    return static.model2vec(wanted.model) if wanted.model else static.wordllama()


def _embedded(row_sets: Sequence[RowSet], embedder: Embedder) -> list[Embedded]:
    if not row_sets:
        return []
    vectors = embedder.embed([text for row_set in row_sets for text in row_set.texts])
    batch, start = [], 0
    for row_set in row_sets:
        batch.append(Embedded(row_set.key, row_set.version, row_set.rows, vectors[start : start + len(row_set.rows)]))
        start += len(row_set.rows)
    return batch


def _batches(keys: Sequence[str]) -> Iterator[Sequence[str]]:
    return (keys[start : start + _ENTRIES_A_BATCH] for start in range(0, len(keys), _ENTRIES_A_BATCH))


def _recipe(embedder: Embedder) -> str:
    """Names all that decides the rows of a text."""
    return f"{embedder.name}-{ROWS_VERSION}-{WORDS_VERSION}"
