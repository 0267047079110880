"""Which symbols a change is about: those pointed at, those named, or else those that search finds."""

import math
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from backstory.code.files import is_aside
from backstory.code.language import is_test, language_of, suffix_pattern
from backstory.code.symbols import Place, Reference, Symbol, SymbolKind
from backstory.learn.questions.search import CandidateSearch
from backstory.learn.relations import used_by
from backstory.learn.subject import Subject
from backstory.learn.wording import terms
from backstory.project import Project
from backstory.search.entries import Within
from backstory.system.jobs import Job
from backstory.system.notices import Notice, Remedy
from backstory.system.phrases import names

_MOST = 4
_COVERS = 0.5
"""The share of the description's weight that a symbol must hold to be taken on search's word."""
_HINTS = 0.3
_CLOSE = 0.8
_CLASS_WEIGHT = 0.8
"""A class's docstring speaks of all that its methods do."""
_NAME = re.compile(r"(`*)(?<![\w/-])([^\W\d]\w*(?:\.[^\W\d]\w*)*)(\(\))?", re.A)
_LIKE_CODE = re.compile(r"_|\.|[a-z][A-Z]|[A-Z]{2}[a-z]{2}")
_LAST_NAME = re.compile(r"\b(?:in|of|from) (\w+)\W*$")
"""As in "Fix the rounding in charge"."""
_FILE = re.compile(rf"[\w./-]+{suffix_pattern()}\b(?!\()(?:::[\w.]*\w)?")
_VERBS = terms(
    """add allow change fix make new remove update better improve refactor rename deprecate deprecated drop avoid
    ensure correct correctly properly bug issue implement code everything faster"""
).keys()


@dataclass(frozen=True)
class ChangeTarget:
    symbol: Symbol
    why: str
    line: int
    is_guess: bool = False


