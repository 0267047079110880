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
from backstory.system.files import decode, is_inside, stamp, write_atomically
from backstory.system.folders import config_folder
from backstory.system.markdown import shorten

TEAM_FILE = ".backstory/config.toml"

# A cloned repository may set these freely. All others decide what runs or where data goes.
_HARMLESS = frozenset({"exclude"})
_SWITCHES = {"1": True, "true": True, "0": False, "false": False}
_KINDS = {str: "a string", bool: "true or false", int: "a whole number, 0 or more", tuple: "a list of strings"}
_MAX_BYTES = 50_000
_LARGEST = 1_000_000_000
_MOST_STARS = 3
_MOST_ITEMS = 200
# tomllib takes quadratic time and memory over `a.a.a...`.
_DEEP_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){30}""")
# From a page that it was copied from, or from the backslashes of "C:\tools\bin".
_UNSEEN = re.compile(r"[\x00-\x09\x0b-\x1f\x7f\xa0\u200b\ufeff]")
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
    team = _team_values(root, problems)
    user_file = config_folder() / "config.toml"
    sources: list[tuple[str, Mapping[str, object]]] = [
        ("the environment", {name: os.environ.get(variable) for name, variable in _FALLBACK_VARIABLES.items()}),
        (TEAM_FILE, team),
        (str(user_file), _read(user_file, problems)[1]),
        ("the environment", {name: _from_environment(name) for name in _DEFAULTS}),
        ("the editor's settings", {_snake_case(name): value for name, value in (editor or {}).items()}),
    ]
    settings = Settings()
    for source, values in sources:
        settings = replace(settings, **_valid(values, source, problems))
    return replace(settings, problems=tuple(problems))


def approve_team_settings(root: Path) -> None:
    """Let the team file, exactly as it is now, choose what runs and where data goes."""
    problems: list[str] = []
    content, _ = _read_team_file(root, problems)
    if content is None:
        raise BackstoryError(
            " ".join(problems) or f"There is no {TEAM_FILE} in {root}, so there is nothing to approve."
        )
    write_atomically(_approval(root, content), f"{root}\n")


def _team_values(root: Path, problems: list[str]) -> dict[str, Any]:
    # The file is read once, so that the values are those of the content that was approved.
    content, team = _read_team_file(root, problems)
    guarded = sorted(name for name in team if name in _DEFAULTS and name not in _HARMLESS)
    if not guarded or (content and stamp(_approval(root, content))):
        return team
    problems.append(
        f"{TEAM_FILE}: {', '.join(guarded)} ignored until you approve the file. Read it and run `backstory trust`."
    )
    return {name: value for name, value in team.items() if name not in guarded}


def _approval(root: Path, content: bytes) -> Path:
    return config_folder() / "approved" / hashlib.sha256(os.fsencode(root) + b"\0" + content).hexdigest()


def _read_team_file(root: Path, problems: list[str]) -> tuple[bytes | None, dict[str, Any]]:
    if is_inside(root, root / TEAM_FILE):
        return _read(root / TEAM_FILE, problems)
    problems.append(f"{TEAM_FILE} is ignored: a link leads it outside the workspace. Replace the link with a file.")
    return None, {}


def _read(file: Path, problems: list[str]) -> tuple[bytes | None, dict[str, Any]]:
    """The content and its values, if the file is there and sound."""
    try:
        if file.stat().st_size > _MAX_BYTES or not file.is_file():
            raise ValueError(f"it must be a plain file of at most {_MAX_BYTES // 1000} kB")
        content = file.read_bytes()
        text = decode(content)
        if _DEEP_KEY.search(text):
            raise RecursionError
        return content, tomllib.loads(text)
    except (FileNotFoundError, NotADirectoryError):
        return None, {}
    except UnicodeDecodeError:
        cause = "it is not UTF-8"
    except RecursionError:
        cause = "it is nested too deeply"
    except OSError as error:
        cause = f"it cannot be read: {error.strerror}"
    except ValueError as error:
        cause = shorten(str(error), 200)
    problems.append(f"{file} is ignored: {cause}. Mend it or remove it.")
    return None, {}


def _from_environment(name: str) -> object:
    value = os.environ.get(f"BACKSTORY_{name.upper()}", "").strip()
    if value and isinstance(_DEFAULTS[name], tuple):
        return [item.strip() for item in value.split(",")]
    if isinstance(_DEFAULTS[name], bool):
        return _SWITCHES.get(value.lower(), value)
    return int(value) if isinstance(_DEFAULTS[name], int) and re.fullmatch(r"\d{1,20}", value) else value


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])([A-Z])", r"_\1", name).lower()


def is_pattern(text: str) -> bool:
    return not _flaw_of_pattern(text)


def _flaw_of_pattern(text: str) -> str:
    # It becomes a regular expression, whose time on one path is that path's length to the power of the stars.
    inner = text.strip().removeprefix("!").removeprefix("**/").removesuffix("/**")
    if sum(1 if part == "**" else part.count("*") for part in inner.split("/")) > _MOST_STARS:
        return f"has more than {_MOST_STARS} wildcards"
    try:
        GitIgnoreSpec.from_lines([text])
    except (ValueError, re.error):
        return "is no pattern as in .gitignore"
    return ""


def _valid(values: Mapping[str, object], source: str, problems: list[str]) -> dict[str, Any]:
    valid: dict[str, Any] = {}
    for name, value in values.items():
        if value in (None, "", [], {}):  # Editors send every setting, also those left empty.
            continue
        if name not in _DEFAULTS:
            problems.append(f"{source}: there is no setting {shorten(name, 60)}.{suggestion(name[:60], _DEFAULTS)}")
        elif flaw := _flaw(name, value):
            problems.append(f"{source}: {name} is ignored, because {flaw}.")
        else:
            valid[name] = tuple(value) if isinstance(value, list) else value
    return valid


def _flaw(name: str, value: object) -> str:
    kind = type(_DEFAULTS[name])
    items = value if isinstance(value, list) else [value]
    is_of_kind = type(value) is (list if kind is tuple else kind)
    if not is_of_kind or (kind is tuple and not all(isinstance(item, str) for item in items)):
        return f"it must be {_KINDS[kind]}"
    if isinstance(value, int) and not 0 <= value <= _LARGEST:
        return f"it must be {_KINDS[int]}" if value < 0 else f"it is more than {_LARGEST:,}"
    if len(items) > _MOST_ITEMS:
        return f"it has more than {_MOST_ITEMS} entries"
    for item in (item for item in items if isinstance(item, str)):
        if unseen := _UNSEEN.search(item.strip("\r\n")):
            advice = "put a Windows path in single quotes" if unseen[0] in "\b\t\f\r" else "type it anew"
            return f"it holds the invisible character U+{ord(unseen[0]):04X}; {advice}"
        if name == "exclude" and (flaw := _flaw_of_pattern(item)):
            return f"{item[:60]!r} {flaw}"
    return ""
