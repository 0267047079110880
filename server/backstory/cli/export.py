"""The command that writes the memories as a web page."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from backstory.cli.app import Json, Root, app, show, warn, workspace
from backstory.export.result import Exported

_DEFAULT = "backstory.html"


@app.command()
def export(
    file: Annotated[Path | None, typer.Argument(help=f"Default: {_DEFAULT} in the project's root.")] = None,
    root: Root = None,
    as_json: Json = False,
) -> None:
    """Write one HTML page with the timeline, the graph and search."""
    with workspace(root) as opened:
        exported = opened.export(file.absolute() if file else _DEFAULT)
    for problem in exported.problems:
        warn(f"left out {problem}")
    show(exported, as_json, _lines)


def _lines(exported: Exported) -> Iterator[str]:
    count, drafts = exported.memories, exported.drafts_left_out
    yield f"Wrote {count} {'memory' if count == 1 else 'memories'} to {exported.path}. Open it in a browser."
    if drafts:
        yield f"Left out {drafts} private draft{'' if drafts == 1 else 's'}. `backstory keep ID` shares one."
