"""A story as a hover, in the terminal and as a full page."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from backstory.history.changes import CodeChange, Standing
from backstory.history.remote import REFERENCE, Remote
from backstory.memory.recall import RecalledMemory, Relation
from backstory.memory.record import Home, Memory
from backstory.memory.rules.team_rules import PlacedRule, for_hover
from backstory.system.markdown import code, shorten
from backstory.system.phrases import count
from backstory.system.rendering import as_markdown
from backstory.system.report import (
    Block,
    Bullets,
    Code,
    CodeBlock,
    Emphasis,
    Event,
    EventMark,
    Line,
    Lines,
    Link,
    Location,
    Report,
    Section,
    Span,
    Strong,
    Timeline,
    separated,
)
from backstory.why.choice import Entry, Kind, choose, choose_when_asked, entry
from backstory.why.links import Links
from backstory.why.reasons.reason import GuardingTest, Reason
from backstory.why.story import Story

_TITLE, _DETAIL, _REASON, _RULE = 120, 200, 280, 400
_STANDINGS = {Standing.REPLACED: "its code is gone", Standing.REVERTED: "reverted"}
_SOURCES = {"merge": "from its merge", "changelog": "from the changelog", "comment": "from a comment"}
_UNDERSCORED = re.compile(r"(?<![^\s(])(?:\w+\.)*_+[^\W_]\w*")
_FENCED = re.compile(r"^(`{3,})(\w*)\n(.*?)\n\1$", re.MULTILINE | re.DOTALL)
_LAST_REFERENCE = re.compile(r" *\(([#!]\d+)\)$")
_MARKS = {Kind.SECURITY: EventMark.FIX, Kind.FIX: EventMark.FIX, Kind.TAKEN_BACK: EventMark.REVERT}
_READ_AT_A_GLANCE = 5
"""A longer timeline is preceded by its most telling commits."""
_NOTHING = "Nothing is known of it yet."


@dataclass(frozen=True)
class Hovered:
    """What the pointer rests on: a line, a name that leads to a symbol, or both."""

    symbol: Story | None = None
    line: Story | None = None
    number: int | None = None
    """The line's."""


def hover_text(hovered: Hovered, links: Links | None = None) -> str | None:
    """A few lines of Markdown, the reason first. None where there is nothing worth saying."""
    line, symbol, links = hovered.line, hovered.symbol, links or Links()
    chosen = choose(line, symbol)
    blocks: list[list[Line]] = []
    if line and chosen.line:
        url = links.history(line.place, hovered.number)
        blocks.append([*_Teller(line, links).line(chosen.line), Link("Full history", url) if url else ""])
    if symbol:
        of_symbol = [
            _memory_lines(symbol, each, with_detail=each.relation is Relation.OWN or len(chosen.memories) < 3)
            for each in chosen.memories
        ]
        welcome = sum(not each.is_hidden for each in symbol.memories)
        if rest := _rest(welcome - len(chosen.memories), len(symbol.memories) - welcome):
            link = Link(rest, links.history(symbol.place, None))
            of_symbol[-1:] = [[*of_symbol[-1], link] if of_symbol else [link]]
        rules = _rules_in_short(symbol.rules, links)
        is_named = any(rule.is_named for rule in symbol.rules)
        of_symbol += [rules] if is_named else []
        if chosen.commits:
            of_symbol.append([it for each in chosen.commits for it in _Teller(symbol, links).commit(each)])
        if chosen.memories or chosen.commits:
            more, url = len(symbol.history) - len(chosen.commits), links.history(symbol.place, None)
            if more and chosen.commits:
                of_symbol[-1].append(Link(f"{more} more{links.way_to_history}", url))
            elif url:
                of_symbol[-1].append(Link("Full history", url))
        # Rules that merely cover it are the same in many hovers, so they come last and give way to a line's story.
        of_symbol += [rules] if rules and not is_named and not blocks else []
        if blocks and of_symbol:
            of_symbol[0].insert(0, ("Of ", Code(symbol.place.leaf or symbol.place.path), ":"))
        blocks += of_symbol
    return as_markdown(map(Lines, blocks), Path()) or None


