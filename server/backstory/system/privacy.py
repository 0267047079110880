"""Keeping secrets and this machine's folders out of what is shared."""

import contextlib
import re
import sys
import tempfile
from pathlib import Path

from backstory.system.folders import cache_folder, config_folder, state_folder
from backstory.system.markdown import printable
from backstory.system.redaction import redact


class Privacy:
    def __init__(self, root: Path) -> None:
        folders = {cache_folder(): "[cache]", config_folder(): "[config]", state_folder(): "[state]"}
        if sys.prefix != sys.base_prefix:
            folders[Path(sys.prefix)] = "[environment]"
        # A bare /tmp is everyone's, and a memory that names it means it.
        if (temporary := Path(tempfile.gettempdir())) != Path("/tmp"):
            folders[temporary] = "[temporary]"
        with contextlib.suppress(RuntimeError):
            folders[Path.home()] = "~"
        folders[root] = "."
        self._names = {
            spelling: name
            for folder, name in folders.items()
            if folder.is_absolute() and folder != folder.parent
            for spelling in (str(folder), repr(str(folder))[1:-1], folder.as_posix(), folder.as_uri())
        }
        longest_first = "|".join(map(re.escape, sorted(self._names, key=len, reverse=True)))
        self._folder = re.compile(rf"(?<![^\W_])(?:{longest_first})(?![\w-])")

    def shared(self, text: str) -> str:
        return self._folder.sub(lambda found: self._names[found[0]], redact(printable(text)))
