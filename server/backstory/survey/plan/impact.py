"""Each symbol that a change is about: what it may affect, what its past asks of a change, and the risks."""

import posixpath
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from backstory.code.files import is_aside
from backstory.code.language import Capability, is_test, is_test_code, supports
from backstory.code.symbols import Place, SymbolKind
from backstory.history.changes import CodeChange, Standing, is_security_fix
from backstory.history.messages import is_vague
from backstory.learn.citations import name_of
from backstory.learn.relations import Relations
from backstory.learn.steps.history import is_reverted
from backstory.learn.subject import Subject
from backstory.learn.wording import retold, terms
from backstory.memory.recall import RecalledMemory, Relation
from backstory.project import Project
from backstory.survey.explore.summary import exports
from backstory.survey.plan.result import PlanItem
from backstory.survey.plan.targets import ChangeTarget, TargetFinder
from backstory.system.markdown import shorten
from backstory.system.phrases import count, names, quoted, sentence

_MANY_CALLERS = 8
_OFTEN_FIXED = 3
_MEMORIES = 4
_COMMITS, _SECURITY_FIXES = 2, 4


class Impact(Relations):
    """A target's relations, with the tests and the parts of it that fit the description of the change."""

    def __init__(self, target: ChangeTarget, finder: TargetFinder, subject_of: Callable[[Place], Subject]) -> None:
        super().__init__(target.symbol, subject_of)
        self.target = target
        self.named_tests, self.parts = finder.tests_like(target.symbol), finder.parts_like(target.symbol)
        self.can_be_tested = not is_test_code(self.place) and self.symbol.kind is not SymbolKind.CONSTANT

    @cached_property
    def dependants(self) -> list[Place]:
        """What calls or overrides it."""
        return [*(use.within for use in self.callers), *(symbol.place for symbol in self.descendants)]

    @cached_property
    def export(self) -> tuple[str, int] | None:
        """The file and line where the outermost package offers it, or its class."""
        if not supports(self.place.path, Capability.IMPORTS):
            is_offered = self.subject.is_public(self.symbol) and not is_aside(self.place.path)
            return (self.place.path, self.symbol.line) if is_offered else None
        if self.place.leaf.startswith("_") and not self.place.leaf.endswith("__"):
            return None
        code, top, steps = self.subject.project.code, self.place.symbol.partition(".")[0], self.place.path.split("/")
        for path in (posixpath.join(*steps[:depth], "__init__.py") for depth in range(1, len(steps))):
            package = code.module(path)
            if package and (line := exports(package).get(top)):
                imported = (code.imported(package, entry) for entry in package.imports if entry.name == top)
                if path == self.place.path or Place(self.place.path, top) in imported:
                    return path, line
        return None


def _point(impact: Impact, text: str, *, commit: str = "", memory: str = "") -> PlanItem:
    return PlanItem(text.strip(), impact.place.path, impact.symbol.line, commit, impact.symbol.name, memory)


def _quoted(change: CodeChange) -> str:
    commit = change.commit
    if is_vague(commit.subject):
        return f"commit {commit.short} ({commit.day})"
    return f"{quoted(commit.subject, 100)} ({commit.short}, {commit.day})"


def _memories(project: Project, impact: Impact) -> list[RecalledMemory]:
    found = (*project.recall.within(impact.place), *project.recall.memories(impact.place))
    return list({each.memory.id: each for each in found}.values())


def past(project: Project, impacts: Sequence[Impact], change: str) -> list[PlanItem]:
    """Memories, then the fixes and explained commits that share most with the description."""
    remembered: dict[str, PlanItem] = {}
    committed: dict[str, PlanItem] = {}
    wanted = terms(change).keys()
    for impact in impacts:
        for each in _memories(project, impact)[:_MEMORIES]:
            memory = each.memory
            stale = " (the code has changed since)" if each.needs_review else ""
            text = f"{memory.label} on `{name_of(each.place)}`{stale}: {retold(memory, 200).removeprefix('Fixed: ')}"
            remembered.setdefault(memory.id, _point(impact, text, memory=memory.id))
        about = wanted - terms(impact.symbol.name).keys()
        shared = {c: len(about & terms(f"{c.commit.subject} {c.reason}").keys()) for c in _standing(impact)}
        worth = [c for c in shared if c.is_fix or (c.reason and shared[c])]
        worth.sort(key=lambda c: -c.score - 2 * shared[c])
        security = [c for c in worth if is_security_fix(c.commit) and c.standing is Standing.STANDS][:_SECURITY_FIXES]
        for found in (*security, *[c for c in worth if c not in security][: _COMMITS if len(impacts) < 3 else 1]):
            kind = "Security fix in" if found in security else "Fixed in" if found.is_fix else "Changed in"
            text = f"{kind} `{impact.symbol.name}`: {_quoted(found)}. {sentence(shorten(found.reason, 200))}"
            committed.setdefault(found.commit.id, _point(impact, text, commit=found.commit.id))
    return [*remembered.values(), *committed.values()]


def _standing(impact: Impact) -> list[CodeChange]:
    return [c for c in impact.changes if c.score > 0 and not c.is_revert and not is_reverted(c, impact.changes)]


def risks(project: Project, impacts: Sequence[Impact]) -> list[PlanItem]:
    found = [point for impact in impacts for point in _risks(project, impact)]
    found += _exported(impacts)
    once: dict[str, PlanItem] = {}
    for point in found:
        once.setdefault(point.commit or point.memory or point.text, point)
    return list(once.values())


def _exported(impacts: Sequence[Impact]) -> Iterator[PlanItem]:
    exported = {impact: impact.export for impact in impacts if impact.export}
    for path in dict.fromkeys(path for path, _ in exported.values()):
        here = [impact for impact, export in exported.items() if export[0] == path]
        who = f"{names((impact.symbol.name for impact in here), 5)} {'is' if len(here) == 1 else 'are'}"
        yield PlanItem(f"{who} public through `{path}`, so may have callers elsewhere.", path, exported[here[0]][1])


def _risks(project: Project, impact: Impact) -> Iterator[PlanItem]:
    name = impact.symbol.name
    for each in _memories(project, impact):
        is_own = each.relation is Relation.OWN and each.place == impact.place
        if is_own and each.memory.is_long_term and not each.memory.is_machine_written and not each.needs_review:
            text = f"The {each.memory.type} “{each.memory.title}” is anchored to `{name}` and will go stale."
            yield _point(impact, f"{text} Confirm or supersede {each.memory.id} afterwards.", memory=each.memory.id)
    for revert in [change for change in impact.changes if change.is_revert][:2]:
        text = f"A change to `{name}` was taken back: {_quoted(revert)}. {sentence(shorten(revert.reason, 200))}"
        yield _point(impact, text, commit=revert.commit.id)
    fixes = [change for change in impact.changes if change.is_fix and not (change.is_revert or change.introduced)]
    if len(fixes) >= _OFTEN_FIXED:
        last = max(fixes, key=lambda change: change.commit.date)
        yield _point(impact, f"`{name}` has been fixed {len(fixes)} times, last by {_quoted(last)}.")
    sure = [use for use in impact.callers if use.is_sure]
    if len(sure) >= _MANY_CALLERS:
        files = count(len({use.within.path for use in sure}), "file")
        yield _point(impact, f"`{name}` has {len(sure)} users in {files}.")
    has_tests = impact.tests or impact.named_tests or impact.near_tests[1]
    if impact.can_be_tested and not has_tests and not any(is_test(path) for path, _ in impact.co_changed_files):
        yield _point(impact, f"No test was found for `{name}`, by its name, its nearest callers or its history.")
