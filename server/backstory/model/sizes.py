"""Guessing a prompt's tokens without the model's tokenizer."""

import json
import re
from collections.abc import Mapping
from typing import Any

# Roughly where tokenizers cut. Counting characters would be off threefold between indented code and Chinese.
_PIECE = re.compile(
    r"[A-Z]?[a-z]{1,9}|[A-Z]{1,4}|\d{1,2}|\n\s*|([!-/:-@\[-`{-~])\1{3,15}|[!-/:-@\[-`{-~]{1,2}|[\x80-\u052f]{1,3}|\S"
)
_FOR_A_MESSAGE = 5
_CAUTIOUS_SCALE = 1.15
_ENOUGH_TO_MEASURE = 200
_FEWEST_MISSING = 300
_SMALLEST_CONTEXT = 1024


def pieces(request: Mapping[str, Any]) -> int:
    texts = [json.dumps(request["tools"], ensure_ascii=False)] if "tools" in request else []
    for message in request["messages"]:
        texts += [message["content"], *(" ".join(call["function"].values()) for call in message.get("tool_calls", ()))]
    return sum(len(_PIECE.findall(text)) for text in texts) + _FOR_A_MESSAGE * len(request["messages"])


def tokens(counted: int, scale: float) -> int:
    return round(counted * (scale or _CAUTIOUS_SCALE))


def calibrated(scale: float, counted: int, reported: int) -> float:
    """In a short prompt, the template's own words would outweigh ours."""
    return round(min(max(reported / counted, 0.6), 3.0), 3) if reported and counted >= _ENOUGH_TO_MEASURE else scale


def was_truncated(counted: int, scale: float, reported: int) -> bool:
    """Whether the server read far less than was sent. Ollama cuts a prompt that is too long, and answers 200."""
    expected = counted * min(scale or 1, 1)
    return 0 < reported < min(expected * (0.7 if scale else 0.6), expected - _FEWEST_MISSING)


def context_after_truncation(sent: int, reported: int) -> int:
    """Ollama also drops whole messages, and then the little that is left says nothing about the room."""
    return reported if reported >= _SMALLEST_CONTEXT else min(max(sent // 2, _SMALLEST_CONTEXT), sent * 3 // 4)
