"""What every probe shares: which files are the project's, and what is handed back."""

from __future__ import annotations

import faulthandler
import gc
import inspect
import os
import sys
import threading
import traceback
from pathlib import Path
from types import FrameType, FunctionType
from typing import Any

from .values import Describer

SNIPPET = "<snippet>"


class Refusal(Exception):
    """Bad input. The message is for the user."""


class Scene:
    def __init__(self, folder: Path, files: list[str]) -> None:
        self.folder = folder
        self.root = Path.cwd()
        self.values = Describer()
        self.answer: dict[str, Any] = {"notices": []}
        self._files = {os.path.realpath(path): path for path in files}
        self._paths: dict[str, str | None] = {SNIPPET: SNIPPET}
        self._names: dict[Any, str] = {}

    def path(self, filename: str) -> str | None:
        """None for a file that is not the project's."""
        if filename not in self._paths:
            self._paths[filename] = self._files.get(os.path.realpath(self.root / filename))
        return self._paths[filename]

    def include(self, path: str) -> None:
        self._files[os.path.realpath(path)] = path

    def modules(self) -> list[tuple[str, dict[str, Any]]]:
        """The path and the globals of each of the project's modules that is loaded."""
        scopes = (self.values.attributes(module) for module in list(sys.modules.values()))
        found = ((self.path(each["__file__"]), each) for each in scopes if type(each.get("__file__")) is str)
        return [(path, scope) for path, scope in found if path]

    def symbol(self, frame: FrameType) -> str:
        code = frame.f_code
        if code not in self._names:
            self._names[code] = getattr(code, "co_qualname", None) or _qualified(frame)
        return self._names[code]

    def frames(self, stack: Any) -> list[list[Any]]:
        own = [(frame, line) for frame, line in stack if line and self.path(frame.f_code.co_filename)]
        own = own if len(own) <= 30 else own[:15] + own[-15:]
        for frame, _ in own:
            self.values.note(frame.f_locals)
        return [[self.path(frame.f_code.co_filename), line, self.symbol(frame)] for frame, line in own]

    def fail(self, error: BaseException) -> None:
        """The first failure is the one reported."""
        if self.answer.get("ending") != "failed":
            frames = self.frames(traceback.walk_tb(error.__traceback__))
            if isinstance(error, RecursionError):
                frames = frames[:-1]  # The last one is only where the stack happened to be full.
            self.answer.update(ending="failed", error=self.values.error(error), frames=frames)

    def await_crash(self) -> None:
        """Have the interpreter write down where it was, if it dies."""
        faulthandler.enable(os.open(self.folder / "crash", os.O_WRONLY | os.O_CREAT), all_threads=False)

    def notice(self, text: str) -> None:
        if text not in self.answer["notices"]:
            self.answer["notices"].append(text)


def _qualified(frame: FrameType) -> str:
    """Before Python 3.11 a code object does not know its class or its enclosing function."""
    code = frame.f_code
    if code.co_name.startswith("<"):
        return code.co_name
    names = (each.__qualname__ for each in gc.get_referrers(code) if type(each) is FunctionType)
    nested = f"<locals>.{code.co_name}" if code.co_flags & inspect.CO_NESTED else code.co_name
    return next((name for name in names if name.rpartition(".")[2] == code.co_name), nested)


class Tool:
    """The plainest probe, which watches nothing."""

    watches_imports = True

    def __init__(self, scene: Scene) -> None:
        self.scene = scene

    def start(self) -> None:
        """The target is about to run."""

    def stop(self) -> None:
        """It has run."""

    def again(self) -> bool:
        return False

    def found(self) -> dict[str, Any]:
        """At a timeout this is called from another thread, while the target still runs."""
        return {}


class Tracer(Tool):
    def on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        raise NotImplementedError

    def start(self) -> None:
        threading.settrace(self.on_call)
        sys.settrace(self.on_call)

    def stop(self) -> None:
        lost = sys.gettrace() != self.on_call
        sys.settrace(None)
        threading.settrace(None)
        if lost and not self.scene.answer.get("error", "").startswith("RecursionError"):
            self.scene.notice("Watching ended early: the stack overflowed, or another tracer took over.")
