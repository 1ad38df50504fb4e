"""What choosing among equally good wordings does to a certified gate, and how often a build fails on noise.

A wording is a recorded set's answers with some of them dealt again among its rows. So every wording has exactly the
same true accuracy at every threshold, and any difference between two of them on a sample is luck.
"""

import argparse
from collections.abc import Iterator

import numpy as np

from benchmarks.certified import CASES, LEVEL, MOST_UNDER, jevboard
from benchmarks.recorded import Population, recorded
from benchmarks.tables import print_table, print_targets
from jevboard.evals.arrays import Ints
from jevboard.evals.compare import compare_runs
from jevboard.evals.contract import build_document
from jevboard.evals.goals import Goal
from jevboard.evals.guards import loosest_reaching
from jevboard.evals.outcomes import Outcomes
from jevboard.evals.recommend import recommend
from jevboard.evals.regression import regression
from jevboard.evals.samples import RunSetup, Sample
from jevboard.evals.wordings import sealed

WORDINGS = 20
ROWS = 1000
SEALED = 0.4
CHANGED = (0.2, 1.0)  # the share of rows on which a wording answers anew
QUESTIONS = (1, 3, 10)
COMPARED_ROWS = 500


def dealt_again(chance: np.random.Generator, drawn: Ints, population: Population, share: float) -> Ints:
    return np.where(chance.random(len(drawn)) < share, chance.integers(len(population), size=len(drawn)), drawn)


def winner(population: Population, wordings: list[Ints], target: float) -> int:
    """As the leaderboard ranks them."""

    def rank(index: int) -> tuple[float, float]:
        column, ones = population.column.take(wordings[index]), np.ones(len(wordings[index]), int)
        sample = Sample(column.kind, column.confidence, column.miss, ones > 0, ones)
        gate = loosest_reaching(sample, target)
        return gate.coverage if gate else 0, sample.correct().mean()

    return max(range(len(wordings)), key=rank)


def certifying(
    chance: np.random.Generator, population: Population, target: float, changed: float
) -> Iterator[float | None]:
    """The gate of one wording alone, of the winner on the rows that chose it, and of the winner on the sealed rows."""
    drawn = chance.integers(len(population), size=ROWS)
    wordings = [dealt_again(chance, drawn, population, changed) for _ in range(WORDINGS)]
    closed = sealed(np.arange(ROWS), SEALED, int(chance.integers(2**63)))
    yield jevboard(population, wordings[0], target)
    yield jevboard(population, wordings[winner(population, wordings, target)], target, WORDINGS)
    chosen = winner(population, [wording[~closed] for wording in wordings], target)
    yield jevboard(population, wordings[chosen][closed], target)


def seal(chance: np.random.Generator, draws: int) -> float:
    rows, worst = [], 0.0
    for name, qid, target in CASES:
        population = Population.of(recorded(name, qid))
        for changed in CHANGED:
            gates = [list(certifying(chance, population, target, changed)) for _ in range(draws)]
            under = np.mean(
                [[cut is not None and population.truth(cut)[0] < target for cut in cuts] for cuts in gates], 0
            )
            none = np.mean([[cut is None for cut in cuts] for cuts in gates], 0)
            worst = max(worst, under[1], under[2])
            rows.append(
                [
                    f"{name} {qid or ''}".strip(),
                    f"{target:.0%}",
                    f"{changed:.0%}",
                    *(f"{share:.1%}" for share in (*under, *none)),
                ]
            )
    headings = [
        "Under target: one wording",
        "Winner, no seal",
        "Winner, sealed",
        "No gate: one wording",
        "No gate: no seal",
        "No gate: sealed",
    ]
    print_table(["Set", "Target", "Rows changed", *headings], rows)
    return worst


def run_of(population: Population, answers: list[Ints]) -> Outcomes:
    columns = {f"q{number}": population.column.take(drawn) for number, drawn in enumerate(answers)}
    source, states = (
        RunSetup("jev", [], {qid: column.question for qid, column in columns.items()}),
        np.arange(COMPARED_ROWS),
    )
    return Outcomes(source, states, states, states, columns)


def builds(chance: np.random.Generator, draws: int) -> float:
    population, goal = (
        Population.of(recorded("banking77")),
        Goal.model_validate({"target_accuracy": 0.9, "guard": "none"}),
    )
    rows, worst = [], 0.0
    for questions in QUESTIONS:
        whole = np.resize(np.arange(len(population)), COMPARED_ROWS)
        evidence = run_of(population, [whole] * questions).evidence()
        document, failed = build_document(evidence, goal, recommend(evidence, goal)), []
        for _ in range(draws):
            drawn = [chance.integers(len(population), size=COMPARED_ROWS) for _ in range(questions)]
            a, b = (run_of(population, [dealt_again(chance, one, population, 0.2) for one in drawn]) for _ in "ab")
            compared = compare_runs(a, b)
            result = regression(a, b, compared, document)
            failed.append([any(one.verdict == "worse" for one in compared.values()), bool(result.worse), result.found])
        shares = np.mean(failed, 0)
        worst = max(worst, shares[2])
        rows.append([str(questions), *(f"{share:.1%}" for share in shares)])
    print_table(["Questions", "Any question reads worse", "--fail-on worse", "With --thresholds"], rows)
    return worst


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    chance = np.random.default_rng(given.seed)
    print(f"{WORDINGS} wordings on {ROWS:,} rows, {SEALED:.0%} sealed, at {LEVEL:.0%}, {given.draws:,} draws a case.\n")
    under = seal(chance, given.draws)
    print(f"Two runs of equal quality on {COMPARED_ROWS} rows of banking77, {given.draws:,} draws a case.\n")
    failing = builds(chance, given.draws)
    print_targets(
        [
            (
                "The winner's gate is under target in at most 5% of draws",
                f"{under:.1%} at worst",
                under <= MOST_UNDER,
            ),
            (
                "Two runs of equal quality fail a build at most 5% of the time",
                f"{failing:.1%} at worst",
                failing <= 0.05,
            ),
        ]
    )


if __name__ == "__main__":
    main()
