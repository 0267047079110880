"""Learning can go on without any answer, so it does not wait long for one."""

import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future, wait
from dataclasses import replace

from backstory.system.jobs import Job


def impatient(job: Job, seconds: float) -> Job:
    """The same job, for which silence is no answer. A user who gave none is not asked again."""
    is_away = False

    def ask(question: str, choices: Sequence[str]) -> str | None:
        nonlocal is_away
        if is_away:
            return None
        reply: Future[str | None] = Future()

        def listen() -> None:
            try:
                reply.set_result(job.on_question(question, choices))
            except Exception as error:  # noqa: BLE001 (It is raised again in the thread that asked.)
                reply.set_exception(error)

        threading.Thread(target=listen, name="question", daemon=True).start()
        end = time.monotonic() + seconds
        while not reply.done() and time.monotonic() < end:
            job.check()
            wait([reply], 0.1)
        answer = reply.result() if reply.done() else None
        is_away = answer is None
        return answer

    return replace(job, on_question=ask)
