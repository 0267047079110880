"""The history of the statement at a line, as the file is now. It is kept for each committed version."""

import contextlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from backstory.code.codebase import Codebase
from backstory.code.language import is_source
from backstory.code.source import Unparsable
from backstory.code.statements import Statement, owners
from backstory.history.changes import CodeChange
from backstory.history.commits import Commit
from backstory.history.history import History
from backstory.history.statements.edits import StatementEdit
from backstory.history.statements.matching import Alphabet, Comparison
from backstory.history.statements.ranking import StatementHistory, best_first, ranked
from backstory.history.statements.versions import FileVersion, LineMap
from backstory.history.statements.walk import StatementWalk
from backstory.system.cache import Cache
from backstory.system.folders import Folders
from backstory.system.git import Git
from backstory.system.jobs import Job

_CACHE = "statements-5.sqlite"
"""The number goes up when a walk would give another result."""
_VERSIONS, _DAYS = 3, 180
"""Kept of each file."""
_LOOK_AHEAD = 40
"""A comment or a blank line stands for the next statement, if that is within so many lines."""
_LOCK_FILE = re.compile(r"(?:\.lock|\.lockfile|[.-]lock\.(?:json|ya?ml|hcl)|(?:^|/)(?:go\.sum|npm-shrinkwrap\.json))$")
_MOST_STATEMENTS, _MOST_PLAIN_LINES = 10_000, 2_000
"""Followed at once. Each that a commit changed is compared with all the others, and a program changes thousands."""
_MOST_HOVERED_TOKENS = 5_000
"""A longer statement is a table of data, and ranking its commits for every line of it takes quadratic time."""


@dataclass(frozen=True)
class _Traced:
    """A statement as it is now, with what is known of its committed form."""

    statement: Statement
    edits: Sequence[StatementEdit] = ()
    commits: Mapping[str, Commit] | None = None

    def history(self, first: int, last: int) -> StatementHistory:
        statement, commits = self.statement, self.commits or {}
        edits = [edit for edit in self.edits if edit.commit in commits]
        asked = [at for at, line in enumerate(statement.lines) if first <= line <= last] or statement.own
        changes = ranked(edits, commits, statement.tokens, asked, statement.line)
        # A fix that was picked onto two branches appears twice.
        origin = min((it.commit for it in changes if it.introduced), key=lambda commit: commit.date, default=None)
        return StatementHistory(statement.line, statement.end_line, origin.id if origin else None, changes)


class FileHistory:
    """The history of all statements of a file, ready for hovers."""

    def __init__(self, version: FileVersion, traced: Mapping[Statement, _Traced]) -> None:
        self._stripped, self._traced = version.stripped, traced
        self._owners = owners(list(traced))
        self._ranked: dict[int, StatementHistory] = {}
        self._edited: tuple[str, LineMap | None] = version.text, None

    @property
    def lines(self) -> list[int]:
        """Those that hold code, in the text that it was made from."""
        return sorted(self._owners)

    def at(self, text: str, line: int) -> StatementHistory | None:
        """At once, for a line of the file's present text. None for a comment, and for a line that was edited since."""
        known, lines = self._edited
        if text != known:
            lines = LineMap([each.strip() for each in text.split("\n")], self._stripped)
            self._edited = text, lines
        was = lines.old_line(line) if lines else line
        if not was or was not in self._owners:
            return None
        if was not in self._ranked:
            self._ranked[was] = self._traced[self._owners[was]].history(was, was)
        found = self._ranked[was]
        return replace(found, line=found.line + line - was, end_line=found.end_line + line - was)


