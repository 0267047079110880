"""The last word on a candidate: it is written into the copy, and the suite is run in a new process."""

import ast
import re
import threading
import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial

from backstory.code.language import Capability, supports
from backstory.explain.repair.candidates import CandidatePatch, Covering, PatchOrigin
from backstory.explain.repair.objections import TestFiles, singles_out
from backstory.explain.repair.scratch_runner import ScratchRunner
from backstory.explain.repair.side_effects import far_effect
from backstory.explain.repair.syntax import Function, parse
from backstory.runner.frameworks import is_test_file, project_folder
from backstory.runner.frameworks.doctests import examples_in, sources_of
from backstory.runner.ids import file_of, is_doctest, without_parameters
from backstory.runner.observed import TestResult
from backstory.runner.patches import Edit, FileText, Patch, edits_between
from backstory.runner.scratch import Scratch
from backstory.runner.trials import Trial, TrialOutcome
from backstory.system.jobs import Job
from backstory.system.markdown import code
from backstory.system.notices import Audience, Notice, Remedy, worded
from backstory.system.redaction import redact
from backstory.system.text import decode

_CUT_OFF = re.compile(r"Operational|Interface|Connect|Permission|Timeout|Rpc|Broker|^OSError$")
"""The errors of a compiled client that cannot reach its server. The audit hook does not see those."""
_PREVENTIVE_SECONDS = 600
_NEAREST = 200


@dataclass(frozen=True)
class Verification:
    """Whether a candidate holds up against the suite."""

    is_verified: bool
    reason: str
    """A clause."""
    is_refuted: bool = True
    """False where it was neither shown wrong nor fully checked."""
    was_run: bool = True
    remedy: Remedy | None = None
    """What would let it be checked in full."""


@dataclass
class SharedVerifications:
    """Shared by verifiers that work side by side, so that the suite is run once for a candidate."""

    settled: dict[tuple[Edit, ...], Verification] = field(default_factory=dict)
    turns: dict[tuple[Edit, ...], threading.Lock] = field(default_factory=dict)


