"""`backstory doctor`: whether each part works here, and what to do where one does not."""

import platform
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version

from backstory.memory.record import Home
from backstory.project import Project
from backstory.runner import applying
from backstory.runner.confinement import strongest_confinement
from backstory.runner.interpreter import find_interpreter
from backstory.search.entries import Skipped
from backstory.search.index import IndexUnavailable
from backstory.system.errors import BackstoryError
from backstory.system.files import write_atomically
from backstory.system.folders import config_folder
from backstory.system.jobs import Job
from backstory.system.phrases import count
from backstory.system.redaction import redact
from backstory.system.state import StateFile
from backstory.upkeep import events
from backstory.upkeep.agenda import agenda_file

_HOMES = {Home.DRAFT: "private draft", Home.RECORD: "decision record"}


@dataclass(frozen=True)
class DoctorCheck:
    name: str
    ok: bool
    detail: str


@dataclass(frozen=True)
class Checkup:
    checks: tuple[DoctorCheck, ...]
    skipped: tuple[Skipped, ...]


@dataclass(frozen=True)
class _AnyState:
    """The shape that every state file has."""


def examine(project: Project, job: Job) -> Checkup:
    skipped: tuple[Skipped, ...] = ()
    try:
        indexed = project.index.update(job)
        skipped = indexed.skipped
        index = DoctorCheck(
            "index", True, f"{indexed.files} files, {indexed.symbols} symbols, in {project.folders.index}"
        )
    except IndexUnavailable as error:
        index = DoctorCheck("index", False, str(error))
    own = f"{version('backstory')} on Python {platform.python_version()}, {platform.system()}"
    checks = (
        DoctorCheck("backstory", True, own),
        DoctorCheck("workspace", True, str(project.root)),
        _history(project),
        index,
        DoctorCheck("memory", True, f"{_memories(project)}; private data in {project.folders.state}"),
        *(DoctorCheck("memory", False, str(problem)) for problem in project.store.problems()),
        *(DoctorCheck("private data", False, trouble) for trouble in _private_troubles(project)),
        _interpreter(project),
        DoctorCheck("confinement", True, str(strongest_confinement())),
        *_settings(project),
    )
    return Checkup(checks, skipped)


def _private_troubles(project: Project) -> Iterator[str]:
    """Reading passes over all of these in silence."""
    state = project.folders.state
    try:
        write_atomically(state / "doctor.tmp", "Can this be written?")
        (state / "doctor.tmp").unlink(missing_ok=True)
        applying.recover(project.root, state)
    except BackstoryError as error:
        yield str(error)
    yield from events.troubles(project)
    yield from agenda_file(project).troubles()
    for file in (state / "project.json", state / "dismissed.json", *sorted(state.glob("upkeep/*.json"))):
        yield from StateFile(file, _AnyState).troubles()


def _memories(project: Project) -> str:
    homes = Counter(it.home for it in project.store.all() if it.is_current and not it.only_steers)
    others = [count(homes[home], name) for home, name in _HOMES.items() if homes[home]]
    return ", ".join([f"{count(homes[Home.PROJECT], 'memory', 'memories')} in the project", *others])


def _history(project: Project) -> DoctorCheck:
    gap = project.git.gap()
    if project.git.folder() is None:
        return DoctorCheck("history", not gap, gap or "none: git sees no repository here")
    return DoctorCheck("history", True, "; ".join(filter(None, (f"{project.history.store.count()} commits", gap))))


def _interpreter(project: Project) -> DoctorCheck:
    """The interpreter may be the workspace's own program, so it is named and not run."""
    try:
        return DoctorCheck("interpreter", True, str(find_interpreter(project.root, project.settings.python)))
    except BackstoryError as error:
        if project.settings.python or any(path.endswith(".py") for path in project.code.sources()):
            return DoctorCheck("interpreter", False, str(error))
        return DoctorCheck("interpreter", True, "none; this project has no Python to run")


def _settings(project: Project) -> Iterator[DoctorCheck]:
    settings = project.settings
    model = (
        f"{settings.model} at {redact(settings.base_url) or 'OpenAI'}" if settings.model else "none; nothing is sent"
    )
    yield DoctorCheck("model", True, model)
    yield DoctorCheck("settings", True, f"yours are read from {config_folder() / 'config.toml'}")
    yield from (
        DoctorCheck("settings", False, problem) for problem in (*settings.problems, *project.code.teams.problems)
    )
