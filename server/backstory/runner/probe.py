"""Runs tests or a script in the project's interpreter (3.9 or later), and writes one JSON line for each.

Standard library only. It is copied, with its `probe_*` neighbours, into a package of its own.
"""

from __future__ import annotations

import _thread
import importlib.util
import json
import os
import sys
import time
import traceback
from typing import Any

from .probe_tracer import Recorder, Tracer
from .probe_values import show, shown_variables, strings

OUT_OF_TIME = 75
HUNG = 76
_FRAMES_WITH_LOCALS = 12


class Session:
    """What pytest, unittest and scripts have in common: one test at a time begins, may fail, and ends."""

    def __init__(self, order: dict[str, Any]) -> None:
        self.order = order
        self.tracer = Recorder(order["files"]) if order["closely"] else Tracer(order["files"], order["focus"])
        self.result: dict[str, Any] = {}
        self.deadline = time.monotonic() + order["seconds"]
        self.thread = _thread.get_ident()
        self.output = open(order["output"], "a", encoding="utf-8")  # noqa: PTH123, SIM115
        # Tests may replace these.
        self.clock, self.dumps = time.monotonic, json.dumps

    def write(self, record: dict[str, Any]) -> None:
        self.output.write(self.dumps(record) + "\n")
        self.output.flush()

    def begin(self, test: str, code: Any) -> None:
        self.result = {"id": test, "outcome": "passed"}
        self.tracer.start(code)

    def compared(self, operator: str, left: Any, right: Any) -> None:
        self.result.setdefault("comparison", [operator, show(left), show(right)])

    def raised(self, error: BaseException) -> None:
        self.tracer.stop()  # Formatting a failure runs the project's code too.
        if not self.result or "error" in self.result:
            return
        stack = list(traceback.walk_tb(error.__traceback__))
        worded = [line for line in traceback.format_exception_only(type(error), error) if not line.startswith(" ")]
        self.result.update(error=type(error).__name__, message=worded[0].partition(": ")[2].strip())
        self.describe(stack)
        for frame, _ in stack:
            names = frame.f_locals
            if frame.f_code.co_name == "assertEqual" and "first" in names and "second" in names:
                self.compared("==", names["first"], names["second"])

    def describe(self, stack: list[tuple[Any, int]]) -> None:
        own = [(frame, line) for frame, line in stack if line and self.tracer.path(frame.f_code.co_filename)]
        self.result["frames"] = [(self.tracer.path(frame.f_code.co_filename), line) for frame, line in own]
        if self.order["closely"]:
            self.result["locals"] = [shown_variables(frame) for frame, _ in own[-_FRAMES_WITH_LOCALS:]]
        scopes = {id(scope): scope for frame, _ in own for scope in (frame.f_locals, frame.f_globals)}
        self.result["strings"] = list({pair for scope in scopes.values() for pair in strings(scope)})

    def end(self) -> None:
        self.tracer.stop()
        result, self.result = self.result, {}
        if result:
            self.write({**result, **self.tracer.take()})

    def is_late(self) -> bool:
        return self.clock() > self.deadline

    def watch(self, parent: int, sleep: Any) -> None:
        """Leaves with Backstory, and tells where a test that hangs is stuck."""
        while os.getppid() == parent and self.clock() < self.deadline + self.order["grace"]:
            sleep(0.1)
        frame = sys._current_frames().get(self.thread)
        if self.result and frame:
            self.describe(list(traceback.walk_stack(frame))[::-1])
            self.write({**self.result, "outcome": "hung"})
        os._exit(HUNG)


def main() -> None:
    with open(sys.argv[1], encoding="utf-8") as file:  # noqa: PTH123
        order = json.load(file)
    session = Session(order)
    _thread.start_new_thread(session.watch, (os.getppid(), time.sleep))
    sys.path[0] = os.path.realpath(".")  # As `python -m pytest` does.
    if order["script"]:
        from .probe_plain import run_script as run
    elif importlib.util.find_spec("pytest"):
        from .probe_pytest import run_pytest as run
    else:
        from .probe_plain import run_unittest as run
    sys.exit(run(session))
