"""The shape of a bug: a rule derived from its fix, and the places where code has that shape."""

from backstory.code.shapes.deriving import derive
from backstory.code.shapes.finding import Match, find
from backstory.code.shapes.fixing import Edit
from backstory.code.shapes.shape import Shape

__all__ = ["Edit", "Match", "Shape", "derive", "find"]
