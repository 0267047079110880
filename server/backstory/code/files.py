"""Which files belong to the workspace."""

import contextlib
import os
import re
import stat
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import filterfalse
from pathlib import Path

from pathspec import GitIgnoreSpec

from backstory.code.language import is_test
from backstory.system.files import read_list
from backstory.system.git import Git
from backstory.system.settings import Exclusions, exclusion_test, is_pattern

# Never the project's own work, whether or not an ignore file says so.
FOREIGN_FOLDERS = frozenset(
    {".git", ".hg", ".svn", "node_modules", "__pycache__", "site-packages", ".tox", ".nox"}
    | {".mypy_cache", ".pytest_cache", ".ruff_cache", ".hypothesis", ".ipynb_checkpoints"}
)
ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
_ASIDE_PATH = re.compile(
    r"(?:^|/)examples?/|^(?:docs?|samples?|demos?|benchmarks?|scripts|\.[^/]+)/|^(?:setup|noxfile)\.py$"
)
_OF_PROGRAMS = re.compile(r"(?:\.(?!backstory/)[^/]+|Library|AppData|snap|go/pkg)/")
"""The folders of a home in which programs keep their caches, settings and downloads."""
_Rules = tuple[tuple[str, GitIgnoreSpec], ...]


def is_aside(path: str) -> bool:
    """Tests, examples, docs and scripts: they use the project and are not part of it."""
    return is_test(path) or _ASIDE_PATH.search(path) is not None


def list_files(git: Git, exclude: Exclusions = ()) -> list[str]:
    """Every file that git does not ignore, relative to the root. Links are not followed."""
    tracked = git.paths("ls-files", "-z", "--cached")
    untracked = git.paths("ls-files", "-z", "--others", "--exclude-standard", "--directory")
    if tracked is None or untracked is None or (not tracked and git.text("check-ignore", ".")):
        files = set(_walk(git.root, "", ()))
    else:
        # Git names a new folder without entering it, which leaves us the choice to stay out of an environment.
        files = _on_disk(git.root, (*tracked, *untracked))
        inside = [
            path
            for folder in untracked
            if folder.endswith("/")
            for path in _walk(git.root, folder.removeprefix("./"), _rules_above(git.root, folder))
        ]
        files |= set(inside) - _ignored(git, inside)
    own = (path for path in files if FOREIGN_FOLDERS.isdisjoint(path.split("/")))
    return sorted(filterfalse(exclusion_test(exclude), own) if exclude else own)


def holders(paths: Iterable[str]) -> set[str]:
    """The folders above some files, up to the root, which is ""."""
    found = {""}
    for path in paths:
        while (path := path.rpartition("/")[0]) not in found:
            found.add(path)
    return found


def _on_disk(root: Path, paths: Sequence[str]) -> set[str]:
    """Git still lists the files of a folder that has become a link."""

    @cache
    def is_own(folder: str) -> bool:
        above, _, name = folder.rpartition("/")
        return not folder or (name != ".." and is_own(above) and not os.path.islink(f"{root}/{folder}"))  # noqa: PTH114

    @cache
    def listed(folder: str) -> set[str]:
        with contextlib.suppress(OSError, ValueError), os.scandir(f"{root}/{folder}") as entries:
            return {entry.name for entry in entries if entry.is_file(follow_symlinks=False)}
        return set()

    def is_there(path: str) -> bool:
        """One listing answers for a whole folder. The disk may spell a name in another case than git does."""
        folder, _, name = path.rpartition("/")
        return is_own(folder) and (name in listed(folder) or _is_plain_file(f"{root}/{path}"))

    return set(filter(is_there, paths))


def _is_plain_file(file: str) -> bool:
    try:
        return stat.S_ISREG(os.lstat(file).st_mode)
    except (OSError, ValueError):
        return False


def _ignored(git: Git, paths: list[str]) -> set[str]:
    """Git has the last word, as it also knows the user's and the repository's own exclude files."""
    asked = b"".join(os.fsencode(f"./{path}\0") for path in paths)  # A leading ":" would be magic.
    answer = git.output("--no-literal-pathspecs", "check-ignore", "-z", "--stdin", stdin=asked) if paths else None
    return {os.fsdecode(path).removeprefix("./") for path in (answer or b"").split(b"\0")}


def _rules_above(root: Path, folder: str) -> _Rules:
    steps = folder.rstrip("/").split("/")
    return tuple(rule for depth in range(len(steps)) for rule in _rules(root, "".join(f"{s}/" for s in steps[:depth])))


def _rules(root: Path, folder: str) -> _Rules:
    """Git, too, passes over a link and a bad line."""
    file = root / folder / ".gitignore"
    lines = read_list(file).split("\n") if _is_plain_file(str(file)) else []
    return ((folder, GitIgnoreSpec.from_lines(filter(is_pattern, lines))),) if lines else ()


def _is_ignored(path: str, rules: _Rules) -> bool:
    if not rules:
        return False
    verdicts = (spec.check_file(path.removeprefix(folder)).include for folder, spec in reversed(rules))
    return next((verdict for verdict in verdicts if verdict is not None), False)


def _home_in(root: Path) -> str | None:
    """Where the workspace holds the user's home folder: "" or "folder/". None if it does not."""
    home = Path(os.path.realpath(os.path.expanduser("~")))  # noqa: PTH111 - Path's raises for a user with none.
    return "".join(f"{part}/" for part in home.relative_to(root).parts) if home.is_relative_to(root) else None


def _walk(root: Path, start: str, inherited: _Rules) -> Iterator[str]:
    pending, home = [(start, inherited)], _home_in(root)
    while pending:
        folder, rules = pending.pop()
        if not FOREIGN_FOLDERS.isdisjoint(folder.split("/")):
            continue
        if home is not None and folder.startswith(home) and _OF_PROGRAMS.match(folder, len(home)):
            continue
        try:
            with os.scandir(f"{root}/{folder}") as listing:
                entries = {entry.name: entry for entry in listing}
        except OSError:
            continue
        if folder and any(mark in entries for mark in (*ENVIRONMENT_MARKS, ".git", "CACHEDIR.TAG")):
            continue
        rules += _rules(root, folder) if ".gitignore" in entries else ()
        for name, entry in entries.items():
            if entry.is_dir(follow_symlinks=False):
                pending += [] if _is_ignored(f"{folder}{name}/", rules) else [(f"{folder}{name}/", rules)]
            elif entry.is_file(follow_symlinks=False) and not _is_ignored(folder + name, rules):
                yield folder + name
