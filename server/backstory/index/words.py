"""Text as search words: identifiers split into their parts, Chinese and Japanese into overlapping pairs."""

import re
import unicodedata
from functools import lru_cache

from backstory.index.entries import Entry

WORDS_VERSION = 1
"""Goes up when `row_words` or `vector_text` would give something else for the same entry. Part of the cache's name."""

_UNSPACED = r"\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"[{_UNSPACED}]+|[^\W{_UNSPACED}]+")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")


def row_words(entry: Entry) -> str:
    """What the full-text index holds of an entry."""
    return f"{search_words(entry.name)} " * 3 + search_words(entry.text[:20_000])


def vector_text(entry: Entry) -> str:
    """What the embedder is given of an entry."""
    return prose(f"{entry.name} {entry.text[:2000]}")


def search_words(text: str) -> str:
    """`saveSession` gives "save session savesession", so a part finds it and the whole finds it best."""
    return " ".join(map(_searchable, _WORD.findall(unicodedata.normalize("NFKC", text))))


def prose(text: str) -> str:
    """The same without the additions, for the embedder."""
    return " ".join(map(_spoken, _WORD.findall(text)))


@lru_cache(maxsize=100_000)
def _spoken(word: str) -> str:
    return " ".join(_PART.findall(word) if word.isascii() else word.split("_")).lower()


@lru_cache(maxsize=100_000)
def _searchable(word: str) -> str:
    if _IS_UNSPACED.match(word):
        return " ".join([*word, *(word[index : index + 2] for index in range(len(word) - 1))])
    spoken = _spoken(word)
    return f"{spoken} {spoken.replace(' ', '')}" if " " in spoken else spoken


def query_words(text: str) -> str:
    """One Chinese character matches far too much, so it counts only where it stands alone."""
    words = _WORD.findall(unicodedata.normalize("NFKC", text))
    return " ".join(
        part
        for word in words
        for part in _searchable(word).split()
        if len(part) > 1 or len(word) == 1 or not _IS_UNSPACED.match(word)
    )
