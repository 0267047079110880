"""The one place that publishes diagnostics. An editor keeps only the last list for a file, so all are merged here."""

import threading
from collections.abc import Callable, Hashable, Mapping, Sequence

from lsprotocol import types

SOURCE = "backstory"


class Diagnostics:
    def __init__(self, publish: Callable[[str, list[types.Diagnostic]], None]) -> None:
        self._publish = publish
        self._by_producer: dict[Hashable, dict[str, list[types.Diagnostic]]] = {}
        self._lock = threading.Lock()

    def replace(self, producer: Hashable, by_uri: Mapping[str, Sequence[types.Diagnostic]]) -> None:
        """All that one producer has to say now. What it said of other files is taken back."""
        new = {uri: list(found) for uri, found in by_uri.items() if found}
        with self._lock:
            old = self._by_producer.pop(producer, {})
            if new:
                self._by_producer[producer] = new
            for uri in old.keys() | new.keys():
                if old.get(uri) != new.get(uri):
                    merged = [each for said in self._by_producer.values() for each in said.get(uri, ())]
                    self._publish(uri, sorted(merged, key=lambda each: (each.range.start.line, each.message)))
