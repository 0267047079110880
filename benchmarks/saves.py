"""How large the search index grows while one file is saved over and over.

Usage: python benchmarks/saves.py REPOSITORY FILE [--saves 1000]. It works on a clone; FILE is a Python file in it.
"""

import argparse
import tempfile
from pathlib import Path

import oracle

import backstory
from backstory.system.folders import cache_folder


def index_bytes() -> int:
    files = (file for kind in ("index", "rows") for file in (cache_folder() / kind).rglob("*"))
    return sum(file.stat().st_size for file in files if file.is_file())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("file")
    parser.add_argument("--saves", type=int, default=1000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        oracle.use_folders_in(Path(scratch))
        root = oracle.checkout(arguments.repository, "HEAD", Path(scratch, "clone"))
        file = root / arguments.file
        text = file.read_text("utf-8")
        with backstory.Workspace(root) as workspace:
            workspace.index()
            fresh = largest = index_bytes()
            for number in range(arguments.saves):
                file.write_text(f"{text}\nSAVE_{number} = {number}\n", "utf-8")
                workspace.index()
                largest = max(largest, index_bytes())
    print(f"Fresh: {fresh / 1e6:.1f} MB. At most, over {arguments.saves:,} saves: {largest / fresh:.2f} times that.")


if __name__ == "__main__":
    main()
