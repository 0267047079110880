"""The one facade behind every door, and the Python API. Names that start with "_" are for Backstory's own doors."""

from backstory.workspace.remembering import Remembering
from backstory.workspace.tending import Tending


class Workspace(Remembering, Tending):
    """One project. Each method sees the disk as it is when called, and raises BackstoryError on bad input.

    A place is written `PATH`, `PATH::SYMBOL` or `PATH:LINE`, relative to the root.
    """
