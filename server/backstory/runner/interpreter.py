"""Finding the project's own Python, and reading the arguments for it."""

import os
import shlex
import shutil
from pathlib import Path

from backstory.system.errors import BackstoryError
from backstory.system.processes import find_program


def find_interpreter(root: Path, chosen: str = "") -> str:
    """Links are not followed, since a virtual environment's Python is one."""
    if chosen:
        path = root / Path(chosen).expanduser()
        if found := _inside(path) or shutil.which(path) or find_program(chosen):
            return found
        raise BackstoryError(f"There is no Python at {chosen}. Correct --python or the setting `python`.")
    active = [Path(value) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if (value := os.environ.get(name))]
    own = next(filter(None, map(_inside, (*active, root / ".venv", root / "venv"))), None)
    if found := own or find_program("python") or find_program("python3"):
        return found
    raise BackstoryError("No Python was found for this project. Name one with --python or the setting `python`.")


def _inside(environment: Path) -> str | None:
    files = (environment / name for name in ("bin/python", "Scripts/python.exe", "python.exe"))
    return next((str(file) for file in files if file.is_file()), None)


def split_arguments(suite: str) -> list[str]:
    lexer = shlex.shlex(suite, posix=True)
    lexer.whitespace_split, lexer.escape, lexer.commenters = True, "", ""  # Windows paths hold backslashes.
    try:
        return list(lexer)
    except ValueError as error:
        raise BackstoryError(f"Cannot read the suite's arguments: {error}. Correct --suite.") from error