def short_blocks(story: Story) -> list[Block]:
    """For the terminal: about what a hover tells, with each memory's id."""
    chosen, teller = choose_when_asked(story), _Teller(story, is_terminal=True)
    blocks: list[Block] = [Lines(teller.line(chosen.line)) if chosen.line else _uncommitted(story)]
    if chosen.line and (chosen.memories or story.rules or chosen.commits):
        blocks.append(("Of ", Code(story.place.symbol or story.place.path), ":"))
    blocks += [_memory_with_id(story, each) for each in chosen.memories]
    rules = for_hover(story.rules)
    blocks += map(_rule_line, rules)
    blocks += [Lines(teller.commit(each)) for each in chosen.commits]
    commits = {change.commit.id for change in (*story.history, *story.line_history)}
    more = len(story.memories) - len(chosen.memories) + len(commits) - len(chosen.line) - len(chosen.commits)
    more += len(story.rules) - len(rules)
    return [*blocks, f"{more} more: add `--all`." if more else ""] if any(blocks) else [_NOTHING]


def whole_blocks(story: Story) -> list[Block]:
    """For the terminal: every memory and commit."""
    lead = "The commits that changed its behaviour, the most telling first."
    history: list[Block] = [lead, Bullets([_commit_item(story, change, Links()) for change in story.history])]
    sections: list[Block] = [
        _statement_section(story, Links()),
        Section("Memories", [_memory_with_id(story, each) for each in story.memories]),
        Section("Rules", [*map(_rule_line, story.rules)]),
        Section(_history_title(story, bool(story.statement)), history if story.history else []),
    ]
    return sections if story.memories or story.rules or story.history or story.statement else [_NOTHING]


def page(story: Story, links: Links, line: Story | None = None) -> Report:
    """For an editor. `line` is the story of a line elsewhere, which uses the symbol."""
    line = line or story
    telling = choose(None, story).commits if len(story.history) > _READ_AT_A_GLANCE else ()
    sections: list[Block] = [
        _statement_section(line, links),
        Section("Memories", [block for each in story.memories for block in _memory_blocks(story, each)]),
        Section("Rules", [*map(_rule_line, story.rules)]),
        Section("Most telling", [Lines(_Teller(story, links).commit(each)) for each in telling]),
        Section(_history_title(story, bool(line.statement)), [_timeline(story, links)] if story.history else []),
    ]
    is_known = story.memories or story.rules or story.history or line.statement
    return Report(f"Backstory of {code(str(story.place))}", sections if is_known else [_NOTHING])


def memory_page(memory: Memory) -> Report:
    head = separated(" · ", Strong(memory.label), memory.date, Link("open its file", memory.file.as_uri()))
    return Report(memory.title, [head, *_paragraphs(memory)])


def _history_title(story: Story, is_after_a_line: bool) -> str:
    return f"History of {code(story.place.symbol or story.place.path)}" if is_after_a_line else "History"


def _statement_section(story: Story, links: Links) -> Block:
    if not (statement := story.statement):
        return ""
    first, last = statement.line, statement.end_line
    lead = "The commits that changed this statement, the one that best explains it first."
    listed = Bullets([_commit_item(story, change, links) for change in statement.history])
    title = f"Line {first}" if first == last else f"Lines {first} to {last}"
    return Section(title, [lead, listed] if statement.history else [_uncommitted(story)])


def _timeline(story: Story, links: Links) -> Timeline:
    events = [
        Event(EventMark.DECISION, it.date, (Strong("Decision"), " · ", Link(_with_code(it.title), it.file.as_uri())))
        for each in story.memories
        for it in [each.memory]
        if it.type == "decision" and it.date and each.relation is Relation.OWN
    ]
    for change in sorted(story.history, key=lambda it: (it.commit.date, not it.introduced), reverse=True):
        kind = entry(story, change).kind
        mark = _MARKS.get(kind, EventMark.BEGINNING if change.introduced else EventMark.CHANGE)
        subject, link, *rest = _commit_head(story, change, links)
        is_said = kind in (Kind.OTHER, Kind.TAKEN_BACK) or change.commit.subject.lower().startswith(kind.lower())
        head = separated(" · ", link, "" if is_said else Strong(kind), subject, *rest)
        events.append(Event(mark, change.commit.day, head, _commit_details(story, change)))
    return Timeline(events)


