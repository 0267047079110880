"""The reports that were shown: opening one again, and asking about it."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Annotated

from markdown_it import MarkdownIt
from markdown_it.token import Token

from backstory.agent.conversation.result import Answer
from backstory.agent.evidence import Evidence
from backstory.code.symbols import Place
from backstory.commands.context import EditorContext
from backstory.commands.learn import ask
from backstory.commands.signatures import Arg
from backstory.live.documents import file_of_uri
from backstory.project import Project
from backstory.system.errors import BackstoryError
from backstory.system.markdown import code
from backstory.system.text import decode

_LISTED, _CITED = 50, 12
_SESSION = re.compile(r"^Session `([\w-]+)`\.$", re.MULTILINE)


@dataclass(frozen=True)
class ListedReport:
    title: str
    written: str
    uri: str


def list_reports(context: EditorContext) -> list[ListedReport]:
    """List the newest reports, as `[{title, written, uri}]`."""
    found = []
    for file in context.project.folders.reports.glob("*.md"):
        with contextlib.suppress(OSError):
            if not file.name.startswith("commit-"):  # One for each that was clicked would bury the rest.
                found.append((file.stat().st_mtime, file))
    return [
        ListedReport(_title(file, _read(file)), f"{datetime.fromtimestamp(time):%Y-%m-%d %H:%M}", file.as_uri())
        for time, file in sorted(found, reverse=True)[:_LISTED]
    ]


def ask_about_report(
    context: EditorContext,
    question: Annotated[str, Arg()],
    *,
    session: Annotated[str, Arg()] = "",
    report: Annotated[str, Arg()] = "",
) -> Answer:
    """Ask a follow-up in a `session`, or else about the `report` with that uri, or else in the latest session."""
    return ask(context, question, session=session or (report and _session_about(context, report)))


def _session_about(context: EditorContext, uri: str) -> str:
    """A report that has no session, such as a plan, begins one with the lines that it cites."""
    from backstory.agent.conversation.conversation import Retrieved, begin

    file, project = file_of_uri(uri), context.refreshed()
    if file is None or file.parent != project.folders.reports.resolve():
        raise BackstoryError("That report is not of this folder. Open one of its reports, then ask again.")
    if session := context.folder.sessions.get(file.name):
        return session
    if file.name.startswith("own-"):  # The diary or the profile was only looked at in between.
        return ""
    text = _read(file)
    if file.name.startswith("session-") and (named := _SESSION.search(text)):
        return named[1]
    title = _title(file, text)
    return begin(project, "learn", title, Retrieved([*_cited(project, text)][:_CITED], 0), _place_in(project, title))


def _read(file: Path) -> str:
    return decode(file.read_bytes(), errors="replace")


def _title(file: Path, text: str) -> str:
    title = _words(MarkdownIt().parseInline(text.partition("\n")[0].removeprefix("# "))[0])
    return f"Follow-ups to {title}" if file.name.startswith("session-") else title


def _words(line: Token) -> str:
    """As `report.py` takes text, and without links that read `path:line`."""
    words, is_linked = [], False
    for token in line.children or ():
        is_linked = token.type == "link_open" or (is_linked and token.type != "link_close")
        if not (is_linked and re.search(r":\d+$", token.content)):
            words.append({"code_inline": code(token.content), "hardbreak": " "}.get(token.type, token.content))
    return "".join(words).strip()


def _place_in(project: Project, title: str) -> Place | None:
    """As in "Backstory of `cart.py::total`" and "Learn about cart.py"."""
    place = Place.parse(title.rpartition(" ")[2].strip("`"))
    return place if place.path in project.code.files() else None


def _cited(project: Project, text: str) -> Iterator[Evidence]:
    """Each paragraph that links to a line of the project."""
    parser, files = MarkdownIt(), set(project.code.files())
    parser.validateLink = lambda url: True  # type: ignore[method-assign]  # By default `file:` is no link.
    for line in parser.parse(text):
        for token in line.children or ():
            uri, _, number = str(token.attrs.get("href", "")).partition("#L")
            file = file_of_uri(uri) if number.isdecimal() else None
            path = file.relative_to(project.root).as_posix() if file and file.is_relative_to(project.root) else ""
            if path in files:
                module = project.code.module(path)
                symbol = module.symbol_at(int(number)) if module else None
                yield Evidence(_words(line), path, symbol.name if symbol else "", int(number))
                break
