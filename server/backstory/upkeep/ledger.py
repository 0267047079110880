"""Upkeep's private files. Their folder is not watched, so writing one wakes no server."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from backstory.system.files import write_atomically
from backstory.system.folders import Folders
from backstory.system.jobs import Job


class Ledger:
    """Entries of one kind, by name. What is damaged counts as absent."""

    def __init__(self, file: Path, kind: type) -> None:
        self._file, self._kind = file, kind

    def read(self) -> dict[str, Any]:
        with contextlib.suppress(OSError, ValueError):
            match json.loads(self._file.read_bytes()):
                case {"format": 1, "entries": dict(entries)}:
                    return {name: value for name, value in entries.items() if isinstance(value, self._kind)}
        return {}

    def update(self, changes: Mapping[str, object]) -> None:
        """None removes an entry."""
        with FileLock(self._file.with_suffix(".lock")):
            old = self.read()
            new = {name: value for name, value in {**old, **changes}.items() if value is not None}
            if new != old:
                write_atomically(self._file, json.dumps({"format": 1, "entries": new}))


def of_project(folders: Folders, name: str, kind: type) -> Ledger:
    return Ledger(folders.state / "upkeep" / f"{name}.json", kind)


def of_worktree(folders: Folders, name: str, kind: type) -> Ledger:
    return of_project(folders, f"{name}-{folders.index.name}", kind)


def turn_lock(folders: Folders) -> FileLock:
    """Whoever holds it does the upkeep. The system frees it when its holder is killed."""
    return FileLock(folders.state / "upkeep" / "turn.lock", timeout=0)


@contextlib.contextmanager
def taking_turn(folders: Folders, job: Job) -> Iterator[None]:
    lock = turn_lock(folders)
    while not lock.is_locked:
        try:
            lock.acquire(timeout=0.5)
        except Timeout:
            job.progress("Waiting for another process's upkeep")
    try:
        yield
    finally:
        lock.release()
