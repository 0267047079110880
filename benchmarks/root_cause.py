"""Where Backstory ranks the faulty function in real bugs."""

import argparse
import os
import shlex
from pathlib import Path

from bug_cases import CASES, prepare

import backstory
from backstory.system.folders import cache_folder

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=[""], help="the beginnings of ids; all by default")
    parser.add_argument("--scratch", type=Path, default=cache_folder() / "bugs")
    options = parser.parse_args()
    ranks = []
    for case in (case for case in CASES if case["id"].startswith(tuple(options.cases))):
        root, python = prepare(case, options.scratch.resolve())
        os.environ.update(PYTHONPATH=str(root / case["source_root"]), PYTEST_ADDOPTS="-o addopts=")
        with backstory.Workspace(root) as ws:
            found = ws.explain(
                case["failing_tests"][0], python=str(python), suite=shlex.join(case["suite_args"]), yes=True
            )
        truth = {(entry["path"], entry["symbol"]) for entry in case["truth"]}
        ranks.append(next((n for n, one in enumerate(found.suspects, 1) if (one.path, one.symbol) in truth), None))
        print(case["id"], case["kind"], ranks[-1], found.confidence, flush=True)
    for top in (1, 3, 5):
        print(f"Top {top}: {sum(rank is not None and rank <= top for rank in ranks)} of {len(ranks)}")
