"""Parsing many files on the other cores, in processes that last only as long as there is work."""

import contextlib
import os
import queue
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

from backstory.search.entries import file_key
from backstory.search.rows import RowSet, read_file
from backstory.system.child import Child
from backstory.system.errors import BackstoryError
from backstory.system.jobs import Job

_BYTES_A_BATCH = 200_000
_BYTES_A_READER = 600_000
"""Less than this is parsed in about the time that another process takes to start."""
_MAX_READERS = 4
"""More would only wait for the one process that embeds and writes."""
_BATCHES_AHEAD = 24


class ReaderPool:
    def __init__(self, root: Path, *, is_parallel: bool) -> None:
        self._root = root
        self._most = min(_cores() - 1, _MAX_READERS) if is_parallel else 0
        self._job = Job()
        self._begun: set[str] = set()
        self._batches: deque[list[str]] = deque()
        self._done: queue.SimpleQueue[list[RowSet] | None] = queue.SimpleQueue()
        self._room = threading.Semaphore(_BATCHES_AHEAD)
        self._threads: list[threading.Thread] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._job.cancelled.set()
        self._batches.clear()
        self._room.release(len(self._threads) + 1)

    def begin(self, paths: Sequence[str]) -> None:
        batch: list[str] = []
        size = total = 0
        for path in paths:
            if path not in self._begun:
                batch.append(path)
                with contextlib.suppress(OSError):
                    size += (self._root / path).stat().st_size
            if size >= _BYTES_A_BATCH:
                self._batches.append(batch)
                batch, size, total = [], 0, total + size
        self._batches.extend([batch] if batch else [])
        self._begun.update(paths)
        count = min(self._most, total // _BYTES_A_READER, len(self._batches) - 1)
        for _ in range(count - len(self._threads)):
            self._threads.append(threading.Thread(target=self._feed, daemon=True))
            self._threads[-1].start()

    def read(self, paths: Sequence[str]) -> Iterator[list[RowSet]]:
        """In any order. This process parses too, whenever nothing is waiting for it."""
        self.begin(paths)
        left = {file_key(path) for path in paths}
        while left:
            if self._done.empty() and (batch := self._next()):
                row_sets = [read_file(self._root, path) for path in batch if file_key(path) in left]
            else:
                row_sets = [row_set for row_set in self._done.get() or () if row_set.key in left]
                self._room.release()
            left.difference_update(row_set.key for row_set in row_sets)
            yield row_sets

    def _next(self) -> list[str] | None:
        with contextlib.suppress(IndexError):
            return self._batches.popleft()
        return None

    def _feed(self) -> None:
        with contextlib.closing(Child("backstory.search.rows:FileReader", self._root)) as reader:
            while self._room.acquire() and (batch := self._next()):
                try:
                    self._done.put(reader.call("read", batch, job=self._job))
                except BackstoryError:  # Its share goes back, and whoever waits for it is woken.
                    self._batches.append(batch)
                    self._done.put(None)
                    return


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
