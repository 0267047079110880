"""Between the protocol's types and the plain ones of live/, using only what the editor advertised."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from lsprotocol import types

from backstory.commands.signatures import as_json
from backstory.live.documents import FILE_START, Position, RangeEdit, TextRange
from backstory.live.editor import Action, Mark, Severity
from backstory.live.memory_files import Completion
from backstory.system.markdown import escape, printable, shorten

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_ItemKind = types.CompletionItemKind
_ITEM_KINDS = {
    "file": _ItemKind.File,
    "folder": _ItemKind.Folder,
    "memory": _ItemKind.Reference,
    "class": _ItemKind.Class,
    "function": _ItemKind.Function,
    "constant": _ItemKind.Variable,
}


@dataclass(frozen=True)
class Abilities:
    """What an editor said that it can do."""

    markdown_hovers: bool
    markdown_completions: bool
    folder_completions: bool
    action_literals: bool
    related_information: bool
    code_description: bool
    refresh_lenses: bool
    edit: bool
    give_settings: bool
    register_settings: bool
    show_document: bool
    progress: bool
    list_memories: bool
    command_links: bool
    hover_links: bool

    @classmethod
    def of(cls, capabilities: Mapping[str, object], name: str) -> "Abilities":
        def said(path: str) -> object:
            value: object = capabilities
            for key in path.split("."):
                value = value.get(key) if isinstance(value, dict) else None
            return value

        def has_markdown(path: str) -> bool:
            formats = said(path)
            return isinstance(formats, list) and types.MarkupKind.Markdown in formats

        return cls(
            markdown_hovers=has_markdown("textDocument.hover.contentFormat"),
            markdown_completions=has_markdown("textDocument.completion.completionItem.documentationFormat"),
            # An editor that lists any kinds must cope with all. The others know only those of LSP's first version.
            folder_completions=bool(said("textDocument.completion.completionItemKind.valueSet")),
            action_literals=bool(said("textDocument.codeAction.codeActionLiteralSupport")),
            related_information=bool(said("textDocument.publishDiagnostics.relatedInformation")),
            code_description=bool(said("textDocument.publishDiagnostics.codeDescriptionSupport")),
            refresh_lenses=bool(said("workspace.codeLens.refreshSupport")),
            edit=bool(said("workspace.applyEdit")),
            give_settings=bool(said("workspace.configuration")),
            register_settings=bool(said("workspace.didChangeConfiguration.dynamicRegistration")),
            # Helix opens documents without saying so, and wipes the fallback's message when the progress ends.
            show_document=bool(said("window.showDocument.support")) or name == "helix",
            progress=bool(said("window.workDoneProgress")),
            list_memories=bool(said("experimental.backstory")),
            command_links=bool(said("experimental.backstoryLinks")),
            hover_links=name != "Neovim",
        )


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


def plain_position(position: types.Position) -> Position:
    return Position(position.line, position.character)


def plain_range(range: types.Range) -> TextRange:
    return TextRange(plain_position(range.start), plain_position(range.end))


def plain_mark(sent: types.Diagnostic) -> Mark:
    """With no severity it is an error, and with an unknown one a hint."""
    known = sent.severity or Severity.ERROR
    severity = Severity(known) if known in list(Severity) else Severity.HINT
    return Mark(plain_range(sent.range), sent.message, severity, str(sent.code), source=sent.source, as_sent=sent)


def lsp_range(range: TextRange) -> types.Range:
    return types.Range(*(types.Position(end.line, end.character) for end in (range.start, range.end)))


def text_edit(edit: RangeEdit) -> types.TextEdit:
    return types.TextEdit(lsp_range(edit.range), edit.text)


def diagnostic(mark: Mark, can: Abilities) -> types.Diagnostic:
    if isinstance(mark.as_sent, types.Diagnostic):
        return mark.as_sent
    severity = types.DiagnosticSeverity(mark.severity)
    made = types.Diagnostic(lsp_range(mark.range), unlinked(mark.message), severity, mark.code, source=mark.source)
    if mark.memory:
        name, uri = mark.memory
        if can.related_information:
            where = types.Location(uri, lsp_range(FILE_START))
            made.related_information = [types.DiagnosticRelatedInformation(where, name)]
        if can.code_description and mark.code:
            made.code_description = types.CodeDescription(uri)
    return made


def command(action: Action, uri: str) -> types.Command:
    argument = {"uri": uri, **as_json(action.fields)}
    return types.Command(unlinked(action.title), f"backstory.{action.command}", arguments=[argument])


def code_action(action: Action, uri: str, can: Abilities) -> types.CodeAction:
    return types.CodeAction(
        unlinked(action.title),
        types.CodeActionKind.Empty if action.fixes is None else types.CodeActionKind.QuickFix,
        [diagnostic(mark, can) for mark in action.fixes or ()] or None,
        edit=types.WorkspaceEdit({uri: [text_edit(action.edit)]}) if action.edit else None,
        command=command(action, uri) if action.command else None,
    )


def completion_item(offer: Completion, range: TextRange, rank: int, can: Abilities) -> types.CompletionItem:
    summary = escape(shorten(offer.summary, 400))
    return types.CompletionItem(
        offer.text,
        kind=_ItemKind.Module if offer.kind == "folder" and not can.folder_completions else _ITEM_KINDS[offer.kind],
        detail=unlinked(offer.detail) or None,
        documentation=markup(summary, is_drawn=can.markdown_completions) if offer.kind == "memory" else None,
        sort_text=f"{rank:04}",
        filter_text=unlinked(offer.found_by) or None,
        text_edit=types.TextEdit(lsp_range(range), offer.text),
    )
