"""What Backstory knows of each language, and which files are in which.

Each folder of `languages/` declares a `Language`. Its grammar is loaded only when its first file is parsed.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cache
from importlib import import_module
from itertools import groupby
from pathlib import Path

from backstory.code.symbols import Place

_TEST_PATHS = r"(?:^|/)(?:tests?/|test_[^/]*$|[^/]*_tests?\.\w+$)"
_COMMON_METHOD = (
    r"(?i:(?:to|as|into|is|has|unwrap|map|and|or|ok|for|index|value|starts|ends|write|read)_?[a-z]+)"
    r"|hashCode|compareTo|get(?:Class|Name|Key|Value|Message|Cause|Type)"
)
_NEVER = "(?!)"


class Capability(Enum):
    """What Backstory does for some languages only. All get hovers, anchors, history and search."""

    RUN = auto()
    """Tests and scripts are run, probed and patched."""
    STATEMENTS = auto()
    """Statements are analysed: the shapes of bugs, conventions, the condition of a branch."""
    IMPORTS = auto()
    """Imports are analysed: cycles, undeclared dependencies, what a package passes on."""


def _has_several_words(method: str) -> bool:
    return re.search(r"[a-z][A-Z_]", method) is not None and not re.fullmatch(_COMMON_METHOD, method)


@dataclass(frozen=True, eq=False)
class Language:
    """What is known without a grammar. The defaults suit languages like C, and most strings are regular expressions."""

    name: str
    """Also the name of its folder."""
    suffixes: tuple[str, ...]
    dialects: Mapping[str, str] = field(default_factory=dict)
    """The suffixes that need another grammar than `GRAMMAR`, each with its name in `grammar.py`."""
    based_on: str = ""
    capabilities: frozenset[Capability] = frozenset()

    fallback_encoding: str = "cp1252"
    """For a file that is not UTF-8. Compilers pass over the bytes of a comment, so old files have all kinds."""
    extract: Callable[[str], str] | None = None
    """Takes the code out of a file that only stores it. Nothing else of that file is read, and it is not edited."""
    is_embedded: bool = False
    """Its code stands within other text, so lines cannot be put back by the code around them alone."""

    comment: str = r"(?://|/\*|\*(?=[ /]|$))[/*! ]*(.*?)(?:\*/)?"
    """A line that is all comment. The group is its words."""
    doc_markup: Sequence[tuple[str, str | Callable[[re.Match[str]], str]]] = ()
    """Patterns, each with its replacement in plain Markdown."""
    doc_name: str = "doc comment"

    test_paths: str = _NEVER
    """Its own ways to name test files, beside `tests/`, `test_x` and `x_test`."""
    collected_paths: str = ""
    """The test files in which its runner looks for tests, where the others are only helpers."""
    test_symbols: str = _NEVER
    """The symbols that are test code although their file is not."""
    test_prefixes: tuple[str, ...] = ("test", "Test")
    test_heading: str = _NEVER
    """The start of a test, after its indentation. The last group that matches is its name or title."""
    has_anonymous_tests: bool = False
    """A test may be a callback or a block, which has a line and no symbol."""
    has_tests_beside_code: bool = True
    has_tests_inside_code: bool = False
    """A test may stand in the file that it tests."""

    raising: str = r"throw new (?:\w+\.)*([A-Z]\w*)"
    """The start of a line that raises an exception. The group is its name."""
    raise_verb: str = "throws"
    branch: str = r"(?:\} *)?(?:if|else if|for|while|loop|catch|case|match)\b(?![.:])"
    entry_point: str = _NEVER
    """The `PATH::SYMBOL` at which a program starts."""
    constructors: tuple[str, ...] = ("constructor",)
    """The methods that a call of their class runs, beside one that has the class's name."""
    called_as: Callable[[str], str] = str
    """The word that stands in a use of a symbol, given the symbol's own name."""
    method_call: str = r"(\w*)\.(\w+)\("
    """The groups are the receiver and the method."""
    inherit_verb: str = "extends"
    names_its_interfaces: bool = True
    """A type says what it implements, so the implementers can be listed."""
    declares_visibility: bool = True
    """What is public is so on purpose, and nothing else can be used from outside."""
    is_distinctive: Callable[[str], bool] = _has_several_words
    """Whether a method's name is so unusual that a call on an object of unknown type probably means that method."""

    @property
    def family(self) -> str:
        """A symbol can move between files of one family, and no further."""
        return self.based_on or self.name

    def can(self, capability: Capability) -> bool:
        return capability in self.capabilities

    def comment_in(self, line: str) -> str | None:
        """The words of a line that is all comment."""
        found = re.fullmatch(self.comment, line.strip())
        return found[1].rstrip() if found else None

    def comments_in(self, lines: Sequence[str], first: int) -> Iterator[tuple[int, str]]:
        """Each run of comment lines as one text, with the number of its first line."""
        numbered = enumerate(map(self.comment_in, lines), first)
        for is_comment, run in groupby(numbered, lambda pair: pair[1] is not None):
            if is_comment:
                numbers, texts = zip(*run, strict=True)
                yield numbers[0], " ".join(texts)

    def raised_in(self, lines: Iterable[str]) -> list[str]:
        """The exceptions that some lines of code raise by name."""
        return [found[1] for line in lines if (found := re.match(self.raising, line.lstrip()))]

    def is_branch(self, line: str) -> bool:
        return re.match(self.branch, line.lstrip()) is not None


