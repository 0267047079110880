"""Reading a file, a folder or a symbol. Each public method closes one gap."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from backstory.code.symbols import Kind, Place, Reference, Symbol
from backstory.inquiry.evidence import Evidence
from backstory.inquiry.sources import Sources
from backstory.learn.notes import Note, Topic
from backstory.memory.keeper import Finding
from backstory.memory.record import Source
from backstory.system.jobs import Job
from backstory.system.markdown import shorten

_SHOWN = 10
_FILES_TRACED = 12
_SWEEPING_COMMIT = 12
"""A commit of more files than this says nothing about which belong together."""


class Subject:
    def __init__(self, sources: Sources, place: Place, focus: str, job: Job) -> None:
        self._sources, self._place, self._job = sources, place, job
        self._focus = focus.lower().split()
        paths = filter(lambda path: Place(place.path).contains(Place(path)), sources.code.sources())
        self._modules = [module for path in paths if (module := sources.code.module(path))]
        self._symbols = [s for module in self._modules for s in module.symbols.values() if place.contains(s.place)]

    def purpose(self) -> Iterator[Note]:
        for module in [m for m in self._modules if m.doc and not self._place.symbol][:_SHOWN]:
            yield Note(Topic.PURPOSE, Evidence(_gist(module.doc), module.path, line=1))
        api = [s for s in self._ranked if s.place.owner == self._place.symbol or s.place == self._place]
        for symbol in [s for s in api if not s.place.leaf.startswith("_") or s.place == self._place][:_SHOWN]:
            yield _note(Topic.PURPOSE, symbol, f"`{symbol.name}` ({symbol.kind}). {_gist(symbol.details.doc)}")

    def known(self) -> Iterator[Note]:
        for found in self._sources.recall.within(self._place):
            if found.memory.source is not Source.LEARN:
                text = f"{found.memory.title} ({found.memory.type}, {found.state})"
                yield Note(Topic.KNOWN, Evidence(text, self._place.path))

    def users(self) -> Iterator[Note]:
        for symbol in [s for s in self._ranked if self._uses(s)][:_SHOWN]:
            uses = self._uses(symbol)
            users = sorted({use.within for use in uses})
            title = f"`{symbol.name}` is used by {_names(user.symbol or user.path for user in users)}"
            body = f"In {uses[0].within.path}: `{shorten(uses[0].text, 120)}`"
            finding = _finding("users", symbol, title, body) if len(users) > 1 else None
            cited = Evidence(f"{title}. {body}", uses[0].within.path, uses[0].within.symbol, uses[0].line)
            yield Note(Topic.USERS, cited, finding)

    def tests(self) -> Iterator[Note]:
        tested = [(s, uses) for s in self._ranked if (uses := self._uses(s, in_tests=True))]
        for symbol, uses in tested[:_SHOWN]:
            text = f"`{symbol.name}` is named in {_names(use.within.symbol or use.within.path for use in uses)}."
            yield Note(Topic.TESTS, Evidence(text, uses[0].within.path, uses[0].within.symbol, uses[0].line))

    def dependencies(self) -> Iterator[Note]:
        imports: dict[str, list[Evidence]] = defaultdict(list)
        for module in self._modules:
            for entry in module.imports:
                target = self._sources.code.imported(module, entry)
                if entry.name and entry.module != "__future__" and not (target and self._place.contains(target)):
                    imports[target.path if target else entry.module].append(
                        Evidence(entry.name, module.path, line=entry.line)
                    )
        for origin, names in sorted(imports.items(), key=lambda pair: ("/" not in pair[0], -len(pair[1])))[:_SHOWN]:
            text = f"Imports {_names(name.text for name in names)} from `{origin}`."
            yield Note(Topic.DEPENDENCIES, Evidence(text, names[0].path, line=names[0].line))

    def history(self) -> Iterator[Note]:
        changes = [
            (change, symbol)
            for module in self._modules[:_FILES_TRACED]
            for name, found in self._sources.history.of_file(module.path, self._job).items()
            if (symbol := module.symbols.get(name)) and self._place.contains(symbol.place)
            for change in found
        ]
        changes.sort(key=lambda pair: (pair[1].kind is Kind.CLASS, -pair[0].score))
        first = {change.commit.id: (change, symbol) for change, symbol in reversed(changes)}
        for change, symbol in sorted(first.values(), key=lambda pair: -pair[0].score)[:_SHOWN]:
            text = f"{change.commit.day}: {change.commit.subject.rstrip('.')}. {shorten(change.reason or '', 300)}"
            yield Note(
                Topic.HISTORY, Evidence(text.strip(), symbol.place.path, symbol.name, symbol.line, change.commit.id)
            )
        fixes = Counter(symbol for change, symbol in changes if change.is_fix and symbol.kind is Kind.FUNCTION)
        for symbol, count in fixes.most_common(2):
            if count >= 3:
                title = f"`{symbol.name}` is a hot spot: {count} commits fixed it"
                body = "\n".join(
                    f"- {c.commit.short} {c.commit.subject}" for c, s in changes if s is symbol and c.is_fix
                )
                yield _note(Topic.HISTORY, symbol, f"{title}.", _finding("fixes", symbol, title, body))

    def companions(self) -> Iterator[Note]:
        here = Place(self._place.path)
        commits = [
            commit.paths
            for commit in self._sources.history.commits(self._job)
            if len(commit.paths) <= _SWEEPING_COMMIT and any(here.contains(Place(path)) for path in commit.paths)
        ]
        others = set(self._sources.code.sources()) - {module.path for module in self._modules}
        for path, count in Counter(path for paths in commits for path in paths if path in others).most_common(3):
            if count >= max(3, len(commits) / 5):
                title = f"`{path}` changed in {count} of the {len(commits)} focused commits to `{here}`"
                finding = Finding(f"{here} changes with {path}", "insight", title, "", [here], Source.LEARN, 0.7)
                yield Note(Topic.COMPANIONS, Evidence(f"{title}.", path, line=1), finding)

    def conventions(self) -> Iterator[Note]:
        peers: dict[Place, list[Symbol]] = defaultdict(list)
        for symbol in self._symbols:
            if symbol.kind is Kind.FUNCTION and not symbol.place.leaf.startswith("_"):
                peers[Place(symbol.place.path, symbol.place.owner)].append(symbol)
        for owner, group in peers.items():
            habits = {symbol: {name.partition("(")[0] for name in symbol.details.decorators} for symbol in group}
            for habit, count in sorted(Counter(name for names in habits.values() for name in names).items()):
                odd = [symbol for symbol in group if habit not in habits[symbol]]
                if odd and count >= max(4, 0.8 * len(group)):
                    title = f"{count} of {len(group)} public functions of `{owner}` have `{habit}`"
                    title += f", but not {_names(symbol.name for symbol in odd)}"
                    places = [symbol.place for symbol in odd]
                    finding = Finding(f"{habit} in {owner}", "pattern", title, "", places, Source.LEARN, 0.8)
                    yield _note(Topic.CONVENTIONS, odd[0], f"{title}.", finding)

    @cached_property
    def _references(self) -> dict[Place, list[Reference]]:
        return self._sources.code.references([s.place for s in self._symbols if not s.place.leaf.startswith("__")])

    @cached_property
    def _ranked(self) -> list[Symbol]:
        return sorted(
            self._symbols, key=lambda s: (-sum(word in s.name.lower() for word in self._focus), -len(self._uses(s)))
        )

    def _uses(self, symbol: Symbol, *, in_tests: bool = False) -> list[Reference]:
        return [
            use
            for use in self._references.get(symbol.place, ())
            if not use.is_import and not self._place.contains(use.within) and _is_test(use.within.path) == in_tests
        ]


def _is_test(path: str) -> bool:
    return any(
        part in ("test", "tests") or part.startswith("test_") or part.endswith("_test.py") for part in path.split("/")
    )


def _gist(doc: str) -> str:
    return shorten(doc.strip().partition("\n\n")[0], 240)


def _names(names: Iterable[str]) -> str:
    unique = list(dict.fromkeys(names))
    return ", ".join(f"`{name}`" for name in unique[:3]) + (f" and {len(unique) - 3} more" if len(unique) > 3 else "")


def _note(topic: Topic, symbol: Symbol, text: str, finding: Finding | None = None) -> Note:
    return Note(topic, Evidence(text.strip(), symbol.place.path, symbol.name, symbol.line), finding)


def _finding(about: str, symbol: Symbol, title: str, body: str) -> Finding:
    return Finding(
        f"{about} of {symbol.name} in {symbol.place.path}", "insight", title, body, [symbol.place], Source.LEARN, 0.8
    )
