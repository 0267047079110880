"""Noticing changes on the disk, since not every editor reports them."""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from backstory.code.files import FOREIGN_FOLDERS
from backstory.inquiry.sources import Sources

_POLL_SECONDS = 5
_ALERT_SECONDS = 10


class Watcher:
    """Watches folders one by one: a recursive watch would walk every environment and `node_modules`."""

    def __init__(self, sources: Sources, on_change: Callable[[], None]) -> None:
        self._sources = sources
        self._on_change = on_change
        self._folders: set[Path] = set()
        self._is_outdated = False
        self._stop = threading.Event()
        self._stirred = threading.Event()
        self._alert_until = 0.0

    def stir(self) -> None:
        """Somebody is at work, so changes should be reported at once."""
        self._alert_until = time.monotonic() + _ALERT_SECONDS
        self._stirred.set()

    def _doze(self, stop: threading.Event) -> None:
        """watchfiles wakes at every step to look at what the system has queued. The queue fills without that."""
        self._stirred.clear()
        if time.monotonic() > self._alert_until and not stop.is_set():
            self._stirred.wait(_POLL_SECONDS)

    def update(self) -> None:
        """Call it when the list of files may have changed."""
        sources = self._sources
        own = {parent for path in sources.code.files() for parent in (sources.root / path).parents}
        own = {folder for folder in own if folder.is_relative_to(sources.root)} | {sources.root}
        folders = own | set(_subfolders(own)) | {sources.folders.state}
        for tree in (sources.root / ".backstory", sources.folders.state / "drafts"):
            folders |= {Path(parent) for parent, _, _ in os.walk(tree)}
        git = sources.git.folder()
        of_git = {git, git / "logs"} if git else set()
        folders = {folder for folder in folders | of_git if folder.is_dir()}
        if folders != self._folders or self._is_outdated:
            self.close()
            self._is_outdated = False
            self._folders, self._stop = folders, threading.Event()
            threading.Thread(target=self._watch, args=(folders, of_git, self._stop), daemon=True).start()

    def _watch(self, folders: set[Path], of_git: set[Path], stop: threading.Event) -> None:
        import watchfiles

        def matters(_: object, changed: str) -> bool:
            path = Path(changed)
            if path.parent in of_git:
                return path.name == "HEAD"
            is_scratch = path.name.endswith((".tmp", ".lock", ".swp", ".swx", "~", ".log", ".pyc"))
            return not is_scratch and (path.name not in FOREIGN_FOLDERS or (path.name == ".git" and not of_git))

        try:
            changes = watchfiles.watch(
                *folders,
                watch_filter=matters,
                recursive=False,
                step=150,
                stop_event=stop,
                rust_timeout=1,
                yield_on_timeout=True,
                ignore_permission_denied=True,
            )
            # The first report counts even if it is empty: something may have changed before the watch began.
            for count, changed in enumerate(changes):
                if any(kind is watchfiles.Change.deleted and Path(path) in folders for kind, path in changed):
                    # A checkout may have made the folder again, and the old watch does not cover the new one.
                    self._is_outdated = True
                if changed or count == 0:
                    self.stir()
                    self._on_change()
                self._doze(stop)
        except (OSError, RuntimeError):  # A folder vanished, or the system has run out of watches.
            self._on_change()
            while not stop.wait(_POLL_SECONDS):
                self._on_change()

    def close(self) -> None:
        self._stop.set()
        self._stirred.set()


def _subfolders(folders: Iterable[Path]) -> Iterable[Path]:
    """An empty folder holds no listed file, but may get one."""
    for folder in folders:
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False) and entry.name not in FOREIGN_FOLDERS:
                    yield Path(entry.path)
