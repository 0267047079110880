"""Whether a fix gives a rule, whether the rule finds the bug elsewhere, and how often it warns of other code.

Usage: python benchmarks/rules.py DJANGO [--clones CLONES] [--scratch DIR]. DJANGO is the `django` package of release
5.2. CLONES holds full clones named flask and click, whose fixes the rules were not developed on.

Bugs are moved and renamed with Python's own `ast`, which also lays them out anew.
"""

import argparse
import ast
import copy
import statistics
import sys
import tempfile
import time
import warnings
from collections import Counter
from pathlib import Path

import oracle
from bug_cases import CASES, unpack

from backstory.code.module import Module
from backstory.code.shapes import Shape, derive, find
from backstory.system.folders import cache_folder

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
SEEN = 30
"""So many of each clone's newest fixes were looked at while the rules were developed, and are left out."""


def released_fixes(scratch):
    """Each as its id and, for each faulty function, the file before, the file after and the symbol."""
    scratch.mkdir(parents=True, exist_ok=True)
    for case in CASES:
        with tempfile.TemporaryDirectory() as name:
            roots = [unpack(case, which, scratch, sys.executable, Path(name)) for which in ("buggy", "fixed")]
            texts = [[(root / each["path"]).read_text("utf-8") for root in roots] for each in case["truth"]]
        yield case["id"], [(*pair, each["symbol"]) for pair, each in zip(texts, case["truth"], strict=True)]


def committed_fixes(clones, count):
    """Commits of each clone that say "fix" and change one or two functions that were there."""
    known = {case["fix_commit"] for case in CASES}
    for project, head in oracle.PINNED.items():
        clone, taken = clones / project, 0
        for commit in oracle.git(clone, "rev-list", "--no-merges", "-i", "--grep=fix", head).split():
            changed = []
            for line in oracle.git(clone, "diff-tree", "-r", "--no-commit-id", commit).splitlines():
                _, _, old_blob, new_blob, status, path = line.split(None, 5)
                if status == "M" and path.endswith(".py") and path.startswith(("src/", f"{project}/")):
                    old, new = (oracle.functions(clone, blob) or {} for blob in (old_blob, new_blob))
                    names = [name for name in old if name in new and old[name].behaviour != new[name].behaviour]
                    changed += [(old_blob, new_blob, name) for name in names]
            if commit not in known and 1 <= len(changed) <= 2:
                read = [[oracle.git(clone, "cat-file", "blob", blob) for blob in each[:2]] for each in changed]
                functions = [(*pair, each[2]) for pair, each in zip(read, changed, strict=True)]
                if (taken := taken + 1) > SEEN:
                    yield f"{project}-{commit[:7]}", functions
                if taken == SEEN + count:
                    break


def definitions(text, symbol):
    return [node for name, node in oracle._definitions(ast.parse(text)) if name == symbol]


def renamed(function):
    """A copy under another name, with every parameter and local renamed; and their new names."""
    function = copy.deepcopy(function)
    inside = [node for node in ast.walk(function) if node is not function]
    holders = [(node, "id") for node in inside if isinstance(node, ast.Name)]
    holders += [(node, "arg") for node in inside if isinstance(node, ast.arg)]
    holders += [(node, "name") for node in inside if isinstance(node, (*FUNCTIONS, ast.ClassDef, ast.ExceptHandler))]
    bound = {getattr(node, key) for node, key in holders if not isinstance(getattr(node, "ctx", None), ast.Load)}
    bound -= {None, *(name for node in inside if isinstance(node, ast.Global) for name in node.names)}
    new = {name: f"v{number}" for number, name in enumerate(sorted(bound))}
    for node, key in holders:
        setattr(node, key, new.get(getattr(node, key), getattr(node, key)))
    for node in inside:
        if isinstance(node, ast.Nonlocal):
            node.names = [new.get(name, name) for name in node.names]
    function.name = "moved"
    return function, list(new.values())


def transplanted(function, line, neighbours, host):
    """The statement at a line, with so many on either side, renamed and put in the middle of another function."""
    function, names = renamed(function)
    blocks = [value for node in ast.walk(function) for _, value in ast.iter_fields(node) if isinstance(value, list)]
    places = [
        (block, index)
        for block in blocks
        for index, node in enumerate(block)
        if isinstance(node, ast.stmt) and node.lineno <= line <= node.end_lineno
    ]
    host = copy.deepcopy(host)
    if places:
        block, index = places[-1]
        middle = len(host.body) // 2
        host.body[middle:middle] = block[max(index - neighbours, 0) : index + neighbours + 1]
        host.args.args[:0] = map(ast.arg, names)
    return host


