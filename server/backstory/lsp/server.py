"""The language server's process: its handlers, its start and its end.

Only pygls is imported before the reply to `initialize`. All else comes with `initialized`, ahead of any hover.
"""

import asyncio
import contextlib
import gc
import logging
import os
import select
import signal
import sys
import threading
import time
from collections.abc import Callable, Coroutine
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams
from pygls.lsp.server import LanguageServer
from pygls.protocol import LanguageServerProtocol, lsp_method

from backstory.lsp.offers import COMMAND_NAMES, COMPLETION_TRIGGERS
from backstory.lsp.stdio import listen
from backstory.system.errors import suggestion
from backstory.system.importing import many_imports

if TYPE_CHECKING:
    from backstory.lsp.handlers import Handlers


class _Server(LanguageServer):
    root: Path | None = None
    greeting: types.InitializeParams
    was_shut_down = False

    @cached_property
    def handlers(self) -> "Handlers":
        with many_imports():
            from backstory.lsp.handlers import Handlers
        return Handlers(self, self.greeting)

    def shutdown(self) -> None:
        """pygls's own would wait for threads; we do not."""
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
            meant = suggestion(params.command, COMMAND_NAMES)
            raise JsonRpcInvalidParams(f"There is no command {params.command}.{meant}")
        return await self.fm.commands[params.command](*params.arguments or ())


server = _Server("backstory", version("backstory"), protocol_cls=_Protocol)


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
        asyncio.run(listen(server, server.shutdown))
    server.shutdown()


def _leave(status: int) -> NoReturn:
    from backstory.system import processes

    processes.end_all()
    os._exit(status)


def _leave_with(pid: int) -> None:
    """For an editor that dies while something else holds its pipe open. Linux can say so; elsewhere we must look."""
    import psutil

    try:
        editor = psutil.Process(pid)
    except psutil.Error:  # An editor outside our container has an id that means nothing here.
        return
    if sys.platform == "linux":
        with contextlib.suppress(OSError, AttributeError):  # Old kernels and some builds of Python lack it.
            select.select([os.pidfd_open(editor.pid)], [], [])
            _leave(1)
    with contextlib.suppress(psutil.NoSuchProcess):
        while editor.is_running() and editor.status() != psutil.STATUS_ZOMBIE:
            time.sleep(10)
    _leave(1)


@server.feature(types.INITIALIZE)
def _initialize(params: types.InitializeParams) -> None:
    server.greeting = params


@server.feature(types.INITIALIZED)
def _initialized(_: types.InitializedParams) -> None:
    if server.greeting.process_id:
        threading.Thread(target=_leave_with, args=(server.greeting.process_id,), daemon=True).start()
    uris = [folder.uri for folder in server.greeting.workspace_folders or ()] or [server.workspace.root_uri or ""]
    server.handlers.begin([server.root.as_uri()] if server.root else uris)


@server.feature(types.SHUTDOWN)
def _shutdown(_: None) -> None:
    server.was_shut_down = True
    server.handlers.session.client.close()


@server.feature(types.EXIT)
def _exit(_: None) -> None:
    server.shutdown()


@server.feature(types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS)
def _folders_changed(params: types.DidChangeWorkspaceFoldersParams) -> None:
    server.handlers.folders_changed(params)


@server.feature(types.WORKSPACE_DID_CHANGE_CONFIGURATION)
def _configured(params: types.DidChangeConfigurationParams) -> None:
    server.handlers.configured(params)


@server.feature(types.TEXT_DOCUMENT_DID_OPEN)
def _opened(params: types.DidOpenTextDocumentParams) -> None:
    server.handlers.opened(params)


@server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
def _changed(params: types.DidChangeTextDocumentParams) -> None:
    server.handlers.changed(params)


@server.feature(types.TEXT_DOCUMENT_DID_SAVE)
def _saved(params: types.DidSaveTextDocumentParams) -> None:
    server.handlers.saved(params)


@server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
def _closed(params: types.DidCloseTextDocumentParams) -> None:
    server.handlers.session.set_document(params.text_document.uri, None)


@server.feature(types.WINDOW_WORK_DONE_PROGRESS_CANCEL)
def _cancelled(params: types.WorkDoneProgressCancelParams) -> None:
    server.handlers.session.client.cancel(params.token)


@server.feature(types.TEXT_DOCUMENT_HOVER)
async def _hover(params: types.HoverParams) -> types.Hover | None:
    return await server.handlers.hover(params)


@server.feature(types.TEXT_DOCUMENT_CODE_ACTION)
async def _code_actions(params: types.CodeActionParams) -> list[types.Command | types.CodeAction]:
    return await server.handlers.code_actions(params)


@server.feature(types.TEXT_DOCUMENT_CODE_LENS)
async def _code_lenses(params: types.CodeLensParams) -> list[types.CodeLens]:
    return await server.handlers.code_lenses(params)


@server.feature(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=COMPLETION_TRIGGERS))
async def _complete(params: types.CompletionParams) -> types.CompletionList | None:
    return await server.handlers.complete(params)


@server.feature(types.TEXT_DOCUMENT_DEFINITION)
async def _define(params: types.DefinitionParams) -> types.Location | None:
    return await server.handlers.define(params)


def _command(name: str) -> Callable[..., Coroutine[Any, Any, object]]:
    async def execute(*arguments: Any) -> object:
        return await server.handlers.execute(name, arguments[0] if arguments else {})

    return execute


for _name in COMMAND_NAMES:
    server.command(_name)(_command(_name))
