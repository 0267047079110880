"""One commit at one place in the code: what each source of reasons is asked about."""

import posixpath
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from backstory.code.language import is_extracted
from backstory.code.source import Unparsable, decode_source
from backstory.history.changes import CodeChange
from backstory.history.commits import Commit
from backstory.history.messages import issues_closed, references_in, word_starts
from backstory.system.git import Git
from backstory.system.text import decode
from backstory.why.reasons.company import Company
from backstory.why.reasons.merges import PullRequest

T = TypeVar("T")

_DEFINITION = re.compile(r"\b(?:def|class|func|function|fn|impl|module|public|private|protected|const)\b|\) *\{$")
_KEYWORDS = word_starts(
    "self def class func function return raise throw new none true false null nil const let var else elif try except "
    "catch str int string bool public private static final void import export async await err test tests assert src py"
)
_FOLLOWS_UP = re.compile(r"(?:fix[ -]?up|follow[ -]?up)\b(?!!)", re.IGNORECASE)
_LINES_READ = 25


@dataclass(frozen=True)
class FileInCommit:
    """What a commit did to a file. Its changes there share one. With no `blob`, it has no lines."""

    git: Git
    commit: Commit
    path: str = ""
    blob: str = ""

    @cached_property
    def lines(self) -> list[str]:
        """As the commit left them."""
        return self.lines_of(self.blob)

    @cached_property
    def lines_before(self) -> frozenset[str]:
        """Without their indentation."""
        blobs = next((edit.parent_blobs for edit in self.commit.edits if edit.path == self.path), None)
        if blobs is None:
            blobs = tuple(f"{parent}:{self.path}" for parent in self.commit.parents if self.blob)
        return frozenset(line.strip() for blob in blobs for line in self.lines_of(blob))

    @cached_property
    def heads_before(self) -> frozenset[str]:
        return frozenset(map(_name_in, self.lines_before))

    @cached_property
    def size(self) -> int:
        """How many lines the commit wrote."""
        return sum(line.strip() not in self.lines_before for line in self.lines)

    def lines_of(self, blob: str) -> list[str]:
        if not blob:
            return []
        data = self.git.read(blob) or b""
        try:
            return decode_source(data, self.path).split("\n")
        except Unparsable:
            return [] if is_extracted(self.path) else decode(data, "replace").split("\n")


@dataclass(frozen=True)
class ChangeInContext:
    change: CodeChange
    path: str
    """Where the code is today, from the repository's top."""
    company: Company
    request: PullRequest | None
    file: FileInCommit
    """That of the statement, if the change is a statement's."""

    @cached_property
    def is_follow_up(self) -> bool:
        """Whether it only goes over what an earlier commit did: by its own word, or on lines that its branch wrote."""
        file, commit = self.file, self.change.commit
        if _FOLLOWS_UP.match(commit.subject):
            return True
        if not (self.change.site and self.request) or self.request.merge == commit:
            return False
        removed = file.lines_before - {line.strip() for line in file.lines}
        base = {line.strip() for line in file.lines_of(f"{self.request.merge.parents[0]}:{file.path}")}
        return bool(removed and base) and removed.isdisjoint(base) and file.size <= 2 * len(removed)

    @cached_property
    def statement(self) -> list[str]:
        """Its first lines, as the commit left them."""
        site = self.change.site
        return self.file.lines[site.line - 1 : min(site.end_line, site.line + _LINES_READ)] if site else []

    @cached_property
    def is_in_new_definition(self) -> bool:
        """Whether the commit also wrote the head of the function or class that holds the statement."""
        site = self.change.site
        heads = _heads_around(self.file.lines[: site.line]) if site else []
        return bool(heads) and _name_in(heads[0]) not in self.file.heads_before

    @cached_property
    def statement_words(self) -> set[str]:
        return word_starts(" ".join(self.statement)) - _KEYWORDS

    @cached_property
    def code_words(self) -> set[str]:
        """Those of the statement, of the definitions around it and of its file's name."""
        texts = [posixpath.basename(self.path).partition(".")[0]]
        if site := self.change.site:
            texts += self.statement
            texts += map(_name_in, _heads_around(self.file.lines[: site.line]))
        return word_starts(" ".join(texts)) - _KEYWORDS

    @cached_property
    def subject_words(self) -> set[str]:
        return word_starts(self.change.commit.subject) - _KEYWORDS

    @cached_property
    def own_references(self) -> list[str]:
        """The pull requests and issues that the commit itself names as its own."""
        commit = self.change.commit
        subject = re.sub(r'".*"', "", commit.subject) if self.change.is_revert else commit.subject
        return list(dict.fromkeys([*references_in(subject)[::-1], *issues_closed(commit.body)]))

    @property
    def references(self) -> list[str]:
        return [*self.own_references, *(self.request.references if self.request else ())]

    def closest(self, candidates: Sequence[T], text_of: Callable[[T], str]) -> list[tuple[float, T]]:
        """Each with how well it fits the code and the subject, the best first. A word counts less the more have it."""
        words = [word_starts(text_of(candidate)) for candidate in candidates]
        worth = dict.fromkeys(self.subject_words, 0.6) | dict.fromkeys(self.code_words, 1.0)
        shares = {word: worth[word] / (sum(word in own for own in words) or 1) for word in worth}
        scores = [sum(shares[word] for word in sorted(own & worth.keys())) for own in words]
        return sorted(zip(scores, candidates, strict=True), key=lambda pair: -pair[0])


def _name_in(head: str) -> str:
    """A definition's head without its receiver and its parameters."""
    return (head.partition(")")[2] if head.startswith("func (") else head).partition("(")[0]


def _heads_around(lines: Sequence[str]) -> list[str]:
    """The heads of the definitions that are indented less than the last line, the innermost first."""
    found = []
    depth = len(lines[-1]) - len(lines[-1].lstrip()) if lines else 0
    for line in reversed(lines):
        if not depth:
            break
        words = line.lstrip()
        if words[:1].isalpha() and (indent := len(line) - len(words)) < depth:
            depth = indent
            found += [words.strip()] if _DEFINITION.search(words) else []
    return found
