"""Which findings become memories, and retiring those that no longer hold."""

from collections.abc import Sequence
from dataclasses import replace

from backstory.code.symbols import Place
from backstory.learn.notes import Note
from backstory.learn.subject import Subject
from backstory.memory.keeper import finding_id
from backstory.memory.record import Memory, Source, Status

_MEMORIES = 5
_OUTDATED = "outdated"
"""A key that tells a memory which learning retired, and may bring back, from one that a person superseded."""


def keep(subject: Subject, notes: Sequence[Note]) -> tuple[list[Memory], list[Memory]]:
    """The memories that were written or confirmed, and those that were retired."""
    store, keeper = subject.sources.store, subject.sources.keeper
    ranked = sorted((-note.worth, note.finding.key, index) for index, note in enumerate(notes) if note.finding)
    findings = [found for _, _, index in ranked if (found := notes[index].finding)]
    kept: list[Memory] = []
    taken: set[Place] = set()
    for found in findings:
        known = store.get(finding_id(found.key))
        is_chosen = len(kept) < _MEMORIES and found.places[0] not in taken
        if is_chosen and known and _OUTDATED in known.extra and known.status is Status.SUPERSEDED:
            store.change(known.id, _revived)
        if is_chosen:
            taken.add(found.places[0])
            kept.append(keeper.record(found))
        elif known:
            keeper.record(found)
    holding = {finding_id(found.key) for found in findings}
    paths = {module.path for module in subject.modules}
    outdated = {
        each.memory.id
        for each in subject.sources.recall.within(subject.place)
        if each.memory.source is Source.LEARN and each.place.path in paths and each.memory.id not in holding
        # Without history, or with only part of it, what was learned from history cannot be judged.
        if each.memory.type == "pattern" or _has_whole_history(subject)
    }
    return [memory for memory in kept if memory.is_current], [store.change(id, _retired) for id in sorted(outdated)]


def _has_whole_history(subject: Subject) -> bool:
    git = subject.sources.git
    return bool(git.head()) and git.text("rev-parse", "--is-shallow-repository") == "false"


def _retired(memory: Memory) -> Memory:
    return replace(memory, status=Status.SUPERSEDED, extra={**memory.extra, _OUTDATED: "no longer found in the code"})


def _revived(memory: Memory) -> Memory:
    extra = {key: value for key, value in memory.extra.items() if key != _OUTDATED}
    return replace(memory, status=Status.ACTIVE, extra=extra)
