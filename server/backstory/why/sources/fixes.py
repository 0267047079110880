"""The fixes of past bugs. A bug and its fix make one entry: the bug, with what was really done as its detail."""

from dataclasses import replace

from backstory.memory.bugs import is_fix_of
from backstory.memory.kinds import BugData, FixData
from backstory.memory.recall import RecalledMemory
from backstory.memory.record import Memory
from backstory.project import Project
from backstory.why.story import PastFix, ReasonSource, Story


class Fixes(ReasonSource[None]):
    def add(self, story: Story, project: Project, fetched: None) -> Story:
        replaced = {_fix(each.memory).replaces for each in story.memories}
        current = {
            each.memory.id: each
            for each in story.memories
            if each.memory.id not in replaced
            and not any(story.supersedes(bug=id) for id in (each.memory.id, _fix(each.memory).bug))
        }
        fixes = {
            bug.memory.id: _past_fix(bug.memory, each)
            for each in current.values()
            if (bug := current.get(_fix(each.memory).bug))
        }
        memories = [each for each in current.values() if not is_fix_of(each.memory, current)]
        return replace(story, memories=memories, fixes=fixes)


def _fix(memory: Memory) -> FixData:
    return FixData.of(memory) or FixData()


def _past_fix(bug: Memory, fix: RecalledMemory) -> PastFix:
    data = BugData.of(bug)
    is_bug_surer = data and data.confirmed and not _fix(fix.memory).confirmed
    return PastFix(fix, _fix(fix.memory).commit, bug.summary if is_bug_surer else fix.memory.summary)
