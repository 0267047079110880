"""What an export did."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Exported:
    path: str
    memories: int
    places: int
    """The files, folders and symbols that the memories are anchored to."""
    drafts_left_out: int
    problems: tuple[str, ...]
    """Memory files that could not be read, and so are not on the page."""
