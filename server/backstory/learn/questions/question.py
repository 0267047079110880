"""Answering a question from the code, the commits and the memories."""

import contextlib
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from backstory.code.files import is_test
from backstory.code.source import Unparsable
from backstory.code.symbols import Kind, Place, Symbol
from backstory.history.commits import Commit
from backstory.index.entries import Hit, Within
from backstory.index.index import IndexUnavailable
from backstory.inquiry.sources import Sources
from backstory.learn.notes import Gap, Note, Reading, Topic, at
from backstory.learn.past import history_gap, told
from backstory.learn.study import Study, remembered
from backstory.learn.subject import Subject
from backstory.learn.usage import callers_gap
from backstory.learn.wording import gist, names, terms
from backstory.system.jobs import Job
from backstory.system.markdown import shorten

_ANSWERS = 0.5
"""The share of a question's weight that one function, commit or memory must hold to be called an answer."""
_HINTS = 0.3
_SHOWN = 6


class Question(Study):
    """Search always returns something, so each hit is weighed by the words it shares. Rare words weigh most."""

    def __init__(self, sources: Sources, question: str, max_steps: int, job: Job, about: Sequence[Place] = ()) -> None:
        searches = {"memories": self._memories, "code": self._code, "history": self._commits}
        gaps = [Gap(f"Search the {name}", read, is_basic=True) for name, read in searches.items()]
        super().__init__(question, gaps, max_steps)
        self._sources, self._job, self._terms = sources, job, terms(question)
        self.notices: list[str] = []

    @property
    def is_answered(self) -> bool:
        return self._supports[0] >= _ANSWERS

    @property
    def _supports(self) -> list[float]:
        found = (self.readings.get(gap.purpose) for gap in self.gaps if gap.is_basic)
        return sorted((reading.support if reading else 0.0 for reading in found), reverse=True)

    def confidence(self) -> float:
        """Shared words alone never make it sure: that takes a second kind of source that agrees."""
        best, second, _ = self._supports
        return 0.8 * best + (0.15 * second if second >= _ANSWERS and not self.open else 0.0)

    @cached_property
    def _files(self) -> dict[str, set[str]]:
        """The question's words that each source file holds."""
        found = {}
        for path in self._sources.code.sources():
            self._job.check()
            with contextlib.suppress(Unparsable):
                words = " ".join(set(self._sources.code.text(path).split()))
                found[path] = terms(f"{path} {words}").keys() & self._terms.keys()
        return found

    @cached_property
    def _weights(self) -> dict[str, float]:
        spread = Counter(term for held in self._files.values() for term in held)
        return {term: math.log(1 + (len(self._files) + 1) / (spread[term] + 0.5)) for term in self._terms}

    def _share(self, text: str) -> float:
        held = terms(text)
        return sum(weight for term, weight in self._weights.items() if term in held) / (
            sum(self._weights.values()) or 1
        )

    def _hits(self, within: Within) -> list[Hit]:
        try:
            return self._sources.index.search(self.goal, within=within, limit=12, job=self._job)
        except IndexUnavailable as error:
            self.notices.append(f"Only the question's own words were looked for. {error}")
            return []

    def _memories(self) -> Reading:
        notes = []
        for memory in (memory for memory in self._sources.store.all() if memory.is_current):
            places = [found.place for found in self._sources.recall.located(memory)]
            share = self._share(" ".join([memory.text, *memory.tags, *(place.symbol for place in places)]))
            if share >= _ANSWERS:
                notes.append(remembered(self._sources, memory, next(iter(places), None), Topic.ANSWERS, share))
        notes.sort(key=lambda note: -note.worth)
        return Reading(notes[:3], notes[0].worth if notes else 0.0)

    def _code(self) -> Reading:
        ranks = {Place(hit.path, hit.symbol): rank for rank, hit in enumerate(self._hits(Within.CODE))}
        likely = sorted(
            self._files, key=lambda path: (is_test(path), -sum(self._weights[t] for t in self._files[path]))
        )
        scored: list[tuple[float, float, Symbol, int]] = []
        for path in dict.fromkeys([*(place.path for place in ranks), *likely[:8]]):
            module = self._sources.code.module(path)
            for symbol in module.symbols.values() if module else ():
                assert module
                share = self._share(f"{symbol.name} {module.source(symbol, with_members=False)}")
                if share >= _HINTS:
                    found = 0.45 / (1 + ranks[symbol.place] / 3) if symbol.place in ranks else 0.0
                    worth = (0.4 * share + 0.25 * self._share(symbol.name) + found) * (0.3 if is_test(path) else 1)
                    part = symbol.definitions[0]
                    lines = range(
                        part.line, min(part.last, len(module.lines)) + 1 if symbol.kind is Kind.FUNCTION else 0
                    )
                    line = max(lines, key=lambda number: self._share(module.lines[number - 1]), default=part.line)
                    scored.append((worth, share, symbol, line))
        best = sorted(scored, key=lambda entry: -entry[0])[:_SHOWN]
        absent = [word for term, word in self._terms.items() if not any(term in held for held in self._files.values())]
        unknown = f"No source file mentions {names(absent)}." if absent else ""
        support = max((share for _, share, _, _ in best), default=0.0)
        if support < _ANSWERS and absent:
            return Reading([], support, unknown=unknown)
        leads = []
        if support >= _ANSWERS:
            subject = Subject(self._sources, best[0][2].place, self._job)
            symbol = subject.all_symbols[subject.place]
            leads = [history_gap(subject, symbol), callers_gap(subject, symbol)]
        notes = [self._answer(symbol, line, 0.5 + worth / 2) for worth, _, symbol, line in best]
        return Reading(notes, support, leads, unknown)

    def _answer(self, symbol: Symbol, line: int, worth: float) -> Note:
        module = self._sources.code.parse(symbol.place.path)
        said = gist(symbol.details.doc) or f"`{shorten(module.lines[line - 1], 120)}`"
        cite = replace(at(symbol, line), text=module.source(symbol, with_members=False))
        return Note(Topic.ANSWERS, f"`{symbol.name}`: {said}", (cite,), worth)

    def _commits(self) -> Reading:
        found = {hit.id for hit in self._hits(Within.HISTORY)}
        commits = [c for c in self._sources.history.commits(self._job) if c.edits and (c.id in found or not found)]
        shares = {commit: self._share(f"{commit.subject} {commit.body[:600]}") for commit in commits}
        best = sorted((commit for commit in commits if shares[commit] >= 0.7), key=lambda commit: -shares[commit])
        notes = {commit: note for commit in best[:3] if (note := self._traced(commit, shares[commit]))}
        return Reading(list(notes.values()), max((shares[commit] for commit in notes), default=0.0))

    def _traced(self, commit: Commit, share: float) -> Note | None:
        """A commit answers only where something that it changed still stands."""
        for path in sorted((path for path in commit.paths if path in self._files), key=is_test)[:2]:
            module = self._sources.code.module(path)
            changed = [
                (module.symbols[name], change)
                for name, changes in self._sources.history.of_file(path, self._job).items()
                for change in changes
                if module and name and change.commit.id == commit.id
            ]
            if changed:
                symbol, change = max(changed, key=lambda pair: (pair[0].kind is Kind.FUNCTION, pair[1].score))
                return told(symbol, change, Topic.ANSWERS, 0.85 * share)
        return None
