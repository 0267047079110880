"""Who keeps a rule, and who breaks it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from weakref import WeakKeyDictionary

from backstory.code.module import Module
from backstory.code.symbols import Kind, Place
from backstory.learn.patterns.bodies import Context, leaf
from backstory.learn.patterns.calls import call_cases
from backstory.learn.patterns.classes import class_cases
from backstory.learn.patterns.functions import function_cases
from backstory.learn.patterns.rules import Case, Member, Pattern, Peers, Rule, Way

_INHERITED_BY_CALLING = (Way.DECORATOR, Way.GUARD, Way.FIRST_CALL, Way.HOLDS, Way.CALLS)
_cases: WeakKeyDictionary[Module, Mapping[Peers, Sequence[Case]]] = WeakKeyDictionary()


def check(rule: Rule, modules: Iterable[Module]) -> Pattern:
    """A rule's followers and exceptions in some files. Each file is judged alone, and walked once for all rules."""
    covered = (module for module in modules if rule.covers(module.path))
    return tally(rule, [case for module in covered for case in cases_of(module).get(rule.peers, ())])


def cases_of(module: Module) -> Mapping[Peers, Sequence[Case]]:
    if module not in _cases:
        context, found = Context(module), defaultdict(list)
        readers = {Kind.FUNCTION: (function_cases, call_cases), Kind.CLASS: (class_cases,)}
        for symbol in module.symbols.values():
            for case in (case for read in readers.get(symbol.kind, ()) for case in read(context, symbol)):
                found[case.peers].append(case)
        _cases[module] = dict(found)
    return _cases[module]


def tally(rule: Rule, cases: Sequence[Case]) -> Pattern:
    """A symbol counts once, however often it makes a call. One lapse makes it an exception."""
    # The function that the others call is not one of them.
    cases = [case for case in cases if rule.habit.way not in case.moot and not _is_called(case, rule)]
    keeping = [case for case in cases if rule.habit in case.habits]
    relied_on = {(case.place.path, case.place.leaf) for case in keeping if rule.habit.way in _INHERITED_BY_CALLING}
    lapses = _members(
        case
        for case in cases
        if rule.habit not in case.habits and case.excused.isdisjoint((rule.habit, rule.habit.way))
        if not any((case.place.path, name) in relied_on for name in case.delegates)
    )
    followers = {place: member for place, member in _members(keeping).items() if place not in lapses}
    excused = (member for place, member in _members(cases).items() if place not in followers and place not in lapses)
    return Pattern(rule, tuple(followers.values()), tuple(lapses.values()), tuple(excused))


def _is_called(case: Case, rule: Rule) -> bool:
    return case.place.leaf == leaf(rule.habit.name.removesuffix("()")) and rule.habit not in case.habits


def _members(cases: Iterable[Case]) -> dict[Place, Member]:
    found: dict[Place, Member] = {}
    for case in sorted(cases, key=lambda case: (case.place.path, case.line)):
        found.setdefault(case.place, Member(case.place, case.line))
    return found
