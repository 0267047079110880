"""Where a project starts, what it turns on, and in what order to read it."""

import math
import posixpath
import re
from collections import Counter
from collections.abc import Sequence

from backstory.code.codebase import Codebase
from backstory.code.files import is_aside
from backstory.code.language import is_test
from backstory.code.symbols import Place, SymbolKind
from backstory.learn.wording import gist, introduced
from backstory.survey.explore.graph import ImportGraph
from backstory.survey.explore.result import CitedItem, ImportTime
from backstory.survey.explore.stack import Declarations
from backstory.survey.explore.summary import exports, has_imports_analysed
from backstory.survey.ordering import groups_in_order
from backstory.system.phrases import count, names

_BASES = 6
_HUBS = 3
_DRAWS_TOGETHER = 8
_FACE = re.compile(r"(?:.*/)?src/lib\.rs|(?:(?:packages/[^/]+/)?(?:src/|source/|lib/)?)index\.[cm]?[jt]s")
_INTRODUCTION = re.compile(r"(?:docs?/)?(?:readme|architecture)(?:\.\w+)?", re.IGNORECASE)


def entry_points(code: Codebase, graph: ImportGraph, declared: Declarations) -> list[CitedItem]:
    """Commands first. A command is cited at its function, where that can be found."""
    found = []
    for script in declared.scripts:
        module, _, name = script.text.partition(":")
        path = graph.packages.find(module.strip(), script.path) or ""
        symbol = code.symbol(Place(path, name.partition("[")[0].strip()))
        where = (path, symbol.line) if symbol else (script.path, script.line)
        found.append(CitedItem(script.name, f"Command that runs `{script.text}`.", *where))
    for path, file in graph.files.items():
        if is_test(path):
            continue
        found += [CitedItem(name, f"{protocol} application.", path, line) for name, protocol, line in file.apps]
        if posixpath.basename(path) == "__main__.py" and _is_package(graph, posixpath.dirname(path)):
            found.append(CitedItem(f"python -m {_dotted(graph, path)}", gist(file.doc, 100), path, file.start or 1))
        # What others import has that block for a demo.
        elif file.start and not graph.users.get(path) and all(entry.path != path for entry in found):
            text = f"{'Script' if has_imports_analysed(path) else 'Program'}. {gist(file.doc, 100)}".strip()
            found.append(CitedItem(path, text, path, file.start))
    found += [
        CitedItem(path, f"What the package offers. {gist(graph.files[path].doc, 100)}".strip(), path, 1)
        for path in graph.own
        if _FACE.fullmatch(path)
    ]
    for path in graph.own:
        folder = posixpath.dirname(path)
        is_top = path.endswith("/__init__.py") and not any(
            _is_package(graph, folder[: step.start()]) for step in re.finditer("/", folder)
        )
        if is_top and (package := code.module(path)) and (offered := exports(package)):
            text = f"Exports {names(offered, 6)}."
            found.append(CitedItem(f"import {_dotted(graph, path)}", text, path, min(offered.values())))
    return sorted(found, key=lambda each: (is_aside(each.path), each.name == each.path))


def _is_package(graph: ImportGraph, folder: str) -> bool:
    return bool(folder) and f"{folder}/__init__.py" in graph.files


def _dotted(graph: ImportGraph, path: str) -> str:
    """The name of the package that a file is in."""
    top = folder = posixpath.dirname(path)
    while _is_package(graph, top):
        top = posixpath.dirname(top)
    return folder.removeprefix(top).strip("/").replace("/", ".")


def central(code: Codebase, graph: ImportGraph) -> list[CitedItem]:
    """Those that much is built on, then those that draw the most together.

    Size counts, since a file of three constants that all import explains little.
    """
    size = {
        path: math.sqrt(graph.files[path].lines)
        for path in graph.own
        if graph.users[path] and graph.files[path].defined - {"__all__"}
    }
    bases = sorted(size, key=lambda path: (-len(graph.users[path]) * size[path], path))[:_BASES]
    reach = {path: len(graph.links[path]) * math.sqrt(len(graph.users[path])) for path in size if path not in bases}
    hubs = sorted(reach, key=lambda path: (-reach[path] * size[path], path))[:_HUBS]
    return [_described(code, graph, path) for path in (*bases, *hubs)]


