"""A pytest plugin that notes, for each test, the functions that it calls and the traceback that it ends with."""

import json
import os
import sys
import traceback
from pathlib import Path

import pytest

ROOT = str(Path.cwd().resolve()) + os.sep
TESTS = {}


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item):
    called = set()
    sys.settrace(lambda frame, *_: called.add((frame.f_code.co_filename, frame.f_code.co_firstlineno)))
    raised = (yield).excinfo
    sys.settrace(None)
    frames = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(raised[2])] if raised else []
    TESTS[item.nodeid] = {"passed": not raised, "called": own(called), "frames": own(frames)}


def own(lines):
    return [(Path(file).relative_to(ROOT).as_posix(), line) for file, line in lines if file.startswith(ROOT)]


def pytest_sessionfinish():
    Path(os.environ["BASELINE_OUTPUT"]).write_text(json.dumps(TESTS))
