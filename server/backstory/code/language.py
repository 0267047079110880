"""What Backstory asks of a language, and which files are in which. A grammar is loaded when its first file is read."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Protocol

from tree_sitter import Node, Tree

from backstory.code.symbols import Import, Kind, Place, Symbol

if TYPE_CHECKING:
    from backstory.code.module import Module


@dataclass(frozen=True)
class _Dialect:
    suffixes: tuple[str, ...]
    family: str
    """A symbol can move between files of one family, and no further."""
    module: str
    attribute: str = "LANGUAGE"


_PYTHON = _Dialect((".py", ".pyw"), "python", "python.language")
_DIALECTS = (
    _PYTHON,
    _Dialect((".js", ".jsx", ".mjs", ".cjs"), "javascript", "languages.javascript"),
    _Dialect((".ts", ".mts", ".cts"), "javascript", "languages.typescript"),
    _Dialect((".tsx",), "javascript", "languages.typescript", "TSX"),
    _Dialect((".go",), "go", "languages.go"),
    _Dialect((".rs",), "rust", "languages.rust"),
    _Dialect((".java",), "java", "languages.java"),
)
_BY_SUFFIX = {suffix: dialect for dialect in _DIALECTS for suffix in dialect.suffixes}
SUFFIXES = tuple(_BY_SUFFIX)


class Sources(Protocol):
    """What a resolver may ask about other files."""

    def module(self, path: str) -> "Module | None": ...

    def text_if_any(self, path: str) -> str: ...

    def defined_in(self, path: str) -> frozenset[str]: ...


class Found(Protocol):
    """The nodes that define one name."""

    kind: Kind
    nodes: list[Node]

    @property
    def spelling(self) -> int:
        """A hash of the source, less the bodies of a class's methods."""


class Resolver(Protocol):
    """Answers one question about names. Unsure means None."""

    def place_of(self, module: "Module", name: Node) -> Place | None: ...

    def imported(self, module: "Module", entry: Import) -> Place | None: ...


class Language(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def defined_name(self) -> re.Pattern[bytes]:
        """Finds roughly the names that a file defines, for ruling files out without parsing them."""

    def check(self, text: str) -> None:
        """Raises Unparsable for text that the grammar must not be given."""

    def parse(self, data: bytes, old: Tree | None = None) -> Tree: ...

    def mended(self, text: str) -> str:
        """`text` with each syntax error kept within its own definition. Lines keep their numbers."""

    def definitions(self, root: Node) -> Mapping[str, Found]: ...

    def symbol(self, path: str, name: str, found: Found) -> Symbol: ...

    def imports(self, root: Node) -> tuple[Import, ...]: ...

    def doc(self, root: Node) -> str: ...

    def is_name(self, node: Node) -> bool: ...

    def is_in_import(self, module: "Module", name: Node) -> bool: ...

    def resolvers(self, files: Collection[str], sources: Sources) -> Callable[[], Resolver]:
        """A maker of resolvers for one listing of the workspace."""


def is_source(path: str) -> bool:
    return path.endswith(SUFFIXES)


def is_python(path: str) -> bool:
    return path.endswith(_PYTHON.suffixes)


def family_of(path: str) -> str:
    """Without loading a grammar."""
    return _dialect(path).family


def language_of(path: str) -> Language:
    return _load(_dialect(path))


def suffix_of(path: str) -> str:
    """One suffix for all files that are parsed alike."""
    return _dialect(path).suffixes[0]


def defined_names(path: str, data: bytes) -> list[bytes]:
    """Roughly the names that a file defines, far sooner than parsing tells."""
    return language_of(path).defined_name.findall(data)


def _dialect(path: str) -> _Dialect:
    """Python, where the suffix says nothing: its scripts and stubs go by many names."""
    return _BY_SUFFIX.get(path[path.rfind(".") :], _PYTHON)


@cache
def _load(dialect: _Dialect) -> Language:
    language: Language = getattr(import_module(f"backstory.code.{dialect.module}"), dialect.attribute)
    return language
