"""The only code that changes the user's source: all of a patch's files or none, with a backup.

`state` is the project's state folder. A backup is a folder in it with the old and new bytes of each file and a journal.
The journal is written before the first file, so that `recover` can take back what a killed process left half done.
"""

import ast
import contextlib
import json
import shutil
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from filelock import FileLock

from backstory.code.module import Module, is_python
from backstory.runner.patches import Patch, Text, read_base
from backstory.system.errors import BackstoryError
from backstory.system.files import is_inside, write_atomically

_BACKUPS_KEPT = 20


class _Stage(StrEnum):
    CHANGING = "changing"
    APPLIED = "applied"


@dataclass(frozen=True)
class Applied:
    summary: str
    paths: tuple[str, ...]
    backup: str


def apply(root: Path, state: Path, patch: Patch, write: Callable[[], bool] | None = None) -> Applied:
    """Get consent first. An editor passes `write`, which makes the workspace edit and says whether it was taken."""
    with _locked(state):
        _recover(root, state)
        files = [_old_and_new(root, patch, index) for index in range(len(patch.bases))]
        folder = state / "backups" / f"{time.time_ns():020}"
        applied = Applied(patch.summary, tuple(base.path for base in patch.bases), str(folder))
        for index, (old, new) in enumerate(files):
            write_atomically(folder / f"{index}.old", old)
            write_atomically(folder / f"{index}.new", new)
        write_atomically(folder / "patch.diff", patch.as_bytes())
        _note(root, applied, _Stage.CHANGING)
        try:
            if write is None:
                for path, (_, new) in zip(applied.paths, files, strict=True):
                    write_atomically((root / path).resolve(), new)
            elif not write():
                raise BackstoryError("The editor did not take the edit, so nothing was changed.")
            _note(root, applied, _Stage.APPLIED)
        finally:
            _recover(root, state)
        for earlier in sorted(folder.parent.iterdir())[:-_BACKUPS_KEPT]:
            shutil.rmtree(earlier, ignore_errors=True)
        return applied


def undo(root: Path, state: Path) -> Applied:
    """Take back the last patch that was applied in this workspace."""
    with _locked(state):
        _recover(root, state)
        applied = next(_journals(root, state, _Stage.APPLIED), None)
        if applied is None:
            raise BackstoryError("No patch has been applied in this workspace, so there is nothing to undo.")
        for file, old, new in _versions(root, applied):
            if not is_inside(root, file) or _bytes(file) not in (old, new):
                raise BackstoryError(
                    f"{file.relative_to(root).as_posix()} was edited after the patch, so nothing was undone. "
                    f"Take the patch back by hand: it and the old files are in {applied.backup}."
                )
        is_on_disk = any(_bytes(file) == new for file, _, new in _versions(root, applied))
        _note(root, applied, _Stage.CHANGING)
        _recover(root, state)
        if not is_on_disk:
            raise BackstoryError(
                f"{applied.paths[0]} is already as it was before the patch. If it is unsaved in an editor, undo there."
            )
        return applied


def recover(root: Path, state: Path) -> tuple[Applied, ...]:
    """Take back the patches that a kill interrupted, and return them. Cheap enough for every start."""
    if next(_journals(root, state, _Stage.CHANGING), None) is None:
        return ()
    with _locked(state):
        return _recover(root, state)


def has_valid_syntax(path: str, old: str, new: str) -> bool:
    if not is_python(path) or _parses(new):
        return True
    # The project's Python may be newer than ours, and then only the grammar can tell.
    return not _parses(old) and Module(path, new).is_whole


def _parses(text: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(ast.parse(text), "patch", "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError):
        return False
    return True


def _old_and_new(root: Path, patch: Patch, index: int) -> tuple[bytes, bytes]:
    base = patch.bases[index]
    data = read_base(root, base)
    old = Text.of(data)
    new = old.edited(edit for edit in patch.edits if edit.path == base.path) if old else None
    if not old or not new or not has_valid_syntax(base.path, "".join(old.lines), "".join(new.lines)):
        raise BackstoryError(f"The patch would leave a syntax error in {base.path}, so it was not applied.")
    return data, new.as_bytes()


def _recover(root: Path, state: Path) -> tuple[Applied, ...]:
    interrupted = tuple(_journals(root, state, _Stage.CHANGING))
    for applied in interrupted:
        for file, old, new in _versions(root, applied):
            if (
                is_inside(root, file) and _bytes(file) == new
            ):  # Anything else is the old file, or the user's later work.
                write_atomically(file.resolve(), old)
        (Path(applied.backup) / "journal.json").unlink()
    return interrupted


def _versions(root: Path, applied: Applied) -> Iterator[tuple[Path, bytes, bytes]]:
    for index, path in enumerate(applied.paths):
        old, new = (_bytes(Path(applied.backup) / f"{index}.{which}") for which in ("old", "new"))
        if old is None or new is None:
            raise BackstoryError(f"The backup of {path} is damaged. Delete {applied.backup}, and restore it from git.")
        yield root / path, old, new


def _note(root: Path, applied: Applied, stage: _Stage) -> None:
    journal = {"root": str(root), "stage": stage, "summary": applied.summary, "paths": applied.paths}
    write_atomically(Path(applied.backup) / "journal.json", json.dumps(journal))


def _journals(root: Path, state: Path, stage: _Stage) -> Iterator[Applied]:
    """The newest first. Worktrees share a state folder, so each journal names its own."""
    for file in sorted(state.glob("backups/*/journal.json"), reverse=True):
        with contextlib.suppress(OSError, ValueError):
            match json.loads(file.read_bytes()):
                case {"root": place, "stage": found, "summary": summary, "paths": paths}:
                    if (place, found) == (str(root), stage):
                        yield Applied(summary, tuple(paths), str(file.parent))


def _bytes(file: Path) -> bytes | None:
    with contextlib.suppress(OSError):
        return file.read_bytes()
    return None


def _locked(state: Path) -> FileLock:
    return FileLock(state / "backups.lock")
