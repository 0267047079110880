"""All that is known of why one place is the way it is. A hover, `why` and an agent are told the same story."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Generic, TypeVar

from backstory.code.symbols import Place
from backstory.history.changes import CodeChange
from backstory.history.remote import Remote
from backstory.history.statements.ranking import StatementHistory
from backstory.memory.access import FileAccessPolicy
from backstory.memory.anchors import AnchorState
from backstory.memory.kinds import DecisionData, SupersedingData, expiry
from backstory.memory.recall import RecalledMemory, Relation
from backstory.memory.record import Home, Memory, Status
from backstory.memory.rules.team_rules import PlacedRule
from backstory.project import Project
from backstory.system.jobs import Job
from backstory.why.notes import Notes

T = TypeVar("T")


@dataclass(frozen=True)
class PastFix:
    """How a past bug was fixed."""

    recalled: RecalledMemory
    commit: str
    """Empty until it is committed."""
    summary: str


@dataclass(frozen=True)
class Story:
    place: Place
    is_class: bool = False
    memories: Sequence[RecalledMemory] = ()
    """The closest first. A fix that is shown with its bug is not among them."""
    fixes: Mapping[str, PastFix] = field(default_factory=dict)
    """By the bug's id."""
    rules: Sequence[PlacedRule] = ()
    """Those that name the place first."""
    history: Sequence[CodeChange] = ()
    """The most telling first."""
    statement: StatementHistory | None = None
    """Where a line was asked about. The place is then the symbol or file around it."""
    notes: Notes = field(default_factory=Notes)
    """On the commits of both histories."""
    remote: Remote = field(default_factory=Remote)

    @property
    def shown_ids(self) -> list[str]:
        """Of the memories and fixes that a reader gets to see."""
        shown = (*self.memories, *(fix.recalled for fix in self.fixes.values()))
        return [each.memory.id for each in shown if not each.is_hidden]

    def supersedes(self, *, commit: str = "", bug: str = "") -> bool:
        """Whether a decision on this very place has taken the place of a commit or a past bug."""
        return any(SupersedingData.covers(decision, commit, bug) for decision in self._superseding)

    @cached_property
    def _superseding(self) -> list[Memory]:
        own = (each.memory for each in self.memories if each.relation is Relation.OWN and each.place == self.place)
        return list(filter(SupersedingData.is_marked, own))

    def reason(self, change: CodeChange) -> str:
        """The best one that is written anywhere, or ""."""
        return next((reason.text for reason in self.notes.on(change).reasons), "")

    @property
    def line_history(self) -> Sequence[CodeChange]:
        return self.statement.history if self.statement else ()

    def within(self, access: FileAccessPolicy) -> "Story":
        """What a model or an agent may be told of it."""

        def shown(changes: Sequence[CodeChange]) -> list[CodeChange]:
            return [change for change in changes if access.shows_commit(change.commit)]

        return replace(
            self,
            memories=[each for each in self.memories if access.shows_memory(each.memory)],
            rules=[rule for rule in self.rules if not access.hides(rule.path)],
            history=shown(self.history),
            statement=self.statement and replace(self.statement, history=shown(self.line_history)),
            notes=self.notes.within(access, [*self.history, *self.line_history]),
        )

    def summary(self, recalled: RecalledMemory) -> str:
        fix = self.fixes.get(recalled.memory.id)
        return fix.summary if fix else recalled.memory.summary

    def remarks(self, recalled: RecalledMemory) -> list[str]:
        """What a reader must know before trusting a memory here."""
        memory, fix = recalled.memory, self.fixes.get(recalled.memory.id)
        where = {
            Relation.CLASS: f"on {recalled.place.leaf}",
            Relation.FILE: "on this file",
            Relation.RELATED: "related",
            Relation.FOLDER: f"on {recalled.place.path}/",
        }
        doubt = "code changed since" if recalled.state is AnchorState.CHANGED else "code is gone"
        record = DecisionData.of(memory)
        status = record.written_status if record and record.written_status else "proposed"  # It may be any word.
        found = [
            where.get(recalled.relation),
            "draft" if memory.home is Home.DRAFT else None,
            "unconfirmed" if recalled.is_unconfirmed else None,
            f"until {end.date()}" if (end := expiry(memory)) else None,
            "by an agent" if memory.is_an_agents else None,
            _proposed(status) if memory.status is Status.PROPOSED else None,
            doubt if recalled.needs_review else None,
            _fixed(recalled, fix) if fix else None,
        ]
        return [remark for remark in found if remark]


def _proposed(status: str) -> str:
    return "proposed" if status.lower() == "proposed" else f"status: {status}"


def _fixed(bug: RecalledMemory, fix: PastFix) -> str:
    fixed = f"fixed in `{fix.commit[:7]}`" if fix.commit else "fixed"
    fixed = f"perhaps {fixed}" if bug.is_unconfirmed else fixed
    return f"was {fixed}, but is back" if bug.state in (AnchorState.FRESH, AnchorState.MOVED) else fixed


class ReasonSource(Generic[T]):
    """One kind of evidence for a story. What is slow is fetched apart, so that a server can do it ahead of a hover."""

    uses_index = False
    """A server fetches these in a queue of their own, so that a slow or broken index holds nothing else up."""

    def fetch_first(self, project: Project, path: str, job: Job) -> Mapping[str, T] | None:
        """A quick part of `fetch_file`, where the whole would keep the first hover waiting."""
        return None

    def fetch_file(self, project: Project, path: str, job: Job) -> Mapping[str, T]:
        """For each symbol of a file by name, and under "" for the file itself."""
        return {}

    def fetch_symbol(self, project: Project, place: Place, job: Job) -> Mapping[str, T]:
        """The part of `fetch_file` that one symbol needs, at least."""
        return self.fetch_file(project, place.path, job)

    def fetch(self, project: Project, place: Place, job: Job) -> T | None:
        """For one place that a user asked about. It may be a folder."""
        return self.fetch_file(project, place.path, job).get(place.symbol)

    def add(self, story: Story, project: Project, fetched: T | None) -> Story:
        """The story with this source's part in it. It must not wait for git or the index, nor write anything."""
        raise NotImplementedError
