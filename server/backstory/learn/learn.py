"""Learn about a file, a folder, a symbol or a question."""

import re
from dataclasses import replace

from backstory.code.symbols import Place
from backstory.inquiry.evidence import Evidence
from backstory.inquiry.guide import guide_for
from backstory.inquiry.loop import Limits, investigate
from backstory.inquiry.reports import save_report
from backstory.inquiry.sources import Sources
from backstory.learn.keeping import keep
from backstory.learn.notes import Note, Topic
from backstory.learn.questions.question import Question
from backstory.learn.report import page
from backstory.learn.result import Fact, Learned
from backstory.learn.study import Study, gaps_of
from backstory.learn.subject import Subject
from backstory.memory.record import Memory
from backstory.system.errors import BackstoryError
from backstory.system.jobs import Job
from backstory.system.redaction import redact

_LIKE_A_PATH = re.compile(r"\S*(?:[/\\]|::|\.pyw?\b)\S*")


def learn(
    sources: Sources,
    target: str,
    job: Job,
    *,
    max_steps: int = 10,
    min_confidence: float = 0.9,
    focus: str = "",
    strategy: str = "breadth",
) -> Learned:
    target = target.strip()
    if max_steps < 1 or not 0 <= min_confidence <= 1:
        raise BackstoryError("Give at least 1 step, and a confidence from 0 to 1.")
    if strategy not in ("breadth", "depth"):
        raise BackstoryError(f"There is no strategy {strategy}. Choose breadth or depth.")
    if not target:
        raise BackstoryError("There is nothing to learn about. Give a path, PATH::SYMBOL or a question.")
    subject = None
    if _LIKE_A_PATH.fullmatch(target) or sources.code.exists(target.partition("::")[0]):
        subject = Subject(sources, sources.code.find(target), job)
        study = Study(
            f"Learn about {subject.place}", gaps_of(subject), max_steps, focus=focus, deep=strategy == "depth"
        )
    else:
        study = Question(sources, f"{target} {focus}".strip(), max_steps, job)

    guide = guide_for(sources.settings, job)
    trail = investigate(study, Limits(max_steps, min_confidence), job, guide)
    notes = [note for note in study.notes if _is_about(subject, note) and _checks_out(sources, note)]
    question = f"{study.goal} {focus if subject else ''}".strip()
    claims = guide.explain(question, [_evidence(note) for note in notes]) if guide else []
    notices = [*(past.outcome.summary for past in trail.taken if past.failed), *(guide.notices if guide else ())]
    job.check()

    kept: list[Memory] = []
    if isinstance(study, Question):
        notices += study.notices[:1]
        notices += [] if study.is_answered else ["Not found: no code, commit or memory answers this."]
    elif subject:
        kept = _remember(subject, study, notes, notices)
    markdown = page(sources, study, notes, trail, claims, kept, notices)
    return Learned(
        facts=tuple(Fact(redact(n.text), n.cites[0].path, n.cites[0].symbol, n.cites[0].line) for n in notes),
        confidence=round(study.confidence(), 2),
        stopped=trail.stopped.value,
        report=str(save_report(sources.folders, "learn", str(subject.place) if subject else target, markdown)),
        memories=tuple(memory.id for memory in kept),
        notices=tuple(notices),
    )


def _remember(subject: Subject, study: Study, notes: list[Note], notices: list[str]) -> list[Memory]:
    """Adds to `notices` what the user should know of it."""
    if subject.files_left_out:
        notices.append(
            f"Read the {len(subject.modules)} largest files. Name one of the other {subject.files_left_out} to read it."
        )
    if broken := next((module for module in subject.modules if not module.is_whole), None):
        notices.append(
            f"{broken.path} has a syntax error at line {broken.first_error_line()}, so nothing was remembered."
        )
        return []
    if not study.has_the_basics:
        notices.append("It stopped before the basics were read, so nothing was remembered.")
        return []
    kept, retired = keep(subject, notes)
    notices += [f"Retired {memory.id}, which no longer holds." for memory in retired]
    return kept


def _is_about(subject: Subject | None, note: Note) -> bool:
    """Whole files are read, so a note may concern only the neighbours of the symbol that was asked for."""
    if subject is None or not subject.place.symbol or note.topic not in (Topic.CONVENTIONS, Topic.COMPANIONS):
        return True
    places = note.finding.places if note.finding else [Place(cite.path, cite.symbol) for cite in note.cites]
    return any(map(subject.place.contains, places))


def _checks_out(sources: Sources, note: Note) -> bool:
    """Whether every cited line exists, inside the symbol named. A file may change while it is being learned."""
    for cite in note.cites:
        symbol = sources.code.symbol(Place(cite.path, cite.symbol))
        if not (symbol and symbol.covers(cite.line) if cite.symbol else (sources.root / cite.path).is_file()):
            return False
    return True


def _evidence(note: Note) -> Evidence:
    return replace(
        note.cites[0], text="\n".join(dict.fromkeys([note.text, *(cite.text for cite in note.cites)])).strip()
    )
