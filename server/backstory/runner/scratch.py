"""A copy of the workspace in which code may be changed. Git is only read."""

import contextlib
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from filelock import FileLock, Timeout

from backstory.code.files import list_files
from backstory.code.module import is_python
from backstory.system.errors import BackstoryError
from backstory.system.files import is_inside
from backstory.system.git import Git
from backstory.system.jobs import Job

_PREFIX = "backstory-scratch-"
# Links would be cheaper than copies, but a test that writes through one would change the user's file.
_DATA_BYTES = 200_000_000
_NOT_YET_LOCKED_SECONDS = 60


class Scratch:
    """`tree` is the copy. `folder` holds it, the probe's files and the tests' temporary files."""

    def __init__(self, git: Git, job: Job) -> None:
        remove_stale()
        self.root = git.root
        self.folder = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
        self.tree = self.folder / "copy" / (self.root.name or "root")
        self.left_out: list[str] = []
        """The largest data files, where there is too much to copy."""
        self._lock = FileLock(self.folder / "lock", thread_local=False)
        self._lock.acquire()
        self._clock = int(time.time())
        with contextlib.ExitStack() as undo:
            undo.callback(self.close)
            try:
                self._fill(git, job)
            except OSError as error:
                raise BackstoryError(
                    f"Cannot copy the project to {self.folder.parent}: {error.strerror}. Free space, or set TMPDIR."
                ) from error
            undo.pop_all()

    def close(self) -> None:
        self._lock.release()
        _remove(self.folder)

    def read(self, path: str) -> bytes | None:
        file = self.tree / path
        with contextlib.suppress(OSError, ValueError):
            return file.read_bytes() if is_inside(self.tree, file) else None
        return None

    @contextlib.contextmanager
    def changed(self, files: Mapping[str, bytes | None]) -> Iterator[None]:
        """For a while, these files have other content. None stands for no file."""
        before = {path: self.read(path) for path in files}
        try:
            self._write(files)
            yield
        finally:
            self._write(before)

    def _write(self, files: Mapping[str, bytes | None]) -> None:
        # Python trusts its bytecode while size and whole second agree, so no two versions may share a second.
        self._clock -= 2
        for path, content in files.items():
            file = self.tree / path
            if not is_inside(self.tree, file) or file.is_symlink():
                continue
            # An old commit may have a file where there is now a folder, or the reverse.
            with contextlib.suppress(IsADirectoryError, NotADirectoryError, FileExistsError, PermissionError):
                if content is None:
                    file.unlink(missing_ok=True)
                else:
                    file.parent.mkdir(parents=True, exist_ok=True)
                    file.write_bytes(content)
                    os.utime(file, (self._clock, self._clock))

    def _fill(self, git: Git, job: Job) -> None:
        (self.folder / "tmp").mkdir()
        self.tree.mkdir(parents=True)
        found = {}
        for path in _wanted(git):
            with contextlib.suppress(OSError):
                found[path] = (self.root / path).lstat()
        room = _DATA_BYTES
        for folder in {path.rpartition("/")[0] for path in found}:
            (self.tree / folder).mkdir(parents=True, exist_ok=True)
        for path, status in sorted(found.items(), key=lambda entry: entry[1].st_size):
            job.check()
            if stat.S_ISLNK(status.st_mode):
                self._link(path)
            elif status.st_size > room and not is_python(path) and not path.endswith((".so", ".pyd")):
                self.left_out.append(path)
            elif stat.S_ISREG(status.st_mode):
                room -= status.st_size
                with contextlib.suppress(FileNotFoundError, PermissionError):
                    shutil.copyfile(self.root / path, self.tree / path)
                    (self.tree / path).chmod(stat.S_IMODE(status.st_mode) | stat.S_IWUSR)

    def _link(self, path: str) -> None:
        target = Path(os.path.realpath(self.root / path))
        inside = self.tree / target.relative_to(self.root) if target.is_relative_to(self.root) else target
        with contextlib.suppress(OSError):  # Windows lets few users make links.
            (self.tree / path).symlink_to(inside, target_is_directory=target.is_dir())


def remove_stale() -> None:
    """A killed process leaves its copy behind, but not its lock."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError, Timeout):
            is_new = time.time() - folder.stat().st_mtime < _NOT_YET_LOCKED_SECONDS
            if folder.is_symlink() or (is_new and not (folder / "copy").exists()):
                continue
            with FileLock(folder / "lock", timeout=0):
                pass
            _remove(folder)


def _wanted(git: Git) -> set[str]:
    """What git does not ignore, and what a build leaves beside it: `_version.py`, extensions, metadata, links."""
    paths = set(list_files(git))
    holders = {path[: path.rfind("/") + 1] for path in paths}
    for folder in {"", *(one[: end + 1] for one in holders for end, mark in enumerate(one) if mark == "/")}:
        with contextlib.suppress(OSError), os.scandir(git.root / folder) as entries:
            for entry in entries:
                path = folder + entry.name
                if not entry.is_dir(follow_symlinks=False):
                    paths.update([] if entry.name == ".git" else [path])
                elif entry.name.endswith((".egg-info", ".dist-info")):
                    paths.update(f"{path}/{file.name}" for file in Path(entry).iterdir() if file.is_file())
    listed = git.text("config", "--file", ".gitmodules", "--get-regexp", r"\.path$") or ""
    for module in (line.partition(".path ")[2] for line in listed.splitlines()):
        inner = (git.root / module).resolve()
        if inner != git.root and is_inside(git.root, inner) and (inner / ".git").exists():
            paths.update(f"{inner.relative_to(git.root).as_posix()}/{path}" for path in _wanted(Git(inner)))
    return paths


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():  # Tests leave read-only files.
        for parent, folders, files in os.walk(folder):
            for path in (Path(parent, name) for name in (*folders, *files)):
                with contextlib.suppress(OSError):
                    if not path.is_symlink():
                        path.chmod(stat.S_IRWXU)
        shutil.rmtree(folder, ignore_errors=True)
