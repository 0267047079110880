"""What the subject's past asks of whoever changes it, as lines of the briefing and as one memory a file."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from backstory.agent.evidence import Evidence
from backstory.code.language import is_test
from backstory.code.symbols import Place, Symbol
from backstory.history.changes import CodeChange, is_security_fix
from backstory.history.commits import Commit
from backstory.history.messages import is_vague
from backstory.learn.citations import at_commit
from backstory.learn.hypotheses import Indication, StudyHypothesis, change_together
from backstory.learn.notes import HISTORY_TAG, StepFindings, StudyNote, StudyStep, StudyTool, Topic, new_memory
from backstory.learn.past.precedents import Precedent, precedents
from backstory.learn.past.remnants import symbol_stories
from backstory.learn.subject import Subject
from backstory.memory.writer import NewMemory
from backstory.system.markdown import shorten
from backstory.system.phrases import count, names, quoted, sentence
from backstory.why.choice import Kind, choose_when_asked

_FILES_IN_A_COMMIT = 12
_TIMES = 3
_COMPARED = 2000
"""So many commits tell how often a file changes anyway. The lowest ids are a fair sample, and a steady one."""
_WORTH_A_LINE, _WORTH_KEEPING = 1.3, 2.25
_ON_A_SYMBOL = 3
"""One function's many fixes must not crowd out the others'. Security fixes are not counted."""
_A_REAL_PAST, _IN_A_MEMORY = 3.0, 8
_GRAVITY = {Kind.SECURITY: 1.5, Kind.TAKEN_BACK: 1.5, Kind.FIX: 1.0, Kind.OTHER: 1.0}
"""How much each counts towards a real past. Hovers tell of a smaller one."""
_WORDS = {
    Kind.SECURITY: (Topic.GUARDS, "Security fix in", "security fix", "security fixes"),
    Kind.FIX: (Topic.GUARDS, "Fix in", "fix", "fixes"),
    Kind.TAKEN_BACK: (Topic.TRIED, "Tried and taken back in", "revert", "reverts"),
    Kind.OTHER: (Topic.DECISIONS, "Deliberate change to", "deliberate change", "deliberate changes"),
}


def read_history(subject: Subject) -> StepFindings:
    """Each file is judged whole and alone, so that its memory is the same however it was asked for."""
    notes: list[StudyNote] = []
    memories: list[NewMemory] = []
    for module in subject.modules:
        found = precedents(subject.project, module, subject.job)
        own = [each for each in found if subject.place.contains(each.symbol.place)]
        leading = _leading(own, len(own) if subject.place.symbol else _ON_A_SYMBOL)
        notes += [_note(each, is_leading=each in leading) for each in own]
        memories += _summary(module.path, _leading(found, _ON_A_SYMBOL))
    gap = subject.project.git.gap(subject.place.path)
    return StepFindings(
        notes,
        0.5 if gap else 1.0 if notes else 0.0,
        unknown="" if notes else "No fix, revert or decision in its history is explained well enough to quote.",
        memories=memories,
        blind_spot=f"Commits are missing: {gap}" if gap else "",
    ).plus(_co_changed_files(subject))


def _leading(found: Sequence[Precedent], on_a_symbol: int) -> list[Precedent]:
    kept: list[Precedent] = []
    for each in found:
        beside = sum(other.symbol is each.symbol and other.kind is not Kind.SECURITY for other in kept)
        if each.kind in (Kind.SECURITY, Kind.TAKEN_BACK) or (each.worth >= _WORTH_A_LINE and beside < on_a_symbol):
            kept.append(each)
    return kept


def _where(found: Precedent) -> str:
    """A quote may speak of the commit's other files, so it says that there were some."""
    here = [f"`{symbol.name}`" for symbol in found.where] or ["this file"]
    *first, last = [*here, *([count(found.other_files, "other file")] if found.other_files else [])]
    return f"{', '.join(first)} and {last}" if first else last


def _told(found: Precedent, test: str) -> str:
    quote = found.quote
    when = ", ".join([*(id for id in found.advisories[:2] if id not in quote.text), str(found.commit.date.year)])
    head = f"{_WORDS[found.kind][1]} {_where(found)} ({when})"
    test = test.replace("`", "'")
    if not quote.text:
        return f"{head}.{f' Test: `{test}`.' if test else ''}"
    said = " ".join(f"“{part}”" for part in (quote.what, quote.why) if part)
    return f"{head}: {said} Test: `{test}`." if test else f"{head}: {said}"


def _note(found: Precedent, *, is_leading: bool) -> StudyNote:
    test, entry = found.test, found.quote.reason
    cites = [at_commit(found.symbol, found.commit, found.line)]
    cites += [Evidence("", test.path, line=test.line)] if test else []
    cites += [Evidence("", entry.path, line=entry.line or 1)] if entry and entry.path else []
    worth = (0.5 if is_leading else 0.0) + min(0.49, found.worth / 26)
    return StudyNote(
        _WORDS[found.kind][0], _told(found, test.id.rpartition("::")[2] if test else ""), tuple(cites), worth
    )


def _is_worth_keeping(found: Precedent) -> bool:
    """A memory enters git, so it takes a test; or, for what is recent, an entry in the changelog or a stated cause."""
    if found.kind in (Kind.SECURITY, Kind.TAKEN_BACK):
        return bool(found.quote.text) and (found.kind is Kind.SECURITY or found.quote.is_explained)
    is_announced = found.is_recent and (found.kind is Kind.OTHER or bool(found.quote.reason))
    return is_announced or (bool(found.test) and found.worth >= _WORTH_KEEPING)


