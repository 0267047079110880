"""What a commit's message says, without the templates, footers and prefixes around it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

from backstory.system.markdown import plain
from backstory.system.words import STOP_WORDS, prose

_TYPE = re.compile(
    r"(fix|bug|bugfix|hotfix|feat|feature|enh|perf|security|sec|refactor|ref|style|sty|chore|maint|mnt|docs?|ci|build"
    r"|bld|tests?|tst|types?|typing|typ|lint|deps)(?:\(([^()]{0,60})\))?!?: *(?=\S)",
    re.IGNORECASE,
)
_ORNAMENT = re.compile(
    r"^(?::\w+:(?!`) *|[\u2190-\u2bff\ufe0f\U0001f000-\U0001faff]+ *|Merged PR \d+: *|\[project @ [^]]*\] *)+"
)
_ROLE = re.compile(r"(?<!\w)(?::\w+)+:(?=`)")
_VAGUE = re.compile(
    r"(?:(?:initial|first)(?: \w+){0,2}|init|wip|work in progress|oops|(?:fixup|squash)!.*|merge commit from fork"
    r"|merge (?:pull request|(?:remote-tracking )?branch|tag)\b.*|merge [\w./-]+(?: into \S+)?"
    r"|(?:update|create|add)d? \S+\.\w+|(?:apply|applied) suggestions?\b.*"
    r"|\w+ (?:according to|after|based on|from|per) (?:the |code |pr )?(?:review|feedback)(?: comments)?"
    r"|(?:(?:minor|small|more|some|various|misc|address\w*|apply|code|review|pr|the|a|of|bug|few|further)s? ){0,5}"
    r"(?:fix(?:e[sd])?|bugfix|changes?|updates?|tweaks?|stuff|work|comments|feedback|review|tests?|refactor\w*"
    r"|improvements?|close[sd]?|resolve[sd]?)(?: (?:the )?(?:tests?|bugs?|it|build|ci|for))?"
    r"(?: (?:pr |code )?review(?: issues| comments| feedback)?)?(?:[ :]*(?:issue)? ?#?\d+)?"
    r")?(?: \(#\d+\))?\W*",
    re.IGNORECASE,
)
_CAUSE = re.compile(
    r"\b(?:because|otherwise|since|due to|so that|, so|in order to|caus(?:e[sd]?|ing)|le(?:ads?|d|ading) to"
    r"|result(?:s|ed|ing) in|without (?:this|it)|avoid\w*|prevent\w*|work(?:s|ing)? ?around|previously|used to"
    r"|required (?:by|for|to)|needed (?:by|for|to)|rfc ?\d+|compatib\w+|trigger(?:s|ed)|side effects?"
    r"|performance|faster|speeds? up|optimi[sz]\w+)\b|因为|由于|避免|导致",
    re.IGNORECASE,
)
_HARM = re.compile(
    r"\b(?:crash\w*|fail(?:s|ed|ing|ures?)?|leak\w*|hang(?:s|ing)?|hung|deadlock\w*|race|wrong\w*|incorrect\w*"
    r"|br(?:eaks?|oken?)|regress\w+|infinite\w*|corrupt\w*|los[ts]|overflow\w*|unexpected\w*|invalid|silently|twice"
    r"|slow\w*|vulnerab\w+|attack\w*|inject\w+|traversal|redos|xss|denial|\w*error|\w*exception|panic\w*|no longer"
    r"|cannot|(?:ca|wo|does|did|was|could|would) ?n[o']t|too \w+|bug|problem|unable|stale|refus\w+)\b|崩溃|错误|失败",
    re.IGNORECASE,
)
_HEDGE = re.compile(r"\b(?:would|could|might|never|(?:do|is|are) ?n[o']t|but|when|unless)\b", re.IGNORECASE)
_CHATTER = re.compile(
    r"(?:.{0,80}\bthanks?(?: you| to)? @|(?:(?:many|mega|big|huge|special) )?thanks?\b"
    r"|thx\b|.{0,40} based on the discussion\b"
    r"|example(?: usage)?:|cc\b|/cc|ping\b|backport of|(?:regression |unit )?tests? (?:is |are )?(?:included|added)"
    r"|(?:also )?(?:add(?:s|ed)?|updated?s?) (?:an? |the |some )?(?:\w+ )?(?:tests?|changelog)\b|all .{0,9}tests pass"
    r"|please (?:describe|read|include|provide|make sure|review|explain)|by submitting this|i (?:confirm|agree|certify)"
    r"|\*?note\*?: before submitting|describe (?:your|the) |this reverts commit|this commit was (?:created|generated)"
    r"|(?:(?:this|it|also|partially|should) )?(?:fix(?:e[sd])?|close[sd]?|resolve[sd]?|refs?|references?|see(?: also)?"
    r"|relate[sd](?: to)?|issues?|part of|follow[- ]?up (?:to|of|for)|addresses|supersedes):?"
    r"(?:[ ,]{0,3}(?:and |issue ?|pr |bug )?(?:[\w./-]*[#!]\d++|http\S++|[A-Z]+-\d++|\d++))++\W*$|https?://\S+$)",
    re.IGNORECASE,
)
_FOOTER = re.compile(
    r"[\w-]+-(?:by|id|on|to|with|url|revision|position|from|source|queue|type):|\(cherry picked|-{3,}|={3,}|_{3,}"
    r"|--HG--|(?:branch|extra|rename) : |🤖|generated (?:with|by) \[|[-*] \[[ xX]?\]|\[(?:ci skip|skip ci)\]|!\[|<img "
    r"|(?:reviewed by|reviewers?|subscribers|differential revision|pull request resolved|related work items|pr|cr|jira"
    r"|ticket|tags|tasks|obtained from|submitted by|reported by|approved by|sponsored by|mfc after|piperorigin-revid"
    r"|pull request|changelog|release-note|cc|link|auto-submit|tested|test):|(?:bug|test|r|tbr)=|(?:bug|fixes): *\S+$"
    r"|fixes: [0-9a-f]{7}|see merge request|r\d+ \| |svn path=|created by moe|moe_migrated|\d+ files? changed",
    re.IGNORECASE,
)
_HIDDEN = re.compile(r"<!--.*?(?:-->|\Z)|<details.*?(?:</details>|\Z)", re.DOTALL)
_FOOTNOTE = re.compile(r"^[ \t]*(\[\^?\d{1,2}\])(?::|[ \t-]*(?=\w+://)).*$", re.MULTILINE)
_HEADING = re.compile(
    r"#{1,6}[ \t]+(.*)|\*\*([^*]{2,80})\*\*:?$"
    r"|(summary|description|motivation|why|problem|solution|root cause|reason|rationale|context|background|test plan"
    r"|testing|conflicts|changes|modifications?|result)(?::[ \t]*|$)",
    re.IGNORECASE,
)
_SECTION_OF_REASONS = re.compile(r"why|motivat|problem|cause|reason|rationale|context|background", re.IGNORECASE)
_SECTION_OF_FORMS = re.compile(
    r"check ?list|types? of|kind of|\btest|verif|validation|screenshot|conflicts|review|summary by|licen[sc]e",
    re.IGNORECASE,
)
_BULLET = re.compile(r"(?:[-*+•]|\d{1,2}[-.)]) +")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)(?<!\bvs\.) +(?=[A-Z`\"(])")
_CODE_LINE = re.compile(r"(?: {4}|\t)|>>> |\$ |Traceback \(|\s*File \"|\s*at \S+\(|\||@@ |diff --git")
_UPKEEP_STEP = re.compile(
    r"\b(?:tests?|testcases?|lint\w*|format\w*|typos?|changelog|docs?|documentation|comments?|review|pre-commit|mypy"
    r"|flake8|readme|ci|denoify|coverage|clean ?up|revert|refactor\w*|renamed?|indentation|suggestions?)\b",
    re.IGNORECASE,
)
_NUMBER = re.compile(
    r"(?:(?<![\w/&#])#|\bgh-|\b(?:issue|bug|pr|pull request) ?#?)(\d{1,7})\b|(?<![\w/])(!\d{1,7})\b"
    r"|(?-i:\b((?!(?:UTF|SHA|ISO|RFC|PEP|CVE|CWE|HTTP|TLS|AES|GH)-)[A-Z][A-Z0-9]{1,9}-\d{1,7}))\b(?!-)",
    re.IGNORECASE,
)
_OF_ANOTHER_CHANGE = re.compile(
    r"(?:\b(?:(?:introduced|added|broken|caused|regression|regressed|reverted|changed) (?:in|by|from|with)"
    r"|since|after|when|until|before|like|unlike|from|revert\w*|follow[- ]?up (?:to|of|for|on)) (?:pr |issue )?)$",
    re.IGNORECASE,
)
_CLOSES = re.compile(
    r"\b(?:fix(?:e[sd])?|close[sd]?|resolve[sd]?):? +(?:issue )?(?:#|gh-|https?://\S+/(?:issues|pull)/)(\d{1,7})\b",
    re.IGNORECASE,
)
_OTHER_REQUEST = re.compile(r"\(#\d+\)$")
"""A step of a squash that ends so is another pull request, which came along when the branch was updated."""
_FIGURE = re.compile(r"(?<!\S)[-+]?\d[\d.,]*%?(?!\S)")
_ASIDE = re.compile(
    r"\b(?:linters?|changelog|readme)\b"
    r"|^also,? (?:add|fix|mov|reword|shuffl|tweak|updat)\w* (?:some |the )?(?:comments|docs)",
    re.IGNORECASE,
)
_REVERTS = r"revert(?:s|ed|ing)?|undo(?:es|ing)?|back(?:s|ed|ing)? ?out|roll(?:s|ed|ing)? ?back"
_REAPPLIES = r"re-?(?:appl(?:y|ies|ied|ying)|land(?:s|ed|ing)?|introduc(?:e[sd]?|ing)|instat(?:e[sd]?|ing))"
_DENIAL = re.compile(r"(?:\b(?:not|never|without|avoid|instead of|than|should|could|may|might)|n't)(?: \w+)? $", re.I)
_NAMED_CHANGE = re.compile(
    r"(?:[\s,:(`]|\b(?:and|the|of|from|in|parts?|fix|changes?|commits?|pr|pull request)\b){1,16}"
    r'(?:"(?P<subject>.+)"|(?:https?://\S+/commit/)?(?P<id>[0-9a-f]{7,64})\b'
    r"|(?:https?://\S+/pull/|(?:[\w.-]+/[\w.-]+)?#|gh-)(?P<number>\d{1,7})\b|(?P<request>!\d{1,7})\b)",
    re.IGNORECASE,
)
_LONGEST_JOINED = 320
_MOST_LINES_JOINED = 15


@dataclass(frozen=True)
class Passage:
    """One paragraph or bullet of a message."""

    text: str
    weight: float
    """How likely it is to be the reason."""
    is_step: bool = False
    """It is the subject of one of the commits that were squashed."""


@dataclass(frozen=True)
class _Block:
    lines: tuple[str, ...]
    heading: str
    is_code: bool

    @property
    def text(self) -> str:
        if self.is_code:
            return f"`{plain(' '.join(self.lines)).replace('`', '')}`"
        lines = [line.strip().removeprefix("> ") for line in self.lines]
        width = min(60, max(map(len, lines))) if lines[0][:1].islower() and not lines[-1].endswith(".") else 0
        text = ""
        for before, line in zip(["", *lines], lines, strict=False):
            bullet = _BULLET.match(line)
            # In jottings without full stops, a line that ends early ends a thought.
            is_apart = bullet or len(before) + len(line.partition(" ")[0]) + 1 < width
            text += (";" if is_apart and text[-1:] not in ".:;," else "") + " " + line[bullet.end() if bullet else 0 :]
        return plain(text)


def type_of(subject: str) -> tuple[str, str]:
    """The type and scope of "fix(upload): ...", in lower case. Each may be ""."""
    found = _TYPE.match(_ORNAMENT.sub("", subject))
    return (found[1].lower(), (found[2] or "").lower()) if found else ("", "")


def bare_subject(subject: str) -> str:
    """Without its `fix(scope):` prefix, and without Sphinx's roles."""
    subject = _ROLE.sub("", _ORNAMENT.sub("", subject))
    return subject[found.end() :] if (found := _TYPE.match(subject)) else subject


