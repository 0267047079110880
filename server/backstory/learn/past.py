"""Why the subject is as it is: reasons, reverts, recurring themes, and what changes together."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations

from backstory.code.files import is_test
from backstory.code.symbols import Kind, Place, Symbol
from backstory.history.changes import Change, reason_of
from backstory.history.commits import Commit
from backstory.inquiry.evidence import Evidence
from backstory.learn.notes import Gap, Note, Reading, Topic, at, finding
from backstory.learn.subject import Subject
from backstory.learn.wording import count, sentence, terms
from backstory.system.markdown import shorten

_SWEEPING_COMMIT = 12
"""A commit of more files than this says nothing about which belong together."""
_IN_A_HOVER = 3
_NO_THEME = terms(
    """add allow change fix make new remove set update better improve return value none true false default error test
    type name call check pass class function method option object import raise else try except args kwargs str int
    list dict python deprecate refactor move rename param parameter argument issue bug first case message"""
).keys()

Changes = dict[Symbol, list[Change]]


def read_history(subject: Subject) -> Reading:
    changes: Changes = {}
    for module in subject.modules:
        for name, found in subject.sources.history.of_file(module.path, subject.job).items():
            if name and module.symbols[name].kind is not Kind.CLASS:
                changes[module.symbols[name]] = _telling(found)
    changes = dict(sorted(changes.items(), key=lambda pair: pair[0].place))
    own = {symbol: found for symbol, found in changes.items() if subject.place.contains(symbol.place) and found}
    if not own:
        return Reading([], 0.0, unknown="No commit says why it is as it is: there is no telling history.")
    notes = [
        note
        for symbol, found in own.items()
        for note in (*_themes(subject, symbol, found), *_undone(subject, symbol, found))
    ]
    notes += [*_reasons(own), *_twins(subject, changes), *_companions(subject)]
    heat = {symbol: sum(1 + c.is_fix for c in found if not c.introduced) for symbol, found in own.items()}
    hot = [symbol for symbol in sorted(own, key=lambda symbol: -heat[symbol]) if heat[symbol] >= 2]
    reverts = {c.commit.id: (symbol, c) for symbol, found in own.items() for c in found if c.is_revert}
    opens = [history_gap(subject, symbol) for symbol in hot[:2]]
    opens[1:1] = [_revert_gap(subject, symbol, change) for symbol, change in list(reverts.values())[:1]]
    explained = sum(1.0 if any(c.reason or c.is_fix for c in found) else 0.7 for found in own.values())
    return Reading(notes, explained / len(own), opens)


def _telling(changes: Sequence[Change]) -> list[Change]:
    """A fix picked onto two branches counts once."""
    once: dict[str, Change] = {}
    for change in changes:
        if change.is_telling:
            once.setdefault(change.commit.subject.lower(), change)
    return list(once.values())


def _cited(symbol: Symbol, commit: Commit, line: int = 0) -> Evidence:
    return Evidence(commit.subject, symbol.place.path, symbol.name, line or symbol.line, commit.id)


def _quoted(commit: Commit, limit: int = 90) -> str:
    return f"“{shorten(commit.subject, limit).rstrip('.')}”"


def told(symbol: Symbol, change: Change, topic: Topic, worth: float) -> Note:
    commit = change.commit
    text = f"`{symbol.name}`, {commit.day}: {_quoted(commit, 120)}. {sentence(shorten(change.reason, 320))}"
    return Note(topic, text.strip(), (_cited(symbol, commit),), worth)


def _explains(reason: str) -> bool:
    """Not a few words, and not pasted output."""
    return len(terms(reason)) >= 6 and "```" not in reason


def _reasons(own: Changes) -> Iterator[Note]:
    pairs = sorted(((s, c) for s, found in own.items() for c in found), key=lambda pair: -pair[1].score)
    best = {change.commit.id: (symbol, change) for symbol, change in reversed(pairs)}
    ranked = sorted(best.values(), key=lambda pair: (not pair[1].reason, -pair[1].score, pair[1].commit.id))
    chosen = [pair for pair in ranked if _explains(pair[1].reason) and pair[1].score > 0] or ranked[:3]
    for rank, (symbol, change) in enumerate(chosen[:5]):
        yield told(symbol, change, Topic.HISTORY, (0.78 if change.reason else 0.5) - 0.08 * rank)


def _themes(subject: Subject, symbol: Symbol, changes: Sequence[Change]) -> Iterator[Note]:
    """A word that commit after commit names, and that the function still holds, marks what is hard to get right."""
    own_name = terms(str(symbol.place)).keys()
    lines = [(number, terms(text)) for number, text in subject.lines(symbol)]
    by_term: dict[str, list[Change]] = defaultdict(list)
    for change in changes:
        if not change.introduced and len(change.commit.paths) <= _SWEEPING_COMMIT:
            for term in terms(change.commit.subject).keys() - own_name - _NO_THEME:
                by_term[term].append(change)
    # A word on many of its lines is what the function is about, not one concern in it.
    spread = {term: [number for number, words in lines if term in words] for term in by_term}
    themes = [t for t, found in by_term.items() if len(found) >= 3 and 0 < len(spread[t]) <= max(3, len(lines) / 8)]
    # Nor is one that runs through the whole file.
    peers = (s for s in subject.module(symbol).symbols.values() if themes and s.kind is Kind.FUNCTION)
    others = [terms(" ".join(text for _, text in subject.lines(peer))) for peer in peers]
    themes = [t for t in themes if sum(t in words for words in others) <= max(2, len(others) / 12)]
    if not themes or symbol.kind is not Kind.FUNCTION:
        return
    term = min(themes, key=lambda term: (-len(by_term[term]), -len(term), term))
    found = sorted(by_term[term], key=lambda change: (change.commit.date, change.commit.id), reverse=True)
    word = next(words[term] for _, words in lines if term in words)
    first, last = found[-1].commit.date.year, found[0].commit.date.year
    title = f"“{word}” took repeated work in `{symbol.name}`: {len(found)} commits"
    title += f" from {first} to {last}" if first != last else f" in {last}"
    unseen = [change for change in found if change not in changes[:_IN_A_HOVER]]
    body = f"Check a change against {' and '.join(_quoted(c.commit, 80) for c in (unseen or found)[:2])}."
    listed = "\n".join(f"- {c.commit.short} {c.commit.day} {c.commit.subject}" for c in found)
    kept = finding(
        f"rework of {symbol.name} in {symbol.place.path}", "lesson", title, f"{body}\n\n{listed}", [symbol.place], 0.7
    )
    cites = tuple(_cited(symbol, change.commit, spread[term][0]) for change in found[:5])
    yield Note(Topic.HISTORY, f"{title}. {body}", cites, min(0.9, 0.7 + 0.03 * len(found)), kept if unseen else None)


def _reverted(subject: Subject, revert: Commit) -> Commit | None:
    named = re.search(r"reverts commit ([0-9a-f]{7,})", revert.body)
    commits = subject.sources.history.commits(subject.job)
    return next((commit for commit in commits if commit.id.startswith(named[1])), None) if named else None


def _undone(subject: Subject, symbol: Symbol, changes: Sequence[Change]) -> Iterator[Note]:
    """A hover shows a revert, but not what the change had been for. Only the last one counts: it may be back since."""
    latest = max(changes, key=lambda change: change.commit.date)
    tried = _reverted(subject, latest.commit) if latest.is_revert else None
    if tried and latest.reason and reason_of(tried):
        title = f"Tried and taken back: {_quoted(tried)}"
        body = f"The aim was “{shorten(reason_of(tried), 80)}”, but: {sentence(shorten(latest.reason, 200))}"
        kept = finding(f"revert {tried.short} of {symbol.name}", "lesson", title, body, [symbol.place], 0.9)
        yield Note(
            Topic.HISTORY, f"{title}. {body}", (_cited(symbol, latest.commit), _cited(symbol, tried)), 0.85, kept
        )


def _revert_gap(subject: Subject, symbol: Symbol, revert: Change) -> Gap:
    def read() -> Reading:
        tried = _reverted(subject, revert.commit)
        if tried is None:
            unknown = f"Commit {revert.commit.short} does not name the change that it took back."
            return Reading([told(symbol, revert, Topic.HISTORY, 0.5)], 0.5, unknown=unknown)
        days = count((revert.commit.date - tried.date).days, "day")
        text = f"In `{symbol.name}`, {_quoted(tried)} was taken back after {days}. {shorten(revert.reason, 240)}"
        note = Note(Topic.HISTORY, text.strip(), (_cited(symbol, tried), _cited(symbol, revert.commit)), 0.6)
        unknown = "" if revert.reason else f"Commit {revert.commit.short} gives no reason for its revert."
        return Reading([note], 1.0 if revert.reason else 0.6, unknown=unknown)

    return Gap(f"Follow the revert {revert.commit.short}", read, 0.5)


def history_gap(subject: Subject, symbol: Symbol) -> Gap:
    def read() -> Reading:
        changes = _telling(subject.sources.history.of(symbol.place, subject.job))
        if not changes:
            return Reading([], 0.0, unknown=f"No commit says why `{symbol.name}` is as it is.")
        notes = [told(symbol, change, Topic.HISTORY, 0.45) for change in changes[:2]]
        if len(changes) >= 4:
            fixes = sum(change.is_fix for change in changes)
            text = f"`{symbol.name}` is a hot spot: {len(changes)} commits changed what it does"
            notes.append(
                Note(Topic.HISTORY, text + (f", {fixes} of them to fix it." if fixes else "."), (at(symbol),), 0.55)
            )
        return Reading(notes, 1.0 if any(change.reason for change in changes) else 0.7)

    return Gap(f"Read the history of {symbol.name}", read, 0.5, asks_why=symbol.place)


def _twins(subject: Subject, changes: Changes) -> Iterator[Note]:
    """Two functions of a file that are edited together though neither calls the other."""
    for module in subject.modules:
        edits = {
            symbol: {c.commit for c in found if not c.introduced and len(c.commit.paths) <= _SWEEPING_COMMIT}
            for symbol, found in changes.items()
            if symbol.place.path == module.path
        }
        breadth = Counter(commit for commits in edits.values() for commit in commits)
        edits = {s: {c for c in commits if breadth[c] <= 5} for s, commits in edits.items() if len(commits) >= 3}
        for one, other in combinations(edits, 2):
            both = sorted(edits[one] & edits[other], key=lambda commit: (commit.date, commit.id), reverse=True)
            total = len(edits[one] | edits[other])
            called = {call.rpartition(".")[2] for call in (*one.details.calls, *other.details.calls)}
            are_kin = (
                one.place.leaf == other.place.leaf
            )  # Overrides of one method change together as a matter of course.
            if (
                not are_kin
                and len(both) >= max(3, 0.5 * total)
                and called.isdisjoint((one.place.leaf, other.place.leaf))
            ):
                title = f"`{one.name}` and `{other.name}` change together, though neither calls the other"
                body = f"{len(both)} of the {total} focused commits to either changed both, last {_quoted(both[0])}."
                key = f"{one.name} with {other.name} in {module.path}"
                kept = finding(key, "insight", title, body, [one.place, other.place], 0.7)
                cites = (*(_cited(one, commit) for commit in both[:3]), at(other))
                yield Note(Topic.COMPANIONS, f"{title}. {body}", cites, 0.5 + 0.3 * len(both) / total, kept)


def _companions(subject: Subject) -> Iterator[Note]:
    here = Place(subject.place.path)
    commits = [
        commit
        for commit in subject.sources.history.commits(subject.job)
        if len(commit.parents) == 1 and len(commit.paths) <= _SWEEPING_COMMIT
        if any(here.contains(Place(path)) for path in commit.paths)
    ]
    others = {path for path in subject.sources.code.sources() if not here.contains(Place(path))}
    for path, times in Counter(path for commit in commits for path in commit.paths if path in others).most_common(3):
        if times >= max(3, len(commits) / 6):
            latest = next(commit for commit in commits if path in commit.paths)
            text = f"`{path}` changed in {times} of the {len(commits)} focused commits to `{here}` under that name."
            topic = Topic.TESTS if is_test(path) else Topic.COMPANIONS
            yield Note(topic, text, (Evidence(latest.subject, path, line=1, commit=latest.id),), 0.3)
