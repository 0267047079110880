"""Following statements back through one commit: where each was before it, and what the commit did to it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby

from backstory.code.statements import END, Statement
from backstory.history.commits import Commit
from backstory.history.statements.edits import StatementEdit
from backstory.history.statements.matching import Alphabet, Comparison, TokenDiff, aligned
from backstory.history.statements.moves import OtherFiles
from backstory.history.statements.versions import FileVersion
from backstory.system.git import Git
from backstory.system.jobs import Job
from backstory.system.text import hex_digest
from backstory.system.words import split_words


@dataclass(frozen=True, slots=True)
class Track:
    """One of today's statements, as it is in an older version of a file."""

    today: int
    tokens: tuple[str, ...]
    first: int
    last: int
    """The lines that must be untouched for it to be unchanged."""
    alive: dict[int, int]
    """From a token's position here to its position today, for those whose writer is not yet known."""
    is_part: bool = False
    """It follows only one line, which came from another statement than the rest did."""

    @classmethod
    def of(
        cls, today: int, statement: Statement, alive: dict[int, int] | None = None, is_part: bool = False
    ) -> "Track":
        alive = {at: at for at in range(len(statement.tokens))} if alive is None else alive
        # A block that has lost its last statement differs only in the line after it.
        last = statement.end_line + 1 if statement.block else statement.lines[-1]
        return cls(today, statement.tokens, statement.lines[0], last, alive, is_part)

    def at(self, first: int) -> "Track":
        """The same, starting on another line."""
        if first == self.first:
            return self
        return Track(self.today, self.tokens, first, first + self.last - self.first, self.alive, self.is_part)


@dataclass(frozen=True)
class Side:
    """A file before a commit, and where to go on from it: at a revision of the same path, or else at a commit."""

    comparison: Comparison
    revision: str = ""
    commit: str = ""


_Origins = list[tuple[Side, Statement]]


