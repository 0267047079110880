"""What an expression stands for while a name is being resolved, in any language."""

from dataclasses import dataclass
from enum import Enum, auto

from backstory.code.symbols import Place


class Role(Enum):
    ITSELF = auto()
    INSTANCE = auto()
    SUPER = auto()


@dataclass(frozen=True)
class Value:
    place: Place
    """A symbol, a namespace within a file, a file, or a package's folder."""
    role: Role = Role.ITSELF


class Budget:
    """Imports and assignments can form cycles, so each question gets only so many steps. That bounds recursion too."""

    def __init__(self, steps: int) -> None:
        self._left = steps

    def is_spent(self) -> bool:
        """Asking takes a step."""
        self._left -= 1
        return self._left < 0
