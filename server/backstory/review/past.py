"""What past commits did to a file's statements. It is kept in the cache."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from backstory.code.statements import words_in
from backstory.history.changes import CodeChange
from backstory.history.commits import Commit
from backstory.history.statements.versions import FileVersion
from backstory.project import Project
from backstory.review.diff import FileDiff
from backstory.review.edits import Pairing
from backstory.review.fixes import is_fix, is_revert
from backstory.review.order import Swap, swaps
from backstory.review.strings import StringEdit, string_edits
from backstory.system.cache import Cache
from backstory.system.jobs import Job

_CACHE = "review-9.sqlite"
"""The number goes up when reading a commit would give another result."""
_MOST_WORDS = 400
"""A fix that took out more is a rewrite."""
_NEAR = 12
"""Which of two statements has moved is a matter of view, so the lines around a moved one count too."""


class PastEdit(NamedTuple):
    """One statement that a commit added, deleted or changed, by its own tokens."""

    before: Sequence[str]
    after: Sequence[str]
    scope: str
    line: int
    """Just after the commit. 0 if it was deleted."""
    is_in_new_scope: bool
    """The commit also wrote the function that holds it."""


class Revision(NamedTuple):
    """One file in a fix or a revert, with the words of the lines that it lost, gained and moved."""

    commit: str
    path: str
    old_blob: str
    blob: str
    lost: Sequence[str] = ()
    gained: Sequence[str] = ()
    moved: Sequence[str] = ()


class Past:
    def __init__(self, project: Project, base: str, job: Job) -> None:
        self._project, self._base, self._job = project, base, job
        self._git, self._store = project.git, project.history.store
        self._revisions = cache(self._read_revisions)
        self._log = cache(self._read_log)

    def _cache(self) -> contextlib.closing[Cache]:
        return contextlib.closing(Cache(self._project.folders.history / _CACHE))

    def revision_of(self, change: CodeChange) -> Revision | None:
        """Where a statement's history names it. None for a merge, and for a commit that made the file."""
        commit, site = change.commit, change.site
        edit = next((it for it in commit.edits if site and it.path == site.path and len(it.parent_blobs) == 1), None)
        return Revision(commit.id, edit.path, edit.parent_blobs[0], edit.blob) if edit else None

    def edits(self, revision: Revision) -> list[PastEdit]:
        return [PastEdit(tuple(old), tuple(new), *rest) for old, new, *rest in self._read(revision)[0]]

    def swaps(self, revision: Revision) -> list[Swap]:
        return [Swap(tuple(first), tuple(second), *rest) for first, second, *rest in self._read(revision)[1]]

    def strings(self, revision: Revision) -> list[StringEdit]:
        return [StringEdit(*row) for row in self._read(revision)[2]]

    def _read(self, revision: Revision) -> Any:
        key = f"edits {revision.old_blob} {revision.blob} {revision.path.rpartition('.')[2]!a}"
        with self._cache() as kept:
            if (rows := kept.get(key)) is None and (file := self._file(revision)):
                pairing = Pairing([file], self._job)
                strings = [string for string, _ in string_edits(pairing, file)]
                rows = list(_edits_of(file, pairing)), list(swaps(pairing, file)), strings
                kept.put(key, rows)
        return rows or ((), (), ())

    def commit(self, revision: Revision) -> Commit | None:
        return self._store.commits([revision.commit], self._job).get(revision.commit)

    def reverts(self, file: FileDiff) -> list[Revision]:
        """Those of a file, the newest first, also under its earlier names and on merged branches."""
        return self._revisions(file.old.path, reverts=True)

    def fixes(self, file: FileDiff) -> list[Revision]:
        """Like `reverts`. They are many more, so the first call for a file may take seconds."""
        return self._revisions(file.old.path, reverts=False)

    def _read_revisions(self, path: str, *, reverts: bool) -> list[Revision]:
        newest = next((it.id for it in self._store.revisions(self._base, path, self._job)), "")
        ignored = self._project.history.ignored_commits()
        found = self._kept(path, newest, reverts=reverts) if newest else []
        return [it for it in found if not it.commit.startswith(ignored)]

    def _kept(self, path: str, newest: str, *, reverts: bool) -> list[Revision]:
        """From the cache, to which it adds what has been committed since."""
        key = f"{'reverts' if reverts else 'fixes'} {self._store.view().graph} {path!a}"
        with self._cache() as kept:
            since, rows = kept.get(key) or ("", [])
            known = [Revision(*row) for row in rows]
            if since == newest:
                return known
            if since and self._git.output("merge-base", "--is-ancestor", since, newest) is None:
                since, known = "", []
            logged, is_whole = self._log(path, since)
            seen = {it.commit for it in known}
            found = [*self._with_words([it for it in logged if it.commit not in seen], reverts=reverts), *known]
            if is_whole:
                kept.put(key, [newest, found])
        return found

    def _read_log(self, path: str, since: str) -> tuple[list[Revision], bool]:
        """Every revision of a file after a commit, and whether git could list them all."""
        tips = [self._base, f"^{since}"] if since else [self._base]
        listing = ("log", "--follow", "--no-merges", "--raw", "-z", "--no-abbrev", "--format=%x01%H", *tips)
        log = self._git.top.run(*listing, "--", path, job=self._job)
        return list(_logged(log.stdout if log else b"")), bool(log and not log.status)

    def _with_words(self, revisions: Sequence[Revision], *, reverts: bool) -> Iterator[Revision]:
        commits = self._store.commits((it.commit for it in revisions), self._job, with_requests=False)
        if not reverts:
            self._store.merges_of(commits.values(), self._job)  # All at once, and not one by one below.
        for revision in revisions:
            self._job.check()
            commit = commits.get(revision.commit)
            if not commit or is_revert(commit) != reverts or not (reverts or is_fix(self._project, commit, self._job)):
                continue
            if (file := self._file(revision)) and (reverts or len(file.lost_words) <= _MOST_WORDS):
                # What a fix wrote is found by the history of its statements.
                gained = sorted(file.gained_words) if reverts else []
                moved = words_in(
                    line for at in file.moved_lines for line in file.old.stripped[max(0, at - _NEAR) : at + _NEAR]
                )
                yield revision._replace(lost=sorted(file.lost_words), gained=gained, moved=sorted(moved))

    def _file(self, revision: Revision) -> FileDiff | None:
        path = revision.path
        old, new = (
            FileVersion.read(self._git, path, blob) if blob else FileVersion(path, "", "")
            for blob in (revision.old_blob, revision.blob)
        )
        return FileDiff(path, old, new) if old and new else None


def _edits_of(file: FileDiff, pairing: Pairing) -> Iterator[PastEdit]:
    changed, added = pairing.changed(file), pairing.added(file)
    heads = {edit.placed.statement.line for edit in added}
    for edit in (*changed, *added):
        statement = edit.placed.statement
        first = statement.scope_lines[0]
        is_in_new_scope = not file.old.text or bool(statement.scope and not edit.old and first in heads)
        after = statement.own_tokens if edit.new else ()
        yield PastEdit(edit.before, after, statement.scope, statement.line if edit.new else 0, is_in_new_scope)


def _logged(output: bytes) -> Iterator[Revision]:
    for entry in output.split(b"\x01")[1:]:
        commit, *fields = entry.rstrip(b"\0\n").split(b"\0")
        if len(fields) > 1:
            old, new = (blob if blob.strip("0") else "" for blob in fields[0].decode().split()[2:4])
            yield Revision(commit.decode(), os.fsdecode(fields[-1]), old, new)
