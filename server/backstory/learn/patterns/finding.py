"""Telling conventions from coincidences."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence

from backstory.code.module import Module
from backstory.code.symbols import Place
from backstory.learn.patterns.calls import are_opposites
from backstory.learn.patterns.checking import cases_of, check, tally
from backstory.learn.patterns.noise import is_obvious, is_one_of_several, is_telling, is_up_to_the_base
from backstory.learn.patterns.rules import Case, Habit, Kin, Member, Pattern, Peers, Rule, Way, folder_of

_SHARE = 0.75
_SHARE_IF_GUESSED = 0.8
"""For a call that nothing but the count ties to its peers."""
_SHARE_OF_ALL = {False: 0.6, True: 0.7}
"""With the excused peers counted too. It takes more to call somebody an exception."""
_SHARE_ONCE_KNOWN = 0.6
"""Lower, so that new exceptions are reported as such and do not at once abolish the rule."""
_FOLLOWERS = 3
_FOLLOWERS_IF_LOOSE = 4
_LIFT = 2.0
_CHANCE = 0.01
_PRIOR = (0.5, 5.0)
"""Imagined followers and symbols outside the group, which keep a small file's base rate away from zero."""

_IN_ONE_FILE = (Kin.METHODS, Kin.PUBLIC)
_CLASSES = (Kin.SUBCLASSES, Kin.CLASSES_NAMED)
_LAST_RESORTS = (Kin.NAMED, Kin.FUNCTIONS)
_LOOSE = (Kin.NAMED, Kin.TAKING, Kin.FUNCTIONS, Kin.CALLERS, Kin.SUBCLASSES, Kin.CLASSES_NAMED)


def find_patterns(modules: Sequence[Module], known: Collection[Rule] = ()) -> list[Pattern]:
    """The conventions of each file and folder. A `known` rule stays while it holds, and no rewording replaces it."""
    scopes: dict[str, list[Module]] = defaultdict(list)
    for module in modules:
        scopes[module.path].append(module)
        scopes[folder_of(module.path)].append(module)
    rechecked = (check(rule, modules) for rule in sorted(known))
    chosen = [each for each in rechecked if len(each.followers) >= _FOLLOWERS and each.share >= _SHARE_ONCE_KNOWN]
    found = [each for scope, inside in scopes.items() for each in _found_in(scope, inside)]
    for pattern in sorted(found, key=_preference):
        if not is_obvious(pattern) and not is_up_to_the_base(pattern, modules) and not _is_said(pattern, chosen):
            chosen.append(pattern)
    return sorted((each for each in chosen if not _is_implied(each, chosen)), key=lambda pattern: pattern.rule)


def _found_in(scope: str, modules: Sequence[Module]) -> Iterator[Pattern]:
    is_folder = scope != modules[0].path
    groups: dict[Peers, list[Case]] = defaultdict(list)
    everyone: dict[bool, set[Place]] = defaultdict(set)
    having: dict[Habit, set[Place]] = defaultdict(set)
    for peers, cases in (group for module in modules for group in cases_of(module).items()):
        groups[peers] += cases
        for case in cases:
            everyone[peers.kin in _CLASSES].add(case.place)
            for habit in case.habits:
                having[habit].add(case.place)
    for peers, cases in groups.items():
        inside, population = {case.place for case in cases}, everyone[peers.kin in _CLASSES]
        for habit, seen in Counter(habit for case in cases for habit in case.habits).items():
            if seen < _FOLLOWERS or not is_telling(peers, habit):
                continue
            pattern = tally(Rule(scope, peers, habit), cases)
            if is_folder and (peers.kin in _IN_ONE_FILE or len({each.place.path for each in pattern.followers}) < 2):
                continue
            if is_one_of_several(pattern, cases):
                continue
            if _stands_out(pattern, len((having[habit] & population) - inside), len(population) - len(inside)):
                yield pattern


def _stands_out(pattern: Pattern, others_following: int, others: int) -> bool:
    """Enough followers, far more than the rest of the code would give, and too many to be luck."""
    peers, habit, followers = pattern.rule.peers, pattern.rule.habit, len(pattern.followers)
    is_pair = habit.way in (Way.THEN, Way.FINALLY)
    is_loose = peers.kin in _LOOSE or habit.way in (Way.CALLS, Way.RAISES) or bool(pattern.excused)
    is_loose = is_loose and not (is_pair and are_opposites(peers.name, habit.name))
    if followers < (_FOLLOWERS_IF_LOOSE if is_loose else _FOLLOWERS) or pattern.share < _SHARE:
        return False
    if followers < _SHARE_OF_ALL[bool(pattern.exceptions)] * (pattern.size + len(pattern.excused)):
        return False
    if (habit.way is Way.CALLS or (is_pair and is_loose)) and pattern.share < _SHARE_IF_GUESSED:
        return False
    if is_pair and is_loose and others_following > followers:
        return False  # A call that follows many things is not this one's other half.
    base_rate = (others_following + _PRIOR[0]) / (others + _PRIOR[1])
    return pattern.share >= _LIFT * base_rate and _chance(followers, pattern.size, base_rate) <= _CHANCE


def _chance(hits: int, tries: int, rate: float) -> float:
    """Of at least so many hits by luck. Worked in logarithms, since the coefficients of a large group overflow."""
    return sum(
        math.exp(math.log(math.comb(tries, k)) + k * math.log(rate) + (tries - k) * math.log1p(-rate))
        for k in range(hits, tries + 1)
    )


def _preference(pattern: Pattern) -> tuple[object, ...]:
    """Of patterns that say the same: the best supported, then the most recognisable peers and the strictest habit."""
    rule = pattern.rule
    support = len(pattern.followers) - len(pattern.exceptions)
    # A fair share of lapses in `finally` says more than the bare pairing that they all keep.
    support = pattern.size if rule.habit.way is Way.FINALLY else support
    kinds = list(Kin).index(rule.peers.kin), list(Way).index(rule.habit.way)
    return rule.peers.kin in _LAST_RESORTS, -support, kinds, -len(rule.scope), rule


def _is_said(pattern: Pattern, chosen: Sequence[Pattern]) -> bool:
    """Whether other patterns already say the same of most of its followers."""
    followers = _places(pattern.followers)
    covered = {place for other in chosen if _is_alike(pattern, other) for place in _places(other.followers)}
    return 2 * len(followers & covered) > len(followers)


def _is_implied(pattern: Pattern, chosen: Sequence[Pattern]) -> bool:
    """That all subclasses define a method goes without saying, beside a rule on how they do."""
    overrides = Peers(Kin.OVERRIDES, f"{pattern.rule.peers.name}.{pattern.rule.habit.name}")
    return not pattern.exceptions and any(other.rule.peers == overrides for other in chosen)


def _is_alike(pattern: Pattern, other: Pattern) -> bool:
    mine, theirs = pattern.rule, other.rule
    if mine.habit.name.removesuffix("()") == theirs.habit.name.removesuffix("()"):
        return True
    if mine.habit.way is theirs.habit.way and mine.habit.way in (Way.RAISES, Way.EXTENDS):
        return _places(pattern.followers) <= _places(other.followers)  # A class and its base.
    is_converse = (mine.peers.name, mine.habit.name) == (theirs.habit.name, theirs.peers.name)
    return is_converse and _places(pattern.exceptions) <= _places(other.exceptions)


def _places(members: Sequence[Member]) -> set[Place]:
    return {member.place for member in members}
