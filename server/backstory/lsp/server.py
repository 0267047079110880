"""The language server's process: its handlers, its start and its end."""

import contextlib
import gc
import logging
import signal
import sys
import threading
from collections.abc import Callable, Coroutine, Mapping
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.exceptions import FeatureRequestError, JsonRpcException
from pygls.lsp.server import LanguageServer

from backstory.code.language import is_source
from backstory.lsp import features
from backstory.lsp.abilities import Abilities
from backstory.lsp.client import Client
from backstory.lsp.commands import COMMANDS
from backstory.lsp.executing import execute
from backstory.lsp.leaving import leave, leave_with
from backstory.lsp.positions import Document
from backstory.lsp.protocol import Protocol
from backstory.lsp.session import Session
from backstory.lsp.stdio import listen
from backstory.lsp.uris import file_of
from backstory.system.errors import BackstoryError


class _Server(LanguageServer):
    protocol: Protocol
    root: Path | None = None
    greeting: types.InitializeParams

    @cached_property
    def session(self) -> Session:
        encoding = self.workspace.position_encoding or "utf-16"
        name = self.greeting.client_info.name if self.greeting.client_info else ""
        client = Client(self, Abilities.of(self.protocol.advertised or {}, name))
        return Session(client, getattr(encoding, "value", encoding), _settings(self.greeting.initialization_options))

    def shutdown(self) -> None:
        """pygls's own would wait for threads; we do not."""
        leave(0 if self.protocol.was_shut_down else 1)

    def report_server_error(self, error: Exception, source: Any) -> None:
        """An error in a reply is the asker's to show."""
        if source is not FeatureRequestError:
            is_the_editors = isinstance(error, JsonRpcException)
            self.session.client.failed(BackstoryError(f"a message was ignored. {error}") if is_the_editors else error)


server = _Server("backstory", version("backstory"), protocol_cls=Protocol)


def serve(root: Path | None) -> None:
    server.root = root.resolve() if root else None
    logging.getLogger("pygls").setLevel(logging.CRITICAL)
    sys.setswitchinterval(0.0002)  # Background threads hand the interpreter back to a hover sooner.
    gc.set_threshold(5000, 10, 50)  # A full collection stops every thread, and loading memories would cause dozens.
    # Children are in groups of their own, so a signal to the server or its group would leave them running.
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda *_: threading.Thread(target=server.shutdown).start())
    with contextlib.suppress(BrokenPipeError, KeyboardInterrupt):
        listen(server.protocol, server.shutdown)
    server.shutdown()


@server.feature(types.INITIALIZE)
def _initialize(params: types.InitializeParams) -> None:
    server.greeting = params


@server.feature(types.INITIALIZED)
def _initialized(_: types.InitializedParams) -> None:
    if server.greeting.process_id:
        threading.Thread(target=leave_with, args=(server.greeting.process_id,), daemon=True).start()
    uris = [folder.uri for folder in server.greeting.workspace_folders or ()] or [server.workspace.root_uri or ""]
    server.session.add_folders([server.root.as_uri()] if server.root else uris)
    server.session.client.watch_settings()


@server.feature(types.SHUTDOWN)
def _shutdown(_: None) -> None:
    server.session.client.close()


@server.feature(types.EXIT)
def _exit(_: None) -> None:
    server.shutdown()


@server.feature(types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS)
def _folders_changed(params: types.DidChangeWorkspaceFoldersParams) -> None:
    for folder in params.event.removed:
        server.session.remove_folder(file_of(folder.uri))
    server.session.add_folders(folder.uri for folder in params.event.added)


@server.feature(types.WORKSPACE_DID_CHANGE_CONFIGURATION)
def _configured(params: types.DidChangeConfigurationParams) -> None:
    is_ours = isinstance(params.settings, dict) and "backstory" in params.settings
    server.session.configure(_settings(params.settings) if is_ours else None)


def _settings(given: object) -> Mapping[str, object]:
    own = given.get("backstory", given) if isinstance(given, dict) else None
    return own if isinstance(own, dict) else {}


@server.feature(types.TEXT_DOCUMENT_DID_OPEN)
def _opened(params: types.DidOpenTextDocumentParams) -> None:
    server.session.set_document(params.text_document.uri, Document(params.text_document.text, server.session.encoding))


@server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
def _changed(params: types.DidChangeTextDocumentParams) -> None:
    if (document := server.session.documents.get(params.text_document.uri)) is None:
        return  # It was never opened, so it would never be closed, and would hide the file for good.
    for change in params.content_changes:
        document = document.changed(change)
    server.session.set_document(params.text_document.uri, document)
    if found := server.session.place(params.text_document.uri):
        found[0].failures.edited(found[1])


@server.feature(types.TEXT_DOCUMENT_DID_SAVE)
def _saved(params: types.DidSaveTextDocumentParams) -> None:
    if found := server.session.place(params.text_document.uri):
        folder, path = found
        folder.background.disk_changed([path])
        if is_source(path):
            folder.failures.clear()


@server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
def _closed(params: types.DidCloseTextDocumentParams) -> None:
    server.session.set_document(params.text_document.uri, None)


@server.feature(types.CANCEL_REQUEST)
def _request_cancelled(params: types.CancelParams) -> None:
    server.protocol.cancel(params.id)


@server.feature(types.WINDOW_WORK_DONE_PROGRESS_CANCEL)
def _progress_cancelled(params: types.WorkDoneProgressCancelParams) -> None:
    server.session.client.cancel(params.token)


@server.feature(types.TEXT_DOCUMENT_HOVER)
async def _hover(params: types.HoverParams) -> types.Hover | None:
    return await features.hover(server.session, params)


@server.feature(types.TEXT_DOCUMENT_CODE_ACTION)
async def _code_actions(params: types.CodeActionParams) -> list[types.Command | types.CodeAction]:
    return await features.code_actions(server.session, params)


@server.feature(types.TEXT_DOCUMENT_CODE_LENS)
async def _code_lenses(params: types.CodeLensParams) -> list[types.CodeLens]:
    return await features.code_lenses(server.session, params)


@server.feature(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=[":", "/"]))
async def _complete(params: types.CompletionParams) -> types.CompletionList | None:
    return await features.complete(server.session, params)


@server.feature(types.TEXT_DOCUMENT_DEFINITION)
async def _define(params: types.DefinitionParams) -> types.Location | None:
    return await features.define(server.session, params)


def _command(name: str) -> Callable[..., Coroutine[Any, Any, object]]:
    async def perform(*arguments: Any) -> object:
        return await execute(server.session, name, arguments[0] if arguments else {})

    return perform


for _name in COMMANDS:
    server.command(_name)(_command(_name))
