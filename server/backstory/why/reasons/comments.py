"""A comment that the commit wrote beside the statement, and that is no longer there."""

import re
from collections.abc import Iterator, Sequence

from backstory.code.language import is_source, language_of
from backstory.code.symbols import rebased
from backstory.history.messages import is_substantial, why_weight, word_starts
from backstory.project import Project
from backstory.system.markdown import plain
from backstory.why.reasons.context import ChangeInContext
from backstory.why.reasons.reason import Quotation, Reason

_HASH_COMMENTED = re.compile(r"(?:\.(?:toml|ya?ml|cfg|ini|sh|conf|tf|mk|pyi|pyx)|file|requirements[\w-]*\.txt)$")
_TRAILING = re.compile(r"""\s(?:#|//) ([^"']*(?:'\w[^"']*)*)$""")
_NO_REASON = re.compile(
    r"(?i:todo|fixme|noqa|type:|pylint|pragma|eslint|@|copyright)"
    r"|[\w.\[\]]+ [-+]?= |[\w.]+\(.*\);?$|(?:if|for|def) .*[:{]$"
)
_EXPLAINS = re.compile(r"\b(?:must|needs?|ensures?|requires?|expects?|hack|only|may|can|but|https?)\b", re.IGNORECASE)
_NEAR = 12


def from_comments(project: Project, context: ChangeInContext) -> Iterator[Quotation]:
    site = context.change.site
    if site is None or not (is_source(site.path) or _HASH_COMMENTED.search(site.path)):
        return
    code = project.code.whole
    for line, text in _beside(site.path, context.file.lines, site.line, site.end_line):
        is_new = context.file.lines[line - 1].strip() not in context.file.lines_before
        if not (is_new and is_substantial(text) and (why_weight(text) or _EXPLAINS.search(text))) or _NO_REASON.match(
            text
        ):
            continue
        words = word_starts(text)
        lines = code.text_if_any(context.path).split("\n")
        near = lines[max(0, site.line_today - _NEAR) : site.line_today + min(site.end_line - site.line, _NEAR) + 3]
        beside = _beside(context.path, lines, site.line_today, site.line_today + site.end_line - site.line)
        in_sight = " ".join(text for _, text in (*_comments(context.path, near), *beside))
        if len(words & word_starts(in_sight)) * 4 < len(words):  # Else it is still there, maybe in other words.
            yield Quotation(Reason(text, "comment", *_left_at(project, context, words)), 0.75 + why_weight(text))


def _left_at(project: Project, context: ChangeInContext, words: set[str]) -> tuple[str | None, int | None]:
    for path in dict.fromkeys([context.path, context.change.site.path if context.change.site else context.path]):
        for line, text in _comments(path, project.code.whole.text_if_any(path).split("\n")):
            if len(words & (own := word_starts(text))) >= 0.8 * len(words | own):
                return rebased(path, "", project.git.below_top), line
    return None, None


def _beside(path: str, lines: Sequence[str], first: int, last: int) -> Iterator[tuple[int, str]]:
    """The comments just above a statement, at the end of its first line, and at the start of its block."""
    if not 0 < first <= len(lines):
        return
    is_comment = language_of(path).comment_in
    start, end = first - 1, first
    while start and is_comment(lines[start - 1]) is not None:
        start -= 1
    while end < min(last, len(lines)) and is_comment(lines[end]) is not None:
        end += 1
    yield from _comments(path, lines[start:end], start + 1)


def _comments(path: str, lines: Sequence[str], first: int = 1) -> Iterator[tuple[int, str]]:
    language = language_of(path)
    yield from ((line, plain(text)) for line, text in language.comments_in(lines, first))
    for line, text in enumerate(lines, first):
        if (found := _TRAILING.search(text[:400])) and language.comment_in(text) is None:
            yield line, found[1].strip()
