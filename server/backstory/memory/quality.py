"""How much a memory is worth showing, from its evidence and its use."""

import math
from datetime import datetime

from backstory.memory.record import Memory, Source, Status

_TYPE_WORTH = {"decision": 3.0, "error": 2.5, "lesson": 2.5, "pattern": 1.5, "insight": 1.5}


def weight(confidence: float, age_days: float, count: int) -> float:
    """Confidence fades with age, the more slowly the more often it was confirmed, and never to nothing."""
    return confidence * max(0.3, 1 / (1 + max(0.0, age_days) / (30 + count * 10)))


def quality(memory: Memory, *, confirmations: int = 0, uses: int = 0, needs_review: bool = False) -> float:
    """Use counts for less than one confirmation, or what is shown first would stay first for that reason alone."""
    confidence = 1.0 if memory.confidence is None else memory.confidence
    # A decision or a fact about the code is as true as its anchors, however old. Experience fades.
    fades = memory.type == "lesson" or not memory.is_long_term
    age = (datetime.now().date() - memory.timestamp.date()).days if fades and memory.timestamp else 0
    return (
        _TYPE_WORTH.get(memory.type, 1.0)
        + 1.0 * (memory.source is Source.PERSON)
        + weight(confidence, age, confirmations)
        + min(1.5, 0.5 * confirmations)
        + min(0.4, 0.1 * math.log2(1 + uses))
        - 1.0 * (memory.status is Status.PROPOSED)
        - 0.5 * needs_review
    )
