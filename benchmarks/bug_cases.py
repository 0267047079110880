"""Prepares the cases of bugs.jsonl in a scratch folder."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

CASES = [json.loads(line) for line in Path(__file__).with_name("bugs.jsonl").read_text().splitlines()]


def environment(case, scratch):
    """The Python of an environment that cases with equal requirements share."""
    folder = scratch / "envs" / hashlib.sha256(repr(sorted(case["test_requires"])).encode()).hexdigest()[:12]
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not (folder / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *case["test_requires"]], check=True)
        (folder / "ready").touch()
    return python


def unpack(case, which, scratch, python, into):
    package, archive = case["package"], scratch / "sdists" / case[f"{which}_sdist"]["filename"]
    if not archive.exists():
        wanted = ["--no-deps", "--no-binary", package, f"{package}=={case[f'{which}_version']}"]
        subprocess.run([python, "-m", "pip", "download", "-q", "-d", archive.parent, *wanted], check=True)
    if hashlib.sha256(archive.read_bytes()).hexdigest() != case[f"{which}_sdist"]["sha256"]:
        sys.exit(f"{archive} has the wrong checksum. Delete it and try again.")
    shutil.unpack_archive(archive, into / which, filter="data")
    return next((into / which).iterdir())


def prepare(case, scratch):
    """The buggy tree with the fix's tests, and the Python to run them with."""
    python, root = environment(case, scratch), scratch / case["id"]
    if not root.exists():
        with tempfile.TemporaryDirectory(dir=scratch) as name:
            buggy, fixed = (unpack(case, which, scratch, python, Path(name)) for which in ("buggy", "fixed"))
            for path in case["test_files"]:
                shutil.copy(fixed / path, buggy / path)
            buggy.rename(root)
    return root, python
