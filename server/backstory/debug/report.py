"""The report: the cause first, then why it is believed."""

from collections.abc import Sequence

from backstory.code.symbols import Place
from backstory.debug.failure import Failure
from backstory.debug.result import Suspect
from backstory.inquiry.loop import Trail
from backstory.inquiry.reports import code_link, steps_section
from backstory.inquiry.sources import Sources
from backstory.system.markdown import escape, fence

_MESSAGE_LINES = 15
_LINE_LENGTH = 240


def render(sources: Sources, failure: Failure, lead: Sequence[str], suspects: Sequence[Suspect], trail: Trail) -> str:
    parts = [f"# Root cause: {escape(failure.test or failure.error or 'a failure')}", *map(escape, lead)]
    if failure.error or failure.message:
        parts += ["## The failure", fence(_message(failure))]
        parts.append(
            "\n".join(f"- {code_link(sources.root, *frame)}" for frame in list(dict.fromkeys(failure.frames))[-10:])
        )
    if suspects:
        parts.append("## Suspects")
    for number, suspect in enumerate(suspects[:5], 1):
        parts.append(f"### {number}. {code_link(sources.root, suspect.path, suspect.line, suspect.symbol)}")
        parts.append("\n".join(f"- {escape(text)}" for text in suspect.evidence))
        parts.append(_excerpt(sources, suspect))
    return "\n\n".join(filter(None, [*parts, steps_section(trail) if trail.taken else ""]))


def _message(failure: Failure) -> str:
    lines = [line.rstrip() for line in ": ".join(filter(None, (failure.error, failure.message))).splitlines()]
    lines = [line if len(line) <= _LINE_LENGTH else f"{line[:_LINE_LENGTH]}…" for line in lines if line]
    return "\n".join(lines if len(lines) <= _MESSAGE_LINES else [*lines[:_MESSAGE_LINES], "…"])


def _excerpt(sources: Sources, suspect: Suspect) -> str:
    """The lines around the suspect one, without those of its neighbours."""
    module, place = sources.code.module(suspect.path), Place(suspect.path, suspect.symbol)
    if module is None:
        return ""
    near = list(enumerate(module.lines, 1))[max(0, suspect.line - 4) : suspect.line + 2]
    own = [(n, text) for n, text in near if (symbol := module.symbol_at(n)) and place.contains(symbol.place)]
    return fence("\n".join(f"{'>' if n == suspect.line else ' '}{n:5} {text}".rstrip() for n, text in own))
