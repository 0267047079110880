"""What an editor said that it can do."""

from collections.abc import Mapping
from dataclasses import dataclass

from lsprotocol import types


@dataclass(frozen=True)
class Abilities:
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
        )
