"""The errors that reach a user."""

import difflib
from collections.abc import Iterable


class BackstoryError(Exception):
    """Something could not be done. The message names the cause and the way out."""


class Cancelled(BackstoryError):
    def __init__(self, message: str = "Cancelled.") -> None:
        super().__init__(message)


def suggestion(wanted: str, known: Iterable[str], *, exactly: bool = False) -> str:
    """Return " Did you mean X?" for the nearest known name, or nothing where none is near.

    Names that end in the wanted one come first, and with `exactly` no others count.
    """
    names = sorted(set(known))
    endings = (f".{wanted}", f"/{wanted}", f"::{wanted}")
    near = [name for name in names if name.endswith(endings)]
    near = near if near or exactly else difflib.get_close_matches(wanted, names, n=1)
    return f" Did you mean {' or '.join(near[:3])}?" if near else ""
