"""The index as the rest of Backstory sees it. LanceDB stays in a child, so its slow import and its crashes do too."""

import threading
from collections.abc import Collection
from functools import cached_property
from typing import Any

from backstory.code.codebase import Codebase
from backstory.history.history import History
from backstory.index.entries import Hit, Indexed, Within, commit_entry, memory_entry
from backstory.memory.record import Status
from backstory.memory.store import Store
from backstory.system.child import Child, ChildDied
from backstory.system.errors import BackstoryError, Cancelled
from backstory.system.folders import Folders
from backstory.system.jobs import Job

_DEATHS_ALLOWED = 2
_MAX_COMMITS = 50_000


class IndexUnavailable(BackstoryError):
    pass


class Index:
    def __init__(self, folders: Folders, code: Codebase, store: Store, history: History) -> None:
        self._folders = folders
        self._code = code
        self._store = store
        self._history = history
        self._stale = threading.Event()
        self._stale.set()
        self._updating = threading.Lock()
        self._indexed: Indexed | None = None
        self._deaths: list[str] = []

    @cached_property
    def _child(self) -> Child:
        return Child("backstory.index.indexer:Indexer", self._code.root, self._folders.index)

    def invalidate(self, paths: Collection[str] | None = None) -> None:
        """Say that the workspace may have changed. The next question brings the index up to date first.

        With `paths`, no other source file's text did. Memories, commits and the list of files are compared either way.
        """
        self._stale.set()

    def update(self, job: Job) -> Indexed:
        while not self._updating.acquire(timeout=0.1):
            job.check()
        try:
            if self._stale.is_set() or self._indexed is None:
                self._stale.clear()
                self._indexed = None
                memories = (memory for memory in self._store.all() if memory.status is not Status.ARCHIVED)
                commits = (commit for commit in self._history.commits(job) if len(commit.parents) < 2 and commit.paths)
                others = [memory_entry(memory, self._store.label(memory.file)) for memory in memories]
                others += [commit_entry(commit) for commit, _ in zip(commits, range(_MAX_COMMITS), strict=False)]
                # Arrow holds only valid text, which a file name need not be.
                paths = [path for path in self._code.sources() if path.isprintable()]
                self._indexed = self._call("update", paths, self._code.unsaved(), others, job=job)
            assert self._indexed
            return self._indexed
        finally:
            self._updating.release()

    def search(self, text: str, *, within: str | None = None, limit: int = 10, job: Job) -> list[Hit]:
        if within is not None and within not in list(Within):
            raise BackstoryError(f"Cannot search in {within!r}. Choose one of {', '.join(Within)}.")
        if limit < 1:
            raise BackstoryError(f"The limit is {limit}, but must be 1 or more.")
        self.update(job)
        return list(self._call("search", text, within, limit, job=job))

    def spread(self, words: Collection[str], job: Job) -> dict[str, int]:
        """How many files and symbols hold each word in any of its forms, counted up to a limit."""
        self.update(job)
        return dict(self._call("spread", list(words), job=job))

    def synonyms(self, words: Collection[str], among: Collection[str], job: Job) -> dict[str, list[str]]:
        """For each word, those among some others that mean nearly the same."""
        return dict(self._call("synonyms", list(words), list(among), job=job)) if words and among else {}

    def related(self, path: str, job: Job) -> dict[str, list[str]]:
        """For each symbol of a file, the ids of the memories that are strongly related to it."""
        return dict(self._call("related", path, job=job)) if self.update(job).memories else {}

    def _call(self, method: str, *arguments: object, job: Job) -> Any:
        while len(self._deaths) < _DEATHS_ALLOWED:
            try:
                answer = self._child.call(method, *arguments, job=job)
            except ChildDied as death:
                self._deaths.append(str(death))
            except Cancelled:
                raise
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
        if "_child" in vars(self):
            self._child.close()
