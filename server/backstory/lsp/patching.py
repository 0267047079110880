"""Previewing and applying the verified patch of the last explanation."""

from functools import partial

from lsprotocol import types

from backstory.lsp.call import Call
from backstory.runner import applying
from backstory.runner.patches import Patch, Text, read_base
from backstory.system.errors import BackstoryError


def _on_offer(call: Call) -> Patch:
    patch, sources = call.failures.patch, call.workspace._sources
    if patch is None:
        raise BackstoryError('There is no verified patch for the code as it is now. Run "Explain root cause" first.')
    if unsaved := sorted(sources.code.unsaved().keys() & {edit.path for edit in patch.edits}):
        raise BackstoryError(
            f"{unsaved[0]} has unsaved changes, and the patch is for the saved file. Undo or save them."
        )
    return patch


def preview_patch(call: Call) -> object:
    patch, root = _on_offer(call), call.workspace.root
    files = []
    for base in patch.bases:
        old = Text.of(read_base(root, base))
        assert old  # These are the bytes that the patch was made from.
        new = old.edited(edit for edit in patch.edits if edit.path == base.path)
        files.append({"uri": call.session.uri_of(root / base.path), "text": "".join(new.raw)})
    return {"summary": patch.summary, "caveat": patch.caveat, "diff": patch.diff, "files": files}


def apply_patch(call: Call) -> object:
    """Choosing the command is the consent."""
    patch, sources = _on_offer(call), call.workspace._sources
    changes: dict[str, list[types.TextEdit]] = {}
    for edit in patch.edits:
        lines = types.Range(types.Position(edit.start - 1, 0), types.Position(edit.end - 1, 0))
        changes.setdefault(call.session.uri_of(sources.root / edit.path), []).append(types.TextEdit(lines, edit.text))
    write = (
        partial(call.client.edit, "Backstory's patch", changes, call.workspace._job) if call.client.can.edit else None
    )
    applied = applying.apply(sources.root, sources.folders.state, patch, write)
    sources.personal.patched(applied.summary, applied.paths)
    call.failures.clear()
    way_back = "Save to keep it; your editor's undo" if write else "`backstory undo`"
    call.client.say(f"patched {', '.join(applied.paths)}. {way_back} takes it back.")
    return applied
