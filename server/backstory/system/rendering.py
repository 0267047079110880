"""Writing a report's blocks: as Markdown for an editor, and as plain text for the terminal or an agent."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from backstory.system.files import write_atomically
from backstory.system.folders import Folders
from backstory.system.markdown import cell, code, escape, fence, link, plain, printable, shorten
from backstory.system.notices import Audience, worded
from backstory.system.redaction import redact
from backstory.system.report import (
    Block,
    Bullets,
    Code,
    CodeBlock,
    Diagram,
    Emphasis,
    Event,
    Line,
    Lines,
    Link,
    Location,
    Quote,
    Report,
    Section,
    Span,
    Strong,
    Table,
    Timeline,
    separated,
)
from backstory.system.text import hex_digest

_NUMBERED = re.compile(r"^(\d{1,9})(?=[.)] )")


def as_markdown(blocks: Iterable[Block], root: Path, audience: Audience = Audience.EDITOR) -> str:
    return _Markdown(root, audience).blocks(blocks)


def as_text(blocks: Iterable[Block], audience: Audience = Audience.TERMINAL) -> str:
    """With no markup and no links, for the terminal or an agent."""
    return _Text(Path(), audience).blocks(blocks)


def save_report(folders: Folders, root: Path, kind: str, subject: str, report: Report, audience: Audience) -> Path:
    """Reports are private Markdown files. A new one on the same subject replaces the last."""
    subject = redact(subject)
    readable = "-".join(re.findall(r"[A-Za-z0-9]+", subject))[-60:]
    file = folders.reports / f"{kind}-{readable}-{hex_digest(subject, 6)}.md"
    page = f"# {escape(report.title)}\n\n{as_markdown(report.blocks, root, audience)}"
    write_atomically(file, redact(page).rstrip() + "\n")
    return file


@dataclass(frozen=True)
class _Markdown:
    root: Path
    audience: Audience
    line_break = "  \n"

    def blocks(self, blocks: Iterable[Block], depth: int = 2) -> str:
        return "\n\n".join(filter(None, (self.block(block, depth) for block in blocks)))

    def block(self, block: Block, depth: int = 2) -> str:
        match block:
            case Section(title, blocks):
                body = self.blocks(blocks, depth + 1)
                return body and f"{self.heading(title, depth)}\n\n{body}"
            case Lines(lines):
                return self.line_break.join(filter(None, map(self.line, lines)))
            case Bullets():
                return "\n".join(self.items(block))
            case Timeline(events):
                newest_first = sorted(events, key=lambda event: event.day, reverse=True)
                return self.block(Bullets([_event_lines(event) for event in newest_first]))
            case CodeBlock(text, language):
                return text and self.code_block(text, language)
            case Quote(line):
                return (text := self.line(line)) and f"> {text}"
            case Table(_, rows):
                return self.table(block) if rows else ""
            case Diagram(edges):
                return self.diagram(block) if edges else ""
            case _:
                return self.line(block)

    def items(self, bullets: Bullets) -> Iterator[str]:
        number, indent = 0, ""
        for item in bullets.items:
            if text := self.block(item):
                start = indent
                if not isinstance(item, Bullets):
                    number += 1
                    start = f"{number}. " if bullets.numbered else "- "
                    indent = " " * len(start)
                yield start + text.replace("\n", f"\n{indent}")

    def line(self, line: Line) -> str:
        spans: list[Span] = []
        # Strings that stand side by side are escaped as one, or two halves could make markup together.
        for is_text, run in groupby(line if isinstance(line, tuple) else [line], lambda span: isinstance(span, str)):
            alike = list(run)
            spans += ["".join(worded(it, self.audience) for it in alike if isinstance(it, str))] if is_text else alike
        text = "".join(self.span(span, index + 1 < len(spans)) for index, span in enumerate(spans))
        return self.no_list(text.strip())

    def no_list(self, line: str) -> str:
        """A line that starts with "12. " would be an item of a list."""
        return _NUMBERED.sub(r"\1\\", line)

    def span(self, span: Span, is_followed: bool = False) -> str:
        match span:
            case Code(text):
                return code(text)
            case Strong(text):
                return text and f"**{escape(text)}**"
            case Emphasis(text):
                return text and f"*{escape(text)}*"
            case Link(label, url):
                text = self.span(label)
                if url and url.startswith("backstory:") and self.audience is not Audience.EDITOR:
                    return text  # Only our editors can follow it.
                # Inside a link, "#412" cannot start a heading.
                return link(text.removeprefix("\\") if text.startswith("\\#") else text, url) if url else text
            case Location(path, line, label):
                return f"[{code(label or f'{path}:{line}')}]({(self.root / path).as_uri()}#L{line})"
            case _:
                text = escape(span)
                if is_followed and span.endswith("!"):  # It would turn a link after it into an image.
                    text = f"{text[:-1]}\\!"
                return _with_spaces_of(span, text)

    def heading(self, title: str, depth: int) -> str:
        return f"{'#' * depth} {escape(title)}"

    def code_block(self, text: str, language: str) -> str:
        return fence(text, language)

    def table(self, table: Table) -> str:
        rows = [f"| {' | '.join(cell(self.line(it)) for it in row)} |" for row in (table.header, *table.rows)]
        return "\n".join([rows[0], f"|{'---|' * len(table.header)}", *rows[1:]])

    def diagram(self, diagram: Diagram) -> str:
        ids: dict[str, str] = {}
        arrows = []
        for start, end, label in dict.fromkeys(diagram.edges):
            one, other = (ids.setdefault(name, f"n{len(ids)}") for name in (start, end))
            arrows.append(f"{one} -->{f'|{_mermaid_text(label)}|' if label else ''} {other}")
        nodes = [f"{id}[{_mermaid_text(name)}]" for name, id in ids.items()]
        styles = [f"style {id} stroke-width:3px" for name, id in ids.items() if name in diagram.marked]
        return fence("\n  ".join(["flowchart LR", *nodes, *arrows, *styles]), "mermaid")


class _Text(_Markdown):
    line_break = "\n"

    def span(self, span: Span, is_followed: bool = False) -> str:
        match span:
            case Code(text):
                return f"`{plain(text)}`"
            case Strong(text) | Emphasis(text):
                return plain(text)
            case Link(label):
                return self.span(label)
            case Location(path, line, label):
                return plain(f"{label} ({path}:{line})" if label else f"{path}:{line}")
            case _:
                return _with_spaces_of(span, plain(span))

    def heading(self, title: str, depth: int) -> str:
        return f"{plain(title)}:"

    def no_list(self, line: str) -> str:
        return line

    def code_block(self, text: str, language: str) -> str:
        return printable(text).rstrip()

    def table(self, table: Table) -> str:
        rows = [[self.line(it) for it in row] for row in (table.header, *table.rows)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)

    def diagram(self, diagram: Diagram) -> str:
        return ""


def _event_lines(event: Event) -> Lines:
    """The editors know an event by this first line."""
    return Lines([(f"{event.mark} ", *separated(" · ", event.day, event.head)), *event.details])


def _with_spaces_of(original: str, text: str) -> str:
    before = " " if original[:1].isspace() else ""
    return f"{before}{text} " if text and original[-1:].isspace() else before + text


def _mermaid_text(text: str) -> str:
    """Mermaid reads Markdown and HTML even between quotes, so all else goes by its number."""
    text = shorten(text, 80)
    could_be_emphasis = re.search(r"_(?![^\W_])", text)
    markup = r"[^\w ./,()'…-]" + ("|_" if could_be_emphasis else "")
    safe = re.sub(markup, lambda found: f"#{ord(found[0])};", text)
    return f'"{safe or " "}"'
