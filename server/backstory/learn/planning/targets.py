"""Which symbols a change is about: those pointed at, those named, or else those that search finds."""

import contextlib
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from backstory.code.source import Unparsable
from backstory.code.symbols import Kind, Place, Symbol
from backstory.index.entries import Within
from backstory.index.index import IndexUnavailable
from backstory.inquiry.sources import Sources
from backstory.learn.survey.scanning import is_aside
from backstory.learn.wording import names, terms
from backstory.system.jobs import Job

_MOST = 4
_COVERS = 0.5
"""The share of the description's weight that a symbol must hold to be taken on search's word."""
_CLOSE = 0.85
_NAME = re.compile(r"(`*)(?<![\w/-])([^\W\d]\w*(?:\.[^\W\d]\w*)*)(\(\))?", re.A)
_LIKE_CODE = re.compile(r"_|\.|[a-z][A-Z]|[A-Z]{2}[a-z]{2}")
_FILE = re.compile(r"[\w./-]+\.pyw?\b(?:::[\w.]*\w)?")
_VERBS = terms(
    """add allow change fix make new remove update better improve refactor rename deprecate deprecated drop avoid
    ensure correct correctly properly bug issue implement code everything faster"""
).keys()


@dataclass(frozen=True)
class Target:
    symbol: Symbol
    why: str
    line: int
    is_guess: bool = False


