"""Runs the tests, installing what they need first. Arguments go to pytest."""

import subprocess
import sys

from bootstrap import CHECKOUT, python_with

if __name__ == "__main__":
    pytest = [python_with(".[test]"), "-m", "pytest", "--numprocesses=auto", "--maxprocesses=8"]
    sys.exit(subprocess.call([*pytest, *sys.argv[1:]], cwd=CHECKOUT))