def is_vague(subject: str) -> bool:
    """Whether it would fit any commit, as "wip" and "Update pay.py" do."""
    return subject.isascii() and _VAGUE.fullmatch(bare_subject(subject)[:200]) is not None


def references_in(text: str) -> list[str]:
    """The "#412", "!7" and "PROJ-123" that a text is about, without those that it blames or builds on."""
    own = (found for found in _NUMBER.finditer(text) if not _OF_ANOTHER_CHANGE.search(text[: found.start()][-40:]))
    return list(dict.fromkeys(f"#{found[1]}" if found[1] else found[2] or found[3] for found in own))


def issues_closed(body: str) -> list[str]:
    return [f"#{number}" for number in _CLOSES.findall(_HIDDEN.sub("", body))]


def reverted_by(message: str) -> list[str]:
    """The commits that a message says it reverts, each by its subject, the start of its id or its "#412"."""
    return list(_objects_of(_REVERTS, message))


def reapplied_by(message: str) -> list[str]:
    """Like `reverted_by`, for those that it says it puts back. "Reland: SUBJECT" needs no quotes."""
    unquoted = re.match(rf"(?:{_REAPPLIES}):? +(.+?)(?: \(#\d+\))?$", message, re.IGNORECASE | re.MULTILINE)
    twice = [name for subject in reverted_by(message) for name in reverted_by(subject)]
    return [*_objects_of(_REAPPLIES, message), *twice, *(unquoted.groups() if unquoted else ())]


