"""The summary and the report: the cause, the chain, the fix and what is uncertain. The rest is an appendix."""

from collections.abc import Sequence

from backstory.agent.recent_work import just_worked_on
from backstory.code.codebase import Codebase
from backstory.explain import advice
from backstory.explain.bugs.wording import GUESS_BELOW
from backstory.explain.failure import Failure, place_at
from backstory.explain.findings import Findings
from backstory.explain.hypotheses import Hypothesis, Signal
from backstory.explain.places import text_at
from backstory.explain.result import ChainStep
from backstory.explain.values import call_in_words, used_values, visible
from backstory.explain.verdicts import Trouble
from backstory.project import Project
from backstory.system.notices import Notice, Remedy
from backstory.system.report import Block, Bullets, Code, CodeBlock, Line, Location, Report, Section, Strong, separated

_UNDETERMINED_BELOW = 0.1
_MESSAGE_LINES = 12
_LINE_LENGTH = 240
_FRAMES = 8
_DONE = {"patch": "You patched", "undo": "You took back a patch to", "remember": "You noted of"}


def summary_of(known: Findings) -> Notice:
    verdict, cause = _summary(known)
    return Notice(verdict, "".join(it if isinstance(it, str) else f"{it.path}:{it.line}" for it in cause))


def _summary(known: Findings) -> tuple[str, tuple[str | Location, ...]]:
    """The verdict, if there is one, and the sentences on the cause."""
    verdict = known.verdict.text if known.verdict else ""
    unseen = f" Code that ran in {known.unseen[0]} was not seen." if known.unseen and not known.is_narrowed else ""
    if not known.ranked or known.trouble in (Trouble.ENVIRONMENT, Trouble.TEST):
        return verdict, () if verdict else (f"Not determined: nothing points at a function outside the tests.{unseen}",)
    if not (known.first_run or known.failure.frames):
        said = "Not determined: the test was not run, and there is no traceback. The suspects are only what it uses."
        return "", (said,)
    first = known.ranked[0]
    opening = "The best guess" if known.confidence < GUESS_BELOW else "The likely cause"
    if known.confidence < _UNDETERMINED_BELOW:
        opening = f"Not determined: no suspect stands out. {opening}"
    line = Location(first.place.path, first.line)
    where = (f"`{first.place.symbol}` (", line, ")") if first.place.symbol else (line,)
    why = " ".join([f", with confidence {known.confidence:.2f}.", *_best_evidence(known)])
    return verdict, (f"{opening} is ", *where, why + unseen)


def _best_evidence(known: Findings) -> list[str]:
    """To be on the stack says little, except of the function that crashed."""
    first, spectrum = known.ranked[0], known.spectrum
    told = [clue for clue in first.clues if clue.text]
    if (
        spectrum
        and told
        and told[0].signal is Signal.STACK
        and (first.place.path, told[0].line) != known.failure.frames[-1]
    ):
        told = [clue for clue in told[1:] if clue.signal in (Signal.LINE, Signal.VALUE) and clue.weight > 0] or told
    return [clue.text for clue in told[:1]]


class ReportDraft:
    """The sections that quote the faulty code. Make it before a patch is applied, and finish it afterwards."""

    def __init__(self, project: Project, known: Findings, chain: Sequence[ChainStep]) -> None:
        self._known = known
        work, summary = known.model.findings.work if known.model else None, summary_of(known)
        reasoning = [claim.as_line for claim in work.claims if claim.text not in summary] if work else []
        others = [one for one in known.ranked[1 : advice.SHOWN] if one.confidence >= 0.01]
        steps: list[Line] = [(_step_location(step), f": {step.text}") for step in chain]
        evidence = Section("Evidence", _evidence(project.code, known), "evidence")
        self._cause = [
            Section("How it fails", [Bullets(steps, numbered=True)], "chain") if chain else evidence,
            _listed("The model's reasoning", reasoning, "reasoning"),
            _listed("Seen before", [bug.summary for bug in known.past[:3]], "seen_before"),
            _listed("Just before", _just_before(project, known)[:2], "just_before"),
        ]
        self._appendix = [
            *([evidence] if chain else []),
            _listed("Other suspects", list(map(_other_suspect, others)), "other_suspects"),
            _listed("Ruled out", advice.ruled_out(known), "ruled_out"),
            _listed("A deeper remedy", advice.deeper(project.code, known), "deeper_remedy"),
            _listed("Preventing a repeat", advice.prevention(known), "prevention"),
        ]

    def finish(self, notices: Sequence[str], groups: Section, steps: Sequence[Section], *, is_applied: bool) -> Report:
        known = self._known
        blocks = [
            separated(" ", *_summary(known)),
            *self._cause,
            Section("The fix", _fix(known, is_applied=is_applied), "fix"),
            *(known.panel.report.blocks if known.panel else ()),
            _listed("Still uncertain", [*advice.doubts(known), *notices], "uncertain"),
            groups,
            Section("Appendix", [*self._appendix, *steps], "appendix"),
        ]
        return Report(f"Root cause: {known.title}", blocks)


