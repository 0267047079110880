"""Settings, from the weakest source to the strongest: team file, user file, environment, editor."""

import difflib
import hashlib
import os
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from pathspec import GitIgnoreSpec

from backstory.system.checkouts import checkout_of, is_for_checkout
from backstory.system.errors import BackstoryError, Cancelled, suggestion
from backstory.system.files import is_inside, read_list, stamp, write_atomically
from backstory.system.folders import config_folder
from backstory.system.git import enclosing_repository
from backstory.system.markdown import shorten
from backstory.system.notices import Notice, Remedy
from backstory.system.servers import OPENAI_URL, is_same_server, takes_openai_variables
from backstory.system.text import decode

TEAM_FILE = ".backstory/config.toml"

# A cloned repository may set these freely. All others decide what runs or where data goes.
_HARMLESS = frozenset({"exclude", "links"})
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
_FORGES = ("github", "gitlab", "gitea", "bitbucket", "bitbucket-server", "azure", "gitiles", "sourcehut")
# Only the web, since an editor runs a command for a link of another scheme.
_LINK = re.compile(
    rf"forge=(?:{'|'.join(_FORGES)})|(?:commit|file|#|!|PR|[A-Z][A-Z0-9]{{1,9}}-)=https?://[\w.:-]+/(?=.*\{{id\}})\S+"
)
_MEMBERS = ("conservative_", "bold_", "balanced_")
_OF_MODELS = tuple(f"{owner}{name}" for owner in ("", *_MEMBERS) for name in ("model", "base_url", "api_key"))
_OF_EMBEDDER = ("embedder", "embedder_base_url", "embedder_api_key")
# What an unknown key may have been meant for, by the names that other tools have for it.
_MEANT = {
    "exclude": re.compile(r"exclu|ignore"),
    "embedder_base_url": re.compile(r"embed"),
    "base_url": re.compile(r"url$|uri$|endpoint|host$|server$|apibase|apikey|model|provider"),
}

Exclusions = tuple[tuple[str, ...], ...]
"""Each source's patterns. They stay apart, so that one's `!pattern` cannot bring back what another leaves out."""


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
    exclude: Exclusions = ()
    links: tuple[str, ...] = ()
    """Templates for the addresses of commits, files and references, each as `KIND=TEMPLATE`."""
    hover: bool = True
    code_lens: bool = True
    code_actions: bool = True
    hints: bool = True
    """Diagnostics on code that has changed under a memory."""
    memory_files: bool = True
    """Diagnostics, completion and definitions inside memory files."""
    look_ahead: bool = True
    """The server reads the history of files that open ones use, before a hover asks for it."""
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
    model_blocked: str = field(default="", compare=False)
    """Why nothing may be sent to a model, with the way out."""
    agent_blocked: str = field(default="", compare=False)
    """Why nothing may be told to an agent, with the way out."""
    keys: tuple[str, ...] = field(default=(), repr=False, compare=False)
    """Every key that a source gives, in force or not, so that it can be redacted."""


_DEFAULTS: dict[str, Any] = {entry.name: entry.default for entry in fields(Settings) if entry.compare}


@dataclass
class _Source:
    name: str
    values: dict[str, Any] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    passed_over: dict[str, str] = field(default_factory=dict)
    """The settings that it meant to give, or may have, each with the problem that kept it out."""

    def pass_over(self, problem: str, *names: str) -> None:
        self.problems.append(problem)
        self.passed_over = dict.fromkeys(names, problem) | self.passed_over


