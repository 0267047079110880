"""Which statements of a failing test its failure depends on."""

import ast
from dataclasses import dataclass

from backstory.code.codebase import Codebase
from backstory.debug.repair.syntax import parse
from backstory.runner.observed import Result


@dataclass(frozen=True)
class Slice:
    needed: frozenset[int]
    """Indexes into the test's statements. What the others ran had no part in the failure, or was checked and right."""
    source: str
    """The text of those statements."""


def slice_of(code: Codebase, failing: Result) -> Slice:
    """Walks back from the statement that failed, through the variables that it uses."""
    everything = Slice(frozenset(range(len(failing.statements))), "")
    path = failing.id.partition("::")[0]
    ran = [statement.line for statement in failing.statements]
    failed = next((line for file, line in failing.frames if file == path and line in ran), None)
    nodes = _statements(code, path)
    if failed not in nodes:
        return everything
    last = max(index for index, line in enumerate(ran) if line == failed)
    needed, texts, wanted = {0}, [], _names(nodes[failed], ast.Load)
    current: ast.stmt | None = nodes[failed]
    previous = current
    for index in range(last, 0, -1):
        node = nodes.get(ran[index])
        if node is not previous:  # A statement of several lines is met several times.
            previous, current = node, node if node and _feeds(node, wanted) else None
            if current:
                wanted = (wanted - _names(current, ast.Store)) | _names(current, ast.Load)
        if current:
            needed.add(index)
            texts += [ast.unparse(part) for part in _parts(current)]
    if not any(failing.statements[index].seen for index in needed - {0}):
        return everything  # The test looks at a side effect: output, a file, a global.
    return Slice(frozenset(needed), "\n".join(dict.fromkeys(texts)))


def _statements(code: Codebase, path: str) -> dict[int, ast.stmt]:
    """The innermost statement on each line."""
    module = code.module(path)
    tree = parse(module.text) if module else None
    statements = [node for node in ast.walk(tree) if isinstance(node, ast.stmt)] if tree else []
    return {line: node for node in statements for line in range(_first_line(node), (node.end_lineno or 0) + 1)}


def _first_line(node: ast.stmt) -> int:
    return min([node.lineno, *(decorator.lineno for decorator in getattr(node, "decorator_list", ()))])


def _parts(node: ast.stmt) -> list[ast.AST]:
    """A block's head, without the statements in it."""
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) or not hasattr(node, "body"):
        return [node]
    return [part for part in ast.iter_child_nodes(node) if not isinstance(part, ast.stmt | ast.ExceptHandler)]


def _names(node: ast.stmt, use: type[ast.expr_context]) -> set[str]:
    if use is ast.Store and isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return {node.name}
    names = [name for part in _parts(node) for name in ast.walk(part) if isinstance(name, ast.Name)]
    return {name.id for name in names if isinstance(name.ctx, use) or isinstance(node, ast.AugAssign)}


def _feeds(node: ast.stmt, wanted: set[str]) -> bool:
    """Whether a statement sets one of the variables, or may change its value."""
    if isinstance(node, ast.Assert) or (isinstance(node, ast.Expr) and "assert" in ast.unparse(node).partition("(")[0]):
        return False
    stored = _names(node, ast.Store)
    if stored and isinstance(node, ast.Assign | ast.AnnAssign):
        return bool(stored & wanted)
    return bool((stored | _names(node, ast.Load)) & wanted)
