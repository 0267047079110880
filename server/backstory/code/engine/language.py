"""A grammar and its rules for names, behind the interface that all languages share."""

from collections.abc import Callable, Collection
from functools import partial
from typing import cast

from tree_sitter import Node, Tree

from backstory.code import language
from backstory.code.engine import details, outline
from backstory.code.engine.grammar import Grammar
from backstory.code.engine.layout import Layout
from backstory.code.engine.limits import check_not_minified, parse_within_limits
from backstory.code.engine.mending import with_brackets_closed
from backstory.code.engine.names import Names, scopes_of
from backstory.code.engine.scopes import find_imports
from backstory.code.module import Module
from backstory.code.nodes import holds
from backstory.code.symbols import Import, Symbol


class Engine:
    def __init__(self, grammar: Grammar, names: type[Names]) -> None:
        self.name = grammar.name
        self.defined_name = grammar.defined_name
        self.grammar, self._names = grammar, names

    def check(self, text: str) -> None:
        check_not_minified(text)

    def parse(self, data: bytes, old: Tree | None = None) -> Tree:
        return parse_within_limits(self.grammar.language, data, old)

    def mended(self, text: str) -> str:
        return with_brackets_closed(text)

    def definitions(self, root: Node) -> dict[str, outline.Found]:
        return outline.find_definitions(self.grammar, root)

    def symbol(self, path: str, name: str, found: language.Found) -> Symbol:
        return details.make_symbol(self.grammar, path, name, cast(outline.Found, found))

    def imports(self, root: Node) -> tuple[Import, ...]:
        return tuple(brought.entry for brought in find_imports(self.grammar, root))

    def doc(self, root: Node) -> str:
        return details.file_doc(self.grammar, root)

    def is_name(self, node: Node) -> bool:
        return "identifier" in node.type and not node.child_count

    def is_in_import(self, module: Module, name: Node) -> bool:
        return any(holds(brought.statement, name) for brought in scopes_of(module).imports)

    def resolvers(self, files: Collection[str], sources: language.Sources) -> Callable[[], Names]:
        return partial(self._names, Layout(files, sources))
