"""Keeping an open bracket within its own definition. Indentation tells where it should have been closed."""

import re
from dataclasses import dataclass

_NOT_CODE = re.compile(
    r"""//[^\n]*|/\*.*?(?:\*/|\Z)|"{3}.*?"{3}|`[^`]*`|"(?:\\.|[^"\\\n])*"|(?<![&<])'(?:\\.|[^'\\\n])*'""", re.DOTALL
)
_OUTDENTED = re.compile(r"case\b|default\b|\w+:$")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_MOST_LEFT_OPEN = 1000
"""A text with more is no half-typed code, and mending it takes quadratic time."""


@dataclass(frozen=True)
class _Open:
    closer: str
    row: int
    indent: int


def bare_code(text: str) -> str:
    """`text` without its comments, and with one quote for each string. Lines keep their numbers."""
    return _NOT_CODE.sub(lambda skipped: "\n" * skipped[0].count("\n") + ("" if skipped[0][0] == "/" else '"'), text)


def with_brackets_closed(text: str) -> str:
    """`text` without each line that leaves a bracket open, or with a closer after the block that the line begins."""
    code = bare_code(text)
    if not 0 < max(code.count(opener) - code.count(closer) for opener, closer in _CLOSERS.items()) <= _MOST_LEFT_OPEN:
        return text
    lines, bare = text.split("\n"), code.split("\n")
    opened: list[_Open] = []
    last, indent = 0, 0

    def close(bracket: _Open) -> None:
        if bracket.row == last:
            lines[last] = ""
        else:
            lines[last] = (
                bare[last].replace('"', '""') + bracket.closer if "//" in lines[last] else lines[last] + bracket.closer
            )

    for row, line in enumerate(bare):
        if not (content := line.strip()):
            continue
        own = len(line) - len(line.lstrip())
        while opened and _is_left_open(opened[-1], own, content):
            close(opened.pop())
        is_continued = own > indent and bare[last].rstrip()[-1:] not in ";,{([:"
        indent = indent if is_continued else own
        for mark in re.findall(r"[][(){}]", content):
            if mark in _CLOSERS:
                opened.append(_Open(_CLOSERS[mark], row, indent))
            elif opened and opened[-1].closer == mark:
                indent = min(indent, opened.pop().indent)
        last = row
    while opened:
        close(opened.pop())
    return "\n".join(lines)


def _is_left_open(bracket: _Open, indent: int, content: str) -> bool:
    if content[0] == '"' or _OUTDENTED.match(content):
        return False
    return indent < bracket.indent or (indent == bracket.indent and content[0] != bracket.closer)
