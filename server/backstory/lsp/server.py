"""The language server's process: its start, its end, and the messages that it takes."""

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
from pygls.exceptions import FeatureRequestError, JsonRpcException
from pygls.lsp.server import LanguageServer

from backstory.commands.table import Lsp, offered
from backstory.lsp.protocol import AnsweringProtocol
from backstory.lsp.stdio import listen
from backstory.system.errors import BackstoryError
from backstory.system.heap import uncollected

if TYPE_CHECKING:
    from backstory.lsp.handlers import Handlers


class _Server(LanguageServer):
    protocol: AnsweringProtocol
    root: Path | None = None
    greeting: types.InitializeParams

    @cached_property
    def handlers(self) -> "Handlers":
        with uncollected():
            from backstory.lsp.handlers import Handlers
        return Handlers(self, self.greeting, self.protocol.advertised or {})

    def shutdown(self) -> None:
        """pygls's own would wait for threads; we do not."""
        _leave(0 if self.protocol.was_shut_down else 1)

    def report_server_error(self, error: Exception, source: Any) -> None:
        """An error in a reply is the asker's to show."""
        if source is not FeatureRequestError:
            is_the_editors = isinstance(error, JsonRpcException)
            self.handlers.editor.failed(BackstoryError(f"a message was ignored. {error}") if is_the_editors else error)


server = _Server("backstory", version("backstory"), protocol_cls=AnsweringProtocol)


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


def _leave(status: int) -> NoReturn:
    """End at once, with all that the server started."""
    from backstory.system import processes

    processes.end_all()
    os._exit(status)


def _leave_with(pid: int) -> None:
    """For an editor that dies while something else holds its pipe open. Linux can say so; elsewhere we must look."""
    import psutil

    try:
        editor = psutil.Process(pid)
    except (psutil.Error, ValueError):  # An editor outside our container has an id that means nothing here.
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
    uris = [folder.uri for folder in server.greeting.workspace_folders or ()] or [server.workspace.root_uri or ""]
    server.handlers.window.add_folders([server.root.as_uri()] if server.root else uris)
    server.handlers.editor.watch_settings()
    if server.greeting.process_id:
        threading.Thread(target=_leave_with, args=(server.greeting.process_id,), daemon=True).start()


@server.feature(types.SHUTDOWN)
def _shutdown(_: None) -> None:
    server.handlers.editor.close()


@server.feature(types.EXIT)
def _exit(_: None) -> None:
    server.shutdown()


# Those of `Handlers`, by the name of the method there.
_NOTIFICATIONS = {
    types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS: "folders_changed",
    types.WORKSPACE_DID_CHANGE_CONFIGURATION: "configured",
    types.TEXT_DOCUMENT_DID_OPEN: "opened",
    types.TEXT_DOCUMENT_DID_CHANGE: "changed",
    types.TEXT_DOCUMENT_DID_SAVE: "saved",
    types.TEXT_DOCUMENT_DID_CLOSE: "closed",
    types.WINDOW_WORK_DONE_PROGRESS_CANCEL: "progress_cancelled",
}
_REQUESTS = {
    types.TEXT_DOCUMENT_HOVER: "hover",
    types.TEXT_DOCUMENT_CODE_ACTION: "code_actions",
    types.TEXT_DOCUMENT_CODE_LENS: "code_lenses",
    types.TEXT_DOCUMENT_COMPLETION: "complete",
    types.TEXT_DOCUMENT_DEFINITION: "define",
}
_OPTIONS = {types.TEXT_DOCUMENT_COMPLETION: types.CompletionOptions(trigger_characters=[":", "/"])}


@server.feature(types.CANCEL_REQUEST)
def _request_cancelled(params: types.CancelParams) -> None:
    server.protocol.cancel(params.id)


def _told(name: str) -> Callable[[object], None]:
    def take(params: Any) -> None:
        getattr(server.handlers, name)(params)

    return take


def _asked(name: str, *first: object) -> Callable[..., Coroutine[Any, Any, object]]:
    async def answer(*arguments: Any) -> object:
        return await getattr(server.handlers, name)(*first, *arguments)

    return answer


for _method, _name in _NOTIFICATIONS.items():
    server.feature(_method)(_told(_name))
for _method, _name in _REQUESTS.items():
    server.feature(_method, _OPTIONS.get(_method))(_asked(_name))
for _row, _terms in offered(Lsp):
    server.command(_terms.id)(_asked("execute", _row, _terms))
