"""Whether a record still holds, and what it says of other records."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from backstory.memory.decisions.blocks import Block
from backstory.memory.record import Status

_STATUS_WORDS = {
    Status.ACTIVE: r"accepted|approved|adopted|active|decided|implemented|final|已接受|已采纳",
    Status.PROPOSED: r"propos\w+|provisional|draft|pending|on hold|deferred|postponed|(?:in|under) \w+|wip|提议|草案",
    Status.SUPERSEDED: r"super[sc]ee?ded|replaced|已取代",
    Status.ARCHIVED: r"rejected|not accepted|declined|deprecated|obsolete|withdrawn|abandoned|retired|revoked"
    r"|reverted|archived|cancell?ed|已拒绝|已废弃",
}
_STATUS = re.compile(
    r"(?:^|, (?:now |then |later )?|[.;→>] )[\W\d]{{0,30}}(?:{})\b".format(
        "|".join(f"(?P<{status}>{words})" for status, words in _STATUS_WORDS.items())
    ),
    re.IGNORECASE,
)
_REMARK = re.compile(r" (?:by|in|at)\b")
_VERB = re.compile(
    r"(?P<partly>(?:part(?:ial)?ly|in part) )?\b(?:"
    r"(?P<passive>(?:super[sc]ee?ded|replaced|(?P<amended>amended|refined|clarified))[-_ ]by)"
    r"|super[sc]ee?des|replaces|(?P<amends>amends|refines|clarifies))\b",
    re.IGNORECASE,
)
_OWN_SUBJECT = re.compile(r"(?:^|\n|\bthis(?: \w+)?(?: is| was| has been)?)\W*$", re.IGNORECASE)
_END_OF_CLAUSE = re.compile(r"\n[ \t]*+[\w -]++:|[^\W\d]\. ")
_NUMBERED = r"(?:m?adr|decision|record)[-_ #]*\d+"
_LISTED = re.compile(rf"(?:[\s:,&\[]|and\b)*({_NUMBERED}|\d[\w-]*|[\w./-]+\.(?:md|rst))", re.IGNORECASE)


@dataclass(frozen=True)
class Relation:
    kind: str
    """A kind of link between memories."""
    is_passive: bool
    """Whether it is the other record that supersedes or refines this one."""
    others: tuple[str, ...]
    """Addresses, labels or numbers, as written."""


def relations(header: Sequence[Block], prose: Sequence[Block]) -> Iterator[Relation]:
    """In prose, only a sentence about the record itself counts, and only if it leads straight to another."""
    for index, block in enumerate((*header, *prose)):
        verbs = list(_VERB.finditer(block.text))
        for verb, end in zip(verbs, [*(later.start() for later in verbs[1:]), len(block.text)], strict=False):
            is_stated = index < len(header)
            is_of_itself = _OWN_SUBJECT.search(block.text[max(0, verb.start() - 60) : verb.start()])
            if not is_stated and not is_of_itself:
                continue
            if stop := _END_OF_CLAUSE.search(block.text, verb.end(), end):
                end = stop.start()
            others = [target.address for target in block.targets if verb.start() <= target.offset <= end]
            if not others:
                others = list(_listed(block.text[verb.end() : end + 1].replace("`", "")))
            kind = "refines" if verb["partly"] or verb["amended"] or verb["amends"] else "supersedes"
            if others or (is_stated and is_of_itself):
                yield Relation(kind, bool(verb["passive"]), tuple(others))


def _listed(text: str) -> Iterator[str]:
    at = 0
    while found := _LISTED.match(text, at):
        at = found.end()
        yield found[1]


def standing(paragraphs: Sequence[str], related: Sequence[Relation]) -> tuple[Status, str]:
    """The status, and the word for it as written. Of several, as in a log of changes, the last holds."""
    found = [word for paragraph in paragraphs for word in _STATUS.finditer(paragraph)]
    # A remark such as "Implemented by #482" or "Proposed by the platform team" is not a later status.
    later = [word for word in found[1:] if not _REMARK.match(word.string, word.end())]
    last = later[-1] if later else next(iter(found), None)
    status = Status(last.lastgroup or "") if last else Status.ACTIVE
    word = last[last.lastgroup or 0] if last else next(iter(paragraphs), "")[:40]
    is_replaced = any(relation.kind == "supersedes" and relation.is_passive for relation in related)
    return (Status.SUPERSEDED if is_replaced else status), word
