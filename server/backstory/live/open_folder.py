"""A folder that an editor has open, and its files."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from backstory.code.language import is_source
from backstory.code.module import Module
from backstory.code.symbols import Symbol
from backstory.live.background import Background
from backstory.live.documents import TextDocument, TextRange
from backstory.live.editor import Editor, Mark, Severity
from backstory.live.hovers import Hovers
from backstory.live.queues import Listener
from backstory.live.reviews import Reviews
from backstory.memory.record import Home
from backstory.project import Project
from backstory.runner.ids import without_parameters
from backstory.runner.patches import Patch
from backstory.system.files import read_list
from backstory.system.jobs import Job
from backstory.system.markdown import shorten
from backstory.system.notices import Audience, worded
from backstory.system.settings import load_settings
from backstory.upkeep.events import open_project
from backstory.why.wording import Hovered

if TYPE_CHECKING:  # Start-up does not wait for these.
    from backstory.explain.request import Request
    from backstory.explain.result import Explanation, FailingTest

_FOR_THE_PLUGIN = ("serverPath", "trace")
"""An editor that is asked for the section "backstory" gives these too."""


class LastRun:
    """The failing tests of the last explanation, as marks, and its verified patch. Both last until the code changes."""

    def __init__(self, root: Path, publish: Callable[[Mapping[str, Sequence[Mark]]], None]) -> None:
        """`publish` takes the marks by path."""
        self._root, self._publish = root, publish
        self._contents: dict[str, int] = {}
        """Hashes of the files that the failure went through."""
        self._failing: tuple[FailingTest, ...] = ()
        self._explained = ""
        self.patch: Patch | None = None
        self.unverified: Patch | None = None
        self.asked: tuple[Request, bool] | None = None
        """What was last explained, and whether by the panel."""

    def show(self, test: str, result: "Explanation") -> None:
        """An explanation that ran nothing leaves the last run's marks standing."""
        self._explained = test
        self.patch = result.patch if result.patch and result.patch.verified else None
        self.unverified = None if self.patch else result.patch
        if test or result.failures:
            self._mark(result.failures)
        paths = {it.path for places in (self._failing, result.suspects, result.chain) for it in places}
        self._contents = {path: self._content(path) for path in paths}

    def check_disk(self) -> None:
        """Git or an agent may have changed the code, which the editor then never saves."""
        if any(self._content(path) != known for path, known in self._contents.items()):
            self.clear()

    def _content(self, path: str) -> int:
        return hash(read_list(self._root / path))

    def clear(self) -> None:
        self._contents = {}
        self.patch = self.unverified = None
        self._mark(())

    def edited(self, path: str) -> None:
        """The lines of that file's marks are no longer to be trusted."""
        if any(failure.path == path for failure in self._failing):
            self._mark([failure for failure in self._failing if failure.path != path])

    def test_at(self, path: str, line: int) -> str:
        return next((failure.test for failure in self._failing if (failure.path, failure.line) == (path, line)), "")

    def patch_at(self, path: str, lines: Collection[int], test: str) -> Patch | None:
        """The patch is offered in the test that it mends, and in the function that it changes."""
        if self.patch is None:
            return None
        is_in_test = bool(test) and without_parameters(self._explained) == test
        is_in_code = any(edit.path == path and edit.start in lines for edit in self.patch.edits)
        return self.patch if is_in_test or is_in_code else None

    def _mark(self, failing: Collection["FailingTest"]) -> None:
        self._failing = tuple(failing)
        by_path: dict[str, list[Mark]] = {}
        for failure in failing:
            line = max(0, failure.line - 1)
            message = f"{failure.test.rpartition('::')[2]} fails: {shorten(failure.message, 200)}"
            mark = Mark(TextRange.of_lines(line, line + 1), message, Severity.ERROR)
            by_path.setdefault(failure.path, []).append(mark)
        self._publish(by_path)