class TargetFinder:
    """Weighs words by the files that hold them, and not by the index, so that a plan can do without it."""

    def __init__(self, project: Project, change: str, job: Job) -> None:
        self._project, self._code, self._change, self._job = project, project.code, change, job
        self._terms = {term: word for term, word in terms(_FILE.sub("", change)).items() if term not in _VERBS}
        self._search = CandidateSearch(project, change, job)
        self.notices = self._search.notices

    def find(self, at: Sequence[Place]) -> list[ChangeTarget]:
        places = list(dict.fromkeys(at or self._written_places()))
        symbols = (self._code.symbol(place) for place in places)
        found = [ChangeTarget(symbol, "you pointed at it", symbol.line) for symbol in symbols if symbol]
        for scope in [place for place in places if not place.symbol] if places else [Place(".")]:
            inside = self._inside(scope)
            found += inside or (self._most_used(scope) if places else [])
        return list({target.symbol.place: target for target in reversed(found)}.values())[::-1]

    @property
    def searched(self) -> str:
        """For a change that nothing was found for."""
        return f"Searched the source files for {names(self._terms.values(), 8)}." if self._terms else ""

    def _most_used(self, scope: Place) -> list[ChangeTarget]:
        module = self._code.module(scope.path)
        if module is None or not module.symbols:
            self.notices.append(f"No symbol in {scope} fits the description.")
            return []
        chosen = Subject(self._project, scope, self._job).api[:3]
        why = "a guess, as the description singles out nothing in its file, where it is among the most used"
        return [ChangeTarget(symbol, why, symbol.line, is_guess=True) for symbol in chosen]

    def parts_like(self, symbol: Symbol) -> list[ChangeTarget]:
        """What a function relies on and the description also fits. The change may belong one level down."""
        module = self._code.parse(symbol.place.path)
        words = set(re.findall(r"[^\W\d]\w*", module.source(symbol))) if symbol.kind is SymbolKind.FUNCTION else set()
        parts = [part for part in used_by(self._code, symbol, words) if part.kind is not SymbolKind.CLASS]
        rest = self._terms.keys() - terms(symbol.name).keys()
        fitting = [p for p in parts if self._share(text := self._source(p)) >= _HINTS and rest & set(self._held(text))]
        return [ChangeTarget(part, self._mentions(part), part.line, is_guess=True) for part in self._best(fitting, 2)]

    def tests_like(self, symbol: Symbol) -> list[Reference]:
        """Tests whose names speak of both the symbol and the change. They find what is only reached indirectly."""
        own = terms(symbol.name).keys()
        shares = {
            Place(path, name): share
            for path, words in self._search.words_by_file.items()
            if is_test(path)
            for name in sorted(word for word in words if word.startswith(language_of(path).test_prefixes))
            if len((held := terms(name).keys()) & (own | self._terms.keys())) >= 2 and held & own
            if (share := self._share(name)) >= _HINTS
        }
        best = sorted(shares, key=lambda place: -shares[place])[:_MOST]
        modules = ((self._code.module(place.path), place.symbol) for place in best)
        return [
            Reference(test.place, test.line, "", False)
            for module, name in modules
            for test in (module.symbols.values() if module else ())
            if test.place.leaf == name
        ]

    def _written_places(self) -> Iterator[Place]:
        for written in map(Place.parse, _FILE.findall(self._change)):
            paths = [path for path in self._code.sources() if f"/{path}".endswith(f"/{written.path}")]
            if len(paths) == 1:
                place = Place(paths[0], written.symbol)
                yield place if self._code.symbol(place) else Place(place.path)

    @cached_property
    def _weights(self) -> dict[str, float]:
        """Rare words weigh most. One that no file has may be what is to be added, so it weighs no more than those."""
        held = (terms(" ".join(words)).keys() & self._terms.keys() for words in self._search.words_by_file.values())
        spread = Counter(term for found in held for term in found)
        return {
            term: math.log(1 + (len(self._search.words_by_file) + 1) / max(spread[term], 2)) for term in self._terms
        }

    def _share(self, text: str) -> float:
        return sum(self._weights[term] for term in self._held(text)) / (sum(self._weights.values()) or 1)

    def _held(self, text: str) -> list[str]:
        """The description's terms in a text, the rarest first. Its first word is a name, which may run together."""
        words, name = terms(text), text.partition(" ")[0].lower()
        held = (term for term, word in self._terms.items() if term in words or (len(word) > 3 and word in name))
        return sorted(held, key=lambda term: -self._weights[term])

    def _mentions(self, symbol: Symbol) -> str:
        return "mentions " + ", ".join(f"“{self._terms[term]}”" for term in self._held(self._source(symbol))[:4])

    @cached_property
    def _hits(self) -> dict[Place, float]:
        hits = self._search.hits(Within.CODE, 60) or ()
        return {Place(hit.path, hit.symbol): hit.score for hit in hits if hit.symbol}

    def _source(self, symbol: Symbol) -> str:
        return f"{symbol.name} {self._code.parse(symbol.place.path).source(symbol, with_members=False)}"

    def _fit(self, symbol: Symbol) -> float:
        shared = 0.4 * self._share(self._source(symbol)) + 0.4 * self._share(symbol.name)
        return (self._hits.get(symbol.place, 0.0) + shared) * (_CLASS_WEIGHT if symbol.kind is SymbolKind.CLASS else 1)

    def _best(self, symbols: Sequence[Symbol], most: int) -> list[Symbol]:
        fits = {symbol: self._fit(symbol) for symbol in symbols}
        ranked = sorted(fits, key=lambda symbol: -fits[symbol])
        return [symbol for symbol in ranked[:most] if fits[symbol] >= _CLOSE * fits[ranked[0]]]

    def _inside(self, scope: Place) -> list[ChangeTarget]:
        within = [path for path in self._search.words_by_file if scope.contains(Place(path))]
        paths = [path for path in within if not is_aside(path)] or within
        found: list[ChangeTarget] = []
        absent = []
        for name, is_code in self._names().items():
            leaf = name.rpartition(".")[2]
            modules = [
                m for path in paths if leaf in self._search.words_by_file[path] and (m := self._code.module(path))
            ]
            symbols = [symbol for module in modules for symbol in module.symbols.values()]
            defined = _defining(name, symbols)
            if defined and (is_code or len(defined) <= 2 or any(symbol.kind is SymbolKind.CLASS for symbol in defined)):
                found += self._named(name, defined)
            elif is_code and not _is_pythons(name):
                found += (using := self._using(name, symbols))
                absent += [] if using else [name]
        if absent:
            self.notices.append(f"The code has no {names(absent)}, so that is taken to be new.")
        return sorted(found, key=lambda target: target.is_guess)[: 2 * _MOST] or self._searched(paths, scope)

    def _names(self) -> dict[str, bool]:
        """Words that may be names, and whether each is surely code. A capital within the sentence may be a class."""
        found = dict.fromkeys(_LAST_NAME.findall(self._change), False)
        for match in _NAME.finditer(_FILE.sub("", self._change)):
            is_code = bool(match[1] or match[3] or _LIKE_CODE.search(match[2]))
            if match[2] not in ("e.g", "i.e") and (is_code or (match[2].istitle() and match.start())):
                found[match[2]] = is_code
        return found

    def _named(self, name: str, defined: Sequence[Symbol]) -> Iterator[ChangeTarget]:
        chosen = defined if len(defined) <= _MOST else self._best(defined, _MOST)
        if len(chosen) < len(defined):
            text = f"{len(defined)} symbols are called `{name}`, and others may be meant."
            self.notices.append(Notice(text, Remedy.NAME_A_PLACE))
        for symbol in chosen:
            # "Fix rounding in Cart" is about the method that rounds.
            rest = self._terms.keys() - terms(" ".join(self._names())).keys()
            module = self._code.parse(symbol.place.path)
            members = [m for m in module.members(symbol) if len(rest & terms(self._source(m)).keys()) > len(rest) / 2]
            if members:
                yield from (self._guess(member, f"is in `{symbol.name}` and ") for member in self._best(members, 2))
            else:
                yield ChangeTarget(symbol, "the change names it", symbol.line)

    def _using(self, name: str, symbols: Sequence[Symbol]) -> list[ChangeTarget]:
        """For a parameter, an attribute or a setting, which is not a symbol itself."""
        owner, _, leaf = name.rpartition(".")
        word = re.compile(rf"\b{re.escape(leaf)}\b")
        lines: dict[Symbol, int] = {}
        for symbol in symbols:
            module = self._code.parse(symbol.place.path)
            doc = {line.strip() for line in symbol.details.doc.split("\n")}
            for number in (n for part in symbol.definitions for n in range(part.line, part.last + 1)):
                text = module.lines[number - 1].strip() if number <= len(module.lines) else ""
                is_code = word.search(text.partition("#")[0]) and text.strip("\"'") not in doc
                if is_code and module.symbol_at(number) is symbol:
                    lines.setdefault(symbol, number)
        owned = [symbol for symbol in lines if owner.rpartition(".")[2] in symbol.name.split(".")]
        using = owned if owner[:1].isupper() else owned or list(lines)
        written = set(re.findall(r"\w+", self._change))
        using = [it for it in using if it.kind is SymbolKind.FUNCTION and it.place.leaf in written] or using
        chosen = using if len(using) <= _MOST else sorted(using, key=lambda symbol: -self._fit(symbol))[:_MOST]
        if len(chosen) < len(using):
            self.notices.append(f"`{leaf}` is used in {len(using)} symbols; these are the {_MOST} that fit best.")
        return [ChangeTarget(symbol, f"it uses `{leaf}`", lines[symbol], is_guess=True) for symbol in chosen]

    def _searched(self, paths: Sequence[str], scope: Place) -> list[ChangeTarget]:
        """Search always returns something, so a hit counts only where it holds much of the description."""
        is_file = scope.path in paths
        if is_file and (module := self._code.module(scope.path)):
            symbols = list(module.symbols.values())
        else:
            hits = [place for place in self._hits if place.path in paths]
            modules = filter(None, map(self._code.module, dict.fromkeys(place.path for place in hits[:3])))
            places = dict.fromkeys([*hits, *(symbol.place for it in modules for symbol in it.symbols.values())])
            symbols = [symbol for place in places if (symbol := self._code.symbol(place))]
        needed = _COVERS if scope.path == "." else _HINTS
        fitting = [symbol for symbol in symbols if self._share(self._source(symbol)) >= needed]
        if len(self._terms) < 2 and not is_file:  # One word says too little, unless the code itself has it.
            if not any(self._share(symbol.place.leaf) for symbol in fitting):
                return [target for word in self._terms.values() for target in self._using(word, fitting)]
            fitting = [symbol for symbol in fitting if self._share(symbol.place.leaf)]
        near = [symbol for symbol in symbols if self._share(self._source(symbol)) >= _HINTS]
        if near and not fitting and not is_file:
            nearest = names(str(symbol.place) for symbol in self._best(near, 3))
            self.notices.append(f"Nothing holds enough of the description. The nearest: {nearest}.")
        return [self._guess(symbol) for symbol in self._best(fitting, 3)]

    def _guess(self, symbol: Symbol, also: str = "") -> ChangeTarget:
        return ChangeTarget(symbol, f"a guess, as it {also}{self._mentions(symbol)}", symbol.line, is_guess=True)


def _is_pythons(name: str) -> bool:
    return "." in name and name.partition(".")[0] in sys.stdlib_module_names


def _defining(name: str, symbols: Sequence[Symbol]) -> list[Symbol]:
    """`Cart.total`, `cart.total` and `shop.total` are read as a class's, a module's and a package's `total`."""
    owner, _, leaf = name.lower().rpartition(".")
    by_closeness = defaultdict(list)
    for symbol in (symbol for symbol in symbols if symbol.place.leaf == name.rpartition(".")[2]):
        steps = re.split(r"[/.]", symbol.place.path.lower())
        if f".{symbol.name.lower()}".endswith(f".{owner.rpartition('.')[2]}.{leaf}") or not owner:
            by_closeness[0].append(symbol)
        elif owner.rpartition(".")[2] in steps:
            by_closeness[1 + bool(symbol.place.owner)].append(symbol)
        elif symbol.place.owner and name[0].islower() and not _is_pythons(name):  # `ctx.invoke`, on some variable.
            by_closeness[3].append(symbol)
    return by_closeness[min(by_closeness)] if by_closeness else []
