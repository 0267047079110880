"""Ending the server at once, with all that it started."""

import contextlib
import os
import select
import sys
import time
from typing import NoReturn

import psutil

from backstory.system import processes


def leave(status: int) -> NoReturn:
    processes.end_all()
    os._exit(status)


def leave_with(pid: int) -> None:
    """For an editor that dies while something else holds its pipe open. Linux can say so; elsewhere we must look."""
    try:
        editor = psutil.Process(pid)
    except (psutil.Error, ValueError):  # An editor outside our container has an id that means nothing here.
        return
    if sys.platform == "linux":
        with contextlib.suppress(OSError, AttributeError):  # Old kernels and some builds of Python lack it.
            select.select([os.pidfd_open(editor.pid)], [], [])
            leave(1)
    with contextlib.suppress(psutil.NoSuchProcess):
        while editor.is_running() and editor.status() != psutil.STATUS_ZOMBIE:
            time.sleep(10)
    leave(1)
