"""The change deletes or weakens what a fix added, or restores what it replaced.

To touch a fix is not to undo it. Code that moves, that gives way to other code, or that goes with what it served, is
no finding.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from backstory.code.statements import words_in
from backstory.history.changes import CodeChange, is_security_fix
from backstory.history.messages import bare_subject
from backstory.review.citing import cite
from backstory.review.diff import FileDiff
from backstory.review.edits import Edit
from backstory.review.finding import Change, Finding, Level
from backstory.review.fixes import as_change, is_fix, is_one_small_change
from backstory.review.past import PastEdit
from backstory.review.quoting import cut_from, quotes_of
from backstory.review.restoring import restoring
from backstory.review.surroundings import Surroundings
from backstory.review.tokens import (
    gained,
    is_for_an_old_version,
    is_guard,
    is_import,
    is_inert,
    is_weakened,
    plain_words,
    rejects,
    words_of,
)
from backstory.review.undoing import How, Undoing, resembling, size, undoing, undoings
from backstory.system.words import STOP_WORDS

_MUCH_OF_IT = 0.3
"""The share of a fix whose loss counts, where no guard is lost."""
_MOST_OF_IT, _ALL_OF_IT = 0.6, 0.8
_TELLING = 12
"""So many tokens that a security fix took out do not come back to their function by chance."""
_SMALL = 12
"""A fix of so few statements has none to spare."""


@dataclass
class _Fix:
    change: CodeChange
    pasts: Sequence[PastEdit]
    """All that it did in the file."""
    says_so: bool = True
    """If its message does not call it a fix, it counts only where it is small, and loses all or a check."""
    undone: list[Undoing] = field(default_factory=list)
    scopes: dict[str, str] = field(default_factory=dict)
    """The functions that it changed: today's name of each, and the name that it had then."""


def check(change: Change) -> Iterator[Finding]:
    for file in change.edits.product:
        if file.old.text and (file.new.text or len(change.diff.files) > 1):
            yield from _FileCheck(change, file).findings()


