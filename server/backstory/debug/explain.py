"""From a test, a traceback or a diagnostic to suspects, a report and a memory."""

import shlex
from dataclasses import replace

from backstory.code.module import Module
from backstory.code.symbols import Place
from backstory.debug.failure import Failure, read_failure
from backstory.debug.report import render
from backstory.debug.request import Request, pytest_id, test_at
from backstory.debug.result import Explanation, Suspect
from backstory.debug.strategy import RootCause
from backstory.inquiry.evidence import Evidence
from backstory.inquiry.guide import guide_for
from backstory.inquiry.loop import Limits, investigate
from backstory.inquiry.reports import save_report
from backstory.inquiry.sources import Sources
from backstory.memory.keeper import Finding, finding_id
from backstory.memory.record import Source
from backstory.runner.consent import Level, has_consent
from backstory.runner.interpreter import find_interpreter
from backstory.runner.testing import Runner
from backstory.system.errors import BackstoryError, suggestion
from backstory.system.files import decode
from backstory.system.jobs import Job
from backstory.system.markdown import code
from backstory.system.redaction import redact

_GUESS_BELOW = 0.3
_NOT_RUN = "Nothing was run, so this rests on the text, the code and its history."


def explain(sources: Sources, request: Request, job: Job) -> Explanation:
    failure = _failure(sources, request)
    suite = _arguments(request.suite or sources.settings.suite)
    runner = _runner(sources, request, failure.test, job) if failure.test else None
    case = RootCause(sources, failure, runner, suite, job)
    guide = guide_for(sources.settings, job)
    trail = investigate(case, Limits(), job, guide)
    notices = [*case.notices, *(past.outcome.summary for past in trail.taken if past.failed)]
    if not case.ran:
        notices.append(_NOT_RUN + (' To run the test, answer "Run" or pass --yes.' if failure.test else ""))
    suspects = tuple(
        Suspect(
            one.place.path, one.place.symbol, one.line, (*one.evidence, *filter(None, [case.changes.get(one.place)]))
        )
        for one in case.ranked[:10]
    )
    summary = f"{case.verdict} {_cause(suspects[0], case)}".strip() if suspects else case.verdict
    summary = summary or "Not determined: nothing points at a function outside the tests."
    recalled: tuple[str, ...] = ()
    memories: tuple[str, ...] = ()
    if suspects and not case.verdict and (case.failing or case.failure.frames):
        finding = _finding(sources, case)
        if known := sources.store.get(finding_id(finding.key)):
            recalled = (known.id,)
        memories = (sources.keeper.record(finding).id,)
    claims = guide.explain(case.goal, _evidence(sources, case)) if guide and suspects else []
    notices += guide.notices if guide else ()
    reasoning = [f"The model: {claim.text} ({', '.join(item.symbol for item in claim.evidence)})" for claim in claims]
    lead = [summary, *reasoning, *(["This failure has been explained before."] if recalled else []), *notices]
    subject = failure.test or f"{failure.error} {failure.frames[-1:]}"
    report = save_report(sources.folders, "explain", subject, render(sources, case.failure, lead, suspects, trail))
    return Explanation(suspects, case.confidence(), recalled, None, str(report), memories, summary, tuple(notices))


def _failure(sources: Sources, request: Request) -> Failure:
    failure = read_failure(request.text, sources.code.sources())
    if request.test:
        return replace(failure, test=_test_id(sources, request.test))
    if failure.frames or failure.test:
        return failure
    if found := request.diagnostic:
        module = sources.code.module(found.path)
        test = test_at(module, found.line) if module else None
        return Failure(test or "", "", redact(found.message), ((found.path, found.line),))
    raise BackstoryError("There is no test and no traceback through this workspace. Give a test id or a traceback.")


def _test_id(sources: Sources, written: str) -> str:
    path, separator, rest = written.partition("::")
    name, bracket, parameters = rest.partition("[")
    place = sources.code.find(path)
    if not separator:
        return pytest_id(place) if place.symbol else place.path
    module, name = sources.code.module(place.path), name.replace("::", ".")
    if module and module.is_whole and name not in module.symbols:
        owner = module.symbols.get(name.partition(".")[0])
        imported = any(
            name.partition(".")[0] in (entry.name, entry.alias) or entry.name == "*" for entry in module.imports
        )
        if not imported and not (owner and set(owner.details.bases) - {"TestCase", "unittest.TestCase"}):
            raise BackstoryError(f"{place.path} has no test {name}.{suggestion(name, module.symbols)}")
    return pytest_id(Place(place.path, name)) + bracket + parameters


def _arguments(suite: str) -> list[str]:
    lexer = shlex.shlex(suite, posix=True)
    lexer.whitespace_split, lexer.escape, lexer.commenters = True, "", ""  # Windows paths hold backslashes.
    try:
        return list(lexer)
    except ValueError as error:
        raise BackstoryError(f"Cannot read the suite's arguments: {error}. Correct --suite.") from error


def _runner(sources: Sources, request: Request, test: str, job: Job) -> Runner | None:
    python = find_interpreter(sources.root, request.python or sources.settings.python)
    question = f"Run {test} and the project's other tests with {python}?"
    if not has_consent(sources.root, Level.TESTS, question, job, yes=request.yes):
        return None
    return Runner(sources.root, python, sources.code.sources())


def _evidence(sources: Sources, case: RootCause) -> list[Evidence]:
    evidence = [Evidence(f"{case.failure.error}: {case.failure.message}", symbol="the failure")]
    for place in (Place.parse(case.failure.test.partition("[")[0]), *(one.place for one in case.ranked[:5])):
        if symbol := sources.code.symbol(place):
            evidence.append(
                Evidence(sources.code.parse(place.path).source(symbol), place.path, place.symbol, symbol.line)
            )
    return evidence


def _opening(case: RootCause) -> str:
    return "The best guess" if case.confidence() < _GUESS_BELOW else "The likely cause"


def _cause(suspect: Suspect, case: RootCause) -> str:
    where = f"`{suspect.symbol}` ({suspect.path}:{suspect.line})"
    return f"{_opening(case)} is {where}, with confidence {case.confidence():.2f}. {suspect.evidence[0]}"


def _finding(sources: Sources, case: RootCause) -> Finding:
    """It quotes source only: messages and test parameters hold captured values."""
    top, failure = case.ranked[0], case.failure
    test = failure.test.partition("[")[0]
    what = (failure.error or "Problem") if failure.is_crash else "Wrong result"
    line = "".join(sources.code.parse(top.place.path).lines[top.line - 1 : top.line]).strip()
    shown = f"\n\nShown by `{test}`." if test else ""
    return Finding(
        key=f"{what} {top.place} {test}",
        type="error",
        title=f"{what} in {test.rpartition('::')[2]}, traced to {top.place.symbol}"
        if test
        else f"{what} in {top.place.symbol}",
        body=f"{_opening(case)} is near {code(line)}.{shown}",
        places=[top.place],
        source=Source.DEBUG,
        confidence=case.confidence(),
        draft=not case.passing or case.confidence() < _GUESS_BELOW or not _is_committed(sources, top.place),
    )


def _is_committed(sources: Sources, place: Place) -> bool:
    blob, now = sources.git.read(f"HEAD:./{place.path}"), sources.code.symbol(place)
    old = Module(place.path, decode(blob, "replace")).symbols.get(place.symbol) if blob else None
    return bool(old and now and old.fingerprint == now.fingerprint)
