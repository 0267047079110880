"""Where a file has a shape."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from backstory.code.module import Module
from backstory.code.shapes.fixing import Edit, quick_fix, span_of
from backstory.code.shapes.patterns import Pattern
from backstory.code.shapes.shape import Shape
from backstory.code.shapes.terms import ANYTHING, NAME, Body, Term
from backstory.code.symbols import Kind

REACH = 8
"""How many steps from the faulty one its context may stand."""
_MAX_WORK = 20_000
"""Comparisons for one rule in one file."""
_MAX_MATCHES = 20

Names = dict[str, str]
"""The local that each placeholder stands for."""

_bodies: WeakKeyDictionary[Module, list[tuple[str, Body]]] = WeakKeyDictionary()
_without: set[int] = set()
"""The rules and functions that did not match. An edit leaves all functions but one as they were."""
_REMEMBERED = 50_000


@dataclass(frozen=True)
class Match:
    """Lines start at 1 and columns, in characters, at 0."""

    symbol: str
    line: int
    column: int
    end_line: int
    end_column: int
    fix: Edit | None


def find(shape: Shape, module: Module) -> list[Match]:
    """In the order of the file. A rule that runs out of work gives what it has found by then."""
    if not all(word.decode() in module.text for word in shape.words):
        return []
    search, matches = Search(shape), []
    for symbol, body in bodies(module):
        if shape.only_in not in ("", symbol) or not shape.words <= body.words:
            continue
        if (asked := hash((shape, body.source))) in _without:
            continue
        found = 0
        for number, term, names in search.within(body):
            found += 1
            if span := span_of(module, [term.node] if shape.expression else body.steps[number].nodes):
                matches.append(Match(symbol, *span, quick_fix(shape, module, body, term, names, span)))
            if len(matches) == _MAX_MATCHES:
                search.work = 0
        if search.work <= 0:
            break
        if not found:
            if len(_without) >= _REMEMBERED:
                _without.clear()
            _without.add(asked)
    return sorted(matches, key=lambda match: (match.line, match.column))


def bodies(module: Module) -> list[tuple[str, Body]]:
    """The functions that parse. In one that is half typed, the guard may be the broken part."""
    if (known := _bodies.get(module)) is None:
        functions = ((name, found) for name, found in module.found.items() if found.kind is Kind.FUNCTION)
        known = [(name, Body(node)) for name, found in functions for node in found.nodes if not node.has_error]
        _bodies[module] = known
    return known


class Search:
    """Matching never backtracks, and all of it is paid from one allowance."""

    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self._placeholders = frozenset(shape.locals)
        self.work = _MAX_WORK

    def within(self, body: Body) -> Iterator[tuple[int, Term, Names]]:
        if (rule := self._shape.patterns) is None:
            return
        self.work -= len(body.steps) // 4
        focus = rule.focus
        steps = body.steps_with(self._shape.focus_words)
        key = (focus.term.kind, focus.term.text)
        for number, term in ((number, term) for number, step in steps for term in step.terms.get(key, ())):
            if self.work <= 0:
                return
            names = self._bind(focus.term, term, {}, body)
            shift = body.steps[number].depth - focus.depth
            upward, downward = range(number - 1, -1, -1), range(number + 1, len(body.steps))
            for context, numbers in ((rule.above[::-1], upward), (rule.below, downward)):
                if names is not None:
                    names = self._in_order(context, numbers[:REACH], shift, names, body)
            if names is None:
                continue
            is_mended = (
                self._is_tested(rule.unless_tested, number, names, body)
                or self._on_the_way(rule.unless_above, number, upward, names, body)
                or self._on_the_way(rule.unless_below, number, downward, names, body)
            )
            if not is_mended and self.work > 0:
                yield number, term, names

    def _in_order(
        self, context: Sequence[Pattern], numbers: Iterable[int], shift: int, names: Names, body: Body
    ) -> Names | None:
        steps = (body.steps[number] for number in numbers)
        for pattern in context:
            level = (step for step in steps if step.depth == pattern.depth + shift)
            tries = (self._bind(pattern.term, step.term, names, body) for step in level)
            if (more := next((each for each in tries if each is not None), None)) is None:
                return None
            names = more
        return names

    def _is_tested(self, subjects: Sequence[Pattern], last: int, names: Names, body: Body) -> bool:
        for step in body.steps[: last + 1] if subjects else ():
            self.work -= 1
            for term in step.tested:
                if self.work <= 0 or any(self._bind(each.term, term, names, body) is not None for each in subjects):
                    return True
        return False

    def _on_the_way(self, wanted: Sequence[Pattern], start: int, numbers: range, names: Names, body: Body) -> bool:
        """Looks in the step's own block and those around it. What another branch does is no help."""
        depth = body.steps[start].depth + (numbers.step > 0)
        for number in numbers if wanted else ():
            self.work -= 1
            if self.work <= 0:
                break
            if (step := body.steps[number]).depth <= depth:
                depth = step.depth
                if any(self._bind(each.term, step.term, names, body) is not None for each in wanted):
                    return True
        return False

    def _bind(self, pattern: Term, term: Term, names: Names, body: Body) -> Names | None:
        pending = [(pattern, term)]
        while pending:
            wanted, found = pending.pop()
            self.work -= 1
            if wanted.kind == ANYTHING:
                continue
            if wanted.kind != found.kind or len(wanted.children) != len(found.children):
                return None
            if wanted.kind != NAME or wanted.text not in self._placeholders:
                if wanted.text != found.text:
                    return None
                pending += zip(wanted.children, found.children, strict=True)
            elif wanted.text not in names and found.text not in names.values() and found.text in body.locals:
                names = names | {wanted.text: found.text}
            elif names.get(wanted.text) != found.text:
                return None
        return names
