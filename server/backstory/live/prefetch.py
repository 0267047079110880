"""Which files are kept ready for hovers, and in what order their history is read."""

import os
import threading
import time
from collections.abc import Sequence
from functools import partial

from backstory.code.language import is_source
from backstory.code.symbols import Place
from backstory.history.view import View
from backstory.live.hovers import Hovers
from backstory.live.look_ahead import LookAhead
from backstory.live.queues import TYPING_PAUSE, Queues, Rank
from backstory.project import Project
from backstory.system.jobs import Job
from backstory.why.choice import LEADING
from backstory.why.story import Story

_TRACING_PAUSE = 3.0
_CLOSED_FILES_KEPT = 300


class Prefetch:
    def __init__(self, project: Project, hovers: Hovers, queues: Queues, loaded: threading.Event) -> None:
        self._project, self._hovers, self._queues, self._loaded = project, hovers, queues, loaded
        self.open: set[str] = set()
        self._wanted: dict[str, float] = {}
        """The files that are kept ready, and when each was last of use."""
        self._view = View()
        self._ahead = LookAhead(hovers, self._read_history)

    def opened(self, path: str) -> None:
        self.open.add(path)
        self._prepare_lines(path)
        if is_source(path):
            stories = self._queues.stories
            stories.add_long(("recent", path), partial(self._hovers.prepare_recent, path), rank=Rank.FIRST_SIGHT)
            stories.add(("used", path), partial(self._want_used_by, path), rank=Rank.OPEN_FILE)
            self._want(path)
            self._prepare_history(path)

    def edited(self, path: str) -> None:
        """Until its lines are traced again, one that was edited has no story and the others keep theirs."""
        self._prepare_lines(path, delay=_TRACING_PAUSE)

    def closed(self, path: str) -> None:
        self.open.discard(path)
        self._queues.stories.add("forget", self._forget, rank=Rank.WHEN_IDLE)

    def reloaded(self) -> None:
        """HEAD may have moved, and any file may have changed."""
        self._forget()
        view, known = self._project.history.store.view(afresh=True), self._view
        if view != known:
            self._hovers.expire_notes()
            for path in list(self.open):
                self._prepare_lines(path)
        self._view = view
        self._read_again([path for path in list(self._wanted) if view != known or self._hovers.has_new_symbols(path)])
        self.relate(*list(self._wanted))

    def follow_renames(self, path: str) -> None:
        if path in self._wanted and self._hovers.has_new_symbols(path):  # Closing a buffer can undo a rename, too.
            self._read_again([path])

    def hovered(self, story: Story) -> None:
        """A symbol's story was asked for, so what it lacks is fetched next."""
        place, path = story.place, story.place.path
        self._hovers.note_use(place)
        self._want(path)
        if not self._hovers.is_ready(place):
            self._queues.stories.add_long("hovered", partial(self._read_hovered, place), rank=Rank.HOVERED)
        elif not all(map(story.notes.has, story.history[:LEADING])):
            self._prepare_notes(path, Rank.FIRST_SIGHT)

    def hovered_line(self, path: str, line: int) -> None:
        """Until an open file's lines are all traced, one that is asked about goes ahead."""

        def read(job: Job) -> None:
            with self._queues.shown("Preparing hovers", job) as shown:
                self._hovers.prepare_line(path, line, shown)

        if self.lacks_line(path, line):
            self._queues.stories.add_long("line", read, rank=Rank.HOVERED)

    def lacks_line(self, path: str, line: int) -> bool:
        return path in self.open and not self._hovers.has_line(path, line)

    def relate(self, *paths: str) -> None:
        """Find the memories that are close in meaning to their symbols."""

        def prepare(path: str) -> None:
            self._loaded.wait()
            if path in self._wanted:
                self._hovers.prepare_related(path, self._queues.job)

        for path in paths:
            task = partial(prepare, path)
            self._queues.indexing.add(("related", path), task, rank=Rank.OPEN_FILE, delay=TYPING_PAUSE)

    def _read_hovered(self, place: Place, job: Job) -> None:
        self._hovers.prepare_recent(place.path, job)
        if not place.symbol:  # A module's story is that of its whole file, which other hovers must not wait for.
            self._prepare_history(place.path)
            return
        with self._queues.shown("Preparing hovers", job) as shown:
            self._hovers.prepare_symbol(place, shown)

    def _want(self, path: str) -> None:
        is_new, self._wanted[path] = path not in self._wanted, time.monotonic()
        if is_new:
            self.relate(path)

    def _want_used_by(self, path: str) -> None:
        """This parses them, which a hover would otherwise have to."""
        used = self._hovers.files_used_by(path)[:_CLOSED_FILES_KEPT] if path in self.open else []
        for each in used:
            self._want(each)
        self._look_ahead(used)

    def _look_ahead(self, paths: Sequence[str]) -> None:
        def run(job: Job) -> None:
            with self._queues.shown("Looking ahead", job) as shown:
                self._ahead.run(shown)

        if paths and self._project.settings.look_ahead:
            self._ahead.add(paths)
            self._queues.stories.add_long("ahead", run, rank=Rank.USED_FILE)

    def _prepare_history(self, path: str) -> None:
        def prepare(job: Job) -> None:
            if path in self._wanted:
                with self._queues.shown("Preparing hovers", job) as shown:
                    self._read_history(path, shown)

        self._queues.stories.add_long(("history", path), prepare, rank=Rank.OPEN_FILE)

    def _read_history(self, path: str, job: Job) -> None:
        self._hovers.prepare_history(path, job)
        self._prepare_notes(path, Rank.OPEN_FILE if path in self.open else Rank.USED_FILE)

    def _prepare_notes(self, path: str, rank: Rank) -> None:
        def prepare() -> None:
            self._hovers.prepare_notes(path, self._queues.job, is_open=path in self.open)

        self._queues.reasons.add(("notes", path), prepare, rank=rank)

    def _prepare_lines(self, path: str, delay: float = 0.0) -> None:
        def prepare() -> None:
            self._loaded.wait()
            if path in self.open:
                with self._queues.shown("Tracing lines", self._queues.job) as shown:
                    self._hovers.prepare_lines(path, shown)

        queue = partial(self._queues.reasons.add, ("lines", path), prepare, rank=Rank.OPEN_FILE, delay=delay)
        if is_source(path) and not self._hovers.has_history(path):
            # Tracing lines takes longest. Side by side, it would slow the symbols' history and hold up their reasons.
            self._queues.stories.add(("lines", path), queue, rank=Rank.AFTER_OPEN_FILES)
        else:
            queue()

    def _read_again(self, paths: Sequence[str]) -> None:
        closed = [path for path in paths if path not in self.open]
        for path in closed:
            self._hovers.doubt(path)
        self._look_ahead(closed)
        for path in set(paths).difference(closed):
            self._prepare_history(path)

    def _forget(self) -> None:
        """Each file that is kept ready costs memory, and work after every edit and commit."""
        closed = sorted(((when, path) for path, when in dict(self._wanted).items() if path not in self.open))
        for newer, (_, path) in enumerate(reversed(closed)):
            if path not in self.open and (
                newer >= _CLOSED_FILES_KEPT or not os.path.lexists(self._project.root / path)
            ):
                del self._wanted[path]
        self._hovers.keep_only({*list(self._wanted), *list(self.open)}, set(self.open))
