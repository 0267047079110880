"""What the server does with each message. Importing this brings in all that a hover needs."""

from collections.abc import Iterable, Mapping
from functools import partial

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from backstory.code.module import is_source
from backstory.lsp import features
from backstory.lsp.client import Client
from backstory.lsp.executing import execute
from backstory.lsp.positions import Document
from backstory.lsp.session import Session, file_of


class Handlers:
    def __init__(self, server: LanguageServer, greeting: types.InitializeParams) -> None:
        encoding = server.workspace.position_encoding or "utf-16"
        client = Client(server, greeting.client_info.name if greeting.client_info else "")
        settings = _settings(greeting.initialization_options)
        self.session = session = Session(client, getattr(encoding, "value", encoding), settings)
        self.hover = partial(features.hover, session)
        self.code_actions = partial(features.code_actions, session)
        self.code_lenses = partial(features.code_lenses, session)
        self.complete = partial(features.complete, session)
        self.define = partial(features.define, session)
        self.execute = partial(execute, session)

    def begin(self, roots: Iterable[str]) -> None:
        self.session.add_folders(roots)
        self.session.client.watch_settings()

    def folders_changed(self, params: types.DidChangeWorkspaceFoldersParams) -> None:
        for folder in params.event.removed:
            self.session.remove_folder(file_of(folder.uri))
        self.session.add_folders(folder.uri for folder in params.event.added)

    def configured(self, params: types.DidChangeConfigurationParams) -> None:
        is_ours = isinstance(params.settings, dict) and "backstory" in params.settings
        self.session.configure(_settings(params.settings) if is_ours else None)

    def opened(self, params: types.DidOpenTextDocumentParams) -> None:
        self.session.set_document(params.text_document.uri, Document(params.text_document.text, self.session.encoding))

    def changed(self, params: types.DidChangeTextDocumentParams) -> None:
        document = self.session.document(params.text_document.uri)
        for change in params.content_changes:
            document = document.changed(change)
        self.session.set_document(params.text_document.uri, document)
        if found := self.session.place(params.text_document.uri):
            found[0].failures.edited(found[1])

    def saved(self, params: types.DidSaveTextDocumentParams) -> None:
        if found := self.session.place(params.text_document.uri):
            folder, path = found
            folder.background.disk_changed([path])
            if is_source(path):
                folder.failures.clear()


def _settings(given: object) -> Mapping[str, object]:
    own = given.get("backstory", given) if isinstance(given, dict) else None
    return own if isinstance(own, dict) else {}
