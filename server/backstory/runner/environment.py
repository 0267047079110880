"""Where an interpreter would import from, read from the disk. Nothing is run."""

import ast
import contextlib
import os
import re
import sysconfig
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from backstory.system.files import is_inside, read_list
from backstory.system.git import Git

_MINOR = re.compile(r"\d+\.\d+")
_FINDER_MAPPING = re.compile(r"^MAPPING\b[^=\n]*= (\{.*\})$", re.MULTILINE)


@dataclass(frozen=True)
class Environment:
    version: str
    """Such as "3.12", or "" where the disk does not tell."""
    standard: Path
    sites: tuple[Path, ...]
    editable: Mapping[Path, Path]
    """Each folder that a .pth file adds, and that file."""
    mapped: Mapping[str, tuple[Path, Path]]
    """Each package that setuptools' editable finder places: where it is, without a suffix, and the finder's file."""
    fence: Path | None
    """The workspace, where the environment may have come with it. Its links and .pth files are then a stranger's word
    on what else of this machine may be read, and none is followed out."""

    def may_read(self, file: Path) -> bool:
        return _is_within(self.fence, file) or is_inside(self.standard.resolve(), file)


def read_environment(root: Path, interpreter: Path) -> Environment:
    prefix = _prefix(interpreter)
    fence = root if _may_be_cloned(root, interpreter if prefix == root else prefix) else None
    may_read = partial(_is_within, fence)
    settings = read_list(prefix / "pyvenv.cfg") if may_read(prefix / "pyvenv.cfg") else ""
    pairs = (line.partition("=") for line in settings.splitlines())
    config = {key.strip().lower(): value.strip() for key, _, value in pairs}
    real = Path(os.path.realpath(interpreter))
    minor = _MINOR.search(config.get("version") or config.get("version_info") or real.name)
    version = minor[0] if minor else ""
    bases = [_prefix(real), *([_prefix(Path(config["home"], "python"))] if "home" in config else [])]
    libraries = (folder for base in filter(may_read, bases) for folder in _libraries(base, version))
    # A shim, as pyenv has, tells nothing. Our own standard library is then the nearest there is.
    standard = next((it for it in filter(may_read, libraries) if os.path.isfile(it / "os.py")), None)  # noqa: PTH113
    shared = not config or config.get("include-system-site-packages", "").lower() == "true"
    prefixes = [*([prefix] if config else []), *(bases if shared else [])]
    found = [site for each in filter(may_read, prefixes) for site in _sites(each, version) if may_read(site)]
    reals = [os.path.realpath(site) for site in found]  # lib64 is usually a link to lib.
    sites = tuple(found[reals.index(each)] for each in dict.fromkeys(reals))
    hooks = [file for site in sites for file in sorted(site.glob("*.pth")) if may_read(file)]
    finders = [file for site in sites for file in site.glob("__editable__*.py") if may_read(file)]
    return Environment(
        version if standard else sysconfig.get_python_version(),
        standard or Path(sysconfig.get_path("stdlib")),
        sites,
        {folder: file for file in hooks for folder in _added(file)},
        {name: (at, file) for file in finders for name, at in _mapping(file)},
        fence,
    )


def _may_be_cloned(root: Path, environment: Path) -> bool:
    """Without git, nothing tells what came in an archive. Case is ignored, as some file systems do."""
    if not environment.is_relative_to(root):
        return False
    start = f"{environment.relative_to(root).as_posix().lower()}/"
    tracked = Git(root).paths("ls-files", "-z")
    return tracked is None or any(f"{path}/".lower().startswith(start) for path in tracked)


def _is_within(fence: Path | None, path: Path) -> bool:
    return fence is None or is_inside(fence, path)


def _prefix(interpreter: Path) -> Path:
    return interpreter.parent.parent if interpreter.parent.name in ("bin", "Scripts") else interpreter.parent


def _libraries(prefix: Path, version: str) -> list[Path]:
    # Conda links python3.1 to python3.1x, so the longest name is the real one.
    found = sorted(prefix.glob(f"lib*/py*{version or '3.'}*"), key=lambda it: (-len(it.name), it))
    return [*found, prefix / "Lib"]


def _sites(prefix: Path, version: str) -> list[Path]:
    debian = [*_libraries(prefix / "local", version), prefix / "lib/python3"]
    sites = [it / "site-packages" for it in _libraries(prefix, version)] + [it / "dist-packages" for it in debian]
    return list(filter(os.path.isdir, sites))


def _added(file: Path) -> Iterator[Path]:
    for line in read_list(file).splitlines():
        if line.strip() and not line.startswith(("#", "import ", "import\t")):
            folder = Path(os.path.normpath(file.parent / line.rstrip()))
            if os.path.isdir(folder):  # noqa: PTH112 - This never raises.
                yield folder


def _mapping(finder: Path) -> list[tuple[str, Path]]:
    with contextlib.suppress(ValueError, SyntaxError, TypeError):
        if found := _FINDER_MAPPING.search(read_list(finder)):
            return [(str(name), Path(at)) for name, at in dict(ast.literal_eval(found[1])).items()]
    return []
