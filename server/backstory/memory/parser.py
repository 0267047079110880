"""Parses a memory file: the YAML at its head as its writer meant it, then the memory. Every key is optional."""

import contextlib
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from pathlib import Path, PureWindowsPath
from typing import TypeVar

import yaml

from backstory.code.fingerprint import Fingerprint
from backstory.code.symbols import Place
from backstory.memory.record import LINK_KINDS, Anchor, Home, Memory, MemoryLink, Source, Status
from backstory.system.errors import suggestion
from backstory.system.markdown import plain, shorten

# The base loader leaves every scalar a string, so `title: 2025-10-24` and `id: 0012` stay as typed.
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_FENCED = re.compile(r"([\s\ufeff]*)---[^\S\n]*\n(.*?)^(?:---|\.\.\.)[^\S\n]*$\n?", re.DOTALL | re.MULTILINE)
# Also Hugo's TOML, and the dash that a word processor makes of three hyphens.
_MISFENCED = re.compile(r"\s*+([-–—]++|\+\+\+)[^\S\n]*+\n(?:[ \t]*+(?:#.*+)?\n)*+[\w-]++(?::| ?=)")
_TITLE = re.compile(r"^(title:[ \t]++)(?![|>][+-]?[ \t]*$)(\S.*+)$(?!\n[ \t]+\S)", re.MULTILINE | re.IGNORECASE)
_LEAD = re.compile(r"^[ \xa0-]*+(?:[\w-]++:\xa0*+)?", re.MULTILINE)
_CODE_FENCE = re.compile(r"`{3,}|~{3,}")
_QUOTED = re.compile(r"""("(?:[^"\\]|\\.)*"|'(?:[^']|'')*')(\s+#.*)?""")
_NULLS = ("", "~", "null", "Null", "NULL")
_MAX_DEPTH = 20

FORMAT = 1
_TITLE_LENGTH = 120
BLANK = "it has neither a title nor any text; write some, or delete the file"
_HEADING = re.compile(r"#{1,6} (.+?)(?: #+)?")
_UNDERLINE = re.compile(r"={3,}[ \t]*(?:\n|$)")
_YEAR_FIRST = re.compile(r"^(\d{4})[-/.年](\d\d?)[-/.月](\d\d?)日?")

T = TypeVar("T")
E = TypeVar("E", bound=StrEnum)


class InvalidFile(Exception):
    """Why a file cannot be used, worded to follow "because", and the line at fault."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


@dataclass(frozen=True)
class FrontMatter:
    head: str
    """The YAML, mended where needed."""
    body: str
    values: dict[str, object]
    """By key in lower case. Values are strings, lists and dicts; a null's key is absent."""
    lines: dict[str, int]


@contextlib.contextmanager
def unreadable_is_invalid() -> Iterator[None]:
    """Raises InvalidFile for a failure to read or decode a file."""
    try:
        yield
    except UnicodeDecodeError as error:
        raise InvalidFile(error.object.count(b"\n", 0, error.start) + 1, "it is not UTF-8; save it as UTF-8") from error
    except OSError as error:
        raise InvalidFile(1, f"it cannot be read: {error.strerror}") from error


def refuse_conflicts(text: str) -> None:
    """Raises InvalidFile for git's conflict markers, unless they are an example in a block of code."""
    opened, fence = 0, ""
    for number, line in enumerate(text.split("\n") if "<<<<<<<" in text else (), 1):
        marker = line.partition(" ")[0]
        if opened and marker == ">>>>>>>":
            raise InvalidFile(opened, "it has git's conflict markers; finish the merge")
        if fence:
            fence = "" if line.startswith(fence) else fence
        elif marker == "<<<<<<<":
            opened = opened or number
        elif marks := _CODE_FENCE.match(line):
            fence = "" if "`" in line[marks.end() :] else marks[0]


