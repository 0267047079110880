"""Running the project's tests, or a script, under the probe. Ask for consent first."""

import contextlib
import json
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from backstory.runner.observed import Line as Line
from backstory.runner.observed import Result as Result
from backstory.runner.observed import read_result
from backstory.runner.probe import HUNG, OUT_OF_TIME
from backstory.system import processes
from backstory.system.files import decode
from backstory.system.jobs import Job
from backstory.system.redaction import redact

_PROBE_FILES = ("probe", "probe_plain", "probe_pytest", "probe_tracer", "probe_values")
_GRACE_SECONDS = 1
"""For the test that is running when time is up, and again for the probe to say where it is stuck."""


@dataclass(frozen=True)
class Run:
    results: tuple[Result, ...]
    status: int
    output: str
    out_of_time: bool
    flooded: bool = False


@dataclass(frozen=True)
class Runner:
    root: Path
    python: str
    files: Sequence[str]

    def run(
        self, arguments: Sequence[str], seconds: float, job: Job, near: str = "", focus: Iterable[Line] | None = None
    ) -> Run:
        """The tests nearest the file `near` go first, and none starts after `seconds`.

        Where there is a `focus`, only those functions are watched.
        """
        order = {"near": near, "focus": None if focus is None else list(focus)}
        return self._probe(arguments, seconds, job, order)

    def examine(self, arguments: Sequence[str], seconds: float, job: Job, *, script: bool = False) -> Run:
        """A close look, with values, calls and their order. It is too slow for a whole suite."""
        # pytest otherwise cuts the middle out of long values, and the ends of a secret cannot be recognised.
        whole_values = [] if script else ["-vvv"]
        return self._probe([*whole_values, *arguments], seconds, job, {"closely": True, "script": script})

    def _probe(self, arguments: Sequence[str], seconds: float, job: Job, wishes: dict[str, object]) -> Run:
        with tempfile.TemporaryDirectory(prefix="backstory-", ignore_cleanup_errors=True) as name:
            folder = Path(name)
            start, order, output = _install(folder), folder / "order.json", folder / "results"
            output.touch()
            options = ["-q", "--tb=short", "--color=no", "--maxfail=0", "-o", f"cache_dir={folder / 'cache'}"]
            task = {"options": options, "arguments": list(arguments), "files": list(self.files), "output": str(output)}
            usual = {"near": "", "focus": None, "closely": False, "script": False}
            order.write_text(json.dumps({**task, **usual, **wishes, "seconds": seconds, "grace": _GRACE_SECONDS}))
            tidy = {"PYTHONDONTWRITEBYTECODE": "1", "HYPOTHESIS_STORAGE_DIRECTORY": str(folder / "hypothesis")}
            finished = processes.run(
                [self.python, "-X", "faulthandler", str(start), str(order)],
                cwd=self.root,
                env=processes.child_environment() | tidy,
                timeout=seconds + 3 * _GRACE_SECONDS,
                max_output=20_000,
                job=job,
            )
            results = []
            with output.open(encoding="utf-8") as file, contextlib.suppress(ValueError):  # A kill cuts the last line.
                for line in file:
                    results.append(read_result(json.loads(line)))
        text = redact(decode(finished.stdout + finished.stderr, "replace"))
        late = finished.timed_out or finished.status in (OUT_OF_TIME, HUNG)
        return Run(tuple(results), finished.status, text, late, finished.truncated)


def _install(folder: Path) -> Path:
    """A copy, so that the probe's neighbours cannot shadow the project's modules."""
    package, start = folder / "backstory_probe", folder / "start.py"
    package.mkdir()
    (package / "__init__.py").touch()
    for name in _PROBE_FILES:
        (package / f"{name}.py").write_bytes(Path(__file__).with_name(f"{name}.py").read_bytes())
    start.write_text('if __name__ == "__main__":\n    from backstory_probe.probe import main\n    main()\n')
    return start
