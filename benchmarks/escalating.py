"""What options that always escalate buy on clinc150, and whether the promise holds.

The set stands in for all traffic, so labels are drawn from it with replacement and a gate's true accuracy is the whole
set's. Coverage is judged on the rows that were never drawn. The last column splits the set instead, and judges gates on
the rest: those are few, and are the worse the luckier the labels were, so it overstates how often a gate is under.
"""

import argparse
from dataclasses import replace

import numpy as np

from benchmarks.recorded import recorded
from benchmarks.tables import print_table, print_targets
from jevboard.evals.escalating import gates_for
from jevboard.evals.goals import Goal
from jevboard.evals.outcomes import Outcomes
from jevboard.evals.recommend import Gate
from jevboard.formats.cache_outcomes import score_cache

CASES = [(labels, target) for labels in (1000, 2000) for target in (0.97, 0.98, 0.99)]
LEAST_COVERAGE, MOST_UNDER = 0.80, 0.05


def judged(gate: Gate, unseen: Outcomes) -> tuple[float, bool]:
    """The coverage, 0 for no gate, and whether the gate is under its target."""
    if not gate.usable:
        return 0.0, False
    sample = unseen.gated(gate.name, gate.escalate).sample
    covered = sample.confidence >= gate.threshold
    return float(covered.mean()), bool(sample.correct()[covered].mean() < gate.target)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=500)
    draws, random = parser.parse_args().draws, np.random.default_rng(0)
    outcomes = score_cache(recorded("clinc150")).outcomes
    results = {}
    for labels, target in CASES:
        goal = Goal(target_accuracy=target, certify=0.95, guard="none", escalate="auto")
        found = []
        for _ in range(draws):
            drawn, order = random.integers(len(outcomes), size=labels), random.permutation(len(outcomes))
            [gate] = gates_for(replace(outcomes.take(drawn), state=np.arange(labels)), goal)
            [split] = gates_for(outcomes.take(order[:labels]), goal)
            unseen = outcomes.take(np.setdiff1d(order, drawn))
            coverages = [judged(each, unseen)[0] for each in (gate.plain, gate)]
            found.append((*coverages, judged(gate, outcomes)[1], judged(split, outcomes.take(order[labels:]))[1]))
        results[labels, target] = np.mean(found, axis=0)
    print_table(
        [
            "Labels",
            "Target",
            "Coverage, one cut-point",
            "With auto",
            "Truly under target",
            "Under on the rest of a split",
        ],
        (
            [f"{labels:,}", f"{target:.0%}", f"{plain:.2f}", f"{auto:.2f}", f"{under:.1%}", f"{rest:.1%}"]
            for (labels, target), (plain, auto, under, rest) in results.items()
        ),
    )
    _, coverage, under, rest = results[2000, 0.98]
    print_targets(
        [
            (
                f"Coverage of {LEAST_COVERAGE:.2f} at 98%, from 2,000 labels",
                f"{coverage:.3f}",
                coverage >= LEAST_COVERAGE,
            ),
            (f"Truly under target in at most {MOST_UNDER:.0%} of those draws", f"{under:.1%}", under <= MOST_UNDER),
            ("The same on the 1,000 rows that a split leaves", f"{rest:.1%}", rest <= MOST_UNDER),
        ]
    )


if __name__ == "__main__":
    main()
