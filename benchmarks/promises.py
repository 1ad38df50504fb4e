"""Whether each group's gate and each limit on misses keeps its promise, what groups buy, and how long they take.

Each set stands in for all traffic: labels are drawn from it with replacement, and the truth is the whole set's. In the
synthetic sets, the chance of an error is a known function of the confidence and the group.
"""

import argparse
import statistics
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from benchmarks.recorded import recorded
from benchmarks.tables import print_table, print_targets
from jevboard.evals.escalating import gates_for
from jevboard.evals.goals import Goal
from jevboard.evals.groups import Grouping
from jevboard.evals.outcomes import Column, Outcomes
from jevboard.evals.promises import acted_on
from jevboard.evals.recommend import Gate
from jevboard.evals.samples import RunSetup
from jevboard.formats.cache_outcomes import group_or_blank, score_cache

MOST_BROKEN, MOST_SLOWER = 0.05, 5
TEAM = {"type": "choice", "criteria": dict.fromkeys(["billing", "tech", "sales", "fraud"])}


def synthetic(shares: Sequence[float], weakness: Sequence[float], rows: int = 100_000) -> Outcomes:
    """Make groups whose answers are wrong `weakness` × (1.01 − confidence) of the time. One row in ten is fraud."""
    random = np.random.default_rng(0)
    group, gold = random.choice(len(shares), rows, p=shares), random.choice(4, rows, p=[0.3, 0.3, 0.3, 0.1])
    confidence = np.minimum(1, random.beta(3, 1, rows) * 1.15).round(2)
    wrong = random.random(rows) < np.array(weakness)[group] * (1.01 - confidence)
    predicted = (gold + wrong * random.integers(1, 4, rows)) % 4
    columns, index = {"team": Column(TEAM, gold, predicted, confidence, confidence)}, np.arange(rows)
    meta = {"language": Grouping([f"language {code}" for code in range(len(shares))], group)}
    return Outcomes(RunSetup("synthetic", [], {"team": TEAM}), index, index, index, columns, meta)


def real(name: str, qid: str, field: str = "id") -> Outcomes:
    records = [record for record in recorded(name) if record["id"] == qid]
    return score_cache(records, f"meta.{field}", group_or_blank).grouped(field)


def broken(gate: Gate, truth: Outcomes) -> list[str]:
    """Name the promises that a gate makes and does not keep on all traffic."""
    acted, [column] = acted_on(truth, gate), truth.columns.values()
    right, found = column.predicted == column.gold, []
    for part in (part for part in gate.parts if gate.usable and part.usable and part.target):
        if part.missed:
            kept = (right | ~acted)[column.gold == column.options.index(part.missed[1])]
        else:
            kept = right[acted & truth.grouping(gate.by).among(part.values)] if gate.by else right[acted]
        found += [part.name] * bool(kept.mean() < (part.target or 0))
    return found


def measured(truth: Outcomes, labels: int, draws: int, **fields: Any) -> tuple[float, list[float], float]:
    """Return how often the worst promise broke, three coverages, and how often the plain gate broke some promise.

    The coverages are the policy's, that of the one gate that keeps every promise, and that of the plain gate.
    """
    goal, random = Goal(certify=0.95, guard="none", **fields), np.random.default_rng(0)
    breaks, plain_breaks, coverages = Counter[str](), 0, []
    for _ in range(draws):
        drawn = replace(truth.take(random.integers(len(truth), size=labels)), state=np.arange(labels))
        [gate], [plain] = gates_for(drawn, goal), gates_for(drawn, goal.without_promises())
        breaks.update(broken(gate, truth))
        cuts = [part.threshold for part in gate.groups or [gate]]
        strictest = None if None in cuts else max(cut or 0 for cut in cuts)
        one, alone = (replace(gate, by=None, threshold=cut) for cut in (strictest, plain.threshold))
        coverages.append([acted_on(truth, each).mean() for each in (gate, one, alone)])
        plain_breaks += plain.usable and bool(broken(_moved(gate, plain), truth))
    return max(breaks.values(), default=0) / draws, np.mean(coverages, axis=0).tolist(), plain_breaks / draws


