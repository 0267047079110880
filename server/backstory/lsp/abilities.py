"""What an editor said that it can do."""

from dataclasses import dataclass

from lsprotocol import types


@dataclass(frozen=True)
class Abilities:
    markdown_hovers: bool
    markdown_completions: bool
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
    def of(cls, capabilities: types.ClientCapabilities, name: str) -> "Abilities":
        def said(path: str) -> object:
            value: object = capabilities
            for key in path.split("."):
                value = value.get(key) if isinstance(value, dict) else getattr(value, key, None)
            return value

        def has_markdown(path: str) -> bool:
            formats = said(path)
            return isinstance(formats, list | tuple) and types.MarkupKind.Markdown in formats

        return cls(
            markdown_hovers=has_markdown("text_document.hover.content_format"),
            markdown_completions=has_markdown("text_document.completion.completion_item.documentation_format"),
            action_literals=bool(said("text_document.code_action.code_action_literal_support")),
            related_information=bool(said("text_document.publish_diagnostics.related_information")),
            code_description=bool(said("text_document.publish_diagnostics.code_description_support")),
            refresh_lenses=bool(said("workspace.code_lens.refresh_support")),
            edit=bool(said("workspace.apply_edit")),
            give_settings=bool(said("workspace.configuration")),
            register_settings=bool(said("workspace.did_change_configuration.dynamic_registration")),
            # Helix opens documents without saying so, and wipes the fallback's message when the progress ends.
            show_document=bool(said("window.show_document.support")) or name == "helix",
            progress=bool(said("window.work_done_progress")),
            list_memories=bool(said("experimental.backstory")),
        )
