"""Docstrings, names and questions as plain words."""

import re
from collections.abc import Iterable

from backstory.index.words import prose
from backstory.memory.record import Memory
from backstory.recall.story import title_and_detail
from backstory.system.markdown import plain, shorten

_ROLE = re.compile(r"(?::\w+)+:`([^`]+)`")
_INLINE_TAG = re.compile(r"\{@(?:code|link|linkplain|linkcode)\s([^{}]+)\}")
_ANCHOR = re.compile(r'<a\s+href="[^"]*">([^<]*)</a>')
_BADGES = re.compile(r"\A(?:(?:\[!\[|\[[^\]\n]+\]: |<br>).*\n\s*)+")
_HEADING = re.compile(r"\A(?:[=~^*-]{3,}\n)?.+\n *[=~^*-]{3,} *(?:\n|\Z)")
_ENDING = re.compile(r"(?<=\w{3})(?:ations?|ions?|ing|ed|ly|ies|(?<!s)s)$")
_FILLER = """a about after all also an and any are as at be been before being but by can code could did do does done
during each for from get gets had happen happens has have how i if in instead into is it its may more must my no not
now of on once one only or other our out over self should so some such than that the their them then there these they
this those to up us use used uses using via was way we were what when where whether which while who why will with
without work works would you handle handled handles handling implemented support supported supports project"""
_IGNORED = frozenset(_FILLER.split())


def gist(doc: str, limit: int = 220) -> str:
    """A docstring's first paragraph, without the markup of Sphinx, Javadoc and JSDoc, and past a crate's badges."""
    doc = _INLINE_TAG.sub(lambda tag: f"`{tag[1].strip().lstrip('#')}`", _BADGES.sub("", doc.strip()))
    doc = _ANCHOR.sub(r"\1", doc)
    doc = _HEADING.sub("", doc.strip()).strip() or doc.strip().partition("\n")[0]
    first = _ROLE.sub(_role, plain(doc.partition("\n\n")[0])).replace("``", "`")
    short = shorten(first.rstrip(":"), limit)
    if short.endswith("…") and short.count("`") % 2:  # It was cut within a name.
        short = f"{short.rpartition('`')[0].rstrip()}…"
    return "" if first.startswith((":", "..")) else sentence(short)


def _role(match: re.Match[str]) -> str:
    name = match[1].partition(" <")[0].lstrip("!")
    return f"`{name.rpartition('.')[2].lstrip('~') if name.startswith('~') else name.lstrip('.')}`"


def sentence(text: str) -> str:
    text = re.sub(r"(?<=[.!?]) [^.!?]{,40}:$", "", text).removesuffix(":")  # What it announced was cut off.
    return text if not text or text.endswith((".", "…", "!", "?", "。")) else f"{text}."


def introduced(name: str, summary: str) -> str:
    """A name with its doc's gist. Go's doc comments start with the name themselves."""
    first, _, rest = summary.partition(" ")
    is_named = first == name.rpartition(".")[2] and re.match(r"(?:are|can|will|never|[a-z]+s)\b", rest)
    return f"`{name}` {rest}" if is_named else f"`{name}`: {summary}"


def quoted(text: str, limit: int = 90) -> str:
    return f"“{shorten(text, limit).rstrip('.')}”"


def retold(memory: Memory, limit: int) -> str:
    """A memory's title and summary, with nothing said twice."""
    return " ".join(map(sentence, filter(None, title_and_detail(memory.title, memory.summary, limit))))


def raised(lines: Iterable[str]) -> list[str]:
    """The exceptions that some lines of code raise by name."""
    return [found[1] for line in lines if (found := re.match(r"\s*(?:raise|throw new) (?:\w+\.)*([A-Z]\w*)", line))]


def names(given: Iterable[str], limit: int = 3) -> str:
    shown = [f"`{name}`" for name in dict.fromkeys(given)]
    if len(shown) > limit + 1:
        shown[limit:] = [f"{len(shown) - limit} more"]
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def terms(text: str) -> dict[str, str]:
    """The stems of the words that carry meaning, each with its first spelling."""
    found: dict[str, str] = {}
    for word in prose(text).split():
        if word.isascii():
            if len(word) > 1 and not word.isdigit() and word not in _IGNORED:
                stem = re.sub(r"(?<=\w{3})[ey]$", "", _ENDING.sub("", word))
                found.setdefault(re.sub(r"(?<=\w\w)(\w)\1$", r"\1", stem)[:7], word)
        else:  # Chinese and Japanese have no spaces, so pairs of letters stand in for words.
            found |= {word[start : start + 2]: word for start in range(max(1, len(word) - 1))}
    return found
