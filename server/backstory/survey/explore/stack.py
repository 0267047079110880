"""The languages, tools and dependencies of a project: what its manifests declare, set against what is imported.

Every manifest is read as data. setup.py is parsed and never run.
"""

import ast
import configparser
import contextlib
import json
import re
import tomllib
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import PurePosixPath

from packaging.utils import canonicalize_name

from backstory.code.codebase import Codebase
from backstory.code.files import is_aside
from backstory.code.source import Unparsable
from backstory.survey.explore.graph import ImportGraph
from backstory.survey.explore.result import CitedItem, Dependency
from backstory.system.jobs import Job
from backstory.system.phrases import count

_KNOWN = tomllib.loads((files("backstory.survey.explore") / "stack.toml").read_text(encoding="utf-8"))
_SCRIPT_SUFFIXES = (*_KNOWN["languages"]["JavaScript"], *_KNOWN["languages"]["TypeScript"], ".vue")
# For each manifest that is not Python's: the files that use its packages, and how they name one.
_IMPORTS = {
    "package.json": (
        _SCRIPT_SUFFIXES,
        re.compile(r"""\b(?:from|import|require)\s*\(?\s*["']((?:@[\w.-]+/)?\w[\w.-]*)"""),
    ),
    "go.mod": ((".go",), re.compile(r'^\s*(?:import\s+)?(?:[\w.]+\s+)?"([\w-]+\.[\w./~-]+)"\s*(?://.*)?$')),
    "Cargo.toml": ((".rs",), re.compile(r"(?:\b(?:use|extern crate) (?:::)?|(?<![\w:])(?=\w+::))(\w+)")),
}

_Importers = Mapping[str, int]
RUNTIME = "runtime"
_REQUIREMENT = re.compile(r"\s*([A-Za-z0-9][\w.-]*)\s*(?:$|[\[(<>=!~;@#\\])")
_REQUIREMENTS_FILE = re.compile(r"(?:^|/)(?:requirements/.+|[^/]*requirements[^/]*)\.(?:txt|in)$")
_SCRIPT_GROUPS = ("console_scripts", "gui_scripts")


@dataclass
class Declarations:
    requirements: list[CitedItem] = field(default_factory=list)
    """The text of each is its group."""
    scripts: list[CitedItem] = field(default_factory=list)
    """The text of each is what it runs."""
    sections: list[CitedItem] = field(default_factory=list)
    """Tools that are configured, and build backends."""
    problems: list[str] = field(default_factory=list)


def languages(paths: Sequence[str]) -> Iterator[CitedItem]:
    named = {suffix: language for language, suffixes in _KNOWN["languages"].items() for suffix in suffixes}
    found = defaultdict(list)
    for path in paths:
        if language := named.get(PurePosixPath(path).suffix):
            found[language].append(path)
    for language, written in sorted(found.items(), key=lambda pair: -len(pair[1])):
        yield CitedItem(language, count(len(written), "file"), min(written, key=is_aside), 1)


def tools(declared: Declarations, paths: Sequence[str]) -> Iterator[CitedItem]:
    shown = [CitedItem(tool, "", p, 1) for start, tool in _KNOWN["files"].items() for p in paths if p.startswith(start)]
    first = {_plain(each.name): each for each in reversed([*declared.sections, *shown, *declared.requirements])}
    for purpose, names in _KNOWN["tools"].items():
        yield from (CitedItem(name, purpose, it.path, it.line) for name in names if (it := first.get(_plain(name))))


def dependencies(declared: Declarations, graph: ImportGraph, code: Codebase, job: Job) -> Iterator[Dependency]:
    """Those declared, then those that the project's own code imports without declaring them."""
    imported = {kind: _imports(code, kind, job) for kind in set(map(_kind, declared.requirements)) if kind}
    unclaimed = dict(graph.outside)
    once = {(_kind(each), _plain(each.name)): each for each in reversed(declared.requirements)}
    for each in sorted(once.values(), key=declared.requirements.index):
        if kind := _kind(each):
            own = each.name.replace("-", "_") if kind == "Cargo.toml" else each.name
            inside = (found for name, found in imported[kind].items() if f"{name}/".startswith(f"{own}/"))
            importers = {path: line for found in inside for path, line in found.items()}
        else:
            names = _module_names(each.name)
            modules = [module for module in graph.outside if not names.isdisjoint(_prefixes(module))]
            importers = {path: line for module in modules for path, line in graph.outside[module].items()}
            unclaimed = {module: found for module, found in unclaimed.items() if module not in modules}
        yield Dependency(each.name, each.text, each.path, each.line, len(importers), _example(importers))
    undeclared: dict[str, dict[str, int]] = defaultdict(dict)
    for module, found in unclaimed.items():
        undeclared[module.partition(".")[0]] |= {path: line for path, line in found.items() if path in graph.links}
    for name, found in sorted(undeclared.items(), key=lambda pair: (-len(pair[1]), pair[0])):
        if found:
            yield Dependency(name, "", min(found), found[min(found)], len(found), _example(found))


