"""Running git so that it only reads, stays offline, and ignores the user's taste in output."""

import contextlib
import os
import threading
from functools import cached_property
from pathlib import Path

from backstory.system import processes
from backstory.system.jobs import Job

_CONFIG = (
    "color.ui=never",
    "core.fsmonitor=false",
    "core.quotePath=false",
    "diff.autoRefreshIndex=false",
    "diff.relative=false",
    "i18n.logOutputEncoding=UTF-8",
    "log.follow=false",
    "log.showSignature=false",
    "protocol.allow=never",
)
_ENVIRONMENT = {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}
# A hook sets these for the repository that it runs in, relative to a folder that may not be ours.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX")


def enclosing_repository(folder: Path) -> Path | None:
    return next((parent for parent in (folder, *folder.parents) if (parent / ".git").exists()), None)


class Git:
    """Git as seen from the workspace's root. Without git or a repository, every answer is None."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._reader: processes.Process | None = None
        self._reader_lock = threading.Lock()

    def output(self, *arguments: str, stdin: bytes | None = None, job: Job | None = None) -> bytes | None:
        try:
            finished = processes.run(_argv(*arguments), cwd=self.root, env=_environment(), stdin=stdin, job=job)
        except processes.ProgramMissing:
            return None
        return finished.stdout if finished.status == 0 else None

    def text(self, *arguments: str) -> str | None:
        output = self.output(*arguments)
        return None if output is None else output.decode(errors="replace").strip()

    def paths(self, *arguments: str) -> list[str] | None:
        """The paths that a command given `-z` prints."""
        output = self.output(*arguments)
        return None if output is None else [os.fsdecode(path) for path in output.split(b"\0") if path]

    def head(self) -> str | None:
        return self.text("rev-parse", "--verify", "--quiet", "HEAD^{commit}")

    def is_shallow(self) -> bool:
        return self.text("rev-parse", "--is-shallow-repository") == "true"

    @cached_property
    def prefix(self) -> str:
        """The workspace's place in the repository: "" or "folder/"."""
        return self.text("rev-parse", "--show-prefix") or ""

    def folder(self, *, common: bool = False) -> Path | None:
        """This worktree's git folder, or the one that all worktrees share."""
        found = self.text("rev-parse", "--git-common-dir" if common else "--git-dir")
        return (self.root / found).resolve() if found else None

    def read(self, name: str) -> bytes | None:
        """A blob's bytes, by its id or as `COMMIT:./PATH`, through one long-lived process."""
        if "\n" in name or name.startswith("-"):
            return None
        with self._reader_lock:
            try:
                return self._read(name)
            except (OSError, ValueError, processes.ProgramMissing):
                self._end_reader()
                return None

    def _read(self, name: str) -> bytes | None:
        if self._reader is None:
            self._reader = processes.start(_argv("cat-file", "--batch"), cwd=self.root, env=_environment(), feed=True)
        assert self._reader.stdin
        assert self._reader.stdout
        self._reader.stdin.write(os.fsencode(name) + b"\n")
        self._reader.stdin.flush()
        header = self._reader.stdout.readline()
        if header.endswith((b" missing\n", b" ambiguous\n")):
            return None
        _, kind, size = header.split()
        content = self._reader.stdout.read(int(size) + 1)[:-1]
        return content if kind == b"blob" else None

    def _end_reader(self) -> None:
        if reader := self._reader:
            self._reader = None
            processes.end(reader)
            for pipe in (reader.stdin, reader.stdout):
                with contextlib.suppress(OSError):
                    assert pipe
                    pipe.close()

    def close(self) -> None:
        with self._reader_lock:
            self._end_reader()


def _argv(*arguments: str) -> list[str]:
    options = [word for setting in _CONFIG for word in ("-c", setting)]
    return ["git", "--no-pager", "--literal-pathspecs", *options, *arguments]


def _environment() -> dict[str, str]:
    inherited = processes.child_environment()
    return {name: value for name, value in inherited.items() if name not in _HOOK_VARIABLES} | _ENVIRONMENT