class PatchVerifier:
    def __init__(
        self,
        runner: ScratchRunner,
        suite_args: Sequence[str],
        shared: SharedVerifications | None = None,
        failed: Mapping[str, TestResult] | None = None,
        suite_seconds: float = 0,
    ) -> None:
        """`failed` are the tests that were seen to fail in the workspace. `suite_seconds` is an estimate."""
        self._failed, self._suite_seconds = failed or {}, suite_seconds
        self._runner, self._suite, self._verifications = runner, suite_args, shared or SharedVerifications()
        self._before: Trial | None = None
        self._collects_alone: dict[str, bool] = {}
        self.is_test = TestFiles(runner).is_of_tests

    @property
    def left_aside(self) -> list[str]:
        """The other tests that were seen to fail in the copy without any patch."""
        ends = self._before.tests.items() if self._before else ()
        return [test for test, end in ends if end.outcome == "failed" and test not in self._runner.failing]

    def objection(self, candidate: CandidatePatch) -> str:
        """What is wrong with it that takes no run to see."""
        if edited := next((edit.path for edit in candidate.edits if self.is_test(edit.path)), None):
            return f"it edits {code(edited)}, which belongs to the tests"
        files = self._runner.files(candidate)
        if files is None:
            return "it is not valid code"
        for path, data in files.items():
            if examples_in("".join(self._runner.lines(path))) != examples_in(decode(data, "replace")):
                return f"it edits a doctest in {code(path)}"
        # What a revert brings back was there before anyone saw this failure.
        for path, data in files.items() if candidate.origin is not PatchOrigin.REVERT else ():
            new = FileText.of(data) if supports(path, Capability.RUN) else None
            if new and (
                reason := singles_out("".join(self._runner.lines(path)), "".join(new.lines), self.test_sources())
            ):
                return reason
        return ""

    def verify(self, candidate: CandidatePatch, passing: Covering) -> Verification:
        if objection := self.objection(candidate):
            return Verification(False, objection)
        with self._verifications.turns.setdefault(candidate.edits, threading.Lock()):
            verification = self._verifications.settled.get(candidate.edits) or self._run(candidate, passing)
            if verification.is_verified or verification.is_refuted:
                self._verifications.settled[candidate.edits] = verification
        return verification

    def _run(self, candidate: CandidatePatch, passing: Covering) -> Verification:
        runner = self._runner
        files, failing = runner.files(candidate) or {}, list(runner.failing)
        own = runner.run_failing(files)
        if not own.passes(failing):
            if runner.left <= 0 and not own.ended:
                reason = "the time budget was spent before it could be checked"
                return Verification(False, reason, is_refuted=False, was_run=False, remedy=Remedy.BUDGET)
            return Verification(False, "the test still fails")
        if harm := runner.harm(own):
            return Verification(False, harm)
        failure = self._failed.get(failing[0]) if failing else None
        if candidate.origin is PatchOrigin.EDIT and (effect := far_effect(runner, candidate, passing, failure)):
            return Verification(False, effect)
        if self._suite_seconds > runner.left:
            return self._run_nearest(candidate, passing)

        after = runner.run_fresh(files, self._suite)
        if not after.passes([test for test in failing if test in after.tests]):
            return Verification(False, "the test passes alone, but not in the suite")
        if leaked := (*after.leaked, *own.leaked):
            reason = f"the tests load {code(leaked[0])} from the workspace, and not from the scratch copy"
            return Verification(False, reason, is_refuted=False)
        before = self._without_patch(after)
        if wrong := self._shown_wrong(before, after):
            return Verification(False, wrong)
        if gap := self._unfinished(before, after) or self._unchecked(before, after, passing, files):
            return gap
        if unused := [
            path for path in files if supports(path, Capability.RUN) and path not in after.loaded | own.loaded
        ]:
            return Verification(
                False, f"the tests were not seen to import the copy of {code(unused[0])}", is_refuted=False
            )

        others = sum(end.outcome == "passed" and test not in runner.failing for test, end in after.tests.items())
        rest = f"none of the others newly fails ({others} pass)" if others else "the suite has no other that passes"
        absent = ", ".join(map(code, _uncollected(after)[:3]))
        aside = f". {absent} cannot be collected, with or without it" if absent else ""
        return Verification(
            True, f"the test fails without it and passes with it, {rest}, and no test was edited{aside}"
        )

    def _run_nearest(self, candidate: CandidatePatch, passing: Covering) -> Verification:
        """To begin a suite that cannot end in time would only spend the budget."""
        runner, edited = self._runner, {edit.path for edit in candidate.edits}
        tests = [test for test, lines in passing.items() if any(path in edited for path, _ in lines)][:_NEAREST]
        paths, seconds = list(dict.fromkeys(map(file_of, tests))), min(runner.left / 2, 3 + 3 * runner.fresh_seconds)
        after = runner.run_fresh(runner.files(candidate) or {}, paths, seconds, tests) if tests else Trial({})
        if failed := [test for test, end in after.tests.items() if end.outcome == "failed"]:
            before = runner.run_fresh({}, paths, seconds, tests)
            if broken := next((test for test in failed if before.passes([test])), ""):
                runner.blame(broken)
                return Verification(False, f"it breaks {code(broken)}")
        passed = sum(end.outcome == "passed" for end in after.tests.values())
        reason = f"the suite would take about {self._suite_seconds:.0f} seconds"
        reason += f", so only the nearest tests ran, and {passed} of them pass" if passed else ""
        return Verification(False, reason, is_refuted=False, remedy=Remedy.BUDGET)

    def _without_patch(self, after: Trial) -> Trial:
        """It collects the whole suite, but runs all of it only if a doubt calls for that."""
        runner = self._runner
        if self._before is None and (after.touched or any(_is_trouble(end) for end in after.tests.values())):
            whole = runner.run_fresh({}, self._suite)
            self._before = whole if whole.ended else None
            return whole
        skipped = [test for test, end in after.tests.items() if end.outcome == "skipped"]
        return self._before or runner.run_fresh({}, self._suite, only=[*runner.failing, *skipped])

    def _shown_wrong(self, before: Trial, after: Trial) -> str:
        """A test that is now skipped counts as broken."""
        for test, end in after.tests.items():
            was_whole = end.outcome == "uncollected" and before.ended and test not in before.tests
            if was_whole or (end.outcome != "passed" and before.passes([test])):
                self._runner.blame(test)
                return f"it breaks {code(test)}"
            if end.refused and test in before.tests and not before.tests[test].refused:
                return f"it makes {code(test)} reach outside the scratch copy"
        if any(before.passes([test]) for test in self._runner.failing):
            return "the test passes without it too"
        if not (before.ended and after.ended):
            return "the suite crashes with it" if before.ended and self._runner.left > 0 else ""
        # Parameters can be named differently in each run, so they are counted.
        if vanished := _by_function(before.collected) - _by_function(after.tests):
            return f"{code(next(iter(vanished)))} no longer runs with it"
        lost = after.lost_beyond(before)
        return lost and f"it deletes or overwrites {code(lost)}"

    def _unfinished(self, before: Trial, after: Trial) -> Verification | None:
        if before.ended and after.ended:
            return None
        if self._runner.left > 0 and not after.tests:
            return _for_another_suite("the suite does not start")
        progress = f"after {len(after.tests)} tests" if after.tests else "before the suite had begun"
        when = "when it was run without the patch" if after.ended else progress
        if self._runner.left > 0:
            return _for_another_suite(f"the suite stops {when}")
        return Verification(False, f"the time budget was spent {when}", is_refuted=False, remedy=Remedy.BUDGET)

    def _unchecked(
        self, before: Trial, after: Trial, passing: Covering, edited: Collection[str]
    ) -> Verification | None:
        """Why the run does not stand for one in the workspace."""
        runner = self._runner
        if absent := next((test for test in runner.failing if test not in after.tests or test not in before.tests), ""):
            return _for_another_suite(f"the suite's run did not hold {code(absent)}")
        if runner.has_other_values:
            reason = (
                "the test fails with other values in a scratch copy, which has no ignored folders and an empty home"
            )
            return Verification(False, reason, is_refuted=False)
        if test := next(self._unable_in_copy(after, passing), ""):
            end = after.tests.get(test)
            why = f"needs to {redact(end.refused)}" if end and end.refused else "does not pass in a scratch copy"
            return _for_another_suite(f"{code(test)} {why}, with or without the patch, and could be left out")
        if path := next((path for path in edited if self._misses_tests_of(path, after)), ""):
            return _for_another_suite(f"the tests of the project that holds {code(path)} did not run")
        if file := next(filter(self._is_lost_in_company, _uncollected(after)), ""):
            return _for_another_suite(f"{code(file)} could not be collected in this run, and the patch may break it")
        return None

    def _is_lost_in_company(self, file: str) -> bool:
        """As when two test modules share a name. A file that cannot be collected even alone fails already."""
        if file not in self._collects_alone:
            alone = self._runner.run_fresh({}, [file], only=[])
            is_held_back = bool(alone.refused and not self._runner.baseline.refused)
            self._collects_alone[file] = bool(alone.collected) or is_held_back or self._runner.left <= 0
        return self._collects_alone[file]

    def _unable_in_copy(self, trial: Trial, passing: Covering) -> Iterator[str]:
        """The tests that pass in the workspace, or may, and not here. The patch could break any of them unseen."""
        ran = _by_function(trial.tests)
        yield from (test for test in passing if test not in trial.tests and without_parameters(test) not in ran)
        for test, end in trial.tests.items():
            is_cut_off = end.refused or any(_CUT_OFF.search(error) for error, _ in end.causes)
            if end.outcome != "passed" and (test in passing or (is_cut_off and test not in self._failed)):
                yield test

    def _misses_tests_of(self, path: str, trial: Trial) -> bool:
        """In a monorepo, one package's test may be cured by an edit to another."""
        scratch = self._runner.scratch
        project = cache(partial(project_folder, scratch.root))
        if any(project(file) == project(path) for file in {file_of(test) for test in trial.tests}):
            return False
        return any(is_test_file(file) and project(file) == project(path) for file in scratch.files)

    def test_sources(self) -> list[str]:
        """Each failing test with its parameters, and the constants and fixtures that it names."""
        found: list[str] = []
        for test in self._runner.failing:
            path, *names = without_parameters(test).split("::")
            if is_doctest(test):
                found += sources_of("".join(self._runner.lines(path)))
                continue
            tree = self._runner.tree(path)
            own = [node for node in ast.walk(tree) if getattr(node, "name", None) in names[-1:]] if tree else []
            used = {getattr(one, "id", None) or getattr(one, "arg", None) for node in own for one in ast.walk(node)}
            for node in tree.body if tree else ():
                targets = {getattr(one, "id", "") for one in getattr(node, "targets", ())} | {getattr(node, "name", "")}
                own += [node] if targets & used or not used else []
            found += map(ast.unparse, own)
        return found


