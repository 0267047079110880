"""What really happened to each function, by Python's own `ast` and `difflib`. It shares no code with Backstory."""

import ast
import difflib
import os
import subprocess
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

PINNED = {"flask": "2ac89889", "click": "2c8cd3ac"}

Key = tuple[str, str]
"""A path and a dotted name."""


def git(repo: Path, *arguments: str) -> str:
    done = subprocess.run(["git", "-C", repo, *arguments], capture_output=True, check=True)
    return done.stdout.decode(errors="replace")


def use_folders_in(scratch: Path) -> None:
    """Backstory starts cold, and leaves nothing in the user's own folders."""
    os.environ.update({f"XDG_{kind}_HOME": str(scratch / kind.lower()) for kind in ("CACHE", "CONFIG", "STATE")})


def checkout(clone: Path, commit: str, folder: Path) -> Path:
    git(clone, "clone", "-q", "--no-checkout", ".", str(folder))
    git(folder, "checkout", "-q", commit)
    return folder


@dataclass(frozen=True)
class Function:
    behaviour: str
    """Its source, less its name, layout, comments, docstrings and annotations."""
    first: int
    last: int


class _Bare(ast.NodeTransformer):
    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        return self.generic_visit(node)

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST | None:
        return node.value and self.generic_visit(ast.Assign([node.target], node.value, lineno=0))

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else self.generic_visit(node)

    def visit_Pass(self, node: ast.Pass) -> None:
        return None

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        return ast.Constant(node.value)


def _definitions(node: ast.AST, prefix: str = "") -> Iterator[tuple[str, ast.FunctionDef | ast.AsyncFunctionDef]]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef):
            if not any(ast.unparse(decorator).endswith("overload") for decorator in child.decorator_list):
                yield prefix + child.name, child
        elif isinstance(child, ast.stmt | ast.ExceptHandler):
            yield from _definitions(child, f"{prefix}{child.name}." if isinstance(child, ast.ClassDef) else prefix)


_behaviours: dict[str, str] = {}


@cache
def functions(repo: Path, blob: str) -> dict[str, Function] | None:
    """None for source that today's Python cannot parse."""
    source = git(repo, "cat-file", "blob", blob) if blob.strip("0") else ""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except SyntaxError:
        return None
    lines, found = source.split("\n"), {}
    for name, node in list(_definitions(tree)):
        first = min(part.lineno for part in (node, *node.decorator_list))
        text = "\n".join(lines[first - 1 : node.end_lineno])
        if text not in _behaviours:
            node.name = "_"
            _behaviours[text] = ast.unparse(_Bare().visit(node))
        twin = found.get(name, Function("", first, 0))
        found[name] = Function(twin.behaviour + _behaviours[text], twin.first, node.end_lineno or first)
    return found


def functions_at(repo: Path, commit: str) -> dict[Key, Function]:
    entries = (line.split(None, 3) for line in git(repo, "ls-tree", "-r", commit, "src").splitlines())
    return {
        (path, name): function
        for _, _, blob, path in entries
        if path.endswith(".py")
        for name, function in (functions(repo, blob) or {}).items()
    }


@dataclass(frozen=True)
class Effect:
    """Of one commit on the package's functions."""

    changed: set[Key]
    """New, or with another behaviour."""
    moved: dict[Key, Key]
    """From the old place to the new."""
    is_readable: bool


@cache
def effects(repo: Path, package: str) -> dict[str, Effect]:
    """For each commit but merges, oldest first."""
    paths = [f"{folder}{package}{ending}" for folder in ("", "src/") for ending in ("/*.py", ".py")]
    options = ("--reverse", "--topo-order", "--full-history", "--no-merges", "--raw", "--no-abbrev", "--no-renames")
    found = {}
    for entry in git(repo, "log", *options, "--format=%x00%H", "--", *paths).split("\0")[1:]:
        commit, *edits = filter(None, entry.split("\n"))
        sides: tuple[dict[Key, Function], dict[Key, Function]] = ({}, {})
        is_readable = True
        for _, _, old, new, _, path in (edit.split(None, 5) for edit in edits):
            before, after = functions(repo, old), functions(repo, new)
            is_readable &= before is not None and after is not None
            for side, version in zip(sides, (before, after), strict=True):
                side |= {(path, name): function for name, function in (version or {}).items()}
        found[commit] = _effect(*sides, is_readable)
    return found


def _effect(before: dict[Key, Function], after: dict[Key, Function], is_readable: bool) -> Effect:
    gone, new = sorted(before.keys() - after.keys()), sorted(after.keys() - before.keys())
    moved = {}
    for old in gone:
        same_name = [key for key in new if key[1] == old[1]]
        scored = [(_likeness(old, before[old], key, after[key]), key) for key in same_name or new]
        if scored and (same_name or max(scored)[0] >= 0.8):
            moved[old] = max(scored)[1]
    # Two functions become one only under their own name.
    for old, key in list(moved.items()):
        rivals = [other for other, target in moved.items() if target == key]
        best = max(rivals, key=lambda other: _likeness(other, before[other], key, after[key]))
        if old != best and _leaf(old) != _leaf(key):
            del moved[old]
    earlier = before | {key: before[old] for old, key in moved.items()}
    changed = {key for key, now in after.items() if key not in earlier or earlier[key].behaviour != now.behaviour}
    return Effect(changed, moved, is_readable)


def _leaf(key: Key) -> str:
    return key[1].rpartition(".")[2]


def _likeness(old: Key, before: Function, new: Key, after: Function) -> float:
    bodies = difflib.SequenceMatcher(None, before.behaviour.split(), after.behaviour.split(), autojunk=False).ratio()
    names = difflib.SequenceMatcher(None, _leaf(old), _leaf(new)).ratio()
    return 0.6 * bodies + 0.4 * names + 0.1 * (_leaf(old) == _leaf(new)) + 0.05 * (old[0] == new[0])
