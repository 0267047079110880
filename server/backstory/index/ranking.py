"""Turning word scores and vector similarities into an order, and into a verdict of "strongly related"."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from backstory.code.files import is_test
from backstory.index.embedder import Vectors
from backstory.index.entries import Hit, Within
from backstory.index.words import prose

_Row = Mapping[str, Any]

_WORD_SHARE = 0.7
_TEST_WEIGHT = 0.7
_PARAPHRASE = 0.3
"""Below this cosine, an entry that shares no word with the query is noise."""
_RELATED_WITH_NAME = 0.4
_RELATED_ALONE = 0.66
_MAX_RELATED = 2
_SYNONYM = 0.58
"""Between two single words, such as "photo" and "image". Words that are merely of one field stay well below."""


def fuse(query: Vectors, by_words: Sequence[_Row], by_vector: Sequence[_Row], limit: int) -> list[Hit]:
    best = max((row["_score"] for row in by_words), default=0.0) or 1.0
    hits = []
    for row in {(row["kind"], row["id"], row["symbol"]): row for row in (*by_vector, *by_words)}.values():
        similarity = float(np.dot(query, row["vector"]))
        if "_score" in row or similarity >= _PARAPHRASE:
            score = _WORD_SHARE * row.get("_score", 0.0) / best + (1 - _WORD_SHARE) * max(0.0, similarity)
            score *= _TEST_WEIGHT if row["kind"] == Within.CODE and is_test(row["path"]) else 1.0
            shown = (row[name] for name in ("kind", "title", "path", "symbol", "line"))
            hits.append(Hit(*shown, round(score, 4), row["id"], round(similarity, 4)))  # type: ignore[call-arg]
    return sorted(hits, key=lambda hit: (-hit.score, hit.id, hit.line))[:limit]


def synonyms(words: Sequence[str], similarities: Vectors) -> list[str]:
    """The closest first."""
    close = np.flatnonzero(similarities >= _SYNONYM)
    return [words[index] for index in close[np.argsort(-similarities[close], kind="stable")]]


def strongly_related(
    symbols: Sequence[_Row], symbol_vectors: Vectors, memories: Sequence[_Row], memory_vectors: Vectors
) -> dict[str, list[str]]:
    """Memory ids by symbol. The meaning must agree, and the name too unless the meaning agrees closely."""
    related = {}
    for symbol, similarities in zip(symbols, symbol_vectors @ memory_vectors.T, strict=True):
        name = prose(symbol["symbol"].rpartition(".")[2]).split()
        found = []
        for index in np.argsort(-similarities)[:20]:
            words = set(memories[index]["words"].split())
            is_named = len(name) > 1 and ("".join(name) in words or words.issuperset(name))
            if similarities[index] >= (_RELATED_WITH_NAME if is_named else _RELATED_ALONE):
                found.append(memories[index]["id"])
        if found and symbol["symbol"]:
            related[symbol["symbol"]] = found[:_MAX_RELATED]
    return related
