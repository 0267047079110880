"""Keeping a result short enough for a small model's context."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from backstory.inquiry.evidence import Evidence
from backstory.runner.tools.launch import cut
from backstory.system.redaction import redact

MAX_CHARACTERS = 2400
"""Of one call's result, which is about 600 tokens."""

_LONGEST_LINE = 300
_ROOM_FOR_A_NOTE = 300


def excerpt(lines: Sequence[str], first: int, how: Callable[[int, int], str]) -> str:
    """The head and the tail of lines that start at number `first`. `how` says how to get the lines in between."""
    lines = [cut(line, _LONGEST_LINE) for line in lines]
    if len(whole := "\n".join(lines)) <= MAX_CHARACTERS:
        return whole
    room = MAX_CHARACTERS - _ROOM_FOR_A_NOTE
    head, tail = _fitting(lines, room * 3 // 4), len(lines) - _fitting(lines[::-1], room // 4)
    return "\n".join([*lines[:head], f"[left out: {how(first + head, first + tail - 1)}]", *lines[tail:]])


def _fitting(lines: Sequence[str], room: int) -> int:
    for count, line in enumerate(lines):
        if (room := room - len(line) - 1) < 0:
            return count
    return len(lines)


def bounded(found: Sequence[Evidence]) -> tuple[Evidence, ...]:
    """Redacted before it is cut, since half a secret would not be known for one. The best must come first."""
    safe = [replace(item, text=cut(redact(item.text), MAX_CHARACTERS)) for item in found]
    count = max(1, _fitting([f"{item.path} {item.symbol} {item.text}" for item in safe], MAX_CHARACTERS))
    return (*safe[:count], *([Evidence(f"[left out: {len(safe) - count} more]")] if safe[count:] else ()))
