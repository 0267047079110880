"""Finds the options of a choice, and what the workspace has to say for and against each."""

import re
from dataclasses import dataclass, field
from itertools import chain, islice

from backstory.code.files import is_aside
from backstory.code.symbols import Symbol, SymbolKind
from backstory.history.changes import reason_of
from backstory.history.commits import Commit
from backstory.learn.questions.parse import names_in
from backstory.learn.questions.search import CandidateSearch, CandidateSymbol
from backstory.learn.questions.words import stems
from backstory.learn.wording import retold
from backstory.memory.decisions.status import is_rejection
from backstory.memory.kinds import DecisionData
from backstory.memory.record import Home, Memory, Status
from backstory.project import Project
from backstory.survey.points import Point
from backstory.survey.think.choices import ParsedChoice, RecordedOption, affirmed, mentions, options_in, side
from backstory.system.jobs import Job
from backstory.system.markdown import shorten
from backstory.system.phrases import quoted, sentence

DECIDED, WITNESSED, HINTED = 3, 2, 1
"""What a decision in force counts for; a memory or a revert; a commit or the code as it stands."""
_BEARS = 0.55
"""Above the half that a memory gets for words that are only somewhere in its body."""
_COMMIT_BEARS = 0.75
_NEAR = 0.1
_SHOWN, _FILES_TRIED = 3, 20
_REINSTATES = re.compile(r'reapply\b|revert "revert\b', re.IGNORECASE)
_REVERT = re.compile(r"revert\w*\b", re.IGNORECASE)


@dataclass
class OptionEvidence:
    """One option while it is being weighed."""

    title: str
    pros: list[Point] = field(default_factory=list)
    cons: list[Point] = field(default_factory=list)
    balance: int = 0

    def add(self, point: Point, is_for: bool, weight: int = 0) -> None:
        points = self.pros if is_for else self.cons
        if all(known.text != point.text for known in points):
            points.append(point)
            self.balance += weight if is_for else -weight


