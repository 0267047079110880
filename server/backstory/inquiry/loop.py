"""The one loop behind every investigation: plan, choose, act, weigh, and plan again."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Protocol

from backstory.system.errors import BackstoryError, Cancelled
from backstory.system.jobs import Job

_ERRORS_IN_A_ROW = 3


@dataclass(frozen=True)
class Outcome:
    summary: str
    """One plain sentence on what the step found."""
    useful: bool = True


@dataclass(frozen=True)
class Step:
    """Something that could be done next. Running it adds evidence to the strategy that planned it."""

    tool: str
    target: str
    purpose: str
    """For progress and for the model: "Find who calls Gateway.charge"."""
    run: Callable[[], Outcome] = field(compare=False, repr=False)


@dataclass(frozen=True)
class Taken:
    step: Step
    outcome: Outcome
    failed: bool
    confidence: float
    seconds: float


class Strategy(Protocol):
    """What one kind of investigation knows, and what it still lacks."""

    @property
    def goal(self) -> str: ...

    def plan(self) -> Sequence[Step]:
        """The steps that could close a gap, best first. Those already taken are passed over."""

    def confidence(self) -> float:
        """Computed from the evidence so far. It may fall."""


class Chooser(Protocol):
    def choose(self, goal: str, taken: Sequence[Taken], options: Sequence[Step]) -> Step: ...


class Stopped(StrEnum):
    CONFIDENT = "confident"
    NO_MORE_STEPS = "no-more-steps"
    MAX_STEPS = "max-steps"
    TIME = "time"
    ERRORS = "errors"


@dataclass(frozen=True)
class Limits:
    max_steps: int = 10
    min_confidence: float = 0.9
    seconds: float = 120.0


@dataclass(frozen=True)
class Trail:
    taken: tuple[Taken, ...]
    stopped: Stopped


def investigate(strategy: Strategy, limits: Limits, job: Job, chooser: Chooser | None = None) -> Trail:
    deadline = time.monotonic() + limits.seconds
    taken: list[Taken] = []
    while True:
        done = {(past.step.tool, past.step.target) for past in taken}
        options = [step for step in strategy.plan() if (step.tool, step.target) not in done]
        reasons = {
            Stopped.CONFIDENT: bool(taken) and strategy.confidence() >= limits.min_confidence,
            Stopped.ERRORS: sum(past.failed for past in taken[-_ERRORS_IN_A_ROW:]) == _ERRORS_IN_A_ROW,
            Stopped.NO_MORE_STEPS: not options,
            Stopped.MAX_STEPS: len(taken) >= limits.max_steps,
            Stopped.TIME: time.monotonic() >= deadline,
        }
        if stopped := next((reason for reason, holds in reasons.items() if holds), None):
            return Trail(tuple(taken), stopped)
        step = chooser.choose(strategy.goal, taken, options) if chooser and len(options) > 1 else options[0]
        job.progress(step.purpose, len(taken) / min(limits.max_steps, len(taken) + len(options)))
        taken.append(_take(step, strategy))


def _take(step: Step, strategy: Strategy) -> Taken:
    began = time.monotonic()
    try:
        outcome, failed = step.run(), False
    except Cancelled:
        raise
    except BackstoryError as error:
        outcome, failed = Outcome(str(error), useful=False), True
    return Taken(step, outcome, failed, strategy.confidence(), time.monotonic() - began)