def _summary(path: str, leading: Sequence[Precedent]) -> Iterator[NewMemory]:
    """A hover tells of one function and names no test. The first paragraph, which the hover shows, adds both."""
    found = [each for each in leading if _is_worth_keeping(each)][:_IN_A_MEMORY]
    found.sort(key=lambda each: list(_WORDS).index(each.kind))
    if sum(_GRAVITY[each.kind] for each in found) < _A_REAL_PAST:
        return
    kinds = Counter(each.kind for each in found)
    tally = ", ".join(count(kinds[kind], *words[2:]) for kind, words in _WORDS.items() if kinds[kind])
    title = f"What must not be broken in `{'/'.join(path.split('/')[-2:])}`: {tally}"
    files = [each.test.path for each in found if each.test]
    lead = f"Read this before changing {names(each.symbol.name for each in found)}."
    lead += f" Afterwards run {names(files, 2)}." if files else ""
    listed = "\n".join(f"- {each.commit.short} {_told(each, each.test.id if each.test else '')}" for each in found)
    places = [each.symbol.place for each in found]
    yield new_memory(f"what must hold in {path}", "lesson", title, f"{lead}\n\n{listed}", places, 0.9, HISTORY_TAG)


def history_step(subject: Subject, symbol: Symbol) -> StudyStep:
    def read() -> StepFindings:
        story = symbol_stories(subject.project, [symbol], subject.job)[symbol]
        told = choose_when_asked(story).commits
        notes = [commit_note(symbol, each.change, Topic.HISTORY, 0.3) for each in told if each.change.reason]
        return StepFindings(notes, unknown="" if notes else f"No commit says why `{symbol.name}` is as it is.")

    return StudyStep(f"Read the history of {symbol.name}", read, 0.5, asks_why=symbol.place, tool=StudyTool.HISTORY)


def commit_note(symbol: Symbol, change: CodeChange, topic: Topic, worth: float) -> StudyNote:
    commit = change.commit
    text = f"`{symbol.name}`, {commit.day}: {quoted(commit.subject, 120)}. {sentence(shorten(change.reason, 320))}"
    return StudyNote(topic, text.strip(), (at_commit(symbol, commit),), worth)


def telling(changes: Sequence[CodeChange]) -> list[CodeChange]:
    """A fix picked onto two branches counts once. Security fixes often have no subject of their own."""
    once: dict[str, CodeChange] = {}
    for change in changes:
        commit = change.commit
        if change.is_telling or (is_security_fix(commit) and not change.is_sweep):
            once.setdefault(commit.id if is_vague(commit.subject) else commit.subject.lower(), change)
    return list(once.values())


def is_reverted(change: CodeChange, changes: Iterable[CodeChange]) -> bool:
    return any(other.is_revert and other.takes_back(change) for other in changes)


def is_focused(commit: Commit) -> bool:
    """A commit of many files says nothing about which belong together."""
    return len(commit.paths) <= _FILES_IN_A_COMMIT


def _dated(subject: Subject, *limits: str) -> dict[str, int]:
    """The ids of commits with one parent, newest first, each with the time when it was written."""
    log = ("log", "--min-parents=1", "--max-parents=1", "--format=%H %at", "HEAD", *limits)
    finished = subject.project.git.run(*log, job=subject.job)  # A partial clone ends it early.
    lines = (line.partition(" ") for line in (finished.stdout if finished else b"").decode().splitlines())
    return {id: int(date or 0) for id, _, date in lines}


def _focused(subject: Subject, ids: Iterable[str]) -> list[Commit]:
    commits = subject.project.history.store.commits(ids, subject.job, with_requests=False)
    return list(filter(is_focused, commits.values()))


def _co_changed_files(subject: Subject) -> StepFindings:
    here = Place(subject.place.path)
    others = {path for path in subject.project.code.sources() if not here.contains(Place(path))}
    touching = _dated(subject, "--full-history", "--", here.path) if others else {}
    own = _focused(subject, touching)

    @cache
    def rest() -> list[Commit]:
        """Only commits to code since the file has had this name are a fair comparison."""
        since = own[-1].date.timestamp()
        ids = sorted(id for id, date in _dated(subject, "--").items() if date >= since and id not in touching)
        return [commit for commit in _focused(subject, ids[:_COMPARED]) if not others.isdisjoint(commit.paths)]

    guesses, indications = [], []
    for path, times in Counter(path for commit in own for path in commit.paths if path in others).most_common(3):
        if times < max(_TIMES, len(own) / 6):
            continue
        latest = next(commit for commit in own if path in commit.paths)
        cite = Evidence(latest.subject, path, line=1, commit=latest.id)
        if not is_test(path):
            without = sum(path in commit.paths for commit in rest())
            lift = times / len(own) / ((without + 1) / (len(rest()) + 2))
            guess = change_together(here.path, path)
            guesses.append(StudyHypothesis(guess, 0.5, (cite,), f"it is in {times} of {len(own)} focused commits here"))
            why = f"it is in {without} of {len(rest())} that leave this code alone"
            indications.append(Indication(guess, min(6.0, (lift / 2) ** 2), why))
    return StepFindings(hypotheses=guesses, indications=indications)
