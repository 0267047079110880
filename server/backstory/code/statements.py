"""A file as statements, each with its tokens, less all that formatting can change. Without a grammar, each line is one.

Nothing here is stored, so unlike fingerprints the recipe may change. It goes by the names that tree-sitter's grammars
give their nodes by custom, so a new language needs nothing of its own.
"""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from tree_sitter import Node

from backstory.code.module import Module
from backstory.code.nodes import field, text

END = ";"
"""The token after each inner statement of a block, so that moving one out of the block is a change."""

_HOLDS_STATEMENTS = re.compile(
    r"(?:^|_)(?:block|body|declaration_list|statement_list)$|^(?:body_statement|then|else|do|begin|ensure|ERROR)$"
    r"|^(?:compound_statement|accessor_list|file_scoped_namespace_declaration)$"
)
_IS_STATEMENT = re.compile(r"_(?:statement|spec)$|^(?:(?:catch|except|except_group|finally|elif)_clause|elsif)$")
_IN_A_CASE = re.compile(r"_(?:case|default|statement_group)$")
_BLOCKS = {
    **dict.fromkeys(("if", "unless", "elif", "elsif"), "if"),
    **dict.fromkeys(("for", "foreach", "while", "do", "loop", "until"), "loop"),
    **dict.fromkeys(("try", "begin"), "try"),
    **dict.fromkeys(("catch", "except", "rescue", "finally"), "handler"),
    **dict.fromkeys(("switch", "match", "case", "select"), "switch"),
    **dict.fromkeys(("with", "synchronized"), "with"),
}
_LAYOUT = frozenset(("{", "}", ",", ";", ":", "->", "\\", "final", "var", "let", "const", "end", "then"))
_MEANINGFUL = frozenset((("{", "set"), ("{", "dictionary"), ("{", "object"), (":", "slice")))
"""Without them a set would read like a tuple, and `a[1:]` like `a[:1]`."""
_ANNOTATIONS = ("type", "type_annotation", "type_arguments")
_OPERATION = re.compile(r"binary|boolean|unary|not_operator")
_PIECE = re.compile(r"\w+|[^\w\s'\"`]")
_QUOTES = re.compile(r"\A[a-zA-Z]{0,2}#*(\"{3}|'{3}|[\"'`])(.*)\1#*\Z", re.DOTALL)
_SHORT_BYTES = 2000
"""A longer statement is seldom the same in the next version."""

ReadBefore = dict[object, tuple[Sequence[str], Sequence[int]]]
"""Inner statements by their text: their tokens, and the lines of those counted from the first.

Versions of a file may share one, since a long block differs from the last version in few of its statements.
"""


class _End(NamedTuple):
    """Of an inner statement that is being read."""

    node: Node
    key: object
    first_token: int


@dataclass(frozen=True, slots=True, eq=False)
class Statement:
    """An `if`, loop or `try` holds its whole block. Any other statement, such as a function, leaves out those in it."""

    line: int
    end_line: int
    block: str
    """One of "if", "loop", "try", "handler", "switch" and "with", or "" for a statement that is no block."""
    tokens: tuple[str, ...]
    lines: tuple[int, ...]
    """The line of each token."""
    own: tuple[int, ...]
    """The positions of the tokens that are in no inner statement."""
    scope: str
    """The name of the innermost definition around it."""
    scope_lines: tuple[int, int]

    def holds(self, other: "Statement") -> bool:
        """A definition holds its body too."""
        return self.line <= other.line and other.end_line <= self.end_line

    @property
    def head_end(self) -> int:
        """The line of the last token in front of the first inner statement."""
        return max((self.lines[at] for count, at in enumerate(self.own) if at == count), default=self.line)

    @property
    def own_tokens(self) -> tuple[str, ...]:
        return self.tokens if len(self.own) == len(self.tokens) else tuple(self.tokens[at] for at in self.own)