def _moved(gate: Gate, plain: Gate) -> Gate:
    """Hold the plain gate to a policy's promises."""
    moved: dict[str, Any] = {"threshold": plain.threshold, "status": plain.status}
    parts: dict[str, Any] = {
        name: [replace(each, **moved) for each in getattr(gate, name)] for name in ("groups", "limits")
    }
    return replace(gate, **moved, **parts)


def slowdown(rows: int) -> float:
    """Time a certified recommendation with 50 groups against one with none. Each has a new seed, so none is cached."""
    outcomes = synthetic([1 / 50] * 50, np.linspace(0.1, 0.6, 50).tolist(), rows)

    def seconds(seed: int, by: str | None) -> float:
        start = time.process_time()
        gates_for(replace(outcomes), Goal(target_accuracy=0.95, certify=0.95, by=by, seed=seed))
        return time.process_time() - start

    return statistics.median(seconds(2 * turn, "meta.language") / seconds(2 * turn + 1, None) for turn in range(7))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=1000)
    draws = parser.parse_args().draws
    weak, alike = synthetic([0.8, 0.2], [0.15, 0.7]), synthetic([0.25] * 4, [0.35] * 4)
    by_language, fraud = {"by": "meta.language"}, {"max_missed": {"team": {"fraud": 0.02}}}
    cases: list[tuple[str, Outcomes, int, float, dict[str, Any]]] = [
        ("Synthetic, a fifth in a weak language", weak, 3000, 0.95, by_language),
        ("Synthetic, four languages alike", alike, 3000, 0.95, by_language),
        ("clinc150, by domain", real("clinc150", "decision", "domain"), 3000, 0.9, {"by": "meta.domain"}),
        ("support-tickets' queue, by answer", real("support-tickets", "queue"), 2000, 0.9, {"by": "queue"}),
        (
            "support-tickets' angry, by tier",
            real("support-tickets", "angry", "customer_tier"),
            2000,
            0.93,
            {"by": "meta.customer_tier"},
        ),
        ("Synthetic, 2% of fraud missed", weak, 3000, 0.9, fraud),
        ("Synthetic, by language and 2% missed", weak, 3000, 0.95, by_language | fraud),
        ("sms-spam, 5% of spam missed", real("sms-spam", "spam"), 2000, 0.9, {"max_missed": {"spam": {"yes": 0.05}}}),
        (
            "support-tickets, 10% of angry missed",
            real("support-tickets", "angry"),
            2000,
            0.85,
            {"max_missed": {"angry": {"yes": 0.1}}},
        ),
    ]
    results = [
        measured(truth, labels, draws, target_accuracy=target, **more) for _, truth, labels, target, more in cases
    ]
    print_table(
        [
            "Case",
            "Labels",
            "Target",
            "Worst promise broken",
            "Coverage",
            "One gate, same promises",
            "Plain gate",
            "It breaks one",
        ],
        (
            [
                name,
                f"{labels:,}",
                f"{target:.0%}",
                f"{worst:.1%}",
                *(f"{each:.2f}" for each in coverages),
                f"{plain:.0%}",
            ]
            for (name, _, labels, target, _), (worst, coverages, plain) in zip(cases, results, strict=True)
        ),
    )
    worst = max(result[0] for result in results)
    gain = min(found[0] - found[1] for case, (_, found, _) in zip(cases, results, strict=True) if "by" in case[4])
    slower = {rows: slowdown(rows) for rows in (10_000, 100_000)}
    print_targets(
        [
            (f"Each promise truly broken in at most {MOST_BROKEN:.0%} of draws", f"{worst:.1%}", worst <= MOST_BROKEN),
            ("More coverage from groups than from one gate with their promises", f"at least {gain:+.3f}", gain > 0),
            *(
                (
                    f"50 groups take at most {MOST_SLOWER} times none, on {rows:,} rows",
                    f"{ratio:.1f}",
                    ratio <= MOST_SLOWER,
                )
                for rows, ratio in slower.items()
            ),
        ]
    )


if __name__ == "__main__":
    main()
