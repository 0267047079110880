"""The commands that an editor can execute. Each takes one object, and answers with the command line's JSON."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol, TypeVar

from lsprotocol import types

from backstory.code.symbols import Place
from backstory.debug.request import Diagnostic, Request, looks_like_failure, test_at
from backstory.inquiry.loop import Limits
from backstory.inquiry.reports import save_report
from backstory.lsp.client import Client
from backstory.lsp.failures import Failures
from backstory.lsp.positions import Document
from backstory.lsp.session import Session
from backstory.recall.answers import Why
from backstory.recall.story import page_text
from backstory.runner import applying
from backstory.system.errors import BackstoryError
from backstory.workspace import Workspace

T = TypeVar("T")


class _Reported(Protocol):
    @property
    def report(self) -> str: ...


@dataclass(frozen=True)
class Call:
    workspace: Workspace
    session: Session
    failures: Failures
    path: str
    document: Document
    argument: Mapping[str, Any]

    def get(self, name: str, default: T) -> T:
        """A field of the argument, which must be of its default's type."""
        value = self.argument.get(name)
        if isinstance(default, list) and isinstance(value, str):
            value = [value]
        if value is not None and not isinstance(value, (int, float) if isinstance(default, float) else type(default)):
            raise BackstoryError(f"`{name}` is {value!r}, but must be a {type(default).__name__}.")
        if isinstance(value, list) and not all(isinstance(item, str) for item in value):
            raise BackstoryError(f"`{name}` is {value!r}, but must be a list of strings.")
        return default if value is None else value  # type: ignore[return-value]

    @property
    def client(self) -> Client:
        return self.session.client

    @property
    def range(self) -> types.Range | None:
        return _range(self.argument.get("range"))

    @property
    def file(self) -> str:
        if not self.path:
            raise BackstoryError("That needs a file of the workspace. Open one, then try again.")
        return self.path

    @property
    def place(self) -> str:
        """The symbol at the range, or else the file."""
        module = self.workspace._sources.code.module(self.file)
        symbol = module.symbol_at(self.range.start.line + 1) if module and self.range else None
        return str(symbol.place if symbol else Place(self.file))


def _range(value: Any) -> types.Range | None:
    if value is None:
        return None
    try:
        return types.Range(*(types.Position(value[end]["line"], value[end]["character"]) for end in ("start", "end")))
    except (KeyError, TypeError, ValueError) as error:
        raise BackstoryError(
            "`range` must have a `start` and an `end`, each with a `line` and a `character`."
        ) from error


def _learn(call: Call) -> object:
    result = call.workspace.learn(
        call.get("question", "") or call.file,
        max_steps=call.get("maxSteps", 10),
        min_confidence=call.get("minConfidence", 0.9),
        focus=call.get("focus", ""),
        strategy=call.get("strategy", "breadth"),
        budget=call.get("budget", Limits.seconds),
        max_tokens=call.get("maxTokens", Limits.tokens),
    )
    return _opening(call, result)


def _opening(call: Call, result: _Reported) -> object:
    call.client.open(Path(result.report))
    return result


def _ask(call: Call) -> object:
    return _opening(call, call.workspace.ask(call.get("question", ""), session=call.get("session", "")))


def _plan(call: Call) -> object:
    return _opening(call, call.workspace.plan(call.get("change", ""), at=call.get("at", list[str]())))


def _explain(call: Call) -> object:
    test, text, script, diagnostic = call.get("test", ""), call.get("text", ""), call.get("script", ""), None
    if given := call.get("diagnostic", dict[str, Any]()):
        where = _range(given.get("range")) or call.range
        diagnostic = Diagnostic(call.file, where.start.line + 1 if where else 1, str(given.get("message", "")))
    elif not (test or text or script):
        selected = call.document.selected(call.range) if call.range else ""
        module = call.workspace._sources.code.module(call.path)
        if looks_like_failure(selected):
            text = selected
        elif module is None and looks_like_failure(call.document.text):
            text = call.document.text
        elif not (module and call.range and (test := test_at(module, call.range.start.line + 1) or "")):
            raise BackstoryError("There is no failure here. Put the cursor in a test, or select a traceback.")
    python, suite, budget = call.get("python", ""), call.get("suite", ""), call.get("budget", float(Request.budget))
    result = call.workspace._explain(Request(test, text, diagnostic, python, suite, script=script, budget=budget))
    call.failures.show(test, result)
    return _opening(call, result)


