"""The threads on which a folder's background work runs, its order, and how it is shown."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from enum import IntEnum, auto

from backstory.live.task_queue import TaskQueue
from backstory.system.jobs import Job

TYPING_PAUSE = 0.3
_QUIET_SECONDS = 2.0
_RESTING_SECONDS = 30.0


class Rank(IntEnum):
    """The most urgent first."""

    RELOAD = 0
    FIRST_SIGHT = auto()
    HOVERED = auto()
    OPEN_FILE = auto()
    AFTER_OPEN_FILES = auto()
    EDITED = auto()
    LOCATING = auto()
    USED_FILE = auto()
    WHEN_IDLE = auto()


@dataclass(frozen=True)
class Listener:
    working: Callable[[str], AbstractContextManager[Job]]
    """Shows a piece of work, by its title, for as long as it lasts."""
    failed: Callable[[Exception], None]
    warn: Callable[[str], None]
    changed: Callable[[], None]
    """The memories, or where and how their code stands, may be different now."""


class Queues:
    """Symbols, reasons, reviews and the index have a queue each, so that a slow one never holds the others up."""

    def __init__(self, listener: Listener, rest: Callable[[], None]) -> None:
        """`rest` is called when nothing has happened for a while."""
        self._listener, self._rest = listener, rest
        self.job = Job()
        """It is cancelled when the folder is closed."""
        self._all = [TaskQueue(listener.failed) for _ in range(6)]
        # An offer may wait for hours for its answer, and nothing else must wait with it.
        self.stories, self.reasons, self.reviewing, self.indexing, self.upkeep, self.offers = self._all

    @contextmanager
    def shown(self, title: str, job: Job, quiet_seconds: float = _QUIET_SECONDS) -> Iterator[Job]:
        """A job whose progress shows once it has gone on for a while. A bar that only flashed would distract."""
        quiet_until = time.monotonic() + quiet_seconds
        with self._listener.working(title) as bar:

            def report(message: str, fraction: float | None) -> None:
                if time.monotonic() >= quiet_until:
                    bar.progress(message, fraction)

            yield replace(job, on_progress=report)
        self.rest_soon()

    def rest_soon(self) -> None:
        self.stories.add("rest", self._rest, rank=Rank.WHEN_IDLE, delay=_RESTING_SECONDS)

    def close(self) -> None:
        self.job.cancelled.set()
        for queue in self._all:
            queue.close()
