"""Who drives the subject, in what order, and which tests reach it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from backstory.code.customs import is_other_language, is_public, is_test_code
from backstory.code.files import is_test
from backstory.code.symbols import Kind, Place, Symbol
from backstory.inquiry.evidence import Evidence
from backstory.learn.reading.debt import suspect_unused
from backstory.learn.reading.outline import settings_read
from backstory.learn.reading.ties import ties
from backstory.learn.study.hypotheses import change_together, untested, way_in
from backstory.learn.study.notes import Gap, Hypothesis, Note, Reading, Sign, Tool, Topic, at, at_use, finding
from backstory.learn.subject import Subject, Use, is_support
from backstory.learn.wording import count, names

_SHOWN = 5
_GUESSED = 0.7
"""The confidence of a use that is matched by name."""
_BY_NAME = " (matched by method name)"


def read_callers(subject: Subject) -> Reading:
    drivers: dict[Place, list[tuple[Use, Symbol]]] = defaultdict(list)
    for symbol in subject.symbols:
        for use in subject.callers(symbol):
            drivers[use.within].append((use, symbol))
    ranked = sorted(
        drivers, key=lambda place: (is_support(place.path), -len({s.place.leaf for _, s in drivers[place]}), place)
    )
    notes = [_driver(place, drivers[place], 0.8 - 0.08 * rank) for rank, place in enumerate(ranked[:_SHOWN])]
    files = Counter(place.path for place in ranked)
    if len(ranked) > _SHOWN:
        where = names((path for path, _ in files.most_common()), 4)
        text = f"In all, {len(ranked)} places outside the tests use it, in {where}."
        notes.append(Note(Topic.USERS, text, (at_use(drivers[ranked[_SHOWN]][0][0]),), 0.2))
    notes += [*_entry_points(subject), *_preconditions(subject), *ties(subject)]
    reached = [symbol for symbol in subject.api if subject.uses(symbol) or _inherits_use(subject, symbol)]
    sure = sum(1.0 if any(use.is_sure for use in subject.uses(symbol)) else 0.8 for symbol in reached)
    idle = [
        symbol
        for symbol in subject.symbols
        if symbol.kind is not Kind.CONSTANT
        and not symbol.place.leaf.startswith("__")
        and not is_test_code(symbol.place)
        if not (subject.uses(symbol) or _inherits_use(subject, symbol) or _is_called_unseen(subject, symbol))
    ]
    first = {place.path: drivers[place][0][1].place.leaf for place in reversed(ranked)}
    reading = Reading(
        notes,
        0.5 + 0.5 * sure / max(1, len(subject.api)),
        signs=[Sign(change_together(subject.place.path, path), 2, "that file uses this one") for path in files],
        edges=[(path, str(subject.place), first[path]) for path in list(files)[:4]],
        blind_spot="Calls on objects of unknown type are matched by name, and other projects are not seen.",
    )
    return reading.plus(_ways_in(subject), suspect_unused(subject, idle))


def _ways_in(subject: Subject) -> Reading:
    """A library's own code may use little of it, so the tests stand in for its users."""
    top = [symbol for symbol in subject.api if not symbol.place.owner]
    users = {
        symbol: {
            use.within
            for part in (symbol, *subject.module(symbol).members(symbol))
            for use in (*subject.callers(part), *subject.tests(part))
        }
        for symbol in top
    }
    everyone = len(set().union(*users.values()))
    if len(top) <= 2 or everyone < 3:
        return Reading([], 1.0)
    most = max(top, key=lambda symbol: len(users[symbol]))
    signs = [
        Sign(
            way_in(symbol),
            (len(found) / everyone / 0.4) ** 2 + 0.01,
            f"{len(found)} of {everyone} users and tests name it",
        )
        for symbol, found in users.items()
    ]
    return Reading([], 1.0, hypotheses=[Hypothesis(way_in(most), 0.5, (at(most),), "it is named most")], signs=signs)


def _is_called_unseen(subject: Subject, symbol: Symbol) -> bool:
    """Outside Python, what is public is so on purpose, and methods are called through interfaces and traits."""
    if not is_other_language(symbol.place.path):
        return False
    is_started = symbol.place.leaf in ("main", "init", "default") or bool(symbol.details.decorators)
    return is_started or bool(symbol.place.owner) or is_public(subject.module(symbol), symbol)


def _inherits_use(subject: Subject, symbol: Symbol) -> bool:
    """A call of a base class's method is a call of its overrides."""
    kin = (base for base in subject.all_symbols.values() if base.place.leaf == symbol.place.leaf)
    return any(subject.uses(base) and symbol.place in [o.place for o in subject.overrides(base)] for base in kin)


