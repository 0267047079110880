"""A document as headings and paragraphs, whatever its markup. Example code and comments are left out."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    """Where a link leads, as written."""

    address: str
    offset: int
    """Where the link starts in its block's text."""


@dataclass(frozen=True)
class Block:
    line: int
    text: str
    """Without markup, except that code stands between backticks. It keeps the lines of the file."""
    level: int = 0
    """From 1 for a heading."""
    depth: int = 0
    """Above 0 in a list, and greater the more it is nested."""
    targets: tuple[Target, ...] = ()

    @property
    def prose(self) -> str:
        return " ".join(self.text.replace("`", "").split())

    def line_at(self, offset: int) -> int:
        return self.line + self.text.count("\n", 0, offset)
