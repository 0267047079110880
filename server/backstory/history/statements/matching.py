"""Finding what a statement was before a commit, and which of its tokens the commit wrote."""

import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import Indel, LCSseq

from backstory.code.statements import END, Statement, words_in
from backstory.history.statements.versions import FileVersion, LineMap
from backstory.system.words import prose, spoken

_IN_PLACE, _NEARBY, _ANYWHERE = 0.4, 0.6, 0.8
"""How alike two statements must be: in the same spot, in the same function or among the same lines, and elsewhere."""
_DISTINCTIVE_WORDS = 6
"""A statement with fewer is followed to another place only together with the lines around it."""
_LONG = 30
"""Statements of so many tokens are seldom alike by chance."""
_CONTEXT_LINES = 4
_COMPARED = 8
_NO_WORDS = frozenset((END, ".", "(", ")", "[", "]", "self", "this"))
_COMMENT_MARKS = ("#", "//", "/*", "* ")
_NOT_CODE = re.compile(r'(?m)(?:#|//|^\s*\*).*|"[^"\n]*"')
_NAME = re.compile(r"[^\W\d]\w*")
_USED = re.compile(r"(?<![\w.])\w+")
_DECLARED = re.compile(r"\b(?:def|class|func|function|fn|as|for|catch ?\(\w*) +(?=(\w+))")
_ASSIGNED = re.compile(r"\b\w++(?=(?:, *\w+)*(?::[^=\n]+)? +:?= )")
_TARGETS_WITHIN = 300
"""Characters of a line. Looking for assignments through a long table would take quadratic time."""


class Alphabet:
    """Gives each word a letter, since strings are compared many times faster than lists."""

    def __init__(self) -> None:
        self._letters: dict[str, str] = {}
        self._of_token: dict[str, str] = {}

    def spell(self, words: Iterable[str]) -> str:
        letters = self._letters
        return "".join([letters.get(word) or self._add(word) for word in words])

    def words(self, tokens: Iterable[str]) -> str:
        """A name counts by its parts, so that `user` is like `get_user`."""
        known = self._of_token
        return "".join([known[token] if token in known else self._parts(token) for token in tokens])

    def _add(self, word: str) -> str:
        return self._letters.setdefault(word, chr(0x10000 + len(self._letters) % 0x100000))

    def _parts(self, token: str) -> str:
        word = token.removeprefix('"')
        is_mute = token in _NO_WORDS or (token != word and not word.isalnum() and len(word) == 1)
        parts = [] if is_mute else spoken(word).split() or [token]
        return self._of_token.setdefault(token, self.spell(parts))


class _Words(NamedTuple):
    """Of a statement, each as one letter."""

    whole: str
    head: str
    first_branch: str


@dataclass(frozen=True)
class Match:
    old: Statement
    score: float


@dataclass(frozen=True)
class TokenDiff:
    kept: dict[int, int]
    """From a token's new position to its old one. A renamed variable is kept."""
    cut_at: list[int]
    """The new positions in front of which tokens were deleted, with none put in their place."""
    is_change: bool