def _driver(place: Place, uses: list[tuple[Use, Symbol]], worth: float) -> Note:
    uses = sorted(uses, key=lambda pair: pair[0].line)
    used = list(dict.fromkeys(symbol.name if use.is_sure else symbol.place.leaf for use, symbol in uses))
    who = f"`{place.symbol}` in `{place.path}`" if place.symbol else f"`{place.path}`"
    if len(used) > 1:
        text = f"{who} uses, in source order, {names(used, 5)}"
    else:
        text, worth = f"{who} uses `{used[0]}`: `{uses[0][0].text[:100]}`", worth - 0.2
    is_sure = all(use.is_sure for use, _ in uses)
    cites = tuple(dict.fromkeys(at_use(use) for use, _ in uses))[:3]
    return Note(Topic.USERS, f"{text}{_BY_NAME * (not is_sure)}.", cites, worth, confidence=1 if is_sure else _GUESSED)


def _entry_points(subject: Subject) -> Iterator[Note]:
    for symbol in subject.symbols:
        for use in subject.uses(symbol):
            above = subject.module(symbol).lines[use.line - 2] if use.within == Place(symbol.place.path) else ""
            if above.startswith("if __name__"):
                yield Note(Topic.USERS, f"Run as a script, it starts at `{symbol.name}`.", (at_use(use),), 0.8)
        if symbol.place.leaf == "main" and is_other_language(symbol.place.path):
            yield Note(Topic.USERS, f"Run as a program, it starts at `{symbol.name}`.", (at(symbol),), 0.8)
    hooks: dict[str, list[Symbol]] = defaultdict(list)
    for symbol in subject.symbols:
        for decorator in symbol.details.decorators:
            name = decorator.partition("(")[0]
            if name.rpartition(".")[2] in ("command", "group", "route", "task", "get", "post", "put", "delete"):
                hooks[name].append(symbol)
    for name, symbols in hooks.items():
        text = f"Registered through `@{name}`, so the framework calls them: {names(s.name for s in symbols)}."
        yield Note(Topic.USERS, text, tuple(map(at, symbols[:3])), 0.7)


def _preconditions(subject: Subject) -> Iterator[Note]:
    """A function that its callers in other files only call after a check by another: a rule that nothing states."""
    for module in subject.modules:
        calls: dict[str, dict[Place, Use]] = defaultdict(dict)
        for symbol in (s for s in module.symbols.values() if s.kind is Kind.FUNCTION):
            for use in reversed(subject.uses(symbol)):
                if use.within.symbol and use.within.path != module.path and not is_test_code(use.within):
                    calls[symbol.place.leaf][use.within] = use
        for leaf, callers in calls.items():
            for first, earlier in calls.items():
                kept = sorted(p for p in callers if p in earlier and earlier[p].line < callers[p].line)
                is_check = all(earlier[place].text.startswith(("if ", "elif ", "assert ")) for place in kept)
                if len(kept) < (2 if is_check else 3) or len(kept) < 0.75 * len(callers):
                    continue
                places = [s.place for s in module.symbols.values() if s.place.leaf == leaf]
                if any(
                    call.rpartition(".")[2] == first for p in places for call in module.symbols[p.symbol].details.calls
                ):
                    continue
                odd = [place.symbol for place in sorted(callers) if place not in kept]
                title = (
                    f"Callers {'check' if is_check else 'call'} `{first}` before `{leaf}`, which does not do so itself"
                )
                body = f"{len(kept)} of {len(callers)} callers in other files do: {names(p.symbol for p in kept)}"
                body += f"; not {names(odd)}." if odd else "."
                found = finding(f"{first} before {leaf} in {module.path}", "pattern", title, body, places, 0.7)
                cites = tuple(at_use(earlier[place]) for place in kept[:3])
                yield Note(Topic.CONVENTIONS, f"{title}. {body}", cites, 0.8, found)
                break


def inner_calls(subject: Subject, symbol: Symbol) -> list[Symbol]:
    lines = {
        other: use.line
        for other in subject.all_symbols.values()
        for use in reversed(subject.uses(other))
        if use.within == symbol.place and use.line > symbol.line and other.kind is Kind.FUNCTION and other is not symbol
    }
    return sorted(lines, key=lambda other: lines[other])


