"""Files, from their URIs as each editor spells them."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

_FILE_URI = re.compile(r"file:(?://(?P<host>[^/]*))?(?P<path>/[^?#]*)", re.IGNORECASE)


def file_of(uri: str) -> Path | None:
    """With its links followed. None for a buffer that is no file on this machine."""
    path = path_of(uri, is_windows=os.name == "nt")
    return Path(os.path.realpath(path)) if path else None


def path_of(uri: str, *, is_windows: bool) -> str | None:
    """VS Code writes `file:///c%3A/x` and `file://host/share`, Neovim `file:///C:/x` and `file:////host/share`."""
    if not (found := _FILE_URI.match(uri)):
        return None
    host, path = unquote(found["host"] or ""), unquote(found["path"], errors="surrogateescape")
    if "\0" in host + path:
        return None
    if not is_windows:
        return path if host.lower() in ("", "localhost") else None
    if re.fullmatch("[a-zA-Z]:", host):
        return host + path
    if re.match("/[a-zA-Z]:", path):
        return path[1:]
    return f"//{host}{path}" if host else path
