"""Learning as a strategy for the loop: the steps still open, and how well the others have settled things."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from backstory.agent.evidence import Evidence
from backstory.agent.loop import Outcome, Step
from backstory.code.symbols import Place
from backstory.learn.hypotheses import (
    WeighedHypothesis,
    weigh,
)
from backstory.learn.notes import StepFindings, StudyNote, StudyStep, StudyTool, Topic
from backstory.learn.wording import retold, terms
from backstory.memory.record import Memory
from backstory.memory.writer import NewMemory
from backstory.project import Project
from backstory.system.phrases import count

_UNSETTLED = 0.1
"""The share of confidence that is lost if no hypothesis is settled."""
_BEFORE_THE_BASICS = 0.8
"""The most that confidence can be while a basic step is open."""


class Study:
    """Chooses the next step, and gathers what the steps find."""

    def __init__(
        self,
        goal: str,
        steps: Sequence[StudyStep],
        max_steps: int,
        *,
        focus: str = "",
        deep: bool = False,
        is_briefing: bool = False,
    ) -> None:
        self.goal, self.is_briefing = goal, is_briefing
        self.steps = list(steps)
        self.findings: dict[str, StepFindings] = {}
        self._steps_left = max_steps
        self.focus, self._focus_terms, self._deep = focus.strip(), terms(focus).keys(), deep
        self._opened_in: dict[str, int] = {}
        self._used: Counter[str] = Counter()
        self._in_vain: set[str] = set()
        self._confidence = 0.0

    @property
    def open(self) -> list[StudyStep]:
        return [step for step in self.steps if step.purpose not in self.findings]

    @property
    def has_the_basics(self) -> bool:
        return not any(step.is_basic for step in self.open)

    @property
    def notes(self) -> list[StudyNote]:
        """Best first, in an order that does not depend on the order of the steps."""
        found = [note for _, findings in sorted(self.findings.items()) for note in findings.notes]
        once: dict[str, StudyNote] = {}
        for note in sorted(found, key=lambda note: -note.worth - self.in_focus(note)):
            once.setdefault(_identity(note), note)
        return list(once.values())

    @property
    def memories(self) -> list[NewMemory]:
        """What holds and is worth keeping, in an order that does not depend on the order of the steps."""
        return [memory for _, findings in sorted(self.findings.items()) for memory in findings.memories]

    @property
    def hypotheses(self) -> list[WeighedHypothesis]:
        found = StepFindings().plus(*self.findings.values())
        return weigh(found.hypotheses, found.indications)

    @property
    def tools(self) -> list[StudyTool]:
        """Those of all its steps, taken or not."""
        return [tool for tool in StudyTool if any(step.tool is tool for step in self.steps)]

    @property
    def blind_spots(self) -> list[str]:
        return [found.blind_spot for found in self.findings.values() if found.blind_spot]

    def plan(self) -> list[Step]:
        """Breadth takes the basics, then a lead of each kind. Depth follows the newest lead.

        Leads wait where following them would leave too few steps for the basics.
        """
        basics = [step for step in self.open if step.is_basic]
        basics.sort(key=lambda step: (step.weight > 0, -self._step_in_focus(step)))
        leads = sorted((step for step in self.open if not step.is_basic), key=self._rank)
        leads = leads if self._steps_left > len(basics) or not basics else []
        steps = leads + basics if self._deep else basics + leads
        return list(map(self._planned, steps))

    def _planned(self, step: StudyStep) -> Step:
        """No lesson overrides the basics, a focus, the choice of depth, or a run that the user agreed to."""
        is_free = not (step.is_basic or step.tool is StudyTool.BEHAVIOUR or self._deep or self._step_in_focus(step))
        drop = partial(self.steps.remove, step) if is_free else None
        return Step(step.tool.value, step.purpose, step.purpose, partial(self._take, step), drop)

    def turn(self) -> str:
        self._deep = not self._deep
        return "depth" if self._deep else "breadth"

    def confidence(self) -> float:
        """It falls when a finding opens a lead or a doubt. A step that finds nothing closes no gap."""
        return self._confidence

    def _weighed(self) -> float:
        fruitful = (step for step in self.steps if step not in self.open and step.purpose not in self._in_vain)
        closed = sum(step.weight * self.findings[step.purpose].support for step in fruitful)
        share = closed / sum(step.weight for step in self.steps)
        if hypotheses := self.hypotheses:
            share *= 1 - _UNSETTLED * sum(each.state == "open" for each in hypotheses) / max(3, len(hypotheses))
        return share if self.has_the_basics else min(share, _BEFORE_THE_BASICS)

    def in_focus(self, note: StudyNote) -> float:
        return self._in_focus(f"{note.text} {note.topic.name} {'history' if note.cites[0].commit else ''}")

    def _in_focus(self, text: str) -> float:
        return len(self._focus_terms & terms(text).keys()) / len(self._focus_terms) if self._focus_terms else 0.0

    def _step_in_focus(self, step: StudyStep) -> float:
        return self._in_focus(f"{step.purpose} {step.about} {step.tool}")

    def _rank(self, lead: StudyStep) -> tuple[float, float]:
        if self._deep:
            return -self._step_in_focus(lead), -self._opened_in.get(lead.purpose, 0)
        return -self._step_in_focus(lead), -lead.weight / (1 + self._used[lead.tool])

    def _take(self, step: StudyStep) -> Outcome:
        self._steps_left -= 1
        self._used[step.tool] += not step.is_basic
        known, before = set(map(_identity, self.notes)), {each.hypothesis.text: each for each in self.hypotheses}
        findings = self.findings[step.purpose] = step.read()
        leads = self._open(findings.opens)
        facts = {_identity(note) for note in findings.notes} - known
        moved = [each for each in self.hypotheses if each != before.get(each.hypothesis.text)]
        dropped = sum(each.is_dropped for each in moved)
        needless = [lead for lead in self.open if self._is_needless(lead)]
        self.findings |= {lead.purpose: StepFindings() for lead in needless}
        tally = (
            (len(facts), "new fact", "new facts"),
            (leads, "new lead", "new leads"),
            (len(moved), "hypothesis weighed", "hypotheses weighed"),
            (dropped, "dropped", "dropped"),
            (len(needless), "lead closed by what is known", "leads closed by what is known"),
        )
        said = [count(number, one, many) for number, one, many in tally if number]
        is_news = bool(facts or moved)
        if not is_news:
            self._in_vain.add(step.purpose)
        self._confidence = self._weighed() if is_news else min(self._weighed(), self._confidence)
        is_futile = not is_news and self._is_futile(step, findings)
        return Outcome(f"{', '.join(said) or 'Nothing new'}.", is_news, not (is_news or step.is_basic), is_futile)

    def _is_futile(self, step: StudyStep, findings: StepFindings) -> bool:
        """It tells only what the basics do. Tests and libraries are left out, since an environment can be mended."""
        basics = (self.findings.get(basic.purpose) for basic in self.steps if basic.is_basic)
        told = {_identity(note) for each in basics if each for note in each.notes}
        is_empty = told.issuperset(map(_identity, findings.notes)) and not (findings.opens or findings.indications)
        return is_empty and not step.is_basic and step.tool not in (StudyTool.BEHAVIOUR, StudyTool.DEPENDENCIES)

    def _open(self, leads: Sequence[StudyStep]) -> int:
        """A lead that is opened twice keeps the greater weight. Gives the number of new ones."""
        before = len(self.steps)
        for lead in leads:
            index = next((index for index, step in enumerate(self.steps) if step.purpose == lead.purpose), None)
            if index is None:
                self.steps.append(lead)
            elif lead.weight > self.steps[index].weight:
                self.steps[index] = replace(self.steps[index], weight=lead.weight)
            self._opened_in[lead.purpose] = len(self.findings)
        return len(self.steps) - before

    def _is_needless(self, lead: StudyStep) -> bool:
        """A memory answers it, or it would only test hypotheses that have been dropped."""
        if lead.tests:
            return {each.hypothesis.text for each in self.hypotheses if each.is_dropped}.issuperset(lead.tests)
        return any(lead.asks_why in findings.explains for findings in self.findings.values())


def _identity(note: StudyNote) -> str:
    """A commit is told once, whichever function it was found through."""
    is_answer = note.topic is Topic.ANSWERS and len(note.cites) == 1
    is_of_the_past = note.topic in (Topic.GUARDS, Topic.TRIED, Topic.DECISIONS, Topic.HISTORY)
    return (note.cites[0].commit if is_answer or is_of_the_past else "") or note.text


def remembered(project: Project, memory: Memory, place: Place | None, topic: Topic, worth: float) -> StudyNote:
    """It cites the code where the memory's anchor is now, and the memory's own file."""
    file = Evidence("", project.store.label(memory.file), line=1)
    symbol = project.code.symbol(place) if place else None
    cites: tuple[Evidence, ...] = (file,)
    if place and (project.root / place.path).is_file():
        cites = (Evidence("", place.path, symbol.name if symbol else "", symbol.line if symbol else 1), file)
    kind = memory.label + (", by an agent" if memory.is_an_agents else "")
    return StudyNote(topic, ("" if memory.is_labelled else f"{kind}: ") + retold(memory, 240), cites, worth)
