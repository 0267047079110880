"""The peers and habits of classes."""

import re
from collections.abc import Iterator

from backstory.code.nodes import field, text
from backstory.code.symbols import Kind, Symbol
from backstory.learn.patterns.bodies import (
    Context,
    decorators,
    expression,
    is_accessor,
    is_builtin,
    is_mixin,
    statements,
    walk,
)
from backstory.learn.patterns.rules import Case, Habit, Kin, Peers, Way


def class_cases(context: Context, symbol: Symbol) -> Iterator[Case]:
    name, symbols = symbol.name, context.module.symbols
    own = frozenset(Habit(Way.DECORATOR, decorator) for decorator in decorators(symbol))
    # A base for others may leave a member or a decorator to them.
    is_parent = name in context.parents
    for base in (base for base in context.bases(name) if not is_mixin(base)):
        mixins = {older for other in context.bases(name) if other != base for older in (other, *context.lineage(other))}
        mixins -= set(context.lineage(base))
        excused: set[Way | Habit] = {habit for mixin in mixins for habit in _members(context, mixin)}
        excused |= _set_on_instances(context, name)
        excused |= {Way.DECORATOR} if is_parent else set()
        if is_parent or any(mixin not in symbols and not is_builtin(mixin) for mixin in mixins):
            excused |= {Way.DEFINES, Way.SETS}
        habits = own | _members(context, name)
        yield Case(Peers(Kin.SUBCLASSES, base), symbol.place, symbol.line, habits, frozenset(excused))
    if (ending := re.search(r"(?<=.)[A-Z][a-z]+$", symbol.place.leaf)) and not name.startswith("_"):
        lineage = context.lineage(name)
        habits = own | {Habit(Way.EXTENDS, base) for base in lineage}
        # Another family is a choice. No family at all may be an oversight.
        is_chosen = frozenset(Way if is_parent else () if all(map(is_builtin, lineage)) else {Way.EXTENDS})
        yield Case(Peers(Kin.CLASSES_NAMED, f"*{ending[0]}"), symbol.place, symbol.line, habits, is_chosen)


def attributes(context: Context, symbol: Symbol) -> dict[str, str]:
    """What a class's body sets, with the values as written."""
    nodes = (node for node in map(expression, statements(context.definition(symbol))) if node.type == "assignment")
    pairs = ((text(field(node, "left")), text(field(node, "right"))) for node in nodes)
    return {name: value for name, value in pairs if value and name.isidentifier()}


def _members(context: Context, name: str) -> set[Habit]:
    symbol = context.module.symbols.get(name)
    if symbol is None or symbol.kind is not Kind.CLASS:
        return set()
    members = context.module.members(symbol)
    found = {Habit(Way.SETS if is_accessor(member) else Way.DEFINES, member.place.leaf) for member in members}
    return found | {Habit(Way.SETS, attribute) for attribute in attributes(context, symbol)}


def _set_on_instances(context: Context, name: str) -> set[Habit]:
    constructor = context.module.symbols.get(f"{name}.__init__")
    nodes = walk(context.definition(constructor)) if constructor else ()
    targets = (text(field(node, "left")) for node in nodes if node.type == "assignment")
    return {Habit(Way.SETS, target.removeprefix("self.")) for target in targets if target.startswith("self.")}
