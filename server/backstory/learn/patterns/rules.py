"""What a pattern is: a rule that some peers share a habit, and who keeps or breaks it."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import PurePosixPath

from backstory.code.symbols import Place


class Kin(StrEnum):
    """What makes symbols peers, the most recognisable first. The values are stored in memories."""

    OVERRIDES = "overrides"
    DECORATED = "decorated"
    SUBCLASSES = "subclasses"
    METHODS = "methods"
    PUBLIC = "public"
    NAMED = "named"
    TAKING = "taking"
    CLASSES_NAMED = "classes-named"
    FUNCTIONS = "functions"
    CALLERS = "callers"
    HANDLERS = "handlers"


class Way(StrEnum):
    """The kinds of habit. The values are stored in memories."""

    DECORATOR = "decorator"
    GUARD = "guard"
    FIRST_CALL = "first-call"
    HOLDS = "holds"
    SUPER = "super"
    RAISES = "raises"
    CALLS = "calls"
    EXTENDS = "extends"
    DEFINES = "defines"
    SETS = "sets"
    FINALLY = "finally"
    THEN = "then"
    AS_CONTEXT = "as-context"
    INSIDE = "inside"
    CATCHES = "catches"
    CHECKS = "checks"
    TRANSLATES = "translates"


@dataclass(frozen=True, order=True)
class Peers:
    kin: Kin
    name: str = ""


@dataclass(frozen=True, order=True)
class Habit:
    way: Way
    name: str = ""


@dataclass(frozen=True)
class Case:
    """One occasion on which a symbol can keep to its peers' habits: its definition, a call, or an `except`."""

    peers: Peers
    place: Place
    line: int
    habits: frozenset[Habit]
    excused: frozenset[Way | Habit] = frozenset()
    """What it may leave to other code, or does in another way. Lacking it is no exception."""
    moot: frozenset[Way] = frozenset()
    """Questions that do not arise, such as which error is raised by a function that raises none."""
    delegates: frozenset[str] = frozenset()
    """The names that it calls. One that hands its work to a follower is no exception."""


@dataclass(frozen=True, order=True)
class Rule:
    scope: str
    """A file, or a folder for the files directly in it."""
    peers: Peers
    habit: Habit

    @property
    def key(self) -> str:
        """Free of counts and members, so that it outlasts them."""
        said = (self.habit.way, self.habit.name, self.peers.kin, self.peers.name, "in", self.scope)
        return " ".join(filter(None, said))

    def covers(self, path: str) -> bool:
        return self.scope in (path, folder_of(path))

    def as_data(self) -> dict[str, str]:
        peers, habit = f"{self.peers.kin} {self.peers.name}", f"{self.habit.way} {self.habit.name}"
        return {"scope": self.scope, "peers": peers.strip(), "habit": habit.strip()}

    @classmethod
    def from_data(cls, data: object) -> "Rule | None":
        """None for anything else, since people edit memories and later versions may know more kinds."""
        if not isinstance(data, Mapping):
            return None
        kin, _, peers = str(data.get("peers")).partition(" ")
        way, _, habit = str(data.get("habit")).partition(" ")
        try:
            return cls(str(data["scope"]), Peers(Kin(kin), peers), Habit(Way(way), habit))
        except (KeyError, ValueError):
            return None


@dataclass(frozen=True, order=True)
class Member:
    place: Place
    line: int


@dataclass(frozen=True)
class Pattern:
    rule: Rule
    followers: tuple[Member, ...]
    exceptions: tuple[Member, ...]
    excused: tuple[Member, ...]
    """Peers that neither keep the rule nor break it."""

    @property
    def size(self) -> int:
        """Of the peers that can be judged."""
        return len(self.followers) + len(self.exceptions)

    @property
    def share(self) -> float:
        return len(self.followers) / self.size if self.followers else 0.0


def folder_of(path: str) -> str:
    return str(PurePosixPath(path).parent)
