"""The audit's patches: made from quick fixes, verified where that is allowed, and held until somebody decides."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto

from backstory.explain.bugs.fixes import has_trusted_rule, latest_fixes
from backstory.project import Project
from backstory.review.warnings import Warning as Repeat
from backstory.review.warnings import all_warnings
from backstory.runner import applying
from backstory.runner.consent import ConsentLevel, ExperimentConsent, has_consent
from backstory.runner.interpreter import find_interpreter, split_arguments
from backstory.runner.patches import FileText, Patch, edits_between, make_patch, read_base, split_lines
from backstory.runner.scratch import Scratch
from backstory.system.errors import BackstoryError, suggestion
from backstory.system.jobs import Job
from backstory.system.markdown import code
from backstory.system.notices import Notice, Remedy
from backstory.system.rendering import save_report
from backstory.system.report import Block, CodeBlock, Location, Report, Reported, Section
from backstory.system.state import StateFile
from backstory.upkeep import events
from backstory.upkeep.state import Entries, code_stamp, read_entries, set_entries, state_path, taking_turn

_MOST_LINES_UNASKED = 10
_APPLIED, _REJECTED = "applied", "rejected"
_NOT_RUN = "Not verified: no test was run. An audit runs them once you consent."
_NOT_SEEN = "Not verified: somebody else may have written its rule. An audit shows it and asks to run it."


class RunTests(Enum):
    """Whether the tests may be run."""

    NEVER = auto()
    ASK = auto()
    YES = auto()


@dataclass(frozen=True)
class QueuedPatch:
    id: str
    title: str
    path: str
    line: int
    diff: str
    verified: bool
    caveat: str
    """What was checked, or why it is not verified."""


@dataclass(frozen=True)
class PatchQueue:
    items: tuple[QueuedPatch, ...]
    done: str
    """What approving or rejecting did, as a sentence."""
    report: str


_Patches = tuple[QueuedPatch, ...]


@dataclass(frozen=True)
class _Entry:
    """A patch as the queue's file holds it."""

    id: str
    title: str
    patch: Patch
    tested_at: str = ""
    """The stamp of the code on which the tests ran."""
    is_refuted: bool = False
    is_trusted: bool = False
    """Its rule was derived on this machine, and did not just come with a memory."""

    @property
    def shown(self) -> QueuedPatch:
        patch, first = self.patch, self.patch.edits[0]
        return QueuedPatch(self.id, self.title, first.path, first.start, patch.diff, patch.verified, patch.caveat)


def update_queue(project: Project, job: Job, run_tests: RunTests) -> tuple[_Patches, _Patches, _Patches]:
    """Makes a patch of each quick fix. Returns those that wait, those that were applied, and those that failed."""
    applied: list[QueuedPatch] = []
    while True:
        entries, stamp = _from_warnings(project, job), code_stamp(project)
        if run_tests is RunTests.ASK and (count := sum(entry.tested_at != stamp for entry in entries)):
            question = f"Run the tests in a scratch copy, to verify {count} of the audit's patches?"
            run_tests = (
                RunTests.YES if has_consent(project.root, ConsentLevel.ALTERED_CODE, question, job) else RunTests.NEVER
            )
        if run_tests is RunTests.YES:
            entries = list(_verified(project, entries, stamp, job))
        file = _queue_file(project)
        set_entries(file, dict.fromkeys(read_entries(file)) | {it.id: it for it in entries})
        chosen = next((entry for entry in entries if _may_apply_unasked(project, entry)), None)
        if chosen is None:
            queued, refuted = (tuple(it.shown for it in entries if it.is_refuted is bad) for bad in (False, True))
            return queued, tuple(applied), refuted
        # The others are then made and verified anew, since two patches that are sound alone may not be together.
        _apply(project, chosen)
        project.activity.record("patch", chosen.title)
        applied.append(chosen.shown)


def show_queue(project: Project, job: Job, *, approve: str = "", reject: str = "") -> Reported[PatchQueue]:
    """The patches that wait, after deciding on one if its id is given."""
    if approve and reject:
        raise BackstoryError("Give either --approve or --reject.")
    done = ""
    if wanted := approve or reject:
        with taking_turn(project, job):
            entries = {entry.id: entry for entry in _waiting(project) if not entry.is_refuted}
            if wanted not in entries:
                advice = suggestion(wanted, entries) or " `backstory queue` lists those that wait."
                raise BackstoryError(f"No patch {wanted} is waiting.{advice}")
            done = _approve(project, entries[wanted]) if approve else _reject(project, entries[wanted])
    items = tuple(entry.shown for entry in _waiting(project) if not entry.is_refuted and _fits(project, entry))
    how = Notice(Remedy.QUEUE)
    report = Report("Patches to approve", [done, *patch_sections(items), how if items else "No patch is waiting."])
    return Reported(PatchQueue(items, done, save_page(project, job, report)), report)


def patch_sections(patches: Iterable[QueuedPatch]) -> list[Block]:
    return [
        Section(
            f"Patch `{it.id}`", [(Location(it.path, it.line), " ", it.title), it.caveat, CodeBlock(it.diff, "diff")]
        )
        for it in patches
    ]


def save_page(project: Project, job: Job, report: Report) -> str:
    """Saves the queue, the audit or the health report, and returns its path."""
    subject = f"{project.root.name} {report.title}"
    return str(save_report(project.folders, project.root, "upkeep", subject, report, job.audience))


def waiting_patch(project: Project, id: str) -> Patch | None:
    return next((entry.patch for entry in _waiting(project) if entry.id == id and not entry.is_refuted), None)


