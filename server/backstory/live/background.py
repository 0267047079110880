"""Keeping up with a workspace's edits while an editor has it open. Unasked, it writes nothing there."""

import os
import threading
import time
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from pathlib import Path

from backstory.code.language import is_source
from backstory.live.hovers import Hovers
from backstory.live.prefetch import Prefetch
from backstory.live.queues import TYPING_PAUSE, Listener, Queues, Rank
from backstory.live.reviews import Reviews
from backstory.live.watcher import Watcher
from backstory.memory.parser import BLANK
from backstory.project import Project
from backstory.runner.unsaved import announce_unsaved
from backstory.system.heap import give_back_memory
from backstory.system.jobs import Job

_INDEXING_PAUSE = 1.0
_REVIEWING_PAUSE = 1.0
_IDLE_SECONDS = 5.0
_LONGEST_WAIT = 86_400.0
_FILES_AT_ONCE = 25


class Background:
    def __init__(
        self, project: Project, hovers: Hovers, reviews: Reviews, reload: Callable[[], Project], listener: Listener
    ) -> None:
        self._project = project
        self._hovers = hovers
        self._reviews = reviews
        self._reload = reload
        self._listener = listener
        self._queues = Queues(listener, self._rest)
        self._review_job = Job()
        """Each edit cancels it and makes a new one."""
        self._typed_in, self._review_due = "", 0.0
        self._change = object()
        self._seen_change: object = None
        """The last change of which the listing and the store have heard, if any."""
        self._busy_at = time.monotonic()
        self._watcher = Watcher(project, self._watched)
        self.loaded = threading.Event()
        self.prefetch = Prefetch(project, hovers, self._queues, self.loaded)
        self.disk_changed()
        self._index_first()

    def disk_changed(self, paths: Collection[str] | None = None) -> None:
        """With `paths`, only those files did."""
        code = self._project.code
        if paths and self.loaded.is_set() and set(paths) <= set(code.sources()) and all(map(self._is_file, paths)):
            # Only text has changed, so the index need not wait for a new look at the workspace.
            self._project.files_saved(paths)
            self._index_soon()
            self._queues.stories.add("saved", self._load, rank=Rank.RELOAD, delay=TYPING_PAUSE)
        else:
            self._change = object()
            self._queues.stories.add("reload", self._load, rank=Rank.RELOAD)

    def _is_file(self, path: str) -> bool:
        file = self._project.root / path
        return os.path.isfile(file) and not os.path.islink(file)  # noqa: PTH113, PTH114 - These never raise.

    def _watched(self, files: Collection[Path] | None) -> None:
        self.disk_changed([self._project.store.label(file) for file in files] if files else None)

    def is_up_to_date(self) -> bool:
        """Whether the listing and the store are as the disk is now, and the index has been told of every edit."""
        return self._watcher.flush() and self._seen_change is self._change

    def buffer_changed(self, path: str, text: str | None) -> None:
        """A file was opened, edited or, with no text, closed. Only source counts as it is typed."""
        if is_source(path):
            self._project.set_buffer(path, text)
        self.note_activity()
        is_new = text is not None and path not in self.prefetch.open
        if text is None:
            self.prefetch.closed(path)
        elif is_new:
            self.prefetch.opened(path)
        else:
            self.prefetch.edited(path)
        if not is_source(path):
            return
        self._typed_in = "" if is_new or text is None else path
        if self._typed_in:
            self._review_due = time.monotonic() + _REVIEWING_PAUSE
        self._review_job.cancelled.set()
        self._review_job = Job()
        self._review_soon()
        self._queues.stories.add(
            ("renames", path), partial(self._follow_renames, path), rank=Rank.FIRST_SIGHT, delay=TYPING_PAUSE
        )
        self._queues.stories.add("edit", self._follow_edit, rank=Rank.EDITED, delay=TYPING_PAUSE)

    def note_activity(self) -> None:
        self._busy_at = time.monotonic()
        self._watcher.stir()
        self._queues.rest_soon()

    def _announce_unsaved(self) -> None:
        project = self._project
        self._queues.stories.add(
            "unsaved", lambda: announce_unsaved(project.root, project.code.unsaved()), rank=Rank.FIRST_SIGHT
        )

    def _run_idle_upkeep(self) -> None:
        """Nothing ticks: this is called after a change, and at the moment when a task falls due."""
        if (left := self._busy_at + _IDLE_SECONDS - time.monotonic()) > 0:
            self._queues.upkeep.add("changed", self._run_idle_upkeep, delay=left)
            return
        from backstory.upkeep.tasks import run_due_tasks

        project = self._reload()  # The user's own settings file is not watched.
        known = project.store.all()
        with self._listener.working("Upkeep") as shown:
            wait = run_due_tasks(project, replace(self._queues.job, announce=shown.announce))
        if wait is not None:
            self._queues.upkeep.add("due", self._run_idle_upkeep, delay=min(wait, _LONGEST_WAIT))
        if known != project.store.all():
            self.disk_changed()
        self._index_soon()  # The reload has put it in doubt, which the next search would pay for.
        self._queues.offers.add("fixed", partial(self._offer, project))

    def _offer(self, project: Project) -> None:
        from backstory.explain.bugs.lifecycle import offer_to_confirm

        with self._listener.working("Confirming a fix") as job:
            if offer_to_confirm(project, job):
                self.disk_changed()

    def _review_soon(self) -> None:
        """Not before the open files have the history that their hovers need."""
        delay = self._review_due - time.monotonic()
        if all(self._hovers.has_history(path) for path in list(self.prefetch.open) if is_source(path)):
            self._queues.reviewing.add("review", self._review, delay=delay)
        else:
            queue = partial(self._queues.reviewing.add, "review", self._review)
            self._queues.stories.add("review", queue, rank=Rank.AFTER_OPEN_FILES, delay=delay)

    def _review(self) -> None:
        """Review every open file, since what one has lost may have been pasted into another."""
        job = self._review_job
        if time.monotonic() < self._review_due:  # The user has typed since this was queued.
            self._review_soon()
            return
        paths = [path for path in list(self.prefetch.open) if is_source(path) and self._project.settings.hints]
        self._reviews.keep_only(paths)
        for path in sorted(paths, key=lambda path: path != self._typed_in):
            job.check()
            if self._reviews.update(path, job, typed_in=self._typed_in):
                self._listener.changed()

    def _load(self) -> None:
        change, seen = self._change, None
        try:
            self._reload()
            self._index_soon()
            self._locate()
            seen = change
        finally:  # If it failed, the change that mends the cause must still be noticed.
            self.loaded.set()
            self._listener.changed()
            self._queues.stories.add("watch", partial(self._watch, seen), rank=Rank.OPEN_FILE)
        # "Remember..." opens a blank file for the user to write in, which is no cause for alarm.
        for problem in [each for each in self._project.store.problems() if each.message != BLANK][:3]:
            self._listener.warn(f"A memory is not shown: {problem}")
        self.prefetch.reloaded()
        self._review_soon()
        self._queues.upkeep.add("changed", self._run_idle_upkeep, delay=_IDLE_SECONDS)
        self._announce_unsaved()

    def _watch(self, change: object) -> None:
        """A change counts as seen only once the folders that came with it are watched."""
        self._watcher.update()
        self._seen_change = change

    def _locate(self) -> None:
        """Where that takes many files to be read, memories show at their anchors meanwhile."""
        recall = self._project.last_recall
        if len(unread := recall.unread()) > _FILES_AT_ONCE:
            self._project.assume_memories_unmoved()
            self._queues.stories.add("locate", partial(self._read_anchored, unread), rank=Rank.LOCATING)
        else:
            self._project.locate_memories()

    def _read_anchored(self, unread: dict[str, set[str]]) -> None:
        """A few at a time, so that a file which is opened meanwhile gets its history."""
        for _ in range(min(_FILES_AT_ONCE, len(unread))):
            self._project.last_recall.read(*unread.popitem())
        if unread:
            self._queues.stories.add("locate", partial(self._read_anchored, unread), rank=Rank.LOCATING)
        else:
            self._project.locate_memories(everywhere=True)
            self._listener.changed()

    def _follow_renames(self, path: str) -> None:
        self._project.last_recall.follow_renames(path)
        self.prefetch.follow_renames(path)

    def _follow_edit(self) -> None:
        self._announce_unsaved()
        self._project.locate_memories()
        self._listener.changed()
        self._index_soon(_INDEXING_PAUSE)
        self.prefetch.relate(*list(self.prefetch.open))

    def _index_soon(self, delay: float = 0.0) -> None:
        """An index that rests catches up at the next search."""

        def keep_current() -> None:
            with self._queues.shown("Indexing", self._queues.job) as job:
                self._project.index.keep_current(job)

        self._queues.indexing.add("index", keep_current, delay=delay)

    def _index_first(self) -> None:
        """After all reading of history that is waiting, with which it would compete for memory and time."""

        def index() -> None:
            self._rest(keeps_trees=time.monotonic() < self._busy_at + _IDLE_SECONDS)
            self._project.index.read_commits(everything=False)
            with self._queues.shown("Indexing", self._queues.job, 0) as job:
                self._project.index.update(job, is_awaited=False)

        last = partial(self._queues.indexing.add, "first", index)
        after_lines = partial(self._queues.reasons.add, "index", last, rank=Rank.WHEN_IDLE)
        self._queues.stories.add("index", after_lines, rank=Rank.WHEN_IDLE, delay=TYPING_PAUSE)

    def _rest(self, *, keeps_trees: bool = False) -> None:
        """The next hover may have to parse a file. That is little to pay for a third of the server's memory."""
        if not keeps_trees:
            self._project.code.forget_trees(set(self.prefetch.open))
        self._project.git.close()
        give_back_memory()

    def close(self) -> None:
        self._review_job.cancelled.set()
        self._queues.close()
        self._watcher.close()
        announce_unsaved(self._project.root, ())
