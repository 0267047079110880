"""The rule in a fix's memory."""

from weakref import WeakKeyDictionary

from backstory.code.shapes import Shape, derive, find
from backstory.memory.record import Memory
from backstory.upkeep.repeats.mending import Mend

_read: WeakKeyDictionary[Memory, Shape | None] = WeakKeyDictionary()


def rule_of(memory: Memory) -> Shape | None:
    if "rule" not in memory.extra:
        return None
    try:
        return _read[memory]
    except KeyError:
        return _read.setdefault(memory, Shape.from_data(memory.extra["rule"]))


def rule_from(mend: Mend) -> object | None:
    """As data. Only one that is silent on the whole fixed symbol."""
    shape = derive(mend.before, mend.relevant, mend.symbol)
    if shape is None or any(match.symbol == mend.symbol for match in find(shape, mend.after)):
        return None
    return shape.to_data()
