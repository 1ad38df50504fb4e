"""`decide` in each client, on recorded replies to three questions, against parsing the reply's JSON."""

import json
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.recorded import DATA, recorded
from benchmarks.tables import print_targets
from jevboard.evals.contract import Document, build_document
from jevboard.evals.goals import Goal
from jevboard.evals.recommend import recommend
from jevboard.formats.cache_outcomes import score_cache
from jevboard.formats.thresholds import thresholds_bytes

MOST, GROUPS = 3, 50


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
    metas = [{"source": "email", "region": f"r{at % GROUPS}"} for at in range(len(replies))]
    document, times = build_document(evidence, goal, recommend(evidence, goal)), {}
    for name, each in {"one gate": document, f"{GROUPS} groups": _in_groups(document)}.items():
        with tempfile.TemporaryDirectory() as folder:
            (file := Path(folder, "thresholds.json")).write_bytes(thresholds_bytes(each))
            gates = Gates.from_file(file)
            assert 0 < sum(decision.act for decision in map(gates.decide, replies, metas)) < len(replies)
            works = (json.loads, texts), (gates.decide, replies, metas)
            times[f"Python, {name}"] = [_least_microseconds(*work) for work in works]
            printed = subprocess.check_output(["node", Path(__file__).with_name("decide.mjs"), file, answers])
            times[f"JavaScript, {name}"] = list(map(float, printed.split()))
    print_targets(
        (
            f"{name}: at most {MOST} times the parse",
            f"{decide / parse:.2f} ({decide:.1f} µs and {parse:.1f} µs)",
            decide <= MOST * parse,
        )
        for name, (parse, decide) in times.items()
    )


def _in_groups(document: Document) -> Document:
    """Give a file a gate over all of its questions for each of some synthetic regions."""
    measured = {"accuracy": 0.95, "coverage": 0.5, "n": 400}
    groups = [{"values": [f"r{at}"], "threshold": 0.5 + at / (2 * GROUPS)} | measured for at in range(GROUPS)]
    return document | {"policy": {"gated": list(document["definitions"]), "by": "meta.region", "groups": groups}}


def _least_microseconds(work: Callable[..., Any], *items: list[Any]) -> float:
    return min(timeit.repeat(lambda: list(map(work, *items)), number=1, repeat=300)) * 1e6 / len(items[0])


if __name__ == "__main__":
    main()
