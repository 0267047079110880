"""How often each memory was said or confirmed again. It is private, so that it never causes a merge conflict."""

import json
from functools import cached_property
from pathlib import Path

from backstory.system.files import write_atomically
from backstory.system.folders import Folders


class Confirmations:
    def __init__(self, folders: Folders) -> None:
        self._folders = folders
        self._counts: dict[str, int] = {}

    @cached_property
    def _file(self) -> Path:
        return self._folders.state / "confirmations.json"

    def refresh(self) -> None:
        try:
            self._counts = {str(id): int(count) for id, count in json.loads(self._file.read_bytes())["counts"].items()}
        except (OSError, ValueError, TypeError, KeyError, AttributeError):
            self._counts = {}

    def count(self, id: str) -> int:
        return self._counts.get(id, 0)

    def add(self, id: str) -> None:
        """Call it while holding the store's lock."""
        self.refresh()
        self._counts[id] = self.count(id) + 1
        write_atomically(self._file, json.dumps({"format": 1, "counts": self._counts}))
