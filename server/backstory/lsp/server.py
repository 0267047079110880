"""The language server's process: its handlers, its start and its end."""

import contextlib
import dataclasses
import json
import logging
import os
import select
import signal
import sys
import threading
import time
from collections.abc import Callable, Coroutine, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any, NoReturn

import psutil
from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams, JsonRpcRequestCancelled
from pygls.lsp.server import LanguageServer
from pygls.protocol import LanguageServerProtocol, lsp_method

from backstory.code.module import is_source
from backstory.lsp import features
from backstory.lsp.call import Call
from backstory.lsp.client import Client
from backstory.lsp.commands import COMMANDS, Command
from backstory.lsp.memory_files.completion import TRIGGERS
from backstory.lsp.positions import Document
from backstory.lsp.session import Session, file_of
from backstory.lsp.text import unlinked
from backstory.system import processes
from backstory.system.errors import BackstoryError, Cancelled, suggestion
from backstory.system.jobs import Job


class _Server(LanguageServer):
    session: Session
    root: Path | None = None
    roots: list[str]
    was_shut_down = False

    def shutdown(self) -> None:
        """pygls calls this when the editor's pipe closes. It would wait for threads; we do not."""
        _leave(0 if self.was_shut_down else 1)

    def report_server_error(self, error: Exception, source: Any) -> None:
        """An error in a reply is the asker's to show."""
        if not isinstance(error, JsonRpcException):
            super().report_server_error(error, source)


class _Protocol(LanguageServerProtocol):
    @lsp_method(types.TEXT_DOCUMENT_DID_CHANGE)
    def lsp_text_document__did_change(self, params: types.DidChangeTextDocumentParams) -> None:
        """In place of pygls's own, which splits lines at form feeds and keeps a Future for every keystroke."""
        self.fm.features[types.TEXT_DOCUMENT_DID_CHANGE](params)

    @lsp_method(types.WORKSPACE_EXECUTE_COMMAND)
    async def lsp_workspace__execute_command(self, params: types.ExecuteCommandParams) -> object:  # type: ignore[override]
        """In place of pygls's own, which lets a cancelled command run on to its end."""
        if params.command not in self.fm.commands:
            raise JsonRpcInvalidParams(f"There is no command {params.command}.{suggestion(params.command, COMMANDS)}")
        return await self.fm.commands[params.command](*params.arguments or ())


server = _Server("backstory", version("backstory"), protocol_cls=_Protocol)


def serve(root: Path | None) -> None:
    server.root = root.resolve() if root else None
    logging.getLogger("pygls").setLevel(logging.CRITICAL)
    sys.setswitchinterval(0.001)  # Background threads hand the interpreter back to a hover sooner.
    # Children are in groups of their own, so a signal to the server or its group would leave them running.
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda *_: threading.Thread(target=server.shutdown).start())
    server.start_io()


def _leave(status: int) -> NoReturn:
    processes.end_all()
    os._exit(status)


def _leave_with(editor: psutil.Process) -> None:
    """For an editor that dies while something else holds its pipe open. Linux can say so; elsewhere we must look."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError, AttributeError):  # Old kernels and some builds of Python lack it.
            select.select([os.pidfd_open(editor.pid)], [], [])
            _leave(1)
    with contextlib.suppress(psutil.NoSuchProcess):
        while editor.is_running() and editor.status() != psutil.STATUS_ZOMBIE:
            time.sleep(10)
    _leave(1)


def _settings(given: object) -> Mapping[str, object]:
    own = given.get("backstory", given) if isinstance(given, dict) else None
    return own if isinstance(own, dict) else {}


@server.feature(types.INITIALIZE)
def _initialize(params: types.InitializeParams) -> None:
    encoding = server.workspace.position_encoding or "utf-16"
    client = Client(server, params.client_info.name if params.client_info else "")
    server.session = Session(client, getattr(encoding, "value", encoding), _settings(params.initialization_options))
    uris = [folder.uri for folder in params.workspace_folders or ()] or [server.workspace.root_uri or ""]
    server.roots = [server.root.as_uri()] if server.root else uris
    with contextlib.suppress(psutil.Error):  # An editor outside our container has an id that means nothing here.
        if params.process_id:
            threading.Thread(target=_leave_with, args=(psutil.Process(params.process_id),), daemon=True).start()


@server.feature(types.INITIALIZED)
def _initialized(_: types.InitializedParams) -> None:
    server.session.add_folders(server.roots)
    server.session.client.watch_settings()


@server.feature(types.SHUTDOWN)
def _shutdown(_: None) -> None:
    server.was_shut_down = True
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


@server.feature(types.TEXT_DOCUMENT_DID_OPEN)
def _opened(params: types.DidOpenTextDocumentParams) -> None:
    server.session.set_document(params.text_document.uri, Document(params.text_document.text, server.session.encoding))


@server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
def _changed(params: types.DidChangeTextDocumentParams) -> None:
    document = server.session.document(params.text_document.uri)
    for change in params.content_changes:
        document = document.changed(change)
    server.session.set_document(params.text_document.uri, document)
    if found := server.session.place(params.text_document.uri):
        found[0].failures.edited(found[1])


@server.feature(types.TEXT_DOCUMENT_DID_SAVE)
def _saved(params: types.DidSaveTextDocumentParams) -> None:
    if is_source(params.text_document.uri) and (found := server.session.place(params.text_document.uri)):
        found[0].failures.clear()


@server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
def _closed(params: types.DidCloseTextDocumentParams) -> None:
    server.session.set_document(params.text_document.uri, None)


@server.feature(types.WINDOW_WORK_DONE_PROGRESS_CANCEL)
def _cancelled(params: types.WorkDoneProgressCancelParams) -> None:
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


@server.feature(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=TRIGGERS))
async def _complete(params: types.CompletionParams) -> types.CompletionList | None:
    return await features.complete(server.session, params)


@server.feature(types.TEXT_DOCUMENT_DEFINITION)
async def _define(params: types.DefinitionParams) -> types.Location | None:
    return await features.define(server.session, params)


def _command(command: Command) -> Callable[..., Coroutine[Any, Any, object]]:
    async def execute(*arguments: Any) -> object:
        argument = arguments[0] if arguments else {}
        if not isinstance(argument, dict) or not isinstance(uri := argument.get("uri") or "", str):
            raise JsonRpcInvalidParams("A Backstory command takes one object, such as {uri, range}.")
        session = server.session

        def work(job: Job) -> object:
            if not command.may_write:  # It answers from what was loaded.
                folder.background.loaded.wait()
            result = command.perform(
                Call(folder.workspace._for(job), session, folder.failures, path, document, argument)
            )
            if command.may_write:
                folder.workspace._sources.recall.refresh(edited=())  # The very next hover shows what was written.
                folder.background.disk_changed()
            return json.loads(json.dumps(result, default=dataclasses.asdict))

        try:
            (folder, path), document = session.place_for_command(uri), session.document(uri)
            return await session.client.run(command.title, work)
        except Cancelled as error:
            raise JsonRpcRequestCancelled(str(error)) from error
        except (BackstoryError, OSError) as error:
            raise JsonRpcException(unlinked(str(error)), types.LSPErrorCodes.RequestFailed.value) from error

    return execute


for _name, _each in COMMANDS.items():
    server.command(_name)(_command(_each))
