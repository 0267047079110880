"""Whether what is written about a commit says why, and so is worth a hover."""

import re
from collections.abc import Sequence
from enum import IntEnum

from backstory.history.changes import is_reshaping
from backstory.history.messages import type_of, why_weight, word_starts
from backstory.why.reasons.context import ChangeInContext
from backstory.why.reasons.reason import Reason

_SAYS_WHAT = re.compile(
    r"(?:[\w./ -]{1,25}: )?(?:now |(?:this|the) (?:pr|commit|change|patch|pull request)? ?|it |we |i )?(?:also )?"
    r"(?:add|implement|creat|introduc|support|updat|refactor|rework|rewr[io]t|mov|renam|improv|initial|start|new\b|port"
    r"|convert|simplif|clean|split|extract|reorgani|restructur|inlin|document|merg|bump|work|more\b|some\b|minor|small"
    r"|expos|provid|migrat|switch|replac|us(?:e|ing)|chang|remov|deprecat|drop|delet|ma[kd]e|allow|enabl|tweak|finish)",
    re.IGNORECASE,
)
_AREA = r"(?:\[[^\]]{1,25}\] |[\w./, -]{1,40}: )?"
_ADDS = re.compile(_AREA + r"(?:add|implement|creat|introduc|support|new\b|initial|integrat)", re.IGNORECASE)
_FIXES = re.compile(
    _AREA + r"(?:fix|correct|handl|ensur|do ?n[o']t|reject|ignor|skip|guard|stop|prevent|avoid|work ?around)", re.I
)
_UPKEEP = re.compile(
    _AREA + r"(?:remov|drop|delet|deprecat|replac|convert|switch|migrat|bump|updat|upgrad|adapt|utili[sz]|refin"
    r"|combin|merg|untangl|put\b|shift|pass\b|us(?:e|ing)\b)"
    r"|.*\b(?:simplif|clean(?:ed)? ?up|renames?\b|typ(?:es|ed|ing)\b)",
    re.IGNORECASE,
)
NO_BEHAVIOUR = re.compile(
    r"\b(?:docs|documentation|vendor|pylint|type (?:error|check|annotation|hint)s?|(?:invalid|wrong) types?|i18n"
    r"|translation markers?|for translation|(?:local|temporary|unused) variables?|duplicated? code|duplication)\b",
    re.IGNORECASE,
)
_ISSUE = re.compile(r"^fix(?:e[sd])? (?:issue ?)?#?\d+[ :-]+", re.IGNORECASE)
"""A feature that closes an issue is no fix."""
_ADDRESS = re.compile(r"https?://\S+")
ANY_FAULT = word_starts("issue bug error problem broken logic new some minor small wrong case code")
"""Words that a fix can have without saying what was wrong."""
_IMPORT = re.compile(r"(?:import|from|use|package|require(?:_relative)?)\b|.*= require\(")
_HEAD = re.compile(r"\s*(?:@|(?:export |async |pub |abstract )*(?:def|class|func|fn|function|interface|type)\b)")
_PUZZLING = re.compile(
    r"\b(?:if|elif|unless|while|try|except|catch|rescue)\b|(?<![\w.])(?:[2-9]|\d\d)|\\|([\"'])[^\w\s\"',][^\s\"',]{0,5}\1"
)
"""A guard, a number, an escape or a string of a few signs: what a reader stops at."""
_NARROW, _FOCUSED = 2, 4
"""Source files."""
_TINY, _SMALL, _LARGE = 8, 30, 120
"""Lines written in the file. The more there are, the less the message is about any one of them."""


class _Says(IntEnum):
    NOTHING = 0
    WHAT = 1
    """What was done, in words that the code does not have."""
    WHY = 2
    FAULT = 3
    """What went wrong, or would."""


def is_small(context: ChangeInContext) -> bool:
    """Whether its reason holds for each line that it wrote. That of a rewrite does not."""
    return context.file.size <= _SMALL


