"""Memory files as they were last parsed. Where there are thousands, parsing them is most of a command's time."""

import contextlib
import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from backstory.memory.locations import MemoryFolder
from backstory.memory.record import FileProblem, Memory
from backstory.system.errors import BackstoryError
from backstory.system.files import Stamp, write_atomically
from backstory.system.heap import uncollected

_NAME = "memories-2.pickle"
"""The number goes up when the same file would be parsed into something else."""
_WORTH_KEEPING = 200


class ParsedFile(NamedTuple):
    stamp: Stamp | None
    folder: MemoryFolder
    content: Memory | FileProblem
    """With paths from the root, and ids as they are written."""


class ParsedFiles:
    """A cache in the user's own folder. The keys are the files' whole paths."""

    def __init__(self, folder: Path) -> None:
        self._file = folder / _NAME
        self._kept: dict[str, ParsedFile] = {}

    def read(self) -> dict[str, ParsedFile]:
        with contextlib.suppress(Exception), uncollected():  # Damage to a pickle can raise anything.
            self._kept = dict(pickle.loads(self._file.read_bytes()))
        return dict(self._kept)

    def keep(self, files: Mapping[str, ParsedFile]) -> None:
        """It writes when much is new, and when a file is gone, whose text must not stay behind."""
        new = sum(file is not self._kept.get(name) for name, file in files.items())
        if new >= _WORTH_KEEPING or not self._kept.keys() <= files.keys():
            self._kept = {name: file for name, file in files.items() if isinstance(file.content, Memory)}
            with contextlib.suppress(BackstoryError):
                write_atomically(self._file, pickle.dumps(self._kept))
