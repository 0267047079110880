"""Links to the web pages of commits, issues and pull requests."""

import re
from dataclasses import dataclass

from backstory.system.git import Git

# Any user name and password in the address are left behind.
_ADDRESS = re.compile(
    r"(?:(?P<scheme>\w+)://)?(?:[^@/]*@)?(?P<host>[\w-]+(?:\.[\w-]+)+)(?P<port>:\d+(?=/))?[:/]+(?P<path>[\w.~/-]+)"
)
REFERENCE = re.compile(r"(?<![\w/&])(?:#|!|GH-)(\d{1,7})\b")


@dataclass(frozen=True)
class Remote:
    """With no address, there are no links."""

    address: str = ""

    @classmethod
    def of(cls, git: Git) -> "Remote":
        names = (git.text("remote") or "").split()
        name = next((name for name in ("upstream", "origin", *names) if name in names), None)
        found = _ADDRESS.fullmatch(git.text("remote", "get-url", "--", name) or "") if name else None
        if found is None or found["scheme"] == "file":
            return cls()
        is_web = found["scheme"] in ("http", "https")
        site = f"{found['scheme']}://{found['host']}{found['port'] or ''}" if is_web else f"https://{found['host']}"
        return cls(f"{site}/{found['path'].rstrip('/').removesuffix('.git')}")

    def commit_url(self, id: str) -> str | None:
        page = "-/commit" if "gitlab" in self._host else "commits" if "bitbucket" in self._host else "commit"
        return f"{self.address}/{page}/{id}" if self.address else None

    def reference_url(self, reference: str) -> str | None:
        """For "#412" or GitLab's "!412". GitHub and Gitea lead from an issue's address to a pull request's."""
        found = REFERENCE.fullmatch(reference)
        if not self.address or found is None:
            return None
        if reference.startswith("!"):
            return f"{self.address}/-/merge_requests/{found[1]}" if "gitlab" in self._host else None
        return f"{self.address}/{'-/' if 'gitlab' in self._host else ''}issues/{found[1]}"

    @property
    def _host(self) -> str:
        return self.address.partition("://")[2].partition("/")[0]
