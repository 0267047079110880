"""Which functions the evidence points at."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from backstory.code.codebase import Codebase
from backstory.code.symbols import Kind, Place
from backstory.debug.failure import Failure
from backstory.runner.testing import Line, Result

# A library's `testing.py` is code that it ships, and can be at fault.
_TEST_CODE = re.compile(r"(?:^|/)(?:tests?/|(?:test_[^/]*|[^/]*_tests?|tests?|conftest)\.py$)")


@dataclass
class Candidate:
    place: Place
    line: int
    score: float = 0.0
    evidence: list[str] = field(default_factory=list)
    is_corroborated: bool = False
    """The stack ends in it, and coverage by itself ranks nothing higher."""


def is_test_code(path: str) -> bool:
    return _TEST_CODE.search(path) is not None


def rank(code: Codebase, failure: Failure, failing: Sequence[Result], passing: Sequence[Result]) -> list[Candidate]:
    """A function scores the Ochiai of its best line, and more the deeper it is on a crash's stack."""
    found: dict[Place, Candidate] = {}
    failed = Counter(line for test in failing for line in test.lines)
    passed = Counter(line for test in passing for line in test.lines & failed.keys())
    scores = {line: count / math.sqrt(len(failing) * (count + passed[line])) for line, count in failed.items()}
    for line in sorted(scores, key=lambda line: (-scores[line], line)):
        if (place := _function(code, line)) and place not in found:
            found[place] = Candidate(place, line[1], scores[line], [_coverage(line[1], passed[line], len(passing))])
    best = max((candidate.score for candidate in found.values()), default=None)
    stack: dict[Place, int] = {}
    for line in reversed(failure.frames):
        if place := _function(code, line):
            stack.setdefault(place, line[1])
    for depth, (place, number) in enumerate(stack.items()):
        candidate = found.setdefault(place, Candidate(place, number))
        candidate.is_corroborated = not depth and candidate.score == best
        candidate.score += 0.5 / (depth + 1)
        candidate.line = number
        role = "is on the way to the failure" if depth else "is the project's last line before the failure"
        role = role if failure.error or len(failure.frames) > 1 else "is where the problem is reported"
        candidate.evidence.insert(0, f"Line {number} {role}.")
    return sorted(found.values(), key=lambda candidate: -candidate.score)


def confidence(ranked: Sequence[Candidate], *, compared: bool) -> float:
    """The leader's share of the suspicion. It stays short of sure, since no experiment has tested it."""
    if not ranked:
        return 0.0
    share = ranked[0].score ** 2 / sum(candidate.score**2 for candidate in ranked[:5])
    if ranked[0].is_corroborated:  # Two kinds of evidence agree, so half of the doubt goes.
        share = (1 + share) / 2
    return round(share * (0.75 if compared else 0.4), 2)


def _coverage(number: int, passed: int, passing: int) -> str:
    runs = f"The failing test runs line {number}"
    if not passing:
        return f"{runs}."
    if not passed:
        return f"{runs}, and no passing test does ({passing} ran)."
    if passed == passing:
        return f"{runs}, but so does every passing test."
    return f"{runs}, as {'does' if passed == 1 else 'do'} {passed} of the {passing} passing tests."


def _function(code: Codebase, line: Line) -> Place | None:
    module = None if is_test_code(line[0]) else code.module(line[0])
    symbol = module.symbol_at(line[1]) if module else None
    return symbol.place if symbol and symbol.kind is Kind.FUNCTION else None
