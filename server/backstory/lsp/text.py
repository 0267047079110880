"""Text in the form that an editor can show."""

from lsprotocol import types
from markdown_it import MarkdownIt

from backstory.system.markdown import printable

_PARSER = MarkdownIt()


def unlinked(text: str) -> str:
    """For messages, titles and diagnostics. They are plain text, yet some editors draw the links in them."""
    return printable(text).replace("](", "] (")


def markup(markdown: str, *, is_drawn: bool) -> types.MarkupContent:
    if is_drawn:
        return types.MarkupContent(types.MarkupKind.Markdown, markdown)
    paragraphs = (
        "".join("\n" if part.type.endswith("break") else part.content for part in block.children)
        for block in _PARSER.parse(markdown)
        if block.children
    )
    return types.MarkupContent(types.MarkupKind.PlainText, unlinked("\n\n".join(paragraphs)))
