"""Reading the history of the files that open ones use, before any hover asks for it. Its time is rationed."""

import math
import threading
import time
from collections.abc import Callable, Iterable

from backstory.live.hovers import Hovers
from backstory.system.jobs import Job

_SECONDS, _RENEWED_AFTER = 4.0, 600.0


class LookAhead:
    def __init__(self, hovers: Hovers, prepare: Callable[[str, Job], None]) -> None:
        """`prepare` reads all of one file's history."""
        self._hovers, self._prepare = hovers, prepare
        self._waiting: dict[str, None] = {}
        self._seconds, self._renewed = 0.0, -math.inf

    def add(self, paths: Iterable[str]) -> None:
        """The most wanted first. They go before those that are waiting."""
        self._waiting = dict.fromkeys(paths) | self._waiting
        if time.monotonic() > self._renewed + _RENEWED_AFTER:
            self._seconds, self._renewed = _SECONDS, time.monotonic()

    def run(self, job: Job) -> None:
        """The newest commits of each come before the whole history of any."""
        if self._seconds <= 0:
            self._waiting = {}
            return
        began, stop = time.monotonic(), threading.Timer(self._seconds, job.cancelled.set)
        stop.daemon = True
        stop.start()
        try:
            for path in list(self._waiting):
                self._hovers.prepare_recent(path, job)
            for path in list(self._waiting):
                if not self._hovers.has_history(path):
                    self._prepare(path, job)
                self._waiting.pop(path, None)
        finally:
            stop.cancel()
            self._seconds -= time.monotonic() - began
