"""All that is known of one failure so far."""

import math
from collections.abc import Container, Iterable
from dataclasses import dataclass, field, replace

from backstory.code.symbols import Place
from backstory.debug.bugs.recalling import PastBug
from backstory.debug.clues.hypotheses import Clue, Hypothesis, Signal, weigh
from backstory.debug.clues.spectrum import Spectrum
from backstory.debug.failure import Failure
from backstory.debug.repair.findings import Regression, Repair
from backstory.debug.result import Ruling
from backstory.debug.verdicts import Trouble, Verdict
from backstory.memory.anchors import State
from backstory.runner.observed import Result
from backstory.runner.patches import Patch

CONFIDENT = 0.8
_PROVING = (Signal.REGRESSION, Signal.RECURSION, Signal.GROWTH, Signal.PATCH)


@dataclass
class Case:
    failure: Failure
    script: str = ""
    ran: bool = False
    verdict: Verdict | None = None
    spectrum: Spectrum | None = None
    """Of the failing run."""
    failed: dict[str, Result] = field(default_factory=dict)
    """Every test that failed in any run."""
    past: list[PastBug] = field(default_factory=list)
    regression: Regression | None = None
    repair: Repair | None = None
    panel: Ruling | None = None
    drawing: tuple[str, ...] = ()
    """The tree of a recursion's calls."""
    ruled_out: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    ranked: list[Hypothesis] = field(default_factory=list)
    _observed: list[Clue] = field(default_factory=list)
    _found: list[Clue] = field(default_factory=list)

    @property
    def subject(self) -> str:
        return self.script or self.failure.test or self.failure.title

    @property
    def is_compared(self) -> bool:
        return bool(self.spectrum and self.spectrum.passing)

    @property
    def confidence(self) -> float:
        return round(self.ranked[0].confidence, 2) if self.ranked else 0.0

    @property
    def patch(self) -> Patch | None:
        return self.repair.patch if self.repair else None

    @property
    def verified_patch(self) -> Patch | None:
        return self.patch if self.patch and self.patch.verified else None

    @property
    def repeat(self) -> PastBug | None:
        """The same failure, explained before, in code that has not changed since."""
        unchanged = (State.FRESH, State.MOVED)
        return next((bug for bug in self.past if bug.exact and bug.cause and bug.state in unchanged), None)

    def observe(self, clues: Iterable[Clue]) -> None:
        """What the runs, or the text, show. It replaces what they showed before."""
        self._observed = list(clues)
        self.add(())

    def add(self, clues: Iterable[Clue]) -> None:
        """What an experiment found."""
        self._found += clues
        known = [*self._observed, *self._found]
        self.ranked = weigh(known, self._ceiling())
        if remembered := self._remembered():
            self.ranked = weigh([*known, remembered], self._ceiling())

    def withdraw(self, places: Container[Place | None], signals: Container[Signal]) -> None:
        self._found = [clue for clue in self._found if not (clue.place in places and clue.signal in signals)]

    def has(self, place: Place) -> bool:
        return any(one.place == place for one in self.ranked)

    def behind(self, place: Place) -> float:
        """The weight that would bring a place level with the leader. Proof sets circumstantial evidence aside."""
        weights = {one.place: one.weight for one in self.ranked}
        return max(weights.values(), default=0) - weights.get(place, 0)

    def _ceiling(self) -> float:
        """How sure this kind of evidence can make us, even with one suspect."""
        trouble = self.verdict.trouble if self.verdict else None
        if trouble is Trouble.TEST or any(clue.signal in _PROVING and clue.weight > 0 for clue in self._found):
            return 0.98
        if trouble is Trouble.ENVIRONMENT:
            return 0.1
        if trouble:
            return 0.6 if trouble is Trouble.STOPPED else 0.4
        usual = 0.95 if self.is_compared else 0.7 if self.spectrum else 0.4
        return max(usual, self.repeat.confidence if self.repeat else 0)

    def _remembered(self) -> Clue | None:
        """It restores the earlier confidence and no more, so that repeating a guess adds nothing."""
        bug = self.repeat or next((bug for bug in self.past if bug.cause), None)
        if not bug or not bug.cause or (self.verdict and self.verdict.trouble is not Trouble.NO_FAILURE):
            return None
        clue = Clue(bug.cause, Signal.MEMORY, 0, "The same failure was traced to it before.", bug.line)
        ceiling = self._ceiling()
        now = next((one.confidence for one in self.ranked if one.place == bug.cause), 0) / ceiling
        if bug is not self.repeat:
            return (
                replace(clue, weight=bug.confidence, text="A failure like this was traced to it before.")
                if now
                else None
            )
        then = min(bug.confidence / ceiling, 0.999)
        if not now:
            return replace(clue, weight=_logit(then) + _log_total(self.ranked)) if then else None
        return replace(clue, weight=_logit(then) - _logit(now)) if now < then else clue


def _logit(share: float) -> float:
    return math.log(share / (1 - share))


def _log_total(ranked: list[Hypothesis]) -> float:
    return math.log(sum(math.exp(one.weight) for one in ranked) or 1)
