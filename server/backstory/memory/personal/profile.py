"""The profile: one Markdown file that is both the page to read and the truth. Only counts in it are ever changed."""

import re
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path

from backstory.memory.personal.page import Page
from backstory.system.errors import BackstoryError
from backstory.system.markdown import plain, shorten
from backstory.system.redaction import redact

_ENOUGH = 3
_ITEM = re.compile(r"\s*[-*+]\s")
_PREFERENCE = re.compile(
    r"\s*[-*+]\s+(?P<kind>[^:]+):\s*(?P<show>auto|always|never)"
    r"(?:,\s*accepted\s+(?P<accepted>\d{1,9}))?(?:,\s*dismissed\s+(?P<dismissed>\d{1,9}))?\s*",
    re.IGNORECASE,
)
_WAY_OUT = "Mend it, or run `backstory profile --reset`. Until then nothing is counted."


@dataclass(frozen=True)
class Preference:
    kind: str
    show: str
    accepted: int
    dismissed: int
    welcome: bool


@dataclass(frozen=True)
class Profile:
    """`dataclasses.asdict` of it is the JSON."""

    report: str
    preferences: tuple[Preference, ...] = ()
    problems: tuple[str, ...] = ()

    def of(self, kind: str) -> Preference:
        name = _name(kind)
        return next((each for each in self.preferences if each.kind == name), Preference(name, "auto", 0, 0, True))


def blank_page() -> str:
    return files(__package__).joinpath("profile-page.md").read_text(encoding="utf-8")


def read_profile(file: Path) -> Profile:
    """The lines that can be read still hold when another is broken."""
    try:
        return _profile(Page.read(file, _WAY_OUT))
    except BackstoryError as error:
        return Profile(str(file), problems=(str(error),))


def _profile(page: Page) -> Profile:
    file = page.file
    found: dict[str, Preference] = {}
    problems = []
    for number, line in enumerate(page.lines, 1):
        if (preference := _preference(line)) and preference.kind not in found:
            found[preference.kind] = preference
        elif preference:
            problems.append(f"{file}:{number}: {preference.kind} is given twice. {_WAY_OUT}")
        elif _ITEM.match(line):
            problems.append(
                f'{file}:{number}: "{shorten(redact(line), 60)}" should read like '
                f'"- pattern: auto, accepted 0, dismissed 0", with auto, always or never. {_WAY_OUT}'
            )
    return Profile(str(file), tuple(found.values()), tuple(problems))


def count(file: Path, kind: str, *, accepted: int = 0, dismissed: int = 0) -> None:
    """Call it under the lock. A broken file is somebody's edit in progress, and is left alone."""
    page = Page.read(file, _WAY_OUT)
    profile = _profile(page)
    old = profile.of(redact(kind))
    if profile.problems or not old.kind:
        return
    new = replace(old, accepted=old.accepted + accepted, dismissed=max(0, old.dismissed + dismissed))
    lines = page.lines or blank_page().splitlines()
    index = next((index for index, line in enumerate(lines) if _preference(line) == old), len(lines))
    lines[index : index + 1] = [f"- {new.kind}: {new.show}, accepted {new.accepted}, dismissed {new.dismissed}"]
    page.rewrite(lines)


def _preference(line: str) -> Preference | None:
    if not (found := _PREFERENCE.fullmatch(line)):
        return None
    show, accepted, dismissed = found["show"].lower(), int(found["accepted"] or 0), int(found["dismissed"] or 0)
    is_tired = dismissed >= _ENOUGH and dismissed > 2 * accepted
    welcome = show == "always" or (show == "auto" and not is_tired)
    return Preference(_name(found["kind"]), show, accepted, dismissed, welcome)


def _name(kind: str) -> str:
    return plain(kind.replace(":", " ")).lower()
