"""SQL's LIKE, in time bounded by the text's length times the pattern's."""

import re
from collections.abc import Callable

from backstory.memory.query.tokens import Token


def like(pattern: Token, escape: Token | None) -> Callable[[str], bool]:
    if escape and len(escape.text) != 1:
        raise escape.error("ESCAPE takes one character, as in ESCAPE '!'.")
    pieces: list[list[str]] = [[r"\A"]]
    letters = iter(pattern.text)
    for letter in letters:
        if escape and letter == escape.text:
            if (escaped := next(letters, None)) is None:
                raise pattern.error("this pattern ends with its escape character. Write that twice.")
            pieces[-1].append(re.escape(escaped))
        elif letter == "%":
            pieces.append([])
        else:
            pieces[-1].append("." if letter == "_" else re.escape(letter))
    pieces[-1].append(r"\Z")
    searches = [re.compile("".join(piece), re.IGNORECASE | re.DOTALL).search for piece in pieces if piece]

    def matches(text: str) -> bool:
        # Each piece has a fixed length, so its first fit is its best and nothing is ever tried again.
        position = 0
        for search in searches:
            if (found := search(text, position)) is None:
                return False
            position = found.end()
        return True

    return matches
