"""A rule as it is stored. docs/rules.md describes each key."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

from backstory.code.shapes.patterns import MAX_LENGTH, Pattern, read_expression, read_step, specificity
from backstory.code.shapes.terms import NAME, WORD, WORDS

MAX_STEPS = 8
MAX_NAMES = 40
SPECIFIC = 7
"""Two chosen names and something done with them, or as much in plainer code."""
_READABLE = 5
"""Lower, so that a stored rule outlives a Python with more builtins, and a person may write a broader one."""


@dataclass(frozen=True)
class Patterns:
    focus: Pattern
    above: tuple[Pattern, ...]
    below: tuple[Pattern, ...]
    unless_tested: tuple[Pattern, ...]
    unless_above: tuple[Pattern, ...]
    unless_below: tuple[Pattern, ...]


@dataclass(frozen=True)
class Shape:
    """Python text throughout. One of `statement` and `expression` is the faulty code."""

    above: tuple[str, ...] = ()
    statement: str = ""
    expression: str = ""
    below: tuple[str, ...] = ()
    unless_tested: tuple[str, ...] = ()
    unless_above: tuple[str, ...] = ()
    unless_below: tuple[str, ...] = ()
    fix: tuple[str, ...] = ()
    locals: tuple[str, ...] = ()
    only_in: str = ""

    def to_data(self) -> dict[str, str | list[str]]:
        values = ((field.name, getattr(self, field.name)) for field in fields(self))
        return {key: value if isinstance(value, str) else list(value) for key, value in values if value}

    @classmethod
    def from_data(cls, data: object) -> "Shape | None":
        """None for anything but a whole rule within the bounds: half of one would warn of code that is right."""
        defaults = {field.name: field.default for field in fields(cls)}
        if not isinstance(data, dict) or not data.keys() <= defaults.keys():
            return None
        values: dict[str, Any] = {}
        for key, value in data.items():
            items = value if isinstance(value, list) and defaults[key] == () else [value]
            if len(items) > (MAX_NAMES if key == "locals" else MAX_STEPS):
                return None
            if not all(isinstance(item, str) and len(item) <= MAX_LENGTH for item in items):
                return None
            texts = tuple(item.rstrip() for item in items)
            values[key] = texts if defaults[key] == () else texts[0]
        shape = cls(**values)
        read = read_expression if shape.expression else read_step
        if not all(map(read, shape.fix)) or (shape.expression and len(shape.fix) > 1):
            return None
        is_whole = shape.patterns is not None and all(name.isidentifier() for name in shape.locals)
        return shape if is_whole and (shape.only_in or shape.specificity >= _READABLE) else None

    @cached_property
    def patterns(self) -> Patterns | None:
        focus = read_expression(self.expression) if self.expression else read_step(self.statement)
        groups = [
            [read_step(each) for each in self.above],
            [read_step(each) for each in self.below],
            [read_expression(each) for each in self.unless_tested],
            [read_step(each) for each in self.unless_above],
            [read_step(each) for each in self.unless_below],
        ]
        if focus is None or (self.expression and self.statement) or not all(map(all, groups)):
            return None
        return Patterns(focus, *(tuple(each for each in group if each) for group in groups))

    @cached_property
    def required(self) -> tuple[Pattern, ...]:
        return (*self.patterns.above, self.patterns.focus, *self.patterns.below) if self.patterns else ()

    @cached_property
    def specificity(self) -> int:
        return specificity([each.term for each in self.required], self.locals)

    @cached_property
    def words(self) -> frozenset[bytes]:
        """What the source of any match must spell out."""
        return frozenset(word for each in self.required for word in self._words_in(each))

    @cached_property
    def focus_words(self) -> tuple[bytes, ...]:
        return tuple(self._words_in(self.patterns.focus)) if self.patterns else ()

    def _words_in(self, pattern: Pattern) -> set[bytes]:
        """Not those of strings, which can be split or escaped."""
        fixed = (t for t in pattern.term.walk() if t.kind == WORD or (t.kind == NAME and t.text not in self.locals))
        return {word for term in fixed for word in WORDS.findall(term.text.encode())}
