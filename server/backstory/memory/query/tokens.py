"""The words of a query, and errors that point at them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from backstory.system.errors import BackstoryError

NUMBER = r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]{1,4})?"

_TOKEN = re.compile(
    r"""(?P<TEXT>'(?:[^']|'')*+')|(?P<QUOTED>"(?:[^"]|"")*+")|(?P<NAME>`(?:[^`]|``)*+`)"""
    rf"|(?P<NUMBER>(?>{NUMBER})(?![\w./:-]))|(?P<WORD>\w[\w./:-]*)|(?P<SIGN><=|>=|<>|!=|==|[=<>(),*])|(?P<stray>\S)"
)
_STRAYS = {
    "'\"`": "this quote is never closed. Write a quote inside text twice, as in 'it''s'.",
    "‘’“”": "this is a typographic quote. Use a straight one, as in 'text'.",
    "&|!": "write AND, OR and NOT as words.",
    "%": "put a pattern in quotes, as in LIKE '%pool%'.",
}
_SHOWN = 60


class Kind(Enum):
    TEXT = auto()
    QUOTED = auto()
    """In double quotes: a field's name where one is due, else text."""
    NAME = auto()
    NUMBER = auto()
    WORD = auto()
    SIGN = auto()
    END = auto()


@dataclass(frozen=True)
class Clause:
    """What the user wrote for one option."""

    option: str
    text: str

    def error(self, offset: int, message: str) -> BackstoryError:
        from rich.cells import cell_len

        line = "".join(letter if letter.isprintable() else " " for letter in self.text)
        before = "..." * (offset > _SHOWN) + line[max(0, offset - _SHOWN) : offset]
        after = line[offset : offset + _SHOWN] + "..." * (len(line) > offset + _SHOWN)
        return BackstoryError(
            f"In {self.option}, at column {offset + 1}: {message}\n  {before}{after}\n  {' ' * cell_len(before)}^"
        )


@dataclass(frozen=True)
class Token:
    kind: Kind
    text: str
    """Without its quotes."""
    offset: int
    clause: Clause

    def error(self, message: str) -> BackstoryError:
        return self.clause.error(self.offset, message)

    def means(self, *keywords: str) -> bool:
        return self.kind in (Kind.WORD, Kind.SIGN) and self.text.upper() in keywords


class Tokens:
    def __init__(self, clause: Clause) -> None:
        self._rest = _scan(clause)
        self.next = next(self._rest)

    def take(self) -> Token:
        token, self.next = self.next, next(self._rest, self.next)
        return token

    def accept(self, *keywords: str) -> Token | None:
        return self.take() if self.next.means(*keywords) else None

    def expect(self, keyword: str, wanted: str = "") -> None:
        if not self.accept(keyword):
            raise self.unexpected(wanted or keyword)

    def expect_end(self, wanted: str) -> None:
        if self.next.kind is not Kind.END:
            raise self.unexpected(wanted)

    def unexpected(self, wanted: str) -> BackstoryError:
        found = "it ends here" if self.next.kind is Kind.END else f"found {self.next.text[:_SHOWN]!r}"
        return self.next.error(f"expected {wanted}, but {found}.")


def _scan(clause: Clause) -> Iterator[Token]:
    for found in _TOKEN.finditer(clause.text):
        text = found[0]
        if found["stray"]:
            advice = next((advice for signs, advice in _STRAYS.items() if text in signs), None)
            raise clause.error(found.start(), advice or f"{text!r} means nothing here. Put text in single quotes.")
        kind = Kind[str(found.lastgroup)]
        if kind in (Kind.TEXT, Kind.QUOTED, Kind.NAME):
            text = text[1:-1].replace(text[0] * 2, text[0])
        yield Token(kind, text, found.start(), clause)
    yield Token(Kind.END, "", len(clause.text.rstrip()), clause)
