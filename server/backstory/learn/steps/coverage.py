"""Which tests reach the subject: by the names in them and, with consent, by running them.

A run adds to the report and never to memory, which must be the same without it.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from functools import partial
from pathlib import PurePosixPath

from backstory.agent.evidence import Evidence
from backstory.code.language import Capability, is_test, is_test_code
from backstory.code.private_values import PrivateValues
from backstory.code.symbols import Place, Symbol, SymbolKind
from backstory.learn.citations import at, at_use, name_of
from backstory.learn.hypotheses import (
    Indication,
    StudyHypothesis,
    untested,
    unused,
    way_in,
)
from backstory.learn.notes import StepFindings, StudyNote, StudyStep, StudyTool, Topic
from backstory.learn.subject import Subject, is_support
from backstory.runner.frameworks import is_called_by_framework, suite_for
from backstory.runner.ids import file_of
from backstory.runner.interpreter import find_interpreter
from backstory.runner.observed import TestResult
from backstory.runner.recorder import TestRecorder
from backstory.system.errors import BackstoryError
from backstory.system.markdown import shorten
from backstory.system.notices import Notice, Remedy
from backstory.system.phrases import count, names

_SECONDS = 30.0
_FILES = 60
"""Collecting more would use up the time before a test ran."""


def read_tests(subject: Subject) -> StepFindings:
    """Which tests name the subject's symbols, and what none seems to reach."""
    by_file: dict[str, list[tuple[Symbol, Evidence]]] = defaultdict(list)
    for symbol in subject.symbols:
        for use in subject.tests(symbol):
            by_file[use.within.path].append((symbol, at_use(use)))
    ranked = sorted(by_file, key=lambda path: -len(by_file[path]))
    cites = tuple(by_file[path][0][1] for path in ranked[:3])
    notes = [StudyNote(Topic.TESTS, f"Tests name it in {names(ranked)}.", cites, 0.45)] if ranked else []
    named = [symbol for uses in by_file.values() for symbol, _ in uses]
    reached = _reached(subject, {symbol.place for symbol in (*named, *filter(is_called_by_framework, subject.symbols))})
    missed = [symbol for symbol in subject.api if not any(symbol.place.contains(place) for place in reached)]
    missed = [
        s for s in missed if s.kind is SymbolKind.FUNCTION and not (is_test_code(s.place) or subject.is_abstract(s))
    ]
    why = "no test names it, or anything here that uses it"
    guesses = [StudyHypothesis(untested(symbol), 0.6, (at(symbol),), why) for symbol in missed]
    # What other files call is often tested through them.
    driven = {
        s.place.leaf: u.within for s in subject.symbols for u in subject.callers(s) if not is_support(u.within.path)
    }
    indications = [
        Indication(untested(symbol), 0.4, f"`{name_of(driver)}` may bring tests to it")
        for symbol in missed
        if (driver := driven.get(symbol.place.leaf))
    ]
    if not by_file and not any(map(is_test, subject.project.code.sources())):
        return StepFindings(support=0.5, unknown="The workspace has no tests.")
    support = 1 - 0.3 * len(missed) / len(subject.api) if subject.api else 0.0
    return StepFindings(notes, support, hypotheses=guesses, indications=indications)


def _reached(subject: Subject, named: set[Place]) -> set[Place]:
    """What those symbols use in the subject, and so on. A class that is reached brings its overriding methods."""
    reached = set(named)
    while more := {
        place
        for place, symbol in subject.all_symbols.items()
        if place not in reached
        and (
            any(use.within in reached for use in subject.uses(symbol))
            or (place.leaf.startswith("__") and Place(place.path, place.owner) in reached)
            or (Place(place.path, place.owner) in reached and any(p.leaf == place.leaf for p in reached))
        )
    }:
        reached |= more
    return reached


@dataclass(frozen=True)
class RunPermission:
    """Whether, and until when, the tests may run."""

    allows: Callable[[str], bool]
    """Given the question to put to the user, if it comes to that."""
    deadline: float


