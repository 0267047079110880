"""What the stages work with: the project, the time left and the means to run code."""

import math
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property

from backstory.agent.tools.running import Experiments
from backstory.code.language import Capability
from backstory.code.private_values import PrivateValues
from backstory.explain.findings import Findings
from backstory.explain.repair.search import PatchSearch
from backstory.explain.request import Request
from backstory.project import Project
from backstory.runner.consent import ConsentLevel, ExperimentConsent, ModelConsent
from backstory.runner.recorder import TestRecorder
from backstory.system.jobs import Job

PatchFinder = Callable[[Findings, "StageContext"], Findings]
"""Another way to look for a patch, such as the panel. Its findings have `repair` set."""
_SLOWED_BY_TRACING = 2


@dataclass
class StageContext:
    """With the defaults nothing may run."""

    project: Project
    job: Job
    allowed: Collection[ConsentLevel] = ()
    python: str = ""
    target: Sequence[str] = ()
    """The tests that were asked about, or a script and its arguments."""
    suite: Sequence[str] = ()
    deadline: float = math.inf
    request: Request = field(default_factory=Request)
    find_patch: PatchFinder | None = None
    cleanup: ExitStack = field(default_factory=ExitStack)
    """Removes the scratch copy."""
    _search: PatchSearch | None = field(default=None, init=False)
    _has_announced: bool = field(default=False, init=False)

    @property
    def may_run(self) -> bool:
        return ConsentLevel.TESTS in self.allowed

    @property
    def may_alter(self) -> bool:
        return ConsentLevel.ALTERED_CODE in self.allowed

    @property
    def obstacles(self) -> list[str]:
        """Notices of what kept an experiment in the scratch copy from being made."""
        return self._search.notices if self._search else []

    @cached_property
    def recorder(self) -> TestRecorder:
        code = self.project.code
        files = tuple(code.sources(Capability.RUN))
        return TestRecorder(self.project.root, self.python, files, PrivateValues(code).captured_in)

    def seconds(self, share: float = 1) -> float:
        """A share of the time that is left."""
        return max(0.0, self.deadline - time.monotonic()) * share

    def leave(self, seconds: float) -> None:
        """From now, so much time is left."""
        self.deadline = time.monotonic() + seconds
        if self._search:
            self._search.extend(self.deadline)

    def experiments(self, known: Findings, seconds: float) -> Experiments | None:
        """What a model may run. None without consent to run the tests."""
        test = "" if known.script else known.failure.test
        return Experiments(self._for_models, seconds, self.python, self.request.suite, test) if self.may_run else None

    def announce(self, known: Findings) -> None:
        """Show the first suspect as an early result, once."""
        if known.ranked and not self._has_announced:
            self._has_announced, first = True, known.ranked[0]
            where = f"{first.place.symbol} ({first.place.path}:{first.line})"
            self.job.announce(f"First suspect: {where}, with confidence {known.confidence:.2f} so far")

    def search(self, known: Findings) -> PatchSearch:
        """The one that the stages share, so that no edit is tried twice."""
        if self._search is None:
            self._search = self.cleanup.enter_context(self.new_search(known, self.seconds()))
        return self._search

    def new_search(self, known: Findings, seconds: float) -> PatchSearch:
        deadline, tests = min(self.deadline, time.monotonic() + seconds), [known.failure.test]
        run = known.suite_run
        suite_seconds = run.seconds / _SLOWED_BY_TRACING if run and run.is_selection else 0
        return PatchSearch(
            self.project, self.python, tests, self.suite, self.job, deadline, known.failed, self._consent, suite_seconds
        )

    @cached_property
    def _for_models(self) -> ModelConsent:
        return ModelConsent(self.project.root, self.job, may_test=True)

    @cached_property
    def _consent(self) -> ExperimentConsent:
        return ExperimentConsent(self.project.folders.state, unconfined=self.request.unconfined)