class Comparison:
    """A file after a commit, beside a file before it: its own old version, or another that lost code."""

    def __init__(
        self, new: FileVersion, old: FileVersion, alphabet: Alphabet, lost: Sequence[int] | None = None
    ) -> None:
        """`lost` are the lines that another file lost. Without them, `old` is an earlier version of the same file."""
        self.new, self.old = new, old
        self.lines = LineMap(new.stripped, old.stripped) if lost is None else None
        self._lost = lost
        self._alphabet = alphabet
        self._words: dict[Statement, _Words] = {}
        self._contexts: dict[Statement, tuple[str, str, str]] = {}

    @cached_property
    def _candidates(self) -> list[Statement]:
        return self.old.statements.on(self.lines.changed(old=True) if self.lines else self._lost or ())

    @cached_property
    def _rivals(self) -> list[Statement]:
        return self.new.statements.on(self.lines.changed(old=False)) if self.lines else []

    @cached_property
    def _equal(self) -> dict[Statement, Statement]:
        """The statements with the same tokens in the same order, which settles a reformatted file at once."""
        pairs = {}
        new, old = ([hash(it.tokens) for it in side] for side in (self._rivals, self._candidates))
        for at, was, size in _equal_runs(new, old):
            for rival, candidate in zip(self._rivals[at : at + size], self._candidates[was : was + size], strict=True):
                if rival.scope == candidate.scope or size >= _CONTEXT_LINES:
                    pairs[rival] = candidate
        return pairs

    @cached_property
    def _free(self) -> list[Statement]:
        taken = set(self._equal.values())
        return [it for it in self._candidates if it not in taken]

    def counterpart(self, statement: Statement) -> Statement | None:
        """The old statement, whether or not this one was touched."""
        if self.lines and (was := self.lines.untouched(statement.lines[0], statement.lines[-1])):
            there = self.old.statements.on([was])
            if same := next((it for it in there if (it.lines[0], it.tokens) == (was, statement.tokens)), None):
                return same
        if found := self.match(statement):
            return found.old
        # A block may differ only in a last branch, which lies too far from the rest to mark it as changed.
        was = self.lines.untouched(statement.line, statement.line) if self.lines and statement.block else None
        there = self.old.statements.on([was]) if was else []
        return next((it for it in there if (it.line, it.block) == (was, statement.block)), None)

    def match(self, statement: Statement) -> Match | None:
        """The old statement that became this one. None if it is new, as far as this file shows."""
        if equal := self._equal.get(statement):
            return Match(equal, 2)
        matches = (self._scored(statement, old) for old in self._nearest(statement, self._free))
        for found in sorted(filter(None, matches), key=lambda match: -match.score):
            if not self._has_better_heir(found, statement):
                return found
        return None

    def _has_better_heir(self, found: Match, statement: Statement) -> bool:
        """A new statement beside one that was edited is often like it. Code that was copied to two places has two."""
        others = [it for it in self._rivals if it is not statement and it not in self._equal]
        if statement.block and self._spelled(statement).head in self._spelled(found.old).head:
            # The block around it may have taken the rest of a condition that was split.
            others = [it for it in others if not it.line <= statement.line <= it.end_line]
        scores = (self._scored(other, found.old) for other in self._nearest(found.old, others))
        return any(other and other.score > found.score + 0.02 for other in scores)

    def _nearest(self, statement: Statement, others: Sequence[Statement]) -> list[Statement]:
        alike = [it for it in others if it.block == statement.block]
        if len(alike) <= 2 * _COMPARED:
            return alike
        found: dict[Statement, None] = {}
        for group in ([it for it in alike if it.scope == statement.scope], alike):
            for part in (0, 1) if statement.block else (0,):
                words = [self._spelled(it)[part] for it in group]
                wanted = self._spelled(statement)[part]
                best = process.extract(wanted, words, scorer=Indel.normalized_similarity, limit=_COMPARED)
                found |= dict.fromkeys(group[at] for _, _, at in best)
        return list(found)

    def _scored(self, new: Statement, old: Statement) -> Match | None:
        likeness = self._likeness(new, old)
        if likeness < _IN_PLACE:
            return None
        context = self._context_likeness(new, old)
        first, last = self.lines.gap_of(new.line) if self.lines else (0, -1)
        is_same_scope = self._is_same_scope(new.scope, old.scope)
        is_in_place = first <= old.line <= last and (is_same_scope or context >= 0.5)
        if is_in_place and context >= 0.5:
            needed = _IN_PLACE
        elif is_in_place or (is_same_scope and new.scope) or context >= 0.6:
            needed = _NEARBY if len(new.tokens) < _LONG else _NEARBY - 0.1
        elif min(len(set(self._spelled(it).whole)) for it in (new, old)) >= _DISTINCTIVE_WORDS:
            needed = _ANYWHERE
        else:
            return None
        score = likeness + 0.3 * context + 0.15 * is_same_scope + 0.1 * is_in_place
        return Match(old, score) if likeness >= needed else None

    def _is_same_scope(self, name: str, old_name: str) -> bool:
        """A function that went, and one with a like name that came, are taken for the same."""
        if name == old_name:
            return bool(name or self.lines)
        is_alike = Indel.normalized_similarity(self._alphabet.words([name]), self._alphabet.words([old_name])) >= 0.5
        return is_alike and name not in self.old.text and old_name not in self.new.text

    def _likeness(self, new: Statement, old: Statement) -> float:
        """A block is the same if its head is, or what it holds, or if it has only grown or shrunk."""
        now, then = self._spelled(new), self._spelled(old)
        whole = Indel.normalized_similarity(now.whole, then.whole)
        if not new.block:
            return whole
        heads = Indel.normalized_similarity(now.head, then.head) if now.head or then.head else whole
        bodies = Indel.normalized_similarity(now.first_branch, then.first_branch)
        if max(heads, bodies) < _IN_PLACE and ("else" in new.tokens or "else" in old.tokens):
            return max(heads, bodies)  # All that they share is in an `else`, which is another block's.
        shorter = min(len(now.whole), len(then.whole))
        contained = LCSseq.similarity(now.whole, then.whole) / shorter if shorter >= _CONTEXT_LINES else 0
        return max(0.9 * whole + 0.1 * heads, 0.35 * whole + 0.65 * heads, 0.5 * bodies, 0.5 * contained)

    def _spelled(self, statement: Statement) -> _Words:
        if statement not in self._words:
            tokens, own = statement.tokens, set(statement.own)
            end = next((at for at in statement.own if tokens[at] == "else"), len(tokens))
            head = (tokens[at] for at in statement.own[1:] if at < end)  # Its keyword is the same anyway.
            branch = (token for at, token in enumerate(tokens[:end]) if at not in own)
            parts = (tokens, head, branch) if statement.block else (tokens, (), ())
            self._words[statement] = _Words(*map(self._alphabet.words, parts))
        return self._words[statement]

    def _context_likeness(self, new: Statement, old: Statement) -> float:
        """How alike the lines around them are. Extracted code may have kept its neighbours on one side only."""
        (around, *sides), (old_around, *old_sides) = self._context(new, self.new), self._context(old, self.old)
        near = [pair for pair in zip(sides, old_sides, strict=True) if len(set(pair[0])) >= _DISTINCTIVE_WORDS]
        one_side = max((Indel.normalized_similarity(*pair) for pair in near), default=0.0)
        return max(Indel.normalized_similarity(around, old_around), 0.8 * one_side)

    def _context(self, statement: Statement, version: FileVersion) -> tuple[str, str, str]:
        """The words of the lines of code around it, of the two before it, and of the two after it."""
        if statement not in self._contexts:
            start, end = statement.line - 1, statement.lines[-1]
            before, after = (
                [line for line in lines if len(line) > 2 and not line.startswith(_COMMENT_MARKS)]
                for lines in (version.stripped[max(0, start - 10) : start], version.stripped[end : end + 10])
            )
            parts = [*before[-_CONTEXT_LINES:], *after[:_CONTEXT_LINES]], before[-2:], after[:2]
            around, above, below = (self._alphabet.spell(prose(" ".join(it)[:1000]).split()) for it in parts)
            self._contexts[statement] = around, above, below
        return self._contexts[statement]

    def diff(self, new: Statement, old: Statement, positions: Sequence[int] | None = None) -> TokenDiff:
        """With `positions`, of only those tokens of the new one, and only the old one's own."""
        if new.tokens == old.tokens and positions is None:
            return TokenDiff({at: at for at in range(len(new.tokens))}, [], is_change=False)
        ours = positions or range(len(new.tokens))
        theirs = old.own if positions else range(len(old.tokens))
        now, then = [new.tokens[at] for at in ours], [old.tokens[at] for at in theirs]
        kept: dict[int, int] = {}
        cuts, is_change, at, was = [], False, 0, 0
        for next_at, next_was, size in _equal_runs(self._alphabet.spell(now), self._alphabet.spell(then)):
            pairs = list(zip(range(at, next_at), range(was, next_was), strict=False))
            pairs = [(a, b) for a, b in pairs if _NAME.fullmatch(now[a]) and _NAME.fullmatch(then[b])]
            renamed = [(a, b) for a, b in pairs if self._is_renamed(now[a], then[b], new, old)]
            is_change |= not len(renamed) == next_at - at == next_was - was
            # A variable that comes or goes in the place of another name only carries the same value there.
            renamed += [(a, b) for a, b in pairs if self._is_other_variable(now[a], then[b], new, old)]
            if at == next_at and was < next_was:
                cuts.append(ours[min(at, len(ours) - 1)])
            same = zip(range(next_at, next_at + size), range(next_was, next_was + size), strict=True)
            kept |= {ours[a]: theirs[b] for a, b in (*renamed, *same)}
            at, was = next_at + size, next_was + size
        return TokenDiff(kept, cuts, is_change)

    def _is_renamed(self, name: str, old_name: str, new: Statement, old: Statement) -> bool:
        """Whether a name that the code itself gives was changed wherever it stood."""
        now, then = _scope(self.new, new), _scope(self.old, old)
        if _gives(now, name, as_parameter=True) and _gives(then, old_name, as_parameter=True):
            return not (_uses(then, name) or _uses(now, old_name))
        is_defined = _gives(self.new.lines, name) and _gives(self.old.lines, old_name)
        return is_defined and not (_gives(self.old.lines, name) or _gives(self.new.lines, old_name))

    def _is_other_variable(self, name: str, old_name: str, new: Statement, old: Statement) -> bool:
        """Not so where both were there before and still are, as when a fix takes the right one of two."""
        now, then = _scope(self.new, new), _scope(self.old, old)
        has_gone = _gives(then, old_name, as_parameter=True) and not _uses(now, old_name)
        return _gives(now, name, as_parameter=True) and (has_gone or not _uses(then, name))

    def holder_of(self, new: Statement, positions: Sequence[int]) -> Statement | None:
        """The old statement that held one line of a new one, as when a condition is given a name."""
        tokens = [new.tokens[at] for at in positions]
        words = self._alphabet.words(tokens[2:] if tokens[1:2] in (["="], [":="]) else tokens)
        if len(set(words)) < _CONTEXT_LINES:
            return None
        is_distinctive = len(set(words)) >= _DISTINCTIVE_WORDS
        best, most = None, _ANYWHERE * len(words) - 0.01
        for old, own in self._dissolved:
            if (is_distinctive or old.scope == new.scope) and (shared := LCSseq.similarity(words, own)) > most:
                best, most = old, shared
        # Where the holder lives on with these very words, the line is a new one that was modelled on it.
        others = (it for it in self._rivals if best and it is not new and it.block == best.block)
        is_copy = any(
            LCSseq.similarity(words, self._own_words(it)) >= 0.75 * most and self._is_heir(it, best) for it in others
        )
        return None if is_copy else best

    def _is_heir(self, statement: Statement, old: Statement | None) -> bool:
        return (found := self.match(statement)) is not None and found.old is old

    def _own_words(self, statement: Statement) -> str:
        return self._alphabet.words(statement.tokens[at] for at in statement.own)

    @cached_property
    def _dissolved(self) -> list[tuple[Statement, str]]:
        """The old statements whose own tokens stand nowhere in the new file as they were, with their words."""
        standing = {tuple(it.tokens[at] for at in it.own) for it in self._rivals}
        owns = ((old, tuple(old.tokens[at] for at in old.own)) for old in self._free)
        return [(old, self._alphabet.words(own)) for old, own in owns if own not in standing and len(own) < 200]


