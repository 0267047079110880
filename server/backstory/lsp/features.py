"""Hovers and code actions. Both answer from memory in this process."""

import asyncio
import time
from collections.abc import Callable, Iterator
from typing import Any

from lsprotocol import types

from backstory.code.symbols import Place
from backstory.debug.request import looks_like_failure, test_at
from backstory.lsp.diagnostics import SOURCE
from backstory.lsp.folder import Folder
from backstory.lsp.session import Session
from backstory.memory.record import Home
from backstory.recall.recall import Recalled, Relation
from backstory.recall.story import hover_text
from backstory.system.markdown import shorten

_FIRST_LOAD_SECONDS = 0.5
_REVIEWED_AT_ONCE = 3


async def _soon(is_ready: Callable[[], bool]) -> bool:
    """Just after a folder or file is opened, a moment's wait is better than a wrong "nothing known"."""
    deadline = time.monotonic() + _FIRST_LOAD_SECONDS
    while not is_ready() and time.monotonic() < deadline:
        await asyncio.sleep(0.01)
    return is_ready()


async def hover(session: Session, params: types.HoverParams) -> types.Hover | None:
    found = session.place(params.text_document.uri)
    if found is None or not await _soon(found[0].background.loaded.is_set):
        return None
    folder, path = found
    document, line = session.document(params.text_document.uri), params.position.line
    use = folder.workspace._sources.code.use_at(path, line + 1, document.column(params.position))
    if use is None:
        return None
    folder.background.hovered(use.place.path)
    hovers = folder.workspace._hovers
    text = hover_text(hovers.story(use.place))
    if text is None and await _soon(lambda: hovers.has_any_history(use.place.path)):
        text = hover_text(hovers.story(use.place))
    if text is None:
        return None
    return types.Hover(types.MarkupContent(types.MarkupKind.Markdown, text), document.range(line, use.start, use.end))


async def code_actions(session: Session, params: types.CodeActionParams) -> list[types.CodeAction]:
    found = session.place(params.text_document.uri)
    actions = list(_explaining(session, params))
    if found:
        await _soon(found[0].background.loaded.is_set)  # Only the offers to review a memory need it.
        actions += _about_code(*found, params)
    wanted = params.context.only
    return [action for action in actions if not wanted or action.kind in wanted or "" in wanted]


def _explaining(session: Session, params: types.CodeActionParams) -> Iterator[types.CodeAction]:
    uri, title, command = params.text_document.uri, "Explain root cause", "backstory.explainRootCause"
    found = session.place(uri)
    module = found[0].workspace._sources.code.module(found[1]) if found else None
    serious = (None, types.DiagnosticSeverity.Error, types.DiagnosticSeverity.Warning)
    diagnostic = next((each for each in params.context.diagnostics if each.severity in serious), None)
    is_failure = looks_like_failure(session.document(uri).selected(params.range))
    line = params.range.start.line + 1
    if found and not is_failure and (failing := found[0].failures.test_at(found[1], line)):
        action = _action(title, command, params, test=failing)
        action.kind = types.CodeActionKind.QuickFix
        action.diagnostics = [each for each in params.context.diagnostics if each.source == SOURCE]
        yield action
    elif is_failure or (module and test_at(module, line)):
        yield _action(title, command, params)
    elif module and diagnostic:
        action = _action(title, command, params, diagnostic={"message": diagnostic.message, "range": diagnostic.range})
        action.diagnostics = [diagnostic]
        yield action


def _about_code(folder: Folder, path: str, params: types.CodeActionParams) -> Iterator[types.CodeAction]:
    module = folder.workspace._sources.code.module(path)
    if module is None:
        return
    symbol = module.symbol_at(params.range.start.line + 1)
    line = params.range.start.line + 1
    near = range(symbol.definitions[0].first, symbol.definitions[-1].last + 2) if symbol else [line]
    if patch := folder.failures.patch_at(path, near, test_at(module, line) or ""):
        action = _action(f"Apply the verified patch: {shorten(patch.summary, 70)}", "backstory.applyPatch", params)
        action.kind = types.CodeActionKind.QuickFix
        yield action
    story = folder.workspace._hovers.story(symbol.place if symbol else Place(path))
    own = [each for each in story.memories if each.relation is Relation.OWN]
    yield from _reviewing([each for each in own if each.needs_review or each.memory.home is Home.DRAFT], params)
    yield _action("Learn about this module", "backstory.learnModule", params)
    yield _action("Remember...", "backstory.remember", params)
    if symbol and (story.memories or story.history):
        yield _action("Show the full backstory", "backstory.showBackstory", params)


def _reviewing(memories: list[Recalled], params: types.CodeActionParams) -> Iterator[types.CodeAction]:
    for each in memories[:_REVIEWED_AT_ONCE]:
        memory = each.memory
        offers = {"Still true": "confirm"} if each.needs_review else {}
        offers |= {"Keep": "keep"} if memory.home is Home.DRAFT else {}
        for verb, command in (offers | {"Edit": "editMemory", "Archive": "archive"}).items():
            yield _action(f"{verb}: {shorten(memory.title, 50)}", f"backstory.{command}", params, id=memory.id)


def _action(title: str, command: str, params: types.CodeActionParams, **more: Any) -> types.CodeAction:
    argument = {"uri": params.text_document.uri, "range": params.range, **more}
    # Only a quick fix lights the bulb on a diagnostic. The rest must not look like fixes.
    kind = types.CodeActionKind.QuickFix if "diagnostic" in more else types.CodeActionKind.Empty
    return types.CodeAction(title, kind, command=types.Command(title, command, arguments=[argument]))