def _objects_of(verbs: str, message: str) -> Iterator[str]:
    for verb in re.finditer(rf'(?<!")\b(?:{verbs})\b', message, re.IGNORECASE):
        at = verb.end()
        while not _DENIAL.search(message[: verb.start()][-40:]) and (found := _NAMED_CHANGE.match(message, at)):
            yield found["subject"] or found["id"] or found["request"] or f"#{found['number']}"
            at = len(message) if found["subject"] else found.end()


def why_weight(text: str) -> float:
    """How much a text speaks of a cause, or of what went wrong: from 0 to 3."""
    causes, harms = ({word.lower() for word in pattern.findall(text[:600])} for pattern in (_CAUSE, _HARM))
    return 0.75 * min(2, len(causes)) + min(1.5, 0.5 * len(harms) + 0.25 * bool(_HEDGE.search(text[:600])))


def repeats(text: str, said: str) -> bool:
    """Whether a text has next to no word that was not already said."""
    words, known = word_starts(text), word_starts(said)
    return len(words - known) <= len(words) // 4


def word_starts(text: str) -> set[str]:
    """The words that carry meaning, cut short. Unlike stems, these need nothing to be loaded."""
    words = (word for word in prose(bare_subject(text)).split() if word not in STOP_WORDS and not word.isdigit())
    return {word.removesuffix("s")[:5] for word in words if len(word) > 1} - {"fix", "fixe", "fixed"}