class RevisionStep:
    """`sides` are the file's own earlier versions, one for each parent that has it."""

    def __init__(
        self, git: Git, commit: Commit, new: FileVersion, sides: Sequence[Side], alphabet: Alphabet, job: Job
    ) -> None:
        self._commit, self._new, self._sides, self._alphabet = commit, new, list(sides), alphabet
        self._others = cache(lambda parent: OtherFiles(git, commit, parent, new, job))
        self.sent: list[tuple[Track, Side]] = []
        self.edits: list[tuple[int, StatementEdit]] = []
        self.is_whole = True

    def add_renamed_sides(self) -> list[Side]:
        """Where a parent lacks the file, it may have it under another name."""
        if len(self._sides) >= len(self._commit.parents):
            return []
        found = ((parent, self._others(parent).renamed_from()) for parent in self._commit.parents)
        added = [Side(Comparison(self._new, old, self._alphabet), commit=parent) for parent, old in found if old]
        self._sides += added
        return added

    def follow(self, tracks: Sequence[Track]) -> None:
        located = list(filter(None, map(self._locate, tracks)))
        origins = {statement: _origins(statement, self._sides) for _, statement in located}
        donors = self._donors([statement for statement, found in origins.items() if not found])
        for track, statement in located:
            found = origins[statement] or _origins(statement, donors, only_best=len(self._commit.parents) < 2)
            if found or self.is_whole:  # Else it may have come from the very file that is missing.
                self._follow(track, statement, found, [*self._sides, *(() if origins[statement] else donors)])

    def _locate(self, track: Track) -> tuple[Track, Statement] | None:
        """Its lines are unchanged, but they may be read otherwise here, as beside a syntax error."""
        here = [it for it in self._new.statements.on([track.first]) if it.lines[0] == track.first]
        if same := next((it for it in here if it.tokens == track.tokens), None):
            return track, same
        pairs = ((aligned(track.tokens, it.tokens, self._alphabet), it) for it in here)
        kept, nearest = max(pairs, key=lambda pair: len(pair[0]), default=({}, None))
        return (
            (Track.of(track.today, nearest, _carried(track.alive, kept), track.is_part), nearest) if nearest else None
        )

    def _donors(self, unmatched: Sequence[Statement]) -> list[Side]:
        if not unmatched:
            return []
        wanted = [set(split_words(" ".join(statement.tokens))) for statement in unmatched]
        seen = {side.comparison.old.path for side in self._sides}
        donors = []
        for parent in self._commit.parents:
            others = self._others(parent)
            for old, lost in others.donors(wanted, beside=seen):
                donors.append(Side(Comparison(self._new, old, self._alphabet, lost), commit=parent))
            self.is_whole &= others.is_whole
        return donors

    def _follow(self, track: Track, statement: Statement, origins: _Origins, near: Sequence[Side]) -> None:
        diffs = [(side, old, side.comparison.diff(statement, old)) for side, old in origins]
        if unchanged := next((each for each in diffs if not each[2].is_change), None):
            side, old, diff = unchanged
            self._send(track, old, _carried(track.alive, diff.kept), side)
            return
        kept = {at for _, _, diff in diffs for at in diff.kept}
        alive = self._without_moved_lines(track, statement, kept, near)
        for side, old, diff in diffs:
            self._send(track, old, _carried(alive, diff.kept), side)
            alive = {at: today for at, today in alive.items() if at not in diff.kept}
        self._record(track, statement, diffs, wrote=list(alive.values()))

    def _without_moved_lines(
        self, track: Track, statement: Statement, kept: set[int], near: Sequence[Side]
    ) -> dict[int, int]:
        """A line that seems new may have stood in another statement. It is followed there, apart from the rest."""
        alive = dict(track.alive)
        for _, run in groupby(statement.own, lambda at: statement.lines[at]):
            line = list(run)
            if alive.keys().isdisjoint(line) or 2 * len(kept.intersection(line)) > len(line):
                continue
            for side in near:
                if holder := side.comparison.holder_of(statement, line):
                    moved = side.comparison.diff(statement, holder, line).kept
                    self.sent.append((Track.of(track.today, holder, _carried(alive, moved), is_part=True), side))
                    alive = {at: today for at, today in alive.items() if at not in moved}
                    break
        return alive

    def _send(self, track: Track, old: Statement, alive: dict[int, int], side: Side) -> None:
        if alive or not track.is_part:
            self.sent.append((Track.of(track.today, old, alive, track.is_part), side))

    def _record(
        self, track: Track, statement: Statement, diffs: Sequence[tuple[Side, Statement, TokenDiff]], wrote: list[int]
    ) -> None:
        kept = {at for _, _, diff in diffs for at in diff.kept}
        added = sum(token != END for at, token in enumerate(statement.tokens) if at not in kept)
        is_merge = len(self._commit.parents) > 1
        cuts = [] if is_merge else [track.alive[at] for *_, diff in diffs for at in diff.cut_at if at in track.alive]
        # A merge that only joins what its sides did is no change of its own.
        if (is_merge and not added) or (track.is_part and not (wrote or cuts)):
            return
        before, after = (_digest(diffs[0][1]) if diffs else ""), "" if track.is_part else _digest(statement)
        place = self._new.path, self._new.blob, statement.line, statement.end_line
        introduced = not diffs and not track.is_part
        self.edits.append(
            (track.today, StatementEdit(self._commit.id, *place, wrote, cuts, added, introduced, before, after))
        )


def _origins(statement: Statement, sides: Sequence[Side], *, only_best: bool = False) -> _Origins:
    """What it was on each side, the best match first."""
    found = [(match, side) for side in sides if (match := side.comparison.match(statement))]
    found.sort(key=lambda each: -each[0].score)
    return [(side, match.old) for match, side in found[: 1 if only_best else None]]


def _carried(alive: Mapping[int, int], kept: Mapping[int, int]) -> dict[int, int]:
    return {kept[at]: today for at, today in alive.items() if at in kept}


def _digest(statement: Statement) -> str:
    return hex_digest(" ".join(statement.tokens), 8)