class Statements:
    """Those of one version of a file. Only the parts that are asked about are read."""

    def __init__(self, lines: Sequence[str], module: Module | None, read_before: ReadBefore | None = None) -> None:
        self._lines, self._module = lines, module
        self._read_before = {} if read_before is None else read_before
        self.is_whole = module is not None and module.is_whole
        self._known: dict[int, Statement | None] = {}

    @property
    def is_sound(self) -> bool:
        """It has a grammar, and no syntax error that is sure."""
        return self._module is not None and not self._module.is_broken

    def on(self, numbers: Sequence[int]) -> list[Statement]:
        """Those with a token on any of some ascending lines, in the order of the file, the outer before the inner."""
        if self._module is None:
            found = [self._of_line(number) for number in numbers if number <= len(self._lines)]
        else:
            found = [self._of_node(*each) for each in _statement_nodes(self._module.root, numbers)]
            if unparsed := [line for line in self._module.unparsed_lines if _overlaps(numbers, line, line)]:
                found = sorted([*found, *map(self._of_line, unparsed)], key=lambda it: it.line if it else 0)
        return [it for it in found if it and (it.block or _overlaps(numbers, it.lines[0], it.lines[-1]))]

    def all(self) -> list[Statement]:
        return self.on(range(1, len(self._lines) + 1))

    def _of_line(self, number: int) -> Statement | None:
        if number not in self._known:
            tokens = tuple(_PIECE.findall(self._lines[number - 1][:2000]))
            own, whole = tuple(range(len(tokens))), (1, len(self._lines))
            made = Statement(number, number, "", tokens, (number,) * len(tokens), own, "", whole)
            self._known[number] = made if tokens else None
        return self._known[number]

    def _of_node(self, node: Node, scope: Node | None) -> Statement | None:
        if node.id not in self._known:
            keeps_types = self._module is not None and self._module.grammar.is_only_types
            self._known[node.id] = _read(node, scope, () if keeps_types else _ANNOTATIONS, self._read_before)
        return self._known[node.id]


def owners(statements: Sequence[Statement]) -> dict[int, Statement]:
    """For each line, the smallest statement that holds its first word."""
    first: dict[int, Statement] = {}
    for statement in statements:
        for at in statement.own:
            token = statement.tokens[at]
            if token != "else" and (token[-1].isalnum() or token[-1] == "_"):
                first.setdefault(statement.lines[at], statement)
    for statement in statements:
        for at in statement.own:
            first.setdefault(statement.lines[at], statement)
    return first


def words_in(lines: Iterable[str]) -> set[str]:
    """The names, numbers and other words of some lines, with no parsing."""
    return set(re.findall(r"\w+", " ".join(lines)))


def _overlaps(numbers: Sequence[int], first: int, last: int) -> bool:
    at = bisect_left(numbers, first)
    return at < len(numbers) and numbers[at] <= last


@cache
def _is_statement(kind: str, parent: str) -> bool:
    """`parent` is "" for the file itself."""
    if "comment" in kind or kind.endswith("parameters") or _HOLDS_STATEMENTS.search(kind):
        return kind == "begin"
    if _IN_A_CASE.search(parent):
        return kind.endswith(("_statement", "_declaration"))
    return not parent or bool(_HOLDS_STATEMENTS.search(parent) or _IS_STATEMENT.search(kind))


def _statement_nodes(root: Node, numbers: Sequence[int]) -> Iterator[tuple[Node, Node | None]]:
    """Each with the definition around it."""
    if not numbers:
        return
    pending: list[tuple[Node, str, Node | None]] = [(child, "", None) for child in reversed(_among(root, numbers))]
    while pending:
        node, parent, scope = pending.pop()
        first, last = node.start_point.row + 1, node.end_point.row + 1
        if not _overlaps(numbers, first, last):
            continue
        if _is_statement(kind := node.type, parent):
            yield node, scope
        if node.named_child_count:
            inner = node if first < last and _name_of(node, is_top=scope is None) else scope
            pending += [(child, kind, inner) for child in reversed(_among(node, numbers))]


def _name_of(node: Node, *, is_top: bool = True) -> Node | None:
    """That of a definition. At the top of a file, a function may get it by assignment, as in `const f = () => {}`."""
    if field(node, "body"):
        name = field(node, "name")
        while name is None and (inner := _declared(node)):
            node = inner
            name = None if node.type.endswith("declarator") else node
        return name
    value = is_top and (field(node, "value") or field(node, "right"))
    return field(node, "name") or field(node, "left") if value and "function" in value.type else None


def _declared(node: Node) -> Node | None:
    """In C, a function's name stands within what says that it is a function and returns a pointer."""
    if node.type == "reference_declarator":
        return node.named_child(0)
    return field(node, "declarator") if node.type == "function_definition" or "declarator" in node.type else None


def _among(node: Node, numbers: Sequence[int]) -> list[Node]:
    """Its children from the first of the lines to the last. A file may have thousands, and be asked line by line."""
    children = node.named_children
    start = bisect_left(children, numbers[0] - 1, key=lambda child: child.end_point.row)
    return children[start : bisect_left(children, numbers[-1], start, key=lambda child: child.start_point.row)]