def split_front_matter(text: str) -> FrontMatter:
    """Part a file into its front matter and its body. Raises InvalidFile, with the line."""
    fenced = _FENCED.match(text)
    if fenced is None:
        if opening := _MISFENCED.match(text):
            if opening[1] == "---":
                raise InvalidFile(1, "the front matter never ends; close it with a line of ---")
            raise InvalidFile(1, "the front matter must be lines of `key: value` between two lines of ---")
        return FrontMatter("", text, {}, {})
    first_line = fenced[1].count("\n") + 2
    head = _mended(fenced[2])
    try:
        _check_depth(head, first_line)
        root = yaml.compose(head, _LOADER)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line = first_line + min(mark.line if mark else 0, head.count("\n") - 1)
        problem = getattr(error, "problem", None) or "it holds a control character"
        advice = "indent with spaces, not tabs" if re.search(r"^ *\t", head, re.MULTILINE) else "try quoting the value"
        raise InvalidFile(line, f"the front matter is not valid YAML ({problem}); {advice}") from error
    if root is not None and not isinstance(root, yaml.MappingNode):
        raise InvalidFile(first_line, "the front matter must be lines of `key: value`")
    values: dict[str, object] = {}
    lines: dict[str, int] = {}
    for key_node, value_node in root.value if root else ():
        key, line = str(key_node.value).lower(), first_line + key_node.start_mark.line
        if not isinstance(key_node, yaml.ScalarNode):
            raise InvalidFile(line, "the front matter must be lines of `key: value`")
        if key in lines:
            raise InvalidFile(line, f"`{key}` is given twice; keep one")
        lines[key] = line
        if (value := _value(value_node)) is not None:
            values[key] = value
    return FrontMatter(head, text[fenced.end() :], values, lines)


def _mended(head: str) -> str:
    head = re.sub("[\ud800-\udfff]", "\ufffd", head)  # An editor may send half of an emoji.
    if "\xa0" in head:  # Copied from a web page. To YAML a no-break space is a letter.
        head = _LEAD.sub(lambda lead: lead[0].replace("\xa0", " "), head)
    return _TITLE.sub(_quote_title, head)


def _quote_title(line: re.Match[str]) -> str:
    """A title is prose to the end of its line, whatever YAML makes of a colon, a bracket or "#412" in it."""
    title = line[2].rstrip()
    is_safe = _QUOTED.fullmatch(title) or not re.search(r"^[^\w(]|:\s|:$|\s#\S", title) or title in _NULLS
    return line[0] if is_safe else line[1] + json.dumps(title, ensure_ascii=False)


def _check_depth(head: str, first_line: int) -> None:
    """Refuse what would overflow the C loader's stack, or grow without bound through aliases."""
    if "*" not in head and sum(map(head.count, "[{?:-")) < 100:  # Each level takes one of these.
        return
    depth = 0
    for event in yaml.parse(head, _LOADER):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > _MAX_DEPTH or isinstance(event, yaml.AliasEvent):
            line = first_line + (event.start_mark.line if event.start_mark else 0)
            raise InvalidFile(
                line, "the front matter has a YAML alias or very deep nesting; write the value out plainly"
            )


def _value(node: yaml.Node) -> object:
    if isinstance(node, yaml.SequenceNode):
        return [value for item in node.value if (value := _value(item)) is not None]
    if isinstance(node, yaml.MappingNode):
        return {str(key.value): value for key, item in node.value if (value := _value(item)) is not None}
    return None if node.value in _NULLS and not getattr(node, "style", None) else node.value


def read_memory(text: str, file: Path, home: Home = Home.PROJECT) -> Memory:
    """The memory in a file's text. Raises InvalidFile, with the line."""
    refuse_conflicts(text)
    document = split_front_matter(text)
    rest = dict(document.values)

    def take(key: str, convert: Callable[[object], T], default: T) -> T:
        try:
            return convert(rest.pop(key)) if key in rest else default
        except ValueError as error:
            raise InvalidFile(document.lines[key], f"`{key}` {error}") from error

    take("format", _format, FORMAT)
    title, body = take("title", _line, ""), document.body.strip()
    if not title:
        title, body = title_and_body(body)
    if not title:
        raise InvalidFile(1, BLANK)
    return Memory(
        id=take("id", _line, "") or file.stem,
        title=title,
        body=body,
        type=take("type", _line, "").lower() or ("event" if "episodic" in file.parts[-4:] else "insight"),
        timestamp=take("timestamp", _timestamp, None) or take("date", _timestamp, None),
        tags=take("tags", _words, ()),
        status=take("status", _one_of(Status), Status.ACTIVE),
        source=take("source", _one_of(Source), Source.PERSON),
        confidence=take("confidence", _confidence, None),
        anchors=take("anchors", _anchors, ()),
        links=tuple(
            MemoryLink(kind, target) for kind in LINK_KINDS for target in take(kind, _words, tuple[str, ...]())
        ),
        extra=rest,
        home=home,
        filename=str(file),
    )


