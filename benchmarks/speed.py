"""Backstory's speed beside semble's and jedi-language-server's, on Django 5.2 and on ten times as much code.

Usage: python benchmarks/speed.py --scratch DIR [ROW ...]. The first run fills DIR, for which it needs pip and git.
"""

import argparse
import os
import platform
import tempfile
import time
import traceback
from pathlib import Path

from speed_rows import ROWS, Bench
from speed_scratch import Scratch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"Of {', '.join(ROWS)}. Default: all.")
    parser.add_argument("--scratch", type=Path, required=True)
    parser.add_argument("--runs", type=int, default=3, help="Of each cold index of Django.")
    parser.add_argument("--large-runs", type=int, default=1, help="Of the cold index of ten times the code.")
    parser.add_argument("--prepare", action="store_true", help="Fill the scratch folder, and measure nothing.")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.rows if name not in ROWS]:
        parser.error(f"there is no row {unknown[0]}; choose from {', '.join(ROWS)}")
    scratch = Scratch(arguments.scratch.resolve())
    scratch.prepare()
    print(f"{os.cpu_count()} cores, Python {platform.python_version()}. {scratch.describe()}\n")
    if arguments.prepare:
        return
    began, failed = time.monotonic(), False
    print("| Measure | Backstory | Beside | Ratio | Target | Met |\n|---|---|---|---|---|---|", flush=True)
    with tempfile.TemporaryDirectory(dir=scratch.folder, prefix="run-") as folder:
        bench = Bench(scratch, Path(folder), arguments.runs, arguments.large_runs)
        for name in arguments.rows or ROWS:
            try:
                for line in ROWS[name](bench):
                    print(line, flush=True)
            except Exception as error:  # noqa: BLE001 - Shown, and the other rows are still worth having.
                traceback.print_exc()
                print(f"| {name} | failed: {type(error).__name__} | | | | no |", flush=True)
                failed = True
    print("", *bench.notes, f"The run took {time.monotonic() - began:.0f} s.", sep="\n")
    raise SystemExit(failed)


if __name__ == "__main__":
    main()