def _for_another_suite(reason: str) -> Verification:
    return Verification(False, reason, is_refuted=False, remedy=Remedy.SUITE)


def _is_trouble(end: TrialOutcome) -> bool:
    return end.outcome == "failed" or bool(end.refused)


def _by_function(tests: Iterable[str]) -> Counter[str]:
    return Counter(map(without_parameters, tests))


def _uncollected(trial: Trial) -> list[str]:
    return [file for file, end in trial.tests.items() if end.outcome == "uncollected"]


class PreventiveVerifier:
    """For a patch that no failing test asks for: `PatchVerifier` must find nothing broken, and a test must run it."""

    def __init__(self, scratch: Scratch, python: str, suite: Sequence[str], job: Job) -> None:
        self._runner, self._suite = ScratchRunner(scratch, python, (), job, 0), suite
        self._verifier = PatchVerifier(self._runner, suite)

    def verify(self, patch: Patch) -> Verification:
        """For a patch of one file."""
        self._runner.deadline = time.monotonic() + _PREVENTIVE_SECONDS
        candidate = CandidatePatch(patch.edits, patch.summary, PatchOrigin.MEMORY)
        if self._verifier.is_test(patch.edits[0].path):
            return Verification(False, "it edits the tests, which cannot vouch for themselves", is_refuted=False)
        verification = self._verifier.verify(candidate, {})
        if not verification.is_verified:
            # An audit takes no flags, so the way out is worded as for an editor.
            way_out = worded(Notice(Remedy.SUITE if verification.remedy else ""), Audience.EDITOR).removesuffix(".")
            return replace(verification, reason=f"{verification.reason}. {way_out}") if way_out else verification
        if not (count := self._witnesses(candidate)):
            return Verification(False, "it breaks no test, but no passing test executes it", is_refuted=False)
        executed = "1 passing test executes" if count == 1 else f"{count} passing tests execute"
        return Verification(True, f"no test newly fails, and {executed} it. That does not prove the old code wrong")

    def _witnesses(self, candidate: CandidatePatch) -> int:
        """The passing tests that reach the least tested part of the edit. Being imported does not count."""
        runner, path = self._runner, candidate.edits[0].path
        old, new = runner.text(path), FileText.of((runner.files(candidate) or {})[path])
        assert old
        assert new
        hunks = _written(edits_between(path, new.lines, old.lines), new)
        # What is only taken out can be seen to run only in the old code.
        text, hunks = (new, hunks) if hunks else (old, _written(candidate.edits, old))
        tree = parse("".join(text.lines))
        signs = [_lines_showing(tree, lines[0]) for lines in hunks] if tree else []
        if not signs or not all(signs):
            return 0
        trial = runner.run_fresh({path: text.as_bytes()}, self._suite, watched=path)
        passing = [test.lines for test in trial.tests.values() if test.outcome == "passed"]
        return min(sum(not ran.isdisjoint(lines) for ran in passing) for lines in signs)


def _written(edits: Sequence[Edit], text: FileText) -> list[list[int]]:
    """For each edit, the lines of code that it covers."""
    covered = (range(edit.start, edit.end) for edit in edits)
    hunks = ([at for at in lines if text.lines[at - 1].strip()[:1] not in ("", "#")] for lines in covered)
    return [lines for lines in hunks if lines]


def _lines_showing(tree: ast.Module, line: int) -> range:
    """The lines of which one runs when the innermost statement on a line does. For a `def` or `except`, its body."""
    holders = (node for node in ast.walk(tree) if isinstance(node, ast.stmt | ast.ExceptHandler))
    around = [node for node in holders if node.lineno <= line <= (node.end_lineno or 0)]
    if not around:
        return range(0)
    node = around[-1]  # The walk is breadth first.
    first, last, body = node.lineno, node.end_lineno or 0, getattr(node, "body", None)
    if isinstance(node, Function | ast.ExceptHandler):
        return range(node.body[0].lineno, last + 1)
    return range(first, max(first + 1, body[0].lineno) if body else last + 1)
