"""Which files are unsaved in any editor, since the process that applies a patch may not be that editor's."""

import os

import psutil

from backstory.inquiry.sources import Sources
from backstory.upkeep.ledger import of_worktree


def announce_unsaved(sources: Sources) -> None:
    ledger = of_worktree(sources.folders, "unsaved", list)
    known, own, paths = ledger.read(), str(os.getpid()), sorted(sources.code.unsaved())
    if paths != known.get(own, []):
        ledger.update({**{pid: None for pid in known if not _is_alive(pid)}, own: paths or None})


def unsaved_anywhere(sources: Sources) -> set[str]:
    known = of_worktree(sources.folders, "unsaved", list).read()
    others = (paths for pid, paths in known.items() if _is_alive(pid) and int(pid) != os.getpid())
    return {*sources.code.unsaved(), *(str(path) for paths in others for path in paths)}


def _is_alive(pid: str) -> bool:
    return pid.isdecimal() and len(pid) < 10 and psutil.pid_exists(int(pid))