def _read(statement: Node, scope: Node | None, left_out: Sequence[str], before: ReadBefore) -> Statement | None:
    """None for one with no tokens, such as a docstring."""
    only = statement.named_children[0] if statement.named_child_count == 1 else statement
    if statement.type == "expression_statement" and only.type in ("string", "concatenated_string"):
        return None
    first_words = (statement.text or b"")[:24].removeprefix(b"async ")
    keyword = re.match(rb"[a-z]+(?![\w.]| *=)", first_words)
    block = _BLOCKS.get(keyword[0].decode(), "") if keyword and statement.named_child_count else ""
    tokens, lines, own = _tokens(statement, left_out, before, with_inner=bool(block))
    if not own:
        return None
    around = scope or statement
    return Statement(
        statement.start_point.row + 1,
        max(lines[-1], statement.end_point.row + bool(statement.end_point.column)),
        block,
        tuple(tokens),
        tuple(lines),
        tuple(own),
        text(_name_of(scope)) if scope else "",
        (around.start_point.row + 1, around.end_point.row + 1),
    )


def _tokens(
    statement: Node, left_out: Sequence[str], before: ReadBefore, *, with_inner: bool
) -> tuple[list[str], list[int], list[int]]:
    """With the line of each, and the positions of those that are in no inner statement."""
    tokens, lines, own = list[str](), list[int](), list[int]()
    # An explicit stack, because code may nest deeper than Python's recursion allows.
    pending: list[tuple[Node | _End, Node, bool]] = [(statement, statement, True)]
    while pending:
        node, parent, is_own = pending.pop()
        if isinstance(node, _End):
            tokens.append(END)
            lines.append(node.node.end_point.row + 1)
            if node.key:
                line = node.node.start_point.row + 1
                before[node.key] = tokens[node.first_token :], [it - line for it in lines[node.first_token :]]
            continue
        kind, line, start = node.type, node.start_point.row + 1, len(tokens)
        if "comment" in kind or (kind in left_out and node.is_named):
            continue
        if node is not statement and node.is_named and _is_statement(kind, parent.type):
            if not with_inner:
                continue
            is_short = node.end_byte - node.start_byte < _SHORT_BYTES and not node.has_error
            key = is_short and (kind, node.descendant_count, node.text, left_out)
            if known := before.get(key):
                tokens += known[0]
                lines += [line + offset for offset in known[1]]
                continue
            is_own = False
            pending.append((_End(node, key, start), parent, False))
        if (pieces := _pieces(node, kind)) is not None:
            tokens += [piece for _, piece in pieces]
            lines += [line + offset for offset, _ in pieces]
        elif node.child_count:
            pending += [(child, node, is_own) for child in reversed(node.children)]
        elif (token := text(node).strip()) and not _is_layout(token, kind, parent):
            tokens.append(token)
            lines.append(line)
        if is_own:
            own += range(start, len(tokens))
    return tokens, lines, own


def _pieces(node: Node, kind: str) -> list[tuple[int, str]] | None:
    """The words and signs of a string or of a macro's body, each with the number of lines before it."""
    if (kind == "regex_pattern" or ("string" in kind and kind != "concatenated_string")) and node.is_named:
        return list(_string_pieces(text(node)))
    if kind == "preproc_arg":
        rows = enumerate(text(node).split("\n"))
        return [(offset, piece) for offset, words in rows for piece in _PIECE.findall(words.rstrip("\\"))]
    return None


def _is_layout(token: str, kind: str, parent: Node) -> bool:
    if token in _LAYOUT:
        return (token, parent.type) not in _MEANINGFUL
    return kind in "()" and not _is_needed(parent)


def _is_needed(parentheses: Node) -> bool:
    """Whether they make a call, or decide the order of two operations."""
    if "argument" in parentheses.type or "parameter" in parentheses.type:
        return True
    around, inside = parentheses.parent, parentheses.named_children
    return bool(around and inside and _OPERATION.search(around.type) and _OPERATION.search(inside[0].type))


def _string_pieces(written: str) -> Iterator[tuple[int, str]]:
    """Its words and signs, each with the number of lines before it. They start with a quote, to differ from names."""
    content = quoted[2] if (quoted := _QUOTES.match(written)) else written
    if not _PIECE.search(content):
        yield 0, f'"{content}'
    for offset, line in enumerate(content[:20_000].split("\n")):
        yield from ((offset, f'"{piece}') for piece in _PIECE.findall(line.replace("\\'", "'").replace('\\"', '"')))
