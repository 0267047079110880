"""The one facade behind every door, and the Python API. Names that start with "_" are for Backstory's own doors."""

import contextlib
import copy
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from backstory.code.codebase import Codebase
from backstory.code.symbols import Place
from backstory.debug.request import Request
from backstory.debug.result import Explanation
from backstory.history.history import History
from backstory.index.entries import Hit, Indexed
from backstory.index.index import Index, IndexUnavailable
from backstory.inquiry.conversation.result import Answer, Ended, Filed, Listed
from backstory.inquiry.conversation.shelf import Shelf
from backstory.inquiry.loop import Limits
from backstory.inquiry.sources import Sources
from backstory.learn.result import Learned
from backstory.memory.anchors import Anchoring
from backstory.memory.checking import Checked, check
from backstory.memory.confirmations import Confirmations
from backstory.memory.importing.folder import DEFAULT_FOLDER
from backstory.memory.importing.importer import Imported, import_folder
from backstory.memory.keeper import Keeper
from backstory.memory.lifecycle import Lifecycle
from backstory.memory.personal import notes
from backstory.memory.personal.diary import Diary
from backstory.memory.personal.personal import Personal
from backstory.memory.personal.profile import Profile
from backstory.memory.query.answers import Counts, Day, counts, query, timeline
from backstory.memory.query.table import Row
from backstory.memory.record import Memory, Status
from backstory.memory.store import Store
from backstory.recall.answers import Saved, Shown, Why
from backstory.recall.hovers import Hovers
from backstory.recall.recall import Recall
from backstory.recall.story import Story
from backstory.runner import applying
from backstory.runner.tools.probes import Probes
from backstory.system.errors import BackstoryError
from backstory.system.files import decode
from backstory.system.folders import Folders
from backstory.system.git import Git, enclosing_repository
from backstory.system.jobs import Job
from backstory.system.settings import load_settings
from backstory.upkeep.doctor import Health, examine
from backstory.upkeep.results import Audit, HealthReport, Queue

if TYPE_CHECKING:
    from backstory.export.result import Exported
    from backstory.learn.planning.result import Plan
    from backstory.learn.questions.result import Thought
    from backstory.learn.survey.result import Explored
    from backstory.upkeep.repeats import Warning as Warned
    from backstory.upkeep.agenda import Agenda
    from backstory.upkeep.reflecting import Reflected

_Path = str | os.PathLike[str]
_Words = str | Sequence[str]
_Places = _Path | Sequence[_Path]


