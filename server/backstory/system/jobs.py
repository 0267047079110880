"""The thread between slow work and whoever waits for it."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from backstory.system.errors import Cancelled


@dataclass(frozen=True)
class Job:
    """Progress and questions go out, cancellation comes in. The default job is silent and answers nothing."""

    on_progress: Callable[[str, float | None], None] = lambda message, fraction: None
    on_question: Callable[[str, Sequence[str]], str | None] = lambda question, choices: None
    cancelled: threading.Event = field(default_factory=threading.Event)
    announce: Callable[[str], None] = lambda message: None
    """For an early result, which should stay in sight when progress has moved on."""

    def check(self) -> None:
        if self.cancelled.is_set():
            raise Cancelled

    def progress(self, message: str, fraction: float | None = None) -> None:
        self.check()
        self.on_progress(message, fraction)

    def ask(self, question: str, choices: Sequence[str]) -> str | None:
        """Return the user's choice, or None where they gave none or cannot be asked."""
        answer = self.on_question(question, choices)
        self.check()
        return answer
