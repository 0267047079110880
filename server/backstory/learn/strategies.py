"""What learning still lacks, about a place or about a question."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from backstory.code.symbols import Place
from backstory.inquiry.evidence import Evidence
from backstory.inquiry.loop import Outcome, Step
from backstory.inquiry.sources import Sources
from backstory.learn.notes import Note, Topic
from backstory.learn.subject import Subject
from backstory.system.jobs import Job
from backstory.system.markdown import shorten

Gaps = dict[str, Callable[[], Iterable[Note]]]
_FILLER = r"\b(?:how|what|why|where|when|which|who|does|did|the|are|was|and|for|this|that|with|from|there|work|works)\b"


class Study:
    """Confidence is the share of gaps looked into. One that gave nothing counts half."""

    def __init__(self, goal: str, gaps: Gaps) -> None:
        self.goal = goal
        self.found: dict[str, list[Note]] = {}
        self.gaps = gaps

    @property
    def notes(self) -> list[Note]:
        """In an order that does not depend on the order of the steps."""
        return [note for gap in self.gaps for note in self.found.get(gap, ())]

    def plan(self) -> list[Step]:
        return [Step("read", gap, gap, partial(self._close, gap)) for gap in self.gaps]

    def confidence(self) -> float:
        return sum(1 if notes else 0.5 for notes in self.found.values()) / len(self.gaps) if self.notes else 0.0

    def _close(self, gap: str) -> Outcome:
        notes = self.found[gap] = list(self.gaps[gap]())
        return Outcome(f"Facts found: {len(notes)}.", useful=bool(notes))


def study_of(sources: Sources, place: Place, focus: str, job: Job, *, deep: bool) -> Study:
    subject = Subject(sources, place, focus, job)
    inward: Gaps = {"Read its history": subject.history, "Look for conventions": subject.conventions}
    outward: Gaps = {
        "Find who uses it": subject.users,
        "Find its tests": subject.tests,
        "Follow its imports": subject.dependencies,
        "Find what changes with it": subject.companions,
    }
    start: Gaps = {"Recall what is known": subject.known, "Read its purpose and API": subject.purpose}
    return Study(f"Learn about {place}", start | (inward | outward if deep else outward | inward))


class Question(Study):
    """Search always returns something, so a hit counts by how many of the question's words it holds."""

    def __init__(self, sources: Sources, question: str, job: Job) -> None:
        super().__init__(
            question,
            {
                "Search the memories": lambda: self._weigh(sources, "memory", job),
                "Search the code": lambda: self._weigh(sources, "code", job),
                "Search the history": lambda: self._weigh(sources, "history", job),
            },
        )
        self._stems = {word[:5] for word in re.findall(r"[^\W_]{3,}", re.sub(_FILLER, "", question.lower()))}
        self._best = 0.0

    def confidence(self) -> float:
        return self._best * (0.7 + 0.3 * len(self.found) / len(self.gaps))

    def _weigh(self, sources: Sources, within: str, job: Job) -> Iterator[Note]:
        for hit in sources.index.search(self.goal, within=within, limit=6, job=job):
            module = sources.code.module(hit.path) if hit.path and within == "code" else None
            symbol = module.symbols.get(hit.symbol) if module else None
            source = module.source(symbol, with_members=False) if module and symbol else ""
            text = f"{hit.title} {hit.symbol} {source}".lower()
            share = sum(stem in text for stem in self._stems) / max(1, len(self._stems))
            if share > 0.5:
                self._best = max(self._best, share)
                said = f"{hit.title} {shorten(symbol.details.doc, 240) if symbol else ''}".strip()
                commit = hit.id if within == "history" else ""
                yield Note(Topic.ANSWERS, Evidence(said, hit.path, hit.symbol, hit.line, commit))
