"""Mined history on disk. Every key names the content that it was made from, so nothing is ever invalidated."""

import contextlib
import json
import sqlite3
from collections.abc import Iterable
from pathlib import Path
from typing import Any

_FILE = "mined-3.sqlite"
"""The number goes up when mining would give another result."""
_WRITE_EVERY = 200


class Cache:
    """Not for two threads at once. Any number of processes may share it. If it is broken, it holds nothing."""

    def __init__(self, folder: Path) -> None:
        self._file = folder / _FILE
        self._unwritten: dict[str, str] = {}
        self._database: sqlite3.Connection | None = None

    def _connect(self) -> sqlite3.Connection:
        if self._database is None:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(self._file, timeout=10, check_same_thread=False)
            self._database.executescript(
                "PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF;"
                "CREATE TABLE IF NOT EXISTS mined (key TEXT PRIMARY KEY, value TEXT)"
            )
        return self._database

    def get(self, key: str) -> Any:
        return self.get_all([key]).get(key)

    def get_all(self, keys: Iterable[str]) -> dict[str, Any]:
        wanted = list(keys)
        found = {key: self._unwritten[key] for key in wanted if key in self._unwritten}
        try:
            query = "SELECT key, mined.value FROM mined WHERE key IN (SELECT value FROM json_each(?))"
            found |= dict(self._connect().execute(query, (json.dumps(wanted),)))
            return {key: json.loads(value) for key, value in found.items()}
        except (sqlite3.Error, OSError, ValueError) as error:
            self._recover(error)
            return {}

    def put(self, key: str, value: object) -> None:
        self._unwritten[key] = json.dumps(value, separators=(",", ":"))
        if len(self._unwritten) >= _WRITE_EVERY:
            self.flush()

    def flush(self) -> None:
        rows, self._unwritten = self._unwritten, {}
        try:
            if rows:
                with self._connect() as database:
                    database.executemany("INSERT OR REPLACE INTO mined VALUES (?, ?)", rows.items())
        except (sqlite3.Error, OSError) as error:
            self._recover(error)

    def _recover(self, error: Exception) -> None:
        """Throw a corrupt file away. A busy or full one is only passed over."""
        self._disconnect()
        if not isinstance(error, sqlite3.OperationalError | OSError):
            for suffix in ("", "-wal", "-shm"):
                with contextlib.suppress(OSError):
                    Path(f"{self._file}{suffix}").unlink()

    def _disconnect(self) -> None:
        if self._database:
            self._database.close()
            self._database = None

    def close(self) -> None:
        self.flush()
        self._disconnect()
