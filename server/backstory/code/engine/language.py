"""A grammar and its rules for names, behind the interface that all languages share."""

import re
from collections.abc import Callable, Collection
from functools import partial
from typing import cast

from tree_sitter import Node, Parser, Tree

from backstory.code import language
from backstory.code.engine import details, outline
from backstory.code.engine.grammar import Grammar
from backstory.code.engine.layout import Layout
from backstory.code.engine.mending import with_brackets_closed
from backstory.code.engine.names import Names, scopes_of
from backstory.code.engine.nodes import holds
from backstory.code.engine.scopes import find_imports
from backstory.code.module import Module
from backstory.code.source import Unparsable
from backstory.code.symbols import Import, Symbol

MAX_DEPTH = 2_000
"""Levels of the syntax tree. Queries and walks up a tree slow down with the square of its depth."""
_LONG_LINE = re.compile(r"^.{1000,}", re.MULTILINE)
_CALLS_IN_LONG_LINES = 200


class Engine:
    def __init__(self, grammar: Grammar, names: type[Names]) -> None:
        self.name = grammar.name
        self.defined_name = grammar.defined_name
        self._grammar, self._names = grammar, names

    def check(self, text: str) -> None:
        long = "".join(_LONG_LINE.findall(text))
        if 2 * len(long) > len(text) and long.count(")") > _CALLS_IN_LONG_LINES:
            raise Unparsable("it is minified: most of it is code in lines of over 1,000 characters")

    def parse(self, data: bytes, old: Tree | None = None) -> Tree:
        parser = Parser(self._grammar.language)
        tree = parser.parse(data, old) if old else parser.parse(data)
        _check_depth(tree.root_node)
        return tree

    def mended(self, text: str) -> str:
        return with_brackets_closed(text)

    def definitions(self, root: Node) -> dict[str, outline.Found]:
        return outline.find_definitions(self._grammar, root)

    def symbol(self, path: str, name: str, found: language.Found) -> Symbol:
        return details.make_symbol(self._grammar, path, name, cast(outline.Found, found))

    def imports(self, root: Node) -> tuple[Import, ...]:
        return tuple(brought.entry for brought in find_imports(self._grammar, root))

    def doc(self, root: Node) -> str:
        return details.file_doc(self._grammar, root)

    def is_name(self, node: Node) -> bool:
        return "identifier" in node.type and not node.child_count

    def is_in_import(self, module: Module, name: Node) -> bool:
        return any(holds(brought.statement, name) for brought in scopes_of(self._grammar, module).imports)

    def resolvers(self, files: Collection[str], sources: language.Sources) -> Callable[[], Names]:
        return partial(self._names, self._grammar, Layout(files, sources))


def _check_depth(root: Node) -> None:
    """Only a node with enough descendants can lead too deep, so few are visited."""
    level = [root]
    for depth in range(MAX_DEPTH):
        level = [child for node in level for child in node.children if child.descendant_count >= MAX_DEPTH - depth]
        if not level:
            return
    raise Unparsable(f"its syntax is nested more than {MAX_DEPTH:,} levels deep")
