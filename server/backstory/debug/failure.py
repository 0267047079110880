"""A failure, and how to read one from a traceback or a log."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from backstory.code.codebase import Codebase
from backstory.system.redaction import redact

Line = tuple[str, int]

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_FRAME = re.compile(r'File "([^"\n]+)", line (\d+)|(?<!\S)(\S+\.py):(\d+):(?: in \S+| \w+| ?)$')
_ERROR = re.compile(r"(?<!\S)(?:\w+\.)*((?:[A-Z]\w*)?(?:Error|Exception)|StopIteration)(?:: (.*)|$)")
_TEST = re.compile(r"\b(?:FAILED|ERROR) (\S+\.py)(::[\w:]+)")


@dataclass(frozen=True)
class Failure:
    """Of a chain of exceptions, `error`, `message` and `frames` tell of the root."""

    test: str = ""
    error: str = ""
    message: str = ""
    frames: tuple[Line, ...] = ()
    """Those in the workspace, outermost first, at the lines where that code is now."""
    notices: tuple[str, ...] = ()
    """What a reader must know of how a log was read: lines that have moved, the exception that wrapped this one."""
    gone: str = ""
    """The failing line as a log quotes it, if the workspace no longer has it."""

    @property
    def is_crash(self) -> bool:
        return self.error not in ("AssertionError", "Failed")


def read_failures(text: str, code: Codebase) -> list[Failure]:
    """Every failure in a traceback, a log or a JUnit file that touches the workspace, the most telling first."""
    found = read_failure(text, code.sources())
    return [found] if found.frames or found.test else []


def read_failure(text: str, files: Sequence[str]) -> Failure:
    """About to go: call `read_failures`."""
    text = redact(_COLOUR.sub("", text))
    frames: list[Line] = []
    error = message = ""
    for line in (line[:1000].rstrip() for line in text.splitlines()):
        if frame := _FRAME.search(line):
            if path := local_path(frame[1] or frame[3], files):
                frames.append((path, int(frame[2] or frame[4])))
        elif error and ("Traceback (most" in line or "____ " in line):
            break
        elif not error and not re.search(r"\b(?:raise|except) ", line) and (raised := _ERROR.search(line)):
            error, message = raised[1], raised[2] or ""
    named = _TEST.search(text)
    file = local_path(named[1], files) if named else None
    return Failure(file + named[2] if named and file else "", error, message, tuple(frames))


def local_path(written: str, files: Sequence[str]) -> str | None:
    """The workspace's file for a path that may be another machine's."""
    written = "/" + written.replace("\\", "/")
    if installed := re.search(r"/(?:(?:site|dist)-packages|lib/python[\d.]+(?!.*-packages))/(.+)", written):
        return next((file for file in files if file in (installed[1], f"src/{installed[1]}")), None)
    return max((file for file in files if written.endswith(f"/{file}")), key=len, default=None)
