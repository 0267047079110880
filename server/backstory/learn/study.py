"""Learning as a strategy for the loop: the open gaps, and how well the evidence closes the others."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from backstory.code.symbols import Place
from backstory.inquiry.evidence import Evidence
from backstory.inquiry.loop import Outcome, Step
from backstory.inquiry.sources import Sources
from backstory.learn.notes import Gap, Note, Reading, Topic
from backstory.learn.outline import read_outline
from backstory.learn.past import read_history
from backstory.learn.patterns.reading import read_conventions
from backstory.learn.subject import Subject
from backstory.learn.usage import read_callers, read_tests
from backstory.learn.wording import count, sentence, terms
from backstory.memory.anchors import State
from backstory.memory.record import Memory, Source
from backstory.system.markdown import shorten

_BEFORE_THE_BASICS = 0.8
"""The most that confidence can be while a basic gap is unread."""


class Study:
    def __init__(self, goal: str, gaps: Sequence[Gap], max_steps: int, *, focus: str = "", deep: bool = False) -> None:
        self.goal = goal
        self.gaps = list(gaps)
        self.readings: dict[str, Reading] = {}
        self._steps_left = max_steps
        self._focus, self._deep = terms(focus).keys(), deep

    @property
    def open(self) -> list[Gap]:
        return [gap for gap in self.gaps if gap.purpose not in self.readings]

    @property
    def has_the_basics(self) -> bool:
        return not any(gap.is_basic for gap in self.open)

    @property
    def notes(self) -> list[Note]:
        """Best first, in an order that does not depend on the order of the steps."""
        found = (note for _, reading in sorted(self.readings.items()) for note in reading.notes)
        once: dict[str, Note] = {}
        for note in sorted(found, key=lambda note: -note.worth - self._in_focus(note.text)):
            is_one_commit = (
                len(note.cites) == 1 and note.cites[0].commit and note.topic in (Topic.HISTORY, Topic.ANSWERS)
            )
            once.setdefault(note.cites[0].commit if is_one_commit else note.text, note)
        return list(once.values())

    def plan(self) -> list[Step]:
        """Leads wait where following them would leave too few steps for the basics."""
        basics = [gap for gap in self.open if gap.is_basic]
        leads = sorted((gap for gap in self.open if not gap.is_basic), key=lambda gap: -self._in_focus(gap.purpose))
        leads = leads if self._steps_left > len(basics) or not basics else []
        gaps = leads + basics if self._deep else basics + leads
        return [Step("read", gap.purpose, gap.purpose, partial(self._close, gap)) for gap in gaps]

    def confidence(self) -> float:
        """It falls when a finding opens a gap, and stays low where the evidence is thin."""
        closed = sum(gap.weight * self.readings[gap.purpose].support for gap in self.gaps if gap not in self.open)
        share = closed / sum(gap.weight for gap in self.gaps)
        return share if self.has_the_basics else min(share, _BEFORE_THE_BASICS)

    def _in_focus(self, text: str) -> float:
        return len(self._focus & terms(text).keys()) / len(self._focus) if self._focus else 0.0

    def _close(self, gap: Gap) -> Outcome:
        self._steps_left -= 1
        reading = self.readings[gap.purpose] = gap.read()
        new = [lead for lead in reading.opens if all(lead.purpose != known.purpose for known in self.gaps)]
        self.gaps += new
        answered = [lead for lead in self.open if lead.asks_why and self._is_remembered(lead.asks_why)]
        self.readings |= {lead.purpose: Reading([], 1.0) for lead in answered}
        said = [count(len(reading.notes), "fact")]
        said += [f"{count(len(new), 'new lead')}"] * bool(new)
        said += [f"{count(len(answered), 'lead')} closed by a memory"] * bool(answered)
        return Outcome(f"{', '.join(said)}.", useful=bool(reading.notes))

    def _is_remembered(self, place: Place) -> bool:
        return any(place in reading.explains for reading in self.readings.values())


def gaps_of(subject: Subject) -> list[Gap]:
    readers = (
        ("Recall what is known", _recall, 0.0),
        ("Read what it defines and imports", read_outline, 1.5),
        ("Find who drives it", read_callers, 1.5),
        ("Read its history", read_history, 1.5),
        ("Look for conventions", read_conventions, 0.5),
        ("Find its tests", read_tests, 1.0),
    )
    return [Gap(purpose, partial(read, subject), weight, is_basic=True) for purpose, read, weight in readers]


def _recall(subject: Subject) -> Reading:
    """What learning stored before is worked out afresh, and never taken as evidence."""
    recall = subject.sources.recall
    recalled = {each.memory.id: each for each in (*recall.memories(subject.place), *recall.within(subject.place))}
    others = [each for each in recalled.values() if each.memory.source is not Source.LEARN]
    notes = []
    for each in others[:8]:
        note = remembered(subject.sources, each.memory, each.place, Topic.KNOWN, 0.6 if each.needs_review else 0.92)
        notes.append(replace(note, text=f"{note.text} The code has changed since.") if each.needs_review else note)
    return Reading(notes, 1.0, explains=[each.place for each in others if each.state in (State.FRESH, State.MOVED)])


def remembered(sources: Sources, memory: Memory, place: Place | None, topic: Topic, worth: float) -> Note:
    """It cites the code where the memory's anchor is now, and the memory's own file."""
    file = Evidence("", sources.store.label(memory.file), line=1)
    symbol = sources.code.symbol(place) if place else None
    cites: tuple[Evidence, ...] = (file,)
    if place and (sources.root / place.path).is_file():
        cites = (Evidence("", place.path, symbol.name if symbol else "", symbol.line if symbol else 1), file)
    title, detail = memory.title.removesuffix("…"), shorten(memory.summary, 240)
    text = sentence(detail) if detail.startswith(title) else f"{sentence(memory.title)} {sentence(detail)}"
    return Note(topic, f"{memory.type.capitalize()}: {text}".strip(), cites, worth)
