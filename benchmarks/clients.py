"""`decide` in each client, on recorded replies to three questions, against parsing the reply's JSON."""

import json
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

from benchmarks.recorded import DATA, recorded
from benchmarks.tables import print_targets
from jevboard.evals.contract import build_document
from jevboard.evals.goals import Goal
from jevboard.evals.recommend import recommend
from jevboard.formats.cache_outcomes import score_cache
from jevboard.formats.thresholds import thresholds_bytes

MOST = 3


def main() -> None:
    sys.path.append(str(Path(__file__).parents[1] / "clients" / "python"))
    from jevboard_client import Gates

    evidence, goal = (
        score_cache(recorded("support-tickets")).outcomes.evidence(),
        Goal(max_escalation=0.4, yes_precision=[0.9]),
    )
    answers = DATA / "support-tickets" / "answers.jsonl"
    texts = answers.read_text().splitlines()
    replies = list(map(json.loads, texts))
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "thresholds.json")).write_bytes(
            thresholds_bytes(build_document(evidence, goal, recommend(evidence, goal)))
        )
        gates = Gates.from_file(file)
        assert 0 < sum(gates.decide(reply).act for reply in replies) < len(replies)
        works = (lambda: list(map(json.loads, texts))), (lambda: list(map(gates.decide, replies)))
        times = {"Python": [min(timeit.repeat(work, number=1, repeat=300)) * 1e6 / len(texts) for work in works]}
        printed = subprocess.check_output(["node", Path(__file__).with_name("decide.mjs"), file, answers], text=True)
        times["JavaScript"] = list(map(float, printed.split()))
    print_targets(
        (
            f"{name}: at most {MOST} times the parse",
            f"{decide / parse:.2f} ({decide:.1f} µs and {parse:.1f} µs)",
            decide <= MOST * parse,
        )
        for name, (parse, decide) in times.items()
    )


if __name__ == "__main__":
    main()