class OptionFinder:
    """Looks in the memories, the commits and the code, in that order."""

    def __init__(self, project: Project, choice: ParsedChoice, job: Job) -> None:
        self._project, self._choice, self._job = project, choice, job
        self.search = CandidateSearch(project, affirmed(choice.topic), job)
        self.options_found: list[OptionEvidence] = []
        self.background: list[Point] = []
        self._has_a_record = False

    def find(self) -> None:
        choice = self._choice
        sides = {name: OptionEvidence(name) for name in choice.alternatives}
        if choice.is_yes_or_no:
            sides = {choice.topic: OptionEvidence(f"Yes: {choice.topic}")}
        self.options_found += sides.values()
        searches = {
            name: CandidateSearch(self._project, f"{name} {choice.context}", self._job) for name in choice.alternatives
        }
        self._job.progress("Recall what was decided")
        found = [pair for search in (self.search, *searches.values()) for pair in search.memories(_BEARS)]
        best = max((share for share, _ in found), default=0.0)
        found.sort(key=lambda pair: (not pair[1].is_current, -pair[0]))
        close = [memory for share, memory in found if share >= 0.7 * best]
        for memory in list({memory.id: memory for memory in close}.values())[:_SHOWN]:
            self._recall(memory, sides)
        self._job.progress("Look for what was tried")
        for thing, weighed in sides.items():
            self._tried(searches.get(thing, self.search), thing, weighed)
        self._job.progress("Read the code concerned")
        for name in choice.alternatives:
            self._in_use(name, sides[name])
        if choice.is_of_place:
            self.options_found += map(self._place, self._nearest())
        elif not choice.alternatives:
            self.background += map(self._described, self._nearest())

    def _recall(self, memory: Memory, sides: dict[str, OptionEvidence]) -> None:
        point = self._remembered(memory)
        is_in_force = memory.status is Status.ACTIVE and not (memory.is_machine_written or memory.is_an_agents)
        weight = (DECIDED if memory.type == "decision" else WITNESSED) if is_in_force else 0
        if memory.type == "decision" and (options := options_in(memory)):
            if self._has_a_record:  # Two records' options are answers to two different questions.
                self.background.append(point)
            else:
                self._weighed_before(memory, options, sides, weight)
            return
        is_rejected = is_rejection(_written_status(memory))
        taken = {thing: side(f"{memory.title}. {memory.summary}", thing) for thing in sides}
        if memory.type == "decision":  # Its title says what was decided, with or without a verb.
            taken = {thing: said or int(mentions(memory.title, thing)) for thing, said in taken.items()}
        if is_rejected:
            taken, weight = {thing: -1 for thing, said in taken.items() if said > 0}, DECIDED
        elif not memory.is_current:
            taken = {}
        for thing, said in taken.items():
            if said:
                sides[thing].add(point, said > 0, weight)
        if not any(taken.values()):
            self.background.append(point)

    def _weighed_before(
        self, record: Memory, options: list[RecordedOption], sides: dict[str, OptionEvidence], weight: int
    ) -> None:
        """The record's options join the question's. Those not asked about are shown where they won, or none was."""
        path, point = self._project.store.label(record.file), self._remembered(record)
        asked = {}
        for name in self._choice.alternatives:
            if fitting := [option for option in options if mentions(option.title, name) or name == option.title]:
                asked[min(fitting, key=lambda option: len(option.title))] = sides[name]
        if self._choice.alternatives and not asked:
            self.background.append(point)
            return
        self._has_a_record = True
        for option in options:
            if option not in asked and asked and not option.is_chosen:
                continue
            if option not in asked:
                self.options_found.append(OptionEvidence(shorten(option.title, 120)))
            weighed = asked.get(option, self.options_found[-1])
            if option.is_chosen:
                weighed.add(Point(point.text, path, option.line), True, weight)
            else:
                verdict = "Considered" if option.is_chosen is None else "Considered and not chosen"
                passed = Point(f"{verdict} in “{record.title}”.", path, option.line)
                weighed.add(passed, False, weight if option.is_chosen is False else 0)
            for argument in option.arguments:
                text = sentence(shorten(argument.text, 240))
                weighed.add(Point(text[0].upper() + text[1:], path, argument.line), argument.is_for)
        if not any(option.is_chosen for option in options):
            self.background.append(point)

    def _remembered(self, memory: Memory) -> Point:
        written = _written_status(memory) if memory.home is Home.RECORD else ""
        kind = memory.type if memory.status is Status.ACTIVE else f"{written or memory.status} {memory.type}"
        return Point(f"{kind.capitalize()}: {retold(memory, 280)}", self._project.store.label(memory.file), 1)

    def _tried(self, search: CandidateSearch, thing: str, weighed: OptionEvidence) -> None:
        commits = [commit for _, commit in search.commits(_COMMIT_BEARS) if mentions(commit.subject, affirmed(thing))]
        reverts = [commit for commit in commits if _REVERT.match(commit.subject)]
        standing = [c for c in commits if c not in reverts and not any(c.subject in r.subject for r in reverts)]
        undone = [commit for commit in reverts if not any(_reinstates(later, commit) for later in commits)]
        for commit in [commit for commit in undone if not _REINSTATES.match(commit.subject)][:_SHOWN]:
            # What was taken back is the thing itself, unless the commit spoke against it.
            was_for = side(commit.subject, thing) or (1 if affirmed(thing) == thing else -1)
            weighed.add(_committed(commit, "Tried and reverted"), was_for < 0, WITNESSED)
        if not self._choice.alternatives:
            self.background += [_committed(commit, "Commit") for commit in standing[:_SHOWN]]
            return
        # "Don't crash on X" is not against X. A commit takes a side where it sets X against a rival, or drops it.
        drops = re.compile(rf"(?:drop|remov)\w* (?:support for |the )?{re.escape(thing)}(?: dependency)?[\W\d]*", re.I)
        naming = [commit for _, commit in CandidateSearch(self._project, thing, self._job).commits(_COMMIT_BEARS)]
        naming = [commit for commit in {*standing, *naming} if not _REVERT.match(commit.subject)]
        for commit in sorted(naming, key=lambda commit: commit.date, reverse=True):
            rivals = sum(mentions(commit.subject, name) for name in self._choice.alternatives)
            if (rivals > 1 or drops.fullmatch(commit.subject)) and (said := side(commit.subject, thing)):
                weighed.add(_committed(commit, "Commit"), said > 0, HINTED)

    def _in_use(self, name: str, weighed: OptionEvidence) -> None:
        """An alternative may be one of the workspace's symbols, or something that they call or import."""
        search = CandidateSearch(self._project, name, self._job)
        if names_in(name) and search.named:
            self._argue_place(search.named[0], weighed)
            return
        bare = name.strip("`()")
        spelled = re.compile(rf"{re.escape(bare)}\b", re.IGNORECASE)
        # People write a package's name in any case, and `NamedTuple` is not `namedtuple`.
        members = {bare, bare.lower()} if bare.isupper() or bare.istitle() else {bare}
        for symbol in (found.symbol for found in search.candidates if not is_aside(found.symbol.place.path)):
            module = self._project.code.parse(symbol.place.path)
            imported = {entry.alias or entry.module for entry in module.imports if not entry.name}
            for call in symbol.details.calls:
                owner, _, leaf = call.rpartition(".")
                if not (spelled.match(call) or (owner in imported and leaf in members)):
                    continue
                numbered = enumerate(module.lines, 1)
                line = next((n for n, text in numbered if symbol.covers(n) and call in text), symbol.line)
                weighed.add(Point(f"In use: `{symbol.name}` calls `{call}`.", symbol.place.path, line), True, HINTED)
                return
        naming = (path for path, words in search.words_by_file.items() if bare in words and not is_aside(path))
        for file in filter(None, map(self._project.code.module, chain(search.files, islice(naming, _FILES_TRIED)))):
            for entry in file.imports:
                if what := entry.module if spelled.match(entry.module) else entry.name in members and entry.name:
                    weighed.add(Point(f"In use: `{what}` is imported.", file.path, entry.line), True, HINTED)
                    return

    def _nearest(self) -> list[CandidateSymbol]:
        """What is to be built is not there yet, so a symbol need only be named after a part of it."""
        words = self.search.words
        known = words.only({stem for stem in words.spelled if words.spread[stem]})

        def fit(leaf: str) -> float:
            """How much of the question a name holds, times how much of the name that is."""
            return known.share(leaf) * len(stems(leaf) & known.spelled.keys()) / max(1, len(stems(leaf)))

        def could_hold_it(found: CandidateSymbol) -> bool:
            return found.symbol.kind is not SymbolKind.CONSTANT and known.share(found.label, found.source) >= 0.5

        fits = {
            found: fit(found.symbol.place.leaf)
            for found in self.search.candidates
            if not is_aside(found.symbol.place.path) and (not self._choice.is_of_place or could_hold_it(found))
        }
        enough = max(_NEAR, 0.5 * max(fits.values(), default=0.0))
        return [found for found in fits if fits[found] >= enough][:_SHOWN]

    def _described(self, found: CandidateSymbol) -> Point:
        text, cite = self.search.describe(found)
        return Point(text, cite.path, cite.line)

    def _place(self, found: CandidateSymbol) -> OptionEvidence:
        weighed = OptionEvidence(f"In `{found.symbol.place}`")
        self._argue_place(found, weighed)
        return weighed

    def _argue_place(self, found: CandidateSymbol, weighed: OptionEvidence) -> None:
        symbol = found.symbol
        weighed.add(self._described(found), True)
        for each in self._project.recall.memories(symbol.place):
            if each.place == symbol.place:
                point = self._remembered(each.memory)
                if each.memory.type in ("error", "bug", "lesson"):
                    weighed.add(point, False)
                else:
                    self.background.append(point)
        if symbol.kind is SymbolKind.FUNCTION:
            self._troubles(symbol, weighed)

    def _troubles(self, symbol: Symbol, weighed: OptionEvidence) -> None:
        changes = sorted(self._project.history.of(symbol.place, self._job), key=lambda c: c.commit.date, reverse=True)
        changes = [change for change in changes if change.is_telling]
        for change in [change for change in changes if change.is_revert][:1]:
            weighed.add(_committed(change.commit, "A change here was reverted"), False)
        if len(fixes := [change.commit for change in changes if change.is_fix and not change.is_revert]) > 1:
            weighed.add(_committed(fixes[0], f"It has needed {len(fixes)} fixes, the last"), False)


def _written_status(memory: Memory) -> str:
    return (DecisionData.of(memory) or DecisionData()).written_status


def _reinstates(later: Commit, revert: Commit) -> bool:
    return bool(_REINSTATES.match(later.subject)) and later.date > revert.date


def _committed(commit: Commit, lead: str) -> Point:
    text = f"{lead}, {commit.day}: {quoted(commit.subject, 120)}."
    return Point(f"{text} {sentence(shorten(reason_of(commit), 240))}".strip(), "", 0, commit.id)
