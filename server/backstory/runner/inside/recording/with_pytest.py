"""The probe as a pytest plugin. Standard library only, for Python 3.9 or later."""

from __future__ import annotations

import inspect
import sys
from typing import Any

from ..single_process import SingleProcess
from .main import OUT_OF_TIME, Session


def run_pytest(session: Session) -> int:
    arguments = [*session.order["options"], *session.order["arguments"]]
    return int(__import__("pytest").main(arguments, plugins=[Probe(session), SingleProcess()]))


class Probe:
    def __init__(self, session: Session) -> None:
        self.session = session

    def test_id(self, item: Any) -> str:
        """pytest's own ids are relative to its rootdir, which need not be the workspace."""
        file = str(item.path if hasattr(item, "path") else item.fspath)
        return f"{self.session.tracer.path(file) or file}::{item.nodeid.partition('::')[2]}"

    def pytest_collection_finish(self, session: Any) -> None:
        session.items[:] = self.session.in_order(session.items, self.test_id)

    def pytest_runtest_setup(self, item: Any) -> None:
        function: Any = getattr(item, "function", None)
        self.session.begin(self.test_id(item), getattr(inspect.unwrap(function), "__code__", None))

    def pytest_assertrepr_compare(self, op: str, left: Any, right: Any) -> None:
        self.session.compared(op, left, right)

    def pytest_runtest_makereport(self, item: Any, call: Any) -> None:
        if call.when != "setup":
            self.session.tracer.stop()
        # unittest's failures wait on the item until pytest's own hook hands them over.
        if raised := call.excinfo or next(iter(getattr(item, "_excinfo", None) or ()), None):
            self.session.raised(raised.value)

    def pytest_runtest_logreport(self, report: Any) -> None:
        result = self.session.result
        if result and report.outcome != "passed" and result["outcome"] != "failed":
            result["outcome"] = report.outcome
        if result:
            result["printed"] = sum(len(text) for _, text in report.sections)

    def pytest_runtest_logfinish(self) -> None:
        self.session.end()
        if self.session.is_late():
            sys.modules["pytest"].exit("The time budget is spent.", returncode=OUT_OF_TIME)
