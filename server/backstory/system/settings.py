"""Settings, from the weakest source to the strongest: team file, user file, environment, editor."""

import hashlib
import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from pathspec import GitIgnoreSpec

from backstory.system.errors import BackstoryError, suggestion
from backstory.system.files import decode, is_inside, write_atomically
from backstory.system.folders import config_folder

TEAM_FILE = ".backstory/config.toml"

# A cloned repository may set these freely. All others decide what runs or where data goes.
_HARMLESS = frozenset({"exclude"})
_SWITCHES = {"1": True, "true": True, "0": False, "false": False}
_KINDS = {str: "a string", bool: "true or false", int: "a whole number, 0 or more"}
_FALLBACK_VARIABLES = {"base_url": "OPENAI_BASE_URL", "api_key": "OPENAI_API_KEY"}


@dataclass(frozen=True)
class Settings:
    model: str = ""
    base_url: str = ""
    api_key: str = field(default="", repr=False)
    conservative_model: str = ""
    conservative_base_url: str = ""
    conservative_api_key: str = field(default="", repr=False)
    bold_model: str = ""
    bold_base_url: str = ""
    bold_api_key: str = field(default="", repr=False)
    balanced_model: str = ""
    balanced_base_url: str = ""
    balanced_api_key: str = field(default="", repr=False)
    embedder: str = ""
    """A Model2Vec model's folder or name on the hub, or with `embedder_base_url` a model of that server."""
    embedder_base_url: str = ""
    embedder_api_key: str = field(default="", repr=False)
    context: int = 0
    """The model's context in tokens. 0 means that it is found out."""
    release_cache: bool = False
    tools: tuple[str, ...] = ()
    """The installed custom tools that a model may call."""
    python: str = ""
    suite: str = ""
    exclude: tuple[str, ...] = ()
    hover: bool = True
    code_lens: bool = True
    code_actions: bool = True
    hints: bool = True
    """Diagnostics on code that has changed under a memory."""
    memory_files: bool = True
    """Diagnostics, completion and definitions inside memory files."""
    reflect_minutes: int = 3
    """This and the next three are the intervals of upkeep while idle. 0 turns one off."""
    health_minutes: int = 30
    audit_minutes: int = 360
    consolidate_minutes: int = 1440
    upkeep_writes: bool = False
    """Idle upkeep may change memory files, as `backstory upkeep` does."""
    upkeep_runs_tests: bool = False
    """An idle audit may run the tests in a scratch copy, to verify its patches."""
    auto_apply: bool = False
    """An audit applies its small verified patches without asking."""
    problems: tuple[str, ...] = field(default=(), compare=False)
    """What was wrong with the sources. A bad value leaves the weaker source's in force."""

    @property
    def keys(self) -> list[str]:
        return [getattr(self, name).strip() for name in _DEFAULTS if name.endswith("api_key")]


_DEFAULTS: dict[str, Any] = {entry.name: entry.default for entry in fields(Settings) if entry.name != "problems"}


def load_settings(root: Path, editor: Mapping[str, object] | None = None) -> Settings:
    problems: list[str] = []
    team = _read(root / TEAM_FILE, problems) if is_inside(root, root / TEAM_FILE) else {}
    guarded = sorted(name for name in team if name in _DEFAULTS and name not in _HARMLESS)
    if guarded and not _approval(root).exists():
        team = {name: value for name, value in team.items() if name not in guarded}
        problems.append(
            f"{TEAM_FILE}: {', '.join(guarded)} ignored until you approve the file. Read it and run `backstory trust`."
        )
    user_file = config_folder() / "config.toml"
    sources: list[tuple[str, Mapping[str, object]]] = [
        ("the environment", {name: os.environ.get(variable) for name, variable in _FALLBACK_VARIABLES.items()}),
        (TEAM_FILE, team),
        (str(user_file), _read(user_file, problems)),
        ("the environment", {name: _from_environment(name) for name in _DEFAULTS}),
        ("the editor's settings", {_snake_case(name): value for name, value in (editor or {}).items()}),
    ]
    settings = Settings()
    for source, values in sources:
        settings = replace(settings, **_valid(values, source, problems))
    return replace(settings, problems=tuple(problems))


def approve_team_settings(root: Path) -> None:
    """Let the team file, exactly as it is now, choose what runs and where data goes."""
    if not (root / TEAM_FILE).is_file():
        raise BackstoryError(f"There is no {TEAM_FILE} in {root}, so there is nothing to approve.")
    write_atomically(_approval(root), f"{root}\n")


def _approval(root: Path) -> Path:
    content = os.fsencode(root) + b"\0" + (root / TEAM_FILE).read_bytes()
    return config_folder() / "approved" / hashlib.sha256(content).hexdigest()


def _read(file: Path, problems: list[str]) -> dict[str, Any]:
    try:
        return tomllib.loads(decode(file.read_bytes()))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError) as error:
        problems.append(f"{file} is ignored: {error}. Mend it or remove it.")
        return {}


def _from_environment(name: str) -> object:
    value = os.environ.get(f"BACKSTORY_{name.upper()}")
    if value and isinstance(_DEFAULTS[name], tuple):
        return value.split(",")
    if value and isinstance(_DEFAULTS[name], bool):
        return _SWITCHES.get(value.lower(), value)
    return int(value) if value and isinstance(_DEFAULTS[name], int) and value.isdecimal() else value


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])([A-Z])", r"_\1", name).lower()


def is_pattern(text: str) -> bool:
    try:
        GitIgnoreSpec.from_lines([text])
    except (ValueError, re.error):
        return False
    return True


def _valid(values: Mapping[str, object], source: str, problems: list[str]) -> dict[str, Any]:
    valid: dict[str, Any] = {}
    for name, value in values.items():
        if value in (None, "", [], {}):  # Editors send every setting, also those left empty.
            continue
        if name not in _DEFAULTS:
            problems.append(f"{source}: there is no setting {name}.{suggestion(name, _DEFAULTS)}")
        elif isinstance(_DEFAULTS[name], tuple):
            if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
                problems.append(f"{source}: {name} is ignored, because it must be a list of strings.")
            elif name == "exclude" and (bad := [item for item in value if not is_pattern(item)]):
                problems.append(f"{source}: exclude is ignored, because {bad[0]!r} is no pattern as in .gitignore.")
            else:
                valid[name] = tuple(value)
        elif type(value) is type(_DEFAULTS[name]) and not (isinstance(value, int) and value < 0):
            valid[name] = value
        else:
            problems.append(f"{source}: {name} is ignored, because it must be {_KINDS[type(_DEFAULTS[name])]}.")
    return valid
