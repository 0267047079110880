"""How much of a question a text holds. Search always returns something, so this is what can say "not found"."""

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache

from backstory.learn.wording import terms

_FOR_A_SYNONYM = 0.8
_DIRECTIVE = re.compile(r"\.\. [\w-]+::|:(?:param|returns?|raises|class|meth|func|attr|ref|data|exc|mod)\b")
"""Sphinx's markup, whose words are not the author's."""
_VAGUE = terms(
    """actual add allow always avoid better broken bug calculate change compute correct deal decide determine ensure
    figure fix give improve issue just let logic made make need new perform problem proper put really responsible still
    take thing want wrong"""
).keys()
"""These say that something is done, and not what. They are rare in code, yet never the point of a question."""
_MOST_FOR_A_VAGUE_WORD = 1.0


@lru_cache(maxsize=4096)
def stems(text: str) -> frozenset[str]:
    return frozenset(terms(_DIRECTIVE.sub(" ", text)))


@dataclass(frozen=True)
class Words:
    """A question's words by stem. The fewer symbols hold a word, the more it weighs."""

    spelled: Mapping[str, str]
    spread: Mapping[str, int]
    symbols: int
    synonyms: Mapping[str, Collection[str]] = field(default_factory=dict)

    def weight(self, stem: str) -> float:
        rarity = math.log(1 + (self.symbols + 1) / (self.spread[stem] + 1))
        return min(rarity, _MOST_FOR_A_VAGUE_WORD) if stem in _VAGUE else rarity

    def only(self, kept: Collection[str]) -> "Words":
        return replace(self, spelled={stem: word for stem, word in self.spelled.items() if stem in kept})

    def share(self, *texts: str) -> float:
        """From 0 to 1, by weight."""
        held = self._held(texts)
        return sum(self.weight(stem) * held[stem] for stem in held) / (sum(map(self.weight, held)) or 1)

    def missing(self, *texts: str) -> list[str]:
        """The stems that the texts hold in no form, the rarest first."""
        return sorted((stem for stem, held in self._held(texts).items() if not held), key=self.weight, reverse=True)

    def lacks_the_point(self, *texts: str) -> bool:
        """Redis is the point of "How is the session stored in Redis?", however much is said of storing sessions."""
        rarest = max(map(self.weight, self.spelled), default=0.0)
        return any(
            stem.isascii() and stem not in _VAGUE and self.weight(stem) >= rarest for stem in self.missing(*texts)
        )

    def _held(self, texts: Collection[str]) -> dict[str, float]:
        held = frozenset[str]().union(*map(stems, texts))
        # Chinese comes as overlapping pairs, and a pair that straddles two words is held where both words are.
        letters = {letter for stem in held & self.spelled.keys() if not stem.isascii() for letter in stem}
        return {
            stem: 1.0
            if not held.isdisjoint((stem, f"{stem}er", stem.removesuffix("er"))) or letters.issuperset(stem)
            else _FOR_A_SYNONYM * (not held.isdisjoint(self.synonyms.get(stem, ())))
            for stem in self.spelled
        }
