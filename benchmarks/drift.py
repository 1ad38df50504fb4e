"""How often a check fails with nothing changed, and how often it catches a real fall in one gate."""

import argparse
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from jev_eval.analysis import Scoring  # type: ignore[import-untyped]
from jev_eval.check import check as jev_evals_check  # type: ignore[import-untyped]

from benchmarks.recorded import Population, recorded
from benchmarks.tables import print_table, print_targets
from jevboard.evals.contract import Document, build_document
from jevboard.evals.drift import check
from jevboard.evals.goals import Goal
from jevboard.evals.outcomes import Outcomes
from jevboard.evals.recommend import recommend
from jevboard.evals.samples import RunSetup

# Four questions, drawn independently, as if one run had asked them all.
GATES = {
    "clinc150": ("clinc150", None, 0.95),
    "banking77": ("banking77", None, 0.90),
    "queue": ("support-tickets", "queue", 0.92),
    "angry": ("support-tickets", "angry", 0.95),
}
KINDS: dict[str, dict[str, Any]] = {"plain": {}, "certified": {"certify": 0.95}, "holdout": {"holdout": 0.3}}
PICKED_ON = 400
SIZES = (400, 4000)
DROPS = (0.1, 0.05)
MOST_FALSE_ALARMS = 0.05
LEAST_CAUGHT = 0.9


@dataclass(frozen=True)
class Rows:
    """The same drawn rows for both sides."""

    outcomes: Outcomes
    scoring: Scoring


def draw(populations: dict[str, Population], size: int, random: np.random.Generator) -> Rows:
    drawn = {qid: random.integers(len(population), size=size) for qid, population in populations.items()}
    columns = {qid: populations[qid].column.take(rows) for qid, rows in drawn.items()}
    source = RunSetup("jev-latest", [], {qid: column.question for qid, column in columns.items()})
    outcomes = Outcomes(source, np.arange(size), random.integers(2**63, size=size), np.zeros(size, int), columns)
    items = {qid: [populations[qid].items[row] for row in rows.tolist()] for qid, rows in drawn.items()}
    return Rows(outcomes, Scoring(items, {qid: column.kind for qid, column in columns.items()}, {}, source.model))


def worsen(rows: Rows, qid: str, share: float, random: np.random.Generator) -> Rows:
    """The rows with each right answer to one question made wrong with the chance `share`."""
    column = rows.outcomes.columns[qid]
    spoiled = (column.miss == 0) & (random.random(len(column.gold)) < share)
    column = replace(column, gold=np.where(spoiled, (column.gold + 1) % len(column.names), column.gold))
    items = list(rows.scoring.items[qid])
    for row in np.flatnonzero(spoiled):
        items[row] = replace(items[row], correct=False)
    return Rows(
        replace(rows.outcomes, columns=rows.outcomes.columns | {qid: column}),
        replace(rows.scoring, items=rows.scoring.items | {qid: items}),
    )


def publish(rows: Rows, kind: str, seed: int) -> Document:
    targets = {qid: target for qid, (_, _, target) in GATES.items()}
    goal = Goal.model_validate({"target_accuracy": 0.95, "targets": targets, "seed": seed} | KINDS[kind])
    evidence = rows.outcomes.evidence()
    evidence = replace(evidence, gates={qid: evidence.gates[qid] for qid in GATES})
    return build_document(evidence, goal, recommend(evidence, goal))


def alarms(document: Document, rows: Rows, qid: str | None = None) -> tuple[bool, bool]:
    """Whether jev-eval and we fail the check, or where `qid` is given, say that its gate drifted."""
    theirs = {gate.name for gate in jev_evals_check(document, rows.scoring) if gate.status == "drifted"}
    ours = check(document, rows.outcomes)
    if qid is None:
        return bool(theirs), ours.status == "failed"
    return qid in theirs, any(gate.name == qid and gate.status == "drifted" for gate in ours.gates)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=1000, help="files published of each kind")
    draws = parser.parse_args().draws
    populations = {name: Population.of(recorded(source, qid)) for name, (source, qid, _) in GATES.items()}
    random = np.random.default_rng(0)
    gates: dict[str, list[int]] = defaultdict(list)
    false: dict[tuple[str, int], list[tuple[bool, bool]]] = defaultdict(list)
    caught: dict[tuple[float, str], list[tuple[bool, bool]]] = defaultdict(list)
    for seed in range(draws):
        first = draw(populations, PICKED_ON, random)
        later = {size: draw(populations, size, random) for size in SIZES}
        documents = {kind: publish(first, kind, seed) for kind in KINDS}
        for kind, document in documents.items():
            if document["questions"]:  # a file with no gates cannot be published
                gates[kind].append(len(document["questions"]))
                for size, rows in later.items():
                    false[kind, size].append(alarms(document, rows))
        for qid, gate in documents["plain"]["questions"].items():
            accuracy, _ = populations[qid].truth(gate["threshold"])
            for drop in DROPS:
                worse = worsen(later[SIZES[0]], qid, drop / accuracy, random)
                caught[drop, qid].append(alarms(documents["plain"], worse, qid))
    show(
        {kind: float(np.mean(counts)) for kind, counts in gates.items()},
        {key: np.mean(results, axis=0).tolist() for key, results in false.items()},
        {key: np.mean(results, axis=0).tolist() for key, results in caught.items()},
    )


def show(
    gates: dict[str, float], false: dict[tuple[str, int], list[float]], caught: dict[tuple[float, str], list[float]]
) -> None:
    print_table(
        ["Gates", "Gates in a file", "New rows", "False alarms: jev-eval", "False alarms: `exact`"],
        (
            [kind, f"{gates[kind]:.1f}", f"{size:,}", f"{theirs:.1%}", f"{ours:.1%}"]
            for (kind, size), (theirs, ours) in false.items()
        ),
    )
    means = {drop: np.mean([caught[drop, qid] for qid in GATES], axis=0) for drop in DROPS}
    print_table(
        ["Drop", "Rule", *GATES, "Mean"],
        (
            [f"{drop * 100:g} points", rule, *(f"{caught[drop, qid][side]:.0%}" for qid in GATES), f"{mean[side]:.1%}"]
            for drop, mean in means.items()
            for side, rule in enumerate(["jev-eval", "`exact`"])
        ),
    )
    worst, power = max(ours for _, ours in false.values()), means[DROPS[0]][1]
    print_targets(
        [
            (
                f"At most {MOST_FALSE_ALARMS:.0%} false alarms, in every case",
                f"{worst:.1%}",
                worst <= MOST_FALSE_ALARMS,
            ),
            (
                f"Catches a 10-point drop in at least {LEAST_CAUGHT:.0%} of checks",
                f"{power:.1%}",
                power >= LEAST_CAUGHT,
            ),
        ]
    )


if __name__ == "__main__":
    main()