def load_settings(root: Path, editor: Mapping[str, object] | None = None) -> Settings:
    user_file = config_folder() / "config.toml"
    team, user = _Source(TEAM_FILE), _Source(str(user_file))
    shared, variables, of_editor = (
        _Source("the environment"),
        _Source("the environment"),
        _Source("the editor's settings"),
    )
    _take(shared, {"base_url": os.environ.get("OPENAI_BASE_URL")})
    _take(team, _team_values(root, team))
    _take(user, _read(user_file, user)[1])
    _take(variables, _variables())
    _take(of_editor, {_snake_case(name): value for name, value in (editor or {}).items()})
    sources = (shared, *_teams_above(root), team, user, variables, of_editor)

    values = {name: value for source in sources for name, value in source.values.items()}
    values["exclude"] = tuple(dict.fromkeys(filter(None, (source.values.get("exclude") for source in sources))))
    for owner in ("", *_MEMBERS, "embedder_"):
        values[f"{owner}api_key"] = _key_for(owner, values, sources)
    keys = [value for source in sources for name, value in source.values.items() if name.endswith("api_key")]
    problems = [problem for source in sources for problem in source.problems]
    return _blocked(Settings(**values, keys=tuple(map(str.strip, keys)), problems=tuple(problems)), sources)


def _teams_above(root: Path) -> Iterator[_Source]:
    """Of the team files above the root only `exclude` counts, which `TeamExclusions` applies. It must be readable."""
    top = enclosing_repository(root) or root
    for folder in (folder for folder in root.parents if folder.is_relative_to(top)):
        if problem := _team_exclude(folder)[1]:
            yield _Source(str(folder / TEAM_FILE), problems=[problem], passed_over={"exclude": problem})


def _team_exclude(folder: Path) -> tuple[tuple[str, ...], str]:
    """The patterns of a folder's team file, and the problem if some that it meant to give are missing."""
    team = _Source(str(folder / TEAM_FILE))
    _take(team, _read_team_file(folder, team)[1])
    return team.values.get("exclude", ()), team.passed_over.get("exclude", "")


class TeamExclusions:
    """Each team file of a repository leaves out files below its own folder, whichever folder is the root.

    It keeps what it has read. Paths are from the repository's top, and `base` is the root's: "" or "folder/".
    """

    def __init__(self, top: Path, base: str) -> None:
        self._top = top
        self._base = base
        self._tests: dict[str, list[tuple[str, Callable[[str], bool]]]] = {}
        self.problems: list[str] = []

    def excludes(self, path: str) -> bool:
        tests = self._tests_in(path[: path.rstrip("/").rfind("/") + 1])
        return bool(tests) and any(test(path.removeprefix(folder)) for folder, test in tests)

    def _tests_in(self, folder: str) -> list[tuple[str, Callable[[str], bool]]]:
        if folder not in self._tests:
            above = self._tests_in(folder[: folder.rstrip("/").rfind("/") + 1]) if folder else []
            patterns, problem = tuple[str, ...](), ""
            if os.path.lexists(f"{self._top}/{folder}{TEAM_FILE}"):
                patterns, problem = _team_exclude(self._top / folder)
            if problem and not self._base.startswith(folder):  # `load_settings` answers for the root and above.
                self.problems.append(f"{folder} is left out until this is mended: {problem}")
                patterns = ("*",)
            self._tests[folder] = [*above, (folder, exclusion_test((patterns,)))] if patterns else above
        return self._tests[folder]


def _key_for(owner: str, in_force: Mapping[str, Any], sources: Sequence[_Source]) -> str:
    """The strongest key that was given for the server in force.

    A key is for the server that its own source names, else for the one that the user names elsewhere, else for OpenAI.
    So a repository never chooses where a key of the user's goes.
    """

    def server_in(values: Mapping[str, Any]) -> str:
        return str(values.get(f"{owner}base_url") or (values.get("base_url", "") if owner in _MEMBERS else ""))

    server = server_in(in_force) or OPENAI_URL
    users = {name: value for source in sources if source.name != TEAM_FILE for name, value in source.values.items()}
    for source in reversed(sources):
        meant = server_in(source.values if source.name == TEAM_FILE else users | source.values) or OPENAI_URL
        if (key := source.values.get(f"{owner}api_key")) and is_same_server(meant, server):
            return str(key)
    return os.environ.get("OPENAI_API_KEY", "") if not owner and takes_openai_variables(server) else ""


