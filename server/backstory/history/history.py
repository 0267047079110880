"""Which commits changed a symbol's behaviour, the most telling first."""

import contextlib
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from pathlib import Path

from backstory.code.codebase import Codebase
from backstory.code.language import family_of
from backstory.code.matcher import SymbolSnapshot
from backstory.code.module import Module
from backstory.code.symbols import Place
from backstory.history.changes import CodeChange, Standing, explanatory_weight, scored_change
from backstory.history.commits import Commit, FileChange, edits_between
from backstory.history.deltas import Body
from backstory.history.lineage import LineageWalk, SymbolEdit, Touch
from backstory.history.remote import Remote
from backstory.history.revisions import newest_revisions
from backstory.history.store import CommitStore
from backstory.history.versions import SymbolVersion, Versions
from backstory.history.view import View
from backstory.system.cache import Cache
from backstory.system.files import is_inside, read_list
from backstory.system.folders import Folders
from backstory.system.git import Git
from backstory.system.jobs import Job

_RECENT_COMMITS = 25
_CACHE_FILE = "mined-7.sqlite"
"""The number goes up when mining would give another result."""

Writers = Callable[[str, Sequence[range], Job], Sequence[set[str]]]
"""For a file and some spans of its lines, the commits that wrote the code in each: `Project.statements.writers`."""


