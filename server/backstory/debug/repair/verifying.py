"""The last word on a candidate: it is written into the copy, and the suite is run in a new process."""

import ast
import re
import threading
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from backstory.code.files import is_test
from backstory.code.module import is_python
from backstory.debug.places import without_parameters
from backstory.debug.repair.bench import Bench
from backstory.debug.repair.candidates import Candidate, Origin
from backstory.debug.repair.overfitting import singles_out
from backstory.runner.patches import Edit, Text
from backstory.runner.trials import Trial
from backstory.system.markdown import code

_TEST_SETTINGS = re.compile(r"(?:^|/)(?:\.?pytest\.(?:ini|toml)|tox\.ini|setup\.cfg|pyproject\.toml)$|\.(?:snap|ambr)$")


@dataclass(frozen=True)
class Verdict:
    is_verified: bool
    reason: str
    """A clause."""
    is_refuted: bool = True
    """False where it was neither shown wrong nor fully checked."""
    was_run: bool = True


@dataclass
class Verdicts:
    """Shared by verifiers that work side by side, so that the suite is run once for a candidate."""

    settled: dict[tuple[Edit, ...], Verdict] = field(default_factory=dict)
    turns: dict[tuple[Edit, ...], threading.Lock] = field(default_factory=dict)


class Verifier:
    def __init__(self, bench: Bench, suite_args: Sequence[str], verdicts: Verdicts | None = None) -> None:
        self._bench, self._suite, self._verdicts = bench, suite_args, verdicts or Verdicts()
        self._before: Trial | None = None

    def is_test(self, path: str) -> bool:
        own = any(test.partition("::")[0] == path for test in self._bench.failing)
        return own or is_test(path) or _TEST_SETTINGS.search(path) is not None

    def objection(self, candidate: Candidate) -> str:
        """What is wrong with it that takes no run to see."""
        if edited := next((edit.path for edit in candidate.edits if self.is_test(edit.path)), None):
            return f"it edits {code(edited)}, which belongs to the tests"
        files = self._bench.files(candidate)
        if files is None:
            return "it is not valid code"
        # What a revert brings back was there before anyone saw this failure.
        for path, data in files.items() if candidate.origin is not Origin.REVERT else ():
            new = Text.of(data) if is_python(path) else None
            if new and (
                reason := singles_out("".join(self._bench.lines(path)), "".join(new.lines), self.test_sources())
            ):
                return reason
        return ""

    def verify(self, candidate: Candidate, passing: Collection[str]) -> Verdict:
        if objection := self.objection(candidate):
            return Verdict(False, objection)
        with self._verdicts.turns.setdefault(candidate.edits, threading.Lock()):
            verdict = self._verdicts.settled.get(candidate.edits) or self._run(candidate, passing)
            if verdict.is_verified or verdict.is_refuted:
                self._verdicts.settled[candidate.edits] = verdict
        return verdict

    def _run(self, candidate: Candidate, passing: Collection[str]) -> Verdict:
        bench = self._bench
        files, failing = bench.files(candidate) or {}, list(bench.failing)
        own = bench.really(files)
        if not own.passes(failing):
            if bench.left <= 0 and not own.ended:
                reason = "the time budget was spent before it could be checked"
                return Verdict(False, reason, is_refuted=False, was_run=False)
            return Verdict(False, "the test still fails")
        after = bench.fresh(files, self._suite, bench.left)
        if not after.passes([test for test in failing if test in after.tests]):
            return Verdict(False, "the test passes alone, but not in the suite")
        if leaked := (*after.leaked, *own.leaked):
            reason = f"the tests load {code(leaked[0])} from the workspace, and not from the scratch copy"
            return Verdict(False, reason, is_refuted=False)
        if broken := self._newly_failing(after, passing):
            bench.blame(broken)
            return Verdict(False, f"it breaks {code(broken)}")
        if not after.ended or not own.ended or not self._is_known(after):
            if bench.left > 0 and self._baseline().ended and not after.ended:
                return Verdict(False, "the suite crashes with it")
            if bench.left > 0 and not after.tests:
                return Verdict(False, "the suite does not start. Choose its tests with --suite", is_refuted=False)
            why = "the suite stops" if bench.left > 0 else "the time budget was spent"
            return Verdict(False, f"{why} after {len(after.tests)} tests. Choose fewer with --suite", is_refuted=False)
        if unused := [path for path in files if is_python(path) and path not in after.loaded | own.loaded]:
            return Verdict(False, f"the tests were not seen to import the copy of {code(unused[0])}", is_refuted=False)
        others = sum(end.outcome == "passed" and test not in bench.failing for test, end in after.tests.items())
        rest = f"none of the others newly fails ({others} pass)" if others else "the suite has no other that passes"
        return Verdict(True, f"the test passes, {rest}, and no test was edited")

    def _newly_failing(self, after: Trial, passing: Collection[str]) -> str:
        """A test that is now skipped counts too. The unpatched suite is run only if a doubt calls for it."""
        if not self._doubtful(after, passing):
            return ""
        before = self._baseline()
        for test, end in after.tests.items():
            was_whole = end.outcome == "uncollected" and before.ended and test not in before.tests
            if was_whole or (end.outcome != "passed" and before.passes([test])):
                return test
        return ""

    def _doubtful(self, after: Trial, passing: Collection[str]) -> bool:
        outcomes = ((test, end.outcome) for test, end in after.tests.items() if end.outcome != "passed")
        return any(outcome != "skipped" or test in passing or not passing for test, outcome in outcomes)

    def _is_known(self, after: Trial) -> bool:
        """Whether every test that fails with the patch is known to fail without it."""
        failed = {test for test, end in after.tests.items() if end.outcome in ("failed", "uncollected")}
        return not failed or self._baseline().ended or failed <= self._baseline().tests.keys()

    def _baseline(self) -> Trial:
        if self._before is None:
            self._before = self._bench.fresh({}, self._suite, self._bench.left)
        return self._before

    def test_sources(self) -> list[str]:
        """Each failing test with its parameters, and the constants and fixtures that it names."""
        found: list[str] = []
        for test in self._bench.failing:
            path, *names = without_parameters(test).split("::")
            tree = self._bench.tree(path)
            own = [node for node in ast.walk(tree) if getattr(node, "name", None) in names[-1:]] if tree else []
            used = {getattr(one, "id", None) or getattr(one, "arg", None) for node in own for one in ast.walk(node)}
            for node in tree.body if tree else ():
                targets = {getattr(one, "id", "") for one in getattr(node, "targets", ())} | {getattr(node, "name", "")}
                own += [node] if targets & used or not used else []
            found += map(ast.unparse, own)
        return found
