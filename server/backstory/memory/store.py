"""The memory files of a workspace: finding, reading and changing them."""

import codecs
import contextlib
import os
import threading
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path

from filelock import FileLock

from backstory.code.codebase import Codebase
from backstory.memory.decisions.records import Records
from backstory.memory.front_matter import Invalid
from backstory.memory.reading import read_memory
from backstory.memory.record import FOLDER, Home, Memory, Problem
from backstory.system.errors import BackstoryError, suggestion
from backstory.system.files import Stamp, decode, is_inside, stamp, write_atomically
from backstory.system.folders import Folders

_MAX_BYTES = 1_000_000


class Store:
    """Reads answer from what the last `refresh` or write saw, and never touch the disk."""

    def __init__(self, code: Codebase, folders: Folders) -> None:
        self._root = code.root
        self._folders = folders
        self.records = Records(code)
        self._files: dict[Path, tuple[Stamp | None, Memory | Problem]] = {}
        self._memories: dict[str, Memory] = {}
        self._problems: tuple[Problem, ...] = ()
        self._lock = threading.RLock()

    def all(self) -> list[Memory]:
        return list(self._memories.values())

    def get(self, id: str) -> Memory | None:
        return self._memories.get(id)

    def find(self, written: str) -> Memory:
        """The memory that a user means by an id, or by a part of one that fits no other."""
        if exact := self.get(written):
            return exact
        partial = [memory for memory in self.all() if written and written in memory.id]
        if len(partial) == 1:
            return partial[0]
        if partial:
            raise BackstoryError(f"{written} fits {', '.join(memory.id for memory in partial[:5])}. Give more of it.")
        if broken := next((problem for problem in self._problems if Path(problem.file).stem == written), None):
            raise BackstoryError(f"That memory's file is broken, so it is left alone: {broken}")
        raise BackstoryError(f"There is no memory {written}.{suggestion(written, self._memories)}")

    def problems(self) -> tuple[Problem, ...]:
        """Files that could not be read, and ids that are used twice."""
        return self._problems

    def label(self, file: Path) -> str:
        """Relative to the root where the file is in the workspace; else absolute."""
        return file.relative_to(self._root).as_posix() if file.is_relative_to(self._root) else str(file)

    def refresh(self) -> None:
        with self._lock:
            seen = {}
            for home in (Home.PROJECT, Home.DRAFT):
                for folder, names in _markdown_files(self._folder(home)):
                    is_safe = home is Home.DRAFT or is_inside(self._root, folder)
                    for file in map(folder.joinpath, names):
                        now, known = stamp(file), self._files.get(file)
                        seen[file] = known if known and known[0] == now else (now, self._read(file, home, is_safe))
            self._files = seen
            self.records.refresh()
            self._publish()

    def _publish(self) -> None:
        memories = {memory.id: memory for memory in self.records.memories.values()}
        problems = []
        for _, entry in self._files.values():
            if isinstance(entry, Problem):
                problems.append(entry)
            elif (first := memories.setdefault(entry.id, entry)) is not entry and not _is_one_finding(first, entry):
                message = f"the id {entry.id} is also that of {self.label(first.file)}; give one of them another"
                problems.append(Problem(self.label(entry.file), 1, message))
        self._memories, self._problems = memories, tuple(problems)

    def _read(self, file: Path, home: Home, is_folder_safe: bool) -> Memory | Problem:
        try:
            may_lead_out = home is Home.PROJECT and (not is_folder_safe or file.is_symlink())
            if may_lead_out and not is_inside(self._root, file):
                raise Invalid(1, "it is a link to outside the workspace; replace it with a file")
            if file.stat().st_size > _MAX_BYTES:
                raise Invalid(1, "it is larger than 1 MB; move it out of the memory folder")
            return read_memory(decode(file.read_bytes()), file, home)
        except Invalid as error:
            return Problem(self.label(file), error.line, str(error))
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            return Problem(self.label(file), line, "it is not UTF-8; save it as UTF-8")
        except OSError as error:
            return Problem(self.label(file), 1, f"it cannot be read: {error.strerror}")

    def _folder(self, home: Home) -> Path:
        return self._folders.state / "drafts" if home is Home.DRAFT else self._root / FOLDER

    @cached_property
    def _file_lock(self) -> FileLock:
        return FileLock(self._folders.state / "memory.lock")

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """Keep other writers out, in any process, and start from what is on the disk."""
        with self._lock:
            is_outermost = not self._file_lock.is_locked
            with self._file_lock:
                if is_outermost:
                    self.refresh()
                yield

    def add(self, memory: Memory) -> Memory:
        """Write a new memory's file. Its id must be fit for a file name."""
        from backstory.memory.writing import new_text  # Its YAML library is slow to import, and most runs only read.

        with self.writing():
            return self._write(self._free_file(memory), memory.home, new_text(memory).encode(errors="replace"))

    def add_blank(self, memory: Memory) -> Path:
        """A file that becomes a memory once somebody writes in it."""
        from backstory.memory.writing import new_text

        file = self._free_file(memory)
        self._check_inside(file, memory.home)
        write_atomically(file, new_text(memory) + "\n")
        return file

    def _free_file(self, memory: Memory) -> Path:
        shelf = "long-term" if memory.is_long_term else f"episodic/{memory.date[:7].replace('-', '/') or 'undated'}"
        file = self._folder(memory.home) / shelf / f"{memory.id}.md"
        if os.path.lexists(file):
            raise BackstoryError(f"{self.label(file)} exists and is left alone. `backstory check` says what ails it.")
        return file

    def _check_inside(self, file: Path, home: Home) -> None:
        if home is Home.PROJECT and not is_inside(self._root, file):
            raise BackstoryError(f"{FOLDER} leads outside the workspace through a link. Make it a plain folder.")

    def change(self, id: str, change: Callable[[Memory], Memory]) -> Memory:
        """Apply a change to a memory as its file has it now. No difference means no write."""
        from backstory.memory.writing import changed_text

        with self.writing():
            old = self._writable(id)
            new = change(old)
            if new == old:
                return old
            data = old.file.read_bytes()
            try:
                text = changed_text(decode(data), old, new)
            except Invalid as error:
                raise BackstoryError(f"{self.label(old.file)} is left alone, because {error}.") from error
            if stamp(old.file) != self._files[old.file][0]:
                raise BackstoryError(f"{self.label(old.file)} was edited just now, so it is left alone. Try again.")
            mark = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
            text = text.replace("\n", "\r\n") if b"\r\n" in data else text
            return self._write(old.file, old.home, mark + text.encode(errors="replace"))

    def keep(self, id: str) -> Memory:
        """Move a draft into the project."""
        with self.writing():
            draft = self._writable(id)
            if draft.home is Home.PROJECT:
                return draft
            file = self._folder(Home.PROJECT) / draft.file.relative_to(self._folder(Home.DRAFT))
            if os.path.lexists(file):
                raise BackstoryError(f"{self.label(file)} exists and is left alone. Move it away, then try again.")
            kept = self._write(file, Home.PROJECT, draft.file.read_bytes())
            self._unlink(draft.file)
            return kept

    def delete(self, id: str) -> Memory:
        with self.writing():
            memory = self._writable(id)
            self._unlink(memory.file)
            return memory

    def _writable(self, id: str) -> Memory:
        memory = self.find(id)
        if memory.home is Home.RECORD:
            raise BackstoryError(
                f"{self.label(memory.file)} is a decision record, which Backstory only reads. Edit it."
            )
        return memory

    def _write(self, file: Path, home: Home, data: bytes) -> Memory:
        self._check_inside(file, home)
        if len(data) > _MAX_BYTES:
            raise BackstoryError("The memory was not written, because it is larger than 1 MB. Shorten it.")
        try:
            memory = read_memory(decode(data), file, home)
        except Invalid as error:
            raise BackstoryError(f"The memory was not written, because {error}.") from error
        write_atomically(file, data)
        self._files[file] = (stamp(file), memory)
        self._publish()
        return memory

    def _unlink(self, file: Path) -> None:
        try:
            file.unlink(missing_ok=True)
        except OSError as error:
            raise BackstoryError(f"Cannot delete {file}: {error.strerror}. Check the folder's permissions.") from error
        del self._files[file]
        self._publish()


def _is_one_finding(first: Memory, second: Memory) -> bool:
    """Two people's machines found the same thing, in different months or one of them as a draft."""
    return second.is_machine_written or (second.home is Home.DRAFT and first.home is Home.PROJECT)


def _markdown_files(folder: Path) -> Iterator[tuple[Path, list[str]]]:
    for parent, folders, names in os.walk(folder):
        folders.sort()
        yield Path(parent), sorted(filter(_may_be_memory, names))


def _may_be_memory(name: str) -> bool:
    return name.lower().endswith(".md") and not name.startswith(".") and name.lower() != "readme.md"
