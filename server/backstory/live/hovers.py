"""What hovers need from git and the index, fetched ahead so that a hover waits for neither."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from backstory.code.language import is_extracted, is_source
from backstory.code.symbols import Place, SymbolKind
from backstory.history.changes import CodeChange
from backstory.history.remote import Remote
from backstory.history.statements.history import FileHistory
from backstory.history.statements.ranking import StatementHistory
from backstory.live.documents import Position, TextDocument, TextRange
from backstory.project import Project
from backstory.system.jobs import Job
from backstory.system.priority import give_way
from backstory.why import sources
from backstory.why.choice import LEADING, choose
from backstory.why.links import Links
from backstory.why.notes import Notes
from backstory.why.story import ReasonSource, Story
from backstory.why.wording import Hovered, hover_text

NOT_READY = "Backstory is still reading the history here."
_NOTES_AT_ONCE = 100


class Hovers:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._fetched: dict[str, dict[ReasonSource[Any], Mapping[str, object]]] = {}
        """By path, then by source, then by symbol."""
        self._names: dict[str, frozenset[str]] = {}
        """The symbols that each file had when its whole history was fetched."""
        self._asked: dict[str, set[str]] = {}
        """By path, the symbols whose history was fetched alone."""
        self._related: dict[str, object] = {}
        """By path, what its related memories were found from."""
        self._lines: dict[str, FileHistory] = {}
        """Of open files only."""
        self._single_lines: dict[str, tuple[object, dict[int, StatementHistory | None]]] = {}
        self._notes: dict[str, Notes] = {}
        self._used: dict[str, set[str]] = {}
        """By path, the symbols that an open file uses or that were hovered."""

    def story(self, place: Place) -> Story:
        """At once, from what has been prepared so far."""
        fetched = self._fetched.get(place.path, {})
        story = sources.story_from(self._project, place, lambda source: fetched.get(source, {}).get(place.symbol))
        return sources.with_notes(story, self._notes.get(place.path) or Notes())

    def line_story(self, path: str, document: TextDocument, line: int) -> Story | None:
        """At once, for a line of an open file's present text, counted from 1. None where no commit is known."""
        prepared = self._lines.get(path)
        statement = prepared.at(document.normalised, line) if prepared else self._asked_lines(path).get(line)
        if statement is None or not statement.history:
            return None
        notes = self._notes.get(path) or Notes()
        return Story(Place(path), statement=statement, notes=notes, remote=self._project.history.remote)

    def at(self, path: str, document: TextDocument, position: Position) -> tuple[Hovered, TextRange] | None:
        """The stories of the line and of the name at a position, and the range of the token there."""
        number, column = position.line + 1, document.column(position)
        token = document.token_range(position)
        has_names = is_source(path) and not is_extracted(path)
        use = self._project.code.use_at(path, number, column) if has_names else None
        symbol = None
        if use:
            symbol, token = self.story(use.place), document.range(position.line, use.start, use.end)
        elif number == 1 and any(not each.place.symbol for each in self._project.last_recall.in_file(path)):
            symbol, token = self.story(Place(path)), document.word_range(0)  # A memory is about that very file.
        if token is None:
            return None
        line = self.line_story(path, document, number)
        defined = self._project.code.symbol(use.place) if use and use.place.path == path else None
        is_head = defined and defined.kind is not SymbolKind.CONSTANT and defined.line == number
        if is_head and choose(None, symbol):
            line = None  # The name in a function's head stands for the whole function.
        return Hovered(symbol, line, number), token

    def text(self, hovered: Hovered, links: Links) -> str | None:
        """The hover to show. Its memories count as seen."""
        if not links.are_shown:
            symbol, line = (it and replace(it, remote=Remote()) for it in (hovered.symbol, hovered.line))
            hovered = replace(hovered, symbol=symbol, line=line)
        if hovered.symbol:
            self._project.activity.seen(hovered.symbol.shown_ids)
        return hover_text(hovered, links)

    def has_new_symbols(self, path: str) -> bool:
        """Whether a file has gained a name since its history was prepared, as it does in a rename."""
        names = self._names.get(path)
        module = None if names is None else self._project.code.module(path)
        return module is not None and not module.found.keys() <= (names or set())

    def is_ready(self, place: Place) -> bool:
        """Whether all of its history is there. Only source has a history by symbol."""
        return not is_source(place.path) or place.path in self._names or place.symbol in self._asked.get(place.path, ())

    def has_line(self, path: str, line: int) -> bool:
        return path in self._lines or line in self._asked_lines(path)

    def _asked_lines(self, path: str) -> dict[int, StatementHistory | None]:
        """Those that were traced alone, in the file's present text."""
        version, lines = self._single_lines.get(path, (None, {}))
        return lines if version == self._project.code.version(path) else {}

    def doubt(self, path: str) -> None:
        """What was fetched for a file is shown until it is fetched again, but is not ready."""
        self._names.pop(path, None)
        self._asked.pop(path, None)

    def has_history(self, path: str) -> bool:
        return path in self._names

    def keep_only(self, paths: Collection[str], opened: Collection[str]) -> None:
        """Forget what was prepared for all other files. Other threads may be preparing meanwhile."""
        every: list[dict[str, Any]] = [self._names, self._asked, self._related, self._fetched, self._notes, self._used]
        for prepared, kept in [*((each, paths) for each in every), (self._lines, opened), (self._single_lines, opened)]:
            for path in [path for path in list(prepared) if path not in kept]:
                prepared.pop(path, None)

    def note_use(self, place: Place) -> None:
        """Marks a symbol as one whose reasons are wanted."""
        self._used.setdefault(place.path, set()).add(place.symbol)

    def expire_notes(self) -> None:
        for notes in list(self._notes.values()):
            notes.expire()

    def prepare_line(self, path: str, line: int, job: Job) -> None:
        if self.has_line(path, line):
            return
        version, known = self._project.code.version(path), self._asked_lines(path)
        if statement := self._project.statements.of_hovered_line(path, line, job):
            self._notes.setdefault(path, Notes()).read(self._project, path, _leading(statement), job)
        self._single_lines[path] = version, known | {line: statement}

    def prepare_lines(self, path: str, job: Job) -> None:
        """The history of an open file's statements, and the reasons for the commit that leads on each line."""
        project = self._project
        text, prepared = project.code.text_if_any(path), project.statements.of_file(path, job)
        _ = project.history.remote  # The first look asks git, which a hover must not.
        leading = []
        for line in prepared.lines:
            give_way()
            if statement := prepared.at(text, line):
                leading += _leading(statement)
        leading.sort(key=lambda change: change.commit.id)
        notes = self._notes.setdefault(path, Notes())
        for start in range(0, len(leading), _NOTES_AT_ONCE):
            notes.read(project, path, leading[start : start + _NOTES_AT_ONCE], job)
        self._lines[path] = prepared

    def prepare_notes(self, path: str, job: Job, *, is_open: bool) -> None:
        """The reasons for the leading commits of an open file's symbols, or of those that are used from another."""
        symbols = {*self._used.get(path, ()), *(self._names.get(path, ()) if is_open else ())}
        leading = [change for name in symbols for change in self.story(Place(path, name)).history[:LEADING]]
        self._notes.setdefault(path, Notes()).read(self._project, path, leading, job)

    def prepare_recent(self, path: str, job: Job) -> None:
        """A first sight of a file's history, for while the whole is being mined."""
        if any(not source.uses_index for source in list(self._fetched.get(path, ()))):
            return
        first = {source: source.fetch_first(self._project, path, job) for source in sources.SOURCES}
        self._fetched.setdefault(path, {}).update({key: it for key, it in first.items() if it is not None})

    def prepare_symbol(self, place: Place, job: Job) -> None:
        """One symbol's history and its reasons, which takes far less than those of its file."""
        if self.is_ready(place):
            return
        fetched = self._fetched.setdefault(place.path, {})
        for source in (source for source in sources.SOURCES if not source.uses_index):
            fetched[source] = {**fetched.get(source, {}), **source.fetch_symbol(self._project, place, job)}
        leading = self.story(place).history[:LEADING]
        self._notes.setdefault(place.path, Notes()).read(self._project, place.path, leading, job)
        self._asked.setdefault(place.path, set()).add(place.symbol)

    def prepare_history(self, path: str, job: Job) -> None:
        module = self._project.code.module(path)
        # This takes the fingerprints, which a first hover would otherwise have to.
        self._project.last_recall.in_file(path)
        self._fetch(path, job, uses_index=False)
        self._names[path] = frozenset(module.found if module else ())

    def prepare_related(self, path: str, job: Job) -> None:
        project = self._project
        terms = project.code.version(path), project.store.version, project.settings
        if self._related.get(path) != terms:
            self._fetch(path, job, uses_index=True)
            self._related[path] = terms

    def _fetch(self, path: str, job: Job, *, uses_index: bool) -> None:
        wanted = (source for source in sources.SOURCES if source.uses_index is uses_index)
        fetched = {source: source.fetch_file(self._project, path, job) for source in wanted}
        self._fetched.setdefault(path, {}).update(fetched)

    def files_used_by(self, path: str) -> list[str]:
        """The other files that a hover in this one can lead to, the most used first."""
        code = self._project.code
        module = code.module(path)
        places = [place for place, _ in code.uses(module)] if module else []
        for place in dict.fromkeys(places):
            self.note_use(place)
            self._project.last_recall.memories(place)  # This takes the fingerprints, which a hover would have to.
        used = Counter(place.path for place in places)
        return [other for other, _ in used.most_common() if other != path and code.module(other)]


def _leading(statement: StatementHistory) -> list[CodeChange]:
    return [change for at, change in enumerate(statement.history) if at == 0 or change.is_revert]
