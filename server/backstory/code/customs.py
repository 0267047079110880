"""What each language's users do by custom: where tests are, what is public, and how a comment starts."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from backstory.code.files import is_test
from backstory.code.language import is_python, is_source
from backstory.code.module import Module
from backstory.code.symbols import Place, Symbol

_RUST_TESTS = re.compile(r"(?:^|\.)tests?\.")


def is_other_language(path: str) -> bool:
    return is_source(path) and not is_python(path)


def is_test_code(place: Place) -> bool:
    """Rust keeps tests in a module of the file that they test."""
    return is_test(place.path) or (place.path.endswith(".rs") and _RUST_TESTS.search(place.symbol) is not None)


def is_public(module: Module, symbol: Symbol) -> bool:
    """Whether other packages may use it. A member is no more public than its owner."""
    if is_python(module.path):
        return not any(part.startswith("_") for part in symbol.name.split("."))
    if module.language.name == "go":
        return all(part[:1].isupper() for part in symbol.name.split("."))
    owner = module.symbols.get(symbol.place.owner)
    if is_test_code(symbol.place) and not is_test(module.path):
        return False
    return _is_marked_public(module, symbol, owner) and (owner is None or is_public(module, owner))


def _is_marked_public(module: Module, symbol: Symbol, owner: Symbol | None) -> bool:
    leaf, words = symbol.place.leaf, _modifiers(module, symbol)
    if module.language.name == "java":
        is_in_interface = owner is not None and "interface" in _modifiers(module, owner) and "private" not in words
        return is_in_interface or not words.isdisjoint(("public", "protected"))
    if module.language.name == "rust":
        return "pub" in words or is_in_trait(module, symbol)
    if symbol.place.owner:
        return "private" not in words and not leaf.startswith(("_", "#"))
    passed_on = rf"\bexport\s*(?:default\s+|=\s*|(?:type\s*)?\{{[^}}]*?)\b{re.escape(leaf)}\b"
    assigned = rf"\bexports(?:\.\w+)?\s*=\s*(?:\{{[^}}]*?|(?:async |function |class )*)\b{re.escape(leaf)}\b"
    return not words.isdisjoint(("export", "exports")) or re.search(f"{passed_on}|{assigned}", module.text) is not None


def is_in_trait(module: Module, symbol: Symbol) -> bool:
    """A Rust method that a trait declares or that implements one. It is called through the trait."""
    for node in module.found[symbol.name].nodes:
        block = node.parent.parent if node.parent else None
        if block and (block.type == "trait_item" or block.child_by_field_name("trait")):
            return True
    return False


def _modifiers(module: Module, symbol: Symbol) -> set[str]:
    """The words before its name, in any of its definitions."""
    name = re.compile(rf"(?<!\w){re.escape(symbol.place.leaf)}(?!\w)")
    heads = (name.split(module.lines[part.line - 1])[0] for part in symbol.definitions)
    return {word for head in heads for word in re.findall(r"\w+(?:\(crate\)|\(super\))?", head)}


def comments_in(path: str, lines: Sequence[str], first: int) -> Iterator[tuple[int, str]]:
    """Each run of comment lines as one text, with the number of its first line."""
    numbered = ((number, comment_in(path, line.strip())) for number, line in enumerate(lines, first))
    for is_comment, run in groupby(numbered, lambda pair: pair[1] is not None):
        if is_comment:
            numbers, texts = zip(*run, strict=True)
            yield numbers[0], " ".join(texts)


def comment_in(path: str, line: str) -> str | None:
    """The words of a stripped line that is all comment."""
    if not is_other_language(path):
        return line.lstrip("#: ") if line.startswith("#") else None
    is_comment = line.startswith(("//", "/*", "* ", "*/")) or line == "*"
    return line.removesuffix("*/").lstrip("/*! ").rstrip() if is_comment else None
