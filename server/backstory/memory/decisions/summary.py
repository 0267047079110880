"""The sentence or two of a record that a hover shows."""

import re
from collections.abc import Iterator, Sequence

from backstory.memory.decisions.blocks import Block
from backstory.system.markdown import shorten

_SENTENCE_END = re.compile(r"(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)[.!?][\"')]? (?=[A-Z\"(])|。")
_ASIDE = re.compile(r"note\b", re.IGNORECASE)
_SUMMARY_LENGTH = 300
_POINTS_AWAY = re.compile(r",? because (?:it )?comes out best \(see below\)| \(see (?:below|above)\)")
_LEADS_IN = (":", "because")


def summary(section: Sequence[Block]) -> str:
    """The opening sentences, with the list that they lead into."""
    blocks = [block for block in section if not block.level]
    blocks = [block for block in blocks if not _ASIDE.match(block.prose)] or blocks
    if not blocks:
        return ""
    text = _POINTS_AWAY.sub("", blocks[0].prose)
    if text.endswith(_LEADS_IN) and (items := list(_items(blocks[1:], blocks[0].depth))):
        text = f"{text.rstrip(':')}: {'; '.join(items)}."
    ends = [end.end() for end in _SENTENCE_END.finditer(text)] + [len(text)]
    text = text[: ends[1] if len(ends) > 1 and ends[1] <= _SUMMARY_LENGTH else ends[0]].strip()
    if text.endswith(":"):  # It leads into an example, which is not shown.
        text = text[: ends[0]].strip() if ends[0] < len(text) else f"{text[:-1]}…"
    return shorten(text, _SUMMARY_LENGTH)


def _items(blocks: Sequence[Block], depth: int) -> Iterator[str]:
    """Those of the list that comes next, if it is deeper than `depth`, without their own lists."""
    for block in blocks:
        if block.depth <= depth:
            return
        if block.depth == blocks[0].depth:
            yield block.prose.rstrip(".;,:")