def _blocked(settings: Settings, sources: Sequence[_Source]) -> Settings:
    """Where a setting that guards data was passed over, what is left must not take its place."""
    of_exclude = next((it.passed_over["exclude"] for it in sources if "exclude" in it.passed_over), "")
    of_model = of_exclude or _passed_over(_OF_MODELS, "base_url", sources)
    if not of_model and not settings.base_url and os.environ.get("OPENAI_API_BASE"):
        of_model = "OPENAI_API_BASE names a server, and is not read. Set base_url, or OPENAI_BASE_URL."
    problems = list(settings.problems)
    if of_exclude:
        settings = replace(settings, agent_blocked=f"It is not known which files an agent may see. {of_exclude}")
    if of_model and any(getattr(settings, f"{owner}model") for owner in ("", *_MEMBERS)):
        problems.append(Notice("Nothing is sent to a model until this is mended:", of_model))
        settings = replace(settings, model_blocked=problems[-1])
    of_embedder = _passed_over(_OF_EMBEDDER, "embedder_base_url", sources)
    of_embedder = of_embedder or (of_exclude if settings.embedder_base_url else "")
    if of_embedder and (settings.embedder or settings.embedder_base_url):
        problems.append(Notice("Search uses the built-in embedder until this is mended:", of_embedder))
        settings = replace(settings, embedder="", embedder_base_url="", embedder_api_key="")
    return replace(settings, problems=tuple(problem for problem in problems if not _is_repeated(problem, problems)))


def _is_repeated(problem: str, problems: Sequence[str]) -> bool:
    return any(other != problem and other.endswith(problem) for other in problems)


def _passed_over(names: Sequence[str], server: str, sources: Sequence[_Source]) -> str:
    """The problem with one of these settings, unless a stronger source gives that setting, or names the server."""
    stronger: set[str] = set()
    for source in reversed(sources):
        for name, problem in source.passed_over.items():
            if name in names and stronger.isdisjoint((name, server)):
                return Notice(problem, f"Or set {server} in your own settings." if source.name == TEAM_FILE else "")
        stronger.update(source.values)
    return ""


@lru_cache(maxsize=16)
def exclusion_test(exclude: Exclusions) -> Callable[[str], bool]:
    """Whether any source's patterns leave a path out."""
    specs = [GitIgnoreSpec.from_lines(patterns) for patterns in exclude]
    return lambda path: any(spec.match_file(path) for spec in specs)


def approve_team_settings(root: Path, agrees: Callable[[Mapping[str, object]], bool] = lambda values: True) -> None:
    """Let the team file, exactly as it is now, choose what runs and where data goes. `agrees` is shown those values."""
    team = _Source(TEAM_FILE)
    content, values = _read_team_file(root, team)
    if content is None:
        raise BackstoryError(
            " ".join(team.problems) or f"There is no {TEAM_FILE} in {root}, so there is nothing to approve."
        )
    if not agrees({name: values[name] for name in _guarded(values)}):
        raise Cancelled
    write_atomically(_approval(root, content), f"{root}\n{checkout_of(root)}")


def _guarded(names: Iterable[str]) -> list[str]:
    return sorted(name for name in names if name in _DEFAULTS and name not in _HARMLESS)


def _team_values(root: Path, source: _Source) -> dict[str, Any]:
    # The file is read once, so that the values are those of the content that was approved.
    content, team = _read_team_file(root, source)
    guarded = _guarded(team)
    if not guarded or (content and _is_approved(root, content)):
        return team
    source.pass_over(
        Notice(f"{TEAM_FILE}: {', '.join(guarded)} ignored until you approve the file.", Remedy.TRUST),
        *guarded,
    )
    return {name: value for name, value in team.items() if name not in guarded}


def _is_approved(root: Path, content: bytes) -> bool:
    """The same words in another repository name that one's programs."""
    file = _approval(root, content)
    return bool(stamp(file)) and is_for_checkout(root, file, read_list(file).rpartition("\n")[2])