@cache
def languages() -> tuple[Language, ...]:
    folders = sorted(file.parent.name for file in Path(__file__).with_name("languages").glob("*/__init__.py"))
    return tuple(import_module(f"backstory.code.languages.{name}").LANGUAGE for name in folders)


@cache
def _by_suffix() -> dict[str, Language]:
    return {suffix: language for language in languages() for suffix in language.suffixes}


def _suffix(path: str) -> str:
    """Old projects from Windows have theirs in capitals, as in `MAIN.C`. But `ticker.C` is a field."""
    written = path[path.rfind(".") :]
    is_capital = written.isupper() and (len(written) > 2 or path.rpartition("/")[2][:-2].isupper())
    return written.lower() if is_capital else written


def suffix_pattern() -> str:
    """A regular expression for the suffix of any source file."""
    return f"(?:{'|'.join(map(re.escape, _by_suffix()))})"


def is_source(path: str) -> bool:
    return _suffix(path) in _by_suffix()


def is_extracted(path: str) -> bool:
    """Whether the text that Backstory reads is not the file's own, as with a notebook."""
    return language_of(path).extract is not None


def language_of(path: str) -> Language:
    """Python, where the suffix says nothing: its scripts go by many names."""
    known = _by_suffix()
    return known.get(_suffix(path)) or known[".py"]


def supports(path: str, capability: Capability) -> bool:
    """Whether it is a source file in a language for which that is done."""
    return is_source(path) and language_of(path).can(capability)


def family_of(path: str) -> str:
    return language_of(path).family


def suffix_of(path: str) -> str:
    """One suffix for all files that are parsed alike."""
    language = language_of(path)
    return _suffix(path) if _suffix(path) in language.dialects else language.suffixes[0]


def plain_doc(doc: str) -> str:
    """A doc without the markup of any language's doc tools. They do not clash, and projects borrow each other's."""
    for language in languages():
        for pattern, replacement in language.doc_markup:
            doc = re.sub(pattern, replacement, doc.strip())
    return doc


@cache
def _test_paths() -> re.Pattern[str]:
    return re.compile("|".join(dict.fromkeys([_TEST_PATHS, *(language.test_paths for language in languages())])))


def is_test(path: str) -> bool:
    """Whether a file, in any language or none, belongs to the tests. Their helpers and data do."""
    return _test_paths().search(path) is not None


def holds_tests(path: str) -> bool:
    """Whether a test runner looks for tests in this file."""
    collected = language_of(path).collected_paths
    return re.search(collected, path) is not None if collected else is_test(path)


def is_test_code(place: Place) -> bool:
    """Whether a place belongs to the tests, also where those stand in the file that they test."""
    return is_test(place.path) or re.search(language_of(place.path).test_symbols, place.symbol) is not None


def is_entry_point(place: Place) -> bool:
    return re.search(language_of(place.path).entry_point, str(place)) is not None
