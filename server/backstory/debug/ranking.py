"""Which functions the evidence points at."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from backstory.code.codebase import Codebase
from backstory.code.symbols import Kind, Place
from backstory.debug.failure import Failure
from backstory.debug.request import is_test_file
from backstory.runner.testing import Line, Result

# pytest calls these to word a failed assert, so only the failing test seems to run them.
_FORMATTERS = ("__repr__", "__str__")


@dataclass
class Candidate:
    place: Place
    line: int
    score: float = 0.0
    evidence: list[str] = field(default_factory=list)


def is_test_code(path: str) -> bool:
    return is_test_file(path) or path.endswith("conftest.py") or not {"test", "tests"}.isdisjoint(path.split("/"))


def rank(code: Codebase, failure: Failure, failing: Sequence[Result], passing: Sequence[Result]) -> list[Candidate]:
    """A function scores the Ochiai of its best line, and more the deeper it is on a crash's stack."""
    found: dict[Place, Candidate] = {}
    failed = Counter(line for test in failing for line in test.lines)
    passed = Counter(line for test in passing for line in test.lines & failed.keys())
    scores = {line: count / math.sqrt(len(failing) * (count + passed[line])) for line, count in failed.items()}
    for line in sorted(scores, key=lambda line: (-scores[line], line)):
        if (place := _function(code, line)) and place not in found:
            others = f", and {passed[line]} of {len(passing)} passing tests do" if passing else ""
            score = scores[line] * (0.1 if place.leaf in _FORMATTERS else 1)
            found[place] = Candidate(place, line[1], score, [f"The failing test runs line {line[1]}{others}."])
    stack: dict[Place, int] = {}
    for line in reversed(failure.frames):
        if place := _function(code, line):
            stack.setdefault(place, line[1])
    for depth, (place, number) in enumerate(stack.items()):
        candidate = found.setdefault(place, Candidate(place, number))
        candidate.score += 0.5 / (depth + 1)
        candidate.line = number
        role = "is on the way to the failure" if depth else "is the project's last line before the failure"
        candidate.evidence.insert(0, f"Line {number} {role}.")
    return sorted(found.values(), key=lambda candidate: -candidate.score)


def confidence(ranked: Sequence[Candidate], *, compared: bool) -> float:
    """The leader's share of the suspicion. It stays short of sure, since no experiment has tested it."""
    if not ranked:
        return 0.0
    share = ranked[0].score ** 2 / sum(candidate.score**2 for candidate in ranked[:5])
    return round(share * (0.75 if compared else 0.4), 2)


def _function(code: Codebase, line: Line) -> Place | None:
    module = None if is_test_code(line[0]) else code.module(line[0])
    symbol = module.symbol_at(line[1]) if module else None
    return symbol.place if symbol and symbol.kind is Kind.FUNCTION else None
