"""How a frame was left. The trace function is told "return" for a result, a yield and an exception alike."""

from __future__ import annotations

import dis
import inspect
from types import FrameType
from typing import Any

RETURNS, YIELDS, RAISES = "returns", "yields", "raises"
COMPREHENSIONS = ("<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>")
_RESUMABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_RETURNING = {dis.opmap[name] for name in ("RETURN_VALUE", "RETURN_CONST") if name in dis.opmap}


def exit_of(frame: FrameType, value: Any, error: BaseException | None) -> str:
    """`error` is the last one seen in the frame since it was entered or resumed."""
    if frame.f_code.co_code[frame.f_lasti] in _RETURNING:
        return RETURNS
    if not frame.f_code.co_flags & _RESUMABLE:
        return RAISES
    # `await` and `yield from` end by a StopIteration, which is no failure.
    return YIELDS if value is not None or error is None or isinstance(error, StopIteration) else RAISES
