"""A definition's tokens, with all that cannot change its behaviour left out or spelled one way.

Fingerprints are made of these and are stored, so the output holds only the source's own tokens and
three marks for layout. No node kind reaches it, and parentheses follow Python's precedence and not
the grammar's shape: a new grammar may need changes here, but must give the same tokens.
"""

import re
import sys
from collections.abc import Callable, Sequence

from tree_sitter import Node

from backstory.code.languages.python.syntax import decorators, is_overload, literal, parts, undecorated
from backstory.code.nodes import field, text
from backstory.system.text import from_utf8

_INDENT, _DEDENT, _NEWLINE, _OWN_NAME = "<indent>", "<dedent>", "<newline>", "<name>"

_Items = Sequence[Node | str]

_STATEMENTS_REMEMBERED = 10_000
_remembered: dict[object, Sequence[str]] = {}

_ATOM = 18
_BINARY = {
    "or": 4, "and": 5, "|": 8, "^": 9, "&": 10, "<<": 11, ">>": 11, "+": 12, "-": 12,
    "*": 13, "/": 13, "//": 13, "%": 13, "@": 13, "**": 15,
}  # fmt: skip
_PRECEDENCE = {
    "lambda": 2, "conditional_expression": 3, "not_operator": 6, "comparison_operator": 7,
    "unary_operator": 14, "await": 16, "yield": 1, "named_expression": 1,
}  # fmt: skip
_TUPLES = ("tuple", "expression_list", "pattern_list", "tuple_pattern")
_STRINGS = ("string", "concatenated_string")
# In these classes a bare annotation declares a field.
_RECORD = re.compile(r"dataclass|define|frozen|attrs?\.s\b|NamedTuple|BaseModel|BaseSettings|Struct\b|SQLModel")


def normalised_tokens(definitions: Sequence[Node], name: str, *, is_method: bool) -> list[str]:
    real = [node for node in definitions if not is_overload(node)] or list(definitions)
    return [token for node in real for token in _Normaliser(node, name, is_method).tokens(node)]


