"""Backstory remembers why code is the way it is.

`Workspace` and `BackstoryError` are the Python API. Every module below this one is private.
"""

from typing import TYPE_CHECKING

from backstory.system.errors import BackstoryError

if TYPE_CHECKING:
    from backstory.workspace import Workspace

__all__ = ["BackstoryError", "Workspace"]


def __getattr__(name: str) -> object:
    # Child processes import this package too, and need little of it.
    if name == "Workspace":
        from backstory.workspace import Workspace

        return Workspace
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