def sentences(text: str) -> list[str]:
    return _SENTENCE_END.split(text)


@lru_cache(maxsize=4000)
def passages(subject: str, body: str) -> tuple[Passage, ...]:
    """What a body says beyond its subject, the likeliest reason first."""
    blocks = list(_with_lead_ins(list(_blocks(body))))
    steps = [block for block in blocks if block.lines[0].startswith("* ") and not block.is_code]
    found: list[Passage] = []
    step = ""
    for block in blocks:
        is_step = len(steps) > 1 and block in steps
        step = block.lines[0][2:] if is_step else step
        is_main = not step or repeats(step, subject)
        if block.is_code or (not is_main and (_is_upkeep(step) or _OTHER_REQUEST.search(step))):
            continue
        weight = 1.5 * bool(_SECTION_OF_REASONS.search(block.heading)) - 0.5 * is_step - 0.75 * (not is_main)
        found.append(Passage(_said(bare_subject(block.text), subject), weight, is_step))
    kept = [passage for passage in found if is_prose(passage.text) and not repeats(passage.text, subject)]
    # People put what matters first.
    weighed = [
        replace(passage, weight=passage.weight + why_weight(passage.text) + (0.75 if at == 0 else -0.15 * at))
        for at, passage in enumerate(kept)
    ]
    return tuple(sorted(weighed, key=lambda passage: -passage.weight))


