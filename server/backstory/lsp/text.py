"""Text in the form that an editor can show."""

from functools import cache
from typing import TYPE_CHECKING

from lsprotocol import types

from backstory.system.markdown import printable

if TYPE_CHECKING:
    from markdown_it import MarkdownIt


@cache
def markdown_parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt()


def unlinked(text: str) -> str:
    """For messages, titles and diagnostics. They are plain text, yet some editors draw the links in them."""
    return printable(text).replace("](", "] (")


def markup(markdown: str, *, is_drawn: bool) -> types.MarkupContent:
    if is_drawn:
        return types.MarkupContent(types.MarkupKind.Markdown, markdown)
    paragraphs = (
        "".join("\n" if part.type.endswith("break") else part.content for part in block.children)
        for block in markdown_parser().parse(markdown)
        if block.children
    )
    return types.MarkupContent(types.MarkupKind.PlainText, unlinked("\n\n".join(paragraphs)))
