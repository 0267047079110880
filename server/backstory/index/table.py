"""The LanceDB table. Only the index's child process imports this, and only under its file lock."""

from collections.abc import Collection, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

import lancedb
import pyarrow as pa
from lancedb.index import FTS

from backstory.index.embedder import Vectors

Row = dict[str, Any]

_NAME = "entries"
_TEXT_COLUMNS = ("key", "version", "kind", "id", "title", "path", "symbol", "words")
_SHOWN = ["kind", "id", "title", "path", "symbol", "line", "vector"]
_COMPACT_AFTER_WRITES = 12
_COUNTED = 2000


class Table:
    def __init__(self, folder: Path, vector_size: int) -> None:
        self._schema = pa.schema(
            [
                *((name, pa.string()) for name in _TEXT_COLUMNS),
                ("line", pa.int32()),
                ("imports", pa.list_(pa.string())),
                ("calls", pa.list_(pa.string())),
                ("vector", pa.list_(pa.float32(), vector_size)),
            ]
        )
        # Without the interval, a handle never sees what another process wrote.
        database = lancedb.connect(folder, read_consistency_interval=timedelta(0))
        self._table = database.create_table(_NAME, schema=self._schema, exist_ok=True)

    def versions(self) -> dict[str, str]:
        columns = self._table.search().select(["key", "version"]).limit(None).to_arrow().to_pydict()
        return dict(zip(columns["key"], columns["version"], strict=True))

    def count_symbols(self) -> int:
        return int(self._table.count_rows("kind = 'code' AND symbol != ''"))

    def remove(self, keys: Collection[str]) -> None:
        if keys:
            self._table.delete(f"key IN ({', '.join(map(_quoted, keys))})")

    def add(self, rows: Sequence[Row], vectors: Vectors) -> None:
        columns = {name: [row[name] for row in rows] for name in self._schema.names if name != "vector"}
        columns["vector"] = pa.FixedSizeListArray.from_arrays(pa.array(vectors.ravel()), vectors.shape[1])
        self._table.add(pa.table(columns, schema=self._schema))

    def settle(self) -> None:
        """Build the full-text index, and now and then fold in new rows and drop old versions."""
        indices = list(self._table.list_indices())
        if not indices:
            self._table.create_index("words", config=FTS(base_tokenizer="whitespace", max_token_length=64))
        elif (
            len(self._table.list_versions()) > _COMPACT_AFTER_WRITES
            or self._table.index_stats(indices[0].name).num_unindexed_rows > 1000
        ):
            self._table.optimize(cleanup_older_than=timedelta(0), delete_unverified=True)

    def by_words(self, words: str, kind: str | None, limit: int) -> list[Row]:
        return _run(self._table.search(words, query_type="fts").select([*_SHOWN, "_score"]), kind, limit)

    def count_holding(self, word: str, kind: str) -> int:
        query = self._table.search(word, query_type="fts").select(["line", "_score"]).where(f"kind = {_quoted(kind)}")
        return int(query.limit(_COUNTED).to_arrow().num_rows)

    def by_vector(self, vector: Vectors, kind: str | None, limit: int) -> list[Row]:
        return _run(self._table.search(vector).distance_type("dot").select([*_SHOWN, "_distance"]), kind, limit)

    def rows(self, column: str, value: str) -> tuple[list[Row], Vectors]:
        query = self._table.search().where(f"{column} = {_quoted(value)}").select(["id", "symbol", "words", "vector"])
        found = query.limit(None).to_arrow()
        size = self._schema.field("vector").type.list_size
        vectors = found["vector"].combine_chunks().flatten().to_numpy().reshape(-1, size)
        return found.drop_columns("vector").to_pylist(), vectors


def _run(query: Any, kind: str | None, limit: int) -> list[Row]:
    query = query.where(f"kind = {_quoted(kind)}") if kind else query
    return list(query.limit(limit).to_list())


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
