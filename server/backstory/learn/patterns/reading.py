"""Habits that most of a group of peers share, with their exceptions."""

import builtins
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from backstory.code.module import Module
from backstory.code.symbols import Kind, Symbol
from backstory.learn.notes import Note, Reading, Topic, at, finding
from backstory.learn.subject import Subject, base_name
from backstory.learn.wording import names

_SUPPORT = 0.75
_LANGUAGE = frozenset({"property", "staticmethod", "classmethod", "overload", "cached_property", "abstractmethod"})
_PAIRS = {"acquire": "release", "push": "pop", "open": "close", "connect": "close", "begin": "commit", "lock": "unlock"}


def read_conventions(subject: Subject) -> Reading:
    notes = [note for module in subject.modules for note in _of(subject, module)]
    # A file that does not parse may hide the exceptions, or the support.
    return Reading(notes, 1.0 if all(module.is_whole for module in subject.modules) else 0.5)


def _of(subject: Subject, module: Module) -> Iterator[Note]:
    functions = [symbol for symbol in module.symbols.values() if symbol.kind is Kind.FUNCTION]
    peers: dict[str, list[Symbol]] = defaultdict(list)
    for symbol in functions:
        decorators = _decorators(symbol)
        if not symbol.place.leaf.startswith("_"):
            peers[f"public methods of `{symbol.place.owner}`" if symbol.place.owner else "public functions"].append(
                symbol
            )
        for name in decorators:
            peers[f"`@{name}` functions"].append(symbol)
    seen: set[tuple[str, tuple[Symbol, ...]]] = set()
    for label, group in sorted(peers.items()):
        for name in sorted({name for symbol in group for name in _decorators(symbol)}):
            keeping = [symbol for symbol in group if name in _decorators(symbol)]
            if f"`@{name}`" not in label and (name, tuple(keeping)) not in seen:
                seen.add((name, tuple(keeping)))
                yield from _rule(label, f"are wrapped in `@{name}`", group, keeping)
    yield from _bases(module)
    yield from _overrides(subject, module)
    yield from _errors(subject, functions)
    for opener, closer in _PAIRS.items():
        group = [
            s for s in functions if _receivers(s, opener) and s.place.leaf not in (opener, "__enter__", "__init__")
        ]
        keeping = [symbol for symbol in group if _receivers(symbol, closer)]
        yield from _rule(f"functions that call `.{opener}()`", f"also call `.{closer}()`", group, keeping)


def _decorators(symbol: Symbol) -> set[str]:
    written = (decorator.partition("(")[0] for decorator in symbol.details.decorators)
    return {name for name in written if name.rpartition(".")[2] not in _LANGUAGE}


def _receivers(symbol: Symbol, method: str) -> list[str]:
    return [call for call in symbol.details.calls if call.endswith(f".{method}")]


def _bases(module: Module) -> Iterator[Note]:
    kin: dict[str, list[Symbol]] = defaultdict(list)
    for symbol in module.symbols.values():
        if symbol.kind is Kind.CLASS and (suffix := re.search(r"(?<=.)[A-Z][a-z]+$", symbol.name)):
            kin[suffix[0]].append(symbol)
    for ending, classes in kin.items():
        lineage = {symbol: _ancestors(module, symbol) for symbol in classes}
        base = min(
            sorted(set().union(*lineage.values())), key=lambda b: -sum(b in a for a in lineage.values()), default=""
        )
        group = [
            symbol
            for symbol in classes
            if symbol.name != base and symbol.name not in _ancestors(module, module.symbols.get(base))
        ]
        keeping = [symbol for symbol in group if base in lineage[symbol]]
        # A class's own line shows its base, and a memory on it would show on every member.
        yield from _rule(f"`…{ending}` classes", f"extend `{base}`", group, keeping, is_kept=False)


def _ancestors(module: Module, symbol: Symbol | None) -> set[str]:
    found: set[str] = set()
    pending = [symbol]
    while pending:
        if child := pending.pop():
            new = set(map(base_name, child.details.bases)) - found - {"ABC", "Generic", "object"}
            found |= new
            pending += [module.symbols.get(name) for name in new]
    return found


def _overrides(subject: Subject, module: Module) -> Iterator[Note]:
    covered: set[str] = set()
    for method in module.symbols.values():
        if method.name in covered or method.kind is not Kind.FUNCTION:
            continue
        group = [symbol for symbol in subject.overrides(method) if symbol.place.path == module.path]
        covered |= {symbol.name for symbol in group}
        label, parent = f"overrides of `{method.name}`", f"super().{method.place.leaf}"
        yield from _rule(label, f"call `{parent}()`", group, [s for s in group if parent in s.details.calls])
        for call in sorted({c for symbol in group for c in symbol.details.calls if re.fullmatch(r"self\.\w+", c)}):
            failing = [s for s in group if call in s.details.calls or _raised(subject, s)]
            if _never_returns(subject, module, method, call):
                keeping = [symbol for symbol in failing if call in symbol.details.calls]
                habit = f"do it through `{call}()`"
                yield from _rule(f"{label} that reject something", habit, failing, keeping, base=method)


def _never_returns(subject: Subject, module: Module, method: Symbol, call: str) -> bool:
    called = module.symbols.get(f"{method.place.owner}.{call.removeprefix('self.')}")
    if called is None or not _raised(subject, called):
        return False
    return not any(text.startswith("return") for _, text in subject.lines(called))


def _raised(subject: Subject, symbol: Symbol) -> set[str]:
    raised = (re.match(r"raise ((?:\w+\.)*[A-Z]\w*)", text) for _, text in subject.lines(symbol))
    return {found[1] for found in raised if found} - {"NotImplementedError"}


def _errors(subject: Subject, functions: Sequence[Symbol]) -> Iterator[Note]:
    raised = {symbol: errors for symbol in functions if (errors := _raised(subject, symbol))}
    for error in sorted(set().union(*raised.values())):
        keeping = [symbol for symbol, errors in raised.items() if error in errors]
        yield from _rule(
            "functions that raise", f"raise `{error}`", list(raised), keeping, is_kept=not hasattr(builtins, error)
        )


def _rule(
    label: str,
    habit: str,
    group: Sequence[Symbol],
    keeping: Sequence[Symbol],
    *,
    is_kept: bool = True,
    base: Symbol | None = None,
) -> Iterator[Note]:
    """An exception is remembered where it stands. A rule without one is remembered only on the `base` it binds."""
    if len(keeping) < max(3, _SUPPORT * len(group)):
        return
    odd, path = [symbol for symbol in group if symbol not in keeping], group[0].place.path
    title = f"{len(keeping)} of {len(group)} {label} here {habit}" if odd else f"All {len(group)} {label} here {habit}"
    body = f"The exception{'s are' if len(odd) > 1 else ' is'} {names(s.name for s in odd)}. " if odd else ""
    body += f"For the usual way, see {names(symbol.name for symbol in keeping[:2])}."
    places = [symbol.place for symbol in odd or ([base] if base else [])]
    kept = finding(f"{label} {habit} in {path}", "pattern", title, body, places, len(keeping) / (len(group) + 1))
    worth = 0.6 + 0.25 * len(keeping) / len(group) if places and is_kept else 0.45
    cites = tuple(map(at, (*odd[:2], *keeping[:2])))
    yield Note(Topic.CONVENTIONS, f"{title}. {body}", cites, worth, kept if places and is_kept else None)
