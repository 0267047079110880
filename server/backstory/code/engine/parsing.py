"""Running tree-sitter: within limits of time and depth, and again on a text that has changed a little."""

import re
import time
from collections.abc import Iterator
from itertools import accumulate, pairwise

from tree_sitter import Language, Node, Parser, Range, Tree

from backstory.code.source import Unparsable

MAX_DEPTH = 2_000
"""Levels of the syntax tree. Queries and walks up a tree slow down with the square of its depth."""
_LONG_LINE = re.compile(r"^.{1000,}", re.MULTILINE)
_CALLS_IN_LONG_LINES = 200
_SECONDS, _SECONDS_PER_BYTE = 0.3, 6e-6
"""Of this thread's processor time. Real code takes a fortieth of the share by size. Broken code is parsed often."""
_CHUNK = 65_536
_REPEATS = re.compile(rb"[\x80-\xbf]{0,3}+(.{1,64}?)\1{200,}+", re.DOTALL)
"""From the start of a character on."""
_REPEATS_LOOKED_FOR_EVERY, _REPEATS_KEPT = 256, 8
_NESTING = b"()[]{}; \t\n"
_MAX_LINES_COMPARED = 20_000
"""Comparing takes quadratic time."""


def check_not_minified(text: str) -> None:
    long = "".join(_LONG_LINE.findall(text))
    if 2 * len(long) > len(text) and long.count(")") > _CALLS_IN_LONG_LINES:
        raise Unparsable("it is minified: most of it is code in lines of over 1,000 characters")


def parse_within_limits(language: Language, data: bytes, old: Tree | None) -> Tree:
    return parse_past_repeated_errors(language, data) or _parse_in_time(Parser(language), data, old)


def parse_past_repeated_errors(language: Language, data: bytes) -> Tree | None:
    """A tree without most of each long run of one piece of text. None unless such a run is one of syntax errors.

    After thousands of like errors in a row, tree-sitter's last step takes gigabytes, and it cannot be stopped.
    """
    if not (runs := list(_runs(data))):
        return None
    edges = [0, *(edge for _, cut, end in runs for edge in (cut, end)), len(data)]
    rows = accumulate(data.count(b"\n", start, end) for start, end in pairwise([0, *edges]))
    points = [(row, edge - data.rfind(b"\n", 0, edge) - 1) for row, edge in zip(rows, edges, strict=True)]
    ranges = [Range(points[at], points[at + 1], edges[at], edges[at + 1]) for at in range(0, len(edges), 2)]
    tree = _parse_in_time(Parser(language, included_ranges=ranges), data, None)
    return tree if any(_has_error_between(tree.root_node, start, cut) for start, cut, _ in runs) else None


def _runs(data: bytes) -> Iterator[tuple[int, int, int]]:
    """Where each starts, where its first few repeats end, and where it ends. Brackets alone are nesting, and no run."""
    end = 0
    for offset in range(0, len(data), _REPEATS_LOOKED_FOR_EVERY):
        if offset >= end and (run := _REPEATS.match(data, offset)):
            end = run.end()
            if run[1].strip(_NESTING):
                yield run.start(1), run.start(1) + len(run[1]) * _REPEATS_KEPT, end


def _has_error_between(root: Node, start: int, end: int) -> bool:
    around = root.descendant_for_byte_range(start, end) or root
    within = (child for child in around.children if child.start_byte < end and child.end_byte > start)
    return around.is_error or any(child.has_error for child in within)


def _parse_in_time(parser: Parser, data: bytes, old: Tree | None) -> Tree:
    """Deeply nested generics or errors take a parser minutes, and it can be stopped only if it reads by callback."""
    deadline = time.thread_time() + _SECONDS + _SECONDS_PER_BYTE * len(data)

    def read(offset: int, _: object) -> bytes:
        return data[offset : offset + _CHUNK]

    def is_late(_offset: int, _has_error: bool) -> bool:
        return time.thread_time() > deadline

    try:
        tree = (
            parser.parse(read, old, progress_callback=is_late) if old else parser.parse(read, progress_callback=is_late)
        )
    except ValueError as error:
        raise Unparsable("its syntax is so deeply nested or so broken that parsing it takes too long") from error
    _check_depth(tree.root_node)
    # That tree would go to the callback for each node's text. This one shares its nodes and has the bytes.
    return parser.parse(data) if tree.root_node.has_error else parser.parse(data, tree)


def _check_depth(root: Node) -> None:
    """Only a node with enough descendants can lead too deep, so few are visited."""
    level = [root]
    for depth in range(MAX_DEPTH):
        level = [child for node in level for child in node.children if child.descendant_count >= MAX_DEPTH - depth]
        if not level:
            return
    raise Unparsable(f"its syntax is nested more than {MAX_DEPTH:,} levels deep")


def edited_tree(tree: Tree, old: bytes, new: bytes) -> Tree | None:
    """A copy of the old text's tree, fit to parse the new text from. None where the two have little in common."""
    from rapidfuzz.distance import Indel  # Slow to import, and only the mining of history comes here.

    before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)
    if not (old.endswith(b"\n") and new.endswith(b"\n")) or max(len(before), len(after)) > _MAX_LINES_COMPARED:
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
