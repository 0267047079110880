"""Python's grammar. Its outline is found by a walk, which is quicker than queries, and it has tokens of its own."""

import ast
import inspect
import re
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from typing import ClassVar

import tree_sitter_python
from tree_sitter import Node, QueryCursor, Tree

from backstory.code.engine.grammar import Grammar, ParsedFile
from backstory.code.engine.outline import source_without
from backstory.code.engine.parsing import parse_past_repeated_errors
from backstory.code.engine.rules import ImportedName, SymbolNodes, Table
from backstory.code.languages.python import syntax
from backstory.code.languages.python.recovery import with_errors_isolated
from backstory.code.languages.python.syntax import parts
from backstory.code.languages.python.tokens import normalised_tokens
from backstory.code.nodes import field, path_to, text
from backstory.code.source import Unparsable
from backstory.code.symbols import Definition, Details, Place, Symbol, SymbolKind

_MAX_NESTING = 200
"""Python itself stops at 100 levels of indentation; the grammar crashes its process at 511."""
_DEEP_INDENT = re.compile(rf"\n([ \t\f]{{{_MAX_NESTING // 8},}})")
# Definitions inside these still belong to the surrounding scope.
_TRANSPARENT = frozenset(
    {"block", "if_statement", "elif_clause", "else_clause", "try_statement", "except_clause", "finally_clause"}
    | {"with_statement", "for_statement", "while_statement", "match_statement", "case_clause", "ERROR"}
)


class Python(Grammar):
    queries = ("python/python.scm",)
    defined_name = re.compile(rb"^(?:[ \t]*(?:async +)?(?:def|class) +|(?=\w+ *[:=]))(\w+)", re.MULTILINE)
    names = ("identifier",)
    accesses: ClassVar = {"attribute": ("object", "attribute")}
    calls: ClassVar[Table] = {"call": "function"}
    wrappers: ClassVar[Table] = {"await": "first"}

    def check(self, text: str) -> None:
        # Nesting needs as many different widths of indentation as it has levels.
        if len({len(indent.replace("\t", " " * 8)) for indent in _DEEP_INDENT.findall(text)}) > _MAX_NESTING:
            raise Unparsable(f"it has more than {_MAX_NESTING} levels of indentation")

    def parse(self, data: bytes, old: Tree | None = None) -> Tree:
        return parse_past_repeated_errors(self.language, data) or syntax.parse(data, old)

    def recovered(self, text: str) -> str:
        return with_errors_isolated(text)

    def is_mistaken(self, text: str) -> bool:
        try:
            with warnings.catch_warnings(action="ignore"):
                ast.parse(text)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return True
        return False

    def without_gaps(self, text: str) -> str:
        return text

    def definitions(self, root: Node) -> dict[str, SymbolNodes]:
        found: dict[str, SymbolNodes] = {}
        pending = [("", node) for node in reversed(root.named_children)]
        while pending:
            prefix, node = pending.pop()
            kind = node.type
            if kind in _TRANSPARENT:
                pending += [(prefix, child) for child in reversed(node.named_children)]
            elif kind == "expression_statement":
                for name in () if prefix else _assigned_names(node):
                    found.setdefault(name, SymbolNodes(SymbolKind.CONSTANT)).nodes.append(node.named_children[0])
            elif (inner := syntax.undecorated(node)).type in syntax.DEFINITIONS:
                name = prefix + text(field(inner, "name"))
                is_class = inner.type == "class_definition"
                entry = found.setdefault(name, SymbolNodes(SymbolKind.CONSTANT))
                entry.kind = SymbolKind.CLASS if is_class else SymbolKind.FUNCTION
                entry.nodes.append(node)
                if is_class and (body := field(inner, "body")):
                    pending.append((f"{name}.", body))
        return found

    def symbol(self, place: Place, found: SymbolNodes) -> Symbol:
        nodes = sorted(found.nodes, key=syntax.is_overload) if len(found.nodes) > 1 else found.nodes
        definitions = tuple(
            Definition(node.start_point.row + 1, syntax.undecorated(node).start_point.row + 1, node.end_point.row + 1)
            for node in nodes
        )
        tokens = partial(normalised_tokens, found.nodes, place.leaf, is_method=bool(place.owner))
        return Symbol(place, found.kind, definitions, tokens, partial(_details, nodes))

    def spelling(self, found: SymbolNodes) -> list[object]:
        is_class = found.kind is SymbolKind.CLASS
        return [piece for node in found.nodes for piece in source_without(node, _bodies(node) if is_class else ())]

    def read_import(self, statement: Node) -> Iterator[ImportedName]:
        for node, entry in syntax.read_import(statement):
            yield ImportedName(entry, node, entry.alias or entry.name or entry.module.partition(".")[0], statement)

    def doc(self, root: Node) -> str:
        return _docstring(root)

    def is_marked_public(self, file: ParsedFile, symbol: Symbol) -> bool:
        return not symbol.place.leaf.startswith("_")

    def is_body_line(self, file: ParsedFile, number: int, header: int) -> bool:
        """It starts within the statements under the header, and not in a docstring."""
        line = file.lines[number - 1]
        point = (number - 1, len(line) - len(line.lstrip()))
        node = file.root.descendant_for_point_range(point, (point[0], point[1] + 1))
        outer = path_to(file.root, node) if node else []
        if any(n.type == "string" and n.parent and n.parent.type in ("expression_statement", "block") for n in outer):
            return False
        return any(n.type == "block" and n.start_point.row >= header for n in outer)

    def is_abstract(self, method: Symbol, source: str, body: Sequence[str]) -> bool:
        is_stub = bool(body) and body[-1].startswith("raise NotImplementedError")
        return is_stub or "abstractmethod" in " ".join(method.details.decorators)


