"""The processor time of an idle server and all its children, beside that of an empty pygls server.

Usage: python benchmarks/idle.py REPOSITORY FILE [--seconds 60]. It works on a clone, with FILE open.
"""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import oracle
import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "scripts"))
from editor import Editor

EMPTY = "from pygls.lsp.server import LanguageServer; LanguageServer('empty', '0').start_io()"
SETTLED_SECONDS, SETTLED_SHARE = 15, 0.005


def used(top: psutil.Process) -> dict[tuple[int, int], tuple[float, int]]:
    """Seconds and wake-ups by process and thread. Linux counts nanoseconds; elsewhere a tick may be 10 ms."""
    found = {}
    for process in (top, *top.children(recursive=True)):
        with contextlib.suppress(psutil.Error, OSError):
            times = process.cpu_times()
            found[process.pid, -1] = times.children_user + times.children_system, 0  # Those that have ended.
            if not (threads := list(Path(f"/proc/{process.pid}/task").glob("*/schedstat"))):
                found[process.pid, 0] = times.user + times.system, process.num_ctx_switches().voluntary
            for file in threads:
                nanoseconds, _, runs = map(int, file.read_text().split())
                found[process.pid, int(file.parent.name)] = nanoseconds / 1e9, runs
    return found


def measure(tops: list[psutil.Process], seconds: float) -> list[tuple[float, int]]:
    before = [used(top) for top in tops]
    time.sleep(seconds)
    totals = []
    for top, old in zip(tops, before, strict=True):
        pairs = [(now, old.get(key, (0.0, 0))) for key, now in used(top).items()]
        totals.append((sum(now[0] - then[0] for now, then in pairs), sum(now[1] - then[1] for now, then in pairs)))
    return totals


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("file")
    parser.add_argument("--seconds", type=float, default=60)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        repo = Path(scratch, "project")
        oracle.git(Path.cwd(), "clone", "-q", str(arguments.repository.resolve()), str(repo))
        oracle.use_folders_in(Path(scratch))
        with (
            subprocess.Popen([sys.executable, "-c", EMPTY], stdin=subprocess.PIPE) as empty,
            Editor(sys.executable, repo, lambda *_: "", dict(os.environ)) as editor,
        ):
            editor.glance(arguments.file, "def ")
            tops = [psutil.Process(editor._server.pid), psutil.Process(empty.pid)]
            while measure(tops, SETTLED_SECONDS)[0][0] > SETTLED_SECONDS * SETTLED_SHARE:
                print("Still indexing or mining.", file=sys.stderr)
            totals = measure(tops, arguments.seconds)
            print(f"| Server | Processes | Processor time in {arguments.seconds:.0f} s | Wake-ups |\n|---|---|---|---|")
            for name, top, (seconds, wakes) in zip(("Backstory", "Empty pygls"), tops, totals, strict=True):
                print(f"| {name} | {1 + len(top.children(recursive=True))} | {seconds * 1000:.1f} ms | {wakes} |")


if __name__ == "__main__":
    main()
