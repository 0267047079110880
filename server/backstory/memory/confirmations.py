"""How often each memory was said or confirmed again. It is private, so that it never causes a merge conflict."""

from functools import cached_property
from typing import Self

from backstory.system.folders import Folders
from backstory.system.stored import Stored


class Confirmations:
    def __init__(self, folders: Folders) -> None:
        self._folders = folders
        self._counts: dict[str, int] = {}

    @cached_property
    def stored(self) -> Stored[dict[str, int]]:
        file = self._folders.state / "confirmations.json"
        return Stored(file, lambda data: {id: max(0, int(count)) for id, count in data["counts"].items()})

    def refresh(self) -> Self:
        self._counts = self.stored.read() or {}
        return self

    def count(self, id: str) -> int:
        return self._counts.get(id, 0)

    def add(self, id: str) -> None:
        """Call it while holding the store's lock."""
        counts = {**self.refresh()._counts, id: self.count(id) + 1}
        self.stored.write({"counts": counts})
        self._counts = counts
