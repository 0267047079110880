"""The changelog entry of a change: the one that it or its merge wrote, or else the one that has its number."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache

from backstory.code.symbols import rebased
from backstory.history.changelogs import Entry, covers, entries_of, is_changelog, is_minor_fragment
from backstory.history.changes import ADVISORY, is_reshaping, own_advisories
from backstory.history.messages import is_substantial, is_vague, why_weight, word_starts
from backstory.project import Project
from backstory.why.reasons.context import ChangeInContext
from backstory.why.reasons.reason import Quotation, Reason

_FOCUSED = 4
"""Up to so many source files, a lone entry is about them all."""
_RELEASE = re.compile(
    r"\b(?:version bump|bump\w* (?:the )?version|prepare\w* (?:for )?(?:the )?release)|^v?\d+\.\d", re.I
)
"""Such a commit writes the entries for what others did."""
_A_CHANGE = re.compile(r"(?:Fixed|Added|Removed|Changed|Improved) ")
_NEXT_CHANGE = re.compile(rf"(?<=\.) (?={_A_CHANGE.pattern})")


class _Changelog:
    """One file as it is today. It is parsed when something is first looked for that its text holds."""

    def __init__(self, path: str, text: str) -> None:
        self._path, self._text = path, text

    @cached_property
    def _entries(self) -> list[Entry]:
        return entries_of(self._path, self._text)

    def numbered(self, reference: str) -> list[Entry]:
        digits = reference.lstrip("#!")
        if digits not in self._text and digits not in self._path:
            return []
        is_named = digits in self._path
        holding = (entry for entry in self._entries if is_named or digits in entry.written or digits in entry.heading)
        whole = re.compile(rf"(?<![\d.]){re.escape(digits)}(?!\d)")
        likely = (entry for entry in holding if whole.search(f"{entry.path} {entry.heading} {entry.written}"))
        return [entry for entry in likely if reference in entry.references]

    def holding(self, *words: str) -> list[Entry]:
        if not all(word in self._text for word in words):
            return []
        found = self._entries
        for word in words:
            found = [entry for entry in found if word in entry.written]
        return found


_changelog = lru_cache(maxsize=1000)(_Changelog)


class Changelogs:
    """Those that cover one file, whose path starts at the repository's top."""

    def __init__(self, project: Project, path: str) -> None:
        self._project, self._path = project, path

    @cached_property
    def _today(self) -> list[_Changelog]:
        code = self._project.code.whole
        paths = (path for path in code.files() if is_changelog(path) and self._counts(path))
        return [_changelog(path, code.text_if_any(path)) for path in paths]

    def _counts(self, changelog: str) -> bool:
        return covers(changelog, self._path) and not self._project.code.excludes(self._from_root(changelog))

    def _from_root(self, path: str) -> str:
        return rebased(path, "", self._project.git.below_top)

    def quotations(self, context: ChangeInContext) -> Iterator[Quotation]:
        written = self._written(context)
        today = self._as_it_is_today(written) if written else self._numbered(context)
        entry, commit = today or written, context.change.commit
        is_borrowed = written not in context.company.entries
        if entry and entry.text and not (is_borrowed and not is_vague(commit.subject) and context.is_follow_up):
            place = (self._from_root(today.path), today.line) if today else (None, None)
            is_marked = re.search(r"\.security\b", entry.path) or re.match(r"(?i)\W*security", entry.heading)
            is_own = not is_borrowed or set(entry.references) & set(context.own_references)
            yield Quotation(
                Reason(_own_part(context, entry.text) if is_borrowed else entry.text, "changelog", *place),
                (1.5 if is_own else 1.0) + why_weight(entry.text[:240]) - 1.0 * is_minor_fragment(entry.path),
                advisories=[id for each in (written, today) if each for id in _advisories(each)],
                is_security=bool(is_marked),
                references=entry.references,
            )

    def _written(self, context: ChangeInContext) -> Entry | None:
        own = [entry for entry in context.company.entries if self._counts(entry.path)]
        if own or not context.request:
            is_release = _RELEASE.search(context.change.commit.subject) is not None
            return _chosen(context, own, is_about_all=context.company.sources <= _FOCUSED and not is_release)
        company = context.request.company
        entries = [entry for entry in company.entries if self._counts(entry.path)]
        commit = context.change.commit
        # A branch may do several things, and tell the changelog of only one.
        known = context.code_words | word_starts(f"{commit.subject} {commit.body} {context.request.title}")
        fits = (why_weight(entry.text) or len(known & word_starts(entry.text)) > 1 for entry in entries)
        is_related = is_vague(commit.subject) or any(fits)
        is_about_all = company.sources <= _FOCUSED and is_related and not is_reshaping(commit.subject)
        return _chosen(context, entries, is_about_all)

    def _numbered(self, context: ChangeInContext) -> Entry | None:
        """A number may be another tracker's, so the entry must also share a word with the commit or the code."""
        commit, request = context.change.commit, context.request
        names = (commit.id[:7], *ADVISORY.findall(commit.subject), *own_advisories(commit))
        found = [entry for name in names for file in self._today for entry in file.holding(name)]
        found += [entry for number in context.references for file in self._today for entry in file.numbered(number)]
        known = context.code_words | word_starts(f"{commit.subject} {commit.body} {request.title if request else ''}")
        fitting = [entry for entry in found if is_vague(commit.subject) or known & word_starts(entry.text)]
        return _chosen(context, fitting, is_about_all=True)

    def _as_it_is_today(self, written: Entry) -> Entry | None:
        """A release gathers fragments into the changelog, and editors reword entries and wrap them anew."""
        words = word_starts(written.text)
        longest = sorted(set(re.findall(r"[^\W\d]{4,}", written.text)), key=lambda word: (-len(word), word))[:3]
        numbered = [entry for number in written.references for file in self._today for entry in file.numbered(number)]
        alike = [entry for file in self._today for entry in file.holding(*longest)] if longest else []

        def likeness(entry: Entry) -> float:
            own = word_starts(entry.text)
            return len(own & words) / (len(own | words) or 1) + 0.35 * (entry in numbered)

        best = max((it for it in (*numbered, *alike[:50]) if not _is_another(written, it)), key=likeness, default=None)
        return best if best and likeness(best) >= 0.7 else None


