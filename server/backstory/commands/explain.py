"""Finding the root cause of a failure."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from backstory.code.language import Capability, is_source, is_test, supports
from backstory.code.symbols import Place
from backstory.commands.context import Context, EditorContext
from backstory.commands.signatures import AnyPath, Arg, ArgKind, consent, prints
from backstory.explain.logs.reading import has_trace
from backstory.explain.request import Diagnostic, Request
from backstory.explain.result import MOST_GROUPS_SHOWN, Explanation, FailureGroup, Suspect
from backstory.live.documents import TextRange
from backstory.memory.bugs import is_unconfirmed
from backstory.memory.record import Home
from backstory.runner.frameworks import is_test_file, test_at
from backstory.system.errors import BackstoryError
from backstory.system.notices import Notice, Remedy
from backstory.system.phrases import count
from backstory.system.rendering import as_text
from backstory.system.report import Report, Reported
from backstory.system.text import decode
from backstory.upkeep import events

_AS_A_GUESS = " as a private guess. It is shared when `backstory upkeep` sees its test fixed, or by `backstory keep`."
_AS_A_DRAFT = " as a private draft. `backstory keep` shares it."
_SHOWN_SUSPECTS = 5
_MORE_TIME = 10
_SURE = 0.95
"""From here on, the other suspects would only push the patch off the screen."""

_Test = Annotated[str, Arg("A test's id, such as tests/test_cart.py::test_total.", kind=ArgKind.PLACE)]
_Log = Annotated[AnyPath | None, Arg("A traceback, CI log or JUnit file, in place of a test.", "FILE", ArgKind.PLACE)]
_Script = Annotated[str, Arg("A script that fails, in place of a test.", '"FILE ARGS"', ArgKind.SCRIPT)]
_Python = Annotated[AnyPath, Arg("The project's interpreter.", "EXE", ArgKind.PLACE)]
_Suite = Annotated[str, Arg("pytest arguments for the tests that may run.", "ARGS")]
_Budget = Annotated[float, Arg("For the whole investigation.", "SECONDS")]
_Panel = Annotated[bool, Arg("For a hard failure: three investigators at once.")]
_UNCONFINED = consent("Let altered code out of its copy. It may delete your files or data.")


def _explanation_lines(result: Explanation, context: Context, report: Report) -> Iterator[str]:
    yield result.summary
    if not result.report:
        return
    if result.chain:
        yield ""
    for number, step in enumerate(result.chain, 1):
        yield f"{number}. {step.path}:{step.line}: {step.text}"
    shown = result.suspects[: 1 if result.confidence >= _SURE else _SHOWN_SUSPECTS]
    if result.chain and shown[1:]:
        yield f"\nOther suspects: {', '.join(map(_named, shown[1:3]))}"
    for number, suspect in enumerate(() if result.chain else shown, 1):
        yield f"\n{number}. {Place(suspect.path, suspect.symbol)}, line {suspect.line}"
        yield from (f"   {evidence}" for evidence in suspect.evidence)
    if result.model:
        # The summary has quoted the claim that names the cause.
        more = [f"- {claim}" for claim in result.model.claims if claim.text not in result.summary]
        yield from ["\nThe model:", *more] if more else []
    if patch := result.patch:
        state = "Applied" if result.applied else "Verified" if patch.verified else "Unverified"
        yield f"\n{state} patch: {patch.summary}\n{patch.caveat}\n\n{patch.diff.rstrip()}"
        if patch.verified:
            yield "\n`backstory undo` takes it back." if result.applied else "\nRun again with --apply to apply it."
    if other := result.other_patch:
        whose = "The model's patch" if other.origin == "model" else "Also verified"
        yield f"\n{whose}: {other.summary}\n{other.caveat}\n\n{other.diff.rstrip()}"
    if result.panel:
        yield "\n" + as_text(report.sections("panel"))
    yield from _group_lines(result.groups)
    yield ""
    yield from result.notices
    yield from [result.model.cost] if result.model else []
    project = context.refreshed()
    for bug in map(project.store.find, result.memories):
        private = _AS_A_GUESS if is_unconfirmed(project.code, bug) else _AS_A_DRAFT
        yield f"Remembered {bug.id}{private if bug.home is Home.DRAFT else ''}"
    yield (f"Confidence {result.confidence:.2f}. " if result.suspects else "") + f"Report: {result.report}"


def _named(suspect: Suspect) -> str:
    where = f"{suspect.path}:{suspect.line}"
    return f"{suspect.symbol} ({where})" if suspect.symbol else where


def _group_lines(groups: Sequence[FailureGroup]) -> Iterator[str]:
    total = sum(len(group.tests) for group in groups)
    if total > 1:
        explained = "; the first is explained" if groups[1:] else ""
        yield f"\n{total} failures, {count(len(groups), 'likely cause')}{explained}:"
        for group in groups[:MOST_GROUPS_SHOWN]:
            yield f"  {next(map(_named, group.suspects), 'Not determined')}: {group.in_words}"
    if groups[MOST_GROUPS_SHOWN:]:
        yield "  --json lists the rest."


@prints(_explanation_lines)
def explain(
    context: Context,
    test: _Test = "",
    *,
    log: _Log = None,
    script: _Script = "",
    python: _Python = "",
    suite: _Suite = "",
    yes: Annotated[bool, consent("Consent to running the project's code.")] = False,
    apply: Annotated[bool, consent("Apply the patch, if it is verified.")] = False,
    budget: _Budget = Request.budget,
    panel: _Panel = False,
    unconfined: Annotated[bool, _UNCONFINED] = False,
) -> Reported[Explanation]:
    """Find out why tests, a script or a log fail.

    `yes` is consent to run the project's code, also altered in scratch copies. Only `apply` changes a file.
    `unconfined` lets altered code do all that you can: it may delete your files, or change a database.
    """
    text = "" if log is None else read_log(context.project.root / log)
    request = Request(test, text, None, os.fspath(python), suite, yes, script, apply, budget, unconfined)
    return explain_request(context, request, panel=panel)


def explain_here(
    context: EditorContext,
    test: _Test = "",
    *,
    text: Annotated[str, Arg()] = "",
    script: _Script = "",
    diagnostic: Annotated[dict[str, Any] | None, Arg()] = None,
    python: _Python = "",
    suite: _Suite = "",
    budget: _Budget = Request.budget,
    panel: _Panel = False,
) -> object:
    """[Explain](explain.md) a test, a traceback's `text`, a script or a `diagnostic` (`{message, range}`), or else the
    traceback or test at the range, or else whichever tests fail. The answer also has `root`, the folder's uri,
    and `can_verify`, if `explainAgain` could verify its patch.
    """
    reported = None
    if diagnostic:
        where = TextRange.from_json(diagnostic.get("range")) or context.range
        reported = Diagnostic(context.file, where.start.line + 1 if where else 1, str(diagnostic.get("message", "")))
    elif not (test or text or script):
        test, text = _failure_at_range(context)
    request = Request(test, text, reported, os.fspath(python), suite, script=script, budget=budget)
    return _explain_in_editor(context, request, panel)


def explain_again(context: EditorContext) -> object:
    """Repeat the last `explainRootCause` with ten times its budget, so that its patch can be verified."""
    if context.folder.last_run.asked is None:
        raise BackstoryError('Nothing has been explained since the server started. Run "Explain root cause".')
    request, panel = context.folder.last_run.asked
    return _explain_in_editor(context, replace(request, budget=request.budget * _MORE_TIME), panel)


def _explain_in_editor(context: EditorContext, request: Request, panel: bool) -> object:
    found, last_run = explain_request(context, request, panel=panel).result, context.folder.last_run
    last_run.asked = request, panel
    last_run.show(found.groups[0].tests[0] if found.groups and found.failures else request.test, found)
    if found.report:
        context.folder.sessions[Path(found.report).name] = found.session
        context.show(found.report)
    else:
        last_run.clear()
        context.say(found.summary)
    remedies = Notice(found.patch.caveat if found.patch else "").parts
    can_verify = not {Remedy.BUDGET, Remedy.ALLOW_ALTERED, Remedy.ALLOW_MODEL_CODE}.isdisjoint(remedies)
    return vars(found) | {"root": context.uri_of("."), "can_verify": can_verify}


def _failure_at_range(context: EditorContext) -> tuple[str, str]:
    """A test's id, or else a traceback, or neither."""
    selected = context.document.selected(context.range) if context.range else ""
    module = context.project.code.module(context.path)
    if has_trace(selected):
        return "", selected
    if module is None and has_trace(context.document.text):
        return "", context.document.text
    is_foreign = is_source(context.path) and not supports(context.path, Capability.RUN)
    if is_foreign and (is_test(context.path) or not any(map(is_test_file, context.project.code.files()))):
        raise BackstoryError("Only Python's tests are run. Run this one yourself, and select its output.")
    if module and context.range and (test := test_at(module, context.range.start.line + 1)):
        return test, ""
    return "", ""