class History:
    """No git, or no commit yet, only means no history. Threads take turns at mining."""

    def __init__(self, git: Git, folders: Folders, code: Codebase) -> None:
        self._git = git
        self._folders = folders
        self._code = code
        self.links: Sequence[str] = ()
        """The setting of that name."""
        self.store = CommitStore(git, folders)
        self._origin: tuple[object, Remote] | None = None
        self._mining = threading.Lock()

    @property
    def remote(self) -> Remote:
        config, origin = self.store.last_view.config, self._origin
        if origin is None or origin[0] != config:
            self._origin = origin = config, Remote.of(self._git)
        return origin[1].with_links(self.links)

    @cached_property
    def _cache(self) -> Cache:
        return Cache(self._folders.history / _CACHE_FILE)

    @cached_property
    def _versions(self) -> Versions:
        return Versions(self._git, self._cache)

    @cached_property
    def _lists_of_noise(self) -> set[Path]:
        configured = self._git.paths("config", "-z", "--path", "--get-all", "blame.ignoreRevsFile") or ()
        return {self._git.top_folder / name for name in (".git-blame-ignore-revs", *configured)}

    @contextlib.contextmanager
    def _turn(self, job: Job) -> Iterator[None]:
        with job.holding(self._mining):
            try:
                yield
            finally:
                self._cache.flush()
                self._versions.forget_symbols()

    def of(self, place: Place, job: Job, writers: Writers | None = None) -> list[CodeChange]:
        """For a symbol, a file or a folder. With `writers`, a function keeps the story of code that it took."""
        view = self.store.view(afresh=True)
        changes = self._mine(place.path, view, job, writers, only=place.symbol).get(place.symbol, [])
        if changes or place.symbol or not view.head:
            return changes
        commits = self._shown(self.store.touching(view.head, place.path, job), job)
        newest = self._newest(view, commits, job)
        return _ranked(scored_change(Touch(commit, 0, 1), 0, newest) for commit in commits.values())

    def of_file(self, path: str, job: Job, writers: Writers | None = None) -> dict[str, list[CodeChange]]:
        """For each symbol by name, and under "" for all of them together."""
        return self._mine(path, self.store.view(afresh=True), job, writers)

    def recent(self, path: str, job: Job) -> dict[str, list[CodeChange]]:
        """Like `of_file`, from the file's newest commits alone. It is there far sooner when the cache is cold."""
        view, full_path = self.store.view(afresh=True), self._git.prefix + path
        module = self._code.module(path) if view.head else None
        revisions = newest_revisions(self._git, view.head, full_path, job, _RECENT_COMMITS) if module else []
        if not (module and revisions):
            return {"": []}
        with self._turn(job):
            start = self._unmoved(module, revisions[0].blob, module.found)
            edits = LineageWalk(self._git, self.store, self._versions, job).run_within(full_path, revisions, start)
            bodies = {name: self._versions.body(start[name]) for name in edits}
        return self._changes(edits, bodies, view, job, with_requests=False)

    def is_mined(self, path: str, job: Job) -> bool:
        """Whether the history of all its symbols is in the cache."""
        blob = self._git.text("rev-parse", "--verify", "--quiet", f"HEAD:./{path}")
        with self._turn(job):
            return not blob or bool(self._cache.get(f"mined {blob}"))

    def _mine(
        self, path: str, view: View, job: Job, writers: Writers | None, only: str = ""
    ) -> dict[str, list[CodeChange]]:
        module = self._code.module(path)
        if module is None or not view.head:
            return {"": []}
        blob = self._git.text("rev-parse", "--verify", "--quiet", f"{view.head}:./{path}") or ""
        with self._turn(job):
            start = self._at_head(module, blob, [name for name in module.found if only in ("", name)])
            bodies = {name: self._versions.body(symbol) for name, symbol in start.items()}
            edits = self._edits(start, view, job)
            if not only:
                self._cache.put(f"mined {blob}", True)
        changes = self._changes(edits, bodies, view, job)
        takers = [name for name, found in edits.items() if any(edit.took_code for edit in found)]
        if writers and takers:
            parts = [module.symbol(name).definitions[-1] for name in takers]
            spans = [range(part.line + 1, part.last + 1) for part in parts]
            newest = self._newest(view, {it.commit.id: it.commit for it in changes[""]}, job)
            for name, ids in zip(takers, writers(path, spans, job), strict=True):
                own = changes[name]
                changes[name] = _ranked([*own, *_inherited(own, self._shown(ids, job).values(), newest)])
        return changes

    def _edits(self, start: Mapping[str, SymbolVersion], view: View, job: Job) -> dict[str, list[SymbolEdit]]:
        """Each symbol's last result is kept, so that a walk ends where it comes to that revision."""
        keys = {today: f"edits {view.graph} {it.path!a} {it.name!a}" for today, it in start.items()}
        kept = self._cache.get_all(keys.values())
        finished = {
            (start[today].path, kept[key][0], start[today].name): list(map(SymbolEdit.from_json, kept[key][1]))
            for today, key in keys.items()
            if key in kept
        }
        walk = LineageWalk(self._git, self.store, self._versions, job)
        edits = walk.run(view.head, start, finished)
        for today, symbol in start.items() if walk.is_whole else ():
            newest = self.store.revisions(view.head, symbol.path, job)[0].id
            if (symbol.path, newest, symbol.name) not in finished:
                self._cache.put(keys[today], [newest, [edit.to_json() for edit in edits.get(today, ())]])
        return edits

    def _changes(
        self,
        edits: Mapping[str, Sequence[SymbolEdit]],
        bodies: Mapping[str, Body],
        view: View,
        job: Job,
        *,
        with_requests: bool = True,
    ) -> dict[str, list[CodeChange]]:
        """`bodies` are the symbols as committed, so that an edit in progress moves no commit."""
        commits = self._shown((it.commit for found in edits.values() for it in found), job, with_requests=with_requests)
        newest = self._newest(view, commits, job)
        changes = {name: _ranked(_judged(found, commits, bodies[name], newest)) for name, found in edits.items()}
        best_last = reversed(_ranked(change for found in changes.values() for change in found))
        return changes | {"": _ranked({change.commit.id: change for change in best_last}.values())}

    def _shown(self, ids: Iterable[str], job: Job, *, with_requests: bool = True) -> dict[str, Commit]:
        ignored = self.ignored_commits()
        return self.store.commits((id for id in ids if not id.startswith(ignored)), job, with_requests=with_requests)

    def _newest(self, view: View, commits: Mapping[str, Commit], job: Job) -> datetime:
        """The date from which age counts."""
        head = self.store.commits([view.head], job, with_requests=False)
        return max((commit.date for commit in (head or commits).values()), default=datetime.min)

    def _unmoved(self, module: Module, blob: str, names: Iterable[str]) -> dict[str, SymbolVersion]:
        committed, path = self._versions.module(blob, module.path, module), self._git.prefix + module.path
        return {name: SymbolVersion(path, blob, name) for name in names if committed and name in committed.found}

    def _at_head(self, module: Module, blob: str, names: Sequence[str]) -> dict[str, SymbolVersion]:
        """Where symbols are in the last commit, which may be elsewhere after a rename that is not committed."""
        found, prefix = self._unmoved(module, blob, module.found), self._git.prefix
        if not found.keys() >= set(names):
            new = [
                SymbolSnapshot(Place(prefix + module.path, name), symbol.fingerprint, module.found)
                for name, symbol in module.symbols.items()
                if name not in found
            ]
            edits = {
                edit.path: edit
                for edit in edits_between(self._git, "HEAD")
                if edit.path.startswith(prefix) and family_of(edit.path) == family_of(module.path)
            }
            edits[prefix + module.path] = FileChange(prefix + module.path, "", (blob,))
            sides = ((edit, self._code.module(path.removeprefix(prefix))) for path, edit in edits.items())
            found |= self._versions.match(new, sides)
        return {name: found[name] for name in names if name in found}

    def ignored_commits(self) -> tuple[str, ...]:
        """Commits that the project marks as noise, and the cut-off ends of a shallow clone, which seem to add all."""
        listed = "\n".join(read_list(file) for file in self._lists_of_noise if is_inside(self._git.top_folder, file))
        marked = re.findall(r"^[ \t]*([0-9a-f]{7,64})\b", listed.lower(), re.MULTILINE)
        return tuple(sorted({*marked, *self.store.view().cut_off}))

    def close(self) -> None:
        self.store.close()
        if "_cache" in vars(self):
            with self._mining:
                self._cache.close()


