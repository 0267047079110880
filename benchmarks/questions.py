"""Whether a question finds the function that answers it, and says "not found" where there is none.

Usage: python benchmarks/questions.py CLONES [--development] [--misses], where CLONES holds full clones named flask
and click. Work on the ranking with `--development`, which leaves the reported cases unseen.
"""

import argparse
import json
import random
import shutil
import statistics
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import oracle

import backstory

SEED, HELD_OUT, CITED = 5, 50, 5

# Model-labelled. The last three of each share most of their words with the project.
LACKING = {
    "flask": [
        "How are database migrations rolled back?",
        "Where is the Kafka consumer group rebalanced?",
        "Where are requests rate limited per client address?",
        "How is the session stored in Redis?",
        "Where is a user locked out after too many failed logins?",
    ],
    "click": [
        "How are OAuth tokens refreshed?",
        "Where are thumbnails of uploaded images generated?",
        "Where are option defaults loaded from a YAML config file?",
        "How is a failed command retried with backoff?",
        "How does the progress bar send desktop notifications?",
    ],
}
LACKING_IN_DEVELOPMENT = {
    "flask": [
        "How are invoices exported to PDF?",
        "Where is the GraphQL schema built?",
        "How are websocket connections upgraded?",
        "Where is the response compressed with gzip?",
        "How are CSRF tokens validated in forms?",
        "Where are templates translated to the user's language?",
        "How does the app send email?",
        "Where are background jobs scheduled?",
        "How is the request body encrypted?",
        "Where is the database connection pool configured?",
        "How are blueprint routes versioned?",
        "Where are static files uploaded to a CDN?",
    ],
    "click": [
        "How is the neural network trained?",
        "Where are HTTP requests sent?",
        "How are plugins downloaded and installed?",
        "Where is command history saved between runs?",
        "How is the help page rendered as HTML?",
        "Where are commands run in parallel threads?",
        "How does the prompt handle mouse clicks?",
        "Where is usage telemetry reported?",
        "How are option values encrypted?",
        "Where is the man page generated for a command?",
        "How is shell completion done for Nushell?",
        "Where are tables drawn in the terminal?",
    ],
}


@dataclass(frozen=True)
class Asked:
    question: str
    confidence: float
    rank: int | None = None
    """Of the right function among the symbols cited, from 1."""

    @property
    def is_right(self) -> bool:
        return self.rank is not None and self.rank <= CITED


def cases(development: bool) -> list[dict]:
    every = [json.loads(line) for line in Path(__file__).with_name("changes.jsonl").read_text().splitlines()]
    held_out = random.Random(SEED).sample(every, HELD_OUT)
    return [case for case in every if (case in held_out) != development]


def ask(workspace: backstory.Workspace, repo: Path, chosen: list[dict]) -> Iterator[Asked]:
    for case in chosen:
        subject = oracle.git(repo, "log", "-1", "--format=%s", case["commit"]).strip()
        learned = workspace.learn(subject)
        cited = list(dict.fromkeys((fact.path, fact.symbol) for fact in learned.facts))
        truth = {(entry["path"], entry["symbol"]) for entry in case["truth"]}
        yield Asked(subject, learned.confidence, next((n for n, key in enumerate(cited, 1) if key in truth), None))


def report(present: list[Asked], lacking: list[Asked]) -> None:
    right, wrong = [a for a in present if a.is_right], [a for a in present if not a.is_right]
    print(f"Among the first {CITED}: {len(right)} of {len(present)} ({len(right) / len(present):.0%})")
    print(f"First: {sum(asked.rank == 1 for asked in present)} of {len(present)}")
    for label, group in {"Right": right, "Wrong": wrong, "Lacking": lacking}.items():
        if confidences := [asked.confidence for asked in group]:
            low = sum(confidence < 0.5 for confidence in confidences)
            middle, most = statistics.median(confidences), max(confidences)
            print(f"{label}: {low} of {len(group)} under 0.5; median confidence {middle:.2f}, highest {most:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path)
    parser.add_argument("--development", action="store_true")
    parser.add_argument("--misses", action="store_true")
    arguments = parser.parse_args()
    present, lacking = list[Asked](), list[Asked]()
    with tempfile.TemporaryDirectory() as scratch:
        oracle.use_folders_in(Path(scratch))
        for name, commit in oracle.PINNED.items():
            repo = oracle.checkout(arguments.clones / name, commit, Path(scratch, name))
            copy = shutil.copytree(repo, Path(scratch, f"{name}-copy"), ignore=shutil.ignore_patterns(".git"))
            with backstory.Workspace(copy) as workspace:
                present += ask(workspace, repo, [c for c in cases(arguments.development) if c["repo"] == name])
                questions = (LACKING_IN_DEVELOPMENT if arguments.development else LACKING)[name]
                lacking += [Asked(question, workspace.learn(question).confidence) for question in questions]
    if arguments.misses:
        print(*(asked for asked in present if not asked.is_right), sep="\n")
        print(*(asked for asked in lacking if asked.confidence >= 0.5), sep="\n")
    report(present, lacking)


if __name__ == "__main__":
    main()
