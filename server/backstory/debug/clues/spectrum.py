"""What the failing test does, beside which passing tests do the same."""

from collections import defaultdict
from collections.abc import Sequence

from backstory.code.codebase import Codebase
from backstory.code.customs import is_test_code
from backstory.code.files import is_test
from backstory.code.symbols import Kind, Place
from backstory.debug.clues.slicing import slice_of
from backstory.runner.inside.recording.tracer import COMMON
from backstory.runner.observed import Call, Fact, Line, Result, Sighting

_EARLIER = -1
"""Stands for the failing test's own statements that went well, which count as one more passing test."""


def function_at(code: Codebase, line: Line) -> Place | None:
    """None in a test, and outside any function."""
    module = None if is_test(line[0]) else code.module(line[0])
    symbol = module.symbol_at(line[1]) if module else None
    return symbol.place if symbol and symbol.kind is Kind.FUNCTION and not is_test_code(symbol.place) else None


class Spectrum:
    def __init__(self, code: Codebase, failing: Result) -> None:
        self.code, self.failing = code, failing
        self.slice = slice_of(code, failing)
        self.passing: list[Result] = []
        self.places = {function: place for function in failing.facts if (place := function_at(code, function))}
        self._seen: dict[Line, dict[Fact, Sighting]] = defaultdict(dict)
        self._shared: dict[tuple[Line, Fact], set[int]] = defaultdict(set)
        for index, statement in enumerate(failing.statements):
            for one in statement.seen:
                if one.function not in self.places or one.fact == (0, 0):  # A generator was closed.
                    continue
                if index in self.slice.needed:
                    self._seen[one.function].setdefault(one.fact, one)
                else:
                    self._shared[one.function, one.fact].add(_EARLIER)
        self.has_earlier = bool(self._shared)

    def add(self, passing: Sequence[Result]) -> None:
        for index, result in enumerate(passing, len(self.passing)):
            for function, facts in result.facts.items():
                for fact in self._seen.get(function, {}).keys() & facts:
                    self._shared[function, fact].add(index)
        self.passing += passing

    def keep_repeated(self, again: Result) -> None:
        """What the test does not do when it fails again, such as filling a cache, is not why it fails."""
        for function in self.focus():
            facts = again.facts.get(function, frozenset())
            self._seen[function] = {fact: one for fact, one in self._seen[function].items() if fact in facts}

    def focus(self) -> dict[Line, list[Fact]]:
        """What more passing tests could still tell something about."""
        return {function: list(seen) for function, seen in self._seen.items() if seen and not self._is_common(function)}

    def sightings(self) -> dict[Place, list[Sighting]]:
        found: dict[Place, list[Sighting]] = defaultdict(list)
        for function, seen in self._seen.items():
            for one in seen.values():
                found[self.places[function]].append(one)
        return found

    def calls(self) -> list[Call]:
        needed = self.slice.needed
        return [call for call in self.failing.calls if call.statement in needed and call.function in self.places]

    def sharing(self, sighting: Sighting) -> set[int]:
        return self._shared[sighting.function, sighting.fact]

    def sharing_all(self, sightings: Sequence[Sighting]) -> int:
        """How many passing tests do all of these, up to COMMON."""
        watched = {function for function in {one.function for one in sightings} if not self._is_common(function)}
        tests = [self.sharing(one) for one in sightings if one.function in watched]
        return min(COMMON, len(set.intersection(*tests))) if tests else COMMON

    def without_earlier(self, tests: set[int]) -> int:
        return len(tests - {_EARLIER})

    def _is_common(self, function: Line) -> bool:
        tests = [self.sharing(one) for one in self._seen[function].values()]
        return bool(tests) and self.without_earlier(set.intersection(*tests)) >= COMMON
