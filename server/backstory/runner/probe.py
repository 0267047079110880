"""Runs pytest in the project's interpreter (3.9 or later) and writes one JSON line a test. Standard library only."""

from __future__ import annotations

import json
import os
import sys
import threading
import time
import traceback
from genericpath import commonprefix
from typing import Any

# pytest words a failed assert with these. The project's code that they call, `__repr__` above all, would seem to be run
# by the failing test alone.
_WORDING = ("_saferepr", "_call_reprcompare", "_format_assertmsg")


class Probe:
    """A pytest plugin."""

    def __init__(self, order: dict[str, Any]) -> None:
        self.order = order
        self.files = {os.path.realpath(path): path for path in order["files"]}
        self.paths: dict[str, str | None] = {}
        self.lines: set[tuple[str, int]] = set()
        self.result: dict[str, Any] = {}
        self.wording: Any = None
        self.deadline = time.monotonic() + order["seconds"]

    def path(self, filename: str) -> str | None:
        if filename not in self.paths:
            self.paths[filename] = self.files.get(os.path.realpath(filename))
        return self.paths[filename]

    def write(self, **record: Any) -> None:
        with open(self.order["output"], "a", encoding="utf-8") as file:  # noqa: PTH123
            file.write(json.dumps(record) + "\n")

    def on_call(self, frame: Any, event: str, argument: Any) -> Any:
        code = frame.f_code
        if self.wording is not None:
            return None
        if code.co_name in _WORDING and frame.f_globals.get("__name__") == "_pytest.assertion.rewrite":
            self.wording = frame
            return self.on_wording
        return self.on_line if self.path(code.co_filename) else None

    def on_wording(self, frame: Any, event: str, argument: Any) -> Any:
        if event == "return":
            self.wording = None
        return self.on_wording

    def on_line(self, frame: Any, event: str, argument: Any) -> Any:
        if event == "line" and frame.f_lineno:
            self.lines.add((frame.f_code.co_filename, frame.f_lineno))
        return self.on_line

    def test_id(self, item: Any) -> str:
        """pytest's own ids are relative to its rootdir, which need not be the workspace."""
        file = str(item.path if hasattr(item, "path") else item.fspath)
        return f"{self.path(file) or file}::{item.nodeid.partition('::')[2]}"

    def pytest_collection_finish(self, session: Any) -> None:
        near = self.order["near"].split("/")
        session.items.sort(key=lambda item: -len(commonprefix([near, self.test_id(item).split("::")[0].split("/")])))

    def pytest_runtest_setup(self, item: Any) -> None:
        self.lines, self.wording = set(), None
        self.result = {"id": self.test_id(item), "outcome": "passed", "error": "", "message": ""}
        self.result.update(frames=[], strings=[])
        threading.settrace(self.on_call)
        sys.settrace(self.on_call)

    def pytest_runtest_makereport(self, item: Any, call: Any) -> None:
        if call.when != "setup" or call.excinfo:
            sys.settrace(None)  # Formatting a failure runs the project's code too.
        # unittest's failures wait on the item until pytest's own hook hands them over.
        raised = call.excinfo or next(iter(getattr(item, "_excinfo", None) or ()), None)
        if raised and self.result and not self.result["error"]:
            stack = list(traceback.walk_tb(raised.tb))
            frames = [(self.path(frame.f_code.co_filename), line) for frame, line in stack]
            message = traceback.format_exception_only(raised.type, raised.value)[-1].partition(": ")[2]
            self.result.update(error=raised.typename, message=message.strip(), frames=[f for f in frames if all(f)])
            self.result["strings"] = _quoted([frame for frame, _ in stack], message)

    def pytest_runtest_logreport(self, report: Any) -> None:
        if self.result and report.outcome != "passed" and self.result["outcome"] != "failed":
            self.result["outcome"] = report.outcome

    def pytest_runtest_logfinish(self) -> None:
        sys.settrace(None)
        if self.result:
            self.write(**self.result, lines=[(self.paths[file], line) for file, line in list(self.lines)])
        self.result = {}
        if time.monotonic() > self.deadline:
            sys.modules["pytest"].exit("The time budget is spent.", returncode=OUT_OF_TIME)


OUT_OF_TIME = 75


def _quoted(frames: list[Any], message: str) -> list[tuple[str, str]]:
    """The variables whose text a message repeats. Their names tell which are secrets."""
    scopes = (scope for frame in frames for scope in (frame.f_locals, frame.f_globals))
    pairs = (pair for scope in scopes for pair in list(scope.items()))
    return list({(str(name), value) for name, value in pairs if type(value) is str and value and value in message})


def _leave_with_parent() -> None:
    parent, sleep = os.getppid(), time.sleep
    while os.getppid() == parent:
        sleep(0.5)
    os._exit(1)


def main() -> None:
    with open(sys.argv[1], encoding="utf-8") as file:  # noqa: PTH123
        order = json.load(file)
    sys.path.insert(0, os.path.realpath("."))  # As `python -m pytest` does.
    threading.Thread(target=_leave_with_parent, daemon=True).start()
    sys.exit(__import__("pytest").main(order["arguments"], plugins=[Probe(order), SingleProcess()]))


class SingleProcess:
    """Workers and coverage plugins would take the tests, or the trace function, away from the probe."""

    def pytest_addoption(self, parser: Any) -> None:
        parse = parser.parse_known_args

        def without_coverage(*arguments: Any, **keywords: Any) -> Any:
            options = parse(*arguments, **keywords)
            options.cov_source = []
            return options

        parser.parse_known_args = without_coverage

    def pytest_cmdline_main(self, config: Any) -> None:
        vars(config.option).update(numprocesses=0, dist="no", tx=[], xmlpath=None)


if __name__ == "__main__":
    main()