def _bodies(definition: Node) -> Iterator[Node]:
    """Those of a class's methods."""
    block = field(syntax.undecorated(definition), "body")
    for member in map(syntax.undecorated, block.named_children if block else ()):
        if member.type == "function_definition" and (body := field(member, "body")):
            yield body


def _assigned_names(statement: Node) -> Iterator[str]:
    assignment: Node | None = statement.named_child(0)
    while assignment is not None and assignment.type == "assignment":
        target = field(assignment, "left")
        assignment = field(assignment, "right")
        if target is not None and assignment is not None:
            names = parts(target) if target.type in ("pattern_list", "tuple_pattern") else [target]
            yield from (text(name) for name in names if name.type == "identifier")


def _details(nodes: Sequence[Node]) -> Details:
    node = syntax.undecorated(nodes[0])
    body = field(node, "body")
    if body is None:
        return Details(signature=text(node).partition("\n")[0][:200], find_calls=partial(_calls, nodes))
    bases = field(node, "superclasses")
    header = " ".join(text(child) for child in node.children if child != body and not child.is_extra)
    return Details(
        signature=" ".join(header.split())
        .replace(" (", "(", 1)
        .replace("( ", "(")
        .replace(", )", ")")
        .replace(" )", ")")
        .rstrip(" :"),
        doc=_docstring(body),
        decorators=tuple(syntax.decorators(node)),
        bases=tuple(text(base) for base in parts(bases) if base.type != "keyword_argument") if bases else (),
        find_calls=lambda: () if node.type == "class_definition" else _calls(nodes),
    )


def _calls(nodes: Sequence[Node]) -> tuple[str, ...]:
    callees = (
        callee for node in nodes for callee in QueryCursor(GRAMMAR.query("calls")).captures(node).get("callee", ())
    )
    ordered = sorted(callees, key=lambda callee: callee.end_byte)
    return tuple(dict.fromkeys(_callee_name(callee) for callee in ordered))


def _callee_name(callee: Node) -> str:
    """`a.b.c` as written; only `.c` where it hangs on a longer expression."""
    written = text(callee)
    is_plain = all(word.isidentifier() or word == "super()" for word in written.split("."))
    return written if is_plain else "." + text(field(callee, "attribute"))


def _docstring(body: Node) -> str:
    first = next((child for child in body.named_children if not child.is_extra), None)
    string = first.named_child(0) if first is not None and first.type == "expression_statement" else None
    if string is None or string.type != "string":
        return ""
    return inspect.cleandoc("".join(text(piece) for piece in string.children[1:-1])).strip()


GRAMMAR = Python(tree_sitter_python.language())
