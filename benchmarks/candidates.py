"""How many new labels a candidate takes, and whether its certificate holds.

A recorded set stands in for all traffic, and a changed copy of its answers for the candidate. Each draw certifies a
live gate on fresh labels, audits 1,300 rows that it acts on, and tries the candidate at the default coverage.
The last column is a control: it certifies on the audits' labels alone, as if they were a sample of the candidate's.
"""

import argparse
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from benchmarks.recorded import recorded
from benchmarks.tables import print_table, print_targets
from jevboard.evals import candidates
from jevboard.evals.arrays import Floats, Mask
from jevboard.evals.contract import Document, build_document
from jevboard.evals.goals import Goal
from jevboard.evals.outcomes import NONE, Outcomes
from jevboard.evals.recommend import Gate, recommend
from jevboard.formats.cache_outcomes import score_cache

CASES = [
    ("clinc150", None, 0.95),
    ("clinc150", None, 0.98),
    ("banking77", None, 0.9),
    ("support-tickets", "queue", 0.92),
]
FIRST_LABELS, AUDITED = 2000, 1300
MOST_LABELS, MOST_UNDER = 0.2, 0.05
Random = np.random.Generator
Change = Callable[[Outcomes, Mask, float, Random], Outcomes]


def changed(live: Outcomes, confidence: Floats, wrong: Mask) -> Outcomes:
    """Copy a Choice's answers with other confidences, and with just these rows wrong."""
    [(qid, column)] = live.columns.items()
    predicted = np.where(wrong, (column.gold + 1) % len(column.options), column.gold)
    return replace(live, columns={qid: replace(column, predicted=predicted, value=np.round(confidence.clip(0, 1), 2))})


def facts(live: Outcomes) -> tuple[Floats, Mask]:
    [column] = live.columns.values()
    return column.confidence, column.miss > 0


def loosened(live: Outcomes, acted: Mask, target: float, random: Random) -> Outcomes:
    return live


def reworded(live: Outcomes, acted: Mask, target: float, random: Random) -> Outcomes:
    """Move each confidence, the more the lower it is, and turn about a fifth as many answers as it is in doubt."""
    confidence, wrong = facts(live)
    moved = confidence + random.normal(size=len(live)) * (0.01 + 0.4 * (1 - confidence))
    return changed(live, moved, wrong ^ (random.random(len(live)) < 0.2 * (1 - confidence)))


def wrong_where_escalated(live: Outcomes, acted: Mask, target: float, random: Random) -> Outcomes:
    confidence, wrong = facts(live)
    return changed(live, confidence, wrong | ~acted)


def sure_and_wrong_where_escalated(live: Outcomes, acted: Mask, target: float, random: Random) -> Outcomes:
    """Make just so many escalated rows certain and wrong that the live threshold falls under the target."""
    confidence, wrong = facts(live)
    needed = int((acted & ~wrong).sum() / target - acted.sum()) + 1
    raised = np.isin(np.arange(len(live)), random.permutation(np.flatnonzero(~acted))[: max(needed, 0)])
    return changed(live, np.where(raised, 1.0, confidence), wrong | raised)


def just_under(live: Outcomes, acted: Mask, target: float, random: Random) -> Outcomes:
    """Be certain of every row that is acted on, with errors of its own that leave it one row under the target."""
    errors = random.permutation(np.flatnonzero(acted))[: int(acted.sum() * (1 - target) + 1e-9) + 1]
    return changed(live, np.where(acted, 1.0, 0.0), np.isin(np.arange(len(live)), errors) | ~acted)


CANDIDATES: dict[str, tuple[Change, int]] = {
    "A looser gate": (loosened, 1),
    "Reworded": (reworded, 1),
    "Wrong on every escalated row": (wrong_where_escalated, 1),
    "Sure and wrong on some escalated rows": (sure_and_wrong_where_escalated, 1),
    "Ten in turn, each just under": (just_under, 10),
}


def drawn(population: Outcomes, index: np.ndarray) -> Outcomes:
    return replace(population.take(index), state=np.arange(len(index)), position=np.arange(len(index)))


def with_labels(rows: Outcomes, labeled: Mask, reach: Mask | None = None) -> Outcomes:
    source = replace(
        rows.source, unlabeled=True, acted_only=True, reach=None if reach is None else rows.position[reach]
    )
    return replace(rows.relabeled(np.where(labeled, rows.gold, NONE)), source=source)


def live_file(population: Outcomes, goal: Goal, random: Random) -> Document:
    while True:
        evidence = drawn(population, random.integers(len(population), size=FIRST_LABELS)).evidence()
        if (gates := recommend(evidence, goal))[0].usable:
            return build_document(evidence, goal, gates)


def is_under(gate: Gate, population: Outcomes) -> bool:
    confidence, wrong = facts(population)
    return gate.usable and bool(1 - wrong[confidence >= gate.threshold].mean() < gate.target)


def one_draw(population: Outcomes, goal: Goal, change: Change, tries: int, random: Random) -> list[float]:
    """Give the new labels as two shares, and whether any try is certified, is under, and is so in the control."""
    document = live_file(population, goal, random)
    acted = candidates.acted_on(document, population)
    index = random.integers(len(population), size=round(AUDITED / acted.mean()))
    logged, labeled, found = drawn(population, index), acted[index], []
    coverage = candidates.usual_coverage(document, logged)
    for number in range(1, tries + 1):
        truth = change(population, acted, goal.target_accuracy or 0, random)
        answers = drawn(truth, index)
        reach = candidates.reach_of(document, logged, with_labels(answers, labeled), coverage)
        new = candidates.rows_to_label(document, with_labels(answers, labeled), reach)
        labeled = labeled | new
        [gate] = recommend(
            with_labels(answers, labeled, reach).evidence(), goal.among(candidates.shares_of_risk(number))
        )
        [control] = recommend(answers.take(acted[index]).evidence(), goal)
        found.append(
            [new.mean(), new.sum() / reach.sum(), gate.usable, is_under(gate, truth), is_under(control, truth)]
        )
    return list(np.max(found, axis=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=500)
    draws, random, results = parser.parse_args().draws, np.random.default_rng(0), {}
    for name, qid, target in CASES:
        population = score_cache(recorded(name, qid)).outcomes
        goal = Goal(target_accuracy=target, certify=0.95, guard="none")
        for kind, (change, tries) in CANDIDATES.items():
            found = [one_draw(population, goal, change, tries, random) for _ in range(draws)]
            results[f"{name}, {target:.0%}", kind] = np.mean(found, axis=0)
    header = [
        "Set",
        "Candidate",
        "New labels, of all rows",
        "Of those it covers",
        "Certified",
        "Truly under",
        "Control",
    ]
    print_table(header, ([*case, *(f"{each:.1%}" for each in figures)] for case, figures in results.items()))
    labels, covered, _, under, _ = np.max(list(results.values()), axis=0)
    print_targets(
        [
            ("New labels at most a fifth of a fresh sample's, in every case", f"{labels:.1%}", labels <= MOST_LABELS),
            ("The same, if only its covered rows were labeled", f"{covered:.1%}", covered <= MOST_LABELS),
            (
                f"Certified and truly under target in at most {MOST_UNDER:.0%} of draws",
                f"{under:.1%}",
                under <= MOST_UNDER,
            ),
        ]
    )


if __name__ == "__main__":
    main()
