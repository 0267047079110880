"""Filling the cache for files that nobody has opened yet. It runs in a child process, at low priority."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

import psutil

from backstory.code.codebase import Codebase
from backstory.history.history import History
from backstory.system.folders import Folders
from backstory.system.git import Git
from backstory.system.jobs import Job


class Miner:
    def __init__(self, root: Path) -> None:
        with contextlib.suppress(psutil.Error):
            psutil.Process().nice(getattr(psutil, "IDLE_PRIORITY_CLASS", 19))
        git = Git(root)
        self._history = History(git, Folders(git), Codebase(git))

    def mine(self, paths: Sequence[str], *, job: Job) -> None:
        for path in self._history.unmined(paths, job):
            self._history.of_file(path, job)
