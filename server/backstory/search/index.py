"""The index as the rest of Backstory sees it. LanceDB stays in a child, so its slow import and its crashes do too."""

import threading
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import islice
from typing import Any, TypeVar

from backstory.code.codebase import Codebase
from backstory.code.language import is_source
from backstory.code.symbols import Place
from backstory.history.commits import Commit
from backstory.history.history import History
from backstory.memory.access import FileAccessPolicy
from backstory.memory.record import Memory, Status
from backstory.memory.store import MemoryStore
from backstory.search.documents import is_document, within_budget
from backstory.search.embedding import EmbedderError, Embedding
from backstory.search.entries import (
    Changes,
    HeldCommits,
    Hit,
    Indexed,
    IndexEntry,
    Skipped,
    Within,
    commit_entry,
    key_of,
    memory_entry,
)
from backstory.search.related import strongly_related
from backstory.search.words import row_words
from backstory.system.child import Child, ChildDied
from backstory.system.errors import BackstoryError, Cancelled
from backstory.system.files import stamp
from backstory.system.folders import Folders
from backstory.system.idle import IdleTimer
from backstory.system.jobs import Job
from backstory.system.text import hex_digest, valid_text

MAX_FILES = 100_000
RECENT_COMMITS, _MAX_COMMITS = 2000, 50_000
"""Read unasked, and for a search in the history."""
_COMMITS_A_BATCH = 2000
_RESTING_SECONDS = 300.0
"""With no question for so long, the child ends. The next question takes as long as a warm command does."""
_MAX_HITS = 1_000_000
"""LanceDB refuses a limit past 32 bits."""
_DEATHS_ALLOWED = 2
_DOCUMENT_BYTES, _BYTES_A_SOURCE = 400_000, 1500
"""So much of the documents is read unasked, which adds about a tenth to the time of the first search."""

T = TypeVar("T")


class IndexUnavailable(BackstoryError):
    pass


