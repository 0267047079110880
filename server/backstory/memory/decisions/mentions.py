"""The words of a record that may name code."""

import builtins
import keyword
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from urllib.parse import unquote

from backstory.code.symbols import Kind, Place
from backstory.memory.decisions.blocks import Block

_SPAN_OR_WORD = re.compile(r"`([^`]+)`|\w+://\S+|(\w[\w./-]*(?:::[\w.]+)?(?:\(\))?)")
_NAME = re.compile(r"(?:@|class |def |await )?\.?([^\W\d]\w*(?:\.[^\W\d]\w*)*)(\(.*\)| ?=.+)?", re.DOTALL)
_PATH = re.compile(r"([\w./\\-]+?)(?:(::[\w.:]+)(?:\(\))?|:\d+(?:-\d+)?)?")
_FILE_NAME = re.compile(r"\.(?:pyw?|pyi|toml|cfg|ini|ya?ml|json|sh|sql|txt|html|[jt]sx?|go|rs|java|proto)$")
_COMPOUND = re.compile(r"[^\W_]_+[^\W_]|[a-z0-9][A-Z]|[A-Z]{2}[a-z]{2}")
_ORDERS_REMOVAL = re.compile(
    r"\b(?:remove|delete|drop|retire|replace|rename|get rid of)\s+(?:(?:the|old|class|function|method)\s+)*$", re.I
)
_EVERYDAY = re.compile(
    "add|app|apply|build|cache|call|check|clean|clear|client|close|config|context|create|data|default|delete|enabled|"
    "error|event|execute|get|handle|handler|index|init|item|key|load|log|logger|main|message|meta|mode|model|name|"
    "options|parse|path|post|process|put|read|ready|request|response|result|run|save|send|settings|setup|start|state|"
    "status|stop|task|test|update|url|user|validate|value|version|view|write"
)
_PYTHONS_OWN = frozenset({*dir(builtins), *keyword.kwlist, *sys.stdlib_module_names})


class Form(Enum):
    NAME = auto()
    """Dotted or not."""
    PATH = auto()
    """From the root, or the end of such a path. It may have `::SYMBOL`."""
    LINK = auto()


@dataclass(frozen=True)
class Mention:
    form: Form
    text: str
    line: int
    is_code: bool = True
    """Whether it is marked up as code, and not just a word of the prose."""
    is_to_go: bool = False
    """Whether the record says to remove it."""
    is_called: bool = False

    def is_chance(self, place: Place, kind: Kind) -> bool:
        """A plain word fits some variable or method in any large project, unless it is written as a call."""
        is_plain = self.text.isalpha() and self.text.islower()
        return is_plain and (kind is Kind.CONSTANT or (bool(place.owner) and not self.is_called))


def mentions(block: Block) -> Iterator[Mention]:
    for target in block.targets:
        yield Mention(Form.LINK, unquote(target.address), block.line_at(target.offset))
    for found in _SPAN_OR_WORD.finditer(block.text):
        is_code = found[1] is not None
        if named := _named(found[1].strip() if is_code else (found[2] or "").rstrip(".-"), is_code):
            is_to_go = bool(_ORDERS_REMOVAL.search(block.text[max(0, found.start() - 60) : found.start()]))
            yield Mention(*named, block.line_at(found.start()), is_code, is_to_go, is_called="(" in found[0])


def _named(written: str, is_code: bool) -> tuple[Form, str] | None:
    path = _PATH.fullmatch(written)
    if path and (path[2] or _FILE_NAME.search(path[1]) or (is_code and re.search(r"[/\\]", path[1]))):
        return Form.PATH, path[1] + (path[2] or "")
    name = _NAME.fullmatch(re.sub(r"\([^()]*\)(?=\.)", "", written))
    if name is None:
        return None
    dotted, is_called = name[1], (name[2] or "").startswith("(")
    if "." in dotted:
        return (Form.NAME, dotted.removeprefix("self.")) if is_code or len(dotted) > 5 else None
    if dotted in _PYTHONS_OWN or dotted.startswith("__") or len(dotted) < 3:
        return None
    is_telling = _COMPOUND.search(dotted) or (is_code and dotted[0].isupper())
    return (Form.NAME, dotted) if is_telling or ((is_code or is_called) and not _EVERYDAY.fullmatch(dotted)) else None
