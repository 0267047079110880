"""Surveys the whole workspace, from its files alone, and writes the report."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from backstory.code.files import is_aside
from backstory.code.source import Unparsable
from backstory.project import Project
from backstory.survey.explore import landmarks, stack
from backstory.survey.explore.graph import ImportGraph, ImportMap, fold
from backstory.survey.explore.result import CitedItem, Dependency, Explored, ImportCycle, ImportTime
from backstory.survey.explore.stack import read_manifests
from backstory.survey.explore.summary import FileSummary, has_imports_analysed, summarise
from backstory.system.errors import BackstoryError
from backstory.system.jobs import Job
from backstory.system.phrases import count
from backstory.system.redaction import redact
from backstory.system.rendering import save_report
from backstory.system.report import (
    Block,
    Bullets,
    Code,
    Diagram,
    Line,
    Location,
    Report,
    Reported,
    Section,
    Table,
    separated,
)

_JAVA_BUILDS = ("pom.xml", "build.gradle", "build.gradle.kts")
_CYCLE_KINDS = {
    ImportTime.IMPORT: "At import time",
    ImportTime.CALL: "Only through an import inside a function",
    ImportTime.TYPING: "Only under TYPE_CHECKING",
}
_EDGE_KINDS = {ImportTime.IMPORT: "", ImportTime.CALL: " in a function", ImportTime.TYPING: " for type checking"}


def explore(project: Project, job: Job) -> Reported[Explored]:
    code = project.code
    if not code.files():
        raise BackstoryError(f"{project.root} holds no files to explore. Give the project's folder as the root.")
    files: dict[str, FileSummary] = {}
    notices = [] if code.sources() else ["There is no code in a known language, so only the stack was read."]
    for done, path in enumerate(code.sources()):
        job.progress("Reading the code", done / len(code.sources()))
        try:
            module = code.parse(path)
        except Unparsable as reason:
            notices.append(f"{path} is skipped, because {reason}.")
            continue
        files[path] = summarise(module)
        if not module.is_whole:
            notices.append(f"{path} {module.flaw}{', so it is read in part' if module.is_broken else ''}.")
    job.progress("Following the imports")
    graph, declared = ImportGraph(code, files, job), read_manifests(code)
    if not all(map(has_imports_analysed, graph.own)):
        notices.append("Import cycles and undeclared dependencies are looked for only in Python.")
    if any(path.endswith(_JAVA_BUILDS) for path in code.files()):
        notices.append("The dependencies of Maven and Gradle builds are not read.")
    if graph.outside and not declared.requirements:
        notices.append(
            "No declared dependency was found in a pyproject.toml, setup.cfg, setup.py or requirements file."
        )
    entries, central = landmarks.entry_points(code, graph, declared), landmarks.central(code, graph)
    found = Explored(
        languages=tuple(stack.languages(code.files())),
        dependencies=tuple(stack.dependencies(declared, graph, code, job)),
        tools=tuple(stack.tools(declared, code.files())),
        entry_points=tuple(map(_redacted, entries)),
        central=tuple(map(_redacted, central)),
        cycles=tuple(graph.cycles(job)),
        reading_order=tuple(landmarks.reading_order(code.files(), graph, entries, central)),
        imports=tuple(link for links in graph.links.values() for link in links.values()),
        notices=tuple(map(redact, (*declared.problems, *notices))),
        report="",
    )
    report = _report(project.root.name, found, fold(graph))
    job.check()
    file = save_report(project.folders, project.root, "explore", project.root.name, report, job.audience)
    return Reported(replace(found, report=str(file)), report)


def _redacted(item: CitedItem) -> CitedItem:
    return replace(item, text=redact(item.text))


def _report(name: str, found: Explored, folded: ImportMap) -> Report:
    entry_points = [
        separated(" ", _named(it), it.text, f"In `{it.path}`." if is_aside(it.path) and it.name != it.path else "")
        for it in found.entry_points
    ]
    central, order = (
        [separated(" ", Location(it.path, it.line), it.text) for it in items]
        for items in (found.central, found.reading_order)
    )
    cycles = Bullets([line for cycle in found.cycles for line in _cycle(cycle)])
    has_looked = any(has_imports_analysed(it.path) for it in found.imports)
    table = Table(("Package", "Declared for", "Imported"), list(map(_dependency, found.dependencies)))
    sections = [
        Section("Stack", [Bullets(list(_stack(found)))], "stack"),
        Section("Dependencies", [table], "dependencies"),
        Section("Entry points", [Bullets(entry_points)], "entry_points"),
        Section("Map", _map(found, folded) if folded.arrows else [], "map"),
        Section("Central modules", [Bullets(central)], "central"),
        Section("Import cycles", ["None." if has_looked and not found.cycles else cycles], "cycles"),
        Section("Reading order", [Bullets(order, numbered=True)], "reading_order"),
        Section("Left out", [Bullets(found.notices)], "notices"),
    ]
    return Report(f"A tour of {name}", sections)


def _named(item: CitedItem | Dependency) -> Location:
    return Location(item.path, item.line, item.name)


def _stack(found: Explored) -> Iterator[Line]:
    languages = separated(", ", *((_named(it), f" ({it.text})") for it in found.languages))
    yield "Languages: ", *(languages or ["none known"])
    for purpose, tools in groupby(found.tools, lambda tool: tool.text):
        yield f"For {purpose}: ", *separated(", ", *map(_named, tools))


def _dependency(it: Dependency) -> Sequence[Line]:
    path, _, line = it.imported_at.rpartition(":")
    used = (f"in {count(it.importers, 'file')}, as at ", Location(path, int(line))) if path else "no import seen"
    return _named(it), it.group or "not declared", used


def _map(found: Explored, folded: ImportMap) -> list[Block]:
    where = f" in `{folded.folder}`" if folded.folder else ""
    less = (
        f" It leaves out {count(folded.left_out, 'arrow')} of little weight, or implied by others."
        if folded.left_out
        else ""
    )
    is_of_imports = all(has_imports_analysed(it.path) for it in found.imports)
    what = f"What imports what{where} at import time" if is_of_imports else f"What uses what{where}"
    numbers = " A number counts pairs of files." if any(label for _, _, label in folded.arrows) else ""
    return [f"{what}, without tests.{numbers}{less}", Diagram(folded.arrows)]


def _cycle(cycle: ImportCycle) -> tuple[str, Bullets]:
    edges = [(Location(it.path, it.line), " imports ", Code(it.target), _EDGE_KINDS[it.when]) for it in cycle.shortest]
    tangle = f", the shortest among {len(cycle.modules)} modules" if len(cycle.modules) > len(cycle.shortest) else ""
    return f"{_CYCLE_KINDS[cycle.when]}{tangle}:", Bullets(edges)
