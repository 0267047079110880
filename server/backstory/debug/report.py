"""The report: the cause first, then why it is believed."""

from collections.abc import Sequence

from backstory.debug.failure import Failure
from backstory.debug.result import Suspect
from backstory.inquiry.loop import Trail
from backstory.inquiry.reports import code_link, steps_section
from backstory.inquiry.sources import Sources
from backstory.system.markdown import escape, fence


def render(sources: Sources, failure: Failure, lead: Sequence[str], suspects: Sequence[Suspect], trail: Trail) -> str:
    parts = [f"# Root cause: {escape(failure.test or failure.error or 'a failure')}", *map(escape, lead)]
    if failure.error or failure.message:
        parts += ["## The failure", fence(": ".join(filter(None, (failure.error, failure.message))))]
        parts.append("\n".join(f"- {code_link(sources.root, *frame)}" for frame in failure.frames[-10:]))
    if suspects:
        parts.append("## Suspects")
    for number, suspect in enumerate(suspects[:5], 1):
        parts.append(f"### {number}. {code_link(sources.root, suspect.path, suspect.line, suspect.symbol)}")
        parts.append("\n".join(f"- {escape(text)}" for text in suspect.evidence))
        if module := sources.code.module(suspect.path):
            shown = list(enumerate(module.lines, 1))[max(0, suspect.line - 3) : suspect.line + 2]
            parts.append(fence("\n".join(f"{'>' if n == suspect.line else ' '}{n:5} {text}" for n, text in shown)))
    return "\n\n".join(filter(None, [*parts, steps_section(trail) if trail.taken else ""]))
