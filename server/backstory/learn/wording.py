"""Docstrings, names and questions as plain words."""

import re

from backstory.code.language import plain_doc
from backstory.history.messages import sentences
from backstory.memory.record import Memory
from backstory.system.markdown import plain, shorten
from backstory.system.phrases import sentence
from backstory.system.words import STOP_WORDS, stems_of
from backstory.why.wording import title_and_detail

_HEADING = re.compile(r"\A(?:[=~^*-]{3,}\n)?.+\n *[=~^*-]{3,} *(?:\n|\Z)")
_FILLER = """code done during each get gets happen happens once one out over self up way without work works handle
handled handles handling implemented support supported supports project"""
_IGNORED = STOP_WORDS.union(_FILLER.split())
FILE_TAG = re.compile(r"\A\W*@(?:module|file\w*)\b")


def gist(doc: str, limit: int = 220) -> str:
    """A docstring's first paragraph, without the markup of any doc tool."""
    doc = plain_doc(FILE_TAG.sub("", doc))
    doc = _HEADING.sub("", doc.strip()).strip() or doc.strip().partition("\n")[0]
    first = plain(doc.partition("\n\n")[0]).replace("``", "`")
    short = shorten(first.rstrip(":"), limit)
    if short.endswith("…") and short.count("`") % 2:  # It was cut within a name.
        short = f"{short.rpartition('`')[0].rstrip()}…"
    return "" if first.startswith((":", "..")) else sentence(short)


def opening(text: str, limit: int) -> str:
    """As many of its first sentences as fit whole, which may be none."""
    kept = ""
    for part in sentences(text):
        if len(longer := f"{kept} {part}".strip()) > limit or part.endswith("…"):
            break
        kept = longer
    return kept


def introduced(name: str, summary: str) -> str:
    """A name with its doc's gist. Go's doc comments start with the name themselves."""
    first, _, rest = summary.partition(" ")
    is_named = first == name.rpartition(".")[2] and re.match(r"(?:are|can|will|never|[a-z]+s)\b", rest)
    return f"`{name}` {rest}" if is_named else f"`{name}`: {summary}"


def retold(memory: Memory, limit: int) -> str:
    """A memory's title and summary, with nothing said twice."""
    return " ".join(map(sentence, filter(None, title_and_detail(memory.title, memory.summary, limit))))


def terms(text: str) -> dict[str, str]:
    """The stems of the words that carry meaning in a question about code, each with its first spelling."""
    return stems_of(text, _IGNORED)
