"""What a study found, as a report and as a JSON log."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

from backstory.agent.evidence import Claim
from backstory.agent.model_work import marked
from backstory.learn.briefing import APPENDIX, Part, parts_of
from backstory.learn.citations import cited
from backstory.learn.hypotheses import (
    WeighedHypothesis,
)
from backstory.learn.notes import StudyNote
from backstory.learn.result import Fact
from backstory.learn.study import Study
from backstory.memory.record import Memory
from backstory.project import Project
from backstory.system.redaction import redact
from backstory.system.report import Block, Bullets, Diagram, Line, Link, Location, Quote, Section, Table, separated

_ALSO_FOUND, _EDGES, _NOT_DONE = 15, 10, 4
_ROWS = {"holds": 5, "open": 4, "dropped": 4}


@dataclass(frozen=True)
class StudySummary:
    project: Project
    study: Study
    notes: Sequence[StudyNote]
    claims: Sequence[Claim]
    memories: Sequence[Memory]
    notices: Sequence[str]

    @cached_property
    def _parts(self) -> list[Part]:
        return parts_of(self.study, self.notes)

    def facts(self) -> tuple[Fact, ...]:
        """A briefing's are in the order of its report, and an answer's are the best first."""
        keys = {note: part.key for part in self._parts for note in part.notes}
        return tuple(
            Fact(redact(note.text), cite.path, cite.symbol, cite.line, note.sureness, cite.commit, keys[note])
            for note in (keys if self.study.is_briefing else self.notes)
            for cite in note.cites[:1]
        )

    def blocks(self, centre: str, steps: Sequence[Block]) -> list[Block]:
        """The report. `centre` is the subject's name on the map, and `steps` end the appendix."""
        study, (*parts, rest) = self.study, self._parts
        claims = [cited(self.project, marked(claim.text, claim.kind), claim.evidence) for claim in self.claims]
        edges = [edge for _, found in sorted(study.findings.items()) for edge in found.edges][:_EDGES]
        remembered = [Link(memory.title, memory.file.as_uri()) for memory in self.memories]
        confidence = (
            f"Confidence: {study.confidence():.2f}. Each fact ends with its sources, and its confidence if under 1."
        )
        more = f"The JSON log beside this page has {left} more." if (left := len(rest.notes[_ALSO_FOUND:])) else ""
        appendix = [
            confidence if study.is_briefing else "",
            Section(rest.title, [Bullets([*map(self._fact, rest.notes[:_ALSO_FOUND])]), more], "also_found"),
            Section("Map", ["An arrow points at what is used.", Diagram(edges, [centre])] if edges else [], "map"),
            self._hypotheses(),
            Section("Still unknown", [Bullets(list(self._unknown()))], "unknown"),
            *steps,
        ]
        return [
            "" if study.is_briefing else confidence,
            *map(Quote, self.notices),
            Section("The model's summary", [Bullets(claims)], "model_summary"),
            *(Section(part.title, [Bullets([*map(self._fact, part.notes)])], part.key) for part in parts),
            Section("Remembered", [Bullets(remembered)], "remembered"),
            Section("Appendix", appendix, APPENDIX),
        ]

    def log(self) -> dict[str, object]:
        """What the JSON log holds beside the steps."""
        return {
            "goal": self.study.goal,
            "confidence": round(self.study.confidence(), 2),
            "facts": [
                {
                    "topic": note.topic.name.lower(),
                    "text": note.text,
                    "confidence": note.sureness,
                    "sources": [asdict(cite) for cite in (*note.cites, note.library) if cite],
                }
                for note in self.notes
            ],
            "hypotheses": [
                {"text": each.hypothesis.text, "state": each.state, "confidence": each.course, "evidence": each.reasons}
                for each in self.study.hypotheses
            ],
            "not_done": [step.purpose for step in self.study.open],
            "memories": [memory.id for memory in self.memories],
            "notices": list(self.notices),
        }

    def _fact(self, note: StudyNote) -> Line:
        line = cited(self.project, note.text, note.cites)
        if source := note.library:
            short = "/".join(Path(source.path).parts[-2:])
            line = separated(" ", line, Location(source.path, source.line, f"{short}:{source.line}"))
        remark = f"{'inferred, ' if self.study.is_briefing else ''}confidence {note.sureness:.2f}"
        return separated(" · ", line, remark) if note.sureness < 1 else line

    def _unknown(self) -> Iterator[str]:
        yield from (found.unknown for found in self.study.findings.values())
        if left := [step.purpose for step in sorted(self.study.open, key=lambda step: -step.weight)]:
            if len(left) > _NOT_DONE:
                left[_NOT_DONE:] = [f"and {len(left) - _NOT_DONE} more"]
            yield f"Not done: {'; '.join(left)}."

    def _hypotheses(self) -> Section:
        weighed = self.study.hypotheses
        rows = [
            (
                cited(self.project, each.hypothesis.text, each.hypothesis.cites[:1]),
                state,
                " → ".join(f"{value:.2f}" for value in each.course),
                "; ".join(each.reasons),
            )
            for state, limit in _ROWS.items()
            for each in _varied([each for each in weighed if each.state == state])[:limit]
        ]
        more = f"The JSON log beside this page has {left} more." if (left := len(weighed) - len(rows)) else ""
        table = Table(("Hypothesis", "State", "Confidence", "Evidence"), rows)
        return Section("Hypotheses", [table, more], "hypotheses")


def _varied(weighed: Sequence[WeighedHypothesis]) -> list[WeighedHypothesis]:
    """One of each sort before a second of any."""
    whys = [each.hypothesis.why for each in weighed]
    return [weighed[index] for index in sorted(range(len(whys)), key=lambda index: whys[:index].count(whys[index]))]