def _uncommitted(story: Story) -> str:
    return "No commit tells of this line." if story.statement else ""


@dataclass(frozen=True)
class _Teller:
    """Words the chosen commits of one story: the reason, and then the bookkeeping."""

    story: Story
    links: Links = field(default_factory=Links)
    is_terminal: bool = False

    def line(self, entries: Sequence[Entry]) -> list[Line]:
        lead, *others = entries
        is_tried = lead.kind is Kind.TAKEN_BACK
        reason = lead.reason or (f"{Kind.TAKEN_BACK}: {lead.subject}" if is_tried else "A security fix")
        is_said = lead.subject.lower().startswith(lead.kind.lower())
        kind = "" if lead.kind is Kind.OTHER or is_said or not lead.reason else lead.kind
        subject = self._quoted(lead.subject, _TITLE) if lead.reason else None
        head = separated(" · ", Strong("Why this line"), self._quoted(reason, _REASON))
        rest = separated(" · ", kind, subject, *self._bookkeeping(lead), self._guard(lead.notes.tests))
        return [
            head,
            self._quoted(lead.explanation, _REASON),
            rest,
            *(line for each in others for line in self.commit(each)),
        ]

    def commit(self, told: Entry) -> list[Line]:
        kind, rest = Strong(told.kind), self._bookkeeping(told)
        if told.kind is Kind.TAKEN_BACK:
            both = separated(": ", self._quoted(told.subject.rstrip("."), _TITLE), self._quoted(told.reason, _DETAIL))
            return [separated(" · ", kind, both, *rest)]
        head = separated(" · ", kind, self._quoted(told.reason, _DETAIL))
        if told.subject:
            return [head, separated(" · ", self._quoted(told.subject, _TITLE), *rest)]
        return [separated(" · ", head, *rest, "" if told.reason else self._guard(told.notes.tests))]

    def _quoted(self, text: str, limit: int) -> Line:
        return text and _linked(shorten(_LAST_REFERENCE.sub("", text), limit), self.story.remote)

    def _bookkeeping(self, told: Entry) -> list[Line]:
        commit, remote = told.change.commit, self.story.remote
        said = " ".join(shorten(_LAST_REFERENCE.sub("", text), _TITLE) for text in (told.reason, told.subject))
        in_subject = _LAST_REFERENCE.search(commit.subject)
        named = (*told.notes.advisories[:2], told.notes.reference or (in_subject[1] if in_subject else ""))
        standing = "" if told.kind is Kind.TAKEN_BACK else _STANDINGS.get(told.change.standing, "")
        return [
            *(_linked(name, remote) for name in named if name and not re.search(rf"{re.escape(name)}\b", said)),
            commit.day,
            Link(Code(commit.short), self.links.commit(commit.id, self.story.place.path, remote)),
            standing and Emphasis(standing),
        ]

    def _guard(self, tests: Sequence[GuardingTest]) -> Line:
        if not tests:
            return ""
        return "guarded by ", Link(
            Code(tests[0].id if self.is_terminal else test_name(tests[0])),
            self.links.line(tests[0].path, tests[0].line),
        )


def test_name(test: GuardingTest) -> str:
    return shorten(test.id.rpartition("::")[2], 80)


def title_and_detail(title: str, summary: str, limit: int) -> tuple[str, str]:
    """A title that was cut from the text gives way to it, so that nothing is said twice."""
    title, detail = shorten(title, _TITLE), shorten(summary, limit)
    return (detail, "") if detail.startswith(title.removesuffix("…")) else (title, detail)


def _rest(more: int, hidden: int) -> str:
    parts = [count(more, "more memory", "more memories")] if more else []
    parts += [f"{count(hidden, 'memory', 'memories')} hidden by your profile"] if hidden else []
    return " · ".join(parts)


def _memory_lines(story: Story, recalled: RecalledMemory, *, with_detail: bool) -> list[Line]:
    memory = recalled.memory
    title, detail = title_and_detail(memory.title, story.summary(recalled) if with_detail else "", _DETAIL)
    remarks = map(Emphasis, story.remarks(recalled))
    kind = "" if memory.is_labelled else Strong(memory.label)
    head = separated(" · ", kind, _with_code(title), memory.date, *remarks)
    return [head, _with_code(detail)] if detail else [head]