def title_and_body(text: str) -> tuple[str, str]:
    """The first heading or line is the title. It leaves the body only if the title holds all of it."""
    first, _, rest = text.strip().partition("\n")
    if heading := _HEADING.fullmatch(plain(first)):
        return heading[1], rest.strip()
    if underline := _UNDERLINE.match(rest):
        return plain(first), rest[underline.end() :].strip()
    if rest[:1].islower() or len(first) > _TITLE_LENGTH:  # A wrapped or long paragraph.
        return shorten(text.strip().partition("\n\n")[0], _TITLE_LENGTH), text.strip()
    return plain(first), rest.strip()


def parse_timestamp(text: str) -> datetime:
    """ISO 8601, or any spelling that starts with the year. A time with no zone is local. Raises ValueError."""
    written = _YEAR_FIRST.sub(lambda day: f"{day[1]}-{day[2]:0>2}-{day[3]:0>2}", text.strip())
    written = re.sub(r"(?<=[ T])(\d:)", r"0\1", re.sub(r" ?(UTC|GMT)$", "Z", written))
    try:
        moment = datetime.fromisoformat(written)
        return moment if moment.tzinfo else moment.astimezone()
    except (ValueError, OverflowError, OSError):
        raise ValueError(f"is {text!r}, which is no clear date; write it as 2026-12-25 or 2026-12-25T10:40") from None


def _timestamp(value: object) -> datetime | None:
    return parse_timestamp(_line(value))


def _line(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError("must be one value, not a list or a table; put it in quotes")
    return plain(value)


def _format(value: object) -> int:
    if _line(value) != str(FORMAT):
        raise ValueError(f"is {value}, but this Backstory reads format {FORMAT}; upgrade Backstory")
    return FORMAT


def _words(value: object) -> tuple[str, ...]:
    items = value if isinstance(value, list) else re.split(r"[,，、;]", _line(value))
    return tuple(dict.fromkeys(word for item in items if (word := _line(item))))


def _one_of(choices: type[E]) -> Callable[[object], E]:
    def convert(value: object) -> E:
        word = _line(value).lower()
        if word not in list(choices):
            raise ValueError(f"is {word!r}, but must be one of {', '.join(choices)}.{suggestion(word, choices)}")
        return choices(word)

    return convert


def _confidence(value: object) -> float | None:
    written = re.fullmatch(r"((?:\d++|\d*+[.,]\d++)(?:e-\d++)?) ?(%?)", _line(value))
    number = float(written[1].replace(",", ".")) / (100 if written[2] else 1) if written else -1
    if not 0 <= number <= 1:
        raise ValueError(f"is {value!r}, but must be a number from 0 to 1")
    return number


def _anchors(value: object) -> tuple[Anchor, ...]:
    items = value if isinstance(value, list) else [value] if isinstance(value, dict) else _words(value)
    return tuple(_anchor(item if isinstance(item, dict) else {"at": item}) for item in items)


def _anchor(entry: dict[str, object]) -> Anchor:
    if "at" not in entry:
        raise ValueError("has an entry with no `at`; write `- PATH::SYMBOL` or `- at: PATH::SYMBOL`")
    written = _line(entry["at"])
    place = Place.parse(written)
    if PureWindowsPath(written.partition("::")[0]).anchor or ".." in place.path.split("/"):
        raise ValueError(f"names {written}, which is not inside the workspace; give a path relative to its root")
    fingerprint, commit = _line(entry.get("fingerprint", "")), _line(entry.get("commit", ""))
    if fingerprint and Fingerprint.parse(fingerprint) is None:
        raise ValueError(f"has a damaged fingerprint for {place}; delete that line, then confirm the memory")
    if not re.fullmatch(r"[0-9a-fA-F]{0,64}", commit):
        raise ValueError(f"has {commit!r} as the commit of {place}; give a commit id, or delete that line")
    return Anchor(place, fingerprint, commit, _words(entry.get("lookalikes", [])))