class _Normaliser:
    def __init__(self, definition: Node, name: str, is_method: bool) -> None:
        self._body = field(undecorated(definition), "body")
        self._own_name = field(undecorated(definition), "name") or field(definition, "left")
        self._name = name
        self._own_spellings = (f"self.{name}", f"cls.{name}") if is_method else (name,)
        self._in_class = undecorated(definition).type == "class_definition"

    def tokens(self, node: Node) -> list[str]:
        # An explicit stack, because brackets may nest deeper than Python's recursion allows.
        tokens: list[str] = []
        pending: list[Node | str] = [node]
        while pending:
            item = pending.pop()
            if isinstance(item, str):
                tokens.append(item)
            elif rule := _RULES.get(item.type):
                pending.extend(reversed(rule(self, item)))
            elif item.child_count:
                pending.extend(reversed(_children(item)))
            elif word := text(item):
                tokens.append(word)
        return tokens

    def identifier(self, node: Node) -> _Items:
        word = text(node)
        if word != self._name:
            return [word]
        parent = node.parent
        assert parent
        is_member = node in (field(parent, "attribute"), field(parent, "name"))
        is_own = node == self._own_name or (self._in_class and not is_member)
        is_accessor = text(parent) in (f"{word}.setter", f"{word}.deleter", f"{word}.getter")
        return [_OWN_NAME if is_own or is_accessor else word]

    def call(self, node: Node) -> _Items:
        callee, *rest = _children(node)
        steps = [text(step) for step in parts(callee)] if callee.type == "attribute" else [text(callee)]
        if ".".join(steps) in self._own_spellings:
            return [*steps[:-1], _OWN_NAME, *rest]
        return [callee, *rest]

    def function(self, node: Node) -> _Items:
        left_out = [field(node, "return_type"), field(node, "type_parameters")]
        if self._in_class:
            left_out.append(field(node, "body"))
        return [child for child in _children(node) if child not in left_out and child.type != "->"]

    def class_(self, node: Node) -> _Items:
        bases = field(node, "superclasses")
        left_out = [field(node, "type_parameters"), bases if bases is not None and not parts(bases) else None]
        return [child for child in _children(node) if child not in left_out]

    def block(self, node: Node) -> _Items:
        statements = [child for child in parts(node) if not _is_inert(child)]
        is_body = node == self._body
        pieces = (self._statement_tokens(statement) if is_body else (statement,) for statement in statements)
        return [_INDENT, *(item for piece in pieces for item in (*piece, _NEWLINE)), _DEDENT]

    def _statement_tokens(self, statement: Node) -> Sequence[str]:
        """Mining history meets each statement in hundreds of versions, so they are remembered by their source."""
        source, inner = statement.text or b"", undecorated(statement)
        if self._in_class and inner.type == "function_definition" and (body := field(inner, "body")):
            source = source[: body.start_byte - statement.start_byte]
        key = (source, self._own_spellings, self._in_class, statement.start_point.column)
        if (tokens := _remembered.get(key)) is None:
            if len(_remembered) > _STATEMENTS_REMEMBERED:
                _remembered.clear()
            tokens = _remembered[key] = tuple(map(sys.intern, self.tokens(statement)))
        return tokens

    def else_(self, node: Node) -> _Items:
        """An `else` that holds nothing but an `if` is an `elif`."""
        body = field(node, "body")
        statements = [child for child in parts(body) if not _is_inert(child)] if body else []
        is_elif = [each.type for each in (node.parent, *statements) if each] == ["if_statement", "if_statement"]
        return ["elif", *_children(statements[0])[1:]] if is_elif else _children(node)

    def annotated(self, node: Node) -> _Items:
        annotation = field(node, "type")
        return [child for child in _children(node) if child != annotation and child.type != ":"]

    def statement(self, node: Node) -> _Items:
        return self.tuple_(node) if any(child.type == "," for child in node.children) else _children(node)

    def parenthesised(self, node: Node) -> _Items:
        inner = node
        while inner.type == "parenthesized_expression" and len(content := parts(inner)) == 1:
            inner = content[0]
        if inner == node:
            return _children(node)
        return ["(", inner, ")"] if _precedence(inner) < _precedence_needed(node) else [inner]

    def tuple_(self, node: Node) -> _Items:
        members = parts(node)
        if len(members) == 1 and not any(child.type == "," for child in node.children):
            return members
        return ["(", *(item for member in members for item in (member, ",")), ")"]

    def subscript(self, node: Node) -> _Items:
        value, *index = parts(node)
        if any(child.type == "," for child in node.children):
            return [value, "[", "(", *(item for member in index for item in (member, ",")), ")", "]"]
        return [value, "[", *index, "]"]

    def arguments(self, node: Node) -> _Items:
        members = parts(node)
        return members if len(members) == 1 and members[0].type == "generator_expression" else _children(node)

    def unbracketed(self, node: Node) -> _Items:
        """Statements whose list may or may not stand in parentheses."""
        items = [child for child in _children(node) if child.type not in ("(", ")")]
        if node.type == "delete_statement" and items[-1].type in _TUPLES:
            return [items[0], *self.unbracketed(items[-1])]
        return items

    def number(self, node: Node) -> _Items:
        value = literal(text(node))
        return [hex(value) if isinstance(value, int) else str(value)]

    def string(self, node: Node) -> _Items:
        """Adjacent literals joined and their escapes read, so that neither quotes nor wrapping count."""
        items: list[Node | str] = []
        run, mark = "", '"'
        for string in parts(node) if node.type == "concatenated_string" else [node]:
            opening = text(string.child(0)).lower()
            mark = 'b"' if "b" in opening else 't"' if "t" in opening else mark
            # The text between the pieces is cut from the source: the grammar misplaces a raw string's last backslashes.
            source, start = string.text or b"", len(opening)
            for piece in (child for child in string.children if child.type == "interpolation"):
                items += [
                    mark + run + _string_value(source[start : piece.start_byte - string.start_byte], opening),
                    piece,
                ]
                run, start = "", piece.end_byte - string.start_byte
            run += _string_value(source[start : -len(opening.lstrip("bfrtu")) or None], opening)
        return [*items, mark + run]

    def format_specifier(self, node: Node) -> _Items:
        return [text(node)]


