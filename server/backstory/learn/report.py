"""The page that learning opens."""

from collections.abc import Iterable, Sequence

from backstory.inquiry.evidence import Claim, Evidence
from backstory.inquiry.loop import Trail
from backstory.inquiry.reports import code_link, steps_section
from backstory.inquiry.sources import Sources
from backstory.learn.notes import Note, Topic
from backstory.learn.study import Study
from backstory.memory.record import Memory
from backstory.system.markdown import code, escape, link

_IN_SHORT = 5
_LONG_REPORT = 14


def page(
    sources: Sources,
    study: Study,
    notes: Sequence[Note],
    trail: Trail,
    claims: Sequence[Claim],
    kept: Sequence[Memory],
    notices: Sequence[str],
) -> str:
    def listed(chosen: Iterable[Note]) -> list[str]:
        return [_cited(sources, note.text, note.cites) for note in chosen]

    lead = _lead(notes)
    unknown = [reading.unknown for reading in study.readings.values() if reading.unknown]
    unknown += [f"Not done: {gap.purpose}." for gap in study.open]
    sections = {
        "In short": listed(lead),
        "The model's summary": [_cited(sources, claim.text, claim.evidence) for claim in claims],
        **{topic.value: listed(n for n in notes if n.topic is topic and n not in lead) for topic in Topic},
        "Still unknown": [escape(text) for text in unknown],
        "Remembered": [link(escape(memory.title), memory.file.as_uri()) for memory in kept],
    }
    parts = [f"# {escape(study.goal)}", f"Confidence: {study.confidence():.2f}"]
    parts += [f"> {escape(notice)}" for notice in notices]
    parts += [
        f"## {title}\n\n" + "\n".join(f"- {line}" for line in lines) for title, lines in sections.items() if lines
    ]
    return "\n\n".join([*parts, steps_section(trail)])


def _lead(notes: Sequence[Note]) -> list[Note]:
    """The best of each topic, where the report is too long to take in at once."""
    if len(notes) < _LONG_REPORT or any(note.topic is Topic.ANSWERS for note in notes):
        return []
    firsts = (next((note for note in notes if note.topic is topic), None) for topic in Topic)
    return [note for note in firsts if note and note.worth > 0.6][:_IN_SHORT]


def _cited(sources: Sources, text: str, cites: Sequence[Evidence]) -> str:
    links = [code_link(sources.root, cite.path, cite.line) for cite in cites]
    for commit in (cite.commit for cite in cites if cite.commit):
        url = sources.history.remote.commit_url(commit)
        links.append(link(code(commit[:8]), url) if url else code(commit[:8]))
    return f"{escape(text)} {' '.join(dict.fromkeys(links))}"
