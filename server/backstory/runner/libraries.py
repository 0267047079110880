"""Finding a name in the project's installed libraries, without running its interpreter or importing anything."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import PathDistribution
from pathlib import Path

from backstory.code.module import Module
from backstory.code.source import Unparsable, read_source
from backstory.code.symbols import Symbol
from backstory.runner.environment import Environment, read_environment
from backstory.runner.interpreter import find_interpreter
from backstory.system.errors import BackstoryError
from backstory.system.files import read_list

STANDARD = "Python"
"""The distribution of the standard library."""

_SUFFIXES = (".py", ".pyi")
_OF_A_DISTRIBUTION = ("RECORD", "top_level.txt", "METADATA", "PKG-INFO")
_MAX_HOPS = 100


@dataclass(frozen=True)
class Definition:
    name: str
    """Where it is defined, past re-exports: `jinja2.environment.Template`, for `jinja2.Template`."""
    file: Path
    line: int
    distribution: str
    version: str
    signature: str
    """Empty for a module."""
    doc: str
    source: str
    symbol: str = ""
    """Its dotted name within the file."""
    members: tuple[str, ...] = ()
    """The public names in a module or a class."""
    first: int = 1
    """The line on which `source` starts, decorators included."""


@dataclass(frozen=True)
class _File:
    name: str
    file: Path
    module: Module

    def absolute(self, imported: str) -> str:
        relative = imported.lstrip(".")
        if not (dots := len(imported) - len(relative)):
            return imported
        parts = self.name.split(".") + (["__init__"] if self.file.stem == "__init__" else [])
        return ".".join(filter(None, (*parts[:-dots], relative)))


_Found = tuple[_File, Symbol | None]


class Libraries:
    """It keeps what it has read, so make a new one to see a later install."""

    def __init__(self, root: Path, python_setting: str = "") -> None:
        self._root = root
        self._python = python_setting
        self._files: dict[str, _File | None] = {}
        self._owners: dict[Path, tuple[str, str]] = {}

    @cached_property
    def environment(self) -> Environment | None:
        try:
            return read_environment(self._root, Path(find_interpreter(self._root, self._python)))
        except BackstoryError:
            return None

    def find(self, dotted: str) -> Definition | None:
        """None where it is not installed, has no Python source, or is made only when the library runs."""
        if (found := self._resolve(dotted, set())) is None:
            return None
        source, symbol = found
        module, owner = source.module, self._owner(source)
        if symbol is None:
            names = [*module.symbols, *(it.alias or it.name for it in module.imports if it.module.startswith("."))]
            return Definition(source.name, source.file, 1, *owner, "", module.doc, module.text, "", _public(names))
        return Definition(
            f"{source.name}.{symbol.name}",
            source.file,
            symbol.definitions[-1].line,  # Overloads come before the real one.
            *owner,
            symbol.details.signature,
            symbol.details.doc,
            "\n".join(module.lines[symbol.definitions[-1].first - 1 : symbol.definitions[-1].last]),
            symbol.name,
            _public([member.place.leaf for member in module.members(symbol)]),
            symbol.definitions[-1].first,
        )

    def _resolve(self, dotted: str, seen: set[str]) -> _Found | None:
        parts = dotted.split(".")
        if dotted in seen or len(seen) > _MAX_HOPS or not all(part.isidentifier() for part in parts):
            return None
        seen.add(dotted)
        for length in range(len(parts), 0, -1):
            source = self._file(".".join(parts[:length]))
            if source and (found := self._within(source, parts[length:], seen)):
                return found
        return None

    def _within(self, source: _File, parts: list[str], seen: set[str]) -> _Found | None:
        if not parts:
            return source, None
        if symbol := source.module.symbols.get(".".join(parts)):
            return source, symbol
        return next(filter(None, (self._resolve(lead, seen) for lead in _leads(source, parts))), None)

    def _file(self, name: str) -> _File | None:
        if name not in self._files:
            self._files[name] = next(self._candidates(name), None)
        return self._files[name]

    def _candidates(self, name: str) -> Iterator[_File]:
        if (environment := self.environment) is None:
            return
        parts = name.split(".")
        stems = [it.joinpath(*parts) for it in (environment.standard, *environment.sites, *environment.editable)]
        stems += [
            at.joinpath(*parts[package.count(".") + 1 :])
            for package, (at, _) in environment.mapped.items()
            if f"{name}.".startswith(f"{package}.")
        ]
        for stem in stems:
            for file in (Path(f"{start}{suffix}") for suffix in _SUFFIXES for start in (stem / "__init__", stem)):
                with contextlib.suppress(Unparsable, OSError):
                    # Some installers link files, but a link is no way to other kinds of file. And where the file
                    # system ignores case, `flask.Config` is still not `flask/config.py`.
                    if (
                        file.is_file()
                        and environment.may_read(file)
                        and os.path.realpath(file).endswith(_SUFFIXES)
                        and any(entry.stem == stem.name for entry in stem.parent.iterdir())
                    ):
                        yield _File(name, file, Module(file.name, read_source(file), mend=True))

    def _owner(self, source: _File) -> tuple[str, str]:
        if source.file not in self._owners:
            self._owners[source.file] = self._read_owner(source)
        return self._owners[source.file]

    def _read_owner(self, source: _File) -> tuple[str, str]:
        environment, top = self.environment, source.name.partition(".")[0]
        assert environment
        if source.file.is_relative_to(environment.standard / top) or source.file == environment.standard / f"{top}.py":
            return STANDARD, environment.version
        hooks = [file for at, file in environment.editable.items() if source.file.is_relative_to(at)]
        hooks += [file for package, (_, file) in environment.mapped.items() if package.partition(".")[0] == top]
        for file in (source.file, *hooks):
            for site in (site for site in environment.sites if file.is_relative_to(site)):
                row = f"\n{file.relative_to(site).as_posix()},"
                for info in sorted(site.glob("*-info"), key=lambda it: not it.name.lower().startswith(top.lower())):
                    if not all(environment.may_read(info / name) for name in _OF_A_DISTRIBUTION):
                        continue
                    record = read_list(info / "RECORD")
                    if row in f"\n{record}" or (not record and top in read_list(info / "top_level.txt").split()):
                        with contextlib.suppress(KeyError, TypeError, ValueError):
                            metadata = PathDistribution(info).metadata
                            return metadata["Name"] or top, metadata["Version"] or ""
        return top, ""


def _leads(source: _File, parts: list[str]) -> Iterator[str]:
    """The other dotted names that one in this file may stand for: through a base class, or an import."""
    if len(parts) > 1 and (owner := source.module.symbols.get(".".join(parts[:-1]))):
        yield from (f"{source.name}.{base.partition('[')[0]}.{parts[-1]}" for base in owner.details.bases)
    for entry in source.module.imports:
        origin = source.absolute(entry.module)
        if entry.name == "*":
            yield ".".join([origin, *parts])
        elif parts[0] == (entry.alias or entry.name):
            yield ".".join(filter(None, (origin, entry.name, *parts[1:])))
        elif not (entry.alias or entry.name) and parts[0] == origin.partition(".")[0]:
            yield ".".join(parts)


def _public(names: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for name in names if name.isidentifier() and not name.startswith("_")))
