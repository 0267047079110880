"""How much a commit explains about a symbol, and what reason its message gives."""

import math
import re
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from functools import lru_cache

from backstory.code.language import is_test
from backstory.history.changelogs import is_changelog, is_minor_fragment
from backstory.history.commits import Commit
from backstory.history.lineage import Touch
from backstory.history.messages import bare_subject, is_vague, passages, type_of, why_weight
from backstory.system.words import STOP_WORDS

ADVISORY = re.compile(r"\b(?:CVE-\d{4}-\d{4,7}|GHSA(?:-[0-9a-z]{4}){3}|(?:RUSTSEC|PYSEC|GO)-20\d\d-\d{1,5})\b")
_OWN_ADVISORY = re.compile(rf"(?:(?i:fix(?:e[sd])?|addresses|security):? +)?({ADVISORY.pattern})")
_SECURITY = re.compile(
    r"\b(?:security (?:fix|issue|hole|bug|flaw|risk|problem|advisory|reason)s?|vulnerab\w+|xss|redos|ssrf"
    r"|(?:path|directory) traversal|(?:sql|header|command|shell|code|crlf|html) injection|denial[ -]of[ -]service"
    r"|timing attacks?|open redirects?|prototype pollution|(?:request|response) (?:smuggling|splitting)"
    r"|remote code execution|privilege escalation|attackers?|for (?:improved|better) security)\b",
    re.IGNORECASE,
)
_FIX = re.compile(
    r"\b(?:(?:bug|hot)?fix(?!ture)\w*|bug|regression|security|vulnerab\w+|CVE-\d+|crash\w*|leak\w*|race|deadlock"
    r"|work ?around|prevent\w*|avoid\w*)\b|修复",
    re.IGNORECASE,
)
_CLOSES = re.compile(r"\b(?:fix(?:e[sd])?|close[sd]?|resolve[sd]?):? +(?:\S*#|https?://)\S+", re.IGNORECASE)
_REVERT = re.compile(r"^(?:revert|back ?out|roll ?back|undo)\w*\b", re.IGNORECASE)
_CHORE = re.compile(
    r"\b(?:mypy|pyright|pytype|type[ -](?:hint|annotat|check|ignore|error)\w*|pylint|flake8|pyflakes"
    r"|(?:de|go)?lint(?:s|ers?|ing|ed)?|misspel\w+"
    r"|ruff|isort|pyupgrade|pre-commit|pep[ -]?8|bugbear|f-strings?|reformat\w*|code (?:style|format\w*)"
    r"|style (?:fix|check|clean)\w*|whitespace (?:fix|clean)\w*|typos?|eslint|prettier|gofmt|gofumpt|golangci\S*"
    r"|go vet|rustfmt|clippy|checkstyle|spotless|errorprone|javadoc|unused (?:import|variable)s?|dead code)\b"
    r"|\b(?:drop|remove)\w* (?:support for |eol |end-of-life )?py(?:thon)? ?[23]\b"
    r"|^(?:fix |apply )?formatting\W*$|\b(?:with|run|apply|using) black\b|\bblacke(?:d|n\w*)\b"
    r"|\b(?:improved?|add(?:ed)?|more|better) (?:\S+ )?typing(?: (?:of|for|to|in)\b|\W*$)|\btyping (?:impro|fix|clean)",
    re.IGNORECASE,
)
_MAYBE_CHORE = re.compile(
    r"\b(?:typing|annotations?|__future__|flake|black|spelling|xo|error prone|docstrings?|clean(?:ed|ing)?[ -]?ups?"
    r"|cosmetic|nits?|tidy(?: up)?)\b",
    re.IGNORECASE,
)
"""Words that also have a meaning in a program's own field: "the user is typing", "clean up the partial file"."""
_CHORE_TYPES = re.compile(r"style|sty|chore|maint|mnt|docs?|ci|build|bld|tests?|tst|types?|typing|typ|lint|deps")
_BEHAVIOUR_TYPES = re.compile(r"fix|bug|bugfix|hotfix|feat|feature|enh|perf|security|sec")
_RESHAPING = re.compile(
    r"\brefactor|^(?:\S+: )?(?:renam|mov(?:e|ing)|split|simplif|(?:re)?organi|restructur|extract|dedup|streamlin"
    r"|inlin|reorder|rework|rearrang|consolidat|factor out|tidy)",
    re.IGNORECASE,
)
_NARROW = 4
"""The most source files, tests aside, that a commit about one thing usually changes."""
_SWEEP = 600
"""Symbols times files. A commit this broad has a message that is not about any one symbol."""


