"""A symbol's behaviour in a few bytes. Memory files store these, so the recipe must never change."""

import base64
import hashlib
import math
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

_BITS = 384
COUNTS = [-_BITS * math.log(1 - min(bits, _BITS - 0.5) / _BITS) for bits in range(_BITS + 1)]
"""By the number of bits in a sketch: how many items probably set them, allowing for collisions."""
_WRITTEN = re.compile(r"([0-9a-f]{16})\.([A-Za-z0-9_-]{64})")


@dataclass(frozen=True)
class Fingerprint:
    digest: str
    """Equal when the normalised tokens are."""
    sketch: int
    """One bit for each pair of neighbouring tokens. It tells how alike two bodies are when the old text is gone."""

    @classmethod
    def of(cls, tokens: Sequence[str]) -> "Fingerprint":
        bits = {zlib.crc32(_joined(pair)) % _BITS for pair in set(pairwise(tokens))}
        return cls(hashlib.sha256(_joined(tokens)).hexdigest()[:16], sum(1 << bit for bit in bits))

    @classmethod
    def parse(cls, text: str) -> "Fingerprint | None":
        written = _WRITTEN.fullmatch(text)
        return cls(written[1], int.from_bytes(base64.urlsafe_b64decode(written[2]))) if written else None

    def __str__(self) -> str:
        return f"{self.digest}.{base64.urlsafe_b64encode(self.sketch.to_bytes(_BITS // 8)).decode()}"

    @property
    def size(self) -> float:
        """About how many distinct pairs of tokens the symbol has."""
        return COUNTS[self.sketch.bit_count()]

    def similarity(self, other: "Fingerprint") -> float:
        """The estimated share of token pairs in common (Dice), from 0 to 1."""
        if self.digest == other.digest:
            return 1.0
        total = self.size + other.size
        shared = total - COUNTS[(self.sketch | other.sketch).bit_count()]
        return min(0.99, max(0.0, 2 * shared / total)) if total else 0.0


def _joined(tokens: Sequence[str]) -> bytes:
    return "\0".join(tokens).encode(errors="backslashreplace")