def _judged(
    edits: Sequence[SymbolEdit], commits: Mapping[str, Commit], body: Body, newest: datetime
) -> Iterator[CodeChange]:
    """Each with its score, and with what has become of it. `edits` come newest first."""
    later: list[tuple[SymbolEdit, CodeChange]] = []
    for edit in (edit for edit in edits if edit.commit in commits):
        touch = Touch(commits[edit.commit], None if edit.introduced else edit.delta.gained, edit.neighbours)
        change = scored_change(touch, body.fingerprint.sketch, newest)
        if not edit.delta.holds_in(body):
            is_reverted = any(
                other.delta.undoes(edit.delta) or (by.is_revert and by.takes_back(change)) for other, by in later
            )
            change = replace(change, standing=Standing.REVERTED if is_reverted else Standing.REPLACED)
        later.append((edit, change))
        yield change


def _inherited(own: Sequence[CodeChange], writers: Iterable[Commit], newest: datetime) -> Iterator[CodeChange]:
    """The commits from before a function began that wrote some of it, and did so for a reason of their own."""
    began = min((change.commit.date for change in own if change.introduced), default=None)
    known = {change.commit.id for change in own}
    for commit in writers:
        if began and commit.date <= began and commit.id not in known and explanatory_weight(commit) > 0:
            yield replace(scored_change(Touch(commit, 0, 1), 0, newest), is_inherited=True)


def _ranked(changes: Iterable[CodeChange]) -> list[CodeChange]:
    """What still stands comes first."""
    return sorted(
        changes,
        key=lambda it: (it.standing is not Standing.STANDS, -it.score, -it.commit.date.timestamp(), it.commit.id),
    )
