"""Records what the user did in working memory, the diary and the profile. Recording never fails a command."""

import contextlib
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Protocol

from backstory.code.symbols import Place
from backstory.memory.activity import UserListener
from backstory.memory.kinds import expiry
from backstory.memory.record import Home, Memory, Source
from backstory.memory.sameness import gist
from backstory.memory.writer import NewMemory, id_for_key
from backstory.project import Project
from backstory.system.errors import BackstoryError
from backstory.system.folders import Folders
from backstory.system.markdown import code, escape, plain, shorten
from backstory.system.redaction import redact
from backstory.system.state import FileCache
from backstory.upkeep.diary import DiarySection, add_entry, close_entries
from backstory.upkeep.profile import Profile, count_feedback, profile_file, read_profile

_LONGEST_LINE = 160
_CONFIDENT = 0.7
_FACTS_IN_AN_ANSWER = 3
_TIMES_TO_PROPOSE = 3
_LIKE_A_QUESTION = re.compile(r"\s.*\s|[?？]")


class _Cited(Protocol):
    @property
    def path(self) -> str: ...
    @property
    def symbol(self) -> str: ...


class _Fact(_Cited, Protocol):
    @property
    def text(self) -> str: ...


class DiaryAndProfile(UserListener):
    """The `Project.user` of a project that a person has opened."""

    def __init__(self, folders: Folders) -> None:
        self._folders = folders

    @cached_property
    def _profile(self) -> FileCache[Profile]:
        file = profile_file(self._folders)
        return FileCache(file, lambda: read_profile(file))

    def welcomes(self, kind: str) -> bool:
        return self._profile.get().of(kind).welcome

    def accepted(self, kind: str) -> None:
        count_feedback(self._folders, kind, accepted=1)

    def dismissed(self, kind: str) -> None:
        count_feedback(self._folders, kind, dismissed=1)

    def fixed(self, bug: Memory) -> None:
        add_entry(self._folders, DiarySection.FIXED, _line(bug))
        if bug.anchors:
            close_entries(self._folders, _suspect(bug.anchors[0].place))


def open_project(root: Path) -> Project:
    """A project that keeps its user's diary and heeds their profile."""
    project = Project(root)
    project.user = DiaryAndProfile(project.folders)
    return project


def learned(project: Project, act: str, text: str, places: Iterable[Place], memories: Sequence[str]) -> None:
    """Memories were written. The diary gets those that are new, and meant to last."""
    project.activity.record(act, text, places, memories)
    for memory in filter(None, map(project.store.get, memories)):
        if not project.confirmations.count(memory.id) and not expiry(memory):
            add_entry(project.folders, DiarySection.LEARNED, _line(memory))


def judged(project: Project, act: str, memory: Memory) -> None:
    """The user ruled on a memory: `act` is confirm, keep, restore, archive or forget. `memory` is as it was before."""
    project.activity.record(act, memory.title, (anchor.place for anchor in memory.anchors), [memory.id])
    is_news = memory.home is Home.DRAFT if act == "keep" else memory.is_current != (act == "restore")
    if is_news and memory.is_hideable:
        if act in ("confirm", "keep"):
            count_feedback(project.folders, memory.type, accepted=1)
        else:
            count_feedback(project.folders, memory.type, dismissed=-1 if act == "restore" else 1)
    if is_news and act == "keep":
        add_entry(project.folders, DiarySection.LEARNED, _line(memory))


def studied(project: Project, target: str, facts: Sequence[_Fact], confidence: float, memories: Sequence[str]) -> None:
    """`learn` ran, on a place or on a question."""
    if not memories and _LIKE_A_QUESTION.search(target):
        answered(project, "learn", target, facts, confidence)
    else:
        learned(project, "learn", target, map(_place, facts), memories)


def answered(project: Project, act: str, question: str, facts: Sequence[_Fact], confidence: float) -> None:
    """A question was asked, and the first facts answer it. An answer that is often needed is proposed as a memory."""
    answer = "\n".join(fact.text for fact in facts[:_FACTS_IN_AN_ANSWER]) if confidence >= _CONFIDENT else ""
    asked = project.activity.record(act, question, map(_place, facts), (), answer)
    title = shorten(asked.text, _LONGEST_LINE)
    unanswered = f"No sure answer to: {escape(title)}"
    if not answer:
        add_entry(project.folders, DiarySection.OPEN, unanswered)
        return
    close_entries(project.folders, unanswered)
    key = f"answer {' '.join(gist(asked.text))}"
    is_due = project.activity.times(asked) >= _TIMES_TO_PROPOSE and facts[0].path and _stands_alone(question)
    if is_due and project.user.welcomes("insight") and not project.store.get(id_for_key(key)):
        # Not `Source.LEARN`: learning retires those of its memories that it does not find again.
        new = NewMemory(
            key, "insight", title, answer, [_place(facts[0])], Source.AUDIT, confidence, ["faq"], draft=True
        )
        with contextlib.suppress(BackstoryError):
            add_entry(project.folders, DiarySection.LEARNED, _line(project.writer.record(new)))


def _stands_alone(question: str) -> bool:
    """A question about "it" is another one each time."""
    from backstory.learn.questions.parse import parse_question  # Slow to import, and most commands ask nothing.

    return not parse_question(question).points_back


def explained(project: Project, what: str, suspects: Sequence[_Cited], recalled: Sequence[str], patch: str) -> None:
    """`explain` ran. `patch` is the Markdown summary of a verified one, by which `patched` finds the line again."""
    asked = project.activity.record("explain", what, map(_place, suspects[:3]), recalled)
    project.activity.used(recalled)
    if suspects:
        line = f"Failure: {escape(shorten(asked.text, _LONGEST_LINE))}; {_suspect(_place(suspects[0]))}"
        add_entry(project.folders, DiarySection.OPEN, f"{line}; patch: {plain(patch)}" if patch else line)


def patched(project: Project, summary: str, paths: Sequence[str], *, undone: bool = False) -> None:
    """A patch was applied, or taken back."""
    summary, where = plain(summary), ", ".join(map(code, paths))
    project.activity.record("undo" if undone else "patch", summary, map(Place, paths))
    if undone:
        count_feedback(project.folders, "patch", dismissed=1)
        add_entry(project.folders, DiarySection.OPEN, f"Undone in {where}: {summary}")
    else:
        count_feedback(project.folders, "patch", accepted=1)
        add_entry(project.folders, DiarySection.FIXED, f"{where}: {summary}")
        close_entries(project.folders, f": {summary}")


def troubles(project: Project) -> list[str]:
    """What is wrong with the private files about memories and the user, which reading passes over."""
    files = project.activity.file, project.confirmations.file, project.store.journal.file
    profile = read_profile(profile_file(project.folders))
    return [*(trouble for file in files for trouble in file.troubles()), *profile.problems]


def _place(cited: _Cited) -> Place:
    return Place(cited.path, cited.symbol)


def _suspect(place: Place) -> str:
    return f"suspect {code(str(place))}"


def _line(memory: Memory) -> str:
    where = f" ({code(str(memory.anchors[0].place))})" if memory.anchors else ""
    kind = "" if memory.is_labelled else f"{escape(memory.label)}: "
    return f"{kind}{escape(shorten(redact(memory.title), _LONGEST_LINE))}{where}"
