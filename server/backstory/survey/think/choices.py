"""The choice that a question puts, the side that a sentence takes on it, and the options in a decision record."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from rapidfuzz import fuzz, process, utils

from backstory.learn.questions.words import stems
from backstory.memory.decisions.blocks import Block, blocks_of
from backstory.memory.record import Memory
from backstory.system.text import decode

_OPENING = re.compile(
    r"^(?:(?:where|how|which|what)\b(?: is| would be)?(?: (?:the )?(?:better|best)(?: place)?(?: for| to)?)?[ ,:]*)?"
    r"(?:(?:should|shall|can|could|do|does|would|must)\b(?: (?:we|i|you|it)\b)? ?)?"
    r"(?:(?:is it|be) (?:better|worth|wise|safe|a good idea)(?: to)? )?|我们|是否|应该|应当|要不要|[吗呢]",
    re.IGNORECASE,
)
_WHERE = re.compile(r"^where\b|^which (?:module|file|class|function)\b|哪里|哪儿", re.IGNORECASE)
_PLACING = re.compile(r"\b(?:go|live|belong|put|place|add|be (?:added|put|done|placed))\b|[放加]?在?哪[里儿]", re.I)
_OR = re.compile(r",? (?:or|vs\.?|versus|rather than|instead of) |还是|或者", re.IGNORECASE)
_BEFORE_THE_FIRST = re.compile(r"^.*(?:\b(?:use|using|prefer|pick|choose|be|with|in|as|on|under)\b|[:：]|用) ?", re.I)
_CHOOSING = re.compile(r"\b(?:prefer|pick|choose|under|go|live|belong|put|better)\b", re.IGNORECASE)
_ALTERNATIVE = re.compile(r"(?:(?:use|with|in|as|on|under) )?(.+?)((?: (?:for|in|as|to|when|on|by) .*)?)", re.I)
_CLAUSE = re.compile(r"[.;:!?](?:\s|$)|[。；，：\n]|\b(?:because|since|but|so that)\b|, (?=use|prefer)", re.IGNORECASE)
_SWAPS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?P<new>.+?)(?:\binstead of\b|\brather than\b|, not\b|而不是)(?P<old>.+)",
        r"(?P<old>.+)\bin favou?r of\b(?P<new>.+)",
        r"\breplac\w+\b(?P<old>.+)\b(?:with|by)\b(?P<new>.+)",
        r"\b(?:switch|mov|migrat|chang)\w*\b.*\bfrom\b(?P<old>.+)\bto\b(?P<new>.+)",
    )
]
_AGAINST = re.compile(
    r"\b(?:never|not|no longer|avoid\w*|remov\w+|drop\w*|stop\w*|deprecat\w+|disabl\w+|reject\w*)\b"
    r"|n't\b|不要|不能|禁止|避免",
    re.IGNORECASE,
)
_FOR = re.compile(r"\b(?:use|prefer|always|must|should|will|chose\w*|adopt\w*|keep|switch\w*)\b|使用|必须|采用", re.I)
_OPTIONS = re.compile(r"(?:(?:considered|rejected|other) )?(?:options|alternatives)(?: considered)?|备选方案", re.I)
_CHOSEN = re.compile(r"chosen option:? *[\"“']?(.+?)[\"”']?(?:,? because\b|\.?$)", re.IGNORECASE)
_ARGUMENT = re.compile(r"(?:(good|pro)|bad|con)\b[,:] *(?:because )?(.+)", re.IGNORECASE)
_NUMBER = re.compile(r"\d+")
_CAPITALS = re.compile(r"\b[A-Z]{2,}\b")
_SNAKE_CASE = re.compile(r"\b[^\W_]++_\w+")
_SAME_OPTION = 80


@dataclass(frozen=True)
class ParsedChoice:
    topic: str
    alternatives: tuple[str, ...] = ()
    context: str = ""
    """What the alternatives are for."""
    is_of_place: bool = False
    is_yes_or_no: bool = False


def choice_in(question: str) -> ParsedChoice:
    text = re.sub(r",? or not$", "", " ".join(question.split()).strip("?？.。 "), flags=re.IGNORECASE)
    topic = _OPENING.sub("", text).strip()
    first, *others = _OR.split(topic)
    if others and (last := _ALTERNATIVE.fullmatch(others[-1])):
        listed = _BEFORE_THE_FIRST.sub("", first)
        named = (*re.split(", |、", listed), *others[:-1], last[1])
        alternatives = tuple(dict.fromkeys(name.strip() for name in named if name.strip()))
        if len(alternatives) > 1:
            context = " ".join(_CHOOSING.sub(" ", f"{first.removesuffix(listed)} {last[2]}").split())
            return ParsedChoice(" ".join([*alternatives, context]), alternatives, context)
    if _WHERE.search(text):
        return ParsedChoice(" ".join(_PLACING.sub(" ", topic).split()), is_of_place=True)
    return ParsedChoice(topic, is_yes_or_no=not re.match(r"(?:how|which|what|why|when)\b", text, re.IGNORECASE))


def affirmed(thing: str) -> str:
    """X, of "remove X" or "stop X"."""
    return _AGAINST.sub("", thing).strip() if _AGAINST.match(thing) else thing


def mentions(text: str, thing: str) -> bool:
    wanted = stems(thing)
    if not thing.isascii():  # Pairs that straddle two words need not recur.
        return len(wanted & stems(text)) >= max(1, len(wanted) / 2)
    # A name keeps its spelling: `key_prefix` says nothing of keys.
    words = set(re.findall(r"[^\W_]+", thing.lower()))
    text = _SNAKE_CASE.sub(lambda name: "" if words.isdisjoint(name[0].lower().split("_")) else name[0], text)
    # Stems have no digits and no endings, but sha1 is not sha256, and the command KEYS is not any key.
    is_spelled = all(name.lower() in text.lower() for name in _CAPITALS.findall(thing))
    has_numbers = set(_NUMBER.findall(thing)) <= set(_NUMBER.findall(text))
    return bool(wanted) and wanted <= stems(text) and is_spelled and has_numbers


def side(text: str, thing: str) -> int:
    """1 where a text plainly speaks for a thing, -1 where against, and otherwise 0."""
    if affirmed(thing) != thing:  # To be against X is to be for "remove X".
        return -side(text, affirmed(thing))
    for clause in (clause for clause in _CLAUSE.split(text) if mentions(clause, thing)):
        sign = -1 if _AGAINST.search(clause) else 1
        swap = next(filter(None, (pattern.search(clause) for pattern in _SWAPS)), None)
        if swap and mentions(swap["old"], thing) != mentions(swap["new"], thing):
            return -1 if mentions(swap["old"], thing) or _AGAINST.search(swap["new"]) else 1
        if sign < 0 or _FOR.search(clause):
            return sign
    return 0


@dataclass(frozen=True)
class RecordedArgument:
    text: str
    line: int
    is_for: bool


@dataclass(frozen=True)
class RecordedOption:
    title: str
    line: int
    is_chosen: bool | None
    """None where the record does not say in a way that can be read."""
    arguments: tuple[RecordedArgument, ...]


def options_in(record: Memory) -> list[RecordedOption]:
    try:
        text = decode(record.file.read_bytes(), errors="replace")
    except OSError:
        return []
    blocks = list(blocks_of(record.file.name, text))
    heading = next((block for block in blocks if block.level and _OPTIONS.fullmatch(block.prose)), None)
    if heading is None:
        return []
    section = _under(heading, blocks)
    depth = min((block.depth for block in section if block.depth), default=-1)
    listed = [block for block in section if block.level == heading.level + 1]
    listed = listed or [block for block in section if block.depth == depth]
    named = next(filter(None, (_CHOSEN.match(block.prose) for block in blocks)), None)
    chosen = _closest(named[1], listed) if named else None
    is_settled = chosen is not None or heading.prose.lower().startswith("rejected")
    headings = [block for block in blocks if block.level and block.line > heading.line]
    options = []
    for block in listed:
        own = _closest(block.prose, headings)
        is_its_own = own is not None and _closest(own.prose, listed) is block
        said = ((each, _ARGUMENT.match(each.prose)) for each in (_under(own, blocks) if own and is_its_own else ()))
        arguments = tuple(RecordedArgument(match[2], each.line, bool(match[1])) for each, match in said if match)
        options.append(RecordedOption(block.prose, block.line, block is chosen if is_settled else None, arguments))
    return options


def _under(heading: Block, blocks: Sequence[Block]) -> Sequence[Block]:
    rest = blocks[blocks.index(heading) + 1 :]
    return rest[: next((index for index, block in enumerate(rest) if 0 < block.level <= heading.level), len(rest))]


def _closest(title: str, blocks: Sequence[Block]) -> Block | None:
    """A record seldom spells an option the same way twice."""
    titles = [block.prose for block in blocks]
    for scorer in (fuzz.ratio, fuzz.token_set_ratio):
        found = process.extractOne(
            title, titles, scorer=scorer, processor=utils.default_process, score_cutoff=_SAME_OPTION
        )
        if found:
            return blocks[found[2]]
    return None
