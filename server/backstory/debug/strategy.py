"""The steps that lead from a failure to its cause."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from backstory.code.symbols import Place
from backstory.debug import ranking
from backstory.debug.failure import Failure, read_failure
from backstory.debug.ranking import Candidate
from backstory.inquiry.loop import Outcome, Step
from backstory.inquiry.sources import Sources
from backstory.runner.testing import Result, Run, Runner
from backstory.system.jobs import Job
from backstory.system.markdown import shorten

_TEST_SECONDS = 30
_SUITE_SECONDS = 30
# pytest otherwise cuts the middle out of long values, and the ends of a secret cannot be recognised.
_WHOLE_VALUES = "-vvv"


class RootCause:
    def __init__(self, sources: Sources, failure: Failure, runner: Runner | None, suite: Sequence[str], job: Job):
        self._sources, self._runner, self._suite, self._job = sources, runner, suite, job
        self.failure = failure
        self.failing: list[Result] = []
        self.passing: list[Result] = []
        self.ran = False
        self.verdict = ""
        """Why the run gave no failing test, if it gave none."""
        self.notices: list[str] = []
        self.changes: dict[Place, str] = {}
        self.ranked = self._rank()

    @property
    def goal(self) -> str:
        return f"Find the root cause of {self.failure.test or self.failure.error or 'a failure'}"

    def confidence(self) -> float:
        return ranking.confidence(self.ranked, compared=bool(self.passing))

    def plan(self) -> Sequence[Step]:
        test, runner = self.failure.test, self._runner
        if runner and not self.ran:
            return [Step("test", test, f"Run {test}", partial(self._reproduce, runner))]
        steps = [
            Step("history", str(one.place), f"Read the history of {one.place.symbol}", partial(self._recall, one.place))
            for one in self.ranked[:3]
        ]
        if runner and self.failing:
            steps.insert(0, Step("suite", test, "Compare with the passing tests", partial(self._compare, runner)))
        return steps

    def _rank(self) -> list[Candidate]:
        return ranking.rank(self._sources.code, self.failure, self.failing, self.passing) or self._called()

    def _called(self) -> list[Candidate]:
        """With no run and no stack, all that is known is what the test uses."""
        code, test = self._sources.code, Place.parse(self.failure.test.partition("[")[0])
        module = None if self.ran else code.module(test.path)
        used = [place for place, use in code.uses(module) if test.contains(use.within)] if module else []
        return [
            Candidate(place, symbol.line, 0.1, ["The test uses it."])
            for place in dict.fromkeys(used)
            if not ranking.is_test_code(place.path) and (symbol := code.symbol(place))
        ]

    def _reproduce(self, runner: Runner) -> Outcome:
        run = runner.run([_WHOLE_VALUES, self.failure.test], _TEST_SECONDS, self._job)
        self.ran = True
        self.failing = [result for result in run.results if result.outcome == "failed"]
        if self.failing:
            first = self.failing[0]
            self.failure = Failure(self.failure.test, first.error, first.message, first.frames)
        else:
            self.verdict = f"{self.failure.test} {_without_failure(run, runner.python)}"
            if not self.failure.frames and not run.results:
                self.failure = replace(read_failure(run.output, runner.files), test=self.failure.test)
        self.ranked = self._rank()
        return Outcome(self.verdict or f"It fails with {self.failure.error or 'no exception'}.")

    def _compare(self, runner: Runner) -> Outcome:
        arguments = ["--continue-on-collection-errors", *self._suite]
        run = runner.run(arguments, _SUITE_SECONDS, self._job, near=self.failure.test.partition("::")[0])
        failing = {result.id for result in self.failing}
        self.passing = [result for result in run.results if result.outcome == "passed" and result.id not in failing]
        if run.out_of_time:
            self.notices.append(f"Time ran out after the nearest {len(run.results)} tests. Choose them with --suite.")
        elif not run.results:
            self.notices.append(f"No other test could be run. pytest said: {_last_words(run)}")
        elif not self.passing:
            self.notices.append("No passing test was found to compare with.")
        self.ranked = self._rank()
        return Outcome(f"Passing tests: {len(self.passing)}.", useful=bool(self.passing))

    def _recall(self, place: Place) -> Outcome:
        commits = [change.commit for change in self._sources.history.of(place, self._job)]
        if not commits:
            return Outcome("No commit changed it.", useful=False)
        last = max(commits, key=lambda commit: commit.date)
        self.changes[place] = f"Last changed on {last.day} in `{last.short}`: {last.subject}"
        return Outcome(f"Commits that changed it: {len(commits)}.")


def _without_failure(run: Run, python: str) -> str:
    if run.results:
        return "passes." if any(result.outcome == "passed" for result in run.results) else "is skipped or may fail."
    if run.out_of_time:
        return f"did not end within {_TEST_SECONDS} seconds and was stopped."
    if "No module named 'pytest'" in run.output:
        return f"cannot run: {python} has no pytest. Install it there, or choose another Python with --python."
    if run.status in (2, 4, 5):
        return f"cannot be collected: {_last_words(run)}"
    return f"ended the interpreter with status {run.status}."


def _last_words(run: Run) -> str:
    lines = run.output.strip().splitlines() or ["nothing"]
    errors = [line[2:] for line in lines if line.startswith("E ")] or [line for line in lines if "ERROR" in line]
    return shorten((errors or lines)[-1], 300)
