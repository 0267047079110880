"""Whether two texts say the same thing. Likeness is not enough: a contradiction differs by a single word."""

import re
import unicodedata
from functools import lru_cache

_TOKEN = re.compile(
    r"-?\d+(?:[.,]\d+)*|[\u3040-\u30ff\u3400-\u9fff]|\w+(?:'\w+)?|[<>=!]=|[<>=+*/%&|^~?]|(?<= )-(?= )|!(?=\w)"
    # In code these are no punctuation: `[]` is not `{}`, `-v` is not `-V`, and C# is not C.
    r"""|(?<![\w-])--?[A-Za-z]\w*|[][{}@$\\]|(?<=\w)#|(?<!\w)\(\)|""|''|(?<=\b[Nn]o),"""
    r"|[\u2190-\u2bff\U0001f000-\U0001faff]"
)
_FILLER = frozenset({"the", "an", "please", "we", "here", "note", "that"})
_SPELLINGS = {"can't": "can not", "cannot": "can not", "won't": "will not", "it's": "it is"}


@lru_cache(maxsize=20_000)
def gist(text: str) -> tuple[str, ...]:
    """The words in order, whatever their case, punctuation, contractions and articles."""
    tokens = _TOKEN.findall(unicodedata.normalize("NFKC", text).replace("’", "'"))
    # A capital "A" after the first word is a name, as in "plan A".
    kept = (token for index, token in enumerate(tokens) if token != "a" and (token != "A" or index))
    words = (token if token.startswith("-") else token.casefold() for token in kept)
    spelled = (part for word in words for part in _SPELLINGS.get(word, word.replace("n't", " not")).split())
    return tuple(word for word in spelled if word not in _FILLER)
