"""One version of a file, and how its lines pair with those of another."""

import contextlib
from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property

from backstory.code.language import is_source
from backstory.code.module import Module
from backstory.code.source import Unparsable, decode_source
from backstory.code.statements import ReadBefore, Statements
from backstory.system.git import Git

_SURE_LINES = 4
"""A shorter run of equal lines may be equal by chance, as `return None` often is."""


class FileVersion:
    """It is parsed only when its statements are asked for. `path` starts at the repository's top."""

    def __init__(self, path: str, blob: str, text: str, similar: "FileVersion | None" = None) -> None:
        self.path, self.blob, self.text = path, blob, text
        self.lines = text.split("\n")
        self.stripped = list(map(str.strip, self.lines))
        self._parsed: Module | None = similar.last_parsed if similar else None
        self.read_before: ReadBefore = similar.read_before if similar else {}

    @classmethod
    def read(cls, git: Git, path: str, blob: str, similar: "FileVersion | None" = None) -> "FileVersion | None":
        """None for a blob that a partial clone lacks. One that is no text has no lines."""
        if (data := git.read(blob)) is None:
            return None
        try:
            return cls(path, blob, decode_source(data, path), similar)
        except Unparsable:
            return cls(path, blob, "")

    @property
    def last_parsed(self) -> Module | None:
        """This version or a near one, from which the next is parsed more quickly."""
        return self._parsed

    @cached_property
    def telling_lines(self) -> set[str]:
        return {line for line in self.stripped if len(line) > 3}

    @cached_property
    def statements(self) -> Statements:
        if is_source(self.path):
            with contextlib.suppress(Unparsable):
                self._parsed = Module(self.path, self.text, similar=self._parsed)
                return Statements(self.lines, self._parsed, self.read_before)
        return Statements(self.lines, None)


class LineMap:
    """Where the lines of a newer text were in an older one. Both are given stripped, and lines count from 1."""

    def __init__(self, new: Sequence[str], old: Sequence[str]) -> None:
        from rapidfuzz.distance import Indel  # Slow to import, and a warm question does not come here.

        self._sizes = len(new), len(old)
        runs = Indel.editops(new, old).as_matching_blocks()
        self._equal = [(run.a + 1, run.b + 1, run.size) for run in runs if run.size]
        self._sure = [run for run in self._equal if _is_sure(run, new, len(old))]

    def old_line(self, line: int) -> int | None:
        """Of a line that is unchanged."""
        return _moved(self._equal, line, line)

    def untouched(self, first: int, last: int) -> int | None:
        """The old number of `first`, if these lines and enough around them are unchanged."""
        return _moved(self._sure, first, last)

    def gap_of(self, line: int) -> tuple[int, int]:
        """The old lines that lie between the same untouched ones as a new line does."""
        at = bisect_right(self._sure, line, key=lambda run: run[0])
        before, after = self._sure[at - 1] if at else (1, 1, 0), self._sure[at : at + 1]
        if line < before[0] + before[2]:
            return (before[1] + line - before[0],) * 2
        return before[1] + before[2], after[0][1] - 1 if after else self._sizes[1]

    def changed(self, *, old: bool) -> list[int]:
        """The lines of one side that are not surely untouched. Where the other side gained some, its neighbours are."""
        found: list[int] = []
        side, end = int(old), 1
        for run in [*self._sure, (self._sizes[0] + 1, self._sizes[1] + 1, 0)]:
            if run[:2] != (1, 1):
                found += range(max(1, end - 1), min(run[side], self._sizes[side]) + 1)
            end = run[side] + run[2]
        return sorted(set(found))


def _is_sure(run: tuple[int, int, int], new: Sequence[str], old_size: int) -> bool:
    at, was, size = run
    if at == was == 1 and size == len(new) == old_size:
        return True
    return size >= 3 * _SURE_LINES or sum(len(line) > 3 for line in new[at - 1 : at - 1 + size]) >= _SURE_LINES


def _moved(runs: Sequence[tuple[int, int, int]], first: int, last: int) -> int | None:
    if at := bisect_right(runs, first, key=lambda run: run[0]):
        start, was, size = runs[at - 1]
        if last < start + size:
            return was + first - start
    return None
