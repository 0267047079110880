"""What the investigations' reports share: links into the code, the table of steps, and where they are saved."""

import hashlib
import re
from pathlib import Path

from backstory.inquiry.loop import Stopped, Trail
from backstory.system.files import write_atomically
from backstory.system.folders import Folders
from backstory.system.markdown import cell, code, escape
from backstory.system.redaction import redact

_WHY_STOPPED = {
    Stopped.CONFIDENT: "the evidence was enough",
    Stopped.NO_MORE_STEPS: "there was nothing left to try",
    Stopped.MAX_STEPS: "it reached the limit of steps",
    Stopped.TIME: "its time ran out",
    Stopped.TOKENS: "its budget of tokens ran out",
    Stopped.REPEATING: "it was finding nothing new",
    Stopped.ERRORS: "three steps in a row failed",
}


def code_link(root: Path, path: str, line: int, label: str = "") -> str:
    """A link that jumps to a line. The label is shown as code, and is `path:line` unless given."""
    return f"[{code(label or f'{path}:{line}')}]({(root / path).as_uri()}#L{line})"


def steps_section(trail: Trail) -> str:
    rows = [
        f"| {number} | {cell(escape(past.step.purpose))} | {cell(escape(past.outcome.summary))} "
        f"| {past.confidence:.2f} |"
        for number, past in enumerate(trail.taken, 1)
    ]
    table = "\n".join(["| | Step | Result | Confidence |", "|---|---|---|---|", *rows])
    return f"## Steps\n\n{table}\n\nIt stopped because {_WHY_STOPPED[trail.stopped]}."


def save_report(folders: Folders, kind: str, subject: str, markdown: str) -> Path:
    """Reports are private. A new one on the same subject replaces the last."""
    subject = redact(subject)
    readable = "-".join(re.findall(r"[A-Za-z0-9]+", subject))[-60:]
    digest = hashlib.sha256(subject.encode(errors="replace")).hexdigest()[:6]
    file = folders.state / "reports" / f"{kind}-{readable}-{digest}.md"
    write_atomically(file, redact(markdown).rstrip() + "\n")
    return file