def _step_location(step: ChainStep) -> Location:
    return Location(step.path, step.line, f"{step.symbol.rpartition('.')[2] or step.path}:{step.line}")


def _listed(title: str, lines: Sequence[Line], key: str) -> Section:
    return Section(title, [Bullets(lines)], key)


def _just_before(project: Project, known: Findings) -> list[str]:
    """What the user has lately patched or noted in a suspect. It is for the reader, and moves no ranking."""
    suspects = [one.place for at, one in enumerate(known.ranked[:3]) if not at or one.confidence >= 0.05]
    return [
        f"{_DONE[did.act]} `{place}` at {did.when:%H:%M}: {did.text}"
        for place, did in just_worked_on(project, _DONE)
        if any(map(place.contains, suspects))
    ]


def _evidence(code: Codebase, known: Findings) -> list[Block]:
    blocks: list[Block] = [CodeBlock(_message(known.failure)), Bullets(_frames(code, known), numbered=True)]
    if known.ranked:
        first = known.ranked[0]
        blocks += [("In ", _location(first), ":"), CodeBlock(_excerpt(code, first))]
        blocks.append(Bullets([_last_call(known), *first.evidence]))
    if known.call_tree:
        blocks += ["The calls:", CodeBlock("\n".join(known.call_tree))]
    return blocks


def _message(failure: Failure) -> str:
    lines = [line.rstrip() for line in ": ".join(filter(None, (failure.error, failure.message))).splitlines()]
    lines = [line if len(line) <= _LINE_LENGTH else f"{line[:_LINE_LENGTH]}…" for line in lines if line]
    return "\n".join(lines if len(lines) <= _MESSAGE_LINES else [*lines[:_MESSAGE_LINES], "…"])


def _frames(code: Codebase, known: Findings) -> list[Line]:
    """Each with the values that its line uses. A recursion's are given once, at its deepest."""
    frames, scopes = known.failure.frames, known.spectrum.failing.locals if known.spectrum else ()
    variables = dict(zip(frames[len(frames) - len(scopes) :], scopes, strict=False))
    lines: list[Line] = []
    for frame in list(dict.fromkeys(frames))[-_FRAMES:]:
        source, values = text_at(code, frame).strip(), used_values(code, frame, variables.get(frame, {}))
        lines.append((Location(*frame), " ", source and Code(visible(source, 120)), values and f", with {values}"))
    return lines


def _excerpt(code: Codebase, one: Hypothesis) -> str:
    """The lines around the suspect one, without those of its neighbours."""
    if not (module := code.module(one.place.path)):
        return ""
    near = list(enumerate(module.lines, 1))[max(0, one.line - 5) : one.line + 3]
    own = [
        (n, text) for n, text in near if not one.place.symbol or one.place.contains(place_at(code, (one.place.path, n)))
    ]
    return "\n".join(f"{'>' if n == one.line else ' '}{n:5} {text}".rstrip() for n, text in own)


def _last_call(known: Findings) -> str:
    """The first suspect's last call, where no clue shows one."""
    spectrum, first = known.spectrum, known.ranked[0]
    if not spectrum or any("` returns `" in text for text in first.evidence):
        return ""
    symbol = spectrum.code.symbol(first.place)
    starts = {(first.place.path, part.first) for part in symbol.definitions} if symbol else set()
    calls = [call for call in spectrum.calls() if call.function in starts]
    if not calls or (text := call_in_words(first.place, calls[-1])).endswith(("returns `None`", "()` raises")):
        return ""
    return f"The last call of several, {text}." if len(calls) > 1 else f"{text}."


def _location(one: Hypothesis) -> Location:
    return Location(one.place.path, one.line, one.place.symbol)


def _other_suspect(one: Hypothesis) -> Line:
    return _location(one), f", {one.confidence:.2f}. {' '.join(one.evidence[:3])}"


def _fix(known: Findings, *, is_applied: bool) -> list[Block]:
    if not (patch := known.patch):
        tried = sum(repair.tried for repair in known.repairs)
        return [f"None was found: {tried} candidates were tried."] if tried else []
    state = "Verified and applied." if is_applied else "Verified." if patch.verified else "Not verified."
    undo = Notice(Remedy.UNDO) if is_applied else ""
    blocks: list[Block] = [(Strong(state), f" {patch.summary}"), CodeBlock(patch.diff, "diff"), patch.caveat, undo]
    if other := known.other_patch:
        blocks += [
            (Strong("The model's." if other.origin == "model" else "Also verified."), f" {other.summary}"),
            CodeBlock(other.diff, "diff"),
            other.caveat,
        ]
    return blocks