class Index:
    def __init__(self, folders: Folders, code: Codebase, store: MemoryStore, history: History) -> None:
        self._folders = folders
        self._code = code
        self._store = store
        self._history = history
        self._embedding = Embedding()
        self._noting = threading.Lock()
        self._is_stale = True
        self._touched: set[str] | None = None
        self._updating = threading.Lock()
        self._indexed: Indexed | None = None
        self._sent: dict[str, Memory] | None = None
        """The memories that the child has for the table, by key."""
        self._sent_under: object = None
        """What decided which of them the embedder may see."""
        self._relatable: tuple[object, list[Memory], str] = None, [], ""
        """The store's version, what `relatable` gave for it, and a digest of those."""
        self._deaths: list[str] = []
        self._reads_all_documents = False
        self._most_commits = 0
        self.commits = HeldCommits()
        self._idle = IdleTimer(_RESTING_SECONDS, self._rest)
        self._sizes: tuple[Sequence[str], dict[str, int]] = ((), {})
        """A listing, and the sizes of its documents."""

    @cached_property
    def _child(self) -> Child:
        return Child("backstory.search.indexer:Indexer", self._code.root, self._folders.index, self._folders.rows)

    def start(self) -> None:
        """Say that a question is coming, so that the child loads its libraries meanwhile."""
        if len(self._deaths) < _DEATHS_ALLOWED:
            with self._idle.use():
                self._child.start()

    def embed_with(self, embedding: Embedding) -> None:
        is_other, self._embedding = embedding != self._embedding, embedding
        if is_other:
            self.invalidate(())

    def invalidate(self, paths: Collection[str] | None = None) -> None:
        """Say that the workspace may have changed. The next question brings the index up to date first.

        With `paths`, no other source file's text did. Memories, commits and the list of files are compared either way.
        """
        with self._noting:
            self._is_stale = True
            self._touched = None if paths is None or self._touched is None else self._touched.union(paths)

    def read_all_documents(self) -> None:
        """From now on, also the documents that are too many to be read unasked."""
        if not self._reads_all_documents:
            self._reads_all_documents = True
            self.invalidate(())

    def read_commits(self, *, everything: bool) -> None:
        """From now on, also the newest commits, or all of them."""
        if (most := _MAX_COMMITS if everything else RECENT_COMMITS) > self._most_commits:
            self._most_commits = most
            self.invalidate(())

    def keep_current(self, job: Job) -> None:
        """Like `update`, but it neither wakes a child that rests, nor keeps one from resting."""
        with self._idle.use(is_asked=False):
            if self._indexed:
                self._current(job, is_awaited=False)

    def update(self, job: Job, *, is_awaited: bool = True) -> Indexed:
        with self._idle.use():
            return self._current(job, is_awaited=is_awaited)

    def _rest(self) -> None:
        self._indexed = self._sent = None
        self._child.close()

    def _current(self, job: Job, *, is_awaited: bool) -> Indexed:
        with job.holding(self._updating):
            with self._noting:
                is_stale, touched = self._is_stale, self._touched
                self._is_stale, self._touched = False, set()
            if self._indexed is None:  # The first time, or the last one failed and what it was told is lost.
                is_stale, touched = True, None
            if is_stale:
                self._indexed = None
                self._indexed = self._guarded(lambda: self._update(touched, job, is_awaited=is_awaited))
            assert self._indexed
            return self._indexed

    def _update(self, touched: Collection[str] | None, job: Job, *, is_awaited: bool) -> Indexed:
        self._child.start()
        now = {key_of(Within.MEMORY, memory.id): memory for memory in self.memories()}
        sources = self._code.sources()
        misnamed = {path for path in sources if valid_text(path) != path}
        paths = [path for path in sources if path not in misnamed]
        terms = self._withheld, self._embedding
        sent = self._sent if terms == self._sent_under else None
        self._sent, self._sent_under = None, terms
        documents, deferred = self._documents()
        buffers = {path: text for path, text in self._code.unsaved().items() if is_source(path)}
        files = Changes([*paths[:MAX_FILES], *documents], touched, buffers, deferred=deferred, is_awaited=is_awaited)
        indexed = None if sent is None else self._send(files, now, sent, job)
        indexed = indexed or self._send(replace(files, is_whole=True), now, {}, job)
        assert indexed
        self._sent = now
        self._child.call("finish", self._embedding, self._update_commits(job) if self._most_commits else None, job=job)
        skipped = [Skipped(valid_text(path), "its name is not UTF-8") for path in sorted(misnamed)]
        if beyond := paths[MAX_FILES:]:
            reason = (
                f"it is the first of {len(beyond):,} past the limit of {MAX_FILES:,} source files; "
                "leave some folders out with the `exclude` setting"
            )
            skipped.append(Skipped(beyond[0], reason))
        return replace(indexed, skipped=(*indexed.skipped, *skipped))

    @property
    def _withheld(self) -> object:
        """What decides which texts a server that embeds may see."""
        return self._embedding.base_url and self._code.exclude

    def memories(self) -> list[Memory]:
        """Those that it finds."""
        return [it for it in self._store.all() if it.status is not Status.ARCHIVED and not it.only_steers]

    def _documents(self) -> tuple[list[str], list[str]]:
        """Those to read now, and those that can wait. A decision record is found as a memory."""
        if (files := self._code.files()) is not self._sizes[0]:
            found = islice((path for path in files if is_document(path) and valid_text(path) == path), MAX_FILES)
            self._sizes = files, {path: now[2] for path in found if (now := stamp(f"{self._code.root}/{path}"))}
        sizes, records = self._sizes[1], self._store.records
        own = {self._store.label(records.code.root / path) for path in records.by_path}
        paths = [path for path in sizes if path not in own]
        if self._reads_all_documents:
            return paths, []
        budget = _DOCUMENT_BYTES + _BYTES_A_SOURCE * len(self._code.sources())
        chosen = within_budget(paths, sizes.__getitem__, budget)
        return [path for path in paths if path in chosen], [path for path in paths if path not in chosen]

    def _update_commits(self, job: Job) -> HeldCommits | None:
        """Git's log is read only where HEAD has moved since any process did this. None where it has not."""
        store, embedding, view = self._history.store, self._embedding, self._history.store.view(afresh=True)
        version = hex_digest(repr((view.graph, self._code.git.prefix, self._withheld)), 16)
        self.commits = held = self._child.call("held_commits", embedding, job=job)
        mark, is_asked_for = f"{view.head} {version}", held.is_asked_for or self._most_commits == _MAX_COMMITS
        if (held.mark, held.is_asked_for) == (mark, is_asked_for):
            return None
        ids = store.newest(_MAX_COMMITS if is_asked_for else RECENT_COMMITS, job)
        missing, access = self._child.call("keep_commits", embedding, ids, version, job=job), self._access(job)
        for start in range(0, len(missing), _COMMITS_A_BATCH):
            job.progress("Reading the git log", start / len(missing))
            commits = store.in_passing(wanted := missing[start : start + _COMMITS_A_BATCH], job)
            mark = mark if len(commits) == len(wanted) else ""  # A partial clone may have the rest next time.
            entries = [self._entry(commit, access, job) for commit in commits if commit.paths]
            self._child.call("add_commits", embedding, entries, version, job=job)
        self.commits = HeldCommits(mark, is_asked_for, not is_asked_for and len(ids) == RECENT_COMMITS)
        return self.commits

    def _access(self, job: Job) -> FileAccessPolicy | None:
        """None where the embedder is no server."""
        return FileAccessPolicy(self._code, self._store, self._history, job) if self._embedding.base_url else None

    def _send(self, files: Changes, now: dict[str, Memory], sent: dict[str, Memory], job: Job) -> Indexed | None:
        embedding, access = self._embedding, self._access(job)
        added = [
            self._entry(item, access, job)
            for key, item in now.items()
            if sent.get(key) is not item and not _is_same(sent.get(key), item)
        ]
        changes = replace(files, added=added, gone=sent.keys() - now.keys())
        indexed: Indexed | None = self._child.call("update", embedding, changes, job=job)
        return indexed

    def _entry(self, item: Memory | Commit, access: FileAccessPolicy | None, job: Job) -> IndexEntry:
        job.check()
        if isinstance(item, Commit):
            entry, is_shown = commit_entry(item), not access or access.shows_commit(item)
        else:
            entry, is_shown = memory_entry(item, self._store.label), not access or access.shows_memory(item)
        return entry if is_shown else replace(entry, is_hidden=True)

    def search(
        self, text: str, *, within: str | None = None, with_docs: bool = False, limit: int = 10, job: Job
    ) -> list[Hit]:
        """In one kind, or else in code, memories and commits, and `with_docs` in those too."""
        if within is not None and within not in list(Within):
            raise BackstoryError(f"Cannot search in {within!r}. Choose one of {', '.join(Within)}.")
        if limit < 1:
            raise BackstoryError(f"The limit is {limit}, but must be 1 or more.")
        if within == Within.DOCS:
            self.read_all_documents()
        kinds = [kind for kind in Within if (kind == within if within else with_docs or kind != Within.DOCS)]
        if Within.HISTORY in kinds:
            self.read_commits(everything=within is not None)
        self.update(job)
        asked, mark = (text, kinds, min(limit, _MAX_HITS)), self.commits.mark if Within.HISTORY in kinds else ""
        if (hits := self._ask("search", *asked, mark, job=job)) is None:
            self.invalidate(())
            self.update(job)
            hits = self._ask("search", *asked, "", job=job)
        return list(hits)

    def word_counts(self, words: Collection[str], job: Job, kinds: Sequence[Within] = (Within.CODE,)) -> dict[str, int]:
        """How many entries of some kinds hold each word in any of its forms, counted up to a limit."""
        self.update(job)
        return dict(self._ask("word_counts", list(words), kinds, job=job))

    def synonyms(self, words: Collection[str], among: Collection[str], job: Job) -> dict[str, list[str]]:
        """For each word, those among some others that mean nearly the same."""
        return dict(self._ask("synonyms", list(words), list(among), job=job)) if words and among else {}

    def relatable(self) -> list[Memory]:
        """A machine anchors a memory everywhere that it applies, so the other names in it are only mentions."""
        if self._relatable[0] != (version := self._store.version):
            found = [it for it in self._store.all() if it.is_current and not it.is_machine_written]
            said = (f"{it.id} {it.title} {it.body} {it.tags} {[str(at.place) for at in it.anchors]}" for it in found)
            self._relatable = version, found, hex_digest("\0".join(said), 16)
        return self._relatable[1]

    def related(self, place: Place, job: Job) -> dict[str, list[str]]:
        """For a symbol, or each of a file's, the ids of the memories that are strongly related to it."""
        if place.path not in self._code.sources() or not self.relatable():  # An embedder may see no other file.
            return {}
        _, memories, said = self._relatable
        mark = f"{said} {self._withheld}"
        asked = "closest_memories", place, self._code.unsaved().get(place.path), mark
        if (closest := self._ask(*asked, (), job=job)) is None:
            access = self._access(job)
            closest = self._ask(*asked, [self._entry(memory, access, job) for memory in memories], job=job)

        @cache
        def words_of(id: str) -> set[str]:
            memory = self._store.get(id)
            return set(row_words(self._entry(memory, None, job)).split()) if memory else set()

        return {symbol: ids for symbol, close in closest.items() if (ids := strongly_related(symbol, close, words_of))}

    def _ask(self, method: str, *arguments: object, job: Job) -> Any:
        with self._idle.use():
            return self._guarded(lambda: self._child.call(method, self._embedding, *arguments, job=job))

    def _guarded(self, call: Callable[[], T]) -> T:
        while len(self._deaths) < _DEATHS_ALLOWED:
            try:
                answer = call()
            except ChildDied as death:
                self._deaths.append(str(death))
            except Cancelled:
                raise
            except EmbedderError as error:
                raise IndexUnavailable(f"Search is unavailable. {error}") from error
            except BackstoryError as error:
                self.invalidate()
                raise self._unavailable(str(error).strip().rpartition("\n")[2]) from error
            else:
                self._deaths.clear()
                return answer
        raise self._unavailable(f"{self._deaths[-1]}; LanceDB does that on a processor without AVX2")

    def _unavailable(self, cause: str) -> IndexUnavailable:
        return IndexUnavailable(
            f"Search is unavailable: {cause}. Hovers and memories still work. "
            f"Check that {self._folders.index} can be written, or reinstall Backstory."
        )

    def close(self) -> None:
        self._idle.cancel()
        if "_child" in vars(self):
            self._child.close()


def _is_same(one: Memory | None, other: Memory) -> bool:
    """Memories are equal wherever their files lie, but a hit may lead to the file."""
    return one is not None and one == other and one.file == other.file