def offer_run(subject: Subject, permission: RunPermission) -> StepFindings:
    """Opens the step that runs the tests, but only with consent: a refusal costs neither a step nor confidence."""
    project = subject.project
    if not all(module.language.can(Capability.RUN) for module in subject.modules):
        return StepFindings(blind_spot="Only Python's tests are run, so coverage is a guess from names.")
    suite = [path for path in project.code.sources(Capability.RUN) if _is_collected(path) and not is_support(path)]
    if not suite or all(map(subject.is_abstract, subject.functions)):
        return StepFindings()
    if any(module.path in project.code.unsaved() for module in subject.modules):
        return StepFindings(blind_spot="No test was run, because the file has unsaved changes. Save it first.")
    try:
        python = find_interpreter(project.root, project.settings.python, near=subject.place.path)
    except BackstoryError as error:
        return StepFindings(blind_spot=Notice("No test was run.", error.message))
    if not permission.allows(f"Run the project's tests with {python}, to see which of them cover {subject.place}?"):
        return StepFindings(
            blind_spot=Notice("No test was run, so coverage is a guess from names.", Remedy.ALLOW_TESTS)
        )
    stems = {PurePosixPath(module.path).stem.strip("_") for module in subject.modules}
    naming = {use.within.path for symbol in subject.symbols for use in subject.tests(symbol)}
    near = [path for path in suite if path in naming or any(stem in path for stem in stems)]
    files = [module.path for module in subject.modules]
    runner = TestRecorder(project.root, python, files, PrivateValues(project.code).captured_in)
    read = partial(_run_tests, subject, runner, near, [path for path in suite if path not in near], permission.deadline)
    step = StudyStep("Run the tests that cover it", read, 1.5, tool=StudyTool.BEHAVIOUR, about="coverage")
    return StepFindings(opens=[step])


def _is_collected(path: str) -> bool:
    return any(fnmatch(PurePosixPath(path).name, pattern) for pattern in ("test_*.py", "*_test.py", "tests.py"))


def _run_tests(
    subject: Subject, runner: TestRecorder, near: Sequence[str], others: Sequence[str], deadline: float
) -> StepFindings:
    """The other tests run only while some function is still unreached."""
    functions = [symbol for symbol in subject.functions if not subject.is_abstract(symbol)]
    end = time.monotonic() + min(_SECONDS, (deadline - time.monotonic()) / 2)
    results: list[TestResult] = []
    ran: dict[Symbol, list[TestResult]] = {}
    chosen = subject.project.settings.suite
    is_whole, output = not chosen, ""
    for suite, files in (*_by_suite(subject, near), *_by_suite(subject, others)):
        if len(ran) == len(functions) or time.monotonic() >= end:
            is_whole = False
            break
        run = runner.run(suite, end - time.monotonic(), subject.job, only=files[:_FILES])
        results += [result for result in run.results if result.outcome != "skipped"]
        # Settings may leave tests out, one that fails may stop short, and a child process may not be seen.
        has_all = {file_of(test) for test in run.collected} == set(files) and not run.has_left_out
        is_whole &= has_all and run.status == 0 and not any(result.unseen for result in run.results)
        ran, output = _ran(functions, results), output or run.output
    if not results:
        said = shorten(output.strip().rpartition("\n")[2], 160) or "Its time ran out"
        raise BackstoryError(
            f"No test ran with {runner.python}: {said.rstrip('.')}. Check the settings `python` and `suite`."
        )
    if not ran and not chosen and any(map(subject.tests, functions)):
        spot = f"None of {count(len(results), 'test')} entered it. They may be importing an installed copy."
        return StepFindings(support=0.5, blind_spot=spot)
    part = "Only the tests that `suite` selects ran" if chosen else "Not every test was watched to its end"
    spot = f"{part}, so others may reach more. " if not is_whole and len(ran) < len(functions) else ""
    return StepFindings(
        list(_run_notes(functions, ran, results, is_whole)),
        1.0 if is_whole or len(ran) == len(functions) else 0.8,
        indications=list(_run_indications(subject, functions, ran, len(results), is_whole)),
        blind_spot=f"{spot}Skipped tests, and code that runs on import or in a child process, are not seen.",
    )


