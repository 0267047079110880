"""What one editor window has open: its folders, its documents and its settings."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from pygls.uris import to_fs_path

from backstory.code.module import is_source
from backstory.lsp.client import Client
from backstory.lsp.failures import Failures
from backstory.lsp.positions import Document
from backstory.system.errors import BackstoryError
from backstory.system.git import enclosing_repository
from backstory.upkeep.background import Background, Listener
from backstory.workspace import Workspace


@dataclass(frozen=True)
class Folder:
    workspace: Workspace
    background: Background
    failures: Failures


def file_of(uri: str) -> Path | None:
    path = to_fs_path(uri) if uri.startswith("file:") else None
    return Path(os.path.realpath(path)) if path else None


class Session:
    def __init__(self, client: Client, encoding: str, settings: Mapping[str, object]) -> None:
        self.client = client
        self.encoding = encoding
        self.documents: dict[str, Document] = {}
        self._settings = settings
        self._folders: dict[Path, Folder] = {}
        self._has_own_folders = False

    def add_folders(self, roots: Iterable[Path | None]) -> None:
        for root in roots:
            if root and root.is_dir():
                self._has_own_folders = True
                self._add(root)
        for uri, document in self.documents.items():
            self.set_document(uri, document)

    def _add(self, root: Path) -> None:
        if root in self._folders:
            return
        workspace = Workspace(root)
        workspace._editor_settings = self._settings

        def reload() -> None:
            for problem in workspace._recalling().settings.problems:
                self.client.warn_once(problem)

        listener = Listener(self.client.working, self.client.failed, self.client.warn_once)
        background = Background(workspace._sources, workspace._hovers, reload, listener)
        self._folders[root] = Folder(workspace, background, Failures(root, self.client, self.uri_of))

    def uri_of(self, file: Path) -> str:
        """As the editor spells it, which may be through a link."""
        return next((uri for uri in list(self.documents) if file_of(uri) == file), file.as_uri())

    def remove_folder(self, root: Path | None) -> None:
        if root and (folder := self._folders.pop(root, None)):
            folder.failures.clear()
            folder.background.close()
            folder.workspace.close()

    def configure(self, settings: Mapping[str, object]) -> None:
        self._settings = settings
        for folder in self._folders.values():
            folder.workspace._editor_settings = settings
            folder.background.disk_changed()

    def place(self, uri: str) -> tuple[Folder, str] | None:
        """The innermost folder that holds a file, and the file's path in it."""
        file = file_of(uri)
        if file is None:
            return None
        if not self._has_own_folders and (repository := enclosing_repository(file.parent)):
            self._add(repository)
        root = max(
            (root for root in self._folders if file.is_relative_to(root)),
            key=lambda root: len(root.parts),
            default=None,
        )
        return (self._folders[root], file.relative_to(root).as_posix()) if root else None

    def place_for_command(self, uri: str) -> tuple[Folder, str]:
        """A traceback may be selected in a buffer that is in no folder; the path is then ""."""
        if found := self.place(uri):
            return found
        file = file_of(uri)
        if file and not self._folders and file.parent.is_dir():
            self._add(file.parent)
            return self._folders[file.parent], file.name
        if not self._folders:
            raise BackstoryError("No folder is open. Open the project's folder, then try again.")
        return next(iter(self._folders.values())), ""

    def set_document(self, uri: str, document: Document | None) -> None:
        if document:
            self.documents[uri] = document
        else:
            self.documents.pop(uri, None)
        if is_source(uri) and (found := self.place(uri)):
            found[0].background.buffer_changed(found[1], document.text if document else None)

    def document(self, uri: str) -> Document:
        """As the editor has it, or else as it is on the disk."""
        if uri in self.documents:
            return self.documents[uri]
        found = self.place(uri)
        try:
            return Document(found[0].workspace._sources.code.text(found[1]) if found else "", self.encoding)
        except BackstoryError:
            return Document("", self.encoding)