def _apply_patch(call: Call) -> object:
    """Choosing the command is the consent."""
    patch, sources = call.failures.patch, call.workspace._sources
    if patch is None:
        raise BackstoryError('There is no verified patch for the code as it is now. Run "Explain root cause" first.')
    if unsaved := sorted(sources.code.unsaved().keys() & {edit.path for edit in patch.edits}):
        raise BackstoryError(
            f"{unsaved[0]} has unsaved changes, and the patch is for the saved file. Undo or save them."
        )
    changes: dict[str, list[types.TextEdit]] = {}
    for edit in patch.edits:
        lines = types.Range(types.Position(edit.start - 1, 0), types.Position(edit.end - 1, 0))
        changes.setdefault(call.session.uri_of(sources.root / edit.path), []).append(types.TextEdit(lines, edit.text))
    write = (
        partial(call.client.edit, "Backstory's patch", changes, call.workspace._job) if call.client.can_edit else None
    )
    applied = applying.apply(sources.root, sources.folders.state, patch, write)
    call.failures.clear()
    way_back = "Save to keep it; your editor's undo" if write else "`backstory undo`"
    call.client.say(f"patched {', '.join(applied.paths)}. {way_back} takes it back.")
    return applied


def _remember(call: Call) -> object:
    at, type = call.get("at", list[str]()) or [call.place], call.get("type", "")
    if "text" not in call.argument:
        file = call.workspace._fresh().keeper.start(call.workspace._places(at), type)
        call.client.open(file)
        call.client.say("write the memory below the second --- and save the file.")
        return {"id": file.stem, "path": call.workspace._sources.store.label(file)}
    saved = call.workspace.remember(call.get("text", ""), at=at, type=type, tags=call.get("tags", list[str]()))
    call.client.say(f"remembered at {', '.join(at)}." if saved.new else "that was known, and is now stronger.")
    return saved


def _show_backstory(call: Call) -> object:
    story = call.workspace._story(call.place)
    call.client.open(save_report(call.workspace._sources.folders, "why", str(story.place), page_text(story)))
    return Why.of(story)


def _edit(call: Call) -> object:
    shown = call.workspace.show(call.get("id", ""))
    call.client.open(call.workspace.root / shown.path)
    return shown


def _search(call: Call) -> object:
    return call.workspace.search(call.get("text", ""), within=call.get("in", "") or None, limit=call.get("limit", 10))


def _query(call: Call) -> object:
    limit = call.get("limit", 0) if call.argument.get("limit") is not None else None
    select, order_by = (",".join(call.get(name, list[str]())) for name in ("select", "orderBy"))
    return call.workspace.query(
        select, where=call.get("where", ""), order_by=order_by, limit=limit, offset=call.get("offset", 0)
    )


COMMANDS: dict[str, tuple[str, Callable[[Call], object]]] = {
    "backstory.learnModule": ("Learning", _learn),
    "backstory.explainRootCause": ("Explaining", _explain),
    "backstory.ask": ("Answering", _ask),
    "backstory.sessions": ("Listing", lambda call: call.workspace.sessions()),
    "backstory.endSession": ("Ending", lambda call: call.workspace.end_session(call.get("session", ""))),
    "backstory.explore": ("Exploring", lambda call: _opening(call, call.workspace.explore())),
    "backstory.think": ("Thinking", lambda call: _opening(call, call.workspace.think(call.get("question", "")))),
    "backstory.plan": ("Planning", _plan),
    "backstory.remember": ("Remembering", _remember),
    "backstory.showBackstory": ("Reading history", _show_backstory),
    "backstory.search": ("Searching", _search),
    "backstory.query": ("Querying", _query),
    "backstory.applyPatch": ("Patching", _apply_patch),
    "backstory.editMemory": ("Opening", _edit),
    "backstory.confirm": ("Confirming", lambda call: call.workspace.confirm(call.get("id", ""))),
    "backstory.archive": ("Archiving", lambda call: call.workspace.archive(call.get("id", ""))),
    "backstory.keep": ("Keeping", lambda call: call.workspace.keep(call.get("id", ""))),
}
"""By name: the title of its progress, and what it does."""