def _memory_blocks(story: Story, recalled: RecalledMemory) -> Iterator[Block]:
    fix = story.fixes.get(recalled.memory.id)
    for each in (recalled, fix.recalled) if fix else (recalled,):
        head = _memory_lines(story, each, with_detail=False)[0]
        yield separated(" · ", head, Link("open", each.memory.file.as_uri()))
        yield from _paragraphs(each.memory)


def _paragraphs(memory: Memory) -> Iterator[Block]:
    """Its text, with fenced code kept as code."""
    parts = _FENCED.split(memory.summary if memory.home is Home.RECORD else memory.body)
    for at in range(0, len(parts), 4):
        for lines in (paragraph.strip("\n").splitlines() for paragraph in parts[at].split("\n\n")):
            is_list = all(line.startswith("- ") for line in lines)
            yield Bullets([line[2:] for line in lines]) if is_list else Lines(lines)
        yield CodeBlock(parts[at + 3], parts[at + 2]) if parts[at + 1 :] else ""


def _memory_with_id(story: Story, recalled: RecalledMemory) -> Lines:
    return Lines([*_memory_lines(story, recalled, with_detail=True), f"[{recalled.memory.id}]"])


def _rule_line(rule: PlacedRule) -> Line:
    return separated(" · ", Strong("Rule"), _with_code(rule.text), Location(rule.path, rule.line))


def _rules_in_short(rules: Sequence[PlacedRule], links: Links) -> list[Line]:
    shown = for_hover(rules)
    lines: list[Line] = [
        separated(
            " · ",
            Strong("Rule"),
            _with_code(shorten(rule.text, _RULE if rule.is_named else _DETAIL)),
            Link(Code(f"{rule.path}:{rule.line}"), links.line(rule.path, rule.line)),
        )
        for rule in shown
    ]
    if more := len(rules) - len(shown):
        lines[-1] = separated(" · ", lines[-1], Link(count(more, "more rule"), links.history(rules[0].place, None)))
    return lines


def _commit_item(story: Story, change: CodeChange, links: Links) -> Lines:
    subject, *rest = _commit_head(story, change, links)
    kind = Strong(Kind.SECURITY) if story.notes.on(change).is_security else ""
    return Lines([separated(" · ", kind, subject, change.commit.day, *rest), *_commit_details(story, change)])


def _commit_head(story: Story, change: CodeChange, links: Links) -> list[Line]:
    """Its subject, its link, and then the rest."""
    commit, notes, remote = change.commit, story.notes.on(change), story.remote
    subject = shorten(commit.subject, _TITLE)
    if notes.reference and notes.reference not in subject:
        subject += f" ({notes.reference})"
    remarks = ("introduced it" if change.introduced else "", _STANDINGS.get(change.standing, ""))
    return [
        separated(" · ", _linked(subject, remote), *notes.advisories),
        Link(Code(commit.short), links.commit(commit.id, story.place.path, remote)),
        commit.author,
        *(Emphasis(remark) for remark in remarks if remark),
    ]


def _commit_details(story: Story, change: CodeChange) -> list[Line]:
    notes = story.notes.on(change)
    tests = separated(", ", *(Location(test.path, test.line, test_name(test)) for test in notes.tests))
    return [*(_reason_line(each, story.remote) for each in notes.reasons), tests and ("Guarded by ", *tests)]


def _reason_line(reason: Reason, remote: Remote) -> Line:
    source = _SOURCES.get(reason.source, "")
    where = Location(reason.path, reason.line or 1) if reason.path else source and Emphasis(source)
    return separated(" · ", _linked(reason.text, remote), where)


def _linked(text: str, remote: Remote) -> Line:
    """Text in which "#412" leads to the remote."""
    spans: list[Span] = []
    start = 0
    for reference in REFERENCE.finditer(text):
        if (url := remote.reference_url(reference[0])) and text.count("`", 0, reference.start()) % 2 == 0:
            spans += [_with_code(text[start : reference.start()]), Link(reference[0], url)]
            start = reference.end()
    return (*spans, _with_code(text[start:]))


def _with_code(text: str) -> str:
    """A name such as __init__ becomes code, since Neovim would show the backslashes that escape it."""
    return text if "`" in text else _UNDERSCORED.sub(r"`\g<0>`", text)
