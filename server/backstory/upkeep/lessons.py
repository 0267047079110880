"""Lessons: under a condition, a step had a result. They are memories, which an investigation consults for each plan."""

import contextlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from functools import cached_property

from backstory.agent.hindsight import Situation
from backstory.agent.loop import Step, Trail
from backstory.memory.kinds import LessonData
from backstory.memory.recall import weight
from backstory.memory.record import Home, Memory, Source, Status
from backstory.memory.writer import NewMemory, id_for_key
from backstory.project import Project
from backstory.system.errors import BackstoryError
from backstory.system.files import stamp
from backstory.system.notices import Notice, Remedy
from backstory.system.phrases import count
from backstory.system.text import hex_digest

_CONFIDENCE = 0.8
_ENOUGH_TO_SKIP = 0.4
"""Under this weight a failed step is tried again, last. An unconfirmed lesson gets there in 30 days."""
_MOST_DRAFTS = 8
_UNKNOWN_STATE = "unmet"


class StepResult(StrEnum):
    WORKED = "worked"
    SELDOM = "seldom"
    FAILED = "failed"


@dataclass(frozen=True)
class Condition:
    investigation: str
    """Either learn or explain."""
    subject: str = ""
    """A test, a symbol, a file or a folder. Empty for all."""
    state: str = ""
    """A digest of all else that the results depended on. Empty where they are meant to stand."""

    def __str__(self) -> str:
        return f"{self.investigation} {self.subject}".strip()

    @property
    def key(self) -> str:
        """There is one lesson for each subject."""
        return f"lesson {self}"

    def covers(self, now: "Condition") -> bool:
        own = self.subject.rstrip("/")
        separators = ("/", "::", "[", ".") if "::" in own else ("/", "::", "[")
        is_inside = now.subject.startswith(tuple(own + separator for separator in separators))
        return self.investigation == now.investigation and (own in ("", now.subject) or is_inside)


@dataclass(frozen=True)
class Lesson:
    memory: Memory
    condition: Condition
    actions: Mapping[str, StepResult]
    """By a step's tool, or by its purpose."""
    weight: float


def read_lessons(project: Project) -> list[Lesson]:
    """The weightiest first. A lesson in prose alone is for people to read, and an agent's steers nothing."""
    confirmations, now, found = project.confirmations, datetime.now().astimezone(), []
    for memory in project.store.all():
        if memory.type != "lesson" or memory.status is not Status.ACTIVE or memory.is_an_agents:
            continue
        if (data := LessonData.of(memory)) and data.condition:
            investigation, _, subject = data.condition.strip().partition(" ")
            condition = Condition(investigation.lower(), subject.strip(), data.state)
            results = {action: StepResult(it) for action, it in data.actions.items() if it in list(StepResult)}
            age = max(0, (now - memory.timestamp).days) if memory.timestamp else 0
            confidence = 1.0 if memory.confidence is None else memory.confidence
            found.append(Lesson(memory, condition, results, weight(confidence, age, confirmations.count(memory.id))))
    return sorted(found, key=lambda lesson: (-lesson.weight, lesson.memory.id))


class LessonAdviser:
    """Applies the lessons to one run's plans, and writes the lesson that the run leaves."""

    def __init__(self, project: Project, situation: Callable[[], Situation]) -> None:
        self._project, self._situation = project, situation
        self._state = _state_of(project, tuple(situation().surroundings))
        self._said: dict[str, None] = {}
        self._skipped: dict[Memory, list[str]] = {}

    @property
    def changes(self) -> list[str]:
        skips = (
            Notice(
                f"Skipped {' and '.join(steps)}, which found nothing before, and nothing has changed since",
                f"(`{memory.id}`).",
                Remedy.FORGET,
            )
            for memory, steps in self._skipped.items()
        )
        return [*self._said, *skips]

    def rules_out(self, step: Step) -> bool:
        found = self._on(step)
        if not found or found[1] is not StepResult.FAILED or found[0].weight < _ENOUGH_TO_SKIP:
            return False
        self._skipped.setdefault(found[0].memory, []).append(f"“{step.purpose}”")
        return True

    def ordered(self, steps: Sequence[Step]) -> list[Step]:
        """Only the steps that could be done without change places."""
        free = [step for step in steps if step.drop]
        found = {step: self._on(step) for step in free}
        rank = {step: (-1 if on[1] is StepResult.WORKED else 1) if on else 0 for step, on in found.items()}
        queue = iter(sorted(free, key=rank.__getitem__))
        result = [next(queue) if step.drop else step for step in steps]
        if steps and result[0] != steps[0]:
            first, passed = result[0], steps[0]
            on = found[first if rank[first] < 0 else passed]
            assert on
            why = "such steps have paid off" if rank[first] < 0 else "the other kind seldom pays off"
            self._say(f"Put “{first.purpose}” before “{passed.purpose}”: {why}", on[0])
        return result

    def favours(self, step: Step) -> bool:
        found = self._on(step)
        if not found or found[1] is not StepResult.WORKED:
            return False
        self._say(f"Went straight to “{step.purpose}”: that worked before", found[0])
        return True

    def learn(self, trail: Trail, worked: Iterable[Step] = ()) -> None:
        """A step that was skipped confirms nothing, so no lesson feeds on itself."""
        project, now = self._project, self._condition(self._situation())
        results = {past.step.purpose: StepResult.FAILED for past in trail.taken if past.outcome.is_futile}
        results |= {step.tool: StepResult.WORKED for step in worked}
        old = next((one for one in read_lessons(project) if one.memory.id == id_for_key(now.key)), None)
        if results:
            actions = {**(old.actions if old and old.condition.state == now.state else {}), **results}
            with contextlib.suppress(BackstoryError):  # The result is worth more. `check` names a file in the way.
                teach(project, now, actions, *_title_and_body(now, actions))
        elif old and old.condition.state != now.state and StepResult.WORKED not in old.actions.values():
            withdraw(project, now)

    @cached_property
    def _lessons(self) -> list[Lesson]:
        """One about this subject goes before one about all."""
        return sorted(read_lessons(self._project), key=lambda lesson: not lesson.condition.subject)

    def _condition(self, situation: Situation) -> Condition:
        state = _digest(self._state, *situation.particulars) if situation.particulars else self._state
        return Condition(situation.investigation, situation.subject, state)

    def _on(self, step: Step) -> tuple[Lesson, StepResult] | None:
        """The first lesson that holds now and speaks of the step."""
        for lesson in self._lessons:
            if not (result := lesson.actions.get(step.purpose) or lesson.actions.get(step.tool)):
                continue
            now = self._condition(situation := self._situation())
            state = _UNKNOWN_STATE if situation.is_new else now.state
            # What worked is safe to try first in any state. What failed may work once anything has changed.
            if lesson.condition.covers(now) and (result is StepResult.WORKED or lesson.condition.state in ("", state)):
                # Anyone may have written a lesson that is in the project, so it can only put a step last.
                is_own = lesson.memory.home is Home.DRAFT and lesson.condition.state == state
                return lesson, StepResult.SELDOM if result is StepResult.FAILED and not is_own else result
        return None

    def _say(self, change: str, lesson: Lesson) -> None:
        self._said[f"{change} (`{lesson.memory.id}`)."] = None


