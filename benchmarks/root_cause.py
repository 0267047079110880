"""Where Backstory ranks the faulty function in real bugs."""

import os
import shlex

from bug_cases import chosen, prepare, variables

import backstory

if __name__ == "__main__":
    cases, scratch = chosen(__doc__)
    ranks = []
    for case in cases:
        root, python = prepare(case, scratch)
        os.environ.update(variables(case, root))
        with backstory.Workspace(root) as ws:
            found = ws.explain(
                case["failing_tests"][0], python=str(python), suite=shlex.join(case["suite_args"]), yes=True
            )
        truth = {(entry["path"], entry["symbol"]) for entry in case["truth"]}
        ranks.append(next((n for n, one in enumerate(found.suspects, 1) if (one.path, one.symbol) in truth), None))
        print(case["id"], case["kind"], ranks[-1], found.confidence, flush=True)
    for top in (1, 3, 5):
        print(f"Top {top}: {sum(rank is not None and rank <= top for rank in ranks)} of {len(ranks)}")
