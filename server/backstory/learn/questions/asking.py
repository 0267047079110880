"""What kind of question was asked, and about what."""

import re
from dataclasses import dataclass
from enum import Enum

from backstory.learn.wording import terms


class Wants(Enum):
    """Each with the words that ask for it. The first that fits is taken."""

    CALLEES = r"^what (?:\w+ )?(?:does|do)\b(?=.*\bcall\W*$)|\bcallees of\b|调用了(?:什么|哪些)"
    TESTS = (
        r"^(?:what|which|where|are there|is there)\b(?: \w+){0,2}? tests?\b(?! client| runner)"
        r"(?: (?:cover|exercise|check|test)s?\b)?|\b(?:tested|covered by tests)\W*$"
        r"|(?:哪些|什么|有没有)测试(?:覆盖了?)?"
    )
    CALLERS = (
        r"^(?:who|what|which \w+)(?: else)? (?:calls?|uses?|invokes?|depends? on)\b|\bcallers\b"
        r"|^where\b(?=.*\b(?:called|used)(?: from)?\W*$)|\bcalled(?: from)?\W*$|谁(?:调用|使用|用)了?|被(?:谁|哪里)调用"
    )
    WHEN = (
        r"^(?:since )?when (?:was|were|did)\b|^who (?:changed|wrote|added|introduced)\b|\bhistory of\b"
        r"|^(?:what|how) has\b(?=.*\bchanged\b)|^what changed\b|(?:什么时候|何时)(?:修改|改|添加|加)?[过的]*"
    )
    WHY = r"^(?:how come|why)\b|^what(?: is|'s| was) the (?:reason|rationale)\b|为什么|为何"
    WHERE = r"^(?:where|how|what|which)\b|在哪[里儿]?|哪里|如何|怎么样?|怎样|是什么"


_FRAME = {
    Wants.CALLEES: r"\bcall\W*$",
    Wants.CALLERS: r"\b(?:called|used)(?: from)?\W*$",
    Wants.WHEN: r"\b(?:last )?(?:changed?|added|introduced|modified)\b|\blast\b",
}
_IDLE = re.compile(
    r"\b(?:defined|located|live|lives|please|tell me|show me|explain|exactly|actually|like (?:this|that)|there|here)\b"
    r"|\b(?:the|this|that) (?:function|method|class)\b(?=\W*$)|\w+n't\b|'s\b|[的了吗呢]|实现|它|这个|这样",
    re.IGNORECASE,
)
_POINTS_BACK = re.compile(r"\b(?:it|its|that|this|them|they|those|these|there)\b|它|这个|那个", re.IGNORECASE)
_OF_THE_START = re.compile(r"\b(?:added|introduced|first|since when|wrote)\b|添加", re.IGNORECASE)
_ONE_SYMBOL = re.compile(r"(?:(?:is|does|did) )?(?:the )?(?:([\w.]+) (?:class|function)|(?:class|function) ([\w.]+))")
_NAME = re.compile(r"`([\w./:]+)(?:\(\))?`|([\w./]+::[\w.]*\w)|([A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*)(\(\))?", re.ASCII)
_LIKE_CODE = re.compile(r"_|\w\w\.\w\w|[A-Z][a-z]+[A-Z][a-z]|^[a-z]{2,}[A-Z][a-z]")


@dataclass(frozen=True)
class Asked:
    wants: Wants
    topic: str
    """The question without the words that only make it one."""
    points_back: bool
    """It says "it", or has no topic at all."""
    is_of_the_start: bool
    """It asks when something came to be, and not when it last changed."""


def understand(question: str) -> Asked:
    text = re.sub(r"^(?:and|so|but|then|ok)\b\W*", "", " ".join(question.split()), flags=re.IGNORECASE)
    wants = next((kind for kind in Wants if re.search(kind.value, text, re.IGNORECASE)), Wants.WHERE)
    topic = re.sub("|".join(filter(None, (wants.value, _FRAME.get(wants)))), " ", text, flags=re.IGNORECASE)
    topic = " ".join(_IDLE.sub(" ", topic).split()).strip("?？ ")
    if one := _ONE_SYMBOL.fullmatch(topic):
        topic = f"`{one[1] or one[2]}`"
    points_back = not names_in(topic) and bool(_POINTS_BACK.search(text) or not terms(topic))
    return Asked(wants, topic, points_back, bool(_OF_THE_START.search(text)))


def names_in(text: str) -> tuple[str, ...]:
    """What a text spells like code."""
    found = (
        quoted or place or (bare if called or _LIKE_CODE.search(bare) else "")
        for quoted, place, bare, called in _NAME.findall(text)
    )
    return tuple(dict.fromkeys(filter(None, found)))
