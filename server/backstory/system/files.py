"""Reading and writing files without losing anything."""

import codecs
import contextlib
import os
import secrets
import shutil
from pathlib import Path

from backstory.system.errors import BackstoryError

Stamp = tuple[int, int, int, int]


def stamp(path: Path | str) -> Stamp | None:
    """A value that changes whenever the file does; None if it is not there."""
    try:
        status = os.stat(path)  # noqa: PTH116 - Making a Path takes longer, and hovers come here often.
    except (OSError, ValueError):
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


def decode(data: bytes, errors: str = "strict") -> str:
    """Text with "\\n" line ends, from UTF-8 or from the UTF-16 that Windows tools write."""
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    return unix_newlines(data.decode(encoding, errors))


def unix_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def write_atomically(path: Path, content: str | bytes) -> None:
    """Afterwards the file is wholly old or wholly new, whenever the process dies."""
    temporary = path.with_name(f".{secrets.token_hex(6)}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with temporary.open("xb") as file:
            file.write(content.encode(errors="replace") if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, temporary)
        temporary.replace(path)
    except OSError as error:
        raise BackstoryError(
            f"Cannot write {path}: {error.strerror}. Nothing was changed; check its permissions and the free space."
        ) from error
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()


def is_inside(root: Path, path: Path) -> bool:
    """Whether `path` lies in the (resolved) `root` once links are followed."""
    try:
        return Path(os.path.realpath(path)).is_relative_to(root)
    except (OSError, ValueError):
        return False


def relative_path(root: Path, path: str | os.PathLike[str]) -> str:
    """The workspace's name for a path given absolutely or relative to the root. The root itself is "."."""
    full = root / os.fspath(path).replace("\\", "/")
    if not is_inside(root, full):
        raise BackstoryError(f"{path} is outside the workspace {root}. Give a path inside it, or choose another root.")
    return Path(os.path.realpath(full)).relative_to(root).as_posix()