class Standing(StrEnum):
    """What has become of the code that a commit wrote."""

    STANDS = "stands"
    REPLACED = "replaced"
    REVERTED = "reverted"


@dataclass(frozen=True)
class Site:
    """Where a statement was just after a commit, and where it is now. `path` starts at the repository's top."""

    path: str
    blob: str
    line: int
    end_line: int
    line_today: int


@dataclass(frozen=True)
class CodeChange:
    """A commit as part of the history of one symbol, file or folder."""

    commit: Commit
    introduced: bool
    score: float
    """How much it explains. Only the order matters."""
    is_sweep: bool
    standing: Standing = Standing.STANDS
    site: Site | None = None
    is_inherited: bool = False
    """It is older than the function, and wrote code that the function took over."""

    @property
    def reason(self) -> str:
        return reason_of(self.commit)

    @property
    def is_fix(self) -> bool:
        return _is_fix(self.commit) and not is_housekeeping(self.commit)

    @property
    def is_revert(self) -> bool:
        return _REVERT.match(self.commit.subject) is not None

    def takes_back(self, other: "CodeChange") -> bool:
        """For a revert: whether it names the other commit, by its id or, after a rebase, by its subject."""
        own, theirs = self.commit, other.commit
        is_named = f"commit {theirs.id[:7]}" in own.body or f'"{theirs.subject}"' in own.subject
        return is_named and theirs.date <= own.date

    @property
    def is_telling(self) -> bool:
        """Whether its message is about this code at all. `CommitNotes.is_telling` asks for a reason too."""
        has_something_to_say = bool(self.reason or not is_vague(self.commit.subject))
        return has_something_to_say and not self.is_sweep and not is_housekeeping(self.commit)


def reason_of(commit: Commit) -> str:
    """The passage of the body that best tells why. One step of a squash does so only where the subject is mute."""
    found = passages(commit.subject, commit.body)
    return next((each.text for each in found if not each.is_step or is_vague(commit.subject)), "")


def speaks_of_security(text: str) -> bool:
    return bool(ADVISORY.search(text) or _SECURITY.search(text))


@lru_cache(maxsize=1024)
def is_security_fix(commit: Commit) -> bool:
    """GitHub gives "Merge commit from fork" to the fix that closes a security advisory."""
    is_marked = commit.subject.startswith(("Merge commit from fork", "Merge pull request from GHSA"))
    is_typed = not {"security", "sec"}.isdisjoint(type_of(commit.subject))
    said = " ".join([commit.subject, reason_of(commit), *own_advisories(commit)])
    return is_marked or is_typed or speaks_of_security(said)


def own_advisories(commit: Commit) -> list[str]:
    """Those that begin a paragraph of its body. One that is named in passing may be another project's."""
    return [found[1] for part in commit.body.split("\n\n") if (found := _OWN_ADVISORY.match(part.strip()))]