class Workspace:
    """One project. Each method sees the disk as it is when called, and raises BackstoryError on bad input.

    A place is written `PATH`, `PATH::SYMBOL` or `PATH:LINE`, relative to the root.
    """

    def __init__(self, root: _Path | None = None) -> None:
        self.root = Path(root if root is not None else enclosing_repository(Path.cwd()) or ".").expanduser().resolve()
        if not self.root.is_dir():
            raise BackstoryError(f"{self.root} is not a folder. Give the project's folder as the root.")
        git = Git(self.root)
        folders, code = Folders(git), Codebase(git)
        history, store = History(git, folders, code), Store(code, folders)
        self._anchoring, self._confirmations = Anchoring(code, git), Confirmations(folders)
        keeper = Keeper(store, self._anchoring, self._confirmations, git)
        self._lifecycle = Lifecycle(store, self._anchoring, self._confirmations, keeper)
        self._personal = personal = Personal(folders, store, keeper, self._confirmations)
        index, recall = Index(folders, code, store, history), Recall(code, store, self._anchoring, personal)
        self._sources = Sources(
            self.root, load_settings(self.root), folders, git, code, history, store, keeper, index, recall, personal
        )
        self._hovers = Hovers(code, history, index, recall)
        self._editor_settings: Mapping[str, object] = {}
        self._job = Job()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._personal.flush()
        self._sources.index.close()
        self._sources.history.close()
        self._sources.git.close()

    def index(self) -> Indexed:
        return self._fresh().index.update(self._job)

    def search(self, text: str, *, within: str | None = None, limit: int = 10) -> list[Hit]:
        """`within` is "code", "memory" or "history"."""
        hits = self._fresh().index.search(text, within=within, limit=limit, job=self._job)
        best = [hit.id for hit in hits[:3] if hit.kind == "memory"]
        self._personal.note("search", text, [Place(hit.path, hit.symbol) for hit in hits[:3] if hit.symbol], best)
        self._personal.used(best)
        return hits

    def why(self, place: _Path) -> Why:
        return Why.of(self._story(os.fspath(place)))

    def remember(
        self, text: str, *, at: _Places = (), type: str = "", tag: _Words = (), tags: _Words = (), short: bool = False
    ) -> Saved:
        """`tag` is the flag's name and `tags` the field's; they mean the same. A `short` note lasts a week."""
        sources = self._fresh()
        places = self._places(at)
        said = text, places, type, [*_listed(tag), *_listed(tags)]
        memory, is_new = notes.jot(sources.store, sources.keeper, *said) if short else sources.keeper.remember(*said)
        self._personal.learned("remember", memory.title, places, [memory.id])
        return replace(self._saved(memory), new=is_new)

    def show(self, id: str) -> Shown:
        store = self._fresh().store
        memory = store.find(id)
        anchors, backlinks = self._anchoring.locate([memory])[memory.id], self._lifecycle.backlinks(memory.id)
        return Shown.of(memory, store.label(memory.file), anchors, backlinks, self._confirmations.count(memory.id))

    def edit(
        self,
        id: str,
        *,
        text: str | None = None,
        at: _Places | None = None,
        type: str | None = None,
        tag: _Words | None = None,
    ) -> Saved:
        """What is given replaces what was there."""
        self._fresh()
        places, tags = None if at is None else self._places(at), None if tag is None else _listed(tag)
        return self._saved(self._lifecycle.edit(id, text, places, type, tags))

    def confirm(self, id: str) -> Saved:
        self._fresh()
        return self._judged("confirm", id, self._lifecycle.confirm)

    def supersede(self, id: str, *, text: str = "", by: str = "") -> Saved:
        """Replace a memory with new text, which takes over its anchors and tags, or `by` one that exists."""
        self._fresh()
        return self._saved(self._lifecycle.supersede(id, text, by))

    def link(self, id: str, *, to: str, kind: str = "related") -> Saved:
        return self._saved(self._lifecycle.link(id, kind, to))

    def archive(self, id: str, *, undo: bool = False) -> Saved:
        act, status = ("restore", Status.ACTIVE) if undo else ("archive", Status.ARCHIVED)
        return self._judged(act, id, lambda id: self._lifecycle.set_status(id, status))

    def forget(self, id: str) -> Saved:
        return self._judged("forget", id, self._lifecycle.forget)

    def keep(self, id: str) -> Saved:
        """Move a private draft into the project."""
        store = self._sources.store
        return self._judged("keep", id, lambda id: store.change(store.keep(id).id, notes.lasting))

    def query(
        self,
        select: _Words | None = None,
        *,
        where: str | None = None,
        order_by: _Words | None = None,
        limit: int | None = None,
        offset: int | None = 0,
    ) -> list[Row]:
        """Every memory that `where` lets through, whatever its status; the newest first unless ordered."""
        return query(self._fresh().store, select, where, order_by, limit, offset)

    def timeline(self, *, where: str | None = None, limit: int | None = None) -> list[Day]:
        return timeline(self._fresh().store, where, limit)

    def counts(self, *, where: str | None = None) -> Counts:
        return counts(self._fresh().store, where)

    def import_(self, folder: _Path = DEFAULT_FOLDER) -> Imported:
        """Add what is new in an ai-runtime memory folder."""
        return import_folder(self._fresh().store, self.root, self.root / folder, self._job)

    def check(self, *, fix: bool = False) -> Checked:
        from backstory.upkeep.repeats import all_warnings

        sources = self._fresh()
        checked = check(sources.store, self._anchoring, self._lifecycle, sources.history, self._job, fix=fix)
        return checked.noting(each.as_problem for each in all_warnings(sources, self._job, bugs_only=True))

    def warnings(self) -> "list[Warned]":
        """Where the code repeats a past bug, or departs from a learned pattern."""
        from backstory.upkeep.repeats import all_warnings

        return all_warnings(self._fresh(), self._job)

    def dismiss(self, key: str) -> "Warned":
        """Silence one warning for good."""
        from backstory.upkeep.repeats import dismiss

        return dismiss(self._fresh(), key, self._job)

    def learn(
        self,
        target: _Path,
        *,
        max_steps: int = 10,
        min_confidence: float = 0.9,
        focus: str = "",
        strategy: str = "breadth",
        budget: float = Limits.seconds,
        max_tokens: int = Limits.tokens,
        yes: bool = False,
    ) -> Learned:
        """Investigate a place, or a question. `budget` is in seconds, and `yes` is consent to run the tests."""
        from backstory.learn.learn import learn

        result = learn(
            self._recalling(),
            os.fspath(target),
            self._job,
            max_steps=max_steps,
            min_confidence=min_confidence,
            focus=focus,
            strategy=strategy,
            budget=budget,
            max_tokens=max_tokens,
            yes=yes,
        )
        self._personal.studied(os.fspath(target), result.facts, result.confidence, result.memories)
        return result

    def explain(
        self,
        test: str = "",
        *,
        log: _Path | None = None,
        script: str = "",
        python: _Path = "",
        suite: str = "",
        yes: bool = False,
        apply: bool = False,
        budget: float = Request.budget,
        panel: bool = False,
    ) -> Explanation:
        """Find the root cause of a failing test or script, or of the failure in a log.

        `yes` is consent to run the project's code, also altered in scratch copies. Only `apply` changes a file.
        """
        text = "" if log is None else _read_log(self.root / log)
        return self._explain(Request(test, text, None, os.fspath(python), suite, yes, script, apply, budget, panel))

    def ask(self, question: str, *, session: str = "", yes: bool = False) -> Answer:
        """A follow-up to `learn` or `explain`: to the latest, unless a session is named. `yes` lets tests run."""
        from backstory.learn.followup import follow_up

        answer = follow_up(self._recalling(), question, session, self._job, yes=yes)
        self._personal.answered("ask", question, answer.facts, answer.confidence)
        return answer

    def sessions(self) -> list[Listed]:
        return Shelf(self._sources).listed()

    def export_session(self, file: _Path, *, session: str = "") -> Filed:
        return Shelf(self._fresh()).export(session, self.root / file)

    def load_session(self, file: _Path) -> Filed:
        from backstory.inquiry.conversation.conversation import load

        return load(self._fresh(), self.root / file)

    def end_session(self, session: str = "") -> Ended:
        from backstory.inquiry.conversation.conversation import end

        return end(self._fresh(), session, self._job)

    def explore(self) -> "Explored":
        """Survey the whole workspace."""
        from backstory.learn.survey.explore import explore

        return explore(self._recalling(), self._job)

    def think(self, question: str) -> "Thought":
        """Weigh the options, from memory and code. Nothing is remembered."""
        from backstory.learn.questions.thinking import think

        return think(self._recalling(), question, self._job)

    def plan(self, change: str, *, at: _Places = ()) -> "Plan":
        """What a proposed change would take."""
        from backstory.learn.planning.plan import plan

        return plan(self._recalling(), change, self._places(at), self._job)

    def diary(self, day: str = "", *, reset: bool = False) -> Diary:
        """`day` is YYYY-MM-DD or "yesterday". `reset` deletes its page, or with no day every page."""
        return self._personal.diary(day, reset=reset)

    def profile(self, *, reset: bool = False) -> Profile:
        return self._personal.profile(reset=reset)

    def reflect(self) -> "Reflected":
        """Look back over past investigations. It orders later plans, and fills the agenda."""
        from backstory.upkeep.reflecting import reflect

        return reflect(self._recalling(), self._job)

    def agenda(self, *, run: str = "", dismiss: str = "", yes: bool = False) -> "Agenda":
        """The open questions, after the one named was run or dismissed. `yes` is consent to run code."""
        from backstory.upkeep.agenda import attend
        from backstory.upkeep.reflecting import update_agenda

        update_agenda(sources := self._recalling())
        return attend(sources, self._job, run=run, dismiss=dismiss, yes=yes)

    def undo(self) -> applying.Applied:
        """Take back the last patch that was applied."""
        undone = applying.undo(self.root, self._sources.folders.state)
        self._personal.patched(undone.summary, undone.paths, undone=True)
        return undone

    @property
    def probe(self) -> Probes:
        """The runtime tools: `ws.probe.trace(...)` and the like."""
        sources = self._fresh()
        return Probes(self.root, sources.settings, sources.code, self._job)

    def export(self, file: _Path) -> "Exported":
        """Write the memories as one HTML page that needs nothing else."""
        from backstory.export.page import export

        return export(self._recalling(), self.root / file, self._job)

    def upkeep(self, *, yes: bool = False) -> HealthReport:
        """Do all upkeep now, and apply it. `yes` is consent to run the tests, to verify the audit's patches."""
        from backstory.upkeep.rounds import upkeep_now

        return upkeep_now(self._recalling(), self._job, yes=yes)

    def audit(self, *, yes: bool = False) -> Audit:
        from backstory.upkeep.rounds import audit_now

        return audit_now(self._recalling(), self._job, yes=yes)

    def queue(self, *, approve: str = "", reject: str = "") -> Queue:
        """The audit's patches that wait, after deciding on one if an id is given."""
        from backstory.upkeep.approvals import decide

        return decide(self._recalling(), self._job, approve, reject)

    def doctor(self) -> Health:
        return examine(self._fresh(), self._job)

    def _for(self, job: Job) -> Self:
        """The same workspace, with its work reported to and cancelled through `job`."""
        view = copy.copy(self)
        view._job = job
        return view

    def _fresh(self) -> Sources:
        sources = replace(self._sources, settings=load_settings(self.root, self._editor_settings))
        applying.recover(self.root, sources.folders.state)
        sources.code.exclude = sources.settings.exclude
        sources.code.refresh()
        sources.store.refresh()
        self._confirmations.refresh()
        sources.index.invalidate()
        return sources

    def _recalling(self) -> Sources:
        sources = self._fresh()
        sources.recall.refresh()
        return sources

    def _explain(self, request: Request) -> Explanation:
        from backstory.debug.explain import explain

        return self._noted(request, explain(self._recalling(), request, self._job))

    def _noted(self, request: Request, found: Explanation) -> Explanation:
        patch = found.patch if found.patch and found.patch.verified else None
        titles = (bug.title for bug in map(self._sources.store.get, found.memories) if bug)
        what = request.test or request.script or next(titles, found.summary)
        self._personal.explained(what, found.suspects, found.recalled, patch.summary if patch else "")
        if patch and found.applied:
            self._personal.patched(patch.summary, [base.path for base in patch.bases])
        return found

    def _remember_from_agent(self, text: str, at: _Places, type: str, tags: _Words) -> tuple[Memory, bool]:
        memory, is_new = self._fresh().keeper.remember_from_agent(text, self._places(at), type, _listed(tags))
        self._personal.learned("remember", memory.title, self._places(at), [memory.id] * is_new)
        return memory, is_new

    def _story(self, written: str) -> Story:
        sources = self._recalling()
        place = sources.code.find(written)
        history = sources.history.of(place, self._job)
        related: Sequence[str] = ()
        with contextlib.suppress(IndexUnavailable):  # Related memories are an extra; `doctor` names the cause.
            if place.symbol and len(sources.store.all()) > len(sources.recall.memories(place)):
                related = sources.index.related(place.path, self._job).get(place.symbol, ())
        memories = sources.recall.memories(place, related)
        if not place.symbol:
            shown = {each.memory.id for each in memories}
            memories += [each for each in sources.recall.within(place) if each.memory.id not in shown]
        self._personal.note("why", str(place), [place])
        return Story(place, memories, history, sources.history.remote)

    def _places(self, written: _Places) -> list[Place]:
        return [self._sources.code.find(place) for place in _listed(written)]

    def _judged(self, act: str, id: str, change: Callable[[str], Memory]) -> Saved:
        with self._sources.store.writing():
            before = self._sources.store.find(id)
            after = change(before.id)
        self._personal.judged(act, before)
        return self._saved(after)

    def _saved(self, memory: Memory) -> Saved:
        return Saved(memory.id, self._sources.store.label(memory.file))


def _listed(words: _Places) -> list[str]:
    return [os.fspath(word) for word in ([words] if isinstance(words, str | os.PathLike) else words)]


def _read_log(file: Path) -> str:
    try:
        return decode(file.read_bytes(), errors="replace")
    except OSError as error:
        raise BackstoryError(f"Cannot read {file}: {error.strerror}. Give the path of a log file.") from error
