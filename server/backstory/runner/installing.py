"""Putting the probes where the project's interpreter, which does not have Backstory, can run them."""

import os
import shutil
from pathlib import Path

_PACKAGE = "backstory_probe"
_START = """\
if __name__ == "__main__":
    from {package}.parent import leave_with
    leave_with({backstory}, {folder!a})
    from {package}.{module} import main
    main()
"""


def install_probe(folder: Path, module: str) -> Path:
    """A script that runs `main` of a module of `inside`. It is a copy, so our other modules cannot shadow theirs.

    If this process dies, the probe deletes `folder`.
    """
    start = folder / "start.py"
    if not start.exists():
        shutil.copytree(Path(__file__).with_name("inside"), folder / _PACKAGE, ignore=lambda *_: ["__pycache__"])
        start.write_text(_START.format(package=_PACKAGE, backstory=os.getpid(), folder=str(folder), module=module))
    return start
