"""Where a memory file's front matter names code and other memories. It reads half-typed text, as YAML cannot."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from lsprotocol import types

from backstory.lsp.positions import Document
from backstory.memory.record import LINK_KINDS

_KEY = re.compile(r"([\w-]+):(?!:)")
_ITEM = re.compile(r"(?:^|(?<=[,\[{]))[^,\[\]{}]*")
_VALUE = re.compile(r"""\s*(?:-\s+)?(?:at:\s+)?["']?(.*?)["']?\s*""")
_OTHER_KEY = re.compile(r"[\w-]+:(\s|$)|-$")
_COMMENT = re.compile(r"(?:^|(?<=\s))#.*")
_LOOKALIKES = re.compile(r"lookalikes:\s*\[[^\]]*\]?")


@dataclass(frozen=True)
class Mention:
    """An anchor or an id; with no text, a spot where one can be typed. Lines and columns count from 0."""

    is_anchor: bool
    text: str
    line: int
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    def range(self, document: Document) -> types.Range:
        return document.range(self.line, self.start, self.end)


def mentions(document: Document) -> Iterator[Mention]:
    key = ""
    for number, line in _front_matter(document):
        if found := _KEY.match(line):
            key = found[1].lower()
            line = " " * found.end() + line[found.end() :]
            if len(line) == found.end():  # A value needs a space after the colon.
                continue
        if key == "anchors" or key in LINK_KINDS:
            line = _LOOKALIKES.sub(lambda names: "}" * len(names[0]), _COMMENT.sub("", line))
            for item in _ITEM.finditer(line):
                value = _VALUE.fullmatch(item[0])
                if value and not _OTHER_KEY.match(value[1]):
                    yield Mention(key == "anchors", value[1], number, item.start() + value.start(1))


def mention_at(document: Document, position: types.Position) -> Mention | None:
    column = document.column(position)
    here = (each for each in mentions(document) if each.line == position.line)
    return next((each for each in here if each.start <= column <= each.end), None)


def _front_matter(document: Document) -> Iterator[tuple[int, str]]:
    lines = enumerate(document.lines)
    if next((line for _, line in lines if line.strip("\ufeff \t")), "").strip("\ufeff \t") == "---":
        for number, line in lines:
            if line.rstrip() in ("---", "..."):
                return
            yield number, line