class StatementHistories:
    """Safe to use from several threads. No git, or a file that is in no commit, only means an empty history."""

    def __init__(self, git: Git, folders: Folders, code: Codebase, history: History) -> None:
        self._git, self._folders, self._code, self._history = git, folders, code, history

    def of_lines(self, path: str, first: int, last: int, job: Job) -> StatementHistory | None:
        """Of the smallest statement that holds some lines. Where none holds them all, of all that they touch."""
        if (now := self._now(path)) is None:
            return None
        numbers = range(first, min(last + _LOOK_AHEAD, len(now.lines)) + 1)
        by_line = owners(now.statements.on(numbers))
        lines = [line for line in numbers if line in by_line]
        lines = [line for line in lines if line <= last] or lines[:1]
        if not (statements := list(dict.fromkeys(by_line[line] for line in lines))):
            return None
        if _are_too_many(path, statements):
            return None
        blocks = [it for it in statements if it.block]
        outermost = [it for it in statements if not any(_is_inside(it, block) for block in blocks)]
        found = [each.history(lines[0], lines[-1]) for each in self._trace(now, outermost, job).values()]
        return found[0] if len(found) == 1 else _together(found)

    def of_file(self, path: str, job: Job) -> FileHistory:
        """Nobody has asked for it yet, so it leaves out what a program wrote. `of_lines` still tells of that."""
        now = (None if _LOCK_FILE.search(path) else self._now(path)) or FileVersion("", "", "")
        return FileHistory(now, self._trace(now, _hovered(path, now), job))

    def of_hovered_line(self, path: str, line: int, job: Job) -> StatementHistory | None:
        """What `of_file` would tell of one line."""
        now = None if _LOCK_FILE.search(path) else self._now(path)
        statement = owners(now.statements.on([line])).get(line) if now else None
        if now is None or statement is None or len(statement.own) > _MOST_HOVERED_TOKENS:
            return None
        return self._trace(now, [statement], job)[statement].history(line, line)

    def writers(self, path: str, spans: Sequence[range], job: Job) -> list[set[str]]:
        """For each span of lines, the commits that wrote some of the statements in it. One walk serves them all."""
        now = self._now(path) or FileVersion("", "", "")
        inside = [[it for it in now.statements.on(span) if it.line in span and it.end_line in span] for span in spans]
        # The rest then adds little to the walk, and `of_file` needs none of its own.
        rest = _hovered(path, now) if len(spans) > 1 and 4 * sum(map(len, spans)) > len(now.lines) else []
        traced = self._trace(now, list(dict.fromkeys(it for found in (rest, *inside) for it in found)), job)
        return [{edit.commit for it in found for edit in traced[it].edits if edit.wrote} for found in inside]

    def at_commit(
        self, commit: str, version: FileVersion, statements: Sequence[Statement], job: Job
    ) -> dict[Statement, list[CodeChange]]:
        """For statements of a file as a commit has it: the commits that changed each, the most telling first."""
        newest = next(iter(self._history.store.revisions(commit, version.path, job)), None)
        edits = self._edits(commit, newest.id, version, statements, job) if newest else [[] for _ in statements]
        traced = self._with_commits(statements, dict(zip(statements, edits, strict=True)), job)
        return {it: list(traced[it].history(it.line, it.lines[it.own[-1]]).history) for it in statements}

    def _now(self, path: str) -> FileVersion | None:
        with contextlib.suppress(Unparsable):
            return FileVersion(self._git.prefix + path, "", self._code.text(path))
        return None

    def _trace(self, now: FileVersion, statements: Sequence[Statement], job: Job) -> dict[Statement, _Traced]:
        head = self._git.head() if statements else None
        newest = next(iter(self._history.store.revisions(head, now.path, job)), None) if head else None
        committed = FileVersion.read(self._git, now.path, newest.blob) if newest and newest.blob else None
        if not (head and newest and committed):
            return {statement: _Traced(statement) for statement in statements}
        if committed.text == now.text:
            now.blob = committed.blob
            edits = dict(zip(statements, self._edits(head, newest.id, now, statements, job), strict=True))
        else:
            edits = self._through_edits(head, newest.id, Comparison(now, committed, Alphabet()), statements, job)
        return self._with_commits(statements, edits, job)

    def _with_commits(
        self, statements: Sequence[Statement], edits: Mapping[Statement, Sequence[StatementEdit]], job: Job
    ) -> dict[Statement, _Traced]:
        ignored = self._history.ignored_commits()
        ids = {edit.commit for found in edits.values() for edit in found if not edit.commit.startswith(ignored)}
        commits = self._history.store.commits(ids, job)
        return {statement: _Traced(statement, edits.get(statement, ()), commits) for statement in statements}

    def _through_edits(
        self, head: str, revision: str, comparison: Comparison, statements: Sequence[Statement], job: Job
    ) -> dict[Statement, list[StatementEdit]]:
        """For a file with changes that are not committed: the history of what each statement was in the last commit."""
        pairs = {statement: old for statement in statements if (old := comparison.counterpart(statement))}
        found = self._edits(head, revision, comparison.old, list(pairs.values()), job)
        edits = {}
        for (statement, old), of_old in zip(pairs.items(), found, strict=True):
            now = {was: at for at, was in comparison.diff(statement, old).kept.items()}
            edits[statement] = [edit.renumbered(now) for edit in of_old]
        return edits

    def _edits(
        self, head: str, revision: str, version: FileVersion, statements: Sequence[Statement], job: Job
    ) -> list[list[StatementEdit]]:
        """All that is known of one version is one entry, so that it goes when newer versions have come."""
        entry = f"{revision} {version.path!a} {self._history.store.view().graph}"
        keys = [f"{it.lines[0]} {it.end_line} {len(it.tokens)}" for it in statements]
        with contextlib.closing(Cache(self._folders.history / _CACHE, versions=_VERSIONS, days=_DAYS)) as cache:
            kept = cache.get(entry) or {}
            known = {key: [StatementEdit(*edit) for edit in kept[key]] for key in keys if key in kept}
            if missing := {key: it for key, it in zip(keys, statements, strict=True) if key not in known}:
                walk = StatementWalk(self._git, self._history.store, job)
                known |= dict(zip(missing, walk.run(head, version, list(missing.values())), strict=True))
                if walk.is_whole:
                    cache.put(entry, (cache.get(entry) or {}) | known, subject=ascii(version.path))
        return [known[key] for key in keys]


def _hovered(path: str, version: FileVersion) -> list[Statement]:
    statements = [it for it in version.statements.all() if len(it.own) <= _MOST_HOVERED_TOKENS]
    return [] if _are_too_many(path, statements) else statements


def _are_too_many(path: str, statements: Sequence[Statement]) -> bool:
    return len(statements) > (_MOST_STATEMENTS if is_source(path) else _MOST_PLAIN_LINES)


def _is_inside(statement: Statement, block: Statement) -> bool:
    return block.holds(statement) and len(block.tokens) > len(statement.tokens)


def _together(found: Sequence[StatementHistory]) -> StatementHistory:
    changes = sorted((change for each in found for change in each.history), key=best_first)
    best = {change.commit.id: change for change in reversed(changes)}
    origins = [best[each.introduced].commit for each in found if each.introduced]
    introduced = min(origins, key=lambda commit: commit.date).id if origins else None
    ordered = sorted(best.values(), key=best_first)
    return StatementHistory(min(it.line for it in found), max(it.end_line for it in found), introduced, ordered)
