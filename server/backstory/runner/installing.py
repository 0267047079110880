"""Putting the probes where the project's interpreter, which does not have Backstory, can run them."""

import shutil
from pathlib import Path

_PACKAGE = "backstory_probe"


def install_probe(folder: Path, module: str) -> Path:
    """A script that runs `main` of a module of `inside`. It is a copy, so our other modules cannot shadow theirs."""
    start = folder / "start.py"
    if not start.exists():
        shutil.copytree(Path(__file__).with_name("inside"), folder / _PACKAGE, ignore=lambda *_: ["__pycache__"])
        start.write_text(f'if __name__ == "__main__":\n    from {_PACKAGE}.{module} import main\n    main()\n')
    return start
