"""Which experiment comes next, on the way from a failure to its cause."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial

from backstory.code.symbols import Place
from backstory.debug.case import CONFIDENT, Case
from backstory.debug.clues.hypotheses import Clue, Signal
from backstory.debug.experiments import Experiments
from backstory.debug.runs import Runs
from backstory.debug.verdicts import Trouble
from backstory.inquiry.guide import Guide
from backstory.inquiry.loop import Outcome, Step
from backstory.inquiry.sources import Sources
from backstory.system.jobs import Job

_FOR_HISTORY = 5
"""Seconds that must be left, since reading history has no timeout."""
_NOT_ALTERED = (
    'No altered or older code was run, so there is no bisect and no patch. Answer "Run" or pass --yes. '
    "`backstory allow --altered` gives consent for good."
)


class RootCause:
    def __init__(
        self,
        sources: Sources,
        case: Case,
        runs: Runs | None,
        guide: Guide | None,
        job: Job,
        cleanup: ExitStack,
        *,
        may_alter: bool,
    ) -> None:
        self._sources, self._case, self._runs, self._guide, self._job = sources, case, runs, guide, job
        self.experiments = Experiments(sources, case, runs, job, cleanup) if runs else None
        self._done: set[tuple[str, str]] = set()
        self._may_alter = may_alter
        self._announced = False
        self.is_cut_short = False

    @property
    def goal(self) -> str:
        return f"Find the root cause of {self._case.subject or self._case.failure.error or 'a failure'}"

    def confidence(self) -> float:
        return self._case.confidence

    def announce(self) -> None:
        if self._case.ranked and not self._announced:
            self._announced, first = True, self._case.ranked[0]
            where = f"{first.place.symbol} ({first.place.path}:{first.line})"
            self._job.announce(f"First suspect: {where}, confidence {self.confidence():.2f}")

    def plan(self) -> Sequence[Step]:
        """Each stage needs what the last found. Within one, the order is free."""
        for stage in (
            self._reproducing,
            self._comparing,
            self._rerunning,
            self._watching,
            self._altering,
            self._repairing,
        ):
            if steps := [step for step in stage() if (step.tool, step.target) not in self._done]:
                self.is_cut_short = bool(self._runs and self._runs.budget.share(1) <= self._runs.seconds)
                if self.is_cut_short:
                    break
                return steps
        self.announce()
        return self._reading()

    def _step(self, tool: str, purpose: str, run: Callable[[], Outcome], target: str = "") -> Step:
        def take() -> Outcome:
            self._done.add((tool, target))
            return run()

        return Step(tool, target, purpose, take)

    def _reproducing(self) -> list[Step]:
        return [self._step("test", f"Run {self._case.subject}", self._runs.reproduce)] if self._runs else []

    def _comparing(self) -> list[Step]:
        case = self._case
        if not self._runs or not case.spectrum or case.verdict:
            return []
        if case.repeat:
            self.announce()
        return [self._step("suite", "Compare with the passing tests", partial(self._runs.compare, self.announce))]

    def _rerunning(self) -> list[Step]:
        self.announce()
        case = self._case
        passed = case.verdict and case.verdict.trouble is Trouble.NO_FAILURE and " passes." in case.verdict.text
        # A script may do things that should not be done again unasked.
        if not self._runs or case.script or not (passed or (case.spectrum and not case.verdict)):
            return []
        return [self._step("rerun", "Run it again, to tell whether it is flaky", self._runs.rerun)]

    def _watching(self) -> list[Step]:
        if not self.experiments or not self._case.spectrum or self._case.verdict or not self._case.ranked:
            return []
        steps = []
        if self.experiments.is_about_recursion():
            steps.append(self._step("trace", "Trace the recursion", self.experiments.trace))
        if self.experiments.is_about_memory() and not self._case.script:
            steps.append(self._step("memory", "Measure memory over repeated runs", self.experiments.measure_memory))
        return steps

    def _altering(self) -> list[Step]:
        case = self._case
        if not self.experiments or not self._can_alter() or (case.repeat and case.repeat.fix):
            return []
        steps = []
        if self._sources.git.head():
            steps.append(
                self._step("regression", "Look for the change that broke it", self.experiments.find_regression)
            )
        if case.ranked and case.confidence < CONFIDENT and not case.repeat:
            steps.append(self._step("mutate", "Try small edits to the suspect lines", self.experiments.mutate))
        return steps

    def _repairing(self) -> list[Step]:
        if not self.experiments or not self._can_alter() or not self._case.ranked:
            return []
        return [self._step("repair", "Look for a patch", partial(self.experiments.repair, self._guide))]

    def _can_alter(self) -> bool:
        case = self._case
        if not self._runs or not case.spectrum or case.verdict or case.script:
            return False
        if not self._may_alter and _NOT_ALTERED not in case.notices:
            case.notices.append(_NOT_ALTERED)
        return self._may_alter

    def _reading(self) -> list[Step]:
        if not self._sources.git.head() or (self._runs and self._runs.budget.share(1) < _FOR_HISTORY):
            return []
        places = [one.place for one in self._case.ranked[:3] if one.confidence >= self._case.confidence / 10]
        return [
            self._step("history", f"Read the history of {place.symbol}", partial(self._history, place), str(place))
            for place in places
            if place.symbol
        ]

    def _history(self, place: Place) -> Outcome:
        commits = [change.commit for change in self._sources.history.of(place, self._job)]
        if not commits:
            return Outcome("No commit changed it.", useful=False)
        last = max(commits, key=lambda commit: commit.date)
        self._case.add(
            [Clue(place, Signal.HISTORY, 0, f"Last changed on {last.day} in `{last.short}`: {last.subject}")]
        )
        return Outcome(f"Commits that changed it: {len(commits)}.")
