"""Where the user's own data about a project lives, outside the workspace."""

import contextlib
import hashlib
import os
import re
from functools import cached_property
from pathlib import Path

import platformdirs

from backstory.system.errors import BackstoryError
from backstory.system.files import inode_number, inode_of, stamp
from backstory.system.git import Git
from backstory.system.stored import Stored

_APP = "backstory"


def config_folder() -> Path:
    return _folder("XDG_CONFIG_HOME", platformdirs.user_config_path(_APP, appauthor=False))


def cache_folder() -> Path:
    return _folder("XDG_CACHE_HOME", platformdirs.user_cache_path(_APP, appauthor=False))


def state_folder() -> Path:
    return _folder("XDG_STATE_HOME", platformdirs.user_state_path(_APP, appauthor=False))


def _folder(variable: str, default: Path) -> Path:
    """XDG variables count on every system, which platformdirs does not grant on Windows."""
    chosen = Path(os.environ.get(variable, ""))
    return chosen / _APP if chosen.is_absolute() else default


class Folders:
    """One project's folders. A project is a repository with all its worktrees, wherever it is moved to."""

    def __init__(self, git: Git) -> None:
        self._git = git

    @cached_property
    def index(self) -> Path:
        """The search index of this working tree."""
        return cache_folder() / "index" / _label(self._git.root.name, str(self._git.root))

    @cached_property
    def rows(self) -> Path:
        """The index's rows by content, which worktrees share."""
        return cache_folder() / "rows" / self.state.name

    @cached_property
    def history(self) -> Path:
        """Mined history. It is keyed by content, so worktrees share it."""
        return cache_folder() / "history" / self.state.name

    @cached_property
    def state(self) -> Path:
        """Drafts, reports and counts of use."""
        common = self._git.folder(common=True)
        home = (common.parent if common.name == ".git" else common) if common else self._git.root
        place = home / self._git.prefix
        projects = state_folder() / "projects"
        known: dict[Path, dict[str, str]] = {}
        with contextlib.suppress(OSError):
            known = {folder: _identity(folder).read() or {} for folder in sorted(projects.iterdir())}
        for folder, identity in known.items():
            if identity.get("place") == str(place):
                with contextlib.suppress(BackstoryError, OSError):
                    if identity["inode"] != (inode := inode_of(home)):  # Else a later rename would not be followed.
                        _identity(folder).write(identity | {"inode": inode})
                return folder
        first = (self._git.text("rev-list", "--max-parents=0", "HEAD") or "")[-40:]
        now = {"place": str(place), "first_commit": first, "inode": inode_of(home), "prefix": self._git.prefix}
        moved = (folder for folder, identity in known.items() if identity and _has_moved(identity, now))
        folder = next(moved, None) or projects / _label(place.name, f"{place}\0{inode_number(now['inode'])}")
        with contextlib.suppress(BackstoryError):  # Reading needs no state, and the next start comes to the same name.
            _identity(folder).write(now)
        return folder


def _has_moved(old: dict[str, str], new: dict[str, str]) -> bool:
    """A renamed folder keeps its inode. Numbers are reused, so the first commit must agree too, or else the device."""
    return (
        old["prefix"] == new["prefix"]
        and inode_number(old["inode"]) == inode_number(new["inode"])
        and (old["first_commit"] == new["first_commit"] if old["first_commit"] else old["inode"] == new["inode"])
        and stamp(old["place"]) is None
    )


def _identity(folder: Path) -> Stored[dict[str, str]]:
    keys = ("place", "first_commit", "inode", "prefix")
    return Stored(folder / "project.json", lambda data: {key: str(data[key]) for key in keys})


def _label(name: str, key: str) -> str:
    readable = re.sub(r"[^\w.-]+", "-", name)[:40]
    return f"{readable}-{hashlib.sha256(os.fsencode(key)).hexdigest()[:12]}"