class Finder:
    def __init__(self, sources: Sources, change: str, job: Job) -> None:
        self._sources, self._code, self._change, self._job = sources, sources.code, change, job
        self._terms = {term: word for term, word in terms(_FILE.sub("", change)).items() if term not in _VERBS}
        self.notices: list[str] = []

    def find(self, at: Sequence[Place]) -> list[Target]:
        places = list(dict.fromkeys(at or self._written_places()))
        symbols = (self._code.symbol(place) for place in places)
        found = [Target(symbol, "you pointed at it", symbol.line) for symbol in symbols if symbol]
        for scope in [place for place in places if not place.symbol] if places else [Place(".")]:
            inside = self._inside(scope)
            if places and not inside:
                self.notices.append(f"Nothing in {scope} fits the description. Give --at PATH::SYMBOL.")
            found += inside
        return list({target.symbol.place: target for target in reversed(found)}.values())[::-1]

    def _written_places(self) -> Iterator[Place]:
        for written in map(Place.parse, _FILE.findall(self._change)):
            paths = [path for path in self._code.sources() if f"/{path}".endswith(f"/{written.path}")]
            if len(paths) == 1:
                place = Place(paths[0], written.symbol)
                yield place if self._code.symbol(place) else Place(place.path)

    @cached_property
    def _words(self) -> dict[str, set[str]]:
        found = {}
        for done, path in enumerate(self._code.sources()):
            self._job.progress("Looking for what the change names", done / len(self._code.sources()))
            with contextlib.suppress(Unparsable):
                found[path] = set(re.findall(r"\w+", self._code.text(path)))
        return found

    @cached_property
    def _weights(self) -> dict[str, float]:
        """Rare words weigh most. One that no file has may be what is to be added, so it weighs no more than those."""
        held = (terms(" ".join(words)).keys() & self._terms.keys() for words in self._words.values())
        spread = Counter(term for found in held for term in found)
        return {term: math.log(1 + (len(self._words) + 1) / max(spread[term], 2)) for term in self._terms}

    def _share(self, text: str) -> float:
        held = terms(text)
        return sum(weight for term, weight in self._weights.items() if term in held) / (
            sum(self._weights.values()) or 1
        )

    @cached_property
    def _hits(self) -> dict[Place, float]:
        try:
            hits = self._sources.index.search(self._change, within=Within.CODE, limit=60, job=self._job)
        except IndexUnavailable as error:
            self.notices.append(f"Only names were looked for. {error}")
            return {}
        return {Place(hit.path, hit.symbol): hit.score for hit in hits if hit.symbol}

    def _source(self, symbol: Symbol) -> str:
        return f"{symbol.name} {self._code.parse(symbol.place.path).source(symbol, with_members=False)}"

    def _fit(self, symbol: Symbol) -> float:
        shared = 0.4 * self._share(self._source(symbol)) + 0.4 * self._share(symbol.name)
        return self._hits.get(symbol.place, 0.0) + shared

    def _best(self, symbols: Sequence[Symbol], most: int) -> list[Symbol]:
        fits = {symbol: self._fit(symbol) for symbol in symbols}
        ranked = sorted(fits, key=lambda symbol: -fits[symbol])
        return [symbol for symbol in ranked[:most] if fits[symbol] >= _CLOSE * fits[ranked[0]]]

    def _inside(self, scope: Place) -> list[Target]:
        within = [path for path in self._words if scope.contains(Place(path))]
        paths = [path for path in within if not is_aside(path)] or within
        found: list[Target] = []
        absent = []
        for name, is_code in self._names().items():
            leaf = name.rpartition(".")[2]
            modules = [m for path in paths if leaf in self._words[path] and (m := self._code.module(path))]
            symbols = [symbol for module in modules for symbol in module.symbols.values()]
            defined = _defining(name, symbols)
            if defined and (is_code or any(symbol.kind is Kind.CLASS for symbol in defined)):
                found += self._named(name, defined)
            elif is_code:
                found += (using := self._using(name, symbols))
                absent += [] if using else [name]
        if absent:
            self.notices.append(f"The code has no {names(absent)}, so that is taken to be new.")
        return sorted(found, key=lambda target: target.is_guess)[: 2 * _MOST] or self._searched(paths, scope)

    def _names(self) -> dict[str, bool]:
        """Words that may be names, and whether each is surely code. A capital within the sentence may be a class."""
        found = {}
        for match in _NAME.finditer(_FILE.sub("", self._change)):
            is_code = bool(match[1] or match[3] or _LIKE_CODE.search(match[2]))
            if match[2] not in ("e.g", "i.e") and (is_code or (match[2].istitle() and match.start())):
                found[match[2]] = is_code
        return found

    def _named(self, name: str, defined: Sequence[Symbol]) -> Iterator[Target]:
        chosen = defined if len(defined) <= _MOST else self._best(defined, _MOST)
        if len(chosen) < len(defined):
            self.notices.append(f"{len(defined)} symbols are called `{name}`. If others are meant, give --at.")
        for symbol in chosen:
            # "Fix rounding in Cart" is about the method that rounds.
            rest = self._terms.keys() - terms(" ".join(self._names())).keys()
            module = self._code.parse(symbol.place.path)
            members = [m for m in module.members(symbol) if len(rest & terms(self._source(m)).keys()) > len(rest) / 2]
            if members:
                yield from (self._guess(member, f"is in `{symbol.name}` and ") for member in self._best(members, 2))
            else:
                yield Target(symbol, "the change names it", symbol.line)

    def _using(self, name: str, symbols: Sequence[Symbol]) -> list[Target]:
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
        chosen = using if len(using) <= _MOST else sorted(using, key=lambda symbol: -self._fit(symbol))[:_MOST]
        if len(chosen) < len(using):
            self.notices.append(f"`{leaf}` is used in {len(using)} symbols; these are the {_MOST} that fit best.")
        return [Target(symbol, f"it uses `{leaf}`", lines[symbol], is_guess=True) for symbol in chosen]

    def _searched(self, paths: Sequence[str], scope: Place) -> list[Target]:
        """Search always returns something, so a hit counts only where it holds much of the description."""
        is_file = scope.path in paths
        if is_file and (module := self._code.module(scope.path)):
            symbols = list(module.symbols.values())
        else:
            symbols = [symbol for place in self._hits if place.path in paths and (symbol := self._code.symbol(place))]
        needed = _COVERS if scope.path == "." else _COVERS / 2
        fitting = [symbol for symbol in symbols if self._share(self._source(symbol)) >= needed]
        if len(self._terms) < 2 and not is_file:  # One word says too little, unless it is a name.
            fitting = [symbol for symbol in fitting if self._share(symbol.place.leaf)]
        return [self._guess(symbol) for symbol in self._best(fitting, 3)]

    def _guess(self, symbol: Symbol, also: str = "") -> Target:
        held = terms(self._source(symbol))
        shared = sorted((term for term in self._terms if term in held), key=lambda term: -self._weights[term])
        words = ", ".join(f"“{self._terms[term]}”" for term in shared[:4])
        return Target(symbol, f"a guess, as it {also}mentions {words}", symbol.line, is_guess=True)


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
        elif symbol.place.owner and name[0].islower():  # `ctx.invoke`, on some variable.
            by_closeness[3].append(symbol)
    return by_closeness[min(by_closeness)] if by_closeness else []
