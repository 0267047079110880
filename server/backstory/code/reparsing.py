"""Telling tree-sitter which lines differ from a version that it has parsed, so that it reuses the rest."""

from itertools import accumulate

from rapidfuzz.distance import Indel
from tree_sitter import Tree

_MAX_LINES = 20_000
"""Comparing takes quadratic time."""


def edited_tree(tree: Tree, old: bytes, new: bytes) -> Tree | None:
    """A copy of the old text's tree, fit to parse the new text from. None where the two have little in common."""
    before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)
    if not (old.endswith(b"\n") and new.endswith(b"\n")) or max(len(before), len(after)) > _MAX_LINES:
        return None
    edits = [edit for edit in Indel.opcodes(before, after).as_list() if edit[0] != "equal"]
    if len(edits) > len(after) // 8:
        return None
    old_offsets, new_offsets = ([0, *accumulate(map(len, lines))] for lines in (before, after))
    tree = tree.copy()
    for _, start, end, new_start, new_end in reversed(edits):
        new_end_byte = old_offsets[start] + new_offsets[new_end] - new_offsets[new_start]
        points = (start, 0), (end, 0), (start + new_end - new_start, 0)
        tree.edit(old_offsets[start], old_offsets[end], new_end_byte, *points)
    return tree
