"""The editor's channel. pygls's own reader changes threads six times for each message, which was half of a hover."""

import asyncio
import contextlib
import os
import selectors
import sys
import threading
from collections.abc import Callable

from pygls.io_ import StdoutWriter, run_async
from pygls.lsp.server import LanguageServer

from backstory.system.priority import main_thread_rests

_CHUNK = 1 << 16


class _Selector(selectors.DefaultSelector):
    """Background work pauses whenever the loop has something to do."""

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if timeout != 0:
            main_thread_rests.set()
        ready = super().select(timeout)
        main_thread_rests.clear()
        return ready


class _Reader(asyncio.StreamReader):
    async def readexactly(self, n: int) -> bytes:
        await asyncio.sleep(0)  # The last request's handler begins before a later edit is applied.
        return await super().readexactly(n)

    def take(self, data: bytes) -> None:
        self.feed_data(data) if data else self.feed_eof()


def listen(server: LanguageServer, leave: Callable[[], None]) -> None:
    """Until the editor closes its end."""

    async def serve() -> None:
        reader = _Reader(limit=sys.maxsize)
        _feed(reader)
        server.protocol.set_writer(StdoutWriter(sys.stdout.buffer))
        with contextlib.suppress(asyncio.IncompleteReadError):
            await run_async(threading.Event(), reader, server.protocol, error_handler=server.report_server_error)
        leave()  # Before asyncio waits for the tasks that are left.

    with asyncio.Runner(loop_factory=lambda: asyncio.SelectorEventLoop(_Selector())) as runner:
        runner.run(serve())


def _feed(reader: _Reader) -> None:
    """From the loop itself where it can watch standard input. On Windows it cannot, nor anywhere if that is a file."""
    loop = asyncio.get_running_loop()
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            loop.add_reader(sys.stdin.fileno(), lambda: reader.take(_read()))
            return

    def pump() -> None:
        while data := _read():
            loop.call_soon_threadsafe(reader.feed_data, data)
        loop.call_soon_threadsafe(reader.feed_eof)

    threading.Thread(target=pump, daemon=True).start()


def _read() -> bytes:
    with contextlib.suppress(OSError):
        return os.read(sys.stdin.fileno(), _CHUNK)
    return b""
