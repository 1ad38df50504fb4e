"""How often a picked gate is truly under its target, and how much coverage it keeps."""

import argparse
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from jev_eval.thresholds import recommend_threshold  # type: ignore[import-untyped]
from mapie.risk_control import BinaryClassificationController  # type: ignore[import-untyped]

from benchmarks.recorded import Population, recorded
from benchmarks.tables import print_table, print_targets
from jevboard.evals.arrays import Floats, Ints
from jevboard.evals.goals import Goal
from jevboard.evals.recommend import recommend_one
from jevboard.evals.samples import Sample

CASES = [
    ("clinc150", None, 0.95),
    ("clinc150", None, 0.97),
    ("banking77", None, 0.85),
    ("banking77", None, 0.90),
    ("support-tickets", "queue", 0.92),
    ("support-tickets", "angry", 0.95),
]
SIZES = (200, 400, 2000)
LEVEL = 0.95
MOST_UNDER = 0.05
LEAST_KEPT = {400: 0.52, 2000: 0.90}
OURS = "Jevboard, certified"

# From the drawn rows of a population and a target, to a threshold or None.
Method = Callable[[Population, Ints, float], float | None]


def jevboard(population: Population, drawn: Ints, target: float, tries: int = 1) -> float | None:
    column, ones = population.column.take(drawn), np.ones(len(drawn), int)
    sample = Sample(column.kind, column.confidence, column.miss, ones > 0, ones)
    goal = Goal.model_validate({"target_accuracy": target, "certify": LEVEL, "guard": "none"})
    return recommend_one("question", sample, goal.among(tries), target).threshold


def jev_eval(population: Population, drawn: Ints, target: float) -> float | None:
    point = recommend_threshold([population.items[row] for row in drawn], target_accuracy=target)
    return point.threshold if point else None


def mapie(population: Population, drawn: Ints, target: float) -> float | None:
    """Its default test. A gate's accuracy is the precision of "this answer is right"."""

    def as_probabilities(confidence: Floats) -> Any:
        return np.column_stack([1 - confidence, confidence])

    column = population.column.take(drawn)
    controller = BinaryClassificationController(as_probabilities, "precision", target, LEVEL)
    with warnings.catch_warnings(action="ignore"):  # it warns whenever it finds no gate
        best = controller.calibrate(column.confidence, (column.miss == 0).astype(int)).best_predict_param
    return None if best is None else float(best)


METHODS: dict[str, Method] = {"jev-eval's pick": jev_eval, "MAPIE": mapie, OURS: jevboard}


@dataclass(frozen=True)
class Result:
    """Shares of the draws. `kept` is true coverage over the best possible: 0 for no gate, or one under target."""

    under: float
    no_gate: float
    kept: float


def measure(method: Method, population: Population, target: float, draws: Ints) -> Result:
    truths = map(population.truth, np.unique(population.column.confidence))
    best = max(coverage for accuracy, coverage in truths if accuracy >= target)
    thresholds = [method(population, drawn, target) for drawn in draws]
    picked = [population.truth(threshold) for threshold in thresholds if threshold is not None]
    sound = [coverage / best for accuracy, coverage in picked if accuracy >= target]
    return Result((len(picked) - len(sound)) / len(draws), 1 - len(picked) / len(draws), sum(sound) / len(draws))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=1000, help="draws for each case and size")
    count = parser.parse_args().draws
    cases = [(Population.of(recorded(name, qid)), target) for name, qid, target in CASES]
    random = np.random.default_rng(0)
    results: dict[tuple[int, str], list[Result]] = {}
    for size in SIZES:
        for population, target in cases:
            draws = random.integers(len(population), size=(count, size))
            for name, method in METHODS.items():
                results.setdefault((size, name), []).append(measure(method, population, target, draws))
    show(results)


def show(results: dict[tuple[int, str], list[Result]]) -> None:
    def mean(size: int, name: str, field: str) -> float:
        return float(np.mean([getattr(result, field) for result in results[size, name]]))

    def worst(size: int, name: str) -> float:
        return max(result.under for result in results[size, name])

    print_table(
        ["Rows", "Method", "Under target", "Worst case", "No gate", "Coverage kept"],
        (
            [
                f"{size:,}",
                name,
                f"{mean(size, name, 'under'):.1%}",
                f"{worst(size, name):.1%}",
                f"{mean(size, name, 'no_gate'):.0%}",
                f"{mean(size, name, 'kept'):.3f}",
            ]
            for size, name in results
        ),
    )
    under = max(worst(size, OURS) for size in SIZES)
    targets = [
        (f"Under target in at most {MOST_UNDER:.0%} of draws, in every case", f"{under:.1%}", under <= MOST_UNDER)
    ]
    for size, least in LEAST_KEPT.items():
        kept = mean(size, OURS, "kept")
        targets.append(
            (f"Keeps at least {least:.2f} of the best coverage at {size:,} rows", f"{kept:.3f}", kept >= least)
        )
    print_targets(targets)


if __name__ == "__main__":
    main()