def aligned(new: Sequence[str], old: Sequence[str], alphabet: Alphabet) -> dict[int, int]:
    """From the position of each token that two sequences share, to its position in the second."""
    runs = _equal_runs(alphabet.spell(new), alphabet.spell(old))
    return {at + offset: was + offset for at, was, size in runs for offset in range(size)}


def _equal_runs(new: Sequence[Hashable], old: Sequence[Hashable]) -> Iterator[tuple[int, int, int]]:
    """The last is empty, and marks the ends."""
    for run in Indel.editops(new, old).as_matching_blocks():
        yield run.a, run.b, run.size


def _scope(version: FileVersion, statement: Statement) -> list[str]:
    return version.lines[statement.scope_lines[0] - 1 : statement.scope_lines[1]]


def _uses(lines: Sequence[str], name: str) -> bool:
    return any(name in _USED.findall(_NOT_CODE.sub("", line)) for line in lines if name in line)


def _gives(lines: Sequence[str], name: str, *, as_parameter: bool = False) -> bool:
    """Whether code defines or assigns a name. Parameters are looked for in its first lines."""
    parameters = "\n".join(lines).partition(")")[0].partition("(")[2] if as_parameter else ""
    return name in words_in([parameters]) or any(
        name in _given(line[:_TARGETS_WITHIN]) for line in lines if name in line
    )


@lru_cache(5000)
def _given(line: str) -> tuple[str, ...]:
    return *_DECLARED.findall(line), *_ASSIGNED.findall(line)
