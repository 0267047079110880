"""What the subject is for, and where the project's manual covers it."""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from backstory.agent.evidence import Evidence
from backstory.code.symbols import Symbol, SymbolKind
from backstory.history.changelogs import is_changelog
from backstory.history.messages import sentences
from backstory.learn.citations import at
from backstory.learn.hypotheses import StudyHypothesis, way_in
from backstory.learn.notes import StepFindings, StudyNote, Topic
from backstory.learn.subject import Subject
from backstory.learn.wording import FILE_TAG, gist, introduced, opening, terms
from backstory.search.documents import is_document
from backstory.system.phrases import names

_LONGEST, _TOP_OF_A_PAGE = 200, 2000
_A_TITLE = 3
"""Words."""
_PARAGRAPH = re.compile(r"(?<=\n\n)[A-Za-z][^\n]{40,}(?:\n[^\s=~^#|-][^\n]*)*(?<=[.!])(?=\n\n|\n?\Z)")
_LINK = re.compile(r"\[([^\]]+)\](?:\([^)]*\)|\[[^\]]*\])?|`([^`<]+?)(?: <[^>]*>)?`_+")
_MYST_ROLE = re.compile(r"\{\w+\}`~?([^`<]+?)(?: <[^>]*>)?`")
_OF_A_RELEASE = re.compile(r"announce|release|upgrad|migrat|deprecat|whats-?new|\d\.\d", re.IGNORECASE)
_LISTS_ALL = re.compile(r"(?:^|/)(?:api|reference)(?:\.\w+$|/)")
"""Such a page only repeats the docstrings."""
_HEADING = re.compile(r"^(?:#{1,6} .*|\.\. auto\w+:: .*|::: .*|.+(?=\n[=~^-]{3,}$))", re.MULTILINE)


def read_purpose(subject: Subject) -> StepFindings:
    """One line, since a reader can open the file: the manual's words, its own, or those of its most used part."""
    top = [s for s in subject.api if not s.is_member or s.place == subject.place] or subject.api
    stem = _plain(PurePosixPath(subject.place.path).stem)
    top.sort(key=lambda it: (it.place != subject.place, -_reach(subject, it) * (1 + 2 * (_plain(it.name) == stem))))
    said, cite, is_documented = _said(subject, top)
    page = _page(subject, top)
    text = f"{said} The docs cover it in `{page.path}`." if page and not _LISTS_ALL.search(page.path) else said
    if page and page.text and not subject.place.symbol:
        text, cite = f"The docs introduce it so: “{page.text}”", page
    notes = [StudyNote(Topic.PURPOSE, text.strip(), tuple(dict.fromkeys((cite, page or cite))), 1.0)] if text else []
    largest = sorted(top, key=lambda symbol: len(subject.module(symbol).source(symbol)))[-1:] if len(top) > 2 else []
    guesses = [StudyHypothesis(way_in(it), 0.5, (at(it),), "it is the largest public part") for it in largest]
    unknown = "" if is_documented else f"No {subject.modules[0].language.doc_name} says what it is for."
    return StepFindings(notes, 1.0 if is_documented or page else 0.5, unknown=unknown, hypotheses=guesses)


def _plain(name: str) -> str:
    return name.lower().replace("_", "")


def _said(subject: Subject, top: Sequence[Symbol]) -> tuple[str, Evidence, bool]:
    """With where it is written, and whether a doc says it."""
    own = (subject.place.path, f"{subject.place.path}/__init__.py".removeprefix("./"))
    for module in (module for module in subject.modules if module.path in own and not subject.place.symbol):
        if summary := _summary(module.doc):
            return summary, Evidence("", module.path, line=1), True
    for symbol in top[:1] if subject.place.symbol else top[:2]:
        if summary := _summary(symbol.details.doc):
            said = introduced(symbol.name, summary)
            lead = "A main part is" if said.endswith(f": {summary}") else "A main part:"
            return f"{lead} {said}" if len(top) > 1 and not subject.place.symbol else said, at(symbol), True
    if not top:
        return "", Evidence("", subject.modules[0].path, line=1), False
    if subject.place.symbol:
        return "", at(top[0]), False
    return f"It defines {names(symbol.name for symbol in top)}.", at(top[0]), False


def _summary(doc: str) -> str:
    """A licence, or a file's name as a title, says nothing. A few words get the next paragraph's first sentence."""
    doc = FILE_TAG.sub("", doc)
    summary, following = (opening(sentences(gist(it, 2000))[0], _LONGEST) for it in (doc, doc.partition("\n\n")[2]))
    if 1 < len(summary.split()) <= _A_TITLE and len(following.split()) > _A_TITLE and following != summary:
        summary += f" {following}"
    return "" if len(summary.split()) < 2 or re.match(r"(?i)\W*(?:copyright|spdx|licensed)", summary) else summary


def _reach(subject: Subject, symbol: Symbol) -> float:
    callers, tests = subject.users(symbol)
    size = symbol.definitions[0].last - symbol.line
    return float(2 * len(callers) + 2 * len(subject.subclasses(symbol)) + len(tests) ** 0.5 + size / 40)


def _page(subject: Subject, top: Sequence[Symbol]) -> Evidence | None:
    """The page with most headings that name its parts. One that has the file's name need only mention one."""
    code, stem = subject.project.code, PurePosixPath(subject.place.path).stem.strip("_").replace("_", "-")
    parts = {s.place.leaf for s in top if s.kind is not SymbolKind.CONSTANT and re.search(r"[A-Z_]", s.place.leaf)}
    scores: dict[Evidence, float] = {}
    for path in code.files() if parts else ():
        if not is_document(path) or is_changelog(path) or _OF_A_RELEASE.search(path):
            continue
        text, name = code.text_if_any(path), PurePosixPath(path).stem
        mentioned = parts.intersection(re.findall(r"\w+", text))
        # One plain word, such as `Context`, is in a heading by chance.
        distinct = {part for part in mentioned if not part.istitle() or "_" in part}
        headed = distinct.intersection(re.findall(r"\w+", " ".join(_HEADING.findall(text)))) if distinct else set()
        is_namesake = (name.replace("_", "-") == stem and bool(mentioned)) or name in distinct
        if is_namesake or len(headed) >= max(min(2, len(parts)), len(parts) / 3):
            line, words = _introduction(text, {stem, *mentioned}) if is_namesake else (1, "")
            scores[Evidence(words, path, line=line)] = len(headed) + len(parts) * is_namesake + len(text) / 1e7
    return max(scores, key=scores.__getitem__, default=None)


def _introduction(page: str, names: Iterable[str]) -> tuple[int, str]:
    """The first sentence of a page's first paragraph of prose, with its line, if it speaks of the subject."""
    found = _PARAGRAPH.search(page[:_TOP_OF_A_PAGE])
    said = (
        opening(sentences(gist(_LINK.sub(r"\1\2", _MYST_ROLE.sub(r"`\1`", found[0])), 2000))[0], _LONGEST)
        if found
        else ""
    )
    is_about_it = len(said.split()) >= 10 and not terms(said).keys().isdisjoint(terms(" ".join(names)))
    return (page.count("\n", 0, found.start()) + 1, said) if found and is_about_it else (1, "")
