"""Following statements back through the revisions of their file, across merges, renames and moves to other files."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from cachetools import LRUCache

from backstory.code.statements import Statement
from backstory.history.revisions import with_progress
from backstory.history.statements.edits import StatementEdit
from backstory.history.statements.matching import Alphabet, Comparison
from backstory.history.statements.step import RevisionStep, Side, Track
from backstory.history.statements.versions import FileVersion
from backstory.history.store import CommitStore, Revision
from backstory.system.git import Git
from backstory.system.jobs import Job

_MANY_STATEMENTS = 20
"""With more, most revisions change one of them, so their commits are asked for all at once."""


class StatementWalk:
    """One walk for all the statements that are asked about, so that each version is read once."""

    def __init__(self, git: Git, store: CommitStore, job: Job) -> None:
        self._git, self._store, self._job = git, store, job
        self._alphabet = Alphabet()
        self._versions: LRUCache[tuple[str, str], FileVersion | None] = LRUCache(8)
        self._last: FileVersion | None = None
        self._graphs: dict[str, list[dict[str, Revision]]] = defaultdict(list)
        self._waiting: dict[str, list[Track]] = defaultdict(list)
        """By the revision of the present file at which they go on."""
        self._elsewhere: dict[tuple[str, str, str], list[Track]] = defaultdict(list)
        """Those that have left it, by commit, path and blob."""
        self._edits: dict[int, dict[str, StatementEdit]] = defaultdict(dict)
        self.is_whole = True
        """False if a partial clone lacked something, which may come later."""

    def run(self, tip: str, version: FileVersion, statements: Sequence[Statement]) -> list[list[StatementEdit]]:
        """For each statement of a committed version, what each commit did to it, the newest first."""
        self._versions[version.path, version.blob] = version
        self._elsewhere[tip, version.path, version.blob] = [Track.of(*each) for each in enumerate(statements)]
        while self._elsewhere:
            self._through_file(*next(iter(self._elsewhere)))
        return [list(self._edits[number].values()) for number in range(len(statements))]

    def _through_file(self, tip: str, path: str, blob: str) -> None:
        """Code often leaves a file at several commits, and git is asked for that file's revisions only once."""
        graph = next((known for known in self._graphs[path] if _only_maker(known, blob)), None)
        if graph is None:
            graph = {revision.id: revision for revision in self._store.revisions(tip, path, self._job)}
            self._graphs[path].append(graph)
            self._waiting[next(iter(graph), "")] += self._elsewhere.pop((tip, path, blob))
        for key in [key for key in self._elsewhere if key[1] == path]:
            if maker := _only_maker(graph, key[2]):
                self._waiting[maker] += self._elsewhere.pop(key)
        if sum(map(len, self._waiting.values())) > _MANY_STATEMENTS:
            self._store.commits(graph, self._job)
        for revision in with_progress(graph.values(), path, self._job):
            if tracks := self._waiting.pop(revision.id, None):
                self._job.check()
                parents = [graph[id] for id in revision.parents if id in graph and graph[id].blob]
                self._through_revision(path, revision, parents, _joined(tracks))
        self._waiting.clear()

    def _through_revision(self, path: str, revision: Revision, parents: list[Revision], tracks: list[Track]) -> None:
        new, olds = self._version(path, revision.blob), [self._version(path, parent.blob) for parent in parents]
        if new is None or None in olds:
            self.is_whole = False
            return
        pairs = zip(parents, olds, strict=True)
        sides = [Side(Comparison(new, old, self._alphabet), revision=parent.id) for parent, old in pairs if old]
        if not (tracks := self._touched(tracks, sides)):
            return
        if not (commit := self._store.commits([revision.id], self._job).get(revision.id)):
            self.is_whole = False
            return
        step = RevisionStep(self._git, commit, new, sides, self._alphabet, self._job)
        step.follow(self._touched(tracks, step.add_renamed_sides()))
        self.is_whole &= step.is_whole
        for track, side in step.sent:
            self._send(track, side)
        for today, edit in step.edits:
            known = self._edits[today].get(commit.id)
            self._edits[today][commit.id] = known.joined(edit) if known else edit

    def _touched(self, tracks: Iterable[Track], sides: Sequence[Side]) -> list[Track]:
        """Most revisions leave most statements alone, which their lines show without any parsing. Those go on."""
        touched = []
        for track in tracks:
            for side in sides:
                if (lines := side.comparison.lines) and (first := lines.untouched(track.first, track.last)):
                    self._send(track.at(first), side)
                    break
            else:
                touched.append(track)
        return touched

    def _version(self, path: str, blob: str) -> FileVersion | None:
        if (path, blob) not in self._versions:
            self._versions[path, blob] = FileVersion.read(self._git, path, blob, self._last)
        self._last = self._versions[path, blob]
        return self._last

    def _send(self, track: Track, side: Side) -> None:
        old = side.comparison.old
        (self._waiting[side.revision] if side.revision else self._elsewhere[side.commit, old.path, old.blob]).append(
            track
        )


def _only_maker(graph: Mapping[str, Revision], blob: str) -> str:
    """The revision that made a version, unless several did, as after a revert."""
    makers = [revision.id for revision in graph.values() if revision.blob == blob]
    return makers[0] if len(makers) == 1 else ""


def _joined(tracks: Sequence[Track]) -> list[Track]:
    """Those that parted at a merge meet again where its branches began."""
    joined: dict[tuple[int, int, int], Track] = {}
    for track in tracks:
        key = track.today, track.first, len(track.tokens)
        if other := joined.get(key):
            track = replace(track, alive=other.alive | track.alive, is_part=track.is_part and other.is_part)
        joined[key] = track
    return list(joined.values())