def flags(shape, functions):
    return bool(find(shape, Module("elsewhere.py", "\n\n".join(map(ast.unparse, functions)) + "\n")))


def measure(title, fixes, django, hosts):
    counts, rules, sizes = Counter(), {}, []
    for name, functions in fixes:
        counts["fixes"] += 1
        tries = (
            (derive(Module("a.py", old), Module("a.py", new), symbol), old, new, symbol)
            for old, new, symbol in functions
        )
        found = [each for each in tries if each[0]]
        if not found:
            print(name, "gives no rule")
            continue
        rules.update({Shape.from_data(each[0].to_data()): name for each in found})
        shape, old, new, symbol = found[0]
        shape, host = Shape.from_data(shape.to_data()), hosts[counts["fixes"] % len(hosts)]
        line = next(match.line for match in find(shape, Module("a.py", old)) if match.symbol == symbol)
        buggy, fixed = definitions(old, symbol), definitions(new, symbol)
        results = {
            "give a rule": True,
            "have a quick fix": bool(shape.fix),
            "hold only in their own function": bool(shape.only_in),
            "flag the function, moved and renamed": flags(shape, [renamed(each)[0] for each in buggy]),
            "flag the fixed function, moved and renamed": flags(shape, [renamed(each)[0] for each in fixed]),
            "flag the statement alone in another function": flags(
                shape, [transplanted(each, line, 0, host) for each in buggy]
            ),
            "flag it there with two statements on either side": flags(
                shape, [transplanted(each, line, 2, host) for each in buggy]
            ),
        }
        counts.update({key: int(value) for key, value in results.items()})
        sizes.append(len(shape.required))
        if not results["flag the function, moved and renamed"]:
            print(name, "is missed", shape.to_data())
    print(f"\n{title}:", *(f"{count} {key}" for key, count in counts.items()), sep="\n  ")
    print(f"  statements that a rule requires: median {statistics.median(sizes)}, most {max(sizes)}")
    warn_of(django, rules)


def warn_of(django, rules):
    lines, warned, times, again = 0, 0, [], []
    for file in sorted(django.rglob("*.py")):
        module = Module(file.relative_to(django).as_posix(), file.read_text("utf-8"))
        lines += module.text.count("\n")
        module.found  # noqa: B018 (An open file has its outline already.)
        start = time.process_time()
        matches = [(rule, match) for rule in rules for match in find(rule, module)]
        times.append((time.process_time() - start) * 1000)
        edited = Module(module.path, "\n" + module.text)
        edited.found  # noqa: B018
        start = time.process_time()
        assert sum(len(find(rule, edited)) for rule in rules) == len(matches)
        again.append((time.process_time() - start) * 1000)
        warned += len(matches)
        for rule, match in matches:
            print(f"  {module.path}:{match.line}: {module.lines[match.line - 1].strip()}")
            print(f"    {rules[rule]} {rule.to_data()}")
    print(f"  {len(rules)} rules, {warned} warnings in {lines} lines: {warned / lines * 10_000:.2f} per 10,000")
    for when, spent in (("when it is opened", times), ("after an edit", again)):
        middle, high = statistics.median(spent), statistics.quantiles(spent, n=20)[-1]
        print(f"  all rules on a file {when}: median {middle:.1f} ms, 95% {high:.1f} ms, most {max(spent):.0f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("django", type=Path)
    parser.add_argument("--clones", type=Path)
    parser.add_argument("--count", type=int, default=50, help="fixes from each clone")
    parser.add_argument("--scratch", type=Path, default=cache_folder() / "bugs")
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # Old code has escapes such as "\d".
    if not (source := options.django / "utils" / "text.py").is_file():
        parser.error("that is not the django package; unpack `pip download --no-deps django==5.2`")
    hosts = [node for _, node in oracle._definitions(ast.parse(source.read_text("utf-8"))) if len(node.body) > 3]
    measure("bugs.jsonl", released_fixes(options.scratch.resolve()), options.django, hosts)
    if options.clones:
        measure("Unseen fixes", committed_fixes(options.clones, options.count), options.django, hosts)


if __name__ == "__main__":
    main()
