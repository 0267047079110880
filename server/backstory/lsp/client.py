"""Speaking to the editor from any thread, using only what it advertised."""

import asyncio
import concurrent.futures
import contextlib
import threading
import traceback
import uuid
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from backstory.system.errors import BackstoryError
from backstory.system.jobs import Job

T = TypeVar("T")


class Client:
    def __init__(self, server: LanguageServer) -> None:
        self._server = server
        self._loop = asyncio.get_running_loop()
        self._window = server.client_capabilities.window or types.WindowClientCapabilities()
        self._warned: set[str] = set()
        self._cancels: dict[types.ProgressToken, threading.Event] = {}

    def _soon(self, send: Callable[[], object]) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(send)

    def say(self, message: str, kind: types.MessageType = types.MessageType.Info) -> None:
        # Editors draw links in messages, and a message may quote a file.
        params = types.ShowMessageParams(kind, f"Backstory: {message}".replace("](", "] ("))
        self._soon(lambda: self._server.window_show_message(params))

    def warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self.say(message, types.MessageType.Warning)

    def failed(self, error: Exception) -> None:
        if isinstance(error, BackstoryError | OSError):
            self.warn_once(str(error))
        else:
            details = types.LogMessageParams(types.MessageType.Error, "".join(traceback.format_exception(error)))
            self._soon(lambda: self._server.window_log_message(details))
            self.warn_once(f"a background task failed with {type(error).__name__}. The log has the details.")

    def open(self, file: Path) -> None:
        """Show a file, or else say where it is."""

        def opened(reply: concurrent.futures.Future[Any]) -> None:
            if reply.cancelled() or reply.exception() or not getattr(reply.result(), "success", False):
                self.say(f"see {file}")

        if self._window.show_document and self._window.show_document.support:
            params = types.ShowDocumentParams(file.as_uri(), take_focus=True)
            self._soon(lambda: self._server.window_show_document(params).add_done_callback(opened))
        else:
            self.say(f"see {file}")

    def _ask(self, question: str, choices: Sequence[str], cancelled: threading.Event) -> str | None:
        """An editor that rejects the question gives no answer."""
        actions = [types.MessageActionItem(choice) for choice in choices]
        params = types.ShowMessageRequestParams(types.MessageType.Info, question.replace("](", "] ("), actions)

        reply = self._request(lambda: self._server.window_show_message_request_async(params), cancelled)
        return getattr(reply, "title", None)

    def _request(self, send: Callable[[], Awaitable[T]], cancelled: threading.Event) -> T | None:
        async def request() -> T | None:
            with contextlib.suppress(JsonRpcException):
                return await send()
            return None

        reply = asyncio.run_coroutine_threadsafe(request(), self._loop)
        while not cancelled.is_set():
            with contextlib.suppress(TimeoutError):
                return reply.result(0.1)
        return None

    def publish(self, uri: str, diagnostics: list[types.Diagnostic]) -> None:
        params = types.PublishDiagnosticsParams(uri, diagnostics)
        self._soon(lambda: self._server.text_document_publish_diagnostics(params))

    @property
    def can_edit(self) -> bool:
        workspace = self._server.client_capabilities.workspace
        return bool(workspace and workspace.apply_edit)

    def edit(self, label: str, changes: Mapping[str, Sequence[types.TextEdit]], job: Job) -> bool:
        params = types.ApplyWorkspaceEditParams(types.WorkspaceEdit(changes=changes), label)
        reply = self._request(lambda: self._server.workspace_apply_edit_async(params), job.cancelled)
        return bool(reply and reply.applied)

    def cancel(self, token: types.ProgressToken) -> None:
        if cancelled := self._cancels.get(token):
            cancelled.set()

    @contextlib.contextmanager
    def working(self, title: str, cancelled: threading.Event | None = None) -> Iterator[Job]:
        """Progress appears with the first report, so that quick work stays silent."""
        stop = cancelled or threading.Event()
        bar = _Bar(self._server, f"Backstory: {title}")
        self._cancels[bar.token] = stop

        def progress(message: str, fraction: float | None) -> None:
            if self._window.work_done_progress:
                self._soon(lambda: bar.report(message, fraction))

        try:
            yield Job(progress, lambda question, choices: self._ask(question, choices, stop), stop, self.say)
        finally:
            del self._cancels[bar.token]
            self._soon(bar.end)

    async def run(self, title: str, work: Callable[[Job], T]) -> T:
        """Work on a thread of its own that never delays exit, and that stops when the request is cancelled."""
        cancelled = threading.Event()
        outcome: concurrent.futures.Future[T] = concurrent.futures.Future()
        outcome.set_running_or_notify_cancel()

        def perform() -> None:
            try:
                with self.working(title, cancelled) as job:
                    result = work(job)
                outcome.set_result(result)
            except Exception as error:  # noqa: BLE001 - Raised again in the request that waits for it.
                outcome.set_exception(error)

        threading.Thread(target=perform, daemon=True).start()
        try:
            return await asyncio.wrap_future(outcome)
        finally:
            cancelled.set()


class _Bar:
    """One progress bar, used on the loop's thread. Work never waits for the editor to make it."""

    def __init__(self, server: LanguageServer, title: str) -> None:
        self.token = str(uuid.uuid4())
        self._server, self._title = server, title
        self._message: str | None = None
        self._percentage = 0
        self._is_shown = self._is_over = False

    def report(self, message: str, fraction: float | None) -> None:
        is_first, self._message = self._message is None, message
        self._percentage = max(self._percentage, min(100, int(100 * (fraction or 0))))
        if is_first:
            created = self._server.window_work_done_progress_create(types.WorkDoneProgressCreateParams(self.token))
            created.add_done_callback(self._begin)
        elif self._is_shown:
            self._send(types.WorkDoneProgressReport(message=message, percentage=self._percentage))

    def _begin(self, created: concurrent.futures.Future[Any]) -> None:
        if not created.cancelled() and not created.exception():
            self._is_shown = True
            self._send(types.WorkDoneProgressBegin(self._title, cancellable=True, message=self._message, percentage=0))
            if self._is_over:
                self.end()

    def end(self) -> None:
        self._is_over = True
        if self._is_shown:
            self._send(types.WorkDoneProgressEnd())

    def _send(self, value: object) -> None:
        self._server.progress(types.ProgressParams(self.token, value))
