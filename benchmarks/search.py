"""How high `Workspace.search` ranks the right function, beside plain BM25 over functions.

Usage: python benchmarks/search.py CLONES [--also FOLDER] [--misses], where CLONES holds full clones named flask and
click. FOLDER is any other Python package, which is asked for its docstrings too. The ranking was developed on the even
cases; the odd ones are held out.
"""

import argparse
import ast
import json
import math
import random
import re
import shutil
import statistics
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import oracle
from oracle import Key

import backstory

SEED, DOCSTRINGS, CUT = 8, 150, 10
Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


@dataclass(frozen=True)
class Case:
    groups: tuple[str, ...]
    query: str
    truth: frozenset[Key]


def definitions(node: ast.AST, owner: str = "") -> Iterator[tuple[str, Definition]]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Definition):
            yield owner + child.name, child
            if isinstance(child, ast.ClassDef):
                yield from definitions(child, f"{owner}{child.name}.")
        elif not isinstance(child, ast.expr):
            yield from definitions(child, owner)


def sources(folder: Path) -> dict[str, str]:
    return {file.relative_to(folder).as_posix(): file.read_text("utf-8") for file in sorted(folder.rglob("*.py"))}


class BM25:
    """One document for each function: its dotted name and its source, with identifiers split."""

    def __init__(self, folder: Path) -> None:
        documents: dict[Key, Counter[str]] = defaultdict(Counter)
        for path, text in sources(folder).items():
            lines = text.split("\n")
            for name, node in definitions(ast.parse(text)):
                if not isinstance(node, ast.ClassDef):
                    documents[path, name].update(
                        self.words(" ".join([name, *lines[node.lineno - 1 : node.end_lineno]]))
                    )
        usual = statistics.mean(counts.total() for counts in documents.values())
        self.size = len(documents)
        self.postings: dict[str, dict[Key, float]] = defaultdict(dict)
        for key, counts in documents.items():
            damping = 1.2 * (0.25 + 0.75 * counts.total() / usual)
            for word, count in counts.items():
                self.postings[word][key] = count / (count + damping)

    @staticmethod
    def words(text: str) -> list[str]:
        return [part.lower() for part in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", text)]

    def search(self, query: str) -> list[Key]:
        scores: dict[Key, float] = defaultdict(float)
        for held in (self.postings[word] for word in self.words(query)):
            for key, weight in held.items():
                scores[key] += weight * math.log(1 + (self.size - len(held) + 0.5) / (len(held) + 0.5))
        return sorted(scores, key=lambda key: -scores[key])[:CUT]


def changes(name: str, repo: Path) -> Iterator[Case]:
    for number, case in enumerate(map(json.loads, Path(__file__).with_name("changes.jsonl").read_text().splitlines())):
        if case["repo"] == name:
            yield Case(
                ("commit subjects", f"commit subjects, {'odd' if number % 2 else 'even'} cases"),
                oracle.git(repo, "log", "-1", "--format=%s", case["commit"]).strip(),
                frozenset((truth["path"], truth["symbol"]) for truth in case["truth"]),
            )


def take_docstrings(name: str, folder: Path) -> list[Case]:
    """Remove the docstrings of all functions and classes, and ask for functions by the first sentence of theirs."""
    truths: dict[str, set[Key]] = defaultdict(set)
    for path, text in sources(folder).items():
        lines = text.split("\n")
        for symbol, node in definitions(ast.parse(text)):
            first = node.body[0]
            if (doc := ast.get_docstring(node)) and first.end_lineno and first.lineno > node.lineno:
                blank = [""] * (first.end_lineno - first.lineno)
                lines[first.lineno - 1 : first.end_lineno] = [" " * first.col_offset + "...", *blank]
                sentence = " ".join(doc.partition("\n\n")[0].split()).partition(". ")[0]
                if len(sentence.split()) >= 4 and not isinstance(node, ast.ClassDef):
                    truths[sentence].add((path, symbol))
        (folder / path).write_text("\n".join(lines), "utf-8")
    chosen = random.Random(SEED).sample(sorted(truths), min(DOCSTRINGS, len(truths)))
    return [Case((f"docstrings of {name}",), sentence, frozenset(truths[sentence])) for sentence in chosen]


def reciprocal_rank(found: list[Key], case: Case) -> float:
    return next((1 / rank for rank, key in enumerate(found, 1) if key in case.truth), 0.0)


def measure(folder: Path, cases: list[Case]) -> Iterator[tuple[Case, float, float]]:
    baseline = BM25(folder)
    with backstory.Workspace(folder) as workspace:
        for case in cases:
            found = [(hit.path, hit.symbol) for hit in workspace.search(case.query, limit=CUT)]
            yield case, reciprocal_rank(found, case), reciprocal_rank(baseline.search(case.query), case)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path)
    parser.add_argument("--also", type=Path, action="append", default=[])
    parser.add_argument("--misses", action="store_true")
    arguments = parser.parse_args()
    results = list[tuple[Case, float, float]]()
    with tempfile.TemporaryDirectory() as scratch:
        oracle.use_folders_in(Path(scratch))
        packages = {folder.resolve().name: folder.resolve() for folder in arguments.also}
        for name, commit in oracle.PINNED.items():
            repo = oracle.checkout(arguments.clones / name, commit, Path(scratch, name))
            packages[name] = repo / "src"
            copy = shutil.copytree(repo / "src", Path(scratch, f"{name}-copy", "src")).parent
            results += measure(copy, list(changes(name, repo)))
        for name, package in packages.items():
            copy = shutil.copytree(package, Path(scratch, f"{name}-bare", package.name)).parent
            results += measure(copy, take_docstrings(name, copy))
    if arguments.misses:
        print(*(f"{case.query}: {sorted(case.truth)}" for case, ours, _ in results if not ours), sep="\n")
    print(f"{'MRR@10':32} cases  search   BM25")
    for group in sorted({group for case, _, _ in results for group in case.groups}):
        ours, plain = zip(*(ranks for case, *ranks in results if group in case.groups), strict=True)
        print(f"{group:32} {len(ours):5}  {statistics.mean(ours):6.3f} {statistics.mean(plain):6.3f}")


if __name__ == "__main__":
    main()
