"""What an investigation saw, and the check that a claim rests on it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

_WORD = re.compile(r"\w+")
# Code spans, and outside them whatever is spelled like code: snake_case, CamelCase, a.b, call() or a commit's id.
_NAMED = re.compile(
    r"`[^`]+`|\w*_\w+|\b[A-Z][a-z]+[A-Z]\w*|\w{2,}(?:\.\w{2,})+|\w+\(\)|\b(?=[a-f]*\d)[\da-f]{7,}\b", re.A
)


@dataclass(frozen=True)
class Evidence:
    text: str
    path: str = ""
    symbol: str = ""
    line: int = 0
    commit: str = ""


@dataclass(frozen=True)
class Claim:
    text: str
    evidence: tuple[Evidence, ...]


def holds(claim: Claim) -> bool:
    """Whether a claim cites something, and all that it names is in what it cites. Its reasoning is not checked."""
    cited = " ".join(f"{item.text} {item.path} {item.symbol} {item.line}" for item in claim.evidence)
    known = set(_WORD.findall(cited))
    named = _WORD.findall(" ".join(_NAMED.findall(claim.text)))
    return bool(claim.text.strip() and claim.evidence) and all(
        word in known or (len(word) >= 7 and any(item.commit.startswith(word) for item in claim.evidence))
        for word in named
    )


def cite(text: str, numbers: Sequence[object], evidence: Sequence[Evidence]) -> Claim | None:
    """The claim that cites evidence by its numbers, from 1, or None where that does not hold."""
    by_number = {str(number): item for number, item in enumerate(evidence, 1)}
    wanted = dict.fromkeys(str(number).strip("[] ") for number in numbers)
    if not wanted.keys() <= by_number.keys():
        return None
    claim = Claim(text.strip(), tuple(by_number[number] for number in wanted))
    return claim if holds(claim) else None
