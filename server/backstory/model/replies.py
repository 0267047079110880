"""Finding the JSON in what a model wrote."""

import json
import re
from typing import Any

_THOUGHTS = re.compile(r"\A.*</think>|<think>.*\Z", re.DOTALL)


def object_with(key: str, text: str) -> dict[str, Any] | None:
    """The last whole JSON object that has `key`, past thoughts, prose, fences and tool-call wrappers."""
    text = _THOUGHTS.sub("", text)
    decoder = json.JSONDecoder()
    for start in reversed([brace.start() for brace in re.finditer(r'\{\s*"', text)]):
        try:
            found: dict[str, Any] = decoder.raw_decode(text, start)[0]
        except (ValueError, RecursionError):
            continue
        if key in found:
            return found
    return None


def text_of(completion: object) -> str:
    """All that the model said in a chat completion, whether as content or as a tool call's arguments."""
    match completion:
        case {"choices": [{"message": dict(message)}, *_]}:
            calls = message.get("tool_calls")
            parts = [message.get("content"), *(map(_arguments, calls) if isinstance(calls, list) else ())]
            return "\n".join(part if isinstance(part, str) else json.dumps(part) for part in parts if part)
    return ""


def _arguments(call: object) -> object:
    match call:
        case {"function": {"arguments": arguments}}:
            return arguments
    return None