def _advisories(entry: Entry) -> list[str]:
    around = f"{entry.written} {entry.heading}"
    return ADVISORY.findall(re.sub(r"[:{](cve|ghsa)[:}]`", lambda role: f" {role[1].upper()}-", around))


def _is_another(written: Entry, today: Entry) -> bool:
    """Two fixes of one fault are worded alike. Their advisories or their numbers tell them apart."""

    def differ(one: Sequence[str], other: Sequence[str]) -> bool:
        return bool(one and other) and set(one).isdisjoint(other)

    is_reworded = word_starts(written.text) != word_starts(today.text)
    return differ(_advisories(written), _advisories(today)) or (
        is_reworded and differ(written.references, today.references)
    )


def _own_part(context: ChangeInContext, text: str) -> str:
    """One item may list several changes, a sentence each. A commit that did not write it gets the closest."""
    changes = _NEXT_CHANGE.split(text)
    return context.closest(changes, str)[0][1] if _A_CHANGE.match(text) else text


def _chosen(context: ChangeInContext, entries: Sequence[Entry], is_about_all: bool) -> Entry | None:
    """The one that is about this code. Where the words do not tell, none."""
    distinct = list({entry.text: entry for entry in reversed(entries) if is_substantial(entry.text, 3)}.values())[::-1]
    distinct = [entry for entry in distinct if not is_minor_fragment(entry.path)] or distinct
    if own := [entry for entry in distinct if set(entry.references) & set(context.own_references)]:
        distinct = own
    ranked = context.closest(distinct, lambda entry: entry.text)
    if len(ranked) == 1:
        return ranked[0][1] if is_about_all or ranked[0][0] >= 1 else None
    return ranked[0][1] if ranked and ranked[0][0] - ranked[1][0] >= 0.6 else None