def _approval(root: Path, content: bytes) -> Path:
    return config_folder() / "approved" / hashlib.sha256(os.fsencode(root) + b"\0" + content).hexdigest()


def _read_team_file(root: Path, source: _Source) -> tuple[bytes | None, dict[str, Any]]:
    if is_inside(root, root / TEAM_FILE):
        return _read(root / TEAM_FILE, source)
    if os.path.lexists(root / TEAM_FILE):
        problem = f"{TEAM_FILE} is ignored: a link leads it outside the workspace. Replace the link with a file."
        source.pass_over(problem, *_DEFAULTS)
    return None, {}


def _read(file: Path, source: _Source) -> tuple[bytes | None, dict[str, Any]]:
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
        if not file.is_symlink():
            return None, {}
        cause = "it is a link that leads nowhere"
    except UnicodeDecodeError:
        cause = "it is not UTF-8"
    except RecursionError:
        cause = "it is nested too deeply"
    except OSError as error:
        cause = f"it cannot be read: {error.strerror}"
    except ValueError as error:
        cause = shorten(str(error), 200)
    source.pass_over(f"{file} is ignored: {cause}. Mend it or remove it.", *_DEFAULTS)
    return None, {}


def _variables() -> dict[str, object]:
    """Scripts may have BACKSTORY_ variables of their own, so an unknown one counts only if it looks like a slip."""
    given = {name[10:].lower(): value for name, value in os.environ.items() if name.startswith("BACKSTORY_")}
    slips = {name: value for name, value in given.items() if name not in _DEFAULTS and any(_meant_by(name, value))}
    return slips | {name: _from_environment(name) for name in _DEFAULTS}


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


def _take(source: _Source, values: Mapping[str, object]) -> None:
    for name, value in values.items():
        if value in (None, "", [], {}):  # Editors send every setting, also those left empty.
            continue
        if name not in _DEFAULTS:
            advice = suggestion(name[:60].lower(), _DEFAULTS)
            source.pass_over(
                f"{source.name}: there is no setting {shorten(name, 60)}.{advice}", *_meant_by(name, value)
            )
        elif name == "exclude" and isinstance(value, list) and len(value) <= _MOST_ITEMS:
            source.values[name] = tuple(_sound_patterns(source, value))
        elif flaw := _flaw(name, value):
            source.pass_over(f"{source.name}: {name} is ignored, because {flaw}.", name, *_meant_within(value))
        else:
            source.values[name] = tuple(value) if isinstance(value, list) else value


def _meant_by(unknown: str, value: object) -> Iterator[str]:
    """The settings that guard data, of which an unknown key may be a misspelling. A later release's key is none."""
    near = difflib.get_close_matches(unknown[:60].lower(), _DEFAULTS, n=1, cutoff=0.75)
    letters = re.sub(r"[^a-z]", "", unknown.lower())
    guarding = [name for name in near if name in (*_OF_MODELS, *_OF_EMBEDDER, "exclude")]
    yield from guarding or [name for name, pattern in _MEANT.items() if pattern.search(letters)][:1]
    yield from _meant_within(value)


def _meant_within(table: object) -> Iterator[str]:
    """In TOML, all that follows a heading such as `[backstory]` falls into that table."""
    for name, value in table.items() if isinstance(table, dict) else ():
        yield from _meant_by(str(name), value)


def _sound_patterns(source: _Source, patterns: Sequence[object]) -> Iterator[str]:
    for pattern in patterns:
        if flaw := _flaw("exclude", [pattern]):
            source.problems.append(f"{source.name}: an entry of exclude is ignored, because {flaw}.")
        else:
            yield str(pattern)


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
        if name == "links" and not _LINK.fullmatch(item.strip()):
            return (
                f"{item[:60]!r} is not like 'commit=https://HOST/PAGE/{{id}}', 'PROJ-=https://HOST/PROJ-{{id}}' "
                "or 'forge=gitlab'"
            )
    return ""
