"""The stage in which a model investigates. Its cause becomes a clue, and its patch a candidate."""

from collections.abc import Sequence
from dataclasses import replace

from backstory.agent.assistant import ModelAssistant, ModelFindings
from backstory.agent.evidence import ClaimKind
from backstory.agent.loop import Outcome
from backstory.agent.prompting import instructions
from backstory.agent.tool_loop import Answer, Task
from backstory.agent.tools.running import LEAST_SHARE, Experiments
from backstory.agent.tools.shared import find_place, split_lines
from backstory.agent.tools.tool import Tool
from backstory.code.symbols import Place
from backstory.explain.clues.experiments import patch_clues
from backstory.explain.context import StageContext
from backstory.explain.experiments import covering
from backstory.explain.failure import place_at
from backstory.explain.findings import Findings, ModelVerdict
from backstory.explain.flow.chain import chain_of
from backstory.explain.hypotheses import Clue, Hypothesis, Signal
from backstory.explain.model_evidence import evidence_of
from backstory.explain.places import function_at
from backstory.explain.repair.model_patches import ModelPatches, PatchOutcome
from backstory.explain.repair.search import PatchSearch
from backstory.memory.access import FileAccessPolicy
from backstory.model.requests import object_schema
from backstory.system.errors import BackstoryError, Cancelled
from backstory.system.jobs import Job
from backstory.system.markdown import shorten
from backstory.system.notices import Audience
from backstory.system.redaction import redact

_TEXT = {"type": "string", "maxLength": 4000}
_EDITS = {"type": "array", "items": object_schema(path=_TEXT, old=_TEXT, new=_TEXT), "maxItems": 12}
_FIELDS = {"cause": {"type": "string", "maxLength": 200}, "summary": {"type": "string", "maxLength": 200}}
_KINDS = (ClaimKind.FACT, ClaimKind.PROPOSAL, ClaimKind.RULED_OUT, ClaimKind.UNKNOWN)
_MOST_OBJECTIONS = 3
_FOR_VERIFYING = 5
"""Budgets, for running the suite with a model's patch. Few suites fit in one, and the patch is worth the wait."""
_OPINION, _CURE, _VERIFIED = 0.6, 0.75, 0.9
"""The confidence in a model's cause: on its word, where its patch there cures the test, and where that is verified."""


def investigate(known: Findings, context: StageContext) -> tuple[Outcome, Findings]:
    project, job = context.project, context.job
    left = context.seconds()
    experiments = experiments_for(known, context, left)
    search = context.search(known) if known.is_plain_failure and context.may_alter else None
    assistant = ModelAssistant(project, job, until=context.deadline)
    verdict = ask_model(assistant, known, known.ranked, context, experiments, search, job)
    if job.audience is not Audience.AGENT:
        context.leave(experiments.seconds if experiments else left)
    found = _with_patch_clues(known, context, verdict)
    if not verdict.cause:
        return Outcome("It named no cause.", useful=bool(verdict.findings.claims)), found
    return Outcome(f"It blames `{verdict.cause.place.symbol or verdict.cause.place.path}`."), found


def experiments_for(known: Findings, context: StageContext, left: float) -> Experiments | None:
    return context.experiments(known, max(left, context.request.budget * LEAST_SHARE))


def _with_patch_clues(known: Findings, context: StageContext, verdict: ModelVerdict) -> Findings:
    found, patch = Findings(model=verdict, notices=verdict.findings.notices), verdict.repair.patch
    if not (patch and patch.verified):
        return found
    return replace(found, clues=patch_clues(context.project.code, known.merged(found).ranked, patch))


def ask_model(
    assistant: ModelAssistant,
    known: Findings,
    suspects: Sequence[Hypothesis],
    context: StageContext,
    experiments: Experiments | None,
    search: PatchSearch | None,
    job: Job,
) -> ModelVerdict:
    project, access = context.project, context.project.access(job)
    chain = chain_of(known, context.recorder.private_in) if known.is_plain_failure else ()
    evidence = evidence_of(project, known, suspects, chain, assistant.room, job)
    for_verifying = 0 if job.audience is Audience.AGENT else context.request.budget * _FOR_VERIFYING
    lacks_consent = bool(known.is_plain_failure or context.request.test) and not (known.script or context.may_alter)
    patches = ModelPatches(access, experiments, search, covering(known), for_verifying, lacks_consent=lacks_consent)
    objections = 0

    def objection(answer: Answer) -> str:
        """The edits in an answer are tried as if it had asked for that."""
        nonlocal objections
        try:
            given = {"summary": str(answer.get("summary") or ""), "edits": answer.get("edits")}
            outcome = patches.outcome(**Tool(patches.try_patch).validated(given)) if given["edits"] else None
            said = str(outcome) if outcome and outcome.refutation else ""
        except Cancelled:
            raise
        except BackstoryError as error:
            said = str(error)
        objections += bool(said)
        return access.hide(said) if objections <= _MOST_OBJECTIONS else ""

    task = Task(instructions("explain"), _KINDS, {**_FIELDS, "edits": _EDITS}, objection)
    found = assistant.investigate(f"{known.goal}.", evidence, task, experiments, [patches.try_patch] if search else [])
    best = patches.best
    sure = _VERIFIED if best and best.patch.verified else _CURE if best and best.cures else _OPINION
    # All that it tried for its cause has failed.
    is_refuted = bool(patches.result.rejected) and not best
    return ModelVerdict(found, patches.result, _cause(access, found, best), 0 if is_refuted else sure, sure > _OPINION)


def _cause(access: FileAccessPolicy, found: ModelFindings, best: PatchOutcome | None) -> Clue | None:
    """Where its patch cures the test, the patch says where the cause is. Else it must have read the place it names."""
    named, fact = _named(access, found), next((it.text for it in found.claims if it.kind is ClaimKind.FACT), "")
    if best and (best.cures or not named):
        lines = [(edit.path, edit.start - (edit.start == edit.end > 1)) for edit in best.patch.edits]
        lines = [line for line in lines if function_at(access.code, line)] or lines
        patched = {place_at(access.code, line): line[1] for line in reversed(lines)}
        if not named or named[0] not in patched:
            named = place_at(access.code, lines[0]), lines[0][1]
    if not named or not (fact or (best and best.cures)):
        return None
    return Clue(named[0], Signal.MODEL, 0, fact and f"The model: {shorten(redact(fact), 600)}", named[1])


def _named(access: FileAccessPolicy, found: ModelFindings) -> tuple[Place, int] | None:
    written = str((found.answer or {}).get("cause") or "")
    try:
        place = find_place(access, written)
    except BackstoryError:
        return None
    symbol = access.code.symbol(place)
    line = split_lines(written)[1] or (symbol.line if symbol else 0)
    was_read = any(it.covers(place.path, line) or (symbol and Place(it.path, it.symbol) == place) for it in found.read)
    return (place, line) if was_read else None
