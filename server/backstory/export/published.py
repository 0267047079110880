"""Where a reader who has only the page can see the code."""

from functools import cached_property
from pathlib import PurePosixPath
from urllib.parse import quote, urlsplit

from backstory.history.remote import Remote
from backstory.system.git import Git


class Published:
    """The remote's pages at the newest commit that it is known to have, so that links work before a push."""

    def __init__(self, git: Git) -> None:
        self._git = git
        self.remote = Remote.of(git)

    def url(self, path: str, line: int | None = None) -> str | None:
        """None for what the remote lacks. The line is given only where the remote's file is the same as ours."""
        if not self.remote.address or path not in self._paths:
            return None
        host = urlsplit(self.remote.address).netloc
        page, mark = "blob", "L"
        if "gitlab" in host:
            page = "-/blob"
        elif "bitbucket" in host:
            page, mark = "src", "lines-"
        elif "codeberg" in host or "gitea" in host:
            page = "src/commit"
        whole = "" if path == "." else path
        url = f"{self.remote.address}/{page}/{self._commit}/{quote(self._git.prefix + whole, errors='replace')}"
        return f"{url}#{mark}{line}" if line and path not in self._edited else url

    @cached_property
    def _commit(self) -> str | None:
        unpushed = (self._git.text("rev-list", "--boundary", "HEAD", "--not", "--remotes", "--") or "").split()
        return next((line[1:] for line in unpushed if line.startswith("-")), None) or self._git.head()

    @cached_property
    def _paths(self) -> set[str]:
        files = (self._git.paths("ls-tree", "-r", "-z", "--name-only", self._commit) if self._commit else None) or []
        return {*files, *(str(folder) for file in files for folder in PurePosixPath(file).parents)}

    @cached_property
    def _edited(self) -> set[str]:
        return set(self._git.differing(self._commit or "HEAD"))