def is_telling(context: ChangeInContext, subject: str, reasons: Sequence[Reason]) -> bool:
    """A hover shows the subject and the first reason, so only those count. A broader commit must say more."""
    change, sources = context.change, context.company.sources
    if context.statement and _IMPORT.match(context.statement[0]):
        return False  # It only came along with the code that uses it.
    if reasons and reasons[0].source == "comment":
        return True
    if change.is_sweep or context.company.is_wide:
        return False
    if change.is_revert:
        return bool(reasons) or '"' in subject
    words = word_starts(" ".join([subject, *(reason.text[:300] for reason in reasons[:1])]))
    says = _says(context, subject, reasons[0] if reasons else None, words)
    if change.site is None:
        least = (
            _Says.WHAT if sources <= 1 and not change.introduced else _Says.WHY if sources <= _NARROW else _Says.FAULT
        )
        return says >= least and sources <= _FOCUSED + 1
    head = context.statement[0] if context.statement else ""
    is_puzzling, is_head = bool(_PUZZLING.search(head)), bool(_HEAD.match(head))
    shared = len(words & context.statement_words)
    is_fix = says is _Says.FAULT and (change.is_fix or bool(_FIXES.match(subject)))
    if not (is_puzzling or is_fix or _is_about_plain_line(context, says, shared, is_head)):
        return False
    if is_head and not (change.introduced or context.company.tests or is_puzzling):
        return False  # Its parameters were only changed along with what the commit is about.
    if is_puzzling and shared >= 2 and context.company.tests and says >= _Says.WHY and context.file.size <= 2 * _SMALL:
        return True
    if context.file.size <= _TINY and sources <= _FOCUSED:
        is_for_it = (sources <= 1 and not is_head) or (sources <= _NARROW and is_puzzling)
        return says >= (_Says.WHAT if is_for_it else _Says.WHY)
    if context.file.size <= _SMALL and sources <= _FOCUSED:
        fits = is_puzzling + min(2, shared) + (context.file.size <= 2 * _TINY) - is_head
        is_announced = is_puzzling and sources <= 1 and any(reason.source == "changelog" for reason in reasons[:1])
        return (is_announced and says >= _Says.WHAT) or fits >= {
            _Says.FAULT: 1,
            _Says.WHY: 1 + (context.file.size > 2 * _TINY),
        }.get(says, 4)
    if context.file.size <= _TINY and shared >= 3:
        return says >= _Says.WHY
    return says is _Says.FAULT and shared + is_puzzling - is_head >= 2 + (context.file.size > _LARGE)


def _is_about_plain_line(context: ChangeInContext, says: _Says, shared: int, is_head: bool) -> bool:
    """Most lines of a new feature are there because the feature is, which a reader knows."""
    if context.is_in_new_definition or (is_head and not shared):
        return False
    if says < _Says.WHY:
        return bool(context.company.tests) and context.file.size <= _TINY
    return bool(shared) or context.file.size <= _TINY // 2


def _says(context: ChangeInContext, subject: str, reason: Reason | None, words: set[str]) -> _Says:
    text, whole_subject = _ADDRESS.sub("", reason.text[:300]) if reason else "", context.change.commit.subject
    subject = _ISSUE.sub("", subject) if _ADDS.match(_ISSUE.sub("", subject)) else subject
    kind, weight = type_of(whole_subject)[0], max(why_weight(subject), why_weight(text))
    news = len(words - context.code_words - ANY_FAULT)
    is_feature = kind in ("feat", "feature", "enh") or bool(_ADDS.match(subject))
    is_of_author = reason is not None and reason.source != "changelog"
    explains = is_of_author and len(word_starts(text)) >= 4 and (weight >= 0.5 or not _SAYS_WHAT.match(text))
    names_fault = len(words - ANY_FAULT) >= 4 or any(why_weight(word) for word in words - ANY_FAULT)
    if news < 2 and not (names_fault and (context.change.is_fix or context.company.tests)):
        return _Says.NOTHING
    if NO_BEHAVIOUR.search(subject) and not (context.statement and explains):
        return _Says.NOTHING
    if _FIXES.match(text) and weight:
        return _Says.FAULT
    if is_reshaping(whole_subject):
        return _Says.WHY if explains and weight >= 1 else _Says.NOTHING
    is_fix = kind == "fix" or bool(_FIXES.match(subject))
    if _UPKEEP.match(subject) and not is_fix:
        return _Says.WHY if explains and (weight or 0 < context.file.size <= _TINY) else _Says.NOTHING
    if is_feature:
        is_reason = weight >= 1.25 or (explains and (weight > 0 or not _names_feature(subject, text)))
        return _Says.WHY if is_reason else _Says.WHAT if reason and context.statement else _Says.NOTHING
    if is_fix or weight >= 0.75:
        return _Says.FAULT
    if explains or weight or _FIXES.match(text):
        return _Says.WHY
    return _Says.NOTHING if _SAYS_WHAT.match(subject) and news < 3 else _Says.WHAT


def _names_feature(subject: str, text: str) -> bool:
    """Whether a body goes on describing what the subject added."""
    return len(word_starts(subject) & word_starts(text)) >= 2