def callers_gap(subject: Subject, symbol: Symbol) -> Gap:
    def read() -> Reading:
        callers = [use for use in subject.uses(symbol) if not is_test_code(use.within) and use.within != symbol.place]
        above = subject.sources.code.references([use.within for use in callers[:3] if use.within.symbol])
        notes = []
        for use in list({use.within: use for use in reversed(callers[:3])}.values())[::-1]:
            outer = [u for u in above.get(use.within, ()) if not u.is_import and not is_test_code(u.within)]
            if outer := [
                u for u in outer if u.within.symbol and u.within != use.within and f"{use.within.leaf}(" in u.text
            ]:
                text = f"`{symbol.name}` is reached from {names(u.within.symbol for u in outer)}"
                text += f" through `{use.within.symbol}`{_BY_NAME * (not use.is_sure)}."
                sureness = 1 if use.is_sure else _GUESSED
                notes.append(Note(Topic.USERS, text, (at_use(use), at_use(outer[0])), 0.65, confidence=sureness))
        if len(inner := inner_calls(subject, symbol)) > 1:
            text = (
                f"`{symbol.name}` works through {names((s.place.leaf for s in inner), 9)}, in that order in its source."
            )
            notes.append(Note(Topic.INSIDE, text, (at(symbol),), 0.55))
        return Reading(notes, 1.0 if notes or callers else 0.5)

    return Gap(f"Follow the calls to and from {symbol.name}", read, 0.5, tool=Tool.FUNCTION)


def read_tests(subject: Subject) -> Reading:
    keys = {key: symbol for symbol in subject.symbols for key in settings_read(subject, symbol)}
    by_file: dict[str, list[tuple[Symbol, Evidence]]] = defaultdict(list)
    for symbol in subject.symbols:
        for use in subject.tests(symbol):
            by_file[use.within.path].append((symbol, at_use(use)))
    ranked = sorted(by_file, key=lambda path: -len({_test_of(cite) for _, cite in by_file[path]}))
    notes = []
    for path in ranked[:3]:
        cites = tuple({_test_of(cite): cite for _, cite in by_file[path]}.values())
        named = list(dict.fromkeys(symbol for symbol, _ in by_file[path]))
        sure = [s for s in named if any(u.is_sure and u.within.path == path for u in subject.tests(s))]
        text = f"`{path}` names {names(s.name for s in (*sure, *named))} in {count(len(cites), 'place')}"
        text += f"{_BY_NAME * (not sure)}."
        notes.append(Note(Topic.TESTS, text, cites[:3], 0.45, confidence=1 if sure == named else _GUESSED))
    settings: dict[str, dict[str, Evidence]] = defaultdict(dict)
    for module in (module for module in subject.mentioning(set(keys)) if is_test(module.path)):
        for number, line in enumerate(module.lines, 1):
            for key in (key for key in keys if key in line and re.search(rf"\b{key}\b", line)):
                if holder := module.symbol_at(number):
                    by_file[module.path].append((keys[key], at(holder, number)))
                    settings[module.path].setdefault(key, at(holder, number))
    for path in sorted(settings, key=lambda path: -len(settings[path]))[:1]:
        text = f"`{path}` names {len(settings[path])} of its {count(len(keys), 'setting')}: {names(settings[path])}."
        notes.append(Note(Topic.TESTS, text, tuple(settings[path].values())[:3], 0.44))
    reached = _reached(subject, {symbol.place for uses in by_file.values() for symbol, _ in uses})
    missed = [symbol for symbol in subject.api if not any(symbol.place.contains(place) for place in reached)]
    missed = [s for s in missed if s.kind is Kind.FUNCTION and not (is_test_code(s.place) or subject.is_abstract(s))]
    why = "no test names it, or anything here that uses it"
    guesses = [Hypothesis(untested(symbol), 0.6, (at(symbol),), why) for symbol in missed]
    # What other files call is often tested through them.
    driven = {
        s.place.leaf: u.within for s in subject.symbols for u in subject.callers(s) if not is_support(u.within.path)
    }
    signs = [
        Sign(untested(symbol), 0.4, f"`{driver.symbol or driver.path}` may bring tests to it")
        for symbol in missed
        if (driver := driven.get(symbol.place.leaf))
    ]
    if not by_file and not any(map(is_test, subject.sources.code.sources())):
        return Reading([], 0.5, unknown="The workspace has no tests.")
    return Reading(
        notes, 1 - 0.3 * len(missed) / len(subject.api) if subject.api else 0.0, hypotheses=guesses, signs=signs
    )


def _test_of(cite: Evidence) -> object:
    """In JavaScript a test is a callback, and has only its line."""
    return cite.symbol or (is_other_language(cite.path) and cite.line)


def _reached(subject: Subject, named: set[Place]) -> set[Place]:
    """What those symbols use in the subject, and so on. A class that is reached brings its overriding methods."""
    reached = set(named)
    while more := {
        place
        for place, symbol in subject.all_symbols.items()
        if place not in reached
        and (
            any(use.within in reached for use in subject.uses(symbol))
            or (place.leaf.startswith("__") and Place(place.path, place.owner) in reached)
            or (Place(place.path, place.owner) in reached and any(p.leaf == place.leaf for p in reached))
        )
    }:
        reached |= more
    return reached
