"""The tools that only read. Their docstrings go to the model in every prompt, so each word costs."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from backstory.code.files import FOREIGN_FOLDERS, is_test
from backstory.code.symbols import Kind, Place, Symbol
from backstory.history.commits import Commit
from backstory.index.entries import Hit, Within
from backstory.inquiry.evidence import Evidence
from backstory.inquiry.sources import Sources
from backstory.inquiry.tools.excerpts import MAX_CHARACTERS, excerpt
from backstory.inquiry.tools.sight import Sight, is_secret_file, redacted_lines, split_lines
from backstory.memory.record import Memory
from backstory.recall.story import remarks
from backstory.runner.libraries import Libraries
from backstory.system.errors import BackstoryError, suggestion
from backstory.system.jobs import Job
from backstory.system.markdown import shorten
from backstory.system.redaction import redact

_HITS = 6
_TOLD = 4
"""How many memories and how many commits tell why."""
_AROUND = 12
"""Lines on each side of one that is asked for."""


@dataclass(frozen=True)
class Reading:
    sources: Sources
    sight: Sight
    job: Job

    def search(self, query: str, within: Literal["code", "memory", "history"] | None = None) -> list[Evidence]:
        """Find code, team memories and commits by keywords."""
        if not query.strip():
            raise BackstoryError("The query is empty. Give a few keywords.")
        hits = self.sources.index.search(query, within=within, limit=5 * _HITS, job=self.job)
        commits = {commit.id: commit for commit in self.sources.history.commits(self.job)}
        found = [item for hit in hits if (item := self._hit(hit, commits))]
        return found[:_HITS] or [Evidence("Nothing was found.")]

    def _hit(self, hit: Hit, commits: dict[str, Commit]) -> Evidence | None:
        if hit.kind == Within.MEMORY:
            memory = self.sources.store.get(hit.id)
            if memory is None or not self.sight.shows_memory(memory):
                return None
            return self._memory(memory, () if memory.is_current else (memory.status,))
        if hit.kind == Within.HISTORY:
            commit = commits.get(hit.id)
            return _commit(commit, commit.body, Place(hit.path)) if commit and self.sight.shows_commit(commit) else None
        module = self.sources.code.module(hit.path) if self.sight.shows(hit.path) else None
        if module is None:
            return None
        if symbol := module.symbols.get(hit.symbol):
            text = f"{self._heading(symbol)}\n{_gist(symbol.details.doc)}".strip()
            return Evidence(text, hit.path, hit.symbol, symbol.line)
        return Evidence(_gist(module.doc) or "A module.", hit.path, line=1)

    def _heading(self, symbol: Symbol) -> str:
        # A constant's signature is cut short, maybe within a secret.
        is_value = symbol.kind is Kind.CONSTANT
        text = self.sight.lines(symbol.place.path)[symbol.line - 1] if is_value else symbol.details.signature
        return _short(text, 160)

    def _memory(self, memory: Memory, notes: Sequence[str]) -> Evidence:
        label = ", ".join(filter(None, (memory.type, memory.date, f"source {memory.source}", *notes)))
        about = "".join(f" on {anchor.place}" for anchor in memory.anchors[:1])
        text = f"Memory{about} ({label}): {_short(memory.text, 320)}"
        return Evidence(text, self.sources.store.label(memory.file), line=1)

    def outline(self, path: str) -> list[Evidence]:
        """List the symbols of a file or class, or the files of a folder ("." is the root)."""
        place = self.sight.place(path)
        if not self.sight.shows(place.path):
            inside = (file.removeprefix(f"{place.path}/").partition("/") for file in self.sight.files(place.path))
            return [Evidence(" ".join(dict.fromkeys(name + slash for name, slash, _ in inside)), place.path)]
        module = self.sources.code.module(place.path)
        if module is None:
            raise BackstoryError(f"{place.path} has no symbols that can be made out. Call read.")
        symbols = [symbol for symbol in module.symbols.values() if place.contains(symbol.place)]
        outer = [symbol for symbol in symbols if not symbol.place.owner or symbol.place == place]
        # The fullest form that fits.
        for listed in (
            [f"{it.line} {'  ' * it.name.count('.')}{self._signature(it)}" for it in symbols],
            [f"{it.line} {'  ' * it.name.count('.')}{it.place.leaf}" for it in symbols],
            [f"{it.line} {it.kind} {it.name}" for it in (symbols if place.symbol else outer)],
        ):
            text = "\n".join(["" if place.symbol else _gist(module.doc), *listed]).strip()
            if len(text) <= MAX_CHARACTERS:
                break
        return [Evidence(text or "It defines nothing.", place.path, place.symbol, outer[0].line if place.symbol else 1)]

    def _signature(self, symbol: Symbol) -> str:
        return symbol.place.leaf if symbol.kind is Kind.CONSTANT else self._heading(symbol)

    def read(self, place: str) -> list[Evidence]:
        """Read source. place is PATH::SYMBOL, PATH:FIRST-LAST (lines) or PATH."""
        written, first, last = split_lines(place)
        found = self.sight.place(written)
        if not self.sight.shows(found.path):
            return self.outline(found.path)
        lines = self.sight.lines(found.path)
        if first > len(lines) or 0 < last < first:
            raise BackstoryError(f"{found.path} has the lines 1-{len(lines)}. Give FIRST-LAST among them.")
        if first:
            module = self.sources.code.module(found.path)
            holder = module.symbol_at(first) if module else None
            found = holder.place if holder and holder.covers(last or first) else Place(found.path)
            spans = [(first, last) if last else (max(1, first - _AROUND), first + _AROUND)]
        elif symbol := self.sources.code.symbol(found):
            real = [it for it in symbol.definitions if "overload" not in "".join(lines[it.first - 1 : it.line - 1])]
            spans = [(it.first, it.last) for it in real or symbol.definitions]
        else:
            spans = [(1, len(lines))]
        return [
            Evidence(
                excerpt(lines[start - 1 : end], start, lambda a, b: f"read {found.path}:{a}-{b}") or "It is empty.",
                found.path,
                found.symbol,
                start,
            )
            for start, end in spans
        ]

    def uses(self, place: str) -> list[Evidence]:
        """Find where PATH::SYMBOL is called or used."""
        found = self.sight.place(place)
        if not found.symbol:
            raise BackstoryError(f"{found.path} is no symbol. Give PATH::SYMBOL; outline lists them.")
        sure = [it for it in self.sources.code.references([found])[found] if self.sight.shows(it.within.path)]
        lines: dict[Place, dict[int, str]] = defaultdict(dict)
        for use in [it for it in sure if not it.is_import] or sure:
            lines[use.within][use.line] = use.text
        told = [
            Evidence(_short(texts[min(texts)], 160), within.path, within.symbol, min(texts))
            for within, texts in lines.items()
        ]
        if found.owner:
            told += self._alike(found, {(it.within.path, it.line) for it in sure})
        told.sort(key=lambda item: is_test(item.path))
        return told or [Evidence(f"No use of {found.symbol} was found in the workspace.", found.path, found.symbol)]

    def _alike(self, member: Place, known: set[tuple[str, int]]) -> list[Evidence]:
        """Most methods are called on objects whose type is not written down."""
        found, spelled = [], f".{member.leaf}"
        code = self.sources.code
        for path in code.sources():
            module = code.module(path) if self.sight.mentions(path, spelled) else None
            for number, line in enumerate(module.lines if module else (), 1):
                column = line.find(spelled) + 1
                if not (module and column) or (path, number) in known:
                    continue
                name = module.name_at(number, column)
                if name and name.text == member.leaf.encode() and not code.use_at(path, number, column):
                    holder = module.symbol_at(number)
                    text = f"Maybe (same name, type unknown): {_short(line, 160)}"
                    found.append(Evidence(text, path, holder.name if holder else "", number))
        return found

    def why(self, place: str) -> list[Evidence]:
        """The decisions, past bugs and commits behind PATH::SYMBOL or PATH."""
        found, recall = self.sight.place(place), self.sources.recall
        recalled = {each.memory.id: each for each in (*recall.memories(found), *recall.within(found))}
        memories = [
            self._memory(it.memory, remarks(it)) for it in recalled.values() if self.sight.shows_memory(it.memory)
        ]
        changes = [it for it in self.sources.history.of(found, self.job) if self.sight.shows_commit(it.commit)]
        commits = [_commit(change.commit, change.reason, found) for change in changes[:_TOLD]]
        return memories[:_TOLD] + commits or [Evidence("No memory or commit tells of it.", found.path, found.symbol)]

    def library(self, name: str, line: int = 0) -> list[Evidence]:
        """Docstring and source of an installed library's dotted name, such as json.dumps."""
        libraries = Libraries(self.sources.root, self.sources.settings.python)
        found = libraries.find(name.strip().removesuffix("()"))
        if found is None:
            parent, _, leaf = name.rpartition(".")
            above = libraries.find(parent)
            near = suggestion(leaf, above.members) if above and self._is_open(above.file, libraries) else ""
            raise BackstoryError(f"No Python source of {name} is installed.{near or ' Give its full import path.'}")
        if not self._is_open(found.file, libraries):
            raise BackstoryError(f"{name} is in a file that is ignored or secret.")
        path, owner = self.sources.store.label(found.file), f"{found.distribution} {found.version}".strip()
        if found.members and not line and len(found.source) > MAX_CHARACTERS:
            text = f"{found.signature}\n{_short(found.doc, 900)}\nMembers: {' '.join(found.members)}".strip()
        else:
            lines, start = redacted_lines(found.source), max(1, line)
            if start > len(lines):
                raise BackstoryError(f"{name} has {len(lines)} lines. Leave line out to start at its first.")
            text = excerpt(lines[start - 1 :], start, lambda a, _: f"call again with line={a}")
        return [Evidence(f"{found.name} ({owner})\n{text}", path, found.symbol, found.line)]

    def _is_open(self, file: Path, libraries: Libraries) -> bool:
        """An editable install leads into a project, maybe this one, whose hidden files stay hidden."""
        environment, real = libraries.environment, Path(os.path.realpath(file))
        assert environment
        if any(real.is_relative_to(folder.resolve()) for folder in (*environment.sites, environment.standard)):
            return True
        if real.is_relative_to(self.sources.root):
            return self.sight.shows(real.relative_to(self.sources.root).as_posix())
        is_linked_out = real != file.parent.resolve() / file.name and FOREIGN_FOLDERS.isdisjoint(real.parts)
        return not is_linked_out and not is_secret_file(real.name)


def _commit(commit: Commit, reason: str, place: Place) -> Evidence:
    text = f"Commit {commit.short} ({commit.day}): {_short(commit.subject, 120)}\n{_short(reason, 240)}"
    return Evidence(text.strip(), place.path, place.symbol, commit=commit.id)


def _gist(doc: str) -> str:
    return _short(doc.strip().partition("\n\n")[0], 160)


def _short(text: str, width: int) -> str:
    return shorten(" ".join(redact(text).split()), width)
