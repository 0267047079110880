"""Running the project's tests under the probe. Ask for consent first."""

import contextlib
import json
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from backstory.runner.probe import OUT_OF_TIME
from backstory.system import processes
from backstory.system.files import decode
from backstory.system.jobs import Job
from backstory.system.redaction import is_secret_name, redact

Line = tuple[str, int]


@dataclass(frozen=True)
class Result:
    id: str
    outcome: str
    error: str
    message: str
    frames: tuple[Line, ...]
    """Those in the workspace, outermost first."""
    lines: frozenset[Line]


@dataclass(frozen=True)
class Run:
    results: tuple[Result, ...]
    status: int
    output: str
    out_of_time: bool


@dataclass(frozen=True)
class Runner:
    root: Path
    python: str
    files: Sequence[str]

    def run(self, arguments: Sequence[str], seconds: float, job: Job, near: str = "") -> Run:
        """The tests nearest the file `near` go first, and none starts after `seconds`."""
        with tempfile.TemporaryDirectory(prefix="backstory-", ignore_cleanup_errors=True) as name:
            folder = Path(name)
            probe, order, output = folder / "backstory_probe.py", folder / "order.json", folder / "results"
            # A copy, so that the probe's neighbours cannot shadow the project's modules.
            probe.write_bytes(Path(__file__).with_name("probe.py").read_bytes())
            output.touch()
            options = ["-q", "--tb=short", "--color=no", "--maxfail=0", "-o", f"cache_dir={folder / 'cache'}"]
            task = {"arguments": [*options, *arguments], "files": list(self.files), "near": near}
            order.write_text(json.dumps({**task, "seconds": seconds, "output": str(output)}))
            tidy = {"PYTHONDONTWRITEBYTECODE": "1", "HYPOTHESIS_STORAGE_DIRECTORY": str(folder / "hypothesis")}
            finished = processes.run(
                [self.python, str(probe), str(order)],
                cwd=self.root,
                env=processes.child_environment() | tidy,
                timeout=seconds + 10,
                max_output=20_000,
                job=job,
            )
            results = []
            with output.open(encoding="utf-8") as file, contextlib.suppress(ValueError):  # A kill cuts the last line.
                for line in file:
                    results.append(_result(line))
        text = redact(decode(finished.stdout + finished.stderr, "replace"))
        return Run(tuple(results), finished.status, text, finished.timed_out or finished.status == OUT_OF_TIME)


def _result(line: str) -> Result:
    data = json.loads(line)
    frames, lines = tuple(map(tuple, data["frames"])), frozenset(map(tuple, data["lines"]))
    message = redact(data["message"], also=[value for name, value in data["strings"] if is_secret_name(name)])
    return Result(data["id"], data["outcome"], data["error"], message[:2000], frames, lines)
