"""How complete, right and free of cosmetic commits each function's history is, beside `git log -L`.

Usage: python benchmarks/history.py CLONES [--misses], where CLONES holds full clones named flask and click.
"""

import argparse
import json
import tempfile
from collections import Counter
from pathlib import Path

import oracle
from oracle import Effect, Key

import backstory


def earlier_places(key: Key, effects: dict[str, Effect]) -> set[Key]:
    places = {key}
    while True:
        more = {old for effect in effects.values() for old, new in effect.moved.items() if new in places} - places
        if not more:
            return places
        places |= more


def measure(name: str, repo: Path, tally: Counter[str], misses: list[str]) -> None:
    effects, today = oracle.effects(repo, name), oracle.functions_at(repo, "HEAD")
    places = {key: earlier_places(key, effects) for key in today}
    with backstory.Workspace(repo) as workspace:
        listed = {key: [entry.commit for entry in workspace.why("::".join(key)).history] for key in today}

    def judge(label: str, key: Key, commits: list[str]) -> None:
        for commit in commits:
            if commit not in effects or not effects[commit].is_readable:
                tally[f"{label} unjudged"] += 1
                continue
            tally[label] += 1
            if not places[key] & effects[commit].changed:
                tally[f"{label} wrong"] += 1
                misses.append(f"{label}: {name} {key} {commit[:10]}")

    for key, function in today.items():
        judge("listed", key, listed[key])
        judge("top three", key, listed[key][:3])
        lines = f"-L{function.first},{function.last}:{key[0]}"
        judge("git log -L", key, oracle.git(repo, "log", "-3", "--no-merges", "-s", "--format=%H", lines).split())
    for case in map(json.loads, Path(__file__).with_name("changes.jsonl").read_text().splitlines()):
        commit = next((id for id in effects if case["repo"] == name and id.startswith(case["commit"])), None)
        for key in ((truth["path"], truth["symbol"]) for truth in case["truth"] if commit):
            assert commit
            if places.get(key, set()) & effects[commit].changed:
                tally["known"] += 1
                if commit not in listed[key]:
                    tally["known wrong"] += 1
                    misses.append(f"known: {name} {key} {commit[:10]}")
            else:
                tally["known unjudged"] += 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path)
    parser.add_argument("--misses", action="store_true")
    arguments = parser.parse_args()
    tally, misses = Counter[str](), list[str]()
    with tempfile.TemporaryDirectory() as scratch:
        oracle.use_folders_in(Path(scratch))
        for name, commit in oracle.PINNED.items():
            measure(name, oracle.checkout(arguments.clones / name, commit, Path(scratch, name)), tally, misses)
    if arguments.misses:
        print(*(miss for miss in misses if miss.startswith(("listed", "known"))), sep="\n")
    for label, meaning in {
        "known": "known changes missing from their function's history",
        "listed": "listed commits that did not change the function",
        "top three": "commits in a top three that did not change it",
        "git log -L": "the same for git log -L",
    }.items():
        wrong, total = tally[f"{label} wrong"], tally[label]
        print(f"{wrong / total:6.1%}  {meaning}: {wrong} of {total} ({tally[f'{label} unjudged']} left out)")


if __name__ == "__main__":
    main()
