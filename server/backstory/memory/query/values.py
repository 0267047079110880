"""What a field's text stands for, and how two values compare."""

import contextlib
import re
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from backstory.memory.query.tokens import NUMBER
from backstory.memory.reading import parse_timestamp

_NUMBER = re.compile(NUMBER)
_YEAR_FIRST = re.compile(r"\s*\d{4}[-/.年]\d\d?[-/.月]\d")
_DAY_ONLY = re.compile(r"\s*(\d{4}[-/.年]\d\d?[-/.月]\d\d?日?|\d{8})\s*")


@dataclass(frozen=True)
class Time:
    moment: datetime
    is_a_day: bool

    def versus(self, other: "Time") -> int:
        """A day stands for the whole of that day, as the other's writer saw it."""
        if self.is_a_day or other.is_a_day:
            return sign(self.moment.toordinal() - other.moment.toordinal())
        return sign((self.moment - other.moment).total_seconds())

    @property
    def seconds(self) -> float:
        return self.moment.timestamp()


def sign(difference: float) -> int:
    return (difference > 0) - (difference < 0)


def as_number(text: str) -> Decimal | None:
    return Decimal(text) if _NUMBER.fullmatch(text) else None


def as_time(text: str) -> Time | None:
    is_a_day = bool(_DAY_ONLY.fullmatch(text))
    with contextlib.suppress(ValueError):
        if is_a_day or _YEAR_FIRST.match(text):
            return Time(parse_timestamp(text), is_a_day)
    return None


def sort_key(text: str) -> tuple[int, Decimal | float | str]:
    """For a field of no fixed kind: numbers, then times, then text."""
    if (number := as_number(text)) is not None:
        return 0, number
    if moment := as_time(text):
        return 1, moment.seconds
    return 2, text.casefold()
