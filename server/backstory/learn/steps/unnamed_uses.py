"""Uses that no import shows: a string in settings or in a list of plugins, and a fixture that tests ask for."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from backstory.agent.evidence import Evidence
from backstory.code.files import is_aside
from backstory.code.language import Capability, is_source, is_test
from backstory.code.module import Module
from backstory.code.symbols import Place, Symbol
from backstory.learn.citations import at
from backstory.learn.notes import StepFindings, StudyNote, Topic
from backstory.learn.subject import Subject, fixture_name, place_at
from backstory.runner.frameworks import is_called_by_framework
from backstory.system.phrases import count, names
from backstory.system.text import to_utf8

_SETTINGS = (".toml", ".cfg", ".ini", ".yaml", ".yml")
_OF_A_TOOL = re.compile(r"(?:tool\.)?(?:mypy|ruff|flake8|pylint|pyright|isort|black|coverage|importlinter)")
_KEY = re.compile(r"""\s*["']?([A-Za-z_][\w.-]*)["']?\s*(?::[^=(\[{]*)?[:=]""")
_SIBLINGS = 3


def read_unnamed_uses(subject: Subject) -> StepFindings:
    modules = [module for module in subject.modules if module.language.can(Capability.IMPORTS)]
    return StepFindings([*(note for module in modules for note in _by_string(subject, module)), *_fixtures(subject)])


def _dotted(subject: Subject, path: str) -> str:
    """As Python imports it. Empty for a file in no package, whose bare name could be any word."""
    file, code = PurePosixPath(path), subject.project.code
    parts = [] if file.stem == "__init__" else [file.stem]
    for folder in file.parents:
        if not folder.name or not code.exists(f"{folder}/__init__.py"):
            break
        parts.insert(0, folder.name)
    return ".".join(parts) if len(parts) > 1 else ""


def _by_string(subject: Subject, module: Module) -> Iterator[StudyNote]:
    code, dotted = subject.project.code, _dotted(subject, module.path)
    for path in code.files() if dotted else ():
        is_read = path.endswith((".py", *_SETTINGS)) and not is_aside(path) and not subject.place.contains(Place(path))
        text = code.text_if_any(path) if is_read else ""
        lines = text.split("\n") if dotted.rpartition(".")[2] in text else []
        found = [
            (name, key, Evidence(lines[number - 1].strip(), path, line=number))
            for name, number, column in _strings(subject, module, dotted, lines)
            if (key := _holder(subject, path, lines, number, column)) and key != "__all__"
        ]
        if found:
            named, keys, cites = zip(*found, strict=True)
            what = names(filter(None, named)) or "it"
            text = f"`{subject.short(path)}` names {what} by a string, in {names(keys)}."
            yield StudyNote(Topic.USERS, text, cites[:3], 0.85)


def _strings(subject: Subject, module: Module, dotted: str, lines: Sequence[str]) -> Iterator[tuple[str, int, int]]:
    """Each with the symbol that it names, if any, its line and its column. A bare name counts among its siblings'."""
    file = PurePosixPath(module.path)
    whole = re.compile(rf"""(?:["']|= *)({re.escape(dotted)}(?:[.:](\w+))?|{re.escape(file.stem)})(?:["']|$)""")
    for number, line in enumerate(lines, 1):
        for match in whole.finditer(line):
            if match[1] == file.stem:
                near = set(re.findall(r"""["'](\w+)["'],""", " ".join(lines[max(0, number - 4) : number + 3])))
                siblings = (file.with_name(name) for name in near)
                exists = subject.project.code.exists
                is_meant = len(near) > _SIBLINGS and all(
                    exists(f"{it}.py") or exists(f"{it}/__init__.py") for it in siblings
                )
            else:
                is_meant = not match[2] or (
                    match[2] in module.symbols and subject.place.contains(Place(module.path, match[2]))
                )
            if is_meant and (match[2] or not subject.place.symbol):
                yield match[2] or "", number, match.start(1)


def _holder(subject: Subject, path: str, lines: list[str], number: int, column: int) -> str:
    """The setting, section or function that a string stands in. Empty in a comment, a doc or a linter's settings."""
    if not is_source(path):
        headers = (found[1] for line in lines[number - 1 :: -1] if (found := re.match(r"\[+([^\]]+)\]", line)))
        key = next(headers, "") or "".join(_KEY.findall(lines[number - 1])[:1])
        return "" if _OF_A_TOOL.match(key) or lines[number - 1].lstrip().startswith(("#", ";")) else key
    module = subject.project.code.module(path)
    point = number - 1, len(to_utf8(lines[number - 1][:column]))
    node = module.root.descendant_for_point_range(point, point) if module else None
    if not (module and node) or node.type != "string_content" or node.start_point != point:
        return ""
    while node := node.parent:
        key_node = node.child_by_field_name("key") if node.type == "pair" else None
        if key_node and key_node.type == "string" and not key_node.start_point <= point < key_node.end_point:
            return lines[key_node.start_point.row][key_node.start_point.column : key_node.end_point.column].strip("\"'")
        if node.type == "call" and re.search(rb"(?i)get_?logger", (node.text or b"")[:30]):
            return ""
    return place_at(module, number).symbol


def _fixtures(subject: Subject) -> Iterator[StudyNote]:
    fixtures = (it for it in subject.functions if is_called_by_framework(it) and not it.name.startswith("pytest_"))
    askers = {symbol: subject.asking_for(symbol) for symbol in fixtures}
    used = [symbol for symbol in askers if not all(_is_own_test(asker, symbol) for asker in askers[symbol])]
    used = sorted(used, key=lambda symbol: -len(askers[symbol]))[:3]
    if used:
        told = "; ".join(_asked(symbol, askers[symbol]) for symbol in used)
        yield StudyNote(Topic.USERS, f"As a fixture, {told}.", tuple(at(askers[symbol][0]) for symbol in used), 0.85)


def _is_own_test(asker: Symbol, fixture: Symbol) -> bool:
    """A file or folder of tests that is named after the fixture's module checks the fixture, and is no user."""
    stem, path = PurePosixPath(fixture.place.path).stem, PurePosixPath(asker.place.path)
    is_named_so = not {stem, f"test_{stem}", f"{stem}_test"}.isdisjoint((*path.parent.parts, path.stem))
    return is_named_so and is_test(asker.place.path) and not is_test(fixture.place.path)


def _asked(fixture: Symbol, askers: list[Symbol]) -> str:
    files = count(len({asker.place.path for asker in askers}), "file")
    many = f"at least {len(askers)} tests or fixtures in {files}"
    who = names(asker.name for asker in askers) if len(askers) < 3 else many
    return f"`{fixture_name(fixture)}` is asked for by {who}"