_RULES: dict[str, Callable[[_Normaliser, Node], _Items]] = {
    "identifier": _Normaliser.identifier,
    "call": _Normaliser.call,
    "function_definition": _Normaliser.function,
    "class_definition": _Normaliser.class_,
    "block": _Normaliser.block,
    "else_clause": _Normaliser.else_,
    "expression_statement": _Normaliser.statement,
    "parenthesized_expression": _Normaliser.parenthesised,
    "subscript": _Normaliser.subscript,
    "argument_list": _Normaliser.arguments,
    "format_specifier": _Normaliser.format_specifier,
    **dict.fromkeys(("assignment", "typed_parameter", "typed_default_parameter"), _Normaliser.annotated),
    **dict.fromkeys(("import_from_statement", "with_clause", "delete_statement"), _Normaliser.unbracketed),
    **dict.fromkeys(("integer", "float"), _Normaliser.number),
    **dict.fromkeys(_TUPLES, _Normaliser.tuple_),
    **dict.fromkeys(_STRINGS, _Normaliser.string),
}


def _children(node: Node) -> list[Node]:
    """Without comments, line continuations and a trailing comma."""
    children = [child for child in node.children if not child.is_extra or child.is_error]
    if children and children[-1].type == ",":
        del children[-1]
    elif len(children) > 2 and children[-2].type == "," and children[-1].type in (")", "]", "}"):
        del children[-2]
    return children


def _is_inert(statement: Node) -> bool:
    """Docstrings, `pass`, `...`, overloads and bare annotations."""
    if statement.type == "decorated_definition":
        return is_overload(statement)
    if statement.type != "expression_statement":
        return statement.type == "pass_statement"
    if statement.named_child_count != 1:
        return False
    only = statement.named_children[0]
    if only.type == "assignment" and field(only, "right") is None:
        owner = statement.parent.parent if statement.parent else None
        if owner is None or owner.type != "class_definition":
            return True
        return not _RECORD.search(" ".join([*decorators(owner), text(field(owner, "superclasses"))]))
    return only.type in (*_STRINGS, "ellipsis")


def _precedence(node: Node) -> int:
    if node.type in ("binary_operator", "boolean_operator"):
        return _BINARY.get(text(field(node, "operator")), _ATOM)
    return _PRECEDENCE.get(node.type, _ATOM)


def _precedence_needed(node: Node) -> int:
    """How tightly an expression must bind to stand in this place without parentheses."""
    parent = node.parent
    assert parent
    is_first = node.start_byte == parent.start_byte
    match parent.type:
        case "binary_operator" | "boolean_operator":
            own = _precedence(parent)
            if own == _BINARY["**"]:
                return own + 1 if is_first else _PRECEDENCE["unary_operator"]
            return own if is_first else own + 1
        case "comparison_operator":
            return _precedence(parent) + 1
        case "not_operator" | "unary_operator":
            return _precedence(parent)
        case "conditional_expression":
            return _PRECEDENCE["lambda"] if node.end_byte == parent.end_byte else _precedence(parent) + 1
        case "await":
            return _ATOM
        case "attribute" | "subscript" | "call" if is_first:
            return _ATOM
        case "for_in_clause" | "if_clause":
            return _BINARY["or"]
    return 0


def _string_value(written: bytes, opening: str) -> str:
    content = from_utf8(written)
    if "f" in opening or "t" in opening:
        content = content.replace("{{", "{").replace("}}", "}")
    if "r" in opening or "\\" not in content:
        return content
    # The space keeps a final quote of the content apart from the closing ones.
    quotes = opening[-1] * 3
    value = literal(f"{'b' if 'b' in opening else ''}{quotes}{content} {quotes}")
    return (value.decode("latin-1") if isinstance(value, bytes) else str(value))[:-1]
