"""One parsed source file."""

import contextlib
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher
from functools import cached_property
from itertools import filterfalse

from tree_sitter import Node, Tree

from backstory.code.engine.gaps import may_have_spread
from backstory.code.engine.grammar import grammar_of
from backstory.code.engine.parsing import edited_tree
from backstory.code.engine.rules import ImportedName, SymbolNodes
from backstory.code.engine.scopes import Scopes
from backstory.code.language import is_test, is_test_code, language_of
from backstory.code.nodes import Nesting, holds
from backstory.code.source import Unparsable, check_parsable
from backstory.code.symbols import Import, Place, Symbol, SymbolKind
from backstory.system.text import from_utf8, to_utf8

_CONFLICT_MARKER = re.compile(r"^(?:[<>|]{7}(?: .*)?|={7})$", re.MULTILINE)
_WORD = re.compile(r"//.*|/\*.*?\*/|(\w+|\S)")
_ONLY_A_MACRO = re.compile(r"\s*[A-Z_]\w*+(?:\(.*\))?\s*")
"""It may as well share its line, so it must not count towards a fingerprint."""


class Module:
    """A file's text at one moment. Broken source is ordinary input: it gives the symbols that can be made out."""

    def __init__(
        self,
        path: str,
        text: str,
        *,
        mend: bool = False,
        last_whole: str | None = None,
        similar: "Module | None" = None,
    ) -> None:
        """`last_whole` is an earlier text that parsed. It stands in for lines that are half typed.
        Failing that, `mend` keeps each syntax error within its own definition.

        `similar` is another version of the file. It only makes parsing quicker.
        """
        self.language = language_of(path)
        self.grammar = grammar_of(path)
        self.path = path
        self.text = text
        self._spellings: dict[str, int] = {}
        check_parsable(text)
        self._code = self._seen = self.grammar.readable(text)
        self.tree = self._as_written = self._parse(self._code, similar)
        self.is_whole = not self.tree.root_node.has_error
        if not self.is_whole and last_whole is not None:
            self._read_as(_with_old_lines(self._code, self.grammar.readable(last_whole)))
        if mend and self.root.has_error:
            self._read_as(self._recovered())
        if self.root.has_error and may_have_spread(self.root):
            self._read_around_gaps()

    def _parse(self, text: str, similar: "Module | None" = None) -> Tree:
        check_parsable(text)
        self.grammar.check(text)
        data = to_utf8(text)
        if (
            similar
            and similar.is_whole
            and similar.grammar is self.grammar
            and (old := edited_tree(similar.tree, to_utf8(similar._code), data))  # noqa: SLF001
        ):
            tree = self.grammar.parse(data, old)
            if not tree.root_node.has_error:  # Recovery from errors depends on the old tree, and results must not.
                return tree
        return self.grammar.parse(data)

    def _recovered(self) -> str:
        return self.grammar.recovered(_CONFLICT_MARKER.sub("", self._code) if "<<<<<<<" in self._code else self._code)

    def _read_as(self, recovered: str) -> None:
        with contextlib.suppress(Unparsable):
            if recovered != self._code and not (tree := self._parse(recovered)).root_node.has_error:
                self.tree = tree

    def _read_around_gaps(self) -> None:
        """Only where that brings symbols back. Most gaps stay within their statement by themselves."""
        with contextlib.suppress(Unparsable):
            if (rest := self.grammar.without_gaps(self._code)) != self._code:
                tree = self._parse(rest)
                if self.grammar.definitions(tree.root_node).keys() - self.grammar.definitions(self.root).keys():
                    self.tree, self._seen = tree, rest

    @cached_property
    def is_broken(self) -> bool:
        """Whether it surely has a syntax error. A file that is not whole may only be ahead of its grammar."""
        if self.is_whole:
            return False
        with contextlib.suppress(Unparsable):
            return _CONFLICT_MARKER.search(self._code) is not None or self.grammar.is_mistaken(self._code)
        return True

    @property
    def flaw(self) -> str:
        """What follows the name of a file that is not whole, in a sentence."""
        line = self.first_error_line()
        if self.is_broken:
            return f"has a syntax error near line {line}"
        return f"is read in part, because Backstory's grammar does not understand the code near line {line}"

    @cached_property
    def unparsed_lines(self) -> list[int]:
        """Those that say something and that the parser was not shown, such as a template's or an `#ifdef`."""
        if self._seen is self.text:
            return []
        pairs = enumerate(zip(self.lines, self._seen.split("\n"), strict=True), 1)
        hidden = (number for number, (written, seen) in pairs if written.strip() and not seen.strip())
        return [number for number in hidden if self.language.comment_in(self.lines[number - 1]) is None]

    def _unparsed_in(self, node: Node) -> list[int]:
        """Between its first line and its last."""
        lines = self.unparsed_lines
        return lines[bisect_right(lines, node.start_point.row + 1) : bisect_left(lines, node.end_point.row + 1)]

    @property
    def root(self) -> Node:
        return self.tree.root_node

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def found(self) -> Mapping[str, SymbolNodes]:
        """Lines within a definition that were not parsed, such as an `#ifdef`, still decide what it does."""
        found = self.grammar.definitions(self.root)
        for site in (site for each in found.values() for site in each.sites) if self.unparsed_lines else ():
            own = set(self._unparsed_in(site.node)).difference(*map(self._unparsed_in, site.hidden))
            written = filterfalse(_ONLY_A_MACRO.fullmatch, (self.lines[number - 1] for number in sorted(own)))
            site.context += tuple(word for line in written for word in _WORD.findall(line) if word)
        return found

    @cached_property
    def symbols(self) -> dict[str, Symbol]:
        """By dotted name, in the order of the file."""
        return {name: self.symbol(name) for name in self.found}

    def symbol(self, name: str) -> Symbol:
        """One symbol, without the cost of making them all."""
        return self.grammar.symbol(Place(self.path, name), self.found[name])

    def spelling(self, name: str) -> int:
        """A cheap value that is equal in two versions, within one process, only if the fingerprints are."""
        if name not in self._spellings:
            self._spellings[name] = hash((self.language.name, *self.grammar.spelling(self.found[name])))
        return self._spellings[name]

    @cached_property
    def imported_names(self) -> list[ImportedName]:
        return self.grammar.imports(self.root)

    @cached_property
    def imports(self) -> tuple[Import, ...]:
        return tuple(imported.entry for imported in self.imported_names)

    def is_in_import(self, name: Node) -> bool:
        return self._import_statements.around(name) is not None

    def imports_at(self, name: Node) -> list[ImportedName]:
        """Those of which a name in an import is a part."""
        return [each for each in self.imported_names if holds(each.node, name)] if self.is_in_import(name) else []

    @cached_property
    def _import_statements(self) -> Nesting[ImportedName]:
        return Nesting((imported.statement, imported) for imported in self.imported_names)

    @cached_property
    def scopes(self) -> Scopes:
        return Scopes(self.grammar, self.root, self.found)

    @cached_property
    def doc(self) -> str:
        return self.grammar.doc(self.root)

    def symbol_at(self, line: int) -> Symbol | None:
        """The innermost symbol that holds a line."""
        return self._holders.get(line)

    @cached_property
    def _holders(self) -> dict[int, Symbol]:
        outermost_first = sorted(self.symbols.values(), key=lambda symbol: -symbol.name.count("."))[::-1]
        return {
            line: symbol
            for symbol in outermost_first
            for part in symbol.definitions
            for line in range(part.first, part.last + 1)
        }

    def members(self, symbol: Symbol) -> list[Symbol]:
        return [member for member in self.symbols.values() if member.place.owner == symbol.name]

    def source(self, symbol: Symbol, *, with_members: bool = True) -> str:
        inner = [] if with_members or symbol.kind is not SymbolKind.CLASS else self.members(symbol)
        hidden = {line for member in inner for part in member.definitions for line in range(part.first, part.last + 1)}
        numbers = (line for part in symbol.definitions for line in range(part.first, part.last + 1))
        return "\n".join(self.lines[line - 1] for line in numbers if line not in hidden and line <= len(self.lines))

    def body_lines(self, symbol: Symbol) -> Iterator[tuple[int, str]]:
        """A function's numbered lines of code, stripped, without its header, comments and docstring."""
        part = symbol.definitions[-1]
        for number, line in enumerate(self.lines[part.line : part.last], part.line + 1):
            is_code = line.strip() and self.language.comment_in(line) is None
            if is_code and self.grammar.is_body_line(self, number, part.line):
                yield number, line.strip()

    def is_abstract(self, symbol: Symbol) -> bool:
        """Whether it only declares what others must implement."""
        return self.grammar.is_abstract(symbol, self.source(symbol), [text for _, text in self.body_lines(symbol)])

    def is_public(self, symbol: Symbol) -> bool:
        """Whether other packages may use it. A member is no more public than its owner."""
        if is_test_code(symbol.place) and not is_test(self.path):
            return False
        owner = self.symbols.get(symbol.place.owner) if symbol.place.owner else None
        return self.grammar.is_marked_public(self, symbol) and (owner is None or self.is_public(owner))

    def name_at(self, line: int, column: int) -> Node | None:
        """The identifier under a column, counted in characters from 0."""
        if not 1 <= line <= len(self.lines):
            return None
        point = (line - 1, len(to_utf8(self.lines[line - 1][:column])))
        node = self.root.named_descendant_for_point_range(point, (point[0], point[1] + 1))
        if node is None or not self.grammar.is_name(node):
            return None
        typed = to_utf8(self.lines[line - 1])[node.start_point.column : node.end_point.column]
        return node if typed == node.text else None

    def columns(self, node: Node) -> tuple[int, int]:
        """Where a name starts and ends on its line, in characters."""
        line = to_utf8(self.lines[node.start_point.row])
        start, end = (len(from_utf8(line[: point.column])) for point in (node.start_point, node.end_point))
        return start, end

    def first_error_line(self) -> int:
        node = self._as_written.root_node
        while not node.is_error and (broken := next((child for child in node.children if child.has_error), None)):
            node = broken
        # The parser's error may span a whole class. The lines that had to be replaced say more.
        pairs = zip(self._code.split("\n"), self._recovered().split("\n"), strict=True)
        recovered = next((row for row, (written, read) in enumerate(pairs) if written != read), 0)
        return max(node.start_point.row, recovered if recovered <= node.end_point.row else 0) + 1


def _with_old_lines(text: str, old_text: str) -> str:
    """`text` with each edited stretch put back as it was, and its lines numbered as they are now."""
    new, old = text.split("\n"), old_text.split("\n")
    for tag, old_start, old_end, start, end in SequenceMatcher(None, old, new[:]).get_opcodes():
        if tag != "equal":
            new[start:end] = (old[old_start:old_end] + [""] * (end - start))[: end - start]
    return "\n".join(new)
