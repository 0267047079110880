"""The import graph made small enough to read."""

import posixpath
from collections import Counter
from dataclasses import dataclass

from backstory.learn.survey.graph import Graph
from backstory.learn.survey.ordering import shortest_paths
from backstory.learn.survey.result import When

_BOXES = 25
_ARROWS = 40


@dataclass(frozen=True)
class Map:
    folder: str
    """What the names are relative to."""
    arrows: tuple[tuple[str, str, str], ...]
    left_out: int


def fold(graph: Graph) -> Map:
    links = [link for found in graph.links.values() for link in found.values() if link.when is not When.TYPING]
    paths = sorted({end for link in links for end in (link.path, link.target)})
    folder = posixpath.commonpath(paths) if paths else ""
    box = _boxes({path: path.removeprefix(folder).lstrip("/").split("/") for path in paths})
    weights = Counter((box[link.path], box[link.target]) for link in links if box[link.path] != box[link.target])
    kept = sorted(weights, key=lambda pair: (-weights[pair], pair))
    # The lightest arrows go first, and only those that a chain of other arrows stands for.
    for start, end in reversed(kept[:] if len(kept) < _BOXES**2 else []):
        if len(kept) <= _BOXES:
            break
        others: dict[str, list[str]] = {}
        for one, other in kept:
            others.setdefault(one, []).extend([other] if (one, other) != (start, end) else [])
        if weights[start, end] < 10 and end in shortest_paths(others, start):
            kept.remove((start, end))
    arrows = tuple((*pair, str(weights[pair]) if weights[pair] > 1 else "") for pair in kept[:_ARROWS])
    return Map(folder, arrows, len(weights) - len(arrows))


def _boxes(steps: dict[str, list[str]]) -> dict[str, str]:
    """Each file's box. Packages are opened, the largest first, while the boxes stay few."""

    def inside(path: str, depth: int) -> str:
        return "/".join(steps[path][:depth]) + ("/" if depth < len(steps[path]) else "")

    box = {path: inside(path, 1) for path in steps}
    while packages := [name for name, _ in Counter(box.values()).most_common() if name.endswith("/")]:
        largest = packages[0]
        opened = {path: inside(path, name.count("/") + 1) if name == largest else name for path, name in box.items()}
        if len(set(opened.values())) > _BOXES:
            break
        box = opened
    return box
