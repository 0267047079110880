"""What one editor window has open: its folders, its documents and its settings. It keeps their marks up to date."""

import threading
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

from backstory.code.language import is_extracted, is_source
from backstory.live.annotations import finding_marks, hint_marks, lenses, warning_marks
from backstory.live.documents import TextDocument, file_of_uri
from backstory.live.editor import Editor, Mark
from backstory.live.memory_files import problem_marks
from backstory.live.open_folder import LastRun, OpenFile, OpenFolder
from backstory.live.task_queue import TaskQueue
from backstory.system.errors import BackstoryError
from backstory.system.folders import projects_folder, state_folder
from backstory.system.git import enclosing_repository
from backstory.system.heap import share_heaps
from backstory.system.settings import Settings

_TYPING_PAUSE = 0.25
_PRODUCERS: Sequence[Callable[[OpenFile], list[Mark]]] = (hint_marks, problem_marks, warning_marks, finding_marks)
"""Each is asked about every open file, and minds its own switch."""


class EditorWindow:
    def __init__(self, editor: Editor, encoding: str, settings: Mapping[str, object]) -> None:
        share_heaps()
        self.editor = editor
        self.encoding = encoding
        self.documents: dict[str, TextDocument] = {}
        self._files: dict[str, Path | None] = {}
        self._places: dict[str, tuple[OpenFolder, str] | None] = {}
        """Of open documents, until the folders change."""
        self._buffers: dict[str, tuple[OpenFolder, str]] = {}
        """The folder that has an open document's text, and under which path."""
        self._settings = settings
        self._folders: dict[Path, OpenFolder] = {}
        self._has_own_folders = False
        self._spellings: dict[Path, str] = {}
        self._marks = _PublishedMarks(editor)
        self._lenses: dict[str, list[str]] = {}
        self._showing, self._noticing = TaskQueue(editor.failed), TaskQueue(editor.failed)

    def add_folders(self, uris: Iterable[str]) -> None:
        for uri in uris:
            if (root := file_of_uri(uri)) and root.is_dir():
                self._spellings[root] = uri
                self._has_own_folders = True
                self._add(root)
        self._hand_out_documents()

    def _hand_out_documents(self) -> None:
        for uri, document in self.documents.items():
            self.set_document(uri, document)

    def _add(self, root: Path) -> None:
        if root not in self._folders:
            last_run = LastRun(root, partial(self._mark_failures, root))
            self._folders[root] = OpenFolder(root, self.editor, self._settings, last_run, self.refresh)
            self._places.clear()
            self._ask_settings(root)

    def _ask_settings(self, root: Path) -> None:
        self.editor.ask_settings(self.uri_of(root), self._folders[root].set_own_settings)

    def refresh(self) -> None:
        """Bring all that the editor shows up to date."""
        self._showing.add("show", self._show)
        self.editor.memories_changed()

    def _show(self) -> None:
        """Each pass starts from the whole present state, so nothing that was closed or switched off can linger."""
        found = (self._opened(uri, self._files.get(uri), document) for uri, document in dict(self.documents).items())
        files = [opened for opened in found if opened and opened.folder.background.loaded.is_set()]
        for produce in _PRODUCERS:
            marks = {opened.uri: produce(opened) for opened in files}
            if any(self.documents.get(opened.uri) is not opened.document for opened in files):
                return  # They may be of the new text, placed in the old. The edit has asked for another pass.
            self._marks.replace(produce, marks)
        for folder in {opened.folder for opened in files}:
            self._noticing.add(folder, folder.notice_fixes)
        now = {opened.uri: gist for opened in files if (gist := _gist_of_lenses(opened))}
        if now != self._lenses:
            self._lenses = now
            self.editor.refresh_lenses()

    def _mark_failures(self, root: Path, by_path: Mapping[str, Sequence[Mark]]) -> None:
        self._marks.replace(root, {self.uri_of(root / path): marks for path, marks in by_path.items()})

    def uri_of(self, file: Path) -> str:
        """As the editor spells it, which may be through a link."""
        return next((uri for uri, known in dict(self._files).items() if known == file), None) or self._spelled(file)

    def _spelled(self, file: Path) -> str:
        for root, uri in dict(self._spellings).items():
            if file.is_relative_to(root):
                return uri if file == root else uri.rstrip("/") + file.as_uri().removeprefix(root.as_uri().rstrip("/"))
        return file.as_uri()

    def remove_folder(self, root: Path | None) -> None:
        if root and (folder := self._folders.pop(root, None)):
            self._spellings.pop(root, None)
            self._places.clear()
            self._hand_out_documents()
            folder.close()
            self.refresh()

    def configure(self, settings: Mapping[str, object] | None) -> None:
        """With no settings, the editor only says that some have changed."""
        self._settings = self._settings if settings is None else settings
        for root, folder in self._folders.items():
            folder.set_window_settings(self._settings)
            self._ask_settings(root)

    def _folder_of(self, file: Path) -> OpenFolder | None:
        """The innermost that holds it; or else, for a memory's file, one that shows that memory."""
        folders = dict(self._folders)
        holders = [root for root in folders if file.is_relative_to(root)]
        innermost = folders[max(holders, key=lambda root: len(root.parts))] if holders else None
        showing = (folder for folder in (innermost, *folders.values()) if folder and folder.home_of(_as_stored(file)))
        return next(showing, innermost)

    def place(self, uri: str) -> tuple[OpenFolder, str] | None:
        """A file's folder, and its path there. That of a memory outside the folder is ""."""
        if uri not in self.documents:
            return self._place(file_of_uri(uri))
        if not self._places.get(uri):
            self._places[uri] = self._place(self._files[uri])
        return self._places[uri]

    def _place(self, file: Path | None) -> tuple[OpenFolder, str] | None:
        if file is None:
            return None
        # Nothing is opened for a private file: the home folder may be a repository.
        may_add = not self._has_own_folders and not file.is_relative_to(state_folder().resolve())
        if may_add and (repository := enclosing_repository(file.parent)):
            self._add(repository)
        folder = self._folder_of(file)
        if folder is None:
            return None
        root = folder.project.root
        return folder, file.relative_to(root).as_posix() if file.is_relative_to(root) else ""

    def opened(self, uri: str) -> OpenFile | None:
        return self._opened(uri, file_of_uri(uri), self.document(uri)) if self.place(uri) else None

    def _opened(self, uri: str, file: Path | None, document: TextDocument) -> OpenFile | None:
        folder = self._folder_of(file) if file else None
        if file is None or folder is None:
            return None
        file = _as_stored(file)
        return OpenFile(uri, file, folder, document, self.uri_of, folder.home_of(file))

    def settings(self, uri: str) -> Settings:
        """A buffer that is in no folder goes by the first one's."""
        found = self.place(uri)
        folder = found[0] if found else next(iter(self._folders.values()), None)
        return folder.settings if folder else Settings()

    def place_for_command(self, uri: str) -> tuple[OpenFolder, str]:
        """A traceback may be selected in a buffer that is in no folder; the path is then "". So is a report's."""
        file = file_of_uri(uri)
        for folder in dict(self._folders).values():
            if file and file.parent == folder.project.folders.reports.resolve():
                return folder, ""
        if found := self.place(uri):
            return found
        if file and not self._folders and file.parent.is_dir():
            self._add(file.parent)
            return self._folders[file.parent], file.name
        if not self._folders:
            raise BackstoryError("No folder is open. Open the project's folder, then try again.")
        return next(iter(self._folders.values())), ""

    def set_document(self, uri: str, document: TextDocument | None) -> None:
        self._places.pop(uri, None)
        if document:
            self._files[uri], self.documents[uri] = file_of_uri(uri), document
        else:
            self._files.pop(uri, None)
            self.documents.pop(uri, None)
        found = self.place(uri) if document else None  # It may open the file's repository.
        before = self._buffers.pop(uri, None)
        if document and found and self._is_followed(uri, *found):
            self._buffers[uri] = found
            found[0].background.buffer_changed(found[1], document.source)
        if before and before not in self._buffers.values():
            before[0].background.buffer_changed(before[1], None)
        self._showing.add("show", self._show, delay=_TYPING_PAUSE)

    def _is_followed(self, uri: str, folder: OpenFolder, path: str) -> bool:
        """Whether a file's lines can have a story. Those of a memory, of git's own files or of a notebook have none."""
        if is_extracted(path):
            return False
        file = self._files[uri]
        is_of_git = ".git" in path.split("/")
        return is_source(path) or bool(path and file and not is_of_git and not folder.home_of(_as_stored(file)))

    def document(self, uri: str) -> TextDocument:
        """As the editor has it, or else as it is on the disk."""
        if uri in self.documents:
            return self.documents[uri]
        found = self.place(uri)
        try:
            return TextDocument(found[0].project.code.text(found[1]) if found else "", self.encoding)
        except BackstoryError:
            return TextDocument("", self.encoding)


