"""What a fix changed, as guesses at where the fault was and at what mends it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from backstory.code.shapes.finding import REACH
from backstory.code.shapes.terms import NAME, WORD, Body, Step, Term

_MAX_HUNKS = 12
_TRIES = 3


@dataclass(frozen=True)
class Fault:
    number: int
    """The faulty step."""
    rewritten: Sequence[Step] = ()
    """What stands in its place after the fix."""
    tested: Term | None = None
    added_above: Step | None = None
    added_below: Step | None = None


def faults(old: Body, new: Body) -> Iterator[Fault]:
    """The likelier first, within each stretch that changed."""
    for start, end, new_start, new_end in _hunks(old, new)[:_MAX_HUNKS]:
        added = new.steps[new_start:new_end]
        known = {term.spelling() for step in old.steps[start:end] for term in step.tested}
        tested = (term for step in added for term in step.tested)
        subjects = [term for term in tested if term.spelling() not in known and term.names() & old.locals]
        if start == end:
            yield from _omissions(old, start, added, subjects, new.steps[new_start : new_end + 1])
        for number in range(start, end)[:_TRIES]:
            is_paired = end - start == len(added)
            fault = Fault(number, [added[number - start]] if is_paired else added if end - start == 1 else ())
            yield from (replace(fault, tested=subject) for subject in subjects[:_TRIES] if subject.kind != "call")
            yield fault


def differing(old: Term, new: Term) -> list[tuple[Term, Term]]:
    """The pairs of terms that hold the whole difference between two steps, from the smallest outwards."""
    pairs = []
    while (old.kind, old.text, len(old.children)) == (new.kind, new.text, len(new.children)):
        unlike = [pair for pair in zip(old.children, new.children, strict=True) if not _same(*pair)]
        if len(unlike) != 1:
            break
        is_callee = old.kind == "call" and unlike[0][0] is old.children[0]
        old, new = unlike[0]
        if not is_callee:
            pairs.append((old, new))
    return pairs[::-1]


def vocabulary(term: Term, body: Body) -> set[str]:
    """The variables and attributes by which two steps can be about the same thing."""
    used = {each.text for each in term.walk() if each.kind == WORD or (each.kind == NAME and each.text in body.locals)}
    return used - {"self", "cls"}


def outline(body: Body, *, with_depth: bool) -> list[object]:
    return [(step.term.spelling(), with_depth and step.depth) for step in body.steps]


def _hunks(old: Body, new: Body) -> list[tuple[int, int, int, int]]:
    """Indentation counts only where nothing else changed: a guard indents all that it guards."""
    for with_depth in (False, True):
        matcher = SequenceMatcher(None, outline(old, with_depth=with_depth), outline(new, with_depth=with_depth))
        if hunks := [code[1:] for code in matcher.get_opcodes() if code[0] != "equal"]:
            return hunks
    return []


def _omissions(
    old: Body, at: int, added: Sequence[Step], subjects: Sequence[Term], with_next: Sequence[Step]
) -> Iterator[Fault]:
    """Where a fix only adds, the fault is in a step that needed what was added."""
    following = range(at, len(old.steps))
    for subject in subjects[:_TRIES]:
        uses = [n for n in following if any(_same(subject, term) for term in old.steps[n].term.walk())]
        uses.sort(key=lambda number: not _can_fail(old.steps[number].term, subject))
        yield from (Fault(number, with_next if number == at else (), tested=subject) for number in uses[:1])
    for step in added[:_TRIES]:
        about = vocabulary(step.term, old)
        near = sorted(range(max(at - REACH, 1), min(at + REACH, len(old.steps))), key=lambda n: abs(n - at + 0.4))
        related = [number for number in near if about & vocabulary(old.steps[number].term, old)]
        for number in dict.fromkeys([*related[:2], *near[:2]]):
            if number >= at:
                yield Fault(number, with_next if number == at else (), added_above=step)
            else:
                yield Fault(number, [old.steps[number], *added] if number == at - 1 else (), added_below=step)


def _can_fail(step: Term, subject: Term) -> bool:
    """Whether the step reaches into the subject or divides by it, which is what guards are mostly for."""
    for term in step.walk():
        if term.kind in ("attribute", "subscript") and any(_same(subject, child) for child in term.children):
            return True
        if term.text in ("_ / _", "_ // _") and any(_same(subject, part) for part in term.children[1].walk()):
            return True
    return False


def _same(one: Term, other: Term) -> bool:
    return (one.kind, one.text) == (other.kind, other.text) and one.spelling() == other.spelling()