def _by_suite(subject: Subject, files: Sequence[str]) -> list[tuple[tuple[str, ...], list[str]]]:
    """Each package's tests get a run of their own, the subject's first."""
    suite = partial(suite_for, subject.project.root, subject.project.settings.suite)
    groups: dict[tuple[str, ...], list[str]] = {tuple(suite(str(PurePosixPath(subject.modules[0].path).parent))): []}
    for path in files:
        # By itself pytest does not collect Django's `tests.py`.
        is_passed_over = PurePosixPath(path).name == "tests.py" and not subject.project.settings.suite
        groups.setdefault((f"./{path}",) if is_passed_over else tuple(suite(path)), []).append(path)
    return [group for group in groups.items() if group[1]]


def _ran(functions: Sequence[Symbol], results: Sequence[TestResult]) -> dict[Symbol, list[TestResult]]:
    starts = {(s.place.path, line): s for s in functions for d in s.definitions for line in range(d.first, d.line + 1)}
    ran = defaultdict(list)
    for result in results:
        for symbol in {starts[start] for start in result.facts if start in starts}:
            ran[symbol].append(result)
    return {symbol: ran[symbol] for symbol in functions if symbol in ran}


def _run_notes(
    functions: Sequence[Symbol], ran: dict[Symbol, list[TestResult]], results: Sequence[TestResult], is_whole: bool
) -> Iterator[StudyNote]:
    entering = {result.id: result for found in ran.values() for result in found}
    if ran:
        files = Counter(file_of(id) for id in entering).most_common(3)
        text = f"Of {count(len(results), 'test')} run, {len(entering)} enter it"
        text += f" and reach {len(ran)} of its {len(functions)} functions" if len(functions) > 1 else ""
        text += f": {', '.join(f'{n} in `{path}`' for path, n in files)}."
        yield StudyNote(Topic.TESTS, text, (at(next(iter(ran))),), 0.6)
    if missed := [symbol for symbol in functions if symbol not in ran]:
        text = f"No test of that run entered {names((symbol.name for symbol in missed), 8)}."
        yield StudyNote(Topic.TESTS, text, tuple(map(at, missed[:3])), 0.62 if is_whole else 0.45)
    alone = [(symbol, found[0]) for symbol, found in ran.items() if len(found) == 1 and is_whole]
    for symbol, result in sorted(alone, key=lambda pair: pair[0].line - pair[0].definitions[0].last)[:2]:
        yield StudyNote(Topic.TESTS, f"In that run, only `{result.id}` entered `{symbol.name}`.", (at(symbol),), 0.48)
    if failing := [result for result in entering.values() if result.outcome != "passed"]:
        symbol = next(symbol for symbol, found in ran.items() if failing[0] in found)
        text = f"Failing now, among the tests that enter it: {names(result.id for result in failing)}."
        yield StudyNote(Topic.TESTS, text, (replace(at(symbol), text=failing[0].message),), 0.8)


def _run_indications(
    subject: Subject, functions: Sequence[Symbol], ran: dict[Symbol, list[TestResult]], total: int, is_whole: bool
) -> Iterator[Indication]:
    entering = len({result.id for found in ran.values() for result in found})
    for symbol in subject.symbols:
        inside = [function for function in functions if symbol.place.contains(function.place)]
        if tests := {result.id for function in inside for result in ran.get(function, ())}:
            why = f"{count(len(tests), 'test')} ran it"
            yield from (Indication(untested(symbol), 0.01, why), Indication(unused(symbol), 0.02, why))
        elif inside and is_whole:
            yield Indication(untested(symbol), 20, f"none of {count(total, 'test')} ran it")
        elif inside:  # The other tests may.
            yield Indication(untested(symbol), 1, f"only part of the suite was watched: {count(total, 'test')}")
        if inside and entering >= 5 and not 0.2 <= (share := len(tests) / entering) < 0.6:
            why = f"{len(tests)} of the {entering} tests that enter this code run it"
            yield Indication(way_in(symbol), 2.5 if share >= 0.6 else 0.4, why)
