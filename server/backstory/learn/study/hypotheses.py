"""The guesses that learning makes, and how the signs found so far leave each one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from backstory.code.symbols import Symbol
from backstory.learn.study.notes import Hypothesis, Reading, Sign

DROPPED_UNDER, _HOLDS_FROM = 0.3, 0.8
_DOUBT = 0.01
"""No sign is proof."""


@dataclass(frozen=True)
class Weighed:
    hypothesis: Hypothesis
    signs: Sequence[Sign]

    @property
    def course(self) -> list[float]:
        """Its confidence at first and after each sign, by Bayes' rule."""
        course = [min(1 - _DOUBT, max(_DOUBT, self.hypothesis.confidence))]
        odds = course[0] / (1 - course[0])
        for sign in self.signs:
            odds *= sign.ratio
            course.append(min(1 - _DOUBT, max(_DOUBT, odds / (1 + odds))))
        return [round(value, 2) for value in course]

    @property
    def confidence(self) -> float:
        return self.course[-1]

    @property
    def is_dropped(self) -> bool:
        return self.confidence < DROPPED_UNDER

    @property
    def holds(self) -> bool:
        return self.confidence >= _HOLDS_FROM

    @property
    def state(self) -> str:
        return "dropped" if self.is_dropped else "holds" if self.holds else "open"


def weigh(readings: Iterable[Reading]) -> list[Weighed]:
    """Each hypothesis once, and each sign once however often it was found."""
    formed: dict[str, Hypothesis] = {}
    signs: dict[str, dict[str, Sign]] = {}
    for reading in readings:
        for hypothesis in reading.hypotheses:
            formed.setdefault(hypothesis.text, hypothesis)
        for sign in reading.signs:
            signs.setdefault(sign.hypothesis, {}).setdefault(sign.why, sign)
    return [Weighed(hypothesis, list(signs.get(text, {}).values())) for text, hypothesis in formed.items()]


def unused(symbol: Symbol) -> str:
    return f"`{symbol.name}` is unused"


def untested(symbol: Symbol) -> str:
    return f"No test runs `{symbol.name}`"


def way_in(symbol: Symbol) -> str:
    return f"`{symbol.name}` is the main way in"


def change_together(one: str, other: str) -> str:
    return f"`{one}` and `{other}` change together"
