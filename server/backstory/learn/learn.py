"""Learn about a file, a folder, a symbol or a question."""

import re
from collections.abc import Sequence

from backstory.inquiry.evidence import Claim, Evidence
from backstory.inquiry.guide import guide_for
from backstory.inquiry.loop import Limits, investigate
from backstory.inquiry.reports import code_link, save_report, steps_section
from backstory.inquiry.sources import Sources
from backstory.learn.notes import Topic
from backstory.learn.result import Fact, Learned
from backstory.learn.strategies import Question, Study, study_of
from backstory.system.errors import BackstoryError
from backstory.system.jobs import Job
from backstory.system.markdown import code, escape, link

_MEMORIES = 5
_WORTH = (Topic.CONVENTIONS, Topic.HISTORY, Topic.COMPANIONS, Topic.USERS)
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
    if max_steps < 1 or not 0 <= min_confidence <= 1:
        raise BackstoryError("Give at least 1 step, and a confidence from 0 to 1.")
    study = _study(sources, target.strip(), focus, strategy, job)
    guide = guide_for(sources.settings, job)
    trail = investigate(study, Limits(max_steps, min_confidence), job, guide)
    evidence = [note.evidence for note in study.notes]
    claims = guide.explain(f"{study.goal} {focus}".strip(), evidence) if guide else []
    notices = (*(past.outcome.summary for past in trail.taken if past.failed), *(guide.notices if guide else ()))
    job.check()
    findings = [note.finding for topic in _WORTH for note in study.notes if note.topic is topic and note.finding]
    memories = tuple(sources.keeper.record(finding).id for finding in findings[:_MEMORIES])
    page = "\n\n".join([*_sections(sources, study, claims, notices), steps_section(trail)])
    return Learned(
        facts=tuple(Fact(item.text, item.path, item.symbol, item.line) for item in evidence),
        confidence=round(study.confidence(), 2),
        stopped=trail.stopped.value,
        report=str(save_report(sources.folders, "learn", target, page)),
        memories=memories,
        notices=notices,
    )


def _study(sources: Sources, target: str, focus: str, strategy: str, job: Job) -> Study:
    if strategy not in ("breadth", "depth"):
        raise BackstoryError(f"There is no strategy {strategy}. Choose breadth or depth.")
    if not target:
        raise BackstoryError("There is nothing to learn about. Give a path, PATH::SYMBOL or a question.")
    if _LIKE_A_PATH.fullmatch(target) or sources.code.exists(target.partition("::")[0]):
        return study_of(sources, sources.code.find(target), focus, job, deep=strategy == "depth")
    return Question(sources, f"{target} {focus}".strip(), job)


def _sections(sources: Sources, study: Study, claims: Sequence[Claim], notices: Sequence[str]) -> list[str]:
    parts = [f"# {escape(study.goal)}", f"Confidence: {study.confidence():.2f}"]
    parts += [f"> {escape(notice)}" for notice in notices]
    if not study.notes:
        parts.append("Not found: nothing that was read bears on this.")
    sections = {"The model's summary": claims} | {
        topic.value: [Claim(note.evidence.text, (note.evidence,)) for note in study.notes if note.topic is topic]
        for topic in Topic
    }
    for title, entries in sections.items():
        if lines := [f"- {escape(c.text)} {' '.join(_citation(sources, e) for e in c.evidence)}" for c in entries]:
            parts += [f"## {title}", "\n".join(lines)]
    return parts


def _citation(sources: Sources, item: Evidence) -> str:
    links = [code_link(sources.root, item.path, item.line or 1, item.symbol)] if item.path else []
    if item.commit:
        url = sources.history.remote.commit_url(item.commit)
        links.append(link(code(item.commit[:8]), url) if url else code(item.commit[:8]))
    return " ".join(links)