def _described(code: Codebase, graph: ImportGraph, path: str) -> CitedItem:
    taken = graph.taken_from(path)
    used, uses, unit = ("Imported", "Imports", "module") if has_imports_analysed(path) else ("Used", "Uses", "file")
    use = f"{used} by {count(len(graph.users[path]), unit)}" + (f", most for {names(taken[:3])}." if taken else ".")
    use += f" {uses} {len(graph.links[path])}." if len(graph.links[path]) >= _DRAWS_TOGETHER else ""
    if purpose := gist(graph.files[path].doc, 160):
        return CitedItem(path, f"{purpose} {use}", path, 1)
    module = code.module(path)
    symbols = [
        s for s in (module.symbols.values() if module else ()) if s.kind is not SymbolKind.CONSTANT and not s.is_member
    ]
    symbols = [symbol for symbol in symbols if module and module.is_public(symbol)] or symbols
    if not symbols:
        return CitedItem(path, use, path, 1)
    # With no word from the module, its weightiest definition speaks for it: a class, or the function most wanted.
    wanted = Counter(name for took in graph.users[path].values() for name in took)
    wanted.update(base for symbol in symbols for base in symbol.details.bases)
    symbols.sort(key=lambda s: -(0.5 + wanted[s.name]) * (s.definitions[0].last - s.line + 1))
    main = symbols[0]
    if (purpose := gist(main.details.doc, 160)) and (main.kind is SymbolKind.CLASS or main.name in taken[:1]):
        return CitedItem(path, f"{introduced(main.name, purpose)} {use}", path, main.line)
    return CitedItem(path, f"Defines {names(symbol.name for symbol in symbols)}. {use}", path, main.line)


def reading_order(
    paths: Sequence[str], graph: ImportGraph, entries: Sequence[CitedItem], core: Sequence[CitedItem]
) -> list[CitedItem]:
    """The introduction, the public face, the central modules from the ground up, then the way in that uses them."""
    introductions = sorted(filter(_INTRODUCTION.fullmatch, paths), key=lambda path: (path.count("/"), len(path)))
    order = [
        CitedItem(path, "What it is." if "readme" in path.lower() else "How it is built.", path, 1)
        for path in introductions[:2]
    ]
    own = [entry for entry in entries if entry.path in graph.links]
    faces = [entry for entry in own if entry.name.startswith("import ") or _FACE.fullmatch(entry.path)]
    order += [CitedItem(face.path, f"What `{face.name}` offers.", face.path, face.line) for face in faces[:1]]
    described = {each.path: each for each in core}
    read: list[str] = []
    groups = (
        [path for path in group if path in described] for group in groups_in_order(graph.needs(ImportTime.IMPORT))
    )
    # Outside Python most of a package may be one cycle. Its most central file then comes first.
    ordered = (
        group if all(map(has_imports_analysed, group)) else sorted(group, key=list(described).index) for group in groups
    )
    for path in (path for group in ordered for path in group):
        links = graph.links[path]
        known = [earlier for earlier in read if earlier in links and links[earlier].when is ImportTime.IMPORT]
        defines = f"For {names(taken[:3])}." if (taken := graph.taken_from(path)) else described[path].text
        builds = f"Builds on {names(_short(earlier, path) for earlier in reversed(known))}." if known else ""
        order.append(
            CitedItem(
                path, f"{gist(graph.files[path].doc, 100) or defines} {builds}".strip(), path, described[path].line
            )
        )
        read.append(path)
    order += [CitedItem(e.path, f"Where `{e.name}` starts.", e.path, e.line) for e in own if e not in faces][:1]
    return [each for index, each in enumerate(order) if all(each.path != other.path for other in order[:index])]


def _short(path: str, beside: str) -> str:
    return path.removeprefix(posixpath.commonpath([path, beside])).lstrip("/")
