"""What every reader of a bug's memory must know: whether a fix has confirmed it."""

from collections.abc import Collection

from backstory.code.codebase import Codebase
from backstory.code.symbols import Place
from backstory.memory.kinds import BugData, FixData
from backstory.memory.record import Memory

UNCONFIRMED = " (unconfirmed)"
PATCH_HEADING = "A patch that passed the tests"


def is_bug_or_fix(memory: Memory) -> bool:
    return BugData.is_marked(memory) or FixData.is_marked(memory)


def is_fix_of(memory: Memory, bugs: Collection[str]) -> bool:
    """In a list, a bug stands for its fix too."""
    fix = FixData.of(memory)
    return fix is not None and fix.bug in bugs


def is_guess(memory: Memory) -> bool:
    """Whether an explanation wrote it, and its file tells of no fix that confirmed it."""
    bug = BugData.of(memory) if memory.is_machine_written else None
    return bug is not None and not bug.confirmed


def is_unconfirmed(code: Codebase, memory: Memory) -> bool:
    """A guess, unless the code has its verified patch: older files do not say that the patch was applied."""
    if not is_guess(memory):
        return False
    patch = memory.body.partition(f"## {PATCH_HEADING}\n")[2].partition("\n## ")[0]
    return not (patch and any(has_fix(code, anchor.place, patch) for anchor in memory.anchors))


def marked_title(code: Codebase, memory: Memory) -> str:
    """For where a title stands alone. Older files word a guess as a fact."""
    return memory.title + UNCONFIRMED if is_unconfirmed(code, memory) else memory.title


def has_fix(code: Codebase, cause: Place, diff: str) -> bool:
    """Whether the code at a place has the lines that a diff adds, and none that it removes."""
    symbol = code.symbol(cause)
    now = {line.strip() for line in code.parse(cause.path).source(symbol).split("\n")} if symbol else set()
    old, new = map(set, changed_lines(diff))
    return bool(now) and old != new and new <= now and not (old - new) & now


def changed_lines(diff: str) -> tuple[list[str], list[str]]:
    """The lines that a diff takes out and those that it puts in, less the blank ones."""
    lines = [line for line in diff.split("\n") if not line.startswith(("--- ", "+++ ")) and line[1:].strip()]
    removed, added = ([line[1:].strip() for line in lines if line[0] == sign] for sign in "-+")
    return removed, added
