"""Anchors set on every function in mid 2022, and checked today.

Usage: python benchmarks/anchors.py CLONES [--misses], where CLONES holds full clones named flask and click.
"""

import argparse
import shutil
import tempfile
from collections import Counter
from pathlib import Path

import oracle
from oracle import Key

import backstory

Expected = dict[Key, tuple[Key | None, str]]
START = "2022-07-01T21:00:00Z"
"""With a date alone, git would add the present time of day."""


def expected(name: str, repo: Path, start: str) -> Expected:
    """Each function is followed commit by commit, which the anchors do not do."""
    then, now = oracle.functions_at(repo, start), oracle.functions_at(repo, "HEAD")
    since = set(oracle.git(repo, "rev-list", f"{start}..HEAD").split())
    moves = [effect.moved for commit, effect in oracle.effects(repo, name).items() if commit in since]
    truth: Expected = {}
    for key, function in then.items():
        place = key
        for moved in () if key in now else moves:
            place = moved.get(place, place)
        if place not in now:
            truth[key] = (None, "lost")
        elif now[place].behaviour != function.behaviour:
            truth[key] = (place, "changed")
        else:
            truth[key] = (place, "fresh" if place == key else "moved")
    return truth


def judge(repo: Path, ids: dict[str, Key], truth: Expected, tally: Counter[str], misses: list[str]) -> None:
    with backstory.Workspace(repo) as workspace:
        anchors = [anchor for anchor in workspace.check().anchors if anchor.memory in ids]
    assert len(anchors) == len(ids)
    for anchor in anchors:
        place, state = truth[ids[anchor.memory]]
        found = None if anchor.state == "lost" else (anchor.path, anchor.symbol)
        tally["all"] += 1
        tally["existing" if place else "deleted"] += 1
        tally["followed" if place else "lost"] += found == place
        tally["elsewhere"] += found not in (place, None)
        tally["right state"] += (found, anchor.state) == (place, state)
        if (found, anchor.state) != (place, state):
            misses.append(f"{ids[anchor.memory]}: {anchor.state} at {found}, but is {state} at {place}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path)
    parser.add_argument("--misses", action="store_true")
    arguments = parser.parse_args()
    results = {mode: (Counter[str](), list[str]()) for mode in ("With history", "With the history gone")}
    with tempfile.TemporaryDirectory() as scratch:
        oracle.use_folders_in(Path(scratch))
        for name, today in oracle.PINNED.items():
            repo = oracle.checkout(arguments.clones / name, today, Path(scratch, name))
            start = oracle.git(repo, "rev-list", "-1", "--first-parent", f"--before={START}", today).strip()
            truth = expected(name, repo, start)
            oracle.git(repo, "checkout", "-q", start)
            with backstory.Workspace(repo) as workspace:
                ids = {workspace.remember(f"Note {n}", at="::".join(key)).id: key for n, key in enumerate(truth)}
            oracle.git(repo, "checkout", "-q", today)
            judge(repo, ids, truth, *results["With history"])
            bare = shutil.copytree(repo, Path(scratch, f"{name}-bare"), ignore=shutil.ignore_patterns(".git"))
            judge(bare, ids, truth, *results["With the history gone"])
    for mode, (tally, misses) in results.items():
        print(mode, *(misses if arguments.misses else ()), sep="\n  ")
        for part, whole in (
            ("followed", "existing"),
            ("elsewhere", "all"),
            ("right state", "all"),
            ("lost", "deleted"),
        ):
            print(f"{tally[part] / tally[whole]:7.1%}  {part}: {tally[part]} of {tally[whole]} {whole}")


if __name__ == "__main__":
    main()
