"""The reasons for a commit, from where people write them. One file a source."""

import contextlib
import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from backstory.history.changes import (
    ADVISORY,
    CodeChange,
    is_housekeeping,
    is_security_fix,
    own_advisories,
    speaks_of_security,
)
from backstory.history.messages import bare_subject, is_vague, repeats
from backstory.project import Project
from backstory.system.cache import Cache
from backstory.system.jobs import Job
from backstory.why.reasons.changelog import Changelogs
from backstory.why.reasons.comments import from_comments
from backstory.why.reasons.company import company_of
from backstory.why.reasons.context import ChangeInContext, FileInCommit
from backstory.why.reasons.guarding_tests import TestFinder
from backstory.why.reasons.merges import pull_request, request_named
from backstory.why.reasons.message import from_merge, from_message
from backstory.why.reasons.reason import CommitNotes, Quotation, Reason
from backstory.why.reasons.telling import is_small, is_telling

Source = Callable[[ChangeInContext], Iterable[Quotation]]

_CACHE_FILE = "reasons-7.sqlite"
"""The number goes up when reading a commit would give another result."""


def notes_on(project: Project, path: str, changes: Sequence[CodeChange], job: Job) -> list[CommitNotes]:
    """One for each change of the code that is in `path` today. It may ask git, so ask for many changes at once.

    It is quickest where those of one commit stand together.
    """
    if not changes:
        return []
    path = project.git.below_top + path
    sources: list[Source] = [
        from_message,
        from_merge,
        Changelogs(project, path).quotations,
        partial(from_comments, project),
    ]
    with contextlib.closing(Cache(project.folders.history / _CACHE_FILE)) as cache:
        tests = TestFinder(project, cache)
        return [_notes(context, sources, tests, job) for context in _contexts(project, cache, path, changes, job)]


def _contexts(
    project: Project, cache: Cache, path: str, changes: Sequence[CodeChange], job: Job
) -> Iterable[ChangeInContext]:
    commits = [change.commit for change in changes]
    merges = project.history.store.merges_of(commits, job)
    company = company_of(project.git.top, cache, [*commits, *merges.values()], job)
    file = None
    for change in changes:
        path_and_blob = (change.site.path, change.site.blob) if change.site else ()
        if (its_file := FileInCommit(project.git.top, change.commit, *path_and_blob)) != file:
            file = its_file
        merge = change.commit if len(change.commit.parents) > 1 else merges.get(change.commit.id)
        request = pull_request(merge, company[merge.id]) if merge else None
        yield ChangeInContext(change, path, company[change.commit.id], request, file)


def _notes(context: ChangeInContext, sources: Sequence[Source], tests: TestFinder, job: Job) -> CommitNotes:
    job.check()
    change, commit, request = context.change, context.change.commit, context.request
    is_chore = is_housekeeping(commit)
    subject = bare_subject(commit.subject)
    if is_vague(commit.subject):
        subject = request.title if request else ""
    # A branch's description is not about the commit in it that pleased the linter.
    asked = [from_message] if is_chore else sources
    quotations = sorted((each for source in asked for each in source(context)), key=lambda each: -each.weight)
    reasons: list[Reason] = []
    for quotation in quotations:
        if not any(repeats(quotation.reason.text, said) for said in (commit.subject, *(each.text for each in reasons))):
            reasons.append(quotation.reason)
    merge = request.merge if request else commit
    said = " ".join(
        [commit.subject, merge.subject, *own_advisories(commit), *(each.reason.text for each in quotations)]
    )
    advisories = [*ADVISORY.findall(said), *(id for each in quotations for id in each.advisories)]
    is_marked = bool(advisories) or any(each.is_security for each in quotations) or is_security_fix(commit)
    is_security = not is_chore and (is_marked or is_security_fix(merge) or speaks_of_security(said))
    references = [
        request_named(commit),
        request.reference if request else "",
        *context.own_references,
        commit.pull_request,
        *(reference for each in quotations for reference in each.references),
    ]
    reference = next((each for each in references if re.match(r"[#!]|PR ", each)), "")
    subject = subject.removesuffix(f" ({reference})")
    return CommitNotes(
        reasons,
        [] if is_chore or change.is_sweep else tests.guarding(context),
        list(dict.fromkeys(advisories)),
        reference,
        is_security,
        subject,
        not is_chore and ((is_security and (is_marked or is_small(context))) or is_telling(context, subject, reasons)),
    )
