"""The diary: a Markdown page for each day. Lines are added and boxes ticked, so a person's edits always stay."""

import contextlib
from dataclasses import dataclass
from datetime import date, timedelta
from enum import StrEnum
from pathlib import Path

from backstory.memory.personal.page import MARK, Page
from backstory.system.errors import BackstoryError
from backstory.system.redaction import redact

_OPEN, _DONE = "- [ ] ", "- [x] "
_CARRIED_DAYS = 14


class Section(StrEnum):
    LEARNED = "Learned"
    FIXED = "Fixed"
    OPEN = "Left open"


@dataclass(frozen=True)
class Diary:
    """`dataclasses.asdict` of it is the JSON. A day on which nothing happened has no page, and no `report`."""

    day: str
    report: str
    text: str
    still_open: tuple[str, ...]
    """The unticked boxes of the two weeks before, each after its day."""


def read_diary(folder: Path, written: str) -> Diary:
    day = _day(written)
    own = _page(folder, day)
    said = set(own.lines)
    earlier = {
        line: f"{page.file.stem}: {line.removeprefix(_OPEN)}"
        for page in _recent_pages(folder, day)
        for line in page.lines
        if line.startswith(_OPEN) and line not in said and line.replace(_OPEN, _DONE, 1) not in said
    }
    return Diary(day.isoformat(), str(own.file) if own.text else "", own.text, tuple(earlier.values()))


def add(folder: Path, section: Section, markdown: str) -> None:
    """Call it under the lock. A day says each thing once."""
    today, heading = date.today(), f"## {section}"
    page = _page(folder, today)
    lines = page.lines or [f"# Diary of {today}", "", MARK]
    entry = (_OPEN if section is Section.OPEN else "- ") + redact(markdown)
    if entry in lines or entry.replace(_OPEN, _DONE, 1) in lines:
        return
    if heading in lines:
        start = lines.index(heading) + 1
        end = next((index for index in range(start, len(lines)) if lines[index].startswith("## ")), len(lines))
        while end > start and not lines[end - 1].strip():
            end -= 1
        lines.insert(end, entry)
    else:
        later = [f"## {each}" for each in list(Section)[list(Section).index(section) :]]
        before = next((index for index, line in enumerate(lines) if line in later), None)
        if before is None:
            lines += ["", heading, "", entry]
        else:
            lines[before:before] = [heading, "", entry, ""]
    page.rewrite(lines)


def tick(folder: Path, markdown: str) -> None:
    """Close what was left open and says this. Call it under the lock."""
    markdown = redact(markdown)
    for page in _recent_pages(folder, date.today()):
        lines = page.lines
        ticked = [_DONE + it.removeprefix(_OPEN) if it.startswith(_OPEN) and markdown in it else it for it in lines]
        if ticked != lines:
            page.rewrite(ticked)


def erase(folder: Path, written: str) -> None:
    """One day's page, or with no day all of them."""
    for file in [folder / f"{_day(written)}.md"] if written else folder.glob("????-??-??.md"):
        try:
            file.unlink(missing_ok=True)
        except OSError as error:
            raise BackstoryError(f"Cannot delete {file}: {error.strerror}. Check its permissions.") from error


def _recent_pages(folder: Path, day: date) -> list[Page]:
    pages = []
    for ordinal in range(max(1, day.toordinal() - _CARRIED_DAYS), day.toordinal() + 1):
        with contextlib.suppress(BackstoryError):  # Asking for that day says what is wrong with it.
            pages.append(_page(folder, date.fromordinal(ordinal)))
    return pages


def _page(folder: Path, day: date) -> Page:
    return Page.read(folder / f"{day}.md", f"Mend it, or run `backstory diary {day} --reset`.")


def _day(written: str) -> date:
    if written in ("", "today", "yesterday"):
        return date.today() - timedelta(days=written == "yesterday")
    try:
        return date.fromisoformat(written)
    except ValueError as error:
        raise BackstoryError(f"{written} is not a day. Write it as YYYY-MM-DD, today or yesterday.") from error
