"""Regularities that are true, and still no convention."""

from collections.abc import Sequence

from backstory.code.module import Module
from backstory.code.nodes import text
from backstory.code.symbols import Kind
from backstory.learn.patterns.bodies import Context, is_builtin, is_stub, leaf
from backstory.learn.patterns.classes import attributes
from backstory.learn.patterns.rules import Case, Habit, Kin, Pattern, Peers, Way

_BLANKS = ("None", '""', "''", "NotImplemented")
_DESPITE_A_DEFAULT = 0.95
_WITH_AN_UNSEEN_BASE = 0.85


def is_telling(peers: Peers, habit: Habit) -> bool:
    """Not a tautology, and not what any Python code does."""
    if peers.kin is Kin.FUNCTIONS and habit.way is not Way.RAISES:
        return False
    match habit.way:
        case Way.DECORATOR | Way.CHECKS:
            return habit.name != peers.name
        case Way.CALLS:
            return peers.kin is Kin.OVERRIDES and leaf(peers.name) != "__init__"
        case Way.SUPER:
            return peers.kin is Kin.OVERRIDES
        case Way.RAISES | Way.EXTENDS | Way.TRANSLATES:
            return not is_builtin(habit.name) and habit.name != peers.name
        case Way.DEFINES:
            return habit.name != "__init__"
    return True


def is_one_of_several(pattern: Pattern, cases: Sequence[Case]) -> bool:
    """`@app.get` among views with `@app.post` is another choice, and no lapse."""
    habit, odd = pattern.rule.habit, {member.place for member in pattern.exceptions}
    owner = habit.name.rpartition(".")[0]
    rivals = {each for case in cases if case.place in odd for each in case.habits if each.way is Way.DECORATOR}
    rivals -= {each for case in cases if case.place not in odd for each in case.habits}
    return habit.way is Way.DECORATOR and any(owner and each.name.rpartition(".")[0] == owner for each in rivals)


def is_obvious(pattern: Pattern) -> bool:
    """What a glance shows, or any Python code does. Only an exception makes it worth saying."""
    peers, habit = pattern.rule.peers, pattern.rule.habit
    if pattern.exceptions:
        return False
    match habit.way:
        case Way.DECORATOR:  # `@app.route` and `@pytest.fixture` are what makes these functions peers.
            return "." in habit.name or peers.kin is Kin.PUBLIC
        case Way.SUPER:
            return leaf(peers.name).startswith("__")
        case Way.DEFINES:
            return habit.name.startswith("__")
    return habit.way in (Way.EXTENDS, Way.AS_CONTEXT)


def is_up_to_the_base(pattern: Pattern, modules: Sequence[Module]) -> bool:
    """Whether a base class forces a member on its subclasses, or has a default that some are free to keep."""
    base, habit = pattern.rule.peers.name, pattern.rule.habit
    if habit.way not in (Way.DEFINES, Way.SETS):
        return False
    homes = (Context(module) for module in modules if base in module.symbols)
    context = next((home for home in homes if base not in home.bases(base)), None)
    if context is None:
        # A base from elsewhere may demand what all its subclasses have, or have a default for the rest.
        return not pattern.exceptions or pattern.share < _WITH_AN_UNSEEN_BASE
    symbols = context.module.symbols
    for owner in (symbols[name] for name in (base, *context.lineage(base)) if name in symbols):
        if member := symbols.get(f"{owner.name}.{habit.name}"):
            node = context.definition(member)
            is_abstract = "abstractmethod" in map(leaf, member.details.decorators)
            is_forced = is_abstract or (is_stub(node) and "NotImplementedError" in text(node))
            return is_forced or pattern.share < _DESPITE_A_DEFAULT
        if owner.kind is Kind.CLASS and (value := attributes(context, owner).get(habit.name)):
            return value not in _BLANKS and pattern.share < _DESPITE_A_DEFAULT
    # Its own base, from elsewhere, may be the one that forces it.
    return not pattern.exceptions and any(name not in symbols for name in context.lineage(base))