def explain_request(context: Context, request: Request, *, panel: bool = False) -> Reported[Explanation]:
    """Every door's explanation passes through here, which keeps the known bugs and the diary up to date."""
    from backstory.explain.bugs.lifecycle import Occasion, update_bugs
    from backstory.explain.explain import explain as investigate
    from backstory.panel.panel import find_patch
    from backstory.upkeep.reflection import ProjectHindsight

    project, job = context.refreshed(), context.job
    update_bugs(project, job, Occasion.EXPLAIN)
    hindsight = ProjectHindsight(project)
    explained = investigate(project, request, job, hindsight=hindsight, find_patch=find_patch if panel else None)
    found = explained.result
    if not found.report:
        return explained
    if found.applied:
        update_bugs(project, job, Occasion.EXPLAIN, applied=found.patch)
    patch = found.patch if found.patch and found.patch.verified else None
    titles = (bug.title for bug in map(project.store.get, found.memories) if bug)
    what = request.test or request.script or next(titles, found.summary)
    events.explained(project, what, found.suspects, found.recalled, patch.summary if patch else "")
    if patch and found.applied:
        events.patched(project, patch.summary, [base.path for base in patch.bases])
    return explained


def read_log(file: Path) -> str:
    try:
        return decode(file.read_bytes(), errors="replace")
    except OSError as error:
        raise BackstoryError(f"Cannot read {file}: {error.strerror}. Give the path of a log file.") from error