class OpenFolder:
    """Its settings change only on the editor's thread, so that a slow reload cannot bring old ones back."""

    def __init__(
        self, root: Path, editor: Editor, settings: Mapping[str, object], last_run: LastRun, changed: Callable[[], None]
    ) -> None:
        self.project = open_project(root)
        self.hovers = Hovers(self.project)
        self.reviews = Reviews(self.project)
        self.last_run = last_run
        self.offered_fix: tuple[str, list[str], str] | None = None
        """The last quick fix on offer: a URI, the lines that it would have, and the profile's name for the warning."""
        self.sessions: dict[str, str] = {}
        """For follow-ups: by the name of an investigation's report, its session."""
        self._editor = editor
        self._changed = changed
        self._of_window = settings
        self._own: Mapping[str, object] = {}
        self._read_settings()
        self._loaded_settings = self.settings
        listener = Listener(editor.working, editor.failed, editor.warn_once, lambda: editor.soon(changed))
        self.background = Background(self.project, self.hovers, self.reviews, self._reload, listener)

    def _reload(self) -> Project:
        self._editor.soon(self._read_settings)
        self._editor.soon(self.last_run.check_disk)
        self.project.refresh()
        self._loaded_settings = self.project.settings
        return self.project

    def is_up_to_date(self) -> bool:
        """Whether what is loaded is as on the disk. It reads the user's settings again, since they are not watched."""
        if load_settings(self.project.root, self.project.editor_settings) != self._loaded_settings:
            self.background.disk_changed()
            return False
        return self.background.is_up_to_date()

    def saved(self, path: str) -> None:
        self.background.disk_changed([path])
        if is_source(path):
            self.last_run.clear()

    def command_wrote(self) -> None:
        self.project.locate_memories()  # The very next hover shows what was written.
        self.background.disk_changed()

    def notice_fixes(self) -> None:
        """A fix counts from when it is saved: the user may make the same slip long before the editor is idle."""
        from backstory.explain.bugs.lifecycle import Occasion, update_bugs

        if update_bugs(self.project, Job(), Occasion.EDIT):
            self.background.disk_changed()

    def fetch_for(self, path: str, hovered: Hovered) -> None:
        """What a hover still lacks is fetched next."""
        if hovered.symbol and is_source(hovered.symbol.place.path):
            self.background.note_activity()
            self.background.prefetch.hovered(hovered.symbol)
        if hovered.number:
            self.background.prefetch.hovered_line(path, hovered.number)

    def is_reading(self, path: str, hovered: Hovered) -> bool:
        """Whether a hover may yet have more to tell."""
        lacks_line = hovered.number and self.background.prefetch.lacks_line(path, hovered.number)
        return bool(lacks_line) or bool(hovered.symbol and not self.hovers.is_ready(hovered.symbol.place))

    def set_window_settings(self, settings: Mapping[str, object]) -> None:
        self._of_window = settings
        self._reconfigure()

    def set_own_settings(self, given: object) -> None:
        """They override the window's, except where they are left empty."""
        own = given if isinstance(given, dict) else {}
        self._own = {name: value for name, value in own.items() if value not in (None, "", [])}
        self._reconfigure()

    def _reconfigure(self) -> None:
        before = self.settings
        self._read_settings()
        if self.settings != before:
            self._changed()
            self.background.disk_changed()

    def _read_settings(self) -> None:
        given = {name: value for name, value in {**self._of_window, **self._own}.items() if name not in _FOR_THE_PLUGIN}
        lists = [self._own.get("exclude"), self._of_window.get("exclude")]
        if isinstance(lists[0], list) and isinstance(lists[1], list):
            # The window's come last, so that a folder's `!pattern` cannot undo them.
            given["exclude"] = [*(pattern for pattern in lists[0] if pattern not in lists[1]), *lists[1]]
        self.project.editor_settings = given
        self.settings = load_settings(self.project.root, given)
        for problem in self.settings.problems:
            self._editor.warn_once(worded(problem, Audience.EDITOR if self._editor.is_ours else Audience.TERMINAL))

    def home_of(self, file: Path) -> Home | None:
        """Whether a file is one of this repository's memory files, and of which kind."""
        if file.suffix.lower() != ".md" or file.name.startswith(".") or file.name.lower() == "readme.md":
            return None
        folder = self.project.store.locations.holding(file)
        return folder.home if folder else None

    def close(self) -> None:
        self.last_run.clear()
        self.background.close()
        self.project.close()


@dataclass(frozen=True)
class OpenFile:
    """A file of a folder, as the editor has it at one moment."""

    uri: str
    file: Path
    folder: OpenFolder
    document: TextDocument
    uri_of: Callable[[Path], str]
    home: Home | None
    """Of a memory file."""

    @property
    def project(self) -> Project:
        return self.folder.project

    @property
    def path(self) -> str:
        return self.project.store.label(self.file)

    @property
    def module(self) -> Module | None:
        return self.project.code.module(self.path)

    def name_range(self, symbol: Symbol | None) -> TextRange:
        """Where a symbol's name stands in its definition; the first line, for the file itself."""
        return self.document.word_range(symbol.line - 1, symbol.place.leaf) if symbol else self.document.word_range(0)
