"""The one place that converts between the client's positions and ours. Lines end at CR and LF only, as in LSP."""

import re
from dataclasses import dataclass
from functools import cached_property

from lsprotocol import types

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]*\Z")
_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


@dataclass(frozen=True)
class Document:
    text: str
    encoding: str

    @cached_property
    def _lines(self) -> list[str]:
        return _LINE.findall(self.text)

    @property
    def lines(self) -> list[str]:
        return [line.rstrip("\r\n") for line in self._lines]

    def line(self, index: int) -> str:
        return self._lines[index].rstrip("\r\n") if index < len(self._lines) else ""

    def column(self, position: types.Position) -> int:
        """In characters. Past the end of the line means its end."""
        codec, width = _CODECS[self.encoding]
        before = self.line(position.line).encode(codec, "replace")[: position.character * width]
        return len(before.decode(codec, "ignore"))

    def range(self, line: int, start: int, end: int) -> types.Range:
        """Of characters on one line, which is counted from 0."""
        codec, width = _CODECS[self.encoding]
        first, last = (len(self.line(line)[:column].encode(codec, "replace")) // width for column in (start, end))
        return types.Range(types.Position(line, first), types.Position(line, last))

    def word_range(self, line: int, word: str = "") -> types.Range:
        """Of a word on a line; failing that, of the line's text."""
        text = self.line(line)
        found = re.search(rf"\b{re.escape(word)}\b", text) if word else None
        return self.range(line, *(found.span() if found else (len(text) - len(text.lstrip()), len(text))))

    def _offset(self, position: types.Position) -> int:
        return sum(map(len, self._lines[: position.line])) + self.column(position)

    def selected(self, range: types.Range) -> str:
        return self.text[self._offset(range.start) : self._offset(range.end)]

    def changed(self, change: types.TextDocumentContentChangeEvent) -> "Document":
        if not isinstance(change, types.TextDocumentContentChangePartial):
            return Document(change.text, self.encoding)
        start, end = self._offset(change.range.start), self._offset(change.range.end)
        return Document(self.text[:start] + change.text + self.text[end:], self.encoding)
