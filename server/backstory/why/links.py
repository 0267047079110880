"""Where the links of a hover lead."""

from urllib.parse import quote

from backstory.code.symbols import Place
from backstory.history.remote import Remote


class Links:
    """For an editor that can only follow a link to the web. None is no link."""

    are_shown = True
    way_to_history = ""
    """Where no link leads to it, the words that follow "9 more"."""

    def commit(self, id: str, path: str, remote: Remote) -> str | None:
        return remote.commit_url(id)

    def history(self, place: Place, line: int | None) -> str | None:
        return None

    def line(self, path: str, line: int) -> str | None:
        return None


class PageLinks(Links):
    """For a page in one of our own editors, which open a commit's diff themselves."""

    def commit(self, id: str, path: str, remote: Remote) -> str:
        return f"backstory:commit/{id}/{quote(path)}"
