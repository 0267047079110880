"""The door to every experiment that runs altered or older code."""

from collections.abc import Collection, Mapping, Sequence
from typing import Self

from backstory.debug.repair.findings import Line, Mutation, Regression, Repair
from backstory.inquiry.guide import Guide
from backstory.inquiry.sources import Sources
from backstory.system.jobs import Job

Covering = Mapping[str, Collection[Line]]
"""The passing tests by id, each with the lines that it runs."""


class Lab:
    """Get consent for `Level.ALTERED_CODE` first. The copy is made on first use, and removed on leaving.

    `deadline` is on the clock of `time.monotonic`. Where an experiment cannot be done, it finds nothing, and
    `notices` says why. No edit is tried twice, so `repair` gains from an earlier `mutate` and `regression`.
    """

    def __init__(
        self,
        sources: Sources,
        python: str,
        failing_tests: Sequence[str],
        suite_args: Sequence[str],
        job: Job,
        deadline: float,
    ) -> None:
        self.notices: list[str] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def mutate(
        self, lines: Sequence[Line], covering_tests: Covering | None = None, seconds: float = 15
    ) -> tuple[Mutation, ...]:
        """Try small edits to lines that the failing tests run, given best first. Lines with a fix come back first."""
        return ()

    def regression(self, seconds: float = 15) -> Regression | None:
        """The uncommitted change, or else the commit, that broke the tests. None if they are not seen to have passed."""
        return None

    def repair(
        self,
        lines: Sequence[Line],
        remembered_diffs: Sequence[str] = (),
        covering_tests: Covering | None = None,
        guide: Guide | None = None,
    ) -> Repair:
        """The best patch. Give every line that the failing tests run in the top suspects, best first."""
        return Repair(None, (), 0)
