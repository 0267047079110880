"""How a statement names the lines and commits that it rests on."""

from collections.abc import Sequence

from backstory.agent.evidence import Evidence
from backstory.code.symbols import Place, Reference, Symbol
from backstory.history.commits import Commit
from backstory.project import Project
from backstory.system.report import Code, Line, Link, Location, separated
from backstory.why.links import PageLinks


def at(symbol: Symbol, line: int = 0) -> Evidence:
    return Evidence("", symbol.place.path, symbol.name, line or symbol.line)


def at_use(use: Reference) -> Evidence:
    return Evidence(use.text, use.within.path, use.within.symbol, use.line)


def at_commit(symbol: Symbol, commit: Commit, line: int = 0) -> Evidence:
    return Evidence(commit.subject, symbol.place.path, symbol.name, line or symbol.line, commit.id)


def name_of(place: Place) -> str:
    """Its symbol, or its file where it has none."""
    return place.symbol or place.path


def cited(project: Project, text: str, cites: Sequence[Evidence]) -> Line:
    """A line of a report: the text, then a link to each line and each commit."""
    lines = dict.fromkeys(Location(cite.path, cite.line) for cite in cites if cite.path)
    paths, remote = {cite.commit: cite.path for cite in cites if cite.commit}, project.history.remote
    # The page may be read outside our editors, where only the remote's address leads anywhere.
    urls = {id: remote.commit_url(id) or PageLinks().commit(id, path, remote) for id, path in paths.items()}
    return separated(" ", text, *lines, *(Link(Code(id[:8]), url) for id, url in urls.items()))
