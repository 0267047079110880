"""What the subject is for, and what it depends on."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator

from backstory.code.symbols import Kind, Symbol
from backstory.inquiry.evidence import Evidence
from backstory.learn.notes import Gap, Note, Reading, Topic, at
from backstory.learn.subject import Subject
from backstory.learn.wording import count, gist, names

_SHOWN = 5
_SETTING = re.compile(r"""(?:\[|\.get\(|getenv\()["']([A-Z][A-Z0-9_]{3,})["']""")


def read_outline(subject: Subject) -> Reading:
    notes = [
        Note(Topic.PURPOSE, f"`{module.path}`: {gist(module.doc)}", (Evidence("", module.path, line=1),), 1.0)
        for module in subject.modules
        if gist(module.doc) and not subject.place.symbol
    ][:_SHOWN]
    top = [s for s in subject.api if not s.place.owner or s.place == subject.place] or subject.api
    top.sort(key=lambda symbol: -_reach(subject, symbol))
    notes += [_described(subject, symbol, 0.95 - 0.2 * rank) for rank, symbol in enumerate(top[:_SHOWN])]
    bases = [symbol for symbol in top if symbol.kind is Kind.CLASS and _duties(subject, symbol)]
    opens = [_overriders_gap(subject, base) for base in bases[:1]]
    bare = [symbol.name for symbol in top if not symbol.details.doc]
    support = 1 - 0.5 * len(bare) / len(top) if top else 0.5 * bool(notes)
    unknown = f"No docstring gives the purpose of {names(bare)}." if bare else ""
    return Reading([*notes, *_imports(subject), *_settings(subject)], support, opens, unknown)


def settings_read(subject: Subject, symbol: Symbol) -> dict[str, int]:
    """The upper-case keys that a function looks up, with their lines."""
    lines = subject.lines(symbol) if symbol.kind is Kind.FUNCTION else ()
    return {key: number for number, text in lines for key in _SETTING.findall(text)}


def _reach(subject: Subject, symbol: Symbol) -> float:
    inside = [symbol, *subject.module(symbol).members(symbol)]
    callers = {use.within for member in inside for use in subject.callers(member)}
    tests = {use.within for member in inside for use in subject.tests(member)}
    size = symbol.definitions[0].last - symbol.line
    return float(len(callers) + len(subject.subclasses(symbol)) + len(tests) ** 0.5 + size / 40)


def _described(subject: Subject, symbol: Symbol, worth: float) -> Note:
    details = symbol.details
    text = f"`{symbol.name}`" + (f" (extends {names(details.bases)})" if details.bases else "")
    methods = [member.place.leaf for member in subject.module(symbol).members(symbol)]
    calls = [call for call in details.calls if not call.startswith(".")]
    if summary := gist(details.doc):
        text += f": {summary}"
    elif methods or calls:
        text += f" has {names(methods, 5)}." if methods else f" calls {names(calls, 5)}."
    else:
        text = f"Defines `{details.signature}`."
    return Note(Topic.PURPOSE, text, (at(symbol),), max(0.1, worth if summary else worth / 2))


def _duties(subject: Subject, base: Symbol) -> list[Symbol]:
    """The methods that subclasses must or do override, the most overridden first."""
    members = [member for member in subject.module(base).members(base) if not member.place.leaf.startswith("_")]
    duties = [member for member in members if _is_abstract(subject, member) or subject.overrides(member)]
    return sorted(duties, key=lambda member: -len(subject.overrides(member)))


def _is_abstract(subject: Subject, method: Symbol) -> bool:
    last = [text for _, text in subject.lines(method)][-1:]
    return "abstractmethod" in " ".join(method.details.decorators) or "raise NotImplementedError" in "".join(last)


def _overriders_gap(subject: Subject, base: Symbol) -> Gap:
    def read() -> Reading:
        notes, duties = [], _duties(subject, base)
        for method in duties[:3]:
            others = subject.overrides(method)
            text = f"Subclasses {'must supply' if _is_abstract(subject, method) else 'may override'} `{method.name}`"
            text += f"; it is done in {names(o.place.owner for o in others)}." if others else "; none here does."
            notes.append(Note(Topic.USERS, text, (at(method), *map(at, others[:2])), 0.6))
        return Reading(notes, 1.0 if subject.overrides(duties[0]) else 0.5)

    return Gap(f"Find what overrides the methods of {base.name}", read, 0.5)


def _imports(subject: Subject) -> Iterator[Note]:
    """What its functions and classes really use. The standard library and imports for annotations say little."""
    used: dict[tuple[bool, str], list[tuple[str, Evidence]]] = defaultdict(list)
    for module in subject.modules:
        for entry in module.imports:
            target = subject.sources.code.imported(module, entry)
            package = entry.module.partition(".")[0]
            if subject.place.contains(target) if target else package in sys.stdlib_module_names:
                continue
            name = entry.alias or entry.name or package
            for symbol in (s for s in subject.symbols if s.place.path == module.path):
                written = (*symbol.details.calls, *symbol.details.bases, *symbol.details.decorators)
                if any(re.split(r"\W", word)[0] == name for word in written):
                    used[target is None, target.path if target else package or entry.module].append((name, at(symbol)))
    for (is_foreign, origin), uses in sorted(used.items(), key=lambda pair: -len(pair[1]))[: _SHOWN + 2]:
        text = f"Uses {names(name for name, _ in uses)} from {'the package ' * is_foreign}`{origin}`"
        yield Note(Topic.DEPENDENCIES, f"{text}, in {names(cite.symbol for _, cite in uses)}.", (uses[0][1],), 0.35)


def _settings(subject: Subject) -> Iterator[Note]:
    keys = {key: at(s, line) for s in subject.symbols for key, line in settings_read(subject, s).items()}
    if keys:
        text = f"It looks up {count(len(keys), 'setting')} by name: {names(keys, 12)}."
        yield Note(Topic.DEPENDENCIES, text, tuple(keys.values())[:3], 0.6)