def _state_of(project: Project, surroundings: tuple[object, ...]) -> str:
    """It differs after any edit or commit: to repeat a step in vain costs less than to miss what it would find."""
    code, files = project.code, []
    read = set(code.sources())
    for path in code.files():
        if not path.startswith(".backstory/"):
            content: object = stamp(project.root / path)
            with contextlib.suppress(BackstoryError):
                content = code.text(path) if path in read else content
            files.append(_digest(path, content))
    return _digest(project.git.head(), files, surroundings)


def _digest(*parts: object) -> str:
    return hex_digest(repr(parts), 12)


def _title_and_body(condition: Condition, actions: Mapping[str, StepResult]) -> tuple[str, str]:
    futile = [f"“{action}”" for action, result in sorted(actions.items()) if result is StepResult.FAILED]
    advice, body = f"skip {count(len(futile), 'step')}", []
    if StepResult.WORKED in actions.values():
        advice = "try the remembered fix first"
        body.append("A patch was verified, so it is tried before any other experiment.")
    if futile:
        body.append(f"Nothing came of {', '.join(futile)}. That holds until the code or its surroundings change.")
    return f"To {condition}, {advice}", " ".join(body)


def teach(project: Project, condition: Condition, actions: Mapping[str, StepResult], title: str, body: str) -> Memory:
    """Write a lesson as a private draft. It has no anchor: it is about investigating, and has no place in a hover."""
    store = project.store
    results = {action: result.value for action, result in sorted(actions.items())}
    extra = LessonData(str(condition), condition.state, results).front_matter()
    source = Source.LEARN if condition.investigation == "learn" else Source.DEBUG
    with store.writing():
        if (known := store.get(id_for_key(condition.key))) and _is_ours(known) and _data(known).shelved:
            store.change(known.id, lambda old: replace(old, status=Status.ACTIVE, extra=extra))
        finding = NewMemory(condition.key, "lesson", title, body, (), source, _CONFIDENCE, extra=extra, draft=True)
        memory = project.writer.record(finding)
        others = [one for one in read_lessons(project) if one.condition.subject and one.memory.id != memory.id]
        others = [one for one in others if _is_ours(one.memory)]
        others.sort(key=lambda one: (one.weight, one.memory.timestamp or 0), reverse=True)
        for lesson in others[_MOST_DRAFTS - bool(condition.subject) :]:
            store.change(lesson.memory.id, _shelved)
    return memory


def withdraw(project: Project, condition: Condition) -> None:
    """Put away a lesson that the runs no longer bear out."""
    known = project.store.get(id_for_key(condition.key))
    if known and known.is_current and _is_ours(known):
        project.store.change(known.id, _shelved)


def _is_ours(memory: Memory) -> bool:
    return memory.is_machine_written and memory.home is Home.DRAFT


def _shelved(memory: Memory) -> Memory:
    """Archived with a mark, so that it can come back. What a person archives stays archived."""
    return replace(replace(_data(memory), shelved="yes").written_to(memory), status=Status.ARCHIVED)


def _data(memory: Memory) -> LessonData:
    return LessonData.of(memory) or LessonData()
