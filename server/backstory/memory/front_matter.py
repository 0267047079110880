"""Reading the YAML at the head of a Markdown file as its writer meant it."""

import json
import re
from dataclasses import dataclass

import yaml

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


class Invalid(Exception):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


@dataclass(frozen=True)
class Document:
    head: str
    """The YAML, mended where needed."""
    body: str
    values: dict[str, object]
    """By key in lower case. Values are strings, lists and dicts; a null's key is absent."""
    lines: dict[str, int]


def refuse_conflicts(text: str) -> None:
    """Raises Invalid for git's conflict markers, unless they are an example in a block of code."""
    opened, fence = 0, ""
    for number, line in enumerate(text.split("\n") if "<<<<<<<" in text else (), 1):
        marker = line.partition(" ")[0]
        if opened and marker == ">>>>>>>":
            raise Invalid(opened, "it has git's conflict markers; finish the merge")
        if fence:
            fence = "" if line.startswith(fence) else fence
        elif marker == "<<<<<<<":
            opened = opened or number
        elif marks := _CODE_FENCE.match(line):
            fence = "" if "`" in line[marks.end() :] else marks[0]


def split(text: str) -> Document:
    """Raises Invalid, with the line."""
    fenced = _FENCED.match(text)
    if fenced is None:
        if opening := _MISFENCED.match(text):
            if opening[1] == "---":
                raise Invalid(1, "the front matter never ends; close it with a line of ---")
            raise Invalid(1, "the front matter must be lines of `key: value` between two lines of ---")
        return Document("", text, {}, {})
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
        raise Invalid(line, f"the front matter is not valid YAML ({problem}); {advice}") from error
    if root is not None and not isinstance(root, yaml.MappingNode):
        raise Invalid(first_line, "the front matter must be lines of `key: value`")
    values: dict[str, object] = {}
    lines: dict[str, int] = {}
    for key_node, value_node in root.value if root else ():
        key, line = str(key_node.value).lower(), first_line + key_node.start_mark.line
        if not isinstance(key_node, yaml.ScalarNode):
            raise Invalid(line, "the front matter must be lines of `key: value`")
        if key in lines:
            raise Invalid(line, f"`{key}` is given twice; keep one")
        lines[key] = line
        if (value := _value(value_node)) is not None:
            values[key] = value
    return Document(head, text[fenced.end() :], values, lines)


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
            raise Invalid(line, "the front matter has a YAML alias or very deep nesting; write the value out plainly")


def _value(node: yaml.Node) -> object:
    if isinstance(node, yaml.SequenceNode):
        return [value for item in node.value if (value := _value(item)) is not None]
    if isinstance(node, yaml.MappingNode):
        return {str(key.value): value for key, item in node.value if (value := _value(item)) is not None}
    return None if node.value in _NULLS and not getattr(node, "style", None) else node.value