class _FileCheck:
    def __init__(self, change: Change, file: FileDiff) -> None:
        self._change, self._file = change, file
        self._around = Surroundings(change, file)
        self._changed = [it for it in change.edits.changed(file) if not is_import(it.before)]
        self._added = [it for it in change.edits.added(file) if not is_import(it.after)]
        self._fixes: dict[str, _Fix] = {}
        self._by_fixes: set[Edit] = set()
        """The deleted statements that some fix had added."""

    def findings(self) -> Iterator[Finding]:
        self._follow_statements()
        self._find_what_is_back()
        told: set[Edit] = set()
        losses = [(fix, found) for fix in self._fixes.values() for found in self._losses(fix)]
        for fix, found in sorted(losses, key=lambda each: _rank(*each)):
            if told.isdisjoint(it.edit for it in found):  # Of two fixes to one guard, the better one is told.
                told.update(it.edit for it in found)
                while found:  # Only the first is told, unless a decision accounts for its place.
                    yield (finding := self._finding(fix, found))
                    found = [it for it in found if self._place(it) != (finding.path, finding.symbol)]

    def _place(self, undone: Undoing) -> tuple[str, str]:
        file, line = self._around.place_of(undone.edit)
        return file.path, file.symbol_at(line)

    def _follow_statements(self) -> None:
        """The fixes that wrote the statements which are changed or deleted."""
        change, around = self._change, self._around
        edits = [it for it in self._changed if it.new or around.may_be_a_loss(it)]
        history = change.edits.history(self._file, [it.old.statement for it in edits if it.old])
        for edit in edits:
            assert edit.old
            old = edit.old.statement
            for past_change in history[old]:
                if not (fix := self._fix(past_change)) or not (past := _edit_at(fix.pasts, past_change, edit)):
                    continue
                fix.scopes[old.scope] = past.scope
                found = undoing(past, edit)
                if not found and edit.new and _weakens(past, edit):
                    found = Undoing(edit, past, How.WEAKENS)
                if not found and not edit.new and around.outermost(edit) is edit and _is_the_fixes(past, edit):
                    found = Undoing(edit, past, How.DELETES)
                if found:
                    fix.undone.append(found)
                    self._by_fixes.update([edit] if fix.says_so else [])

    def _fix(self, past_change: CodeChange) -> _Fix | None:
        change, commit = self._change, past_change.commit
        if commit.id not in self._fixes:
            says_so, revision = is_fix(change.project, commit, change.job), change.past.revision_of(past_change)
            if not (revision and (says_so or is_one_small_change(commit))):
                return None
            self._fixes[commit.id] = _Fix(past_change, change.past.edits(revision), says_so)
        return self._fixes[commit.id]

    def _find_what_is_back(self) -> None:
        """What a fix replaced by something quite different, or only deleted, has no history that leads to it."""
        written = [it for it in (*self._changed, *self._added) if it.new]
        for fix in self._fixes.values():
            free = [it for it in fix.pasts if it.before and all(it is not known.past for known in fix.undone)]
            for scope, then in fix.scopes.items():
                taken = [it.edit for it in fix.undone]
                here = [it for it in written if (it.old or it.placed).statement.scope == scope and it not in taken]
                fix.undone += undoings([it for it in free if it.scope == then], here, [then])
        heads = {it.placed.statement.line for it in self._added}
        added = [it for it in self._added if it.placed.statement.scope_lines[0] not in heads]
        past = self._change.past
        for revision in resembling(past.fixes(self._file), added) if added else ():
            if revision.commit not in self._fixes and (commit := past.commit(revision)):
                pasts = past.edits(revision)
                found = undoings([it for it in pasts if not it.after], added)
                found = [it for it in found if it.past.scope == it.edit.placed.statement.scope]
                enough = (
                    min(_MOST_OF_IT * size(pasts), _TELLING) if is_security_fix(commit) else _MOST_OF_IT * size(pasts)
                )
                if size(it.past for it in found) >= enough > 0:
                    self._fixes[commit.id] = _Fix(as_change(commit), pasts, undone=found)

    def _losses(self, fix: _Fix) -> list[list[Undoing]]:
        """Function by function, the undoings that the rest of the change does not account for."""
        by_function = defaultdict(list)
        for each in fix.undone:
            by_function[(each.edit.old or each.edit.placed).statement.scope].append(each)
        return [found for found in by_function.values() if self._is_loss(fix, found)]

    def _is_loss(self, fix: _Fix, found: Sequence[Undoing]) -> bool:
        around, lost = self._around, self._with_inner(found)
        is_back = any(it.how is How.RESTORES for it in found)
        beside = (other for it in found if not it.edit.new for other in around.deleted_beside(it.edit))
        goes_with_more = any(it not in self._by_fixes and it not in lost and not is_inert(it.before) for it in beside)
        is_vital = is_security_fix(fix.change.commit) and any(_is_check(it.edit) for it in found)
        if (goes_with_more and not is_back and not is_vital) or not self._matters(fix, found):
            return False
        faulty = {token for it in fix.pasts for token in it.before} if is_back else ()
        return not around.is_taken_over(lost, faulty) and (is_back or not self._is_obsolete(fix, lost))

    def _is_obsolete(self, fix: _Fix, lost: Sequence[Edit]) -> bool:
        """Whether what the fix was about goes too."""
        if any(is_for_an_old_version(it.placed.statement) for it in lost if not it.new):
            return True
        own_files = {edit.path for edit in fix.change.commit.edits}
        older = {token for past in fix.pasts for token in past.before}
        return self._around.has_lost_its_subject(lost) or self._around.is_retired(lost, own_files, older)

    def _with_inner(self, found: Sequence[Undoing]) -> list[Edit]:
        edits = [it.edit for it in found]
        return [*edits, *(inner for it in edits if not it.new for inner in self._around.inside(it))]

    def _matters(self, fix: _Fix, found: Sequence[Undoing]) -> bool:
        """A large commit also holds much that is no part of the fix."""
        if is_security_fix(fix.change.commit):
            return True
        if all(map(_is_by_the_way, found)):
            return False
        lines = [(it.past.line, it.past.line + _height(it.edit)) for it in found]
        undone = [it for it in fix.pasts if it.line and any(first <= it.line <= last for first, last in lines)]
        share = size({*undone, *(it.past for it in found)}) / (size(fix.pasts) or 1)
        if not fix.says_so:
            is_plain = any(it.how is not How.DELETES or _is_guard(it.edit) for it in found)
            is_whole = is_plain and share >= _ALL_OF_IT and len(fix.pasts) <= _SMALL / 2
            checks = (it for it in found if it.how is How.DELETES and not it.past.is_in_new_scope)
            return is_whole or (len(fix.pasts) <= _SMALL and any(_is_check(it.edit) for it in checks))
        if all(it.past.is_in_new_scope for it in found):
            return len(fix.pasts) <= 2 * _SMALL and any(_is_guard(it.edit) for it in found)
        if all(is_inert(it.edit.before or it.edit.after) for it in found):
            return share >= 2 * _MUCH_OF_IT
        is_guarding = any(_is_guard(it.edit) or it.how is How.RESTORES for it in found)
        return share >= _MUCH_OF_IT or len(fix.pasts) <= (4 * _SMALL if is_guarding else _SMALL)

    def _finding(self, fix: _Fix, found: Sequence[Undoing]) -> Finding:
        lead = _lead(found, fix.change.commit.subject)
        file, line = self._around.place_of(lead.edit)
        citation = cite(self._change, file.path, fix.change)
        what = _what(lead, "a security fix" if citation.notes.is_security else "a fix" if fix.says_so else "a commit")
        restore = restoring(self._change, self._file, self._with_inner(found)) if file is self._file else ()
        return citation.finding("undone-fix", Level.WARNING, file, line, what, restore)