@lru_cache(maxsize=1024)
def is_housekeeping(commit: Commit) -> bool:
    """Whether it is linting, typing, formatting or the like, which changes tokens and explains no behaviour.

    The subject raises the suspicion. Breadth adds to it; a test, a changelog entry and a stated reason speak against.
    """
    kind, scope = type_of(commit.subject)
    subject = bare_subject(commit.subject)[:300]
    if _CHORE.search(subject) or _CHORE_TYPES.fullmatch(scope if kind == "fix" else kind):
        suspicion = 2.0 + (kind in ("style", "sty", "types", "typing", "lint"))
    elif _MAYBE_CHORE.search(subject):
        others = set(re.findall(r"[^\W\d]\w+", _MAYBE_CHORE.sub("", subject).lower())) - STOP_WORDS
        suspicion = 2.0 if len(others) <= 2 else 0.5 if _is_fix(commit) or why_weight(subject) else 1.0
    else:
        return False
    if _breadth(commit) > _NARROW:
        return suspicion + 0.5 * (_breadth(commit) > 2 * _NARROW) >= 1
    reason = reason_of(commit)
    has_reason = why_weight(reason) > 0 and not _CHORE.search(reason)
    is_typed = bool(_BEHAVIOUR_TYPES.fullmatch(kind))
    return suspicion - 0.5 * is_typed - 0.75 * _has_test(commit) - 1.25 * _has_entry(commit) - 1.25 * has_reason >= 1


def is_reshaping(subject: str) -> bool:
    """Whether it announces a refactoring."""
    return type_of(subject)[0] in ("refactor", "ref") or bool(_RESHAPING.search(bare_subject(subject)))


@lru_cache(maxsize=1024)
def explanatory_weight(commit: Commit) -> float:
    """How much a commit's message and company suggest a deliberate change of behaviour, from -3 to 3."""
    if is_housekeeping(commit):
        return -3.0
    subject, reason = commit.subject, reason_of(commit)
    company = 0.5 * _has_test(commit) + 0.75 * _has_entry(commit)
    weight = (
        1.5 * is_security_fix(commit)
        + 1.0 * _is_fix(commit)
        + 0.25 * bool(reason)
        + 0.4 * why_weight(f"{subject} {reason}")
        + company * (_breadth(commit) <= 2 * _NARROW)
        - 0.6 * math.log2(max(1, _breadth(commit) / 2))
        - 1.5 * is_reshaping(subject)
        - 1.0 * (is_vague(subject) and not reason)
    )
    return max(-3.0, min(3.0, weight))


@lru_cache(maxsize=1024)
def _is_fix(commit: Commit) -> bool:
    return bool(_FIX.search(commit.subject) or _CLOSES.search(commit.body)) or is_security_fix(commit)


def _breadth(commit: Commit) -> int:
    return sum(not is_test(edit.path) for edit in commit.edits[:200])


def _has_test(commit: Commit) -> bool:
    return any(is_test(edit.path) for edit in commit.edits[:200])


def _has_entry(commit: Commit) -> bool:
    return any(is_changelog(path) and not is_minor_fragment(path) for path in commit.paths[:200])


def scored_change(touch: Touch, sketch: int, newest: datetime) -> CodeChange:
    """`sketch` is the symbol's today, and `newest` the date of the repository's last commit."""
    commit, subject = touch.commit, touch.commit.subject
    # What a commit wrote and still stands explains today's code. What was rewritten since does not.
    surviving = (touch.gained & sketch).bit_count() / touch.gained.bit_count() if touch.gained else 0.6
    written = min(1.0, touch.gained.bit_count() / 12) if touch.gained else 0.5
    breadth = max(1, touch.neighbours) * max(1, len(commit.edits) - 1)  # One other file is usually its test.
    score = (
        # A revert that names what it took back tells what was tried. "Undo the last change" does not.
        (2.5 if '"' in subject or commit.body else 1.0) * bool(_REVERT.match(subject))
        + 1.5 * _is_fix(commit)
        + 1.5 * bool(reason_of(commit))
        + 2.0 * is_security_fix(commit)
        + 0.5 * (_has_entry(commit) and _breadth(commit) <= _NARROW)
        + 0.1 * min(len(subject.split()), 8)
        + surviving * (2.0 + 1.5 * written)
        - 0.7 * math.log2(breadth)
        - 0.2 * min(12, (newest - commit.date).days / 365)
        - 1.5 * is_reshaping(subject)
        - 3.0 * (is_vague(subject) and not reason_of(commit))
        - 8.0 * is_housekeeping(commit)
    )
    return CodeChange(commit, touch.gained is None, round(score, 3), is_sweep=breadth > _SWEEP)
