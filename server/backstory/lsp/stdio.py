"""The editor's channel. pygls's own reader changes threads six times for each message, which was half of a hover."""

import asyncio
import contextlib
import sys
import threading
from collections.abc import Callable

from pygls.io_ import StdoutWriter, run_async
from pygls.lsp.server import LanguageServer

_CHUNK = 1 << 16


class _Reader(asyncio.StreamReader):
    async def readexactly(self, n: int) -> bytes:
        await asyncio.sleep(0)  # The last request's handler begins before a later edit is applied.
        return await super().readexactly(n)


async def listen(server: LanguageServer, leave: Callable[[], None]) -> None:
    """Until the editor closes its end."""
    loop, reader = asyncio.get_running_loop(), _Reader(limit=sys.maxsize)

    def pump() -> None:
        with contextlib.suppress(OSError), open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as pipe:
            while data := pipe.read(_CHUNK):
                loop.call_soon_threadsafe(reader.feed_data, data)
        loop.call_soon_threadsafe(reader.feed_eof)

    threading.Thread(target=pump, daemon=True).start()
    server.protocol.set_writer(StdoutWriter(sys.stdout.buffer))
    with contextlib.suppress(asyncio.IncompleteReadError):
        await run_async(threading.Event(), reader, server.protocol, error_handler=server.report_server_error)
    leave()  # Before asyncio waits for the tasks that are left.
