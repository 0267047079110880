"""The memory files of a workspace: finding, reading and changing them."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path

from backstory.code.codebase import Codebase
from backstory.memory.decisions.records import Records
from backstory.memory.front_matter import Invalid
from backstory.memory.journal import Journal
from backstory.memory.reading import read_memory
from backstory.memory.record import FOLDER, Home, Memory, Problem
from backstory.system.errors import BackstoryError, suggestion
from backstory.system.files import Change, Stamp, decode, edited_meanwhile, encode_like, read_if_there, stamp
from backstory.system.folders import Folders
from backstory.system.stored import locked

_MAX_BYTES = 1_000_000
_LONG_TERM, _EPISODIC = "long-term", "episodic"
_LINKED = "it is a link, and could lead outside the workspace; replace it with the file or folder itself"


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
        self._is_writing = False
        self._pending: dict[Path, Change] | None = None
        """The changes so far, inside `together`."""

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
            if self._pending is not None:  # The disk does not have those changes yet.
                return
            if not self._is_writing and self.journal.is_open:
                # A busy lock means that the writer lives. What cannot be finished now must not stop reading.
                with contextlib.suppress(BackstoryError), locked(self._lock_file, patience=0):
                    self.journal.finish(self._is_ours)
            seen: dict[Path, tuple[Stamp | None, Memory | Problem]] = {}
            for home in (Home.PROJECT, Home.DRAFT):
                folder = self._folder(home)
                if not self._is_ours(folder):
                    seen[folder] = None, Problem(FOLDER, 1, _LINKED)
                    continue
                for file in _markdown_files(folder):
                    now, known = stamp(file), self._files.get(file)
                    seen[file] = known if known and now and known[0] == now else (now, self._read(file, home))
            self._files = seen
            self.records.refresh()
            self._publish()

    def _publish(self) -> None:
        memories = {memory.id: memory for memory in self.records.memories.values()}
        problems = list(self.records.problems)
        for _, entry in self._files.values():
            if isinstance(entry, Problem):
                problems.append(entry)
            elif (first := memories.setdefault(entry.id, entry)) is not entry and not _is_one_finding(first, entry):
                message = f"the id {entry.id} is also that of {self.label(first.file)}; give one of them another"
                problems.append(Problem(self.label(entry.file), 1, message))
        self._memories, self._problems = memories, tuple(problems)

    def _read(self, file: Path, home: Home) -> Memory | Problem:
        try:
            if home is Home.PROJECT and file.is_symlink():
                raise Invalid(1, _LINKED)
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

    def _is_ours(self, path: Path) -> bool:
        """A cloned repository's link could lead to any file of the user's, also to an ignored one beside it."""
        if path.is_relative_to(self._folder(Home.PROJECT)):
            return Path(os.path.realpath(path)) == path
        return path.is_relative_to(self._folder(Home.DRAFT))

    @property
    def _lock_file(self) -> Path:
        return self._folders.state / "memory.lock"

    @cached_property
    def journal(self) -> Journal:
        return Journal(self._folders.state / "journals" / f"{self._folders.index.name}.json")

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """Keep other writers out, in any process, and start from what is on the disk."""
        with self._lock:
            if self._is_writing:
                yield
                return
            with locked(self._lock_file):
                self._is_writing = True
                try:
                    self.journal.finish(self._is_ours)
                    self.refresh()
                    yield
                finally:
                    self._is_writing = False

    @contextlib.contextmanager
    def together(self) -> Iterator[None]:
        """Like `writing`, and the changes made inside reach the disk at the end: all of them or none."""
        with self.writing():
            if self._pending is not None:
                yield
                return
            self._pending = pending = dict[Path, Change]()
            try:
                yield
                if changes := [change for change in pending.values() if change.old != change.new]:
                    # Deletions come last, so that at no moment is a memory in no file.
                    self.journal.commit(sorted(changes, key=lambda change: change.new is None))
            except BaseException:
                self._pending = None
                self.refresh()
                raise
            finally:
                self._pending = None

    def add(self, memory: Memory) -> Memory:
        """Write a new memory's file. Its id must be fit for a file name."""
        from backstory.memory.writing import new_text  # Its YAML library is slow to import, and most runs only read.

        with self.together():
            file = self._shelf(memory) / f"{memory.id}.md"
            return self._write(Change(file, None, new_text(memory).encode(errors="replace")), memory.home)

    def add_blank(self, memory: Memory) -> Path:
        """A file that becomes a memory once somebody writes in it."""
        from backstory.memory.writing import new_text

        with self.together():
            file = self._shelf(memory) / f"{memory.id}.md"
            self._stage(Change(file, None, f"{new_text(memory)}\n".encode(errors="replace")))
            return file

    def _shelf(self, memory: Memory) -> Path:
        month = memory.date[:7].replace("-", "/") or "undated"
        return self._folder(memory.home) / (_LONG_TERM if memory.is_long_term else f"{_EPISODIC}/{month}")

    def change(self, id: str, change: Callable[[Memory], Memory]) -> Memory:
        """Apply a change to a memory as its file has it now. No difference means no write."""
        from backstory.memory.writing import changed_text

        with self.together():
            old = self._writable(id)
            new = change(old)
            if new == old:
                return old
            before = self._bytes_of(old)
            try:
                after = encode_like(before, changed_text(decode(before), old, new))
            except Invalid as error:
                raise BackstoryError(f"{self.label(old.file)} is left alone, because {error}.") from error
            # A file that somebody has put in a folder of their own stays there.
            is_shelved = old.file.relative_to(self._folder(old.home)).parts[0] in (_LONG_TERM, _EPISODIC)
            if new.is_long_term == old.is_long_term or not is_shelved or self._shelf(new) == old.file.parent:
                return self._write(Change(old.file, before, after), old.home)
            moved = self._write(Change(self._shelf(new) / old.file.name, None, after), old.home)
            self._remove(old.file, before)
            return moved

    def keep(self, id: str) -> Memory:
        """Move a draft into the project."""
        with self.together():
            draft = self._writable(id)
            if draft.home is Home.PROJECT:
                return draft
            file = self._folder(Home.PROJECT) / draft.file.relative_to(self._folder(Home.DRAFT))
            data = self._bytes_of(draft)
            kept = self._write(Change(file, None, data), Home.PROJECT)
            self._remove(draft.file, data)
            return kept

    def delete(self, id: str) -> Memory:
        with self.together():
            memory = self._writable(id)
            self._remove(memory.file, self._bytes_of(memory))
            return memory

    def _writable(self, id: str) -> Memory:
        memory = self.find(id)
        if memory.home is Home.RECORD:
            raise BackstoryError(
                f"{self.label(memory.file)} is a decision record, which Backstory only reads. Edit it."
            )
        return memory

    def _bytes_of(self, memory: Memory) -> bytes:
        """The file's bytes, if they still say what the change was worked out from."""
        staged = (self._pending or {}).get(memory.file)
        data = staged.new if staged else read_if_there(memory.file)
        with contextlib.suppress(Invalid, UnicodeDecodeError):
            if data is not None and read_memory(decode(data), memory.file, memory.home) == memory:
                return data
        self._files[memory.file] = None, memory
        raise edited_meanwhile(memory.file)

    def _write(self, change: Change, home: Home) -> Memory:
        assert change.new is not None
        if len(change.new) > _MAX_BYTES:
            raise BackstoryError("The memory was not written, because it is larger than 1 MB. Shorten it.")
        try:
            memory = read_memory(decode(change.new), change.file, home)
        except Invalid as error:
            raise BackstoryError(f"The memory was not written, because {error}.") from error
        self._stage(change)
        self._files[change.file] = None, memory  # With no stamp, the next refresh reads what the disk really has.
        self._publish()
        return memory

    def _remove(self, file: Path, data: bytes) -> None:
        self._stage(Change(file, data, None))
        del self._files[file]
        self._publish()

    def _stage(self, change: Change) -> None:
        assert self._pending is not None
        file, earlier = change.file, self._pending.get(change.file)
        if not self._is_ours(file.parent):
            raise BackstoryError(f"Nothing is written to {self.label(file.parent)}, because {_LINKED}.")
        if change.old is None and (earlier.new is not None if earlier else os.path.lexists(file)):
            raise BackstoryError(f"{self.label(file)} exists and is left alone. Mend it or move it, then try again.")
        self._pending[file] = Change(file, earlier.old if earlier else change.old, change.new)


def _is_one_finding(first: Memory, second: Memory) -> bool:
    """Two people's machines found the same thing, in different months or one of them as a draft."""
    return second.is_machine_written or (second.home is Home.DRAFT and first.home is Home.PROJECT)


def _markdown_files(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders.sort()
        yield from map(Path(parent).joinpath, sorted(filter(_may_be_memory, names)))


def _may_be_memory(name: str) -> bool:
    return name.lower().endswith(".md") and not name.startswith(".") and name.lower() != "readme.md"
