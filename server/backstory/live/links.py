"""A hover's links for an editor that runs our commands from them, as VS Code does, or that cannot show any."""

import json
from urllib.parse import quote

from backstory.code.symbols import Place
from backstory.history.remote import Remote
from backstory.why.links import Links


def links_for(uri: str, *, runs_commands: bool) -> Links:
    """`uri` is the hovered file's, which picks the folder."""
    return _CommandLinks(uri) if runs_commands else Links()


class NoLinks(Links):
    """For Neovim, which hides a link's address but leaves room for it. That tears a hover and cuts off its end."""

    are_shown = False
    way_to_history = " in the full backstory"


class _CommandLinks(Links):
    def __init__(self, uri: str) -> None:
        self._uri = uri

    def commit(self, id: str, path: str, remote: Remote) -> str:
        return self._command("showCommit", commit=id, path=path)

    def history(self, place: Place, line: int | None) -> str:
        if line is None:
            return self._command("showBackstory", place=str(place))
        start, end = ({"line": number, "character": 0} for number in (line - 1, line))
        return self._command("showBackstory", range={"start": start, "end": end})

    def line(self, path: str, line: int) -> str | None:
        return None if Place(path).is_outside else self._command("showTest", path=path, line=line)

    def _command(self, name: str, **fields: object) -> str:
        # VS Code decodes the arguments twice, so no percent sign may be left after the first time.
        arguments = json.dumps([{"uri": self._uri, **fields}], separators=(",", ":")).replace("%", "\\u0025")
        return f"command:backstory.{name}?{quote(arguments, safe='')}"
