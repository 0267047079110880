"""Letting the editor go first. Python shares time evenly, so three busy threads make a hover four times as slow."""

import threading

_LONGEST_PAUSE = 0.05
"""The thread that gives way may hold a lock that the main thread needs."""
serves_an_editor = threading.Event()
"""Then our children run at a lower priority. A command only waits for them, so it gains nothing by that."""
main_thread_rests = threading.Event()
main_thread_rests.set()


def give_way() -> None:
    """For work that may run in the background, between its small steps."""
    if not main_thread_rests.is_set() and threading.current_thread() is not threading.main_thread():
        main_thread_rests.wait(_LONGEST_PAUSE)