def _edit_at(pasts: Sequence[PastEdit], change: CodeChange, edit: Edit) -> PastEdit | None:
    """What a commit did to a statement itself, and not to those inside it."""
    there = [it for it in pasts if change.site and it.line == change.site.line]
    return max(there, key=lambda it: len(set(it.after) & set(edit.before)), default=None)


def _weakens(past: PastEdit, edit: Edit) -> bool:
    assert edit.old
    wrote, lost = gained(past.before, past.after), gained(edit.after, edit.before)
    is_its_own = 2 * len(words - set(wrote)) <= len(words) if (words := words_of(lost)) else not past.before
    return is_its_own and is_weakened(edit.old.statement, edit.after)


def _is_the_fixes(past: PastEdit, edit: Edit) -> bool:
    """Whether a fix wrote most of a statement, or gave a guard one more case."""
    has_a_case_more = _is_guard(edit) and past.before and not gained(past.after, past.before)
    return bool(has_a_case_more) or _is_mostly_new(past)


def _is_mostly_new(past: PastEdit) -> bool:
    return len(gained(past.before, past.after)) > 0.6 * len(past.after)


def _is_by_the_way(undone: Undoing) -> bool:
    """Whether a long statement, such as a table, loses far more than the fix had put into it."""
    edit = undone.edit
    is_table = edit.old and edit.new and not _is_guard(edit)
    return bool(is_table) and len(gained(edit.after, edit.before)) > 2 * size([undone.past]) + 2 * _TELLING


def _is_guard(edit: Edit) -> bool:
    return is_guard((edit.old or edit.placed).statement)


def _is_check(edit: Edit) -> bool:
    """An `if` that refuses bad input."""
    return edit.placed.statement.block == "if" and rejects(edit.placed.statement)


def _height(edit: Edit) -> int:
    return 0 if edit.new else edit.placed.statement.end_line - edit.placed.statement.line


def _rank(fix: _Fix, found: Sequence[Undoing]) -> tuple[bool, bool, int, float]:
    commit = fix.change.commit
    return not is_security_fix(commit), not fix.says_so, min(it.how for it in found), -commit.date.timestamp()


def _lead(found: Sequence[Undoing], subject: str) -> Undoing:
    """The one to quote: what the fix's subject speaks of, then a guard that is lost, then the largest."""
    named = {word for word in words_in([bare_subject(subject)]) if word.lower() not in STOP_WORDS}

    def rank(undone: Undoing) -> tuple[bool, bool, int]:
        before, after = undone.edit.before, undone.edit.after
        is_named = not named.isdisjoint(plain_words((*gained(before, after), *gained(after, before))))
        return not is_named, not _is_guard(undone.edit) or undone.how is How.RESTORES, -size([undone.past])

    return min(found, key=rank)


def _what(lead: Undoing, fix: str) -> str:
    old, new = quotes_of(lead.edit)
    match lead.how:
        case How.DELETES:
            return f"This deletes {old}, which {fix} {'added' if _is_mostly_new(lead.past) else 'extended'}."
        case How.WEAKENS:
            return f"This weakens {old}, which {fix} wrote."
        case How.CUTS:
            cut = cut_from(lead.edit)
            return (
                f"This drops {cut} from {old}, where {fix} put it."
                if cut and lead.is_exact
                else f"This drops what {fix} added to {old}."
            )
    if old and old != new:
        return f"This goes back to {new}, which {fix} replaced with {old}."
    return f"This brings back {new}, which {fix} {'replaced' if lead.past.after else 'took out'}."
