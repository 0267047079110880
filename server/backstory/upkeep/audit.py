"""The audit: where the code and the memory of it disagree, and where memory is missing."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import timedelta

from backstory.code.language import is_test
from backstory.code.symbols import Place, SymbolKind
from backstory.explain.bugs.lifecycle import update_bugs
from backstory.history.changes import CodeChange
from backstory.memory.anchors import AnchorState
from backstory.project import Project
from backstory.review.warnings import all_warnings
from backstory.system.jobs import Job
from backstory.system.markdown import code, shorten
from backstory.system.notices import Notice, Remedy
from backstory.system.report import Block, Bullets, Link, Location, Report, Reported, Section, separated
from backstory.upkeep.agenda import add_question
from backstory.upkeep.queue import QueuedPatch, RunTests, patch_sections, save_page, update_queue

_KINDS = {"bug": "recurrence", "pattern": "exception"}
_HEADINGS = {
    "recurrence": "Known bugs that are back",
    "exception": "Exceptions to patterns",
    "stale": "Stale memories",
    "unexplained": "Often fixed, with no memory",
}
_OFTEN, _LATELY = 3, timedelta(days=3 * 365)
_MOST_FILES, _MOST_UNEXPLAINED = 20, 5


@dataclass(frozen=True)
class AuditFinding:
    id: str
    title: str
    kind: str
    """One of "recurrence", "exception", "stale" and "unexplained"."""
    path: str
    symbol: str
    line: int
    memory: str = ""


@dataclass(frozen=True)
class Audit:
    findings: tuple[AuditFinding, ...]
    queued: tuple[QueuedPatch, ...]
    applied: tuple[QueuedPatch, ...]
    refuted: tuple[QueuedPatch, ...]
    report: str = ""


def audit(project: Project, job: Job, run_tests: RunTests, *, is_unasked: bool = False) -> Reported[Audit]:
    """Lists the findings, and brings the queue of patches up to date. Unasked, it mines no file's history."""
    update_bugs(project, job)
    queued, applied, refuted = update_queue(project, job, run_tests)
    warned = (
        AuditFinding(it.key, it.message, _KINDS[it.kind], it.path, it.symbol, it.line, it.memory)
        for it in all_warnings(project, job, with_older=True)
    )
    unexplained = list(_unexplained(project, job, only_mined=is_unasked))
    for worst in unexplained[:1]:
        add_question(project, "learn", f"Why does {code(worst.symbol)} keep needing fixes?", worst.id)
    found = Audit((*warned, *_stale(project), *unexplained), queued, applied, refuted)
    report = Report("Audit", audit_sections(project, found))
    return Reported(replace(found, report=save_page(project, job, report)), report)


def audit_sections(project: Project, found: Audit) -> list[Block]:
    blocks: list[Block] = [] if found.findings else ["The audit found nothing."]
    for kind, heading in _HEADINGS.items():
        lines = [
            separated(" ", Location(it.path, it.line), it.title, memory_link(project, it.memory, it.memory))
            for it in found.findings
            if it.kind == kind
        ]
        blocks.append(Section(heading, [Bullets(lines)]))
    return [
        *blocks,
        Section("Applied", [Notice(Remedy.UNDO), *patch_sections(found.applied)] if found.applied else []),
        Section("Waiting for approval", [Notice(Remedy.QUEUE), *patch_sections(found.queued)] if found.queued else []),
        Section("Dropped", patch_sections(found.refuted)),
    ]


def memory_link(project: Project, id: str, label: str) -> Link | None:
    memory = project.store.get(id)
    return Link(label, memory.file.as_uri()) if memory else None


def _stale(project: Project) -> Iterator[AuditFinding]:
    for memory in sorted(project.store.all(), key=lambda memory: memory.id):
        may_go_stale = memory.is_current and memory.is_long_term and not memory.only_steers
        anchors = project.recall.located(memory) if may_go_stale else ()
        outdated = [found for found in anchors if found.state in (AnchorState.CHANGED, AnchorState.LOST)]
        # A learned pattern's followers change all the time, and the rule itself is checked.
        if memory.type == "pattern" and memory.is_machine_written and len(outdated) < len(anchors):
            continue
        for found in [found for found in outdated if not found.place.is_outside][:1]:
            place, symbol = found.place, project.code.symbol(found.place)
            what = "is gone" if found.state is AnchorState.LOST else "has changed"
            title = f"{memory.title}: {code(place.symbol or place.path)} {what}"
            yield AuditFinding(
                memory.id, title, "stale", place.path, place.symbol, symbol.line if symbol else 1, memory.id
            )


def _unexplained(project: Project, job: Job, *, only_mined: bool) -> Iterator[AuditFinding]:
    """Old fixes say little, so only the last years of the project's life count."""
    store = project.history.store
    head = store.view(afresh=True).head
    if not (newest := store.commits([head], job, with_requests=False).get(head)):
        return
    since = newest.date - _LATELY
    ids = project.git.parents("--no-merges", f"--max-age={max(0, int(since.timestamp()))}", head, job=job)
    recent = (it for it in store.commits(ids, job, with_requests=False).values() if it.date >= since and it.parents)
    files = Counter(path for commit in recent if CodeChange(commit, False, 0, False).is_fix for path in commit.paths)
    own = {path for path in project.code.sources() if not is_test(path)}
    found: list[tuple[list[CodeChange], Place, int]] = []
    paths = [path for path, count in files.most_common() if path in own and count >= _OFTEN][:_MOST_FILES]
    if only_mined and paths:  # In an old repository, the others would take minutes.
        paths = [path for path in paths if project.history.is_mined(path, job)]
    for done, path in enumerate(paths):
        job.progress(f"Reading the history of {path}", done / len(paths))
        for name, changes in project.history.of_file(path, job).items():
            symbol = project.code.symbol(place := Place(path, name)) if name else None
            fixes = [it for it in changes if it.is_fix and not (it.is_revert or it.is_sweep or it.introduced)]
            fixes = [it for it in fixes if it.commit.date >= since]
            # A fix that was picked onto a second branch is still one fix.
            fixes = list({it.commit.subject: it for it in fixes}.values())
            if (
                symbol
                and symbol.kind is SymbolKind.FUNCTION
                and len(fixes) >= _OFTEN
                and not _is_explained(project, place)
            ):
                found.append((fixes, place, symbol.line))
    for fixes, place, line in sorted(found, key=lambda each: (-len(each[0]), str(each[1])))[:_MOST_UNEXPLAINED]:
        dated = sorted((it.commit for it in fixes), key=lambda commit: commit.date)
        title = (
            f"{code(place.symbol)} was fixed {len(fixes)} times since {dated[0].day}, "
            f"last in {dated[-1].short}: {shorten(dated[-1].subject, 80)}"
        )
        yield AuditFinding(str(place), title, "unexplained", place.path, place.symbol, line)


def _is_explained(project: Project, place: Place) -> bool:
    """A memory of its file, or of a convention that it follows, does not say why it keeps breaking."""
    return any(each.place == place and each.memory.type != "pattern" for each in project.recall.memories(place))
