"""The workspace's files, arranged for following imports."""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable

from backstory.code.language import Sources
from backstory.code.module import Module
from backstory.code.symbols import folders_above

_MOST_FILES_PARSED = 12
"""To settle one name. A name that more files define is no sure thing anyway."""


class Layout:
    def __init__(self, files: Collection[str], sources: Sources) -> None:
        self.files = frozenset(files)
        self.module = sources.module
        self.text = sources.text_if_any
        self._defined = sources.defined_in
        self._by_folder: dict[str, list[str]] = defaultdict(list)
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for path in files:
            folder, _, name = path.rpartition("/")
            self._by_folder[folder].append(path)
            self._by_name[name].append(path)

    def within(self, folder: str, suffix: str) -> list[str]:
        return [path for path in self._by_folder.get("" if folder == "." else folder, ()) if path.endswith(suffix)]

    def below(self, folder: str, suffix: str) -> list[str]:
        folders = (each for each in self._by_folder if not folder or f"{each}/".startswith(f"{folder}/"))
        return [path for each in folders for path in self.within(each, suffix)]

    def named(self, name: str) -> list[str]:
        return self._by_name.get(name, [])

    def first(self, candidates: Iterable[str]) -> str | None:
        return next((path for path in map(posixpath.normpath, candidates) if path in self.files), None)

    def nearest(self, path: str, *names: str) -> str | None:
        """The closest file of such a name in the folders above a path."""
        return self.first(posixpath.join(folder, name) for folder in folders_above(path) for name in names)

    def defining(self, paths: Iterable[str], name: str) -> list[Module]:
        """Those of the files whose text suggests that they define a name."""
        likely = [path for path in paths if name in self._defined(path)]
        return [module for path in likely if len(likely) <= _MOST_FILES_PARSED and (module := self.module(path))]