def _kind(requirement: CitedItem) -> str:
    """Empty for Python's."""
    name = PurePosixPath(requirement.path).name
    return name if name in _IMPORTS else ""


def _plain(name: str) -> str:
    return canonicalize_name(name).replace("-", "_")


def _module_names(package: str) -> set[str]:
    name = _plain(package)
    bare = re.sub(r"^(?:python_|django_|py_?)|_(?:py|python|binary|cffi)$", "", name)
    return set(_KNOWN["modules"].get(name) or {name, bare, bare.replace("_", "")})


def _prefixes(module: str) -> Iterator[str]:
    steps = module.lower().split(".")
    return ("_".join(steps[:length]) for length in range(1, len(steps) + 1))


def _example(importers: _Importers) -> str:
    path = min(importers, key=lambda path: (is_aside(path), path), default="")
    return path and f"{path}:{importers[path]}"


def _imports(code: Codebase, kind: str, job: Job) -> dict[str, _Importers]:
    suffixes, pattern = _IMPORTS[kind]
    found: dict[str, dict[str, int]] = defaultdict(dict)
    for path in (path for path in code.files() if path.endswith(suffixes)):
        job.check()
        with contextlib.suppress(Unparsable):
            for number, line in enumerate(code.text(path).split("\n"), 1):
                for name in () if line.lstrip().startswith("//") else pattern.findall(line):
                    found[name].setdefault(path, number)
    return dict(found)


def read_manifests(code: Codebase) -> Declarations:
    declared = Declarations()
    for path in sorted(code.files(), key=lambda path: (path.count("/"), path.endswith(".txt"), path)):
        name = PurePosixPath(path).name
        read = _READERS.get(name) or (_Manifest.requirements_file if _REQUIREMENTS_FILE.search(path) else None)
        if read and not is_aside(path.removesuffix(name)):
            try:
                read(_Manifest(path, code.text(path), declared))
            except (Unparsable, ValueError, SyntaxError, RecursionError, configparser.Error) as error:
                declared.problems.append(f"{path} is left out, as it cannot be read: {str(error).splitlines()[0]}")
    return declared