def _as_stored(file: Path) -> Path:
    """A draft's path as the store spells it, which may be through a link."""
    if "drafts" in file.parts and file.is_relative_to(real := projects_folder().resolve()):
        return projects_folder() / file.relative_to(real)
    return file


def _gist_of_lenses(opened: OpenFile) -> list[str]:
    """An editor asks again after an edit, so lines do not matter. Names do: a rename is followed only later."""
    return [f"{opened.document.selected(range)} {lens.title}" for range, lens in lenses(opened)]


class _PublishedMarks:
    """An editor keeps only the last list for a file, so the marks of all producers are merged here."""

    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._by_producer: dict[Hashable, dict[str, list[Mark]]] = {}
        self._lock = threading.Lock()

    def replace(self, producer: Hashable, by_uri: Mapping[str, Sequence[Mark]]) -> None:
        """All that one producer has to say now. What it said of other files is taken back."""
        new = {uri: list(found) for uri, found in by_uri.items() if found}
        with self._lock:
            old = self._by_producer.pop(producer, {})
            if new:
                self._by_producer[producer] = new
            for uri in old.keys() | new.keys():
                if old.get(uri) != new.get(uri):
                    merged = [each for said in self._by_producer.values() for each in said.get(uri, ())]
                    self._editor.publish(uri, sorted(merged, key=lambda each: (each.range.start.line, each.message)))