def _approve(project: Project, entry: _Entry) -> str:
    path = entry.shown.path
    project.check_saved(entry.patch)
    if not _fits(project, entry):
        raise BackstoryError(Notice(f"{path} has changed since the patch was made.", Remedy.AUDIT))
    _apply(project, entry)
    events.patched(project, entry.patch.summary, [path])
    return Notice(f"Patched {path}.", Remedy.UNDO)


def _reject(project: Project, entry: _Entry) -> str:
    set_entries(_decisions(project), {entry.id: _REJECTED})
    set_entries(_queue_file(project), {entry.id: None})
    project.user.dismissed("patch")
    return f"Rejected {entry.id}. It will not be proposed again."


def _apply(project: Project, entry: _Entry) -> None:
    # Noted first: however it is taken back later, by `undo`, by git or by hand, it never returns unasked.
    set_entries(_decisions(project), {entry.id: _APPLIED})
    project.apply_patch(entry.patch)
    set_entries(_queue_file(project), {entry.id: None})


def _may_apply_unasked(project: Project, entry: _Entry) -> bool:
    size = sum(edit.end - edit.start + len(split_lines(edit.text)) for edit in entry.patch.edits)
    return (
        project.settings.auto_apply
        and entry.patch.verified
        and size <= _MOST_LINES_UNASKED
        and entry.id not in read_entries(_decisions(project))
        and not any(_decisions(project).troubles())  # It may be one that the user has rejected or undone.
        and project.user.welcomes("patch")
        and entry.tested_at == code_stamp(project)
        and not project.first_unsaved([entry.shown.path])
    )


def _from_warnings(project: Project, job: Job) -> list[_Entry]:
    stored, decided = {it.id: it for it in _waiting(project)}, read_entries(_decisions(project))
    found: dict[str, _Entry] = {}
    unsaved = project.code.unsaved()
    warnings, fixes = all_warnings(project, job, bugs_only=True, with_older=True), latest_fixes(project.store)
    for warning in warnings:
        id = warning.key
        if id in found or decided.get(id) == _REJECTED:
            continue
        old = stored.get(id)
        if warning.path in unsaved:  # The warning is about the buffer, and a patch is for the saved file.
            found |= {id: old} if old else {}
        elif patch := _patch(project, warning):
            is_same = old and (old.patch.edits, old.patch.bases) == (patch.edits, patch.bases)
            rules = (fix.memory for bug, fix in fixes.items() if warning.memory in (bug, fix.memory.id))
            is_trusted = any(has_trusted_rule(project.folders.state, memory) for memory in rules)
            entry = old if old and is_same else _Entry(id, warning.message, patch)
            found[id] = replace(entry, is_trusted=is_trusted)
    return list(found.values())


def _patch(project: Project, warning: Repeat) -> Patch | None:
    try:
        fix, text = warning.fix, FileText.of((project.root / warning.path).read_bytes())
    except OSError:
        return None
    if fix is None or text is None:
        return None
    old = [*text.lines, ""]
    head = "".join(old[: fix.line - 1]) + "".join(old[fix.line - 1 : fix.line])[: fix.column]
    tail = "".join(old[fix.end_line - 1 :])[fix.end_column :]
    edits = edits_between(warning.path, text.lines, split_lines(head + fix.text + tail))
    if not edits or not applying.has_valid_syntax(warning.path, "".join(old), head + fix.text + tail):
        return None
    summary = f"Repeat the fix of {code(warning.memory)} in {code(warning.symbol or warning.path)}"
    return make_patch({warning.path: text}, edits, summary=summary, origin="memory", verified=False, caveat=_NOT_RUN)


def _verified(project: Project, entries: list[_Entry], stamp: str, job: Job) -> Iterator[_Entry]:
    if all(entry.tested_at == stamp for entry in entries):
        yield from entries
        return
    from backstory.explain.repair.verification import PreventiveVerifier

    python = find_interpreter(project.root, project.settings.python, near=entries[0].shown.path)
    suite = split_arguments(project.settings.suite)
    consent = ExperimentConsent(project.folders.state)
    with contextlib.closing(Scratch(project.git, job)) as scratch:
        checker = PreventiveVerifier(scratch, python, suite, job)
        for entry in entries:
            if entry.tested_at == stamp or not _fits(project, entry):
                yield entry
                continue
            if not (entry.is_trusted or consent.to_run_remembered(entry.patch, job)):
                yield replace(entry, patch=replace(entry.patch, verified=False, caveat=_NOT_SEEN))
                continue
            job.progress(f"Verifying the patch for {entry.shown.path}")
            verdict = checker.verify(entry.patch)
            caveat = f"{'Verified' if verdict.is_verified else 'Not verified'}: {verdict.reason}."
            patch = replace(entry.patch, verified=verdict.is_verified, caveat=caveat)
            yield replace(entry, patch=patch, tested_at=stamp, is_refuted=verdict.is_refuted and not patch.verified)


def _fits(project: Project, entry: _Entry) -> bool:
    try:
        read_base(project.root, entry.patch.bases[0])
    except BackstoryError:
        return False
    return True


def _waiting(project: Project) -> list[_Entry]:
    return [it for it in read_entries(_queue_file(project)).values() if it.patch.edits and it.patch.bases]


def _queue_file(project: Project) -> StateFile[Entries[_Entry]]:
    return StateFile(state_path(project, "queue", per_worktree=True), Entries[_Entry])


def _decisions(project: Project) -> StateFile[Entries[str]]:
    """Whether each patch that has left the queue was applied or rejected."""
    return StateFile(state_path(project, "decided"), Entries[str])