class _Manifest:
    def __init__(self, path: str, text: str, declared: Declarations) -> None:
        self._path, self._text, self._declared = path, text, declared
        self._lines = text.split("\n")

    def _line(self, written: str, after: int = 1) -> int:
        """The parsers keep no positions, so an entry is looked for where it starts a line or a string."""
        entry = re.compile(rf"""(?:^\s*\[?|["']|=\s*){re.escape(written)}(?![\w-])""")
        numbered = list(enumerate(self._lines, 1))
        return next((n for n, line in numbered[after - 1 :] + numbered if entry.search(line.partition("#")[0])), 1)

    def _require(self, entries: object, group: str, key: str) -> None:
        entries = entries.splitlines() if isinstance(entries, str) else entries
        start = self._line(key) if key else 1
        for entry in entries if isinstance(entries, list | tuple | dict) else ():
            match = _REQUIREMENT.match(entry) if isinstance(entry, str) else None
            name = entry if isinstance(entries, dict) else match[1] if match else ""
            if name and name != "python":
                self._declared.requirements.append(CitedItem(name, group, self._path, self._line(name, start)))

    def _scripts(self, entries: object) -> None:
        entries = entries.splitlines() if isinstance(entries, str) else entries
        if isinstance(entries, list):
            pairs = (str(entry).partition("=") for entry in entries)
            entries = {name.strip(): target.strip() for name, _, target in pairs}
        for name, target in _table(entries).items():
            if isinstance(target, str) and target:
                line = next((n for n, text in enumerate(self._lines, 1) if target in text and name in text), 1)
                self._declared.scripts.append(CitedItem(name, target, self._path, line))

    def pyproject(self) -> None:
        data = tomllib.loads(self._text)
        project, poetry = _table(data, "project"), _table(data, "tool", "poetry")
        self._require(project.get("dependencies"), RUNTIME, "dependencies")
        self._require(poetry.get("dependencies"), RUNTIME, "tool.poetry.dependencies")
        self._require(poetry.get("dev-dependencies"), "dev", "tool.poetry.dev-dependencies")
        for groups in (_table(project, "optional-dependencies"), _table(data, "dependency-groups")):
            for group, entries in groups.items():
                self._require(entries, group, f"{group} =")
        for group, table in _table(poetry, "group").items():
            self._require(_table(table, "dependencies"), group, f"tool.poetry.group.{group}")
        for scripts in (project.get("scripts"), project.get("gui-scripts"), poetry.get("scripts")):
            self._scripts(scripts)
        if backend := _table(data, "build-system").get("build-backend"):
            self._section(str(backend).partition(".")[0], "build-backend")
        for tool in _table(data, "tool"):
            self._section(tool, f"tool.{tool}")

    def _section(self, tool: str, written: str) -> None:
        self._declared.sections.append(CitedItem(tool, "", self._path, self._line(written)))

    def pipfile(self) -> None:
        data = tomllib.loads(self._text)
        self._require(data.get("packages"), RUNTIME, "packages")
        self._require(data.get("dev-packages"), "dev", "dev-packages")

    def setup_cfg(self) -> None:
        parser = configparser.ConfigParser(interpolation=None, strict=False)
        parser.read_string(self._text, self._path)
        data = {name: dict(parser[name]) for name in parser.sections()}
        self._setup({key: data.get(f"options.{key}") for key in ("extras_require", "entry_points")})
        self._setup(data.get("options", {}))
        for name in data:
            self._section(name.removeprefix("tool:").partition(":")[0], name)

    def setup_py(self) -> None:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(self._text)
        named = {ast.unparse(node.targets[0]): node.value for node in tree.body if isinstance(node, ast.Assign)}
        for node in ast.walk(tree):
            if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] == "setup":
                self._setup(dict(self._literal_arguments(node, named)))

    def _literal_arguments(self, call: ast.Call, named: Mapping[str, ast.expr]) -> Iterator[tuple[str, object]]:
        for keyword in call.keywords:
            if keyword.arg in ("install_requires", "extras_require", "entry_points"):
                try:
                    yield keyword.arg, ast.literal_eval(named.get(ast.unparse(keyword.value), keyword.value))
                except (ValueError, TypeError):
                    where = f"{self._path}:{keyword.lineno}"
                    self._declared.problems.append(f"{where} computes {keyword.arg}, so it is left out.")

    def _setup(self, options: Mapping[str, object]) -> None:
        self._require(options.get("install_requires"), RUNTIME, "install_requires")
        for group, entries in _table(options, "extras_require").items():
            self._require(entries, group, group)
        for group in _SCRIPT_GROUPS:
            self._scripts(_table(options, "entry_points").get(group))

    def requirements_file(self) -> None:
        group = PurePosixPath(self._path).stem.replace("requirements", "").strip("-_.")
        self._require(self._text, RUNTIME if group in ("", "base", "prod", "production") else group, "")

    def package_json(self) -> None:
        data = _table(json.loads(self._text))
        self._require(data.get("dependencies"), RUNTIME, "dependencies")
        self._require(data.get("devDependencies"), "dev", "devDependencies")
        command = data.get("bin")
        self._scripts({str(data.get("name", "bin")): command} if isinstance(command, str) else command)

    def go_mod(self) -> None:
        block = ""
        for number, line in enumerate(self._lines, 1):
            words = line.partition("//")[0].replace("(", " ( ").split()
            if words[-1:] in (["("], [")"]):
                block = words[0]
            elif "// indirect" not in line and len(words) >= 2 and "require" in (block, words[0]):
                self._declared.requirements.append(CitedItem(words[-2], RUNTIME, self._path, number))

    def cargo(self) -> None:
        data = tomllib.loads(self._text)
        for group, key in ((RUNTIME, "dependencies"), ("dev", "dev-dependencies"), ("build", "build-dependencies")):
            for table in (data, *_table(data, "target").values()):
                self._require(_table(table, key), group, key)


def _table(data: object, *keys: str) -> dict[str, object]:
    """The table under some keys. Anything of another shape counts as empty."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return {str(key): value for key, value in data.items()} if isinstance(data, dict) else {}


_READERS = {
    "pyproject.toml": _Manifest.pyproject,
    "Pipfile": _Manifest.pipfile,
    "setup.cfg": _Manifest.setup_cfg,
    "setup.py": _Manifest.setup_py,
    "package.json": _Manifest.package_json,
    "go.mod": _Manifest.go_mod,
    "Cargo.toml": _Manifest.cargo,
}