def _is_upkeep(step: str) -> bool:
    return is_vague(step) or (type_of(step)[0] not in ("fix", "feat", "perf") and bool(_UPKEEP_STEP.search(step)))


def is_prose(text: str, words: int = 4) -> bool:
    """Whether it is worth quoting: no small talk, no table of figures, and no report on linters or the changelog."""
    is_table = 3 * len(_FIGURE.findall(text)) > len(text.split()) + 3
    is_aside = _ASIDE.search(text) and not why_weight(text)
    return is_substantial(text, words) and not (is_table or is_aside or _CHATTER.match(text))


def is_substantial(text: str, words: int = 4) -> bool:
    return len(text.split()) >= words or (not text.isascii() and len(text) >= 8)


def _said(text: str, subject: str) -> str:
    """A paragraph without small talk, a first sentence that is the subject again, or a lead-in to nothing."""
    parts = [part for part in sentences(text) if not _CHATTER.match(part)]
    if parts and parts[-1].endswith((":", "：")):
        parts.pop()
    return " ".join(parts[1:] if parts and repeats(parts[0], subject) else parts)


def _with_lead_ins(blocks: list[_Block]) -> Iterator[_Block]:
    """A paragraph that ends in a colon is joined to what follows it, if that is short enough to quote."""
    waiting = blocks[::-1]
    while waiting:
        block = waiting.pop()
        while waiting and not block.is_code and block.text.endswith(":") and waiting[-1].heading == block.heading:
            following = waiting[-1]
            is_long = len(following.text) > _LONGEST_JOINED or len(block.lines) > _MOST_LINES_JOINED
            if is_long or (following.is_code and len(following.lines) > 2):
                break
            block = replace(block, lines=(*block.lines, waiting.pop().text))
        yield block


def _blocks(body: str) -> Iterator[_Block]:
    """Paragraphs and pieces of code, without footers and the sections of a form."""
    lines: list[str] = []
    heading, is_fenced, is_code = "", False, False
    for line in [*_without_footnotes(_HIDDEN.sub("", body)).splitlines(), "```"]:
        is_fence = line.lstrip().startswith(("```", "~~~"))
        title = None if is_fenced else _HEADING.match(line.strip())
        is_break = not is_fenced and (not line.strip() or bool(_FOOTER.match(line.strip())))
        follows_lead_in = not lines or lines[-1].rstrip().endswith(":")
        starts_code = not is_code and follows_lead_in and _CODE_LINE.match(line) and not _BULLET.match(line.strip())
        if is_fence or title or is_break or starts_code:
            if lines and not _SECTION_OF_FORMS.search(heading):
                yield _Block(tuple(lines), heading, is_code)
            is_fenced ^= is_fence
            lines, is_code = [], is_fenced or bool(starts_code and not is_break)
        if title:
            heading, line = title[title.lastindex or 0], line.strip()[title.end() :]
        if line.strip() and not is_fence and (title or not is_break) and not (_is_reference(line) and not is_code):
            lines.append(line)


def _is_reference(line: str) -> bool:
    """A line such as "Fixes #7" is no part of the sentence before it."""
    return line[:1].isupper() and len(line.split()) <= 6 and bool(re.search(r"\d\W?$", line) and _CHATTER.match(line))


def _without_footnotes(body: str) -> str:
    """Only a mark that has a note goes, and none from between backticks."""
    marks = "|".join(map(re.escape, _FOOTNOTE.findall(body)))
    if not marks:
        return body
    return re.sub(rf"(`[^`]*`)| ?(?:{marks})", lambda found: found[1] or "", _FOOTNOTE.sub("", body))
