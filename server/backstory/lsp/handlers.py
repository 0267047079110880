"""What the server does for each message after `initialize`, which is answered before this is imported."""

import asyncio
import time
from collections.abc import Callable, Mapping
from typing import Any

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from backstory.commands.table import Command, Lsp
from backstory.live.annotations import lenses
from backstory.live.documents import TextDocument, file_of_uri
from backstory.live.hovers import NOT_READY
from backstory.live.links import NoLinks, links_for
from backstory.live.memory_files import completions, definition
from backstory.live.open_folder import OpenFile
from backstory.live.window import EditorWindow
from backstory.lsp.connection import EditorConnection
from backstory.lsp.translation import (
    Abilities,
    code_action,
    command,
    completion_item,
    lsp_range,
    markup,
    plain_mark,
    plain_position,
    plain_range,
)

_FIRST_LOAD_SECONDS = 0.5
_AFTER_THE_REPLY = 0.003


class Handlers:
    def __init__(self, server: LanguageServer, greeting: types.InitializeParams, advertised: Mapping[str, Any]) -> None:
        name = greeting.client_info.name if greeting.client_info else ""
        encoding = server.workspace.position_encoding or "utf-16"
        self.editor = EditorConnection(server, Abilities.of(advertised, name))
        self.window = EditorWindow(
            self.editor, getattr(encoding, "value", encoding), _settings(greeting.initialization_options)
        )
        self._waited_for: object = None
        """A long history must not make every hover wait."""

    def folders_changed(self, params: types.DidChangeWorkspaceFoldersParams) -> None:
        for folder in params.event.removed:
            self.window.remove_folder(file_of_uri(folder.uri))
        self.window.add_folders(folder.uri for folder in params.event.added)

    def configured(self, params: types.DidChangeConfigurationParams) -> None:
        is_ours = isinstance(params.settings, dict) and "backstory" in params.settings
        self.window.configure(_settings(params.settings) if is_ours else None)

    def opened(self, params: types.DidOpenTextDocumentParams) -> None:
        self.window.set_document(
            params.text_document.uri, TextDocument(params.text_document.text, self.window.encoding)
        )

    def changed(self, params: types.DidChangeTextDocumentParams) -> None:
        if (document := self.window.documents.get(params.text_document.uri)) is None:
            return  # It was never opened, so it would never be closed, and would hide the file for good.
        for change in params.content_changes:
            if isinstance(change, types.TextDocumentContentChangePartial):
                document = document.replaced(plain_range(change.range), change.text)
            else:
                document = TextDocument(change.text, document.encoding)
        self.window.set_document(params.text_document.uri, document)
        if found := self.window.place(params.text_document.uri):
            found[0].last_run.edited(found[1])

    def saved(self, params: types.DidSaveTextDocumentParams) -> None:
        if found := self.window.place(params.text_document.uri):
            found[0].saved(found[1])

    def closed(self, params: types.DidCloseTextDocumentParams) -> None:
        self.window.set_document(params.text_document.uri, None)

    def progress_cancelled(self, params: types.WorkDoneProgressCancelParams) -> None:
        self.editor.cancel(params.token)

    async def _loaded(self, uri: str) -> OpenFile | None:
        opened = self.window.opened(uri)
        return self.window.opened(uri) if opened and await _wait_until(opened.folder.background.loaded.is_set) else None

    async def _memory_file(self, uri: str) -> OpenFile | None:
        """In any other file, the editor's other servers are not kept waiting."""
        opened = self.window.opened(uri)
        return await self._loaded(uri) if opened and opened.home and opened.folder.settings.memory_files else None

    async def hover(self, params: types.HoverParams) -> types.Hover | None:
        found = self.window.place(params.text_document.uri)
        if found is None or not found[0].settings.hover:
            return None
        if not await _wait_until(found[0].background.loaded.is_set):
            return types.Hover(markup(NOT_READY, is_drawn=self.editor.can.markdown_hovers))
        folder, path = found
        uri, position = params.text_document.uri, plain_position(params.position)
        links = (
            links_for(uri, runs_commands=self.editor.can.command_links) if self.editor.can.hover_links else NoLinks()
        )
        if (found_there := folder.hovers.at(path, document := self.window.document(uri), position)) is None:
            return None
        (hovered, range), hovers = found_there, folder.hovers
        text = hovers.text(hovered, links)
        # It wakes other threads, which must not come before the reply.
        asyncio.get_running_loop().call_later(_AFTER_THE_REPLY, folder.fetch_for, path, hovered)
        if text is None and folder.is_reading(path, hovered):
            if self._waited_for != (subject := (uri, hovered.symbol and hovered.symbol.place)):
                self._waited_for = subject
                await _wait_until(lambda: not folder.is_reading(path, hovered))
            is_reading = folder.is_reading(path, hovered)
            hovered, range = hovers.at(path, document, position) or found_there
            text = hovers.text(hovered, links) or (NOT_READY if is_reading else None)
        return types.Hover(markup(text, is_drawn=self.editor.can.markdown_hovers), lsp_range(range)) if text else None

    async def code_actions(self, params: types.CodeActionParams) -> list[types.Command | types.CodeAction]:
        from backstory.live.actions import Selection, code_actions  # Start-up does not wait for its readers of logs.

        uri, context, can = params.text_document.uri, params.context, self.editor.can
        await self._loaded(uri)  # Only the offers to review a memory need it.
        # An editor that does not say why it wants them gets them all.
        is_asked = context.trigger_kind != types.CodeActionTriggerKind.Automatic
        selection = Selection(plain_range(params.range), list(map(plain_mark, context.diagnostics)), is_asked)
        actions = [code_action(action, uri, can) for action in code_actions(self.window, uri, selection)]
        actions = [it for it in actions if not context.only or it.kind in context.only or "" in context.only]
        return [*actions] if can.action_literals else [action.command for action in actions if action.command]

    async def code_lenses(self, params: types.CodeLensParams) -> list[types.CodeLens]:
        opened = await self._loaded(uri := params.text_document.uri)
        return (
            [types.CodeLens(lsp_range(range), command(lens, uri)) for range, lens in lenses(opened)] if opened else []
        )

    async def complete(self, params: types.CompletionParams) -> types.CompletionList | None:
        opened = await self._memory_file(params.text_document.uri)
        found = completions(opened, plain_position(params.position)) if opened else None
        if found is None:
            return None
        range, offers = found
        items = [completion_item(offer, range, rank, self.editor.can) for rank, offer in enumerate(offers)]
        # What is offered depends on what is typed, so the editor must ask again.
        return types.CompletionList(is_incomplete=True, items=items)

    async def define(self, params: types.DefinitionParams) -> types.Location | None:
        opened = await self._memory_file(params.text_document.uri)
        found = definition(opened, plain_position(params.position)) if opened else None
        return types.Location(self.window.uri_of(found[0]), lsp_range(found[1])) if found else None

    async def execute(self, row: Command, terms: Lsp, *arguments: Any) -> object:
        from backstory.lsp.commands import execute  # The first hover does not wait for it.

        return await execute(self.window, self.editor, row, terms, arguments[0] if arguments else {})


def _settings(given: object) -> Mapping[str, object]:
    own = given.get("backstory", given) if isinstance(given, dict) else None
    return own if isinstance(own, dict) else {}


async def _wait_until(is_ready: Callable[[], bool]) -> bool:
    """Just after a folder or file is opened, a moment's wait is better than a wrong "nothing known"."""
    deadline = time.monotonic() + _FIRST_LOAD_SECONDS
    while not is_ready() and time.monotonic() < deadline:
        await asyncio.sleep(0.01)
    return is_ready()
